import pytest
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.builders import feed, one_by_one
from tests.conformance import conformance, feeds

joiners = st.builds(
    ge.EventJoiner,
    st.just("A"),
    st.sampled_from(["TRACK_ID", "n"]),
    st.just("B"),
    st.sampled_from(["id", "n"]),
    cache_size=st.sampled_from([1, 2, 3, 1000, None]),
    clear_after_join=st.booleans(),
    on_full=st.sampled_from(["oldest", "purge"]),
)
test_conformance = conformance(joiners, feeds(("A", "B")) | feeds(("B", "C", "A")), examples=50)


def sides(arrivals):
    """Feeds A and B from text such as "Ax Bx", with each arrival numbered from 1."""
    numbered = list(enumerate(arrivals.split(), 1))
    rows = {side: [(number, each[1]) for number, each in numbered if each[0] == side] for side in "AB"}
    return [
        feed(side, seconds=[n for n, _ in mine], id=[key for _, key in mine], number=[n for n, _ in mine])
        for side, mine in rows.items()
    ]


@pytest.mark.parametrize(
    ("arrivals", "options", "pairs"),
    [
        ("Ax Ax Bx Bx Ax Ax", {}, [(2, 3), (5, 4)]),
        ("Ax Ax Bx Bx Ax Ax", {"clear_after_join": False}, [(2, 3), (2, 4), (5, 4), (6, 4)]),
        ("Ax Ay Ax Az By Bx Bz", {"cache_size": 2}, [(3, 6), (4, 7)]),
        ("Ax Ay Ax Az By Bx Bz", {"cache_size": 2, "on_full": "purge"}, [(4, 7)]),
        ("Ax By Bx Ay", {"cache_size": 1}, [(1, 3), (4, 2)]),
    ],
)
def test_who_joins_whom(arrivals, options, pairs):
    batched = ge.EventJoiner("A", "id", "B", "id", **options).process_batch(*sides(arrivals))
    singly = one_by_one(ge.EventJoiner("A", "id", "B", "id", **options), *sides(arrivals))
    assert list(zip(batched["A_number"], batched["B_number"], strict=True)) == pairs
    assert [(event["A_number"], event["B_number"]) for event in singly] == pairs


def test_the_result_has_prefixed_fields_and_no_tags():
    joined = ge.EventJoiner("A", "id", "B", "id").process_batch(*sides("Ax Bx"))
    definition = ge.definition_of(joined)
    assert (definition.name, definition.managed, dict(definition.tags)) == ("A_B", True, {})
    assert list(joined.columns) == ["A_id", "A_number", "B_id", "B_number", "received_time"]
    assert joined["A_number"].dtype == "int64"


def test_an_empty_result_has_the_columns_of_the_sides_seen():
    joiner, (a, b) = ge.EventJoiner("A", "id", "B", "id"), sides("Ax By")
    assert list(joiner.process_batch(a).columns) == ["A_id", "A_number", "received_time"]
    assert list(joiner.process_batch(b).columns) == ["A_id", "A_number", "B_id", "B_number", "received_time"]


def test_a_throttle_after_it_says_how_to_get_the_tag_back():
    with pytest.raises(ValueError, match=r"EventVolumeController: 'A_B' has no TRACK_ID.*FieldMapper"):
        ge.replay(ge.EventJoiner("A", "id", "B", "id") | ge.EventVolumeController(), *sides("Ax By"))


def test_explains_an_eviction():
    run = ge.replay(ge.EventJoiner("A", "id", "B", "id", cache_size=1), *sides("Ax Ay Bx"))
    assert "evicted the A record for key x" in run.explain(1)
    assert "no A record with key x is cached" in run.explain(2)


def test_equal_names_are_refused():
    with pytest.raises(ValueError, match=r"EventJoiner: .*both 'A'.*FieldMapper"):
        ge.EventJoiner("A", "id", "A", "id")


def test_a_side_that_no_feed_reaches_lists_the_names_given():
    with pytest.raises(ValueError, match=r"EventJoiner: no feed named 'C'.*'A', 'B'"):
        ge.replay(ge.EventJoiner("A", "id", "C", "id"), *sides("Ax Bx"))
