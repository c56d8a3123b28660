"""FeatureToPoint: a geometry's centroid."""

from __future__ import annotations

import numpy as np
import shapely

from ..geometry.earth import across_180
from .shared.geometry_node import GeometryNode, ShapeRows, geometry_form


class FeatureToPoint(GeometryNode):
    """Make the geometry's centroid, in its own CRS. That of a ring or a crescent lies outside it.

    Parameters
    ----------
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
    >>> ring = shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 3, 3))
    >>> ge.FeatureToPoint().process({"geometry": ring})[0]["geometry"].wkt
    'POINT (2 2)'
    """

    _result = "centroid"
    form = geometry_form("Feature to Point")

    def _make(self, rows: ShapeRows) -> np.ndarray:
        return across_180(shapely.centroid, rows.shapes, rows.crs)
