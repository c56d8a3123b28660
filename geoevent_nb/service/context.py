"""What the nodes of one running service share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..geofences.synced.rule import SyncRule
from ..model.batch import Batch
from ..model.clock import NEVER
from ..model.definition import Definition
from ..model.event import Event
from ..model.rehearsal import Rehearsal
from ..model.state import Store, UndoLog
from .traits import Outcome

# A node holds its context, so this module cannot import `Node`.
AnyNode: TypeAlias = Any


class Observer:
    """Watches nodes at work. Explanations and the Stepper's counts come from the code that does the work."""

    def visiting(self, node: AnyNode, event: Event | None) -> None:
        """A node starts on one event, or on a timer or the end of a poll."""

    def visited(self, node: AnyNode, sent: Sequence[Event]) -> None:
        """It is done with it."""

    def told(
        self, node: AnyNode, outcome: Outcome | None, words: Callable[[], str], facts: Mapping[str, Any]
    ) -> None:
        """The per-event rule said what it did."""

    def reached(self, clock: int, cause: int) -> None:
        """The per-event rule is about to stand in for a batch path, on this row."""

    def counted(
        self,
        node: AnyNode,
        outcome: Outcome,
        clock: np.ndarray,
        cause: np.ndarray,
        keys: np.ndarray | None = None,
    ) -> None:
        """A batch path counted these rows. `keys` has the key that each concerns, if the node said."""

    def streamed(self, node: AnyNode, received: Sequence[Batch], sent: Sequence[Batch]) -> None:
        """A node is done with its batches."""


class Context:
    """The clock, the undo log and the observer, which all nodes of one running service share."""

    def __init__(self) -> None:
        self.log: UndoLog = []
        self.clock = NEVER
        # The latest input definition of each name. Replaced, never changed.
        self.seen: dict[str, Definition] = {}
        self.observer: Observer | None = None
        self.undoable = True  # False in a replay, whose copy is thrown away on failure.
        self.rehearsal: Rehearsal | None = None  # In a replay, it keeps real layers from being edited.
        self.calls = 0
        self.holders: dict[SyncRule, AnyNode] = {}  # The node that holds each set of synced fences.
        self.cause = 0  # While a batch's rows are handled singly: that of the row at hand.
        self.shared = False  # True where a chain or a service owns the nodes.

    def adopt(self, node: AnyNode) -> None:
        node.context = self
        for store in vars(node).values():
            if isinstance(store, Store):
                store.attach(self.log)

    def fork(self) -> Context:
        twin = Context()
        twin.clock, twin.seen, twin.undoable, twin.shared = self.clock, self.seen, self.undoable, self.shared
        twin.rehearsal = self.rehearsal
        return twin

    def undo(self) -> None:
        while self.log:
            restore, *arguments = self.log.pop()
            restore(*arguments)
