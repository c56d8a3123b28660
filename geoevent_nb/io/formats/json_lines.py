"""NDJSON by way of Arrow, where every line is one record of plain values. For anything else it gives up."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...schema.origin import Origin
from .arrow import text_or_typed, without_structs
from .documents import KIND_KEYS, REPORT_KINDS, is_feature
from .finder import SURVEYED
from .records import field_names, flatten, flattened, is_geometry, quotes_numbers
from .table import Content, Table

_BLOCK = 8 * 2**20


def has_a_record_a_line(source: Content) -> bool:
    """Whether a file's first two lines are whole objects, so that it can be cut between any lines."""
    with suppress(ValueError, RecursionError):
        lines = islice(filter(bytes.strip, io.BytesIO(source.head)), 2)
        return source.encoding == "utf-8" and [type(json.loads(line)) for line in lines] == [dict, dict]
    return False


def blocks_of(source: Content) -> Iterator[tuple[int, bytes]]:
    """A few megabytes of whole lines at a time, with the number of the first."""
    with source.open() as file:
        first = 1
        while block := file.read(_BLOCK) + file.readline():
            yield first, block.removeprefix(b"\xef\xbb\xbf")
            first += block.count(b"\n")


class PlainRecords:
    """Reads one file's blocks. Arrow is told their types, since it would take some text for times."""

    def __init__(self, source: str) -> None:
        self._source, self._schema = source, pa.schema([])
        self._is_plain, self._all_text = True, False
        self._names: dict[str, None] = {}  # In the order that they first come. Older Arrow sorts them.
        self._kinds: dict[str, set[str]] = {key: set() for key in KIND_KEYS}

    def table(self, first: int, block: bytes) -> Table | None:
        """What `from_list` would make of the lines, or None, then and from then on, if they are not plain."""
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        filled = first + np.flatnonzero(np.diff(ends, prepend=-1, append=len(block)) > len("\r\n"))
        try:
            rows = self._parsed(block) if self._is_plain else None
        except (pa.ArrowException, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            rows = None
        self._is_plain = rows is not None and len(rows) == len(filled) and self._has_plain_values(rows)
        if rows is None or not self._is_plain:
            return None
        names = (name for name in self._names | dict.fromkeys(rows.column_names) if name in rows.schema.names)
        columns = {name: text_or_typed(rows[name]) for name in names}
        return Table(columns, Origin([self._source], "line", filled), "NDJSON", all_text=self._all_text)

    def _parsed(self, block: bytes) -> pa.Table | None:
        # The second try is for a new field, or for decimals in a field of whole numbers.
        for lines in (0 if self._names else SURVEYED, None):
            if lines != 0 and not self._learn(block, lines):
                return None
            options = pyarrow.json.ParseOptions(
                explicit_schema=self._schema, unexpected_field_behavior="error"
            )
            with suppress(pa.ArrowInvalid):
                rows = pyarrow.json.read_json(pa.BufferReader(block), parse_options=options)
                rows.validate(full=True)  # That the text is UTF-8.
                return without_structs(rows)
        return None

    def _learn(self, block: bytes, lines: int | None) -> bool:
        """Widen the types to hold these lines. Returns whether they are plain."""
        records = [json.loads(line) for line in islice(filter(bytes.strip, io.BytesIO(block)), lines)]
        self._all_text = self._all_text if self._names else quotes_numbers(flatten(records[0], self._source))
        self._names |= dict.fromkeys(field_names(flattened(records, self._source), self._source))
        known, schema = self._schema, pa.schema(list(pa.infer_type(records)))
        self._schema = pa.unify_schemas([known, schema], promote_options="permissive")
        # Earlier blocks may have a column for what were only nulls in place of an object.
        leaves = [set(without_structs(each.empty_table()).column_names) for each in (known, self._schema)]
        return leaves[0] <= leaves[1] and all(map(_is_plain, schema)) and not is_feature(records[0])

    def _has_plain_values(self, rows: pa.Table) -> bool:
        for key in self._kinds.keys() & rows.column_names:
            self._kinds[key].update(str(kind).lower() for kind in rows[key].unique().to_pylist())
        mixes_kinds = any(len(kinds) > 1 and kinds & REPORT_KINDS for kinds in self._kinds.values())
        # Among floats, a whole number as large as 2**53 has lost digits.
        sizes = [
            pc.max(pc.abs(values)).as_py() or 0 for values in rows.columns if values.type == pa.float64()
        ]
        return (
            not mixes_kinds
            and max(sizes, default=0) < 2**53
            and len(set(rows.column_names)) == rows.num_columns
        )


def _is_plain(field: pa.Field) -> bool:
    if not pa.types.is_struct(field.type):
        return not pa.types.is_nested(field.type)
    members = dict.fromkeys(member.name for member in field.type)
    return not is_geometry(field.name, members) and all(map(_is_plain, field.type))
