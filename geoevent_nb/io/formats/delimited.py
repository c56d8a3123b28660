"""CSV and its kin. Arrow parses each regular block; the csv module takes a block with anything odd in it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...geometry.threads import on_two_threads
from ...model.errors import InputError
from ...schema.cells import bytes_of, in_one_piece, without_empties
from ...schema.origin import Origin
from .csvt import declared_text
from .grid import CellGrid, Numbered
from .layout import SAMPLE_ROWS, is_datum, usual_names
from .log_lines import refuse_other_logs
from .table import Content, Request, Table, check_width

MAX_LINE = 64 * 2**20
_BLOCK = 4 * 2**20
# As write_feed starts a file. Its values have no padding, so their spaces, line ends and "" are their own.
_OUR_HEADER = re.compile(rb"\xef\xbb\xbf[^\n]*[,\t]received_time\r\n")
_SEPARATORS = ("\t", ";", "|", ",")  # The comma is last, since it also turns up inside values.


def read_delimited(source: Content, request: Request) -> Iterator[Table]:
    """The rows as text, a few megabytes at a time."""
    if request.columns is None:
        refuse_other_logs(source.lines, source.name)
    if "\0" in "".join(source.lines[:1]):
        raise InputError(
            f"{source.name} is not {source.encoding.upper()} text. Pass its encoding, such as encoding='utf-16' for "
            "Excel's Unicode text, or encoding='utf-16-le' if that has no byte-order mark."
        )
    verbatim = _OUR_HEADER.match(source.head) is not None
    reader = DelimitedLines(request, source.name, verbatim=verbatim)
    with source.open_text(newline="\n" if verbatim else None) as stream:
        # Some loggers pad their values with NUL.
        for table in reader.tables(
            text if verbatim else text.replace("\0", "") for text in _blocks(stream, source.name)
        ):
            yield (
                table
                if source.body
                else replace(table, declared_text=declared_text(source.path, table.columns))
            )
    reader.grid.finish()


class DelimitedLines:
    """Delimited text that comes in pieces. The first shows the separator and the header, and the rest follow it."""

    grid: CellGrid  # Once there has been a piece.

    def __init__(
        self, request: Request, source: str, separator: str | None = None, *, verbatim: bool = False
    ) -> None:
        self._request, self._source, self.separator, self._verbatim = request, source, separator, verbatim
        self._splitter: _Splitter | None = None
        self._cells = 0  # In most lines, with any empty ones at the end.

    def read(self, lines: Sequence[str]) -> Table:
        """Whole lines, numbered from 1 in each call. The table's origin says which made rows."""
        text = "".join(line.rstrip("\r\n").replace("\n", " ") + "\n" for line in lines)
        (table,) = self.tables(iter([text]), line_by_line=True)
        self.grid.faults.clear()  # A live source accounts for its lines itself, and never finishes.
        return table

    def tables(self, blocks: Iterator[str], *, line_by_line: bool = False) -> Iterator[Table]:
        """A table for each run of whole records. With `line_by_line`, no value runs on to the next line."""
        line, splitter = 1, self._splitter
        if splitter is None:
            splitter, line, block = self._lay_out(next(blocks, ""), line_by_line)
            blocks = chain([block], blocks)
        while pair := list(islice(blocks, 2)):
            parsed = on_two_threads(lambda text: splitter.columns(text, self._cells, self.grid.width), pair)
            for text, columns in zip(pair, parsed, strict=True):
                ends = text.count("\n") if columns is None or '"' in text else len(columns[0])
                lines = np.arange(line, line + ends + ('"' in text and text[-1] != "\n"), dtype=np.int64)
                if (
                    columns and len(columns[0]) < len(lines) and self._verbatim
                ):  # Only Arrow tells "" from null.
                    lines = np.array([number for number, _ in splitter.rows(text, line)], np.int64)
                if columns and len(columns[0]) == len(lines):
                    table = self.grid.from_columns(columns, lines)
                else:
                    table = self.grid.from_rows(splitter.rows(text, line), unended=line + ends)
                yield replace(table, separator=self.separator)
                line += ends

    def _lay_out(self, block: str, line_by_line: bool) -> tuple[_Splitter, int, str]:
        """How to split the text, the number of the first line of data, and the text from there on."""
        declared = re.match(r'(?i)"?sep=(.)"?\s*?\n', block)  # Excel's hint
        block = "\n" + block[declared.end() :] if declared else block
        separator = self.separator or (declared[1] if declared else _separator(block))
        splitter = _Splitter(separator, self._source, self._verbatim, line_by_line)
        head = list(islice(splitter.rows(block, 1), SAMPLE_ROWS + 1))
        self.grid = CellGrid(head[:SAMPLE_ROWS], self._request, Origin([self._source], "line"), "CSV")
        self.separator, self._splitter = separator, splitter
        if not (body := head[self.grid.start :]):
            return splitter, 1, ""
        self._cells = Counter(len(row) for _, row in body).most_common(1)[0][0]
        return splitter, body[0][0], block.split("\n", body[0][0] - 1)[-1]


def split_cells(stream: TextIO, separator: str, source: str) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
    """Runs of rows whose meaning is known already: their line numbers, and their columns, null where empty."""
    line, splitter = 1, _Splitter(separator, source)
    for text in _blocks(stream, source):
        width, ends = len(next(splitter.rows(text, line))[1]), text.count("\n")
        lines = np.arange(line, line + ends + (text[-1] != "\n"), dtype=np.int64)
        if not (columns := splitter.columns(text, width, width)) or len(columns[0]) < len(lines):
            numbers, rows = zip(*splitter.rows(text, line), strict=True)
            check_width(max(map(len, rows)), source)
            lines = np.array(numbers, np.int64)
            columns = [without_empties(pa.array(cells, pa.string())) for cells in zip_longest(*rows)]
        yield lines, columns
        line += ends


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
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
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


@dataclass(frozen=True)
class _Splitter:
    """Splits a block of whole records: into columns if it is regular, and else into rows."""

    separator: str
    source: str
    verbatim: bool = False
    line_by_line: bool = False

    def columns(self, block: str, cells: int, width: int) -> list[pa.Array] | None:
        """The first `width` columns, if every record has `cells` values and any more than that are empty."""
        has_quotes = '"' in block
        is_odd = has_quotes and (
            block.count('"') % 2 or (f'{self.separator} "' in block and not self.verbatim)
        )
        if not 0 < width <= cells or self.separator == " " or is_odd:
            return None
        names, data = list(map(str, range(cells))), block.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=has_quotes, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=not self.verbatim,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [
            in_one_piece(each) if self.verbatim else _trimmed(in_one_piece(each)) for each in table.columns
        ]
        return columns[:width] if all(extra.null_count == len(extra) for extra in columns[width:]) else None

    def rows(self, block: str, line: int) -> Iterator[Numbered]:
        """Each record with the number of its line, counted from `line`."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        lines, taken = (each[0] for each in re.finditer(r"[^\n]+\n?|\n", block)), list[str]()

        def record(first: str) -> Iterator[str]:
            # Only a value whose quote never closes makes the reader ask for more than there is.
            for each in [first] if self.line_by_line else chain([first], lines, [""]):
                taken.append(each)
                yield each

        for first in lines:
            row = next(
                csv.reader(record(first), delimiter=self.separator, skipinitialspace=not self.verbatim)
            )
            if len(taken) > 1:
                self._refuse_stray_quotes(row, taken, line)
            yield line, row if self.verbatim else [cell.strip() for cell in row]
            line += len(taken)
            taken.clear()

    def _refuse_stray_quotes(self, row: list[str], lines: list[str], first: int) -> None:
        """One would swallow the lines after it without a word, and two the rows between them."""
        try:
            next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise InputError(
                f"A quote opens on line {first} of {self.source} and does not close at the end of a value. "
                'The file may be cut off; if not, write a quote inside a value as "".'
            ) from None
        # Real text is seldom shaped like its table, though an address of two or three lines may be by chance.
        shaped = sum(line.count(self.separator) >= len(row) - 1 for line in lines)
        shapes = {tuple(map(is_datum, line.strip().split(self.separator))) for line in lines[:4]}
        are_alike = all(map(any, shapes)) and (len(lines) > 3 or len(shapes) == 1)
        if len(row) > 1 and shaped >= 0.9 * len(lines) and are_alike:
            raise InputError(
                f"A quote opens on line {first} of {self.source} and closes on line {first + len(lines) - 1}, which "
                'makes one value of lines that look like rows. Take the two quotes out, or write each as "" inside a '
                "quoted value."
            )


def _trimmed(column: pa.Array) -> pa.Array:
    # Searching the bytes is far quicker than trimming, and most columns have no padding.
    data, offsets = bytes_of(column)
    signed = data.view(np.int8)  # What is not ASCII is below zero.
    if signed.min(initial=127) <= ord(" "):
        edges = np.minimum(signed.take(offsets[:-1], mode="clip"), signed.take(offsets[1:] - 1, mode="clip"))
        if edges.min() <= ord(" "):
            return without_empties(pc.utf8_trim_whitespace(column))
    return column
