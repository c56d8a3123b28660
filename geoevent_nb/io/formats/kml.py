"""KML. GDAL reads its placemarks, but would make a line of each track and lose its times."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...model.errors import InputError, counted, warn
from ...schema.origin import Origin
from .gdal import read_gdal
from .records import Record, as_list, named_apart, table_of
from .table import Content, Request, Table
from .xml_text import children, parse_xml

_OVERLAYS = "LIBKML_READ_GROUND_OVERLAY"


def read_kml(source: Content, request: Request) -> list[Table]:
    import pyogrio

    body = source.read()
    has_tracks = (request.feed or request.poll) and re.search(rb"<(\w+:)?Track[\s>]", body)
    document = parse_xml(body, request.encoding, source.name) if has_tracks else {}
    if tracks := read_kml_tracks(document, request, source.name):
        return [tracks]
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


def read_kml_tracks(document: Record, request: Request, source: str) -> Table | None:
    """None if `layer` names a folder of other placemarks. A track's id is its placemark's name."""
    every, wanted = list(_placemarks(document, ())), (request.layer or "").casefold()
    chosen = [(folders, each) for folders, each in every if wanted and wanted in map(str.casefold, folders)]
    if not chosen and wanted not in ("", "track", "point"):
        return None
    placemarks = [(folders, each) for folders, each in chosen or every if any(_tracks(each))]
    points = [(folders, track) for folders, each in chosen or every if (track := _point_as_track(each))]
    if wanted in ("track", "point"):
        placemarks, points = placemarks if wanted == "track" else points, []
    in_folders = len({folders for folders, _ in placemarks}) > 1
    tracks = []
    for number, (folders, placemark) in enumerate(placemarks, 1):
        name = placemark.get("name") or Path(source).stem + (f" {number}" if number > 1 else "")
        shared = {"name": name} | ({"folder": folders[-1]} if in_folders else {}) | _extended_data(placemark)
        parts = (_fixes(track, shared, f"The track {name!r} in {source}") for track in _tracks(placemark))
        tracks.append((name, [fix for part in parts for fix in part]))
    records = named_apart(tracks, "when")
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


def _placemarks(parent: Record, folders: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Record]]:
    yield from ((folders, placemark) for placemark in children(parent, "Placemark"))
    for container in ("kml", "Document", "Folder"):
        for each in children(parent, container):
            yield from _placemarks(each, (*folders, str(each.get("name"))))


def _tracks(parent: Record) -> Iterator[Record]:
    yield from children(parent, "Track")
    for container in ("MultiTrack", "MultiGeometry"):
        for each in children(parent, container):
            yield from _tracks(each)


def _point_as_track(placemark: Record) -> Record | None:
    times = [each.get("when") for each in children(placemark, "TimeStamp")]
    times += [each.get("begin") for each in children(placemark, "TimeSpan")]
    points = children(placemark, "Point")
    if not (times and times[0] and points):
        return None
    return placemark | {"Track": {"when": times[0], "coord": points[0].get("coordinates")}}


def _data(parent: Record) -> list[Record]:
    extended = children(parent, "ExtendedData")
    return [*extended, *(schema for each in extended for schema in children(each, "SchemaData"))]


def _extended_data(placemark: Record) -> Record:
    values = {name: held for data in _data(placemark) for name, held in data.items() if isinstance(held, str)}
    return {name: held for name, held in values.items() if name not in ("schemaUrl", "name")}


def _fixes(track: Record, shared: Record, subject: str) -> list[Record]:
    times, positions = (as_list(track[tag]) or [None] if tag in track else [] for tag in ("when", "coord"))
    if len(times) != len(positions):
        raise InputError(
            f"{subject} has {len(positions)} locations and {len(times)} times. A track needs one time for each."
        )
    arrays = {
        array.get("name") or "value": as_list(array.get("value"))
        for data in _data(track)
        for array in children(data, "SimpleArrayData")
    }
    fixes = []
    for at, (time, position) in enumerate(zip(times, positions, strict=True)):
        # KML allows an empty location, for a moment at which only the other values were measured.
        place = zip(("lon", "lat", "altitude"), (position or "").replace(",", " ").split(), strict=False)
        measured = {name: values[at] for name, values in arrays.items() if len(values) == len(times)}
        fixes.append(shared | measured | {"when": time, "lon": None, "lat": None} | dict(place))
    return fixes
