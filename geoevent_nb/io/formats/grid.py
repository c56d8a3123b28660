"""Rows of text cells, from a CSV file or a sheet, as tables of the data alone."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import InputError, warn
from ...schema.cells import flags, selected, too_many
from ...schema.origin import Origin, describe_lines
from .layout import Row, find_layout, is_comment, is_time, several_definitions, width_of
from .table import Request, Table

Numbered = tuple[int, Row]
_NOT_DATA = r"(?i)^((grand |sub)?totals?\b|sum\b|[-=]{3,}$|\(\d+ rows?)"
_FAULTS = {
    "short": "Values are missing at the end of {rows}. They are null.",
    "long": "Left out {rows} with more values than there are columns.",
    "cut": "Left out {rows}, where the file is cut off.",
    "other": "Left out {rows} of units, totals or repeated headings.",
}


class CellGrid:
    """Built from the first rows. Then it takes the data block by block, and `finish` reports what was amiss."""

    def __init__(self, head: Sequence[Numbered], request: Request, origin: Origin, format: str) -> None:
        self.request, self.origin, self.format, self.source = request, origin, format, origin.files[0]
        self.layout = find_layout([row for _, row in head], request, self.source)
        self.width, self.start = len(self.layout.names), self.layout.start + self.layout.has_units
        self.faults: dict[str, list[int]] = defaultdict(list)  # The lines that have each.
        self.faults["other"] = [line for line, _ in head[self.layout.start : self.start]]
        self._count = 0

    def from_rows(self, rows: Iterable[Numbered], *, unended: int = 0) -> Table:
        """From rows of any width. `unended` is the number of a last line that has no line end."""
        kept = [
            (line, [*row, *[""] * (self.width - len(row))])
            for line, row in rows
            if len(row) == self.width or self._is_data(line, row, line == unended)
        ]
        columns = [pa.array([row[at] or None for _, row in kept], pa.string()) for at in range(self.width)]
        return self.from_columns(columns, np.array([line for line, _ in kept], dtype=np.int64))

    def from_columns(self, columns: Sequence[pa.Array], lines: np.ndarray) -> Table:
        """From trimmed text, with a null for each empty cell."""
        keep, suspects = np.ones(len(lines), bool), self._suspects(columns)
        cells = (column.take(suspects).fill_null("").to_pylist() for column in columns if len(suspects))
        for at, *row in zip(suspects, *cells, strict=True):
            keep[at] = self._is_data(lines[at], row)
        self._count += int(keep.sum())
        layout, first = self.layout, 0 if self.layout.definition is None else 1
        return Table(
            {
                name: selected(column, keep)
                for name, column in zip(layout.names[first:], columns[first:], strict=True)
            },
            Origin(self.origin.files, self.origin.unit, lines[keep]),
            self.format if layout.definition is None else "GeoEvent Simulator",
            layout.definition,
            hints={"track_id": "field_1"} if layout.is_id_second else {},
            all_text=True,
            unnamed=layout.unnamed,
            headerless=layout.header is None,
        )

    def _suspects(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Only rows that start oddly are looked at one by one."""
        if self.layout.definition is not None:
            return np.flatnonzero(~flags(pc.equal(columns[0], self.layout.definition)))
        lead = next((column for column in columns if column.null_count < len(column)), columns[0])
        heading = next(filter(None, self.layout.header or ()), "#")
        pattern = f"{_NOT_DATA}|^#|^//|^\\x{{feff}}?{re.escape(heading)}$" if heading.isascii() else "^#|\\PN"
        distinct = lead.dictionary_encode()
        is_usual = pc.invert(pc.match_substring_regex(distinct.dictionary, pattern))
        return np.flatnonzero(~flags(is_usual.take(distinct.indices)))

    def _is_data(self, line: int, row: Row, is_unended: bool = False) -> bool:
        """Whether to keep a row. If anything is amiss with it, that is noted."""
        if not any(row) or (is_comment(row) and (len(row) != self.width or (row[1:] and not any(row[1:])))):
            return False
        is_summary = (
            self.request.feed and re.match(_NOT_DATA, next(filter(None, row))) and not any(map(is_time, row))
        )
        if is_summary or [cell.lstrip("\ufeff") for cell in row] == list(self.layout.header or ()):
            fault = "other"
        elif (definition := self.layout.definition) not in (None, row[0]):
            if self.request.name != definition:
                raise several_definitions([str(definition), row[0]], self.source)
            return False
        elif len(row) < self.width:
            fault = "cut" if is_unended and not self.faults["short"] else "short"
        elif width_of(row) > self.width:
            fault = "long"
        else:
            return True
        self.faults[fault].append(line)
        return fault == "short"

    def finish(self) -> None:
        """Raise or warn of the rows that were left out or filled."""
        long = self.faults["long"]
        if long and (not self.request.feed or too_many(len(long), self._count + len(long))):
            rows = describe_lines(self.source, long, self.origin.unit)
            raise InputError(
                f"{self.source} has {self.width} columns, and more values than that in {rows}. "
                "A value that holds the separator, as a decimal comma may, needs quotes around it."
            )
        if self.faults["cut"] and not self.request.feed:
            raise InputError(f"{self.source} is cut off in the middle of line {self.faults['cut'][0]}.")
        for fault, words in _FAULTS.items():
            if lines := sorted(self.faults[fault]):
                warn(words.format(rows=describe_lines(self.source, lines, self.origin.unit)))
