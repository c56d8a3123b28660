"""CSV that a spreadsheet opens without running any of it, and that reads back as it was."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.fields import TEXT
from ..formats.csvt import write_csvt
from .text import as_text

# A spreadsheet runs text that starts like this, unless it is a plain number. Apostrophes already there count,
# so that reading takes off exactly the one that writing adds.
_FORMULA = r"^('*[-=+@\t\r])"
_PLAIN_NUMBER = r"-\d+(\.\d+)?"
# A spreadsheet may split on another separator than the file's, so each of them needs quotes.
_NEEDS_QUOTES = r'[",;|\t\r\n]| [-=+@]\D'
_ROWS_AT_ONCE = 65_536


def write_csv(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    header = [guarded(pd.Series([name], dtype=TEXT)) for name in feed.columns]
    with path.open("wb") as file:
        file.write("\ufeff".encode())  # The mark makes Excel read UTF-8.
        for columns in (header, [cells_of(column) for _, column in feed.items()]):
            write_lines(file, columns, separator, "\r\n")
    write_csvt(feed, path)


def write_lines(file: IO[bytes], columns: Sequence[pd.Series], separator: str, line_end: str) -> None:
    """Write columns of numbers, Booleans and text as UTF-8, with quotes where they are needed."""
    between, end, nothing = (pa.scalar(text, pa.large_string()) for text in (separator, line_end, ""))
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        cells = [
            _spelled(column.iloc[start : start + _ROWS_AT_ONCE]).fill_null(nothing) for column in columns
        ]
        lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, between), end, nothing)
        file.write("".join(lines.to_pylist()).encode())


def cells_of(column: pd.Series) -> pd.Series:
    """Numbers and Booleans as they are, and all else as text that no spreadsheet runs."""
    return column if column.dtype.kind in "iufb" else guarded(as_text(column))


def guarded(text: pd.Series) -> pd.Series:
    """The text, with an apostrophe before whatever a spreadsheet would take for a formula."""
    is_number = text.str.fullmatch(_PLAIN_NUMBER, na=False)
    return text.where(is_number, text.str.replace(_FORMULA, r"'\1", regex=True))


def _spelled(column: pd.Series) -> pa.Array:
    values = pa.array(column, from_pandas=True)
    text = (values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values).cast(
        pa.large_string()
    )
    if column.dtype.kind == "b":
        return pc.ascii_capitalize(text)
    if column.dtype.kind == "f":  # Or 3.0 would read back as a whole number.
        return _changed(text, pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), "", ".0")
    if column.dtype.kind in "iu":
        return text
    return _changed(
        pc.replace_substring(text, '"', '""'), pc.match_substring_regex(text, _NEEDS_QUOTES), '"', '"'
    )


def _changed(text: pa.Array, chosen: pa.Array, before: str, after: str) -> pa.Array:
    """The text, with `before` and `after` around the chosen values."""
    chosen = chosen.fill_null(False)
    first, last, nothing = (pa.scalar(each, text.type) for each in (before, after, ""))
    return pc.replace_with_mask(
        text, chosen, pc.binary_join_element_wise(first, text.filter(chosen), last, nothing)
    )
