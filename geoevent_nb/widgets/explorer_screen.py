"""ExplorerScreen: the Explorer's renderer and map, and the actions that change only the picture."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ipyleaflet
import ipywidgets
import numpy as np
import shapely
import traitlets

from ..views import assets
from ..views.explorer.density import Raster
from ..views.explorer.fences import Sketch
from ..views.explorer.scene import Scene
from ..views.explorer.tabs import Tabs
from ..views.map.viewport import Viewport
from ..views.words import Data
from .basemap import Basemap
from .feed_map import FeedMap
from .frame import Renderer, problem_in_words

_AT_ONCE = (
    300_000  # Events. Of a larger feed the map is drawn first, and the browser then asks for the details.
)
_CLICK_REACH = 9  # Pixels.
_NEW_EVENTS = ("window", "where")  # The actions after which the details take long.
_PANE = "ge-events"


class ExplorerRenderer(Renderer):
    _esm = assets.script("explorer.js")
    _css = assets.styles("stepper.css", "explorer.css")


class EventsLayer(ipyleaflet.ImageOverlay):
    """ipyleaflet makes the layer anew for each picture, and keeps only its options."""

    pane = traitlets.Unicode(_PANE).tag(sync=True, o=True)


class ExplorerScreen:
    def __init__(
        self, scene: Scene, basemap: Basemap, act: Callable[[str, Any], None], python: Callable[[], str]
    ) -> None:
        self._scene, self._tabs, self._python = scene, Tabs(scene), python
        self._ground = basemap.outlines(scene.locations)
        self.renderer = ExplorerRenderer(act)
        self.box = ipywidgets.Box([self.renderer])
        for kind in (
            "stepper",
            "explorer",
            *["no-map"] * (not scene.has_map),
            *["has-tiles"] * bool(basemap.tiles),
        ):
            self.box.add_class(f"ge-{kind}")
        if scene.has_map:
            self._map, self._events = (
                FeedMap(scene.view, basemap.tiles, self._ground),
                EventsLayer(),
            )
            widget = self._map.widget
            widget.scroll_wheel_zoom, widget.double_click_zoom = True, False
            widget.panes = widget.panes | {_PANE: {"zIndex": 340, "pointerEvents": "none"}}
            self._map.on_click(lambda place: act("click", place))
            self._map.on_pan(lambda: act("pan", None))
            self.box.children = [self.renderer, widget]
        self._home: Viewport = scene.view
        self._raster: Raster | None = None
        self._fences: list[Data] | None = None
        self._extras: Data = {"answer": 0, "problem": None}
        self._shown: Data = {}
        self._is_busy = False
        self.renderer.show(setup=scene.setup() | {"tabs": self._tabs.names})
        self.draw()

    @contextmanager
    def answering(self, action: str) -> Iterator[None]:
        """Draw once for all that is done inside, and show what went wrong."""
        self._is_busy = True
        self._extras |= {"answer": self._extras["answer"] + 1, "answers": action, "opened": False}
        if action not in ("details", "size"):
            self._extras |= {"problem": None, "failed": None}
        try:
            try:
                yield
            except Exception as error:
                self._extras |= {"problem": problem_in_words(error), "failed": action}
            self._is_busy = False
            self.draw(
                in_detail=action == "details" or ("details" in self._shown and action not in _NEW_EVENTS)
            )
        except Exception as error:
            self.renderer.show(
                moment=self._shown | self._extras | {"problem": problem_in_words(error), "answers": "failure"}
            )

    def act(self, action: str, value: Any) -> int | None:
        """It gives the number of an output, if the user chose one."""
        scene, tabs = self._scene, self._tabs
        if action == "click":
            return self._click(np.asarray(value, float))
        if action == "output":
            assert scene.outputs is not None
            clocks = scene.outputs.meeting(scene.choice)["clock"]
            return self._open(int((clocks - value * 10**6).abs().idxmin()))
        if action == "row" and tabs.open == "outputs":
            return self._open(value)
        actions: dict[str, Callable[[], Any]] = {
            "delete": lambda: scene.fences.remove(tabs.current.pop("fences")),
            "details": lambda: None,
            "fence": lambda: self._put(**value),
            "home": self._go_home,
            "keep": lambda: self._keep_place(value),
            "look": lambda: setattr(scene, "view", replace(scene.view, **value)),
            "pan": lambda: setattr(scene, "view", self._map.view(scene.view)),
            "rename": lambda: self._edit(scene.fences.rename(**value)),
            "row": lambda: tabs.go(value),
            "size": lambda: self._resize(*value),
            "sort": lambda: tabs.sort(*value),
            "tab": lambda: tabs.show(value),
            "unselect": lambda: tabs.current.pop("fences", None),
        }
        actions[action]()
        return None

    def draw(self, *, in_detail: bool = False) -> None:
        if self._is_busy:
            return
        scene, tabs, parts = self._scene, self._tabs, {}
        editing = tabs.current.get("fences") if tabs.open == "fences" else None
        sketch = scene.fences.sketches.get(editing or "")
        shown = scene.overview() | {
            "tab": tabs.open,
            "fenceCount": len(scene.fences.tones),
            "editing": sketch
            and {"name": editing, "tone": scene.fences.tones[editing], "shape": sketch.handles()},  # type: ignore[index]
            "python": self._python(),
        }
        if scene.has_map:
            shown["map"] = self._draw_map()
            if scene.fences.parts is not self._fences:
                self._fences = scene.fences.parts
                parts["fences"] = [each for each in self._fences if each["name"] not in scene.fences.sketches]
        if in_detail or len(scene.feed.batch) <= _AT_ONCE:
            shown["details"] = scene.details() | {"table": tabs.data()}
        self._shown = shown
        self.renderer.show(**parts, moment=shown | self._extras)

    def still(self) -> bytes:
        from ..views.explorer.still import still  # matplotlib is slow to load.

        return still(self._scene, self._ground, self._shown.get("details", {}).get("table"))

    def _draw_map(self) -> Data:
        scene, view = self._scene, self._scene.view
        if (raster := scene.raster(view)) is not self._raster:
            west, south, east, north = raster.bounds
            with self._events.hold_sync():
                self._events.url = f"data:image/png;base64,{base64.b64encode(raster.png()).decode()}"
                self._events.bounds = [[south, west], [north, east]]
            if self._raster is None:
                self._map.widget.add(self._events)
            self._raster = raster
        marks = scene.marks(view)
        self._map.draw(view, scene.fences.parts, [each for each in marks if each["symbol"] != "named"])
        # The renderer needs only what has a label, and one of each symbol for the legend.
        labelled = [each if "label" in each else {"symbol": each["symbol"]} for each in marks]
        return {"view": view.data, "drawn": labelled, "note": scene.note(view)}

    def _resize(self, width: int, height: int) -> None:
        scene = self._scene
        is_home = scene.view is self._home
        scene.view = replace(scene.view, width=width, height=height)
        if is_home:
            self._go_home()

    def _go_home(self) -> None:
        scene = self._scene
        scene.view = self._home = scene.around(scene.locations.extent, scene.view.width, scene.view.height)

    def _open(self, output: int) -> int:
        self._tabs.show("outputs")
        self._tabs.go(output)
        self._extras["opened"] = True
        return output

    def _edit(self, name: str) -> None:
        self._tabs.show("fences")
        self._tabs.current["fences"] = name

    def _put(self, points: list[list[float]], name: str | None = None, radius: float | None = None) -> None:
        scene = self._scene
        name = name or scene.fences.free_name()
        shape = shapely.Point(points[0]) if radius else shapely.Polygon(points)
        scene.fences.put(name, Sketch.of(shape, radius, scene.locations.middle))
        self._edit(name)

    def _keep_place(self, number: int) -> None:
        """With few enough corners to edit."""
        scene = self._scene
        name, shape = scene.feed.places.loc[number, ["name", "geometry"]]
        whole = shapely.union_all(scene.locations.parts(np.array([shape]), None)[0])
        name = scene.fences.free_name() if name in scene.fences.tones else name
        scene.fences.put(name, Sketch.of(whole.simplify(4e-5), None, scene.locations.middle))
        self._edit(name)

    def _click(self, place: np.ndarray) -> int | None:
        """An output comes first, then a drawn fence, and then an event's track."""
        scene, tabs, view = self._scene, self._tabs, self._scene.view
        if scene.outputs is not None:
            spots = scene.outputs.chosen(scene.choice)[["x", "y"]].dropna()
            distances = np.hypot(*(view.pixels(spots.to_numpy()) - view.pixels(place[None])).T)
            if (distances <= _CLICK_REACH).any():
                output = self._open(int(spots.index[distances.argmin()]))
                scene.view = view
                return output
        spot = shapely.Point(place)
        for part in scene.fences.parts:
            is_other = part["name"] in scene.fences.sketches and part["name"] != self._editing
            if is_other and shapely.Polygon(part["area"][0]).intersects(spot):
                self._edit(part["name"])
                return None
        tabs.current.pop("fences", None)
        if (row := scene.density.nearest(place, _CLICK_REACH, view, scene.choice)) is not None:
            scene.track = scene.locations.tracks.name_of(row)
        return None

    @property
    def _editing(self) -> str | None:
        return (self._shown["editing"] or {}).get("name")
