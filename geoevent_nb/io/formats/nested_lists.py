"""Lists in JSON: records that are lists themselves, and records that list their fixes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...model.errors import InputError, listed
from ...schema.names import (
    has_id,
    has_position,
    has_time,
    plain_rank,
    shape_rank,
    track_rank,
)
from ...schema.origin import Origin, quoted
from .layout import is_datum, usual_names
from .records import Record, flatten
from .table import Request

_HEADINGS = ("columns", "fields", "header", "headers", "keys", "names", "cols")


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def holds_list(record: Any, layer: str | None) -> bool:
    """Whether the list that `layer` names is inside this record."""
    return layer is not None and isinstance(record, dict) and is_records(record.get(layer))


def _is_named(record: Record) -> bool:
    return has_id(record) or any(plain_rank(name) == 2 or name.lower() == "name" for name in record)


def is_list_of_lists(value: Any) -> bool:
    """Whether it is a list of records that are lists themselves, as a list of a polygon's rings is not."""
    if not (isinstance(value, list) and value and isinstance(value[0], list) and len(value[0]) > 1):
        return False
    return not isinstance(value[0][0], list | dict) and all(isinstance(row, list) for row in value)


def is_field(rows: Sequence[Any], path: str, outer: Record) -> bool:
    """Whether a list of lists is more likely one record's value, such as a curve, than records."""
    if _names_beside(rows, path, outer) or _heads(rows[0], least=2):
        return False
    are_numbers, are_pairs = not any(isinstance(cell, str) for cell in rows[0]), len(rows[0]) == 2
    return are_numbers + are_pairs + _is_named(outer) >= 2


def _names_beside(rows: Sequence[Any], path: str, outer: Record) -> Any:
    width, parent = max(map(len, rows)), path[: path.rfind(".") + 1]
    beside = [outer.get(parent + heading) for heading in _HEADINGS]
    return next((held for held in beside if _is_heading(held) and len(held or ()) == width), None)


def rows_as_records(
    rows: Sequence[Any], request: Request, source: str, path: str, outer: Record
) -> list[Record]:
    """Lists as records. The names are the user's, or in a list beside them, or in the first row."""
    width, names = max(map(len, rows)), _names_beside(rows, path, outer)
    if names is None and _heads(rows[0], least=2 if path or request.columns else 0):
        names, rows = rows[0], rows[1:]
    names = request.columns or names
    if names is None or len(names) != width:
        given = f" It has {len(names)} names." if request.columns and names else ""
        raise InputError(
            f"{f'{path!r} in ' if path else ''}{source} holds lists of {width} values, not objects, such as "
            f"{quoted(rows[0] if rows else names)}. Name each value with columns=.{given}"
        )
    return [dict(zip(names, row, strict=False)) for row in rows]


def _is_heading(row: Any) -> bool:
    return isinstance(row, list) and all(isinstance(name, str) and not is_datum(name) for name in row)


def _heads(row: list[Any], least: int) -> bool:
    """Among usual names, a heading may also be a year or the like."""
    is_text = all(isinstance(name, str) for name in row)
    return is_text and usual_names(row) >= (least if _is_heading(row) else 2)


def spread_fixes(records: list[Record], request: Request, origin: Origin) -> tuple[list[Record], Origin]:
    """Where the flat records are tracks or polls, one for each fix that they list."""
    while path := _fixes_within(records, request):
        _warn_of_others(records, path, request, origin.files[0])
        records, origin = _spread(records, path, request, origin)
    if len(records) == 1 and (request.feed or request.poll) and not has_position(records[0]):
        paths = [path for path, held in records[0].items() if is_list_of_lists(held) and not shape_rank(path)]
        if paths:
            request.warn(
                f"{origin.files[0]} is read as one row, though it has lists in {listed(paths)}. "
                "For a row from each list, name its values with columns=."
            )
    return records, origin


def _fixes_within(records: list[Record], request: Request) -> str | None:
    """The field in which each record, itself a track or a poll and not a fix, lists its fixes."""
    if request.layer and any(holds_list(record, request.layer) for record in records):
        return request.layer
    # In a poll, a record with a name is the event, whatever it lists.
    if not (request.feed or (request.poll and records and not _is_named(records[0]))):
        return None
    for record in records[:100]:
        if has_position(record):
            return None
        for path, value in record.items():
            if is_records(value):
                first = flatten(value[0], "")
                if has_position(first) or (
                    not has_time(record) and (has_time(first) or _fixes_within([first], request))
                ):
                    return path
            elif is_list_of_lists(value) and not shape_rank(path):
                # In one of many records, lists of numbers are a field.
                are_events = request.columns or any(isinstance(cell, str) for cell in value[0])
                is_wrapper = len(records) == 1 and (request.columns or not is_field(value, path, record))
                if is_wrapper or (are_events and not _is_named(record)):
                    return path
    return None


def _warn_of_others(records: list[Record], path: str, request: Request, source: str) -> None:
    """For lists beside the chosen one that hold fixes too, as `trams` beside `buses`."""
    others = {
        name: None
        for record in records[:100]
        for name, held in record.items()
        if name != path and is_records(held) and has_position(flatten(held[0], source))
    }
    if others and request.layer is None:
        request.warn(
            f"The rows of {source} are those in {path!r}, though it also lists positions in {listed(others, 5)}. "
            f"Choose one with layer=, such as layer={path!r}."
        )


def _spread(
    records: list[Record], path: str, request: Request, origin: Origin
) -> tuple[list[Record], Origin]:
    spread, counts, source = [], [], origin.files[0]
    for record in records:
        fixes = record.pop(path, None) or ()
        if is_list_of_lists(fixes):
            fixes = rows_as_records(fixes, request, source, path, record)
        counts.append(len(fixes))
        for fix in (flatten(fix, source) for fix in fixes):
            # A fix's own `id` or `name` must not hide its track's.
            own = {
                f"{path}.{name}" if name in record and track_rank(name) else name: fix[name] for name in fix
            }
            spread.append(record | own)
    return spread, Origin(origin.files, origin.unit, np.repeat(np.asarray(origin.numbers), counts))
