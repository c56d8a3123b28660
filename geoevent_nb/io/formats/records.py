"""Nested records as flat, typed columns."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.columns import objects
from ...model.errors import InputError
from ...schema.names import axis, shape_rank
from ...schema.origin import Origin
from ...schema.shapes import MAX_NESTING, is_geojson
from .table import Request, check_width
from .text_types import typed

Record = dict[str, Any]
MAX_EMPTY_CELLS = 5_000_000


def too_deep(source: str) -> InputError:
    return InputError(
        f"{source} is nested more than {MAX_NESTING} deep, which is the limit. Flatten it first."
    )


def flatten(record: Mapping[str, Any], source: str, prefix: str = "", depth: int = 1) -> Record:
    """Nested objects get dotted names, as in GeoEvent. A geometry and a list stay whole."""
    if depth > MAX_NESTING:
        raise too_deep(source)
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict) and not is_geometry(key, value):
            flat.update(flatten(value, source, f"{prefix}{key}.", depth + 1))
        else:
            if isinstance(value, list | dict):
                check_depth(value, depth, source)
            flat[prefix + key] = value
    return flat


def flattened(records: list[Record], source: str) -> list[Record]:
    """`flatten` for each. Most files have nothing to flatten, which is quick to see."""
    types = set(map(type, chain.from_iterable(map(dict.values, records))))
    return [flatten(record, source) for record in records] if types & {dict, list} else records


def check_depth(value: Any, depth: int, source: str) -> None:
    level = [value]
    while level:
        depth += 1
        if depth > MAX_NESTING:
            raise too_deep(source)
        inside = (item for held in level for item in (held.values() if isinstance(held, dict) else held))
        level = [item for item in inside if isinstance(item, list | dict)]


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


def frame_of(
    records: list[Record], request: Request, origin: Origin, *, all_text: bool = False
) -> pd.DataFrame:
    """`all_text` says that numbers are written as text too."""
    names = field_names(records, origin.files[0] if records else "")
    values = {name: [record.get(name) for record in records] for name in names}
    # A null in place of a nested object is no field of its own.
    parents = {name.rpartition(".")[0] for name in names}
    values = {name: held for name, held in values.items() if name not in parents or _any(held)}
    all_text |= bool(records) and quotes_numbers(records[0])
    columns = {
        name: request.column_reader(name, held, all_text)
        if request.column_reader
        else column_of_values(name, held, request, origin, all_text)
        for name, held in values.items()
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(records)))


def named_apart(tracks: Iterable[tuple[str, list[Record]]], time: str) -> list[Record]:
    """The tracks' points, each with its track's `name`. Namesakes that are out at the same time get a number."""
    tracks = list(tracks)
    counts = Counter(name for name, _ in tracks)
    spans: dict[str, list[tuple[Any, Any]]] = {}
    for name, points in tracks:
        own, number = name, 1
        if counts[name] > 1:
            times = pd.to_datetime(
                [each.get(time) for each in points], utc=True, format="ISO8601", errors="coerce"
            )
            first, last = times.min(), times.max()
            while any(start < last and first < end for start, end in spans.get(own, ())):
                number += 1
                own = f"{name} ({number})"
            spans.setdefault(own, []).append((first, last))
        for point in points:
            point["name"] = own
    return [point for _, points in tracks for point in points]


def quotes_numbers(record: Record) -> bool:
    """A source that quotes its coordinates quotes all its numbers."""
    return any(isinstance(value, str) and axis(name) for name, value in record.items())


def _any(values: Iterable[Any]) -> bool:
    return any(value is not None for value in values)


def column_of_values(name: str, values: list[Any], request: Request, origin: Origin, all_text: bool) -> Any:
    types = set(map(type, values))
    has_nulls = type(None) in types
    types.discard(type(None))
    if not types or not types <= {str, int, float, bool}:
        return pd.Series(objects(values), dtype=object)
    if types == {str}:
        return typed(name, pa.array(values, pa.string()), request, origin, times_only=not all_text)
    if types == {bool}:
        return pd.array(values, dtype="boolean") if has_nulls else np.array(values)
    if types <= {int, float}:
        whole = [value for value in values if type(value) is int] if int in types else []
        largest = max(map(abs, whole), default=0)
        if types == {int} and largest < 2**63:
            return pd.array(values, dtype="Int64") if has_nulls else np.array(values, dtype=np.int64)
        if largest <= 2**53:
            return np.array(values, dtype=float)
    text = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return typed(name, pa.array(text, pa.string()), request, origin)
