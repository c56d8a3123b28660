import dataclasses
import random
import threading

import pytest
import shapely
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.model.keys import key_of
from geoevent_nb.service.chain import graph_of
from tests.builders import at, feed, one_by_one, seconds_of, values
from tests.conformance import conformance, feeds


class Count(ge.Processor):
    def __init__(self, step=1):
        self.step = step
        self.cache = {}  # Names that a user would choose must not collide with ours.
        self._counts = self._context = self._plan = None

    def handle(self, event):
        self.cache[event.track_id] = count = self.cache.get(event.track_id, 0) + self.step
        if event.get("n") == 99:
            raise ZeroDivisionError
        if count != 2:
            yield {**event, "count": count}


@dataclasses.dataclass
class Trail(ge.Processor):
    length: int = 2
    trails: dict = dataclasses.field(default_factory=dict)

    def handle(self, event):
        trail = self.trails.setdefault(event.track_id, [])
        trail.append(event["n"])
        yield event
        yield ge.Event({"total": sum(trail[-self.length :])}, ge.Definition("Totals", {"total": int}))


class Quiet(ge.Processor):
    """Uses every hook. It passes a track's first event, and reports the track once it has been silent for 5 s."""

    def __init__(self):
        self.last = {}

    def handle(self, event):
        is_known, self.last[event.track_id] = event.track_id in self.last, event
        if is_known:
            return ge.Drop("known", f"n is {event['n']}")
        yield dict(event)

    @ge.on_clock(every=2)
    def sweep(self, now):
        for track, event in list(self.last.items()):
            if (now - event.received_time).total_seconds() >= 5:
                yield dict(self.last.pop(track))

    @ge.remembers
    def latest(self, track):
        return (f"n was {self.last[track]['n']}", self.last[track].geometry) if track in self.last else None


test_conformance = conformance(st.builds(Count, st.integers(1, 2)) | st.builds(Trail), examples=20)
test_conformance_with_hooks = conformance(st.builds(Quiet), feeds())


def test_it_can_say_why_it_drops_an_event():
    run = ge.replay(Quiet(), feed(n=[0, 7, 8]))
    assert run.summary().loc["Quiet", ["dropped", "dropped: known"]].tolist() == [2, 2]
    assert "Quiet: dropped: known (n is 7)" in run.explain(1)


def test_reasons_made_from_values_do_not_flood_the_summary():
    class Chatty(ge.Processor):
        def handle(self, event):
            yield ge.Drop(f"n is {event['n']}")

    summary = ge.replay(Chatty(), feed(n=range(500))).summary()
    assert len(summary.columns) < 40 and summary.loc["Chatty", "dropped"] == 500


def test_it_can_act_on_the_clock():
    run = ge.replay(Quiet(), feed(seconds=[0, 6], n=[1, 2]))
    assert (seconds_of(run.output), run.output["n"].tolist()) == ([0, 6, 6], [1, 1, 2])
    quiet = Quiet()
    one_by_one(quiet, feed(n=[1]))
    assert (quiet.advance(at(5)), [event.received_time for event in quiet.advance(at(60))]) == ([], [at(6)])


def test_a_leap_of_the_clock_is_refused_and_changes_nothing():
    quiet = Quiet()
    one_by_one(quiet, feed(n=[1]))
    with pytest.raises(ge.InputError, match="Look for a wrong time"):
        quiet.advance("2100-01-01")
    assert len(quiet.advance(at(6))) == 1


@pytest.mark.parametrize("track", ["T1", 7, 7.0])
def test_it_can_say_what_it_remembers(track):
    service = ge.Service(Quiet())
    service.process_batch(feed(id=track, n=[4], geometry=[shapely.Point(1, 2)]))
    [memory] = list(graph_of(service).nodes["Quiet"].remembers("Feed", key_of(track)))
    assert memory[:3] == ("n was 4", shapely.Point(1, 2), "EPSG:4326")


class Configured:
    settings = "from a mixin"


def test_a_processor_may_use_any_of_our_names_for_its_own_ends():
    @dataclasses.dataclass
    class Declared(ge.Processor):
        settings: dict
        cache: dict
        drop: bool

        def handle(self, event):
            yield {**event, **self.settings}

    class Assigned(ge.Processor):
        def __init__(self, k):
            self.settings = {"k": k}

        def handle(self, event):
            yield {**event, **self.settings}

        def on_clock(self):
            raise AssertionError

        remembers = drop = on_clock

    class Mixed(ge.Processor, Configured):
        def handle(self, event):
            yield {**event, "k": self.settings}

    for processor, k in ((Declared({"k": 1}, {}, True), 1), (Assigned(2), 2), (Mixed(), "from a mixin")):
        assert ge.replay(processor, feed(n=[0])).output["k"].tolist() == [k]
        assert ge.lint(processor | ge.EveryNth(2), feed(n=[0, 1])) == []
    assert ge.sweep(Assigned(2), feed(n=[0]), k=[1, 2])["output"].tolist() == [1, 1]


def test_it_takes_a_name_and_has_a_repr():
    assert (
        repr(Count(step=2, name="counter") | ge.EveryNth(1))
        == "Count(step=2, name='counter') | ge.EveryNth(1)"
    )


def test_a_replay_starts_from_the_state_before_the_first_event():
    counter = Count()
    counter.step = 5
    one_by_one(counter, feed(n=[0]))
    run = ge.replay(counter, feed(n=[0, 0]))
    assert run.output["count"].tolist() == [5, 10]
    assert (counter.cache, run.node("Count").cache) == ({"T1": 5}, {"T1": 10})
    assert run.cache("Count").query("attribute == 'cache'")[["key", "value"]].values.tolist() == [["T1", 10]]


def test_its_own_error_comes_through_and_its_state_is_put_back():
    counter = Count()
    counter.process_batch(feed(seconds=[0], n=[0]))
    with pytest.raises(ZeroDivisionError) as caught:
        counter.process_batch(feed(seconds=[1, 2], n=[0, 99]))
    assert "Raised by Count" in caught.value.__notes__[0]
    assert counter.cache == {"T1": 1}


def test_a_drop_is_counted_and_explained():
    run = ge.replay(Count(), feed(n=[0, 0, 0]))
    assert run.summary().loc["Count", "dropped"] == 1
    assert "yielded nothing" in run.explain(1)


def test_a_new_field_that_starts_null_takes_the_type_of_its_values():
    class Previous(ge.Processor):
        def __init__(self):
            self.last, self.lock = None, threading.Lock()

        def handle(self, event):
            yield {**event, "before": self.last}
            self.last = event["n"]

    for size in (1, None):
        before = ge.replay(Previous(), feed(n=[4, 5, 6]), batch_size=size).output["before"]
        assert (values(before), before.dtype) == ([None, 4, 5], "Int64")


def test_check_processor_passes_a_sound_one_and_finds_a_random_one():
    class Dice(ge.Processor):
        def handle(self, event):
            yield {**event, "roll": random.random()}

    ge.check_processor(Count(), feed(n=range(20)))
    with pytest.raises(ge.GeoEventError, match="differs between one event at a time"):
        ge.check_processor(Dice(), feed(n=range(20)))


def test_a_built_in_rule_cannot_be_overridden():
    with pytest.raises(ValueError, match=r"Subclass ge\.Processor"):

        class Mine(ge.EveryNth):
            def handle(self, event):
                yield event


def test_a_list_that_a_processor_changes_is_its_own():
    class Appends(ge.Processor):
        def handle(self, event):
            event["stops"].append(1)
            event["engine"]["faults"].append(1)
            yield event

    events = feed(id=["a"], stops=[[0]], engine=[{"faults": []}])
    run = ge.replay(ge.Service({"changed": Appends(), "other": ge.NoOperation()}), events)
    assert run["changed"]["stops"][0] == [0, 1] and run["other"]["stops"][0] == [0]
    assert (events["stops"][0], events["engine"][0]) == ([0], {"faults": []})
