"""EventJoiner: pairs the latest events of two definitions that share a key."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ...model.batch import Batch, arrival_order, concatenate, places
from ...model.clock import show_duration, show_moment, timestamps
from ...model.columns import objects
from ...model.definition import STANDARD_TAGS, Definition
from ...model.errors import InputError
from ...model.event import Event, new_event
from ...model.fields import TEXT
from ...model.keys import encode, key_of
from ...model.options import flag, one_of, text, whole_number
from ...model.state import OrderedTable
from ...service.built_in import BuiltIn
from ...service.form import DEFINITION, NUMBER, YES_NO, Form, Parameter, Sheet, new_definition
from ...service.traits import Memory, Outcome, Traits
from .pairs import JoinPairs, growth, pair_with_evictions, pair_without_evictions

NO_KEY = Outcome("dropped", "null key")
OTHER_DEFINITION = Outcome("dropped", "other definition")
EVICTED = Outcome("evicted", "cache full")
REPLACED = Outcome("note", "replaced")
WAITING = Outcome("note", "no partner yet")

# With a cache this much larger than the batch, copying it costs more than going row by row.
_RECORDS_PER_ROW = 50


class EventJoiner(BuiltIn):
    """Join events of two definitions whose fields hold the same key.

    Each side keeps its latest event for each key. A match sends the fields of both as `Definition_field`, with no
    tags, at the clock of the event that completed it. An event with a null key, or of a third definition, is dropped.

    Parameters
    ----------
    first, second : str
        *First* and *Second GeoEvent Definition*: two different names.
    first_field, second_field : str
        *Join Field* of each: a field or a tag. `42` matches `"42"`, and not `"042"`.
    definition : str, optional
        *New GeoEvent Definition Name*. By default it is `First_Second`.
    cache_size : int or None, default 1000
        *Cache Size*: the keys on each side. None, which the server lacks, has no bound.
    clear_after_join : bool, default True
        *Clear After Join*: forget both records. If False, every later arrival joins again.
    on_full : {"oldest", "purge"}, default "oldest"
        A full side evicts the key updated longest ago, or all its keys.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    The second GPS report replaces the first, which never joins.

    >>> import geoevent_nb as ge
    >>> gps, engine = ge.Definition("GPS", ["id", "x"]), ge.Definition("Engine", ["vin"])
    >>> joiner = ge.EventJoiner("GPS", "id", "Engine", "vin")
    >>> [joiner.process(ge.Event({"id": 42, "x": x}, gps)) for x in (1, 2)]
    [[], []]
    >>> dict(joiner.process(ge.Event({"vin": "42"}, engine))[0])
    {'GPS_id': 42, 'GPS_x': 2, 'Engine_vin': '42'}
    """

    def __init__(
        self,
        first: str,
        first_field: str,
        second: str,
        second_field: str,
        *,
        definition: str | None = None,
        cache_size: int | None = 1000,
        clear_after_join: bool = True,
        on_full: Literal["oldest", "purge"] = "oldest",
        name: str | None = None,
    ) -> None:
        self._names = (text(first, "first"), text(second, "second"))
        self._fields = (text(first_field, "first_field"), text(second_field, "second_field"))
        if first == second:
            raise InputError(
                f"first and second are both {first!r}, and the two caches are told apart by name. "
                'Rename one branch with FieldMapper(definition="Other").'
            )
        self.output_name = f"{first}_{second}" if definition is None else text(definition, "definition")
        self._capacity = None if cache_size is None else whole_number(cache_size, "cache_size")
        self._clears = flag(clear_after_join, "clear_after_join")
        self._purges = one_of(on_full, ("oldest", "purge"), "on_full") == "purge"
        self.traits = Traits(
            removes=tuple(STANDARD_TAGS),
            managed=True,
            hides=True,
            thins=True,
            replaces=True,
            stateful=True,
            key=dict(zip(self._names, self._fields, strict=True)),
            expects=self._names,
            couples_keys=self._capacity is not None,
            capacity=self._capacity,
            knobs=("cache_size", "clear_after_join", "on_full"),
        )

    def start(self) -> None:
        self._first: OrderedTable[str, Event] = OrderedTable()
        self._second: OrderedTable[str, Event] = OrderedTable()
        self._joined_definitions: dict[tuple[Definition, ...], Definition] = {}

    def prepare(self, definition: Definition) -> str:
        return definition.resolve(self._fields[self._names.index(definition.name)])

    def handle(self, event: Event) -> Iterator[Event]:
        name = event.definition.name
        if name not in self._names:
            self.count(
                OTHER_DEFINITION, lambda: f"dropped: it joins {' to '.join(self._names)}, and this is {name}"
            )
            return
        side, field = self._names.index(name), self.plan(event.definition)
        key = key_of(event[field])
        if key is None:
            self.count(NO_KEY, lambda: f"dropped: {field} is null, so it can match nothing")
            return
        other_name, others = self._names[1 - side], self._sides[1 - side]
        partner = others.get(key)
        if partner is not None and self._clears:
            others.pop(key)
        else:
            self._keep(side, key, event)
        if partner is None:
            self.count(WAITING, lambda: f"waits: no {other_name} record with key {key} is cached", key=key)
            return
        self.say(lambda: self._join_words(key, event, partner), key=key, partner=partner, mark="joined")
        first, second = (event, partner) if side == 0 else (partner, event)
        joined = self._joined(first.definition, second.definition)
        values = dict(
            zip(joined.fields, (*first.field_values.values(), *second.field_values.values()), strict=True)
        )
        yield new_event(values, joined, event.clock)

    def _keep(self, side: int, key: str, event: Event) -> None:
        records = self._sides[side]
        if key in records:
            old = records.get(key)
            words = f"replaced the {self._names[side]} record for key {key}, from"
            self.count(REPLACED, lambda: f"{words} {show_moment(old.clock)}", key=key, record=old)
        elif len(records) == self._capacity:
            for _ in range(len(records) if self._purges else 1):
                self._evict_oldest(side)
        records[key] = event

    def _evict_oldest(self, side: int) -> None:
        key, old = self._sides[side].oldest()
        self._sides[side].pop(key)
        words = (
            f"evicted the {self._names[side]} record for key {key}: that side was full, at {self._capacity}"
        )
        self.count(EVICTED, lambda: words, key=key, record=old)

    def _join_words(self, key: str, event: Event, partner: Event) -> str:
        age = show_duration(event.clock - partner.clock)
        after = "both records are cleared" if self._clears else "both records stay cached"
        return f"joined on key {key} with the {partner.definition.name} record from {age} earlier; {after}"

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        joined = self._join_batches(batches)
        return self.handle_singly(batches, until) if joined is None else joined

    def _join_batches(self, batches: Sequence[Batch]) -> list[Batch] | None:
        """Join, or else change nothing and give None where only the per-event rule will do."""
        wanted = [batch for batch in batches if batch.definition.name in self._names]
        named = {batch.definition.name: batch for batch in wanted}
        by_side = {side: named[name] for side, name in enumerate(self._names) if name in named}
        if len(by_side) < len(wanted):
            return None
        sent = self._join(_Arrivals(self, by_side)) if wanted else []
        for batch in batches:
            if sent is not None and batch.definition.name not in self._names:
                self.count_rows(OTHER_DEFINITION, batch)
        return sent

    def _join(self, new: _Arrivals) -> list[Batch] | None:
        paired = self._pair(new)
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
            self.count_rows(NO_KEY, batch, unkeyed)
        self.count_rows(REPLACED, new.places, pairing.replaces[cached:])
        self.count_rows(EVICTED, new.places, pairing.evictions - cached)
        self.count_rows(WAITING, new.places, partner < 0)
        self.note_size(peak)
        self._store(new, records, pairing.kept)

        completing = np.flatnonzero(partner >= 0)
        if not len(completing):
            return []
        own, other, is_second = completing + cached, partner[completing], new.sides[completing]
        halves = [
            _gather(new, records, 0, np.where(is_second, other, own)),
            _gather(new, records, 1, np.where(is_second, own, other)),
        ]
        joined = self._joined(*(half.definition for half in halves))
        sources = [(half, field) for half in halves for field in half.definition.fields]
        return [new.places.take(completing).assemble(joined, dict(zip(joined.fields, sources, strict=True)))]

    def _pair(self, new: _Arrivals) -> tuple[list[_Record], JoinPairs, int] | None:
        """The cached records that matter, who joins whom, and the cache's peak."""

        def with_records(records: list[_Record]) -> tuple[np.ndarray, np.ndarray]:
            sides = np.array([record.side for record in records], bool)
            codes = np.array(
                [new.code_of.setdefault(record.key, len(new.code_of)) for record in records], np.intp
            )
            return np.concatenate([sides, new.sides]), np.concatenate([codes, new.codes])

        keys, capacity, clears = list(new.code_of), self._capacity, self._clears
        records = [
            _Record(side, key, event)
            for side, table in enumerate(self._sides)
            for key, event in zip(keys, table.get_many(keys), strict=True)
            if event is not None
        ]
        pairing = pair_without_evictions(*with_records(records), len(keys), len(records), clears)
        change = growth(pairing, clears)[len(records) :]
        if capacity is not None and self._overflows(new, change, capacity):
            if self.size() > _RECORDS_PER_ROW * len(new.codes):
                return None
            records = [
                _Record(side, *item) for side, table in enumerate(self._sides) for item in table.items()
            ]
            pairing = pair_with_evictions(
                *with_records(records), len(records), clears, capacity, self._purges
            )
            change = growth(pairing, clears)[len(records) :]
        return records, pairing, self.size() + int(np.cumsum(change).max(initial=0))

    def _overflows(self, new: _Arrivals, change: np.ndarray, capacity: int) -> bool:
        changed_side = new.sides ^ (change < 0)
        return any(
            len(table) + len(new.code_of) > capacity
            and len(table) + np.cumsum(change[changed_side == side]).max(initial=0) > capacity
            for side, table in enumerate(self._sides)
        )

    def _store(self, new: _Arrivals, records: list[_Record], kept: np.ndarray) -> None:
        staying = set(kept[kept < len(records)].tolist())
        for at, record in enumerate(records):
            if at not in staying:
                self._sides[record.side].pop(record.key)
        arrived, keys = kept[kept >= len(records)] - len(records), list(new.code_of)
        for side, batch in new.batches.items():
            mine = arrived[new.sides[arrived] == side]
            self._sides[side].update(
                [keys[code] for code in new.codes[mine].tolist()], batch.take(new.rows[mine]).events()
            )

    @property
    def _sides(self) -> tuple[OrderedTable[str, Event], OrderedTable[str, Event]]:
        return self._first, self._second

    def _joined(self, *sides: Definition) -> Definition:
        if sides not in self._joined_definitions:
            fields = [(f"{side.name}_{field}", kind) for side in sides for field, kind in side.fields.items()]
            self._joined_definitions[sides] = Definition(str(self.output_name), fields, managed=True)
        return self._joined_definitions[sides]

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        firsts, seconds = (
            super(EventJoiner, self).output_definitions(
                [each for each in definitions if each.name == name], guess=guess
            )
            for name in self._names
        )
        pairs = [self._joined(first, second) for first in firsts for second in seconds]
        return pairs or [self._joined(side) for side in (*firsts, *seconds) if guess]

    def fields_made_from(self, fields: Set[str]) -> Set[str]:
        return {f"{name}_{field}" for name in self._names for field in fields}

    def name_after(self, name: str) -> str | None:
        return self.output_name if name in self._names else None

    def cache_frame(self) -> pd.DataFrame:
        """Each side's records, the next to be evicted first."""
        rows = [row for records in self._sides for row in records.items()]
        return pd.DataFrame(
            {
                "definition": pd.array([event.definition.name for _, event in rows], dtype=TEXT),
                "key": pd.array([key for key, _ in rows], dtype=TEXT),
                "received_time": timestamps([event.clock for _, event in rows]),
                "record": objects([dict(event) for _, event in rows]),
            }
        )

    def size(self) -> int:
        return len(self._first) + len(self._second)

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        for name, records in zip(self._names, self._sides, strict=True):
            if (event := records.get(key)) is not None:
                kind = event.definition.fields.get(event.definition.tags.get("GEOMETRY", ""))
                words = f"the record of {show_moment(event.clock)[11:]}"
                yield Memory(words, event.geometry, kind.crs if kind else None, event.clock, band=name)

    form = Form(
        "Event Joiner",
        Parameter(
            "First GeoEvent Definition", "firstGeoEventDefinition|firstDefinition", "first", DEFINITION
        ),
        Parameter("First GeoEvent Definition Join Field", "firstJoinField", "first_field"),
        Parameter(
            "Second GeoEvent Definition", "secondGeoEventDefinition|secondDefinition", "second", DEFINITION
        ),
        Parameter("Second GeoEvent Definition Join Field", "secondJoinField", "second_field"),
        new_definition(),
        Parameter("Cache Size", "cacheSize|maxCacheSize", "cache_size", NUMBER, "1000"),
        Parameter(
            "Clear After Join", "clearAfterJoin|clearCacheAfterJoin", "clear_after_join", YES_NO, "Yes"
        ),
    )

    def sheet(self) -> Sheet:
        return self.form.fill(
            {**self.settings, "definition": self.output_name, "cache_size": self._capacity or 1_000_000},
            cannot={
                'The server has no setting for on_full="purge". Give it room for every key.': self._purges
            },
            notes={
                "The server's cache always has a bound. Keep it above the number of keys.": not self._capacity
            },
        )

    def caption(self) -> str:
        return " = ".join(f"{name}.{field}" for name, field in zip(self._names, self._fields, strict=True))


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
