"""Excel workbooks. Cells become text, so that a sheet is read by the same rules as a CSV file."""

from __future__ import annotations

import datetime as dt
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

from ...schema.origin import Origin
from .layout import SAMPLE_ROWS, CellGrid, Cells, Numbered, is_time, usual_names, width_of
from .table import Content, Request, Table, check_unpacked, check_width, choose_layer


def read_excel(source: Content, request: Request) -> Iterator[Table]:
    import openpyxl

    path = source.path
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(entry.file_size for entry in archive.infolist()), path)
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and saving.
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            fits = {sheet.title: _fit(sheet, path.name) for sheet in book.worksheets}
            likely = [title for title, fit in fits.items() if fit == max(fits.values())]
            title = choose_layer(list(fits), request.layer, path.name, "sheet", likely)
            rows = list(_rows(book[title], path.name))
    width = max((len(row) for _, row in rows[:SAMPLE_ROWS]), default=0)
    rows = [(line, [*row, *[""] * (width - len(row))]) for line, row in rows]
    grid = CellGrid(rows[:SAMPLE_ROWS], request, Origin([path.name], "row"), "Excel")
    table = grid.table(Cells.of_rows(rows[grid.start :], grid.width))
    grid.finish()
    yield replace(table, layer=title if len(fits) > 1 else None)


def _fit(sheet: Any, source: str) -> tuple[bool, ...]:
    """How much a sheet looks like the data, and not like notes on it."""
    head = [row for _, row in islice(_rows(sheet, source), 50)]
    is_table = sum(sum(map(bool, row)) > 1 for row in head) > 1
    is_named = any(usual_names(row) > 1 for row in head)
    is_timed = any(is_time(cell) for row in head for cell in row)
    return bool(head), sheet.sheet_state == "visible", is_named, is_table, is_named and is_timed


def _rows(sheet: Any, source: str) -> Iterator[Numbered]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would cut the sheet short.
    for line, cells in enumerate(sheet.iter_rows(), 1):
        row = [_text(cell) for cell in cells]
        if width := width_of(row):
            check_width(width, source)
            yield line, row[:width]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):  # Shown as 007.
        return str(value).zfill(len(cell.number_format))
    return str(value)
