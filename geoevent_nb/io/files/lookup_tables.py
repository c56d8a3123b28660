"""A lookup table from a file, GeoEvent's CSV with types on line 2 included."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.clock import timestamps
from ...model.columns import column_of, from_python, to_python
from ...model.errors import InputError, did_you_mean, listed
from ...model.fields import BOOLEAN, DATE, DOUBLE, FLOAT, GEOMETRY, INTEGER, LONG, SHORT, STRING, FieldType
from ...model.points import as_shapes
from ...schema.cells import BLANKS
from ...schema.geometry import points_from, shapes_from
from ...schema.origin import Origin, quoted
from ...schema.position import position_by_name
from ...schema.times import TimeReader
from ..arcgis.layer import geometry_of
from ..formats.grid import unguarded
from ..formats.layout import is_types_row
from ..formats.table import Request, Table
from .paths import expand
from .schema import combine, joined_blocks
from .tables import request_for, tables_in

_TYPES = {
    kind.lower(): kind for kind in (BOOLEAN, DATE, DOUBLE, FLOAT, GEOMETRY, INTEGER, LONG, SHORT, STRING)
}
_NUMBERS = (DOUBLE, FLOAT, INTEGER, LONG, SHORT)
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}


def read_lookup_table(path: str, encoding: str) -> pd.DataFrame:
    request = request_for(encoding=encoding)
    tables = list(tables_in(expand(path), request))
    if types := _declared_types(tables[0]):
        frame = _as_declared(_without_types(tables), types, request)
    else:
        frame = combine(tables, request)[0]
    if geometry_of(frame) is None and "geometry" not in frame.columns:
        with suppress(InputError):  # Most lookup tables are read for their attributes alone.
            columns, origin = dict(frame.items()), Origin([Path(path).name])
            match position_by_name(columns):
                case (x, y):
                    frame["geometry"] = points_from(columns, x, y, None, origin)
                case (name,):
                    frame["geometry"] = as_shapes(shapes_from(columns[name], name, None, origin))
    return frame


def read_times(column: pd.Series, origin: Origin | None = None) -> Any:
    return timestamps(TimeReader(origin or Origin()).read(column, str(column.name), None)[0])


def _declared_types(table: Table) -> dict[str, FieldType] | None:
    """The types in the first row of text, if that is what the row holds."""
    cells = table.rows.slice(0, 1).to_pylist() if isinstance(table.rows, pa.Table) else []
    if not cells or not is_types_row(list(cells[0].values())):
        return None
    declared = {field: cell for field, cell in cells[0].items() if cell or field not in table.unnamed}
    for field, cell in declared.items():
        if cell.lower() not in _TYPES:
            choices = [str(kind) for kind in _TYPES.values()]
            raise InputError(
                f"The line under the header of {table.origin.files[0]} gives types, but {cell!r}, for {field!r}, "
                f"is not one.{did_you_mean(cell, choices)} Use one of {listed(choices)}."
            )
    return {field: _TYPES[cell.lower()] for field, cell in declared.items()}


def _without_types(blocks: Sequence[Table]) -> Table:
    table = joined_blocks(blocks)
    lines = np.asarray(table.origin.numbers)[1:]
    return replace(table, rows=table.rows.slice(1), origin=replace(table.origin, numbers=lines))


def _as_declared(table: Table, types: dict[str, FieldType], request: Request) -> pd.DataFrame:
    # Numbers are read as in any other file, with its decimal and thousands signs, and then held to their type.
    numeric = table.rows.select([field for field, kind in types.items() if kind in _NUMBERS])
    numbers = combine([replace(table, rows=numeric)], request)[0]
    columns = {}
    for field, kind in types.items():
        text = [cell or None for cell in unguarded(table.rows[field].combine_chunks()).to_pylist()]
        cells = pd.Series(from_python(text, STRING), name=field)
        if kind == STRING:
            columns[field] = cells
        elif kind == DATE:
            columns[field] = read_times(cells, table.origin)
        elif kind == GEOMETRY:
            columns[field] = as_shapes(shapes_from(cells, field, None, table.origin))
        else:
            values = to_python(column_of(numbers[field])) if field in numbers else text
            columns[field] = _column(values, cells, kind, table.origin)
    return pd.DataFrame(columns)


def _column(values: list[Any], cells: pd.Series, kind: FieldType, origin: Origin) -> Any:
    held = []
    for row, value in enumerate(values):
        try:
            held.append(_value(value, kind))
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{cells.name!r} is declared as {kind}, but {origin.unit} {np.asarray(origin.numbers)[row]} of "
                f"{origin.files[0]} has {quoted(cells[row])}. Mend the value, or the type."
            ) from None
    return from_python(held, kind)


def _value(value: Any, kind: FieldType) -> Any:
    """`value` is a number, or text that is not spelled as a plain one, such as 007."""
    if value is None or (isinstance(value, str) and value.lower() in BLANKS):
        return None
    if kind == BOOLEAN:
        return _BOOLEANS[value.lower()]
    if kind in (FLOAT, DOUBLE):
        return float(value)
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53):
        raise ValueError(value)
    number, limits = int(value), np.iinfo(kind.dtype.numpy_dtype)
    if not limits.min <= number <= limits.max:
        raise ValueError(number)
    return number
