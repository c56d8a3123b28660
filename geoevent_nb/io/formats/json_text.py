"""JSON text: one document, several that follow one another, or one at the end of each line of a log."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import Any

import numpy as np

from ...model.collector import collector_paused
from ...model.errors import InputError, warn
from ...schema.cells import too_many
from ...schema.names import has_id, has_position, has_time
from ...schema.origin import Origin, describe_lines
from ...schema.shapes import notation
from . import gtfs
from .documents import from_document, from_list
from .json_lines import PlainRecords, blocks_of, has_a_record_a_line
from .log_lines import content_lines, is_remark, is_table, stamp_and_label
from .outer_fields import with_outer_fields
from .records import Record, flatten
from .table import Content, Request, Table


def is_json(source: Content, request: Request) -> bool:
    return source.start.startswith(('{"', "{}", "[{", "[[", "[]")) or source.start in ("{", "[")


def read_json(source: Content, request: Request) -> Iterator[Table]:
    """A table for each block of a file that has a record a line, or else one for the whole."""
    if source.body is None and has_a_record_a_line(source):
        plain = PlainRecords(source.name)
        if request.block_rows is not None:
            for first, block in blocks_of(source):
                table = None if request.layer else plain.table(first, block)
                yield _of_lines(block.decode(), request, source.name, first) if table is None else table
            return
        tables = [] if request.layer else [plain.table(*block) for block in blocks_of(source)]
        if tables and tables[-1] is not None:
            yield from filter(None, tables)
            return
    with source.open_text() as stream:
        yield _of_lines(stream.read(), request, source.name)


@collector_paused()
def _of_lines(text: str, request: Request, source: str, first: int | None = None) -> Table:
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
    numbers = np.repeat(
        np.array([line for line, _ in documents], np.int64), np.fromiter(map(len, batches), np.intp)
    )
    return from_list(list(chain.from_iterable(batches)), request, Origin([source], "line", numbers), "NDJSON")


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
    found = {line: record for line in lines if (record := _object_in(line)) and not notation(record)}
    if sum(line in found for line in lines) * 2 <= len(lines):
        return False
    if is_table([*takewhile(lambda line: "{" not in line, lines)], next(iter(found)).partition("{")[0]):
        return False
    if all(_is_row(line, flatten(record, "A line")) for line, record in found.items()):
        return False
    # With no location in the objects, one in the text before them makes it a table, and so does a header.
    labels = [stamp_and_label(line.partition("{")[0])[1] for line in found]
    is_bare = lines[0] in found and not any(re.search(r"\d\.\d| .* ", label) for label in labels)
    return is_bare or any(has_position(flatten(record, "A line")) for record in found.values())


def _is_row(line: str, record: Record) -> bool:
    """Whether the object is the last of several cells, and not an event after a logger's time and topic."""
    margin, _, body = line.partition("{")
    separator, label = margin.rstrip(" ")[-1:], stamp_and_label(margin)[1]
    if separator not in tuple("\t;|,") or separator in body or margin.count(separator) < 2 or not label:
        return False
    is_event = has_position(record) or (has_id(record) and has_time(record))
    starts_with_time = stamp_and_label(margin.partition(separator)[0])[0]
    return not (is_event and starts_with_time and (has_id(record) or " " not in label))


def read_json_log(log: Content, request: Request) -> Iterator[Table]:
    """The object on each line. What stands before it is offered as `logged`, a time, and `sender`."""
    with log.open_text() as stream:
        source, lines = log.name, list(stream)
    records, margins, bad = [], {}, []
    for number, line in enumerate(lines, 1):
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
    table = from_list(
        records, request, Origin([source], "line", np.array(list(margins))), "JSON after a prefix"
    )
    yield with_outer_fields(table, [margins[number] for number in np.asarray(table.origin.numbers)], request)


def _object_in(line: str) -> Record | None:
    start = line.find("{")
    try:
        return json.loads(line[start:].rstrip().removesuffix(",")) if start >= 0 else None
    except (ValueError, RecursionError):
        return None
