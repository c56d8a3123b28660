"""The settings that a feed suggests. Each value is replayed, and what is said of it is what that replay counted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..config.resources import SERVER_TRACKS
from ..expressions.spatial import spatial
from ..geofences.store import Geofences
from ..model.errors import counted
from ..processors.event_joiner.processor import EventJoiner
from ..processors.event_volume_controller import EventVolumeController
from ..processors.field_enricher.processor import FieldEnricher
from ..processors.field_mapper import FieldMapper
from ..processors.filter import Filter
from ..processors.track_gap_detector import TrackGapDetector
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import OUTPUT, merge
from ..service.summary import summarise

_MISSED = 3  # A gap is this many of a track's usual intervals.
_SERVED = 5  # The reports that one fetched record should serve.
_SHARES = (
    0.99,
    0.9,
    0.5,
)  # Of the tracks, those whose ordinary rhythm a gap must outlast. The first is suggested.
_SIDES = {"Busy": "1 = 1", "Silent": "1 = 0"}


class FeedRhythm(NamedTuple):
    """A feed, and how often its tracks report."""

    timeline: Timeline
    tracks: list[str]
    usual: np.ndarray  # Seconds, for each track that has reported often enough to tell.

    @property
    def name(self) -> str:
        return self.timeline.definitions[0].name

    @property
    def typical(self) -> float:
        return float(np.median(self.usual))


class Suggestion(NamedTuple):
    setting: str
    of: str
    value: object
    why: str


def suggested_settings(feed: FeedRhythm, match: FeedRhythm | None) -> pd.DataFrame:
    """A row for each setting that this feed has something to say about."""
    found = list(_cache_sizes(feed, match)) if feed.tracks else []
    if len(feed.usual):
        found += [_gap(feed), _cache_refresh(feed)]
        if match is not None and len(match.usual):
            found.append(_interval(*sorted((feed, match), key=lambda each: each.typical)))
    return pd.DataFrame(found, columns=list(Suggestion._fields), dtype=object).set_index("setting")


def _cache_sizes(feed: FeedRhythm, match: FeedRhythm | None) -> Iterator[Suggestion]:
    size = len(feed.tracks)
    if "GEOMETRY" in feed.timeline.definitions[0].tags:
        anywhere = gpd.GeoDataFrame({"name": ["Any"]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
        evictions = _evictions(Filter(spatial("enter", Geofences(anywhere, max_tracks=size))), feed)
        fits = "within" if size <= SERVER_TRACKS else "over"
        why = f"a place for each track, which is {fits} the server's {SERVER_TRACKS:,}; {evictions}"
        yield Suggestion("max_tracks", "Geofences", size, why)

    by_track = "a record for each track, if the track id is the key"
    larger = match if match is not None and len(match.tracks) > size else feed
    key = larger.timeline.definitions[0].tagged("TRACK_ID")
    # A partner that never comes leaves the cache at its fullest.
    sides = merge(
        *(Filter(sends) | FieldMapper({"key": key}, definition=side) for side, sends in _SIDES.items())
    )
    joiner = EventJoiner("Busy", "key", "Silent", "key", cache_size=len(larger.tracks))
    yield Suggestion(
        "cache_size", "EventJoiner", len(larger.tracks), f"{by_track}; {_evictions(sides | joiner, larger)}"
    )
    yield Suggestion("max_records", "FieldEnricher", size, f"{by_track}; {_evictions(_enricher(feed), feed)}")


def _gap(feed: FeedRhythm) -> Suggestion:
    rhythms = np.quantile(feed.usual, _SHARES, method="higher")
    gap, *shorter = dict.fromkeys(math.ceil(_MISSED * each) for each in rhythms)

    def alarms(seconds: int) -> str:
        playback = Playback(TrackGapDetector(seconds) | Filter("gap = true"), feed.timeline)
        return counted(len(playback.outputs[OUTPUT]), "alarm")

    others = "".join(f"; {each:,} raises {alarms(each)}" for each in shorter)
    why = f"seconds, or three reports of the slowest tracks; it raises {alarms(gap)}{others}"
    return Suggestion("gap", "TrackGapDetector", gap, why)


def _cache_refresh(feed: FeedRhythm) -> Suggestion:
    refresh = f"{math.ceil(_SERVED * feed.typical / 60)}min"
    queries = _counts(_enricher(feed, cache_refresh=refresh), feed)["cache miss"]
    why = f"five reports of a typical track; {queries:,} of {counted(len(feed.timeline), 'event')} then ask the layer"
    return Suggestion("cache_refresh", "FieldEnricher", refresh, why)


def _interval(fast: FeedRhythm, slow: FeedRhythm) -> Suggestion:
    interval = max(1, math.floor(slow.typical))
    sent = _counts(EventVolumeController(interval), fast)["sent"]
    why = f"seconds, on {fast.name}, which then sends {sent:,} to the {len(slow.timeline):,} of {slow.name}"
    return Suggestion("interval", "EventVolumeController", interval, why)


def _enricher(feed: FeedRhythm, **settings: Any) -> Any:
    layer = pd.DataFrame({"key": feed.tracks, "found": 1})
    keys = FieldMapper({"key": feed.timeline.definitions[0].tagged("TRACK_ID")})
    return keys | FieldEnricher(layer, "key", "key", "found", max_records=len(feed.tracks), **settings)


def _counts(service: Any, feed: FeedRhythm) -> pd.Series:
    """What the last node counted."""
    return summarise(Playback(service, feed.timeline).end.graph).iloc[-1]


def _evictions(service: Any, feed: FeedRhythm) -> str:
    return counted(int(_counts(service, feed).filter(like="evicted").sum()), "eviction")
