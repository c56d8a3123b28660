"""BearingCalculator: the direction from one of an event's points to another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..expressions.reads import names_in
from ..geometry.earth import GEOD, WGS84, compass, crs_of, degrees_of, on_arrays, segments
from ..model.batch import Batch
from ..model.columns import from_python
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, new_event, plain
from ..model.fields import DOUBLE, geometry_type
from ..model.options import flag, text
from ..service.built_in import BuiltIn
from ..service.form import WKID, Branch, Form, Parameter, Sheet, Switch, new_definition
from ..service.traits import Outcome, Traits
from .shared.places import LocationReader, Spot, show_spot, spot

NO_POINT = Outcome("null", "no point")
SAME_PLACE = Outcome("null", "same place")


def _end_of_line(option: str) -> Switch:
    end, letter = option.title(), option[0]
    pair = [
        Parameter(f"{end} {axis.upper()} Field", f"{letter}{axis}Fld", option, index=index)
        for index, axis in enumerate("xy")
    ]
    return Switch(
        f"{end} Source",
        f"{letter}src",
        lambda settings: f"{end} Geometry" if isinstance(settings[option], str) else "Coordinates",
        [
            Branch(f"{end} Geometry", [Parameter(f"{end} Field", f"{letter}GeoFld", option)], "geo"),
            Branch("Coordinates", pair, "coord"),
        ],
    )


class _BearingPlan(NamedTuple):
    origin: LocationReader
    destination: LocationReader
    line: str | None  # The field that takes the connecting line.
    output: Definition


class BearingCalculator(BuiltIn):
    """Add the bearing from one of an event's points to another, in degrees clockwise from true north.

    It is null where the two are the same place, or either is not a point.

    Parameters
    ----------
    origin, destination : str or pair of str
        Each a point field (Origin Field, Destination Field), or two fields such as `("lon", "lat")`.
    field : str, default "bearing"
        The field to write (Bearing Field Name).
    line : bool, default False
        Replace the event's geometry with the line between the two (Create Bearing Segment).
    crs : int, str or pyproj.CRS, optional
        The CRS of pairs of fields. By default they are longitude and latitude.
    output_crs : int, str or pyproj.CRS, optional
        The line's CRS (Output Coordinate System WKID). By default it is the origin's. Without `crs`, a pair that is
        too large for degrees is read in it.
    definition : str, optional
        The name of the definition that it sends (New GeoEvent Definition Name).
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge, shapely
    >>> bearing = ge.BearingCalculator("GEOMETRY", ("to_x", "to_y"))
    >>> [bearing.process({"geometry": shapely.Point(5, 0), "to_x": x, "to_y": 0})[0]["bearing"] for x in (4, 5)]
    [270.0, None]
    """

    def __init__(
        self,
        origin: Spot,
        destination: Spot,
        *,
        field: str = "bearing",
        line: bool = False,
        crs: Any = None,
        output_crs: Any = None,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._from, self._to = spot(origin, "origin"), spot(destination, "destination")
        self._field = text(field, "field")
        self._line = flag(line, "line")
        self._crs = None if crs is None else crs_of(crs, "crs")
        self._output_crs = None if output_crs is None else crs_of(output_crs, "output_crs")
        self.output_name = None if definition is None else text(definition, "definition")
        self.traits = Traits(
            reads=names_in(self._from, self._to),
            writes=(field, "GEOMETRY") if line else (field,),
            managed=True,
        )

    def prepare(self, definition: Definition) -> _BearingPlan:
        crs, written_in = (self._crs, None) if self._crs else (self._output_crs, self._output_crs and WGS84)
        origin, destination = (
            LocationReader(where, definition, crs, written_in) for where in (self._from, self._to)
        )
        line = definition.tags.get("GEOMETRY", "geometry") if self._line else None
        if self._field in (line, *definition.tags.values()):
            raise InputError(
                f"The bearing would overwrite the tagged field {self._field!r}. Give another field=."
            )
        put = {self._field: DOUBLE} | ({line: geometry_type(self._output_crs or origin.crs)} if line else {})
        output = definition.derive(self.output_name, put=put, tags={"GEOMETRY": line} if line else None)
        return _BearingPlan(origin, destination, line, output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        made, metres = self._measure(plan, plan.origin.of(event), plan.destination.of(event))
        values = {field: plain(column[0]) for field, column in made.items()}
        ends = f"{show_spot(self._from)} and {show_spot(self._to)}"
        if np.isnan(metres[0]):
            self.count(NO_POINT, lambda: f"{self._field} is null: {ends} are not both points")
        elif metres[0] == 0:
            self.count(SAME_PLACE, lambda: f"{self._field} is null: {ends} are the same place")
        else:
            self.say(
                lambda: f"{self._field} is {values[self._field]:.1f}°; {ends} are {metres[0]:,.0f} m apart"
            )
        yield new_event(event.field_values | values, plan.output, event.clock)

    def _measure(
        self, plan: _BearingPlan, origins: np.ndarray, destinations: np.ndarray
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        start, end = degrees_of(origins, plan.origin.crs), degrees_of(destinations, plan.destination.crs)
        azimuth, _, metres = on_arrays(GEOD.inv, *start, *end)
        made = {self._field: np.where(metres > 0, compass(azimuth), np.nan)}
        if plan.line:
            made[plan.line] = segments(start, end, self._output_crs or plan.origin.crs)
        return made, metres

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        made, metres = self._measure(plan, plan.origin.column(batch), plan.destination.column(batch))
        self.count_rows(NO_POINT, batch, np.isnan(metres))
        self.count_rows(SAME_PLACE, batch, metres == 0)
        return batch.derive(
            plan.output,
            {field: from_python(column, plan.output.fields[field]) for field, column in made.items()},
        )

    form = Form(
        "Bearing Calculator",
        _end_of_line("origin"),
        _end_of_line("destination"),
        Switch(
            "Create Bearing Segment",
            "generateGeo",
            lambda settings: "Yes" if settings["line"] else "No",
            [
                Branch(
                    "Yes",
                    [Parameter("Output Coordinate System WKID", "wkidout", "output_crs", WKID, None)],
                    implies={"line": True},
                ),
                Branch("No"),
            ],
        ),
        Parameter("Bearing Field Name", "newfld", "field", default="bearing"),
        new_definition(),
        exported_as="BearingCalculator|Bearing",
    )

    def sheet(self) -> Sheet:
        return self.form.fill(
            {**self.settings, "output_crs": self._output_crs},
            cannot={"The server has no setting for the coordinates' system. Project them first.": self._crs},
        )

    def caption(self) -> str:
        return f"from {show_spot(self._from)} to {show_spot(self._to)}"
