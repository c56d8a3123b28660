import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed, seconds_of
from tests.conformance import conformance
from tests.geofences.samples import F, along, conditions, frame_of, mixed_feeds


@st.composite
def branching(draw):
    choice = ge.Choice({"a": draw(conditions), "b": "n > 1"}, otherwise=draw(st.sampled_from([None, "c"])))
    return draw(st.sampled_from([choice, choice["b"], ge.merge(choice["b"] | ge.EveryNth(2), choice["a"])]))


test_conformance = conformance(branching(), mixed_feeds)

SPEEDS = feed(speed=[90, 70, 10, None])


def test_the_first_true_condition_takes_the_event():
    choice = ge.Choice({"reckless": "speed > 80", "fast": "speed > 65"}, otherwise="rest")
    service = ge.Service({label: choice[label] for label in ("reckless", "fast", "rest")})
    run = ge.replay(service, SPEEDS)
    assert [seconds_of(run[label]) for label in ("reckless", "fast", "rest")] == [[0], [1], [2, 3]]
    assert "took 'fast': speed > 65 is true (speed is 70.0)" in str(run.explain(1))
    ge.check_processor(service, SPEEDS)


def test_without_otherwise_the_rest_is_dropped_and_counted():
    run = ge.replay(ge.Choice({"fast": "speed > 65"}), SPEEDS)
    assert seconds_of(run.output) == [0, 1]
    assert run.summary().loc["Choice", "dropped: no branch"] == 2


def test_a_later_exit_condition_sees_the_events_that_an_earlier_branch_takes():
    choice = ge.Choice({"in": ge.spatial("inside", frame_of(F=F)), "left": ge.spatial("exit", frame_of(F=F))})
    assert seconds_of(choice["left"].process_batch(along(10.5, 9.5))) == [1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ge.Choice(["speed > 1"]), "dict of label to condition"),
        (lambda: ge.Choice({"a": "speed > 1"}, otherwise="a"), "already the label"),
        (lambda: ge.Choice({"fast": "speed > 1"})["fats"], "Did you mean 'fast'"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(ge.GeoEventError, match=message):
        mistake()
