import dataclasses
import random
import threading

import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed, one_by_one, values
from tests.conformance import conformance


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


test_conformance = conformance(st.builds(Count, st.integers(1, 2)) | st.builds(Trail), examples=20)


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
