"""The reports that a feed itself gets wrong, found in its columns with no replay."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.clock import SECOND
from .positions import united
from .tracks import AT_ZERO, NO_LOCATION, REPEAT, WRONG_CLOCK, TrackReports
from .trial import Trial

FeedFault: TypeAlias = Literal[
    "late", "repeated", "disowned", "wild", "shared id", "wrong clock", "at zero", "nowhere"
]

_VALIDITY = re.compile(
    r"(is_?)?((gps|gnss|fix|position|location)_?)?valid(ity)?|(gps_?)?fix(_?(quality|ok))?"
)
_QUALITY = re.compile(r"(horizontal_?|h_?|position_?|gps_?)?acc(uracy)?|[hp]dop|(num_?)?sat(ellite)?s")
_NO = ("false", "f", "no", "n", "0", "v", "invalid")
_METRES_A_DEGREE = 111_320
# A wild report is this many times farther from both its neighbours than they are from each other, or than steps are.
_TIMES_FARTHER = 5
_LEAST_METRES, _LEAST_SPEED = 100, 5  # And in metres a second.
_BEYOND_ANY_VEHICLE = 400  # Metres a second.
_FEWEST_SWAPS, _REPORTS_A_SWAP = 5, 5


class Disowning(NamedTuple):
    """A column in which a device says that it has no location."""

    field: str
    is_disowned: np.ndarray
    values: list[object]  # Those that say so.


def faulty_positions(trial: Trial, *faults: FeedFault) -> np.ndarray:
    """The positions of the feeds' reports that have any of these faults."""
    found = []
    # Where no node reads a location, a report without one is as good as any.
    reads_places = (
        node.traits.queries or "GEOMETRY" in node.traits.needs_tags for node in trial.graph.nodes.values()
    )
    located = any(reads_places) or not {"late", "repeated", "wrong clock"}.issuperset(faults)
    for batch in tracked_feeds(trial):
        rows = _wrong_in_itself(trial.reports(batch, located=located))
        if not rows.keys() >= set(faults):
            rows |= trial.once(("misplaced", batch), partial(_misplaced, trial.reports(batch)))
        found += [batch.cause[rows[fault]] for fault in faults if fault in rows]
    return united(found)


def tracked_feeds(trial: Trial) -> list[Batch]:
    return [batch for batch in trial.timeline.feeds if len(batch) and "TRACK_ID" in batch.definition.tags]


def is_about_quality(field: str) -> bool:
    """Whether a field's name says that it tells how far a location can be trusted."""
    return any(pattern.fullmatch(_last_word(field)) for pattern in (_VALIDITY, _QUALITY))


def disownings(batch: Batch) -> Iterator[Disowning]:
    for field in batch.definition.fields:
        if _VALIDITY.fullmatch(_last_word(field)) and "mixed" not in pd.api.types.infer_dtype(batch[field]):
            column = pd.Series(batch[field])
            noes = [each for each in column.dropna().unique().tolist() if _says_no(each)]
            is_disowned = column.isin(noes).to_numpy(bool)
            if is_disowned.any() and not is_disowned.all():
                yield Disowning(field, is_disowned, noes)


def _says_no(value: object) -> bool:
    return value.strip().casefold() in _NO if isinstance(value, str) else value == 0


def _last_word(field: str) -> str:
    return field.rpartition(".")[2].casefold().replace(" ", "_")


def _wrong_in_itself(reports: TrackReports) -> dict[FeedFault, np.ndarray]:
    """The rows that are no true report, or came out of turn."""
    none = np.empty(0, np.intp)
    return {
        "repeated": reports.passed_over[REPEAT],
        "wrong clock": reports.passed_over[WRONG_CLOCK],
        "at zero": reports.passed_over.get(AT_ZERO, none),
        "nowhere": reports.passed_over.get(NO_LOCATION, none),
        "late": reports.rows[reports.is_late],
    }


def _misplaced(reports: TrackReports) -> dict[FeedFault, np.ndarray]:
    """The rows whose location is not their track's."""
    batch = reports.batch
    if "GEOMETRY" not in batch.definition.tags or len(reports) < 2:
        return {}
    is_disowned = np.zeros(len(batch), bool)
    for each in disownings(batch):
        is_disowned |= each.is_disowned
    jumps = _Jumps(reports)
    is_shared, wild = jumps.shared_tracks()[reports.track], jumps.wild()
    return {
        "disowned": np.flatnonzero(is_disowned),
        "shared id": reports.rows[is_shared],
        "wild": reports.rows[wild[~is_shared[wild] & ~is_disowned[reports.rows[wild]]]],
    }


class _Jumps:
    """The steps of tracks that are too long and too fast to be taken on trust."""

    def __init__(self, reports: TrackReports) -> None:
        self._reports = reports
        self._x, self._y = reports.degrees
        self._metres = np.zeros(len(reports) + 1)  # Of the step that ends at each report.
        self._metres[1:-1] = self._apart(slice(None, -1), slice(1, None))
        self._is_first = np.append(reports.is_first, True)
        self._metres[self._is_first] = 0
        self._seconds = np.append(reports.since_last / SECOND, 0)
        self._is_jump = (self._metres > _LEAST_METRES) & (self._metres > _LEAST_SPEED * self._seconds)

    def wild(self) -> np.ndarray:
        """The reports that lie far out from those on either side, where the track moves nothing like as far."""
        at = np.flatnonzero(self._is_jump[:-1] & self._is_jump[1:])
        out = np.minimum(self._metres[at], self._metres[at + 1])
        beside = [np.where(self._is_first[step], np.inf, self._metres[step]) for step in (at - 1, at + 2)]
        speed = out / np.maximum(np.maximum(self._seconds[at], self._seconds[at + 1]), 1)
        times = np.where(speed > _BEYOND_ANY_VEHICLE, 2, _TIMES_FARTHER)
        is_wild = out > times * np.maximum(self._apart(at - 1, at + 1), np.minimum(*beside))
        at, out = at[is_wild], out[is_wild]
        return at[out > _TIMES_FARTHER * self._usual_steps(at)]

    def shared_tracks(self) -> np.ndarray:
        """For each track, whether it keeps jumping back to where it was, as two devices with one id do."""
        reports = self._reports
        at = np.flatnonzero(self._is_jump[2:-1] & ~self._is_first[1:-2]) + 2
        swaps = at[self._metres[at] > _TIMES_FARTHER * self._apart(at - 2, at)]
        first, last = swaps[: 1 - _FEWEST_SWAPS], swaps[_FEWEST_SWAPS - 1 :]
        # Wild reports scatter, where a second device stays near where it was.
        origins = [swaps[turn : len(first) + turn] - 1 for turn in range(_FEWEST_SWAPS)]
        is_run = (reports.track[first] == reports.track[last]) & (
            last - first <= _FEWEST_SWAPS * _REPORTS_A_SWAP
        )
        for before, after in zip(origins, origins[2:], strict=False):
            nearest = np.minimum(self._apart(before, after), self._apart(before + 1, after))
            is_run &= 2 * nearest < self._metres[after + 1]
        return np.bincount(reports.track[first[is_run]], minlength=len(reports.names)) > 0

    def _usual_steps(self, at: np.ndarray) -> np.ndarray:
        """The median step of each of these reports' tracks."""
        track = self._reports.track
        is_wanted = np.isin(track, track[at], kind="table") & ~self._is_first[:-1]
        medians = (
            pd.Series(self._metres[:-1][is_wanted]).groupby(track[is_wanted]).quantile(interpolation="lower")
        )
        return medians.reindex(track[at]).to_numpy()

    def _apart(self, one: np.ndarray | slice, other: np.ndarray | slice) -> np.ndarray:
        across = np.abs(self._x[one] - self._x[other])
        across = np.minimum(across, 360 - across) * np.cos(np.radians(self._y[one]))
        up = self._y[one] - self._y[other]
        return np.sqrt(across * across + up * up) * _METRES_A_DEGREE
