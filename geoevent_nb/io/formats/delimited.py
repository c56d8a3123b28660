"""CSV and its kin. Arrow splits each regular block; the csv module takes a block with anything odd in it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ...geometry.threads import on_two_threads
from ...model.errors import InputError
from ...schema.cells import bytes_of, in_one_piece, without_empties
from ...schema.origin import Origin
from .layout import SAMPLE_ROWS, CellGrid, Cells, Numbered, is_datum, usual_names
from .log_lines import refuse_other_logs
from .table import MAX_COLUMNS, MAX_LINE, Block, Content, Request, Table

# As write_feed starts a file. Its values have no padding, so their spaces, line ends and "" are their own.
_OUR_HEADER = re.compile(rb"\xef\xbb\xbf[^\n]*[,\t]received_time\r\n")
_SEPARATORS = ("\t", ";", "|", ",")  # The comma is last, since it also turns up inside values.
_CSVT = {"b": "Integer(Boolean)", "i": "Integer64", "u": "Integer64", "f": "Real", "M": "DateTime"}


def read_delimited(source: Content, request: Request) -> Iterator[Table]:
    """The rows as text, a few megabytes at a time."""
    refuse_other_logs(() if request.columns else source.lines, source.name)
    if "\0" in "".join(source.lines[:1]):
        raise UnicodeDecodeError(source.encoding, source.head, 0, 0, "NUL in the first line")
    reader = DelimitedLines(request, source.name, verbatim=bool(_OUR_HEADER.match(source.head)))
    with closing(source.blocks()) as blocks:
        for table in reader.tables(blocks):
            yield replace(table, declared_text=() if source.body else _declared_text(source.path, table))
    reader.grid.finish()


def csvt_suffix(path: Path) -> str:
    """That of the file with `path`'s types. `a.tsv` gets its own, since `a.csvt` is that of `a.csv`."""
    return ".csvt" if path.suffix.lower() == ".csv" else f"{path.suffix}.csvt"


def write_csvt(feed: pd.DataFrame, path: Path) -> None:
    """Write the types of the CSV file at `path`."""
    types = ["WKT" if each.name == "geometry" else _CSVT.get(each.kind, "String") for each in feed.dtypes]
    line = ",".join(f'"{kind}"' for kind in types)
    path.with_suffix(csvt_suffix(path)).write_bytes(f"{line}\r\n".encode())


def _declared_text(path: Path, table: Table) -> list[str]:
    """The columns that are text by the `.csvt` beside a file: one line of types, as GDAL and QGIS write it."""
    beside = path.resolve().with_suffix(csvt_suffix(path.resolve()))  # Through a link, as it was written.
    lines = Content(beside).lines if beside.is_file() else []
    are_text = [kind.strip().lower().startswith("string") for kind in next(csv.reader(lines), [])]
    # Types for other columns are out of date. GDAL calls every column a String when it knows no types.
    is_usable = len(are_text) == len(table.columns) and not all(are_text)
    return [name for name, is_text in zip(table.columns, are_text, strict=False) if is_text and is_usable]


class DelimitedLines:
    """Delimited text that comes in pieces. The first shows the separator and the header, and the rest follow it."""

    grid: CellGrid  # Once there has been a piece.

    def __init__(
        self, request: Request, source: str, separator: str | None = None, verbatim: bool = False
    ) -> None:
        self._request, self.separator = request, separator
        self._splitter, self._is_laid_out = Splitter(separator or ",", source, verbatim), False

    def read(self, lines: Sequence[str]) -> Table:
        """Whole lines, numbered from 1 in each call. The table's origin says which made rows."""
        self._splitter = replace(self._splitter, line_by_line=True)
        text = "".join(line.rstrip("\r\n").replace("\n", " ").replace("\r", " ") + "\n" for line in lines)
        (table,) = self.tables(iter([Block(1, text.encode())]))
        self.grid.faults.clear()  # A live source accounts for its lines itself, and never finishes.
        return table

    def tables(self, blocks: Iterator[Block]) -> Iterator[Table]:
        """A table for each block."""
        if not self._is_laid_out:
            blocks = chain([self._lay_out(next(blocks, Block(1, b"")))], blocks)
        for cells in self._splitter.cells(blocks, self.grid.width):
            yield replace(self.grid.table(cells), separator=self.separator)

    def _lay_out(self, block: Block) -> Block:
        """Find the separator and the header. Returns the block from its first line of data on."""
        declared = re.match(rb'(?i)"?sep=(.)"?\s*?\n', block.text)  # Excel's hint
        block = block.from_line(2) if declared else block
        separator = self.separator or (declared[1].decode() if declared else _separator(block))
        splitter = replace(self._splitter, separator=separator)
        head = list(islice(splitter.rows(block), SAMPLE_ROWS + 1))
        self.grid = CellGrid(head[:SAMPLE_ROWS], self._request, Origin([splitter.source], "line"), "CSV")
        self.separator, self._splitter, self._is_laid_out = separator, splitter, True
        return block.from_line(head[self.grid.start][0]) if self.grid.start < len(head) else Block(1, b"")


def _separator(block: Block) -> str:
    """The one that gives most rows the same number of cells."""
    lines = [line.decode() for line in islice(block.lines(), SAMPLE_ROWS) if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines

    def agreement(separator: str) -> int:
        widths = Counter(map(len, _parsed(lines, separator)))
        return max((rows for width, rows in widths.items() if width > 1), default=0)

    scores = {each: agreement(each) for each in _SEPARATORS if each in "".join(lines)}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if lines and usual_names(lines[0].split()) > 1 else ","


def _parsed(lines: Iterable[str], separator: str, trim: bool = True, strict: bool = False) -> Iterator[Any]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    return csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=strict)


@dataclass(frozen=True)
class Splitter:
    """Splits blocks of whole records into cells. With `line_by_line`, no value runs on to the next line."""

    separator: str
    source: str
    verbatim: bool = False
    line_by_line: bool = False

    def cells(self, blocks: Iterator[Block], width: int = MAX_COLUMNS) -> Iterator[Cells]:
        """Those of each block. Any after the first `width` of a row may be joined into one."""
        while pair := list(islice(blocks, 2)):
            yield from on_two_threads(lambda each: self._regular(each) or self._irregular(each, width), pair)

    def rows(self, block: Block) -> Iterator[Numbered]:
        """Each record, with the number of its first line."""
        number, taken, trim = block.first, list[str](), not self.verbatim

        def lines() -> Iterator[str]:
            for line in map(bytes.decode, block.lines()):
                # Some loggers pad their values with NUL.
                taken.append(line.rstrip("\r\n").replace("\0", "") + "\n" if trim else line)
                yield taken[-1]
            taken.append("")  # Only a value whose quote never closes makes the reader ask for more.

        alone = (next(_parsed([line], self.separator)) for line in lines())
        for row in alone if self.line_by_line else _parsed(lines(), self.separator, trim):
            if len(taken) > 1:
                self._refuse_stray_quotes(row, taken, number)
            yield number, [cell.strip() for cell in row] if trim else row
            number += len(taken)
            taken.clear()

    def _irregular(self, block: Block, width: int) -> Cells:
        return Cells.of_rows(list(self.rows(block)), width, is_cut=not block.text.endswith(b"\n"))

    def _regular(self, block: Block) -> Cells | None:
        """By Arrow, if every record has as many values as the first."""
        quotes, has_padded_quote = block.count('"'), not self.verbatim and f'{self.separator} "'.encode()
        is_odd = quotes and (quotes % 2 or (has_padded_quote and has_padded_quote in block.text))
        if is_odd or self.separator == " " or not block.text or (b"\0" in block.text and not self.verbatim):
            return None
        names = [str(at) for at, _ in enumerate(next(self.rows(block))[1] or [""])]
        reading = arrow_csv.ReadOptions(use_threads=False, block_size=len(block.text) + 1, column_names=names)
        parsing = arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False)
        converting = arrow_csv.ConvertOptions(null_values=[""], strings_can_be_null=True)
        converting.column_types = dict.fromkeys(names, pa.string())
        converting.check_utf8 = not block.text.isascii()
        parsing.newlines_in_values, converting.quoted_strings_can_be_null = quotes > 0, not self.verbatim
        try:
            table = arrow_csv.read_csv(pa.py_buffer(block.text), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None
        count = block.count("\n") + (not block.text.endswith(b"\n")) if quotes else len(table)
        lines = block.first + np.arange(count, dtype=np.int64)
        if len(table) != len(lines) and self.verbatim:  # Only Arrow tells "" from a null.
            lines = np.array([number for number, _ in self.rows(block)], np.int64)
        columns = [each if self.verbatim else _trimmed(each) for each in map(in_one_piece, table.columns)]
        return Cells(lines, np.full(len(lines), len(names)), columns) if len(table) == len(lines) else None

    def _refuse_stray_quotes(self, row: list[str], lines: list[str], first: int) -> None:
        """One would swallow the lines after it without a word, and two the rows between them."""
        try:
            next(_parsed(lines, self.separator, strict=True))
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
                f"A quote opens on line {first} of {self.source} and closes on line {first + len(lines) - 1}, around "
                'lines that look like rows. Take the two quotes out, or write each as "" inside a quoted value.'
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
