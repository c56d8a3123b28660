"""How the map marks each track: by what became of its latest event, or of the row that a table keeps for it."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ...processors.update_feature.batch import ADDED
from ...runners.rows import Rows
from ...runners.stepping.occasions import Occasion
from ...runners.stepping.playback import Playback
from ...service.engine import Engine
from ..map.locations import TrackLocations
from .findings import PlacedFindings
from .happenings import Happenings
from .keys import StripKeys, field_of, is_joiner
from .layout import StripLayout
from .moments import Moment


class TrackMark(NamedTuple):
    symbol: str
    place: list[float]


class TrackMarks:
    def __init__(
        self,
        playback: Playback,
        locations: TrackLocations,
        keys: StripKeys,
        layout: StripLayout,
        happenings: Happenings,
    ) -> None:
        self._playback, self._locations, self._keys, self._layout = playback, locations, keys, layout
        self._is_sent, journal = happenings.is_sent, playback.journal
        keyed = {name: node for name, node in layout.nodes.items() if layout.is_keyed(name)}
        # The first node that keeps a row for each of the strip's keys, and the event at which it first wrote each.
        self.table = next((name for name in keyed if ADDED in journal.outcomes(name)), None)
        self._first_writes: dict[str | None, int] = {}
        if self.table is not None:
            rows = Rows(journal.received[self.table].batches)
            written = rows.keys(partial(field_of, keyed[self.table]))
            codes, firsts = np.unique(written.codes, return_index=True)
            self._first_writes = {
                written.names[code]: int(rows.positions[first])
                for code, first in zip(codes, firsts, strict=True)
                if code >= 0
            }
        self._joiners = {
            name: (self._mask(journal.received[name].positions), self._mask(journal.sent[name].positions))
            for name, node in keyed.items()
            if is_joiner(node)
        }
        self.needs_state = bool(self.table or self._joiners)
        self._is_fault = self._mask(np.empty(0, np.int64))
        self._unprompted_faults: dict[int, list[Occasion]] = {}

    def show_faults(self, findings: PlacedFindings) -> None:
        self._is_fault = self._mask(
            np.concatenate([np.empty(0, np.int64), *(each.moments.events for each in findings.faults)])
        )
        self._unprompted_faults = {}
        for placed in findings.faults:
            for occasion, key in placed.moments.without_event(0, len(self._playback) + 1):
                self._unprompted_faults.setdefault(key, []).append(occasion)

    def mark(self, latest: int, occasion: Occasion, engine: Engine | None) -> TrackMark | None:
        """A track's mark, from its latest located event. None if it has left the feed and every table."""
        key, place = int(self._keys.codes[latest]), self._locations.places[latest].tolist()
        has_left = self._keys.missed_poll(key, occasion) is not None
        is_fault = self._is_fault[latest] or any(
            latest < each.played and each <= occasion for each in self._unprompted_faults.get(key, ())
        )
        if self._first_writes.get(self._keys.names[key], occasion.position) < occasion.position:
            assert engine is not None
            if not self._layout.memories(engine, str(self.table), key):
                return None
            if has_left:
                return TrackMark(
                    "orphan" if is_fault else "flagged",
                    self.row_place(Moment(occasion, key), engine) or place,
                )
        if has_left:
            return None
        for name, (arrived, joined) in () if is_fault else self._joiners.items():
            if arrived[latest] and not joined[latest] and self._keys.names[key] is not None:
                assert engine is not None
                return TrackMark(self._waiting_symbol(name, latest, occasion.position, engine), place)
        return TrackMark("fault" if is_fault else "sent" if self._is_sent[latest] else "dropped", place)

    def row_place(self, moment: Moment, engine: Engine) -> list[float] | None:
        """Where the table has a key, which is not where the feed last had it if its later events were dropped."""
        rows = self._layout.memories(engine, self.table, moment.key) if self.table else None
        return self._locations.place_of(rows[0].geometry, rows[0].crs) if rows and rows[0].geometry else None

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
        if any(each.band in sides for each in self._layout.memories(engine, name, key) or ()):
            return "held"
        evicts = any(outcome.kind == "evicted" for outcome in self._playback.journal.outcomes(name))
        return "evicted" if evicts else "dropped"  # Else it had no key to join by.

    def _mask(self, positions: np.ndarray) -> np.ndarray:
        mask = np.zeros(len(self._playback), bool)
        mask[positions] = True
        return mask
