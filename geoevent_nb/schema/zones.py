"""Wall-clock times to UTC, across the nights when the clocks change."""

from __future__ import annotations

import datetime as dt

import numpy as np
import pandas as pd

from ..model.clock import NEVER, SECOND, show_moment
from ..model.errors import InputError, warn
from .origin import Origin

_HOUR = 3600 * SECOND


def zone(tz: object) -> dt.tzinfo:
    try:
        found = pd.DatetimeTZDtype("ns", tz).tz if isinstance(tz, str | dt.tzinfo) else None
    except (KeyError, TypeError, ValueError, OSError):
        found = None
    if found is None:
        raise InputError(
            f"tz={tz!r} is not a time zone. Give a name such as 'America/New_York', or an offset such as '+02:00'."
        )
    return found


def to_utc(
    wall: np.ndarray, tz: dt.tzinfo, tracks: pd.Series | None, column: str, origin: Origin
) -> np.ndarray:
    """In the hour that comes twice, the order of the rows tells the first pass from the second."""
    times = pd.DatetimeIndex(wall.view("M8[ns]"))
    one, other = (
        times.tz_localize(tz, ambiguous=np.full(len(wall), summer), nonexistent="NaT").asi8
        for summer in (True, False)
    )
    skipped = (one == NEVER) & (wall != NEVER)
    if skipped.any():
        raise InputError(
            f"{column!r} has times that the clocks skipped in {tz}, such as {show_moment(wall[skipped][0])}, "
            f"in {origin.describe(skipped)}. If the times ignore summer time, pass their offset, such as "
            "tz='+01:00'; if they are UTC, leave tz out."
        )
    utc, second_pass = np.minimum(one, other), np.maximum(one, other)
    twice = np.flatnonzero(one != other)
    nights = second_pass[twice] // (24 * _HOUR)
    track_of = np.zeros(len(wall), np.intp) if tracks is None or not len(twice) else pd.factorize(tracks)[0]
    newest_first = len(twice) > 0 and _runs_backwards(wall, track_of)
    unsettled = np.zeros(len(wall), bool)
    for night in np.unique(nights):
        rows = twice[nights == night][:: -1 if newest_first else 1]
        for group in _runs(rows, wall, track_of):
            change = _step_back(wall[group])
            if change is None:
                unsettled[group] = True
            else:
                utc[group[change:]] = second_pass[group[change:]]
    if unsettled.any():
        warn(
            f"{column!r} is in the hour that came twice in {tz} in {origin.describe(unsettled)}, and the order "
            "of the rows does not say which pass. They are read as the first. Export with UTC offsets to be sure."
        )
    return utc


def _runs_backwards(wall: np.ndarray, track_of: np.ndarray) -> bool:
    known = wall != NEVER
    steps = pd.Series(wall[known]).groupby(track_of[known]).diff()
    return bool((steps < 0).sum() > max(1, (steps > 0).sum()))


def _runs(rows: np.ndarray, wall: np.ndarray, track_of: np.ndarray) -> list[np.ndarray]:
    """Rows that are in order of time: all of them if tracks are interleaved as they arrived, else each track's."""
    tracks = track_of[rows]
    interleaved = np.count_nonzero(np.diff(tracks)) >= len(np.unique(tracks))
    if interleaved and _step_back(wall[rows]) is not None:
        return [rows]
    by_track = np.argsort(tracks, kind="stable")
    return np.split(rows[by_track], np.flatnonzero(np.diff(tracks[by_track])) + 1)


def _step_back(wall: np.ndarray) -> int | None:
    """Where the clock was put back, if that shows. A short step back may be no more than a late row."""
    steps = np.diff(wall)
    if len(steps) == 1 and steps[0] == 0:  # Hourly reports.
        return 1
    back = np.flatnonzero(steps < -_HOUR // 12)
    return int(back[0]) + 1 if len(back) == 1 else None
