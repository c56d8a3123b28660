"""The types of a feed that comes a batch at a time. They are what `read_feed` would find in all its rows so far."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.columns import column_of, objects, to_python
from ...model.event import plain
from ...model.fields import BOOLEAN, DATE, STRING, TEXT, UNKNOWN, FieldType, type_of_column
from ...schema.cells import as_text, flags, in_one_piece, only
from ...schema.origin import Origin, quoted
from ..files.schema import decimal_sign
from ..formats.records import column_of_values
from ..formats.table import Request, Table
from ..formats.text_types import TextColumn
from .widening import SCALARS, is_blank, needs_text, spelled

_TEXT_ADVICE = " A calculator's + joins text. To refuse such records instead, give the source like=."


class FieldTypes:
    """`declared` types come from like=. A value that does not fit one is a misfit, except in an id."""

    def __init__(self, request: Request, declared: Mapping[str, FieldType]) -> None:
        self._request = request
        self._separator: str | None = None
        self._declared = {name: kind for name, kind in declared.items() if kind in SCALARS - {DATE}}
        self._kinds: dict[str, FieldType] = dict.fromkeys(declared, UNKNOWN) | self._declared
        self._texts: dict[str, TextColumn] = {}
        self._untyped: dict[
            str, bool
        ] = {}  # The columns of JSON values, and whether numbers are quoted there.
        self.misfits: dict[int, str] = {}  # By row of the last table.
        self.newly_filled: set[str] = set()  # The fields that had their first value in it.
        self.widened: dict[str, str] = {}  # Those that it made text, each with a warning.
        self._filled: set[str] = set()

    def copy(self) -> FieldTypes:
        """For the next table, so that one that fails changes nothing."""
        other = copy.copy(self)
        other._kinds, other._filled = dict(self._kinds), set(self._filled)
        other._texts = {name: copy.copy(column) for name, column in self._texts.items()}
        for column in other._texts.values():
            column.kinds = set(column.kinds)
        other._untyped, other.misfits, other.newly_filled, other.widened = {}, {}, set(), {}
        return other

    @property
    def request(self) -> Request:
        """With it, a reader of JSON or XML leaves the typing to `frame`."""
        return replace(self._request, column_reader=self._leave_untyped)

    def frame(self, table: Table, origin: Origin) -> pd.DataFrame:
        """The table with its types, and with each name in the letter case that it first had."""
        given, self._separator = self._columns(table), table.separator
        texts = {name: column for name, column in given.items() if isinstance(column, pa.Array)}
        for name, text in texts.items():
            self._text_column(name).see(text)
        columns = {name: self._column(name, column, origin) for name, column in given.items()}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(table.rows)), copy=False)
        frame.attrs = dict(getattr(table.rows, "attrs", {}))
        active = getattr(table.rows, "active_geometry_name", None)
        return gpd.GeoDataFrame(frame, geometry=active, copy=False) if active in columns else frame

    def _leave_untyped(self, name: str, values: list[Any], all_text: bool) -> pd.Series:
        self._untyped[name] = all_text
        return pd.Series(objects(values), dtype=object)

    def _columns(self, table: Table) -> dict[str, Any]:
        """Each is Arrow text, a list of JSON values, or a Series that has its type."""
        if isinstance(table.rows, pa.Table):
            own = {name: in_one_piece(table.rows[name]) for name in table.rows.column_names}
        else:
            rows = pd.DataFrame(table.rows, copy=False).reset_index(drop=True)
            own = {
                name: column.tolist() if name in self._untyped and column.dtype == object else column
                for name, column in rows.items()
            }
        earlier = {str(name).casefold(): name for name in self._kinds}
        for name in [name for name in own if name not in self._kinds]:
            known = earlier.get(str(name).casefold())
            if known is not None and (known not in own or _never_both(own[known], own[name])):
                column = own.pop(name)
                if known in own:
                    column = [
                        one if other is None else other for one, other in zip(own[known], column, strict=True)
                    ]
                own[known] = column
        is_quoted = any(self._untyped.values())
        return {
            name: _as_json_text(column)
            if is_quoted and isinstance(column, list) and _are_scalars(column)
            else column
            for name, column in own.items()
        }

    def _column(self, name: str, given: Any, origin: Origin) -> pd.Series:
        known = self._kinds.setdefault(name, UNKNOWN)
        column = self._typed(name, given, known, origin)
        if column.isna().all():
            return column
        kind = type_of_column(column_of(column))
        if known != STRING and kind == STRING and not self._is_label(name) and is_blank(column):
            return column if known == UNKNOWN else pd.Series(np.full(len(column), None), dtype=object)
        if name not in self._filled:
            self._filled.add(name)
            self.newly_filled.add(name)
        if not needs_text([known, kind]):
            self._kinds[name] = kind if known == UNKNOWN else known
            return column
        text = _as_it_came(given)
        if known != STRING and name in self._declared and not self._is_label(name):
            return self._as_declared(name, text)
        if known != STRING:
            self._kinds[name] = STRING
            self.widened[name] = self._why_text(name, known, text)
        return text

    def _typed(self, name: str, given: Any, known: FieldType, origin: Origin) -> pd.Series:
        if isinstance(given, pd.Series):
            if known not in SCALARS - {STRING} or given.dtype.kind != "O":
                return given
            given = to_python(column_of(given))
        if isinstance(given, list):
            if not _are_scalars(given) or known == UNKNOWN:
                return _series(column_of_values(name, given, self._request, origin, False))
            if known == STRING:
                return _as_it_came(given)
            if str not in set(map(type, given)):
                return _series(column_of_values(name, given, self._request, origin, False))
            given = _as_json_text(given)  # Among numbers, "5" is one, and "" is null.
            self._text_column(name).see(given)
        text_column, decimal = (
            self._text_column(name),
            decimal_sign(self._texts.values(), self._request, self._separator),
        )
        if (
            known == UNKNOWN or text_column.kind(decimal) != "text"
        ):  # Else a warning says that it has widened.
            text_column.report(given, decimal, origin)
        column = _series(text_column.convert(given, decimal))
        if name in self._declared and not text_column.is_label:
            del self._texts[name]  # A misfit says nothing of later rows.
        return column

    def _text_column(self, name: str) -> TextColumn:
        if name not in self._texts:
            self._texts[name] = TextColumn(name, self._request)
        if self._kinds.get(name) == STRING and self._texts[name].kind(None) != "either":
            self._texts[name].kinds = set()
        return self._texts[name]

    def _is_label(self, name: str) -> bool:
        return TextColumn(str(name), self._request).is_label

    def _as_declared(self, name: str, text: pd.Series) -> pd.Series:
        kind, cells = self._declared[name], as_text(text)
        values = pd.Series(cells.to_pylist(), dtype=object)
        if kind == BOOLEAN:
            column = values.str.lower().map({"true": True, "false": False}).astype("boolean")
        else:
            column = pd.to_numeric(values, errors="coerce", dtype_backend="numpy_nullable")
            column = column if column.dtype.kind in "iu" else column.astype(float)
        for row in np.flatnonzero(flags(cells.is_valid()) & column.isna().to_numpy()).tolist():
            self.misfits.setdefault(row, f"{name} is a {kind} field, and cannot hold {values[row]!r}.")
        return column

    def _why_text(self, name: str, known: FieldType, text: pd.Series) -> str:
        words = text[text.notna() & pd.to_numeric(text.astype(object), errors="coerce").isna()]
        value = (words if len(words) and known != DATE else text.dropna()).iloc[0]
        advice = "" if self._is_label(name) else _TEXT_ADVICE
        return f"{name!r} was a {known} field, and is text from now on, to hold values such as {quoted(value)}.{advice}"


def _series(column: Any) -> pd.Series:
    return pd.Series(column, dtype=column.dtype, copy=False)


def _never_both(one: Any, other: Any) -> bool:
    are_lists = isinstance(one, list) and isinstance(other, list)
    return are_lists and all(a is None or b is None for a, b in zip(one, other, strict=True))


def _are_scalars(values: Iterable[Any]) -> bool:
    return set(map(type, values)) <= {str, int, float, bool, type(None)}


def _json_spellings(values: list[Any]) -> list[str | None]:
    """`repr` spells a number as JSON does, and several times faster."""
    return [
        value
        if type(value) is str
        else repr(value)
        if type(value) in (int, float) and value == value
        else spelled(plain(value))
        for value in values
    ]


def _as_json_text(values: list[Any]) -> pa.Array:
    return pa.array(_json_spellings(values), pa.string()).fill_null("")


def _as_it_came(given: Any) -> pd.Series:
    if isinstance(given, pa.Array):
        text = only(given, np.asarray(pc.binary_length(given)) > 0)
    elif isinstance(given, list):
        text = pa.array(_json_spellings(given), pa.string())
    else:
        text = pa.array([spelled(value) for value in to_python(column_of(given))], pa.string())
    return pd.Series(pd.array(text, dtype=TEXT))
