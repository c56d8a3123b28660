"""Checks and repairs of geometries' topology."""

from __future__ import annotations

import warnings

import numpy as np
import shapely

from .threads import on_two_threads, slices_by_cost

_VERTICES_AT_ONCE = 20_000


def are_invalid(shapes: np.ndarray) -> np.ndarray:
    """Which of the geometries need repair."""
    if len(shapes) < 2:
        return ~shapely.is_valid(shapes)
    parts = [shapes[rows] for rows in slices_by_cost(shapely.get_num_coordinates(shapes), _VERTICES_AT_ONCE)]
    # shapely silences warnings during is_valid, and two threads that do so at once could leave them silenced.
    with warnings.catch_warnings(action="ignore"):
        return ~np.concatenate(on_two_threads(shapely.is_valid, parts))


def of_one_dimension(shapes: np.ndarray) -> np.ndarray:
    """Esri has no collections of mixed types: of one, only the parts of the highest dimension are kept."""
    shapes = shapes.copy()
    for row in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapes[row])
        shapes[row] = shapely.union_all(
            parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shapes[row])]
        )
    return shapes
