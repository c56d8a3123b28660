"""From one sender's messages to records. This is all that a source's own thread does to them.

A record is a dict, an Event, a frame, a Batch, or one of the kinds here.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ...model.batch import Batch
from ..formats import gtfs
from ..formats.nmea import is_sentence

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(eq=False)
class Sender:
    """One connection. A header, or half an AIS message, says nothing of another sender's lines."""

    host: str = ""
    sends_table: bool = True  # False once it has sent JSON or NMEA, after which any other line is a stray.


class Line(NamedTuple):
    """Delimited text, NMEA or AIS: what it means depends on the sender's other lines."""

    sender: Sender
    text: str


class Document(NamedTuple):
    """A whole message of XML or GTFS-Realtime."""

    body: bytes


class Unreadable(NamedTuple):
    why: str
    text: str


class Gone(NamedTuple):
    """It follows a sender's last record."""

    sender: Sender


class RecordReader:
    def __init__(self, encoding: str, host: str) -> None:
        self._encoding, self._sender = encoding, Sender(host)

    def read(self, message: Any) -> list[Any]:
        if type(message) is dict:
            self._sender.sends_table = False
            return [message]
        if isinstance(message, bytes | bytearray | memoryview):
            return self._of_bytes(bytes(message))
        if isinstance(message, str):
            return self._of_text(message)
        if isinstance(message, list | Mapping):
            self._sender.sends_table = False
            return [
                part if isinstance(part, Mapping) else Unreadable("A list must hold objects.", repr(part))
                for part in (message if isinstance(message, list) else [message])
            ]
        if isinstance(message, pd.DataFrame | Batch):
            return [message]
        advice = "Give dicts, events, frames, or JSON, CSV or NMEA as text or bytes."
        return [Unreadable(f"A {type(message).__name__} is not a record. {advice}", repr(message))]

    def read_lines(self, data: bytes) -> list[Any]:
        """Whole lines, each a message of its own."""
        records: list[Any] = []
        for line in data.splitlines():
            try:
                records += self._of_line(line.decode(self._encoding))
            except UnicodeError:
                records.append(self._undecodable(line))
        return records

    def finish(self) -> list[Any]:
        return [Gone(self._sender)]

    def _of_bytes(self, data: bytes) -> list[Any]:
        if gtfs.SIGNATURE.match(data):
            return [Document(data)]
        try:
            return self._of_text(data.decode(self._encoding))
        except UnicodeError:
            first = data.strip().partition(b"\n")[0].rstrip()
            is_document = first.startswith((b"{", b"[")) and not first.endswith(b"}")
            return [self._undecodable(data)] if is_document else self.read_lines(data)

    def _undecodable(self, data: bytes) -> Unreadable:
        return Unreadable(f"It is not {self._encoding} text. Give the source encoding=.", repr(data))

    def _of_text(self, text: str) -> list[Any]:
        text = text.removeprefix("\ufeff").strip("\r\n ")
        if not text.isascii() and _SURROGATE.search(
            text
        ):  # What a client leaves of bytes that it could not decode.
            lines = text.splitlines()
            if lines[1:]:
                return [record for line in lines for record in self._of_text(line)]
            return [Unreadable("It is not whole text.", repr(text))]
        if text.startswith("<") and ("</" in text or "/>" in text):
            return [Document(text.encode(self._encoding, "xmlcharrefreplace"))]
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        first, _, rest = text.partition("\n")
        if rest and text[0] in "{[" and not first.rstrip().endswith(("}", "}]")) and not is_sentence(first):
            return self._of_json(text)  # One document over several lines.
        return [record for line in text.split("\n") for record in self._of_line(line)]

    def _of_line(self, line: str) -> list[Any]:
        line = line.strip("\r \ufeff")
        if not line or line.isspace():
            return []
        if line[0] == "{" or (line[0] == "[" and not is_sentence(line)):
            return self._of_json(line)
        return [Line(self._sender, line)]

    def _of_json(self, text: str) -> list[Any]:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            return [Unreadable(f"It is not whole JSON: {error}.", text)]
        self._sender.sends_table = False
        return self.read(document)


def text_of(record: Any) -> str:
    """A record as `problems` shows it."""
    if isinstance(record, Document):
        return record.body[:2000].decode(errors="replace")
    return record.text if isinstance(record, Line | Unreadable) else repr(record)
