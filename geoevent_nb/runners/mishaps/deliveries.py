"""Deliveries: a timeline as the things that arrive whole. Each is one event, or one poll with its events."""

from __future__ import annotations

import numpy as np

from ..timeline import Timeline


class Deliveries:
    """`clock` has the moment of each. Those that are events come first, and then the polls."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, ends = timeline, timeline.poll_ends
        afters = np.array([end.after for end in ends], np.int64)
        poll = np.full(len(timeline), -1, np.int64)
        for feed in timeline.feeds if ends else ():
            own = np.flatnonzero([end.name == feed.definition.name for end in ends])
            poll[feed.cause] = np.append(own, -1)[afters[own].searchsorted(feed.cause, "right")]
        is_alone, poll_clock = poll < 0, np.array([end.at for end in ends], np.int64)
        self.clock = np.concatenate([timeline.clock[is_alone], poll_clock])
        first_poll = len(self.clock) - len(ends)
        self._of_event = np.where(is_alone, is_alone.cumsum(dtype=np.int64) - 1, first_poll + poll)
        # An item is an event or the end of a poll. For each, in order: its delivery, its clock, and which it is.
        self._delivery = np.insert(self._of_event, afters, first_poll + np.arange(len(ends)))
        self._clock = np.insert(timeline.clock, afters, poll_clock)
        self._item = np.insert(np.arange(len(timeline), dtype=np.int64), afters, ~np.arange(len(ends)))

    def __len__(self) -> int:
        return len(self.clock)

    def between(self, start: int, stop: int) -> np.ndarray:
        """Whether each arrives from `start` until just before `stop`."""
        return (self.clock >= start) & (self.clock < stop)

    def events_of(self, chosen: np.ndarray) -> np.ndarray:
        """The positions of the events in a mask of deliveries."""
        return np.flatnonzero(chosen[self._of_event])

    def lost(self, chosen: np.ndarray) -> Timeline:
        """The day on which these never arrive."""
        kept = ~chosen[self._delivery]
        return self._arriving(self._item[kept], self._clock[kept])

    def moved(self, chosen: np.ndarray, to: np.ndarray) -> Timeline:
        """The day on which these arrive at other moments. Among those of one moment, the older come first."""
        clock = np.where(chosen[self._delivery], to[self._delivery], self._clock)
        order = np.argsort(clock, kind="stable")
        return self._arriving(self._item[order], clock[order])

    def repeated(self, chosen: np.ndarray, after: int) -> Timeline:
        """The day on which these arrive a second time."""
        turns, again = np.arange(len(self._item)), np.flatnonzero(chosen[self._delivery])
        last_turn = np.zeros(len(self), np.int64)  # A poll comes again only once it has ended.
        np.maximum.at(last_turn, self._delivery, turns)
        clock = np.concatenate([self._clock, self.clock[self._delivery[again]] + after])
        order = np.lexsort([np.concatenate([turns, last_turn[self._delivery[again]]]), clock])
        return self._arriving(np.concatenate([self._item, self._item[again]])[order], clock[order])

    def _arriving(self, items: np.ndarray, clock: np.ndarray) -> Timeline:
        is_event = items >= 0
        ends = [
            self._timeline.poll_ends[~int(items[turn])]._replace(after=turn - earlier, at=int(clock[turn]))
            for earlier, turn in enumerate(np.flatnonzero(~is_event).tolist())
        ]
        return self._timeline.rearranged(items[is_event], clock[is_event], ends)
