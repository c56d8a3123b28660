"""Faults that users have reported in other trackers. Each is read from a file. Positions count from 0."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, sources, tagged
from tests.builders import one_by_one, values


@pytest.fixture
def read(tmp_path):
    def read(lon, lat=50.5, id="T1", time=None, **options):
        time = time or [f"2024-05-01T10:{minute:02}:00Z" for minute in range(len(lon))]
        pd.DataFrame({"id": id, "time": time, "lon": lon, "lat": lat}).to_csv(tmp_path / "a.csv", index=False)
        return ge.read_feed(tmp_path / "a.csv", **options)

    return read


def crossings(feed, fences=F):
    for operator in ("enter", "exit"):
        assert len(one_by_one(tagged(operator, fences), feed)) == len(sources(tagged(operator, fences), feed))
    return sources(tagged("enter", fences), feed), sources(tagged("exit", fences), feed)


def fences(**shapes):
    return gpd.GeoDataFrame({"name": list(shapes)}, geometry=list(shapes.values()), crs=4326)


def findings(feed):
    return {finding.code: finding for finding in ge.lint(tagged("enter"), feed)}


def test_antimeridian(read):
    fiji = fences(F=shapely.Polygon([(179, -17), (-179, -17), (-179, -16), (179, -16)]))
    assert crossings(read([178, 179.5, -179.5, -178, 0], -16.5), fiji) == ([1], [3])


def test_late_rows(read):
    rows = {
        "lon": [OUT, IN, OUT, IN, OUT],
        "time": [f"2024-05-01 10:0{minute}" for minute in (0, 1, 4, 2, 5)],
    }
    assert crossings(read(**rows)) == ([1], [3])
    assert crossings(read(**rows, order="file")) == ([1, 3], [2, 4])
    assert ge.profile(read(**rows)).summary["late rows sorted on reading"] == 1


def test_no_position_codes(read):
    with pytest.warns(ge.GeoEventWarning, match="line 4"):
        feed = read([OUT, IN, 181, IN], [50.5, 50.5, 91, 50.5])
    assert feed.geometry[2] is None and crossings(feed) == ([1, 3], [])
    finding = findings(feed)["null-geometry"]
    assert 3 in finding.positions and sources(finding.fixed, feed) == [1]


def test_fixes_at_zero(read):
    with pytest.warns(ge.GeoEventWarning, match=r"\(0, 0\)"):
        feed = read([OUT, IN, 0, IN], [50.5, 50.5, 0, 50.5])
    assert feed.geometry[2] == shapely.Point(0, 0)
    assert [2, "at (0, 0)"] in ge.profile(feed).problems[["position", "problem"]].values.tolist()
    assert findings(feed)["null-geometry"].positions == [3]  # The false enter that follows it.


def test_swapped_columns(read):
    with pytest.raises(ge.GeoEventError, match="swapped"):
        read([0.5, 0.5], 101.5)


def test_ids_that_look_like_numbers(read):
    ids = ["007", "7", "12E3", "12000", "NA", "9007199254740993", None]
    run = ge.replay(ge.GeoTagger(F, "enter"), read([IN] * 7, id=ids))
    assert values(run.output["id"]) == ids and len(run.cache("GeoTagger")) == 6
    assert run.summary().loc["GeoTagger", "null: no track id"] == 1


def test_clocks_go_back(read):
    feed = read(
        [OUT, IN, OUT], time=["2018-10-28T02:50+02:00", "2018-10-28T02:10+01:00", "2018-10-28T02:30+01:00"]
    )
    assert crossings(feed) == ([1], [2])
    assert feed["received_time"].dt.strftime("%H:%M").tolist() == ["00:50", "01:10", "01:30"]


def test_a_hole(read):
    ring = fences(F=shapely.box(10, 50, 11, 51) - shapely.box(10.4, 50.4, 10.6, 50.6))
    assert crossings(read([9.5, 10.2, 10.5, 10.8]), ring) == ([1, 3], [2])


def test_neighbours(read):
    pair, feed = fences(F=shapely.box(10, 50, 11, 51), G=shapely.box(11, 50, 12, 51)), read([9.5, 10.5, 11.5])
    assert [ge.replay(ge.GeoTagger(pair, each), feed).output["geotags"][2] for each in ("exit", "enter")] == [
        "F",
        "G",
    ]


def test_jitter(read):
    feed = read([9.9, 10.0001, 9.9999, 10.0001, 9.9999, 10.0001])
    assert crossings(feed) == ([1, 3, 5], [2, 4]) and list(findings(feed)) == ["boundary-flapping"]


def test_crossed_between_fixes(read):
    feed = read([9.5, 11.5])
    assert crossings(feed) == ([], []) and list(findings(feed)) == ["fence-skipped"]


def test_a_late_lookup(read, tmp_path):
    (path := tmp_path / "rota.csv").write_text(
        "id,driver,since\nT1,Ada,2024-05-01 06:00\nT1,Bo,2024-05-01 10:00\n"
    )
    enricher = ge.FieldEnricher(ge.FeatureTable(path, valid_from="since"), "id", "id", "driver")
    assert values(ge.replay(enricher, read([IN], time=["2024-05-01 09:30"])).output["driver"]) == ["Ada"]
