import hashlib
import uuid

import geopandas as gpd
import numpy as np
import pytest
from hypothesis import strategies as st
from shapely import LineString, MultiPoint, Point, box

import geoevent_nb as ge
from tests.builders import at, feed, one_by_one, seconds_of, values
from tests.conformance import assert_same_frame, conformance, feeds

YARD = ge.Geofences(gpd.GeoDataFrame({"name": ["Yard"]}, geometry=[box(0.5, -1, 2.5, 3)], crs=4326))
CONDITIONS = [
    ("n > 1", None),
    ("v > 0", "n > 2"),
    (ge.spatial("inside", YARD), None),
    (ge.spatial("enter", YARD), ge.spatial("exit", YARD)),
    (ge.spatial("enter", ge.Geofences(YARD, max_tracks=2)), "n = 0"),
]

test_conformance = conformance(
    st.builds(
        lambda conditions, **options: ge.IncidentDetector(*conditions, **options),
        st.sampled_from(CONDITIONS),
        expiry=st.sampled_from([2, 7, None]),
        incident_type=st.sampled_from(["cumulative", "cumulative", "point_in_time"]),
        geometry_type=st.sampled_from(["point", "multipoint", "polyline"]),
    ),
    examples=25,
)
test_conformance_with_source_fields = conformance(
    st.builds(ge.IncidentDetector, st.just("n > 0"), expiry=st.just(4), keep_fields=st.just(True)),
    feeds(),
)

DRIVE = feed(
    "GPS", seconds=[0, 10, 20, 30, 40], speed=[50, 70, 80, 60, 90], geometry=[Point(x, 0) for x in range(5)]
)


def incidents(*conditions, events=DRIVE, **options):
    return ge.replay(ge.IncidentDetector(*conditions, **options), events).output


def test_an_id_is_worked_out_only_for_the_records_that_are_sent_with_it(monkeypatch):
    hashed, detector = [], ge.IncidentDetector("speed > 65")
    whole = ge.replay(detector, DRIVE.head(4)).output
    monkeypatch.setattr(
        "geoevent_nb.processors.incident_detector.incidents.sha1",
        lambda text, **options: hashed.append(text) or hashlib.sha1(text, **options),
    )
    assert len(ge.replay(detector | ge.FieldMapper({"status": "status"}), DRIVE.head(4)).output) == 3
    assert hashed == []
    ended = ge.replay(detector | ge.Filter("status = 'Ended'"), DRIVE.head(4)).output
    assert_same_frame(ended, whole[2:].reset_index(drop=True))
    assert len(hashed) == 1


def test_an_incident_starts_goes_on_and_ends_where_the_condition_last_held():
    output = incidents("speed > 65", incident_name="Speeding", alert_type="urgent")
    assert output["status"].tolist() == ["Started", "Ongoing", "Ended", "Started"]
    assert output["duration"].tolist() == [0, 10_000, 20_000, 0]
    assert output.geometry.x.tolist() == [1, 2, 2, 4]
    assert output["id"].factorize()[0].tolist() == [0, 0, 0, 1]
    ended = dict(list(ge.events(output))[2])
    assert uuid.UUID(ended.pop("id")).version == 5
    assert list(ended.items()) == [
        ("name", "Speeding"),
        ("type", "Cumulative"),
        ("status", "Ended"),
        ("alertType", "Urgent"),
        ("openCondition", "speed > 65"),
        ("closeCondition", "NOT (speed > 65)"),
        ("description", "Ended at 2024-05-01 08:00:30 UTC, after 20 seconds."),
        ("timestamp", at(30)),
        ("definitionName", "GPS"),
        ("definitionOwner", None),
        ("trackId", "T1"),
        ("geometry", Point(2, 0)),
        ("duration", 20_000),
        ("dismissed", False),
        ("assignedTo", None),
        ("note", None),
    ]


def test_a_closing_condition_of_its_own_keeps_it_open_in_between():
    assert incidents("speed > 65", "speed < 55")["status"].tolist() == [
        "Started",
        "Ongoing",
        "Ongoing",
        "Ongoing",
    ]


def test_enter_opens_and_exit_closes():
    output = incidents(ge.spatial("enter", YARD), ge.spatial("exit", YARD))
    assert list(zip(seconds_of(output), output["status"], strict=True)) == [
        (10, "Started"),
        (20, "Ongoing"),
        (30, "Ended"),
    ]


@pytest.mark.parametrize(("close", "status"), [(None, "Ended"), ("NOT (speed > 65)", "Ongoing")])
def test_a_null_ends_an_incident_only_if_it_has_no_closing_condition(close, status):
    assert incidents("speed > 65", close, events=feed(speed=[70, None]))["status"].tolist() == [
        "Started",
        status,
    ]


def test_silence_ends_it_at_the_expiry_before_an_event_of_that_moment():
    run = ge.replay(ge.IncidentDetector("speed > 65"), feed(seconds=[0, 299, 599], speed=70))
    assert seconds_of(run.output) == [0, 299, 599, 599]
    assert run.output["status"].tolist() == ["Started", "Ongoing", "Ended", "Started"]
    assert "which is the expiry" in run.explain(2)
    assert run.cache("IncidentDetector")["started"].tolist() == [at(599)]


def test_each_point_in_time_incident_is_whole():
    output = incidents("speed > 65", incident_type="PointInTime")
    assert (set(output["status"]), set(output["duration"]), output["id"].nunique()) == ({"Ended"}, {0}, 3)
    assert output.geometry.x.tolist() == [1, 2, 4]


@pytest.mark.parametrize(("kind", "shape"), [("multipoint", MultiPoint), ("Polyline", LineString)])
def test_its_geometry_can_gather_the_positions(kind, shape):
    assert incidents("speed > 65", geometry_type=kind).geometry[2] == shape([(1, 0), (2, 0)])


@pytest.mark.parametrize("crs", [4326, 3857])
def test_a_polyline_is_cut_at_the_antimeridian(crs):
    crossing = feed(speed=70, seconds=range(3), geometry=[Point(x, 10) for x in (178, 179, -179)]).to_crs(crs)
    detector = ge.IncidentDetector("speed > 65", geometry_type="polyline")
    for output in (ge.replay(detector, crossing).output, ge.to_feed(one_by_one(detector, crossing))):
        lines = output.geometry.to_crs(4326)
        assert [line.length for line in lines] == pytest.approx([0, 1, 3])
        assert lines[2].geom_type == "MultiLineString"


@pytest.mark.parametrize("kind", ["multipoint", "polyline"])
def test_records_that_would_fill_the_memory_are_refused(kind):
    moored = feed(speed=70, seconds=range(7100), geometry=[Point(0, 0)] * 7100)
    detector = ge.IncidentDetector("speed > 65", geometry_type=kind)
    with pytest.raises(ValueError, match=r"25,208,550 locations.*geometry_type=\"point\""):
        detector.process_batch(moored)
    assert detector.cache.empty


def test_a_batch_large_enough_for_two_threads_gives_what_small_ones_do():
    many = feed(id=np.arange(60_000) % 7, speed=np.arange(60_000) % 50 + 60)
    whole, cut = (
        ge.replay(ge.IncidentDetector("speed > 65"), many, batch_size=size) for size in (None, 9000)
    )
    assert len(whole.output) > 50_000
    assert_same_frame(whole.output, cut.output)


def test_ids_are_those_of_earlier_releases():
    assert incidents("speed > 65")["id"].unique().tolist() == [
        "26026df9-b34a-5784-a4f8-0ef895da1437",
        "960bccf6-9b12-5702-b258-2bb0fe566645",
    ]


def test_ids_differ_within_an_instant_and_do_not_depend_on_other_tracks():
    both = feed(seconds=[0] * 5, id=["a", "b", "a", "a", "b"], speed=[70, 70, 0, 70, 70])
    together = incidents("speed > 65", events=both)
    alone = incidents("speed > 65", events=both[both["id"] == "a"])
    assert together["id"].nunique() == 3
    assert together.loc[together["trackId"] == "a", "id"].tolist() == alone["id"].tolist()
    assert set(incidents("speed > 66", events=both)["id"]).isdisjoint(together["id"])


def test_kept_fields_give_way_to_the_incidents_own():
    output = incidents("speed > 65", keep_fields=True)
    assert list(output.columns[:4]) == ["source_id", "speed", "source_geometry", "id"]
    assert values(output["speed"]) == [70, 80, 60, 90]
    assert dict(ge.definition_of(output).tags) == {
        "TRACK_ID": "trackId",
        "GEOMETRY": "geometry",
        "TIME_START": "timestamp",
    }


def test_it_says_why_nothing_opened():
    words = ge.replay(ge.IncidentDetector("speed > 65"), DRIVE).explain(0)
    assert "opened no incident for track T1: speed > 65 is false (speed is 50)" in words
