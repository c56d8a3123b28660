"""A bounded part of a table, and how its rows move when they are grouped into tracks one way or another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..model.clock import NEVER
from .cells import first_values
from .names import describes, track_rank

# The start, and runs of rows from the rest. A track's steps need rows that follow one another.
_HEAD, _RUNS, _RUN = 2_000, 4, 500
_MOST_COLUMNS = 200  # Later ones are known by their names alone.
_MOST_LABELS = 40


class Sample:
    """The rows that readings are held against. With `by_name`, no choice may depend on how the rows move."""

    def __init__(self, table: Mapping[str, pd.Series], *, by_name: bool = False) -> None:
        self.table, self.by_name = table, by_name
        self.searched = dict.fromkeys([] if by_name else list(table)[:_MOST_COLUMNS])
        length = len(next(iter(table.values()), ()))
        self.is_whole = length <= _HEAD + _RUNS * _RUN
        self.length = length if self.is_whole else _HEAD + _RUNS * _RUN
        self._ends = [_HEAD + (length - _HEAD) * run // _RUNS for run in range(1, _RUNS + 1)]
        self._columns: dict[str, pd.Series] = {}
        self._codes: dict[str | None, np.ndarray] = {None: np.zeros(self.length, np.int64)}

    def __getitem__(self, name: str) -> pd.Series:
        column = self.table[name]
        if not self.is_whole and name not in self._columns:
            runs = [column.iloc[:_HEAD], *(column.iloc[end - _RUN : end] for end in self._ends)]
            self._columns[name] = pd.concat(runs, ignore_index=True)
        return self._columns.get(name, column)

    def tracks(self, name: str | None) -> np.ndarray:
        """Each row's track by that column, numbered in order of appearance, or -1. By None, all are one."""
        if name not in self._codes:
            column = self[name or ""]
            values = column.map(str, na_action="ignore") if column.dtype == object else column
            self._codes[name] = pd.factorize(values)[0].astype(np.int64)
        return self._codes[name]

    def count(self, name: str | None) -> int:
        """How many tracks a column makes."""
        return int(self.tracks(name).max(initial=-1)) + 1

    @cached_property
    def named_ids(self) -> list[str]:
        return [name for name in self.table if track_rank(name)][:_MOST_LABELS]

    @cached_property
    def labels(self) -> list[str]:
        """The columns whose values could be ids, and whose names do not say that they are something else."""
        return [name for name in self.searched if not describes(name) and self._holds_labels(name)][
            :_MOST_LABELS
        ]

    def _holds_labels(self, name: str) -> bool:
        column = self.table[name]
        if column.dtype.kind == "O":
            fits = all(isinstance(value, str) and _is_label(value) for value in first_values(column, 9))
        else:  # Nulls make floats of a frame's whole numbers.
            fits = column.dtype.kind in "iu" or (
                column.dtype.kind == "f" and self[name].hasnans and not (self[name].dropna() % 1).any()
            )
        return bool(fits and np.count_nonzero(self.tracks(name) >= 0) * 2 > self.length)


def _is_label(text: str) -> bool:
    return len(text) <= 64 and not text.startswith(("{", "[")) and any(map(str.isalnum, text))


@dataclass(frozen=True)
class TrackMotion:
    """What a reading makes of the rows. A step is from one report of a track to its next."""

    tracks: int
    steps: int
    step: float  # The mean length, which a few glitches do not change. NaN with no steps or no location.
    path: float
    straightness: float  # Of long steps in turn: 1 straight on, 0.5 anywhere, 0 back again. NaN with none.
    repeats: float  # The share of steps that take no time,
    clashes: float  # and of those that also go somewhere.
    fastest: float = np.nan  # The top speed, in the units of the points and the times.

    @property
    def zigzags(self) -> bool:
        return self.straightness < 0.62

    @property
    def is_wild(self) -> bool:
        return self.zigzags or self.clashes >= 0.25

    def has_shorter_steps(self, other: TrackMotion) -> bool:
        """Whether they are shorter than chance would make them, and are those of a mover or of a thing at rest."""
        return (
            bool(self.steps)
            and self.step * (50 if self.zigzags else 2.5 * 12 ** (1 / self.steps)) < other.step
        )

    def avoids_leaps_of(self, other: TrackMotion) -> bool:
        """Whether these tracks move, and the other reading joins them by leaps far faster than any of their steps."""
        return self.steps >= 3 * self.tracks and not self.is_wild and 0 < 10 * self.fastest < other.fastest

    def beats(self, other: TrackMotion) -> bool:
        """Whether the other reading makes wild tracks, and this one does not."""
        parts_them = other.clashes >= 0.25 and self.clashes <= other.clashes / 10 and not self.zigzags
        return other.is_wild and (
            self.has_shorter_steps(other) or (parts_them and self.steps * 3 >= other.steps)
        )


def in_track_order(tracks: np.ndarray, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows at the start and at the end of each step. With no times, the rows' order stands for them."""
    rows = np.flatnonzero((tracks >= 0) if times is None else (tracks >= 0) & (times != NEVER))
    rows = rows[np.lexsort((tracks[rows],) if times is None else (times[rows], tracks[rows]))]
    is_step = tracks[rows[1:]] == tracks[rows[:-1]]
    return rows[:-1][is_step], rows[1:][is_step]


def motion(tracks: np.ndarray, times: np.ndarray | None, points: np.ndarray | None) -> TrackMotion:
    """`points` has a row of coordinates for each row, with NaN for no location."""
    if points is not None:
        tracks = np.where(np.isnan(points[:, 0]), -1, tracks)
    count = len(np.unique(tracks[tracks >= 0]))
    starts, ends = in_track_order(tracks, times)
    if not len(starts):
        return TrackMotion(count, 0, np.nan, 0, np.nan, 0, 0)
    instant = np.zeros(len(starts), bool) if times is None else times[starts] == times[ends]
    if points is None:
        return TrackMotion(count, len(starts), np.nan, 0, np.nan, instant.mean(), 0)
    moves = points[ends] - points[starts]
    lengths = np.linalg.norm(moves, axis=1)
    longest = np.sort(lengths)[len(lengths) * 19 // 20]
    step = np.minimum(lengths, longest).mean()
    long = np.flatnonzero(lengths > step / 4)
    headings = moves[long] / lengths[long, None]
    turns = np.linalg.norm(headings[1:] + headings[:-1], axis=1)[np.diff(tracks[starts[long]]) == 0] / 2
    straightness = (turns**2).mean() if len(turns) else np.nan
    clashes = (instant & (lengths > 0)).mean()
    speeds = lengths[~instant] / (1 if times is None else (times[ends] - times[starts])[~instant])
    fastest = speeds.max(initial=0)
    return TrackMotion(
        count, len(starts), step, lengths.sum(), straightness, instant.mean(), clashes, fastest
    )
