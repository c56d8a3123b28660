"""EnvelopeCreator: the upright rectangle around a geometry."""

from __future__ import annotations

import numpy as np
import shapely

from ..geometry.earth import across_180
from .shared.geometry_node import GeometryNode, ShapeRows, geometry_form


class EnvelopeCreator(GeometryNode):
    """Make the geometry's bounding rectangle. A point stays a point; a level or upright line has no envelope.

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
    >>> lines = shapely.LineString([(0, 0), (2, 1)]), shapely.LineString([(0, 0), (2, 0)])
    >>> [str(ge.EnvelopeCreator().process({"geometry": line})[0]["geometry"]) for line in lines]
    ['POLYGON ((0 0, 2 0, 2 1, 0 1, 0 0))', 'None']
    """

    _result = "envelope"
    form = geometry_form("Envelope Creator")
    _why_none = "its vertices all share one x or one y, so no rectangle fits them"

    def _make(self, rows: ShapeRows) -> np.ndarray:
        return across_180(_envelopes, rows.shapes, rows.crs)


def _envelopes(shapes: np.ndarray) -> np.ndarray:
    west, south, east, north = shapely.bounds(shapes).T
    envelopes = shapely.envelope(shapes)
    envelopes[(west == east) != (south == north)] = None
    return envelopes
