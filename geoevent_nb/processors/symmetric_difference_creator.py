"""SymmetricDifferenceCreator: what is in a geometry or in geofences, but not in both."""

from __future__ import annotations

import numpy as np
import shapely

from .shared.geometry_node import geometry_form
from .shared.overlay import GEOFENCE, OverlayNode


class SymmetricDifferenceCreator(OverlayNode):
    """Keep what lies in the geometry or in the fences, but not in both. They must be of one kind, such as polygons.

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
    >>> either = ge.SymmetricDifferenceCreator(yard)
    >>> either.process({"geometry": shapely.box(1, 0, 4, 2)})[0]["geometry"].area
    6.0
    >>> print(either.process({"geometry": shapely.Point(9, 9)})[0]["geometry"])
    None
    """

    _result = "symmetric difference"
    form = geometry_form("Symmetric Difference Creator", GEOFENCE)
    _why_none = "it is the same as the fences, or is not of their kind (points, lines or polygons)"
    _far_fences_count = True
    _server_takes_several = False

    def _overlay(self, shapes: np.ndarray, fences: np.ndarray) -> np.ndarray:
        alike = shapely.is_empty(fences) | (shapely.get_dimensions(fences) == shapely.get_dimensions(shapes))
        return shapely.symmetric_difference(shapes, np.where(alike, fences, np.array(None)))
