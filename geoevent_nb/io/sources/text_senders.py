"""Which header each sender's delimited lines go by. The files' reader finds the layout, and splits the lines."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ...model.columns import objects
from ...model.errors import InputError
from ...schema.names import axis, shape_rank, time_rank
from ...schema.shapes import notation
from ..files.tables import reporting
from ..formats.delimited import DelimitedLines
from ..formats.layout import is_datum, is_time, usual_names
from ..formats.table import Request, Table
from .raw_tables import RawTable

Header: TypeAlias = tuple[str, ...]
Refuse: TypeAlias = Callable[[int, str, str], None]  # A line's place, why it is malformed, and its text.

SEPARATORS = ",;\t|"
has_number = re.compile(rf'(?:^|[{SEPARATORS} ])"?[-+.]?\d').search  # A quick sign that a line is no header.
_SOURCE = "the sender"
_MOST_BEFORE_DATA = 20  # Lines: a greeting, a title, the header and its units.
_MOST_TRIES = 8
_ROWS_THAT_CONFIRM = 3  # A layout from fewer, with no header, may be a stray line's.
_NO_HEADER = "These lines have no header. Give the source columns=, or like= with a recorded feed."
_STRAY = "It is neither the header nor a record."


class Declared(NamedTuple):
    """The columns that a line with no header may have, going by like=."""

    usual: Header  # Without a geometry that is made from x and y.
    whole: Header
    simulated: Header  # What follows the name in a Simulator file of such a feed.

    def columns_for(self, cells: Sequence[str], name: str | None) -> Header:
        if cells[0] == name and len(cells) == len(self.simulated) + 1:
            return self.simulated
        return self.whole if any(map(notation, cells)) else self.usual


@dataclass
class Dialect:
    """What the senders of one source have in common."""

    request: Request
    separator: str | None  # The user's. Without it, each header shows its own.
    declared: Declared | None = None
    sent: dict[Header, str | None] = field(default_factory=dict)  # Senders' headers, with their separators.

    def names(self) -> Header:
        """Those that a header would be expected to have."""
        return tuple(
            self.request.columns or (self.declared.usual if self.declared else next(iter(self.sent), ()))
        )

    def cells(self, line: str) -> list[str]:
        separator = self.separator or max(SEPARATORS, key=line.count)
        cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]

    def is_data(self, line: str) -> bool:
        """Whether it has a number or a time for a value. A header's names may have digits too."""
        return bool(has_number(line)) and any(map(is_datum, self.cells(line))) and not self.is_header(line)

    def is_header(self, line: str, names: Sequence[str] = ()) -> bool:
        """Whether a line is surely a header, and not a row of text."""
        cells = list(filter(None, self.cells(line)))
        known = {name.casefold() for name in names or self.names()}
        named = known.intersection(map(str.casefold, cells))
        return _names_time_or_place(cells) or 2 * len(named) > len(cells)

    def without_header(self, line: str) -> DelimitedLines:
        """A reader for a sender that starts with data."""
        columns, cells = self.request.columns, self.cells(line)
        if columns is None and self._headers_differ():
            raise InputError(
                "Senders have used different headers, so each connection must start with its own."
            )
        if columns is None and self.declared and not self.sent:
            columns = self.declared.columns_for(cells, self.request.name)
        columns = columns or next(iter(self.sent), None)
        if columns is None and not any(map(is_time, cells)):
            raise InputError(_NO_HEADER)
        separator = self.separator or next(iter(self.sent.values()), None)
        return DelimitedLines(replace(self.request, columns=columns), _SOURCE, separator)

    def _headers_differ(self) -> bool:
        return len(self.sent) > 1 or any(header not in (self.declared or [header]) for header in self.sent)


class TextSender:
    """One sender's delimited lines. Those before its first data wait, since a greeting can look like a header."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._reader: DelimitedLines | None = None
        self._waiting: list[str] = []
        self._header_line: str | None = None
        self._rows = 0

    def read(self, places: list[int], lines: list[str], refuse: Refuse) -> Iterator[RawTable]:
        """A table for each run of lines under one header."""
        starts = {at for at, line in enumerate(lines) if not has_number(line) and self._is_new_header(line)}
        for start, stop in pairwise(sorted({0, *starts, len(lines)})):
            if start in starts and (self._reader is None or lines[start] != self._header_line):
                waiting, self._waiting, self._reader = self._waiting, [], None
                for line in waiting:
                    refuse(places[start], _STRAY, line)
            if table := self._table(places[start:stop], lines[start:stop], refuse):
                yield table

    def give_up(self, place: int, refuse: Refuse) -> None:
        """No data is coming for the lines that wait. A header among them is kept for the next connection."""
        lines, self._waiting = self._waiting, []
        for line in lines:
            cells = tuple(filter(None, self._dialect.cells(line)))
            if self._dialect.is_data(line):
                refuse(place, _NO_HEADER, line)
            elif len(cells) > 1 and usual_names(cells):
                self._dialect.sent.setdefault(cells, None)
            else:
                refuse(place, _STRAY, line)

    def _is_new_header(self, line: str) -> bool:
        names = self._reader.grid.layout.names if self._reader else ()
        return line != self._header_line and self._dialect.is_header(line, names)

    def _table(self, places: list[int], lines: list[str], refuse: Refuse) -> RawTable | None:
        if self._reader is not None:
            table = self._split_later(self._reader, lines)
            if len(table) or self._header_line or self._rows >= _ROWS_THAT_CONFIRM:
                return self._accounted(table, places, lines, refuse)
        places, lines, self._waiting = places[:1] * len(self._waiting) + places, self._waiting + lines, []
        if self._reader is None and not self._shows_layout(lines):
            self._waiting = lines
            return None
        try:
            table = self._lay_out(lines)
        except InputError as error:
            for place, line in zip(places, lines, strict=True):
                refuse(place, self._expectation() if self._reader else str(error), line)
            return None
        return self._accounted(table, places, lines, refuse)

    def _shows_layout(self, lines: list[str]) -> bool:
        if len(lines) > _MOST_BEFORE_DATA or any(map(self._dialect.is_data, lines)):
            return len(lines) > 1 or bool(self._dialect.names())  # One alone may be half a line.
        rows, expected = [self._dialect.cells(line) for line in lines], self._dialect.names()
        if _names_time_or_place(expected) or any(map(_names_time_or_place, rows)):
            return False  # Its data will have digits.
        widths = {len(expected), *map(len, rows[:-1])}
        return len(rows[-1]) in widths and not self._dialect.is_header(lines[-1])

    def _lay_out(self, lines: list[str]) -> Table:
        """Take the layout that a file of these lines has. If a stray spoils that, take the first good line's."""
        dialect = self._dialect
        words = list(takewhile(lambda line: not dialect.is_data(line), lines[:_MOST_BEFORE_DATA]))
        has_header = any(map(dialect.is_header, words)) or (
            not dialect.names() and any(len(dialect.cells(line)) > 1 for line in words)
        )
        failure = None
        for head in [lines, *([line] for line in lines[len(words) :][:_MOST_TRIES])]:
            try:
                return self._start(head, lines, has_header=has_header and head is lines)
            except InputError as error:
                failure = failure or error
        assert failure is not None
        raise failure

    def _start(self, head: list[str], lines: list[str], *, has_header: bool) -> Table:
        dialect = self._dialect
        if has_header:
            reader = DelimitedLines(dialect.request, _SOURCE, dialect.separator)
        else:
            reader = dialect.without_header(next(filter(dialect.is_data, head), head[0]))
        with reporting(_SOURCE, dialect.request):
            table, grid = reader.read(head), reader.grid
        # From here on, a line of another Simulator definition is left out, and is no error.
        grid.request = replace(grid.request, name=grid.layout.definition)
        is_named = has_header and grid.layout.header is not None
        if is_named:
            dialect.sent[tuple(grid.layout.names)] = reader.separator
        self._reader, self._rows = reader, 0
        self._header_line = head[grid.layout.start - 1] if is_named else None
        return table if head is lines else self._split_later(reader, lines)

    def _split_later(self, reader: DelimitedLines, lines: list[str]) -> Table:
        """Lines of the usual width go by themselves, since one odd line puts all those beside it on a slow path."""
        widths = np.array([line.count(reader.separator or ",") for line in lines], np.int64)
        is_usual = widths == np.bincount(widths).argmax()
        if is_usual.all():
            return reader.read(lines)
        parts = np.flatnonzero(is_usual), np.flatnonzero(~is_usual)
        usual, odd = tables = [reader.read([lines[at] for at in rows.tolist()]) for rows in parts]
        kept = (rows[np.asarray(each.origin.numbers) - 1] for rows, each in zip(parts, tables, strict=True))
        numbers = np.concatenate(list(kept)) + 1
        order = np.argsort(numbers)
        cells = {
            name: pa.concat_arrays([usual.columns[name], odd.columns[name]]).take(order)
            for name in usual.columns
        }
        return replace(usual, columns=cells, origin=replace(usual.origin, numbers=np.sort(numbers)))

    def _accounted(self, table: Table, places: list[int], lines: list[str], refuse: Refuse) -> RawTable:
        """The table, once every line that is not in it has been refused, or is the header."""
        rows = np.asarray(table.origin.numbers) - 1
        self._rows += len(rows)
        if len(rows) < len(lines):
            why = self._expectation()
            for at in np.setdiff1d(np.arange(len(lines)), rows).tolist():
                if lines[at] != self._header_line:
                    refuse(places[at], why if has_number(lines[at]) else _STRAY, lines[at])
        return RawTable.of(table, np.array(places, np.int64)[rows], objects(lines)[rows])

    def _expectation(self) -> str:
        assert self._reader is not None
        layout = self._reader.grid.layout
        names = layout.names[layout.definition is not None :]
        start = "" if layout.definition is None else f"{layout.definition!r} and then "
        return f"A line should hold {start}{len(names)} values: {', '.join(names)}."


def _names_time_or_place(cells: Sequence[str]) -> bool:
    return usual_names(cells) > 1 and any(axis(n) or time_rank(n) >= 5 or shape_rank(n) > 1 for n in cells)
