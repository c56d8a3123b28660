"""RawTable: some of a source's records, split by the files' own readers but not yet typed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.columns import objects
from ...schema.cells import flags
from ...schema.origin import Origin
from ..files.schema import combine
from ..files.tables import reporting, tables_of_bytes
from ..formats.documents import from_document, from_list
from ..formats.table import Column, Request, Table

RECORD = "The record"


@dataclass(frozen=True)
class RawTable(Table):
    """Its rows are numbered by their `places` among the records that came with them."""

    lines: np.ndarray | None = None  # Each row's line, where it had one. It may have come earlier.

    @classmethod
    def of(cls, table: Table, places: np.ndarray, lines: np.ndarray | None = None) -> RawTable:
        return replace(cls(**vars(table)), origin=Origin([], "record", places), lines=lines)

    @property
    def places(self) -> np.ndarray:
        return np.asarray(self.origin.numbers)

    def take(self, keep: np.ndarray) -> RawTable:
        kept = super().take(keep)
        return RawTable.of(kept, self.places[keep], None if self.lines is None else self.lines[keep])

    def at(self, rows: np.ndarray) -> RawTable:
        """The rows with these numbers."""
        return self.take(np.bincount(rows, minlength=len(self)) > 0)


def filled(column: Column) -> np.ndarray:
    """Which rows have a value."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return flags(column.is_valid())
    return np.asarray(pd.notna(objects(column) if isinstance(column, list) else column))


def joined(tables: Sequence[RawTable]) -> RawTable:
    """Tables of lines with the same columns as one, in their order of arrival."""
    if len(tables) == 1:
        return tables[0]
    places, lines = (np.concatenate([getattr(each, part) for each in tables]) for part in ("places", "lines"))
    order = np.argsort(places, kind="stable")
    columns = {
        name: pa.concat_arrays([each.columns[name] for each in tables]).take(order)
        for name in tables[0].columns
    }
    return RawTable.of(replace(tables[0], columns=columns), places[order], lines[order])


def of_objects(records: Sequence[Mapping[str, Any]], places: Sequence[int], request: Request) -> RawTable:
    """From JSON objects of one kind: plain ones, GeoJSON features or Esri's."""
    dicts = [record if type(record) is dict else dict(record) for record in records]
    with reporting(RECORD, request):
        table = from_list(dicts, request, Origin.numbered(RECORD, "record", len(dicts)), "NDJSON")
    return RawTable.of(table, np.array(places, np.int64)[np.asarray(table.origin.numbers) - 1])


def of_whole(whole: Any, place: int, request: Request, source: str = RECORD) -> RawTable:
    """From a record that is a table in itself: a frame, a collection of features, or a document's bytes."""
    if isinstance(whole, pd.DataFrame):
        table = Table.of_frame(whole.reset_index(drop=True).rename(columns=str), Origin(), "DataFrame")
    elif isinstance(whole, bytes):
        table, *more = blocks = tables_of_bytes(whole, request, source)
        if more:
            frame, origin = combine(blocks, request)
            table = replace(table, columns=dict(pd.DataFrame(frame).items()), origin=origin)
    else:
        with reporting(source, request):
            table = from_document(dict(whole), request, source)
    return RawTable.of(table, np.full(len(table), place, np.int64))
