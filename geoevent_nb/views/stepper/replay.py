"""SteppedReplay: services on one feed, and all that the Stepper shows of them at any moment, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.compare import differences
from ...model.clock import nanoseconds
from ...model.errors import InputError
from ...model.event import Event
from ...model.keys import key_of
from ...runners.mishaps.both_days import both_days
from ...runners.mishaps.kinds import Mishap, befallen
from ...runners.stepping.occasions import MISHAP, POLL_END, START, TIMER, Occasion
from ...runners.stepping.playback import Playback, timeline_for
from ...runners.timeline import Timeline
from ..map.locations import TrackLocations
from ..map.symbols import SYMBOLS, TONES, line, mark
from ..map.viewport import Viewport
from ..privacy import Disclosure
from ..words import Data, milliseconds
from .keys import NOBODY, StripKeys
from .mishaps import mishap_word, places_in_both_days
from .moments import Moment, MomentIndex, MomentList, Subject
from .records import occasion_id
from .service_view import Record, ServiceView
from .targets import Target, described, targets_of

MOST_SERVICES = 4
COLUMNS = 12
_BLOCKS_LOOKED_BACK = 16  # For the strip's columns of timers and evictions.
_MOST_SUGGESTED = 20_000
_STRIDES = {"1 s": 1, "10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600, "1 d": 86_400}
_LEGEND_ROOM = 44  # Pixels, above and below.
_MOVES_IN_VIEW = 4  # A close-up has room for at least this many usual moves each way.


class SteppedReplay:
    def __init__(
        self,
        services: Mapping[Any, Any],
        feeds: Sequence[Any] | Timeline,
        disclosure: Disclosure | None = None,
        mishaps: Sequence[Mishap] = (),
    ) -> None:
        """`services` are by title, and may be Playbacks already. `feeds` is what `replay` takes.

        `mishaps` befall each service but the first. The timeline then has the arrivals of both days.
        """
        if not 0 < len(services) <= MOST_SERVICES:
            raise InputError(
                f"A Stepper shows from 1 to {MOST_SERVICES} services side by side, not {len(services)}."
            )
        playbacks = _played(list(services.values()), feeds, mishaps)
        timeline = playbacks[0].timeline
        if (bad_day := playbacks[-1].timeline).beside is not None:
            only_theirs = set(bad_day.poll_ends).difference(timeline.poll_ends)
            timeline = timeline.changed(poll_ends=sorted([*timeline.poll_ends, *only_theirs]))
        self.timeline = timeline
        self.disclosure = disclosure or Disclosure()
        sent = [each for stream in playbacks[0].outputs.values() for each in stream.batches]
        self.locations = TrackLocations(timeline.feeds, sent)
        self.keys = StripKeys(self.locations, timeline, [each.graph for each in playbacks])
        self.bookmarks: dict[str, MomentList] = {}  # More to jump to, such as "difference".
        self.show([self.view_of(str(title), each) for title, each in zip(services, playbacks, strict=True)])

    def __len__(self) -> int:
        return len(self.timeline)

    def view_of(self, title: str, service: Any, day: Timeline | None = None) -> ServiceView:
        """Another service on the same feed, or on one side's `day`, for `show`."""
        day = self.timeline if day is None else day
        playback = service if isinstance(service, Playback) else Playback(service, day, studied=True)
        return ServiceView(title, playback, self.locations, self.keys, self.disclosure)

    def show(self, sides: Sequence[ServiceView]) -> None:
        """Put these services side by side, in place of those that are."""
        self.sides = list(sides)
        self.bookmarks.pop("difference", None)
        self.bookmarks |= self.differences(sides)
        if mishaps := self.sides[-1].moments.mishaps:
            self.bookmarks["mishap"] = MomentList.of([Moment(each, NOBODY) for each in mishaps])
        self.refresh()

    def refresh(self) -> None:
        """Call this once a side has new findings, which may bring moments of their own."""
        self.index = MomentIndex(self.timeline, self.keys, self.sides)

    def bookmark(self, name: str, rows: pd.DataFrame) -> None:
        """Make the rows of a comparison something to jump to."""
        self.bookmarks[name] = _located(rows, self.sides)

    @staticmethod
    def differences(sides: Sequence[ServiceView]) -> dict[str, MomentList]:
        """The bookmark of the rows on which the other sides differ from the first, if there are others."""
        found = [differences(sides[0].playback, other.playback, strict=False) for other in sides[1:]]
        return {"difference": _located(pd.concat(found), sides)} if found else {}

    def subject(self, track: str) -> Subject:
        """A track's events, and the strip's keys that they have."""
        events = self.locations.events_of(track)
        return Subject(events, set(np.unique(self.keys.codes[events]).tolist()))

    def record(self, side: ServiceView, occasion: Occasion, key: int = NOBODY) -> Record:
        """With a column for each key that has a moment then. A mishap concerns all, so it has only this key's."""
        return side.record(
            occasion, (key,) if occasion.kind == MISHAP else tuple(self.index.keys_at(occasion))
        )

    def at(self, moment: Moment, node: str | None = None, tab: str = "why") -> Data:
        """All but the maps, which depend on the view. The moment's key need have no part in its occasion."""
        occasion, key = moment
        subject = Subject(self.keys.events(key), {key})
        earlier = self.index.walk(
            Moment(occasion, key + 1), subject, back=True, most_blocks=_BLOCKS_LOOKED_BACK
        )
        history = [each.occasion for each in islice(earlier, COLUMNS)][::-1]
        is_own = occasion.is_event and self.keys.codes[occasion.played] == key
        return {
            "id": occasion_id(occasion),
            "key": key,
            "position": occasion.position,
            "time": milliseconds(self.sides[0].clock(occasion)),
            "status": self.status(occasion),
            "tab": tab,
            "event": self.fields(occasion.played) if is_own and tab == "fields" else None,
            "sides": [self._side_at(side, moment, history, side.node(node), tab) for side in self.sides],
        }

    def status(self, occasion: Occasion) -> str:
        """What kind of moment it is, in a word or three."""
        if occasion.kind == POLL_END:
            return f"end of poll {self.keys.polls[occasion][0].number:,}"
        if occasion.kind == MISHAP:
            return mishap_word(self.sides[-1].moments.mishaps[occasion])
        if occasion.is_event:
            return f"event {self.timeline.recorded_at(occasion.played):,}"
        return "timer" if occasion.kind == TIMER else ""

    def fields(self, number: int, event: Event | None = None) -> Data:
        """An input event, for the Fields tab."""
        event, disclosure = self.locations.rows.event(number) if event is None else event, self.disclosure
        return {
            "position": number,
            "feed": event.definition.name,
            "track": self.locations.tracks.name_of(number),
            "fields": [
                [field, disclosure.value(value)] for field, value in event.items() if disclosure.holds(field)
            ],
        }

    def setup(self) -> Data:
        """What stays the same from one moment to the next."""
        ids, total = self.locations.tracks.names[:_MOST_SUGGESTED], len(self)
        sides = [
            side.setup()
            | {
                "targets": [
                    described(target, [*target.counted(side), *target.found(side)], total, is_fault)
                    for target, is_fault in targets_of(side).items()
                ]
            }
            for side in self.sides
        ]
        return {
            "total": total,
            "hasMap": len(self.corners) > 0,
            "tracks": [[each, self.locations.label(each)] for each in ids],
            "symbols": {name: symbol._asdict() for name, symbol in SYMBOLS.items()},
            "tones": TONES,
            "strides": self._strides(),
            "mishaps": [
                {
                    "label": blow.title,
                    "from": at.played,
                    "to": int(self.timeline.clock.searchsorted(blow.span[1])),
                }
                for at, blow in self.sides[-1].moments.mishaps.items()
                if blow.span
            ],
            "targets": [
                described(Target(name, None), [each], total) for name, each in self.bookmarks.items()
            ],
            "sides": sides,
        }

    @property
    def has_only_events(self) -> bool:
        """Whether every step is to an input event."""
        return not any(side.moments.acts_unprompted or side.moments.mishaps for side in self.sides)

    @cached_property
    def corners(self) -> np.ndarray:
        """What the whole-feed view holds: the tracks, and the fences too if they are not much larger."""
        tracks = self.locations.extent
        both = np.vstack([tracks, *(side.fences_at(START).corners for side in self.sides)])
        is_near = len(tracks) and np.ptp(both, axis=0).max() <= 1.5 * np.ptp(tracks, axis=0).max()
        corners = both if is_near or len(self) < 100 or not len(tracks) else tracks
        return np.array([corners.min(axis=0), corners.max(axis=0)]) if len(corners) else corners

    @property
    def reach(self) -> float:
        """The degrees around an event that a close-up shows at least."""
        return _MOVES_IN_VIEW * self.locations.usual_move

    def home(self, width: int, height: int) -> Viewport:
        return replace(Viewport.around(self.corners, width, height - _LEGEND_ROOM, 0.92), height=height)

    def close_up(self, shown: Data, width: int, height: int) -> Viewport:
        """Of the strip's track. It is the whole feed where that is hardly wider."""
        home = self.home(width, height)
        places = np.array(
            [place for side in shown["sides"] for each in side["drawn"] for place in _places(each)]
        )
        if not len(places) or not self.reach:
            return home
        least = places.mean(axis=0) + np.outer([-1, 1], [self.reach, self.reach * height / width / 2])
        view = replace(
            Viewport.around(np.vstack([places, least]), width, height - _LEGEND_ROOM, 0.8), height=height
        )
        return view if view.zoom > home.zoom + 0.75 or not home.holds(places).all() else home

    def _side_at(
        self, side: ServiceView, moment: Moment, history: list[Occasion], node: str, tab: str
    ) -> Data:
        """page_replay.js picks the same out of a saved page's records."""
        occasion, key = moment
        columns = [self.record(side, each, key).columns[key] for each in history]
        record = None if occasion == START else self.record(side, occasion, key)
        name = self.keys.names[key]
        has_strip = key != NOBODY or record is not None
        return {
            "node": node,
            "counts": record.counts if record else {},
            "strip": {"key": name, "label": self.keys.label(key), "columns": columns} if has_strip else None,
            "drawn": _drawn(columns, history[-1:] == [occasion], name is not None),
            **side.tab(tab, node, moment, record),
        }

    def _strides(self) -> list[Data]:
        clock = self.timeline.clock
        seconds = (clock[-1] - clock[0]) / 1e9 if len(clock) else 0
        times = [
            {"value": name, "label": name, "span": 1000 * span}
            for name, span in _STRIDES.items()
            if span <= seconds
        ]
        steps = [{"value": "", "label": "1 moment"}, {"value": "event", "label": "1 event"}]
        steps = [{"value": "", "label": "1 event"}] if self.has_only_events else steps
        return [*steps, *[{"value": "poll", "label": "1 poll"}] * self.keys.are_polled, *times]


def _played(
    services: Sequence[Any], feeds: Sequence[Any] | Timeline, mishaps: Sequence[Mishap]
) -> list[Playback]:
    if isinstance(services[0], Playback):
        feeds = services[0].timeline
    first = others = feeds if isinstance(feeds, Timeline) else timeline_for(services[0], feeds)
    if mishaps:
        first, others = both_days(first, befallen(first, mishaps))
    return [
        each if isinstance(each, Playback) else Playback(each, others if at else first, studied=True)
        for at, each in enumerate(services)
    ]


def _located(rows: pd.DataFrame, sides: Sequence[ServiceView]) -> MomentList:
    moments = max((side.moments for side in sides), key=lambda each: each.acts_unprompted)
    tracks = [None if pd.isna(each) else key_of(each) for each in rows["track_id"]]
    positions, clock = rows["position"].to_numpy(np.int64), nanoseconds(rows["received_time"])
    if sides[-1].playback.timeline.beside is not None:
        positions = places_in_both_days([side.playback.timeline for side in sides], positions, clock)
    return moments.locate(positions, clock, tracks)


def _drawn(columns: list[Data], is_current: bool, is_track: bool) -> list[Data]:
    """The trail of the strip's events, and then what the last column adds. Events with no track make no trail."""
    located = [column for column in columns if column["place"] and is_track]
    drawn = [line("trail", [column["place"] for column in located])] if len(located) > 1 else []
    for symbol, is_hidden in () if columns and columns[-1]["isGone"] else (("seen", False), ("hidden", True)):
        if places := [column["place"] for column in located if column["isHidden"] == is_hidden]:
            drawn.append({"symbol": symbol, "marks": places})
    if is_current:
        return [*drawn, *columns[-1]["drawn"]]
    last = [each for column in columns[-1:] for each in column["drawn"] if each["symbol"] == "current"]
    return [*drawn, *(mark("current", each["marks"][0], "this track") for each in last)]


def _places(drawn: Data) -> list[list[float]]:
    return [
        *drawn.get("marks", ()),
        *(place for path in drawn.get("lines") or drawn.get("area", ()) for place in path),
    ]
