"""When the rows of UpdateFeature's table are due to be deleted."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from ...model.clock import SECOND
from ...model.state import KeyedTable, Store

NOT_DUE = int(np.iinfo(np.int64).max)
_FAR_AHEAD = 50 * 365 * 86_400 * SECOND


def horizon(now: int) -> int:
    """The last moment at which a row is looked at."""
    return min(now + _FAR_AHEAD, NOT_DUE - 1)


def first_match(matches: Callable[[int], bool], start: int, step: int) -> int:
    """The first of `start`, `start + step`, … at which a row matches, given that it then goes on matching."""
    moments = range(start, horizon(start), step)
    return moments[bisect_left(moments, True, key=matches)] if moments and matches(moments[-1]) else NOT_DUE


def first_matches(
    matches: Callable[[np.ndarray], np.ndarray], start: np.ndarray, last: np.ndarray, step: int
) -> np.ndarray:
    """`first_match` for rows that are known to match at `last`."""
    low, high = np.zeros(len(start), np.int64), (last - start) // step
    while (low < high).any():
        middle = (low + high) // 2
        found = matches(start + middle * step)
        low, high = np.where(found, low, middle + 1), np.where(found, middle, high)
    return start + high * step


class Schedule(Store):
    """A moment for each key, earliest first."""

    def __init__(self) -> None:
        self._dues: KeyedTable[str, int] = KeyedTable()
        # An index, which may hold entries that are out of date.
        self._heap: list[tuple[int, str]] | None = None

    def get(self, key: str) -> int:
        return self._dues.get(key, NOT_DUE)

    def set(self, key: str, due: int) -> None:
        self.on_undo(setattr, self, "_heap", None)
        if due == NOT_DUE:
            self._dues.pop(key)
        else:
            self._dues[key] = due
            if self._heap is not None:
                heapq.heappush(self._heap, (due, key))

    def earliest(self) -> int:
        if self._heap is None or len(self._heap) > 2 * len(self._dues) + 64:
            self._heap = sorted((due, key) for key, due in self._dues.items())
        while self._heap and self.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else NOT_DUE

    def take(self, until: int) -> Iterator[tuple[str, int]]:
        """Remove the keys that are due by then, and give each with its moment."""
        while self.earliest() <= until and self._heap:
            due, key = self._heap[0]
            self.set(key, NOT_DUE)
            yield key, due

    def copy(self) -> Self:
        twin: Self = super().copy()
        twin._heap = None
        return twin
