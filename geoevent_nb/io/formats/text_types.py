"""Types from text: the one that every value of a column fits, or the one that the column is declared to have."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.errors import warn
from ...model.fields import BOOLEAN, LONG, REAL, STRING, TEXT, FieldType
from ...schema.cells import (
    BLANKS,
    bytes_of,
    flags,
    in_one_piece,
    only,
    outlines,
    too_many,
    translated,
    without_empties,
)
from ...schema.names import axis, is_identifier, shape_rank, time_rank, words
from ...schema.origin import Origin, quoted
from .layout import FORMULA_GUARD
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
_EXACT_DIGITS, _LONGEST_WHOLE = 15, 19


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
_FLOATS, _TIMES = ("plain", "point", "comma"), {"zoned", "local"}
_BLANK = "(?i:" + "|".join(map(re.escape, BLANKS)) + f")|{_SHEET_ERRORS}"
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_FIRST_LOOK = 50
_LABELS = {"name", "label", "route", "line", "zip", "postcode", "title", "description", "note", "comment"}
_EITHER = "is kept as text: the comma in {} can mark decimals or thousands, in {}. Pass decimal=',' or '.'."
_FAILED = "has an error such as {} in {}. It is null there."
_MOSTLY_NUMBERS = "is kept as text, though it is mostly numbers: it holds {} or the like in {}."


class TextColumn:
    """Sees a column's text, in any number of parts, and converts a part to the type that all so far fit."""

    def __init__(self, name: str, request: Request) -> None:
        self.name = name
        self.is_label = is_identifier(name) or name.casefold() in map(str.casefold, request.text_columns)
        # As an id, NA is a name and 12E3 is not 12000. As a geometry, 10,50 is a point.
        self.kinds = {"whole", "whole.0"} if self.is_label else set(_PATTERNS) - {"whole.0"}
        self.kinds -= {"comma", "point"} if shape_rank(name) else set()
        self.kinds -= set() if request.iso_times else _TIMES
        self._blank = "" if self.is_label else _BLANK
        self.is_strings = True  # Its format has numbers too, and has given none: so "5" is no number.
        self.has_nulls = self.has_values = self._is_declared = self._has_errors = False
        self._parsed: tuple[str, Any] = ("", None)  # The part that was seen last, in one kind.

    def hold_as_text(self) -> None:
        """The file says that this is text, so 1.10 is not 1.1, and neither NA nor "" is null."""
        self.is_label, self._is_declared, self.kinds = True, True, set()

    def see(self, text: pa.ChunkedArray) -> None:
        self.has_nulls |= text.null_count > 0
        self.has_values = self.has_values or (pc.max(pc.binary_length(text)).as_py() or 0) > 0
        self.has_values |= self._is_declared and text.null_count < len(text)
        self._parsed = "", None
        if len(text) > _FIRST_LOOK and self.kinds:
            self._narrow(in_one_piece((text.drop_null() if text.null_count else text)[:_FIRST_LOOK]))
            # The quick way is to show that all the values are of the kind that implies the others left.
            kind = next((kind for kind in self.kinds if self.kinds <= {kind, *_IMPLIED.get(kind, ())}), "")
            if (values := _parse_plain(text, kind)) is not None:
                self.has_nulls, self._parsed = self.has_nulls or values.null_count > 0, (kind, values)
        if self.kinds and not self._parsed[0]:
            self._narrow(in_one_piece(text))

    def _narrow(self, text: pa.Array) -> None:
        """Drop the kinds that some value does not fit."""
        drawn, blank = set(outlines(text).dictionary.to_pylist()), re.compile(self._blank).fullmatch
        blanks = set(filter(blank, drawn))
        self.has_nulls |= bool(blanks)
        self._has_errors |= any(each.startswith("#") for each in blanks)
        if drawn := drawn - blanks:
            self.kinds = {kind for kind in self.kinds if all(map(_matcher(_PATTERNS[kind]), drawn))}
            is_long = max(map(len, drawn)) >= _LONGEST_WHOLE
            bounded = self.kinds & {*_TIMES, *(("whole", "whole.0") if is_long else ())}
            self.kinds -= {kind for kind in bounded if not _in_range(self._without_blanks(text), kind)}

    def merge(self, other: TextColumn) -> None:
        """Take in what another has seen."""
        self.kinds &= other.kinds
        self.is_strings &= other.is_strings
        self.has_nulls |= other.has_nulls
        self.has_values |= other.has_values

    def _without_blanks(self, text: pa.Array) -> pa.Array:
        return only(text, ~_fits(text, self._blank)) if self.has_nulls else text

    @property
    def decimal(self) -> str | None:
        """The decimal sign, if this column can only have one."""
        point, comma = not self.kinds.isdisjoint({"plain", "point"}), "comma" in self.kinds
        return None if point == comma or self.is_strings else "." if point else ","

    def kind(self, decimal: str | None) -> str:
        """`decimal` settles 1,234 and 1.234. Without it, a point is a decimal point."""
        if self.is_strings:
            return min(times) if len(times := self.kinds & _TIMES) == 1 else "text"
        if not self.has_values:
            return "empty"
        order = ["whole", "whole.0", "boolean", "zoned", "local"]
        order += ["comma", "plain", "point"] if decimal == "," else _FLOATS
        found = next((kind for kind in order if kind in self.kinds), "text")
        if found == "whole" and {"boolean", "local"} <= self.kinds:
            return "text"  # Nothing but words such as "None".
        return "either" if found == "point" and decimal is None and "comma" in self.kinds else found

    def choice(self, decimal: str | None) -> tuple[str, bool]:
        """Its kind, and whether its nulls take another dtype than the same values have without them."""
        kind = self.kind(decimal)
        return kind, self.has_nulls and kind in ("whole", "whole.0", "boolean")

    def convert(self, text: pa.ChunkedArray, decimal: str | None) -> Any:
        """The part that was seen last, as a numpy or pandas array of its type."""
        (kind, is_masked), (parsed_as, values), self._parsed = self.choice(decimal), self._parsed, ("", None)
        if kind == "empty":
            return np.full(len(text), None, object)
        if kind in ("text", "either"):
            # Rows are taken faster from one piece. Geometry is parsed at once, and a piece at a time.
            pieces = text.chunks if shape_rank(self.name) == 2 else [in_one_piece(text)]
            pieces = pieces if self.is_strings else map(unguarded, pieces)
            pieces = pieces if self.is_strings or self._is_declared else map(without_empties, pieces)
            return pd.array(pa.chunked_array(list(pieces)), dtype=TEXT)
        if parsed_as != kind:
            values = pa.chunked_array([_parse(self._without_blanks(in_one_piece(text)), kind)])
        if kind in _TIMES:
            return values.to_pandas().copy(deep=values.num_chunks == 1).array  # Arrow's memory is read-only.
        if is_masked:
            return (BOOLEAN if kind == "boolean" else LONG).dtype.__from_arrow__(values)
        return np.concatenate([np.asarray(piece) for piece in values.chunks])

    def report(self, text: pa.ChunkedArray, decimal: str | None, origin: Origin) -> None:
        """Warn of what `convert` makes null, or leaves as text against expectation."""
        if (kind := self.kind(decimal)) == "either":
            rows, warning = flags(pc.match_substring(text, ",")), _EITHER
        elif kind != "text" and self._has_errors:
            rows, warning = flags(pc.starts_with(text, "#")), _FAILED
        elif kind == "text" and not (self.is_strings or self.is_label or _is_meant_as_text(self.name)):
            rows, warning = _stray_words(text), _MOSTLY_NUMBERS
        else:
            return
        if rows.any():
            warn(f"{self.name!r} " + warning.format(quoted(text[rows.argmax()]), origin.describe(rows)))


def _is_meant_as_text(name: str) -> bool:
    """Times and coordinates count, since their faults are reported when they are parsed."""
    return bool(axis(name) or time_rank(name) > 3 or shape_rank(name) or _LABELS.intersection(words(name)))


def as_declared(text: Any, kind: FieldType, decimal: str | None = None) -> tuple[pd.Series, np.ndarray]:
    """Arrow's text in a String, Boolean or numeric type, and which values are null because they do not fit it.

    >>> values, misfits = as_declared(pa.array(["007", "1.234,0", "NA", "1,5"]), LONG, ",")
    >>> values.tolist(), misfits.tolist()
    ([7, 1234, <NA>, <NA>], [False, False, False, True])
    """
    text = text if isinstance(text, pa.Array) else in_one_piece(text)
    if kind == STRING:
        return pd.Series(pd.array(without_empties(unguarded(text)), dtype=TEXT)), np.zeros(len(text), bool)
    if kind == BOOLEAN:
        found = pc.index_in(pc.ascii_lower(text), pa.array(_TRUTHS, text.type))
        values = pd.Series(pd.BooleanDtype().__from_arrow__(pa.array(_TRUTHS.values()).take(found)))
    else:
        numbers = np.full(len(text), np.nan)
        for spelling in {None: ["plain"], ".": ["point"], ",": ["plain", "comma"]}[decimal]:
            fits = _fits(text, rf"{_PATTERNS[spelling]}|[-+]?\d+")
            numbers = np.where(fits, _parse(only(text, fits), spelling), numbers)
        values = pd.Series(numbers, dtype=kind.dtype) if kind in REAL else _whole(numbers, text, kind)
    misfits = values.isna().to_numpy() & flags(text.is_valid())
    return values, misfits & ~_fits(text, _BLANK) if misfits.any() else misfits


def _whole(numbers: np.ndarray, text: pa.Array, kind: FieldType) -> pd.Series:
    """Null where a number has a fraction, or is too large for the type."""
    dtype = kind.nullable().dtype
    limits, is_long = np.iinfo(dtype.numpy_dtype), np.abs(numbers) >= 2**53
    fits = (numbers == np.round(numbers)) & (numbers >= limits.min) & (numbers <= limits.max) & ~is_long
    whole = np.where(fits, numbers, 0).astype(dtype.numpy_dtype)
    for row in np.flatnonzero(is_long):  # A float has lost some of their digits.
        digits = text[row].as_py()
        if re.fullmatch(r"-?\d{,20}", digits) and limits.min <= int(digits) <= limits.max:
            whole[row], fits[row] = int(digits), True
    return pd.Series(pd.arrays.IntegerArray(whole, ~fits))


def unguarded(text: pa.Array) -> pa.Array:
    """Text without what keeps a spreadsheet from changing it: the apostrophe in '=1+1, and the rest of ="007"."""
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, FORMULA_GUARD, r"\1")
    elif pc.any(pc.starts_with(text, '="')).as_py():
        text = pc.replace_substring_regex(text, r'^="([^"]*)"$', r"\1")
    return text


def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.ASCII).fullmatch


def _fits(text: pa.Array, pattern: str) -> np.ndarray:
    """Which values' outlines match the whole pattern. A null's does not."""
    drawn = outlines(text)
    fitting = map(bool, map(_matcher(pattern), drawn.dictionary.to_pylist()))
    return flags(pa.array(fitting, pa.bool_()).take(drawn.indices))


def _stray_words(text: pa.ChunkedArray) -> np.ndarray:
    """The few values that are not numbers, where nearly all are."""
    numeric = rf"[-+−]?[\d.,]+(?:{_EXPONENT})?"
    is_numeric = _matcher(numeric + "|")
    if sum(not is_numeric(each or "") for each in text[:200].to_pylist()) * 2 >= min(len(text), 200) + 1:
        return np.zeros(0, bool)
    plain = in_one_piece(text).fill_null("")
    numbers = _fits(plain, numeric)
    odd = ~numbers & ~_fits(plain, _BLANK)
    return odd & (numbers.sum() > 2 and not too_many(odd.sum(), numbers.sum()))


def _in_range(values: pa.Array, kind: str) -> bool:
    """Whether values that are spelled as `kind` is also fit in its 64 bits."""
    try:
        _parse(values, kind)
    except pa.ArrowInvalid:  # 30 February
        return False
    return kind not in _TIMES or _are_plain_times(values, kind)


def _parse(text: pa.Array, kind: str, *, is_plain: bool = False) -> pa.Array:
    """Values that are all null or spelled as `kind` is. Plain ones have no thousands sign, and are ASCII."""
    if kind in _TIMES:
        return text.cast(pa.timestamp("ns", "UTC" if kind == "zoned" else None))
    if kind == "boolean":
        return pc.equal(pc.ascii_lower(text), "true")
    if kind not in _FLOATS:
        return (text if kind == "whole" else pc.utf8_slice_codeunits(text, 0, -2)).cast(pa.int64())
    grouping = f"[{'.' if kind == 'comma' else ','}{_GAP}]"
    if not is_plain and kind != "plain" and _fits(text, f".*{grouping}.*").any():
        text = pc.replace_substring_regex(text, grouping, "")
    if not is_plain and not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(text, "−", "-")
    return (translated(text, b",", b".") if kind == "comma" else text).cast(pa.float64())


def _parse_plain(text: pa.ChunkedArray, kind: str) -> pa.ChunkedArray | None:
    """The quick way, for what programs write: the values as one kind, or None unless they surely all fit."""
    is_plain = _are_plain_times if kind in _TIMES else _are_plain_numbers
    pieces = [without_empties(piece) for piece in text.chunks if kind in (*_TIMES, "whole", "plain", "comma")]
    with suppress(pa.ArrowInvalid):
        if pieces and all(is_plain(piece, kind) for piece in pieces):
            return pa.chunked_array([_parse(piece, kind, is_plain=True) for piece in pieces])
    return None


def _are_plain_times(text: pa.Array, kind: str) -> bool:
    """Whether all are long enough to have a time of day, and start with a century that nanoseconds can hold."""
    data, offsets = bytes_of(text)
    starts = offsets[:-1][(lengths := np.diff(offsets)) > 0]
    if (lengths[lengths > 0] < _SHORTEST_TIME).any():
        return False
    centuries = (data[starts] - _ZERO) * 10 + data[starts + 1] - _ZERO
    return bool(((centuries >= 17) & (centuries <= 21)).all())


def _are_plain_numbers(text: pa.Array, kind: str) -> bool:
    """Whether every value that Arrow would take for a number is one by our patterns too."""
    (data, offsets), point = bytes_of(text), _COMMA if kind == "comma" else _POINT
    if not len(data):
        return True
    if data.max() > _NINE or data.min() < min(point, _MINUS) or (kind == "comma" and (data == _POINT).any()):
        return False
    # A long whole number is a code, which a float would change.
    lengths = np.diff(offsets)
    if lengths.max() > _EXACT_DIGITS and np.count_nonzero(data == point) < np.count_nonzero(lengths):
        return False
    # So is one with a leading zero. Only a zero alone, or one before the point, is a number's.
    starts, ends = offsets[:-1], offsets[1:]
    digits = starts + (data.take(starts, mode="clip") == _MINUS)
    zeros = np.flatnonzero((data.take(digits, mode="clip") == _ZERO) & (lengths > 1))
    after = digits[zeros] + 1
    return bool(((after < ends[zeros]) & (data.take(after, mode="clip") == point)).all())
