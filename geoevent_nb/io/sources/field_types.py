"""The fields that a live feed holds to a type. The others widen as those of a file do, block by block."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.clock import NEVER, timestamps
from ...model.columns import column_of
from ...model.errors import quietly
from ...model.fields import DATE, DOUBLE, LONG, REAL, STRING, TEXT, WHOLE, FieldType, type_of_column
from ...schema.cells import as_text, flags
from ...schema.origin import Origin, quoted
from ...schema.times import TimeReader
from ..formats.text_types import as_declared
from ..recorded.growth import SCALARS, as_written, is_blank, needs_text
from .raw_tables import RawTable


def hold_to_types(
    frame: pd.DataFrame, raw: RawTable, kinds: Mapping[str, FieldType], decimal: str | None
) -> dict[int, str]:
    """Give a typed table's columns these types. Returns, by row, why a value is now null."""
    misfits: dict[int, str] = {}
    for name in kinds.keys() & raw.columns.keys():
        kind, given = kinds[name], type_of_column(column_of(frame[name]))
        if kind == STRING and given in SCALARS:
            text = as_written(raw.columns[name])
            # Only what a spreadsheet may have saved has guards against formulas.
            is_guarded = raw.format in ("CSV", "Excel")
            frame[name] = as_declared(text, STRING)[0] if is_guarded else pd.array(text, dtype=TEXT)
        elif needs_text([kind, given]):
            text = as_text(pd.Series(pd.array(as_written(raw.columns[name]), dtype=TEXT)))
            frame[name] = _dates(frame[name]) if kind == DATE else _scalars(text, kind, decimal)
            for row in np.flatnonzero(flags(text.is_valid()) & frame[name].isna().to_numpy()).tolist():
                misfits.setdefault(row, f"{name} is a {kind} field, and cannot hold {quoted(text[row])}.")
    return misfits


def _dates(column: pd.Series) -> Any:
    if is_blank(column):
        return timestamps(np.full(len(column), NEVER, np.int64))
    with quietly():  # Each value that is no date is reported as a misfit.
        return timestamps(TimeReader(Origin(lenient=True)).read(column, str(column.name), None)[0])


def _scalars(text: pa.Array, kind: FieldType, decimal: str | None) -> pd.Series:
    """Whole numbers gain decimals if a value needs that."""
    values, misfits = as_declared(text, DOUBLE if kind in (*WHOLE, *REAL) else kind, decimal)
    if kind in WHOLE:
        whole, fractions = as_declared(text, LONG, decimal)
        return whole if (fractions == misfits).all() else values
    return values
