"""Fences and geometries on the half-degree lattice that the conformance suite's points lie on."""

from operator import and_, invert, or_

import geopandas as gpd
import numpy as np
import shapely
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.geofences.relations import OPERATORS
from tests.builders import at, feed
from tests.conformance import POINTS, feeds

SHAPES = {
    "west": shapely.box(0, 0, 2, 4),
    "middle": shapely.box(1, 1, 3, 3),
    "ring": shapely.box(2, 0, 4, 4).difference(shapely.box(2.5, 1, 3.5, 3)),
    "wedge": shapely.Polygon([(0, 0), (4, 0), (4, 4)]),
    "road": shapely.LineString([(0, 2), (4, 2)]),
    "mast": shapely.Point(1, 1),
}
GEOMETRIES = (
    *POINTS[::2],
    *[None] * 6,
    *SHAPES.values(),
    shapely.Point(),
    shapely.Polygon(),
    shapely.Point(np.inf, 1),
    shapely.Point(1, 1, 50),
    shapely.MultiPoint([(1, 1), (1, 1)]),
    shapely.MultiPoint([(1, 1), (9, 9)]),
    shapely.LineString([(0.5, 0.5), (2.5, 3.5)]),
    shapely.box(1.25, 1.25, 1.75, 1.75),
    shapely.box(-1, -1, 5, 5),
    shapely.GeometryCollection([shapely.Point(0.5, 0.5), shapely.box(1, 1, 2, 2)]),
)
IN, OUT = shapely.Point(10.5, 50.5), shapely.Point(9.5, 50.5)
F = shapely.box(10, 50, 11, 51)

operators = st.sampled_from([*OPERATORS, *["enter", "exit"] * 5])
mixed_feeds = feeds(geometries=GEOMETRIES) | feeds() | feeds(("A", "B"))


def frame_of(crs=4326, **shapes):
    return gpd.GeoDataFrame({"name": list(shapes)}, geometry=list(shapes.values()), crs=crs)


def along(*longitudes, latitude=50.5, **columns):
    """One track, a second a fix. None is a fix with no geometry."""
    return feed(geometry=[None if x is None else shapely.Point(x, latitude) for x in longitudes], **columns)


@st.composite
def fence_sets(draw):
    """Geofences under any settings, some with time extents, replacements or a grid."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))

    def some(least):
        names = random.permutation(list(SHAPES))[: random.integers(least, 6)]
        frame = frame_of(**{name: SHAPES[name] for name in names})
        if random.random() < 0.3:
            frame["active_from"] = [random.choice([None, at(3), at(12)]) for _ in names]
            frame["active_until"] = [random.choice([None, at(12), at(30)]) for _ in names]
        return frame

    fences = ge.Geofences(
        some(1),
        first_event_triggers_enter=random.random() < 0.6,
        first_event_triggers_exit=random.random() < 0.4,
        max_tracks=random.choice([None, None, 1, 2, 3]),
    )
    for second in random.integers(0, 40, random.choice([0, 0, 1, 3])).tolist():
        fences.replace(some(0), at=at(second))
    for index in fences.indexes():
        if len(index) and random.random() < 0.5:
            index.build_grid(32)
    return fences


conditions = st.recursive(
    st.sampled_from(["v > 0", "text = 'a'", "n IN (1, 2)"]).map(ge.where)
    | st.builds(ge.spatial, operators, fence_sets(), match=st.sampled_from(["any", "all"])),
    lambda parts: st.builds(invert, parts) | st.builds(and_, parts, parts) | st.builds(or_, parts, parts),
    max_leaves=3,
)
