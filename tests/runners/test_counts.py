import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from tests.builders import feed

HOUR = 3600
# From 08:30 to 09:30, and from 11:00 to 11:15.
SECONDS = [*range(1800, 5401, 60), *range(3 * HOUR, 3 * HOUR + 901, 60)]
PAUSED = feed(seconds=SECONDS, speed=[70 if second % 1800 == 0 else 0 for second in SECONDS])


def test_an_hour_has_its_outputs_and_the_share_of_it_that_was_recorded():
    run = ge.replay(ge.Service({"fast": ge.Filter("speed > 65"), "none": ge.Filter("speed < 0")}), PAUSED)
    hours = run.counts("hour")
    assert hours.index.hour.tolist() == [8, 9, 10, 11]
    assert hours.to_dict("list") == {
        "fast": [1, 2, 0, 1],
        "none": [0] * 4,
        "hours_covered": [0.5, 0.5, 0, 0.25],
    }
    assert run.counts().values.tolist() == [[4, 0, ge.profile(PAUSED).summary["hours covered"]]]
    bars = [[bar.get_height() for bar in axes.patches] for axes in run.plot("hour").axes]
    assert bars == hours.T.values.tolist()


def test_periods_follow_a_zones_clocks():
    times = pd.date_range("2024-10-26 22:00", "2024-10-28 00:00", freq="5min")
    run = ge.replay(ge.NoOperation(), ge.as_feed(pd.DataFrame({"id": "a", "time": times})))
    assert run.counts(tz="Europe/Berlin").values.tolist() == [[300, 25], [13, 1]]
    assert run.counts("hour", tz="Asia/Kolkata")["hours_covered"].tolist() == [0.5, *[1] * 25, 0.5]


def test_a_timers_output_after_the_feed_is_counted_where_nothing_is_covered():
    run = ge.replay(ge.TrackGapDetector("2h"), feed(seconds=[0, 60]), until="3h")
    assert np.array_equal(run.counts("hour").values, [[0, 0.017], [0, 0], [1, 0]])


def test_an_output_of_two_definitions_is_counted_whole_and_no_events_give_no_rows():
    run = ge.replay(ge.NoOperation(), feed("A", seconds=[0, 5]), feed("B", seconds=[3], more=[1]))
    assert run.counts()["output"].tolist() == [3]
    empty = ge.replay(ge.NoOperation(), PAUSED.iloc[:0])
    assert empty.counts().empty and empty.plot().axes
    with pytest.raises(ge.InputError, match="hour"):
        run.counts("week")
