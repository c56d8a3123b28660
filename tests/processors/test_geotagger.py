import pickle

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.model.keys import key_of
from geoevent_nb.service.settings import settings_of, with_settings
from tests.builders import feed, one_by_one, values
from tests.conformance import conformance, feeds
from tests.geofences.samples import (
    GEOMETRIES,
    IN,
    OUT,
    F,
    along,
    fence_sets,
    frame_of,
    mixed_feeds,
    operators,
)

test_conformance = conformance(
    st.builds(
        ge.GeoTagger,
        fence_sets(),
        operators,
        format=st.sampled_from(["delimited", "delimited", "list", "group"]),
        include_category=st.booleans(),
        field=st.sampled_from(["geotags", "text"]),
    ).filter(lambda tagger: tagger._field != "text" or tagger._format.name == "delimited"),
    mixed_feeds,
    examples=30,
)


def plain_tags(fences, operator, events):
    """The rules with no index, cache or batch: every event against every fence."""
    last = {}
    for event in events:
        shape, track = event.geometry, key_of(event.track_id)
        if shape is not None and not (shape.bounds[0] <= shape.bounds[2] < float("inf")):
            shape = None
        before = last.pop(track, None)
        if shape is not None and track is not None:
            last[track] = shape
            if len(last) > (fences.max_tracks or len(last)):
                del last[next(iter(last))]
        rows = [] if shape is None else fences.at(event.received_time)[["name", "geometry"]].values
        names = [name for name, fence in rows if holds(fences, operator, fence, shape, before, track)]
        yield ",".join(names) or None


def holds(fences, operator, fence, shape, before, track):
    if operator not in ("enter", "exit"):
        return getattr(shape, {"inside": "covered_by", "outside": "disjoint"}.get(operator, operator))(fence)
    was, now = (fence.disjoint, fence.covers) if operator == "enter" else (fence.covers, fence.disjoint)
    if track is None or not now(shape):
        return False
    return getattr(fences, f"first_event_triggers_{operator}") if before is None else was(before)


@settings(max_examples=settings.default.max_examples * 2)
@given(fence_sets(), operators, feeds(geometries=GEOMETRIES))
def test_every_operator_agrees_with_the_plain_rules(fences, operator, frames):
    tagged = ge.GeoTagger(fences, operator.upper()).process_batch(frames[0])
    assert values(tagged["geotags"]) == list(plain_tags(fences, operator, ge.events(frames[0])))


def numbered_tags(service, frame):
    """{event number, from 1: tag} for the events that come out, which is the same one at a time."""
    run = ge.replay(service, frame)
    tags = values(run.output["geotags"])
    assert [event["geotags"] for event in one_by_one(service, frame)] == tags
    return dict(zip((run.sources("output") + 1).tolist(), tags, strict=True))


def tagged(fences, operator, frame):
    return numbered_tags(ge.GeoTagger(fences, operator) | ge.Filter("geotags IS NOT NULL"), frame)


@pytest.mark.parametrize(
    ("operator", "filter_first", "tagger_first"),
    [
        (
            "enter",
            {2: "Hippo", 4: "Campus", 10: None, 12: "Campus"},
            {2: "Hippo", 4: "Campus", 10: "Hippo", 12: "Campus"},
        ),
        (
            "exit",
            {6: None, 8: "Campus", 14: None, 16: "Campus"},
            {6: "Hippo", 8: "Campus", 14: "Hippo", 16: "Campus"},
        ),
    ],
)
def test_a_filter_above_a_tagger_hides_what_it_needs(operator, filter_first, tagger_first):
    fences, twice = ge.datasets.campus_fences(), ge.repeat(ge.datasets.campus(), 2)
    starved = ge.Filter(ge.spatial(operator, fences)) | ge.GeoTagger(fences, operator)
    assert numbered_tags(starved, twice) == filter_first
    assert tagged(fences, operator, twice) == tagger_first


@pytest.mark.parametrize(
    ("null", "operator", "expected"),
    [(3, "enter", {2: "Hippo", 4: "Hippo,Campus"}), (5, "exit", {8: "Campus"})],
)
def test_a_null_geometry_makes_the_track_look_new(null, operator, expected):
    campus = ge.datasets.campus()
    campus.loc[null - 1, "geometry"] = None
    assert tagged(ge.datasets.campus_fences(), operator, campus) == expected


def boxes(*wests):
    """Squares a fifth of a degree wide. F runs from 10 to 11."""
    return feed(geometry=[shapely.box(west, 50.4, west + 0.2, 50.6) for west in wests])


@pytest.mark.parametrize(
    ("wests", "enters", "exits", "across"),
    [
        ([9.5, 10.5, 9.5], {2: "F"}, {3: "F"}, 0),
        ([9.5, 9.9, 10.5, 10.9, 11.5], {}, {}, 2),
        ([10.5, 10.9, 10.5], {1: "F"}, {}, 1),
        (
            [9.9, 9.5, 10.0, 11.0, 11.5],
            {3: "F"},
            {},
            2,
        ),  # Along the edge: inside from within, across from without.
    ],
)
def test_a_shape_goes_from_wholly_outside_to_wholly_inside_or_back(wests, enters, exits, across):
    fences = ge.Geofences(frame_of(F=F))
    for shapes in (boxes(*wests), boxes(*wests).pipe(lambda frame: frame.assign(geometry=frame.boundary))):
        assert (tagged(fences, "enter", shapes), tagged(fences, "exit", shapes)) == (enters, exits)
        for node in (ge.GeoTagger(fences, "exit"), ge.Filter(ge.spatial("enter", fences))):
            assert ge.replay(node, shapes).summary().iloc[0].get("across an edge", 0) == across


def test_a_shape_across_an_edge_is_explained():
    run = ge.replay(ge.GeoTagger(frame_of(F=F), "exit"), boxes(10.5, 10.9, 11.5))
    assert "it lies across the edge of F, which is neither inside nor outside" in run.explain(1)
    assert "last saw T1 across the edge of F" in run.explain(2)
    assert "must go from wholly inside to wholly outside in one step" in run.explain(2)


def test_an_incident_follows_a_shape_that_crosses_slowly():
    fences = frame_of(F=F)
    detector = ge.IncidentDetector(ge.spatial("inside", fences), ge.spatial("outside", fences))
    statuses = ge.replay(detector, boxes(9.5, 9.9, 10.5, 10.9, 11.5)).output["status"]
    assert statuses.tolist() == ["Started", "Ongoing", "Ended"]


def test_a_first_event_can_exit_every_fence():
    fences = ge.Geofences(ge.datasets.campus_fences(), first_event_triggers_exit=True)
    assert tagged(fences, "exit", ge.datasets.campus()) == {1: "Hippo,Campus", 6: "Hippo", 8: "Campus"}


def test_the_harbor_has_99_exits_and_a_filter_first_leaves_39_unnamed():
    ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    right = ge.replay(ge.GeoTagger(counties, "exit") | ge.Filter("geotags IS NOT NULL"), ships).output
    wrong = ge.replay(ge.Filter(ge.spatial("exit", counties)) | ge.GeoTagger(counties, "exit"), ships).output
    assert (len(right), len(wrong), wrong["geotags"].isna().sum()) == (99, 99, 39)


@pytest.mark.parametrize(
    ("shapes", "longitudes", "enters", "exits"),
    [
        (
            {"F": F.difference(shapely.box(10.4, 50.4, 10.6, 50.6))},
            [9.5, 10.2, 10.5, 10.8],
            {2: "F", 4: "F"},
            {3: "F"},
        ),
        ({"F": F, "G": shapely.box(11, 50, 12, 51)}, [9.5, 10.5, 11.5], {2: "F", 3: "G"}, {3: "F"}),
        ({"F": F}, [9.9, *[10.0001, 9.9999] * 2, 10.0001], {2: "F", 4: "F", 6: "F"}, {3: "F", 5: "F"}),
        ({"F": F}, [9.5, 11.5], {}, {}),
        ({"F": F}, [9.5, 10, 11, 11.5], {2: "F"}, {4: "F"}),
    ],
    ids=["hole", "neighbours", "jitter", "crossed between fixes", "boundary"],
)
def test_enter_and_exit(shapes, longitudes, enters, exits):
    assert tagged(frame_of(**shapes), "enter", along(*longitudes)) == enters
    assert tagged(frame_of(**shapes), "exit", along(*longitudes)) == exits


def test_max_tracks_forgets_the_track_seen_longest_ago():
    fences = ge.Geofences(frame_of(F=F), max_tracks=2)
    trucks = feed(id=list("abacab"), geometry=[IN] * 4 + [OUT] * 2)
    assert tagged(fences, "exit", trucks) == {5: "F"}
    run = ge.replay(ge.GeoTagger(fences, "exit"), trucks)
    assert run.cache("GeoTagger")["track_id"].tolist() == ["a", "b"]
    assert "forgot b, seen longest ago" in str(run.explain(3))
    assert "or has forgotten it (max_tracks=2)" in str(run.explain(5))


@pytest.mark.parametrize(
    ("options", "tag"),
    [
        ({}, "G,F"),
        ({"include_category": True}, "Yards/G,Yards/F"),
        ({"format": "list"}, ["G", "F"]),
        ({"format": "group"}, [{"category": "Yards", "name": "G"}, {"category": "Yards", "name": "F"}]),
    ],
)
def test_formats(options, tag):
    tagger = ge.GeoTagger(ge.Geofences(frame_of(G=F, F=F), category="Yards"), definition="Tagged", **options)
    output = tagger.process_batch(along(10.5, 9.5))
    assert values(output["geotags"]) == [tag, None]
    assert (ge.definition_of(output).name, ge.definition_of(output).managed) == ("Tagged", True)


@pytest.mark.parametrize(
    ("position", "words"),
    [
        (0, "yard is null: this node has not seen truck 7 before, and a first event does not trigger Exit"),
        (1, "last saw truck 7 inside F at 2024-05-01 08:00:00, and it still is, so it did not leave any"),
        (
            2,
            "yard is 'F': this node last saw truck 7 inside F at 2024-05-01 08:00:01, "
            "and it is now outside every fence",
        ),
        (3, "yard is null: the event has no geometry"),
        (4, "the last event of truck 7 had no geometry, so this node takes it for a new track"),
        (5, "yard is null: the event has no track id"),
    ],
)
def test_explanations(position, words):
    trucks = along(10.5, 10.6, 9.5, None, 9.5, 9.5, id=["truck 7"] * 5 + [None])
    assert words in str(
        ge.replay(ge.GeoTagger(frame_of(F=F), "exit", field="yard"), trucks).explain(position)
    )


def test_the_cache_shows_where_and_when_each_track_was_last_seen():
    trucks, tagger = along(9.5, 10.5, 10.5, None, id=list("baca")), ge.GeoTagger(frame_of(F=F), "enter")
    tagger.process_batch(trucks)
    cache = tagger.cache
    assert cache["track_id"].tolist() == ["b", "c"]
    assert (values(cache["inside"]), cache.geometry.tolist(), cache.crs) == (
        [None, "F"],
        [OUT, IN],
        trucks.crs,
    )
    assert cache["last_seen"].tolist() == trucks["received_time"][[0, 2]].tolist()


def test_a_running_tagger_pickles_with_its_state():
    first, second = ge.events(along(10.5, 9.5))
    tagger = ge.GeoTagger(frame_of(F=F), "exit")
    tagger.process(first)
    assert pickle.loads(pickle.dumps(tagger.copy(tagger.context.fork()))).process(second)[0]["geotags"] == "F"


def test_the_fences_settings_can_be_changed_through_the_node():
    yards = ge.Geofences(frame_of(F=F), category="Yards")
    tagger = with_settings(ge.GeoTagger(yards.select("F"), "exit"), max_tracks=9, field="yard")
    assert repr(tagger) == "ge.GeoTagger(ge.Geofences(yards.select('F'), max_tracks=9), 'exit', field='yard')"
    assert (tagger.traits.capacity, settings_of(tagger)["max_tracks"], yards.max_tracks) == (9, 9, None)


@pytest.mark.parametrize(
    ("options", "frame", "message"),
    [
        ({"operator": "exits"}, None, "Did you mean 'exit'"),
        ({"format": "csv"}, None, "format cannot be"),
        ({"field": "received_time"}, None, "is the clock"),
        ({}, feed(n=[1]), "no GEOMETRY tag"),
        ({"geometry": "n"}, feed(n=[1]), "'n' is a Long field, not a geometry"),
        ({"field": "n"}, along(10.5, n=[1]), "already has a Long field 'n'"),
        ({"operator": "enter"}, along(10.5).rename(columns={"id": "key"}), "TRACK_ID"),
    ],
)
def test_errors_name_the_node_and_the_cause(options, frame, message):
    with pytest.raises(ValueError, match=f"^GeoTagger: .*{message}"):
        ge.GeoTagger(frame_of(F=F), **options).process_batch(frame)


def test_the_peak_follows_the_order_of_arrival_across_definitions():
    late, early = (
        feed("A", seconds=[5], geometry=[shapely.Point(1, 1)]),
        feed("B", geometry=[shapely.Point(1, 1), None]),
    )
    assert (
        ge.replay(ge.GeoTagger(frame_of(F=F), "enter"), late, early.assign(id="T2"))
        .summary()["cache_peak"]
        .item()
        == 1
    )
