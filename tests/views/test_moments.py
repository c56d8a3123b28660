"""What a timer or a poll does is a moment of its own, about the track that it concerns."""

import pandas as pd
import pytest

import geoevent_nb as ge
from tests import pitfalls
from tests.builders import at, feed
from tests.processors.test_user import Quiet
from tests.widgets.screens import act, drawn, marks, moment, row, side, targets, why

# Track a falls silent while b goes on.
FADING = feed(id=list("abbbb"), n=[9, 0, 0, 0, 0], seconds=[0, 1, 50, 100, 150]).assign(
    time=lambda f: f["received_time"]
)


def stops(stepper, most=50):
    """Each moment from here on, by its status and its track."""
    seen = []
    for _ in range(most):
        before = moment(stepper)
        stepper.step()
        if (now := moment(stepper))["id"] == before["id"] and now["key"] == before["key"]:
            return seen
        seen.append((now["status"], side(stepper)["strip"]["key"]))


@pytest.mark.parametrize(
    ("service", "kind", "words"),
    [
        (ge.IncidentDetector("n > 5", expiry="90s"), "ended", "Ended"),
        (ge.TrackGapDetector("80s", check_every=10), "output", "sent"),
        (
            ge.UpdateFeature(delete_where="time < CURRENT_TIMESTAMP - INTERVAL '80' SECOND"),
            "row deleted",
            "deleted",
        ),
    ],
)
def test_a_timers_work_is_reached_by_step_jump_and_follow(service, kind, words):
    stepper = ge.Stepper(service, FADING)
    assert stops(stepper)[2:5] == [("event 2", "b"), ("timer", "a"), ("event 3", "b")]
    stepper.seek(0)
    assert stepper.jump(kind) and (moment(stepper)["status"], stepper.position) == ("timer", 3)
    assert why(stepper)["what"] == "a" and words in row(stepper, f"node {service.name}")[-1]
    assert len(stepper.run.output) == side(stepper)["counts"]["output output"][0]
    assert len(stepper.run.cache(service.name)) == side(stepper)["counts"][f"node {service.name}"][2]
    stepper.seek(0)
    stepper.follow("a")
    assert stops(stepper) == [("event 0", "a"), ("timer", "a")]


def test_a_step_by_event_passes_over_timers():
    stepper = ge.Stepper(ge.TrackGapDetector("80s", check_every=10), FADING, position=3)
    assert [stepper.step(n, by="event") or moment(stepper)["status"] for n in (1, -1)] == [
        "event 3",
        "event 2",
    ]


def test_several_tracks_at_one_tick_are_each_counted_and_each_a_moment():
    stepper = ge.Stepper(Quiet(), feed(id=list("abc"), n=[1, 2, 3], seconds=[0, 1, 500]))
    assert targets(stepper)["Output"][0] == 5
    stepper.seek(2)
    assert [stepper.jump("output") and why(stepper)["what"] for _ in range(3)] == ["a", "b", "c"]


def test_an_incidents_stages_look_different_and_can_be_jumped_to():
    stepper = ge.Stepper(ge.IncidentDetector("n > 0"), feed(id="a", n=[1, 1, 1, 0]), position=4)
    assert row(stepper, "node IncidentDetector") == ["Started", "Ongoing", "Ongoing", "Ended"]
    assert [targets(stepper)[each][0] for each in ("Started", "Ongoing", "Ended")] == [1, 2, 1]
    assert stepper.jump("started", back=True) and stepper.position == 1


def test_a_followed_track_is_stepped_to_its_own_deletion_and_its_mark_goes_with_it():
    service = ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1", delete_every="100s")
    stepper = ge.Stepper(service, pitfalls.polls(False))
    stepper.follow("T2")
    stepper.step(4)
    assert (
        moment(stepper)["status"] == "end of poll 4" and row(stepper, "node OrphanDetector")[3] == "flagged"
    )
    assert {symbol: len(places) for symbol, places in marks(stepper).items()} == {"sent": 2, "flagged": 1}
    assert stepper.jump("row deleted") and why(stepper)["title"] == "Row deleted at UpdateFeature"
    assert list(marks(stepper)) == ["sent"] and drawn(stepper, "seen") == []


def test_an_empty_poll_is_a_moment_and_is_not_merged_into_the_one_before():
    fleet = pd.DataFrame({"id": list("abc")})
    polls = ge.Polls({at(0): fleet, at(60): fleet[:0], at(120): fleet[:0], at(180): fleet[:1]})
    stepper = ge.Stepper(ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1"), polls)
    sizes = [stepper.step(by="poll") or len(stepper.run.cache("UpdateFeature")) for _ in range(4)]
    assert sizes == [3, 0, 0, 1] and targets(stepper)["Row deleted"][0] == 3
    stepper.seek(3)
    assert side(stepper)["counts"]["node UpdateFeature"][2] == 3
    assert stops(stepper)[:5] == [
        ("end of poll 1", None),
        *(("end of poll 2", each) for each in "abc"),
        ("end of poll 3", None),
    ]
    stepper.seek(at(120))
    assert why(stepper)["what"].endswith("was empty.")


def test_a_followed_tracks_own_eviction_is_jumped_to():
    feeds = {"GPS": feed(id=list("abcabc")), "Engine": feed(id=["c"], seconds=[9])}
    stepper = ge.Stepper(ge.EventJoiner("GPS", "id", "Engine", "id", cache_size=2), feeds)
    stepper.follow("a")
    assert [stepper.jump("eviction") and stepper.position for _ in range(3)] == [3, 6, False]
    assert why(stepper)["title"] == "Evicted from EventJoiner" and why(stepper)["what"] == "a"


def test_side_by_side_the_strips_have_the_same_columns_and_a_timer_goes_with_its_setting():
    services = {"gaps": ge.TrackGapDetector("80s", check_every=10), "all": ge.NoOperation()}
    stepper = ge.Stepper(services, FADING)
    stepper.jump("event sent", "TrackGapDetector")
    first, second = ([each["id"] for each in side(stepper, at)["strip"]["columns"]] for at in (0, 1))
    assert first == second and why(stepper, 1)["title"] == "This service does nothing now"
    act(stepper, "turn", {"side": 0, "name": "gap", "value": "1h"})
    assert (moment(stepper)["status"], moment(stepper)["problem"]) == ("event 2", None)
