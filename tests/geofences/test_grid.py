import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.geofences.index import grid_building
from geoevent_nb.geofences.relations import OPERATORS
from geoevent_nb.geometry.locations import Locations
from tests.geofences.samples import frame_of

INSIDE = OPERATORS["inside"]


def awkward_fences(random):
    def star(corners):
        angles, reach = np.sort(random.uniform(0, 2 * np.pi, corners)), random.uniform(0.2, 2, corners)
        ring = random.uniform(0, 4, 2) + reach[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return shapely.make_valid(shapely.Polygon(ring), method="structure")

    shapes = [
        star(5),
        star(40),
        shapely.box(0, 0, 4, 4).difference(star(9)),
        shapely.box(1, 1, 2, 2),
        shapely.box(2, 1, 3, 2),
        shapely.box(0, 0, 4, 4).difference(shapely.box(2, 2, 2 + 1e-7, 2 + 1e-7)),
        shapely.Polygon([(0, 0), (4, 3), (4, 3 + 1e-7)]),
        shapely.box(3, 3, 3 + 1e-5, 3 + 1e-5),
        shapely.box(0, 0, 1, 1).union(shapely.box(3, 0, 4, 1)),
        shapely.LineString([(0, 0), (4, 4), (4, 0)]),
        shapely.Point(1, 3),
        shapely.GeometryCollection([shapely.MultiPoint([(0, 4), (2, 3)]), shapely.box(0.5, 2, 1, 2.5)]),
        shapely.box(9000, -5000, 9001, -4999),
    ]
    return np.array(shapes)[random.permutation(len(shapes))[: random.integers(1, len(shapes) + 1)]]


def awkward_points(fences, lattice, random):
    """Vertices, points on edges, corners of cells near edges, a float either side of all those, and the rest."""
    vertices = shapely.get_coordinates(fences)
    on_edges = [vertices[:-1] + np.diff(vertices, axis=0) * part for part in (0, 0.5, 1, random.random())]
    exact = np.concatenate([vertices, *on_edges])
    origin = np.array([lattice.west, lattice.south])
    sizes = lattice.cell * 4.0 ** random.integers(0, lattice.levels, (len(exact), 1))
    corners = origin + np.round((exact - origin) / sizes) * sizes
    borders = np.column_stack([corners[:, 0], exact[:, 1]])
    points = np.concatenate([exact, corners, borders])
    nudged = np.nextafter(points, random.choice([-np.inf, np.inf], points.shape))
    near = exact + random.normal(size=exact.shape) * sizes
    anywhere = random.uniform(vertices.min(axis=0), vertices.max(axis=0), (500, 2))
    return np.concatenate([points, nudged, near, anywhere, [(-1e300, 0), (0, 1e300)]])


@settings(max_examples=settings.default.max_examples * 2)
@given(
    st.integers(0, 2**16), st.sampled_from([(1, 0), (1e-4, -74), (1000, 5e6)]), st.sampled_from([8, 50, 400])
)
def test_the_grid_gives_shapelys_answer(seed, placing, cells):
    random, (scale, offset) = np.random.default_rng(seed), placing
    shapes = shapely.transform(awkward_fences(random), lambda xy: xy * scale + offset)
    shapes = shapely.make_valid(shapes, method="structure")
    (index,) = ge.Geofences(frame_of(3857, **{f"F{n}": shape for n, shape in enumerate(shapes)})).indexes()
    index.build_grid(cells)
    points = shapely.points(awkward_points(shapes, index.grid.lattice, random))
    with np.errstate(all="ignore"):
        expected = [tuple(np.flatnonzero(row)) for row in shapely.intersects(shapes, points[:, None])]

    matches = index.match_batch(INSIDE, Locations.of(points), None)
    assert [matches.of(row) for row in range(len(points))] == expected
    assert [index.match(INSIDE, point, None) for point in points[::5]] == expected[::5]


def test_most_points_need_no_exact_test_even_with_a_far_away_fence():
    (index,) = ge.Geofences(
        frame_of(near=shapely.Point(0, 0).buffer(0.01), far=shapely.box(150, -35, 151, -34))
    ).indexes()
    index.build_grid(400)
    asked = []

    def on_fence(fences, x, y):
        asked.append(len(x))
        return shapely.intersects_xy(index.geometries[fences], x, y)

    matches = index.grid.look_up(*np.random.default_rng(0).uniform(-0.01, 0.01, (2, 10_000)), on_fence)
    assert matches.counts().mean() == pytest.approx(np.pi / 4, abs=0.02)
    assert sum(asked) < 1000


def test_a_grid_is_built_only_after_enough_points_and_is_then_refined():
    (index,) = ge.Geofences(frame_of(**{f"F{n}": shapely.box(n, 0, n + 1, 1) for n in range(20)})).indexes()
    locations = Locations.of(np.full(100_000, shapely.Point(0.5, 0.5)))
    cells = []
    for _ in range(20):
        index.match_batch(INSIDE, locations, None)
        cells.append(index.cells_per_fence)
    assert cells[0] == 0 < cells[1] == cells[10] < cells[19]


def test_fences_that_overlap_too_much_stay_on_the_tree(monkeypatch):
    monkeypatch.setattr(grid_building, "_MAX_ENTRIES", 100)
    (index,) = ge.Geofences(
        frame_of(**{f"F{n}": shapely.Point(n / 50, 0).buffer(1) for n in range(30)})
    ).indexes()
    index.build_grid(64)
    assert index.grid is None
    assert index.match(INSIDE, shapely.Point(0, 0), None) == tuple(range(30))
