"""One set of columns and dtypes for tables that come in blocks, or from several files."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas.array import GeometryDtype

from ...geometry.threads import side_by_side
from ...model.columns import column_of, nulls, objects
from ...model.errors import InputError, listed, warn
from ...model.fields import OBJECT, STRING, TEXT, UNKNOWN, FieldType, common_type, type_of_column
from ...model.labels import ATTRS_KEY
from ...model.points import Points, as_shapes
from ...schema.origin import Origin
from ..formats.table import Column, Request, Table
from ..formats.text_types import TextColumn


class Schema:
    """Makes frames of tables, in the columns and the types that fit all the tables that it has been given so far.

    A column that is text in any of them is read from text in all. `text` has what those columns have shown.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self.text: dict[str, TextColumn] = {}
        self._stored: dict[str, dict[Any, FieldType]] = {}  # For every column, the types that it has come in.
        self._files: dict[str, set[str]] = {}  # The columns of each.
        self._unnamed: set[str] = set()
        self._separator: str | None = None
        self._definition: Mapping[str, Any] | None = None

    def frame(self, tables: Sequence[Table]) -> tuple[pd.DataFrame, Origin]:
        """The tables end to end, and where each row came from."""
        given, origin = [self._note(table) for table in tables], _joined_origin(tables)
        length, all_text, columns = sum(map(len, tables)), any(table.all_text for table in tables), {}
        for name in self._stored:
            parts = [
                own[name] if name in own else [None] * len(table)
                for own, table in zip(given, tables, strict=True)
            ]
            columns[name] = self._joined(name, parts, all_text)
        texts = {name: text for name, text in columns.items() if isinstance(text, pa.ChunkedArray)}
        side_by_side([partial(self.text[name].see, text) for name, text in texts.items()], length)
        decimal = self.decimal
        conversions = [partial(self.text[name].convert, text, decimal) for name, text in texts.items()]
        columns.update(zip(texts, side_by_side(conversions, length), strict=True))
        for name, text in texts.items():
            self.text[name].report(text, decimal, origin)
        columns = {name: columns[name] for name in self._names()}
        frame = pd.DataFrame(columns, index=pd.RangeIndex(length), copy=False)
        active = next((table.geometry for table in tables if table.geometry), None)
        if active in columns and isinstance(frame[active].dtype, GeometryDtype):
            frame = gpd.GeoDataFrame(frame, geometry=active, copy=False)
        frame.attrs = {ATTRS_KEY: self._definition} if self._definition else {}
        return frame, origin

    def merge(self, other: Schema) -> None:
        """Take in what another has seen, as if its tables came after this one's."""
        spelled = self._spellings(other._stored)
        for name, kinds in other._stored.items():
            self._stored.setdefault(spelled[name], {}).update(kinds)
        for name, column in other.text.items():
            self.text.setdefault(spelled[name], column).merge(column)
        for file, names in other._files.items():
            self._files.setdefault(file, set()).update(map(spelled.__getitem__, names))
        self._unnamed |= other._unnamed
        self._separator = self._separator or other._separator
        self._note_definition(other._definition, next(iter(other._files), ""))

    @property
    def decimal(self) -> str | None:
        """What settles 1,234: the user's word, else the other columns, else a semicolon between values."""
        signs = {column.decimal for column in self.text.values()} - {None}
        if self._request.decimal or len(signs) == 1:
            return self._request.decimal or signs.pop()
        undecided = any(column.kind(None) == "either" for column in self.text.values())
        return "," if self._separator == ";" and undecided and not signs else None

    def types(self) -> dict[str, Any]:
        """What is chosen for each column. Where two schemas have the same, they make the same frames."""
        decimal = self.decimal
        return {
            name: (self.text[name].kind(decimal), self.text[name].is_masked(decimal))
            if self._is_text(name)
            else _key(_common(list(self._stored[name].values())))
            for name in self._names()
        }

    def warn_of_absent(self) -> None:
        """Name the first file that lacks some of the others' columns."""
        for file, own in self._files.items():
            if absent := [name for name in self._names() if name not in own]:
                warn(f"{file} lacks {listed(absent)}, which other files have. They are null in its rows.")
                return

    def _names(self) -> list[str]:
        return [
            name for name in self._stored if name not in self._unnamed or self._text_column(name).has_values
        ]

    def _is_text(self, name: str) -> bool:
        """Lists, groups and shapes cannot be read back from their text."""
        kinds = (kind for kind in self._stored[name].values() if kind != UNKNOWN)
        return name in self.text and not any(kind.dtype == object or kind == "Geometry" for kind in kinds)

    def _spellings(self, names: Collection[str]) -> dict[str, str]:
        """Each name as earlier tables spelled it, which may be in another letter case."""
        earlier = {name.casefold(): name for name in self._stored if name not in names}
        return {name: name if name in self._stored else earlier.pop(name.casefold(), name) for name in names}

    def _note(self, table: Table) -> dict[str, Column]:
        """Note what a table says of itself. Returns its columns under the schema's names."""
        spelled, file = self._spellings(table.columns), table.origin.files[0] if table.origin.files else ""
        self._stored |= {name: {} for name in spelled.values() if name not in self._stored}
        if len(table):
            self._files.setdefault(file, set()).update(spelled.values())
        self._unnamed.update(spelled[name] for name in table.unnamed if name in spelled)
        self._separator = self._separator or table.separator
        self._note_definition(table.definition, file)
        for name in table.declared_text:
            self._text_column(spelled[name]).hold_as_text()
        return {spelled[name]: column for name, column in table.columns.items()}

    def _note_definition(self, definition: Mapping[str, Any] | None, source: str) -> None:
        self._definition = first = self._definition or definition
        if definition and first and definition["name"] != first["name"] and self._request.name is None:
            raise InputError(
                f"{source} holds the definition {definition['name']!r}, and an earlier file {first['name']!r}. "
                "Read them apart, or pass name= to make them one feed."
            )

    def _text_column(self, name: str) -> TextColumn:
        return self.text.get(name) or self.text.setdefault(name, TextColumn(name, self._request))

    def _joined(self, name: str, given: list[Column], all_text: bool) -> pa.ChunkedArray | pd.Series:
        """One column's parts end to end: as text, or else in their common type."""
        parts, kinds = [], self._stored[name]
        for part, is_mixed in _without_lists([part for part in given if len(part)] or given):
            parts.append(part)
            if isinstance(part, pd.Series):
                kind = type_of_column(column_of(part))
                kinds[_key(kind)] = kind
            else:
                self._text_column(name).is_strings &= not is_mixed
        if self._is_text(name):
            has_numbers = any(kind not in (UNKNOWN, STRING) for kind in kinds.values())
            self.text[name].is_strings &= not (has_numbers or all_text)
            return _joined_text(parts)
        kind = _common([*kinds.values(), *([STRING] if name in self.text else [])])
        typed = [
            part if isinstance(part, pd.Series) else pd.Series(pd.array(part, dtype=TEXT)) for part in parts
        ]
        typed = [as_type(part, kind, len(part)) for part in typed]
        column = pd.concat(typed, ignore_index=True) if typed[1:] else typed[0]
        return column if self._request.feed or kind != "Geometry" else pd.Series(as_shapes(column.array))


def combine(tables: Sequence[Table], request: Request) -> tuple[pd.DataFrame, Origin]:
    """All the tables as one frame, and where each row came from."""
    return Schema(request).frame(tables)


def as_type(column: pd.Series, kind: FieldType, length: int) -> pd.Series:
    """The column in a type that holds all its values."""
    if column.dtype != kind.dtype and not column.notna().any():
        values = nulls(kind.nullable(), length)
        return pd.Series(values, dtype=values.dtype).astype(kind.dtype)
    if kind == "Geometry":
        shapes = column.array
        if shapes.crs is not None and kind.crs is not None and shapes.crs != kind.crs:
            shapes = shapes.to_crs(kind.crs)
        if isinstance(shapes, Points):
            return pd.Series(Points(shapes.xs, shapes.ys, kind.crs), copy=False)
        return pd.Series(gpd.array.from_shapely(np.asarray(shapes), crs=kind.crs))
    if column.dtype == kind.dtype:
        return column
    if kind.dtype == TEXT:
        return column.astype(object).map(str, na_action="ignore").where(column.notna(), None).astype(TEXT)
    return column.astype(kind.dtype)


def _key(kind: FieldType) -> tuple[Any, ...]:
    return kind == UNKNOWN, kind.storage


def _common(kinds: list[FieldType]) -> FieldType:
    known = [kind for kind in kinds if kind != UNKNOWN]
    if len({kind.storage for kind in known}) < 2:
        return common_type(kinds)
    if len({kind.nullable().storage for kind in known}) == 1:
        return known[0].nullable()
    if set(known) == {"Geometry"}:
        return next(kind for kind in known if kind.crs is not None)
    zoned = {isinstance(kind.dtype, pd.DatetimeTZDtype) for kind in known}
    if set(known) == {"Date"} and False in zoned:  # Text keeps apart the times that still need a zone.
        return STRING if True in zoned else FieldType("Date", np.dtype("M8[us]"))
    is_plain = {"Geometry", "List", "Group"}.isdisjoint(known)
    return STRING if is_plain and common_type(known) == OBJECT else common_type(kinds)


def _without_lists(parts: list[Column]) -> Iterator[tuple[Column, bool]]:
    """Each run of JSON's values becomes one typed column, or text. The flag says that it mixes text and numbers."""
    for is_list, group in groupby(parts, lambda part: isinstance(part, list)):
        run = list(group)
        yield from (
            [_of_values(list(chain.from_iterable(run)))] if is_list else ((part, False) for part in run)
        )


def _of_values(values: list[Any]) -> tuple[Column, bool]:
    types = set(map(type, values))
    has_nulls = type(None) in types
    types.discard(type(None))
    if not types or not types <= {str, int, float, bool}:
        return pd.Series(objects(values), dtype=object), False
    if types == {str}:
        return pa.array(values, pa.string()), False
    if types == {bool}:
        return pd.Series(values, dtype="boolean" if has_nulls else bool), False
    if types <= {int, float}:
        largest = (
            max((abs(value) for value in values if type(value) is int), default=0) if int in types else 0
        )
        if types == {int} and largest < 2**63:
            return pd.Series(
                pd.array(values, dtype="Int64") if has_nulls else np.array(values, np.int64)
            ), False
        if largest <= 2**53:
            return pd.Series(np.array(values, float), copy=False), False
    text = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pa.array(text, pa.string()), True


def _joined_text(parts: list[Any]) -> pa.ChunkedArray:
    pieces: list[pa.Array] = []
    for part in parts:
        if isinstance(part, pd.Series):
            is_plain = part.dtype.kind in "iufb"  # Arrow spells these as JSON does.
            part = pa.array(part if is_plain else as_type(part, STRING, len(part)), from_pandas=True)
        pieces += (
            part.cast(pa.string()).chunks if isinstance(part, pa.ChunkedArray) else [part.cast(pa.string())]
        )
    text = pa.chunked_array(pieces or [[]], pa.string())
    # Each piece has a cost, and a folder of polls gives thousands.
    return pa.chunked_array([text.combine_chunks()]) if len(text) < 1000 * (len(pieces) - 1) else text


def _joined_origin(tables: Sequence[Table]) -> Origin:
    origins = [table.origin for table in tables]
    numbers, files = (
        np.concatenate([each.numbers for each in origins]),
        [f for each in origins for f in each.files],
    )
    if len(set(files)) < 2:
        return Origin(files[:1], origins[0].unit, numbers)
    places = {file: place for place, file in enumerate(dict.fromkeys(files))}
    file_of = np.repeat([places[file] for file in files], [len(table) for table in tables])
    return Origin(list(places), origins[0].unit, numbers, file_of)
