import pickle

import pytest
import shapely
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.service.settings import with_settings
from tests.builders import at, feed, one_by_one, seconds_of
from tests.conformance import conformance
from tests.geofences.samples import IN, OUT, F, along, conditions, frame_of, mixed_feeds

test_conformance = conformance(st.builds(ge.Filter, conditions), mixed_feeds, examples=30)

YARDS = ge.Geofences(frame_of(F=F, G=shapely.box(10.4, 50, 12, 51)), category="Yards")
A, B = ge.where("a = 1"), ge.where("b = 1")


def passing(condition, frame):
    seconds = seconds_of(ge.Filter(condition).process_batch(frame))
    assert seconds_of(ge.to_feed(one_by_one(ge.Filter(condition), frame))) == seconds
    return seconds


@pytest.mark.parametrize(
    ("condition", "true", "false"),
    [(A & B, [0], [1, 3, 4, 5, 7]), (A | B, [0, 1, 2, 3, 6], [4]), ("a = 1" & ~B, [1], [0, 3, 4, 5, 6])],
)
def test_three_valued_logic(condition, true, false):
    pairs = feed(a=[1, 1, 1, 0, 0, 0, None, None, None], b=[1, 0, None] * 3)
    assert (passing(condition, pairs), passing(~condition, pairs)) == (true, false)


@pytest.mark.parametrize(
    ("operator", "match", "expected"),
    [
        ("inside", None, [1, 2, 3]),
        ("inside", "all", [2]),
        ("outside", "any", [0, 1, 3]),
        ("outside", "ALL", [0]),
    ],
)
def test_any_and_all(operator, match, expected):
    assert passing(ge.spatial(operator, YARDS, match=match), along(9.5, 10.2, 10.5, 11.5, None)) == expected


def test_a_null_geometry_is_neither_inside_nor_not_inside():
    assert passing(~ge.spatial("inside", YARDS), along(9.5, None, 10.5)) == [0]


def test_with_no_fence_in_force_an_event_is_outside_all_and_inside_none():
    fences = frame_of(F=F).assign(active_from=at(1))
    assert passing(ge.spatial("outside", fences), along(10.5, 10.5)) == [0]
    assert passing(ge.spatial("inside", fences, match="all"), along(10.5, 10.5)) == [1]


def test_a_cached_condition_sees_events_that_an_earlier_part_decides():
    assert passing(ge.where("v > 0") & ge.spatial("exit", YARDS), along(10.5, 9.5, v=[0, 1])) == [1]


def test_enter_and_exit_in_one_filter_share_a_cache():
    node = ge.Filter(ge.spatial("enter", YARDS) | ge.spatial("exit", YARDS))
    assert seconds_of(node.process_batch(along(9.5, 10.2, 10.2, 9.5, 10.5))) == [1, 3, 4]
    assert node.cache[["track_id", "inside"]].values.tolist() == [["T1", "F,G"]]


def test_another_geometry_field_has_a_cache_of_its_own():
    trips = along(9.5, 9.5)
    trips["trailer"] = trips.geometry.copy()
    trips.loc[0, "trailer"] = IN
    node = ge.Filter(ge.spatial("exit", YARDS, geometry="trailer") & ~ge.spatial("exit", YARDS))
    assert seconds_of(node.process_batch(trips)) == [1]
    assert (node.cache["field"].tolist(), node.cache.geometry.tolist()) == (
        ["trailer", "GEOMETRY"],
        [OUT, OUT],
    )


@pytest.mark.parametrize(
    ("position", "words"),
    [
        (0, "dropped: v > 5 is false (v is 1.0)"),
        (1, "dropped: v > 5 is unknown (v is null)"),
        (2, "dropped: OUTSIDE ALL Yards/.* is false (it is not outside F, which makes 1 of 2 fences)"),
        (3, "passed: v > 5 is true (v is 9.0); OUTSIDE ALL Yards/.* is true (it is outside F and G,"),
    ],
)
def test_an_explanation_gives_the_parts_that_decided(position, words):
    node = ge.Filter("v > 5" & ge.spatial("outside", YARDS, match="all"))
    run = ge.replay(node, along(9.5, 9.5, 10.2, 9.5, v=[1, None, 9, 9]))
    assert words in str(run.explain(position))


def test_repr_is_the_python_that_was_written_and_it_pickles():
    node = ge.Filter(~(A | B) & ge.spatial("EXIT", YARDS, match="all", geometry="at") & "c = 1")
    written = (
        "ge.Filter(~(ge.where('a = 1') | ge.where('b = 1'))"
        " & ge.spatial('exit', yards, match='all', geometry='at') & ge.where('c = 1'))"
    )
    assert repr(node) == repr(pickle.loads(pickle.dumps(node))) == written
    assert node._condition.fields() == ("a", "b", "at", "TRACK_ID", "c")
    assert "ge.Geofences(yards, max_tracks=2)" in repr(with_settings(node, max_tracks=2))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ge.spatial("outside", YARDS), 'needs match=.*match="all"'),
        (lambda: ge.spatial("inside", YARDS, match="every"), "match cannot be 'every'"),
        (lambda: ge.spatial(YARDS, "inside"), "operator cannot be"),
        (lambda: A and B, "Combine conditions with &"),
        (lambda: A | ge.EveryNth(2), r"put it in Filter"),
        (lambda: ge.Filter(lambda event: True), "^Filter: A condition is SQL text"),
        (lambda: ge.Filter("a >"), "^Filter: "),
        (lambda: ge.Filter("sped > 1", name="Fast").process_batch(feed(speed=[1])), "^Fast: .*'speed'"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(ge.GeoEventError, match=message):
        mistake()
