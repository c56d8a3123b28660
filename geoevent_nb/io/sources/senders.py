"""Senders: each connection's lines as tables of delimited text, or as the reports of NMEA and AIS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..formats.nmea import is_sentence
from .nmea_senders import NmeaSenders
from .raw_tables import RawTable, joined
from .records import Line, Sender
from .text_senders import Dialect, Refuse, TextSender, has_number


class Parsed(NamedTuple):
    tables: list[RawTable]
    reports: list[tuple[int, dict[str, Any]]]  # Each with the place of the line that completed it.


class Senders:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._nmea = dialect, NmeaSenders(dialect.request)
        self._texts: dict[Sender, TextSender] = {}
        self._with_header: set[Sender] = set()  # A table may keep a sentence in one of its columns.

    def parse(self, lines: Sequence[tuple[int, Line]], gone: dict[Sender, int], refuse: Refuse) -> Parsed:
        """`lines` have their places among the records, and so have the senders that are `gone`."""
        sentences, delimited = [], dict[Sender, tuple[list[int], list[str]]]()
        for place, line in lines:
            sender, text = line
            if sender not in delimited:
                delimited[sender] = [], []
                self._note_start(sender, text)
            if ("$" in text or "!" in text) and self._is_sentence(sender, text):
                sentences.append((place, line))
            else:
                delimited[sender][0].append(place)
                delimited[sender][1].append(text)
        alike: dict[Any, list[RawTable]] = {}
        for sender in dict.fromkeys([*delimited, *gone, *self._texts]):
            for table in self._tables(sender, *delimited.get(sender, ([], [])), refuse):
                alike.setdefault((table.table.name, *table.columns), []).append(table)
            if sender in self._texts and (sender in gone or not sender.sends_table):
                self._texts[sender].give_up(gone.get(sender, -1), refuse)
            if sender in gone:
                self._texts.pop(sender, None)
                self._with_header.discard(sender)
        return Parsed(list(map(joined, alike.values())), self._nmea.reports(sentences, gone, refuse))

    def _note_start(self, sender: Sender, text: str) -> None:
        if not has_number(text) and self._dialect.is_header(text):
            self._with_header.add(sender)

    def _is_sentence(self, sender: Sender, text: str) -> bool:
        names = self._dialect.names()
        is_row = sender in self._with_header or (
            len(names) > 1 and len(self._dialect.cells(text)) == len(names)
        )
        if not is_sentence(text) or (is_row and text[0] not in "$!"):
            return False
        sender.sends_table = False
        return True

    def _tables(self, sender: Sender, places: list[int], lines: list[str], refuse: Refuse) -> list[RawTable]:
        if not lines:
            return []
        if (
            not sender.sends_table
            and sender not in self._texts
            and not any(map(self._dialect.is_header, lines[:1]))
        ):
            for place, line in zip(places, lines, strict=True):
                refuse(place, "It is not JSON, NMEA or AIS, as the sender's other records are.", line)
            return []
        return list(self._texts.setdefault(sender, TextSender(self._dialect)).read(places, lines, refuse))
