import geopandas as gpd
import pandas as pd
import pytest
from shapely import Point

import geoevent_nb as ge
from tests.builders import at, values


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_polls_are_sorted_and_share_one_definition():
    polls = ge.Polls(
        {
            at(20): pd.DataFrame({"ref": ["a"], "note": [None]}),
            at(10): pd.DataFrame(),
            at(0): pd.DataFrame({"ref": ["a", "b"], "big": [2**53 + 1, 1], "note": ["x", "y"]}),
        },
        "Fires",
        track_id="ref",
    )
    assert list(polls) == [at(0), at(10), at(20)]
    assert len({ge.definition_of(frame) for frame in polls.values()}) == 1
    assert values(polls.feed.big) == [2**53 + 1, 1, None]
    assert polls[at(20)].received_time.tolist() == [at(20)]
    assert polls.ends == [(at(0).value, 2), (at(10).value, 2), (at(20).value, 3)]
    assert ge.definition_of(polls.feed).name == "Fires"


def test_the_polls_time_is_the_clock_and_the_rows_own_time_stays_a_field():
    poll = ge.Polls({at(0): pd.DataFrame({"id": ["a", "b"], "time": [at(-1), at(-9)]})})[at(0)]
    assert (poll.time.tolist(), poll.received_time.tolist()) == ([at(-1), at(-9)], [at(0), at(0)])


def test_polls_in_different_crs_are_brought_to_the_first():
    place = gpd.GeoDataFrame({"id": ["a"]}, geometry=[Point(1, 0)], crs=4326)
    assert ge.Polls({at(0): place, at(1): place.to_crs(3857)}).feed.geometry.x.round(9).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("snapshots", "message"),
    [
        ({}, "one poll or more"),
        ({at(0): None}, "Leave a failed poll out"),
        ({1: pd.DataFrame()}, "A poll's time cannot be 1"),
        ({at(0): pd.DataFrame(), "2024-05-01T10:00+02:00": pd.DataFrame()}, "Two polls"),
    ],
)
def test_bad_snapshots(snapshots, message):
    with pytest.raises(ValueError, match=message):
        ge.Polls(snapshots)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("20240501T080102Z.csv", "08:01:02"),
        ("fires_2024-05-01_08-01-02.csv", "08:01:02"),
        ("2024-05-01 08.01.csv", "08:01"),
        ("v2-20240501080102250.csv", "08:01:02.25"),
        ("20240501T100102+0200.csv", "08:01:02"),
        ("20240501T030102-0500.csv", "08:01:02"),
        ("20240501-0800.csv", "08:00"),
        ("2024-05-01.csv", "00:00"),
        ("poll-1714550462.csv", "08:01:02"),
        ("1714550462250.csv", "08:01:02.25"),
    ],
)
def test_a_polls_time_is_in_its_files_name(tmp_path, name, time):
    assert list(ge.read_polls(write(tmp_path, {name: "id,n\na,1\n"}))) == [
        pd.Timestamp(f"2024-05-01T{time}Z")
    ]


def test_tz_places_a_time_that_names_no_zone(tmp_path):
    assert list(ge.read_polls(write(tmp_path, {"20240501T1000.csv": "id,n\na,1\n"}), tz="Europe/Paris")) == [
        at(0)
    ]


def test_times_stand_in_for_names(tmp_path):
    write(tmp_path, {"a.csv": "id,n\na,1\n", "b.csv": "id,n\n"})
    assert [len(poll) for poll in ge.read_polls(tmp_path / "*.csv", times=[at(0), at(1)]).values()] == [1, 0]
    with pytest.raises(ValueError, match=r"a\.csv holds no time"):
        ge.read_polls(tmp_path)
    with pytest.raises(ValueError, match="2 files and 1 times"):
        ge.read_polls(tmp_path, times=[at(0)])


def test_an_id_is_spelled_the_same_in_every_file(tmp_path):
    write(tmp_path, {"20240501.csv": "id,n\n1.10,1\n7,1\n", "20240502.csv": "id,n\n1.10,1\nA7,1\n"})
    assert ge.read_polls(tmp_path, track_id="id").feed.id.tolist() == ["1.10", "7", "1.10", "A7"]


@pytest.mark.parametrize(
    "failed",
    [
        "",
        '[{"id": "a"}, {"id": "b',
        '{"error": {"code": 500, "message": "Unable to complete operation."}}',
        '{"message": "rate limit"}',
        "{}",
        '{"status": "error", "vehicles": []}',
        '{"success": false, "vehicles": []}',
        '{"request_id": 7, "meta": {"code": 429}, "data": {"vehicles": []}}',
        '{"errors": [{"message": "timeout"}], "vehicles": [{"id": "a"}]}',
        '{"type": "FeatureCollection", "features": [], "status": "OVER_QUERY_LIMIT"}',
        '<response status="failed"><vehicles/></response>',
        '{"vehicles": [{"id": "a"}], "next": "/vehicles?page=2"}',
        '{"vehicles": [{"id": "a"}], "has_more": true}',
        '{"vehicles": [{"id": "a"}], "pageInfo": {"hasNextPage": true}}',
        '{"vehicles": [{"id": "a"}], "total": 2, "limit": 1}',
        '{"vehicles": [{"id": "a"}], "total": 2}',
        '{"features": [{"properties": {"id": "a"}}], "links": [{"rel": "next", "href": "/2"}]}',
        '<fleet nextPage="2"><bus id="a" lat="50" lon="10"/></fleet>',
        "<html><body>Bad gateway</body></html>",
        '{"features": [{"attributes": {"id": "a"}}], "exceededTransferLimit": true}',
    ],
)
def test_a_failed_or_half_read_poll_is_an_error_not_an_empty_poll(tmp_path, failed):
    write(tmp_path, {"20240501.json": '[{"id": "a"}, {"id": "b"}]', "20240502.json": failed})
    with pytest.raises(ValueError, match=r"2024-?05-?02"):
        ge.read_polls(tmp_path)


@pytest.mark.parametrize("failed", ["Bad gateway\n", "id,ti", "id,title\na,x\nb"])
def test_nor_is_a_broken_csv(tmp_path, failed):
    write(tmp_path, {"20240501.csv": "id,title\na,x\nb,y\n", "20240502.csv": failed})
    with pytest.raises(ValueError, match=r"2024-?05-?02"):
        ge.read_polls(tmp_path)


@pytest.mark.parametrize("empty", ["[]", '{"type": "FeatureCollection", "features": []}'])
def test_an_empty_poll_is_kept(tmp_path, empty):
    write(tmp_path, {"20240501.json": '[{"id": "a"}]', "20240502.json": empty})
    assert ge.replay(ge.OrphanDetector(), ge.read_polls(tmp_path)).output.to_delete.tolist() == [0, 1]


@pytest.mark.parametrize(
    "whole",
    [
        '{"status": "ok", "success": true, "error": null, "errors": [], "vehicles": [{"id": "a"}]}',
        '{"status": 0, "error": {"code": 0, "message": ""}, "vehicles": [{"id": "a"}]}',
        '{"vehicles": [{"id": "a"}], "next": null, "has_more": false, "total_count": 1, "next_update": 30}',
        '{"vehicles": [{"id": "a", "status": "error", "next": "Depot"}]}',
        '{"id": "a", "lat": 50, "lon": 10, "status": "error", "next": "Depot"}',
        '<fleet><bus id="a" lat="50" lon="10" status="error"/></fleet>',
    ],
)
def test_a_vehicles_own_fault_or_an_empty_error_fails_no_poll(tmp_path, whole):
    assert ge.read_polls(write(tmp_path, {"20240501.json": whole})).feed["id"].tolist() == ["a"]


def test_a_misspelled_option_is_refused():
    with pytest.raises(TypeError, match="Did you mean 'track_id'"):
        ge.Polls({at(0): pd.DataFrame()}, trackid="id")


def test_files_are_put_in_the_order_of_the_times_given(tmp_path):
    write(tmp_path, {"a.csv": "id\na\nb\n", "b.csv": "id\n", "c.csv": "id\nc\n"})
    polls = ge.read_polls(tmp_path, times=[at(20), at(10), at(0)])
    assert [(time, values(poll["id"])) for time, poll in polls.items()] == [
        (at(0), ["c"]),
        (at(10), []),
        (at(20), ["a", "b"]),
    ]


def test_polls_that_are_alike_are_stacked_with_one_that_differs():
    sizes = [[1, 2], [3], [4.5], [5], [6]]
    polls = ge.Polls({at(turn): pd.DataFrame({"id": "a", "size": own}) for turn, own in enumerate(sizes)})
    assert [values(poll["size"]) for poll in polls.values()] == sizes
