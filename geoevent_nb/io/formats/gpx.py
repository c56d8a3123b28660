"""GPX tracks. GDAL misses files with a namespace prefix, and puts a track's name in another layer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from ...model.errors import InputError
from ...schema.origin import Origin
from ...schema.shapes import MAX_NESTING
from ..files.paths import stem
from .records import Record, frame_of, too_deep
from .table import Request, Table


def read_gpx(path: Path, request: Request) -> Table:
    """The points of its tracks; without any, those of its routes; without any, its waypoints."""
    points: dict[str, list[Record]] = {"trkpt": [], "rtept": [], "wpt": []}
    depth = lines = 0
    pending: list[Record] = []
    with path.open("rb") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING:
                raise too_deep(path.name)
            tag = _local(element.tag)
            if event == "end" and tag in points:
                points[tag].append(_point(element, tag))
                pending += points[tag][-1:] if tag != "wpt" else []
                element.clear()
            elif event == "end" and tag in ("trk", "rte"):
                lines += 1
                name = (element.findtext("{*}name") or "").strip()
                for point in pending:
                    point["name"] = name or stem(path) + (f" {lines}" if lines > 1 else "")
                pending = []
    records = points["trkpt"] or points["rtept"] or points["wpt"]
    if not records and _local(element.tag) != "gpx":
        raise InputError(f"{path.name} is XML, but not GPX.")
    origin = Origin.numbered(path.name, "point", len(records))
    hints = {"track_id": "name"} if records and records is not points["wpt"] else {}
    return Table(frame_of(records, request, origin, all_text=True), origin, "GPX", hints=hints)


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _point(element: Any, tag: str) -> Record:
    point = {"name": None, "lon": element.get("lon"), "lat": element.get("lat")}
    for child in element.iter():
        if not len(child) and (text := (child.text or "").strip()):
            name = _local(child.tag)
            point["point_name" if name == "name" and tag != "wpt" else name] = text
    return point
