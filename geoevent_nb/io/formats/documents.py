"""The records in a nested document: a list, a list inside a wrapper, columns, GeoJSON or Esri JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...model.errors import InputError, listed
from ...schema.names import (
    axis,
    has_id,
    has_position,
    has_time,
    shape_rank,
)
from ...schema.origin import Origin, quoted
from ...schema.shapes import is_geojson
from ..arcgis.esri_json import frame_from_esri
from . import gtfs
from .geojson import read_geojson
from .nested_lists import holds_list, is_field, is_list_of_lists, is_records, rows_as_records, spread_fixes
from .outer_fields import with_outer_fields
from .records import Record, check_depth, flatten, frame_of, is_geometry, quotes_numbers
from .table import METADATA_KEY, Request, Table, choose_layer
from .whole_polls import check_one_page, check_succeeded

_NOT_OUTER = ("features", METADATA_KEY)


def from_document(document: Any, request: Request, source: str) -> Table:
    if not request.poll:
        return _table_of(document, request, source)
    check_succeeded(document, source)
    table = _table_of(document, request, source)
    check_one_page(document, len(table.rows), source)
    return table


def _table_of(document: Any, request: Request, source: str) -> Table:
    if (
        isinstance(document, list)
        and len(document) == 2
        and isinstance(document[0], dict)
        and is_records(document[1])
    ):
        document = document[0] | {"records": document[1]}  # A header, and then its list.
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
    if records := _columnar(document, request, source):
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
        request.warn(problem)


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
            records = rows_as_records(records, request, source, "", {})
        origin = Origin.numbered(source, "record", len(records))
    odd = np.array([not isinstance(record, dict) for record in records], bool)
    if odd.any():
        raise InputError(
            f"Expected JSON objects, and found {quoted(records[odd.argmax()])} in {origin.describe(odd)}."
        )
    if records and (records[0].get("type") == "Feature" or is_geojson(records[0])):
        features = [{"geometry": record} if is_geojson(record) else record for record in records]
        return read_geojson({"features": features}, request, origin)
    if records and _is_esri_feature(records[0]):
        features = [record if "attributes" in record else {"geometry": record} for record in records]
        return _from_features({"features": features}, request, origin)
    flat, origin = spread_fixes([flatten(record, source) for record in records], request, origin)
    return Table(frame_of(flat, request, origin), origin, format)


def _columnar(document: Record, request: Request, source: str) -> list[Record] | None:
    """The records of pandas' `to_json`, and of any object that holds one list for each column."""
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    columns = list(document.values())
    if len(columns) < 2:
        return None
    if all(isinstance(held, dict) and held.keys() == columns[0].keys() for held in columns):
        if not all(key.isdecimal() for key in columns[0]):
            return None
        columns = [[held[key] for key in columns[0]] for held in columns]
    if not all(
        isinstance(held, list) and len(held) == len(columns[0]) and not is_records(held) for held in columns
    ):
        return None
    if _keyed_rows(document) and request.columns:
        return None
    if any(set(map(type, cells)) == {str} for cells in zip(*_keyed_rows(document), strict=True)):
        request.warn(
            f"Each list in {source} is read as a column, though it mixes text and numbers. "
            "If each is a row, name its values with columns=."
        )
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _keyed_rows(holder: Record) -> list[list[Any]]:
    """The lists of an object that has one for each track. A column has values of one type, and these do not."""
    rows = [held for held in holder.values() if isinstance(held, list)]
    are_mixed = all({str, float} <= set(map(type, row)) for row in rows)
    is_keyed = len(rows) > 1 and are_mixed and not has_position(holder) and len(set(map(len, rows))) == 1
    return rows if is_keyed else []


def _lists_in(holder: Record, prefix: str, outer: Record) -> Iterator[tuple[str, list[Any]]]:
    """Each list of records below an object, with its path. The other fields go into `outer`, flat."""
    members = {key: held for key, held in holder.items() if isinstance(held, dict) and _is_placed(held)}
    # An origin and a destination are fields. Tracks have keys such as b7.
    are_ids = members and all(any(map(str.isdigit, key)) for key in members)
    if (len(members) == len(holder) > 1 and not prefix) or (
        are_ids and not has_position(holder) and not has_id(holder)
    ):
        key = "key" if has_id(next(iter(members.values()))) else "id"
        yield prefix[:-1], [{key: name, **member} for name, member in members.items()]
        holder = {name: held for name, held in holder.items() if name not in members}
    elif rows := _keyed_rows(holder):
        yield prefix[:-1], rows
        holder = {name: held for name, held in holder.items() if not isinstance(held, list)}
    elif columns := _coordinate_lists(holder):
        yield (
            prefix[:-1],
            [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        )
        holder = {name: held for name, held in holder.items() if name not in columns}
    for name, held in holder.items():
        if is_records(held) or (is_list_of_lists(held) and not shape_rank(name)) or held == []:
            yield prefix + name, held
        elif isinstance(held, dict) and not is_geometry(name, held):
            yield from _lists_in(held, f"{prefix}{name}.", outer)
        else:
            outer[prefix + name] = held


def _is_placed(record: Record) -> bool:
    places = [held for name, held in record.items() if isinstance(held, dict) and shape_rank(name)]
    return any(map(has_position, [record, *places]))


def _coordinate_lists(holder: Record) -> Record:
    """The columns of an object that has a list of longitudes, a list of latitudes, and so on."""
    length = next((len(held) for name, held in holder.items() if axis(name) and isinstance(held, list)), 0)
    return {
        name: held
        for name, held in holder.items()
        if length and isinstance(held, list) and len(held) == length
    }


def _unwrapped(document: Record, request: Request, source: str) -> Table:
    """The list of records inside an object, or the object itself if it is one record."""
    check_depth(document, 0, source)
    outer: Record = {}
    lists = dict(_lists_in(document, "", outer))
    firsts = {
        path: flatten(rows[0], source) if is_records(rows) else {} for path, rows in lists.items() if rows
    }
    if request.layer is None and _is_one_record(outer, lists, firsts, request):
        _warn_of_lists(outer, firsts, request, source)
        return _from_records([document] if document else [], request, source)
    lists |= {path: [] for path, held in outer.items() if held is None}  # As some servers write "no records".
    if not firsts and request.layer is None:
        return _from_records([], request, source)
    # A list of lists has no names to go by. It comes after objects that look like events.
    has_rows = not all(firsts.values())
    ranks = {
        path: (has_position(first), has_time(first), has_rows and has_id(first), not first)
        for path, first in firsts.items()
    }
    likely = [path for path, rank in ranks.items() if rank == max(ranks.values())]
    holders = [
        path
        for path, rows in lists.items()
        if request.layer and any(holds_list(row, request.layer) for row in rows)
    ]
    wanted = holders[0] if holders and request.layer not in lists else request.layer
    path = choose_layer(list(lists), likely, wanted, source, "list")
    records, is_rows = lists[path], is_list_of_lists(lists[path])
    if is_rows:
        records = rows_as_records(records, request, source, path, outer)
    table = _from_records(
        records, replace(request, layer=None) if wanted == request.layer else request, source
    )
    return with_outer_fields(
        replace(table, layer=path or None),
        [(outer, len(table.rows))],
        request,
        recognise=request.feed or is_rows,
        list_name=path,
        all_text=quotes_numbers(firsts.get(path, {})),
    )


def _is_one_record(outer: Record, lists: Record, firsts: dict[str, Record], request: Request) -> bool:
    """`firsts` has the first record of each list that is not empty, and nothing for a list of lists."""
    has_rows = not all(firsts.values())
    if request.columns and (has_rows or (None in outer.values() and not has_id(outer))):
        return False
    placed = [first for first in firsts.values() if has_position(first)]
    if has_position(outer):  # It may be the centre of a search.
        return not any(has_time(first) or (has_id(first) and not has_id(outer)) for first in placed)
    has_events = any(not first and not is_field(lists[path], path, outer) for path, first in firsts.items())
    if placed or any(map(has_time, firsts.values())) or (has_events and (request.feed or request.poll)):
        return False
    return not lists or has_id(outer) or (has_rows and not any(firsts.values()))


def _warn_of_lists(outer: Record, firsts: dict[str, Record], request: Request, source: str) -> None:
    """A fix may list its faults. Any other list of records may be what the user came for."""
    # With no position, `spread_fixes` tells of the lists of lists.
    firsts = {path: first for path, first in firsts.items() if first or has_position(outer)}
    are_details = all(first and not has_position(first) and not has_time(first) for first in firsts.values())
    if firsts and not (are_details and has_position(outer)) and (request.feed or request.poll):
        request.warn(
            f"{source} is read as one row, though it lists records in {listed(firsts)}. "
            f"For a row from each of them, pass layer={next(iter(firsts))!r}."
        )
