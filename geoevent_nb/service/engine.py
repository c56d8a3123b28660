"""Engine: a running service. Each of its calls happens whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

import pandas as pd

from ..model.batch import Batch, combine
from ..model.clock import NEVER, moment, timestamps
from ..model.definition import Definition
from ..model.errors import GeoEventError, InputError, blaming, did_you_mean, listed
from ..model.event import Event
from ..model.rehearsal import LayerAnswers, Rehearsal
from ..schema.frames import to_frame
from .context import Context
from .flow import BatchOutputs, EventOutputs, Flow
from .graph import Graph
from .intake import Intake, backwards, number_by_clock
from .node import Node

Result = TypeVar("Result")


class Engine:
    """Runs a graph's nodes on events and batches, moves their clock, and undoes a call that fails."""

    def __init__(self, graph: Graph, context: Context) -> None:
        """Run nodes that already share this context."""
        self.graph, self.context = graph, context
        self._flow = Flow(graph, context)
        self._intake = Intake(
            context, [name for name, node in graph.nodes.items() if node.traits.needs_clock]
        )
        self._writers = {name: node for name, node in graph.nodes.items() if node.overrides("commit")}

    @classmethod
    def joining(cls, graph: Graph, context: Context) -> Engine:
        context.shared = True
        for node in graph.nodes.values():
            context.adopt(node)
        return cls(graph, context)

    @classmethod
    def sandboxed(cls, graph: Graph, answers: LayerAnswers | None = None) -> Engine:
        """A fresh copy that writes to no layer and keeps every layer's answers, as a replay needs."""
        rehearsal = Rehearsal(answers or LayerAnswers.in_use())
        graph = rehearsal.run(graph.fresh)
        for node in graph.nodes.values():
            node.sandbox()
        engine = cls.joining(graph, Context())
        engine.context.undoable, engine.context.rehearsal = False, rehearsal
        return engine

    def fork(self) -> Engine:
        """A copy that goes on from the same state."""
        context = self.context.fork()
        copied = partial(self.graph.mapped, lambda node: node.copy(context))
        return Engine(context.rehearsal.run(copied) if context.rehearsal else copied(), context)

    def process(self, event: Event | Mapping[str, Any]) -> EventOutputs:
        return self.atomically(self._process, event)

    def process_batch(self, frames: Sequence[pd.DataFrame]) -> dict[str, pd.DataFrame]:
        return self.atomically(self._process_batch, frames)

    def advance(self, to: Any) -> EventOutputs:
        return self.atomically(self._advance, moment(to, "to"))

    def end_poll(self, at: Any, definition: str | Definition | None = None) -> EventOutputs:
        name = definition.name if isinstance(definition, Definition) else definition
        return self.atomically(partial(self._end_poll, name), moment(at, "at"))

    def atomically(self, work: Callable[[Any], Result], argument: Any) -> Result:
        context = self.context
        context.calls += 1
        clock, seen = context.clock, context.seen
        try:
            result = context.rehearsal.run(work, argument) if context.rehearsal else work(argument)
            for name, node in self._writers.items():
                self._flow.stream(name, node, (), partial(_commit, node))
        except BaseException as error:  # An interrupted cell too.
            context.undo()
            context.clock, context.seen = clock, seen
            if isinstance(error, GeoEventError) and len(self.graph.nodes) == 1:
                error.blame(next(iter(self.graph.nodes)))
            raise
        context.log.clear()
        return result

    def run_batches(self, batches: Sequence[Batch]) -> BatchOutputs:
        """Batches whose causes are already numbered in arrival order. Call it through `atomically`."""
        filled = [batch for batch in batches if len(batch)]
        for batch in batches:
            self.note(batch.definition)
        if filled:
            self._move_clock(min(int(batch.clock[0]) for batch in filled))
            self.context.clock = max(int(batch.clock[-1]) for batch in filled)
        return self._flow.send_batches(None, filled, self.context.clock)

    def run_clock(self, to: int, polled: str | None = None) -> Iterator[BatchOutputs]:
        """`advance`, or `end_poll` if a feed is named, by the batch path. Its results come in arrival order."""
        self._move_clock(to)
        yield self._flow.send_batches(None, (), to)
        for name, node, definition in self._listeners(polled):
            sent = self._flow.stream(name, node, (), partial(node.poll_ended, definition, to))
            yield self._flow.send_batches(name, sent, to)

    def restart(self) -> None:
        """Have every node forget what a restart of the server would lose. Call it through `atomically`."""
        for node in self.graph.nodes.values():
            node.restart()

    def frame(self, output: str, batch: Batch | None, first: Sequence[Definition] = ()) -> pd.DataFrame:
        """An output as a feed. With no rows, it has the columns that rows would have had, `first` taking priority."""
        if batch is None:
            sent = self.graph.definitions_sent([*first, *self.context.seen.values()], guess=True)
            definitions = [each for link in self.graph.outputs[output] for each in sent[link.node]]
            if not definitions:
                return pd.DataFrame({"received_time": timestamps([])})
            batch = _empty(definitions[0])
        return to_frame(batch)

    def note(self, definition: Definition) -> None:
        if self.context.seen.get(definition.name) is not definition:
            self.context.seen = self.context.seen | {definition.name: definition}

    def _process(self, given: Event | Mapping[str, Any]) -> EventOutputs:
        event = self._intake.event(given)
        self.note(event.definition)
        outputs = self._advance(event.clock)
        self._flow.send_events(None, (event,), outputs)
        if self._flow.holders:
            self._flow.settle()
        return outputs

    def _process_batch(self, frames: Sequence[pd.DataFrame]) -> dict[str, pd.DataFrame]:
        if not frames:
            raise InputError(
                "process_batch needs a DataFrame. To move the clock with no event, call advance."
            )
        batches = number_by_clock([self._intake.batch(frame) for frame in frames])
        given = [batch.definition for batch in batches]
        outputs = self.run_batches(batches)
        return {name: self.frame(name, gathered(name, parts), given) for name, parts in outputs.items()}

    def _advance(self, to: int) -> EventOutputs:
        self._move_clock(to)
        outputs: EventOutputs = {}
        for name in self.graph.outputs:  # For every event, so a comprehension would show.
            outputs[name] = []
        if self._flow.timed:
            self._flow.fire_timers(to, outputs)
        return outputs

    def _end_poll(self, polled: str | None, at: int) -> EventOutputs:
        seen = self.context.seen
        if polled is None and len(seen) > 1:
            raise InputError(f"Say whose poll ended, with definition=. The feeds seen are {listed(seen)}.")
        if polled is not None and polled not in seen and (hint := _same_but_for_case(polled, seen)):
            raise InputError(f"No feed named {polled!r} has been seen.{hint}")
        outputs = self._advance(at)
        for name, node, definition in self._listeners(polled or next(iter(seen), None)):
            sent = self._flow.visit(name, node, None, partial(_poll_events, node, definition), at)
            self._flow.send_events(name, sent, outputs)
            self._flow.settle()
        return outputs

    def _listeners(self, polled: str | None) -> Iterator[tuple[str, Node, str]]:
        """The nodes that this feed's poll concerns, upstream first, and the name that each knows the feed by."""
        listening = {name: node for name, node in self.graph.nodes.items() if node.traits.polled}
        if polled is None or not listening:
            return
        mine = self.graph.names_reaching([polled])
        others = self.graph.names_reaching(self.context.seen.keys() - {polled})
        for name, node in listening.items():
            for definition in sorted(mine[name]):
                if definition in others[name]:
                    raise InputError(
                        f"{name}: {polled!r} and another feed both reach this node as {definition!r}, so one feed's "
                        "poll would orphan the other's tracks. Put a detector on each feed, "
                        "before they are brought together."
                    )
                yield name, node, definition

    def _move_clock(self, to: int) -> None:
        if to >= self.context.clock:
            self.context.clock = to
        elif to != NEVER:
            raise backwards(self.context.clock, to, "since an earlier call")


def gathered(
    output: str, batches: Sequence[Any], join: Callable[[Sequence[Any]], Batch] = combine
) -> Batch | None:
    """All that reached an output as one batch, or None if nothing did."""
    with blaming(f"The output {output!r}"):
        return join(batches) if batches else None


_empty = lru_cache(maxsize=64)(Batch.empty)


def _commit(node: Node) -> list[Batch]:
    node.commit()
    return []


def _poll_events(node: Node, definition: str, at: int) -> list[Event]:
    return [event for batch in node.poll_ended(definition, at) for event in batch.events()]


def _same_but_for_case(name: str, names: Mapping[str, Any]) -> str:
    # Any other new name may be a feed whose first poll was empty.
    return did_you_mean(name, [other for other in names if other.casefold() == name.casefold()])
