"""Delimited text a line at a time: which line is the header, and which lines fit it."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ...schema.names import axis, shape_rank, time_rank
from ..formats.layout import is_comment, is_datum, usual_names, width_of

Header: TypeAlias = tuple[str, ...]

_SEPARATORS = ",;\t|"
_GUARD = re.compile(r"^'(?='*[-=+@\t\r])")
_HAS_NUMBER = re.compile(rf'(?:^|[{_SEPARATORS}])[ "]*[-+.]?\d')  # A quick sign that a line is no header.


class Unreadable(NamedTuple):
    why: str
    text: str


class Row(NamedTuple):
    header: Header
    definition: str | None  # A Simulator puts its name before the values.
    cells: list[str]
    text: str


@dataclass
class Dialect:
    """What all the senders of one source have in common."""

    separator: str
    can_change_separator: bool  # The user gave none, so a header may show it.
    name: str | None
    given: Header | None  # From columns= or like=.
    is_fixed: bool  # With columns=, no header changes the names.
    simulated: Header = ()  # What follows the name in a Simulator file of the feed that like= gave.
    last_sent: Header | None = None  # A sender that connects again need not repeat it.
    seen: set[Header] = field(default_factory=set)  # Once there are two, it must.


class Lines:
    """One sender's lines. A greeting can look like a header, so the first row of data chooses among them."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._header = dialect, dialect.given
        self._is_in_doubt = not dialect.is_fixed and len(dialect.seen) > 1
        self._header_line: str | None = None
        self._candidates: dict[int, tuple[Header, str]] = {}  # By width, each with its line.
        self._sends_other_records = False

    def read(self, line: str) -> Sequence[Row | Unreadable]:
        """The line as a record, unless it is a header, after any earlier line that has turned out to be none."""
        if line == self._header_line:
            return ()
        cells = self._cells(line)
        if len(cells) == 1 and self._header_line is None and self._shows_separator(line):
            cells = self._cells(line)
        if self._header is not None and _HAS_NUMBER.search(line):
            return (self._row(cells, line),)
        stripped = [cell.strip() for cell in cells]
        names = tuple(stripped[: width_of(stripped)])
        if self._is_header(names, len(cells)):
            return self._note_header(names, line)
        strays = [] if self._header else self._choose(range(len(cells), len(names) - 1, -1))
        return [*strays, self._row(cells, line)]

    def fits(self, line: str) -> bool:
        header = self._header or max((names for names, _ in self._candidates.values()), key=_rank, default=())
        return usual_names(header) > 1 and len(self._cells(line)) == len(header) and line[0] not in "$!"

    def note_other_record(self) -> list[Unreadable]:
        """A sender of JSON or NMEA had no header to send."""
        self._sends_other_records = True
        return self._strays() if self._candidates else []

    def finish(self) -> list[Unreadable]:
        """A header with no rows yet is kept for the next connection."""
        best = max((names for names, _ in self._candidates.values()), key=_rank, default=())
        return self._choose([len(best)]) if usual_names(best) else self._strays()

    def _shows_separator(self, line: str) -> bool:
        dialect, separator = self._dialect, max(_SEPARATORS, key=line.count)
        if not dialect.can_change_separator or dialect.last_sent or separator not in line:
            return False
        names = tuple(name.strip('" ') for name in line.split(separator))
        is_header = _folded(names) == _folded(dialect.given) if dialect.given else usual_names(names) > 0
        dialect.separator = separator if is_header else dialect.separator
        return is_header

    def _is_header(self, names: Header, width: int) -> bool:
        known = self._header or self._candidate(width) or self._candidate(len(names))
        if known is not None and len(known) == len(names) and _folded(known) == _folded(names):
            return True
        if len(set(names)) < max(len(names), 2) or not all(names) or any(map(is_datum, names)):
            return False
        if known is None:
            return not self._sends_other_records or usual_names(names) > 0
        # Otherwise it may be a row with nothing but text in it.
        is_better = self._header is None and _rank(known) < (1, True) and _rank(names) > _rank(known)
        return is_better or _names_time_or_place(names)

    def _note_header(self, names: Header, line: str) -> list[Unreadable]:
        self._is_in_doubt = False
        if self._header is not None:
            self._dialect.seen |= {self._header, names}
            self._header, self._header_line = self._header if self._dialect.is_fixed else names, line
            return []
        earlier = self._candidates.get(len(names))
        self._candidates[len(names)] = names, line
        return [] if earlier is None or earlier[0] == names else [_stray(earlier[1])]

    def _candidate(self, width: int) -> Header | None:
        if width in self._candidates:
            return self._candidates[width][0]
        inherited = self._dialect.last_sent
        return inherited if inherited is not None and len(inherited) == width else None

    def _choose(self, widths: Sequence[int]) -> list[Unreadable]:
        """Take the header for a row of such a width, unless a likelier one says that the row is at fault."""
        with_name = [widths[0] - 1] if self._dialect.name else []
        header = next(filter(None, map(self._candidate, [*widths, *with_name])), None)
        if header is None or any(_rank(names) > _rank(header) for names, _ in self._candidates.values()):
            return []
        self._header = self._dialect.last_sent = header
        self._dialect.seen.add(header)
        self._header_line = self._candidates.pop(len(header), (None, None))[1]
        return self._strays()

    def _strays(self) -> list[Unreadable]:
        candidates, self._candidates = self._candidates, {}
        return [_stray(line) for _, line in candidates.values()]

    def _row(self, cells: list[str], line: str) -> Row | Unreadable:
        header = self._header
        if self._is_in_doubt:
            return Unreadable(
                "Senders have used different headers, so each connection must start with its own.", line
            )
        if header is None:
            known = [names for names, _ in self._candidates.values()] or [self._dialect.last_sent or ()]
            return Unreadable(expectation(max(known, key=_rank), None), line)
        simulated = self._dialect.simulated
        if (
            len(cells) == len(simulated) + 1
            and cells[0] == self._dialect.name
            and header == self._dialect.given
        ):
            # It also has what a device would not send: a geometry that was built from x and y, or the clock.
            # Its values are as they were, so an apostrophe is doubled where reading would take one off.
            values = {name: _GUARD.sub("''", cell) for name, cell in zip(simulated, cells[1:], strict=True)}
            return Row(header, cells[0], [values.get(name, "") for name in header], line)
        if len(cells) == len(header):
            return Row(header, None, cells, line)
        if len(cells) == len(header) + 1:
            name = cells[0].strip()
            if name == self._dialect.name or (self._dialect.given and name and not is_datum(name)):
                return Row(header, name, cells[1:], line)
        if len(cells) > len(header) and not "".join(cells[len(header) :]).strip():
            return Row(header, None, cells[: len(header)], line)
        return Unreadable(expectation(header, None), line)

    def _cells(self, line: str) -> list[str]:
        separator = self._dialect.separator
        if '"' not in line and separator != " ":
            return line.split(separator)
        try:
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return []


def expectation(header: Header, definition: str | None) -> str:
    if not header:
        return "These lines have no header. Give the source columns=, or like= with a recorded feed."
    start = "" if definition is None else f"{definition!r} and then "
    return f"A line should hold {start}{len(header)} values: {', '.join(header)}."


def _stray(line: str) -> Unreadable:
    return Unreadable("It is neither the header nor a record.", line)


def _folded(names: Header) -> set[str]:
    return {name.casefold() for name in names}


def _rank(names: Header) -> tuple[int, bool]:
    return min(usual_names(names), 2), not is_comment(names)


def _names_time_or_place(names: Header) -> bool:
    return usual_names(names) > 1 and any(axis(n) or time_rank(n) >= 5 or shape_rank(n) > 1 for n in names)
