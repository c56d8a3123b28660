import pandas as pd
import pytest
from hypothesis import strategies as st
from shapely import Point

import geoevent_nb as ge
from tests.builders import START, at, feed, one_by_one, seconds_of
from tests.conformance import conformance

detectors = st.builds(
    ge.TrackGapDetector,
    st.sampled_from([1, 3, 8]),
    check_every=st.sampled_from([1, 2, 5]),
    mode=st.sampled_from(["on_change", "continuous"]),
    forget_after=st.sampled_from([None, 1, 9]),
)
test_conformance = conformance(detectors, examples=30)
test_conformance_behind_a_filter_and_another_timer = conformance(
    detectors.map(
        lambda gaps: ge.Filter("n > 0") | ge.TrackGapDetector(2, check_every=1, name="first") | gaps
    )
)

# a is silent from second 10 to 700, and b reports throughout.
TRUCKS = feed(
    seconds=[10, 20, 250, 500, 700],
    id=["a", "b", "b", "b", "a"],
    geometry=[Point(x, 0) for x in range(5)],
)


def story(output):
    return list(zip(seconds_of(output), output["trackId"], output["gap"], strict=True))


def test_on_change_reports_the_gap_at_a_check_and_its_end_at_the_return():
    output = ge.replay(ge.TrackGapDetector(), TRUCKS).output
    assert story(output) == [(360, "a", True), (700, "a", False)]
    assert list(output.columns) == ["trackId", "gap", "lastReceived", "geometry", "received_time"]
    assert output["lastReceived"].tolist() == [at(10), at(10)]
    assert output.geometry.tolist() == [Point(0, 0), Point(4, 0)]
    assert output.crs == "EPSG:4326"
    assert ge.definition_of(output).name == "TrackGap"


def test_continuous_reports_at_every_check():
    output = ge.replay(ge.TrackGapDetector(mode="Continuous"), TRUCKS).output
    assert story(output) == [(360, "a", True), (480, "a", True), (600, "a", True)]


@pytest.mark.parametrize(("second", "found"), [(60, 360), (61, 480)])
def test_a_silence_of_exactly_the_gap_counts(second, found):
    gaps = ge.TrackGapDetector()
    gaps.process_batch(feed(seconds=[second]))
    assert [event.received_time for event in gaps.advance(at(9999))] == [at(found)]


def test_the_clock_passes_a_filter_that_drops_the_event():
    run = ge.replay(ge.Filter("id = 'a'") | ge.TrackGapDetector(), TRUCKS.head(4))
    assert story(run.output) == [(360, "a", True)]
    assert "has sent nothing for 350 s" in run.explain(3)


def test_tracks_found_at_one_check_come_by_track_then_definition():
    gaps = ge.TrackGapDetector()
    first, second = (
        feed("A", id=["z", "b"], geometry=[Point(1, 1)] * 2),
        feed("B", id=["b", "a"], geometry=[Point(2, 2)] * 2),
    )
    gaps.process_batch(second, first)
    assert [(e.track_id, e.geometry.x) for e in gaps.advance(at(360))] == [
        ("a", 2),
        ("b", 1),
        ("b", 2),
        ("z", 1),
    ]


def test_silent_tracks_pile_up_unless_they_are_forgotten():
    visitors = feed(seconds=range(0, 20_000, 10), id=range(2000))
    kept, forgotten = (
        ge.replay(ge.TrackGapDetector(forget_after=after), visitors) for after in (None, "10min")
    )
    assert len(kept.cache("TrackGapDetector")) == 2000
    assert len(forgotten.cache("TrackGapDetector")) == 67
    pd.testing.assert_frame_equal(kept.output, forgotten.output)


def test_a_forgotten_track_is_reported_first_and_comes_back_as_a_new_one():
    assert story(ge.replay(ge.TrackGapDetector(forget_after=1), TRUCKS).output) == [(360, "a", True)]


def test_feeds_in_different_crs_keep_their_own():
    gaps = ge.TrackGapDetector()
    gaps.process_batch(feed("A", geometry=[Point(1, 0)]), feed("B", geometry=[Point(1, 0)]).to_crs(3857))
    assert gaps.cache.geometry.x.tolist() == pytest.approx([1, 1])
    assert [event.definition.fields["geometry"].crs.to_epsg() for event in gaps.advance(at(360))] == [
        4326,
        3857,
    ]


def test_a_century_of_idle_checks_costs_nothing():
    gaps = ge.TrackGapDetector(1, check_every="1ms")
    gaps.process_batch(TRUCKS.head(1))
    assert len(gaps.advance("2124-01-01")) == 1


@pytest.mark.parametrize("play", [one_by_one, ge.TrackGapDetector.process_batch])
def test_a_wrong_year_in_continuous_mode_is_refused(play):
    with pytest.raises(ge.GeoEventError, match="such as 1970"):
        play(ge.TrackGapDetector(mode="continuous"), feed(seconds=[-START.timestamp(), 0]))


def test_the_sheet_is_in_seconds_and_warns_of_forgetting():
    sheet = ge.TrackGapDetector("10min", forget_after="1h").sheet()
    assert sheet.parameters["Gap Duration (seconds)"] == "600"
    assert "forget_after" in sheet.cannot[0]
