"""What happened on a day, as plain reports and zones, and the ways in which a feed of it gets spoiled."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise, permutations
from statistics import median
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import Geod

import geoevent_nb as ge

MOST_TRACKS, MOST_REPORTS = 14, 900
GEOD = Geod(ellps="WGS84")


class Report(NamedTuple):
    track: str
    time: float  # Seconds since the Unix epoch, as is `arrives`.
    x: float | None
    y: float | None
    pace: float | None
    fleet: str
    arrives: float


@dataclass(frozen=True)
class Scene:
    """`reports` is what the server gets, and `true` what a careful person could tell from that."""

    name: str
    reports: list[Report]
    true: list[Report]
    zones: dict[str, shapely.Geometry]
    typical: float  # Seconds between the reports of a middling track.
    slowest: float  # What nine in ten of the slowest track's intervals stay under.
    polls: tuple[float, ...] = ()
    has_engine: bool = False
    aliases: dict[str, str] = field(default_factory=dict)  # Tracks that report under another's id.

    @cached_property
    def end(self):
        return max(report.arrives for report in self.reports)

    @cached_property
    def tracks(self):
        return sorted({report.track for report in self.true})

    @cached_property
    def fences(self):
        frame = gpd.GeoDataFrame({"name": list(self.zones)}, geometry=list(self.zones.values()), crs=4326)
        return ge.Geofences(frame, category="Zones")

    @cached_property
    def busiest_zone(self):
        return max(self.zones, key=lambda zone: len({r.track for r in self.true if zone in self.zones_at(r)}))

    def pace_at(self, share):
        return round(float(np.quantile([r.pace for r in self.true if r.pace is not None], share)), 2) + 0.005

    def zones_at(self, report):
        return self._zones_by_place.get((report.x, report.y), [])

    @cached_property
    def _zones_by_place(self):
        places, found = list({(r.x, r.y) for r in self.true if r.x is not None}), defaultdict(list)
        for zone, shape in self.zones.items():
            for at in np.flatnonzero(shapely.intersects_xy(shape, places)):
                found[places[at]].append(zone)
        return found

    @cached_property
    def feeds(self):
        if self.polls:
            frames = {
                _moments([at])[0]: _frame([r for r in self.reports if r.arrives == at]) for at in self.polls
            }
            return {"Feed": ge.Polls(frames, "Feed", track_id="track", time="time", x="lon", y="lat")}
        frame = _frame(self.reports).assign(arrives=_moments([r.arrives for r in self.reports]))
        named = {"track_id": "track", "time": "time"}
        feeds = {"Feed": ge.as_feed(frame, "Feed", received="arrives", x="lon", y="lat", **named)}
        if self.has_engine:
            feeds["Engine"] = ge.as_feed(self._engine_readings(), "Engine", **named)
        return feeds

    def _engine_readings(self):
        """One for each report, halfway to the next."""
        readings = [
            (self.aliases.get(track, track), (report.time + later) / 2, report.pace, report.fleet)
            for track, own in by_track(self.true).items()
            for report, later in zip(own, [*(each.time for each in own[1:]), own[-1].time], strict=True)
        ]
        frame = pd.DataFrame(readings, columns=["track", "time", "pace", "fleet"])
        return frame.assign(time=_moments(frame["time"]))


def by_track(reports):
    tracks = defaultdict(list)
    for report in reports:
        tracks[report.track].append(report)
    return tracks


def metres(one, other):
    return GEOD.inv(one.x, one.y, other.x, other.y)[2]


def _moments(seconds):
    return pd.to_datetime(
        np.round(np.asarray(seconds, np.float64) * 1000).astype(np.int64), unit="ms", utc=True
    )


def _frame(reports):
    frame = pd.DataFrame(reports, columns=["track", "time", "lon", "lat", "pace", "fleet", "arrives"])
    frame = frame.astype({"lon": "float64", "lat": "float64", "pace": "float64"})
    return frame.assign(time=_moments(frame["time"])).drop(columns="arrives")


def random_scene(random):
    """Vans that drive between sites, park, and now and then fall silent."""
    sites = np.array([10.0, 50.0]) + random.uniform(0, 0.06, (6, 2))
    beat, rows = float(random.choice([10, 30, 60])), []
    for van in range(random.integers(4, 10)):
        time, place = 1_714_550_400 + int(random.integers(10 * beat)), sites[random.integers(6)] + 0.01
        while time < 1_714_550_400 + 90 * beat:
            goal, step = sites[random.integers(6)], random.uniform(0.002, 0.005)
            path = np.linspace(place, goal, 2 + int(np.hypot(*(goal - place)) / step))[1:]
            for place in [*path, *[goal] * int(random.choice([0, 0, 3, 14]))]:
                time += int(beat * random.uniform(0.9, 1.1) * (12 if random.random() < 0.01 else 1))
                rows.append((f"van {van}", time, *(place + random.normal(0, 2e-5, 2))))
    return _scene("random", rows, random)


def real_scene(name, feed, random, zones=None):
    """Some tracks of a recording, with their real times and locations."""
    tags = ge.definition_of(feed).tags
    feed = feed[feed.geometry.notna() & feed[tags["TRACK_ID"]].notna() & feed[tags["TIME_START"]].notna()]
    seconds = (feed[tags["TIME_START"]] - pd.Timestamp(0, tz="UTC")).dt.total_seconds().round()
    places = feed.geometry.to_crs(4326)
    table = pd.DataFrame(
        {"track": "t" + feed[tags["TRACK_ID"]].astype(str), "time": seconds, "x": places.x, "y": places.y}
    )
    table = table.drop_duplicates(["track", "time"])
    extents = table.groupby("track")[["x", "y"]].std().sum(axis=1)[table["track"].value_counts() >= 5]
    chosen = random.permutation(extents.nlargest(4 * MOST_TRACKS).index.to_numpy(object))[:MOST_TRACKS]
    table = table[table["track"].isin(chosen)].sort_values("time", kind="stable")
    start = random.integers(max(len(table) - MOST_REPORTS, 0) + 1)
    return _scene(name, table[start : start + MOST_REPORTS].to_numpy(object).tolist(), random, zones)


@cache
def _harbor():
    counties = ge.datasets.counties().frame.to_crs(4326)
    return ge.datasets.harbor(), dict(zip(counties["name"], counties.geometry, strict=True))


def harbor_scene(random):
    ships, counties = _harbor()
    return real_scene("ships", ships, random, counties if random.random() < 0.5 else None)


def _scene(name, rows, random, zones=None):
    reports, beats = [], []
    plain = (
        Report(track, float(time), float(x), float(y), 0.0, "", float(time)) for track, time, x, y in rows
    )
    for number, own in enumerate(by_track(sorted(plain, key=lambda report: report.time)).values()):
        paces = [0.0, *(round(metres(a, b) / (b.time - a.time), 2) for a, b in pairwise(own))]
        reports += [
            each._replace(pace=pace, fleet="ab"[number % 2]) for each, pace in zip(own, paces, strict=True)
        ]
        beats += [np.quantile(np.diff([each.time for each in own]), [0.5, 0.9])] if len(own) > 1 else []
    reports.sort(key=lambda report: report.time)
    usual, long = np.transpose(beats).tolist()
    return Scene(name, reports, reports, zones or _zones(reports, random), median(usual), round(max(long)))


def _zones(reports, random):
    """Up to five boxes that do not meet, each a few steps wide, where some track has been."""
    steps = [np.hypot(b.x - a.x, b.y - a.y) for own in by_track(reports).values() for a, b in pairwise(own)]
    reach, zones = np.quantile(steps, 0.8), []
    for at in random.permutation(len(reports))[:40]:
        x, y = np.array(reports[at][2:4]) + random.uniform(-0.3, 0.3, 2) * reach
        half = reach * random.uniform(1, 2.5)
        box = shapely.box(x - half, y - half, x + half, y + half)
        if len(zones) < 5 and all(box.distance(other) > 2 * reach for other in zones):
            zones.append(box)
    return {f"Zone {number}": box for number, box in enumerate(zones, 1)}


def polled(scene):
    """Each poll has the latest report of every track that was heard from lately."""
    period = round(3 * scene.typical)
    polls = tuple(np.arange(scene.true[0].time + period, scene.end, period)[:25].tolist())
    rows = []
    for at in polls:
        latest = {r.track: r for r in scene.true if at - 2 * period < r.time <= at}
        rows += [report._replace(arrives=at) for report in latest.values()]
    return replace(scene, reports=rows, true=rows, polls=polls)


def _some(scene, random):
    return (random.random(len(scene.reports)) < random.choice([0.01, 0.05, 0.1])).tolist()


def _delayed(scene, report, random):
    return report._replace(
        arrives=min(scene.end, report.arrives + round(scene.typical * random.uniform(1.5, 6)))
    )


def _arriving(scene, reports):
    return replace(scene, reports=sorted(reports, key=lambda report: report.arrives))


def late(scene, random):
    chosen = zip(scene.reports, _some(scene, random), strict=True)
    return _arriving(scene, [_delayed(scene, each, random) if is_late else each for each, is_late in chosen])


def repeated(scene, random):
    chosen = zip(scene.reports, _some(scene, random), strict=True)
    return _arriving(
        scene, [*scene.reports, *(_delayed(scene, each, random) for each, again in chosen if again)]
    )


def _spoiled(scene, random, sent, known):
    chosen = {
        each[:2] for each, is_spoiled in zip(scene.reports, _some(scene, random), strict=True) if is_spoiled
    }
    return replace(
        scene,
        reports=[sent(each) if each[:2] in chosen else each for each in scene.reports],
        true=[known(each) if each[:2] in chosen else each for each in scene.true],
    )


def _nowhere(report):
    return report._replace(x=None, y=None)


def null_locations(scene, random):
    return _spoiled(scene, random, _nowhere, _nowhere)


def null_values(scene, random):
    def blank(report):
        return report._replace(pace=None)

    return _spoiled(scene, random, blank, blank)


def wild(scene, random):
    """Reports that are tens or hundreds of steps from where their track is, or else at (0, 0)."""
    steps = [
        np.hypot(b.x - a.x, b.y - a.y)
        for own in by_track(scene.true).values()
        for a, b in pairwise(own)
        if a.x and b.x
    ]
    reach, is_zero = float(np.quantile(steps, 0.9)), random.random() < 0.3

    def thrown(report):
        if report.x is None or is_zero:
            return report._replace(x=0.0, y=0.0)
        angle, far = random.uniform(0, 2 * np.pi), min(reach * random.uniform(20, 200), 5)
        return report._replace(x=report.x + far * np.cos(angle), y=report.y + far * np.sin(angle))

    return _spoiled(scene, random, thrown, _nowhere)


def shared_ids(scene, random):
    """Two tracks that are about at the same time. One after the other, nothing could tell them from a single track."""
    lives = {track: (own[0].time, own[-1].time) for track, own in by_track(scene.true).items()}
    pairs = [
        (one, other)
        for one, other in permutations(scene.tracks, 2)
        if min(lives[one][1], lives[other][1]) - max(lives[one][0], lives[other][0]) > 3 * scene.typical
    ]
    if not pairs:
        return scene
    one, other = pairs[random.integers(len(pairs))]
    reports = [each._replace(track=other) if each.track == one else each for each in scene.reports]
    return replace(scene, reports=reports, aliases={one: other})


SPOILS = (late, repeated, null_locations, null_values, wild, shared_ids)
