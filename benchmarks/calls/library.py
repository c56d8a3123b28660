"""The public functions and classes. A row is our call, what a user would write instead, and that in words."""

# ruff: noqa: E501
import math
from functools import partial
from types import SimpleNamespace

import geopandas as gpd
import pandas as pd
import shapely

import geoevent_nb as ge

from . import by_hand
from .by_hand import drawn, joined, located
from .inputs import COUNTIES


class Moving(ge.Processor):
    def handle(self, event):
        yield event if event["speed"] > 1 else ge.Drop("at rest")

    @ge.remembers
    def nothing(self, track):
        return None


class MovingInBatches(Moving):
    @ge.on_batch
    def handle_frame(self, frame):
        return frame[frame["speed"] > 1], {"at rest": frame["speed"] <= 1}


class PerHour(ge.Processor):
    count = 0

    def handle(self, event):
        self.count += 1

    @ge.on_clock(every="1h")
    def report(self, now):
        yield {"count": self.count}
        self.count = 0


def output(service, g, **options):
    return ge.replay(service, g.feed, **options).output


def moving(g):
    return g.feed.query("speed > 1")


def live(source):
    with ge.Live(ge.NoOperation(), source) as running:
        running.wait()


def played_live(g):
    with ge.Live(g.service, ge.sources.Play(g.feed, speed=math.inf)) as running:
        running.wait()


def made_events(g):
    definition = ge.Definition(
        "Ships", {"id": "String", "time": "String", "lon": float, "lat": float, "speed": float}
    )
    return [ge.Event(record, definition, received_time=record["time"]) for record in g.records]


def datasets(g):
    return ge.datasets.harbor(), ge.datasets.counties(), ge.datasets.campus(), ge.datasets.campus_fences()


def with_mishap(make, g):
    return output(g.service, g, mishap=make(g.middle))


_MISHAPS = {
    "Restart": ge.mishaps.Restart,
    "Stall": lambda at: ge.mishaps.Stall(at, "10min"),
    "LateBatch": lambda at: ge.mishaps.LateBatch(at, "10min", "5min"),
    "Late": lambda at: ge.mishaps.Late(0.1, "5min"),
    "Repeats": lambda at: ge.mishaps.Repeats(0.1, "5s"),
    "NoGeometry": lambda at: ge.mishaps.NoGeometry(0.1),
    "NoFences": lambda at: ge.mishaps.NoFences(at, "10min"),
}

ROWS = {
    "as_feed": (lambda g: ge.as_feed(g.table), lambda g: located(g.table), "times, points and a sort"),
    "definition_of": (lambda g: ge.definition_of(g.feed), lambda g: g.feed.head().describe(), "`head().describe()`"),
    "events": (lambda g: list(ge.events(g.feed)), lambda g: g.feed.to_dict("records"), "`to_dict`"),
    "to_feed": (lambda g: ge.to_feed(g.events), lambda g: gpd.GeoDataFrame(map(dict, g.events)), "a frame of dicts"),
    "repeat": (lambda g: ge.repeat(g.feed, 3), by_hand.repeated, "`concat`"),
    "drive": (lambda g: ge.drive(g.route, speed="36 km/h", every=10), by_hand.driven, "interpolating in UTM"),
    "read_feed": (lambda g: ge.read_feed(g.folder / "feed.csv"), by_hand.from_csv, "`read_csv`"),
    "write_feed": (lambda g: ge.write_feed(g.feed, g.folder / "a.parquet"), lambda g: g.feed.to_parquet(g.folder / "b.parquet"), "`to_parquet`"),
    "read_polls": (lambda g: ge.read_polls(g.folder / "polls"), by_hand.polls, "`json` and `concat`"),
    "read_geofences": (lambda g: ge.read_geofences(g.folder / "zones.geojson"), lambda g: gpd.read_file(g.folder / "zones.geojson"), "`read_file`"),
    "replay": (lambda g: ge.replay(g.service, g.feed).output, joined, "`sjoin`"),
    "replay_files": (lambda g: ge.replay_files(g.service, g.folder / "feed.csv", out=g.folder / "out"), by_hand.joined_from_files, "read, `sjoin`, write"),
    "Run.explain": (lambda g: g.run.explain(len(g.feed) // 2), joined, "`sjoin`"),
    "Run.counts": (lambda g: g.run.counts(), joined, "`sjoin`"),
    "compare": (lambda g: ge.compare(g.service, g.other, g.feed), by_hand.differences, "two `sjoin` and a `merge`"),
    "lint": (lambda g: ge.lint(g.service, g.feed), joined, "`sjoin`"),
    "stress": (lambda g: ge.stress(g.service, g.feed), joined, "`sjoin`"),
    "sweep": (lambda g: ge.sweep(ge.EveryNth(2), g.feed, n=[2, 5, 9]), lambda g: [g.feed[g.feed.groupby("id").cumcount() % n == 0] for n in (2, 5, 9)], "`cumcount`, three times"),
    "check_processor": (lambda g: ge.check_processor(ge.EventVolumeController(60), g.feed), by_hand.checked_in_a_loop, "one loop over `process`"),
    "profile": (lambda g: ge.profile(g.feed).problems, by_hand.described, "`describe`, gaps and repeats"),
    "profile, displayed": (lambda g: ge.profile(g.feed)._repr_html_(), lambda g: (by_hand.described(g), drawn(g.feed)), "the same and `plot`"),
    "visits": (lambda g: ge.visits(g.feed, g.zones), by_hand.stays, "`sjoin` and `groupby`"),
    "stops": (lambda g: ge.stops(g.feed), by_hand.standstills, "steps in UTM and `groupby`"),
    "places": (lambda g: ge.places(g.stops), lambda g: g.stops.to_crs(32618).buffer(50).union_all(), "buffers and their union"),
    "explore": (lambda g: ge.explore(g.feed, basemap=None), lambda g: drawn(g.feed), "`plot`"),
    "Stepper": (lambda g: ge.Stepper(g.service, g.feed), lambda g: drawn(joined(g)), "`sjoin` and `plot`"),
    "build_sheet": (lambda g: str(ge.build_sheet(g.service, g.feed)), joined, "`sjoin`"),
    "Exercise": (lambda g: ge.Exercise("Which are inside?", g.feed, solution=g.service).check(g.other), by_hand.differences, "two `sjoin` and a `merge`"),
    "read_config": (lambda g: ge.read_config(ge.datasets.harbor_export(), geofences={"Counties": COUNTIES}), by_hand.export_and_fences, "parsing it, and `read_file`"),
    "Config.read_feed": (lambda g: g.config.read_feed(g.folder / "harbor.csv"), by_hand.harbor_from_csv, "`read_csv`"),
    "read_recording": (lambda g: ge.read_recording(g.folder / "run.recording").feed, lambda g: located(pd.read_json(g.folder / "feed.ndjson", lines=True)), "`read_json`"),
    "Polls": (lambda g: ge.Polls({pd.Timestamp(second, unit="s"): poll for second, poll in g.snapshots.items()}), by_hand.stacked_polls, "`concat`"),
    "FeatureTable": (lambda g: ge.FeatureTable(g.table).apply_edits(adds=g.records[:100]), lambda g: pd.concat([g.table.copy(), pd.DataFrame(g.records[:100])]), "`copy` and `concat`"),
    "poll_features": (lambda g: ge.poll_features(g.layer, "speed > 1"), lambda g: g.table.query("speed > 1"), "`query`"),
    "Geofences": (lambda g: ge.Geofences(g.zones), lambda g: (g.zones.is_valid, shapely.STRtree(g.zones.geometry)), "`is_valid` and an STRtree"),
    "Event, Definition": (made_events, lambda g: [{**record, "time": pd.Timestamp(record["time"], tz="UTC")} for record in g.records], "dicts with a `Timestamp`"),
    "where": (lambda g: output(ge.Filter(ge.where("speed > 1")), g), moving, "`query`"),
    "spatial": (lambda g: output(ge.Filter(ge.spatial("inside", g.fences)), g), joined, "`sjoin`"),
    "merge": (lambda g: output(ge.merge(ge.Filter("speed > 15"), ge.Filter("speed < 5")), g), lambda g: pd.concat([g.feed.query("speed > 15"), g.feed.query("speed < 5")]).sort_index(), "`concat` and a sort"),
    "Chain.process_batch": (lambda g: (ge.GeoTagger(g.fences) | ge.Filter("geotags IS NOT NULL")).process_batch(g.feed), joined, "`sjoin`"),
    "Service": (lambda g: dict(ge.replay(ge.Service({"inside": g.service, "moving": ge.Filter("speed > 1")}), g.feed)), lambda g: (joined(g), moving(g)), "`sjoin` and `query`"),
    "Processor, Drop, remembers": (partial(output, Moving()), by_hand.moving_in_a_loop, "a loop over `to_dict`"),
    "on_batch": (partial(output, MovingInBatches()), moving, "`query`"),
    "on_clock": (partial(output, PerHour()), lambda g: pd.Series(row["time"].floor("h") for row in g.feed.to_dict("records")).value_counts(), "a loop over `to_dict`"),
    "Live, Play": (played_live, by_hand.joined_in_batches, "`sjoin` in batches"),
    "Messages": (lambda g: live(ge.sources.Messages(g.records)), lambda g: located(pd.DataFrame(g.records)), "a frame of dicts"),
    "datasets": (datasets, lambda g: (gpd.read_file(COUNTIES), by_hand.harbor_from_csv(SimpleNamespace(folder=COUNTIES.parent))), "reading the two larger files"),
    **{name: (partial(with_mishap, make), joined, "`sjoin`") for name, make in _MISHAPS.items()},
}  # fmt: skip
