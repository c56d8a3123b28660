"""MotionCalculator: distance, speed and heading from each track's successive locations."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ...geometry.earth import WGS84, reproject, segments, transformer
from ...geometry.short_lines import forward
from ...geometry.units import linear_unit
from ...model.batch import NO_FIELDS, Batch
from ...model.clock import NEVER, SECOND, Duration, duration, show_moment, timestamps
from ...model.columns import Column
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.event import Event, new_event
from ...model.fields import DATE, DOUBLE, geometry_type
from ...model.keys import key_of
from ...model.options import one_of, text
from ...model.points import Points
from ...model.state import Cell, KeyedTable
from ...service.form import SECONDS, YES_NO, Branch, Form, Parameter, Sheet, Switch, new_definition, titled
from ...service.traits import Outcome, Traits
from ..shared.detectors import MODES, beside_source, by_track, limit_repeats, spelled, tick_from
from ..shared.geometry_node import UNIT
from ..shared.position_node import PositionNode, PositionPlan, Positions, Stepped
from ..shared.tracks import TrackKey
from .continuous import at_each_tick
from .motion import FIGURES, HOUR, MOTION, Motion, figures_of, moved, moved_all

FIRST = Outcome("dropped", "first report")
LATE = Outcome("dropped", "late report")
HELD = Outcome("dropped", "held for the next report")
RESET = Outcome("evicted", "daily reset")
_TIMES = {"calculatedAt": DATE, "predictiveTime": DATE}
_DAY = 24 * HOUR * SECOND


class MotionCalculator(PositionNode):
    """Add how far and how fast each track has moved since its last location, as Esri's add-on does.

    It adds `distance`, `height`, `timespan` (seconds), `speed`, `heading` (0 to 360 from north) and `slope`, their
    running figures such as `maxSpeed` and `cumulativeDistance`, and a predicted location. Times are the events' own.
    A track's first event sends nothing, nor does a late one. Where no time has passed, the speed is null.

    Parameters
    ----------
    unit : str, default "kilometers"
        *Distance Unit*. Speeds are in this unit an hour. As on the server, z is taken to be in meters with a metric
        unit, and else in feet.
    geometry_type : {"point", "line"}
        *Geometry Type*: keep the event's point, or draw the line from the last location.
    predict : number of seconds, str or timedelta, default 10
        *Predictive Timespan*: how far after the event `predictivePosition` lies.
    predict_as : {"point", "line"}
        *Predictive Geometry Type*.
    mode : {"on_change", "continuous"}
        *Count Notification Mode*: send each event, or each track's latest every `report_every`. A call that would
        make over ten million continuous reports is refused.
    report_every : number of seconds, str or timedelta, default 10
        *Report Interval*.
    reset_at : str or datetime.time, optional
        *Reset Cache at*: forget all tracks daily at this time of day, in UTC.
    definition : str, optional
        *Resulting GeoEvent Definition Name*.
    name : str, optional
        The node's name.

    Examples
    --------
    The first report sends nothing, and the third repeats the second's time.

    >>> import geoevent_nb as ge, pandas as pd
    >>> times = ["2024-05-01T08:00Z", "2024-05-01T08:01Z", "2024-05-01T08:01Z"]
    >>> truck = pd.DataFrame({"id": "T1", "time": times, "lon": [10.0, 10.01, 10.02], "lat": 50.0})
    >>> ge.replay(ge.MotionCalculator(), truck).output["speed"].round().tolist()
    [43.0, nan]
    """

    traits = Traits(
        reads=("TRACK_ID", "GEOMETRY", "TIME_START"),
        managed=True,
        hides=True,
        stateful=True,
        needs_clock=True,
        needs_tags=("TRACK_ID", "GEOMETRY"),
    )
    _state_type = _report_type = MOTION
    _unreported = FIRST, LATE

    def __init__(
        self,
        *,
        unit: str = "kilometers",
        geometry_type: Literal["point", "line"] = "point",
        predict: Duration = 10,
        predict_as: Literal["point", "line"] = "point",
        mode: Literal["on_change", "continuous"] = "on_change",
        report_every: Duration = 10,
        reset_at: str | dt.time | None = None,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._unit = linear_unit(unit)
        self._z_metres = 1.0 if self._unit.name.endswith("meters") else linear_unit("feet").metres
        self._shape = one_of(geometry_type, ("point", "line"), "geometry_type")
        self._ahead = duration(predict, "predict", zero=True)
        self._predict_as = one_of(predict_as, ("point", "line"), "predict_as")
        self._mode = spelled(mode, tuple(MODES), "mode")
        self._every = duration(report_every, "report_every")
        self._reset_at = None if reset_at is None else _time_of_day(reset_at)
        self.output_name = None if definition is None else text(definition, "definition")
        reports = self._mode == "continuous"
        writes = (*FIGURES, *_TIMES, "predictivePosition", *["GEOMETRY"] * (self._shape == "line"))
        self.traits = replace(
            self.traits,
            writes=writes,
            thins=reports,
            replaces=reports,
            timed=reports or reset_at is not None,
        )

    def start(self) -> None:
        super().start()
        self._latest: KeyedTable[TrackKey, Event] = (
            KeyedTable()
        )  # What each track sends at the next continuous report.
        self._reached = Cell(NEVER)

    def _step(
        self, last: Motion | None, longitude: float, latitude: float, z: float, time: int
    ) -> tuple[Motion, Motion | Outcome]:
        if last is None:
            return Motion(longitude, latitude, z, time), FIRST
        if time < last.time:
            return last, LATE
        motion = moved(last, longitude, latitude, z, time, self._unit.metres, self._z_metres)
        return motion, motion

    def _steps(self, states: list[Motion], positions: Positions) -> Stepped:
        return moved_all(states, positions, self._unit.metres, self._z_metres)

    def _words(
        self, track: str, before: Motion | None, state: Motion, report: Motion | None, time: int
    ) -> str:
        if before is None:
            return f"sent nothing: this is the first report of track {track}, and motion needs two"
        if report is None:
            return f"dropped: track {track} has a later report already, from {show_moment(before.time)}"
        step = f"track {track} moved {state.distance:,.4g} {self._unit.label} in {state.timespan:g} s"
        if math.isnan(state.speed):
            return f"{step}, so its speed is null"
        return f"{step}, which is {state.speed:,.4g} {self._unit.label} an hour"

    def prepare(self, definition: Definition) -> PositionPlan:
        shape = geometry_type(definition.fields[definition.tagged("GEOMETRY")].crs)
        added = dict.fromkeys(FIGURES, DOUBLE) | _TIMES | {"predictivePosition": shape}
        name = self.output_name or definition.name
        return self._plan_for(definition, *beside_source(definition, name, added))

    def _figures(self, plan: PositionPlan, reports: Any, tracks: np.ndarray) -> dict[str, Any]:
        here, crs = (reports["longitude"], reports["latitude"]), plan.place.crs
        metres = reports["speed"] * self._unit.metres * (self._ahead / SECOND / HOUR)
        there = forward(*here, np.nan_to_num(reports["heading"]), metres)
        predicted: Any
        if self._predict_as == "line":
            predicted = segments(here, there, crs)
        else:
            predicted = Points.at(there[0], there[1], crs)
            if transformer(WGS84, crs):
                predicted = reproject(np.asarray(predicted), WGS84, crs)
        times = {"calculatedAt": reports["time"], "predictiveTime": reports["time"] + self._ahead}
        figures = figures_of(reports) | times | {"predictivePosition": predicted}
        if self._shape == "line":
            before = reports["from_longitude"], reports["from_latitude"]
            figures[plan.output.tags["GEOMETRY"]] = segments(before, here, crs)
        return figures

    def handle(self, event: Event) -> Iterator[Event]:
        self._reached.set(event.clock)
        for report in super().handle(event):
            if self._mode == "on_change":
                yield report
            else:
                self._latest[event.definition.name, str(key_of(report.track_id))] = report
                self.count(HELD, lambda: f"held for the report at {show_moment(self._next_report())}")

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        if not self.traits.timed or len({batch.definition.name for batch in batches}) < len(batches):
            return super().handle_stream(batches, until)
        sent = []
        while (reset := self._next_reset(batches)) is not None and reset <= until:
            cuts = [(batch, int(batch.clock.searchsorted(reset))) for batch in batches]
            sent += self._between_resets([batch.take(slice(cut)) for batch, cut in cuts if cut], reset)
            batches = [batch.take(slice(cut, None)) for batch, cut in cuts if cut < len(batch)]
            forgotten = [key for key, _ in self.state.items()]
            clock = np.full(len(forgotten), reset, np.int64)
            self.count_rows(RESET, Batch.timed(NO_FIELDS, {}, clock, self.timer_cause))
            for key in forgotten:
                self._forget(key)
        return sent + self._between_resets(batches, until)

    def _between_resets(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        since, reports = self._reached.value, [self.handle_batch(batch) for batch in batches]
        self._reached.set(until)
        self.note_size(self.size())
        if self._mode == "on_change":
            return reports
        for each in reports:
            self.count_rows(HELD, each)
        named = [
            (batch.definition.name, each) for batch, each in zip(batches, reports, strict=True) if len(each)
        ]
        sent = at_each_tick(self._latest, named, since, until, self._every)
        return [replace(each, cause=np.full(len(each), self.timer_cause, np.int64)) for each in sent]

    def _next_reset(self, coming: Sequence[Batch] = ()) -> int | None:
        """The first that may have something to forget."""
        if self._reset_at is None or not (self.state or coming):
            return None
        since = self._reached.value if self.state else min(int(batch.clock[0]) for batch in coming)
        return tick_from(since + 1 - self._reset_at, _DAY) + self._reset_at

    def _forget(self, key: TrackKey) -> None:
        self.state.pop(key)
        self._latest.pop(key)

    def _next_report(self) -> int:
        return tick_from(self._reached.value + 1, self._every)

    def next_due(self) -> int | None:
        dues = self._next_report() if self._latest else None, self._next_reset()
        return min((due for due in dues if due is not None), default=None)

    def fall_due(self, at: int) -> Iterator[Event]:
        self._reached.set(at)
        if at % self._every == 0:
            ahead = self.context.clock - at
            ahead = ahead if self._reset_at is None else min(ahead, _DAY)
            limit_repeats(ahead // self._every * len(self._latest), "report_every")
            for (_, track), report in sorted(self._latest.items(), key=by_track):
                self.say(f"sent the latest figures of track {track}".__str__, key=track)
                yield new_event(report.field_values, report.definition, at)
        if at % _DAY == self._reset_at:
            for key, _ in sorted(self.state.items(), key=by_track):
                self._forget(key)
                self.count(RESET, f"forgot track {key[1]} at the daily reset".__str__, key=key[1])

    def _shown(self, states: np.ndarray) -> dict[str, Column]:
        shown = {field: states[field] for field in ("steps", "speed", "cumulativeDistance", "cumulativeTime")}
        return {"last_seen": timestamps(states["time"]), **shown}

    def _state_in_words(self, state: np.void) -> tuple[str, int]:
        return f"{state['cumulativeDistance']:,.4g} {self._unit.label} so far", state["time"]

    form = Form(
        "Motion Calculator",
        Parameter("Distance Unit", "distanceUnit", "unit", UNIT, "kilometers"),
        Parameter("Geometry Type", "geometryType", "geometry_type", titled("point", "line"), "point"),
        Switch(
            "Count Notification Mode",
            "notificationMode",
            lambda settings: settings["mode"],
            [
                Branch("OnChange"),
                Branch(
                    "Continuous",
                    [Parameter("Report Interval (seconds)", "reportInterval", "report_every", SECONDS, "10")],
                    implies={"mode": "continuous"},
                ),
            ],
        ),
        Switch(
            "Automatic Reset Cache",
            "autoResetCache",
            lambda settings: "No" if settings["reset_at"] is None else "Yes",
            [
                Branch("No"),
                Branch(
                    "Yes",
                    [
                        Parameter("Reset Cache at", "resetTime", "reset_at", default="00:00:00"),
                        Parameter("Clear Cache", "clearCache", "clears", YES_NO, "Yes"),
                    ],
                ),
            ],
        ),
        Parameter("Predictive Timespan (seconds)", "predictiveTimespan", "predict", SECONDS, "10"),
        Parameter(
            "Predictive Geometry Type",
            "predictiveGeometryType",
            "predict_as",
            titled("point", "line"),
            "point",
        ),
        new_definition(label="Resulting GeoEvent Definition Name"),
        finish=lambda found, server: found if found.pop("clears", True) else found | {"reset_at": None},
        is_add_on=True,
    )

    def sheet(self) -> Sheet:
        reset_at = None if self._reset_at is None else show_moment(self._reset_at)[11:]
        units = (
            "The server's units are kilometers, miles and nautical miles. Convert with a Field Calculator."
        )
        return self.form.fill(
            {**self.settings, "reset_at": reset_at, "clears": True},
            cannot={units: self._unit.name not in ("kilometers", "miles", "nautical_miles")},
            notes={"The server reads the reset time in its own time zone, not in UTC.": reset_at},
        )

    def caption(self) -> str:
        return f"in {self._unit.label}"


def _time_of_day(value: str | dt.time) -> int:
    try:
        time = value if isinstance(value, dt.time) else dt.time.fromisoformat(value.strip())
    except (ValueError, AttributeError):
        raise InputError(
            f"reset_at cannot be {value!r}. Give a time of day in UTC, such as '00:00:00'."
        ) from None
    since_midnight = dt.timedelta(hours=time.hour, minutes=time.minute, seconds=time.second)
    return int((since_midnight - (time.utcoffset() or dt.timedelta())).total_seconds()) * SECOND % _DAY
