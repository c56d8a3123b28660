"""A pattern that is exactly the name of a fence, and misses it."""

import ast

import geopandas as gpd
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.config.resources import Resources


def yards():
    names = ["Yard (N)", "Yard N", "In/Out", "Dock [1", "St. Ann"]
    frame = {"name": names, "category": ["Yards"] * 4 + ["Ports (EU)"]}
    return ge.Geofences(gpd.GeoDataFrame(frame, geometry=[shapely.box(0, 0, 1, 1)] * 5, crs=4326))


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [
        ("Yard (N)", "Yard (N)"),
        ("Yards/Yard (N)", "Yard (N)"),
        (".*/Yard (N)", "Yard (N)"),
        ("In/Out", "In/Out"),
        ("Dock [1", "Dock [1"),
        ("Ports (EU)/.*", "St. Ann"),
    ],
)
def test_the_error_gives_a_pattern_that_finds_it(pattern, meant):
    with pytest.raises(ge.InputError, match="misses the fences of exactly that name") as raised:
        yards().select(pattern)
    escaped = ast.literal_eval(str(raised.value).rpartition("write ")[2].rstrip("."))
    assert yards().select(escaped).frame["name"].tolist() == [meant]


def test_a_name_that_matches_itself_needs_no_escape():
    assert yards().select("St. Ann").frame["name"].tolist() == ["St. Ann"]


def test_an_exports_pattern_keeps_the_servers_meaning_and_is_reported():
    with pytest.warns(ge.GeoEventWarning, match="as the server would"):
        fences = Resources({}, yards(), {}).fences("Yards/Yard (N)")
    assert (fences.frame["name"].tolist(), fences.pattern()) == (["Yard N"], "Yards/Yard (N)")
    assert eval(fences.source(), {"ge": ge, "geofences": yards()}).frame["name"].tolist() == ["Yard N"]
