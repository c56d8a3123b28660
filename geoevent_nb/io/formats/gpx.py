"""GPX. GDAL misses files with a namespace prefix, and puts a track's name in another layer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count

from ...model.errors import InputError, counted, warn
from ...schema.origin import Origin
from .records import Record, flatten, named_apart, table_of
from .table import Content, Request, Table, choose_layer
from .xml_text import TEXT, children, parse_xml


def is_gpx(source: Content, request: Request) -> bool:
    return source.start.startswith("<") and re.search(rb"<(\w+:)?gpx\b", source.head[:1000]) is not None


def read_gpx(source: Content, request: Request) -> Iterator[Table]:
    """A feed is the points of its tracks, else of its routes, else its waypoints. Fences go the other way."""
    layers = _layers(source)
    filled = [name for name, points in layers.items() if points][:: 1 if request.feed or request.poll else -1]
    layer = choose_layer(list(layers), filled[:1] or ["tracks"], request.layer, source.name, "layer")
    if request.layer is None and filled[1:]:
        others = " and ".join(f"{counted(len(layers[name]), 'point')} in {name!r}" for name in filled[1:])
        warn(
            f"{source.name} is read as its {layer}, without {others}. "
            f"Choose with layer={layer!r} or layer={filled[1]!r}."
        )
    records = layers[layer]
    origin = Origin.numbered(source.name, "point", len(records))
    hints = {"x": "lon", "y": "lat"} | ({} if layer == "waypoints" else {"track_id": "name"})
    yield table_of(records, origin, "GPX", all_text=True, hints=hints if records else {})


def _layers(source: Content) -> dict[str, list[Record]]:
    gpx = parse_xml(source.read(), source.encoding, source.name)
    if "gpx" not in gpx:
        raise InputError(f"{source.name} is XML, but not GPX.")
    roots, numbers = children(gpx, "gpx"), count(1)

    def lines(kind: str, tag: str) -> Iterator[tuple[str, list[Record]]]:
        for line in (line for root in roots for line in children(root, kind)):
            number, parts = next(numbers), [line, *children(line, "trkseg")]
            name = line.get("name") or source.path.stem + f" {number}" * (number > 1)
            yield name, [_point(point, "point_name") for part in parts for point in children(part, tag)]

    return {
        "tracks": named_apart(lines("trk", "trkpt"), "time"),
        "routes": named_apart(lines("rte", "rtept"), "time"),
        "waypoints": [_point(point, "name") for root in roots for point in children(root, "wpt")],
    }


def _point(element: Record, own_name: str) -> Record:
    """Its values under their own tags, unless an extension's would hide the point's."""
    point = {"name": None, "lon": element.get("lon"), "lat": element.get("lat")}
    for path, text in flatten(element, "A point").items():
        outer, name = path.partition(".")[0], path.removesuffix(f".{TEXT}").rpartition(".")[2]
        if "." in path and (name in point or name == "time"):
            name = f"{outer}.{name}"
        if isinstance(text, str):
            point[own_name if name == "name" else name] = text
    return point
