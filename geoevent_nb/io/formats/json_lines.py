"""NDJSON by way of Arrow, where every line is one record of plain values. For anything else it gives up."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...model.errors import InputError, listening
from ...schema.origin import Origin
from .arrow import column_from_arrow
from .documents import KIND_KEYS, from_list, mixes_kinds
from .nested_lists import SURVEYED
from .records import Record, field_names, flattened, frame_of, is_geometry, quotes_numbers
from .table import Content, Request, Table
from .text_types import typed

_BLOCK = 8 * 2**20
_GIVING_UP = (pa.ArrowException, ValueError, TypeError, OverflowError, RecursionError, InputError)


class Lines(NamedTuple):
    """Whole lines of a file, in UTF-8."""

    first: int  # Its number.
    text: bytes
    filled: np.ndarray  # The numbers of those that are not blank.

    def records(self, most: int | None = None) -> list[Record]:
        return [json.loads(line) for line in islice(filter(bytes.strip, io.BytesIO(self.text)), most)]


class _NotPlain(ValueError):
    """The lines need the general reader."""


def has_a_record_a_line(source: Content) -> bool:
    """Whether the first two lines are whole objects, so that the file can be cut between any lines."""
    lines = list(islice(filter(bytes.strip, source.head.split(b"\n", 10)), 2))
    with suppress(ValueError, RecursionError):
        return source.encoding == "utf-8" and [type(json.loads(line)) for line in lines] == [dict, dict]
    return False


def lines_of(source: Content) -> Iterator[Lines]:
    """A few megabytes at a time."""
    with source.open() as file:
        first = 1
        while text := file.read(_BLOCK) + file.readline():
            text = text.removeprefix(b"\xef\xbb\xbf") if first == 1 else text
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
            lengths = np.diff(ends, prepend=-1, append=len(text))
            yield Lines(first, text, first + np.flatnonzero(lengths > len("\r\n")))
            first += len(ends)


class PlainRecords:
    """Reads one file's lines. Arrow is told their types, since it would take some text for times."""

    def __init__(self, request: Request, source: str) -> None:
        self._request, self._source = request, source
        self._is_plain, self._all_text = request.layer is None, False
        self._schema: pa.Schema | None = None
        self._names: dict[str, None] = {}  # In the order that they first come. Older Arrow sorts them.

    def table(self, blocks: Iterable[Lines]) -> Table | None:
        """What `from_list` would make of these lines, or None, then and from then on, if they are not plain."""
        if not self._is_plain:
            return None
        try:
            parts = [(self._parsed(lines), lines.filled) for lines in blocks]
            rows = pa.concat_tables([rows for rows, _ in parts], promote_options="permissive")
            _check_values(rows)
            present = dict.fromkeys(rows.column_names)
            rows = rows.select([name for name in self._names | present if name in present])
        except _GIVING_UP:
            self._is_plain = False
            return None
        origin = Origin([self._source], "line", np.concatenate([numbers for _, numbers in parts]))
        parents = {name.rpartition(".")[0] for name in rows.column_names}
        columns = {
            name: typed(name, values, self._request, origin, times_only=not self._all_text)
            if values.type == pa.string()
            else column_from_arrow(values)
            for name, values in zip(rows.column_names, rows.columns, strict=True)
            if name not in parents or values.null_count < len(values)
        }
        return Table(pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False), origin, "NDJSON")

    def _parsed(self, lines: Lines) -> pa.Table:
        if self._schema is None:
            self._check_start(records := lines.records(SURVEYED))
            self._learn(records)
        try:
            rows = self._read(lines)
        except pa.ArrowInvalid:  # A new field, or decimals in a field of whole numbers.
            self._learn(lines.records())
            rows = self._read(lines)
        while any(pa.types.is_struct(field.type) for field in rows.schema):
            rows = rows.flatten()
        if len(rows) != len(lines.filled) or len(set(rows.column_names)) < rows.num_columns:
            raise _NotPlain
        return rows

    def _read(self, lines: Lines) -> pa.Table:
        options = pyarrow.json.ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error")
        rows = pyarrow.json.read_json(pa.BufferReader(lines.text), parse_options=options)
        rows.validate(full=True)  # That the text is UTF-8.
        return rows

    def _check_start(self, records: list[Record]) -> None:
        """The general reader must find in the first lines a row each, with the fields as they stand."""
        request, origin = self._request, Origin.numbered(self._source, "line", len(records))
        with listening(lambda message: None):
            found, flat = from_list(records, request, origin, "NDJSON"), flattened(records, self._source)
            if found.format != "NDJSON" or not found.rows.equals(frame_of(flat, request, origin)):
                raise _NotPlain
        self._all_text = quotes_numbers(flat[0])

    def _learn(self, records: list[Record]) -> None:
        if set(map(type, records)) != {dict}:
            raise _NotPlain
        self._names |= dict.fromkeys(field_names(flattened(records, self._source), self._source))
        schema = pa.schema(list(pa.infer_type(records)))
        if not all(map(_is_plain, schema)):
            raise _NotPlain
        self._schema = pa.unify_schemas([self._schema or schema, schema], promote_options="permissive")


def _is_plain(field: pa.Field) -> bool:
    if not pa.types.is_struct(field.type):
        return not pa.types.is_nested(field.type)
    members = dict.fromkeys(member.name for member in field.type)
    return not is_geometry(field.name, members) and all(map(_is_plain, field.type))


def _check_values(rows: pa.Table) -> None:
    for name, values in zip(rows.column_names, rows.columns, strict=True):
        # Among floats, a whole number as large as this has lost digits.
        if values.type == pa.float64() and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53:
            raise _NotPlain
        if name in KIND_KEYS and mixes_kinds(values.unique().to_pylist()):
            raise _NotPlain
