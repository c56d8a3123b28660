"""A quick way to parse the numbers and times that programs write. For anything unusual it gives up."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schema.cells import bytes_of, without_empties
from ...schema.time_text import fits_nanoseconds

_COMMA, _MINUS, _POINT, _ZERO, _NINE = b",-.09"
_SHORTEST_TIME = len("2024-05-23T08:00")
_EXACT_DIGITS = 15


def timestamp_type(kind: str) -> pa.DataType:
    return pa.timestamp("ns", "UTC" if kind == "zoned" else None)


def parse_plain(text: pa.Array, kind: str) -> pa.Array | None:
    """The values as one of `TextColumn`'s kinds, with a null for an empty one. None unless they surely all fit."""
    try:
        if kind in ("zoned", "local"):
            return _times(text, kind)
        return _numbers(text, kind) if kind in ("whole", "plain", "comma") else None
    except pa.ArrowInvalid:
        return None


def _times(text: pa.Array, kind: str) -> pa.Array | None:
    filled = without_empties(text)
    if (pc.min(pc.binary_length(filled)).as_py() or 0) < _SHORTEST_TIME:
        return None
    return filled.cast(timestamp_type(kind)) if fits_nanoseconds(filled) else None


def _numbers(text: pa.Array, kind: str) -> pa.Array | None:
    data, offsets = bytes_of(text)
    if not len(data) or data.max() > _NINE or data.min() < (_COMMA if kind == "comma" else _MINUS):
        return None
    lengths = np.diff(offsets)
    if kind == "comma":
        if (data == _POINT).any():
            return None
        data = data + (data == _COMMA).view(np.uint8) * np.uint8(_POINT - _COMMA)
        text = pa.Array.from_buffers(text.type, len(text), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    # A long whole number is a code, which a float would change.
    if lengths.max() > _EXACT_DIGITS and np.count_nonzero(data == _POINT) < np.count_nonzero(lengths):
        return None
    # So is one with a leading zero. Only a zero alone, or one before the point, is a number's.
    starts, ends = offsets[:-1], offsets[1:]
    digits = starts + (data.take(starts, mode="clip") == _MINUS)
    zeros = np.flatnonzero((data.take(digits, mode="clip") == _ZERO) & (lengths > 1))
    after = digits[zeros] + 1
    if not ((after < ends[zeros]) & (data.take(after, mode="clip") == _POINT)).all():
        return None
    return without_empties(text).cast(pa.int64() if kind == "whole" else pa.float64())
