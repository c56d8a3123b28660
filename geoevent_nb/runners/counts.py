"""A run's outputs by hour or by day, beside how much of each the recording covers."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..model.clock import SECOND, nanoseconds, timestamp
from ..model.errors import InputError
from .rows import Keys, Rows, previous_rows
from .timeline import Timeline

COVERED = "hours_covered"
_HOUR = 3600 * SECOND
_PAUSE = 5  # Times the feed's usual interval.
_SHORTEST_PAUSE = 600 * SECOND  # A feed that is quiet for less is still being recorded.
_MOST_PERIODS = 1_000_000


def is_recording(clock: np.ndarray, tracks: Keys) -> np.ndarray:
    """For each step from one event to the next, whether it is too short to be a pause of the whole feed."""
    steps, previous = np.diff(clock), previous_rows(tracks)
    waits = (clock - clock[previous])[previous >= 0] if tracks.names else steps
    usual = np.median(waits[waits > 0]) if waits.any() else 0
    return np.asarray(steps <= max(_PAUSE * usual, _SHORTEST_PAUSE))


def counts_by(
    sent: Mapping[str, np.ndarray], timeline: Timeline, position: int, by: str, zone: dt.tzinfo
) -> pd.DataFrame:
    """`sent` has each output's clocks, and `position` is how many events were played."""
    clock = timeline.clock[:position]
    tracks = Rows(timeline.between(0, position)).tracks
    starts, lengths = clock[:-1], np.diff(clock) * is_recording(clock, tracks)
    if polls := timeline.polls_ending(-1, position):  # A poll that lists nothing was recorded too.
        moments = np.unique(np.concatenate([clock, np.array([each.at for each in polls], np.int64)]))
        untracked = Keys(np.full(len(moments), -1), [])
        usual = np.median(np.diff([each.at for each in polls])) if len(polls) > 1 else 0
        is_on = is_recording(moments, untracked) | (np.diff(moments) <= _PAUSE * usual)
        starts, lengths = moments[:-1], np.diff(moments) * is_on
    periods = _periods(
        np.concatenate([clock[:1], clock[-1:], starts[:1], starts[-1:], *sent.values()]), by, zone
    )
    edges = nanoseconds(periods)
    table = {name: np.diff(np.searchsorted(np.sort(clocks), edges)) for name, clocks in sent.items()}
    covered = np.diff(_covered_before(edges, starts, lengths)) / _HOUR
    frame = pd.DataFrame(table, index=periods[:-1].rename(by), dtype=np.int64)
    frame.insert(len(table), COVERED, covered.round(3), allow_duplicates=True)
    return frame


def _periods(clocks: np.ndarray, by: str, zone: dt.tzinfo) -> pd.DatetimeIndex:
    """The start of each local hour or day that these moments span, and the end of the last."""
    if not len(clocks):
        return pd.DatetimeIndex([], dtype=pd.DatetimeTZDtype("ns", zone))
    first, last = (timestamp(int(each)).tz_convert(zone) for each in (clocks.min(), clocks.max()))
    if by == "day":
        days = pd.date_range(first.date(), last.date() + dt.timedelta(1))
        return days.tz_localize(
            zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward"
        ).as_unit("ns")
    start = first.value - first.tz_localize(None).value % _HOUR
    if (count := (last.value - start) // _HOUR + 1) > _MOST_PERIODS:
        raise InputError(f"This run spans {count:,} hours, from {first} on. Count by 'day', or cut the feed.")
    return pd.to_datetime(start + np.arange(count + 1, dtype=np.int64) * _HOUR, utc=True).tz_convert(zone)


def _covered_before(moments: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """How much of these stretches of time lies before each moment."""
    if not len(starts):
        return np.zeros(len(moments), np.int64)
    at = np.maximum(np.searchsorted(starts, moments, "right") - 1, 0)
    return np.asarray((np.cumsum(lengths) - lengths)[at] + np.clip(moments - starts[at], 0, lengths[at]))
