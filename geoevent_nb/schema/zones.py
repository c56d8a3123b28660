"""Wall-clock times to UTC, across the nights when the clocks change."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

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


class RepeatedHours(NamedTuple):
    """The rows of a column whose times fall in an hour that came twice, in the table's order."""

    column: str
    zone: str
    wall: np.ndarray
    nights: np.ndarray
    tracks: np.ndarray
    steps_back: int  # From one time of a track to its next, in the whole column.
    steps_on: int

    @classmethod
    def joined(cls, parts: Sequence[RepeatedHours]) -> RepeatedHours:
        """Those of a table that was read in parts."""
        column, zone, wall, nights, tracks, back, on = zip(*parts, strict=True)
        arrays = np.concatenate(wall), np.concatenate(nights), np.concatenate(tracks)
        return cls(column[0], zone[0], *arrays, sum(back), sum(on))


Settle: TypeAlias = Callable[[RepeatedHours], np.ndarray]
_FIRST, _SECOND, _UNKNOWN = range(3)


def which_pass(hours: RepeatedHours) -> np.ndarray:
    """For each row: the first pass of its hour, the second, or that the order of the rows does not say."""
    passes, tracks = np.full(len(hours.wall), _FIRST, np.int8), pd.factorize(hours.tracks)[0]
    newest_first = hours.steps_back > max(1, hours.steps_on)
    for night in np.unique(hours.nights):
        rows = np.flatnonzero(hours.nights == night)[:: -1 if newest_first else 1]
        for group in _runs(rows, hours.wall, tracks):
            change = _step_back(hours.wall[group])
            passes[group[change:]] = _UNKNOWN if change is None else _SECOND
    return passes


def to_utc(
    wall: np.ndarray, tz: dt.tzinfo, tracks: pd.Series | None, column: str, origin: Origin, settle: Settle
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
    if not len(twice):
        return utc
    nights = second_pass[twice] // (24 * _HOUR)
    ids = pd.Series(np.zeros(len(wall), np.int8)) if tracks is None else tracks
    steps = _steps(wall, pd.factorize(ids)[0])
    passes = settle(
        RepeatedHours(column, str(tz), wall[twice], nights, ids.iloc[twice].to_numpy(object), *steps)
    )
    utc[twice] = np.where(passes == _SECOND, second_pass[twice], utc[twice])
    unsettled = np.zeros(len(wall), bool)
    unsettled[twice] = passes == _UNKNOWN
    if unsettled.any():
        warn(
            f"{column!r} is in the hour that came twice in {tz} in {origin.describe(unsettled)}, and the order "
            "of the rows does not say which pass. They are read as the first. Export with UTC offsets to be sure."
        )
    return utc


def _steps(wall: np.ndarray, track_of: np.ndarray) -> tuple[int, int]:
    """How many go back in time, and how many on."""
    known = wall != NEVER
    steps = pd.Series(wall[known]).groupby(track_of[known]).diff()
    return int((steps < 0).sum()), int((steps > 0).sum())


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
