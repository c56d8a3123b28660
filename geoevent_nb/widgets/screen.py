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
from ..runners.stepping.occasions import START, Occasion
from ..views import assets
from ..views.map.viewport import Viewport, map_size
from ..views.stepper.moments import Moment
from ..views.stepper.navigator import Navigator
from ..views.stepper.replay import SteppedReplay
from ..views.stepper.targets import Target
from ..views.words import Data
from .basemap import Basemap
from .feed_map import FeedMap
from .frame import Renderer, problem_in_words

_CLICK_REACH, _EDGE = 14, 24  # Pixels.


class StepperRenderer(Renderer):
    _esm = assets.script("widget.js")


class Screen:
    """It draws the navigator's moment. Hold `lock` to change either: findings come from another thread."""

    def __init__(
        self,
        box: ipywidgets.Box,
        replay: SteppedReplay,
        navigator: Navigator,
        basemap: Basemap,
        act: Callable[[str, Any], None],
    ) -> None:
        self._box, self._replay, self._navigator, self._act = box, replay, navigator, act
        self._tiles, self._ground = basemap.tiles, basemap.outlines(replay.locations)
        self.renderer = StepperRenderer(act)
        self._maps: list[FeedMap] = []
        self.tab, self.is_close_up = "why", True
        self._size = map_size(len(replay.sides))
        self._view: Viewport | None = None  # None until the next drawing chooses one.
        self._has_moved = False
        self._extras: Data = {"version": 0, "answer": 0}
        self._setup: Data | None = None  # Until it is sent.
        self._fences: list[Any] = []
        self.lock = threading.RLock()
        self._is_busy = False

    def configure(
        self, extras: list[Data], fix: str | None, leading: Target | None, problem: str | None
    ) -> None:
        """`extras` has more for each side's setup."""
        with self.lock:
            if self._box.comm is None:
                return
            self._setup = self._replay.setup() | {"leading": leading and leading.id}
            for side, extra in zip(self._setup["sides"], extras, strict=False):
                side |= extra
            if len(self._fences) != len(self._replay.sides):
                self._size, self._view = (self._size[0], map_size(len(self._replay.sides))[1]), None
            self._extras |= {"fix": fix, "problem": problem or self._extras.get("problem")}
            self._draw()

    def moved(self) -> None:
        self._has_moved = True
        self._extras |= {"inspected": None, "problem": None}
        self._draw()

    def frame_afresh(self) -> None:
        self._view = None if self.is_close_up else self._view

    @contextmanager
    def answering(self, action: str) -> Iterator[None]:
        """Draw once for all that is done inside, and show what went wrong."""
        with self.lock:
            self._is_busy = True
            self._extras |= {"problem": None, "answer": self._extras["answer"] + 1, "answers": action}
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
            self._inspect(index, place, self._view)

    def prepare(self) -> None:
        """Work out a moment that is likely to be asked for next. If it fails, that is the time to say so."""
        with self.lock, suppress(GeoEventError):
            self._replay.at(self._navigator.likely_next())

    def still(self, moment: Moment) -> bytes:
        from ..views.still import size_of_map, still  # matplotlib is slow to load.

        with self.lock:
            replay, occasion = self._replay, moment.occasion
            shown = replay.at(moment, self._navigator.node)
            if len(replay.corners):
                self._add_maps(shown, occasion, self._framed(shown, size_of_map(len(replay.sides))))
            fences = [[*self._ground, *side.fences_at(occasion).parts] for side in replay.sides]
            when = (
                ""
                if occasion == START
                else f"{shown['status'].capitalize()}, {show_moment(occasion.clock)} UTC. "
            )
            return still(shown, replay.setup(), fences, f"{when}Run the cell to step through the feed.")

    def _inspect(self, index: int, place: np.ndarray, view: Viewport) -> None:
        """Show the fields of the track whose mark was clicked."""
        marks = self._replay.sides[index].track_marks(self._navigator.moment.occasion, view)[0]
        places = np.array([each.place for each in marks.values()], float).reshape(-1, 2)
        distances = np.hypot(*(view.pixels(places) - view.pixels(place[None])).T)
        if (distances <= _CLICK_REACH).any():
            self.tab, self._extras["inspected"] = (
                "fields",
                self._replay.fields(list(marks)[distances.argmin()]),
            )

    def _draw(self) -> None:
        if self._is_busy:
            return
        replay, navigator = self._replay, self._navigator
        occasion = navigator.moment.occasion
        moment = replay.at(navigator.moment, navigator.node, self.tab)
        fences = [side.fences_at(occasion).parts for side in replay.sides]
        if len(replay.corners):
            if self._view is None or (
                self._has_moved and not self._view.holds(_current(moment), _EDGE).all()
            ):
                self._view = self._framed(moment, self._size)
            self._add_maps(moment, occasion, self._view)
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
        followed = None if navigator.track is None else replay.locations.label(navigator.track)
        self._moment = moment | {"followed": followed, "isCloseUp": self.is_close_up}
        self.renderer.show(**parts, moment=self._moment | self._extras)

    def _add_maps(self, moment: Data, occasion: Occasion, view: Viewport) -> None:
        for side, data in zip(self._replay.sides, moment["sides"], strict=True):
            data["map"] = side.map(occasion, data.pop("drawn"), view)

    def _framed(self, moment: Data, size: tuple[int, int]) -> Viewport:
        if self.is_close_up:
            return self._replay.close_up(moment, *size)
        home, current = self._replay.home(*size), _current(moment)
        return (
            home
            if home.holds(current).all()
            else Viewport.around(np.vstack([self._replay.corners, current]), *size, 0.7)
        )

    def _lay_out(self) -> None:
        count = len(self._replay.sides)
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
        if self._view is not None and source in self._maps[: len(self._replay.sides)]:
            self._act("pan", source.view(self._view))


def _current(moment: Data) -> np.ndarray:
    marks = [
        each["marks"][0] for side in moment["sides"] for each in side["drawn"] if each["symbol"] == "current"
    ]
    return np.array(marks, float).reshape(-1, 2)
