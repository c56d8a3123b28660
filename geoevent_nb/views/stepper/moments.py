"""Moments: the Stepper stands at an occasion, and looks at one key that the occasion concerns.

An event is a moment of its own key. A timer or a poll's end is a moment of each key that it touches, and so is an event
that evicts another key's record. A long feed has too many to list, so they are worked out a block of events at a time.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...runners.rows import Rows, track_field
from ...runners.stepping.journal import Unprompted
from ...runners.stepping.occasions import (
    EVENT,
    OCCASION_FIELDS,
    POLL_END,
    START,
    Occasion,
    as_array,
    event_at,
    mishap_at,
    timer_at,
)
from ...runners.stepping.playback import Playback
from ...runners.timeline import Restarted, Timeline
from ...service.context import Observer
from ...service.node import Node
from ...service.traits import Outcome
from .keys import NOBODY, StripKeys
from .layout import StripLayout

# Which steps stop at a moment: none, though a jump does; those that follow its track; or all.
NO_STEP, FOLLOWED_STEP, EVERY_STEP = range(3)
BLOCK = 2048  # Events.
_BLOCKS_KEPT = 256
_MOMENT_FIELDS = [*OCCASION_FIELDS, ("key", np.int64)]


class Moment(NamedTuple):
    occasion: Occasion
    key: int


FIRST = Moment(START, NOBODY)


class Subject(NamedTuple):
    """Whose moments to go by: these events, and whatever else happens to these keys."""

    events: np.ndarray
    keys: Collection[int]


class MomentList:
    """The moments of some rows, such as a finding's, in order. Several rows may share one."""

    def __init__(self, moments: np.ndarray) -> None:
        self._rows = np.lexsort([moments[name] for name, _ in reversed(_MOMENT_FIELDS)])
        self._moments = moments[self._rows]
        self.played = self._moments["played"].copy()  # For each, the number of events before it.

    @classmethod
    def of(cls, moments: Sequence[Moment]) -> MomentList:
        return cls(np.array([(*occasion, key) for occasion, key in moments], _MOMENT_FIELDS))

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def events(self) -> np.ndarray:
        """The numbers of those that are events."""
        return self.played[self._moments["kind"] == EVENT]

    def rows_at(self, moment: Moment) -> list[int]:
        at = self.played.searchsorted(moment.occasion.played)
        if (
            at == len(self) or self.played[at] != moment.occasion.played
        ):  # Most moments end here, which is quicker.
            return []
        return list(self._rows[self._find(moment, "left") : self._find(moment, "right")])

    def next(self, moment: Moment, subject: Subject | None = None, *, back: bool = False) -> Moment | None:
        """The first after this moment, or the last before it."""
        rest = (
            self._moments[: self._find(moment, "left")][::-1]
            if back
            else self._moments[self._find(moment, "right") :]
        )
        if subject is not None:
            rest = rest[np.isin(rest["key"], list(subject.keys))]
            rest = rest[(rest["kind"] != EVENT) | np.isin(rest["played"], subject.events)]
        return _moment(rest[0].tolist()) if len(rest) else None

    def without_event(self, start: int, stop: int) -> list[Moment]:
        """Those of timers and polls that have from `start` up to `stop` events before them."""
        near = self._moments[slice(*self.played.searchsorted([start, stop]).tolist())]
        return list(map(_moment, near[near["kind"] != EVENT].tolist()))

    def _find(self, moment: Moment, side: Any) -> int:
        return int(self._moments.searchsorted(np.array((*moment.occasion, moment.key), _MOMENT_FIELDS), side))


class ServiceMoments:
    """The moments that one service has beyond the feed's own events."""

    def __init__(self, playback: Playback, keys: StripKeys, layout: StripLayout) -> None:
        self._playback, self._timeline, self._keys, self._layout = playback, playback.timeline, keys, layout
        self.acts_unprompted = keys.are_polled or any(node.traits.timed for node in layout.nodes.values())
        self.in_block = lru_cache(_BLOCKS_KEPT)(self._in_block)
        self.mishaps = {
            mishap_at(self._timeline, each.span[0]): each for each in self._timeline.blows if each.span
        }
        journal = playback.journal
        # Where a batch path counted something of another key than the event's, without saying which.
        self._unnamed: dict[str, np.ndarray] = {}
        self._named: list[tuple[str, Unprompted]] = []  # What it counted at a timer, and of whom.
        sent = [np.empty(0, _MOMENT_FIELDS)]
        for name, node in layout.nodes.items():
            found = [each for outcome, each in journal.outcomes(name).items() if outcome.kind == "evicted"]
            for each in journal.unprompted[name]:
                if each.keys is not None:
                    self._named.append((name, each))
                elif isinstance(each.what, Outcome):
                    found += [each.positions] * (node.traits.timed and not each.is_poll)
                elif len(own := np.flatnonzero(each.what.cause == node.timer_cause)):
                    occasions = as_array(self._timeline, each.clock[own], each.positions[own], each.is_poll)
                    tracks = Rows([each.what.take(own)]).keys(track_field)
                    named = [layout.key_named(name, track) for track in tracks.names]
                    codes = np.array([*(NOBODY if key is None else key for key in named), NOBODY], np.int64)
                    sent.append(_with_keys(occasions, codes[tracks.codes]))
            if found:
                self._unnamed[name] = np.unique(np.concatenate(found))
        self._sent = MomentList(np.concatenate(sent))

    def locate(
        self, positions: np.ndarray, clock: np.ndarray, tracks: Sequence[str | None] | np.ndarray
    ) -> MomentList:
        """The moments of output rows, or of rows that should have been sent, placed as `Run.sources` places them."""
        moments = np.empty(len(positions), _MOMENT_FIELDS)
        moments["clock"], moments["played"] = self._timeline.clock[positions], positions
        moments["kind"], moments["key"] = EVENT, self._keys.codes[positions]
        is_doubtful = moments["clock"] != clock
        if self.acts_unprompted:
            is_doubtful |= np.array(self._keys.names, object)[moments["key"]] != np.asarray(tracks, object)
        for row in np.flatnonzero(is_doubtful).tolist():
            occasion, key = self.moment_of(int(positions[row]), int(clock[row]), tracks[row])
            moments[row] = (*occasion, key)
        return MomentList(moments)

    def moment_of(self, position: int, clock: int, track: str | None) -> Moment:
        """`locate`, for one row."""
        keys = self._keys
        event = Moment(event_at(self._timeline, position), int(keys.codes[position]))
        named = keys.named(track)
        is_then = clock == event.occasion.clock
        if is_then and (not self.acts_unprompted or not named or event.key in named):
            return event
        key = named[0] if named else NOBODY
        timer = Moment(timer_at(self._timeline, clock), key)
        poll_end = Occasion(clock, position + 1, POLL_END)
        return Moment(poll_end, key) if poll_end in keys.polls and not self._sent.rows_at(timer) else timer

    def _in_block(self, block: int) -> dict[Moment, int]:
        start, stop = block * BLOCK, (block + 1) * BLOCK
        found = dict.fromkeys(self._sent.without_event(start, stop), EVERY_STEP)
        for occasion in (each for each in self.mishaps if start <= each.played < stop):
            earlier = np.unique(self._keys.codes[: occasion.played]).tolist()
            found |= {Moment(occasion, key): FOLLOWED_STEP for key in earlier}
            found[Moment(occasion, NOBODY)] = EVERY_STEP
        found |= dict.fromkeys(self._named_timers(start, stop), EVERY_STEP)
        for name, positions in self._unnamed.items():
            if positions.searchsorted(start - 1) < positions.searchsorted(stop):
                found |= {
                    moment: NO_STEP if moment.occasion.is_event else EVERY_STEP
                    for moment in self._name_keys(name, max(start - 1, 0), stop)
                    if start <= moment.occasion.played < stop
                }
        return found

    def _named_timers(self, start: int, stop: int) -> Iterator[Moment]:
        for name, counted in self._named:
            if counted.positions[0] > stop or counted.positions[-1] < start - 1 or counted.keys is None:
                continue
            played = self._timeline.clock.searchsorted(counted.clock)
            for row in np.flatnonzero((start <= played) & (played < stop)).tolist():
                key = self._layout.key_named(name, counted.keys[row])
                yield Moment(
                    timer_at(self._timeline, int(counted.clock[row])), NOBODY if key is None else key
                )

    def _name_keys(self, name: str, start: int, stop: int) -> Iterator[Moment]:
        """Run one node's own rule on what it received, since that says whom it evicts or lets expire."""
        timeline = self._timeline
        restarts = (each for each in timeline.markers(start, stop) if isinstance(each, Restarted))
        until = timeline.end if stop > len(timeline) else int(timeline.clock[stop - 1])
        for after, clock in [*((each.after, each.at - 1) for each in restarts), (stop, until)]:
            if after > start or stop > len(timeline):
                yield from self._keys_heard(name, start, after, clock)
            start = after

    def _keys_heard(self, name: str, start: int, stop: int, until: int) -> Iterator[Moment]:
        timeline, engine = self._timeline, self._playback.state_at(start)
        received = [
            batch.take(slice(*batch.cause.searchsorted([start, stop]).tolist()))
            for batch in self._playback.journal.received[name].batches
        ]
        listener = engine.context.observer = _KeyListener()
        engine.context.clock = until
        engine.graph.nodes[name].handle_singly([batch for batch in received if len(batch)], until)
        for clock, cause, text in listener.heard:
            key = self._layout.key_named(name, text)
            if cause < 0:
                yield Moment(timer_at(timeline, clock), NOBODY if key is None else key)
            elif key is not None and key != self._keys.codes[cause] and clock == timeline.clock[cause]:
                yield Moment(event_at(timeline, cause), key)


class HasMoments(Protocol):
    def moments_in(self, block: int) -> Mapping[Moment, int]: ...


class MomentIndex:
    """Every moment of some services on one feed, with the steps that stop there."""

    def __init__(self, timeline: Timeline, keys: StripKeys, services: Sequence[HasMoments]) -> None:
        self._timeline, self._keys, self._services = timeline, keys, services
        self._last_block = len(timeline) // BLOCK
        self.beyond_events = lru_cache(_BLOCKS_KEPT)(self._beyond_events)
        self._everyone = lru_cache(4)(lambda block: self._listed(block, None, True))

    def walk(
        self,
        moment: Moment,
        subject: Subject | None = None,
        *,
        back: bool = False,
        least: int = NO_STEP,
        most_blocks: int | None = None,
    ) -> Iterator[Moment]:
        """The moments after this one, or before it. Past `most_blocks`, only events are looked for."""
        here = min(moment.occasion.played // BLOCK, self._last_block)
        first = int(subject.events[0]) // BLOCK if subject is not None and len(subject.events) else 0
        blocks = range(here, first - 1, -1) if back else range(max(here, first), self._last_block + 1)
        for block in blocks:
            is_near = most_blocks is None or abs(block - here) <= most_blocks
            moments = self._everyone(block) if subject is None else self._listed(block, subject, is_near)
            rest = (
                moments[: bisect_left(moments, moment)][::-1]
                if back
                else moments[bisect_right(moments, moment) :]
            )
            steps = self.beyond_events(block)[0] if is_near else {}
            yield from (each for each in rest if steps.get(each, EVERY_STEP) >= least)

    def keys_at(self, occasion: Occasion) -> list[int]:
        """The keys that have a moment on this occasion, in order."""
        keys = self.beyond_events(occasion.played // BLOCK)[1].get(occasion, [])
        return sorted([*keys, int(self._keys.codes[occasion.played])]) if occasion.is_event else keys

    def event(self, number: int) -> Moment:
        """Number -1 is the start."""
        return (
            FIRST if number < 0 else Moment(event_at(self._timeline, number), int(self._keys.codes[number]))
        )

    def _listed(self, block: int, subject: Subject | None, is_thorough: bool) -> list[Moment]:
        start, stop = block * BLOCK, min((block + 1) * BLOCK, len(self._timeline))
        if subject is None:
            numbers = np.arange(start, stop, dtype=np.int64)
        else:
            numbers = subject.events[slice(*subject.events.searchsorted([start, stop]).tolist())]
        parts = (self._timeline.clock[numbers], numbers, self._keys.codes[numbers])
        moments = [
            Moment(Occasion(clock, number, EVENT), key)
            for clock, number, key in zip(*(part.tolist() for part in parts), strict=True)
        ]
        others = self.beyond_events(block)[0] if is_thorough else {}
        return sorted([*moments, *(each for each in others if subject is None or each.key in subject.keys)])

    def _beyond_events(self, block: int) -> tuple[dict[Moment, int], dict[Occasion, list[int]]]:
        """Those that are not an event's own, with their steps, and their keys by occasion."""
        found: dict[Moment, int] = {}
        polls = [each for each in self._keys.polls if each.played // BLOCK == block]
        absent = {
            Moment(end, key): EVERY_STEP if is_new else FOLLOWED_STEP
            for end in polls
            for key, is_new in self._keys.absences.get(end, ())
        }
        for own in (absent, *(service.moments_in(block) for service in self._services)):
            for moment, steps in own.items():
                found[moment] = max(steps, found.get(moment, NO_STEP))
        stops = {moment.occasion for moment, steps in found.items() if steps == EVERY_STEP}
        found |= {Moment(end, NOBODY): EVERY_STEP for end in polls if end not in stops}
        keys: dict[Occasion, list[int]] = {}
        for occasion, key in sorted(found):
            keys.setdefault(occasion, []).append(key)
        return found, keys


class _KeyListener(Observer):
    def __init__(self) -> None:
        self.heard: list[tuple[int, int, str | None]] = []  # Each clock, cause and key.
        self._row = (0, 0)

    def reached(self, clock: int, cause: int) -> None:
        self._row = clock, cause

    def told(
        self, node: Node, outcome: Outcome | None, words: Callable[[], str], facts: Mapping[str, Any]
    ) -> None:
        if outcome is not None and (self._row[1] < 0 or outcome.kind == "evicted"):
            self.heard.append((*self._row, facts.get("key")))


def _moment(values: tuple[int, ...]) -> Moment:
    return Moment(Occasion(*values[:3]), values[3])


def _with_keys(occasions: np.ndarray, keys: np.ndarray) -> np.ndarray:
    moments = np.empty(len(keys), _MOMENT_FIELDS)
    for name, _ in OCCASION_FIELDS:
        moments[name] = occasions[name]
    moments["key"] = keys
    return moments
