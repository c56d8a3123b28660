"""NDJSON by way of Arrow, where every line is one record of plain values. For anything else it gives up."""

from __future__ import annotations

import json
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.json import ParseOptions, read_json

from ...schema.origin import Origin
from .arrow import text_or_typed, without_structs
from .documents import KIND_KEYS, REPORT_KINDS, is_feature
from .finder import SURVEYED
from .records import Record, field_names, flattened, is_geometry, quotes_numbers
from .table import Block, Content, Table

_GIVING_UP = (
    pa.ArrowException,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)


def has_a_record_a_line(source: Content) -> bool:
    """Whether a file's first two lines are whole objects, so that it can be cut between any lines."""
    with suppress(ValueError, RecursionError):
        return [type(json.loads(line)) for line in islice(filter(str.strip, source.lines), 2)] == [dict, dict]
    return False


class PlainRecords:
    """Reads one file's blocks. Arrow is told their types, since it would take some text for times."""

    def __init__(self, source: str) -> None:
        self._source, self._schema, self._is_plain = source, pa.schema([]), True
        self._first: Record = {}
        self._names: dict[str, None] = {}  # In the order that they first come. Older Arrow sorts them.
        self._kinds: dict[str, set[str]] = {key: set() for key in KIND_KEYS}

    def table(self, block: Block) -> Table | None:
        """What `from_list` would make of the lines, or None, then and from then on, if they are not plain."""
        ends = np.flatnonzero(np.frombuffer(block.text, np.uint8) == ord("\n"))
        filled = block.first + np.flatnonzero(np.diff(ends, prepend=-1, append=len(block.text)) > len("\r\n"))
        with suppress(*_GIVING_UP):
            if self._is_plain and len(rows := self._parsed(block)) == len(filled) and self._are_plain(rows):
                names = sorted(
                    rows.column_names, key={name: at for at, name in enumerate(self._names)}.__getitem__
                )
                columns, origin = (
                    {name: text_or_typed(rows[name]) for name in names},
                    Origin([self._source], "line", filled),
                )
                return Table(columns, origin, "NDJSON", all_text=quotes_numbers(self._first))
        self._is_plain = False
        return None

    def _parsed(self, block: Block, *, is_retry: bool = False) -> pa.Table:
        if is_retry or not self._first:
            self._learn(block, None if is_retry else SURVEYED)
        options = ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error")
        try:
            return without_structs(read_json(pa.BufferReader(block.text), parse_options=options))
        except pa.ArrowInvalid:  # A new field, or decimals in a field of whole numbers.
            if is_retry:
                raise
        return self._parsed(block, is_retry=True)

    def _learn(self, block: Block, lines: int | None) -> None:
        """Widen the types to hold a block's first lines."""
        records = [json.loads(line) for line in islice(filter(bytes.strip, block.lines()), lines)]
        flat, schema = flattened(records, self._source), pa.schema(list(pa.infer_type(records)))
        self._first, self._names = (
            self._first or flat[0],
            self._names | dict.fromkeys(field_names(flat, self._source)),
        )
        known, self._schema = (
            self._schema,
            pa.unify_schemas([self._schema, schema], promote_options="permissive"),
        )
        # Earlier blocks may have a column for what were only nulls in place of an object.
        before, after = (
            set(without_structs(each.empty_table()).column_names) for each in (known, self._schema)
        )
        if is_feature(records[0]) or not all(map(_is_plain, schema)) or (before - after and block.first > 1):
            raise ValueError("These lines need the general reader.")

    def _are_plain(self, rows: pa.Table) -> bool:
        rows.validate(full=True)  # That the text is UTF-8.
        for key in self._kinds.keys() & rows.column_names:
            self._kinds[key].update(str(kind).lower() for kind in rows[key].unique().to_pylist())
        if any(len(kinds) > 1 and kinds & REPORT_KINDS for kinds in self._kinds.values()):
            return False
        # Among floats, a whole number as large as this has lost digits.
        return all(
            (pc.max(pc.abs(each)).as_py() or 0) < 2**53 for each in rows.columns if each.type == "double"
        )


def _is_plain(field: pa.Field) -> bool:
    if not pa.types.is_struct(field.type):
        return not pa.types.is_nested(field.type)
    members = dict.fromkeys(member.name for member in field.type)
    return not is_geometry(field.name, members) and all(map(_is_plain, field.type))
