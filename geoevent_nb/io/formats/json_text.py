"""JSON text: one document, several that follow one another, or one at the end of each line of a log."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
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
from .json_lines import PlainRecords, has_a_record_a_line
from .log_lines import content_lines, is_remark, is_table, stamp_and_label
from .outer_fields import with_outer_fields
from .records import Record, flatten
from .table import Content, Request, Table


def is_json(source: Content, request: Request) -> bool:
    return source.start.startswith(('{"', "{}", "[{", "[[", "[]")) or source.start in ("{", "[")


def read_json(source: Content, request: Request) -> Iterable[Table]:
    """A table for each block of a file that has a record a line, or else one for the whole."""
    plain = PlainRecords(source.name)
    if source.body is None and has_a_record_a_line(source):
        tables = ((each, None if request.layer else plain.table(each)) for each in source.blocks())
        if request.block_rows is not None:
            return (
                table or _of_text(each.text.decode(), request, source.name, each.first)
                for each, table in tables
            )
        if all(whole := [table for _, table in tables]):
            return filter(None, whole)
    return [_of_text(source.text(), request, source.name)]


@collector_paused()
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
    lines = np.array(
        [line for (line, _), batch in zip(documents, batches, strict=True) for _ in batch], np.int64
    )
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
    if label and separator in tuple("\t;|") and margin.count(separator) > 1:  # Cells, or a time and a topic.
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
