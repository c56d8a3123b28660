"""A lookup table from a file, GeoEvent's CSV with types on line 2 included."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.clock import timestamps
from ...model.errors import InputError, did_you_mean, listed
from ...model.fields import DATE, GEOMETRY, STRING, FieldType, field_type
from ...model.points import as_shapes
from ...schema.geometry import points_from, shapes_from
from ...schema.origin import Origin, quoted
from ...schema.position import position_by_name
from ...schema.times import TimeReader
from ..arcgis.layer import geometry_of
from ..formats.layout import TYPE_NAMES, is_types_row
from ..formats.table import Table
from ..formats.text_types import as_declared
from .paths import expand
from .schema import Schema
from .tables import request_for, tables_in


def read_lookup_table(path: str, encoding: str) -> pd.DataFrame:
    """The rows, with a geometry if their columns' names show one."""
    schema = Schema(request := request_for(encoding=encoding))
    first, *rest = tables_in(expand(path), request)
    if types := _declared_types(first):
        # The numbers are seen as in any other file, for its decimal sign.
        texts = [name for name, kind in types.items() if kind in (STRING, DATE, GEOMETRY)]
        tables = [first.take(np.arange(len(first)) > 0), *rest]
        origin = schema.frame([replace(table, declared_text=texts) for table in tables])[1]
        frame = pd.DataFrame({name: _typed(name, types[name], tables, schema, origin) for name in types})
    else:
        frame, origin = schema.frame([first, *rest])
    if geometry_of(frame) is None and "geometry" not in frame.columns:
        with suppress(InputError):  # Most lookup tables are read for their attributes alone.
            match position_by_name(columns := dict(frame.items())):
                case (x, y):
                    frame["geometry"] = points_from(columns, x, y, None, origin)
                case (name,):
                    frame["geometry"] = as_shapes(shapes_from(columns[name], name, None, origin))
    return frame


def read_times(column: pd.Series, origin: Origin | None = None) -> Any:
    """A column as dates, however it spells them."""
    return timestamps(TimeReader(origin or Origin()).read(column, str(column.name), None)[0])


def _declared_types(table: Table) -> dict[str, FieldType]:
    """The types in the first row of text, if that is what the row holds."""
    texts = {name: text for name, text in table.columns.items() if isinstance(text, pa.Array) and len(text)}
    cells = {name: text[0].as_py() or "" for name, text in texts.items()}
    cells = {name: cell for name, cell in cells.items() if cell or name not in table.unnamed}
    if not is_types_row(list(cells.values())):
        return {}
    for name, cell in cells.items():
        if cell.title() not in TYPE_NAMES:
            raise InputError(
                f"The line under the header of {table.origin.files[0]} gives types, but {cell!r}, for {name!r}, "
                f"is not one.{did_you_mean(cell, TYPE_NAMES)} Use one of {listed(TYPE_NAMES)}."
            )
    return {name: field_type(cell) for name, cell in cells.items()}


def _typed(name: str, kind: FieldType, tables: list[Table], schema: Schema, origin: Origin) -> Any:
    text = pa.chunked_array([table.columns[name] for table in tables])
    column, misfits = as_declared(text, STRING if kind in (DATE, GEOMETRY) else kind, schema.decimal)
    if misfits.any():
        raise InputError(
            f"{name!r} is declared as {kind}, but {origin.unit} {np.asarray(origin.numbers)[misfits][0]} of "
            f"{origin.files[0]} has {quoted(text[misfits.argmax()])}. Mend the value, or the type."
        )
    if kind == GEOMETRY:
        return as_shapes(shapes_from(column, name, None, origin))
    return read_times(column.rename(name), origin) if kind == DATE else column
