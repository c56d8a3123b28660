"""The type of a column of text: one that every value fits, so that nothing is lost by it."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import warn
from ...model.fields import TEXT
from ...schema.cells import (
    BLANKS,
    bytes_of,
    flags,
    in_one_piece,
    matches,
    only,
    outlines,
    selected,
    too_many,
    translated,
    without_empties,
)
from ...schema.names import axis, is_identifier, shape_rank, time_rank, words
from ...schema.origin import Origin, quoted
from ...schema.time_text import fits_nanoseconds
from .grid import unguarded
from .table import Request

# The patterns are tried on outlines, so they can tell no digit but 0 from another. `_in_range` does the rest.
# No leading zero and no plus sign, which mark a code or a telephone number.
_WHOLE = r"0|-?[1-9]\d{0,17}|[1-9]\d{18}"
_SMALL = r"[-−]?(?:0|[1-9]\d{0,14})|\+\d{1,6}"
_EXPONENT = r"[eE][-+]?\d{1,3}"
_GAP = " \u00a0\u202f'\u2019"
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?"
_SHEET_ERRORS = r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
_COMMA, _MINUS, _POINT, _ZERO, _NINE = b",-.09"
_SHORTEST_TIME = len("2024-05-23T08:00")
_EXACT_DIGITS = 15


def _decimal(point: str, group: str) -> str:
    grouped = rf"|[-−]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{point}]\d+)?" if group else ""
    fraction = rf"[-+−]?(?:\d+[{point}]\d*|[{point}]\d+)"
    return rf"(?:{fraction}|{_SMALL})(?:{_EXPONENT})?|[-+]?(?i:inf|infinity){grouped}"


_PATTERNS = {
    "whole": _WHOLE,
    "whole.0": rf"(?:{_WHOLE})\.0",
    "plain": _decimal(".", ""),
    "point": _decimal(".", "," + _GAP),
    "comma": _decimal(",", "." + _GAP),
    "boolean": "(?i:true|false)",
    "zoned": _ISO + r"(?:Z|[-+]\d\d(?::?\d\d)?)",
    "local": _ISO,
}
_IMPLIED = {"whole": {"plain", "point", "comma"}, "plain": {"point"}}
_BLANK = "(?i:" + "|".join(map(re.escape, BLANKS)) + f")|{_SHEET_ERRORS}"
_FIRST_LOOK = 50
_LABELS = {"name", "label", "route", "line", "zip", "postcode", "title", "description", "note", "comment"}


Text: TypeAlias = pa.Array | pa.ChunkedArray


class TextColumn:
    """Sees a column's text, in any number of pieces, and then converts each piece to the same type.

    With `keep`, it holds on to what it parsed in a piece until it converts that piece.
    """

    def __init__(self, name: str, request: Request, *, keep: bool = False) -> None:
        self.name = name
        self.is_label = is_identifier(name) or name.casefold() in map(str.casefold, request.text_columns)
        # As an id, NA is a name and 12E3 is not 12000. As a geometry, 10,50 is a point.
        self.kinds = {"whole", "whole.0"} if self.is_label else set(_PATTERNS) - {"whole.0"}
        self.kinds -= {"comma", "point"} if shape_rank(name) else set()
        self.kinds -= set() if request.iso_times else {"zoned", "local"}
        self.has_nulls = self.has_values = self._has_errors = False
        self._parsed: dict[tuple[int, ...], tuple[pa.Array, str, pa.Array]] | None = {} if keep else None

    def hold_as_text(self) -> None:
        """The file says that this is text, so 1.10 is not 1.1 and NA is not null."""
        self.is_label, self.kinds = True, set()

    def forget_parsed(self) -> None:
        """Let go of the pieces that were seen and will not be converted."""
        if self._parsed:
            self._parsed.clear()

    def see(self, text: Text) -> None:
        for piece in _pieces(text):
            if not self.has_values and len(piece) > _FIRST_LOOK:
                self._narrow(piece[:_FIRST_LOOK])
            self.has_values = self.has_values or bool(pc.max(pc.binary_length(piece)).as_py())
            if self.kinds and not self._confirm(piece):
                self._narrow(piece)

    def _confirm(self, text: pa.Array) -> bool:
        """Whether all the values are plainly of the one kind that is left, or that implies the others."""
        kind = next((kind for kind in self.kinds if self.kinds <= {kind, *_IMPLIED.get(kind, ())}), "")
        values = _parse_plain(text, kind) if len(text) > _FIRST_LOOK else None
        if values is None:
            return False
        self.has_nulls |= values.null_count > 0
        if self._parsed is not None:
            self._parsed[_address(text)] = text, kind, values
        return True

    def _narrow(self, text: pa.Array) -> None:
        """Drop the kinds that some value does not fit."""
        drawn = outlines(text)
        blank = self._blank(drawn.dictionary)
        self.has_nulls |= bool(blank.any())
        self._has_errors |= bool((blank & flags(pc.starts_with(drawn.dictionary, "#"))).any())
        distinct = selected(drawn.dictionary, ~blank)
        values = selected(text, ~blank[np.asarray(drawn.indices)]) if blank.any() else text
        head, proven = distinct[:30].to_pylist(), set()
        for kind, pattern in _PATTERNS.items():
            if kind not in self.kinds or kind in proven:
                continue
            fits = all(re.fullmatch(pattern, value) for value in head) and matches(distinct, pattern).all()
            if fits and _in_range(values, kind):
                proven |= _IMPLIED.get(kind, set())
            else:
                self.kinds.discard(kind)

    def merge(self, other: TextColumn) -> None:
        self.kinds &= other.kinds
        self.has_nulls |= other.has_nulls
        self.has_values |= other.has_values
        self._has_errors |= other._has_errors

    def _blank(self, text: pa.Array) -> np.ndarray:
        return matches(text, "" if self.is_label else _BLANK)

    @property
    def decimal(self) -> str | None:
        """The decimal sign, if this column can only have one."""
        point, comma = not self.kinds.isdisjoint({"plain", "point"}), "comma" in self.kinds
        return None if point == comma else "." if point else ","

    def kind(self, decimal: str | None) -> str:
        """`decimal` settles 1,234 and 1.234. Without it, a point is a decimal point."""
        if not self.has_values:
            return "empty"
        order = ["whole", "whole.0", "boolean", "zoned", "local"]
        order += ["comma", "plain", "point"] if decimal == "," else ["plain", "point", "comma"]
        found = next((kind for kind in order if kind in self.kinds), "text")
        if found == "whole" and {"boolean", "local"} <= self.kinds:
            return "text"  # Nothing but words such as "None".
        return "either" if found == "point" and decimal is None and "comma" in self.kinds else found

    def convert(self, text: Text, decimal: str | None) -> Any:
        kind = self.kind(decimal)
        if kind == "empty":
            return pd.Series(np.full(len(text), None, object), dtype=object)
        if kind in ("text", "either"):
            return pd.array(
                without_empties(unguarded(in_one_piece(pa.chunked_array(_pieces(text))))), dtype=TEXT
            )
        values = pa.chunked_array([self._values(piece, kind) for piece in _pieces(text)])
        if kind in ("zoned", "local"):
            times = values.to_pandas().array
            return times.copy() if values.num_chunks == 1 else times
        if self.has_nulls and kind not in ("plain", "point", "comma"):
            return (pd.BooleanDtype() if kind == "boolean" else pd.Int64Dtype()).__from_arrow__(values)
        return np.concatenate([np.asarray(piece) for piece in values.chunks])

    def _values(self, text: pa.Array, kind: str) -> pa.Array:
        _, parsed_as, values = (self._parsed or {}).pop(_address(text), (None, None, None))
        if values is not None and parsed_as == kind:
            return values
        if self.has_nulls:
            drawn = outlines(text)
            text = only(text, ~self._blank(drawn.dictionary)[np.asarray(drawn.indices)])
        if kind in ("zoned", "local"):
            return text.cast(_timestamp_type(kind))
        if kind in ("plain", "point", "comma"):
            return _floats(text, kind)
        if kind == "boolean":
            return pc.equal(pc.ascii_lower(text), "true")
        return (text if kind == "whole" else pc.utf8_slice_codeunits(text, 0, -2)).cast(pa.int64())

    def report(self, text: Text, decimal: str | None, origin: Origin) -> None:
        """Warn of what `convert` makes null, or leaves as text against expectation."""
        kind = self.kind(decimal)
        if kind in ("text", "either"):
            self._warn_of_text(text, kind, origin)
        elif self._has_errors and (failed := flags(pc.starts_with(text, "#"))).any():
            value = quoted(text[failed.argmax()])
            warn(
                f"{self.name!r} has an error such as {value} in {origin.describe(failed)}. It is null there."
            )

    def _warn_of_text(self, text: Text, kind: str, origin: Origin) -> None:
        if kind == "either":
            marked = flags(pc.match_substring(text, ","))
            if marked.any():
                warn(
                    f"{self.name!r} is kept as text: the comma in {quoted(text[marked.argmax()])} can mark decimals "
                    f"or thousands, in {origin.describe(marked)}. Pass decimal=',' or decimal='.'."
                )
            return
        # Times and coordinates are reported when they are parsed.
        expected = self.is_label or axis(self.name) or time_rank(self.name) > 3 or shape_rank(self.name)
        if expected or not _LABELS.isdisjoint(words(self.name)):
            return
        numeric = rf"[-+−]?[\d.,]+(?:{_EXPONENT})?"
        if not len(text) or matches(text[:200], numeric + "|").mean() < 0.5:
            return
        numbers = matches(text, numeric)
        odd = ~numbers & ~matches(text, _BLANK)
        if odd.any() and numbers.sum() > 2 and not too_many(odd.sum(), numbers.sum()):
            warn(
                f"{self.name!r} is kept as text, though it is mostly numbers: it holds "
                f"{quoted(text[odd.argmax()])} or the like in {origin.describe(odd)}."
            )


def _in_range(values: pa.Array, kind: str) -> bool:
    """Whether values that are spelled as `kind` is also fit in its 64 bits."""
    if not len(values):
        return True
    if kind in ("whole", "whole.0"):
        return pc.max(pc.binary_length(values)).as_py() < 19 or not matches(values, r"9\d{18}(?:\.0)?").any()
    if kind in ("zoned", "local"):
        try:
            values.cast(_timestamp_type(kind))
        except pa.ArrowInvalid:  # 30 February
            return False
        return fits_nanoseconds(values)
    return True


def _pieces(text: Text) -> list[pa.Array]:
    return [text] if isinstance(text, pa.Array) else text.chunks or [pa.array([], text.type)]


def _address(text: pa.Array) -> tuple[int, ...]:
    """What tells a piece from every other that is in memory."""
    return *(buffer.address for buffer in text.buffers() if buffer is not None), text.offset, len(text)


def _floats(text: pa.Array, kind: str) -> pa.Array:
    if kind != "plain":
        grouping = f"[{'.' if kind == 'comma' else ','}{_GAP}]"
        if pc.any(pc.match_substring_regex(outlines(text).dictionary, grouping)).as_py():
            text = pc.replace_substring_regex(text, grouping, "")
        text = translated(text, b",", b".")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(text, "−", "-")
    return text.cast(pa.float64())


def typed(name: str, text: pa.Array, request: Request, origin: Origin, *, times_only: bool = False) -> Any:
    """One whole column, in its type. With `times_only`, anything but ISO times stays exactly as it is."""
    first = text[0].as_py() if len(text) else None
    if times_only and first and len(first) < 16 and not re.fullmatch(_BLANK, first):  # Too short for a time.
        return pd.array(text, dtype=TEXT)
    column, filled = TextColumn(name, request, keep=True), text.cast(pa.string()).fill_null("")
    if times_only:
        column.kinds &= {"zoned", "local"}
    column.see(filled)
    if times_only and (len(column.kinds) != 1 or (pc.max(pc.binary_length(filled)).as_py() or 0) < 16):
        return pd.array(text, dtype=TEXT)
    decimal = request.decimal or column.decimal
    column.report(filled, decimal, origin)
    return column.convert(filled, decimal)


def _timestamp_type(kind: str) -> pa.DataType:
    return pa.timestamp("ns", "UTC" if kind == "zoned" else None)


def _parse_plain(text: pa.Array, kind: str) -> pa.Array | None:
    """The quick way, for what programs write: the values as one kind, or None unless they surely all fit."""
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
    return filled.cast(_timestamp_type(kind)) if fits_nanoseconds(filled) else None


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
