"""TrackIdleDetector: reports tracks that have stopped moving."""

from __future__ import annotations

from itertools import count, islice
from typing import Any, Literal, NamedTuple

import numpy as np

from ..geometry.anchors import anchors
from ..geometry.earth import GEOD
from ..geometry.units import length, linear_unit
from ..model.clock import SECOND, Duration, duration, show_duration, show_moment, timestamps
from ..model.columns import Column
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.fields import BOOLEAN, DATE, DOUBLE, STRING
from ..model.options import flag, text
from ..service.form import (
    AS_GIVEN,
    NUMBER,
    SECONDS,
    YES_NO,
    Form,
    Parameter,
    Server,
    Sheet,
    new_definition,
    options,
)
from ..service.traits import Episodes, Outcome, Traits
from .shared.detectors import MODES, beside_source, spelled
from .shared.position_node import PositionNode, PositionPlan, Positions, Stepped

NO_CHANGE = Outcome("dropped", "no change")
_FIELDS = {"idle": BOOLEAN, "idleDuration": DOUBLE, "idleStart": DATE}


_Report = tuple[bool, int, int]


def _without_suffix(found: dict[str, Any], server: Server) -> dict[str, Any]:
    if found.pop("suffix") != "TrackIdle" and found["keep_fields"]:
        raise InputError("Its output is named with a suffix of its own, which is not understood.")
    return found


class Stop(NamedTuple):
    """Where a track has stayed, and since when."""

    longitude: float  # The anchor: where the track last moved to.
    latitude: float
    start: int
    counted_from: int
    idle: bool = False
    lasted: int = 0


STOP = np.dtype(list(zip(Stop._fields, ("f8", "f8", "i8", "i8", "?", "i8"), strict=True)))
REPORT = np.dtype([("idle", "?"), ("lasted", "i8"), ("start", "i8")])


class TrackIdleDetector(PositionNode):
    """Report a track that has stayed at one spot, and again when it moves off, as Esri's add-on does.

    It sends `trackId`, `idle`, `idleDuration` (seconds), `idleStart` and `geometry`. Times are the events' own.

    Parameters
    ----------
    idle_limit : number of seconds, str or timedelta, default 300
        *Maximum time allowed for idling*: a track is idle once it has stayed this long.
    tolerance : float, default 120
        *Tolerance*: a track has moved once it is this far from the spot, on the ground.
    unit : str, default "feet"
        The unit of `tolerance`.
    mode : {"on_change", "continuous"}
        *Idle Notification Mode*. "continuous" reports each event of an idle track.
    keep_fields : bool, default False
        *Keep Fields*: send the event's fields and the three idle ones.
    accumulate : bool, default True
        *Accumulate Idle Duration*. With False, the time counts from the last report.
    duration_when_moving : bool, default True
        *Report idle duration while not idle*. With False, the record of a track that moves off has 0.
    definition : str, optional
        The records' definition name, in place of `TrackIdle`.
    name : str, optional
        The node's name.

    Examples
    --------
    The truck is idle at exactly five minutes, and moves off at ten.

    >>> import geoevent_nb as ge, pandas as pd
    >>> times = pd.date_range("2024-05-01", periods=3, freq="5min")
    >>> truck = pd.DataFrame({"id": "T1", "time": times, "lon": [10.0, 10.0, 10.1], "lat": 50.0})
    >>> ge.replay(ge.TrackIdleDetector(), truck).output[["idle", "idleDuration"]].values.tolist()
    [[True, 300.0], [False, 300.0]]
    """

    traits = Traits(
        managed=True,
        hides=True,
        thins=True,
        replaces=True,
        episodes=Episodes("idle", "idle", True, False),
        stateful=True,
        needs_clock=True,
        needs_tags=("TRACK_ID", "GEOMETRY"),
        knobs=("idle_limit", "tolerance", "mode"),
    )
    _state_type, _report_type = STOP, REPORT
    _unreported = NO_CHANGE, NO_CHANGE

    def __init__(
        self,
        idle_limit: Duration = 300,
        *,
        tolerance: float = 120,
        unit: str = "feet",
        mode: Literal["on_change", "continuous"] = "on_change",
        keep_fields: bool = False,
        accumulate: bool = True,
        duration_when_moving: bool = True,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._limit = duration(idle_limit, "idle_limit")
        self._metres = length(tolerance, "tolerance") * linear_unit(unit).metres
        self._tolerance = f"{tolerance:g} {linear_unit(unit).label}"
        self._mode = spelled(mode, tuple(MODES), "mode")
        self._keep_fields = flag(keep_fields, "keep_fields")
        self._accumulate = flag(accumulate, "accumulate")
        self._duration_when_moving = flag(duration_when_moving, "duration_when_moving")
        self.output_name = "TrackIdle" if definition is None else text(definition, "definition")

    def _step(
        self, stop: Stop | None, longitude: float, latitude: float, z: float, time: int
    ) -> tuple[Stop, _Report | Outcome]:
        if stop is None or GEOD.inv(stop.longitude, stop.latitude, longitude, latitude)[2] >= self._metres:
            anchored = Stop(longitude, latitude, time, time)
            if stop is None or not stop.idle:
                return anchored, NO_CHANGE
            return anchored, (False, stop.lasted if self._duration_when_moving else 0, stop.start)
        lasted = time - stop.counted_from
        if lasted < self._limit:
            return stop, NO_CHANGE
        reports = self._mode == "continuous" or not stop.idle
        counted_from = time if reports and not self._accumulate else stop.counted_from
        idle = Stop(stop.longitude, stop.latitude, stop.start, counted_from, True, lasted)
        return idle, (True, lasted, stop.start) if reports else NO_CHANGE

    def _steps(self, states: list[Stop], positions: Positions) -> Stepped:
        limit, continuous = self._limit, self._mode == "continuous"
        has_moved = _has_moved(states, positions, self._metres)
        steps = zip(count(), has_moved.data, positions.time.data)
        reporting, reports = np.zeros(len(has_moved), bool), []
        for track, size in enumerate(np.bincount(positions.track).tolist()):
            anchor, (x, y, start, counted_from, idle, lasted) = -1, states[track]
            for row, moved, time in islice(steps, size):
                if moved:
                    if idle:
                        reporting[row] = True
                        reports.append((False, lasted if self._duration_when_moving else 0, start))
                    anchor, start, counted_from, idle, lasted = row, time, time, False, 0
                elif time - counted_from >= limit:
                    lasted = time - counted_from
                    if continuous or not idle:
                        reporting[row], idle = True, True
                        reports.append((True, lasted, start))
                        counted_from = counted_from if self._accumulate else time
            if anchor >= 0:
                x, y = positions.longitude.item(anchor), positions.latitude.item(anchor)
            states[track] = Stop(x, y, start, counted_from, idle, lasted)
        return Stepped(states, reporting, np.array(reports, REPORT))

    def _words(self, track: str, before: Stop | None, state: Stop, report: _Report | None, time: int) -> str:
        if before is None:
            return f"sent nothing: this is the first report of track {track}"
        if state[:2] != before[:2]:
            news = "reported that it is no longer idle" if report else "sent nothing"
            return (
                f"{news}: track {track} has moved {self._tolerance} or more since {show_moment(before.start)}"
            )
        still = f"track {track} has stayed within {self._tolerance} for {show_duration(time - state.start)}"
        if state.idle and not report:
            return f"sent nothing: {still}, and has been reported idle already"
        return f"{'reported it idle' if report else 'sent nothing'}: {still}; the limit is {show_duration(self._limit)}"

    def prepare(self, definition: Definition) -> PositionPlan:
        name, geometry = str(self.output_name), definition.tagged("GEOMETRY")
        if self._keep_fields:
            return self._plan_for(definition, *beside_source(definition, name, _FIELDS))
        fields = {"trackId": STRING, **_FIELDS, "geometry": definition.fields[geometry]}
        output = Definition(name, fields, {"TRACK_ID": "trackId", "GEOMETRY": "geometry"}, managed=True)
        return self._plan_for(definition, output, {"geometry": geometry})

    def _figures(self, plan: PositionPlan, reports: Any, tracks: np.ndarray) -> dict[str, np.ndarray]:
        figures = {
            "idle": reports["idle"],
            "idleDuration": reports["lasted"] / SECOND,
            "idleStart": reports["start"],
        }
        return figures if self._keep_fields else figures | {"trackId": tracks}

    def _shown(self, states: np.ndarray) -> dict[str, Column]:
        return {"still_since": timestamps(states["start"]), "idle": states["idle"]}

    def _state_in_words(self, state: np.void) -> tuple[str, int]:
        since = int(state["start"])
        return f"{'idle' if state['idle'] else 'here'} since {show_moment(since)[11:]}", since

    form = Form(
        "Track Idle Detector",
        Parameter("Idle Notification Mode", "notificationMode", "mode", options(MODES), "on_change"),
        Parameter("Maximum time (seconds) allowed for idling", "idleLimit", "idle_limit", SECONDS, "300"),
        Parameter("Tolerance (feet)", "tolerance", "tolerance", NUMBER, "120"),
        Parameter("Keep Fields", "keepFields", "keep_fields", YES_NO, "No"),
        Parameter("Accumulate Idle Duration", "accumulateIdleDuration", "accumulate", YES_NO, "Yes"),
        Parameter(
            "Report idle duration while not idle",
            "reportIdleDurationWhileNotIdle",
            "duration_when_moving",
            YES_NO,
            "Yes",
        ),
        new_definition("outdefname", "Output GeoEvent Definition Name"),
        Parameter("Output GeoEvent Definition Suffix", "outGedSuffixName", "suffix", AS_GIVEN, "TrackIdle"),
        exported_as="TrackIdleDetector|TrackIdle",
        finish=_without_suffix,
        is_add_on=True,
    )

    def sheet(self) -> Sheet:
        feet = round(self._metres / 0.3048, 6)
        return self.form.fill(
            {**self.settings, "tolerance": feet, "definition": self.output_name},
            notes={"The server's tolerance is in feet, and it may refuse a fraction.": feet % 1},
        )

    def caption(self) -> str:
        return f"within {self._tolerance} for {show_duration(self._limit)}"


def _has_moved(states: list[Stop], positions: Positions, metres: float) -> np.ndarray:
    """Whether each location is a new anchor. Each track's last one is put before its locations."""
    before, firsts = np.array(states, STOP), np.searchsorted(positions.track, np.arange(len(states)))
    is_first = np.insert(np.zeros(len(positions.track), bool), firsts, True)
    longitude = np.insert(positions.longitude, firsts, before["longitude"])
    latitude = np.insert(positions.latitude, firsts, before["latitude"])
    return anchors(longitude, latitude, is_first, metres)[~is_first]
