"""What the Field Calculator's operators and functions do. They follow Java's Math and String."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Callable
from typing import Any

import pyarrow.compute as pc

from ..model.errors import InputError
from ..model.fields import GEOMETRY, FieldType, field_type
from ..model.keys import key_of
from . import lists
from . import operations as ops
from .binding import SHARED, Functions
from .coercion import as_date, as_dates, coerce, if_else, numeric, to_object, to_type
from .operands import CLOCK_TERM
from .operations import arithmetic, real, real2, text_of, whole_of
from .patterns import first_match, matches, substitute
from .terms import KINDS, Kind, Term, apply, literal

_SPACE = "".join(map(chr, range(33)))  # What Java's trim removes.


def _add(left: Term, right: Term) -> Term:
    if ops.are_numbers(left, right):
        return arithmetic("+", left, right)
    kinds = {left.kind, right.kind}
    if Kind.TEXT in kinds:
        return ops.concatenate(*(numeric(side) if side.kind is Kind.DATE else side for side in (left, right)))
    if Kind.ANY in kinds:
        return apply(Kind.ANY, _add_values, coerce(left, Kind.ANY), coerce(right, Kind.ANY))
    return _shift("+", right, left) if right.kind is Kind.DATE else _shift("+", left, right)


def _add_values(*values: Any) -> Any:
    """Add or join two values whose types are not known until the event comes."""
    if all(isinstance(value, str) for value in values):
        return "".join(values)
    left, right = map(literal, values)
    if Kind.ANY in (left.kind, right.kind):
        return None
    try:
        total = _add(left, right)
    except InputError:
        return None
    return None if total.value is None else to_object(total.value, total.kind)


def _shift(symbol: str, left: Term, right: Term) -> Term:
    """A date moves by milliseconds, and two dates differ by milliseconds."""
    if left.kind is not Kind.DATE or right.kind is Kind.DATE:
        return arithmetic(symbol, left, right)
    ticks = ops.relabel(Kind.WHOLE, left)
    moved = arithmetic(symbol, ticks, arithmetic("*", whole_of(right), literal(1000)))
    return apply(Kind.DATE, as_date, moved, kernel=as_dates)


def _extreme(symbol: str) -> Callable[[Term, Term], Term]:
    def extreme(a: Term, b: Term) -> Term:
        if not (a.kind is b.kind is Kind.DATE):
            a, b = numeric(a), numeric(b)
        a, b = ops.unify(a, b)
        wins, kernel = ops.COMPARISONS[symbol]
        return apply(
            a.kind,
            lambda x, y: x if wins(x, y) else y,
            a,
            b,
            kernel=lambda x, y: if_else(kernel(x, y), x, y),
        )

    return extreme


def _round(x: Term) -> Term:
    """Halves go up, so round(-2.5) is -2."""
    if x.kind is Kind.WHOLE:
        return x

    def kernel(array: Any) -> Any:
        floor = pc.floor(array)
        return if_else(pc.less(pc.subtract(array, floor), 0.5), floor, pc.add(floor, 1))

    return whole_of(real(lambda value: math.floor(value) + (value - math.floor(value) >= 0.5), kernel)(x))


def _signed(rule: Callable[[float], int], kernel: Callable[..., Any]) -> Callable[[Term], Term]:
    """Keep the sign of a zero result, as Java does, since it shows in text."""
    return real(lambda value: math.copysign(rule(value), value), kernel)


def _seeded(place: Term, clock: Term, track: Term) -> Term:
    """`random()` follows the event's clock and track, so that every replay agrees."""

    def rule(clock: int | None, track: Any) -> float:
        digest = hashlib.blake2b(repr((place.value, clock, key_of(track))).encode(), digest_size=8).digest()
        return (int.from_bytes(digest) >> 11) / 2**53

    return apply(Kind.REAL, rule, clock, track, sees_nulls=True)


def _conversion(stored: FieldType) -> Callable[[Term], Term]:
    return lambda value: to_type(value, stored)


def _of_text(kind: Kind, rule: Callable[[str], Any]) -> Callable[[Term], Term]:
    return lambda text: apply(kind, rule, text_of(text))


def _of_texts(kind: Kind, rule: Callable[[str, str], Any]) -> Callable[[Term, Term], Term]:
    return lambda text, other: apply(kind, rule, text_of(text), text_of(other))


def _index_of(text: Term, part: Term, start: Term = literal(0)) -> Term:  # noqa: B008
    def rule(text: str, part: str, start: int) -> int:
        return text.find(part, min(max(start, 0), len(text)))

    return apply(Kind.WHOLE, rule, text_of(text), text_of(part), whole_of(start))


def _last_index_of(text: Term, part: Term, start: Term = literal(2**31)) -> Term:  # noqa: B008
    def rule(text: str, part: str, start: int) -> int:
        return -1 if start < 0 else text.rfind(part, 0, start + len(part))

    return apply(Kind.WHOLE, rule, text_of(text), text_of(part), whole_of(start))


def _substring(text: Term, begin: Term, end: Term | None = None) -> Term:
    """A range outside the text gives the whole text, as Esri's sample of the calculator does."""

    def rule(text: str, begin: int, end: int | None = None) -> str:
        end = len(text) if end is None else end
        return text[begin:end] if 0 <= begin <= end <= len(text) else text

    return apply(Kind.TEXT, rule, text_of(text), *map(whole_of, [begin] if end is None else [begin, end]))


def _difference(text: str, other: str) -> int:
    return next(
        (ord(a) - ord(b) for a, b in zip(text, other, strict=False) if a != b), len(text) - len(other)
    )


def _compare_to(a: Term, b: Term) -> Term:
    if a.kind is b.kind is Kind.TEXT:
        return apply(Kind.WHOLE, _difference, a, b)
    return arithmetic("-", ops.compare(">", a, b), ops.compare("<", a, b))


def _equals(a: Term, b: Term) -> Term:
    same = ops.coalesce(ops.compare("=", a, b), literal(False))
    return ops.any_of(same, ops.all_of(ops.is_null(a), ops.is_null(b)))


def _equality(symbol: str, a: Term, b: Term) -> Term:
    """`x == null` asks whether x is null, as in Java."""
    if Kind.NULL not in (a.kind, b.kind):
        return ops.compare(symbol, a, b)
    return _equals(a, b) if symbol == "=" else ops.negate(_equals(a, b))


NAMED: Functions = {
    **{
        name: real(getattr(math, name), getattr(pc, name))
        for name in ("acos", "asin", "atan", "cos", "exp", "log10", "log1p", "sin", "sqrt", "tan")
    },
    **{name: real(getattr(math, name)) for name in ("cbrt", "cosh", "expm1", "sinh", "tanh", "ulp")},
    "abs": ops.absolute,
    "atan2": real2(math.atan2, pc.atan2),
    "ceil": _signed(math.ceil, pc.ceil),
    "copySign": real2(math.copysign),
    "E": lambda: literal(math.e),
    "floor": _signed(math.floor, pc.floor),
    "getExponent": lambda x: whole_of(real(lambda x: max(math.frexp(x)[1] - 1, -1023) if x else -1023)(x)),
    "hypot": real2(math.hypot),
    **dict.fromkeys(("IEEEremainder", "IEEERemainder"), real2(math.remainder)),
    "log": real(math.log, pc.ln),
    "max": _extreme(">="),
    "min": _extreme("<="),
    "nextAfter": real2(math.nextafter),
    "nextUp": real(lambda x: math.nextafter(x, math.inf)),
    "PI": lambda: literal(math.pi),
    "pow": real2(math.pow, pc.power),
    "random": lambda: _seeded(literal(0), CLOCK_TERM, literal(None)),
    "rint": _signed(round, pc.round),
    "round": _round,
    "scalb": real2(lambda x, power: math.ldexp(x, int(power))),
    "signum": real(lambda x: (x > 0) - (x < 0)),
    "toDegrees": lambda x: arithmetic("*", x, literal(180 / math.pi)),
    "toRadians": lambda x: arithmetic("*", x, literal(math.pi / 180)),
    "compareTo": _compare_to,
    "compareToIgnoreCase": _of_texts(
        Kind.WHOLE, lambda text, other: _difference(text.lower(), other.lower())
    ),
    "concat": lambda text, other: ops.concatenate(text, other),
    "contains": _of_texts(Kind.BOOLEAN, str.__contains__),
    "endsWith": _of_texts(Kind.BOOLEAN, str.endswith),
    "equals": _equals,
    "equalsIgnoreCase": _of_texts(Kind.BOOLEAN, lambda text, other: text.lower() == other.lower()),
    "indexOf": _index_of,
    "isEmpty": _of_text(Kind.BOOLEAN, lambda text: not text),
    "isNull": ops.is_null,
    "lastIndexOf": _last_index_of,
    "length": lambda text: lists.length(text),
    "matches": matches,
    "replace": ops.replace_text,
    "replaceAll": functools.partial(substitute, 0),
    "replaceFirst": functools.partial(substitute, 1),
    "startsWith": _of_texts(Kind.BOOLEAN, str.startswith),
    "substring": _substring,
    "toLowerCase": _of_text(Kind.TEXT, str.lower),
    "toUpperCase": _of_text(Kind.TEXT, str.upper),
    "trim": _of_text(Kind.TEXT, lambda text: text.strip(_SPACE)),
    "valueOf": lambda value: ops.coalesce(text_of(value), literal("null")),
    "nvl": lambda value, otherwise: ops.coalesce(value, otherwise),
    **{f"to{stored}": _conversion(field_type(stored)) for stored in KINDS if stored != GEOMETRY},
    "currentTime": lambda: CLOCK_TERM,
    "receivedTime": lambda: CLOCK_TERM,
}

FUNCTIONS: Functions = {
    **SHARED,
    **NAMED,
    **{symbol: functools.partial(arithmetic, symbol) for symbol in "*/%"},
    **{symbol: functools.partial(_equality, symbol) for symbol in ("=", "<>")},
    "+": _add,
    "-": functools.partial(_shift, "-"),
    "^": NAMED["pow"],
    "neg": ops.minus,
    "seeded": _seeded,
    "first_match": first_match,
}
