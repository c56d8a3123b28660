"""Occasions: the times at which a service acts. Each is an event, a timer, the end of a poll, or a mishap's start."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...model.clock import NEVER
from ..timeline import PollEnd, Restarted, Timeline

# In the order that they come, when the clock and the events played are the same.
MISHAP, NOTHING, TIMER, POLL_END, EVENT = range(-1, 4)
OCCASION_FIELDS = [("clock", np.int64), ("played", np.int64), ("kind", np.int64)]


class Occasion(NamedTuple):
    """Occasions sort in the order that they happen."""

    clock: int
    played: int  # The number of events before it, which for an event is its own number.
    kind: int

    @property
    def is_event(self) -> bool:
        return self.kind == EVENT

    @property
    def position(self) -> int:
        """The number of events played once it is over."""
        return self.played + self.is_event


START = Occasion(NEVER, 0, NOTHING)


def event_at(timeline: Timeline, number: int) -> Occasion:
    """The occasion of an input event. Number -1 is the start."""
    return START if number < 0 else Occasion(int(timeline.clock[number]), number, EVENT)


def timer_at(timeline: Timeline, clock: int) -> Occasion:
    """What is due at a time comes before the events of that time."""
    return Occasion(clock, int(timeline.clock.searchsorted(clock)), TIMER)


def end_of(poll: PollEnd) -> Occasion:
    return Occasion(poll.at, poll.after, POLL_END)


def mishap_at(timeline: Timeline, clock: int) -> Occasion:
    return Occasion(clock, int(timeline.clock.searchsorted(clock)), MISHAP)


def occasion_of(marker: PollEnd | Restarted) -> Occasion:
    return end_of(marker) if isinstance(marker, PollEnd) else Occasion(marker.at, marker.after, MISHAP)


def as_array(timeline: Timeline, clock: np.ndarray, positions: np.ndarray, is_poll: bool) -> np.ndarray:
    """The occasions of rows that no event caused, from their clocks and their positions in the journal."""
    occasions = np.empty(len(clock), OCCASION_FIELDS)
    occasions["clock"], occasions["kind"] = clock, POLL_END if is_poll else TIMER
    occasions["played"] = positions + 1 if is_poll else timeline.clock.searchsorted(clock)
    return occasions


class OccasionList:
    """The occasions on which something happened, in order, each as often as it happened then."""

    def __init__(self, timeline: Timeline, events: np.ndarray, others: Iterable[np.ndarray] = ()) -> None:
        """`events` are sorted event numbers, and `others` come from `as_array`."""
        self._timeline, self.events = timeline, events
        rest = np.concatenate([np.empty(0, OCCASION_FIELDS), *others])
        self.others = rest[np.lexsort([rest["kind"], rest["played"], rest["clock"]])]

    def __len__(self) -> int:
        return len(self.events) + len(self.others)

    def __contains__(self, occasion: Occasion) -> bool:
        return self._split(occasion, inclusive=False) != self._split(occasion, inclusive=True)

    def count_through(self, occasion: Occasion) -> int:
        """How many there have been once this occasion is over."""
        return sum(self._split(occasion, inclusive=True))

    def next(self, occasion: Occasion, *, back: bool = False) -> Occasion | None:
        """The first after this occasion, or the last before it."""
        event, other = (at - back for at in self._split(occasion, inclusive=not back))
        found = []
        if 0 <= event < len(self.events):
            found.append(event_at(self._timeline, int(self.events[event])))
        if 0 <= other < len(self.others):
            found.append(Occasion(*self.others[other].tolist()))
        return (max if back else min)(found, default=None)

    @property
    def played(self) -> np.ndarray:
        """For each, in no order, the number of events before it."""
        return np.concatenate([self.events, self.others["played"]])

    def _split(self, occasion: Occasion, *, inclusive: bool) -> tuple[int, int]:
        events = self.events.searchsorted(occasion.position if inclusive else occasion.played)
        if not len(self.others):
            return int(events), 0
        others = self.others.searchsorted(
            np.array(tuple(occasion), OCCASION_FIELDS), "right" if inclusive else "left"
        )
        return int(events), int(others)
