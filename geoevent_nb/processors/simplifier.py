"""Simplifier: repairs a geometry's topology."""

from __future__ import annotations

from functools import partial

import numpy as np
import shapely

from ..geometry.earth import WGS84, across_180
from ..geometry.validity import of_one_dimension
from .shared.geometry_node import GeometryNode, ShapeRows, geometry_form


class Simplifier(GeometryNode):
    """Make the geometry valid for its type. It does not generalise: a sound geometry comes out as it went in.

    A multipoint loses its duplicates, a line is split where it crosses itself, and a polygon's rings are rebuilt.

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
    >>> bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    >>> (sent,) = ge.Simplifier().process({"geometry": bow_tie})
    >>> sent["geometry"].geom_type, sent["geometry"].area
    ('MultiPolygon', 2.0)
    """

    _result = "repaired form"
    form = geometry_form("Simplifier")
    _why_none = "it has no length or no area, so nothing valid is left of it"

    def _make(self, rows: ShapeRows) -> np.ndarray:
        grid = 1e-9 if (rows.crs or WGS84).is_geographic else 1e-4  # ArcGIS's default resolutions.
        return across_180(partial(_repaired, grid=grid), rows.shapes, rows.crs)


def _repaired(shapes: np.ndarray, grid: float) -> np.ndarray:
    dimension = shapely.get_dimensions(shapes)
    repaired = of_one_dimension(shapely.make_valid(shapes))
    for row in np.flatnonzero(shapely.get_type_id(repaired) == shapely.GeometryType.MULTIPOINT):
        snapped = shapely.set_precision(repaired[row], grid, mode="pointwise")
        if not shapely.is_simple(snapped):
            repaired[row] = shapely.set_precision(shapely.extract_unique_points(snapped), 0)
    tangled = (dimension == 1) & ~shapely.is_simple(repaired)
    repaired[tangled] = shapely.node(repaired[tangled])
    repaired[shapely.get_dimensions(repaired) < dimension] = None
    return repaired
