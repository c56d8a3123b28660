"""Intersector: the part of a geometry that lies in geofences."""

from __future__ import annotations

import numpy as np
import shapely

from .shared.geometry_node import geometry_form
from .shared.overlay import GEOFENCE, OverlayNode


class Intersector(OverlayNode):
    """Keep the part of the geometry that lies in any of the fences. Where there is none, it is null.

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
    >>> paths = shapely.LineString([(1, 1), (5, 1)]), shapely.LineString([(3, 1), (5, 1)])
    >>> [str(ge.Intersector(yard).process({"geometry": path})[0]["geometry"]) for path in paths]
    ['LINESTRING (1 1, 2 1)', 'None']
    """

    _result = "intersection"
    form = geometry_form("Intersector", GEOFENCE)
    _why_none = "it meets none of the fences"
    _far_events_count = False

    def _overlay(self, shapes: np.ndarray, fences: np.ndarray) -> np.ndarray:
        meets = ~shapely.is_empty(fences)
        inside = np.where(meets, shapes, np.array(None))
        cut = meets & (shapely.get_type_id(shapes) != shapely.GeometryType.POINT)
        inside[cut] = shapely.intersection(shapes[cut], fences[cut])
        return inside
