"""Conditions: SQL text and spatial tests, combined with `&`, `|` and `~` under SQL's three-valued logic.

A condition is a value with no state. The node that uses one keeps the previous locations, and hands the
condition what it observed: what it knew when the event arrived.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import geopandas as gpd
import numpy as np

from ..geofences.query import LocationSource, Sighting, SpatialQuery, Steps
from ..geofences.store import Geofences, as_geofences
from ..model.errors import InputError
from .reads import names_read
from .sql import Sql

if TYPE_CHECKING:
    from ..model.batch import Batch
    from ..model.definition import Definition
    from ..model.event import Event

Observed: TypeAlias = Mapping[LocationSource, Sighting]
ObservedBatch: TypeAlias = Mapping[LocationSource, Steps]

TRUTH_IN_WORDS = {True: "true", False: "false", None: "unknown"}


class Truths(NamedTuple):
    """A condition's value on each row. A row that is neither true nor unknown is false."""

    true: np.ndarray
    unknown: np.ndarray


class Condition:
    """What `where` and `spatial` make. Combine conditions with `&`, `|` and `~`.

    Each is true, false or unknown for an event, as in SQL.

    Examples
    --------
    The opposite of unknown is unknown, so a null passes neither way.

    >>> import geoevent_nb as ge
    >>> fast = ge.where("speed > 65")
    >>> [len(ge.Filter(fast | ~fast).process({"speed": speed})) for speed in (50, None)]
    [1, 0]
    """

    def __and__(self, other: Condition | str) -> Condition:
        return And.of(self, as_condition(other))

    def __rand__(self, other: str) -> Condition:
        return And.of(as_condition(other), self)

    def __or__(self, other: Condition | str) -> Condition:
        return Or.of(self, as_condition(other))

    def __ror__(self, other: str) -> Condition:
        return Or.of(as_condition(other), self)

    def __invert__(self) -> Condition:
        return Not(self)

    def __bool__(self) -> bool:
        raise InputError("Combine conditions with &, | and ~. Python's and, or and not would lose a part.")

    def __deepcopy__(self, memo: object) -> Condition:
        return self

    def test(self, event: Event, observed: Observed) -> bool | None:
        raise NotImplementedError

    def test_batch(self, batch: Batch, observed: ObservedBatch) -> Truths:
        raise NotImplementedError

    def explain(self, event: Event, observed: Observed) -> str:
        """The parts that decided its value, in words."""
        raise NotImplementedError

    def describe(self) -> str:
        """The condition itself in words, for a diagram or a build sheet."""
        raise NotImplementedError

    def queries(self) -> tuple[SpatialQuery, ...]:
        """The spatial tests that it makes, such as inside or exit."""
        return tuple(query for leaf in leaves(self) for query in leaf.queries())

    def fields(self) -> tuple[str, ...]:
        """The fields and tags that it reads."""
        return tuple(dict.fromkeys(field for leaf in leaves(self) for field in leaf.fields()))

    def uses_clock(self) -> bool:
        return any(leaf.uses_clock() for leaf in leaves(self))

    def check(self, definition: Definition) -> None:
        """Refuse SQL that does not fit the definition."""

    def with_fences(self, change: Callable[[Geofences], Geofences]) -> Condition:
        """A copy of this one `where` or `spatial` part, with any fences in it changed."""
        return self


@dataclass(frozen=True, repr=False, eq=False)
class Where(Condition):
    sql: Sql

    def __repr__(self) -> str:
        return f"ge.where({self.sql.text!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return where, (self.sql.text,)

    def test(self, event: Event, observed: Observed) -> bool | None:
        return self.sql.test(event)

    def test_batch(self, batch: Batch, observed: ObservedBatch) -> Truths:
        return Truths(*self.sql.test_batch(batch))

    def explain(self, event: Event, observed: Observed) -> str:
        fields = self.sql.fields_of(event.definition)
        values = ", ".join(f"{field} is {_shown(event[field])}" for field in fields)
        verdict = f"{self.describe()} is {TRUTH_IN_WORDS[self.test(event, observed)]}"
        return f"{verdict} ({values})" if values else verdict

    def describe(self) -> str:
        return self.sql.text.strip()

    def queries(self) -> tuple[SpatialQuery, ...]:
        return ()

    def fields(self) -> tuple[str, ...]:
        return names_read(self.sql)

    def uses_clock(self) -> bool:
        return self.sql.uses_clock

    def check(self, definition: Definition) -> None:
        self.sql.check(definition)


@dataclass(frozen=True, repr=False, eq=False)
class Not(Condition):
    part: Condition

    def __invert__(self) -> Condition:
        return self.part

    def __repr__(self) -> str:
        return f"~{_bracketed(self.part)}"

    def test(self, event: Event, observed: Observed) -> bool | None:
        truth = self.part.test(event, observed)
        return None if truth is None else not truth

    def test_batch(self, batch: Batch, observed: ObservedBatch) -> Truths:
        true, unknown = self.part.test_batch(batch, observed)
        return Truths(~(true | unknown), unknown)

    def explain(self, event: Event, observed: Observed) -> str:
        truth = TRUTH_IN_WORDS[self.test(event, observed)]
        return f"{self.part.explain(event, observed)}, so its NOT is {truth}"

    def describe(self) -> str:
        return f"NOT ({self.part.describe()})"


@dataclass(frozen=True, repr=False, eq=False)
class _Junction(Condition):
    parts: tuple[Condition, ...]
    _deciding: ClassVar[bool]  # One part with this value gives it to the whole, whatever is unknown.
    _symbol: ClassVar[str]

    @classmethod
    def of(cls, *parts: Condition) -> Condition:
        return cls(tuple(each for part in parts for each in (part.parts if type(part) is cls else [part])))

    def __repr__(self) -> str:
        return f" {self._symbol} ".join(map(_bracketed, self.parts))

    def test(self, event: Event, observed: Observed) -> bool | None:
        truths = [part.test(event, observed) for part in self.parts]
        return self._deciding if self._deciding in truths else None if None in truths else not self._deciding

    def test_batch(self, batch: Batch, observed: ObservedBatch) -> Truths:
        decided, doubted = np.zeros((2, len(batch)), bool)
        for part in self.parts:
            true, unknown = part.test_batch(batch, observed)
            decided |= true if self._deciding else ~(true | unknown)
            doubted |= unknown
        return Truths(decided if self._deciding else ~(decided | doubted), doubted & ~decided)

    def explain(self, event: Event, observed: Observed) -> str:
        truth = self.test(event, observed)
        return "; ".join(
            part.explain(event, observed) for part in self.parts if part.test(event, observed) == truth
        )

    def describe(self) -> str:
        return f" {type(self).__name__.upper()} ".join(f"({part.describe()})" for part in self.parts)


class And(_Junction):
    _deciding, _symbol = False, "&"


class Or(_Junction):
    _deciding, _symbol = True, "|"


def where(text: str) -> Condition:
    """A condition on an event's fields.

    Parameters
    ----------
    text : str
        SQL `WHERE` text, as in an ArcGIS definition query.

    Returns
    -------
    Condition

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.where("speed > 65") & ~ge.where("driver IS NULL")
    ge.where('speed > 65') & ~ge.where('driver IS NULL')
    """
    if not isinstance(text, str):
        raise InputError(f'where takes SQL text, such as "speed > 65", not a {type(text).__name__}.')
    return Where(Sql(text))


def as_condition(condition: Condition | str) -> Condition:
    """Take a processor's argument, which is SQL text or a Condition, as a Condition."""
    if isinstance(condition, Condition):
        return condition
    if isinstance(condition, str):
        return where(condition)
    raise InputError(
        f'A condition is SQL text such as "speed > 65", or is made with where and spatial; this is a '
        f"{type(condition).__name__}. To chain a condition with processors, put it in Filter(...)."
    )


def leaves(condition: Condition) -> Iterator[Condition]:
    """The `where` and `spatial` parts, as written."""
    if isinstance(condition, Not):
        yield from leaves(condition.part)
    elif isinstance(condition, _Junction):
        yield from (leaf for part in condition.parts for leaf in leaves(part))
    else:
        yield condition


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    """The parts that must all be true."""
    return condition.parts if isinstance(condition, And) else (condition,)


def sql_of(leaf: Condition) -> Sql | None:
    return leaf.sql if isinstance(leaf, Where) else None


def with_leaves(condition: Condition, change: Callable[[Condition], Condition]) -> Condition:
    """The same condition, with each `where` and `spatial` part changed."""
    if isinstance(condition, Not):
        return Not(with_leaves(condition.part, change))
    if isinstance(condition, _Junction):
        return type(condition)(tuple(with_leaves(part, change) for part in condition.parts))
    return change(condition)


def with_fences(argument: Any, change: Callable[[Geofences], Geofences]) -> Any:
    """A processor's argument, with any fences in it changed."""
    if isinstance(argument, Geofences | gpd.GeoDataFrame):
        return change(as_geofences(argument))
    if isinstance(argument, Condition):
        return with_leaves(argument, lambda leaf: leaf.with_fences(change))
    if isinstance(argument, SpatialQuery):
        return argument.on(change(argument.fences))
    if type(argument) is tuple:
        return tuple(with_fences(value, change) for value in argument)
    if isinstance(argument, Mapping):
        return {label: with_fences(value, change) for label, value in argument.items()}
    return argument


def _bracketed(condition: Condition) -> str:
    return f"({condition!r})" if isinstance(condition, _Junction) else repr(condition)


def _shown(value: object) -> str:
    text = "null" if value is None else repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 60 else f"{text[:59]}…"
