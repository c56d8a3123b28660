"""From one sender's messages to records, and from records to a table."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.batch import Batch
from ...model.errors import InputError
from ...model.esri_geometry import geometry_from_esri
from ...model.event import Event
from ...schema.origin import Origin
from ..files.tables import reporting
from ..formats.documents import from_document
from ..formats.geojson import read_geojson
from ..formats.nmea import Sentences, is_sentence
from ..formats.records import flatten
from ..formats.table import Request, Table
from .lines import Dialect, Lines, Row, Unreadable
from .receivers import GpsReceiver, GpsReceivers

SOURCE = "The record"
_UNNAMED = "\0"  # The device of a sentence that has no label before it.
_NUMBERS = re.compile(r"\d+")


class RecordReader:
    """One for each sender, since a header or half an AIS message says nothing of another sender's lines.

    A record is a Row, a dict, an Event, a frame, a Batch or Unreadable.
    """

    def __init__(self, dialect: Dialect, request: Request, receivers: GpsReceivers, host: str) -> None:
        self._lines, self._request = Lines(dialect), request
        self._receivers, self._host = receivers, host
        self._receiver: GpsReceiver | None = None
        self._sentences: Sentences | None = None

    def read(self, message: Any) -> list[Any]:
        if isinstance(message, bytes | bytearray | memoryview):
            return self._of_bytes(bytes(message))
        if isinstance(message, str):
            return self._of_text(message)
        if isinstance(message, list):
            return [
                part if isinstance(part, Mapping) else Unreadable("A list must hold objects.", repr(part))
                for part in message
            ]
        if isinstance(message, Mapping | pd.DataFrame | Batch):
            return [message]
        advice = "Give dicts, events, frames, or JSON, CSV or NMEA as text or bytes."
        return [Unreadable(f"A {type(message).__name__} is not a record. {advice}", repr(message))]

    def read_lines(self, data: bytes) -> list[Any]:
        """Whole lines, each a message of its own."""
        records: list[Any] = []
        for line in data.splitlines():
            try:
                records += self._of_line(line.decode(self._request.encoding))
            except UnicodeError:
                records.append(self._undecodable(line))
        return records

    def finish(self) -> list[Any]:
        """What was held back, now that the sender has gone."""
        records: list[Any] = [*self._lines.finish()]
        if (sentences := self._sentences) is not None:
            lost = Unreadable("The last part of an AIS message never came.", "")
            records += [*self._with_receiver(sentences.finish()), *[lost] * sentences.unfinished]
        if self._receiver is not None:
            self._receiver.is_connected = False
        return records

    def _of_bytes(self, data: bytes) -> list[Any]:
        try:
            return self._of_text(data.decode(self._request.encoding))
        except UnicodeError:
            is_document = data.lstrip().startswith((b"{", b"[")) and not data.split(b"\n")[
                0
            ].rstrip().endswith(b"}")
            return [self._undecodable(data)] if is_document else self.read_lines(data)

    def _undecodable(self, data: bytes) -> Unreadable:
        return Unreadable(f"It is not {self._request.encoding} text. Give the source encoding=.", repr(data))

    def _of_text(self, text: str) -> list[Any]:
        text = text.removeprefix("\ufeff").strip("\r\n ")
        text = text if "\n" in text else text.replace("\r", "\n")
        first, _, rest = text.partition("\n")
        if not rest:
            return list(self._of_line(text))
        if text[0] in "{[" and not first.rstrip().endswith(("}", "}]")) and not is_sentence(first):
            return self._of_json(text)  # One document over several lines.
        return [record for line in text.split("\n") for record in self._of_line(line)]

    def _of_line(self, line: str) -> Sequence[Any]:
        line = line.strip("\r \ufeff")
        if not line or line.isspace():
            return ()
        if (
            line[0] != "{"
            and ("$" in line or "!" in line)
            and is_sentence(line)
            and not self._lines.fits(line)
        ):
            return self._of_sentence(line)
        return self._of_json(line) if line[0] in "{[" else self._lines.read(line)

    def _of_json(self, text: str) -> list[Any]:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            return [Unreadable(f"It is not whole JSON: {error}.", text)]
        if isinstance(document, dict):
            return [*self._lines.note_other_record(), document]
        return self.read(document)

    def _of_sentence(self, line: str) -> list[Any]:
        try:
            self._sentences = self._sentences or Sentences(_UNNAMED, self._request.layer)
            records = self._sentences.read(line)
        except InputError as error:
            return [Unreadable(str(error), line)]
        return [*self._lines.note_other_record(), *self._with_receiver(records)]

    def _with_receiver(self, reports: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for report in reports:
            if report.get("device") == _UNNAMED:
                self._receiver = self._receiver or self._receivers.making(report, self._host)
                self._receiver.note(report)
                report["device"] = self._receiver.name
        return reports


def layout(record: Any) -> Hashable:
    """Records of one layout can be read together."""
    if type(record) is Row:
        return record[:2]
    if isinstance(record, Event):
        return record.definition
    if isinstance(record, dict | Mapping) and "features" not in record:
        return record.get("type") == "Feature", "attributes" in record
    return object()  # It is a table in itself.


def notation(record: Any, fields: Sequence[str]) -> str:
    """How these fields of a record are written, whatever the numbers in them."""
    values = dict(zip(record.header, record.cells, strict=True)) if type(record) is Row else record
    return _NUMBERS.sub("0", repr([values.get(name) for name in fields])) if isinstance(values, dict) else ""


def text_of(record: Any) -> str:
    return record.text if isinstance(record, Row | Unreadable) else repr(record)


def table_of(records: Sequence[Any], request: Request, origin: Origin) -> Table:
    """From rows, dicts or one frame, all of one layout."""
    first = records[0]
    if isinstance(first, pd.DataFrame):
        return Table(first, origin, "DataFrame")
    if isinstance(first, Row):
        cells = zip(*(row.cells for row in records), strict=True)
        columns = [pc.utf8_trim_whitespace(pa.array(each, pa.string())) for each in cells]
        return Table(pa.table(columns, list(first.header)), origin, "CSV", first.definition)
    objects = [record if type(record) is dict else dict(record) for record in records]
    with reporting(SOURCE, request):
        if first.get("type") == "Feature":
            return read_geojson({"features": objects}, request, replace(origin, files=["the source"]))
        return from_document(objects[0] if "features" in first else objects, request, SOURCE)


def check_alone(record: Any, request: Request) -> None:
    """Raise for what in one record would fail its whole table, at far less cost than making that table."""
    if isinstance(record, dict):
        with reporting(SOURCE, request):
            flatten(record, SOURCE)
            if "attributes" in record and record.keys() <= {"attributes", "geometry"}:
                geometry_from_esri(record.get("geometry"))
