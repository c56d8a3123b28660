"""LiveView: the map, the counts and the latest outputs of a live run."""

from __future__ import annotations

import threading
import time
from typing import Any

import numpy as np

from ..runners.live.runner import LiveRunner
from ..views import assets
from ..views.live import LiveMoment
from ..views.map.fences import ServiceFences, fences_of
from ..views.map.symbols import SYMBOLS
from ..views.map.synced_fences import SyncedOutlines
from ..views.map.viewport import Viewport
from ..views.words import Data, milliseconds
from .basemap import as_basemap
from .feed_map import FeedMap
from .frame import Frame, Renderer, problem_in_words
from .page_output import is_for_a_page

_REDRAW_EVERY = 0.5  # Seconds.
_SIZE = (432, 320)
_SETTLED = 200  # Events. Until there are this many, the map widens to hold them.


class LiveRenderer(Renderer):
    _esm = assets.script("live.js")


class LiveView(Frame):
    def __init__(self, live: LiveRunner, basemap: Any) -> None:
        ground = as_basemap(basemap)
        super().__init__()
        self._live, self._moment = live, Data()
        self._drawing, self._drawn_at, self._fitted_to = threading.RLock(), 0.0, -1
        self._fences: tuple[float, ServiceFences, SyncedOutlines] | None = None
        self._parts: list[Data] | None = None
        self._view = Viewport.around(np.empty((0, 2)), *_SIZE)
        self._ground = ground.outlines(LiveMoment(live.snapshot()).locations)
        self._map, self._renderer = FeedMap(self._view, ground.tiles, self._ground), LiveRenderer(self._act)
        self._renderer.show(setup={"symbols": {name: symbol._asdict() for name, symbol in SYMBOLS.items()}})
        self._map.on_pan(lambda: self.refresh(now=True))
        self.children = [self._renderer, self._map.widget]
        for kind in ("stepper", "live", *["has-tiles"] * (ground.tiles is not None)):
            self.add_class(f"ge-{kind}")
        self.refresh(now=True)

    def refresh(self, *, now: bool, problem: str | None = None) -> None:
        if not now and time.monotonic() < self._drawn_at + _REDRAW_EVERY:
            return
        with self._drawing:
            try:
                self._draw()
            except Exception as error:  # A fault in drawing must not end the run.
                problem = problem_in_words(error)
            self._renderer.show(moment=self._moment | {"problem": problem})
            self._drawn_at = time.monotonic()
            if is_for_a_page() and self._still_output is not None and not self._live.running:
                self._replace_still(self._still())  # A page shows the run as it ended.

    def _still(self) -> bytes:
        from ..views.still import live_still  # matplotlib is slow to load.

        with self._drawing:
            return live_still(self._moment, [*self._ground, *(self._parts or ())], self._view)

    def _act(self, action: str, value: Any) -> None:
        if action == "cover still":
            return self._cover_still()
        problem = None
        try:
            {"start": self._live.start, "stop": self._live.stop}[action]()
        except Exception as error:
            problem = problem_in_words(error)
        self.refresh(now=True, problem=problem)

    def _draw(self) -> None:
        live, now = self._live, self._live.snapshot()
        moment = LiveMoment(now)
        locations = moment.locations
        if self._fences is None or self._fences[0] != locations.middle:
            self._fences = (
                locations.middle,
                ServiceFences(fences_of(now.graph), locations),
                SyncedOutlines(locations),
            )
        _, given, synced = self._fences
        fences = synced.beside(given.at(now.clock), now.graph, now.clock)
        self._view = self._map.view(self._view)
        if self._fitted_to < min(len(locations.rows), _SETTLED):
            corners = (
                locations.extent if locations.is_located.sum() > 1 or not fences.parts else fences.corners
            )
            self._view, self._fitted_to = Viewport.around(corners, *_SIZE, 0.7), len(locations.rows)
        if fences.parts is not self._parts:
            self._parts = fences.parts
            self._renderer.show(fences=fences.parts)
        counts = [
            f"{count:,} {name}"
            for name, count in live.counts.items()
            if count or name in ("received", "sent")
        ]
        self._moment = {
            "isRunning": live.running,
            "totals": " · ".join(counts),
            "map": moment.map(self._view, fences.note) | {"time": milliseconds(max(now.clock, 0))},
            "nodes": moment.nodes,
            "health": moment.health,
            "outputs": moment.outputs,
        }
        self._map.draw(self._view, fences.parts, self._moment["map"]["drawn"])
