"""The operators that both languages share: comparison, three-valued logic, arithmetic and choice."""

from __future__ import annotations

import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..model.batch import Batch
from ..model.errors import InputError
from ..model.event import Event
from ..model.fields import FLOAT, NumericText
from .coercion import as_long, coerce, convert, finite, finites, if_else, keep, numeric, require, text_to_real
from .terms import ARROW_TYPES, NUMBERS, Kind, Term, apply, classify, constant

COMPARISONS = {
    "=": (operator.eq, pc.equal),
    "<>": (operator.ne, pc.not_equal),
    "<": (operator.lt, pc.less),
    "<=": (operator.le, pc.less_equal),
    ">": (operator.gt, pc.greater),
    ">=": (operator.ge, pc.greater_equal),
}
_EQUALITIES = ("=", "<>")
# Two values of different kinds are compared as whichever comes first here.
_STRONGEST = (Kind.LOCAL, Kind.DATE, Kind.REAL, Kind.WHOLE, Kind.BOOLEAN, Kind.INTERVAL, Kind.TEXT)
_LIKE_A_NUMBER = r"^[^!-~]*[-+]?[\d.]+([eE][-+]?\d+)?[^!-~]*$"
_LONG_IDS = re.compile(r"[0-9]{16,99} [0-9]{16,99}")  # Floats would lose their last digits.
_LONGEST_TEXT = 10_000_000


def compare(symbol: str, left: Term, right: Term) -> Term:
    rule, kernel = COMPARISONS[symbol]
    if Kind.NULL in (left.kind, right.kind):
        return constant(None, Kind.BOOLEAN)
    if symbol not in _EQUALITIES and are_numbers(left, right):
        left, right = numeric(left), numeric(right)
    if symbol not in _EQUALITIES and left.kind is right.kind is Kind.TEXT and _may_be_numbers(left, right):
        return _order_of_text(symbol, left, right)
    if Kind.ANY in (left.kind, right.kind):
        return apply(
            Kind.BOOLEAN, comparison_of_objects(symbol), coerce(left, Kind.ANY), coerce(right, Kind.ANY)
        )
    return apply(Kind.BOOLEAN, rule, *_comparable(left, right, symbol in _EQUALITIES), kernel=kernel)


def are_numbers(*terms: Term) -> bool:
    """Whether each is a number, or a field of numbers that a stray word has made text."""
    return all(term.kind in NUMBERS or isinstance(term.stored, NumericText) for term in terms)


def _may_be_numbers(*texts: Term) -> bool:
    return not any(term.is_constant and text_to_real(term.value or "") is None for term in texts)


def _order_of_text(symbol: str, left: Term, right: Term) -> Term:
    rule, kernel = COMPARISONS[symbol]
    by_value = apply(Kind.BOOLEAN, functools.partial(_in_order, rule), left, right)

    def many(batch: Batch) -> Any:
        sides = left.many(batch), right.many(batch)
        has_numbers = any(pc.any(pc.match_substring_regex(side, _LIKE_A_NUMBER)).as_py() for side in sides)
        return by_value.many(batch) if has_numbers else kernel(*sides)

    return replace(by_value, many=many)


def _in_order(rule: Callable[[Any, Any], bool], first: str, second: str) -> bool | None:
    """Numbers go by value, so that 100 is above 9. Between a number and a word with no digit there is no order."""
    numbers = text_to_real(first), text_to_real(second)
    if None not in numbers:
        return rule(int(first), int(second)) if _LONG_IDS.fullmatch(f"{first} {second}") else rule(*numbers)
    if numbers != (None, None) and not all(any(map(str.isdigit, text)) for text in (first, second)):
        return None
    return rule(first, second)


def comparison_of_objects(symbol: str) -> Callable[[Any, Any], bool | None]:
    """A function that compares two values whose kinds are not known until the event comes."""
    rule, equality = COMPARISONS[symbol][0], symbol in _EQUALITIES

    def by_value(first: Any, second: Any) -> bool | None:
        if type(first) is type(second) is str:  # The usual case, which needs no conversion.
            return rule(first, second) if equality else _in_order(rule, first, second)
        (first_kind, first), (second_kind, second) = classify(first), classify(second)
        kind = _shared_kind(first_kind, second_kind, equality)
        if kind is None:
            return None
        first, second = convert(first, first_kind, kind), convert(second, second_kind, kind)
        return None if first is None or second is None else rule(first, second)

    return by_value


def _shared_kind(first: Kind, second: Kind, equality: bool) -> Kind | None:
    kinds = {first, second}
    if not kinds <= set(_STRONGEST):
        return None
    if kinds == {Kind.TEXT, Kind.WHOLE}:
        return Kind.TEXT if equality else Kind.REAL  # As with track ids, 7 is '7' and is not '007'.
    if kinds == {Kind.INTERVAL, Kind.WHOLE}:
        return Kind.REAL
    return min(kinds, key=_STRONGEST.index)


def _comparable(left: Term, right: Term, equality: bool) -> tuple[Term, Term]:
    left, right = _like(left, right), _like(right, left)
    kind = _shared_kind(left.kind, right.kind, equality)
    if kind is None:
        raise InputError(
            f"{left.label} is {left.kind.value} and {right.label} is {right.kind.value}: they cannot be "
            "compared. A geometry is tested with spatial(), or with IS NULL."
        )
    return require(left, kind), require(right, kind)


def _like(term: Term, other: Term) -> Term:
    """A constant takes the type of what it is compared with, as a filter's value does on the server."""
    if term.kind is Kind.TEXT and are_numbers(term, other):
        return apply(Kind.TEXT, _plainly_spelled, term)
    if not term.is_constant or term.value is None:
        return term
    if term.kind is Kind.TEXT and other.kind in NUMBERS and not other.is_constant:
        term = numeric(term)
    if term.kind is Kind.REAL and other.stored == FLOAT and abs(term.value) < 1e38:
        return constant(float(np.float32(term.value)), Kind.REAL)
    return term


def _plainly_spelled(text: str) -> str:
    """Respell text that is a number, so that 50.0 equals 50. A code such as 12A stays as it is."""
    number = text_to_real(text)
    return text if number is None or text.isdigit() else repr(number).removesuffix(".0")


def member(subject: Term, *options: Term) -> Term:
    """`subject IN (options)`: one lookup in a set for the constants of each kind."""
    tests, sets = [], dict[Kind, tuple[Term, set[Any]]]()
    for option in options:
        if not option.is_constant or option.value is None or subject.kind is Kind.NULL:
            tests.append(compare("=", subject, option))
        elif subject.kind is Kind.ANY:
            sets.setdefault(option.kind, (subject, set()))[1].add(option.value)
        else:
            left, right = _comparable(subject, option, True)
            sets.setdefault(left.kind, (left, set()))[1].add(right.value)
    return any_of(*tests, *(_in_set(left, kind, values) for kind, (left, values) in sets.items()))


def _in_set(subject: Term, kind: Kind, values: set[Any]) -> Term:
    if subject.kind is Kind.ANY:
        converted = functools.cache(lambda shared: {convert(value, kind, shared) for value in values})

        def by_value(value: Any) -> bool | None:
            found, held = classify(value)
            shared = _shared_kind(found, kind, True)
            if shared is None or (held := convert(held, found, shared)) is None:
                return None
            return held in converted(shared) or (None if None in converted(shared) else False)

        return apply(Kind.BOOLEAN, by_value, subject)
    zeros = [0.0, -0.0] if kind is Kind.REAL and 0 in values else []  # Arrow tells the two apart.
    wanted = pa.array([*values, *zeros], ARROW_TYPES[kind])
    return apply(
        Kind.BOOLEAN,
        values.__contains__,
        subject,
        kernel=lambda array: keep(array.is_valid(), pc.is_in(array, value_set=wanted)),
    )


def truth(term: Term) -> Term:
    if term.kind not in (Kind.BOOLEAN, Kind.ANY, Kind.NULL):
        raise InputError(
            f"{term.label} is {term.kind.value}, and true or false is needed here. Compare it with something."
        )
    return coerce(term, Kind.BOOLEAN)


def _connective(decisive: bool, kernel: Callable[..., Any], *terms: Term) -> Term:
    tests = [test for test in map(truth, terms) if not (test.is_constant and test.value is (not decisive))]
    if any(test.is_constant and test.value is decisive for test in tests):
        return constant(decisive, Kind.BOOLEAN)
    if all(test.is_constant for test in tests):
        return tests[0] if tests else constant(not decisive, Kind.BOOLEAN)
    if len(tests) == 1:
        return tests[0]
    readers = [test.one for test in tests]

    def one(event: Event) -> bool | None:
        outcome: bool | None = not decisive
        for read in readers:
            value = read(event)
            if value is decisive:
                return decisive
            if value is None:
                outcome = None
        return outcome

    return Term(Kind.BOOLEAN, one, lambda batch: functools.reduce(kernel, (t.many(batch) for t in tests)))


all_of = functools.partial(_connective, False, pc.and_kleene)
any_of = functools.partial(_connective, True, pc.or_kleene)


def negate(term: Term) -> Term:
    return apply(Kind.BOOLEAN, operator.not_, truth(term), kernel=pc.invert)


def is_null(term: Term) -> Term:
    if term.kind in ARROW_TYPES or term.is_constant:
        return apply(Kind.BOOLEAN, lambda value: value is None, term, kernel=pc.is_null, sees_nulls=True)
    read = term.one
    return Term(
        Kind.BOOLEAN,
        lambda event: read(event) is None,
        lambda batch: pa.array([value is None for value in term.many(batch)], pa.bool_()),
    )


def choose(condition: Term, then: Term, otherwise: Term) -> Term:
    """`then` where the condition is true, and `otherwise` where it is false or unknown."""
    then, otherwise = unify(then, otherwise)
    test, first, second = truth(condition), then.one, otherwise.one
    if test.is_constant:
        return then if test.value else otherwise

    def many(batch: Batch) -> Any:
        mask = test.many(batch).fill_null(False)
        if then.kind in ARROW_TYPES:
            return if_else(mask, then.operand(batch), otherwise.operand(batch))
        return np.where(mask.to_numpy(zero_copy_only=False), then.many(batch), otherwise.many(batch))

    return Term(then.kind, lambda event: first(event) if test.one(event) else second(event), many)


def coalesce(*terms: Term) -> Term:
    terms = tuple(unify(*terms))
    return apply(
        terms[0].kind,
        lambda *values: next((value for value in values if value is not None), None),
        *terms,
        kernel=pc.coalesce,
        sees_nulls=True,
    )


def relabel(kind: Kind, term: Term) -> Term:
    """Change a term's kind among date, interval and whole number, leaving its microseconds as they are."""
    return Term(kind, term.one, term.many, term.label, term.is_constant, term.value)


def unify(*terms: Term) -> Sequence[Term]:
    """Convert the branches of a CASE, or the like, to one kind."""
    kinds = {term.kind for term in terms} - {Kind.NULL}
    kinds = {Kind.LOCAL} if Kind.LOCAL in kinds else kinds
    kind = Kind.ANY if len(kinds) > 1 else next(iter(kinds), Kind.BOOLEAN)
    return [coerce(term, Kind.REAL if kinds == set(NUMBERS) else kind) for term in terms]


def _quotient(a: int, b: int) -> int | None:
    """Divide whole numbers, rounding towards zero as Java and SQL do."""
    return as_long(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)) if b else None


def _remainder(a: int, b: int) -> int | None:
    return abs(a) % abs(b) * (-1 if a < 0 else 1) if b else None


def _quotients(a: Any, b: Any) -> Any:
    return pc.divide_checked(a, keep(pc.not_equal(b, 0), b))


_WHOLE: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "+": (lambda a, b: as_long(a + b), pc.add_checked),
    "-": (lambda a, b: as_long(a - b), pc.subtract_checked),
    "*": (lambda a, b: as_long(a * b), pc.multiply_checked),
    "/": (_quotient, _quotients),
    "%": (_remainder, lambda a, b: pc.subtract(a, pc.multiply(_quotients(a, b), b))),
}


def _remainders(a: Any, b: Any) -> Any:
    a, b = (pa.array([x.as_py()], pa.float64()) if isinstance(x, pa.Scalar) else x for x in (a, b))
    with np.errstate(invalid="ignore"):
        return pa.array(np.fmod(a.to_numpy(zero_copy_only=False), b.to_numpy(zero_copy_only=False)))


_REAL: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "+": (operator.add, pc.add),
    "-": (operator.sub, pc.subtract),
    "*": (operator.mul, pc.multiply),
    "/": (operator.truediv, pc.divide),
    "%": (math.fmod, _remainders),
}


def arithmetic(symbol: str, left: Term, right: Term) -> Term:
    """Apply an operator to numbers. Whole ones stay whole, and an overflow or a division by zero is null."""
    left, right = numeric(left), numeric(right)
    if left.kind is right.kind is Kind.WHOLE:
        rule, kernel = _WHOLE[symbol]
        return apply(Kind.WHOLE, rule, left, right, kernel=kernel)
    rule, kernel = _REAL[symbol]
    return real_function(rule, left, right, kernel=kernel)


def minus(term: Term) -> Term:
    return arithmetic("*", term, constant(-1, Kind.WHOLE))


def absolute(term: Term) -> Term:
    if (term := numeric(term)).kind is Kind.WHOLE:
        return apply(Kind.WHOLE, lambda value: as_long(abs(value)), term, kernel=pc.abs_checked)
    return real_function(abs, term, kernel=pc.abs)


def real_function(rule: Callable[..., Any], *terms: Term, kernel: Callable[..., Any] | None = None) -> Term:
    """A function of numbers, null wherever it is undefined or infinite."""

    def defined(*values: float) -> float | None:
        try:
            return finite(float(rule(*values)))
        except (ValueError, ArithmeticError):
            return None

    reals = [require(numeric(term), Kind.REAL) for term in terms]
    return apply(Kind.REAL, defined, *reals, kernel=kernel and (lambda *arrays: finites(kernel(*arrays))))


def real(rule: Callable[[float], Any], kernel: Callable[..., Any] | None = None) -> Callable[[Term], Term]:
    return lambda x: real_function(rule, x, kernel=kernel)


def real2(rule: Callable[..., Any], kernel: Callable[..., Any] | None = None) -> Callable[[Term, Term], Term]:
    return lambda x, y: real_function(rule, x, y, kernel=kernel)


def text_of(term: Term) -> Term:
    return coerce(term, Kind.TEXT)


def whole_of(term: Term) -> Term:
    return require(term, Kind.WHOLE)


def concatenate(*terms: Term) -> Term:
    nothing = pa.scalar("", pa.large_string())
    return apply(
        Kind.TEXT,
        lambda *parts: "".join(parts),
        *map(text_of, terms),
        kernel=lambda *parts: pc.binary_join_element_wise(*parts, nothing),
    )


def replace_text(text: Term, old: Term, new: Term) -> Term:
    def rule(text: str, old: str, new: str) -> str:
        check_length(len(text) + text.count(old) * (len(new) - len(old)))
        return text.replace(old, new)

    return apply(Kind.TEXT, rule, *map(text_of, (text, old, new)))


def check_length(length: int) -> None:
    if length > _LONGEST_TEXT:
        raise InputError(f"A replacement would make text of over {_LONGEST_TEXT:,} characters. Replace less.")
