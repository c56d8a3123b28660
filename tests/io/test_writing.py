import csv
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import geoevent_nb as ge
from geoevent_nb.io import writing
from tests.builders import at, values
from tests.builders import feed as built


def sample():
    columns = {
        "truck": ["007", "=1+1"],
        "seen": [at(0), at(1.5)],
        "load": pd.array([3, None], dtype="Int64"),
        "full": pd.array([True, None], dtype="boolean"),
        "@note": ["-2+3", 'Zoë, "B"'],
        "arrived": [at(2), at(3.000001)],
    }
    frame = gpd.GeoDataFrame(columns, geometry=[shapely.Point(10.5, 50.5), None], crs=4326)
    return ge.as_feed(frame, "GPS", track_id="truck", time="seen", received="arrived", tags={"CARGO": "load"})


def assert_same(got, expected):
    pd.testing.assert_frame_equal(got, expected)
    assert ge.definition_of(got) == ge.definition_of(expected)


def test_a_point_is_spelled_as_shapely_spells_it(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(300, 2)) * 10.0 ** np.arange(-9, 11).repeat(15)[:, None]
    points = [*shapely.points(numbers), shapely.Point(10, 50), None]
    ge.write_feed(built(geometry=points), tmp_path / "points.csv")
    written = pd.read_csv(tmp_path / "points.csv", encoding="utf-8-sig")["geometry"].fillna("").tolist()
    assert written == [each or "" for each in shapely.to_wkt(points, rounding_precision=-1)]


def test_parquet_keeps_everything(tmp_path):
    output = ge.replay(
        ge.GeoTagger(ge.datasets.campus_fences(), "outside", format="list"), sample().to_crs(25832)
    ).output
    ge.write_feed(output, tmp_path / "other name.parquet")
    assert_same(ge.read_feed(tmp_path / "other name.parquet"), output)


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "geojson"])
def test_version_1_opens(suffix):
    """These files hold `sample()` as release 0.1.0 wrote it. Never write them again."""
    feed, expected = ge.read_feed(Path(__file__).with_name(f"version_1.{suffix}")), sample()
    if suffix == "gpkg":  # Its times are to the millisecond.
        expected = expected.assign(
            **{name: expected[name].dt.floor("ms") for name in ("arrived", "received_time")}
        )
    assert {name: values(feed[name]) for name in feed} == {name: values(expected[name]) for name in expected}
    got, saved = ge.definition_of(feed), ge.definition_of(expected)
    assert (got.name, dict(got.tags), dict(got.fields)) == (saved.name, dict(saved.tags), dict(saved.fields))
    assert feed.crs == 4326


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "geojson"])
def test_a_later_version_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(writing, "FORMAT_VERSION", 99)
    ge.write_feed(sample(), path := tmp_path / f"a.{suffix}")
    with pytest.raises(ge.GeoEventError, match="Upgrade"):
        ge.read_feed(path)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv", "ndjson", "jsonl"])
def test_other_formats_keep_the_values(tmp_path, suffix):
    ge.write_feed(sample(), path := tmp_path / f"GPS.{suffix}")
    feed = ge.read_feed(path)
    for column in ("truck", "seen", "load", "@note", "geometry"):
        assert values(feed[column]) == values(sample()[column])
    assert values(feed["received_time"].dt.round("ms")) == [at(2), at(3)]


@pytest.mark.parametrize("format", ["parquet", "geopackage", "geojson", "ndjson", "json", "csv"])
def test_text_comes_back_as_it_was(tmp_path, format):
    ids = ["b", "b ", " b", "b\t", "B"]
    notes = ["one\r\ntwo", "one\ntwo", "one\rtwo", ' "three"\n', "\u2028 "]
    feed = ge.as_feed(pd.DataFrame({"id": ids, "note": notes}), track_id="id", every="1s")
    ge.write_feed(feed, path := tmp_path / f"a.{format.replace('geopackage', 'gpkg')}", format=format)
    back = ge.read_feed(path)
    assert (values(back["id"]), values(back["note"])) == (ids, notes)


def test_json_is_flat_objects(tmp_path):
    feed = sample().to_crs(25832).assign(zones=[["A", "B"], []], ratio=[0.5, float("inf")])
    ge.write_feed(feed, tmp_path / "a.ndjson")
    ge.write_feed(feed, tmp_path / "a.json", format="json")
    first, second = map(json.loads, (tmp_path / "a.ndjson").read_text(encoding="utf-8").splitlines())
    assert json.loads((tmp_path / "a.json").read_text(encoding="utf-8")) == [first, second]
    assert set(first) == set(feed.columns) and first["geometry"].startswith("SRID=25832;POINT (")
    assert [second[name] for name in ("truck", "load", "ratio", "geometry")] == ["=1+1", None, None, None]
    for name in ("a.ndjson", "a.json"):
        back = ge.read_feed(tmp_path / name)
        assert back.crs == 25832 and back.geometry.equals(feed.geometry)
        assert values(back["zones"]) == [["A", "B"], []]


@pytest.mark.parametrize("format", ["ndjson", "json"])
@pytest.mark.parametrize("rows", [1, 300])
def test_the_ships_come_back_from_json(tmp_path, format, rows):
    ships = ge.datasets.harbor().head(rows)
    ge.write_feed(ships, path := tmp_path / f"a.{format}", format=format)
    back = ge.read_feed(path, "Ships")
    assert [dict(event) for event in ge.events(back)] == [dict(event) for event in ge.events(ships)]


def test_json_is_geojson_unless_told_otherwise(tmp_path):
    ge.write_feed(sample(), path := tmp_path / "a.json")
    assert json.loads(path.read_text(encoding="utf-8"))["type"] == "FeatureCollection"


def test_no_cell_is_a_formula(tmp_path):
    ge.write_feed(sample(), path := tmp_path / "a.csv")
    cells = [cell for row in csv.reader(path.read_text(encoding="utf-8-sig").splitlines()) for cell in row]
    assert "'=1+1" in cells and not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_a_simulator_file(tmp_path):
    ge.write_feed(ge.datasets.campus(), path := tmp_path / "a.csv", format="simulator")
    feed = ge.read_feed(path)
    assert path.read_text().startswith("Campus,T1,") and ge.definition_of(feed).name == "Campus"
    assert feed.geometry.tolist() == ge.datasets.campus().geometry.tolist()
    assert feed["received_time"].equals(ge.datasets.campus()["received_time"])


def test_a_failed_write_leaves_the_old_file(tmp_path):
    ge.write_feed(sample(), path := tmp_path / "a.gpkg")
    before = path.read_bytes()
    with pytest.raises(ge.GeoEventError, match="cannot tell"):
        ge.write_feed(sample().assign(LOAD=1), path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.posix
@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "geojson", "csv", "ndjson"])
@pytest.mark.parametrize("room", [0.1, 0.9])
def test_a_full_disk_leaves_the_old_file(tmp_path, suffix, room):
    import resource

    ships = ge.datasets.harbor().head(1500)
    ge.write_feed(ships, path := tmp_path / f"a.{suffix}")
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(ge.GeoEventError, match="Make room"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(len(before) * room), limits[1]))
        try:
            ge.write_feed(ships, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before and set(tmp_path.iterdir()) - {tmp_path / "a.csvt"} == {path}


@pytest.mark.parametrize("format", ["ndjson", "json", "geojson"])
def test_groups_and_lists_are_valid_json(tmp_path, format):
    feed = sample().assign(engine=[{"rpm": 900, "oil": float("nan")}, None], loads=[[1.5, float("inf")], []])
    ge.write_feed(feed, path := tmp_path / "a.json", format=format)
    text = path.read_text(encoding="utf-8")
    assert "NaN" not in text and "Infinity" not in text and '"loads": [1.5, null]' in text
    assert ('"engine": {"rpm": 900' if format == "geojson" else '"engine.rpm": 900') in text


def test_parquet_keeps_values_of_mixed_types(tmp_path):
    feed = sample().assign(reading=[7, "off"], engine=[{"rpm": 900}, {}])
    ge.write_feed(feed, path := tmp_path / "a.parquet")
    assert_same(ge.read_feed(path), feed[ge.read_feed(path).columns])
    with pytest.raises(ge.GeoEventError, match="'reading' cannot be saved"):
        ge.write_feed(feed.assign(reading=[7, object()]), path)


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "geojson", "csv", "tsv"])
def test_a_feed_with_no_events_keeps_its_fields(tmp_path, suffix):
    nothing = ge.datasets.harbor()[:0]
    ge.write_feed(nothing, tmp_path / f"nothing.{suffix}")
    back = ge.read_feed(tmp_path / f"nothing.{suffix}")
    assert back.empty and sorted(back) == sorted(nothing)
    assert ge.definition_of(back).tags == ge.definition_of(nothing).tags


def project(path):
    """A GeoPackage of someone's own, with two layers."""
    shapes = {"fences": shapely.box(0, 0, 1, 1), "roads": shapely.LineString([(0, 0), (1, 1)])}
    for layer, shape in shapes.items():
        gpd.GeoDataFrame({"name": [layer]}, geometry=[shape], crs=4326).to_file(path, layer=layer)
    return path


@pytest.mark.parametrize("name", ["GPS", "Roads", "#1 trucks", "gpkg trucks", 'a "b"/c'])
def test_only_the_feeds_own_layer_is_replaced(tmp_path, name):
    path, feed = project(tmp_path / "p.gpkg"), ge.as_feed(sample(), name)
    ge.write_feed(feed, path)
    ge.write_feed(feed[:1], path)
    assert len(pyogrio.list_layers(path)) == 3
    assert [gpd.read_file(path, layer=each)["name"].item() for each in ("fences", "roads")] == [
        "fences",
        "roads",
    ]
    for back in (ge.read_feed(path), ge.read_feed(path, layer=name)):
        assert (len(back), ge.definition_of(back).name, set(back)) == (1, name, set(feed))


def test_two_feeds_share_a_geopackage(tmp_path):
    ge.write_feed(sample(), path := tmp_path / "p.gpkg")
    ge.write_feed(ge.as_feed(pd.DataFrame({"id": ["a"]}), "#2", every="1s"), path)
    with pytest.raises(ge.InputError, match="Choose one with layer="):
        ge.read_feed(path)
    assert [len(ge.read_feed(path, layer=name)) for name in ("GPS", "#2")] == [2, 1]


def test_a_geopackage_that_is_open_elsewhere_is_left_alone(tmp_path):
    with closing(sqlite3.connect(path := project(tmp_path / "p.gpkg"))) as other:
        other.executescript("PRAGMA journal_mode = WAL; CREATE TABLE unsaved (a TEXT)")
        with pytest.raises(ge.InputError, match="open in another program"):
            ge.write_feed(sample(), path)
    ge.write_feed(sample(), path)
    assert len(ge.read_feed(path)) == 2


@pytest.mark.parametrize(
    ("name", "format"), [("book.xlsx", "csv"), ("book.xlsx", "geopackage"), ("p.gpkg", "parquet")]
)
def test_one_table_never_takes_the_place_of_a_container(tmp_path, name, format):
    project(tmp_path / "p.gpkg")
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet2.xml", "")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ge.InputError, match="would lose all"):
        ge.write_feed(sample(), tmp_path / name, format=format)
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.posix
@pytest.mark.parametrize("suffix", ["csv", "gpkg", "parquet"])
def test_a_private_file_stays_private(tmp_path, suffix):
    (path := tmp_path / f"a.{suffix}").touch(0o600)
    ge.write_feed(sample(), path)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize(
    "texts", [["1.10", "1.1"], ["NA", "5"], ["true", "False"], ["1,5", "1e3"], ["7", "8"]]
)
def test_text_that_looks_like_something_else_comes_back_from_csv(tmp_path, texts, suffix):
    frame = pd.DataFrame({"id": "a", "version": texts, "weight": [3.0, -1e22], "ok": [True, False]})
    ge.write_feed(feed := ge.as_feed(frame, every="1s"), tmp_path / f"a.{suffix}")
    for back in (ge.read_feed(tmp_path / "a*"), ge.read_feed(tmp_path)):
        assert {name: values(back[name]) for name in back} == {name: values(feed[name]) for name in feed}
        assert dict(ge.definition_of(back).fields) == dict(ge.definition_of(feed).fields)


def test_gdal_reads_the_types_beside_a_csv(tmp_path):
    ge.write_feed(sample().assign(version=["1.10", "1.1"]), path := tmp_path / "a.csv")
    theirs = pyogrio.read_dataframe(path, read_geometry=False)
    assert (values(theirs["version"]), theirs["load"][0], theirs["seen"][0]) == (["1.10", "1.1"], 3, at(0))


def test_types_that_are_out_of_date_are_not_used(tmp_path):
    ge.write_feed(sample(), path := tmp_path / "a.csv")
    path.write_text("speed,received_time\n1.10,2024-05-01T08:00:00Z\n", encoding="utf-8")
    assert values(ge.read_feed(path)["speed"]) == [1.1]
    ge.write_feed(sample(), path, format="simulator")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("format", ["csv", "simulator"])
@pytest.mark.parametrize("text", ["x;=1+1;", "x\t=1+1", "x|@SUM(1)"])
def test_text_with_any_separator_is_quoted(tmp_path, format, text):
    ge.write_feed(sample().assign(**{text: text}), path := tmp_path / "a.csv", format=format)
    written = path.read_text(encoding="utf-8")
    assert written.count(text) == written.count(f'"{text}"') >= 2


@pytest.mark.parametrize("suffix", ["csv", "geojson", "ndjson", "gpkg"])
def test_dates_beyond_nanoseconds_are_kept(tmp_path, suffix):
    until = pd.Series(np.array(["9999-12-31", "1000-01-01T00:00:00.001"], "M8[ms]")).dt.tz_localize("UTC")
    ge.write_feed(sample().assign(until=until), path := tmp_path / f"a.{suffix}")
    assert [str(value)[:10] for value in ge.read_feed(path)["until"]] == ["9999-12-31", "1000-01-01"]


def as_geojson(shape, crs, path):
    ge.write_feed(ge.as_feed(gpd.GeoDataFrame(geometry=[shape], crs=crs), every="1s"), path)
    return shapely.geometry.shape(json.loads(path.read_bytes())["features"][0]["geometry"])


def test_geojson_is_cut_at_the_antimeridian(tmp_path):
    circle = gpd.GeoSeries([shapely.Point(180, -17)], crs=4326).to_crs(3832).buffer(50_000)[0]
    cut = as_geojson(circle, 3832, tmp_path / "a.geojson")
    assert cut.is_valid and sorted(round(part.centroid.x) for part in cut.geoms) == [-180, 180]
    assert gpd.GeoSeries([cut], crs=4326).to_crs(3832).area[0] == pytest.approx(circle.area, rel=1e-3)
    assert as_geojson(shapely.LineString([(179, 5), (-179, 5)]), 4326, tmp_path / "a.geojson").length == 2


def test_a_shape_that_truly_spans_the_map_is_not_cut(tmp_path):
    wide = gpd.GeoSeries([shapely.box(-100, 0, 100, 10)], crs=4326).to_crs(3857)[0]
    assert as_geojson(wide, 3857, tmp_path / "a.geojson").area == pytest.approx(2000)
