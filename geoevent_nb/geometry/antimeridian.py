"""Cut geometries in degrees at the antimeridian, so that planar predicates read them the short way."""

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry


def short_way(geometries: np.ndarray) -> np.ndarray:
    """The same geometries, with any that cross or pass longitude 180 cut into an east and a west part."""
    west, _, east, _ = shapely.bounds(geometries).T
    suspects = np.flatnonzero((east - west > 180) | (east > 180) | (west < -180))
    if len(suspects) == 0:
        return geometries
    result = geometries.copy()
    for row in suspects:
        if _crosses(geometries[row]):
            result[row] = shapely.union_all([_cut(part) for part in simple_parts(geometries[[row]])[0]])
    return result


def simple_parts(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-empty points, lines and polygons in the geometries, and the row that each came from."""
    parts, rows = geometries, np.arange(len(geometries))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, owners = shapely.get_parts(parts, return_index=True)
        rows = rows[owners]
    filled = ~shapely.is_empty(parts)
    return parts[filled], rows[filled]


def _crosses(geometry: BaseGeometry) -> bool:
    for part in simple_parts(np.array([geometry]))[0]:
        for path in shapely.get_rings(part) if part.geom_type == "Polygon" else [part]:
            longitudes = shapely.get_coordinates(path)[:, 0]
            if _turns(longitudes).any() or (np.abs(longitudes) > 180).any():
                return True
    return False


def _turns(longitudes: np.ndarray) -> np.ndarray:
    """For each edge, the whole turns to add to make it the short way round."""
    steps = np.diff(longitudes)
    on_seam = np.abs(longitudes) == 180
    long_way = (np.abs(steps) > 180) & ~(on_seam[1:] & on_seam[:-1]) & (np.abs(steps) != 360)
    return np.where(long_way, -np.sign(steps), 0)


def _unwrapped(path: BaseGeometry) -> np.ndarray:
    points = shapely.get_coordinates(path, include_z=path.has_z)
    points[1:, 0] += 360 * np.cumsum(_turns(points[:, 0]))
    return points


def _cut(part: BaseGeometry) -> BaseGeometry:
    if part.geom_type == "Point":
        return _folded(part)
    if part.geom_type != "Polygon":
        return _folded(shapely.LineString(_unwrapped(part)))
    shell, *holes = (_folded(_area(_unwrapped(ring))) for ring in shapely.get_rings(part))
    return shell.difference(shapely.union_all(holes)) if holes else shell


def _area(ring: np.ndarray) -> BaseGeometry:
    if abs(ring[-1, 0] - ring[0, 0]) > 180:  # it goes right round, so it encloses the nearer pole
        corners = ring[[-1, 0]]
        corners[:, 1] = np.copysign(90, ring[:, 1].mean())
        ring = np.vstack([ring, corners])
    return shapely.make_valid(shapely.Polygon(ring), method="structure")


def _folded(geometry: BaseGeometry) -> BaseGeometry:
    """Move whatever lies beyond ±180 back onto the map."""
    west, south, east, north = geometry.bounds
    pieces = []
    for turn in range(int((west + 180) // 360), int((east + 180) // 360) + 1):
        world = shapely.box(360 * turn - 180, south - 1, 360 * turn + 180, north + 1)
        piece = geometry.intersection(world)
        if shapely.get_dimensions(piece) == shapely.get_dimensions(geometry):
            pieces.append(translate(piece, -360 * turn))
    return shapely.union_all(pieces)
