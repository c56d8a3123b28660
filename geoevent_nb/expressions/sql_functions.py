"""What SQL's operators and ArcGIS's standardized functions do."""

from __future__ import annotations

import calendar
import decimal
import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..model.errors import InputError
from . import lists
from . import operations as ops
from .binding import SHARED, Functions
from .coercion import DAY, as_date, as_dates, coerce, from_datetime, numeric, require, to_datetime
from .local_time import from_local, to_local, with_zone
from .operations import arithmetic, real, real2, relabel, text_of, whole_of
from .patterns import like, matches
from .terms import DATES, Kind, Term, apply, constant

_ZERO = constant(0, Kind.WHOLE)
_SPANS = (Kind.INTERVAL, Kind.MONTHS)
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")  # In any locale.
_EXACT = decimal.Context(prec=700)  # Room for every digit of any Double.


def _add_local(symbol: str, left: Term, right: Term) -> Term:
    """`_add` where one side is a local time. A date that results is local too."""
    sides = (
        relabel(Kind.DATE, require(side, Kind.LOCAL)) if side.kind in DATES else side
        for side in (left, right)
    )
    total = _add(symbol, *sides)
    return relabel(Kind.LOCAL, total) if total.kind is Kind.DATE else total


def _add(symbol: str, left: Term, right: Term) -> Term:
    """A number added to a date is in days, as in ArcGIS."""
    if Kind.LOCAL in (left.kind, right.kind):
        return _add_local(symbol, left, right)
    if symbol == "+" and (right.kind is Kind.DATE or (left.kind in _SPANS and right.kind is Kind.ANY)):
        left, right = right, left
    if left.kind is Kind.DATE and right.kind is Kind.DATE and symbol == "+":
        raise InputError("Two dates cannot be added. Add an interval, such as INTERVAL '5' MINUTE.")
    if right.kind is Kind.DATE or left.kind is right.kind is Kind.INTERVAL:
        return relabel(Kind.INTERVAL, arithmetic(symbol, _ticks(require(left, right.kind)), _ticks(right)))
    if right.kind is Kind.MONTHS:
        months = _ticks(right) if symbol == "+" else ops.minus(_ticks(right))
        return apply(Kind.DATE, _add_months, _date(left), months)
    if left.kind is Kind.DATE or right.kind is Kind.INTERVAL:
        if right.kind is not Kind.INTERVAL:
            right = relabel(Kind.INTERVAL, whole_of(arithmetic("*", right, constant(DAY, Kind.WHOLE))))
        return _date(relabel(Kind.DATE, arithmetic(symbol, _ticks(_date(left)), _ticks(right))))
    return arithmetic(symbol, left, right)


_ticks = functools.partial(relabel, Kind.WHOLE)


def _date(term: Term) -> Term:
    """Convert a term to a date, unless it is a local time already."""
    kind = term.kind if term.kind in DATES else Kind.DATE
    return replace(apply(kind, as_date, require(term, kind), kernel=as_dates), label=term.label)


def _add_months(moment: int, months: int) -> int | None:
    start = to_datetime(moment)
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    if not 1 <= year <= 9999:
        return None
    day = min(start.day, calendar.monthrange(year, month + 1)[1])
    return from_datetime(start.replace(year=year, month=month + 1, day=day))


def _extract(part: Term, date: Term) -> Term:
    return apply(
        Kind.WHOLE,
        lambda moment: getattr(to_datetime(moment), part.value),
        _date(date),
        kernel=lambda array: getattr(pc, part.value)(array.cast(pa.timestamp("us"))),
    )


def _weekday(date: Term) -> Term:
    """Monday is 1 and Sunday is 7."""
    return apply(
        Kind.WHOLE,
        lambda moment: to_datetime(moment).isoweekday(),
        _date(date),
        kernel=lambda array: pc.day_of_week(array.cast(pa.timestamp("us")), count_from_zero=False),
    )


def _midnight(date: Term) -> Term:
    date = _date(date)
    return apply(
        date.kind,
        lambda moment: moment - moment % DAY,
        date,
        kernel=lambda array: pc.floor_temporal(array.cast(pa.timestamp("us")), unit="day").cast(pa.int64()),
    )


def _round(mode: str, value: Term, places: Term = _ZERO) -> Term:
    """Round by the decimal digits that the user sees, so that ROUND(2.675, 2) is 2.68."""

    def rule(number: float, places: float) -> Any:
        step = decimal.Decimal(1).scaleb(-int(max(-330, min(330, places))))
        return decimal.Decimal(repr(number)).quantize(step, mode, _EXACT)

    if numeric(value).kind is Kind.WHOLE and places.is_constant and (whole_of(places).value or -1) >= 0:
        return numeric(value)
    rounded = ops.real_function(rule, value, places)
    return whole_of(rounded) if numeric(value).kind is Kind.WHOLE else rounded


def _to_integer(rule: Callable[[float], int], kernel: Callable[..., Any]) -> Callable[[Term], Term]:
    return lambda term: whole_of(term if term.kind is Kind.WHOLE else real(rule, kernel)(term))


def _log(first: Term, second: Term | None = None) -> Term:
    if second is None:
        return real(math.log, pc.ln)(first)
    if first.is_constant and first.value == 10:
        return real(math.log10, pc.log10)(second)
    return real2(math.log)(second, first)


def _substring(text: Term, start: Term = _ZERO, length: Term | None = None) -> Term:
    def rule(text: str, start: int, length: int | None = None) -> str | None:
        if length is not None and length < 0:
            return None
        return text[max(start - 1, 0) : None if length is None else max(start - 1 + length, 0)]

    return apply(
        Kind.TEXT, rule, text_of(text), *map(whole_of, [start] if length is None else [start, length])
    )


def _trim(text: Term, characters: Term, side: Term) -> Term:
    rule = {"LEADING": str.lstrip, "TRAILING": str.rstrip}.get(side.value.upper(), str.strip)
    return apply(Kind.TEXT, rule, text_of(text), text_of(characters))


def _nullif(value: Term, other: Term) -> Term:
    return ops.choose(ops.compare("=", value, other), constant(None, Kind.NULL), value)


FUNCTIONS: Functions = {
    **SHARED,
    "+": functools.partial(_add, "+"),
    "-": functools.partial(_add, "-"),
    "*": functools.partial(arithmetic, "*"),
    "/": lambda a, b: arithmetic("/", require(numeric(a), Kind.REAL), b),
    "%": functools.partial(arithmetic, "%"),
    "neg": lambda a: relabel(a.kind, ops.minus(_ticks(a))) if a.kind in _SPANS else ops.minus(a),
    "in": ops.member,
    "between": lambda a, low, high: ops.all_of(ops.compare(">=", a, low), ops.compare("<=", a, high)),
    "any": functools.partial(lists.compare_elements, True),
    "all": functools.partial(lists.compare_elements, False),
    "like": like,
    "matches": matches,
    "if": ops.choose,
    "coalesce": ops.coalesce,
    "nullif": _nullif,
    "to_whole": whole_of,
    "to_real": lambda a: require(a, Kind.REAL),
    "to_date": _date,
    "midnight": _midnight,
    "extract": _extract,
    "weekday": _weekday,
    "dayname": lambda a: apply(Kind.TEXT, lambda day: _DAY_NAMES[day - 1], _weekday(a)),
    "to_local": to_local,
    "from_local": from_local,
    "with_zone": with_zone,
    "months": functools.partial(relabel, Kind.MONTHS),
    "abs": ops.absolute,
    "sign": lambda a: coerce(real(lambda x: (x > 0) - (x < 0), pc.sign)(a), Kind.WHOLE),
    "ceil": _to_integer(math.ceil, pc.ceil),
    "floor": _to_integer(math.floor, pc.floor),
    "round": functools.partial(_round, decimal.ROUND_HALF_UP),
    "trunc": functools.partial(_round, decimal.ROUND_DOWN),
    "pow": real2(math.pow, pc.power),
    "atan2": real2(math.atan2, pc.atan2),
    "log": _log,
    "ln": _log,
    **{
        name: real(getattr(math, name), getattr(pc, name))
        for name in ("sqrt", "exp", "sin", "cos", "tan", "asin", "acos", "atan")
    },
    "concat": ops.concatenate,
    "upper": lambda a: apply(Kind.TEXT, str.upper, text_of(a)),
    "lower": lambda a: apply(Kind.TEXT, str.lower, text_of(a)),
    "length": lists.length,
    "strposition": lambda part, a: apply(Kind.WHOLE, lambda p, t: t.find(p) + 1, text_of(part), text_of(a)),
    "substring": _substring,
    "left": lambda a, n: apply(Kind.TEXT, lambda t, n: t[: max(n, 0)], text_of(a), whole_of(n)),
    "right": lambda a, n: apply(Kind.TEXT, lambda t, n: t[-n:] if n > 0 else "", text_of(a), whole_of(n)),
    "trim": _trim,
    "replace": ops.replace_text,
}
