import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, fixed_finding, found, sources, tagged, track
from tests.builders import feed


def joiner(**settings):
    return ge.EventJoiner("A", "id", "B", "id", **settings)


def sides(*arrivals):
    """Arrivals such as "Ax", a second apart."""
    rows = [(second, text[0], text[1:]) for second, text in enumerate(arrivals)]
    return {
        side: feed(
            seconds=[row[0] for row in rows if row[1] == side], id=[row[2] for row in rows if row[1] == side]
        )
        for side in "AB"
    }


def test_a_small_cache_loses_joins():
    feeds = sides("Ax", "Ay", "Az", "Bx", "By", "Bz")
    finding = fixed_finding("join-cache-too-small", joiner(cache_size=1), feeds)
    assert finding.positions == [3, 4] and "Set cache_size=3 " in finding.message
    assert sources(finding.fixed, feeds) == [3, 4, 5]


def test_evicting_records_that_nobody_wanted_is_no_fault():
    assert found("join-cache-too-small", joiner(cache_size=1), sides("Ax", "Ay", "Az", "Bz")) == []


@given(
    st.lists(st.sampled_from([side + key for side in "AB" for key in "uvwxyz"]), min_size=8, max_size=40),
    st.booleans(),
    st.sampled_from(["oldest", "purge"]),
)
def test_the_size_given_loses_no_join(arrivals, clears, on_full):
    feeds = sides("Au", "Av", "Bu", *arrivals)

    def joins(size):
        return sources(joiner(cache_size=size, clear_after_join=clears, on_full=on_full), feeds)

    [finding] = found(
        "join-cache-too-small", joiner(cache_size=1, clear_after_join=clears, on_full=on_full), feeds
    )
    size = finding.fixed.node("EventJoiner").settings["cache_size"]
    assert joins(size) == joins(None) and size <= 6


RATES = {"A": feed(seconds=range(60)), "B": feed(seconds=np.arange(0.5, 60, 5))}


@pytest.mark.parametrize("service", [joiner(), ge.merge(ge.Input("A"), ge.Input("B")) | joiner()])
def test_a_fast_side_is_throttled_to_the_slow_one(service):
    finding = fixed_finding("join-rate-mismatch", service, RATES)
    assert "EventVolumeController(5)" in repr(finding.fixed)
    assert ge.compare(service, finding.fixed, RATES).empty


def test_rates_that_need_no_matching():
    assert ge.lint(joiner(clear_after_join=False), RATES) == []
    assert ge.lint(joiner(), RATES | {"A": feed(seconds=range(0, 60, 3))}) == []


@pytest.mark.parametrize(
    ("ours", "theirs", "words"), [("t1 ", "T1", "letter case"), ("007", "7", "leading zeros")]
)
def test_keys_spelled_two_ways(ours, theirs, words):
    feeds = sides(f"A{ours}", f"B{theirs}")
    finding = fixed_finding("join-no-match", joiner(), feeds)
    assert words in finding.message and sources(finding.fixed, feeds) == [1]


def test_keys_that_never_meet():
    [finding] = ge.lint(joiner(), sides("Ax", "By"))
    assert (finding.code, finding.positions, finding.fixed) == ("join-no-match", [0, 1], None)
    assert ge.lint(joiner(), sides("Ax", "Bx", "By", "Bz")) == []


PAIR = {"A": track(OUT, IN, OUT), "B": feed(seconds=[0.5, 1.5, 2.5], rpm=1)}


@pytest.mark.parametrize("feeds", [(), (PAIR,)], ids=["graph", "feeds"])
def test_a_managed_definition_needs_a_mapper(feeds):
    service = ge.merge(ge.Input("A") | ge.GeoTagger(F) | ge.Filter("1 = 1"), ge.Input("B")) | joiner()
    finding = fixed_finding("managed-definition-join", service, *feeds)
    assert "'A'" in finding.message and "'B'" not in finding.message
    assert ge.compare(service, finding.fixed, PAIR).empty
    assert ge.lint(joiner() | ge.FieldReducer(remove=["B_rpm"]), *feeds) == []


def test_an_incident_joined_to_its_source_is_not_managed():
    source = ge.Input("A")
    both = ge.merge(source, source | ge.IncidentDetector(ge.spatial("inside", F)))
    service = both | ge.EventJoiner("A", "id", "incident", "trackId")
    assert (
        found("managed-definition-join", service)
        == found("managed-definition-join", service, {"A": PAIR["A"]})
        == []
    )


@pytest.mark.parametrize("feeds", [(), (PAIR,)], ids=["graph", "feeds"])
def test_a_joiner_removes_the_track_id(feeds):
    finding = fixed_finding(
        "missing-tag", joiner() | ge.Filter("B_rpm > 0") | ge.EventVolumeController(2), *feeds
    )
    assert finding.node == "EventVolumeController" and "'EventJoiner' removes the TRACK_ID" in finding.message
    assert sources(finding.fixed, PAIR) == [1, 5]


def test_both_tags_come_back_in_one_fix():
    assert sources(fixed_finding("missing-tag", joiner() | tagged("exit"), PAIR).fixed, PAIR) == [5]


@pytest.mark.parametrize(
    "remover",
    [
        ge.FieldMapper({"geometry": "geometry"}),
        ge.FieldMapper(tags={"TRACK_ID": None}),
        ge.FieldReducer(remove="id"),
    ],
)
def test_a_mapper_or_a_reducer_removes_it(remover):
    assert sources(fixed_finding("missing-tag", remover | tagged("exit"), PAIR["A"]).fixed, PAIR["A"]) == [2]


def test_a_feed_that_never_had_the_tag_is_an_error():
    with pytest.raises(ge.GeoEventError, match="GEOMETRY"):
        ge.lint(tagged("exit"), PAIR["B"])


def test_a_tag_that_a_users_processor_does_not_bring_back():
    class Relay(ge.Processor):
        def handle(self, event):
            yield event

    service = ge.FieldReducer(remove="id") | Relay() | tagged("exit")
    assert sources(fixed_finding("missing-tag", service, PAIR["A"]).fixed, PAIR["A"]) == [2]
