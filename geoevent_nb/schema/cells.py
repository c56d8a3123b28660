"""Looking at a column's values as text or as numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# How exports spell a missing number or time. In a column of text these are words like any other.
BLANKS = ("", "na", "n/a", "nan", "nat", "null", "none", "nil", "-", "--", "?", "\\n", "<null>", "<na>")
NUMBER = r"[-+−]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def first_values(column: pd.Series, size: int = 50) -> list[Any]:
    """The first values that are not null."""
    head = np.asarray(column.array[:size], dtype=object)
    if len(column) > size and pd.isna(head).any():
        head = np.asarray(column.array[np.flatnonzero(column.notna())[:size]], dtype=object)
    return head[~pd.isna(head)].tolist()


def as_text(column: pd.Series) -> pa.Array:
    """The values as trimmed text, with a null for each of `BLANKS`."""
    if isinstance(column.dtype, pd.StringDtype):
        text = pa.array(column.array, pa.large_string())
        text = in_one_piece(text) if isinstance(text, pa.ChunkedArray) else text
    else:
        text = pa.array([str(value) for value in column], pa.large_string(), mask=column.isna().to_numpy())
    text = pc.utf8_trim_whitespace(text)
    if not len(text) or (pc.min(pc.binary_length(text)).as_py() or 0) > max(map(len, BLANKS)):
        return text
    return only(text, ~flags(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS, text.type))))


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    """Arrow's `combine_chunks` copies even a single chunk, and plain text overflows past 2 GB."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return (column.cast(pa.large_string()) if column.type == pa.string() else column).combine_chunks()


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which values match the whole pattern. A null does not."""
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def outlines(text: pa.Array) -> pa.DictionaryArray:
    """The values with 1 for each digit but 0. A million numbers have few outlines to try a pattern on."""
    return translated(text, b"23456789", b"11111111").dictionary_encode()


def translated(text: pa.Array, old: bytes, new: bytes) -> pa.Array:
    """The values with ASCII characters swapped one for one, many times faster than Arrow replaces them."""
    # A slice has the bytes of the whole array.
    *structure, data = (pa.concat_arrays([text]) if text.offset or len(text) < 100 else text).buffers()
    swapped = pa.py_buffer(bytes(data or b"").translate(bytes.maketrans(old, new)))
    return pa.Array.from_buffers(text.type, len(text), [*structure, swapped])


def bytes_of(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The values' bytes end to end, not copied, and where each starts and the last ends."""
    _, positions, data = text.buffers()
    width = np.int64 if text.type == pa.large_string() else np.int32
    offsets = np.frombuffer(positions, width) if len(text) else np.zeros(text.offset + 1, width)
    offsets = offsets[text.offset : text.offset + len(text) + 1]
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def without_empties(text: pa.Array) -> pa.Array:
    """The values with a null for each that is empty. The text is not copied."""
    offsets = bytes_of(text)[1]
    filled = offsets[1:] > offsets[:-1]
    filled &= flags(text.is_valid()) if text.null_count else True
    if filled.all():
        return text
    valid = pa.py_buffer(np.packbits(np.r_[np.zeros(text.offset, bool), filled], bitorder="little"))
    return pa.Array.from_buffers(text.type, len(text), [valid, *text.buffers()[1:]], offset=text.offset)


def flags(booleans: pa.Array) -> np.ndarray:
    return np.asarray(booleans.fill_null(False))


def only(text: pa.Array, keep: np.ndarray) -> pa.Array:
    """The values, with a null wherever `keep` is false."""
    # Not `pc.if_else`, which garbles sliced text before pyarrow 24.
    return text if keep.all() else text.take(pa.array(np.arange(len(text)), mask=~keep))


def selected(text: pa.Array, keep: np.ndarray) -> pa.Array:
    """The values where `keep` is true. pyarrow 16 takes no numpy mask."""
    return text if keep.all() else text.filter(pa.array(keep, pa.bool_()))


def floats(text: pa.Array) -> np.ndarray:
    """Text that matches `NUMBER` as floats, with NaN for a null."""
    return np.asarray(pc.replace_substring(text, "−", "-").cast(pa.float64()))


def too_many(faults: int, values: int) -> bool:
    """Whether bad values are more than slips, and so mean that the column is misunderstood."""
    return faults > 0 and (faults == values or faults > max(1, values // 20))
