"""Geometries and spatial references in Esri JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyproj
import shapely
from shapely.geometry.base import BaseGeometry

from .errors import InputError

Json = Mapping[str, Any]


def crs_from_esri(reference: Json | None) -> pyproj.CRS | None:
    """The CRS that a `spatialReference` object names, or None if it names none."""
    reference = reference or {}
    wkid = reference.get("latestWkid") or reference.get("wkid")
    if wkid in (102100, 102113, 900913):  # Web Mercator, under the ids it had before EPSG gave it one
        wkid = 3857
    # Esri's own ids and EPSG's share one numbering.
    names = [f"EPSG:{wkid}", f"ESRI:{wkid}"] if wkid else []
    names += [reference[key] for key in ("wkt2", "wkt") if reference.get(key)]
    for name in names:
        try:
            return pyproj.CRS(name)
        except pyproj.exceptions.CRSError:
            continue
    if names:
        raise InputError(f"Unknown spatial reference {dict(reference)}. Export the data in WGS 84 (4326).")
    return None


def geometry_from_esri(geometry: Json | None) -> BaseGeometry | None:
    """A shapely geometry; None for a null or empty one. Z values are kept and M values dropped."""
    if not geometry:
        return None
    if "curveRings" in geometry or "curvePaths" in geometry:
        raise InputError("The geometry has true curves. Export it with returnTrueCurves=false.")
    try:
        for member, build in _BUILDERS.items():
            if member in geometry:
                return build(geometry) if geometry[member] not in (None, "NaN", []) else None
    except (KeyError, TypeError, ValueError, shapely.errors.GEOSException) as error:
        raise InputError(f"Malformed Esri JSON geometry {str(geometry)[:80]}: {error}") from error
    if set(geometry) <= {"spatialReference", "hasZ", "hasM"}:
        return None
    raise InputError(f"Not an Esri JSON geometry: {str(geometry)[:80]}")


def _vertices(vertices: Sequence[Sequence[Any]], geometry: Json) -> np.ndarray:
    third_is_z = geometry.get("hasZ") or not geometry.get("hasM")
    has_z = third_is_z and all(len(vertex) > 2 and vertex[2] is not None for vertex in vertices)
    return np.array([vertex[: 3 if has_z else 2] for vertex in vertices], dtype=float)


def _point(geometry: Json) -> BaseGeometry | None:
    x, y, z = np.array([geometry["x"], geometry["y"], geometry.get("z")], dtype=float)
    if np.isnan(x) or np.isnan(y):
        return None
    return shapely.points(x, y) if np.isnan(z) else shapely.points(x, y, z)


def _multipoint(geometry: Json) -> BaseGeometry:
    return shapely.multipoints(_vertices(geometry["points"], geometry))


def _polyline(geometry: Json) -> BaseGeometry | None:
    lines = [shapely.linestrings(_vertices(path, geometry)) for path in geometry["paths"] if path]
    return _one_or_many(lines, shapely.multilinestrings)


def _polygon(geometry: Json) -> BaseGeometry | None:
    """Rings nest by the even-odd rule, as ArcGIS draws them, since many writers ignore ring direction."""
    rings = [shapely.linearrings(_vertices(ring, geometry)) for ring in geometry["rings"] if ring]
    if len(rings) < 2:
        return shapely.polygons(rings[0]) if rings else None
    filled = shapely.polygons(rings)
    area = shapely.area(filled)
    parent: dict[int, int] = {}
    for outer, inner in shapely.STRtree(filled).query(filled, predicate="covers").T.tolist():
        if area[outer] > area[inner] and (inner not in parent or area[outer] < area[parent[inner]]):
            parent[inner] = outer
    holes: dict[int, list[BaseGeometry]] = {}
    for ring in np.argsort(-area, kind="stable").tolist():
        if parent.get(ring) in holes:
            holes[parent[ring]].append(rings[ring])
        else:
            holes[ring] = []
    parts = [shapely.Polygon(rings[shell], holes[shell]) for shell in sorted(holes)]
    return _one_or_many(parts, shapely.multipolygons)


def _envelope(geometry: Json) -> BaseGeometry:
    return shapely.box(*(float(geometry[side]) for side in ("xmin", "ymin", "xmax", "ymax")))


def _one_or_many(parts: list[BaseGeometry], collect: Any) -> BaseGeometry | None:
    if len(parts) > 1:
        return collect(parts)
    return parts[0] if parts else None


_BUILDERS = {"x": _point, "points": _multipoint, "paths": _polyline, "rings": _polygon, "xmin": _envelope}


def geometry_to_esri(geometry: BaseGeometry | None) -> dict[str, Any] | None:
    """Esri JSON for a shapely geometry, without a spatial reference; None for a null or empty one."""
    if geometry is None or geometry.is_empty:
        return None

    def vertices(part: BaseGeometry) -> list[list[float]]:
        return shapely.get_coordinates(part, include_z=geometry.has_z).tolist()

    if geometry.geom_type == "Point":
        return dict(zip("xyz", vertices(geometry)[0], strict=False))
    parts = shapely.get_parts(geometry)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    dimensions = set(shapely.get_dimensions(parts).tolist())
    if len(dimensions) > 1:
        raise InputError(
            "Esri JSON cannot hold a collection that mixes points, lines and polygons. "
            "Reduce it to one kind first, for example with FeatureToPoint or ConvexHullCreator."
        )
    result: dict[str, Any] = {"hasZ": True} if geometry.has_z else {}
    if dimensions == {0}:
        return result | {"points": vertices(geometry)}
    if dimensions == {1}:
        return result | {"paths": [vertices(part) for part in parts]}
    rings = shapely.get_rings(shapely.orient_polygons(parts, exterior_cw=True))
    return result | {"rings": [vertices(ring) for ring in rings]}
