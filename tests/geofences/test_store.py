import copy
import datetime as dt
import pickle

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.builders import at, one_by_one, values
from tests.geofences.samples import IN, F, along, frame_of

G = shapely.box(11, 50, 12, 51)


def two(**columns):
    return gpd.GeoDataFrame(columns, geometry=[F, G], crs=4326)


def tags(fences, operator, track):
    batched = values(ge.GeoTagger(fences, operator).process_batch(track)["geotags"])
    assert [event["geotags"] for event in one_by_one(ge.GeoTagger(fences, operator), track)] == batched
    return batched


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"NAME": ["a", " b "], "state_name": ["x", "y"]}, ["a", "b"]),
        ({"limit_name": ["a", "b"], "note": ["x", "y"]}, ["a", "b"]),
        ({"zoneName": ["a", "b"], "filename": ["x", "y"]}, ["a", "b"]),
        ({"yard": ["a", "b"], "area": [1.5, 2.5]}, ["a", "b"]),
        ({"Name": [None, ""], "description": ["a", "b"]}, ["a", "b"]),
        ({"name": [7.0, None]}, ["7", "2"]),
        ({"name": ["2", None]}, ["2", "#2"]),
        ({"area": [1.5, 2.5]}, ["1", "2"]),
        ({}, ["1", "2"]),
    ],
)
def test_which_column_names_the_fences(columns, names):
    assert ge.Geofences(two(**columns)).frame["name"].tolist() == names


def test_an_index_of_names_counts_as_a_column():
    assert ge.Geofences(two(name=["a", "b"]).set_index("name")).frame["name"].tolist() == ["a", "b"]


def test_a_doubtful_name_column_is_never_guessed():
    with pytest.raises(ValueError, match="'county_name', 'state_name' could each name"):
        ge.Geofences(two(county_name=["a", "b"], state_name=["x", "y"]))
    with pytest.warns(ge.GeoEventWarning, match="numbered.*'owner', 'use'"):
        assert ge.Geofences(two(owner=["a", "b"], use=["x", "y"])).frame["name"].tolist() == ["1", "2"]


def test_the_frame_keeps_other_columns_and_can_be_read_back():
    source = two(name=["a", "b"], code=[1, 2], kind=["Yards", None]).rename_geometry("SHAPE")
    frame = ge.Geofences(source, name_field="CODE", category_field="kind", category="Other").frame
    assert frame.drop(columns="geometry").to_dict("list") == {
        "category": ["Yards", "Other"],
        "name": ["1", "2"],
        "source_name": ["a", "b"],
        "code": [1, 2],
        "kind": ["Yards", None]
        if frame["kind"].dtype == object
        else ["Yards", pytest.approx(float("nan"), nan_ok=True)],
    }
    pd.testing.assert_frame_equal(ge.Geofences(frame).frame, frame)


def test_rows_that_share_a_category_and_a_name_are_one_fence():
    assert tags(two(name=["a", "a"]), "enter", along(9.5, 10.5, 11.5)) == [None, "a", None]
    assert len(ge.Geofences(two(name=["a", "a"], category=["x", "y"]))) == 2


def test_an_invalid_polygon_is_repaired_and_heights_are_ignored():
    bow_tie = shapely.Polygon([(10, 50, 5), (11, 51, 5), (11, 50, 9), (10, 51, 9)])
    source = frame_of(tie=bow_tie)
    with pytest.warns(ge.GeoEventWarning, match="repaired 1 invalid.*'tie'.*Self-intersection"):
        fences = ge.Geofences(source)
    assert tags(fences, "inside", along(10.1, 10.9, 11.5)) == ["tie", "tie", None]
    assert not fences.frame.has_z.any()
    assert source.geometry[0] is bow_tie


def test_rows_with_no_geometry_are_left_out_with_a_warning():
    with pytest.warns(ge.GeoEventWarning, match="left out 2 rows with no geometry: 'a', 'c'"):
        assert len(ge.Geofences(frame_of(a=None, b=F, c=shapely.Polygon()))) == 1


@pytest.mark.parametrize("crs", [3857, 32632, "OGC:CRS84"])
def test_fences_and_events_may_differ_in_crs(crs):
    track = along(9.5, 10.5, None, 10.5, 11.5)
    expected = [None, "F", None, "F", None]
    assert tags(frame_of(F=F).to_crs(crs), "enter", track) == expected
    assert tags(frame_of(F=F), "enter", track.to_crs(crs)) == expected
    assert (
        tags(
            frame_of(F=F).to_crs(crs),
            "within",
            track.set_geometry([None, IN.buffer(0.1), None, IN, None], crs=4326),
        )
        == expected
    )


def test_a_track_may_change_crs_between_calls():
    track, tagger = along(10.5, 10.5, 9.5, 9.5, id=["a", "b", "a", "b"]), ge.GeoTagger(frame_of(F=F), "exit")
    tagger.process_batch(track.iloc[:1].to_crs(3857))
    tagger.process_batch(track.iloc[1:2])
    assert tagger.cache["inside"].tolist() == ["F", "F"]
    assert values(tagger.process_batch(track.iloc[2:])["geotags"]) == ["F", "F"]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        ("yards.geojson", {}, "read_geofences"),
        (pd.DataFrame({"name": ["a"]}), {}, "GeoDataFrame"),
        (frame_of(), {}, "no fences"),
        (
            frame_of(None, a=shapely.box(5e5, 5e6, 6e5, 6e6)),
            {},
            "'a' are not longitude and latitude.*set_crs",
        ),
        (two(), {"name_field": "label"}, "name_field='label' is not a column"),
        (two(), {"max_tracks": 0}, "max_tracks"),
        (two(), {"first_event_triggers_exit": "No"}, "True or False"),
        (two(opens=[1, 2]), {"start_field": "opens"}, "datetimes or ISO"),
        (two(opens=["01/02/2024", None]), {"start_field": "opens"}, "datetimes or ISO"),
        (two(active_from=[at(5)] * 2, active_until=[at(1), None]), {}, "'1' ends before it starts"),
        (two(name=["a", "a"], active_from=[at(1), at(2)]), {}, "'a' has rows whose time extents overlap"),
    ],
)
def test_bad_fences_are_refused(frame, options, message):
    with pytest.raises(ge.GeoEventError, match=message):
        ge.Geofences(frame, **options)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("Yards/.*", ["N/E"]),
        (".*/.*", ["N/E", "S"]),
        ("Yards|Ports/S", ["S"]),
        ("Yards/N/E", ["N/E"]),
        ("S", ["S"]),
    ],
)
def test_select(pattern, names):
    fences = ge.Geofences(two(name=["N/E", "S"], category=["Yards", "Ports"]), max_tracks=5).select(pattern)
    assert fences.frame["name"].tolist() == names
    assert fences.max_tracks == 5


@pytest.mark.parametrize(
    ("pattern", "message"), [("Yard/.*", "selects no.*'Yards/1'"), ("Yards/*", r"written \.\*")]
)
def test_a_pattern_must_select_something(pattern, message):
    with pytest.raises(ValueError, match=message):
        ge.Geofences(two(), category="Yards").select(pattern)


def test_copies_share_the_index_and_pickles_keep_everything():
    fences = ge.Geofences(two(name=["F", "G"]), first_event_triggers_exit=True)
    fences.replace(frame_of(F=G), at=at(1))
    fences.indexes()[0].build_grid(16)
    assert copy.deepcopy(fences) is fences
    assert fences.with_settings(max_tracks=3).indexes() == fences.indexes()
    assert tags(pickle.loads(pickle.dumps(fences.select("F"))), "exit", along(11.5, 10.5)) == ["F", "F"]


def test_names_stay_text_in_a_notebook():
    assert "&lt;b&gt;" in ge.Geofences(two(name=["<b>", "c"]))._repr_html_()


def test_a_fence_matches_from_its_start_until_just_before_its_end():
    frame = two(name=["F", "G"], opens=["2024-05-01T08:00:01Z", None], closes=[at(3), None])
    fences = ge.Geofences(frame, start_field="opens", end_field="closes")
    parked = along(*[10.5] * 4)
    assert tags(fences, "inside", parked) == [None, "F", "F", None]
    assert tags(fences, "outside", along(*[9.5] * 4)) == ["G", "F,G", "F,G", "G"]
    assert tags(fences, "enter", parked) == tags(fences, "exit", parked) == [None] * 4
    assert fences.at(at(3))["name"].tolist() == ["G"]


def test_one_name_may_have_several_time_extents():
    frame = two(
        name=["a", "a"],
        active_from=[None, "2024-05-01T08:00:01Z"],
        active_until=["2024-05-01T08:00:01Z", "9999-12-31"],
    )
    assert tags(frame, "inside", along(10.5, 10.5, 11.5)) == ["a", None, "a"]


@pytest.mark.parametrize(
    ("since", "until"),
    [
        (["0001-01-01", ""], ["9999-12-31T23:59:59Z", None]),
        ([dt.datetime.min, at(0)], [dt.datetime.max, None]),
        ([dt.date(1753, 1, 1), None], [dt.date.max, dt.date(2024, 5, 2)]),
        ([float("nan")] * 2, pd.Series(["9999-12-31", "NaT"]).to_numpy("M8[s]")),
        (["2024-05-01T10:00+02:00", "2024-05-01 08:00"], pd.array([None, None], "string")),
    ],
)
def test_time_extents_as_databases_write_them(since, until):
    frame = two(name=["F", "G"], active_from=since, active_until=until)
    assert tags(frame, "inside", along(10.5, 11.5)) == ["F", "G"]


@pytest.mark.parametrize(
    "node",
    [
        lambda fences: ge.GeoTagger(fences.select(".*"), "exit"),
        lambda fences: ge.Filter(~ge.spatial("exit", fences)),
        lambda fences: ge.Choice({"left": ge.spatial("exit", fences)}),
        lambda fences: ge.IncidentDetector(ge.spatial("exit", fences)),
    ],
)
def test_a_run_keeps_the_fences_and_the_schedule_that_it_began_with(node):
    fences, track = ge.Geofences(frame_of(old=F)), along(10.5, 9.5, 10.5, 9.5)
    fences.replace(frame_of(new=F), at=at(2))
    service = node(fences)
    run = ge.replay(service, track)
    fences.replace(frame_of(later=F))
    assert "it left new" in str(run.explain(3))
    assert "it left old" in str(run.explain(1))
    assert "it left later" in str(ge.replay(service, track).explain(1))


def test_a_scheduled_replacement_compares_the_previous_location_with_the_new_fences():
    fences = ge.Geofences(frame_of(old=F, other=G))
    chosen = fences.select("old|new")
    fences.replace(frame_of(new=F, other=G), at=at(1))
    track = along(10.5, 10.5, 11.5)
    assert tags(chosen, "inside", track) == ["old", "new", None]
    assert tags(chosen, "enter", track) == ["old", None, None]
    assert tags(chosen, "exit", track) == [None, None, "new"]


def test_a_replacement_reaches_a_running_service():
    fences, track = ge.Geofences(frame_of(old=F)), along(10.5, 9.5)
    chain = ge.GeoTagger(fences, "exit") | ge.Filter("geotags IS NOT NULL")
    chain.process_batch(track.iloc[:1])
    with pytest.raises(ValueError, match="GeoDataFrame"):
        fences.replace(None)
    fences.replace(frame_of(new=F))
    assert chain.process_batch(track.iloc[1:])["geotags"].tolist() == ["new"]
    with pytest.raises(ValueError, match="selection cannot be replaced"):
        fences.select("new").replace(frame_of(a=F))


def test_fences_that_change_with_time_need_a_clock():
    fences = ge.Geofences(frame_of(F=F))
    tagger = ge.GeoTagger(fences)
    fences.replace(frame_of(G=G), at=at(1))
    with pytest.raises(ValueError, match="clock"):
        tagger.process({"id": "a", "geometry": IN})
