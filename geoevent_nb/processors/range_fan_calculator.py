"""RangeFanCalculator: a wedge in front of a point."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from ..geometry.circles import fans_around
from ..geometry.drawing import FARTHEST, plane_of
from ..geometry.earth import WGS84, crs_of
from ..geometry.units import LinearUnit, linear_unit
from ..model.definition import Definition
from ..service.form import AMOUNT, WKID, Branch, Form, Parameter, Sheet, Switch
from .shared.geometry_node import (
    GEOMETRY_FIELD,
    RESULT_FIELD,
    UNIT,
    GeometryNode,
    ShapeRows,
    amount,
    show_amount,
)
from .shared.places import LocationReader, Spot, spot

_ACROSS_THE_ARC = np.linspace(-0.5, 0.5, 65)


def constant_or_field(label: str, name: str, option: str) -> Switch:
    """A measure as Esri's samples offer it. `name` is its property in an export."""
    return Switch(
        f"{label} Source",
        f"{name}Source",
        lambda settings: "Event" if isinstance(settings[option], str) else "Constant",
        [
            Branch("Constant", [Parameter(label, name, option, AMOUNT)]),
            Branch("Event", [Parameter(f"{label} Field", f"{name}Event", option, AMOUNT)]),
        ],
    )


class RangeFanCalculator(GeometryNode):
    """Replace a point with a wedge in front of it.

    The range is true on the ground, and the bearing is from true north. An event that is not a point, or whose range,
    bearing or arc is null or out of bounds, gets a null geometry.

    Parameters
    ----------
    range : float or str
        The wedge's length, in `unit` (Range): a number, a field or a calculator expression, as are the next two.
    bearing : float or str
        The direction of its middle, in degrees clockwise from north (Bearing).
    arc : float or str
        Its width in all, in degrees (Arc Angle). 360 gives a circle.
    unit : str, default "meters"
        The unit of `range` (Range Units), such as `"kilometers"`, `"feet"`, `"miles"` or `"nautical_miles"`,
        or its usual short form.
    crs : int, str or pyproj.CRS, optional
        A projected CRS to measure the range and the bearing in (Processing Coordinate System WKID).
    output_crs : int, str or pyproj.CRS, optional
        The result's CRS (Output Coordinate System WKID). By default it is the geometry's, or for a pair `crs`.
    geometry : str or pair of str, default "GEOMETRY"
        The field or tag to read (Geometry Field), or two fields such as `("lon", "lat")` (X Field, Y Field). A pair
        is in degrees. With `crs` it is in the CRS of the event's own geometry, as in Esri's sample, or in `crs` if
        the event has no geometry field or the numbers are too large for degrees.
    field : str, optional
        A field for the result (New Geometry Field Name). Without it the result replaces the geometry.
    tag_as_geometry : bool, default False
        Move the GEOMETRY tag to `field` (Tag the New Geometry Field as Geometry).
    definition : str, optional
        The name of the definition that it sends (New GeoEvent Definition Name).
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge, shapely
    >>> east = ge.RangeFanCalculator(1, 90, 60, unit="kilometers")
    >>> (sent,) = east.process({"geometry": shapely.Point(10, 0)})
    >>> [round(edge, 4) for edge in sent["geometry"].bounds]
    [10.0, -0.0045, 10.009, 0.0045]
    """

    _result = "range fan"
    _why_none = "a range fan needs a point, in a place that the CRS can show"

    def __init__(
        self,
        range: float | str,
        bearing: float | str,
        arc: float | str,
        *,
        unit: LinearUnit = "meters",
        crs: Any = None,
        output_crs: Any = None,
        geometry: Spot = "GEOMETRY",
        field: str | None = None,
        tag_as_geometry: bool = False,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._unit = linear_unit(unit)
        self._plane = plane_of(crs)
        self._output_crs = None if output_crs is None else crs_of(output_crs, "output_crs")
        self._amounts = (
            amount(range, "range", FARTHEST / self._unit.metres),
            amount(bearing, "bearing", 360, low=-360),
            amount(arc, "arc", 360),
        )
        self._write_to(spot(geometry, "geometry"), field, tag_as_geometry, definition)

    def _source_in(self, definition: Definition) -> LocationReader:
        own = definition.tags.get("GEOMETRY")
        written_in = None if self._plane is None or own is None else definition.fields[own].crs or WGS84
        return LocationReader(self._geometry, definition, self._plane, written_in)

    def _crs_made(self, crs: CRS | None) -> CRS | None:
        return self._output_crs or crs

    def _make(self, rows: ShapeRows) -> np.ndarray:
        reach, bearing, arc = rows.numbers
        metres, azimuths = reach * self._unit.metres, bearing[:, None] + arc[:, None] * _ACROSS_THE_ARC
        is_point = shapely.get_type_id(rows.shapes) == shapely.GeometryType.POINT
        fans = np.full(len(metres), None, object)
        for chosen, is_wedge in ((is_point & (arc < 360), True), (is_point & (arc == 360), False)):
            if chosen.any():
                rim = azimuths[chosen] if is_wedge else azimuths[chosen, :-1]
                fans[chosen] = fans_around(
                    rows.shapes[chosen],
                    metres[chosen],
                    rim,
                    rows.crs,
                    self._crs_made(rows.crs),
                    self._plane,
                    is_wedge,
                )
        return fans

    form = Form(
        "Range Fan Calculator",
        Switch(
            "Geometry Source",
            "geosrc",
            lambda settings: (
                "Event Geometry" if isinstance(settings["geometry"], str) else "Coordinate Fields"
            ),
            [
                Branch("Event Geometry", [GEOMETRY_FIELD], "event"),
                Branch("Geometry Field", [Parameter("Geometry Field", "geoeventfld", "geometry")], "geodef"),
                Branch(
                    "Coordinate Fields",
                    [
                        Parameter("X Field", "xfield", "geometry", index=0),
                        Parameter("Y Field", "yfield", "geometry", index=1),
                    ],
                    "coord",
                ),
            ],
        ),
        constant_or_field("Range", "range", "range"),
        Parameter("Range Units", "units|unit", "unit", UNIT, "meters"),
        constant_or_field("Bearing", "bearing", "bearing"),
        constant_or_field("Arc Angle", "traversal", "arc"),
        Parameter("Processing Coordinate System WKID", "wkidbuffer", "crs", WKID, None),
        Parameter("Output Coordinate System WKID", "wkidout", "output_crs", WKID, None),
        RESULT_FIELD,
        exported_as="RangeFanCalculator|RangeFan",
    )

    def sheet(self) -> Sheet:
        cannot = {
            "The server measures in a projection. Give it the WKID of a local one.": self._plane is None,
            "The server always replaces the geometry. Copy it first, with a Field Mapper.": self._field,
        }
        return self._filled({"crs": self._plane, "output_crs": self._output_crs}, cannot)

    def caption(self) -> str:
        reach, bearing, arc = map(show_amount, self._amounts)
        return f"{reach} {self._unit.label} towards {bearing}, {arc} wide"
