"""A catalogue of odd geometries, and shortcuts for the tests of the processors that make geometries."""

import shapely

import geoevent_nb as ge
from tests.builders import feed
from tests.conformance import feeds

ODD = (
    None,
    *shapely.from_wkt(
        [
            "POINT (1 1)",
            "POINT Z (2 3 40)",
            "POINT (0 90)",
            "POINT (181 91)",
            "POINT EMPTY",
            "MULTIPOINT (1 1, 1 1, 3 2)",
            "LINESTRING (0 1, 4 1)",
            "LINESTRING (1 1, 1 1)",
            "LINESTRING (0 0, 2 2, 2 0, 0 2)",
            "LINESTRING (179.5 0, -179.5 1)",
            "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))",
            "POLYGON ((0 0, 3 0, 3 3, 0 3, 0 0), (1 1, 2 1, 2 2, 1 1))",
            "POLYGON ((0 0, 1 0, 2 0, 0 0))",
            "POLYGON EMPTY",
            "GEOMETRYCOLLECTION (POINT (4 4), POLYGON ((0 0, 1 0, 1 1, 0 0)))",
        ]
    ),
)
odd_feeds = feeds(geometries=ODD, most=12)


def shaped(*wkts, **columns):
    return feed(geometry=list(shapely.from_wkt(wkts)), **columns)


def made(processor, wkt):
    """What a processor makes of one geometry in degrees."""
    return ge.replay(processor, shaped(wkt)).output.geometry[0]


def is_same(shape, wkt):
    return shape is None if wkt is None else shape.equals(shapely.from_wkt(wkt))
