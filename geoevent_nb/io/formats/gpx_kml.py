"""GPX and KML, whose tracks GDAL would make lines of, and lose their times. It reads KML's other placemarks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from ...model.errors import InputError, counted, warn
from ...schema.origin import Origin
from .gdal import read_gdal
from .records import TEXT, Record, as_list, flatten, table_of
from .table import Content, Request, Table, choose_layer
from .xml_records import children, parse_xml, read_xml

_OVERLAYS = "LIBKML_READ_GROUND_OVERLAY"
_CONTAINERS = ("kml", "Document", "Folder", "MultiTrack", "MultiGeometry", "ExtendedData", "SchemaData")
Folders = tuple[str, ...]


def read_gpx(source: Content, request: Request) -> Iterator[Table]:
    """A feed is the points of its tracks, else of its routes, else its waypoints. Fences go the other way."""
    layers = _layers(source)
    filled = [name for name, points in layers.items() if points][:: 1 if request.feed or request.poll else -1]
    layer = choose_layer(list(layers), request.layer, source.name, "layer", filled[:1] or ["tracks"])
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
    gpx = parse_xml(source)
    if "gpx" not in gpx:
        raise InputError(f"{source.name} is XML, but not GPX.")
    roots, numbers = children(gpx, "gpx"), count(1)

    def lines(kind: str, tag: str) -> Iterator[tuple[str, list[Record]]]:
        for line in (line for root in roots for line in children(root, kind)):
            number, parts = next(numbers), [line, *children(line, "trkseg")]
            name = line.get("name") or source.path.stem + f" {number}" * (number > 1)
            yield name, [_point(point, "point_name") for part in parts for point in children(part, tag)]

    return {
        "tracks": _named_apart(lines("trk", "trkpt"), "time"),
        "routes": _named_apart(lines("rte", "rtept"), "time"),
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


def read_kml(source: Content, request: Request) -> list[Table]:
    """Its tracks if it is read as a feed, or else its placemarks. GDAL takes only a file that is called .kml."""
    import pyogrio

    body = source.read()
    has_tracks = (request.feed or request.poll or source.body) and re.search(rb"<(\w+:)?Track[\s>]", body)
    if has_tracks and (tracks := _kml_tracks(source, request)):
        return [tracks]
    if source.suffix != ".kml":
        return read_xml(source, request)
    if overlays := len(re.findall(rb"<(?:\w+:)?GroundOverlay[\s>]", body)):
        warn(f"Left out {counted(overlays, 'ground overlay')} of {source.name}. Only placemarks are read.")
    nothing = Table({}, Origin.numbered(source.name, "feature", 0), "KML")
    if not re.search(rb"<(\w+:)?Placemark[\s>]", body) and b"NetworkLink" in body:
        return [nothing]
    before = pyogrio.get_gdal_config_option(_OVERLAYS)
    pyogrio.set_gdal_config_options({_OVERLAYS: False})
    try:
        return list(read_gdal(source, request)) or [nothing]
    finally:
        pyogrio.set_gdal_config_options({_OVERLAYS: before})


def _kml_tracks(kml: Content, request: Request) -> Table | None:
    """None if `layer` names a folder of other placemarks. A track's id is its placemark's name."""
    source, wanted = kml.name, (request.layer or "").casefold()
    every = list(_found(parse_xml(kml), "Placemark"))
    chosen = [(folders, each) for folders, each in every if wanted and wanted in map(str.casefold, folders)]
    if not chosen and wanted not in ("", "track", "point"):
        return None
    placemarks = [(folders, each) for folders, each in chosen or every if any(_found(each, "Track"))]
    points = [(folders, track) for folders, each in chosen or every if (track := _point_as_track(each))]
    if wanted in ("track", "point"):
        placemarks, points = placemarks if wanted == "track" else points, []
    in_folders = len({folders for folders, _ in placemarks}) > 1
    tracks = []
    for number, (folders, placemark) in enumerate(placemarks, 1):
        name = placemark.get("name") or Path(source).stem + (f" {number}" if number > 1 else "")
        shared = {"name": name} | ({"folder": folders[-1]} if in_folders else {}) | _extended_data(placemark)
        subject = f"The track {name!r} in {source}"
        parts = (_fixes(track, shared, subject) for _, track in _found(placemark, "Track"))
        tracks.append((name, [fix for part in parts for fix in part]))
    records = _named_apart(tracks, "when")
    if not records:
        return None
    # A track often has a placemark at each end, which only repeats a report.
    read = {(fix["when"], fix["lon"], fix["lat"]) for fix in records}
    others = [fix for _, each in points for fix in _fixes(each["Track"], {}, source)]
    if left_out := sum((fix["when"], fix["lon"], fix["lat"]) not in read for fix in others):
        warn(
            f"{source} is read as its tracks, without its {counted(left_out, 'placemark')} with a time "
            "and a point. Choose with layer='Track' or layer='Point'."
        )
    homes = Counter(name for name, _ in {(fix["name"], fix.get("folder")) for fix in records})
    if repeated := [name for name, count in homes.items() if count > 1]:
        request.doubt(
            "track_id",
            f"{source} has a track called {repeated[0]!r} in several folders, and they are read as one. "
            "If each folder is a track, pass track_id='folder'; if not, track_id='name'.",
        )
    origin = Origin.numbered(source, "point", len(records))
    return table_of(records, origin, "KML", all_text=True, hints={"track_id": "name", "time": "when"})


def _found(parent: Record, tag: str, folders: Folders = ()) -> Iterator[tuple[Folders, Record]]:
    """The elements of that name, at any depth of containers, each with its containers' names."""
    yield from ((folders, each) for each in children(parent, tag))
    for each in (each for container in _CONTAINERS for each in children(parent, container)):
        yield from _found(each, tag, (*folders, str(each.get("name"))))


def _point_as_track(placemark: Record) -> Record | None:
    flat = flatten(placemark, "A placemark")
    when, place = flat.get("TimeStamp.when") or flat.get("TimeSpan.begin"), flat.get("Point.coordinates")
    return placemark | {"Track": {"when": when, "coord": place}} if when and place else None


def _extended_data(placemark: Record) -> Record:
    groups = [data for tag in ("ExtendedData", "SchemaData") for _, data in _found(placemark, tag)]
    values = {name: held for data in groups for name, held in data.items() if isinstance(held, str)}
    return {name: held for name, held in values.items() if name not in ("schemaUrl", "name")}


def _fixes(track: Record, shared: Record, subject: str) -> list[Record]:
    times, positions = (as_list(track[tag]) or [None] if tag in track else [] for tag in ("when", "coord"))
    if len(times) != len(positions):
        raise InputError(
            f"{subject} has {len(positions)} locations and {len(times)} times. A track needs one time for each."
        )
    arrays = {each.get("name"): as_list(each.get("value")) for _, each in _found(track, "SimpleArrayData")}
    fixes = []
    for at, (time, position) in enumerate(zip(times, positions, strict=True)):
        # KML allows an empty location, for a moment at which only the other values were measured.
        place = zip(("lon", "lat", "altitude"), (position or "").replace(",", " ").split(), strict=False)
        measured = {name or "value": each[at] for name, each in arrays.items() if len(each) == len(times)}
        fixes.append(shared | measured | {"when": time, "lon": None, "lat": None} | dict(place))
    return fixes


def _named_apart(tracks: Iterable[tuple[str, list[Record]]], time: str) -> list[Record]:
    """The tracks' points, each with its track's `name`. Namesakes that are out at the same time get a number."""
    tracks = list(tracks)
    counts = Counter(name for name, _ in tracks)
    spans: dict[str, list[tuple[Any, Any]]] = {}
    for name, points in tracks:
        own, number = name, 1
        if counts[name] > 1:
            written = [point.get(time) for point in points]
            times = pd.to_datetime(written, utc=True, format="ISO8601", errors="coerce")
            first, last = times.min(), times.max()
            while any(start < last and first < end for start, end in spans.get(own, ())):
                number += 1
                own = f"{name} ({number})"
            spans.setdefault(own, []).append((first, last))
        for point in points:
            point["name"] = own
    return [point for _, points in tracks for point in points]
