"""JSON text: one document, several that follow one another, or one at the end of each line of a log.

Arrow reads lines that are each one record of plain values. The json module reads all else.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from ...model.collector import collector_paused
from ...model.errors import InputError, warn
from ...schema.cells import too_many
from ...schema.names import has_id, has_position, has_time
from ...schema.origin import Origin, describe_lines
from ...schema.shapes import notation
from . import gtfs
from .arrow import text_or_typed, without_structs
from .documents import KIND_KEYS, REPORT_KINDS, from_document, from_list, is_feature
from .finder import SURVEYED, with_outer_fields
from .log_lines import content_lines, is_remark, is_table, stamp_and_label
from .records import Record, field_names, flatten, flattened, is_geometry, quotes_numbers
from .table import Block, Content, Request, Table

_GIVING_UP = (pa.ArrowException, ValueError, LookupError, TypeError, OverflowError, RecursionError)


def read_json(source: Content, request: Request) -> Iterator[Table]:
    """A table for each block of a file that has a record a line, or else one for the whole."""
    plain, by_lines = _PlainRecords(source.name), source.body is None and _has_a_record_a_line(source)
    with closing(source.blocks()) as blocks:
        parts = ((block, None if request.layer else plain.table(block)) for block in blocks)
        if by_lines and request.block_rows is not None:
            for block, table in parts:
                yield table or _of_text(block.text.decode(), request, source.name, block.first)
        elif by_lines and all(tables := [table for _, table in parts]):
            yield from filter(None, tables)
        else:
            with collector_paused():
                whole = _of_text(source.text(), request, source.name)
            yield whole


def _of_text(text: str, request: Request, source: str, first: int | None = None) -> Table:
    """With `first`, the text is a file's lines from that one on."""
    if not text.strip() and not (first or source.lower().endswith((".ndjson", ".jsonl"))):
        raise InputError(f"{source} is not valid JSON. It is empty.")
    try:
        documents = list(_sequence(text, first or 1))
    except json.JSONDecodeError as error:
        place = f"line {(first or 1) - 1 + error.lineno}, column {error.colno}"
        cut = " It may be cut off." if text.rstrip()[-1] not in "]}" else ""
        raise InputError(f"{source} is not valid JSON. {error.msg} at {place}.{cut}") from None
    if first is None and len(documents) == 1:
        return from_document(documents[0][1], request, source)
    # A line may hold one record, or a whole batch.
    batches = [_batch(document, request, source) for _, document in documents]
    lines = np.repeat([line for line, _ in documents], np.fromiter(map(len, batches), np.intp))
    return from_list(list(chain.from_iterable(batches)), request, Origin([source], "line", lines), "NDJSON")


def _sequence(text: str, line: int) -> Iterator[tuple[int, Any]]:
    """Documents that follow one another, each with the line that it starts on."""
    decode, at, counted = json.JSONDecoder().raw_decode, 0, 0
    while at < len(text):
        if text[at].isspace():  # Python counts the record separator of RFC 7464 as a space.
            at += 1
            continue
        line, counted = line + text.count("\n", counted, at), at
        document, at = decode(text, at)
        yield line, document


def _batch(document: Any, request: Request, source: str) -> list[Any]:
    if isinstance(document, dict) and gtfs.is_message(document):
        return [document | {"entity": gtfs.entities_of(document, request, source)}]
    if isinstance(document, dict) and document.get("type") == "FeatureCollection":
        return list(document["features"])
    return document if isinstance(document, list) else [document]


def is_json_log(source: Content, request: Request) -> bool:
    """Whether the lines end in events, and are not a table's rows with some JSON in their last column."""
    lines = [] if request.columns else content_lines(source.lines, 50)
    found = [line for line in lines if (record := _object_in(line)) and not notation(record)]
    if len(found) * 2 <= len(lines):
        return False
    margin, record = found[0].partition("{")[0], flatten(_object_in(found[0]) or {}, source.name)
    if is_table([*takewhile(lambda line: "{" not in line, lines)], margin):
        return False
    label, separator = stamp_and_label(margin)[1], margin.rstrip(" ")[-1:]
    are_cells = separator in tuple("\t;|,") and margin.count(separator) > 1
    if label and are_cells and separator not in found[0].removeprefix(margin):  # Or a time and a topic.
        is_event = has_position(record) or (has_id(record) and has_time(record))
        starts_with_time = bool(stamp_and_label(margin.partition(separator)[0])[0])
        return is_event and starts_with_time and (has_id(record) or " " not in label)
    # With no location in the object, one in the text before it makes a table, and so does a header.
    is_bare = lines[0] == found[0] and not re.search(r"\d\.\d| .* ", label)
    return is_bare or any(has_position(flatten(_object_in(line) or {}, source.name)) for line in found)


def read_json_log(log: Content, request: Request) -> Iterator[Table]:
    """The object on each line. What stands before it is offered as `logged`, a time, and `sender`."""
    source, records, margins, bad = log.name, [], {}, []
    for number, line in enumerate(log.text().split("\n"), 1):
        if (record := _object_in(line)) is not None:
            stamp, label = stamp_and_label(line.partition("{")[0])
            records.append(record)
            margins[number] = {"logged": stamp, "sender": label or None}
        elif not is_remark(line) and (records or "{" in line):  # Not a title.
            bad.append(number)
    if bad:
        rows = describe_lines(source, bad)
        if not request.feed or too_many(len(bad), len(bad) + len(records) * 10):
            raise InputError(f"Most lines of {source} end in a JSON object, but {rows} do not.")
        warn(f"Left out {rows} with no whole JSON object.")
    origin = Origin([source], "line", np.array(list(margins)))
    table = from_list(records, request, origin, "JSON after a prefix")
    yield with_outer_fields(table, [margins[number] for number in np.asarray(table.origin.numbers)], request)


def _object_in(line: str) -> Record | None:
    start = line.find("{")
    try:
        return json.loads(line[start:].rstrip().removesuffix(",")) if start >= 0 else None
    except (ValueError, RecursionError):
        return None


def _has_a_record_a_line(source: Content) -> bool:
    """Whether a file's first two lines are whole objects, so that it can be cut between any lines."""
    with suppress(ValueError, RecursionError):
        return [type(json.loads(line)) for line in islice(filter(str.strip, source.lines), 2)] == [dict, dict]
    return False


class _PlainRecords:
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
                origin, given = Origin([self._source], "line", filled), set(rows.column_names)
                columns = {name: text_or_typed(rows[name]) for name in self._names if name in given}
                return Table(columns, origin, "NDJSON", all_text=quotes_numbers(self._first))
        self._is_plain = False
        return None

    def _parsed(self, block: Block, *, is_retry: bool = False) -> pa.Table:
        if is_retry or not self._first:
            self._learn(block, None if is_retry else SURVEYED)
        options = arrow_json.ParseOptions(explicit_schema=self._schema, unexpected_field_behavior="error")
        try:
            return without_structs(arrow_json.read_json(pa.BufferReader(block.text), parse_options=options))
        except pa.ArrowInvalid:  # A new field, or decimals in a field of whole numbers.
            if is_retry:
                raise
        return self._parsed(block, is_retry=True)

    def _learn(self, block: Block, lines: int | None) -> None:
        """Widen the types to hold a block's first lines."""
        records = [json.loads(line) for line in islice(filter(bytes.strip, block.lines()), lines)]
        flat, schema = flattened(records, self._source), pa.schema(list(pa.infer_type(records)))
        self._first = self._first or flat[0]
        before = set(without_structs(self._schema.empty_table()).schema.names)
        self._names |= dict.fromkeys(field_names(flat, self._source))
        self._schema = pa.unify_schemas([self._schema, schema], promote_options="permissive")
        # An earlier block may have a column for what were only nulls in place of an object.
        lost = block.first > 1 and before.difference(without_structs(self._schema.empty_table()).schema.names)
        if lost or is_feature(records[0]) or not all(map(_is_plain, schema)):
            raise ValueError("These lines need the general reader.")

    def _are_plain(self, rows: pa.Table) -> bool:
        rows.validate(full=True)  # That the text is UTF-8.
        for key in self._kinds.keys() & rows.column_names:
            self._kinds[key].update(str(kind).lower() for kind in rows[key].unique().to_pylist())
        if any(len(kinds) > 1 and kinds & REPORT_KINDS for kinds in self._kinds.values()):
            return False
        # Among floats, a whole number as large as this has lost digits.
        floats = (each for each in rows.columns if each.type == pa.float64())
        return all((pc.max(pc.abs(each)).as_py() or 0) < 2**53 for each in floats)


def _is_plain(field: pa.Field) -> bool:
    if not pa.types.is_struct(field.type):
        return not pa.types.is_nested(field.type)
    members = dict.fromkeys(member.name for member in field.type)
    return not is_geometry(field.name, members) and all(map(_is_plain, field.type))
