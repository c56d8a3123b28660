"""Node: what the engine asks of a processor. CONTRIBUTING.md walks through it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, Self

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event
from ..model.state import Store
from .arguments import arguments_by_name, own
from .context import Context
from .fallback import one_at_a_time
from .processor import Processor
from .traits import Intervals, Memory, Outcome, Sheet, Traits

_MOST_PLANS = 256


class Node(Processor):
    """The base of the built-in processors.

    Settings are attributes that never change after `__init__`. All state is in stores, made in `start`.
    """

    traits = Traits()
    output_name: str | None = None  # That of the definition that it sends, where that is not the input's.
    _latest_plan: tuple[Definition | None, Any] = (None, None)
    state: Any = ()  # Its main store.
    user: Processor | None = None  # The user's processor that it runs, if any.
    port: str | None = None  # The branch that the last event took, for a node with ports.
    timer_cause = -1  # Set by the engine: it orders this node's timer rows among those of other nodes.

    # Unlike a user's processor's, it cannot be assigned to.
    settings: Any = property(arguments_by_name, doc=Processor.settings.__doc__)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        is_ours = cls.__module__.startswith("geoevent_nb.")
        if "handle" in vars(cls) and cls.__base__ is not Node and not is_ours:
            raise InputError(
                f"{cls.__name__} changes the rule of a built-in processor, whose batch path would not follow. "
                "Subclass ge.Processor instead, and chain the two."
            )

    # What a processor writes.

    def start(self) -> None:
        """Make empty stores, the main one as `state`."""

    def prepare(self, definition: Definition) -> Any:
        """Check an input definition and work out what both paths need; they get it from `plan`.

        A node that sends another definition returns it, or something that has it as `output`.
        """

    def handle(self, event: Event) -> Iterable[Event]:
        raise NotImplementedError

    def handle_batch(self, batch: Batch) -> Batch:
        """`handle`, vectorised. The batch is never empty. Without this method, `handle` is run row by row."""
        raise NotImplementedError

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        """All that reaches the node in one call, a batch a definition, after which the clock stands at `until`."""
        traits = self.traits
        shared_state = traits.couples_keys or len({batch.definition.name for batch in batches}) < len(batches)
        if (
            type(self).handle_batch is Node.handle_batch
            or traits.timed
            or (len(batches) > 1 and traits.stateful and shared_state)
        ):
            return one_at_a_time(self, batches, until)
        return [self.handle_batch(batch) for batch in batches]

    def next_due(self) -> int | None:
        """For a timed node: when it must next act. That is always after the clock that caused it."""
        return None

    def fall_due(self, at: int) -> Iterable[Event]:
        """Act on all that is due at this moment, and yield events stamped with it."""
        return ()

    def poll_ended(self, name: str, at: int) -> list[Batch]:
        """For a polled node: a poll of this definition is complete. Make rows with `Batch.timed`."""
        return []

    def restart(self) -> None:
        """Forget what a restart of the server would lose. By default that is all that `start` made.

        Counts are kept, and a failed call undoes it.
        """
        self.context.log.append((vars(self).update, self._stores()))
        self.start()
        self.context.adopt(self)

    def commit(self) -> None:
        """Write to the outside world. It is called once every node has succeeded, and an error undoes the call."""

    def record_answers(self) -> None:
        """Begin to note what outside services answer, so that a live run can be replayed without them."""

    def export_answers(self) -> dict[str, Any] | None:
        """The answers noted since the last call, as plain JSON data, or None if there are none."""
        return None

    def with_answers(self, exports: Iterable[Mapping[str, Any]]) -> Self:
        """A node that takes its answers from what `export_answers` gave, in place of asking again."""
        return self

    def intervals(self, tracks: np.ndarray, clock: np.ndarray) -> Intervals | None:
        """How a throttle divides time, given the track code and clock of every event that reached it.

        None for a node that does not throttle.
        """
        return None

    def fields_made_from(self, fields: Set[str]) -> Set[str]:
        """The output fields whose values depend on these input fields."""
        traits = self.traits
        if traits.opaque or traits.replaces:
            return fields
        return fields - set(traits.writes) if fields.isdisjoint(traits.reads) else fields | set(traits.writes)

    def sandbox(self) -> None:
        """On a replay's own copy: stop writing to the outside world, and keep its answers from now on."""

    def cache_frame(self) -> pd.DataFrame:
        """The state, in an order and with dtypes that do not depend on how the events were batched."""
        return pd.DataFrame()

    def size(self) -> int:
        """The number of rows in `cache_frame`, in constant time."""
        return len(self.state)

    def remembers(self, definition: str, key: str) -> Iterable[Memory]:
        """What it holds for one key. This must change nothing, and ask no server."""
        return ()

    def name_after(self, name: str) -> str | None:
        """The definition name under which events of this name go on, or None if they cannot."""
        return self.output_name or name

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        """What it sends for these inputs. With `guess`, its best idea where it cannot know yet."""
        outputs, errors = [], []
        for definition in definitions:
            try:
                if self.name_after(definition.name) is not None:
                    plan = self.plan(definition)
                    outputs.append(
                        plan if isinstance(plan, Definition) else getattr(plan, "output", definition)
                    )
            except InputError as error:
                errors.append(error)
        # One that fails beside one that works may be held back by a filter on the definition's name.
        if errors and not outputs and not guess:
            raise errors[0]
        return outputs

    def sheet(self) -> Sheet:
        return Sheet(None, {}, (f"GeoEvent Server has no {type(self).__name__}.",))

    def caption(self) -> str:
        """Its main settings in a few words, for the diagram."""
        return ""

    # What a processor calls.

    def plan(self, definition: Definition) -> Any:
        latest, plan = self._latest_plan
        if definition is not latest:
            key = (definition, definition.untyped_fields) if definition.untyped_fields else definition
            if key not in self._plans:
                if len(self._plans) >= _MOST_PLANS:
                    self._plans.clear()
                self._plans[key] = self.prepare(definition)
            plan = self._plans[key]
            self._latest_plan = definition, plan
        return plan

    def say(self, words: Callable[[], str], **facts: Any) -> None:
        """Explain this event. `words` is called at once, but only when someone asks. `facts` feed the Stepper."""
        if self.context.observer is not None:
            self.context.observer.told(self, None, words, facts)

    def count(self, outcome: Outcome, words: Callable[[], str], **facts: Any) -> None:
        """`say`, and count an outcome once."""
        self.counts[outcome] = self.counts.get(outcome, 0) + 1
        if self.context.observer is not None:
            self.context.observer.told(self, outcome, words, facts)

    def count_rows(self, outcome: Outcome, batch: Batch, rows: np.ndarray | None = None) -> None:
        """`count` for a batch: every row, a mask, or row numbers, which may repeat."""
        total = (
            len(batch) if rows is None else int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        )
        if total:
            self.counts[outcome] = self.counts.get(outcome, 0) + total
            if self.context.observer is not None:
                chosen = slice(None) if rows is None else rows
                self.context.observer.counted(self, outcome, batch.clock[chosen], batch.cause[chosen])

    def note_size(self, size: int) -> None:
        """A batch path whose cache can shrink reports the most rows that it held after any one event."""
        if size > self.counts["peak"]:
            self.counts["peak"] = int(size)

    # What the engine calls.

    def overrides(self, hook: str) -> bool:
        """Whether its class has its own version of one of the hooks above."""
        return getattr(type(self), hook) is not getattr(Node, hook)

    def _as_node(self) -> Node:
        return self

    def _constructed(self) -> None:
        # Shared with its copies, which is how a service knows a node that it meets twice.
        self.origin = object()
        self._plans: dict[Any, Any] = {}
        # Copies, so that `repr` and `settings` do not follow later changes to the caller's lists.
        args, options = self._processor_call
        options = {option: own(value) for option, value in options.items()}
        self._processor_call = tuple(map(own, args)), options
        self.context = Context()
        Node.clear(self)

    def _stores(self) -> dict[str, Store]:
        return {name: store for name, store in vars(self).items() if isinstance(store, Store)}

    def clear(self) -> None:
        self.counts: dict[Any, int] = {"received": 0, "sent": 0, "peak": 0}
        self.start()
        (self.context if self.context.shared else Context()).adopt(self)

    def copy(self, context: Context | None = None) -> Self:
        """A copy with empty state, or one that goes on from the same state in another context."""
        twin = copy.copy(self)
        twin._processor_engine = None
        if context is None:
            twin._plans, twin._latest_plan, twin.context = {}, (None, None), Context()
            Node.clear(twin)
        else:
            stores = {name: store.copy() for name, store in self._stores().items()}
            vars(twin).update(stores, counts=self.counts.copy())
            context.adopt(twin)
        return twin


def is_vectorised(node: Node) -> bool:
    """Whether it has a batch path of either kind."""
    paths = type(node).handle_batch, type(node).handle_stream
    return paths != (Node.handle_batch, Node.handle_stream)
