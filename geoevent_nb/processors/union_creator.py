"""UnionCreator: a geometry and geofences as one."""

from __future__ import annotations

import numpy as np
import shapely

from .shared.geometry_node import geometry_form
from .shared.overlay import GEOFENCE, OverlayNode


class UnionCreator(OverlayNode):
    """Merge the geometry with all the fences, near or far. Of a point and a polygon, only the polygon is kept.

    Parameters
    ----------
    fences : Geofences or GeoDataFrame
        The fences (Geofence). Those in force at the event's clock count as one geometry.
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
    >>> import geoevent_nb as ge, geopandas, shapely
    >>> yard = geopandas.GeoDataFrame({"name": ["Yard"]}, geometry=[shapely.box(0, 0, 2, 2)], crs=4326)
    >>> shapes = shapely.box(1, 0, 3, 2), shapely.Point(9, 9)
    >>> [ge.UnionCreator(yard).process({"geometry": shape})[0]["geometry"].bounds for shape in shapes]
    [(0.0, 0.0, 3.0, 2.0), (0.0, 0.0, 2.0, 2.0)]
    """

    _result = "union"
    form = geometry_form("Union Creator", GEOFENCE)
    _far_fences_count = True

    def _overlay(self, shapes: np.ndarray, fences: np.ndarray) -> np.ndarray:
        adds = shapely.get_dimensions(shapes) >= shapely.get_dimensions(fences)
        united = fences.copy()
        united[adds] = shapely.union(shapes[adds], fences[adds])
        return united
