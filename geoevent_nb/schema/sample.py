"""A bounded part of a table, and how its rows move when they are grouped into tracks one way or another."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..model.clock import NEVER
from .cells import first_values
from .names import describes, track_rank
from .reading import Columns

Array: TypeAlias = np.ndarray | None  # A value for each row of the sample, if they are known.
# The start, and runs of rows from the rest. A track's steps need rows that follow one another.
_HEAD, _RUNS, _RUN = 2_000, 4, 500
_STATES = ("on", "off", "open", "closed", "yes", "true", "false", "idle", "low", "high")
_MOST_COLUMNS, _MOST_LABELS = 200, 40  # Later columns are known by their names alone.


class Sample:
    """The rows that readings are held against. With `by_name`, no choice may depend on how the rows move."""

    def __init__(self, table: Mapping[str, pd.Series], *, by_name: bool = False) -> None:
        self.table, self.by_name = table, by_name
        self.searched = dict.fromkeys([] if by_name else list(table)[:_MOST_COLUMNS])
        self.length = min(len(next(iter(table.values()), ())), _HEAD + _RUNS * _RUN)
        self._columns: dict[str, pd.Series] = {}
        self._tracks: dict[Columns, np.ndarray] = {(): np.zeros(self.length, np.int64)}

    def __getitem__(self, name: str) -> pd.Series:
        column = self.table[name]
        if len(column) > self.length and name not in self._columns:
            ends = (_HEAD + (len(column) - _HEAD) * run // _RUNS for run in range(1, _RUNS + 1))
            runs = [column.iloc[:_HEAD], *(column.iloc[end - _RUN : end] for end in ends)]
            self._columns[name] = pd.concat(runs, ignore_index=True)
        return self._columns.get(name, column)

    def tracks(self, label: Columns) -> np.ndarray:
        """Each row's track by those columns, numbered in order of appearance, or -1. By none, all are one."""
        if label not in self._tracks:
            column = self[label[-1]]
            codes = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)[0]
            within = self.tracks(label[:-1])
            keys = np.where((codes < 0) | (within < 0), np.nan, within * self.length + codes)
            self._tracks[label] = pd.factorize(keys)[0].astype(np.int64)
        return self._tracks[label]

    def count(self, label: Columns) -> int:
        """How many tracks those columns make."""
        return int(self.tracks(label).max(initial=-1)) + 1

    def repeats(self, label: Columns) -> bool:
        return 0 < self.count(label) * 3 <= self.length * 2

    @cached_property
    def labels(self) -> list[Columns]:
        """The columns whose values could be ids, and whose names do not say that they are something else."""
        likely = (name for name in self.searched if track_rank(name) or not describes(name))
        return [(name,) for name in islice(filter(self._holds_labels, likely), _MOST_LABELS)]

    def _holds_labels(self, name: str) -> bool:
        column = self[name]
        if column.dtype.kind == "O":
            fits = all(map(_is_label, first_values(column, 9)))
        elif column.dtype.kind == "f":  # Nulls make floats of a frame's whole numbers.
            fits = column.hasnans and not (column.dropna() % 1).any()
        else:
            fits = column.dtype.kind in "iu"
        return fits and column.count() * 2 > self.length


def _is_label(text: object) -> bool:
    is_text = (
        isinstance(text, str) and len(text) <= 64 and text[:1] not in "{[" and text.lower() not in _STATES
    )
    return is_text and any(map(str.isalnum, str(text)))


class Motion(NamedTuple):
    """What a reading makes of the rows. A step is from one report of a track to its next."""

    tracks: int
    steps: int
    repeats: float = 0  # The share of steps that take no time,
    clashes: float = 0  # and of those that also go somewhere.
    step: float = np.nan  # The mean length, which a few glitches do not change.
    path: float = 0
    straightness: float = np.nan  # Of long steps in turn: 1 straight on, 0.5 anywhere, 0 back again.
    fastest: float = np.nan  # The top speed, in the units of the points and the times.

    @property
    def zigzags(self) -> bool:
        return self.straightness < 0.62

    @property
    def is_wild(self) -> bool:
        return self.zigzags or self.clashes >= 0.4

    def has_shorter_steps(self, other: Motion) -> bool:
        """Whether they are shorter than chance would make them, and are those of a mover or of a thing at rest."""
        return self.step * (50 if self.zigzags else 2.5 * 12 ** (1 / max(self.steps, 1))) < other.step

    def beats(self, other: Motion) -> bool:
        """Whether the other reading jumps about or is in two places at once, and this one, of the same rows, is not."""
        parts_them = other.clashes >= 0.4 and self.clashes <= other.clashes / 4 and not self.zigzags
        return other.is_wild and (self.has_shorter_steps(other) or (parts_them and self.covers(other)))

    def covers(self, other: Motion) -> bool:
        """Whether it has enough steps to compare. Tracks of one report each are never wild."""
        return self.steps * 3 >= other.steps


def in_track_order(tracks: np.ndarray, times: Array) -> tuple[np.ndarray, np.ndarray]:
    """The rows at the start and at the end of each step. With no times, the rows' order stands for them."""
    rows = np.flatnonzero((tracks >= 0) if times is None else (tracks >= 0) & (times != NEVER))
    rows = rows[np.lexsort((tracks[rows],) if times is None else (times[rows], tracks[rows]))]
    is_step = tracks[rows[1:]] == tracks[rows[:-1]]
    return rows[:-1][is_step], rows[1:][is_step]


def motion(tracks: np.ndarray, times: Array, points: Array) -> Motion:
    """`points` has a row of coordinates for each row, with NaN for no location."""
    tracks = tracks if points is None else np.where(np.isnan(points[:, 0]), -1, tracks)
    count, (starts, ends) = len(np.unique(tracks[tracks >= 0])), in_track_order(tracks, times)
    waits = np.ones(len(starts)) if times is None else times[ends] - times[starts]
    repeats = np.count_nonzero(waits == 0) / max(len(waits), 1)
    if points is None or not len(starts):
        return Motion(count, len(starts), repeats)
    moves = points[ends] - points[starts]
    lengths = np.linalg.norm(moves, axis=1)
    step = np.minimum(lengths, np.sort(lengths)[len(lengths) * 19 // 20]).mean()
    long = np.flatnonzero(lengths > step / 4)
    headings = moves[long] / lengths[long, None]
    turns = np.linalg.norm(headings[1:] + headings[:-1], axis=1)[np.diff(tracks[starts[long]]) == 0] / 2
    straightness = (turns**2).mean() if len(turns) else np.nan
    clashes, fastest = ((waits == 0) & (lengths > 0)).mean(), (lengths / np.where(waits, waits, np.inf)).max()
    return Motion(count, len(starts), repeats, clashes, step, lengths.sum(), straightness, fastest)
