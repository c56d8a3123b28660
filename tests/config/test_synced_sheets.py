"""The build sheet of a service with fences from a feed."""

import pytest

import geoevent_nb as ge
from tests.builders import at, feed
from tests.config.administrator import assert_rebuilt


@pytest.fixture(scope="module")
def feeds():
    ships = ge.datasets.harbor().head(1500)[["MMSI", "VesselType", "geometry", "received_time"]]
    return [
        ge.as_feed(ships[ships["VesselType"] == kind], name) for name, kind in (("Ferries", 60), ("Tugs", 31))
    ]


def near_tugs(operator="inside", **options):
    tugs = ge.Geofences.synced(ge.Input("Tugs") | ge.BufferCreator(900), **options)
    return (
        ge.Input("Ferries")
        | ge.GeoTagger(tugs, operator)
        | ge.GeoTagger(ge.datasets.campus_fences(), field="yard")
    )


def boxes(sheet, processor):
    rows = sheet.table[sheet.table["processor"] == processor]
    return dict(zip(rows["parameter"], rows["value"], strict=True))


def test_it_has_the_output_the_rule_and_the_purge_setting(feeds):
    sheet = ge.build_sheet(near_tugs(category="Tugs", expire="5min"), *feeds)
    assert boxes(sheet, "Output")["Connector"] == "Send Features to a Stream Service"
    rule = {
        "Stream Service": "SyncedFences",
        "Category": "Tugs",
        "Name Field": "MMSI",
        "Time Extent End": "fence_end",
    }
    assert boxes(sheet, "Geofence Synchronization Rule") == rule
    assert boxes(sheet, "Server settings") == {"Remove expired geofences": "Yes"}
    assert sheet.approximate == []


@pytest.mark.parametrize(
    "options",
    [{}, {"expire": 60, "operator": "enter"}, {"expire": 90, "every": 60, "name_field": "TRACK_ID"}],
)
def test_an_administrator_rebuilds_it(options, feeds, tmp_path):
    assert ge.replay(near_tugs(**options), *feeds).output["geotags"].notna().any()
    assert not assert_rebuilt(near_tugs(**options), *feeds, folder=tmp_path).approximate


def test_a_sheet_of_changes_keeps_the_category(feeds, tmp_path):
    sheet = assert_rebuilt(near_tugs(expire=60), *feeds, folder=tmp_path, since=near_tugs())
    assert "Category" not in sheet.table["parameter"].tolist()


@pytest.mark.parametrize(("every", "end"), [(None, 97), (60, 120)])
def test_the_calculator_gives_the_moment_at_which_a_fence_goes(every, end):
    written = boxes(ge.build_sheet(near_tugs(expire=90, every=every)), "Field Calculator")
    calculator = ge.FieldCalculator(written["Expression"], "end", type=written["New Field Type"])
    assert calculator.process_batch(feed(seconds=[7]))["end"].tolist() == [at(end)]


def test_two_sets_of_synced_fences_get_a_category_each():
    tags = [ge.GeoTagger(ge.Geofences.synced(ge.Input(name)), field=name) for name in "AB"]
    table = ge.build_sheet(tags[0] | tags[1]).table
    assert sorted(table["value"][table["parameter"] == "Geofence(s)"]) == ["Geofences 2/.*", "Geofences/.*"]
