import numpy as np
import pytest

from geoevent_nb.geometry.earth import GEOD
from geoevent_nb.geometry.short_lines import forward, inverse


@pytest.fixture(scope="module")
def lines():
    """From a centimetre to a quarter of the globe, anywhere, and many across the antimeridian."""
    random, count = np.random.default_rng(0), 40_000
    longitude = np.where(random.random(count) < 0.1, 179.999, random.uniform(-180, 180, count))
    start = longitude, random.uniform(-90, 90, count)
    way = random.uniform(-180, 180, count), 10 ** random.uniform(-2, 7, count)
    return start, way, GEOD.fwd(*start, *way)[:2]


def test_a_destination_is_within_a_hundredth_of_a_millimetre_of_the_geodesics(lines):
    start, way, end = lines
    reached = forward(*start, *way)
    assert GEOD.inv(*reached, *end)[2].max() < 1e-5 and np.abs(reached[0]).max() <= 180


def test_so_are_a_distance_and_a_bearing(lines):
    start, (_, metres), end = lines
    azimuth, distance = inverse(*start, *end)
    assert np.abs(distance - metres).max() < 1e-5
    assert GEOD.inv(*GEOD.fwd(*start, azimuth, metres)[:2], *end)[2].max() < 1e-5


def test_one_line_alone_gives_the_same_bits_as_among_many(lines):
    start, way, end = lines
    for solve, arrays in ((inverse, (*start, *end)), (forward, (*start, *way))):
        alone = [np.ravel(solve(*(axis[row : row + 1] for axis in arrays))) for row in range(200)]
        assert np.array_equal(alone, np.transpose(solve(*arrays))[:200])
