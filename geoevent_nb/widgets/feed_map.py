"""FeedMap: an ipyleaflet map that shows ready-made features."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import ipyleaflet
import numpy as np

from ..model.errors import InputError
from ..service.markup import shortened, tag
from .boxes import close_all
from .drawing import Feature
from .viewport import Viewport

DEFAULT_BASEMAP = "OpenStreetMap.Mapnik"
# Each has a canvas of its own, so that a step does not repaint the fences and the whole tracks.
_PANES = {"ge-backdrop": {"zIndex": 350, "pointerEvents": "none"}}


def tiles(basemap: Any) -> Any:
    """An xyzservices provider, or None. GEOEVENT_NB_BASEMAP replaces the default, for a site with no internet."""
    if basemap == "default":
        basemap = os.environ.get("GEOEVENT_NB_BASEMAP", DEFAULT_BASEMAP)
    if basemap is None or isinstance(basemap, Mapping):
        return basemap
    if isinstance(basemap, str) and basemap.casefold() == "none":
        return None
    if isinstance(basemap, str) and "{z}" in basemap:
        return {"url": basemap}
    try:
        return ipyleaflet.basemaps.query_name(basemap)
    except (ValueError, AttributeError):
        raise InputError(
            f"basemap cannot be {basemap!r}. Give None, a name such as 'Esri.WorldImagery', one of "
            "ipyleaflet.basemaps, or a URL with {z}, {x} and {y}."
        ) from None


class FeedMap:
    def __init__(self, home: Viewport, provider: Any) -> None:
        self.home = home
        ground = [] if provider is None else [ipyleaflet.basemap_to_tiles(provider)]
        self.widget = ipyleaflet.Map(
            center=(home.latitude, home.longitude),
            zoom=home.zoom,
            zoom_snap=0.25,
            max_zoom=22,
            prefer_canvas=True,
            attribution_control=provider is not None,
            panes=_PANES,
            # With no layer at all, ipyleaflet adds its own basemap.
            layers=(*ground, ipyleaflet.LayerGroup()),
        )
        self.widget.add(ipyleaflet.ScaleControl(position="bottomleft", imperial=False))
        self.widget.add_class("ge-map")
        self.widget.layout.height = f"{home.height}px"
        self._layers: dict[str, ipyleaflet.GeoJSON] = {}
        self._labels: dict[str, list[ipyleaflet.Marker]] = {}

    @property
    def view(self) -> Viewport:
        """What the user is looking at. Until a browser reports its size, that is taken to be the home view's."""
        latitude, longitude = self.widget.center
        view = replace(self.home, longitude=longitude, latitude=latitude, zoom=self.widget.zoom)
        width = round(self.widget.right - self.widget.left)
        return replace(view, width=width) if 0 < width < 10_000 else view

    def look_at(self, view: Viewport) -> None:
        with self.widget.hold_sync():
            self.widget.center, self.widget.zoom = (view.latitude, view.longitude), view.zoom

    def keep_in_sight(self, place: np.ndarray) -> None:
        view = self.view
        pixel = view.pixels(place[None])[0]
        if (
            np.isfinite(pixel).all()
            and not ((pixel > 20) & (pixel < (view.width - 20, view.height - 20))).all()
        ):
            self.widget.center = (float(place[1]), float(place[0]))

    def draw(self, layer: str, features: Sequence[Feature], *, is_backdrop: bool = False) -> None:
        """Replace a layer's features. Nothing is sent if they are the same."""
        for feature in features if is_backdrop else ():
            feature["properties"]["style"]["pane"] = "ge-backdrop"
        data = {"type": "FeatureCollection", "features": list(features)}
        if layer in self._layers:
            self._layers[layer].data = data
        elif features:
            self._layers[layer] = ipyleaflet.GeoJSON(data=data)
            self.widget.add(self._layers[layer])

    def label(self, kind: str, labels: Mapping[str, np.ndarray]) -> None:
        """Replace the labels of one kind. Markers are reused, since making one is slow."""
        markers = self._labels.setdefault(kind, [])
        spare = {marker.alt: marker for marker in markers}
        for words, (longitude, latitude) in labels.items():
            if (marker := spare.pop(words, None)) is None:
                html = str(tag("span", shortened(words, 48), class_=f"ge-label ge-{kind}-label"))
                icon = ipyleaflet.DivIcon(html=html, icon_size=(0, 0))
                marker = ipyleaflet.Marker(
                    location=(latitude, longitude), icon=icon, alt=words, draggable=False, keyboard=False
                )
                markers.append(marker)
                self.widget.add(marker)
            with marker.hold_sync():
                marker.location, marker.visible = (float(latitude), float(longitude)), True
        for marker in spare.values():
            marker.visible = False
        for marker in list(spare.values())[100:]:
            markers.remove(marker)
            self.widget.remove(marker)
            close_all(marker)

    def on_click(self, callback: Callable[[np.ndarray], None]) -> None:
        def interacted(**event: Any) -> None:
            if event.get("type") == "click":
                callback(np.array(event["coordinates"][::-1], float))

        self.widget.on_interaction(interacted)
