"""A grid of text, from a CSV file or a sheet: where its header is, what its columns are, and which rows are data."""

from __future__ import annotations

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import InputError, listed, warn
from ...schema.cells import flags, too_many, without_empties
from ...schema.coordinates import hemisphere_axis
from ...schema.names import is_usual
from ...schema.origin import Origin, describe_lines
from ...schema.shapes import notation
from ...schema.time_parts import CLOCK_ALONE, DATE
from .table import Request, Table, check_width

Row = Sequence[str]
SAMPLE_ROWS = 300
FORMULA_GUARD = r"^'('*[-=+@\t\r])"  # What write_feed puts before text that a spreadsheet would run.
TYPE_NAMES = ("Boolean", "Date", "Double", "Float", "Geometry", "Integer", "Long", "Short", "String")
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_EPOCH = re.compile(r"1\d{9}(\d{3})?(\.\d+)?")
Numbered = tuple[int, Row]
_NOT_DATA = r"(?i)^((grand |sub)?totals?\b|sum\b|[-=]{3,}$|\(\d+ rows?)"
_FAULTS = {
    "short": "Values are missing at the end of {rows}. They are null.",
    "long": "Left out {rows} with more values than there are columns.",
    "cut": "Left out {rows}, where the file is cut off.",
    "other": "Left out {rows} of units, totals or repeated headings.",
}


@dataclass
class HeaderLayout:
    """`start` is the first row of data. `definition` is the name in a Simulator file's nameless first column."""

    names: list[str]
    start: int
    header: Row | None = None
    definition: str | None = None
    unnamed: Sequence[str] = ()
    has_units: bool = False  # In the row at `start`.
    is_id_second: bool = False  # Where a Simulator file has it, for one track or many.


def is_time(cell: str) -> bool:
    return bool(DATE.match(cell) or CLOCK_ALONE.fullmatch(cell) or _EPOCH.fullmatch(cell))


def is_datum(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or is_time(cell) or notation(cell) or hemisphere_axis(cell))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def width_of(row: Row) -> int:
    """How many cells there are, without the empty ones at the end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def usual_names(row: Row) -> int:
    return len({cell for cell in row if len(cell) < 60 and not is_datum(cell) and is_usual(cell)})


def _is_data(row: Row) -> bool:
    data = sum(map(is_datum, row))
    if not data or any(map(is_time, row)):
        return bool(data)
    # A header may name columns by year or by number.
    return data > usual_names(row) and not (usual_names(row[:1]) and not any("." in cell for cell in row))


def is_types_row(row: Row) -> bool:
    """Whether most cells name a type, as under the header of a GeoEvent lookup file. Some are usual names too."""
    return 2 * sum(cell.title() in TYPE_NAMES for cell in row) > _filled(row)


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "//"))


def find_layout(rows: Sequence[Row], request: Request, source: str) -> HeaderLayout:
    """`rows` are the first of the file, with their cells trimmed."""
    used = [at for at, row in enumerate(rows) if any(row)]
    if not used:
        if request.columns is None:
            raise InputError(f"{source} is empty: it has no header and no rows.")
        return HeaderLayout(list(request.columns), len(rows))
    check_width(width_of(max(rows, key=len)), source)
    usual = statistics.median_low(_filled(rows[at]) for at in used[len(used) // 2 :])
    data = (at for at in used if _filled(rows[at]) >= 0.75 * usual and _is_data(rows[at]))
    first_data = next((at for at in data if not is_comment(rows[at]) or is_datum(rows[at][-1])), None)
    header = _header(rows, used, usual, first_data)
    given = [name.casefold() for name in request.columns or ()]
    # Rows of text alone have no header if the user names their columns otherwise.
    if header is None or (first_data is None and given and given != [*map(str.casefold, rows[header])]):
        # A sparse row may come before the first full one.
        start = next((at for at in used if _filled(rows[at]) > 1 and not is_comment(rows[at])), used[0])
        start = start if first_data is None or _is_data(rows[start]) else first_data
        body = [row for row in rows[start:] if any(row) and not (is_comment(row) and _filled(row) == 1)]
        return _headerless(body, start, request, source)
    layout = _named(rows, header, source)
    layout.has_units = request.feed and _starts_with_units(rows[header + 1 :])
    if request.columns is not None:
        _check_count(request.columns, {len(layout.names)}, source)
        layout.names, layout.unnamed = list(request.columns), []
    return layout


def _header(rows: Sequence[Row], used: list[int], usual: int, first_data: int | None) -> int | None:
    if first_data is None:
        wide = [at for at in used if _filled(rows[at]) >= usual]
        return next((at for at in wide if not is_comment(rows[at]) or usual_names(rows[at]) > 1), wide[0])
    candidates = [
        at
        for at in used[:100]
        if (_filled(rows[at]) >= 0.6 * usual or (len(rows[at]) >= usual and _filled(rows[at]) > 2))
        # Rows above a header, such as "Exported,2024-05-01", can look like data.
        and (at < first_data or (_filled(rows[at]) > _filled(rows[first_data]) and usual_names(rows[at]) > 1))
        and not _is_data(rows[at])
    ]

    def fit(at: int) -> tuple[int, ...]:
        row, names = rows[at], usual_names(rows[at])
        return not is_types_row(row), min(names, 2), not is_comment(row), _filled(row), names

    return max(candidates, key=fit, default=None)


def _named(rows: Sequence[Row], header: int, source: str) -> HeaderLayout:
    cells = rows[header]
    width = max(width_of(row[: len(cells)]) for row in rows[header:])
    names: dict[str, str] = {}  # Each with its heading.
    for at, cell in enumerate(cells[:width]):
        base = re.sub(FORMULA_GUARD, r"\1", cell) or f"field_{at}"
        name = next(new for n in count(1) if (new := f"{base}_{n}" if n > 1 else base) not in names)
        if name != base:
            warn(f"{source} has more than one column named {base!r}. Column {at + 1} is now {name!r}.")
        names[name] = cell
    unnamed = [name for name, heading in names.items() if not heading]
    return HeaderLayout(list(names), header + 1, list(cells[:width]), unnamed=unnamed)


def _starts_with_units(rows: Sequence[Row]) -> bool:
    """Whether the row under a header has words in the columns where every later row has numbers or times."""
    below = [later for later in rows[1:21] if _filled(later) > 1]
    if not below or any(map(is_datum, rows[0])):
        return False
    columns = zip(rows[0], *below, strict=False)
    return sum(bool(word) and all(map(is_datum, cells)) for word, *cells in columns) >= 2


def _check_count(columns: Sequence[str], widths: set[int], source: str) -> None:
    if len(columns) not in widths:
        raise InputError(
            f"columns= has {len(columns)} names, and the rows of {source} have {max(widths)} values. "
            "Give one name for each; a Simulator file's first value, the definition's name, needs none."
        )


def _headerless(body: Sequence[Row], start: int, request: Request, source: str) -> HeaderLayout:
    definition = _definition(body, request, source)
    body = [row for row in body if definition in (None, row[0])]
    width = max(Counter(map(len, body)).most_common(1)[0][0], 1)
    layout = HeaderLayout([f"field_{at}" for at in range(width)], start, definition=definition)
    first = 0 if definition is None else 1
    layout.names[:first] = [""] * first
    if request.columns is None:
        layout.unnamed = layout.names[max(map(width_of, body)) :]
        second = body[0][1] if first else ""
        layout.is_id_second = bool(re.fullmatch(r"\w[\w -]*", second)) and not is_time(second)
    else:
        widths = range(min(max(map(width_of, body)), width), width + 1)
        _check_count(request.columns, {each - first for each in widths} | {width}, source)
        layout.names[first:] = request.columns
    return layout


def _definition(body: Sequence[Row], request: Request, source: str) -> str | None:
    """The definition's name, if the first column holds it, as it does in a GeoEvent Simulator file."""
    widths = {row[0]: len(row) for row in body}
    first = body[0]
    if len(first) < 2 or any(not name or is_datum(name) for name in widths):
        return None
    name = request.name if request.name in widths else first[0]
    if request.columns is not None and len(request.columns) == widths[name]:
        return None
    if request.name in widths:
        return request.name
    if len(widths) == 1:
        return name if request.columns is not None or not is_time(first[1]) else None
    lengths = {(row[0], len(row)) for row in body}
    if request.columns is not None or (len(set(widths.values())) > 1 and len(lengths) == len(widths)):
        raise several_definitions(list(widths), source)
    return None


def several_definitions(names: Sequence[str], source: str) -> InputError:
    return InputError(
        f"{source} has no header, and its rows start with {listed(names, 5)}. If these are definitions, read "
        f"one at a time, with name={names[0]!r}. If they are values, name every column with columns=."
    )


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
        lines = np.array([line for line, _ in numbered], np.int64)
        columns = [without_empties(pa.array(cells, pa.string())) for cells in zip_longest(*rows)]
        return cls(lines, np.array([*map(len, rows)], np.int64), columns, is_cut)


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
        odd, unended = np.flatnonzero(is_odd), len(keep) - 1 if cells.is_cut else None
        texts = (column.take(odd).fill_null("").to_pylist() for column in columns if len(odd))
        for at, *row in zip(odd, *texts, strict=True):
            keep[at] = self._is_data(cells.lines[at], row[: cells.counts[at]], at == unended)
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
        row = row if any(row[self.width :]) else row[: self.width]
        if not any(row) or (is_comment(row) and (len(row) != self.width or (row[1:] and not any(row[1:])))):
            return False
        is_summary = re.match(_NOT_DATA, next(filter(None, row))) and not any(map(is_time, row))
        is_header = [cell.lstrip("\ufeff") for cell in row] == self.layout.header
        if is_header or (is_summary and self.request.feed):
            fault = "other"
        elif (definition := self.layout.definition) not in (None, row[0]):
            if self.request.name != definition:
                raise several_definitions([str(definition), row[0]], self.source)
            return False
        elif len(row) < self.width:
            fault = "cut" if is_unended and not self.faults["short"] else "short"
        elif len(row) > self.width:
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
