import pandas as pd
import pytest
from hypothesis import strategies as st
from shapely import LineString, Point

import geoevent_nb as ge
from tests.builders import at, feed, seconds_of, values
from tests.conformance import conformance, feeds

test_conformance = conformance(
    st.builds(
        ge.MotionCalculator,
        geometry_type=st.sampled_from(["point", "line"]),
        predict_as=st.sampled_from(["point", "line"]),
        mode=st.sampled_from(["on_change", "on_change", "continuous"]),
        reset_at=st.sampled_from([None, None, "08:00:20"]),
    )
)


def late_and_high(frames):
    """Times that run backwards or are null, and points with a height."""
    (frame,) = frames
    times = (frame["time"] - pd.to_timedelta(frame["n"], unit="s")).where(frame["n"] != 5)
    return [frame.assign(time=times, geometry=frame.geometry.force_3d(frame["v"].fillna(1).to_numpy()))]


test_conformance_on_late_fixes = conformance(st.builds(ge.MotionCalculator), feeds().map(late_and_high))

KM = 1 / 111.319490793  # In degrees along the equator.


def drive(seconds, kilometres, **columns):
    return feed(seconds=seconds, geometry=[Point(x * KM, 0) for x in kilometres], **columns)


def motion(events, **options):
    return ge.replay(ge.MotionCalculator(**options), events).output


@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_figures_of_a_drive_east_and_back(crs):
    output = motion(drive([0, 60, 180], [0, 1, -3]).to_crs(crs))
    expected = {
        "distance": [1, 4],
        "timespan": [60, 120],
        "speed": [60, 120],
        "heading": [90, 270],
        "minSpeed": [60, 60],
        "maxDistance": [1, 4],
        "avgTimespan": [60, 90],
        "avgSpeed": [60, 100],
        "maxAcceleration": [None, 1800],
        "avgAcceleration": [None, 1800],
        "cumulativeDistance": [1, 5],
        "cumulativeTime": [60, 180],
    }
    for field, figures in expected.items():
        assert values(output[field]) == pytest.approx(figures), field
    assert output["predictiveTime"].tolist() == [at(70), at(190)]
    assert (output["predictivePosition"].to_crs(4326).x / KM).tolist() == pytest.approx(
        [1 + 1 / 6, -3 - 1 / 3]
    )


def test_a_repeated_time_has_no_speed_and_spoils_no_extreme():
    output = motion(drive([0, 60, 60, 120], [0, 1, 2, 2]))
    assert values(output["speed"]) == pytest.approx([60, None, 0])
    assert output["maxSpeed"].tolist() == pytest.approx([60] * 3)
    assert values(output["heading"]) == [90, 90, None]
    assert values(output["predictivePosition"])[1:] == [None, Point(2 * KM, 0)]


@pytest.mark.parametrize(("unit", "z_metres"), [("kilometers", 1), ("miles", 0.3048)])
def test_heights_and_slopes(unit, z_metres):
    points = [Point(0, 0, 100), Point(KM, 0, 150), Point(KM, 0, 120), Point(2 * KM, 0)]
    output = motion(feed(geometry=points), unit=unit)
    assert values(output["height"]) == [50, -30, None]
    assert values(output["slope"]) == pytest.approx([0.05 * z_metres, None, None])
    last = output.iloc[-1]
    assert last[["minHeight", "maxHeight", "avgHeight", "cumulativeHeight"]].tolist() == [-30, 50, 10, 20]
    assert last[["minSlope", "maxSlope", "avgSlope"]].tolist() == pytest.approx([0.05 * z_metres] * 3)


def test_flat_points_have_no_heights():
    assert motion(drive([0, 60], [0, 1])).filter(regex="[hH]eight|[sS]lope").isna().all(axis=None)


def test_a_late_fix_is_dropped_and_leaves_its_track_alone():
    events = drive([0, 1, 2, 3], [0, 2, 1, 3], time=[at(0), at(120), at(60), at(180)])
    run = ge.replay(ge.MotionCalculator(), events)
    assert run.output["speed"].tolist() == pytest.approx([60, 60])
    assert run.summary()["dropped: late report"].tolist() == [1]
    assert "has a later report already" in run.explain(2)


def test_a_feeds_own_speed_is_kept_beside_it():
    output = motion(drive([0, 3600], [0, 1.852], speed=7), unit="Nautical Miles", geometry_type="line")
    assert (output["source_speed"][0], output["speed"][0]) == (7, pytest.approx(1))
    assert output.geometry[0] == LineString([(0, 0), (1.852 * KM, 0)])


def test_continuous_mode_repeats_the_latest_figures_on_the_clock():
    output = motion(drive([0, 5, 25, 30], [0, 1, 3, 4]), mode="continuous")
    assert seconds_of(output) == [10, 20, 30]
    assert output["distance"].tolist() == pytest.approx([1, 1, 2])


def test_the_daily_reset_starts_every_track_again():
    output = motion(drive([0, 10, 60, 70], [0, 1, 2, 4]), reset_at="08:01")
    assert output["cumulativeDistance"].tolist() == pytest.approx([1, 2])


def test_a_reset_time_must_be_one():
    with pytest.raises(ge.GeoEventError, match="time of day"):
        ge.MotionCalculator(reset_at="midnight")
