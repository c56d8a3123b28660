import pandas as pd
import pytest
from shapely import Point

import geoevent_nb as ge
from tests.builders import at, values
from tests.config.exports import FIELDS, LINES, export, recording

FIXED = {"ExistingFixedGeoEventDefinitionName": "GPS"}


def read(folder, lines, name="trucks.csv", fields=FIELDS, options=None, **settings):
    path = export(folder, inputs={"in": FIXED | settings}, definitions={"GPS": fields})
    return ge.read_config(path).read_feed(recording(folder, lines, name), **options or {})


def test_a_file_with_no_header_takes_the_definition(tmp_path):
    trucks = read(tmp_path, LINES)
    definition = ge.definition_of(trucks)
    assert definition.name == "GPS"
    assert list(definition.fields.items()) == [(field, kind) for field, (kind, *_) in FIELDS.items()]
    assert dict(definition.tags) == {
        "TRACK_ID": "id",
        "TIME_START": "seen",
        "SPEED": "speed",
        "GEOMETRY": "place",
    }
    assert values(trucks.iloc[0]) == ["007", at(0), 70.5, 3, Point(0.5, 0.5), at(0)]
    assert values(trucks["load"]) == [3, 12, None] and trucks.crs == 4326


@pytest.mark.parametrize(
    "lines",
    [
        [f"GPS,{line}" for line in LINES],
        ["id,seen,speed,load,place", *LINES],
        ["ID,Seen,SPEED,Load,Place,extra", *(f"{line},1" for line in LINES)],
        ["\ufeff" + LINES[0] + ",", "", LINES[1] + "\r", LINES[2]],
        [line.replace("2024-05-01T", "5/1/2024 ").replace("Z", " AM") for line in LINES],
        [LINES[2], LINES[0], LINES[1]],
    ],
    ids=["simulator", "header", "other header", "untidy", "month first", "out of order"],
)
def test_other_ways_to_write_it(tmp_path, lines):
    pd.testing.assert_frame_equal(read(tmp_path, lines), read(tmp_path, LINES))


@pytest.mark.parametrize("suffix", ["parquet", "geojson", "csv"])
def test_a_saved_feed(tmp_path, suffix):
    trucks = read(tmp_path, LINES)
    ge.write_feed(trucks, tmp_path / f"saved.{suffix}")
    again = ge.read_config(tmp_path / "export.xml").read_feed(tmp_path / f"saved.{suffix}")
    pd.testing.assert_frame_equal(again, trucks)


def test_the_adapters_settings(tmp_path):
    fields = {name: FIELDS[name] for name in ("id", "seen")} | dict.fromkeys("enh", ("Double",))
    trucks = read(
        tmp_path,
        ["7\t01.05.24 10:00\t111319.4908\t0\t12"],
        fields=fields | {"place": FIELDS["place"]},
        options={"tz": "Europe/Berlin"},
        AttributeSeparator=r"\t",
        CustomDateFormat="dd.MM.yy HH:mm",
        BuildGeometryFromFields="true",
        XGeometryField="e",
        YGeometryField="n",
        ZGeometryField="h",
        WKIDGeometryField=102100,
    )
    assert values(trucks["seen"]) == [at(0)] and trucks.crs == 3857
    assert trucks.geometry.name == "place" and trucks["place"][0] == Point(111319.4908, 0, 12)


def test_a_file_of_several_definitions(tmp_path):
    engine = {"vin": ("String", "TRACK_ID"), "rpm": ("Long",)}
    inputs = {"in": FIXED | {"IncomingDataContainsGeoEventDefinition": "true"}}
    config = ge.read_config(export(tmp_path, inputs=inputs, definitions={"Engine": engine}))
    path = recording(tmp_path, ["Engine,V1,900", f"GPS,{LINES[0]}", "Engine,V1,950"])
    engines = config.read_feed(path, definition="Engine", every="1s", start=at(0))
    assert values(engines["rpm"]) == [900, 950] and values(engines["received_time"]) == [at(0), at(2)]
    assert values(config.read_feed(path, definition="GPS")["id"]) == ["007"]
    with pytest.raises(ValueError, match=r"'Engine', 'GPS'\. Read each with definition="):
        config.read_feed(path)


def test_a_value_that_does_not_fit_is_null_and_is_said(tmp_path):
    with pytest.warns(ge.GeoEventWarning, match="'speed' is a Double.*'MM' in row 3"):
        trucks = read(tmp_path, [*LINES[:2], LINES[2].replace(",9,", ",MM,")])
    assert values(trucks["speed"]) == [70.5, None, None]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([LINES[0], f"{LINES[1]},9"], "too many values in row 2"),
        ([LINES[0]] * 30 + [f"{LINES[1]},9,9,9,9"], "too many values in row 31"),
        ([line.replace(",", ";") for line in LINES], "too few values"),
        ([f"GPS,{LINES[0]}", f"Vans,{LINES[1]}"], "Row 2 .* 'Vans', which is no definition"),
        (["speed,load", "1,2"], "lacks 'id', 'seen'"),
        ([f'1,2024-05-01,"{n},5",3,"1,1"' for n in range(3)], "decimal mark"),
    ],
)
def test_a_file_that_does_not_fit(tmp_path, lines, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, lines)


@pytest.mark.parametrize("kind", ["String", "Date"])
def test_with_no_time_tag_the_one_field_of_times_is_the_clock(tmp_path, kind):
    trucks = read(tmp_path, LINES[::-1], fields=FIELDS | {"seen": (kind,)})
    assert values(trucks["received_time"]) == [at(0), at(1), at(2)]
    definition = ge.definition_of(trucks)
    assert definition.fields["seen"] == kind and "TIME_START" not in definition.tags


def test_two_fields_of_times_must_be_chosen_from(tmp_path):
    fields = {"id": ("String",), "sent": ("String",), "due": ("String",), "e": ("Double",), "n": ("Double",)}
    lines, fields["place"] = ["7,2024-05-01 10:00,2024-06-01 10:00,111319.4908,0"], FIELDS["place"]
    with pytest.raises(ValueError, match="'sent', 'due' could each be the clock"):
        read(tmp_path, lines, fields=fields, options={"x": "e", "y": "n", "crs": 3857})
    options = {"time": "sent", "tz": "Europe/Berlin", "track_id": "id", "x": "e", "y": "n", "crs": "3857"}
    trucks = read(tmp_path, lines, fields=fields, options=options)
    assert values(trucks["received_time"]) == [at(0)] and trucks.crs == 3857
    assert ge.definition_of(trucks).tags == {"TRACK_ID": "id", "TIME_START": "sent", "GEOMETRY": "place"}


def test_coordinates_for_a_definition_with_no_geometry_are_not_ignored_in_silence(tmp_path):
    config = ge.read_config(export(tmp_path, definitions={"GPS": dict.fromkeys(["lon", "lat"], ("Double",))}))
    with pytest.warns(ge.GeoEventWarning, match="no field tagged GEOMETRY"):
        config.read_feed(recording(tmp_path, ["10.5,50.5"]), x="lon", y="lat", every="1s")


def test_an_input_builds_a_point_with_its_height_from_numbers_in_its_language(tmp_path):
    axes = {"XGeometryField": "x", "YGeometryField": "y", "ZGeometryField": "z"}
    text = {"AttributeSeparator": ";", "LocaleForNumberFormatter": "de_DE", "BuildGeometryFromFields": "true"}
    inputs = {"in": {"ExistingFixedGeoEventDefinitionName": "GPS", **axes, **text}}
    fields = dict.fromkeys("xyz", ("Double",)) | {"place": ("Geometry", "GEOMETRY")}
    config = ge.read_config(export(tmp_path, inputs=inputs, definitions={"GPS": fields}))
    path = recording(tmp_path, ["10,5;50,25;1.200", "10,5;50,25;1.200,5"])
    with pytest.raises(ValueError, match="decimal"):
        config.read_feed(path, every="1s")
    places = config.read_feed(path, every="1s", decimal=",").geometry
    assert [place.coords[0] for place in places] == [(10.5, 50.25, 1200), (10.5, 50.25, 1200.5)]
