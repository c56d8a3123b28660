"""Random services: chains, branches, merges and diamonds of every sort of node."""

import geopandas as gpd
import shapely
from hypothesis import strategies as st

import geoevent_nb as ge
from tests.conformance import conformance, feeds

FENCES = ge.Geofences(
    gpd.GeoDataFrame(
        {"name": ["west", "middle"]}, geometry=[shapely.box(0, 0, 2, 4), shapely.box(1, 1, 3, 3)], crs=4326
    )
)


class Echo(ge.Processor):
    """Sends an event up to twice, numbered, so that any change of order shows."""

    def __init__(self):
        self.sent = {}

    def handle(self, event):
        key = event.track_id if self.partition_key else "all"
        for _ in range(0 if key is None else (event["n"] or 0) % 3):
            self.sent[key] = self.sent.get(key, 0) + 1
            yield {**event, "n": self.sent[key]}


class EchoByTrack(Echo):
    partition_key = "TRACK_ID"


def common(name, **sources):
    """Brings any branch to one set of fields."""
    mapping = {"id": "TRACK_ID", "n": "n", "geometry": "GEOMETRY"} | sources
    tags = {"TRACK_ID": "id", "GEOMETRY": "geometry"}
    return ge.FieldMapper(mapping, definition=name, types={"id": "String", "n": "Long"}, tags=tags)


STEPS = [
    lambda: ge.EventVolumeController(4, 2),
    lambda: ge.EveryNth(2),
    lambda: ge.Filter("n <> 1"),
    lambda: ge.Filter(~ge.spatial("exit", FENCES) | ge.where("n > 2")),
    lambda: (
        ge.GeoTagger(FENCES, "enter")
        | ge.Filter("geotags IS NOT NULL OR n > 0")
        | ge.FieldReducer(remove="geotags")
    ),
    lambda: ge.TrackGapDetector(4, check_every=3) | common("A", n="1"),
    lambda: ge.TrackGapDetector(2, check_every=2, mode="continuous", forget_after=7) | common("B", n="2"),
    lambda: common(None, id="n % 3"),
    EchoByTrack,
]


@st.composite
def services(draw, partitionable=False):
    steps = STEPS if partitionable else [*STEPS, Echo]
    branches = [ge.Input("A") | common("A"), ge.Input() | common(None)]
    for _ in range(draw(st.integers(1, 5))):
        upstream = ge.merge(*draw(st.lists(st.sampled_from(branches), min_size=1, max_size=2)))
        if draw(st.integers(0, 5)):
            branches.append(upstream | draw(st.sampled_from(steps))())
        else:
            sides = ge.merge(upstream | common("L"), draw(st.sampled_from(branches)) | common("R"))
            joiner = ge.EventJoiner(
                "L",
                "id",
                "R",
                "id",
                cache_size=None if partitionable else 2,
                clear_after_join=draw(st.booleans()),
            )
            branches.append(
                sides | joiner | common("A", id="L_id", n="L_n * 10 + R_n", geometry="R_geometry")
            )
    return ge.merge(branches[-1], *draw(st.lists(st.sampled_from(branches), max_size=2))) | common("Out")


test_conformance = conformance(services(), feeds(("A", "B"), most=16), examples=40)
