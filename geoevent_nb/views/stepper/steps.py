"""StepHistory: where a step by events, by time or by poll leads."""

from __future__ import annotations

from collections import deque
from typing import Literal

import numpy as np

from ...runners.timeline import Timeline

_UNDOABLE = 10_000


class StepHistory:
    def __init__(self, timeline: Timeline) -> None:
        self._clock = timeline.clock
        self._poll_ends = np.unique([0, *(end.after for end in timeline.poll_ends), len(timeline)])
        # Where the latest steps came from and led. A step by time cannot otherwise be undone: it crosses silences.
        self._made: deque[tuple[object, int, int]] = deque(maxlen=_UNDOABLE)
        self._latest: tuple[int, int | Literal["poll"] | None] = 1, None

    def take(
        self, position: int, n: int, by: int | Literal["poll"] | None, followed: np.ndarray | None
    ) -> int:
        """`by` is nanoseconds, "poll", or None for events."""
        self._latest = n, by
        if self._made and self._made[-1][2] != position:
            self._made.clear()
        track = None if followed is None else int(followed[0])
        if self._made and self._made[-1][0] == (-n, by, track):
            return self._made.pop()[1]
        target = self._target(position, n, by, followed)
        if target != position:
            self._made.append(((n, by, track), position, target))
        return target

    def again(self, position: int, followed: np.ndarray | None) -> int:
        """Where a step like the last would lead."""
        return self._target(position, *self._latest, followed)

    def _target(
        self, position: int, n: int, by: int | Literal["poll"] | None, followed: np.ndarray | None
    ) -> int:
        clock = self._clock
        if not n or not len(clock):
            return position
        if by == "poll":
            return _among(self._poll_ends, position, n)
        if by is None:
            return (
                min(max(position + n, 0), len(clock))
                if followed is None
                else _among(followed + 1, position, n)
            )
        now = int(clock[max(position - 1, 0)])
        target = int(clock.searchsorted(min(max(now + n * by, int(clock[0]) - 1), int(clock[-1])), "right"))
        if n > 0 and target <= position < len(clock):  # Over a silence, to whatever ends it.
            return int(clock.searchsorted(clock[position], "right"))
        return target


def _among(stops: np.ndarray, position: int, n: int) -> int:
    at = int(stops.searchsorted(position, "right" if n > 0 else "left")) + n - (n > 0)
    nearest = int(stops[min(max(at, 0), len(stops) - 1)])
    return max(nearest, position) if n > 0 else min(nearest, position)
