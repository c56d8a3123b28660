"""The base of the processors that follow each track from one location to the next."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ...geometry.earth import WGS84, degrees_at, degrees_of, filled
from ...geometry.threads import side_by_side
from ...model.batch import Batch
from ...model.clock import NEVER, nanoseconds, timestamp, timestamps
from ...model.collector import collector_paused
from ...model.columns import Column, cast, from_python, objects
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.event import Event, new_event, plain
from ...model.fields import BOOLEAN, DATE, GEOMETRY, UNKNOWN, FieldType
from ...model.keys import encode, group, key_of
from ...model.points import Points
from ...model.state import KeyedTable
from ...service.built_in import BuiltIn
from ...service.traits import NO_TRACK_ID, Memory, Outcome
from .detectors import with_geometry
from .places import LocationReader
from .tracks import TrackKey, track_cache

NO_POINT = Outcome("dropped", "no point")
NO_TIME = Outcome("dropped", "no time")


class PositionPlan(NamedTuple):
    """Where one input definition keeps the track, its location and its time, and what the node sends for it."""

    track: str
    place: LocationReader
    time: str | None  # None where the clock stands in for TIME_START.
    kept: Mapping[str, str]  # Output field to source field.
    output: Definition


class Positions(NamedTuple):
    """The locations of a batch, track by track."""

    track: np.ndarray  # Each one's place among the tracks' states.
    longitude: np.ndarray
    latitude: np.ndarray
    z: np.ndarray
    time: np.ndarray


class Stepped(NamedTuple):
    """The tracks' states after a batch, and the reports that it gave rise to."""

    states: list[Any]
    reporting: np.ndarray  # Which of the locations have a report.
    reports: Any  # For those, an array for each field of `_report_type`.


class PositionNode(BuiltIn):
    """The base of the processors that follow tracks. `_step` is a subclass's rule, and `_steps` its batch path."""

    _state_type: ClassVar[np.dtype]  # A state is a flat tuple with a longitude and a latitude in it.
    _report_type: ClassVar[np.dtype]
    _unreported: ClassVar[tuple[Outcome, Outcome]]  # Why a first location, and a later one, has no report.

    def _step(self, state: Any, longitude: float, latitude: float, z: float, time: int) -> tuple[Any, Any]:
        """A track's state, or None, and a location give its new state, and a report or the Outcome that stops one."""
        raise NotImplementedError

    def _steps(self, states: list[Any], positions: Positions) -> Stepped:
        """`_step` for many locations, of tracks that all have a state."""
        raise NotImplementedError

    def _figures(self, plan: PositionPlan, reports: Any, tracks: np.ndarray) -> dict[str, np.ndarray]:
        """The fields that are not kept from the source, with dates as moments."""
        raise NotImplementedError

    def _words(self, track: str, before: Any, state: Any, report: Any, time: int) -> str:
        raise NotImplementedError

    def start(self) -> None:
        self.state: KeyedTable[TrackKey, Any] = KeyedTable()

    def _plan_for(self, definition: Definition, output: Definition, kept: Mapping[str, str]) -> PositionPlan:
        time = definition.tags.get("TIME_START")
        if time is not None and definition.fields[time] not in (DATE, UNKNOWN):
            raise InputError(
                f"{time!r} is tagged TIME_START but is a {definition.fields[time]} field. Make it a date with "
                f'as_feed(frame, time="{time}").'
            )
        return PositionPlan(
            definition.tagged("TRACK_ID"), LocationReader("GEOMETRY", definition), time, kept, output
        )

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        track = key_of(event[plan.track])
        longitude, latitude, z = (each.item() for each in _coordinates(plan.place.of(event), plan.place))
        if track is None:
            self.count(NO_TRACK_ID, lambda: "dropped: it has no track id, so it has no earlier location")
        elif math.isnan(longitude):
            self.count(
                NO_POINT, lambda: "dropped: its geometry is not a point, and its track stays as it was"
            )
        elif plan.time is not None and event[plan.time] is None:
            self.count(NO_TIME, lambda: f"dropped: {plan.time} is null, and its track stays as it was")
        else:
            key = event.definition.name, track
            time = event.clock if plan.time is None else event[plan.time].value
            before = self.state.get(key)
            state, report = self._step(before, longitude, latitude, z, time)
            self.state[key] = state
            if type(report) is Outcome:
                self.count(report, lambda: self._words(track, before, state, None, time), key=track)
                return
            self.say(lambda: self._words(track, before, state, report, time), key=track)
            figures = self._figures(plan, np.array([report], self._report_type), objects([track]))
            values = {
                field: _value(figures[field][0], kind) if field in figures else event[plan.kept[field]]
                for field, kind in plan.output.fields.items()
            }
            yield new_event(values, plan.output, event.clock)

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        codes, tracks = encode(batch[plan.track])
        longitude, latitude, height = _coordinates_in(batch, plan.place)
        time = batch.clock if plan.time is None else _moments(batch[plan.time])
        usable = np.ones(len(batch), bool)
        for outcome, lacking in (
            (NO_TRACK_ID, codes < 0),
            (NO_POINT, np.isnan(longitude)),
            (NO_TIME, time == NEVER),
        ):
            self.count_rows(outcome, batch, usable & lacking)
            usable &= ~lacking

        is_present = np.bincount(codes[usable], minlength=len(tracks)) > 0
        present, track = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[codes[usable]]
        keys = [(batch.definition.name, tracks[code]) for code in present.tolist()]
        by_track, states = group(track, len(keys)), self.state.get_many(keys)
        rows = np.flatnonzero(usable)[by_track.rows]
        positions = Positions(track[by_track.rows], longitude[rows], latitude[rows], height[rows], time[rows])
        firsts = by_track.starts[np.array([state is None for state in states], bool)]
        for own, *position in zip(*(column[firsts].tolist() for column in positions), strict=True):
            states[own] = self._step(None, *position)[0]
        self.count_rows(self._unreported[0], batch, rows[firsts])

        rows = np.delete(rows, firsts)
        stepped = self._steps(states, Positions(*(np.delete(column, firsts) for column in positions)))
        self.state.update(keys, stepped.states)
        self.count_rows(self._unreported[1], batch, rows[~stepped.reporting])
        turn = np.full(len(batch), -1)
        turn[rows[stepped.reporting]] = np.arange(np.count_nonzero(stepped.reporting))
        reporting = turn >= 0
        order = turn[reporting]
        fields = self._report_type.names or ()
        jobs = [partial(_gathered, stepped.reports[field], order) for field in fields]
        reports = dict(zip(fields, side_by_side(jobs, len(order)), strict=True))
        with collector_paused():
            figures = self._figures(plan, reports, objects(tracks)[codes[reporting]])
        columns = {field: _column(values, plan.output.fields[field]) for field, values in figures.items()}
        return batch.take(reporting).derive(plan.output, columns, renamed=plan.kept)

    def cache_frame(self) -> pd.DataFrame:
        cache, values = track_cache(self.state)
        states = np.array(values, self._state_type)
        points = shapely.points(states["longitude"], states["latitude"])
        return with_geometry(cache.assign(**self._shown(states)), points, [WGS84] * len(points))

    def _shown(self, states: np.ndarray) -> dict[str, Column]:
        """The cache's own columns."""
        raise NotImplementedError

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if (stored := self.state.get((definition, key))) is not None:
            (state,) = np.array([stored], self._state_type)
            words, since = self._state_in_words(state)
            yield Memory(words, shapely.Point(state["longitude"], state["latitude"]), WGS84, int(since))

    def _state_in_words(self, state: np.void) -> tuple[str, int]:
        """A few words, and the moment from which they hold."""
        raise NotImplementedError


def _coordinates(points: np.ndarray, place: LocationReader) -> tuple[np.ndarray, ...]:
    """Longitudes, latitudes and z values, with NaN where there is none."""
    return *degrees_of(points, place.crs), shapely.get_z(filled(points))


def _coordinates_in(batch: Batch, place: LocationReader) -> tuple[np.ndarray, ...]:
    if (
        place.field is not None
        and place.crs is not None
        and (points := Points.among(batch[place.field])) is not None
    ):
        return *degrees_at(points.xs, points.ys, place.crs), np.full(len(batch), np.nan)
    return _coordinates(place.column(batch), place)


def _gathered(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, with no work where all are one broadcast value."""
    return values[: len(rows)] if values.strides == (0,) else values.take(rows)


def _moments(column: Column) -> np.ndarray:
    return nanoseconds(column if isinstance(column, pd.arrays.DatetimeArray) else cast(column, DATE))


def _value(value: Any, kind: FieldType) -> Any:
    return timestamp(int(value)) if kind == DATE else plain(value)


def _column(values: Any, kind: FieldType) -> Column:
    if isinstance(values, Points):
        return values
    if kind == DATE:
        return timestamps(values)
    if kind == BOOLEAN:
        return pd.array(np.ascontiguousarray(values), dtype=kind.dtype)
    if values.dtype == kind.dtype and kind != GEOMETRY:
        return np.ascontiguousarray(values)
    return from_python(values, kind)
