"""Rows: the events that passed one point of a replay, whatever their definitions, as one sequence."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..model.batch import Batch, arrival_order, by_definition
from ..model.columns import objects
from ..model.definition import Definition
from ..model.event import Event
from ..model.keys import Groups, encode, group


class Keys(NamedTuple):
    codes: np.ndarray  # For each row, a place in `names`, or -1.
    names: list[str]

    def grouped(self) -> Groups:
        return group(self.codes, len(self.names))

    def only(self, chosen: np.ndarray) -> Keys:
        """The same rows, with no key outside a mask."""
        return Keys(np.where(chosen, self.codes, -1), self.names)

    def name_of(self, row: int) -> str | None:
        return self.names[self.codes[row]] if self.codes[row] >= 0 else None


class Rows:
    """Give it batches whose causes are input positions: a journal's stream, or a timeline's feeds.

    `timers` has the rows that no event caused. `recorded` is `Timeline.recorded`, where events were moved or left out.
    """

    def __init__(
        self,
        batches: Sequence[Batch],
        *,
        timers: Sequence[int] | np.ndarray = (),
        recorded: np.ndarray | None = None,
    ) -> None:
        self.batches = by_definition([batch for batch in batches if len(batch)])
        self._order = arrival_order(self.batches) if len(self.batches) > 1 else slice(None)
        self.positions = self.gather(lambda batch: batch.cause)
        self.clock = self.gather(lambda batch: batch.clock)
        self.timers = np.asarray(timers, np.intp)
        self.is_rearranged = recorded is not None
        # Where the event that caused each row stands in the recording.
        self.recorded = self.positions if recorded is None else recorded[self.positions]

    def __len__(self) -> int:
        return len(self.positions)

    def gather(self, values: Callable[[Batch], np.ndarray]) -> np.ndarray:
        """One array, in arrival order, from an array for each batch."""
        parts = [values(batch) for batch in self.batches] or [np.empty(0, np.int64)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)[self._order]

    def before(self, position: int) -> int:
        """How many rows the events before this position brought."""
        return int(np.searchsorted(self.positions, position))

    def keys(self, field_of: Callable[[Definition], str | None], *, shared: bool = True) -> Keys:
        """Each row's key. Unless it is `shared`, one key under two definition names counts as two."""
        numbers: dict[tuple[str, str], int] = {}

        def codes(batch: Batch) -> np.ndarray:
            if (field := field_of(batch.definition)) is None:
                return np.full(len(batch), -1)
            own, names = encode(batch[field])
            space = "" if shared else batch.definition.name
            return np.array([*(numbers.setdefault((space, name), len(numbers)) for name in names), -1])[own]

        return Keys(self.gather(codes), [name for _, name in numbers])

    @cached_property
    def tracks(self) -> Keys:
        """The tracks as a node's cache tells them apart."""
        return self.keys(track_field, shared=False)

    def track_ids(self, rows: np.ndarray) -> np.ndarray:
        """These rows' tracks as keys, with None where there is none."""
        numbers: dict[str, int] = {}
        found = self.track_numbers(rows, numbers)
        return objects([*numbers, None])[found]

    def track_numbers(self, rows: np.ndarray, numbers: dict[str, int]) -> np.ndarray:
        """These rows' tracks as their `numbers`, which gains those that it lacks. A row with no track has -1."""
        found = np.full(len(rows), -1, np.intp)
        for places, batch in self.take(rows):
            if (field := track_field(batch.definition)) is not None:
                codes, names = encode(batch[field])
                found[places] = np.array([*(numbers.setdefault(name, len(numbers)) for name in names), -1])[
                    codes
                ]
        return found

    def take(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Batch]]:
        """For each definition among these rows: the places in `rows` that have it, and those rows as a batch."""
        if isinstance(self._order, slice):
            if len(rows) == len(self) and (rows[1:] > rows[:-1]).all():
                yield from ((rows, batch) for batch in self.batches)
            elif len(rows):
                yield np.arange(len(rows)), self.batches[0].take(rows)
            return
        numbers, start = self._order[rows], 0
        for batch in self.batches:
            places = np.flatnonzero((numbers >= start) & (numbers < start + len(batch)))
            if len(places):
                yield places, batch.take(numbers[places] - start)
            start += len(batch)

    def locate(self, row: int) -> tuple[Batch, int]:
        """The batch that holds a row, and the row's number there."""
        number = row if isinstance(self._order, slice) else int(self._order[row])
        for batch in self.batches:
            if number < len(batch):
                return batch, number
            number -= len(batch)
        raise IndexError(row)

    def event(self, row: int) -> Event:
        batch, number = self.locate(row)
        return next(batch.take(slice(number, number + 1)).events())


def track_field(definition: Definition) -> str | None:
    return definition.tags.get("TRACK_ID")


def previous_rows(keys: Keys) -> np.ndarray:
    """For each row, the one before it with the same key, or -1."""
    groups = keys.grouped()
    previous = np.full(len(keys.codes), -1)
    previous[groups.rows[1:]] = groups.rows[:-1]
    previous[groups.rows[groups.starts[groups.sizes > 0]]] = -1
    return previous
