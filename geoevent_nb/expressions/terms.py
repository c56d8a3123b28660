"""Term: a typed piece of an expression, which can be evaluated on one event or on a whole batch.

Each operation is written once, as a rule on Python values. A batch runs the rule once for each distinct
combination of values, unless the operation also has an Arrow kernel that gives exactly the same answers.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..model.batch import Batch
from ..model.columns import objects
from ..model.event import Event, plain
from ..model.fields import BOOLEAN, DATE, DOUBLE, FLOAT, GEOMETRY, INTEGER, LONG, SHORT, STRING, FieldType


class Kind(Enum):
    """What a term's values are. Dates and intervals are held as whole microseconds."""

    BOOLEAN = "true or false"
    WHOLE = "a whole number"
    REAL = "a number"
    TEXT = "text"
    DATE = "a date"
    LOCAL = "a local time"  # What the clocks read in some time zone.
    INTERVAL = "an interval"
    MONTHS = "an interval in months"
    GEOMETRY = "a geometry"
    ANY = "a value of any type"  # An object column, or a value inside a group or list.
    NULL = "null"


NUMBERS = (Kind.WHOLE, Kind.REAL)
DATES = (Kind.DATE, Kind.LOCAL)
LISTS = (list, tuple, np.ndarray)
KINDS: dict[str, Kind] = {
    BOOLEAN: Kind.BOOLEAN,
    DATE: Kind.DATE,
    GEOMETRY: Kind.GEOMETRY,
    STRING: Kind.TEXT,
    **dict.fromkeys((SHORT, INTEGER, LONG), Kind.WHOLE),
    **dict.fromkeys((FLOAT, DOUBLE), Kind.REAL),
}
ARROW_TYPES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.REAL: pa.float64(),
    Kind.TEXT: pa.large_string(),
    Kind.NULL: pa.null(),
    **dict.fromkeys((Kind.WHOLE, Kind.DATE, Kind.LOCAL, Kind.INTERVAL, Kind.MONTHS), pa.int64()),
}


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    kind: Kind
    one: Callable[[Event], Any]
    many: Callable[[Batch], Any]  # An Arrow array, or an object array for a kind that Arrow does not hold.
    label: str = "the value"
    is_constant: bool = False
    value: Any = None
    field: str | None = None  # Set when the term is a field and nothing more.
    stored: FieldType | None = None  # The type of that field, or the one that the term was converted to.

    def operand(self, batch: Batch) -> Any:
        """The term's values on a batch, as an argument for an Arrow kernel. A constant stays a scalar."""
        return pa.scalar(self.value, ARROW_TYPES[self.kind]) if self.is_constant else self.many(batch)


def constant(value: Any, kind: Kind) -> Term:
    def many(batch: Batch) -> Any:
        return array_of([value], kind).take(np.zeros(len(batch), np.intp))

    return Term(kind, lambda event: value, many, repr(value), True, value)


def literal(value: Any) -> Term:
    kind, held = classify(value)
    return constant(held, kind)


def classify(value: Any) -> tuple[Kind, Any]:
    """The kind of any Python value, and the value as terms of that kind hold it."""
    value = plain(value)
    if value is None:
        return Kind.NULL, None
    if isinstance(value, str):
        return Kind.TEXT, value
    if isinstance(value, bool):
        return Kind.BOOLEAN, value
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return Kind.WHOLE, value
    if isinstance(value, int | float | Decimal):
        return Kind.REAL, float(Decimal(value))
    if isinstance(value, dt.date):
        return Kind.DATE, microseconds(pd.Timestamp(value))
    if isinstance(value, dt.timedelta):
        return Kind.INTERVAL, value // dt.timedelta(microseconds=1)
    return Kind.ANY, value


def microseconds(moment: pd.Timestamp) -> int:
    try:
        return moment.value // 1000
    except OverflowError:  # Nanoseconds do not reach 9999-12-31, the usual "never".
        return int(moment.asm8.astype("M8[us]").astype(np.int64))


def array_of(values: Sequence[Any], kind: Kind) -> Any:
    return pa.array(values, ARROW_TYPES[kind]) if kind in ARROW_TYPES else objects(values)


def apply(
    kind: Kind,
    rule: Callable[..., Any],
    *terms: Term,
    kernel: Callable[..., Any] | None = None,
    sees_nulls: bool = False,
) -> Term:
    """The term `rule(*terms)`. A null argument makes it null, unless the rule `sees_nulls`."""

    def guarded(*values: Any) -> Any:
        return rule(*values) if sees_nulls or all(value is not None for value in values) else None

    if all(term.is_constant for term in terms):
        return constant(guarded(*(term.value for term in terms)), kind)
    if not sees_nulls and any(term.is_constant and term.value is None for term in terms):
        return constant(None, kind)
    return Term(kind, _on_event(rule, guarded, terms, sees_nulls), _on_batch(kind, guarded, kernel, terms))


def _on_batch(
    kind: Kind, guarded: Callable[..., Any], kernel: Callable[..., Any] | None, terms: tuple[Term, ...]
) -> Callable[[Batch], Any]:
    """The rule on columns: Arrow's kernel where there is one, or else the rule once for each distinct input."""
    has_kernel = all(term.kind in ARROW_TYPES for term in terms)

    def many(batch: Batch) -> Any:
        if kernel is None or not has_kernel:
            return _by_distinct(
                kind, guarded, terms, [None if term.is_constant else term.many(batch) for term in terms]
            )
        operands = [term.operand(batch) for term in terms]
        try:
            return kernel(*operands)
        except pa.ArrowInvalid:  # An overflow in some row, which the rule turns into a null.
            return _by_distinct(kind, guarded, terms, operands)

    return many


def _on_event(
    rule: Callable[..., Any], guarded: Callable[..., Any], terms: Sequence[Term], sees_nulls: bool
) -> Callable[[Event], Any]:
    """A function that applies the rule to one event. It runs often, so common cases are written out."""
    first, last = terms[0].one, terms[-1].one
    if sees_nulls and len(terms) == 1:
        return lambda event: rule(first(event))
    if sees_nulls or len(terms) > 2:
        readers = [term.one for term in terms]
        return lambda event: guarded(*[read(event) for read in readers])
    if len(terms) == 1:
        return lambda event: None if (a := first(event)) is None else rule(a)
    if terms[1].is_constant:
        fixed = terms[1].value
        return lambda event: None if (a := first(event)) is None else rule(a, fixed)
    return lambda event: None if (a := first(event)) is None or (b := last(event)) is None else rule(a, b)


def _by_distinct(kind: Kind, rule: Callable[..., Any], terms: Sequence[Term], arrays: Sequence[Any]) -> Any:
    varying = {place: _encode(arrays[place]) for place, term in enumerate(terms) if not term.is_constant}
    (combination, distinct), *others = varying.values()
    count = len(distinct)
    for codes, values in others:
        combination, seen = pd.factorize(combination * len(values) + codes)
        count = len(seen)
    examples = np.zeros(count, np.intp)
    examples[combination] = np.arange(len(combination))
    arguments = [
        varying[place][1][varying[place][0][examples]] if place in varying else [term.value] * count
        for place, term in enumerate(terms)
    ]
    return array_of(list(map(rule, *arguments)), kind).take(combination)


def _encode(array: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, and the Python values that the codes stand for."""
    if isinstance(array, np.ndarray):
        if pd.api.types.infer_dtype(array) != "string":
            return np.arange(len(array)), array  # Python holds True equal to 1, and cannot hash a list.
        array = pa.array(array, pa.large_string())
    encoded = array.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), objects(encoded.dictionary.to_pylist())
