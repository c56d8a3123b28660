"""Batch: events of one definition as columns, and their place in the order of all events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .columns import Column, cast, from_python, stack, to_python
from .definition import Definition, common_definition
from .event import Event, new_event
from .points import as_shapes

NO_FIELDS = Definition("Places", {})  # For a batch that is only its rows' places in the order.
_EVENTS_AT_ONCE = 4096


@dataclass(frozen=True, slots=True)
class OnDemand:
    """A column for `Batch.derive` that is costly to make, and that a later node may well leave out.

    `take` makes the values of the rows with these numbers. It may be called at any time, so it must read no state.
    """

    take: Callable[[np.ndarray], Column]


class _Selection:
    """`source[rows]`, gathered only when read, so that a filter pays for no column that nobody uses."""

    __slots__ = ("fresh", "rows", "source")

    def __init__(
        self, source: Column, rows: np.ndarray | slice | None = None, *, fresh: bool = False
    ) -> None:
        self.source, self.rows, self.fresh = source, rows, fresh

    def read(self) -> Column:
        if self.rows is not None:
            self.source = (
                self.source[self.rows] if isinstance(self.rows, slice) else self.source.take(self.rows)
            )
            self.rows = None
        return self.source

    def hand_over(self) -> Column:
        """An array that the user may write to: no input, cache or other output shares it."""
        if isinstance(self.rows, np.ndarray):
            return self.source.take(self.rows)
        column = self.read()
        fresh, self.fresh = self.fresh, False
        return column if fresh else column.copy()


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Rows in arrival order. No array in a batch is ever written to.

    Rows from several batches fall in the order of one-at-a-time handling when sorted by clock, cause, then path.
    """

    definition: Definition
    _columns: dict[str, _Selection]
    clock: np.ndarray
    cause: np.ndarray  # The position of the input event. Below zero for a row that a node's timer made.
    path: tuple[np.ndarray | int, ...] = ()  # The branches taken, and the row's turn among a node's outputs.
    port: str | None = None  # The branch that a Choice chose.

    @staticmethod
    def of(
        definition: Definition, columns: Mapping[str, Column], clock: np.ndarray, cause: np.ndarray
    ) -> Batch:
        return Batch(
            definition, {name: _Selection(columns[name]) for name in definition.fields}, clock, cause
        )

    @staticmethod
    def from_events(events: Sequence[Event], definition: Definition, cause: np.ndarray) -> Batch:
        columns = {
            name: from_python([event.field_values[name] for event in events], kind)
            for name, kind in definition.fields.items()
        }
        return Batch.of(definition, columns, np.array([event.clock for event in events], np.int64), cause)

    @staticmethod
    def timed(definition: Definition, columns: Mapping[str, Column], clock: np.ndarray, cause: int) -> Batch:
        """Rows that no event caused, in the order given, each stamped with the moment that it fell due."""
        return Batch.of(definition, columns, clock, np.full(len(clock), cause)).numbered()

    @staticmethod
    def empty(definition: Definition) -> Batch:
        return Batch.from_events([], definition, np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.clock)

    def __getitem__(self, field: str) -> Column:
        """A field's column, by its exact name."""
        return self._columns[field].read()

    def ungathered(self, field: str) -> _Selection:
        """A field's column for another batch to share, with its rows still not gathered."""
        return self._columns[field]

    def values(self, field: str, rows: np.ndarray) -> Column:
        """`self[field][rows]`, without gathering the rest of the column."""
        column = self._columns[field]
        if isinstance(column.rows, np.ndarray):
            return column.source.take(column.rows[rows])
        return column.read().take(rows)

    def shares(self, field: str, other: Batch) -> bool:
        """Whether a field of a batch as long as this is the same rows of the same array. Neither is read."""
        ours, theirs = self._columns[field], other._columns[field]
        if ours.source is not theirs.source or type(ours.rows) is not type(theirs.rows):
            return False
        return bool(np.all(ours.rows == theirs.rows))

    def take(self, rows: np.ndarray | slice) -> Batch:
        """The rows that a mask, a slice or row numbers select. A row that repeats needs `numbered` afterwards."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        composed: dict[int, np.ndarray] = {}
        columns = {}
        for name, column in self._columns.items():
            if isinstance(column.rows, np.ndarray):
                if id(column.rows) not in composed:
                    composed[id(column.rows)] = column.rows[rows]
                columns[name] = _Selection(column.source, composed[id(column.rows)])
            else:
                columns[name] = _Selection(column.read(), rows)
        path = tuple(step if isinstance(step, int) else step[rows] for step in self.path)
        return Batch(self.definition, columns, self.clock[rows], self.cause[rows], path, self.port)

    def derive(
        self,
        definition: Definition,
        new: Mapping[str, Column | OnDemand] | None = None,
        *,
        renamed: Mapping[str, str] | None = None,
    ) -> Batch:
        """The same rows under another definition.

        Each field is in `new`, or is the field of this batch that `renamed` gives for it, or keeps its name.
        """
        new, renamed = new or {}, renamed or {}
        on_demand = [name for name, column in new.items() if isinstance(column, OnDemand)]
        rows = dict.fromkeys(on_demand, np.arange(len(self)) if on_demand else None)
        columns = {
            name: _Selection(new[name], rows.get(name))
            if name in new
            else self._columns[renamed.get(name, name)]
            for name in definition.fields
        }
        return Batch(definition, columns, self.clock, self.cause, self.path)

    def assemble(self, definition: Definition, sources: Mapping[str, tuple[Batch, str]]) -> Batch:
        """These rows' places in the order, with each field from some batch of the same length."""
        columns = {name: batch.ungathered(field) for name, (batch, field) in sources.items()}
        return Batch(definition, columns, self.clock, self.cause, self.path)

    def numbered(self, turn: np.ndarray | int | None = None) -> Batch:
        """Give rows that came from the same row an order among themselves: `turn`, or else the order they have."""
        return replace(self, path=(*self.path, np.arange(len(self)) if turn is None else turn))

    def through(self, port: str | None) -> Batch:
        return replace(self, port=port)

    def compact(self) -> Batch:
        """The same batch, no longer keeping alive the rows that it left out."""
        for column in self._columns.values():
            column.read()
        return self

    def hand_over(self) -> dict[str, Column]:
        """The columns, for a frame that the user will own."""
        return {name: as_shapes(column.hand_over()) for name, column in self._columns.items()}

    def events(self) -> Iterator[Event]:
        names, definition = list(self._columns), self.definition
        for start in range(0, len(self), _EVENTS_AT_ONCE):
            rows = slice(start, start + _EVENTS_AT_ONCE)
            columns = [to_python(self[name][rows]) for name in names]
            for clock, *values in zip(self.clock[rows].tolist(), *columns, strict=True):
                yield new_event(dict(zip(names, values, strict=True)), definition, clock)


def arrival_order(batches: Sequence[Batch]) -> np.ndarray:
    """The row numbers, in the batches laid end to end, in the order that the rows arrive."""
    clock, cause = _keys(batches)
    if not len(cause) or cause.min() >= 0:
        # The cause alone usually settles it, and a stable sort merges sorted runs in linear time.
        order = np.argsort(cause, kind="stable")
        causes, clocks = cause[order], clock[order]
        if (causes[1:] != causes[:-1]).all() and (clocks[1:] >= clocks[:-1]).all():
            return order
    return np.lexsort([*reversed(_paths(batches)), cause, clock])


def interleave(batches: Sequence[Batch]) -> Iterator[tuple[int, Event]]:
    """Every event in arrival order, with its row number in the batches laid end to end."""
    if len(batches) == 1:
        yield from enumerate(batches[0].events())
    elif batches:
        streams = [batch.events() for batch in batches]
        order = arrival_order(batches)
        owners = np.repeat(np.arange(len(batches)), [len(batch) for batch in batches])[order]
        for row, owner in zip(order.tolist(), owners.tolist(), strict=True):
            yield row, next(streams[owner])


def places(batches: Sequence[Batch], definition: Definition) -> Batch:
    """The batches' places in the order, end to end, with no columns yet: `take` rows, then `derive`."""
    return Batch(definition, {}, *_keys(batches), tuple(_paths(batches)))


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Batches end to end. Their definitions may differ in dtypes only."""
    if len(batches) == 1:
        return batches[0]
    definition = common_definition([batch.definition for batch in batches])
    columns = {
        name: _Selection(stack([cast(batch[name], kind) for batch in batches]), fresh=True)
        for name, kind in definition.fields.items()
    }
    return replace(places(batches, definition), _columns=columns)


def combine(batches: Sequence[Batch]) -> Batch:
    """Batches of one definition as one, in arrival order."""
    return batches[0] if len(batches) == 1 else concatenate(batches).take(arrival_order(batches))


def by_definition(batches: Sequence[Batch]) -> list[Batch]:
    """One batch for each definition."""
    alike: dict[Definition, list[Batch]] = {}
    for batch in batches:
        alike.setdefault(batch.definition, []).append(batch)
    return [combine([batch for batch in group if len(batch)] or group[:1]) for group in alike.values()]


def _keys(batches: Sequence[Batch]) -> tuple[np.ndarray, np.ndarray]:
    clock = np.concatenate([batch.clock for batch in batches])
    return clock, np.concatenate([batch.cause for batch in batches])


def _paths(batches: Sequence[Batch]) -> list[np.ndarray]:
    # Two paths always differ before the shorter one ends, so padding changes no order.
    depth = max(len(batch.path) for batch in batches)
    padded = [(*batch.path, *[0] * (depth - len(batch.path))) for batch in batches]
    return [
        np.concatenate(
            [np.broadcast_to(path[level], len(batch)) for path, batch in zip(padded, batches, strict=True)]
        )
        for level in range(depth)
    ]
