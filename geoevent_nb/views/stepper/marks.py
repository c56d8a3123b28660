"""EventOutcomes: what became of each input event, which events are faults, and each track's state at a position."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...processors.field_enricher.processor import STALE
from ...processors.update_feature.processor import ADDED, DELETED, UPDATED
from ...runners.rows import Rows
from ...runners.stepping.arrivals import Arrivals
from ...runners.stepping.playback import Playback
from ...service.engine import Engine
from .keys import StripKeys, field_of, is_joiner
from .layout import Layout

KINDS = {"dropped": "drop", "null": "null tag", "evicted": "eviction"}
ORPHAN_ROW = "orphan row"


class _Table(NamedTuple):
    name: str
    writes: dict[str | None, tuple[np.ndarray, np.ndarray]]  # For each key, their positions and clocks.
    deletions: set[int]


class EventOutcomes:
    def __init__(self, playback: Playback, keys: StripKeys, layout: Layout) -> None:
        self._playback, self._keys, self._layout = playback, keys, layout
        journal = playback.journal
        self._has_timers = any(node.traits.timed or node.traits.polled for node in layout.nodes.values())
        self.is_sent = self._mask(
            self._causes(Rows(stream.batches)) if self._has_timers else stream.positions
            for stream in playback.outputs.values()
        )
        self.table = self._table()
        self._joiners = {
            name: (self._mask([journal.received[name].positions]), self._mask([journal.sent[name].positions]))
            for name, node in layout.nodes.items()
            if is_joiner(node) and layout.is_keyed(name)
        }
        self._arrivals: dict[str, Arrivals] = {}
        self.needs_state = bool(self.table or self._joiners)
        # Sorted positions by kind and node. "output" goes by the output's name.
        self.positions = {("output", name): stream.positions for name, stream in playback.outputs.items()}
        self.faults: set[tuple[str, str]] = set()
        self._count()
        self.blame(())

    def blame(self, positions: Iterable[np.ndarray]) -> None:
        """Count these events as faults too, as `lint` found."""
        self.is_fault = self._mask(
            [*positions, *(each for key, each in self.positions.items() if key[0] == STALE.reason)]
        )

    def symbol(self, latest: int, position: int, engine: Engine | None) -> str | None:
        """How to mark a track, from its latest located event. None if it has left the feed and every table."""
        key = int(self._keys.codes[latest])
        has_left = self._keys.are_polled and self._has_left(key, position)
        if self.table is not None and self._last_write(key, position) is not None:
            assert engine is not None
            if not self._layout.memories(engine, self.table.name, key):
                return None
            if has_left:
                return "orphan" if self.is_stranded(key, position) else "flagged"
        if has_left:
            return None
        for name, (arrived, joined) in self._joiners.items():
            if arrived[latest] and not joined[latest] and self._keys.names[key] is not None:
                assert engine is not None
                return self._waiting_symbol(name, latest, position, engine)
        return "fault" if self.is_fault[latest] else "sent" if self.is_sent[latest] else "dropped"

    def is_stranded(self, key: int, position: int) -> bool:
        """For a key that has left the feed: whether it has a row that nothing has flagged or will delete."""
        if self.table is None or (write := self._last_write(key, position)) is None:
            return False
        last_seen = self._playback.timeline.clock[self._keys.played(key, position)[-1]]
        is_swept = self._layout.nodes[self.table.name].traits.timed
        return bool(write[1] <= last_seen) and write[0] not in self.table.deletions and not is_swept

    def stranded_at_the_end(self) -> int:
        end = len(self._playback)
        return (
            sum(
                self._has_left(key, end) and self.is_stranded(key, end)
                for key in range(len(self._keys.names))
            )
            if self._keys.are_polled
            else 0
        )

    def lost_partner(self, name: str, position: int) -> int | None:
        """For an event that did not join: the event that it would have joined, had that not been evicted."""
        if name not in self._joiners or not len(self.positions.get(("eviction", name), ())):
            return None
        if name not in self._arrivals:
            received = Rows(self._playback.journal.received[name].batches)
            self._arrivals[name] = Arrivals(self._layout.nodes[name], received)
        _, joined = self._joiners[name]
        return None if joined[position] else self._arrivals[name].partner_of(position)

    def _causes(self, output: Rows) -> np.ndarray:
        """The events that rows came of. One that only moved the clock, or ended a poll, has sent nothing itself."""
        own = output.keys(self._keys.field)
        names = np.array([*(name if self._keys.named(name) else None for name in own.names), None], object)[
            own.codes
        ]
        causes = np.array(self._keys.names, object)[self._keys.codes[output.positions]]
        is_then = output.clock == self._playback.timeline.clock[output.positions]
        return output.positions[is_then & (pd.isna(names) | (names == causes))]

    def _waiting_symbol(self, name: str, waited: int, position: int, engine: Engine) -> str:
        keys, (arrived, joined) = self._keys, self._joiners[name]
        key, feed = int(keys.codes[waited]), keys.feed_at(waited)
        played = keys.played(key, position)
        later = played[played.searchsorted(waited, "right") :]
        later = later[arrived[later]]
        if len(later) and keys.feed_at(later[0]) == feed:  # It was replaced.
            return "dropped"
        if len(later) and joined[later[0]]:
            return "sent"
        sides = self._layout.reaching[feed][name]
        is_held = any(each.band in sides for each in self._layout.memories(engine, name, key) or ())
        if not is_held and not len(self.positions.get(("eviction", name), ())):  # It had no key to join by.
            return "dropped"
        return "held" if is_held else "evicted"

    def _has_left(self, key: int, position: int) -> bool:
        keys = self._keys
        return keys.names[key] is not None and bool(
            keys.polls_missed(keys.played(key, position)[-1], position)
        )

    def _last_write(self, key: int, position: int) -> tuple[int, int] | None:
        assert self.table is not None
        if (writes := self.table.writes.get(self._keys.names[key])) is None:
            return None
        at = writes[0].searchsorted(position) - 1
        return None if at < 0 else (int(writes[0][at]), int(writes[1][at]))

    def _table(self) -> _Table | None:
        """The first node that keeps a row for each of the strip's keys."""
        journal = self._playback.journal
        for name, node in self._layout.nodes.items():
            if self._layout.is_keyed(name) and {ADDED, UPDATED} & journal.outcomes(name).keys():
                rows = Rows(journal.received[name].batches)
                keys = rows.keys(lambda definition: field_of(node, definition))  # noqa: B023
                groups = keys.grouped()
                own = zip(keys.names, np.split(groups.rows, groups.starts[1:]), strict=False)
                writes = {key: (rows.positions[each], rows.clock[each]) for key, each in own}
                return _Table(name, dict(writes.items()), set(journal.positions(name, DELETED).tolist()))
        return None

    def _count(self) -> None:
        journal, found = self._playback.journal, dict[tuple[str, str], list[np.ndarray]]()
        for name, node in self._layout.nodes.items():
            for outcome, positions in journal.outcomes(name).items():
                key = (KINDS.get(outcome.kind, outcome.reason), name)
                # A null that a filter goes on to drop is how a service is meant to work.
                found.setdefault(key, []).append(
                    positions[self.is_sent[positions]] if outcome.kind == "null" else positions
                )
                if outcome == STALE or (outcome.kind == "evicted" and is_joiner(node)):
                    self.faults.add(key)
        for name in self._playback.graph.nodes:
            self.positions["event sent", name] = journal.sent[name].positions
        self.positions |= {key: np.sort(np.concatenate(each), kind="stable") for key, each in found.items()}
        if self.table is not None:
            ends = dict.fromkeys(end.after - 1 for end in self._playback.timeline.poll_ends if end.after)
            stranded = [
                end
                for end in ends
                for key, _, is_new in self._keys.missing(end)
                if is_new and self.is_stranded(key, end + 1)
            ]
            self.positions[ORPHAN_ROW, self.table.name] = np.array(stranded, np.int64)
            self.faults.add((ORPHAN_ROW, self.table.name))

    def _mask(self, positions: Iterable[np.ndarray]) -> np.ndarray:
        mask = np.zeros(len(self._playback), bool)
        for each in positions:
            mask[each] = True
        return mask
