"""Rows of text cells, from a CSV file or a sheet, as tables of the data alone."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import InputError, warn
from ...schema.cells import flags, too_many, without_empties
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


class Cells(NamedTuple):
    """Some rows of trimmed text as columns, with a null for each cell that is empty or missing."""

    lines: np.ndarray
    counts: np.ndarray  # Of each row's cells.
    columns: list[pa.Array]
    is_cut: bool = False  # The last row has no line end.

    @classmethod
    def of_rows(cls, numbered: Sequence[Numbered], width: int, *, is_cut: bool = False) -> Cells:
        """A row's cells after the first `width` are joined into one, so that one long row costs little."""
        rows = [row if len(row) <= width else [*row[:width], "".join(row[width:])] for _, row in numbered]
        lines, counts = (
            np.array([line for line, _ in numbered], np.int64),
            np.array([*map(len, rows)], np.int64),
        )
        columns = [without_empties(pa.array(cells, pa.string())) for cells in zip_longest(*rows)]
        return cls(lines, counts, columns, is_cut)


class CellGrid:
    """Built from the first rows. Then it takes the data block by block, and `finish` reports what was amiss."""

    def __init__(self, head: Sequence[Numbered], request: Request, origin: Origin, format: str) -> None:
        self.request, self.origin, self.format, self.source = request, origin, format, origin.files[0]
        self.layout = find_layout([row for _, row in head], request, self.source)
        self.width, self.start = len(self.layout.names), self.layout.start + self.layout.has_units
        self.faults: dict[str, list[int]] = defaultdict(list)  # The lines that have each.
        self.faults["other"] = [line for line, _ in head[self.layout.start : self.start]]
        self._count = 0

    def table(self, cells: Cells) -> Table:
        """The rows of a block that are data."""
        layout, keep = self.layout, np.ones(len(cells.lines), bool)
        columns = [*cells.columns, *[pa.nulls(len(keep), pa.string())] * (self.width - len(cells.columns))]
        is_odd = self._start_oddly(columns) | (cells.counts < self.width)
        for extra in columns[self.width :]:
            is_odd |= flags(extra.is_valid())
        odd = np.flatnonzero(is_odd)
        for at, *row in zip(
            odd, *(each.take(odd).fill_null("").to_pylist() for each in columns if len(odd)), strict=True
        ):
            keep[at] = self._is_data(
                cells.lines[at], row[: cells.counts[at]], cells.is_cut and at == len(keep) - 1
            )
        self._count += int(keep.sum())
        return Table(
            {name: column for name, column in zip(layout.names, columns, strict=False) if name},
            Origin(self.origin.files, self.origin.unit, cells.lines),
            self.format if layout.definition is None else "GeoEvent Simulator",
            layout.definition,
            hints={"track_id": "field_1"} if layout.is_id_second else {},
            all_text=True,
            unnamed=layout.unnamed,
            headerless=layout.header is None,
        ).take(keep)

    def _start_oddly(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Rows are looked at one by one only if they do, or have too many or too few cells."""
        if self.layout.definition is not None:
            return ~flags(pc.equal(columns[0], self.layout.definition))
        lead = next((column for column in columns if column.null_count < len(column)), columns[0])
        heading = next(filter(None, self.layout.header or ()), "#")
        pattern = f"{_NOT_DATA}|^#|^//|^\\x{{feff}}?{re.escape(heading)}$" if heading.isascii() else "^#|\\PN"
        distinct = lead.dictionary_encode()
        is_usual = pc.invert(pc.match_substring_regex(distinct.dictionary, pattern))
        return ~flags(is_usual.take(distinct.indices))

    def _is_data(self, line: int, row: Row, is_unended: bool) -> bool:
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
