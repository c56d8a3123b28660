"""The throttle's batch path.

Both functions take each row's track code and clock, and each track's state: when its interval opened and how
many events have passed in it. They give the rows that pass and the new state.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import TypeAlias

import numpy as np

from ...model.keys import Groups, group

Throttled: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

_FEW_TRACKS = 128  # Below this, a round of numpy calls costs more than a Python step for each track.


def clock_intervals(
    codes: np.ndarray, clock: np.ndarray, opened: np.ndarray, passed: np.ndarray, interval: int, most: int
) -> Throttled:
    """Throttle on one grid of intervals, which all tracks share."""
    tracks = group(codes, len(opened))
    cell = (clock // interval)[tracks.rows]
    opens = np.empty(len(cell), bool)
    np.not_equal(cell[1:], cell[:-1], out=opens[1:])
    opens[tracks.starts] = cell[tracks.starts] * interval > opened
    passes, _, passed = _first_of_each(opens, tracks, passed, most, len(codes))
    return passes, cell[tracks.starts + tracks.sizes - 1] * interval, passed


def track_intervals(
    codes: np.ndarray, clock: np.ndarray, opened: np.ndarray, passed: np.ndarray, interval: int, most: int
) -> Throttled:
    """Throttle with intervals that each open at one of the track's own events."""
    tracks = group(codes, len(opened))
    # Row numbers rise with the clock, so "this track, at or after that time" is a search in one sorted array.
    base = np.arange(len(opened), dtype=np.int64) * (len(codes) + 1)
    sorted_keys = np.repeat(base, tracks.sizes) + tracks.rows
    ends = tracks.starts + tracks.sizes
    opens = np.zeros(len(sorted_keys), bool)
    closes = opened + interval
    while len(closes) > _FEW_TRACKS:  # Each round finds every track's next interval.
        at = np.searchsorted(sorted_keys, base + np.searchsorted(clock, closes))
        going = at < ends
        at, base, ends = at[going], base[going], ends[going]
        opens[at] = True
        closes = clock[tracks.rows[at]] + interval
    starts = np.searchsorted(sorted_keys, base)
    for start, end, close in zip(starts.tolist(), ends.tolist(), closes.tolist(), strict=True):
        opens[start:end][_openings(clock[tracks.rows[start:end]], close, interval)] = True
    passes, last, passed = _first_of_each(opens, tracks, passed, most, len(codes))
    return passes, np.where(opens[last], clock[tracks.rows[last]], opened), passed


def _openings(clock: np.ndarray, closes: int, interval: int) -> list[int]:
    """Which of one track's rows open an interval."""
    times, found = clock.data, []
    at, count = bisect_left(times, closes), len(times)
    if (
        count > 64 and 8 * ((times[-1] - times[0]) // interval) > count
    ):  # Many may, so search for all at once.
        following = np.searchsorted(clock, clock + interval).data
        while at < count:
            found.append(at)
            at = following[at]
    while at < count:
        found.append(at)
        closes, at = times[at] + interval, at + 1
        if at < count and times[at] < closes:
            at = bisect_left(times, closes, at)
    return found


def _first_of_each(
    opens: np.ndarray, tracks: Groups, passed: np.ndarray, most: int, length: int
) -> Throttled:
    """The rows that pass; where each track's last interval begins in `tracks.rows`; and the count in it."""
    begins = opens.copy()
    begins[tracks.starts] = True
    firsts = np.flatnonzero(begins)
    carried = np.zeros(len(firsts), np.int64)
    carried[np.searchsorted(firsts, tracks.starts)] = np.where(opens[tracks.starts], 0, passed)
    taken = np.minimum(np.diff(firsts, append=len(opens)), most - carried)
    if most == 1:
        chosen = firsts[taken > 0]
    else:
        chosen = np.repeat(firsts - (np.cumsum(taken) - taken), taken) + np.arange(taken.sum())
    passes = np.zeros(length, bool)
    passes[tracks.rows[chosen]] = True
    last = np.searchsorted(firsts, tracks.starts + tracks.sizes) - 1
    return passes, firsts[last], (carried + taken)[last]
