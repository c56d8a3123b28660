import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed, one_by_one, seconds_of
from tests.conformance import assert_same_frame, conformance

test_conformance = conformance(
    st.builds(
        ge.EventVolumeController,
        st.sampled_from([1, 4, 10]),
        st.integers(1, 3),
        align=st.sampled_from(["track", "clock"]),
    ),
    examples=30,
)


@pytest.mark.parametrize(
    ("options", "passing"),
    [
        ({}, [17, 77, 137]),
        ({"max_events": 2}, [17, 22, 77, 82, 137, 142]),
        ({"align": "clock"}, [17, 62, 122]),
    ],
)
def test_a_track_reporting_every_five_seconds(options, passing):
    reports = feed(seconds=range(17, 143, 5))
    assert seconds_of(ge.EventVolumeController(**options).process_batch(reports)) == passing
    assert seconds_of(ge.to_feed(one_by_one(ge.EventVolumeController(**options), reports))) == passing


@pytest.mark.parametrize("align", ["track", "clock"])
@pytest.mark.parametrize("tracks", [60, 70_000])
def test_many_tracks_of_uneven_length(align, tracks):
    random = np.random.default_rng(0)
    ids = np.concatenate([random.zipf(1.3, 2000) % 60, np.arange(tracks)])
    reports = feed(seconds=np.sort(random.integers(0, 500, len(ids))), id=random.permutation(ids))
    singly, batched = (ge.EventVolumeController(7, 2, align=align) for _ in range(2))
    halves = [batched.process_batch(reports.iloc[:1000]), batched.process_batch(reports.iloc[1000:])]
    assert_same_frame(pd.concat(halves, ignore_index=True), ge.to_feed(one_by_one(singly, reports)))
    assert_same_frame(batched.cache, singly.cache)


def test_a_track_with_many_intervals_passes_the_same_events_in_one_batch():
    ships = ge.datasets.harbor().head(600).assign(MMSI=1)
    ge.check_processor(ge.EventVolumeController(2), ships)


def test_whole_numbers_match_their_plain_spelling_only():
    reports = feed(id=pd.Series([42, 42.0, "42", "042", None], dtype=object))
    run = ge.replay(ge.EventVolumeController(), reports)
    assert run.sources("output").tolist() == [0, 3]
    assert run.summary().loc["EventVolumeController", "dropped: no track id"] == 1


def test_explains_a_drop():
    explanation = ge.replay(ge.EventVolumeController("1min"), feed(seconds=[0, 5])).explain(1)
    assert "dropped" in explanation
    assert "until 2024-05-01 08:01:00" in explanation


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": 0}, "interval must be above zero"),
        ({"interval": "60"}, "text with a unit"),
        ({"max_events": 0}, "max_events must be a whole number"),
        ({"align": "clok"}, "Did you mean 'clock'"),
        ({"intervall": 5}, "Did you mean 'interval'"),
    ],
)
def test_bad_settings_name_the_node(options, message):
    with pytest.raises(ge.GeoEventError, match=f"^emails: .*{message}"):
        ge.EventVolumeController(name="emails", **options)


def test_it_says_how_much_of_the_interval_is_used():
    run = ge.replay(ge.EventVolumeController(), feed(seconds=[0, 5]))
    interval = "1 of 1 in the interval from 2024-05-01 08:00:00 until 2024-05-01 08:01:00"
    assert f"passed: track T1 has now used {interval}" in run.explain(0)
    assert f"dropped: track T1 has already used {interval}" in run.explain(1)
