"""A stretch of time as equal bins, with round moments to label."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...model.clock import SECOND, timestamp
from ..words import Data, milliseconds

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_ROUND = (
    *(1, 2, 5, 10, 15, 30),
    *(each * _MINUTE for each in (1, 2, 5, 10, 15, 30)),
    *(each * _HOUR for each in (1, 2, 3, 6, 12)),
    *(each * _DAY for each in (1, 2, 7, 14, 28, 91)),
)
_MOST_BINS, _MOST_TICKS = 280, 10
_STRAY = 20  # Times the span of the rest.


class TimeAxis(NamedTuple):
    start: int
    width: int
    bins: int

    @classmethod
    def over(cls, first: int, last: int, most: int = _MOST_BINS) -> TimeAxis:
        """Round bins that hold both moments."""
        width = _round_above((last - first) / most)
        return cls(first - first % width, width, last // width - first // width + 1)

    @classmethod
    def of_feed(cls, clock: np.ndarray) -> TimeAxis:
        """It leaves out a few events that are far from the rest, as those of a device whose clock was reset."""
        few = max(len(clock) // 100, min(3, len(clock) // 8))
        low, high = int(clock[few]), int(clock[-1 - few])
        reach = _STRAY * max(high - low, _DAY * SECOND)
        first, stop = clock.searchsorted(
            [max(low - reach, int(clock[0])), min(high + reach, int(clock[-1])) + 1]
        )
        return cls.over(int(clock[first]), int(clock[stop - 1]))

    @property
    def stop(self) -> int:
        return self.start + self.width * self.bins

    def counts(self, clock: np.ndarray, meets: np.ndarray | None = None) -> list[int]:
        """How many of these moments, which are in order, fall in each bin."""
        edges = clock.searchsorted(self.start + self.width * np.arange(self.bins + 1, dtype=np.int64))
        if meets is None:
            return list(np.diff(edges).tolist())
        return [int(np.count_nonzero(meets[rows])) for rows in map(slice, edges[:-1], edges[1:])]

    def data(self) -> Data:
        step = _round_above((self.stop - self.start) / _MOST_TICKS)
        ticks = range(self.start + -self.start % step, self.stop, step)
        return {
            "start": milliseconds(self.start),
            "width": milliseconds(self.width),
            "bins": self.bins,
            "ticks": [[milliseconds(each), _label(each, step // SECOND)] for each in ticks],
        }


def span_in_words(start: int, stop: int) -> str:
    first, last = timestamp(start), timestamp(stop)
    clock = "%H:%M:%S" if first.second or last.second else "%H:%M"
    day = (
        ""
        if first.date() == last.date()
        else f"{last.day} {last:%b} {f'{last.year} ' * (last.year != first.year)}"
    )
    return f"{first.day} {first:%b %Y} {first:{clock}} to {day}{last:{clock}} UTC"


def _round_above(span: float) -> int:
    seconds = span / SECOND
    return next((each for each in _ROUND if each >= seconds), math.ceil(seconds / _DAY) * _DAY) * SECOND


def _label(clock: int, seconds: int) -> str:
    moment = timestamp(clock)
    if seconds >= 91 * _DAY:
        return f"{moment.day} {moment:%b %Y}"
    if clock % (_DAY * SECOND) == 0:
        return f"{moment:%a} {moment.day} {moment:%b}"
    return f"{moment:%H:%M:%S}" if seconds < _MINUTE else f"{moment:%H:%M}"
