"""ConvexHullCreator: the smallest convex shape around a geometry."""

from __future__ import annotations

import numpy as np
import shapely

from ..geometry.earth import across_180
from .shared.geometry_node import GeometryNode, ShapeRows, geometry_form


class ConvexHullCreator(GeometryNode):
    """Make the geometry's convex hull. A point stays a point, and a straight line a line.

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
    >>> shapes = shapely.MultiPoint([(0, 0), (2, 0), (1, 1)]), shapely.MultiPoint([(0, 0), (1, 0), (2, 0)])
    >>> [ge.ConvexHullCreator().process({"geometry": shape})[0]["geometry"].geom_type for shape in shapes]
    ['Polygon', 'LineString']
    """

    _result = "convex hull"
    form = geometry_form("Convex Hull Creator")

    def _make(self, rows: ShapeRows) -> np.ndarray:
        return across_180(shapely.convex_hull, rows.shapes, rows.crs)
