"""RawTable: some of a source's records in columns, split by the files' own readers but not yet typed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.columns import objects
from ...schema.origin import Origin
from ..files.tables import reporting, tables_of_bytes
from ..formats.documents import from_document, from_list
from ..formats.table import Request, Table

RECORD = "The record"
# Cells of text, JSON values in an object array, or a Series that has its type.
RawColumn: TypeAlias = pa.Array | np.ndarray | pd.Series


@dataclass(frozen=True)
class RawTable:
    table: Table  # For what the format says of the rows. Its own rows are not used.
    columns: Mapping[str, RawColumn]
    places: np.ndarray  # Each row's place among the records that came with it.
    texts: np.ndarray | None = None  # Each row's line, where it had one. It may have come earlier.
    quotes_numbers: bool = False

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray) -> RawTable:
        columns = {
            name: column.take(rows).reset_index(drop=True)
            if isinstance(column, pd.Series)
            else column.take(rows)
            for name, column in self.columns.items()
        }
        texts = None if self.texts is None else self.texts[rows]
        return replace(self, columns=columns, places=self.places[rows], texts=texts)


def of_text(table: Table, places: np.ndarray, texts: np.ndarray | None = None) -> RawTable:
    columns = {name: pc.fill_null(cells, "") for name, cells in table.columns.items()}
    filled = {
        name: cells for name, cells in columns.items() if name not in table.unnamed or any(cells.to_pylist())
    }
    return RawTable(table, filled, places, texts)


def joined(tables: Sequence[RawTable]) -> RawTable:
    """Tables of lines with the same columns as one, in their order of arrival."""
    if len(tables) == 1:
        return tables[0]
    columns = {name: pa.concat_arrays([each.columns[name] for each in tables]) for name in tables[0].columns}
    places = np.concatenate([each.places for each in tables])
    texts = None if tables[0].texts is None else np.concatenate([np.asarray(each.texts) for each in tables])
    return RawTable(tables[0].table, columns, places, texts).take(np.argsort(places, kind="stable"))


def of_objects(records: Sequence[Mapping[str, Any]], places: Sequence[int], request: Request) -> RawTable:
    """From JSON objects of one kind: plain ones, GeoJSON features or Esri's."""
    dicts = [record if type(record) is dict else dict(record) for record in records]
    origin = Origin.numbered(RECORD, "record", len(dicts))
    (raw,) = _untyped(lambda asked: [from_list(dicts, asked, origin, "NDJSON")], request)
    return replace(raw, places=np.array(places, np.int64)[np.asarray(raw.table.origin.numbers) - 1])


def of_whole(whole: Any, place: int, request: Request, source: str = RECORD) -> RawTable:
    """From a record that is a table in itself: a frame, a collection of features, or a document's bytes."""

    def read(asked: Request) -> list[Table]:
        if isinstance(whole, pd.DataFrame):
            return [Table.of_frame(whole.reset_index(drop=True), Origin([source]), "DataFrame")]
        if isinstance(whole, bytes):
            return tables_of_bytes(whole, asked, source)
        return [from_document(dict(whole), asked, source)]

    blocks = _untyped(read, request, source)
    shared = [name for name in blocks[0].columns if all(name in block.columns for block in blocks)]
    raw = joined([replace(block, columns={name: block.columns[name] for name in shared}) for block in blocks])
    return replace(raw, places=np.full(len(raw), place, np.int64))


def _untyped(
    read: Callable[[Request], list[Table]], request: Request, source: str = RECORD
) -> list[RawTable]:
    """A reader's tables, with JSON's and XML's values as they came, since a field's type depends on earlier records."""

    def raw(table: Table) -> RawTable:
        places = np.zeros(len(table), np.int64)
        if table.separator:
            return of_text(table, places)
        columns = {
            str(name): objects(column) if isinstance(column, list) else column
            for name, column in table.columns.items()
        }
        return RawTable(table, columns, places, quotes_numbers=table.all_text)

    with reporting(source, request):
        return [raw(table) for table in read(request)]
