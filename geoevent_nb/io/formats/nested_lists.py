"""JSON's lists of records, for the finder: of objects, of lists of values, as columns, or under their ids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...model.errors import InputError, warn
from ...schema.names import axis, has_id, has_position, shape_rank
from ...schema.origin import quoted
from .finder import Element
from .layout import is_datum, usual_names
from .records import Record, is_geometry
from .table import Request

SURVEYED = 100  # Objects of each list.
_HEADINGS = ("columns", "fields", "header", "headers", "keys", "names", "cols")


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def is_list_of_lists(value: Any) -> bool:
    """Whether it is a list of records that are lists themselves, as a list of a polygon's rings is not."""
    if not (isinstance(value, list) and value and isinstance(value[0], list) and len(value[0]) > 1):
        return False
    return not isinstance(value[0][0], list | dict) and all(isinstance(row, list) for row in value)


def rows_as_records(rows: Sequence[Any], holder: Record, request: Request, subject: str) -> list[Record]:
    """Lists as records. The names are the user's, or in a list beside them in `holder`, or in the first row."""
    width = max(map(len, rows))
    beside = (holder.get(heading) for heading in _HEADINGS)
    names = next((held for held in beside if _is_heading(held) and len(held or ()) == width), None)
    is_text = all(isinstance(name, str) for name in rows[0])
    # Among usual names, a heading may also be a year or the like.
    least = 0 if _is_heading(rows[0]) and not (holder or request.columns) else 2
    if names is None and is_text and usual_names(rows[0]) >= least:
        names, rows = rows[0], rows[1:]
    names = request.columns or names
    if names is None or len(names) != width:
        given = f" It has {len(names)} names." if request.columns and names else ""
        raise InputError(
            f"{subject} holds lists of {width} values, not objects, such as {quoted(rows[0] if rows else names)}. "
            f"Name each value with columns=.{given}"
        )
    return [dict(zip(names, row, strict=False)) for row in rows]


def _is_heading(row: Any) -> bool:
    return isinstance(row, list) and all(isinstance(name, str) and not is_datum(name) for name in row)


def columnar(document: Record, request: Request, source: str) -> list[Record] | None:
    """The records of pandas' `to_json`, and of any object that holds one list for each column."""
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    columns = list(document.values())
    if len(columns) < 2 or (request.columns and _keyed_rows(document)):
        return None
    if all(isinstance(held, dict) and held.keys() == columns[0].keys() for held in columns):
        columns = [
            [held[key] for key in columns[0]] if all(map(str.isdecimal, held)) else None for held in columns
        ]
    if not all(
        isinstance(held, list) and len(held) == len(columns[0]) and not is_records(held) for held in columns
    ):
        return None
    if any(set(map(type, cells)) == {str} for cells in zip(*_keyed_rows(document).values(), strict=True)):
        warn(
            f"Each list in {source} is read as a column, though it mixes text and numbers. "
            "If each is a row, name its values with columns=."
        )
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def with_plain_lists(holder: Record, *, is_root: bool = True) -> Record:
    """A wrapper in which records that stand under their ids, or in columns, are a list under the key ""."""
    members: Record = {
        key: held for key, held in holder.items() if isinstance(held, dict) and _has_place(held)
    }
    # An origin and a destination are fields. Tracks have keys such as b7.
    are_ids = members and all(any(map(str.isdigit, key)) for key in members)
    if (is_root and len(members) == len(holder) > 1) or (
        are_ids and not has_position(holder) and not has_id(holder)
    ):
        key = "key" if has_id(next(iter(members.values()))) else "id"
        records: list[Any] = [{key: name, **member} for name, member in members.items()]
    elif members := _keyed_rows(holder):
        records = list(members.values())
    else:
        length = next(
            (len(held) for name, held in holder.items() if axis(name) and isinstance(held, list)), None
        )
        members = {
            name: held for name, held in holder.items() if isinstance(held, list) and len(held) == length
        }
        records = [dict(zip(members, row, strict=True)) for row in zip(*members.values(), strict=True)]
    return ({"": records} if records else {}) | {
        name: with_plain_lists(held, is_root=False)
        if isinstance(held, dict) and not is_geometry(name, held)
        else held
        for name, held in holder.items()
        if name not in members
    }


def _keyed_rows(holder: Record) -> Record:
    """The lists of an object that has one for each track. A column has values of one type, and these do not."""
    rows = {name: held for name, held in holder.items() if isinstance(held, list)}
    are_mixed = all({str, float} <= set(map(type, row)) for row in rows.values())
    is_keyed = (
        len(rows) > 1 and are_mixed and not has_position(holder) and len(set(map(len, rows.values()))) == 1
    )
    return rows if is_keyed else {}


def _has_place(record: Record) -> bool:
    places = [held for name, held in record.items() if isinstance(held, dict) and shape_rank(name)]
    return any(map(has_position, [record, *places]))


def survey(items: list[Any], element: Element, request: Request, *, is_alone: bool) -> None:
    """Tell an element what its first objects hold. `is_alone` says that no list on the way has several."""
    element.count += len(items)
    for item in (item for item in items[:SURVEYED] if isinstance(item, dict)):
        for name, held in item.items():
            if isinstance(held, dict) and not is_geometry(name, held):
                survey([held], element.child(name), request, is_alone=is_alone)
            elif is_records(held) or held == []:
                element.child(name).is_list = True
                survey(held, element.child(name), request, is_alone=is_alone and len(held) == 1)
            elif is_list_of_lists(held) and not shape_rank(name):
                _survey_rows(item, name, element, request, is_alone=is_alone)
            elif element.values.get(name) is None:
                element.values[name] = held


def _survey_rows(holder: Record, name: str, element: Element, request: Request, *, is_alone: bool) -> None:
    """Lists of values are records if something names the values. If not, they may be one field, such as a curve."""
    rows = holder[name][:SURVEYED]
    try:
        first = next(iter(rows_as_records(rows, holder, request, "")), {})
    except InputError:
        are_numbers = not any(isinstance(cell, str) for cell in rows[0])
        is_named = has_id(holder, 2) or "name" in holder
        signs = are_numbers + is_named + (len(rows[0]) == 2 if is_alone else 1)
        if signs >= 2 and not (request.columns and is_alone):
            element.values[name] = rows
            return
        first, element.child(name).is_unnamed = {}, True
    child = element.child(name)
    child.is_list, child.values, child.count = True, child.values | first, child.count + len(rows)


def items_of(request: Request, source: str, holder: Record, element: Element) -> list[Any]:
    held = holder.get(element.path[-1])
    if is_list_of_lists(held):
        return rows_as_records(
            held or (), holder, request, f"{element.name!r} in {source}" if element.name else source
        )
    items = held if isinstance(held, list) else [held] if isinstance(held, dict) else []
    if not all(isinstance(item, dict) for item in items):
        raise InputError(
            f"Expected JSON objects in {element.name!r} of {source}, and found other values among them."
        )
    return items
