"""DifferenceCreator: the part of a geometry that lies outside geofences."""

from __future__ import annotations

import numpy as np
import shapely

from .shared.geometry_node import geometry_form
from .shared.overlay import GEOFENCE, OverlayNode


class DifferenceCreator(OverlayNode):
    """Cut the fences out of the geometry. One of a lower dimension, as a line across a polygon, cuts nothing.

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
    >>> shapes = shapely.LineString([(1, 1), (5, 1)]), shapely.Point(2, 1)  # The point is on the edge.
    >>> [str(ge.DifferenceCreator(yard).process({"geometry": shape})[0]["geometry"]) for shape in shapes]
    ['LINESTRING (2 1, 5 1)', 'None']
    """

    _result = "difference"
    form = geometry_form("Difference Creator", GEOFENCE)
    _why_none = "the fences cover all of it"
    _server_takes_several = False

    def _overlay(self, shapes: np.ndarray, fences: np.ndarray) -> np.ndarray:
        cut = shapely.get_dimensions(fences) >= shapely.get_dimensions(shapes)
        outside = np.where(cut, np.array(None), shapes)
        cut &= shapely.get_type_id(shapes) != shapely.GeometryType.POINT
        outside[cut] = shapely.difference(shapes[cut], fences[cut])
        return outside
