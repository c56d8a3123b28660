"""How a value of one kind becomes another. A value that cannot becomes null."""

from __future__ import annotations

import datetime as dt
import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from shapely import Geometry

from ..model.errors import InputError
from ..model.esri_geometry import geometry_to_esri
from ..model.fields import DATE, FLOAT, INTEGER, SHORT, FieldType, NumericText
from .terms import DATES, KINDS, LISTS, NUMBERS, Kind, Term, apply, classify, constant

DAY = 86_400 * 10**6
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
MICROSECOND = dt.timedelta(microseconds=1)
FIRST_DATE, LAST_DATE = (
    (limit.replace(tzinfo=dt.UTC) - EPOCH) // MICROSECOND for limit in (dt.datetime.min, dt.datetime.max)
)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_RANGES: dict[str, tuple[float, float]] = {
    SHORT: (-(2**15), 2**15 - 1),
    INTEGER: (-(2**31), 2**31 - 1),
    FLOAT: (-_LARGEST_FLOAT, _LARGEST_FLOAT),
    DATE: (-(2**63 // 1000), 2**63 // 1000),  # What nanoseconds reach.
}

_WHOLE = re.compile(r"\s*[-+]?[0-9]{1,30}\s*")
_REAL = re.compile(r"\s*[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?\s*")
_DECIMAL_COMMA = re.compile(r",(?![0-9]{3}\b)")  # That of 1,234 may mark thousands, so it is no number.
# Besides ISO 8601, the server takes month-first dates and Java's own way of writing one.
_DATE_FORMATS = (
    *(f"%m/%d/{year}{time}" for year in ("%Y", "%y") for time in (" %I:%M:%S %p", " %H:%M:%S", "")),
    "%a %b %d %H:%M:%S UTC %Y",
)


def within(low: float, high: float) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """Two functions, for one value and for an Arrow array, that make null of whatever lies outside a range."""
    return (
        lambda value: value if low <= value <= high else None,
        lambda array: keep(pc.and_(pc.greater_equal(array, low), pc.less_equal(array, high)), array),
    )


def if_else(mask: Any, then: Any, otherwise: Any) -> Any:
    """Arrow's `if_else`, made safe: before pyarrow 24 it garbles sliced text beside a null scalar."""
    sides = (
        pa.nulls(len(mask), side.type)
        if isinstance(side, pa.LargeStringScalar) and not side.is_valid
        else side
        for side in (then, otherwise)
    )
    return pc.if_else(mask, *sides)  # noqa: TID251


def keep(mask: Any, array: Any) -> Any:
    return if_else(mask, array, pa.scalar(None, array.type))


as_long, _ = within(-(2**63), 2**63 - 1)
as_date, as_dates = within(FIRST_DATE, LAST_DATE)


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def finites(array: Any) -> Any:
    return keep(pc.is_finite(array), array)


def to_datetime(moment: int) -> dt.datetime:
    return EPOCH + moment * MICROSECOND


def from_datetime(moment: dt.datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)) - EPOCH) // MICROSECOND


def text_to_real(text: str) -> float | None:
    return finite(float(text.strip())) if _REAL.fullmatch(text) else None


def text_to_whole(text: str) -> int | None:
    if _WHOLE.fullmatch(text):
        return as_long(int(text.strip()))
    return None if (real := text_to_real(text)) is None else real_to_whole(real)


def real_to_whole(real: float) -> int | None:
    return int(real) if -(2.0**63) <= real < 2.0**63 else None


def _reals_to_wholes(array: Any) -> Any:
    fits = pc.and_(pc.greater_equal(array, -(2.0**63)), pc.less(array, 2.0**63))
    return keep(fits, array).cast(pa.int64(), safe=False)


def real_to_text(real: float, precision: type[np.floating] = np.float64) -> str:
    """Write a decimal number as Java does: 12.0, and 1.0E7 from ten million up."""
    if not math.isfinite(real):
        return "Infinity" if real > 0 else "-Infinity"
    if real == 0 or 1e-3 <= abs(real) < 1e7:
        return np.format_float_positional(precision(real), trim="0")
    digits, _, exponent = np.format_float_scientific(precision(real), trim="0").partition("e")
    return f"{digits}E{int(exponent)}"


def _reals_to_text(array: Any) -> Any:
    """`real_to_text` for an array. Arrow's digits are right, but its ".0" and its exponents differ."""
    texts = pc.replace_substring_regex(array.cast(pa.large_string()), r"^-?\d+$", r"\0.0")
    sizes = np.abs(array.fill_null(0).to_numpy())
    unusual = pa.array((sizes != 0) & ~((sizes >= 1e-3) & (sizes < 1e7)))
    written = pa.array(map(real_to_text, array.filter(unusual).to_pylist()), pa.large_string())
    return pc.replace_with_mask(texts, unusual, written)


def iso_date(text: str) -> int | None:
    try:
        return as_date(from_datetime(dt.datetime.fromisoformat(text.strip())))
    except ValueError:
        return None


def text_to_date(text: str) -> int | None:
    if _WHOLE.fullmatch(text):
        return as_date(int(text.strip()) * 1000)
    if (moment := iso_date(text)) is not None:
        return moment
    for pattern in _DATE_FORMATS:
        try:
            return from_datetime(dt.datetime.strptime(text.strip(), pattern))
        except ValueError:
            continue
    return None


def date_to_text(moment: int) -> str | None:
    if as_date(moment) is None:
        return None
    precision = "microseconds" if moment % 1000 else "milliseconds" if moment % 10**6 else "seconds"
    return to_datetime(moment).isoformat(timespec=precision).replace("+00:00", "Z")


def _dates_to_text(array: Any) -> Any:
    texts = within(FIRST_DATE, LAST_DATE)[1](array).cast(pa.timestamp("us")).cast(pa.large_string())
    return pc.replace_substring_regex(texts, r" (.{8})(?:\.0{6}|(\.\d{3})000|(\.\d{6}))$", r"T\1\2\3Z")


def _text_to_local(text: str) -> int | None:
    try:
        written = dt.datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    return None if written.tzinfo else from_datetime(written)


def _object_to_text(value: Any) -> str | None:
    if isinstance(value, Geometry):
        try:
            value = geometry_to_esri(value)
        except InputError:
            return None
    if isinstance(value, (dict, *LISTS)):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=_for_json)
    return None if value is None else str(value)


def _for_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _cast(arrow_type: Any) -> Callable[[Any], Any]:
    return lambda array: array.cast(arrow_type, safe=False)


def _epoch_milliseconds(array: Any) -> Any:
    quotient = pc.divide(array, 1000)  # Arrow rounds towards zero, and Python down.
    return pc.subtract(quotient, pc.greater(pc.multiply(quotient, 1000), array).cast(pa.int64()))


_RULES: dict[tuple[Kind, Kind], tuple[Callable[[Any], Any], Callable[[Any], Any] | None]] = {
    (Kind.BOOLEAN, Kind.WHOLE): (int, _cast(pa.int64())),
    (Kind.BOOLEAN, Kind.REAL): (float, _cast(pa.float64())),
    (Kind.BOOLEAN, Kind.TEXT): (lambda value: "true" if value else "false", None),
    (Kind.WHOLE, Kind.BOOLEAN): (bool, _cast(pa.bool_())),
    (Kind.WHOLE, Kind.REAL): (float, _cast(pa.float64())),
    (Kind.WHOLE, Kind.TEXT): (str, _cast(pa.large_string())),
    (Kind.WHOLE, Kind.DATE): (
        lambda value: as_date(value * 1000),
        lambda array: as_dates(pc.multiply_checked(array, 1000)),
    ),
    (Kind.REAL, Kind.BOOLEAN): (bool, _cast(pa.bool_())),
    (Kind.REAL, Kind.WHOLE): (real_to_whole, _reals_to_wholes),
    (Kind.REAL, Kind.TEXT): (real_to_text, _reals_to_text),
    (Kind.REAL, Kind.DATE): (
        lambda value: as_date(int(value) * 1000) if math.isfinite(value) else None,
        lambda array: as_dates(pc.multiply_checked(_reals_to_wholes(array), 1000)),
    ),
    (Kind.TEXT, Kind.BOOLEAN): (lambda text: {"true": True, "false": False}.get(text.strip().lower()), None),
    (Kind.TEXT, Kind.WHOLE): (text_to_whole, None),
    (Kind.TEXT, Kind.REAL): (text_to_real, None),
    (Kind.TEXT, Kind.DATE): (text_to_date, None),
    (Kind.TEXT, Kind.LOCAL): (_text_to_local, None),
    (Kind.DATE, Kind.WHOLE): (lambda moment: moment // 1000, _epoch_milliseconds),
    (Kind.DATE, Kind.REAL): (
        lambda moment: float(moment // 1000),
        lambda array: _epoch_milliseconds(array).cast(pa.float64(), safe=False),
    ),
    (Kind.DATE, Kind.TEXT): (date_to_text, _dates_to_text),
    (Kind.LOCAL, Kind.TEXT): (lambda local: (date_to_text(local) or "").removesuffix("Z") or None, None),
    (Kind.INTERVAL, Kind.REAL): (lambda span: span / DAY, None),
    (Kind.GEOMETRY, Kind.TEXT): (_object_to_text, None),
    (Kind.ANY, Kind.TEXT): (_object_to_text, None),
}


def convert(value: Any, source: Kind, target: Kind) -> Any:
    if source is target or value is None:
        return value
    return _RULES[source, target][0](value) if (source, target) in _RULES else None


def coerce(term: Term, kind: Kind) -> Term:
    """The term as another kind. It is an error only if no value of the term's kind could become one."""
    if term.kind is kind:
        return term
    if term.kind is Kind.NULL:
        return constant(None, kind)
    if (term.kind, kind) == (Kind.DATE, Kind.LOCAL) and term.is_constant:
        return constant(term.value, kind)  # A date that is written with no zone.
    if Kind.LOCAL in (term.kind, kind) and Kind.TEXT not in (term.kind, kind):
        other = f"{term.label}, which is {term.kind.value}" if kind is Kind.LOCAL else kind.value
        raise InputError(
            f"A local time does not go with {other}. Put AT TIME ZONE on both dates, or take a part of it, "
            "as in EXTRACT(HOUR FROM field AT TIME ZONE 'America/Chicago')."
        )
    if kind is Kind.ANY:
        result = apply(kind, lambda value: to_object(value, term.kind), term)
    elif term.kind is Kind.ANY:
        result = apply(kind, lambda value: from_object(value, kind), term)
    elif term.stored == FLOAT and kind is Kind.TEXT:
        result = apply(kind, lambda value: real_to_text(value, np.float32), term)
    elif isinstance(term.stored, NumericText) and kind is Kind.REAL:
        result = apply(kind, lambda text: text_to_real(_DECIMAL_COMMA.sub(".", text)), term)
    elif (term.kind, kind) in _RULES:
        rule, kernel = _RULES[term.kind, kind]
        result = apply(kind, rule, term, kernel=kernel)
    else:
        raise InputError(f"{term.label} is {term.kind.value}, and {kind.value} is needed here.")
    return replace(result, label=term.label)


def require(term: Term, kind: Kind) -> Term:
    """`coerce`, except that a constant which cannot be converted is an error: it would null every event."""
    result = coerce(term, kind)
    if term.is_constant and term.value is not None and result.value is None:
        example = " Write a date as TIMESTAMP '2024-05-01 08:00:00'." if kind in DATES else ""
        raise InputError(f"{term.label} is not {kind.value}, which is needed here.{example}")
    return result


def to_type(term: Term, stored: FieldType) -> Term:
    """The term as a field of that type would hold it: null wherever a value does not convert, or does not fit."""
    kind = KINDS.get(stored, Kind.ANY)
    try:
        term = coerce(term, kind)
    except InputError:  # Real services do map a geometry to a number, and the server writes null.
        term = constant(None, kind)
    if stored in _RANGES:
        rule, kernel = within(*_RANGES[stored])
        term = apply(kind, rule, term, kernel=kernel)
    if stored == FLOAT:
        term = apply(kind, lambda real: float(np.float32(real)), term, kernel=_single_precision)
    return replace(term, field=None, stored=stored)


def _single_precision(array: Any) -> Any:
    return array.cast(pa.float32()).cast(pa.float64())


def numeric(term: Term) -> Term:
    """Convert a term to a number: a whole one if all of its values are whole, and else a decimal."""
    if term.kind in NUMBERS:
        return term
    is_whole = term.kind in (Kind.BOOLEAN, Kind.DATE, Kind.NULL) or (
        term.is_constant and term.kind is Kind.TEXT and _WHOLE.fullmatch(term.value or "")
    )
    return require(term, Kind.WHOLE if is_whole else Kind.REAL)


def to_object(value: Any, kind: Kind) -> Any:
    if kind is Kind.DATE:
        return None if as_date(value) is None else to_datetime(value)
    return value * MICROSECOND if kind is Kind.INTERVAL else value


def from_object(value: Any, target: Kind) -> Any:
    kind, held = classify(value)
    return convert(held, kind, target)
