"""Fences from a feed: the rule, and that events and batches agree on it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.geofences.relations import OPERATORS
from geoevent_nb.geofences.synced import history
from geoevent_nb.runners.files.partitions import check_partitionable
from geoevent_nb.service.chain import graph_of
from tests.builders import at, feed, one_by_one, values
from tests.conformance import PLACES, assert_same_frame, check, conformance, feeds

pytestmark = pytest.mark.filterwarnings("ignore:.*have the same fields and share")

BOXES = [shapely.box(x, y, x + size, y + size) for x in (0, 1, 2) for y in (0, 2) for size in (1, 2)]
BOW_TIE = shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)])
SHAPES = (*PLACES[::4], *BOXES, *BOXES, shapely.LineString([(0, 1), (4, 3)]), BOW_TIE, None)
SOURCES = [
    lambda: ge.Input("A"),
    lambda: ge.BufferCreator(150_000),
    lambda: ge.Input("B") | ge.Filter("n > 0"),
    lambda: ge.merge(ge.Input("B"), ge.Input("A") | ge.Projector(3857)),
]


def synced(random):
    def any_of(*choices):
        return choices[random.integers(len(choices))]

    fences = ge.Geofences.synced(
        any_of(*SOURCES)(),
        name_field=any_of(None, None, "text"),
        category_field=any_of(None, None, "text"),
        expire=any_of(None, 2, 5),
        every=any_of(None, None, 2, 5),
        first_event_triggers_enter=any_of(True, False),
        first_event_triggers_exit=any_of(True, False),
        max_tracks=any_of(None, None, 2),
    )
    return fences.select(any_of(".*/[12a]", ".*", ".*"))


def tied_feeds(random, size=10):
    def some(choices):
        return [choices[at] for at in random.integers(len(choices), size=size)]

    return [
        feed(
            name,
            seconds=np.cumsum(some([0, 0, 1, 1, 2, 3])),
            id=some(["1", "1", "2", "3", None]),
            n=some([0, 1, 2]),
            text=some(["a", "b", "", None]),
            geometry=some(SHAPES),
        )
        for name in "AB"
    ]


def made_by_timers(fences):
    """Fences made of incidents, which end by a timer, in other synced fences."""
    incidents = ge.IncidentDetector(ge.spatial("intersects", fences), expiry=3)
    return ge.GeoTagger(ge.Geofences.synced(incidents, expire=4), "intersects")


USES = {
    **{name: lambda fences, name=name: ge.GeoTagger(fences, name, format="group") for name in OPERATORS},
    "all": lambda fences: ge.Filter(ge.spatial("outside", fences, match="all") | ge.spatial("enter", fences)),
    "choice": lambda fences: ge.Choice({"in": ge.spatial("intersects", fences, match="all")}, otherwise="no")[
        "no"
    ],
    "timers": made_by_timers,
    "intersector": ge.Intersector,
    "union": ge.UnionCreator,
}

test_conformance = conformance(
    st.builds(ge.GeoTagger, st.integers(0, 999).map(np.random.default_rng).map(synced)),
    feeds(("A", "B"), most=12),
    examples=4,
)


@pytest.mark.parametrize("use", USES)
def test_events_and_batches_agree_on_shapes_and_ties(use):
    for seed in range(settings.default.max_examples // 30):
        random = np.random.default_rng([seed, list(USES).index(use)])
        check(USES[use](synced(random)), tied_feeds(random), random, polls=False)


def around(x):
    return shapely.box(x - 1, -1, x + 1, 1)


def storms(seconds, xs, id="S", **columns):
    return feed(
        "Storms", seconds=seconds, id=id, geometry=[x if x is None else around(x) for x in xs], **columns
    )


def crews(seconds, xs):
    return feed("Crews", seconds=seconds, geometry=[shapely.Point(x, 0) for x in xs])


def tags(*given, operator="inside", **options):
    tagger = ge.GeoTagger(ge.Geofences.synced(ge.Input("Storms"), **options), operator, include_category=True)
    found = values(ge.replay(ge.Input("Crews") | tagger, *given).output["geotags"])
    return [tag and tag.replace("Geofences/", "") for tag in found]


def test_an_event_replaces_the_fence_of_its_name():
    assert tags(storms([1, 3], [0, 5]), crews([0, 2, 4, 5], [0, 0, 0, 5])) == [None, "S", None, "S"]


def test_ties_go_by_the_order_of_the_feeds():
    assert tags(storms([0], [0]), crews([0], [0])) == ["S"]
    assert tags(crews([0], [0]), storms([0], [0])) == [None]


def test_an_event_never_meets_the_fence_that_it_makes():
    tagger = ge.GeoTagger(ge.Geofences.synced(ge.BufferCreator(300)))
    assert [tagger.process({"id": "A", "lon": 5, "lat": 50})[0]["geotags"] for _ in range(2)] == [None, "A"]
    tagger.reset()
    assert tagger.process({"id": "A", "lon": 5, "lat": 50})[0]["geotags"] is None


def test_a_fence_is_gone_at_the_moment_that_it_expires():
    assert tags(storms([0, 4], [0, 0]), crews([4, 8, 9], [0] * 3), expire=5) == ["S", "S", None]


def test_with_every_changes_wait_for_the_grid():
    seen = tags(storms([1, 10], [0, 5]), crews([9, 10, 19, 20], [0] * 4), every=10)
    assert seen == [None, "S", "S", None]
    assert tags(storms([8], [0]), crews([10, 19, 20], [0] * 3), every=10, expire=5) == ["S", "S", None]


def test_an_event_with_no_geometry_or_name_changes_nothing():
    assert tags(storms([0, 1, 2], [0, None, 5], id=["S", "S", None]), crews([3, 4], [0, 5])) == ["S", None]


def test_names_and_categories_come_from_fields():
    given = storms([0, 0], [0, 0], kind=["Hail", None], label=["b", "a"])
    options = {"name_field": "label", "category_field": "kind", "category": "Other"}
    assert tags(given, crews([1], [0]), **options) == ["Hail/b,Other/a"]


def test_a_fence_that_moves_over_a_parked_track_is_no_enter():
    moving = storms([0, 2], [5, 0])
    assert tags(moving, crews([1, 3], [0, 0]), operator="enter") == [None, None]
    assert tags(moving, crews([1, 3], [3, 0]), operator="enter") == [None, "S"]


def test_fences_that_are_lost_for_a_time_come_back_as_they_then_are():
    given = storms([0, 3], [0, 5]), crews([1, 2, 4, 5, 6], [0, 0, 5, 5, 0])
    singly, batched = (
        ge.Input("Crews") | ge.GeoTagger(ge.Geofences.synced(ge.Input("Storms"))) for _ in range(2)
    )
    for service in (singly, batched):
        service.node("SyncedFences").lose_fences(at(2).value, at(5).value)
    assert [event["geotags"] for event in one_by_one(singly, *given)] == ["S", None, None, "S", None]
    assert values(batched.process_batch(*given)["geotags"]) == ["S", None, None, "S", None]


def test_events_and_fences_may_differ_in_crs():
    assert tags(storms([0], [5]).to_crs(3857), crews([1, 2], [0, 5])) == [None, "S"]


def test_an_explanation_says_which_event_made_the_fence():
    service = ge.Input("Crews") | ge.GeoTagger(ge.Geofences.synced(ge.Input("Storms")))
    run = ge.replay(service, storms([0], [0]), crews([45], [0]))
    assert "S (put there by the event of S at 2024-05-01 08:00:00, 45 s ago)" in run.explain(1)
    assert run.cache("SyncedFences")[["name", "last_seen"]].values.tolist() == [["S", at(0)]]


def test_a_source_keeps_the_services_input_wherever_its_fences_are_used():
    fences = ge.Geofences.synced(ge.Input("Storms"))
    inside = ge.Filter(ge.spatial("inside", fences)) | ge.GeoTagger(fences.select("S"))
    run = ge.replay(ge.Input("Crews") | inside, storms([0], [0]), crews([1], [0]))
    assert values(run.output["geotags"]) == ["S"]
    assert list(run.summary().index) == ["Input_2", "SyncedFences", "Input", "Filter", "GeoTagger"]


def test_a_repr_and_a_pickle_rebuild_the_service():
    tracks = ge.Input("Crews")
    fences = ge.Geofences.synced(tracks | ge.BufferCreator(300), expire="5min", max_tracks=9)
    service = tracks | ge.Filter(ge.spatial("inside", fences)) | ge.GeoTagger(fences, "exit")
    rebuilt = eval(repr(service), {"ge": ge})
    assert repr(rebuilt) == repr(service)
    for other in (rebuilt, pickle.loads(pickle.dumps(service))):
        pd.testing.assert_frame_equal(
            *(ge.replay(each, crews([0, 1], [0, 0])).summary() for each in (service, other))
        )


def test_a_source_that_depends_on_its_own_fences_is_refused():
    buffer = ge.BufferCreator(300)
    with pytest.raises(ge.InputError, match="cannot depend on its own fences"):
        ge.GeoTagger(ge.Geofences.synced(buffer)) | buffer


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda fences: fences.frame, "Run.cache"),
        (lambda fences: fences.buffer(5), "BufferCreator"),
        (lambda fences: ge.datasets.campus_fences().replace(fences), "events of their source"),
        (lambda fences: ge.spatial("outside", fences), "needs match="),
        (lambda fences: fences.select("(("), "regular expression"),
        (lambda fences: ge.visits(crews([0], [0]), fences), "come from a feed"),
        (lambda fences: check_partitionable(graph_of(ge.GeoTagger(fences))), "replay_files"),
        (lambda fences: ge.Geofences.synced(crews([0], [0])), "processor or a chain"),
        (lambda fences: ge.Geofences.synced(ge.Input(), expire=0), "above zero"),
    ],
)
def test_what_cannot_work_is_refused(use, advice):
    with pytest.raises(ge.InputError, match=advice):
        use(ge.Geofences.synced(ge.Input()))


@pytest.mark.parametrize("operator", ["inside", "exit", "intersects"])
def test_indexes_and_slabs_change_no_result(operator, monkeypatch):
    random = np.random.default_rng(1)
    points = shapely.points(random.uniform(0, 20, (400, 2)))
    shapes = shapely.buffer(points, 1) if operator == "intersects" else points
    tracks = feed(seconds=np.arange(400) // 3, id=random.integers(30, size=400), geometry=shapes)
    tagger = ge.GeoTagger(ge.Geofences.synced(ge.BufferCreator(200_000), expire=20), operator)
    whole = ge.replay(tagger, tracks).output
    assert whole["geotags"].notna().sum() > 50
    monkeypatch.setattr(history, "_PAIRS_WITH_NO_INDEX", 0)
    monkeypatch.setattr(history, "_LEAST_VERSIONS_IN_A_SLAB", 1)
    assert_same_frame(ge.replay(tagger, tracks).output, whole)
