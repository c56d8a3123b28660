"""Rows of text cells, from a CSV file or a sheet, as tables of the data alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import InputError, warn
from ...schema.cells import flags, selected, too_many
from ...schema.origin import Origin, describe_lines
from .layout import (
    FORMULA_GUARD,
    Row,
    find_layout,
    is_comment,
    is_time,
    is_units_row,
    several_definitions,
    width_of,
)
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

    def __init__(
        self,
        head: Sequence[Numbered],
        request: Request,
        origin: Origin,
        format: str,
        separator: str | None = None,
    ) -> None:
        self.request, self.origin, self.format, self.separator = request, origin, format, separator
        self.source = origin.files[0]
        rows = [row for _, row in head]
        self.layout = find_layout(rows, request, self.source)
        self.width = len(self.layout.names)
        self.start = self.layout.start
        self.faults: dict[str, list[int]] = {fault: [] for fault in _FAULTS}
        self.count = 0
        below = rows[self.start :]
        second = next((row[1] for row in below if len(row) > 1), "")
        self._is_id_second = bool(
            self.layout.definition and not request.columns and re.fullmatch(r"\w[\w -]*", second)
        ) and not is_time(second)
        if request.feed and self.layout.header and below and is_units_row(below[0], below[1:]):
            self.faults["other"].append(head[self.start][0])
            self.start += 1

    def from_rows(self, rows: Iterable[Numbered], *, ragged: bool = False, cut_off: bool = False) -> Table:
        """`ragged` allows short rows. `cut_off` says that the last row has no line end."""
        kept: list[Numbered] = []
        rows = [(line, row) for line, row in rows if any(row)]
        for line, row in rows:
            if len(row) != self.width:
                if is_comment(row) or self._of_another_definition(row[0]):
                    continue
                if width_of(row) > self.width:
                    self.faults["long"].append(line)
                    continue
                if len(row) < self.width and not ragged and not self._is_summary(row):
                    is_cut = cut_off and line == rows[-1][0] and not self.faults["short"]
                    self.faults["cut" if is_cut else "short"].append(line)
                    if is_cut:
                        continue
                row = [*row[: self.width], *[""] * (self.width - len(row))]
            kept.append((line, row))
        columns = [pa.array([row[at] for _, row in kept], pa.string()) for at in range(self.width)]
        return self.from_columns(columns, np.array([line for line, _ in kept], dtype=np.int64))

    def from_columns(self, columns: Sequence[pa.Array], lines: np.ndarray) -> Table:
        """From trimmed text, one array for each column."""
        keep = self._data_rows(columns, lines)
        if not keep.all():
            columns, lines = [selected(column, keep) for column in columns], lines[keep]
        self.count += len(lines)
        layout, first = self.layout, 0 if self.layout.definition is None else 1
        return Table(
            pa.table(list(columns[first:]), names=layout.names[first:]),
            Origin(self.origin.files, self.origin.unit, lines),
            self.format if layout.definition is None else "GeoEvent Simulator",
            layout.definition,
            # Where a Simulator file has it, for one track or many.
            hints={"track_id": "field_1"} if self._is_id_second else {},
            unnamed=layout.unnamed,
            separator=self.separator,
            headerless=layout.header is None,
        )

    def _data_rows(self, columns: Sequence[pa.Array], lines: np.ndarray) -> np.ndarray:
        keep = np.ones(len(lines), bool)
        lead = next((column for column in columns if pc.max(pc.binary_length(column)).as_py()), columns[0])
        heading = next((cell for cell in self.layout.header or () if cell), "#")
        # Only rows that start oddly are looked at one by one.
        distinct = lead.dictionary_encode()
        pattern = (
            f"{_NOT_DATA}|^$|^#|^//|^\\x{{feff}}?{re.escape(heading)}$" if heading.isascii() else "^$|^#|\\PN"
        )
        odd = flags(pc.match_substring_regex(distinct.dictionary, pattern))[np.asarray(distinct.indices)]
        suspects = np.flatnonzero(odd)
        for at, *row in zip(
            suspects, *(column.take(suspects).to_pylist() for column in columns), strict=True
        ):
            if not any(row) or (is_comment(row) and len(row) > 1 and not any(row[1:])):
                keep[at] = False
            elif self._is_header(row) or self._is_summary(row):
                keep[at] = False
                self.faults["other"].append(lines[at])
        if self.layout.definition is not None:
            others = keep & flags(pc.not_equal(columns[0], self.layout.definition))
            if others.any():
                self._of_another_definition(columns[0][others.argmax()].as_py())
            keep &= ~others
        return keep

    def _is_header(self, row: Row) -> bool:
        return [cell.lstrip("\ufeff") for cell in row] == list(self.layout.header or ())

    def _is_summary(self, row: Row) -> bool:
        first = next(filter(None, row))
        return self.request.feed and bool(re.match(_NOT_DATA, first)) and not any(map(is_time, row))

    def _of_another_definition(self, name: str) -> bool:
        definition = self.layout.definition
        if definition is None or name == definition:
            return False
        if self.request.name != definition:
            raise several_definitions([definition, name], self.source)
        return True

    def forget_faults(self) -> None:
        """For a live source, which accounts for its lines itself and never finishes."""
        self.faults = {fault: [] for fault in _FAULTS}

    def finish(self) -> None:
        long = self.faults["long"]
        if long and (not self.request.feed or too_many(len(long), self.count + len(long))):
            rows = describe_lines(self.source, long, self.origin.unit)
            raise InputError(
                f"{self.source} has {self.width} columns, and more values than that in {rows}. "
                "A value that holds the separator, as a decimal comma may, needs quotes around it."
            )
        if self.faults["cut"] and not self.request.feed:
            raise InputError(f"{self.source} is cut off in the middle of line {self.faults['cut'][0]}.")
        for fault, lines in self.faults.items():
            if lines:
                warn(_FAULTS[fault].format(rows=describe_lines(self.source, lines, self.origin.unit)))


def unguarded(text: pa.Array) -> pa.Array:
    """Text without what keeps a spreadsheet from changing it: the apostrophe in '=1+1, and the rest of ="007"."""
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, FORMULA_GUARD, r"\1")
    elif pc.any(pc.starts_with(text, '="')).as_py():
        text = pc.replace_substring_regex(text, r'^="([^"]*)"$', r"\1")
    return text
