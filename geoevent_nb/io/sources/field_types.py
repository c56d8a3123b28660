"""A later table's columns in the types that its feed has so far.

The files' rules type each column. Here is only what a stream adds: what to do when that type is not the field's.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.clock import NEVER, timestamps
from ...model.columns import column_of, to_python
from ...model.errors import listening, warn
from ...model.event import plain
from ...model.fields import BOOLEAN, DATE, STRING, TEXT, UNKNOWN, FieldType, type_of_column
from ...schema.cells import NUMBER, as_text, flags, matches, only, without_empties
from ...schema.origin import Origin, quoted
from ...schema.times import TimeReader
from ..files.schema import decimal_sign
from ..formats.grid import unguarded
from ..formats.records import column_of_values
from ..formats.table import Request
from ..formats.text_types import TextColumn
from ..recorded.growth import SCALARS, is_blank, needs_text, spelled
from .raw_tables import RawColumn, RawTable

_JSON_SCALARS = {str, int, float, bool, type(None)}
_TRUTHS = {"true": True, "false": False}


class TypedTable:
    """`kinds` has the fields' types so far. A `fixed` field keeps its type, and is null where a value does not fit."""

    def __init__(
        self,
        raw: RawTable,
        kinds: Mapping[str, FieldType],
        fixed: Collection[str],
        request: Request,
        origin: Origin,
    ) -> None:
        self._kinds, self._fixed, self._request, self._origin = kinds, fixed, request, origin
        self._is_verbatim = raw.table.format == "GeoEvent Simulator"  # No spreadsheet has guarded its text.
        self.misfits: dict[int, str] = {}  # By row: why one of its values is null.
        self.spellings: dict[str, pa.Array] = {}  # The text of the columns that are no longer text.
        given = {
            name: self._parsable(name, column, raw.quotes_numbers) for name, column in raw.columns.items()
        }
        self._texts = {name: TextColumn(name, request, keep=True) for name in given}
        seen = [
            name
            for name, column in given.items()
            if isinstance(column, pa.Array) and kinds.get(name) != STRING
        ]
        for name in seen:
            self._texts[name].see(given[name])
        self.decimal = decimal_sign([self._texts[name] for name in seen], request, raw.table.separator)
        self.columns = {name: self._column(name, column) for name, column in given.items()}

    def _parsable(self, name: str, given: RawColumn, quotes_numbers: bool) -> RawColumn:
        """Values as cells of text, where text among them may stand for numbers: `"5"` is one, and `""` is null."""
        is_typed = self._kinds.get(name) in SCALARS - {STRING}
        if isinstance(given, pa.Array) or given.dtype.kind != "O" or not (quotes_numbers or is_typed):
            return given
        values = given if isinstance(given, np.ndarray) else to_python(column_of(given))
        types = set(map(type, values))
        return _spelled(given).fill_null("") if str in types and types <= _JSON_SCALARS else given

    def _column(self, name: str, given: RawColumn) -> pd.Series:
        known = self._kinds.get(name, UNKNOWN)
        is_json = isinstance(given, np.ndarray) and known == STRING and set(map(type, given)) <= _JSON_SCALARS
        if known == STRING and (is_json or isinstance(given, pa.Array)):
            return _as_it_came(given, verbatim=self._is_verbatim)
        column = self._as_in_a_file(name, given, is_new=known == UNKNOWN)
        kind = UNKNOWN if column.isna().all() else type_of_column(column_of(column))
        if known == STRING and kind in SCALARS:
            return _as_it_came(given)
        if needs_text([known, kind]):
            return self._reconciled(name, given, column, known)
        if isinstance(given, pa.Array) and kind != STRING:
            self.spellings[name] = given
        return column

    def _as_in_a_file(self, name: str, given: RawColumn, *, is_new: bool) -> pd.Series:
        if isinstance(given, pd.Series):
            return given
        if isinstance(given, np.ndarray):
            request = replace(self._request, decimal=self.decimal)
            return _series(column_of_values(name, given.tolist(), request, self._origin, False))
        if is_new:
            self._texts[name].report(given, self.decimal, self._origin)
        return _series(self._texts[name].convert(given, self.decimal))

    def _reconciled(self, name: str, given: RawColumn, column: pd.Series, known: FieldType) -> pd.Series:
        """For values that are not of the field's type. Even a fixed id becomes text, or tracks would merge."""
        text = _as_it_came(given)
        is_label = self._texts[name].is_label and known != DATE
        if is_label or not (name in self._fixed or is_blank(text)):
            words = text[text.notna() & pd.to_numeric(text.astype(object), errors="coerce").isna()]
            value = quoted((words if len(words) and known != DATE else text.dropna()).iloc[0])
            warn(f"{name!r} was a {known} field, and is text from now on, to hold values such as {value}.")
            return text
        self.spellings[name], cells = _spelled(given), as_text(text)
        values = self._dates(name, column) if known == DATE else _parsed(cells, known, self.decimal)
        for row in np.flatnonzero(flags(cells.is_valid()) & values.isna().to_numpy()).tolist():
            self.misfits.setdefault(row, f"{name} is a {known} field, and cannot hold {quoted(text[row])}.")
        return values

    def _dates(self, name: str, column: pd.Series) -> pd.Series:
        if is_blank(column):
            return pd.Series(timestamps(np.full(len(column), NEVER, np.int64)))
        with listening(lambda _: None):  # Each value that is no date is reported as a misfit.
            return pd.Series(
                timestamps(TimeReader(replace(self._origin, lenient=True)).read(column, name, None)[0])
            )


def _parsed(cells: pa.Array, kind: FieldType, decimal: str | None) -> pd.Series:
    """Each cell that is a number, or true or false. The others are null."""
    if kind == BOOLEAN:
        return _series(
            pd.array([_TRUTHS.get(cell) for cell in pc.ascii_lower(cells).to_pylist()], dtype="boolean")
        )
    cells = pc.replace_substring(cells, ",", ".") if decimal == "," else cells
    numbers = only(cells, matches(cells, NUMBER))
    numbers = pc.replace_substring_regex(pc.replace_substring(numbers, "−", "-"), r"^\+", "")
    if matches(numbers, r"-?\d{1,18}").sum() == len(numbers) - numbers.null_count:
        return _series(pd.Int64Dtype().__from_arrow__(numbers.cast(pa.int64())))
    return pd.Series(np.array(numbers.cast(pa.float64())))


def _series(column: Any) -> pd.Series:
    return pd.Series(column, dtype=column.dtype, copy=False)


def _spelled(given: RawColumn) -> pa.Array:
    """The values as they were written."""
    if isinstance(given, pa.Array):
        return given
    if isinstance(given, pd.Series):
        return pa.array([spelled(value) for value in to_python(column_of(given))], pa.string())
    return pa.array(list(map(_as_in_json, given)), pa.string())


def _as_in_json(value: Any) -> str | None:
    if type(value) in (str, int, float) and value == value:
        return str(value)
    return spelled(plain(value))


def _as_it_came(given: RawColumn, *, verbatim: bool = False) -> pd.Series:
    text = _spelled(given)
    if isinstance(given, pa.Array):
        text = without_empties(text if verbatim else unguarded(text))
    return pd.Series(pd.array(text, dtype=TEXT))
