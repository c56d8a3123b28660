"""Services of every family, and random feeds for them."""

import numpy as np
import pandas as pd

import geoevent_nb as ge
from tests.analysis.samples import IN, OUT, F, track
from tests.analysis.test_traits import OddOnes
from tests.builders import at, feed

IDS = list("abcd")
CREWS = pd.DataFrame(
    {"truck": IDS * 2, "crew": ["day"] * 4 + ["night"] * 4, "since": [at(0)] * 4 + [at(12)] * 4}
)


class Census(ge.Processor):
    """Its state and its timer's events belong to no track."""

    def __init__(self):
        self.count = 0

    def handle(self, event):
        self.count += 1

    @ge.on_clock(every=7)
    def report(self, now):
        yield {"count": self.count}


FAMILIES = {
    "enter and exit": lambda: ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit"),
    "few tracks": lambda: ge.GeoTagger(ge.Geofences(F.frame, max_tracks=2), "enter"),
    "throttle": lambda: (
        ge.EventVolumeController(6, 2) | ge.GeoTagger(F, "exit") | ge.Filter("geotags IS NOT NULL")
    ),
    "joiner": lambda: (
        ge.merge(ge.Input("A"), ge.Input("B")) | ge.EventJoiner("A", "id", "B", "id", cache_size=2)
    ),
    "enricher": lambda: ge.FieldEnricher(
        ge.FeatureTable(CREWS, valid_from="since", latency=2),
        "truck",
        "id",
        "crew",
        cache_refresh="9s",
        max_records=3,
    ),
    "detectors": lambda: ge.Service(
        {
            "gaps": ge.TrackGapDetector(5, check_every=2, forget_after=9) | ge.Filter("gap = true"),
            "incidents": ge.IncidentDetector(ge.spatial("inside", F), expiry=4)
            | ge.FieldMapper({"s": "status"}),
        }
    ),
    "starved detector": lambda: ge.Filter(ge.spatial("outside", F)) | ge.TrackGapDetector(6, check_every=1),
    "your own": lambda: ge.Service({"odd": OddOnes(), "census": Census()}),
    "table": lambda: ge.UpdateFeature(),
    "orphans": lambda: ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1"),
    "swept orphans": lambda: (
        ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1", delete_every=20)
    ),
}
POLLED = ("table", "orphans", "swept orphans")


def random_feeds(family, seed):
    """Polls, some of them empty, or else a dict of feeds."""
    random = np.random.default_rng(seed)
    if family in POLLED:
        lists = [random.choice(IDS, size, replace=False) for size in [2, *random.integers(0, 4, 9)]]
        frames = [pd.DataFrame({"id": ids, "lon": 9 + random.random(len(ids)), "lat": 50}) for ids in lists]
        return ge.Polls({at(10 * n): each for n, each in enumerate(frames)}, "A")
    places = [
        [IN + random.random() / 100, OUT + random.random() / 100, None][each]
        for each in random.choice(3, 28, p=[0.45, 0.45, 0.1])
    ]
    feeds = {"A": track(*places, id=random.choice(IDS, 28))}
    if family == "joiner":
        feeds["B"] = feed(id=random.choice(IDS, 14), seconds=np.arange(14) * 2 + 0.5)
    return feeds
