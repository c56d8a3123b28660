import numpy as np
import pandas as pd
import pytest

import geoevent_nb as ge
from geoevent_nb.mishaps import Late, LateBatch, NoFences, NoGeometry, Repeats, Restart, Stall
from geoevent_nb.runners.mishaps.both_days import both_days
from geoevent_nb.runners.mishaps.kinds import befallen
from geoevent_nb.runners.player import trace_one
from geoevent_nb.runners.run import Run
from geoevent_nb.runners.stepping.playback import Playback
from geoevent_nb.runners.timeline import Timeline
from tests.analysis.samples import IN, OUT, F, track
from tests.builders import at, feed, seconds_of, values
from tests.views.bad_days import BAD_DAYS, HALF_PAST, on_the_ships
from tests.views.families import FAMILIES, random_feeds

SIX = feed(n=range(6))
BOTH = pd.DataFrame({"id": ["a", "b"]})
POLLS = ge.Polls({at(0): BOTH, at(10): BOTH[:1], at(20): BOTH, at(30): BOTH})


class Counter(ge.Processor):
    def __init__(self):
        self.count = 0

    def handle(self, event):
        self.count += 1
        yield {**event, "count": self.count}


@pytest.mark.parametrize(
    ("name", "mishap", "ordinary", "sent"),
    [
        ("arrivals", Restart(HALF_PAST), 58, 106),
        ("enters", Restart(HALF_PAST), 316, 514),
        ("exits", Restart(HALF_PAST), 99, 95),
        ("exits", Restart(HALF_PAST, down="5min"), 99, 85),
        ("exits", NoFences(HALF_PAST, "2min"), 99, 94),
        ("silent", Stall("2020-06-30 00:20", "12min"), 28, 238),
    ],
)
def test_the_bundled_hour(name, mishap, ordinary, sent):
    service, ships = on_the_ships(name)
    assert [len(ge.replay(service, ships, mishap=each).output) for each in (mishap, None)] == [sent, ordinary]


@pytest.mark.parametrize(
    ("mishap", "order", "seconds"),
    [
        (Restart(at(2), down=2), [0, 1, 4, 5], [0, 1, 4, 5]),
        (Stall(at(1), 3), [0, 1, 2, 3, 4, 5], [0, 4, 4, 4, 4, 5]),
        (LateBatch(at(1), 2, 2.5), [0, 3, 1, 4, 2, 5], [0, 3, 3.5, 4, 4.5, 5]),
        (Late(1, 10), [0, 1, 2, 3, 4, 5], [10, 11, 12, 13, 14, 15]),
        (Repeats(1, 0), np.arange(6).repeat(2).tolist(), np.arange(6).repeat(2).tolist()),
        ([Restart(at(4), down=1), Stall(at(2), 2)], [0, 1, 5], [0, 1, 5]),
        (Restart(at(0), down=60), [], []),
    ],
)
def test_when_events_arrive(mishap, order, seconds):
    before = SIX.copy()
    run = ge.replay(ge.NoOperation(), SIX, mishap=mishap)
    assert (run.output["n"].tolist(), run.sources().tolist(), seconds_of(run.output)) == (
        order,
        order,
        seconds,
    )
    pd.testing.assert_frame_equal(SIX, before)


def test_a_share_is_exact_and_seeded():
    points = track(*[IN] * 40)

    def blank(seed):
        output = ge.replay(ge.NoOperation(), points, mishap=NoGeometry(0.25, seed=seed)).output
        return np.flatnonzero(output.geometry.isna()).tolist()

    assert len(blank(0)) == 10 and blank(0) == blank(0) != blank(1)


@pytest.mark.parametrize("family", FAMILIES)
def test_events_batches_and_two_days_side_by_side_agree(family):
    number = list(FAMILIES).index(family)
    for seed in (number, number + 3):
        mishaps = BAD_DAYS[seed % len(BAD_DAYS)]
        ordinary = Timeline([random_feeds(family, seed)])
        bad, service = befallen(ordinary, mishaps), FAMILIES[family]()
        whole = Playback(service, bad)
        run, engine = Run(whole), whole.state_at(0)
        traces = [trace_one(engine, bad, position) for position in range(len(bad))]
        left, right = both_days(ordinary, bad)
        alone = Run(Playback(service, ordinary.changed(until=left.end)))
        for name in run:
            singly = [event for trace in traces for event in trace.outputs.get(name, ())]
            assert singly == list(ge.events(run[name])), mishaps
            pd.testing.assert_frame_equal(Run(Playback(service, right, batch_size=5))[name], run[name])
            pd.testing.assert_frame_equal(Run(Playback(service, left))[name], alone[name])
        for name, node in engine.graph.nodes.items():
            pd.testing.assert_frame_equal(node.cache_frame(), run.cache(name))


def test_a_restart_empties_a_users_processor_and_keeps_its_counts():
    run = ge.replay(Counter(), SIX, mishap=[Restart(at(2)), Restart(at(4.5))])
    assert run.output["count"].tolist() == [1, 2, 1, 2, 3, 1]
    assert run.summary()["received"].tolist() == [6]


def test_a_restart_comes_before_the_timers_of_its_moment():
    detector, moving = ge.IncidentDetector("n >= 0", expiry=5), feed(n=[0, -1], seconds=[0, 20])
    statuses = [
        ge.replay(detector, moving, mishap=Restart(at(each))).output["status"].tolist() for each in (5, 6)
    ]
    assert statuses == [["Started"], ["Started", "Ended"]]


def test_a_layer_keeps_its_rows():
    run = ge.replay(ge.UpdateFeature(), feed(id=["a", "b"]), mishap=Restart(at(1)))
    assert len(run.cache("UpdateFeature")) == 2


def test_a_restart_may_come_while_the_timers_run_on():
    silent = ge.TrackGapDetector(20, check_every=1)
    assert len(ge.replay(silent, SIX, until=60).output) == 1
    assert ge.replay(silent, SIX, until=60, mishap=Restart(at(15))).output.empty


def test_fences_come_back_as_they_are_scheduled():
    fences = ge.Geofences(F.frame)
    fences.replace(F.frame.assign(name="New"), at=at(2))
    points = track(*[IN] * 5).assign(received_time=[at(each) for each in range(5)])
    tags = ge.replay(ge.GeoTagger(fences), points, mishap=NoFences(at(1), 2)).output["geotags"]
    assert values(tags) == [F.frame["name"][0], None, None, "New", "New"]
    cut = ge.replay(ge.Intersector(fences), points, mishap=NoFences(at(1), 2)).output
    assert cut.geometry.isna().tolist() == [False, True, True, False, False]
    assert len(fences.at(at(1))) == 1


def test_fences_from_a_feed_go_too():
    tugs = ge.Geofences.synced(ge.Input("Tugs") | ge.BufferCreator(300))
    near = ge.Input("Ferries") | ge.Filter(ge.spatial("inside", tugs))
    ferries = track(*[IN] * 4).assign(received_time=[at(each) for each in range(1, 5)])
    feeds = {"Tugs": track(IN).assign(received_time=[at(0)]), "Ferries": ferries}
    sent = [
        seconds_of(ge.replay(near, feeds, mishap=each).output)
        for each in (NoFences(at(2), 2), Restart(at(3)))
    ]
    assert sent == [[1, 4], [1, 2]]


@pytest.mark.parametrize(
    ("mishap", "ends"),
    [
        (Restart(at(5), down=10), [(2, 0), (4, 20), (6, 30)]),
        (Stall(at(5), 20), [(2, 0), (3, 25), (5, 25), (7, 30)]),
        (LateBatch(at(10), 1, 15), [(2, 0), (4, 20), (5, 25), (7, 30)]),
        (Repeats(1, 0), [(2, 0), (4, 0), (5, 10), (6, 10), (8, 20), (10, 20), (12, 30), (14, 30)]),
    ],
)
def test_polls_move_whole(mishap, ends):
    bad = befallen(Timeline([POLLS]), [mishap])
    assert [(end.after, end.at) for end in bad.poll_ends] == [(after, at(when).value) for after, when in ends]


def test_a_lost_poll_is_not_an_empty_one():
    def orphans(mishap):
        return (
            ge.replay(ge.OrphanDetector(), POLLS, mishap=mishap).output.query("to_delete == 1")["id"].tolist()
        )

    assert [orphans(each) for each in (None, Stall(at(5), 20), Restart(at(15), down=10))] == [
        ["b"],
        ["b"],
        ["b"],
    ]
    assert orphans(Restart(at(5))) == []


def test_an_event_that_failed_live_is_skipped_wherever_it_moves():
    class Fussy(ge.Processor):
        def handle(self, event):
            yield {**event, "share": 1 / (event["n"] - 1)}

    recorded = Timeline([SIX]).changed(failures=[(1, None)])
    days = [befallen(recorded, [each]) for each in (LateBatch(at(1), 1, 3), Repeats(1, 2))]
    for day, count in zip([*days, recorded.without(np.array([0]))], (5, 10, 4), strict=True):
        assert len(Run(Playback(Fussy(), day)).output) == count


def test_explanations_go_by_recorded_positions_and_name_the_mishap():
    points = track(OUT, IN, IN, IN).assign(received_time=[at(each * 60) for each in range(4)])
    tagger = ge.GeoTagger(F, "enter")
    run = ge.replay(tagger, points, mishap=Restart(at(120), down=60))
    assert run.explain(2) == "Event 2 has not reached the server. The restart from 08:02 to 08:03 lost it."
    assert "Event 3" in run.explain(
        -1
    ) and "emptied GeoTagger, so it takes this track for a new one" in run.explain(3)
    assert "restart" not in run.explain(1)
    again = ge.replay(tagger, points, mishap=Repeats(1, 5)).explain(1)
    assert (
        again.count("Event 1 ") == 2 and again.count("repeated this event, which first came at 08:01:00") == 1
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: ge.replay(Counter(), SIX, mishap=Restart(at(6))),
            "outside the recording, which runs from 2024",
        ),
        (lambda: ge.replay(Counter(), SIX, mishap=Stall(at(-1), 5)), "outside the recording"),
        (lambda: ge.replay(Counter(), SIX[:0], mishap=Restart(at(0))), "which is empty"),
        (lambda: ge.stress(Counter(), SIX, mishaps=[Restart(at(6))]), "outside the recording"),
        (lambda: ge.replay(Counter(), SIX, mishap="restart"), "takes what ge.mishaps makes"),
        (lambda: ge.replay(Counter(), SIX, mishap=Restart), "takes what ge.mishaps makes"),
        (lambda: Restart("00:30"), "at cannot be '00:30'"),
        (lambda: Late(5, "1min"), "from 0 to 1, such as 0.05 for 5%"),
        (lambda: Repeats(-0.1, 0), "from 0 to 1"),
        (lambda: NoGeometry(float("nan")), "from 0 to 1"),
        (lambda: Stall(at(0), 0), "duration must be above zero"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ge.InputError, match=words):
        call()


def test_a_repr_makes_the_mishap_again():
    for mishap in (each for day in BAD_DAYS for each in day):
        assert eval(repr(mishap), vars(ge.mishaps).copy()) == mishap
