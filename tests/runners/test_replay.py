import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.runners.stepping.playback import Playback
from tests.builders import at, feed, seconds_of
from tests.conformance import assert_same_frame


@pytest.fixture(scope="module")
def ships():
    return ge.datasets.harbor()


def test_the_anti_pattern_loses_39_of_99_names(ships):
    counties = ge.datasets.counties()
    right = ge.GeoTagger(counties, "exit", field="county") | ge.Filter("county IS NOT NULL")
    wrong = ge.Filter(ge.spatial("exit", counties)) | ge.GeoTagger(counties, "exit", field="county")
    named, unnamed = ge.replay(right, ships), ge.replay(wrong, ships, batch_size=500)
    assert (len(named.output), len(unnamed.output), unnamed.output["county"].isna().sum()) == (99, 99, 39)
    assert named.sources("output").tolist() == unnamed.sources("output").tolist()
    first = unnamed.sources()[unnamed.output["county"].isna()][0]
    assert "county is null" in unnamed.explain(first)


def test_running_twice_gives_the_same_and_leaves_the_service_empty(ships):
    throttle = ge.EventVolumeController("10min")
    assert_same_frame(ge.replay(throttle, ships).output, ge.replay(throttle, ships).output)
    assert throttle.cache.empty


def test_any_position_can_be_reached_in_any_order(ships):
    playback = Playback(ge.EventVolumeController("10min"), [ships], studied=True)
    for position in (7000, 300, 4097, 0, 6999, len(ships)):
        run, prefix = ge.Run(playback, position), ge.replay(playback.service, ships.iloc[:position])
        assert_same_frame(run.output, prefix.output)
        assert_same_frame(run.cache("EventVolumeController"), prefix.cache("EventVolumeController"))
        assert_same_frame(run.summary(), prefix.summary())


def test_outputs_and_inputs_share_no_memory():
    given = feed(speed=[1.0, 9.0])
    run = ge.replay(ge.Service({"a": ge.Input(), "b": ge.Input(), "fast": ge.Filter("speed > 5")}), given)
    run["a"].loc[0, "speed"] = 100
    assert (given["speed"][0], run["b"]["speed"][0]) == (1, 1)
    given.loc[0, "speed"] = 50
    assert "Filter: dropped" in run.explain(0)


def test_feeds_are_merged_by_clock_with_ties_in_the_order_given():
    run = ge.replay(
        ge.Service({"a": ge.Input("A"), "b": ge.Input("B")}),
        feed("B", seconds=[1, 2]),
        feed("A", seconds=[0, 1]),
    )
    assert (run.sources("a").tolist(), run.sources("b").tolist()) == ([0, 2], [1, 3])
    with pytest.raises(ValueError, match="several outputs: 'a', 'b'"):
        _ = run.output
    with pytest.raises(KeyError, match="no output 'c'"):
        run["c"]
    with pytest.raises(ValueError, match="this run has 4"):
        run.explain(4)


def test_an_input_that_no_feed_reaches():
    with pytest.raises(
        ValueError, match=r"Input: no feed named 'GPS'.*Did you mean 'gps'.*feeds given are 'gps'"
    ):
        ge.replay(ge.Input("GPS"), feed("gps", seconds=[0]))


def test_a_misspelled_field_is_found_even_if_no_event_gets_there():
    with pytest.raises(ValueError, match=r"Filter_2: .*Did you mean 'speed'"):
        ge.replay(ge.Filter("speed > 5") | ge.Filter("sped > 5"), feed(speed=[1]))


def test_two_days_of_one_feed_under_two_names_get_a_warning():
    service = ge.EveryNth(2) | ge.FieldReducer(remove="n", definition="One")
    with pytest.warns(ge.GeoEventWarning, match="'monday' and 'tuesday'.*share 1 track ids"):
        ge.replay(service, feed("monday", n=[1]), feed("tuesday", seconds=[9], n=[1]))


def test_a_long_replay_shows_progress(monkeypatch):
    import tqdm.auto

    steps = []
    monkeypatch.setattr("geoevent_nb.runners.progress._SECONDS_UNSEEN", 0)
    monkeypatch.setattr(tqdm.auto.tqdm, "update", lambda self, count: steps.append(count))
    ge.replay(ge.Input(), feed(n=np.arange(25)), batch_size=10)
    assert steps == [10, 10, 5]


def test_markup_in_names_stays_text():
    html = ge.replay(ge.Service({"<b>": ge.Input(name="<i>")}), feed(seconds=[0]))._repr_html_()
    assert "<b>" not in html
    assert "&lt;i&gt;" in html


@pytest.mark.parametrize("given", ["feed.csv", [pd.DataFrame()], None])
def test_what_is_not_a_feed(given):
    with pytest.raises(ValueError, match="read_feed"):
        ge.replay(ge.Input(), given)


def test_an_output_of_two_definitions_is_read_one_at_a_time():
    run = ge.replay(ge.Input(), feed("A", seconds=[0, 2]), feed("B", seconds=[1], speed=[5]))
    with pytest.raises(ValueError, match=r"run\['output', 'A'\].*Input\('A'\).*FieldMapper"):
        _ = run.output
    assert (run["output", "B"]["speed"].tolist(), run.sources(("output", "A")).tolist()) == ([5], [0, 2])
    assert repr(run) == "<Run of 3 events; output: 3 rows>"


@pytest.mark.parametrize("until", ["1min", 60, pd.Timedelta("1min"), at(70), "2024-05-01T08:01:10Z", "PT1M"])
@pytest.mark.parametrize("batch_size", [None, 1])
def test_until_runs_the_timers_on(until, batch_size):
    detector, van = ge.TrackGapDetector(30, check_every=10), feed(seconds=[0, 10])
    assert ge.replay(detector, van).output.empty
    run = ge.replay(detector, van, until=until, batch_size=batch_size)
    by_hand = ge.TrackGapDetector(30, check_every=10)
    by_hand.process_batch(van)
    assert (
        seconds_of(run.output)
        == [(each.received_time - at(0)).seconds for each in by_hand.advance(at(70))]
        != []
    )
    assert run.sources().tolist() == [1] and "gap" in run.explain(1)


@pytest.mark.parametrize(
    ("until", "message"),
    [(at(5), "the last event is later"), ("soon", "takes a moment"), (-1, "zero or more")],
)
def test_a_bad_until(until, message):
    with pytest.raises(ge.GeoEventError, match=message):
        ge.replay(ge.NoOperation(), feed(seconds=[0, 10]), until=until)
