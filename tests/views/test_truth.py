"""At any position, on services of every family, the view's marks, bands and counts are a replay's of that prefix."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geoevent_nb as ge
from geoevent_nb.runners.stepping import playback
from geoevent_nb.views.page import embedded
from geoevent_nb.views.stepper.replay import SteppedReplay
from tests.analysis.samples import IN, OUT, F, track
from tests.analysis.test_traits import OddOnes
from tests.builders import at, feed
from tests.views.pages import unpacked

IDS = list("abcd")
CREWS = pd.DataFrame(
    {"truck": IDS * 2, "crew": ["day"] * 4 + ["night"] * 4, "since": [at(0)] * 4 + [at(12)] * 4}
)
FAMILIES = {
    "enter and exit": lambda: ge.Filter(ge.spatial("exit", F)) | ge.GeoTagger(F, "exit"),
    "few tracks": lambda: ge.GeoTagger(ge.Geofences(F.frame, max_tracks=2), "enter"),
    "throttle": lambda: (
        ge.EventVolumeController(6, 2) | ge.GeoTagger(F, "exit") | ge.Filter("geotags IS NOT NULL")
    ),
    "joiner": lambda: ge.EventJoiner("A", "id", "B", "id", cache_size=2),
    "enricher": lambda: ge.FieldEnricher(
        ge.FeatureTable(CREWS, valid_from="since"), "truck", "id", "crew", cache_refresh="9s", max_records=3
    ),
    "detectors": lambda: ge.Service({"gaps": ge.TrackGapDetector(5, check_every=2), "odd": OddOnes()}),
    "table": lambda: ge.UpdateFeature(),
    "orphans": lambda: ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1"),
    "swept orphans": lambda: (
        ge.OrphanDetector() | ge.UpdateFeature(delete_where="to_delete = 1", delete_every=25)
    ),
}
POLLED = ("table", "orphans", "swept orphans")


class Case:
    """A random feed, and a replay of each of its prefixes. Polls can be cut only at their ends."""

    def __init__(self, family, seed):
        self.family, random = family, np.random.default_rng(seed)
        if family in POLLED:
            lists = [random.choice(IDS, random.integers(1, 4), replace=False) for _ in range(9)]
            self.polls = {
                at(10 * n): pd.DataFrame({"id": ids, "lon": 9 + random.random(len(ids)), "lat": 50})
                for n, ids in enumerate(lists)
            }
            self.feeds, self.stops = (
                ge.Polls(self.polls, "A"),
                np.cumsum([len(each) for each in lists]).tolist(),
            )
            self.events = self.feeds.feed.assign(feed="A")
            return
        places = [
            [IN + random.random() / 100, OUT + random.random() / 100, None][each]
            for each in random.choice(3, 28, p=[0.45, 0.45, 0.1])
        ]
        self.feeds = {"A": track(*places, id=random.choice(IDS, 28))}
        if family == "joiner":
            self.feeds["B"] = feed(id=random.choice(IDS, 14), seconds=np.arange(14) * 2 + 0.5)
        frames = [each.assign(feed=name) for name, each in self.feeds.items()]
        self.events = pd.concat(frames).sort_values("received_time", ignore_index=True)
        self.stops = list(range(1, len(self.events) + 1))

    def replay(self, position):
        if self.family in POLLED:
            prefix = ge.Polls(dict(list(self.polls.items())[: self.stops.index(position) + 1]), "A")
        else:
            last = self.events["received_time"][position - 1]
            prefix = {name: each[each["received_time"] <= last] for name, each in self.feeds.items()}
        return ge.replay(FAMILIES[self.family](), prefix)

    def marks(self, position):
        """Worked out from what the replay gives a user: its outputs, its caches and its explanations."""
        run, played = self.replay(position), self.events[:position]
        sent = {each for name in run for each in run.sources(name)}
        if (
            self.family == "detectors"
        ):  # A gap is put down to the event that moved the clock, which did not send it.
            gaps = run["gaps"]
            sent = {*run.sources("odd"), *run.sources("gaps")[~gaps["gap"].to_numpy(bool)]}
        latest = played[played["geometry"].notna()].drop_duplicates("id", keep="last")["id"]
        symbols = {number: "sent" if number in sent else "dropped" for number in latest.index}
        for number, key in latest.items():
            if self.family == "enricher" and "stale" in run.explain(number):
                symbols[number] = "fault"
            elif self.family == "joiner" and number not in sent:
                later = played[number + 1 :].query("id == @key")[:1]
                is_held = len(run.cache("EventJoiner").query("definition == 'A' and key == @key"))
                symbols[number] = "held" if is_held else "evicted"
                if len(later) and (later["feed"].iloc[0] == "A" or later.index[0] in sent):
                    symbols[number] = "dropped" if later["feed"].iloc[0] == "A" else "sent"
            elif self.family in POLLED and key not in set(run.cache("UpdateFeature")["id"]):
                del symbols[number]
            elif self.family in POLLED and key not in set(
                list(self.polls.values())[self.stops.index(position)]["id"]
            ):
                symbols[number] = "orphan" if self.family == "table" else "flagged"
        return symbols


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**16))
def test_any_position_is_a_replay_of_that_prefix(family, seed):
    case = Case(family, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playback, "_LEAST_STRIDE", 16)
        patch.setattr(playback, "_NEAR", 4)
        moments = SteppedReplay({"": FAMILIES[family]()}, [case.feeds])
        for position in np.random.default_rng(seed).choice(case.stops, 3).tolist():
            [side], run = moments.at(position)["sides"], case.replay(position)
            assert moments.sides[0].marks(position)[0] == case.marks(position)
            counts = {f"output {name}": [len(run[name])] for name in run}
            for name, (received, sent) in run.summary()[["received", "sent"]].iterrows():
                size = case.events[:position]["id"].nunique() if name == "OddOnes" else len(run.cache(name))
                counts[f"node {name}"] = [received, sent, size]
            assert side["record"]["counts"] == counts
            for column in side["strip"]["columns"][-4:]:
                if column["position"] + 1 in case.stops:
                    check_column(column, side["strip"]["key"], case.replay(column["position"] + 1))


def check_column(column, key, run):
    for row, cell in column["cells"].items():
        role, name = row.split(" ", 1)
        if role == "output" and column["isOwn"] and name != "gaps":
            assert ("mark" in cell) == (column["position"] in run.sources(name))
        if role == "node" and "bands" in cell:
            held = list(run._engine.graph.nodes[name].remembers("A", key))
            assert [band["words"] for band in cell["bands"] if band["words"]] == [each.words for each in held]
            assert [band.get("actual") for band in cell["bands"] if band["words"]] == [
                each.actual for each in held
            ]
            if name != "OddOnes":
                assert bool(held) == (key in run.cache(name).astype(str).to_numpy())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_page_holds_what_the_notebook_shows(family):
    """The page is made event by event. The notebook leaps by batches, and searches for who evicted whom."""
    moments = SteppedReplay({"": FAMILIES[family]()}, [Case(family, 1).feeds])
    records, marks, caches = unpacked(embedded(moments, 0))["sides"][0]["records"], {}, {}
    [side] = moments.sides
    for position, record in enumerate(sorted(records, key=lambda each: each["position"]), 1):
        marks |= {track: [place, symbol] for track, place, symbol in record["marks"]}
        shown = [
            [moments.locations.place(latest), symbol] for latest, symbol in side.marks(position)[0].items()
        ]
        assert sorted(each for each in marks.values() if each[1]) == sorted(shown)
        caches |= {(node, key): words for node, key, words in record["cache"]}
        for name in side.layout.stateful if family != "joiner" else ():
            size = side.history.record(position - 1)["counts"][f"node {name}"][2]
            assert sum(node == name and words != "" for (node, _), words in caches.items()) == size
    for key in range(len(moments.keys.names) - 1):
        saved = [
            each["columns"][str(key)]
            for each in sorted(records, key=lambda each: each["position"])
            if str(key) in each["columns"]
        ]
        assert saved[-12:] == json.loads(json.dumps(side.history.columns(key, len(moments))))
