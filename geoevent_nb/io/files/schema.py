"""One set of columns and dtypes for tables that come in pieces, or from several files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas.array import GeometryDtype

from ...model.columns import column_of, nulls
from ...model.errors import InputError, listed, warn
from ...model.fields import OBJECT, TEXT, UNKNOWN, FieldType, common_type, type_of_column
from ...model.labels import ATTRS_KEY
from ...model.points import Points
from ...schema.origin import Origin
from ..formats.table import Request, Table
from ..formats.text_types import TextColumn

_THREADS = 2
Dtypes: TypeAlias = tuple[tuple[str, Any], ...]


class Schema:
    """Show it every table with `see`. After `settle`, `frame` gives each of them the same columns and dtypes.

    `keep` says that the tables stay in memory until then, so that their text need be parsed only once.
    """

    def __init__(self, request: Request, *, keep: bool = False) -> None:
        self._request, self._keep = request, keep
        self._text: dict[str, TextColumn] = {}
        self._stored: dict[str, dict[Any, FieldType]] = {}
        self._files: dict[str, set[str]] = {}  # The columns of each.
        self._names: dict[str, None] = {}
        self._unnamed: set[str] = set()
        self._separator: str | None = None
        self._types: dict[str, FieldType] = {}
        self._definition: dict[str, Any] | None = None
        self._active: str | None = None
        self._plain: set[Dtypes] = set()  # Those that have been seen.

    def see(self, table: Table) -> None:
        if (dtypes := _plain_dtypes(table)) in self._plain:  # As thousands of polls have.
            names = set(self._spellings(dict(dtypes)).values())
            self._files[table.origin.files[0]] = self._files.get(table.origin.files[0], names) & names
            return
        self._plain |= {dtypes} if dtypes else set()
        columns = self._columns(table)
        self._names |= dict.fromkeys(columns)
        # Files in different folders may share a name.
        file = table.origin.files[0]
        if len(table.rows):
            self._files[file] = self._files.get(file, set(columns)) & set(columns)
        self._unnamed.update(table.unnamed)
        self._separator = self._separator or table.separator
        for name, column in columns.items():
            if isinstance(column, pa.ChunkedArray):
                self._text.setdefault(name, TextColumn(name, self._request, keep=self._keep))
            else:
                kind = type_of_column(column_of(column))
                self._stored.setdefault(name, {})[kind == UNKNOWN, kind.storage] = kind
        for name in self._spellings(table.declared_text).values():
            self._text[name].hold_as_text()
        self._on_each_text(TextColumn.see, columns)
        if isinstance(table.rows, pd.DataFrame):
            self._active = self._active or getattr(table.rows, "active_geometry_name", None)
            self._see_definition(table.rows.attrs.get(ATTRS_KEY), table.origin.files[0])

    def merge(self, other: Schema) -> None:
        """Take in what another has seen, as if its tables came after this one's."""
        spelled = self._spellings(other._names)
        self._names |= dict.fromkeys(spelled.values())
        for file, names in other._files.items():
            own = {spelled[name] for name in names}
            self._files[file] = self._files.get(file, own) & own
        self._unnamed |= other._unnamed
        self._separator, self._active = self._separator or other._separator, self._active or other._active
        for name, column in other._text.items():
            self._text.setdefault(spelled[name], column).merge(column)
        for name, kinds in other._stored.items():
            self._stored.setdefault(spelled[name], {}).update(kinds)
        self._see_definition(other._definition, next(iter(other._files), ""))

    def _see_definition(self, definition: dict[str, Any] | None, source: str) -> None:
        self._definition = first = self._definition or definition
        if definition and first and definition["name"] != first["name"] and self._request.name is None:
            raise InputError(
                f"{source} holds the definition {definition['name']!r}, and an earlier file {first['name']!r}. "
                "Read them apart, or pass name= to make them one feed."
            )

    def _on_each_text(self, work: Callable[..., Any], columns: dict[str, Any]) -> dict[str, Any]:
        """`work(TextColumn, text)` by column name, in threads, since Arrow lets go of the interpreter's lock."""
        names = [name for name, column in columns.items() if isinstance(column, pa.ChunkedArray)]
        with ThreadPoolExecutor(_THREADS) as threads:
            results = threads.map(lambda name: work(self._text[name], columns[name]), names)
            return dict(zip(names, results, strict=True))

    def _columns(self, table: Table) -> dict[str, Any]:
        if isinstance(table.rows, pa.Table):
            own = dict(zip(table.rows.column_names, table.rows.columns, strict=True))
        else:
            own = dict(pd.DataFrame(table.rows, copy=False).items())
        return {spelled: own[name] for name, spelled in self._spellings(own).items()}

    def _spellings(self, names: Collection[str]) -> dict[str, str]:
        """Each name as earlier tables spelled it, which may be in another letter case."""
        earlier = {name.casefold(): name for name in self._names if name not in names}
        return {name: name if name in self._names else earlier.pop(name.casefold(), name) for name in names}

    def inferred_text(self) -> list[str]:
        """The columns that were free to be numbers, so that any text among them has a word in it."""
        return [name for name, column in self._text.items() if not column.is_label]

    def decimal(self) -> str | None:
        return decimal_sign(self._text.values(), self._request, self._separator)

    def settle(self) -> None:
        types = self._types = {}
        decimal = self.decimal()
        for name in self._names:
            kinds = list(self._stored.get(name, {}).values())
            if name in self._text:
                if name in self._unnamed and not self._text[name].has_values:
                    continue
                empty = self._text[name].convert(pa.array([], pa.string()), decimal)
                kinds.append(type_of_column(column_of(pd.Series(empty))))
            types[name] = _common(
                kinds + [UNKNOWN] * any(name not in names for names in self._files.values())
            )
        for file, names in self._files.items():
            if self._request.feed and (absent := [name for name in types if name not in names]):
                warn(f"{file} lacks {listed(absent)}, which other files have. They are null in its rows.")
                break

    def settled_as(self) -> list[tuple[Any, ...]]:
        """What `settle` chose. Where two schemas give the same, `frame` does too."""
        decimal = self.decimal()
        texts = {name: column.kind(decimal) for name, column in self._text.items()}
        return [(name, kind == UNKNOWN, kind.storage, texts.get(name)) for name, kind in self._types.items()]

    def forget_parsed(self) -> None:
        """Let go of the tables that were seen and will not be given to `frame`."""
        for column in self._text.values():
            column.forget_parsed()

    def frame(self, table: Table) -> pd.DataFrame:
        settled = tuple((name, kind.dtype) for name, kind in self._types.items())
        if settled and not self._definition and _plain_dtypes(table) == settled:
            return table.rows.set_axis(pd.RangeIndex(len(table.rows)))
        given, decimal, length = self._columns(table), self.decimal(), len(table.rows)
        converted = self._on_each_text(partial(TextColumn.convert, decimal=decimal), given)
        columns = {}
        for name, kind in self._types.items():
            column = given.get(name)
            if isinstance(column, pa.ChunkedArray):
                self._text[name].report(column, decimal, table.origin)
                column = pd.Series(converted.pop(name), copy=False)
            columns[name] = as_type(column, kind, length)
        frame = pd.DataFrame(columns, index=pd.RangeIndex(length), copy=False)
        if self._active in columns and isinstance(frame[self._active].dtype, GeometryDtype):
            frame = gpd.GeoDataFrame(frame, geometry=self._active, copy=False)
        frame.attrs = {ATTRS_KEY: self._definition} if self._definition else {}
        return frame


def _plain_dtypes(table: Table) -> Dtypes:
    """The columns' names and dtypes, where those say all that a schema needs to know of a table."""
    rows = table.rows
    if type(rows) is not pd.DataFrame or not len(rows) or rows.attrs or table.unnamed or table.declared_text:
        return ()
    dtypes = tuple(zip(rows.columns.tolist(), rows.dtypes.tolist(), strict=True))
    return dtypes if all(dtype.kind != "O" or dtype == TEXT for _, dtype in dtypes) else ()


def decimal_sign(columns: Collection[TextColumn], request: Request, separator: str | None) -> str | None:
    """What settles 1,234: the user's word, else the other columns, else a semicolon between values."""
    signs = {column.decimal for column in columns} - {None}
    if request.decimal or len(signs) == 1:
        return request.decimal or signs.pop()
    undecided = any(column.kind(None) == "either" for column in columns)
    return "," if separator == ";" and undecided and not signs else None


def _common(kinds: list[FieldType]) -> FieldType:
    known = [kind for kind in kinds if kind != UNKNOWN]
    if len({kind.storage for kind in known}) > 1:
        if all(kind == "Geometry" for kind in known):
            return next(kind for kind in known if kind.crs is not None)
        if all(kind == "Date" for kind in known):
            zoned = {isinstance(kind.dtype, pd.DatetimeTZDtype) for kind in known}
            if zoned != {True}:  # Text keeps apart the times that still need a zone.
                return (
                    FieldType("Date", np.dtype("M8[us]")) if zoned == {False} else FieldType("String", TEXT)
                )
        elif "Geometry" not in known and common_type(known) == OBJECT and {"List", "Group"}.isdisjoint(known):
            return FieldType("String", TEXT)
    return common_type(kinds)


def as_type(column: pd.Series | None, kind: FieldType, length: int) -> pd.Series:
    if column is None or (column.dtype != kind.dtype and not column.notna().any()):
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


def combine(tables: Sequence[Table], request: Request) -> tuple[pd.DataFrame, Origin]:
    """All the tables as one frame, and where each row came from."""
    return stacked(*surveyed(tables, request))


def surveyed(tables: Sequence[Table], request: Request) -> tuple[list[Table], Schema]:
    """A table for each file, and the schema that fits them all."""
    files, schema = whole_files(tables), Schema(request, keep=True)
    for table in files:
        schema.see(table)
    schema.settle()
    return files, schema


def stacked(tables: Sequence[Table], schema: Schema) -> tuple[pd.DataFrame, Origin]:
    frames = [schema.frame(table) for table in tables]
    if len(frames) == 1:
        return frames[0], tables[0].origin
    frame = pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
    frame.attrs = frames[0].attrs
    origins = [table.origin for table in tables]
    numbers = [
        np.arange(len(f)) if o.numbers is None else o.numbers for f, o in zip(frames, origins, strict=True)
    ]
    file_of = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    return frame, Origin(
        [origin.files[0] for origin in origins], origins[0].unit, np.concatenate(numbers), file_of
    )


def whole_files(tables: Sequence[Table]) -> list[Table]:
    """The blocks of each CSV file as one table, so that a warning counts the whole file."""
    files: list[list[Table]] = []
    for table in tables:
        if files and isinstance(table.rows, pa.Table) and files[-1][0].origin.files is table.origin.files:
            files[-1].append(table)
        else:
            files.append([table])
    return [blocks[0] if len(blocks) == 1 else joined_blocks(blocks) for blocks in files]


def joined_blocks(blocks: Sequence[Table]) -> Table:
    first = blocks[0]
    lines = np.concatenate([np.asarray(block.origin.numbers) for block in blocks])
    rows = pa.concat_tables([block.rows for block in blocks])
    return replace(first, rows=rows, origin=replace(first.origin, numbers=lines))
