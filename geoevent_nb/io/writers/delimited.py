"""CSV that a spreadsheet opens without running any of it, and that reads back as it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from geopandas.array import GeometryDtype

from ...model.fields import TEXT
from ..formats.delimited import write_csvt
from .text import arrow_text, as_text, in_slices, joined, with_a_point, wrapped, write_text

# A spreadsheet runs text that starts like this, unless it is a plain number. Apostrophes already there count,
# so that reading takes off exactly the one that writing adds.
_FORMULA_START = r"^'*[-=+@\t\r]"
_PLAIN_NUMBER = r"-\d+(\.\d+)?"
# A spreadsheet may split on another separator than the file's, so each of them needs quotes.
# Empty text gets them to tell it from a null.
_NEEDS_QUOTES = r'[",;|\t\r\n]| [-=+@]\D|^$'


def write_csv(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    separator, first = "\t" if path.suffix.lower() == ".tsv" else ",", next(parts)
    with path.open("wb") as file:
        file.write("\ufeff".encode())  # The mark makes Excel read UTF-8.
        write_lines(
            file, [guarded(pd.Series([name], dtype=TEXT)) for name in first.columns], separator, "\r\n"
        )
        for rows in in_slices(chain([first], parts)):
            write_lines(file, [cells_of(column) for _, column in rows.items()], separator, "\r\n")
    write_csvt(first, path)


def write_lines(file: IO[bytes], columns: Sequence[pd.Series], separator: str, line_end: str) -> None:
    """Write columns of numbers, Booleans and text as UTF-8, with quotes where they are needed."""
    pieces = [piece for column in columns for piece in (separator, _spelled(column).fill_null(""))]
    write_text(file, joined(*pieces[1:], line_end))


def cells_of(column: pd.Series) -> pd.Series:
    """Numbers and Booleans as they are, and all else as text that no spreadsheet runs."""
    if column.dtype.kind in "iufb":
        return column
    is_harmless = column.dtype.kind == "M" or isinstance(column.dtype, GeometryDtype)
    return as_text(column) if is_harmless else guarded(as_text(column))


def guarded(text: pd.Series) -> pd.Series:
    """The text, with an apostrophe before whatever a spreadsheet would take for a formula."""
    if not text.str.contains(_FORMULA_START, na=False).any():
        return text
    is_number = text.str.fullmatch(_PLAIN_NUMBER, na=False)
    return text.where(is_number, text.str.replace(f"({_FORMULA_START})", r"'\1", regex=True))


def _spelled(column: pd.Series) -> pa.Array:
    text = arrow_text(column)
    if column.dtype.kind in "iuf":
        return with_a_point(text) if column.dtype.kind == "f" else text
    if column.dtype.kind == "b":
        return pc.ascii_capitalize(text)
    needs_quotes = pc.match_substring_regex(text, _NEEDS_QUOTES)
    return (
        wrapped(pc.replace_substring(text, '"', '""'), needs_quotes, '"', '"')
        if needs_quotes.true_count
        else text
    )
