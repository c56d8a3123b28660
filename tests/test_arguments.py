"""Whatever takes a feed takes a recording, and whatever takes fences takes GeoJSON or a shape."""

import inspect

import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, track

FEED, BOX = track(OUT, IN, OUT), shapely.box(10, 50, 11, 51)
FEATURE = {"type": "Feature", "properties": None, "geometry": BOX.__geo_interface__}
PASS = ge.NoOperation()


def written(feed, folder):
    ge.write_feed(feed, folder / "a.parquet")
    return ge.read_feed(folder / "a.parquet")


# Each gives a number that is 3 for the feed.
WITH_A_FEED = {
    "as_feed": lambda feed, _: len(ge.as_feed(feed)),
    "build_sheet": lambda feed, _: 3 * ("geometry" in str(ge.build_sheet(PASS, feed))),
    "check_processor": lambda feed, _: ge.check_processor(PASS, feed) or 3,
    "compare": lambda feed, _: 1 + len(ge.compare(PASS, ge.EveryNth(9), feed)),
    "definition_of": lambda feed, _: 3 * (ge.definition_of(feed).tags == ge.definition_of(FEED).tags),
    "events": lambda feed, _: len(list(ge.events(feed))),
    "Exercise": lambda feed, _: ge.Exercise("All?", feed, solution=PASS).check(PASS).mark.attempt.sent,
    "explore": lambda feed, _: len(ge.explore(feed).selection),
    "lint": lambda feed, _: 3 - len(ge.lint(PASS, feed)),
    "Profile": lambda feed, _: ge.Profile(feed).summary["events"],
    "profile": lambda feed, _: ge.profile(feed, match=feed).summary["events"],
    "repeat": lambda feed, _: len(ge.repeat(feed, 2)) / 2,
    "replay": lambda feed, _: len(ge.replay(PASS, feed).output),
    "Stepper": lambda feed, _: 3 * ("of 3" in repr(ge.Stepper(PASS, feed))),
    "stops": lambda feed, _: len(ge.stops(feed, longer=0)),
    "stress": lambda feed, _: ge.stress(PASS, feed, mishaps=[ge.mishaps.Late(1, 1)])["sent"][0],
    "sweep": lambda feed, _: len(ge.sweep(ge.EveryNth(1), feed, n=[1, 2, 3])),
    "visits": lambda feed, _: 3 * len(ge.visits(feed, BOX)),
    "write_feed": lambda feed, folder: len(written(feed, folder)),
}
# Each gives something that has one row for the one report inside.
INSIDE = FEED[1:2]
WITH_FENCES = {
    "explore": lambda fences: ge.explore(FEED, fences).fences.frame,
    "Geofences": lambda fences: ge.Geofences(fences).frame,
    "GeoTagger": lambda fences: ge.replay(ge.GeoTagger(fences), FEED).output.dropna(subset="geotags"),
    "read_geofences": lambda fences: ge.read_geofences(fences).frame,
    "spatial": lambda fences: ge.replay(ge.Filter(ge.spatial("inside", fences)), FEED).output,
    "visits": lambda fences: ge.visits(FEED, fences),
    **{
        name: lambda fences, name=name: ge.replay(getattr(ge, name)(fences), INSIDE).output
        for name in ("DifferenceCreator", "Intersector", "SymmetricDifferenceCreator", "UnionCreator")
    },
}


def taking(*parameters):
    public = {name: each for name in ge.__all__ if callable(each := getattr(ge, name))}
    own = {name: each.__init__ if isinstance(each, type) else each for name, each in public.items()}
    return {name for name, each in own.items() if set(parameters) & set(inspect.signature(each).parameters)}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "run.recording"
    ge.Live(PASS, list(ge.events(FEED)), record=path).start().stop()
    return ge.read_recording(path)


def test_every_public_function_is_tried():
    results = {"Comparison", "Finding", "Findings", "Verdict"}  # Users do not make these.
    assert (
        taking("feed", "feeds") - results - WITH_A_FEED.keys()
        == taking("fences") - WITH_FENCES.keys()
        == set()
    )


@pytest.mark.parametrize("name", WITH_A_FEED)
def test_a_recording_in_place_of_a_feed(recording, tmp_path, name):
    assert WITH_A_FEED[name](recording, tmp_path) == 3


def test_a_recordings_clock_is_the_one_that_is_named(recording):
    assert ge.profile(recording).reading.loc["clock", "read as"].startswith("received_time")
    pd.testing.assert_frame_equal(ge.NoOperation().process_batch(recording), recording.feed)


@pytest.mark.parametrize("name", WITH_FENCES)
@pytest.mark.parametrize(
    "fences", [BOX, [BOX], FEATURE["geometry"], FEATURE, {"type": "FeatureCollection", "features": [FEATURE]}]
)
def test_geojson_or_a_shape_in_place_of_fences(name, fences):
    assert len(WITH_FENCES[name](fences)) == 1


def test_a_dict_that_is_no_geojson():
    with pytest.raises(ge.InputError, match="not a GeoJSON"):
        ge.Geofences({"Depot": BOX})
