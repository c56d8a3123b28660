"""One set of columns and dtypes for tables that come in blocks, or from several files."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa

from ...geometry.threads import side_by_side
from ...model.columns import column_of, nulls, objects
from ...model.errors import InputError, listed, warn
from ...model.fields import OBJECT, STRING, TEXT, UNKNOWN, FieldType, common_type, type_of_column
from ...model.labels import ATTRS_KEY
from ...model.points import Points, as_shapes
from ...schema.origin import Origin
from ..formats.arrow import text_or_typed
from ..formats.table import Column, Request, Table
from ..formats.text_types import TextColumn


class Schema:
    """Makes frames of tables, in the columns and the types that fit all the tables that it has been given so far."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._columns: dict[str, _ColumnTypes] = {}
        self._files: dict[str, set[str]] = {}  # The columns of each.
        self._separator: str | None = None
        self._definition: Mapping[str, Any] | None = None

    def frame(self, tables: Sequence[Table]) -> tuple[pd.DataFrame, Origin]:
        """The tables end to end, and where each row came from."""
        given, origin = [(self._note(table), len(table)) for table in tables], _joined_origin(tables)
        length, all_text = sum(map(len, tables)), any(table.all_text for table in tables)
        columns = {
            name: column.joined(
                [own[name] if name in own else [None] * size for own, size in given], all_text
            )
            for name, column in self._columns.items()
        }
        texts = self.text
        side_by_side([partial(text.see, columns[name]) for name, text in texts.items()], length)
        decimal = self.decimal
        for name, text in texts.items():
            text.report(columns[name], decimal, origin)
        conversions = [partial(text.convert, columns[name], decimal) for name, text in texts.items()]
        columns.update(zip(texts, side_by_side(conversions, length), strict=True))
        columns = {name: columns[name] for name in self.types()}
        frame = pd.DataFrame(columns, pd.RangeIndex(length), copy=False)
        active = next((table.geometry for table in tables if table.geometry), None)
        if active in frame and frame[active].dtype == "geometry":
            frame = gpd.GeoDataFrame(frame, geometry=active, copy=False)
        frame.attrs = {ATTRS_KEY: self._definition} if self._definition else {}
        return frame, origin

    def merge(self, other: Schema) -> None:
        """Take in what another has seen, as if its tables came after this one's."""
        spelled = self._spellings(other._columns)
        for name, column in other._columns.items():
            self._columns.setdefault(spelled[name], column).merge(column)
        for file, names in other._files.items():
            self._files.setdefault(file, set()).update(map(spelled.__getitem__, names))
        self._note_file(next(iter(other._files), ""), other._separator, other._definition)

    @property
    def text(self) -> dict[str, TextColumn]:
        """What the columns that are read from text have shown."""
        return {name: column.text for name, column in self._columns.items() if column.is_text()}

    @property
    def decimal(self) -> str | None:
        """What settles 1,234: the user's word, else the other columns, else a semicolon between values."""
        texts = self.text.values()
        signs = {text.decimal for text in texts} - {None}
        if self._request.decimal or signs:
            return self._request.decimal or (None if len(signs) > 1 else signs.pop())
        return "," if self._separator == ";" and any(text.kind(None) == "either" for text in texts) else None

    def types(self) -> dict[str, Any]:
        """What is chosen for each column. Where two schemas have the same, they make the same frames."""
        decimal = self.decimal
        return {name: each.choice(decimal) for name, each in self._columns.items() if not each.is_padding()}

    def warn_of_absent(self) -> None:
        """Name the first file that lacks some of the others' columns."""
        names = self.types()
        for file, own in self._files.items():
            if absent := [name for name in names if name not in own]:
                warn(f"{file} lacks {listed(absent)}, which other files have. They are null in its rows.")
                return

    def _spellings(self, names: Collection[str]) -> dict[str, str]:
        """Each name as earlier tables spelled it, which may be in another letter case."""
        earlier = {name.casefold(): name for name in self._columns if name not in names}
        return {name: name if name in self._columns else earlier.pop(name.casefold(), name) for name in names}

    def _note(self, table: Table) -> dict[str, Column]:
        """Note what a table says of itself. Returns its columns under the schema's names."""
        spelled, file = self._spellings(table.columns), next(iter(table.origin.files), "")
        for own, name in spelled.items():
            if name not in self._columns:
                self._columns[name] = _ColumnTypes(name, self._request, is_unnamed=own in table.unnamed)
        for own in table.declared_text:
            self._columns[spelled[own]].text.hold_as_text()
        if len(table):
            self._files.setdefault(file, set()).update(spelled.values())
        self._note_file(file, table.separator, table.definition)
        return {spelled[own]: column for own, column in table.columns.items()}

    def _note_file(self, file: str, separator: str | None, definition: Mapping[str, Any] | None) -> None:
        self._separator = self._separator or separator
        self._definition = first = self._definition or definition
        if definition and first and definition["name"] != first["name"] and self._request.name is None:
            raise InputError(
                f"{file} holds the definition {definition['name']!r}, and an earlier file {first['name']!r}. "
                "Read them apart, or pass name= to make them one feed."
            )


class _ColumnTypes:
    """The types that one column has come in. If it is text in any table, it is read from text in all."""

    def __init__(self, name: str, request: Request, *, is_unnamed: bool) -> None:
        self.text, self._is_unnamed, self._is_feed = TextColumn(name, request), is_unnamed, request.feed
        self._stored: dict[Any, FieldType] = {}  # With String under None, once some text has come.

    def is_text(self) -> bool:
        """Lists, groups and shapes cannot be read back from their text."""
        kinds = (kind for kind in self._stored.values() if kind != UNKNOWN)
        return None in self._stored and not any(kind.dtype == object or kind == "Geometry" for kind in kinds)

    def is_padding(self) -> bool:
        return self._is_unnamed and not self.text.has_values

    def choice(self, decimal: str | None) -> tuple[Any, ...]:
        return self.text.choice(decimal) if self.is_text() else _key(_common(list(self._stored.values())))

    def merge(self, other: _ColumnTypes) -> None:
        self._stored |= other._stored
        self.text.merge(other.text)

    def joined(self, given: list[Any], all_text: bool) -> pa.ChunkedArray | pd.Series:
        """Its parts end to end: as text, or else in their common type."""
        parts: list[Any] = []
        for is_list, run in groupby([*filter(len, given)] or given, lambda part: isinstance(part, list)):
            parts += [self._of_values([*chain.from_iterable(run)])] if is_list else run  # noqa: B031
        for part in parts:
            kind = type_of_column(column_of(part)) if isinstance(part, pd.Series) else None
            self._stored[kind and _key(kind)] = kind or STRING
            self.text.is_strings &= kind in (None, UNKNOWN, STRING) and not all_text
        if self.is_text():
            text = pa.chunked_array([piece for part in parts for piece in _as_text(part)], pa.string())
            # Each piece has a cost, and a folder of polls gives thousands.
            return pa.chunked_array([text.combine_chunks()]) if len(text) <= 1000 * text.num_chunks else text
        kind = _common(list(self._stored.values()))
        typed = [as_type(part if isinstance(part, pd.Series) else part.to_pandas(), kind) for part in parts]
        column = pd.concat(typed, ignore_index=True) if typed[1:] else typed[0]
        return column if self._is_feed or kind != "Geometry" else pd.Series(as_shapes(column.array))

    def _of_values(self, values: list[Any]) -> Column:
        """JSON's values in their own type if they have one, and else as text."""
        types = set(map(type, values)) - {type(None)}
        if not types or not types <= {str, int, float, bool}:
            return pd.Series(objects(values), dtype=object)
        if len(types) == 1 or types == {int, float}:
            with suppress(pa.ArrowInvalid, OverflowError):  # A whole number would lose digits.
                return text_or_typed(pa.chunked_array([pa.array(values)]))
        self.text.is_strings = False
        return pa.array([each if each is None or type(each) is str else json.dumps(each) for each in values])


def combine(tables: Sequence[Table], request: Request) -> tuple[pd.DataFrame, Origin]:
    """All the tables as one frame, and where each row came from."""
    return Schema(request).frame(tables)


def as_type(column: pd.Series, kind: FieldType) -> pd.Series:
    """The column in a type that holds all its values."""
    if column.dtype != kind.dtype and not column.notna().any():
        values = nulls(kind.nullable(), len(column))
        return pd.Series(values, dtype=values.dtype).astype(kind.dtype)
    if kind == "Geometry":
        shapes = column.array
        shapes = shapes.to_crs(kind.crs) if shapes.crs and kind.crs and shapes.crs != kind.crs else shapes
        if isinstance(shapes, Points):
            return pd.Series(Points(shapes.xs, shapes.ys, kind.crs), copy=False)
        return pd.Series(gpd.array.from_shapely(np.asarray(shapes), crs=kind.crs))
    if kind.dtype == TEXT and column.dtype != TEXT:
        column = column.astype(object).map(str, na_action="ignore").where(column.notna(), None)
    return column if column.dtype == kind.dtype else column.astype(kind.dtype)


def _as_text(part: Any) -> list[pa.Array]:
    if isinstance(part, pd.Series):  # Arrow spells numbers and Booleans as JSON does.
        part = pa.array(part if part.dtype.kind in "iufb" else as_type(part, STRING), from_pandas=True)
    return [piece.cast(pa.string()) for piece in getattr(part, "chunks", [part])]


def _key(kind: FieldType) -> tuple[Any, ...]:
    return kind == UNKNOWN, kind.storage


def _common(kinds: list[FieldType]) -> FieldType:
    known = [kind for kind in kinds if kind != UNKNOWN]
    if len({kind.storage for kind in known}) < 2:
        return common_type(kinds)
    if len({kind.nullable().storage for kind in known}) == 1 or set(known) == {"Geometry"}:
        return next((kind for kind in known if kind.crs), known[0]).nullable()
    zoned = {isinstance(kind.dtype, pd.DatetimeTZDtype) for kind in known}
    if set(known) == {"Date"} and False in zoned:  # Text keeps apart the times that still need a zone.
        return STRING if True in zoned else FieldType("Date", np.dtype("M8[us]"))
    is_plain = {"Geometry", "List", "Group"}.isdisjoint(known)
    return STRING if is_plain and common_type(known) == OBJECT else common_type(kinds)


def _joined_origin(tables: Sequence[Table]) -> Origin:
    origins = [table.origin for table in tables]
    codes, files = pd.factorize(objects([file for each in origins for file in each.files]))
    file_of = np.repeat(codes, [len(table) for table in tables]) if len(files) > 1 else None
    return Origin(list(files), origins[0].unit, np.concatenate([each.numbers for each in origins]), file_of)
