"""A lookup table from a file, GeoEvent's CSV with types on line 2 included."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..model.clock import timestamps
from ..model.columns import column_of, from_python, to_python
from ..model.errors import InputError, did_you_mean, listed
from ..model.fields import BOOLEAN, DATE, DOUBLE, FLOAT, GEOMETRY, INTEGER, LONG, SHORT, STRING, FieldType
from ..model.recognition.geometry import find_geometry, points_from, shapes_from
from ..model.recognition.origin import Origin, quoted
from ..model.recognition.times import TimeReader
from .layer import geometry_of
from .tables import read_table

_TYPES = {
    kind.lower(): kind for kind in (BOOLEAN, DATE, DOUBLE, FLOAT, GEOMETRY, INTEGER, LONG, SHORT, STRING)
}
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def read_lookup_table(path: str, encoding: str) -> pd.DataFrame:
    frame = read_table(path, encoding=encoding)
    name = Path(path).name
    if types := _declared_types(frame, name):
        rows = frame.iloc[1:].reset_index(drop=True)
        origin = Origin([name], "data row", np.arange(1, len(rows) + 1))
        frame = pd.DataFrame({field: _parse(rows[field], kind, origin) for field, kind in types.items()})
    if geometry_of(frame) is None and "geometry" not in frame.columns:
        with suppress(InputError):  # Most lookup tables are read for their attributes alone.
            frame["geometry"] = _places(frame, Origin([name]))
    return frame


def read_times(column: pd.Series, origin: Origin | None = None) -> Any:
    return timestamps(TimeReader(origin or Origin()).read(column, str(column.name), None)[0])


def _places(frame: pd.DataFrame, origin: Origin) -> Any:
    columns = dict(frame.items())
    names = find_geometry(columns, None, None)
    if len(names) == 2:
        return points_from(columns, names[0], names[1], None, origin)
    if not names:
        raise InputError("No column holds a place.")
    return shapes_from(columns[names[0]], names[0], None, origin, chosen=False)


def _declared_types(frame: pd.DataFrame, file: str) -> dict[str, FieldType] | None:
    """The types in the first row, if that is what the row holds."""
    cells = {field: str(cell).strip() for field, cell in frame.iloc[0].items()} if len(frame) else {}
    unknown = [field for field, cell in cells.items() if cell.lower() not in _TYPES]
    if 2 * len(unknown) >= len(cells):
        return None
    if unknown:
        cell, choices = cells[unknown[0]], [str(kind) for kind in _TYPES.values()]
        raise InputError(
            f"Line 2 of {file} gives types, but {cell!r}, for {unknown[0]!r}, is not one."
            f"{did_you_mean(cell, choices)} Use one of {listed(choices)}."
        )
    return {field: _TYPES[cell.lower()] for field, cell in cells.items()}


def _parse(column: pd.Series, kind: FieldType, origin: Origin) -> Any:
    if kind == DATE:
        return read_times(column, origin)
    if kind == GEOMETRY:
        return shapes_from(column, str(column.name), None, origin, chosen=True)
    cells = [None if cell is None else str(cell) for cell in to_python(column_of(column))]
    values = []
    for row, cell in enumerate(cells):
        try:
            values.append(cell if kind == STRING else _value(cell, kind))
        except (KeyError, ValueError):
            raise InputError(
                f"Line 2 says that {column.name!r} is {kind}, but data row {row + 1} of {origin.files[0]} has "
                f"{quoted(cell)}. Mend the value, or the type."
            ) from None
    return from_python(values, kind)


def _value(cell: str | None, kind: FieldType) -> Any:
    if cell is None or not cell.strip():
        return None
    if kind == BOOLEAN:
        return _BOOLEANS[cell.strip().lower()]
    if kind in (FLOAT, DOUBLE):
        return float(cell)
    number, limits = int(cell.strip().removesuffix(".0")), np.iinfo(kind.dtype.numpy_dtype)
    if not limits.min <= number <= limits.max:
        raise ValueError(number)
    return number
