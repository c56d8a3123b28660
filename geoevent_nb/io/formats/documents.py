"""What a JSON document is: GeoJSON, Esri JSON, GTFS-Realtime, a table in columns, or records to be found."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from ...model.errors import InputError, listed, warn
from ...schema.names import axis, has_id, has_position, shape_rank
from ...schema.origin import Origin, quoted
from ...schema.shapes import is_geojson
from ..arcgis.esri_json import frame_from_esri
from . import gtfs
from .finder import SURVEYED, find_records, is_records, records_at, with_outer_fields
from .geojson import read_geojson
from .records import Record, as_list, check_depth, flatten, flattened, is_geometry, table_of
from .table import METADATA_KEY, Content, Request, Table
from .whole_polls import check_one_page, check_succeeded

KIND_KEYS = ("_type", "type", "kind")
REPORT_KINDS, _PLACE_KINDS = {"location", "position"}, {"waypoint", "region", "geofence"}


def read_gtfs(source: Content, request: Request) -> list[Table]:
    table = from_document(gtfs.decode(source.read(), source.name), request, source.name)
    return [replace(table, format="GTFS-Realtime")]


def from_document(document: Any, request: Request, source: str) -> Table:
    """The rows of one whole document. A poll's must not say that it failed, or that there are more."""
    if request.poll:
        check_succeeded(document, source)
    table = _table_in(document, request, source)
    if request.poll:
        check_one_page(document, len(table), source)
    return table


def _table_in(document: Any, request: Request, source: str) -> Table:
    match document:
        case [dict() as header, records] if is_records(records):
            return _table_in(header | {"records": records}, request, source)
        case [{"type": "FeatureCollection"}, *_]:
            return _table_in([feature for each in document for feature in each["features"]], request, source)
        case list():
            return from_list(document, request, Origin.numbered(source, "record", len(document)), "JSON")
        case dict() if is_feature(document):
            return _table_in([document], request, source)
        case {"features": list(features)} if all(map(_is_in_a_layer, features[:1])):
            _check_whole(document, request, source)
            table = _of_features(document, request, Origin.numbered(source, "feature", len(features)))
            outer = {key: held for key, held in document.items() if key not in ("features", METADATA_KEY)}
            return with_outer_fields(table, [flatten(outer, source)] * len(table), request, seek=False)
        case {"type": "FeatureCollection"}:
            raise InputError(f"{source} is a FeatureCollection with no list of 'features'.")
        case {"error": dict(error), **rest} if not rest:
            raise InputError(f"{source} holds a server's error, not data: {quoted(error)}.")
        case {"header": header} if gtfs.is_message(document):
            table = _table_in(gtfs.entities_of(document, request, source), request, source)
            return with_outer_fields(table, [flatten(header, source, "header.")] * len(table), request)
        case dict():
            return _of_objects([document], request, Origin.numbered(source, "record", 1), None)
    raise InputError(f"{source} holds {quoted(document)}, not JSON objects.")


def from_list(items: list[Any], request: Request, origin: Origin, format: str) -> Table:
    """The rows of a list of objects, of features, of lists of values, or of a list of objects for each track."""
    if any(map(is_records, items[:SURVEYED])):
        items = list(chain.from_iterable(map(as_list, items)))
    records = records_at({"": items}, "", request, origin.files[0])
    if len(records) != len(np.asarray(origin.numbers)):
        origin = Origin.numbered(origin.files[0], "record", len(records))
    if records and is_feature(records[0]):
        return _of_features({"features": records}, request, origin)
    return _of_objects(records, request, origin, format)


def _of_objects(objects: list[Record], request: Request, origin: Origin, format: str | None) -> Table:
    """With no `format`, the one object is a whole document."""
    check_depth(objects, source := origin.files[0])
    objects = objects if format else [_with_plain_lists(objects[0])]
    records, origin, layer, wrapper = find_records(objects, origin, request, is_list=bool(format))
    if records and is_feature(records[0]):
        table = _of_features({"features": records}, request, origin)
    else:
        keep = _are_of_the_kind(records, replace(request, layer=None) if layer else request, origin)
        table = table_of(flattened([*compress(records, keep)], source), origin.take(keep), format or "JSON")
    table = replace(table, layer=None if format else layer or None)
    return with_outer_fields(table, [wrapper] * len(table), request, request.feed or bool(request.columns))


def is_feature(record: Record) -> bool:
    """Whether it is GeoJSON's or Esri's feature or geometry, and has not been flattened."""
    if isinstance(record.get("attributes"), dict):
        return record.keys() <= {"attributes", "geometry"}
    is_geo = record.get("type") == "Feature" or is_geojson(record)
    return (is_geo and not any(key.startswith("properties.") for key in record)) or _is_esri_shape(record)


def _is_esri_shape(record: Record) -> bool:
    return record.keys() - {"spatialReference", "hasZ", "hasM"} in ({"rings"}, {"paths"})


def _is_in_a_layer(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint({"geometry", "attributes", "properties"})


def _of_features(collection: Record, request: Request, origin: Origin) -> Table:
    """A bare geometry is a feature with no fields."""
    features = collection["features"]
    first: Record = next(iter(features), {})
    if is_geojson(first) or _is_esri_shape(first):
        collection = {"features": [each if _is_in_a_layer(each) else {"geometry": each} for each in features]}
    if collection.get("type") == "FeatureCollection" or first.keys() & {"properties", "type"}:
        return read_geojson(collection, request, origin)
    check_depth(features, origin.files[0])
    return Table.of_frame(frame_from_esri(collection), origin, "Esri JSON")


def _check_whole(document: Record, request: Request, source: str) -> None:
    """One page may be part of a feed. As a poll or a table, it would say that the other rows do not exist."""
    places = (document, document.get("properties"))  # The second is where a server puts it in GeoJSON.
    if any(isinstance(place, dict) and place.get("exceededTransferLimit") for place in places):
        problem = (
            f"{source} is one page of a longer answer: it says exceededTransferLimit. "
            "FeatureLayer(url).query() and sources.PollLayer fetch every page."
        )
        if not request.feed:
            raise InputError(problem)
        warn(problem)


def _are_of_the_kind(records: list[Record], request: Request, origin: Origin) -> np.ndarray:
    """A tracker sends its settings and its waypoints among its reports. Only the reports are a feed's rows."""
    key = next((key for key in KIND_KEYS for first in records[:1] if key in first), None)
    kinds = [str(record.get(key)).lower() for record in records] if key else []
    wanted = present = set(kinds)
    if (layer := (request.layer or "").lower()) in present:
        wanted = {layer}
    elif present & REPORT_KINDS and (key == "_type" or present & _PLACE_KINDS):
        reports = present & REPORT_KINDS if key == "_type" else present - _PLACE_KINDS
        wanted = reports if request.feed or request.poll else present & _PLACE_KINDS or present
    keep = np.array([kind in wanted for kind in kinds]) if key else np.ones(len(records), bool)
    if layer not in present and (others := sorted(present - wanted)):
        warn(
            f"Left out {origin.describe(~keep)} whose {key!r} is {listed(others, 5)}. "
            f"Choose with layer={min(wanted)!r} or layer={others[0]!r}."
        )
    return keep


def _with_plain_lists(holder: Record, *, is_root: bool = True) -> Record:
    """A wrapper in which records that stand under their ids, or in columns, are a list under the key ""."""
    if members := _under_ids(holder, is_root):
        key = "key" if has_id(next(iter(members.values()))) else "id"
        records: list[Any] = [{key: name, **member} for name, member in members.items()]
    elif _are_rows(members := _columns_in(holder, is_root)):
        records = list(members.values())
    else:
        records = [dict(zip(members, row, strict=True)) for row in zip(*members.values(), strict=True)]
    rest = {name: held for name, held in holder.items() if name not in members}
    inner = (name for name, held in rest.items() if type(held) is dict and not is_geometry(name, held))
    rest |= {name: _with_plain_lists(rest[name], is_root=False) for name in inner}
    return {"": records} | rest if members else rest


def _under_ids(holder: Record, is_root: bool) -> Record:
    """The members that are records. An origin and a destination are fields, and tracks have keys such as b7."""

    def has_place(record: Record) -> bool:
        places = [held for name, held in record.items() if isinstance(held, dict) and shape_rank(name)]
        return any(map(has_position, [record, *places]))

    members = {key: held for key, held in holder.items() if isinstance(held, dict) and has_place(held)}
    are_ids = all(any(map(str.isdigit, key)) for key in members) and not has_position(holder)
    is_all = is_root and len(members) == len(holder) > 1
    return members if is_all or (are_ids and not has_id(holder)) else {}


def _columns_in(holder: Record, is_root: bool) -> dict[str, list[Any]]:
    """The lists that are as long as a coordinate's, or as all the others. pandas puts each value under its number."""
    lists = {name: held for name, held in holder.items() if isinstance(held, list) and not is_records(held)}
    keys, *others = {frozenset(held if type(held) is dict else "?") for held in holder.values() or [None]}
    if is_root and not others and all(map(str.isdecimal, keys)):
        lists = {name: [held[key] for key in next(iter(holder.values()))] for name, held in holder.items()}
    is_table = (is_root and len(lists) == len(holder) and "columns" not in lists) or _are_rows(lists)
    if is_table and len(lists) > 1 and len(set(map(len, lists.values()))) == 1:
        return lists
    length = next((len(held) for name, held in lists.items() if axis(name)), None)
    return {name: held for name, held in lists.items() if len(held) == length}


def _are_rows(lists: dict[str, list[Any]]) -> bool:
    """A column has values of one type. A list for each track mixes text and decimals, and starts as the others do."""
    are_mixed = all({str, float} <= set(map(type, held)) for held in lists.values())
    return are_mixed and len({type(held[0]) for held in lists.values()}) == 1 and not has_position(lists)
