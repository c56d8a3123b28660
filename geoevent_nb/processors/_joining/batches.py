"""The joiner's batch path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...model.batch import Batch, arrival_order, concatenate, places
from ...model.event import Event
from ...model.keys import encode
from ..event_joiner.pairs import Pairing, growth, pair_with_evictions, pair_without_evictions
from .outcomes import EVICTED, NO_KEY, OTHER_DEFINITION, REPLACED, WAITING

if TYPE_CHECKING:
    from ..event_joiner.processor import EventJoiner

# With a cache this much larger than the batch, copying it costs more than going row by row.
_RECORDS_PER_ROW = 50


class _Record(NamedTuple):
    side: int
    key: str
    event: Event


class _Arrivals:
    """The rows of both sides that have a key, in arrival order."""

    def __init__(self, joiner: EventJoiner, batches: dict[int, Batch]) -> None:
        self.batches, self.unkeyed = batches, []
        self.code_of: dict[str, int] = {}
        codes = []
        for batch in batches.values():
            own_codes, keys = encode(batch[joiner.plan(batch.definition)])
            shared = [self.code_of.setdefault(key, len(self.code_of)) for key in keys]
            codes.append(np.array([*shared, -1])[own_codes])
            self.unkeyed.append((batch, own_codes < 0))
        parts = list(batches.values())
        order = arrival_order(parts)
        self.codes = np.concatenate(codes)[order]
        if (self.codes < 0).any():
            order, self.codes = order[self.codes >= 0], self.codes[self.codes >= 0]
        self.places = places(parts, parts[0].definition).take(order)
        in_second_part = order >= len(parts[0])
        self.rows = order - in_second_part * len(parts[0])  # Within the side's own batch.
        self.sides = in_second_part ^ (0 not in batches)


def join_batches(joiner: EventJoiner, batches: Sequence[Batch]) -> list[Batch] | None:
    """Join, or else change nothing and give None where only the per-event rule will do."""
    wanted = [batch for batch in batches if batch.definition.name in joiner._names]
    named = {batch.definition.name: batch for batch in wanted}
    by_side = {side: named[name] for side, name in enumerate(joiner._names) if name in named}
    if len(by_side) < len(wanted):
        return None
    sent = _join(joiner, _Arrivals(joiner, by_side)) if wanted else []
    for batch in batches:
        if sent is not None and batch.definition.name not in joiner._names:
            joiner.count_rows(OTHER_DEFINITION, batch)
    return sent


def _join(joiner: EventJoiner, new: _Arrivals) -> list[Batch] | None:
    paired = _pair(joiner, new)
    if paired is None:
        return None
    records, pairing, peak = paired
    for side in (0, 1):
        definitions = {record.event.definition for record in records if record.side == side}
        if len(definitions | ({new.batches[side].definition} if side in new.batches else set())) > 1:
            return None
    cached = len(records)
    partner = pairing.partner[cached:]
    for batch, unkeyed in new.unkeyed:
        joiner.count_rows(NO_KEY, batch, unkeyed)
    joiner.count_rows(REPLACED, new.places, pairing.replaces[cached:])
    joiner.count_rows(EVICTED, new.places, pairing.evictions - cached)
    joiner.count_rows(WAITING, new.places, partner < 0)
    joiner.note_size(peak)
    _store(joiner, new, records, pairing.kept)

    completing = np.flatnonzero(partner >= 0)
    if not len(completing):
        return []
    own, other, is_second = completing + cached, partner[completing], new.sides[completing]
    halves = [
        _gather(new, records, 0, np.where(is_second, other, own)),
        _gather(new, records, 1, np.where(is_second, own, other)),
    ]
    joined = joiner._joined(*(half.definition for half in halves))
    sources = [(half, field) for half in halves for field in half.definition.fields]
    return [new.places.take(completing).assemble(joined, dict(zip(joined.fields, sources, strict=True)))]


def _pair(joiner: EventJoiner, new: _Arrivals) -> tuple[list[_Record], Pairing, int] | None:
    """The cached records that matter, who joins whom, and the cache's peak."""

    def with_records(records: list[_Record]) -> tuple[np.ndarray, np.ndarray]:
        sides = np.array([record.side for record in records], bool)
        codes = np.array(
            [new.code_of.setdefault(record.key, len(new.code_of)) for record in records], np.intp
        )
        return np.concatenate([sides, new.sides]), np.concatenate([codes, new.codes])

    keys, capacity, clears = list(new.code_of), joiner._capacity, joiner._clears
    records = [
        _Record(side, key, event)
        for side, table in enumerate(joiner._sides)
        for key, event in zip(keys, table.get_many(keys), strict=True)
        if event is not None
    ]
    pairing = pair_without_evictions(*with_records(records), len(keys), len(records), clears)
    change = growth(pairing, clears)[len(records) :]
    if capacity is not None and _overflows(joiner, new, change, capacity):
        if joiner.size() > _RECORDS_PER_ROW * len(new.codes):
            return None
        records = [_Record(side, *item) for side, table in enumerate(joiner._sides) for item in table.items()]
        pairing = pair_with_evictions(*with_records(records), len(records), clears, capacity, joiner._purges)
        change = growth(pairing, clears)[len(records) :]
    return records, pairing, joiner.size() + int(np.cumsum(change).max(initial=0))


def _overflows(joiner: EventJoiner, new: _Arrivals, change: np.ndarray, capacity: int) -> bool:
    changed_side = new.sides ^ (change < 0)
    return any(
        len(table) + len(new.code_of) > capacity
        and len(table) + np.cumsum(change[changed_side == side]).max(initial=0) > capacity
        for side, table in enumerate(joiner._sides)
    )


def _store(joiner: EventJoiner, new: _Arrivals, records: list[_Record], kept: np.ndarray) -> None:
    staying = set(kept[kept < len(records)].tolist())
    for at, record in enumerate(records):
        if at not in staying:
            joiner._sides[record.side].pop(record.key)
    arrived, keys = kept[kept >= len(records)] - len(records), list(new.code_of)
    for side, batch in new.batches.items():
        mine = arrived[new.sides[arrived] == side]
        joiner._sides[side].update(
            [keys[code] for code in new.codes[mine].tolist()], batch.take(new.rows[mine]).events()
        )


def _gather(new: _Arrivals, records: list[_Record], side: int, arrivals: np.ndarray) -> Batch:
    """One side's half of each join."""
    is_cached = arrivals < len(records)
    parts = []
    if is_cached.any():
        used, repeats = np.unique(arrivals[is_cached], return_inverse=True)
        events = [records[at].event for at in used.tolist()]
        parts.append(Batch.from_events(events, events[0].definition, used).take(repeats))
    if not is_cached.all():
        parts.append(new.batches[side].take(new.rows[arrivals[~is_cached] - len(records)]))
    if len(parts) == 1:
        return parts[0]
    positions = np.where(is_cached, np.cumsum(is_cached), len(parts[0]) + np.cumsum(~is_cached)) - 1
    return concatenate(parts).take(positions)
