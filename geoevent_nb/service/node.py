"""Node: what the engine asks of a processor. CONTRIBUTING.md walks through it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..geofences.store import Geofences
from ..geofences.synced.fence_set import NO_FENCES, FenceSet
from ..geofences.synced.history import FencesByRow
from ..model.batch import Batch, interleave, places
from ..model.columns import objects
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event
from ..model.state import KeyedTable, Store
from .context import Context
from .form import Form, Sheet
from .traits import Intervals, Memory, Outcome, Traits

_MOST_PLANS = 256
_TIMER = -1  # In place of a row number, for what a timer made.


class Node:
    """One step of a service, as the engine sees it. `BuiltIn` and `UserNode` are the two ways to be one.

    A node needs `__init__`, `handle` and `traits`. Every other hook has a default. Settings are attributes that never
    change after `__init__`, and all state is in stores, made in `start`.
    """

    traits = Traits()
    form: ClassVar[Form | None] = (
        None  # Its parameters in GeoEvent Manager, for the build sheet and for exports.
    )
    output_name: str | None = None  # The name of the output definition, or None if it keeps the input's.
    state: Any = ()  # Its main store, if it has one.
    port: str | None = None  # The branch that the last event took, for a node with ports.
    timer_cause = -1  # Set by the engine: it orders this node's timer rows among those of other nodes.
    _latest_plan: tuple[Definition | None, Any] = (None, None)

    @property
    def processor(self) -> Any:
        """The object that the user holds: a built-in processor itself, or the processor of theirs that this runs."""
        return self

    @property
    def name(self) -> str:
        """Its name in the service."""
        return self.processor.name

    @name.setter
    def name(self, name: str) -> None:
        self.processor.name = name

    @property
    def settings(self) -> Mapping[str, Any]:
        """A built-in's arguments by name. What a user's arguments mean is not known, so none are listed."""
        return {}

    # What a processor writes.

    def start(self) -> None:
        """Make empty stores, the main one as `state`."""

    def prepare(self, definition: Definition) -> Any:
        """Check an input definition and work out what both paths need; they get it from `plan`.

        A node that sends another definition returns it, or something that has it as `output`.
        """

    def handle(self, event: Event) -> Iterable[Event]:
        """The rule: yield what one event gives rise to, and explain it with `say` or `count`."""
        raise NotImplementedError

    def handle_batch(self, batch: Batch) -> Batch:
        """`handle`, vectorised. The batch is never empty. Without this method, `handle` is run row by row."""
        raise NotImplementedError

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        """Handle all that reaches the node in one call, a batch for each definition, and move the clock to `until`.

        Write this in place of `handle_batch` where a batch path has timers, or state that definitions share.
        """
        traits = self.traits
        shared_state = traits.couples_keys or len({batch.definition.name for batch in batches}) < len(batches)
        if (
            not self.overrides("handle_batch")
            or traits.timed
            or (len(batches) > 1 and traits.stateful and shared_state)
        ):
            return self.handle_singly(batches, until)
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

    def lose_fences(self, start: int, stop: int) -> None:
        """On a replay's own copy, before any event: have no fence for events from `start` until `stop`."""

    def fences_at(self, clock: int) -> FenceSet:
        """For a node that `holds` fences: those that an event would meet now, when the clock reads this."""
        return NO_FENCES

    def settle(self) -> None:
        """For a node that `holds` fences: an input event, a timer or a batch has been through the whole service."""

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
        """The state as a table, the same however the events were batched. By default, `state`'s keys and values."""
        if not isinstance(self.state, KeyedTable):
            return pd.DataFrame()
        rows = sorted(self.state.items(), key=lambda row: row[0])
        return pd.DataFrame(
            {"key": objects([key for key, _ in rows]), "value": objects([value for _, value in rows])}
        )

    def cache_frame_with(self, keys: Collection[str | None]) -> pd.DataFrame:
        """`cache_frame`, which may leave out the rows of other keys. Write this where each row costs much."""
        return self.cache_frame()

    def size(self) -> int:
        """The number of rows in `cache_frame`, in constant time."""
        return len(self.state)

    def remembers(self, definition: str, key: str) -> Iterable[Memory]:
        """What it holds for one key, for the Stepper. This must change nothing, and ask no server.

        By default it is the value that `state` has under `(definition, key)`.
        """
        held = self.state.get((definition, key)) if isinstance(self.state, KeyedTable) else None
        return () if held is None else [Memory(str(held))]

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
        """Its entry in the build sheet. Write this only if `form` needs more than the settings, or has a caveat."""
        if self.form is None:
            return Sheet(None, {}, (f"GeoEvent Server has no {type(self).__name__}.",))
        return self.form.fill(self.settings)

    def caption(self) -> str:
        """Its main settings in a few words, for the diagram."""
        return ""

    # What a processor calls.

    def handle_singly(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        """`handle_stream` by way of `handle` and the timers, for where no batch path will do."""
        observer, traits = self.context.observer, self.traits
        causes = np.concatenate([batch.cause for batch in batches]) if batches else np.empty(0, np.int64)
        # For each definition and port: the events, the rows that they came from, and their turns.
        made: dict[tuple[Definition, str | None, bool], tuple[list[Event], list[int], list[int]]] = {}
        turn = 0

        def keep(sent: Sequence[Event], row: int) -> None:
            nonlocal turn
            for event in sent:
                events, rows, turns = made.setdefault(
                    (event.definition, self.port, row == _TIMER), ([], [], [])
                )
                events.append(event)
                rows.append(row)
                turns.append(turn)
                turn += 1
            if traits.stateful:
                self.note_size(self.size())

        def catch_up(clock: int) -> None:
            while traits.timed and (due := self.next_due()) is not None and due <= clock:
                if observer is not None:
                    observer.reached(due, self.timer_cause)
                keep(list(self.fall_due(due)), _TIMER)

        for row, event in interleave(batches):
            catch_up(event.clock)
            self.context.cause = int(causes[row])
            if observer is not None:
                observer.reached(event.clock, self.context.cause)
            keep(list(self.handle(event)), row)
        catch_up(until)

        results = []
        for (definition, port, by_timer), (events, rows, turns) in made.items():
            batch = Batch.from_events(events, definition, np.full(len(events), self.timer_cause))
            if not by_timer:
                place = places(batches, definition).take(np.array(rows))
                batch = replace(batch, cause=place.cause, path=place.path)
            results.append(batch.numbered(np.array(turns)).through(port))
        return results

    def synced_fences(self, event: Event | None = None) -> dict[Geofences, FenceSet]:
        """What each of its synced Geofences holds for an event, or between calls."""
        held = {}
        for fences, rule in self.traits.synced.items():
            if (holder := self.context.holders.get(rule)) is not None:
                held[fences] = (
                    holder.fences_at(self.context.clock) if event is None else holder.fences_for(event)
                ).selection(fences.patterns)
        return held

    def synced_by_row(self, batch: Batch) -> dict[Geofences, FencesByRow]:
        """The same for each row of a batch."""
        return {
            fences: self.context.holders[rule].fences_by_row(batch, fences.patterns)
            for fences, rule in self.traits.synced.items()
        }

    def plan(self, definition: Definition) -> Any:
        """What `prepare` gave for this definition. It is worked out once."""
        latest, plan = self._latest_plan
        if definition is not latest:
            if definition not in self._plans:
                if len(self._plans) >= _MOST_PLANS:
                    self._plans.clear()
                self._plans[definition] = self.prepare(definition)
            plan = self._plans[definition]
            self._latest_plan = definition, plan
        return plan

    def planned(self) -> list[tuple[Definition, Any]]:
        """Each definition that it has met, with its plan."""
        return list(self._plans.items())

    def say(self, words: Callable[[], str], **facts: Any) -> None:
        """Explain this event. `words` is called at once, but only when someone asks. `facts` feed the Stepper."""
        if self.context.observer is not None:
            self.context.observer.told(self, None, words, facts)

    def count(self, outcome: Outcome, words: Callable[[], str], **facts: Any) -> None:
        """`say`, and count an outcome once."""
        self.counts[outcome] = self.counts.get(outcome, 0) + 1
        if self.context.observer is not None:
            self.context.observer.told(self, outcome, words, facts)

    def count_rows(
        self,
        outcome: Outcome,
        batch: Batch,
        rows: np.ndarray | None = None,
        *,
        keys: np.ndarray | None = None,
    ) -> None:
        """`count` for a batch: every row, a mask, or row numbers, which may repeat.

        For a timer's rows, give the `keys` that they concern. Otherwise the Stepper must run `fall_due` to find out.
        """
        total = (
            len(batch) if rows is None else int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        )
        if total:
            self.counts[outcome] = self.counts.get(outcome, 0) + total
            if self.context.observer is not None:
                chosen = slice(None) if rows is None else rows
                self.context.observer.counted(self, outcome, batch.clock[chosen], batch.cause[chosen], keys)

    def note_size(self, size: int) -> None:
        """A batch path whose cache can shrink reports the most rows that it held after any one event."""
        if size > self.counts["peak"]:
            self.counts["peak"] = int(size)

    # What the engine calls.

    def overrides(self, hook: str) -> bool:
        """Whether its class has its own version of one of the hooks above."""
        return getattr(type(self), hook) is not getattr(Node, hook)

    @property
    def is_vectorised(self) -> bool:
        """Whether it has a batch path of either kind."""
        return self.overrides("handle_batch") or self.overrides("handle_stream")

    def _set_up(self) -> None:
        """Call this once its settings are in place."""
        self.origin = (
            object()
        )  # Shared with its copies, which is how a service knows a node that it meets twice.
        self._start_afresh()
        if isinstance(self.state, Store):
            self.traits = replace(self.traits, stateful=True)

    def _start_afresh(self) -> None:
        self._plans: dict[Definition, Any] = {}
        self._latest_plan, self.context = (None, None), Context()
        Node.clear(self)

    def _stores(self) -> dict[str, Store]:
        return {name: store for name, store in vars(self).items() if isinstance(store, Store)}

    def clear(self) -> None:
        """Forget all state and counts, as publishing the service does."""
        self.counts: dict[Any, int] = {"received": 0, "sent": 0, "peak": 0}
        self.start()
        (self.context if self.context.shared else Context()).adopt(self)

    def copy(self, context: Context | None = None) -> Self:
        """A copy with empty state, or one that goes on from the same state in another context."""
        twin: Self = copy.copy(self)
        if context is None:
            twin._start_afresh()
        else:
            stores = {name: store.copy() for name, store in self._stores().items()}
            vars(twin).update(stores, counts=self.counts.copy())
            context.adopt(twin)
        return twin
