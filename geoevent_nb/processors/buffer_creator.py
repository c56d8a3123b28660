"""BufferCreator: the area within a distance of a geometry."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from ..geometry.buffers import QUARTER_SEGMENTS, buffered
from ..geometry.drawing import FARTHEST, in_metres, plane_of
from ..geometry.units import LinearUnit, linear_unit
from ..model.options import text
from ..service.form import AMOUNT, WKID, Branch, Parameter, Sheet, Switch
from .shared.geometry_node import UNIT, GeometryNode, ShapeRows, amount, geometry_form, show_amount


class BufferCreator(GeometryNode):
    """Replace the geometry with the area within a distance of it.

    The distance is true on the ground, anywhere on Earth, as in the server's geodesic buffer. The result is in the
    event's CRS. A size that is null, or not above zero, gives a null geometry.

    Parameters
    ----------
    size : float or str
        The distance, in `unit` (Buffer Size): a number, a field or a calculator expression. At most 10,000 km.
    unit : str, default "meters"
        The unit of `size` (Buffer Size Units), such as `"kilometers"`, `"feet"`, `"miles"` or `"nautical_miles"`,
        or its usual short form.
    crs : int, str or pyproj.CRS, optional
        A projected CRS to measure in (Processing Coordinate System WKID), in place of true distances.
    geometry : str, default "GEOMETRY"
        The field or tag to read (Geometry Field).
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
    >>> buffer = ge.BufferCreator("speed * 100")
    >>> (moving,) = buffer.process({"speed": 10, "geometry": shapely.Point(0, 60)})
    >>> [round(edge, 3) for edge in moving["geometry"].bounds]
    [-0.018, 59.991, 0.018, 60.009]
    >>> (parked,) = buffer.process({"speed": 0, "geometry": shapely.Point(0, 60)})
    >>> print(parked["geometry"])
    None
    """

    _result = "buffer"
    _why_none = "its buffer lies outside what the CRS can show"

    def __init__(
        self,
        size: float | str,
        *,
        unit: LinearUnit = "meters",
        crs: Any = None,
        geometry: str = "GEOMETRY",
        field: str | None = None,
        tag_as_geometry: bool = False,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._unit, self._plane = linear_unit(unit), plane_of(crs)
        self._amounts = (amount(size, "size", FARTHEST / self._unit.metres),)
        self._write_to(text(geometry, "geometry"), field, tag_as_geometry, definition)

    def _make(self, rows: ShapeRows) -> np.ndarray:
        metres = rows.numbers[0] * self._unit.metres
        if self._plane is None:
            return buffered(rows.shapes, rows.crs, metres)

        def draw(shapes: np.ndarray, per_metre: float) -> np.ndarray:
            return shapely.buffer(shapes, metres * per_metre, quad_segs=QUARTER_SEGMENTS)

        return in_metres(draw, rows.shapes, rows.crs, rows.crs, self._plane)

    form = geometry_form(
        "Buffer Creator",
        Parameter("Buffer Size", "bufferDistance", "size", AMOUNT),
        Parameter("Buffer Size Units", "unit", "unit", UNIT, "meters"),
        Switch(
            "Create Geodesic Buffer",
            "useSameProjection",
            lambda settings: "Yes" if settings["crs"] is None else "No",
            [
                Branch(
                    "No", [Parameter("Processing Coordinate System WKID", "bufferwkid", "crs", WKID, None)]
                ),
                Branch("Yes"),
            ],
        ),
    )

    def sheet(self) -> Sheet:
        older = (
            "An older server has no geodesic buffer, and asks for a Buffer WKID. Choose a local projection: "
            "Web Mercator shrinks buffers off the equator."
        )
        return self._filled({"crs": self._plane})._replace(notes=(older,) if self._plane is None else ())

    def caption(self) -> str:
        return f"{show_amount(self._amounts[0])} {self._unit.label}"
