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

from ...model.clock import NEVER, timestamps
from ...model.columns import column_of, to_python
from ...model.errors import listening, warn
from ...model.event import plain
from ...model.fields import BOOLEAN, DATE, DOUBLE, LONG, STRING, TEXT, UNKNOWN, FieldType, type_of_column
from ...schema.cells import as_text, flags, without_empties
from ...schema.origin import Origin, quoted
from ...schema.times import TimeReader
from ..files.schema import Schema
from ..formats.table import Request, Table
from ..formats.text_types import TextColumn, as_declared, unguarded
from ..recorded.growth import SCALARS, is_blank, needs_text, spelled
from .raw_tables import RawColumn, RawTable

_JSON_SCALARS = {str, int, float, bool, type(None)}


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
        origin = origin.take(np.ones(len(raw), bool))  # A table's rows have numbers.
        self._kinds, self._fixed, self._request, self._origin = kinds, fixed, request, origin
        self._is_verbatim = raw.table.format == "GeoEvent Simulator"  # No spreadsheet has guarded its text.
        self.misfits: dict[int, str] = {}  # By row: why one of its values is null.
        self.spellings: dict[str, pa.Array] = {}  # The text of the columns that are no longer text.
        given = {
            name: self._parsable(name, column, raw.quotes_numbers) for name, column in raw.columns.items()
        }
        texts = {
            name: each
            for name, each in given.items()
            if isinstance(each, pa.Array) and kinds.get(name) != STRING
        }
        schema, said = Schema(request), list[str]()
        with listening(said.append):
            self._typed = schema.frame(
                [Table(texts, origin, "", all_text=True, separator=raw.table.separator)]
            )[0]
        for words in said:
            if words.startswith(tuple(f"{name!r} " for name in texts if kinds.get(name, UNKNOWN) == UNKNOWN)):
                warn(words)
        self.decimal = schema.decimal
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
        column = self._as_in_a_file(name, given)
        kind = UNKNOWN if column.isna().all() else type_of_column(column_of(column))
        if known == STRING and kind in SCALARS:
            return _as_it_came(given)
        if needs_text([known, kind]):
            return self._reconciled(name, given, column, known)
        if isinstance(given, pa.Array) and kind != STRING:
            self.spellings[name] = given
        return column

    def _as_in_a_file(self, name: str, given: RawColumn) -> pd.Series:
        if isinstance(given, pd.Series):
            return given
        if isinstance(given, np.ndarray):
            request = replace(self._request, decimal=self.decimal)
            return Schema(request).frame([Table({name: given.tolist()}, self._origin, "")])[0][name]
        return self._typed[name]

    def _reconciled(self, name: str, given: RawColumn, column: pd.Series, known: FieldType) -> pd.Series:
        """For values that are not of the field's type. Even a fixed id becomes text, or tracks would merge."""
        text = _as_it_came(given)
        is_label = TextColumn(name, self._request).is_label and known != DATE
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
        return as_declared(cells, BOOLEAN)[0]
    whole, numbers = (as_declared(cells, each, decimal) for each in (LONG, DOUBLE))
    return whole[0] if (whole[1] == numbers[1]).all() else numbers[0]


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
