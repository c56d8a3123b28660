"""The records in a nested document: a list, a list inside a wrapper, columns, GeoJSON or Esri JSON."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ...model.errors import InputError, counted, listed, warn
from ...schema.names import has_id, shape_rank, track_rank
from ...schema.origin import Origin, quoted
from ...schema.shapes import is_geojson
from ..arcgis.esri_json import frame_from_esri
from . import gtfs
from .finder import Element, RecordRun, is_placed, record_elements, runs
from .geojson import read_geojson
from .nested_lists import (
    SURVEYED,
    columnar,
    is_list_of_lists,
    is_records,
    items_of,
    rows_as_records,
    survey,
    with_plain_lists,
)
from .outer_fields import with_header_time, with_outer_fields
from .records import Record, check_depth, flatten, flattened, frame_of, quotes_numbers
from .table import METADATA_KEY, Content, Request, Table
from .whole_polls import check_one_page, check_succeeded

_NOT_OUTER = ("features", METADATA_KEY)
KIND_KEYS = ("_type", "type", "kind")
_REPORTS, _PLACES = {"location", "position"}, {"waypoint", "region", "geofence"}


def read_gtfs(source: Content, request: Request) -> list[Table]:
    table = from_document(gtfs.decode(source.read(), source.name), request, source.name)
    return [replace(table, format="GTFS-Realtime")]


def from_document(document: Any, request: Request, source: str) -> Table:
    if not request.poll:
        return _table_of(document, request, source)
    check_succeeded(document, source)
    table = _table_of(document, request, source)
    check_one_page(document, len(table.rows), source)
    return table


def _table_of(document: Any, request: Request, source: str) -> Table:
    match document:
        case [dict() as header, records] if is_records(records):
            document = header | {"records": records}
    if isinstance(document, list):
        return _from_records(document, request, source)
    if not isinstance(document, dict):
        raise InputError(f"{source} holds {quoted(document)}, not JSON objects.")
    features = document.get("features")
    if document.get("type") == "FeatureCollection" and not isinstance(features, list):
        raise InputError(f"{source} is a FeatureCollection with no list of 'features'.")
    if isinstance(features, list) and all(map(_is_feature, features[:1])):
        _check_whole(document, request, source)
        table = _from_features(document, request, Origin.numbered(source, "feature", len(features)))
        outer = flatten({key: held for key, held in document.items() if key not in _NOT_OUTER}, source)
        return with_outer_fields(table, [(outer, len(table.rows))], request, recognise=False)
    if document.get("type") == "Feature" or is_geojson(document) or _is_esri_feature(document):
        return _from_records([document], request, source)
    if isinstance(document.get("error"), dict) and len(document) == 1:
        raise InputError(f"{source} holds a server's error, not data: {quoted(document['error'])}.")
    if gtfs.is_message(document):
        table = _from_records(gtfs.entities_of(document, request, source), request, source)
        header = flatten({key: held for key, held in document.items() if key != "entity"}, source)
        return with_outer_fields(table, [(header, len(table.rows))], request, recognise=True)
    if records := columnar(document, request, source):
        return _from_records(records, request, source)
    return _unwrapped(document, request, source)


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


def _is_feature(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint({"geometry", "attributes", "properties"})


def _from_records(records: list[Any], request: Request, source: str) -> Table:
    return from_list(records, request, Origin.numbered(source, "record", len(records)), "JSON")


def _is_esri_feature(value: Record) -> bool:
    if isinstance(value.get("attributes"), dict):
        return value.keys() <= {"attributes", "geometry"}
    return value.keys() - {"spatialReference", "hasZ", "hasM"} in ({"rings"}, {"paths"})


def _from_features(document: Record, request: Request, origin: Origin) -> Table:
    first: Any = next(iter(document["features"]), {})
    is_geo = (
        document.get("type") == "FeatureCollection" or "properties" in first or first.get("type") == "Feature"
    )
    if is_geo:
        return read_geojson(document, request, origin)
    for feature in document["features"]:
        flatten(feature, origin.files[0])  # For the limit on nesting.
    return Table(frame_from_esri(document), origin, "Esri JSON")


def from_list(records: list[Any], request: Request, origin: Origin, format: str) -> Table:
    source = origin.files[0]
    if records and all(isinstance(row, list) for row in records):
        if request.columns is None and all(isinstance(each, dict) for row in records for each in row):
            records = [each for row in records for each in row]  # A list for each track, or for each poll.
        else:
            records = rows_as_records(records, {}, request, source)
        origin = Origin.numbered(source, "record", len(records))
    odd = np.array([not isinstance(record, dict) for record in records], bool)
    if odd.any():
        raise InputError(
            f"Expected JSON objects, and found {quoted(records[odd.argmax()])} in {origin.describe(odd)}."
        )
    if not records or _is_feature_itself(records[0]):
        return _of_features(records, request, origin) if records else Table(pd.DataFrame(), origin, format)
    root = Element(("",), None, is_list=True)
    check_depth(records[:SURVEYED], -1, source)
    survey(records, root, request, is_alone=len(records) == 1)
    (chosen,) = record_elements(root, request, source)
    if chosen is not root:
        found = list(runs(records, root, [chosen], partial(items_of, request, source)))
        numbers = np.repeat(
            np.asarray(origin.numbers)[[run.root for run in found]], [len(run.records) for run in found]
        )
        return _of_runs(found, request, replace(origin, numbers=numbers), format)
    if len(records) == 1:
        _warn_of_lists(root, request, source)
    records, origin = _of_one_kind(records, request, origin)
    return Table(frame_of(flattened(records, source), request, origin), origin, format)


def _is_feature_itself(record: Record) -> bool:
    return record.get("type") == "Feature" or is_geojson(record) or _is_esri_feature(record)


def _of_features(records: list[Record], request: Request, origin: Origin) -> Table:
    if _is_esri_feature(records[0]):
        features = [record if "attributes" in record else {"geometry": record} for record in records]
        return _from_features({"features": features}, request, origin)
    features = [{"geometry": record} if is_geojson(record) else record for record in records]
    return read_geojson({"features": features}, request, origin)


def mixes_kinds(kinds: list[Any]) -> bool:
    """Whether these values of a kind key may mark some records as no reports."""
    present = {str(kind).lower() for kind in kinds}
    return len(present) > 1 and bool(present & _REPORTS)


def _of_one_kind(records: list[Record], request: Request, origin: Origin) -> tuple[list[Record], Origin]:
    """A tracker sends its settings and its waypoints among its reports. Only the reports are a feed's rows."""
    key = next((key for key in KIND_KEYS if key in records[0]), None)
    kinds = [str(record.get(key)).lower() for record in records] if key else []
    present, layer = set(kinds), (request.layer or "").lower()
    if layer in present or not (present & _REPORTS and (key == "_type" or present & _PLACES)):
        wanted = {layer} & present or present
    elif request.feed or request.poll:
        wanted = present & _REPORTS if key == "_type" else present - _PLACES
    else:
        wanted = present & _PLACES or present
    if wanted == present:
        return records, origin
    keep = np.array([kind in wanted for kind in kinds])
    if layer not in present:
        others = sorted(present - wanted)
        warn(
            f"Left out {origin.describe(~keep)} whose {key!r} is {listed(others, 5)}. "
            f"Choose with layer={min(wanted)!r} or layer={others[0]!r}."
        )
    return list(compress(records, keep)), origin.take(keep)


def _unwrapped(document: Record, request: Request, source: str) -> Table:
    """The list of records inside an object, or the object itself if it is one record."""
    check_depth(document, 0, source)
    wrapper, root = with_plain_lists(document), Element(("",), None)
    survey([wrapper], root, request, is_alone=True)
    (chosen,) = record_elements(root, request, source)
    if chosen is root:
        # Some servers write null for "no records".
        has_none = root.lists or (None in root.fields.values() and (request.columns or request.layer))
        is_empty = not document or (has_none and not is_placed(root.fields) and not has_id(root.fields))
        _warn_of_lists(root, request, source)
        origin = Origin.numbered(source, "record", 0 if is_empty else 1)
        return Table(
            frame_of([] if is_empty else [flatten(document, source)], request, origin), origin, "JSON"
        )
    found = list(runs([wrapper], root, [chosen], partial(items_of, request, source)))
    origin = Origin.numbered(source, "record", sum(len(run.records) for run in found))
    return replace(_of_runs(found, request, origin, "JSON"), layer=chosen.name or None)


def _of_runs(found: list[RecordRun], request: Request, origin: Origin, format: str) -> Table:
    """A record has the fields of the track or the poll that lists it. A wrapper's are only on offer."""
    source, records, groups = origin.files[0], [], []
    for run in found:
        inherited, offered = _around(run, source)
        groups.append((offered, len(run.records)))
        for record in run.records:
            if inherited:  # A report's own `id` or `name` must not hide its track's.
                flat = flatten(record, source).items()
                path = run.element.path[-1]
                record = inherited | {
                    f"{path}.{key}" if key in inherited and track_rank(key) else key: held
                    for key, held in flat
                }
            records.append(record)
    if not records:
        return Table(pd.DataFrame(), origin, format)
    table = from_list(records, replace(request, layer=None, columns=None), origin, format)
    element, is_rows = found[0].element, list(found[0].element.values) == list(request.columns or ())
    if len(table.rows) != len(records):  # Some were of another kind.
        groups = [(groups[0][0], len(table.rows))]
    table = with_outer_fields(
        table,
        groups,
        request,
        recognise=request.feed or is_rows,
        list_name=element.name,
        all_text=quotes_numbers(element.fields),
    )
    return with_header_time(table, element.values) if is_rows else table


def _around(run: RecordRun, source: str) -> tuple[Record, Record]:
    inherited: Record = {}
    offered: Record = {}
    fields, prefix = offered, ""
    for element, own in run.around:
        fields = inherited if element.is_list else fields
        prefix = "" if element.is_list or not element.path[-1] else f"{prefix}{element.path[-1]}."
        fields |= flatten(own, source, prefix)
    return inherited, offered


def _warn_of_lists(root: Element, request: Request, source: str) -> None:
    """A report may list its faults. Any other list in a document that makes one row may be what the user came for."""
    if not (request.feed or request.poll) or request.layer:
        return
    has_place = is_placed(root.fields)
    lists = [each for each in root.lists if each.count and (is_placed(each.fields) or not has_place)]
    rows = [name for name, held in root.fields.items() if is_list_of_lists(held) and not shape_rank(name)]
    if rows:
        warn(
            f"{source} is read as one row, though it has lists in {listed(rows)}. "
            "For a row from each list, name its values with columns=."
        )
    elif lists and not root.is_list:
        warn(
            f"{source} is read as one row, though it lists {counted(lists[0].count, 'record')} in {lists[0].name!r}. "
            f"For a row from each of them, pass layer={lists[0].name!r}."
        )
