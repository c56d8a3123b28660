"""CSV and its kin. Arrow parses each regular block; the csv module takes a block with anything odd in it."""

from __future__ import annotations

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...model.errors import InputError
from ...schema.cells import bytes_of, in_one_piece
from ...schema.origin import Origin
from .csvt import declared_text
from .grid import CellGrid, Numbered
from .layout import SAMPLE_ROWS, is_datum, usual_names
from .log_lines import refuse_other_logs
from .table import Content, Request, Table, check_width

MAX_LINE = 64 * 2**20
_BLOCK = 4 * 2**20
_THREADS = 2
# As write_feed starts a file. Its values have no padding, so their spaces and line ends are their own.
_OUR_HEADER = re.compile(rb"\xef\xbb\xbf[^\n]*[,\t]received_time\r\n")
_SEPARATORS = ("\t", ";", "|", ",")  # The comma is last, since it also turns up inside values.


def read_delimited(source: Content, request: Request) -> Iterator[Table]:
    """The rows as text, a few megabytes at a time."""
    if request.columns is None:
        refuse_other_logs(source.lines, source.name)
    verbatim = _OUR_HEADER.match(source.head) is not None
    reader = DelimitedLines(request, source.name, verbatim=verbatim)
    with source.open_text(newline="\n" if verbatim else None) as stream:
        for table in reader.tables(_without_padding(_blocks(stream, source.name), source)):
            declared = () if source.body is not None else declared_text(source.path, table.rows.column_names)
            yield replace(table, declared_text=declared)
    reader.grid.finish()


def _without_padding(blocks: Iterator[str], source: Content) -> Iterator[str]:
    """Some loggers pad their values with NUL. UTF-16 would have it in the header too."""
    block = next(blocks, "")
    if "\0" in block[:1000] and re.match(r"[ -~]{20,}\n", block):
        return (each.replace("\0", "") for each in chain([block], blocks))
    if block.count("\0", 0, 1000) > 10:
        raise InputError(
            f"{source.name} is not {source.encoding} text. If it is UTF-16, pass encoding='utf-16-le'."
        )
    return chain([block], blocks)


class DelimitedLines:
    """Delimited text that comes in pieces. The first shows the separator and the header, and the rest follow it."""

    def __init__(
        self, request: Request, source: str, separator: str | None = None, *, verbatim: bool = False
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        self._request, self._source, self._verbatim = request, source, verbatim
        self.separator = separator
        self._grid: CellGrid | None = None
        self._cells = 0  # In most lines, with any empty ones at the end.

    @property
    def grid(self) -> CellGrid:
        assert self._grid is not None
        return self._grid

    def read(self, lines: Sequence[str]) -> Table:
        """Whole lines, numbered from 1 in each call. The table's origin says which made rows."""
        text = "".join(line.rstrip("\r\n").replace("\n", " ") + "\n" for line in lines)
        (table,) = self.tables([text], line_by_line=True)
        self.grid.forget_faults()
        return table

    def tables(self, blocks: Iterable[str], *, line_by_line: bool = False) -> Iterator[Table]:
        """A table for each run of whole records. With `line_by_line`, no value runs on to the next line."""
        blocks, line = iter(blocks), 1
        if self._grid is None:
            line, block = self._lay_out(next(blocks), line_by_line)
            blocks = chain([block], blocks)
        layout = self.separator, self._cells, self.grid.width, self._verbatim
        parsed = (
            ((text, _regular(text, *layout)) for text in blocks)
            if line_by_line
            else _parsed_ahead(blocks, *layout)
        )
        for text, columns in parsed:
            if columns is None:
                rows = self._records(text, line, line_by_line)
                yield self.grid.from_rows(rows, cut_off=not text.endswith("\n"))
                line += text.count("\n")
            else:
                yield self.grid.from_columns(columns, np.arange(line, line + len(columns[0]), dtype=np.int64))
                line += len(columns[0])

    def _lay_out(self, block: str, line_by_line: bool) -> tuple[int, str]:
        """The number of the first line of data, and the text from there on."""
        declared = re.match(r'(?i)"?sep=(.)"?\s*?\n', block)  # Excel's hint
        block = "\n" + block[declared.end() :] if declared else block
        separator = self.separator
        self.separator = separator or (declared[1] if declared else _separator(block))
        try:
            head = list(islice(self._records(block, 1, line_by_line), SAMPLE_ROWS + 1))
            grid = CellGrid(
                head[:SAMPLE_ROWS], self._request, Origin([self._source], "line"), "CSV", self.separator
            )
        except InputError:
            self.separator = separator
            raise
        self._grid = grid
        if grid.start >= len(head):
            return 1, ""
        self._cells = Counter(len(row) for _, row in head[grid.start :]).most_common(1)[0][0]
        return head[grid.start][0], block.split("\n", head[grid.start][0] - 1)[-1]

    def _records(self, block: str, first_line: int, line_by_line: bool) -> Iterator[Numbered]:
        separator = self.separator or ","
        if not line_by_line:
            return _records(block, separator, first_line, self._source, self._verbatim)
        rows = (
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            for line in block.split("\n")[:-1]
        )
        return enumerate(([cell.strip() for cell in row] for row in rows), first_line)


def split_cells(stream: TextIO, separator: str, source: str) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
    """Runs of rows whose meaning is known already: their line numbers, and their columns, padded with empty cells."""
    line = 1
    for block in _blocks(stream, source):
        width = len(next(_records(block, separator, line, source, False))[1])
        if width and (columns := _regular(block, separator, width, width, False)):
            yield np.arange(line, line + len(columns[0]), dtype=np.int64), columns
        else:
            lines, rows = zip(*_records(block, separator, line, source, False), strict=True)
            check_width(max(map(len, rows)), source)
            yield (
                np.array(lines, np.int64),
                [pa.array(cells, pa.string()) for cells in zip_longest(*rows, fillvalue="")],
            )
        line += block.count("\n")


def _parsed_ahead(blocks: Iterable[str], *layout: Any) -> Iterator[tuple[str, list[pa.Array] | None]]:
    """Each block with what `_regular` makes of it. Arrow parses the next ones meanwhile, without Python's lock."""
    waiting: deque[tuple[str, Future[list[pa.Array] | None]]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for block in blocks:
            waiting.append((block, threads.submit(_regular, block, *layout)))
            if len(waiting) > _THREADS:
                text, columns = waiting.popleft()
                yield text, columns.result()
        yield from ((text, columns.result()) for text, columns in waiting)


def _blocks(stream: TextIO, source: str) -> Iterator[str]:
    """Runs of whole records."""
    while block := stream.read(_BLOCK):
        lines = [block, stream.readline(MAX_LINE)]
        if len(lines[1]) == MAX_LINE:
            raise InputError(
                f"{source} has a line of over {MAX_LINE // 2**20} MB, which is the limit for CSV."
            )
        # An odd number of quotes is a line break inside a value, or else a stray one, as in 12" pipe.
        quotes, extra = sum(text.count('"') for text in lines if '"' in text), 0
        while quotes % 2 and extra < _BLOCK and (line := stream.readline(MAX_LINE)):
            lines.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
        yield "".join(lines)


def _separator(block: str) -> str:
    """The one that gives most rows the same number of cells."""
    head = block.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    lines = [line.replace("\r", "") + "\n" for line in head if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        return max((rows for width, rows in widths.items() if width > 1), default=0)

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    found = max(scores, key=scores.__getitem__)
    if scores[found]:
        return found
    return " " if lines and usual_names(lines[0].split()) > 1 else ","


def _regular(block: str, separator: Any, cells: int, width: int, verbatim: bool) -> list[pa.Array] | None:
    """The columns of a block in which every line is one record of `cells` values."""
    has_quotes = '"' in block
    has_odd_quotes = has_quotes and (block.count('"') % 2 or f'{separator} "' in block)
    if cells < width or separator == " " or has_odd_quotes:
        return None
    names = [str(at) for at in range(cells)]
    data = block.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and len(table) != block.count("\n") + (not block.endswith("\n")):
        return None
    columns = [in_one_piece(column) for column in table.columns]
    columns = columns if verbatim else [_trimmed(column) for column in columns]
    return (
        None if any(pc.max(pc.binary_length(extra)).as_py() for extra in columns[width:]) else columns[:width]
    )


def _trimmed(column: pa.Array) -> pa.Array:
    # Searching the bytes is far quicker than trimming, and most columns have no padding.
    data, offsets = bytes_of(column)
    signed = data.view(np.int8)  # What is not ASCII is below zero.
    if signed.min(initial=127) <= ord(" "):
        edges = np.minimum(signed.take(offsets[:-1], mode="clip"), signed.take(offsets[1:] - 1, mode="clip"))
        if edges.min() <= ord(" "):
            return pc.utf8_trim_whitespace(column)
    return column


def _records(block: str, separator: str, first_line: int, source: str, verbatim: bool) -> Iterator[Numbered]:
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in re.finditer(r"[^\n]+\n?|\n", block):
            taken.append(line[0])
            yield line[0]
        taken.append("")  # Only a value whose quote never closes makes the reader ask for more.

    line = first_line
    for row in csv.reader(lines(), delimiter=separator, skipinitialspace=not verbatim):
        if len(taken) > 1:
            # A stray quote would swallow the lines after it without a word.
            try:
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error:
                raise InputError(
                    f"A quote opens on line {line} of {source} and does not close at the end of a value. "
                    'The file may be cut off; if not, write a quote inside a value as "".'
                ) from None
            _refuse_swallowed_rows(row, taken, separator, line, source)
        yield line, row if verbatim else [cell.strip() for cell in row]
        line += len(taken)
        taken.clear()


def _refuse_swallowed_rows(row: list[str], lines: list[str], separator: str, first: int, source: str) -> None:
    """Two stray quotes make one value of the rows between them. Real text is seldom shaped like its table."""
    shaped = sum(line.count(separator) >= len(row) - 1 for line in lines)
    # A value of two or three lines, such as an address, may have as many commas by chance.
    shapes = {tuple(map(is_datum, line.strip().split(separator))) for line in lines[:4]}
    are_alike = all(map(any, shapes)) and (len(lines) > 3 or len(shapes) == 1)
    if len(row) > 1 and shaped >= 0.9 * len(lines) and are_alike:
        raise InputError(
            f"A quote opens on line {first} of {source} and closes on line {first + len(lines) - 1}, which makes one "
            'value of lines that look like rows. Take the two quotes out, or write each as "" inside a quoted value.'
        )
