"""Nested records as flat columns."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

from ...model.errors import InputError
from ...schema.names import axis, shape_rank
from ...schema.origin import Origin
from ...schema.shapes import MAX_NESTING, is_geojson
from .table import Table, check_width

Record = dict[str, Any]
TEXT = "#text"  # In XML, the key for the text of an element that also has attributes or children.
MAX_EMPTY_CELLS = 5_000_000


def too_deep(source: str) -> InputError:
    return InputError(f"{source} is nested more than {MAX_NESTING} deep, the limit. Flatten it first.")


def flatten(record: Mapping[str, Any], source: str, prefix: str = "", depth: int = 1) -> Record:
    """Nested objects get dotted names, as in GeoEvent. A geometry and a list stay whole."""
    if depth > MAX_NESTING:
        raise too_deep(source)
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict) and not is_geometry(key, value):
            flat.update(flatten(value, source, f"{prefix}{key}.", depth + 1))
        else:
            flat[prefix + key] = value
    return flat


def flattened(records: list[Record], source: str) -> list[Record]:
    """`flatten` for each. Most files have nothing to flatten, which is quick to see."""
    is_nested = dict in set(map(type, chain.from_iterable(map(dict.values, records))))
    return [flatten(record, source) for record in records] if is_nested else records


def check_depth(values: list[Any], source: str) -> None:
    """Refuse values that are nested past the limit."""
    for _ in range(MAX_NESTING + 1):
        if {list, dict}.isdisjoint(map(type, values)):
            return
        nested = [each for each in values if type(each) in (list, dict)]
        values = list(chain.from_iterable(each.values() if type(each) is dict else each for each in nested))
    raise too_deep(source)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_geometry(key: str, value: Record) -> bool:
    if is_geojson(value) or "rings" in value or "paths" in value:
        return True
    return ("x" in value or "points" in value) and ("spatialReference" in value or shape_rank(key) == 2)


def field_names(records: list[Record], source: str) -> list[str]:
    """The keys, in the order that they first come. Too many of them are refused."""
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(names), source)
    cells = len(records) * len(names)
    if cells > MAX_EMPTY_CELLS and cells > 100 * sum(map(len, records)):
        raise InputError(
            f"{source} has {len(names):,} different keys, and each record has few of them. The limit is "
            f"{MAX_EMPTY_CELLS:,} cells in a table that is 99% empty. Write such keys as the values of one field."
        )
    return names


def table_of(records: list[Record], origin: Origin, format: str, **about: Any) -> Table:
    """Flat records as a table, with `about` for its other attributes."""
    names = field_names(records, origin.files[0])
    columns = {name: [record.get(name) for record in records] for name in names}
    # A null in place of a nested object is no field of its own.
    for parent in {name.rpartition(".")[0] for name in names} & columns.keys():
        if columns[parent].count(None) == len(records):
            del columns[parent]
    about.setdefault("all_text", any(map(quotes_numbers, records[:1])))
    return Table(columns, origin, format, **about)


def quotes_numbers(record: Record) -> bool:
    """A source that quotes its coordinates quotes all its numbers."""
    return any(isinstance(value, str) and axis(name) for name, value in record.items())
