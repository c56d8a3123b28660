"""GPX. GDAL misses files with a namespace prefix, and puts a track's name in another layer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from defusedxml import ElementTree

from ...model.errors import InputError, counted
from ...schema.origin import Origin
from ...schema.shapes import MAX_NESTING
from .records import Record, frame_of, named_apart, too_deep
from .table import Content, Request, Table, choose_layer

_LAYERS = {"trkpt": "tracks", "rtept": "routes", "wpt": "waypoints"}


def is_gpx(source: Content, request: Request) -> bool:
    return source.start.startswith("<") and re.search(rb"<(\w+:)?gpx\b", source.head[:1000]) is not None


def read_gpx(source: Content, request: Request) -> Iterator[Table]:
    """A feed is the points of its tracks, else of its routes, else its waypoints. Fences go the other way."""
    layers = _layers(source)
    filled = [name for name, points in layers.items() if points][:: 1 if request.feed or request.poll else -1]
    layer = choose_layer(list(layers), filled[:1] or ["tracks"], request.layer, source.name, "layer")
    if request.layer is None and filled[1:]:
        others = " and ".join(f"{counted(len(layers[name]), 'point')} in {name!r}" for name in filled[1:])
        request.warn(
            f"{source.name} is read as its {layer}, without {others}. "
            f"Choose with layer={layer!r} or layer={filled[1]!r}."
        )
    records = layers[layer]
    origin = Origin.numbered(source.name, "point", len(records))
    hints = {"x": "lon", "y": "lat"} | ({} if layer == "waypoints" else {"track_id": "name"})
    yield Table(
        frame_of(records, request, origin, all_text=True), origin, "GPX", hints=hints if records else {}
    )


def _layers(source: Content) -> dict[str, list[Record]]:
    lines: dict[str, list[tuple[str, list[Record]]]] = {"trk": [], "rte": []}
    waypoints: list[Record] = []
    pending: list[Record] = []
    depth = 0
    with source.open() as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise too_deep(source.name)
            tag = _local(element.tag)
            if event == "end" and tag in _LAYERS:
                (waypoints if tag == "wpt" else pending).append(_point(element, tag))
                element.clear()
            elif event == "end" and tag in lines:
                number = sum(map(len, lines.values())) + 1
                name = (element.findtext("{*}name") or "").strip()
                lines[tag].append((name or source.path.stem + f" {number}" * (number > 1), pending))
                pending = []
    if _local(element.tag) != "gpx" and not (waypoints or any(lines.values())):
        raise InputError(f"{source.name} is XML, but not GPX.")
    return {
        "tracks": named_apart(lines["trk"], "time"),
        "routes": named_apart(lines["rte"], "time"),
        "waypoints": waypoints,
    }


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _point(element: Any, tag: str) -> Record:
    point = {"name": None, "lon": element.get("lon"), "lat": element.get("lat")}
    for child in element:
        for leaf in child.iter():
            if not len(leaf) and (text := (leaf.text or "").strip()):
                name = _local(leaf.tag)
                if leaf is not child and (name in point or name == "time"):
                    name = f"{_local(child.tag)}.{name}"
                point["point_name" if name == "name" and tag != "wpt" else name] = text
    return point
