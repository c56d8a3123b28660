"""Screen: the Stepper's renderer and maps, and where they look."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import ipywidgets
import numpy as np

from ..model.clock import show_moment
from ..model.errors import GeoEventError
from ..views import assets
from ..views.map.viewport import Viewport, map_size
from ..views.stepper.replay import SteppedReplay
from ..views.words import Data
from .basemap import Basemap
from .feed_map import FeedMap
from .frame import Renderer, problem_in_words

_CLICK_REACH, _EDGE = 14, 24  # Pixels.


class StepperRenderer(Renderer):
    _esm = assets.script("widget.js")


class Screen:
    def __init__(
        self, box: ipywidgets.Box, moments: SteppedReplay, basemap: Basemap, act: Callable[[str, Any], None]
    ) -> None:
        self._box, self._moments, self._act = box, moments, act
        self._tiles, self._ground = basemap.tiles, basemap.outlines(moments.locations)
        self.renderer = StepperRenderer(act)
        self._maps: list[FeedMap] = []
        self.track: str | None = None
        self.followed: np.ndarray | None = None  # That track's positions.
        self.tab, self.is_close_up = "why", True
        self._position, self._size = 0, map_size(len(moments.sides))
        self._view: Viewport | None = None  # None until the next drawing chooses one.
        self._has_moved = False
        self._extras: Data = {"version": 0, "answer": 0}
        self._setup: Data | None = None  # Until it is sent.
        self._fences: list[Any] = []
        self._lock = threading.RLock()  # Findings come from another thread.
        self._is_busy = False

    def configure(self, position: int, fixes: list[str], fix: str | None, problem: str | None) -> None:
        with self._lock:
            if self._box.comm is None:
                return
            self._setup = self._moments.setup()
            for index, side in enumerate(self._setup["sides"]):
                side |= {"isEditable": True, "fixes": fixes * (index == 0)}
            if len(self._fences) != len(self._moments.sides):
                self._size, self._view = (self._size[0], map_size(len(self._moments.sides))[1]), None
            self._position = position
            self._extras |= {"fix": fix, "problem": problem or self._extras.get("problem")}
            self._draw()

    def moved(self, position: int) -> None:
        with self._lock:
            self._position, self._has_moved = position, True
            self._extras |= {"inspected": None, "problem": None}
            self._draw()

    def follow(self, track: str | None) -> None:
        with self._lock:
            self.track, self.followed = track, None if track is None else self._moments.positions_of(track)
            self.is_close_up, self._view = True, None
            self._draw()

    def frame_afresh(self) -> None:
        self._view = None if self.is_close_up else self._view

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Draw once for all that is done inside, and show what went wrong."""
        with self._lock:
            self._is_busy = True
            self._extras |= {"problem": None, "answer": self._extras["answer"] + 1}
            try:
                yield
            except Exception as error:
                self._extras["problem"] = problem_in_words(error)
            self._is_busy = False
            try:
                self._draw()
            except Exception as error:
                self.renderer.show(moment=self._moment | self._extras | {"problem": problem_in_words(error)})

    def act(self, action: str, value: Any) -> None:
        """Those of the user's actions that change only the picture."""
        if action == "tab":
            self.tab, self._extras["inspected"] = value, None
        elif action == "look":
            self.is_close_up, self._view = value == "track", None
        elif action == "size" and tuple(value) != self._size:
            self._size, self._view = tuple(value), None
        elif action == "pan":
            self._view = value
        elif action == "click" and self._view is not None:
            index, place = value
            marked = np.array([*self._moments.sides[index].marks(self._position, self._view)[0]], int)
            pixels = self._view.pixels(self._moments.locations.places[marked]) - self._view.pixels(
                place[None]
            )
            if ((distances := np.hypot(*pixels.T)) <= _CLICK_REACH).any():
                self.tab, self._extras["inspected"] = (
                    "fields",
                    self._moments.fields(int(marked[distances.argmin()])),
                )

    def prepare(self, position: int) -> None:
        """Work out a moment that is likely to be asked for next. If it fails, that is the time to say so."""
        with self._lock, suppress(GeoEventError):
            self._moments.at(position, self.followed)

    def still(self) -> bytes:
        from ..views.still import still  # matplotlib is slow to load.

        with self._lock:
            moments, position = self._moments, self._position
            moment = moments.at(position, self.followed)
            if len(moments.corners):
                self._add_maps(moment, self._framed(moment, map_size(len(moments.sides))))
            fences = [[*self._ground, *side.fences.at(side.clock(position)).parts] for side in moments.sides]
            event = (
                f"Event {position - 1:,}, {show_moment(moments.sides[0].clock(position))} UTC. "
                if position
                else ""
            )
            return still(moment, moments.setup(), fences, f"{event}Run the cell to step through the feed.")

    def _draw(self) -> None:
        if self._is_busy:
            return
        moments, position = self._moments, self._position
        moment = moments.at(position, self.followed, self.tab)
        fences = [side.fences.at(side.clock(position)).parts for side in moments.sides]
        if len(moments.corners):
            if self._view is None or (
                self._has_moved and not self._view.holds(_current(moment), _EDGE).all()
            ):
                self._view = self._framed(moment, self._size)
            self._add_maps(moment, self._view)
        parts: Data = {}
        if self._setup is not None:
            parts["setup"], self._setup = self._setup, None
            self._lay_out()
        if list(map(id, fences)) != list(map(id, self._fences)):
            parts["fences"] = self._fences = fences
        self._extras["version"] += bool(parts)
        self._has_moved = False
        for each, side, own in zip(self._maps, moment["sides"], fences, strict=False):
            assert self._view is not None
            each.draw(self._view, own, side["map"]["drawn"])
        followed = None if self.track is None else moments.locations.label(self.track)
        self._moment = moment | {"followed": followed, "isCloseUp": self.is_close_up}
        self.renderer.show(**parts, moment=self._moment | self._extras)

    def _add_maps(self, moment: Data, view: Viewport) -> None:
        for side, data in zip(self._moments.sides, moment["sides"], strict=True):
            data["map"] = side.map(moment["position"], data.pop("drawn"), view)

    def _framed(self, moment: Data, size: tuple[int, int]) -> Viewport:
        if self.is_close_up:
            return self._moments.close_up(moment, *size)
        home, current = self._moments.home(*size), _current(moment)
        return (
            home
            if home.holds(current).all()
            else Viewport.around(np.vstack([self._moments.corners, current]), *size, 0.7)
        )

    def _lay_out(self) -> None:
        count = len(self._moments.sides)
        while self._view is not None and len(self._maps) < count:
            self._maps.append(added := FeedMap(self._view, self._tiles, self._ground, len(self._maps)))
            added.on_click(partial(self._clicked, len(self._maps) - 1))
            added.on_pan(partial(self._panned, added))
        # A fix's map is only hidden when the fix is: ipyleaflet fails on a map that is closed as it moves.
        kinds = {
            "stepper": True,
            "several": count > 1,
            "no-map": not self._maps,
            "has-tiles": self._tiles is not None,
        }
        for kind, applies in kinds.items():
            (self._box.add_class if applies else self._box.remove_class)(f"ge-{kind}")
        self._box.children = [self.renderer, *(each.widget for each in self._maps)]

    def _clicked(self, index: int, place: np.ndarray) -> None:
        self._act("click", (index, place))

    def _panned(self, source: FeedMap) -> None:
        if self._view is not None and source in self._maps[: len(self._moments.sides)]:
            self._act("pan", source.view(self._view))


def _current(moment: Data) -> np.ndarray:
    marks = [
        each["marks"][0] for side in moment["sides"] for each in side["drawn"] if each["symbol"] == "current"
    ]
    return np.array(marks, float).reshape(-1, 2)
