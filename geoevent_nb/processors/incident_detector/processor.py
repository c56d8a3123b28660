"""IncidentDetector: opens, updates and ends an incident for each track."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition, as_condition
from ...model.batch import Batch
from ...model.clock import (
    SECOND,
    Duration,
    duration,
    in_seconds,
    show_duration,
    show_moment,
    timestamp,
    timestamps,
)
from ...model.columns import objects
from ...model.definition import Definition
from ...model.event import Event, new_event
from ...model.fields import TEXT, geometry_type
from ...model.keys import key_of
from ...model.options import flag, one_of, text
from ...model.state import OrderedTable
from ...service.form import CONDITION, SECONDS, YES_NO, Form, Parameter, Sheet, options, titled
from ...service.traits import NO_TRACK_ID, Episodes, Memory, Traits
from ..shared.detectors import beside_source, by_track, geometry_field, spelled, with_geometry
from ..shared.places import crs_of_field
from ..shared.spatial_node import ConditionNode
from ..shared.tracks import TrackKey, track_cache
from .batch import Detector, detect
from .incidents import (
    EXPIRED,
    NO_INCIDENT,
    TAGS,
    TYPES,
    Ids,
    Incident,
    IncidentPlan,
    drawn,
    extended,
    incident_fields,
)


class IncidentDetector(ConditionNode):
    """Open an incident for a track when one condition is true, and end it when another is.

    It sends `incident` records, not the events: Started, then Ongoing for each later event of the track, then Ended.
    An incident's `id` is the same in every replay, and its `duration` is in milliseconds.

    Parameters
    ----------
    open : str or Condition
        *Opening Condition*: SQL text, or what `where` and `spatial` make.
    close : str or Condition, optional
        *Closing Condition*. Without one, an incident ends when `open` is false or unknown, so a null ends it.
        `NOT (open)` is unknown on a null, and would keep it open.
    expiry : number of seconds, str, timedelta or None, default 300
        *Expiry Time*: an incident also ends when its track has been silent this long. None waits for ever.
    incident_type : {"cumulative", "point_in_time"}
        *Incident Type*. With "point_in_time", each event that meets `open` is a whole incident.
    alert_type : {"notification", "warning", "urgent"}
        *Severity*.
    keep_fields : bool, default False
        *Keep Source Fields*. One whose name a record already uses gets `source_` in front.
    incident_name : str, optional
        *Incident Name*, which is the records' `name`. It defaults to the node's.
    geometry_type : {"point", "multipoint", "polyline"}
        *Geometry Type*: the latest location, or all so far. A polyline is cut at 180°. Each record repeats the
        locations before it, so a call whose records would hold over 25 million is refused: that is one incident of
        7,000 events.
    definition : str, optional
        The records' definition name, in place of `incident`.
    name : str, optional
        The node's name.

    Examples
    --------
    The last speed is null. That ends the incident, unless the closing condition is spelled out.

    >>> import geoevent_nb as ge, pandas as pd
    >>> times = pd.date_range("2024-05-01", periods=4, freq="10s")
    >>> truck = pd.DataFrame({"id": "T1", "time": times, "speed": [65, 70, 80, None]})
    >>> ge.replay(ge.IncidentDetector("speed > 65"), truck).output["status"].tolist()
    ['Started', 'Ongoing', 'Ended']
    >>> ge.replay(ge.IncidentDetector("speed > 65", "NOT (speed > 65)"), truck).output["status"].tolist()
    ['Started', 'Ongoing', 'Ongoing']
    """

    traits = Traits(
        reads=("TRACK_ID", "GEOMETRY"),
        from_clock=("id", "description", "timestamp", "duration"),
        from_settings=("id", "name", "type", "alertType", "openCondition", "closeCondition"),
        hides=True,
        replaces=True,
        episodes=Episodes("incident", "status", "Started", "Ended", "Ongoing"),
        stateful=True,
        needs_clock=True,
        needs_tags=("TRACK_ID",),
        timed=True,
        knobs=("expiry",),
    )

    def __init__(
        self,
        open: Condition | str,
        close: Condition | str | None = None,
        *,
        expiry: Duration | None = 300,
        incident_type: Literal["cumulative", "point_in_time"] = "cumulative",
        alert_type: Literal["notification", "warning", "urgent"] = "notification",
        keep_fields: bool = False,
        incident_name: str | None = None,
        geometry_type: Literal["point", "multipoint", "polyline"] = "point",
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._open = as_condition(open)
        self._close = None if close is None else as_condition(close)
        self._expiry = None if expiry is None else duration(expiry, "expiry")
        self._type = spelled(incident_type, tuple(TYPES), "incident_type")
        self._alert = one_of(alert_type, ("notification", "warning", "urgent"), "alert_type").title()
        self._keep_fields = flag(keep_fields, "keep_fields")
        self._incident_name = None if incident_name is None else text(incident_name, "incident_name")
        self._shape = spelled(geometry_type, ("point", "multipoint", "polyline"), "geometry_type")
        self.output_name = "incident" if definition is None else text(definition, "definition")
        self._ask(conditions=[self._open] if self._close is None else [self._open, self._close])
        # The server installs `incident`, so that one is not managed. max_tracks bounds locations, not incidents.
        self.traits = replace(
            self.traits, managed=keep_fields or self.output_name != "incident", capacity=None
        )
        self._in_words = (
            self._open.describe(),
            (~self._open if self._close is None else self._close).describe(),
        )
        self._signature = ascii((self._in_words, self._expiry, self._type, self._alert, self._incident_name))

    def start(self) -> None:
        super().start()
        # The one updated longest ago is first.
        self._incidents: OrderedTable[TrackKey, Incident] = OrderedTable()
        self._ids = Ids()

    def prepare(self, definition: Definition) -> IncidentPlan:
        geometry, name = geometry_field(definition, "GEOMETRY"), str(self.output_name)
        fields = incident_fields(geometry_type(crs_of_field(definition, geometry)))
        output, kept = Definition(name, fields, TAGS, managed=bool(self.traits.managed)), dict[str, str]()
        if self._keep_fields:
            output, kept = beside_source(definition, name, fields, TAGS)
        return IncidentPlan(definition.tagged("TRACK_ID"), geometry, self._sources(definition), kept, output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan, now = self.plan(event.definition), event.clock
        observed = self._observe(event, plan.sources)
        opens = bool(self._open.test(event, observed))
        closes = not opens if self._close is None else bool(self._close.test(event, observed))
        track = key_of(event[plan.track])
        facts = self._facts(observed) | {"key": track}
        if track is None:
            self.count(NO_TRACK_ID, lambda: "dropped: it has no track id, and an incident belongs to a track")
            return
        key, place = (event.definition.name, track), None if plan.geometry is None else event[plan.geometry]
        incident = self._incidents.get(key)
        if incident is None and not opens:
            self.count(
                NO_INCIDENT,
                lambda: f"opened no incident for track {track}: {self._open.explain(event, observed)}",
                **facts,
            )
            return
        if incident is None:
            incident = Incident(self._ids.issue(self._signature + self.name, key, now), now, None, event)
            status, verb = (
                ("Started", "started an") if self._type == "cumulative" else ("Ended", "reported an")
            )
            reason = self._open
        else:
            status, verb = ("Ended", "ended the") if closes else ("Ongoing", "continued the")
            reason = self._open if self._close is None else self._close
        if self._incidents.pop(key) is None or status == "Ongoing":
            geometry = extended(incident.geometry, place, self._shape)
            incident = Incident(incident.id, incident.started, geometry, event)
        if status != "Ended":
            self._incidents[key] = incident
        self.say(lambda: f"{verb} incident for track {track}: {reason.explain(event, observed)}", **facts)
        yield self._record(incident, status, track, event, now)

    def next_due(self) -> int | None:
        if self._expiry is None or not self._incidents:
            return None
        return self._incidents.oldest()[1].latest.clock + self._expiry

    def fall_due(self, at: int) -> Iterator[Event]:
        expired = []
        while self.next_due() == at:
            expired.append(self._incidents.oldest())
            self._incidents.pop(expired[-1][0])
        for (_, track), incident in sorted(expired, key=by_track):
            silence = show_duration(at - incident.latest.clock)
            words = f"ended the incident for track {track}: it has sent nothing for {silence}, which is the expiry"
            self.count(EXPIRED, words.__str__, key=track)
            yield self._record(incident, "Ended", track, incident.latest, at)

    def _record(self, incident: Incident, status: str, track: str, source: Event, now: int) -> Event:
        plan, lasted = self.plan(source.definition), now - incident.started
        is_timed = status != "Started" and self._type == "cumulative"
        so_far = f", after {in_seconds(lasted)} seconds" if is_timed else ""
        (geometry,) = drawn(objects([incident.geometry]), self._shape, plan.output.fields["geometry"].crs)
        values = {
            **dict.fromkeys(plan.output.fields),
            **{field: source[own] for field, own in plan.kept.items()},
            **self._constant_fields(source.definition),
            "id": incident.id,
            "status": status,
            "description": f"{status} at {show_moment(now)} UTC{so_far}.",
            "timestamp": timestamp(now),
            "trackId": track,
            "geometry": geometry,
            "duration": lasted * 1000 // SECOND,
        }
        return new_event(values, plan.output, now)

    def _constant_fields(self, source: Definition) -> dict[str, Any]:
        return {
            "name": self._incident_name or self.name,
            "type": TYPES[self._type],
            "alertType": self._alert,
            "openCondition": self._in_words[0],
            "closeCondition": self._in_words[1],
            "definitionName": source.name,
            "definitionOwner": None,
            "dismissed": False,
            "assignedTo": None,
            "note": None,
        }

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        names = {batch.definition.name for batch in batches}
        if len(names) < len(batches) or (len(batches) > 1 and self.traits.couples_keys):
            return self.handle_singly(batches, until)
        detector = Detector(
            self,
            self._expiry,
            self._type == "cumulative",
            self._keep_fields,
            self._shape,
            self._signature + self.name,
            self._incidents,
            self._ids,
            self._opens_and_closes,
            self._constant_fields,
        )
        return detect(detector, batches, until)

    def _opens_and_closes(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        observed = self._observe_batch(batch, self.plan(batch.definition).sources)
        opens = self._open.test_batch(batch, observed).true
        return opens, ~opens if self._close is None else self._close.test_batch(batch, observed).true

    def cache_frame_with(self, keys: Collection[str | None]) -> pd.DataFrame:
        return self.cache_frame()  # Its incidents, and not the locations that its conditions keep.

    def cache_frame(self) -> pd.DataFrame:
        cache, incidents = track_cache(self._incidents)
        cache = cache.assign(
            id=pd.array([incident.id for incident in incidents], dtype=TEXT),
            started=timestamps([incident.started for incident in incidents]),
            updated=timestamps([incident.latest.clock for incident in incidents]),
        )
        outputs = [self.plan(incident.latest.definition).output for incident in incidents]
        systems = [output.fields["geometry"].crs for output in outputs]
        return with_geometry(cache, [incident.geometry for incident in incidents], systems)

    def size(self) -> int:
        return len(self._incidents)

    def note_size(self, size: int) -> None:
        # Enter and exit report their previous locations here, but this node's cache is its incidents.
        super().note_size(self.size())

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        last = next(iter(super().remembers(definition, key)), None)
        if (incident := self._incidents.get((definition, key))) is not None:
            until = None if self._expiry is None else incident.latest.clock + self._expiry
            yield (last or Memory(""))._replace(words="an open incident", since=incident.started, until=until)
        elif last is not None:
            yield last

    form = Form(
        "Incident Detector",
        Parameter("Incident Name", "incidentName", "incident_name", default=None),
        Parameter("Opening Condition", "openIncidentCondition", "open", CONDITION),
        Parameter("Closing Condition", "closeIncidentCondition", "close", CONDITION, None),
        Parameter(
            "Severity", "alertType", "alert_type", titled("notification", "warning", "urgent"), "notification"
        ),
        Parameter("Incident Type", "incidentType", "incident_type", options(TYPES), "cumulative"),
        Parameter(
            "Geometry Type",
            "geometryType",
            "geometry_type",
            titled("point", "multipoint", "polyline"),
            "point",
        ),
        Parameter("Expiry Time (seconds)", "expiryTime", "expiry", SECONDS, "300"),
        Parameter("Keep Source Fields", "keepFields|keepSourceFields", "keep_fields", YES_NO, "No"),
        finish=lambda found, server: found | {"expiry": found["expiry"] or None},
    )

    def sheet(self) -> Sheet:
        settings = {
            "incident_name": self._incident_name or self.name,
            "expiry": self.settings["expiry"] or "365d",
        }
        renames = "The server names these records incident. Rename them with a Field Mapper."
        return self.form.fill(
            {**self.settings, **settings},
            cannot={renames: self.output_name != "incident"},
            notes={"The server asks for an expiry, so the sheet gives it a year.": self._expiry is None},
        )

    def caption(self) -> str:
        return self._in_words[0] if self._close is None else "from {} until {}".format(*self._in_words)
