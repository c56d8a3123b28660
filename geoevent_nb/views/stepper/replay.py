"""SteppedReplay: services on one feed, and all that the Stepper shows of them at any position, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...model.errors import InputError, UnknownNameError, did_you_mean, listed
from ...model.keys import key_of
from ...runners.stepping.playback import Playback
from ...runners.timeline import Timeline
from ..map.locations import TrackLocations
from ..map.symbols import SYMBOLS, TONES
from ..map.viewport import Viewport
from ..words import Data, milliseconds
from .keys import StripKeys
from .marks import KINDS, ORPHAN_ROW
from .service_view import ServiceView

MOST_SIDES = 4
USUAL_TARGETS = ("output", *KINDS.values())
_MOST_TICKS, _MOST_SUGGESTED = 1000, 20_000
_STRIDES = {"1 s": 1, "10 s": 10, "1 min": 60, "10 min": 600, "1 h": 3600, "1 d": 86_400}
_LEGEND_ROOM = 44  # Pixels, above and below.
_MOVES_IN_VIEW = 4  # A close-up has room for at least this many usual moves each way.


class SteppedReplay:
    def __init__(self, services: Mapping[Any, Any], feeds: Sequence[Any] | Timeline) -> None:
        """`services` are by title, and may be Playbacks already. `feeds` is what `replay` takes."""
        if not 0 < len(services) <= MOST_SIDES:
            raise InputError(
                f"A Stepper shows from 1 to {MOST_SIDES} services side by side, not {len(services)}."
            )
        playbacks: list[Playback] = []
        for service in services.values():
            shared = playbacks[0].timeline if playbacks else feeds
            playbacks.append(
                service if isinstance(service, Playback) else Playback(service, shared, studied=True)
            )
        self.timeline = timeline = playbacks[0].timeline
        self.locations = TrackLocations(
            timeline.feeds, [each for stream in playbacks[0].outputs.values() for each in stream.batches]
        )
        self.keys = StripKeys(self.locations, timeline, [each.graph for each in playbacks])
        self.sides = [
            ServiceView(str(title), each, self.locations, self.keys)
            for title, each in zip(services, playbacks, strict=True)
        ]
        self.bookmarks: dict[str, np.ndarray] = {}  # More positions to jump to, such as "difference".

    def __len__(self) -> int:
        return len(self.timeline)

    def side_for(self, title: str, service: Any) -> ServiceView:
        return ServiceView(title, Playback(service, self.timeline, studied=True), self.locations, self.keys)

    def choose(self, node: str) -> None:
        """Show this node's cache and settings, on each side that has it."""
        if not any(node in side.playback.graph.nodes for side in self.sides):
            self.sides[0].playback.graph.node(node)
        for side in self.sides:
            side.node = node if node in side.playback.graph.nodes else side.node

    def track(self, wanted: Any) -> str:
        """A track's id, from its id or its name."""
        key, ids, names = str(key_of(wanted)), self.locations.tracks.names, self.locations.names
        if key in ids:
            return key
        typed = key.strip().casefold()
        found = [
            each
            for each in ids
            if typed
            in (text.strip().casefold() for text in (each, names.get(each, each), self.locations.label(each)))
        ]
        if len(found) > 1:
            raise InputError(f"Several tracks are called {key!r}. Give the id of one: {listed(found, 5)}.")
        if not found:
            hint = did_you_mean(key, [*ids[:1000], *list(names.values())[:1000]])
            raise UnknownNameError(f"There is no track {key!r}.{hint} Some are {listed(ids, 5)}.")
        return found[0]

    def positions_of(self, track: str) -> np.ndarray:
        return np.flatnonzero(self.locations.tracks.codes == self.locations.tracks.names.index(track))

    def key_at(self, position: int, followed: np.ndarray | None = None) -> int | None:
        """The key that the strip shows: the followed track's, or the one that the current event has news of."""
        if followed is not None:
            return int(self.keys.codes[followed[max(int(followed.searchsorted(position)) - 1, 0)]])
        if not position:
            return None
        own = int(self.keys.codes[position - 1])
        keys = (side.history.record(position - 1)["key"] for side in self.sides)
        return next((key for key in keys if key != own), own)

    def at(self, position: int, followed: np.ndarray | None = None, tab: str = "why") -> Data:
        """All but the maps, which depend on the view."""
        key, clock = self.key_at(position, followed), self.sides[0].clock(position)
        return {
            "position": position,
            "end": len(self) if followed is None else int(followed[-1]) + 1,
            "time": milliseconds(clock),
            "tab": tab,
            "event": self.fields(position - 1) if position and tab == "fields" else None,
            "sides": [side.at(position, key, tab) for side in self.sides],
        }

    def fields(self, position: int) -> Data:
        return self.locations.fields(position, self.locations.rows.event(position))

    def setup(self, most_ticks: int | None = _MOST_TICKS) -> Data:
        """What stays the same from one moment to the next."""
        ids = self.locations.tracks.names[:_MOST_SUGGESTED]
        return {
            "total": len(self),
            "hasMap": len(self.corners) > 0,
            "tracks": [[each, self.locations.label(each)] for each in ids],
            "symbols": {name: symbol._asdict() for name, symbol in SYMBOLS.items()},
            "tones": TONES,
            "strides": self._strides(),
            "targets": self._targets(most_ticks),
            "sides": [side.setup() for side in self.sides],
        }

    def positions(self, kind: str, node: str | None = None) -> np.ndarray:
        """Where something of this kind happened on any side: at one node or output, or at any."""
        found = [self.bookmarks[kind]] if kind in self.bookmarks else []
        for side in self.sides:
            found += [
                each
                for key, each in side.outcomes.positions.items()
                if key[0] == kind and node in (None, key[1])
            ]
            found += [
                np.asarray(each.positions)
                for each in side.findings
                if each.code == kind and node in (None, each.node)
            ]
        mask = np.zeros(len(self), bool)
        for each in found:
            mask[each] = True
        return np.flatnonzero(mask)

    @property
    def kinds(self) -> list[str]:
        counted = (kind for side in self.sides for kind, _ in side.outcomes.positions)
        found = (each.code for side in self.sides for each in side.findings)
        return list(dict.fromkeys([*USUAL_TARGETS, "difference", *self.bookmarks, *counted, *found]))

    @cached_property
    def corners(self) -> np.ndarray:
        """What the whole-feed view holds: the locations, and the fences too if they are not much larger."""
        locations = self.locations.extent
        both = np.vstack([locations, *(side.fences.at(side.clock(0)).corners for side in self.sides)])
        is_near = len(locations) and np.ptp(both, axis=0).max() <= 1.5 * np.ptp(locations, axis=0).max()
        corners = both if is_near or len(self) < 100 or not len(locations) else locations
        return np.array([corners.min(axis=0), corners.max(axis=0)]) if len(corners) else corners

    @property
    def reach(self) -> float:
        """The degrees around an event that a close-up shows at least."""
        return _MOVES_IN_VIEW * self.locations.usual_move

    def home(self, width: int, height: int) -> Viewport:
        return replace(Viewport.around(self.corners, width, height - _LEGEND_ROOM, 0.92), height=height)

    def close_up(self, moment: Data, width: int, height: int) -> Viewport:
        """Of the strip's track. It is the whole feed where that is hardly wider."""
        home = self.home(width, height)
        places = np.array(
            [place for side in moment["sides"] for each in side["drawn"] for place in _places(each)]
        )
        if not len(places) or not self.reach:
            return home
        least = places.mean(axis=0) + np.outer([-1, 1], [self.reach, self.reach * height / width / 2])
        view = Viewport.around(np.vstack([places, least]), width, height, 0.7)
        return view if view.zoom > home.zoom + 0.75 or not home.holds(places).all() else home

    def _strides(self) -> list[Data]:
        clock = self.timeline.clock
        seconds = (clock[-1] - clock[0]) / 1e9 if len(clock) else 0
        times = [
            {"value": name, "label": name, "span": 1000 * span}
            for name, span in _STRIDES.items()
            if span <= seconds
        ]
        polls = [{"value": "poll", "label": "1 poll"}] * self.keys.are_polled
        return [{"value": "", "label": "1 event"}, *polls, *times]

    def _is_repeat(self, kind: str, positions: np.ndarray) -> bool:
        """Whether the examples that the Stepper opened on are just a finding's, or all the differences."""
        others = [np.asarray(each.positions) for side in self.sides for each in side.findings]
        return kind == "example" and any(
            np.array_equal(positions, each) for each in (*others, self.positions("difference"))
        )

    def _targets(self, most_ticks: int | None) -> list[Data]:
        """What is worth a jump, the most telling first."""
        faults = [key for side in self.sides for key in sorted(side.outcomes.faults)]
        findings = [each for side in self.sides for each in side.findings]
        faults = [*((each.code, each.node) for each in findings if each.is_fault), *faults]
        counted = [key for side in self.sides for key in side.outcomes.positions if key[0] != "event sent"]
        keys = [
            *((kind, None) for kind, each in self.bookmarks.items() if not self._is_repeat(kind, each)),
            *faults,
            ("output", None),
            *(
                key
                for key in counted
                if key[0] != "output" or any(len(side.playback.outputs) > 1 for side in self.sides)
            ),
            *((each.code, each.node) for each in findings),
        ]
        targets = []
        for kind, node in dict.fromkeys(keys):
            positions = self.positions(kind, node)
            if len(positions) or kind in (*self.bookmarks, "output"):
                spots = positions if most_ticks is None else positions * most_ticks // max(len(self), 1)
                is_shared = node is not None and sum(key[0] == kind for key in dict.fromkeys(keys)) > 1
                words = "Poll that leaves rows" if kind == ORPHAN_ROW else kind.replace("-", " ").capitalize()
                targets.append(
                    {
                        "id": f"{kind}\n{node or ''}",
                        "label": f"{words} at {node}" if is_shared else words,
                        "count": len(positions),
                        "isFault": (kind, node) in faults,
                        "ticks": positions[np.unique(spots, return_index=True)[1]].tolist(),
                    }
                )
        return targets


def _places(drawn: Data) -> list[list[float]]:
    return [
        *drawn.get("marks", ()),
        *(place for path in drawn.get("lines") or drawn.get("area", ()) for place in path),
    ]
