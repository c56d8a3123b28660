"""FeedMap: an ipyleaflet map that draws what views/ gives it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import ipyleaflet
import numpy as np

from ..views.map.symbols import SYMBOLS, TONES, Symbol
from ..views.map.viewport import Viewport
from ..views.words import Data

# It has a canvas of its own, so that a step does not repaint the fences.
_BACKDROP = "ge-backdrop"
_CLOSEST = 22


class FeedMap:
    def __init__(self, view: Viewport, tiles: Any, ground: Sequence[Data], index: int = 0) -> None:
        self._ground, self._fences, self._backdrop_zoom = ground, None, view.zoom
        self._shown, self._is_moving = view, False
        self._backdrop, self._marks = (ipyleaflet.GeoJSON(data=_collection((), view)) for _ in range(2))
        self.widget = ipyleaflet.Map(
            center=(view.latitude, view.longitude),
            zoom=view.zoom,
            zoom_snap=0.25,
            max_zoom=_CLOSEST,
            prefer_canvas=True,
            keyboard=False,  # The arrows step.
            attribution_control=tiles is not None,
            panes={_BACKDROP: {"zIndex": 350, "pointerEvents": "none"}},
            layers=(
                *([] if tiles is None else [_tile_layer(tiles)]),
                self._backdrop,
                self._marks,
            ),
        )
        for name in ("ge-map", f"ge-side-{index}"):
            self.widget.add_class(name)

    def view(self, last: Viewport) -> Viewport:
        """Where the user has taken the map."""
        latitude, longitude = self.widget.center
        return replace(last, longitude=longitude, latitude=latitude, zoom=self.widget.zoom)

    def draw(self, view: Viewport, fences: Sequence[Data], drawn: Sequence[Data]) -> None:
        """Nothing is sent for what stays the same."""
        self._shown, self._is_moving = view, True
        with self.widget.hold_sync():
            self.widget.center, self.widget.zoom = [view.latitude, view.longitude], view.zoom
        self._is_moving = False
        has_marks = view.zoom != self._backdrop_zoom and any(
            "marks" in each for each in (*self._ground, *fences)
        )
        if fences is not self._fences or has_marks:
            symbols = [(each, SYMBOLS["ground"]) for each in self._ground]
            symbols += [(each, SYMBOLS["fence"]._replace(colour=TONES[each["tone"]])) for each in fences]
            self._backdrop.data = _collection(symbols, view, pane=_BACKDROP)
            self._fences, self._backdrop_zoom = fences, view.zoom  # type: ignore[assignment]
        self._marks.data = _collection(((each, SYMBOLS[each["symbol"]]) for each in drawn), view)

    def on_pan(self, callback: Callable[[], None]) -> None:
        """For when the user moves the map."""

        def moved(change: Any) -> None:
            shown, view = self._shown, self.view(self._shown)
            offset = shown.pixels(np.array([[view.longitude, view.latitude]]))[0] - (
                shown.width / 2,
                shown.height / 2,
            )
            # Leaflet reports our own moves back, rounded to a pixel.
            if not self._is_moving and (view.zoom != shown.zoom or np.abs(offset).max() > 1.5):
                callback()

        self.widget.observe(moved, ["center", "zoom"])

    def on_click(self, callback: Callable[[np.ndarray], None]) -> None:
        def interacted(**event: Any) -> None:
            if event.get("type") == "click":
                callback(np.array(event["coordinates"][::-1], float))

        self.widget.on_interaction(interacted)


def _tile_layer(provider: Any) -> ipyleaflet.TileLayer:
    """Closer in than the provider goes, its last tiles are enlarged."""
    layer = ipyleaflet.basemap_to_tiles(provider)
    layer.max_native_zoom, layer.max_zoom = layer.max_zoom, _CLOSEST
    return layer


def _collection(drawn: Iterable[tuple[Data, Symbol]], view: Viewport, **options: str) -> Data:
    features = [
        {
            "type": "Feature",
            "geometry": _geometry(each, symbol, view),
            "properties": {"symbol": each.get("symbol", "fence"), "style": _style(each, symbol) | options},
        }
        for each, symbol in drawn
    ]
    return {"type": "FeatureCollection", "features": features}


def _geometry(drawn: Data, symbol: Symbol, view: Viewport) -> Data:
    """Marks are small polygons and not Leaflet's circles, so that shape tells them apart."""
    if "area" in drawn:
        return {"type": "Polygon", "coordinates": drawn["area"]}
    if "lines" in drawn:
        return {"type": "MultiLineString", "coordinates": drawn["lines"]}
    places = np.array(drawn["marks"])
    scale = np.column_stack([np.ones(len(places)), np.cos(np.radians(places[:, 1]))]) * view.degrees_a_pixel
    corners = np.array(symbol.corners)
    rings = places[:, None] + np.vstack([corners, corners[:1]]) * scale[:, None]
    digits = int(np.ceil(-np.log10(view.degrees_a_pixel / 10)))
    return {"type": "MultiPolygon", "coordinates": rings.round(digits)[:, None].tolist()}


def _style(drawn: Data, symbol: Symbol) -> Data:
    return {
        "color": symbol.colour,
        "weight": symbol.weight,
        "dashArray": symbol.dashes,
        "fill": symbol.fill > 0 and "lines" not in drawn,
        "fillColor": symbol.inside or symbol.colour,
        "fillOpacity": symbol.fill,
        "fillRule": "evenodd" if "area" in drawn else "nonzero",
        "interactive": False,
        "smoothFactor": 0 if "marks" in drawn else 1,
    }
