"""Journal: for a whole replay, what each node received, sent and counted, and at which input positions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...model.batch import Batch, arrival_order
from ...service.context import Observer
from ...service.node import Node
from ...service.traits import Outcome

# From rows' clocks and causes to the positions of the input events that brought them about.
Locate: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Unprompted(NamedTuple):
    """Rows that a node sent, or things that it counted, at a timer or a poll's end and not at an event."""

    what: Batch | Outcome
    clock: np.ndarray
    positions: np.ndarray
    is_poll: bool
    keys: np.ndarray | None = None  # For what was counted: whom each concerns, if the node said.


class Journal(Observer):
    """In its batches, `cause` is the input position and `path[0]` the row's number in the stream.

    So `batch.by_definition`, `combine` and `interleave` put them in order.
    """

    def __init__(self) -> None:
        self.locate: Locate = lambda clock, cause: cause
        self.received: dict[str, Stream] = defaultdict(Stream)
        self.sent: dict[str, Stream] = defaultdict(Stream)
        self._counted: dict[str, dict[Outcome, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self.unprompted: dict[str, list[Unprompted]] = defaultdict(list)
        self.is_ending_poll = False  # Set by the player, once the timers that are due have run.
        self._row = (0, 0)

    def outcomes(self, node: str) -> dict[Outcome, np.ndarray]:
        """For each thing that a node counted, the sorted input positions: one entry for each time it was counted."""
        for pieces in self._counted[node].values():
            if len(pieces) > 1 or not isinstance(pieces[0], np.ndarray):
                singles = np.array([piece for piece in pieces if isinstance(piece, int)], np.int64)
                pieces[:] = [
                    np.sort(
                        np.concatenate([singles, *(p for p in pieces if not isinstance(p, int))]),
                        kind="stable",
                    )
                ]
        return {outcome: pieces[0] for outcome, pieces in self._counted[node].items()}

    def positions(self, node: str, outcome: Outcome) -> np.ndarray:
        """Where a node counted one thing."""
        return self.outcomes(node).get(outcome, np.empty(0, np.int64))

    def reached(self, clock: int, cause: int) -> None:
        self._row = (clock, cause)

    def told(
        self, node: Node, outcome: Outcome | None, words: Callable[[], str], facts: Mapping[str, Any]
    ) -> None:
        if outcome is not None:
            clock, cause = self._row
            if cause >= 0:
                self._counted[node.name][outcome].append(cause)
            else:
                self.counted(node, outcome, np.array([clock], np.int64), np.array([cause], np.int64))

    def counted(
        self,
        node: Node,
        outcome: Outcome,
        clock: np.ndarray,
        cause: np.ndarray,
        keys: np.ndarray | None = None,
    ) -> None:
        self._counted[node.name][outcome].append(np.sort(self.locate(clock, cause), kind="stable"))
        if (own := cause < 0).any():
            self._note_unprompted(node, outcome, clock[own], cause[own], None if keys is None else keys[own])

    def streamed(self, node: Node, received: Sequence[Batch], sent: Sequence[Batch]) -> None:
        self.received[node.name].add(received, self.locate)
        self.sent[node.name].add(sent, self.locate)
        for batch in sent:
            if (own := batch.cause < 0).any():
                self._note_unprompted(node, batch.take(own), batch.clock[own], batch.cause[own])

    def _note_unprompted(
        self,
        node: Node,
        what: Batch | Outcome,
        clock: np.ndarray,
        cause: np.ndarray,
        keys: np.ndarray | None = None,
    ) -> None:
        self.unprompted[node.name].append(
            Unprompted(what, clock, self.locate(clock, cause), self.is_ending_poll, keys)
        )


class Stream:
    """The rows that passed one point, call after call."""

    def __init__(self) -> None:
        self.calls: list[list[Batch]] = []
        self._rows = 0
        self._positions = np.empty(0, np.int64)
        self._timers = [np.empty(0, np.intp)]

    def __len__(self) -> int:
        return self._rows

    def add(self, batches: Sequence[Batch], locate: Locate) -> None:
        batches = [batch for batch in batches if len(batch)]
        if not batches:
            return
        sizes = [len(batch) for batch in batches]
        numbers = np.arange(self._rows, self._rows + sum(sizes))
        if len(batches) > 1:
            numbers[arrival_order(batches)] = numbers.copy()
        self._rows += len(numbers)
        pieces = np.split(numbers, np.cumsum(sizes)[:-1])
        for batch, piece in zip(batches, pieces, strict=True):
            if batch.cause.min() < 0:
                self._timers.append(piece[batch.cause < 0])
        self.calls.append(
            [
                replace(batch, cause=locate(batch.clock, batch.cause), path=(piece,))
                for batch, piece in zip(batches, pieces, strict=True)
            ]
        )

    def compact(self, since: int) -> None:
        """Let the calls from this one on stop holding rows that they left out."""
        for call in self.calls[since:]:
            for batch in call:
                batch.compact()

    @property
    def batches(self) -> list[Batch]:
        return [batch for call in self.calls for batch in call]

    @property
    def timers(self) -> np.ndarray:
        """The numbers of the rows that the clock or the end of a poll caused, and no event."""
        return np.concatenate(self._timers)

    @property
    def positions(self) -> np.ndarray:
        """Each row's input position, in order."""
        if len(self._positions) != self._rows:
            self._positions = np.sort(np.concatenate([batch.cause for batch in self.batches]), kind="stable")
        return self._positions
