"""The order of events: how events and batches travel through a graph.

One event is handled to the end before the next, depth first, branches in the order written. Batches go node by
node, and each row carries the keys that sort it into that same order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ..model.batch import Batch, by_definition
from ..model.errors import GeoEventError
from ..model.event import Event
from .context import Context
from .graph import Graph
from .node import Node

EventOutputs: TypeAlias = dict[str, list[Event]]
BatchOutputs: TypeAlias = dict[str, list[Batch]]


class _Route(NamedTuple):
    port: str | None
    target: str
    node: Node | None  # None for an output.


class Inboxes:
    """Batches on their way to nodes, and those that have reached outputs."""

    def __init__(self, graph: Graph) -> None:
        self.waiting: dict[str, list[Batch]] = {name: [] for name in graph.nodes}
        self.outputs: BatchOutputs = {name: [] for name in graph.outputs}


class Flow:
    """Carries events and batches from node to node, and counts what each node receives and sends."""

    def __init__(self, graph: Graph, context: Context) -> None:
        self.graph, self.context = graph, context
        self._routes: dict[str | None, list[_Route]] = {name: [] for name in (None, *graph.nodes)}
        for source, target, is_output in graph.edges:
            self._routes[source.node].append(
                _Route(source.port, target, None if is_output else graph.nodes[target])
            )
        self._merges = any(len(links) > 1 for links in (*graph.upstream.values(), *graph.outputs.values()))
        # What is due at a node comes before an event of that same moment, so ties go to the node downstream.
        self.timed: list[tuple[str, Node]] = []
        for rank, name in enumerate(graph.downstream_first()):
            node = graph.nodes[name]
            if len(graph.nodes) > 1:  # A chain's node that is also called on its own keeps its rank.
                node.timer_cause = rank - len(graph.nodes)
            if node.traits.timed:
                self.timed.append((name, node))
        # Fences change on the clock before anything else is due then. They send nothing, so no row's order changes.
        self.timed.sort(key=lambda timed: timed[1].traits.holds is None)
        self.holders = [graph.nodes[name] for name in graph.holders.values()]
        context.holders.update(zip(graph.holders, self.holders, strict=True))

    def settle(self) -> None:
        """Let the fences that an input event, a timer or a batch has made take effect."""
        for holder in self.holders:
            holder.settle()

    def send_events(self, source: str | None, events: Iterable[Event], outputs: EventOutputs) -> None:
        routes = self._routes[source]
        for event in events:
            for port, target, node in routes:
                if port is not None and port != self.graph.nodes[str(source)].port:
                    continue
                if node is None:
                    outputs[target].append(event)
                elif sent := self.visit(target, node, event, node.handle, event):
                    self.send_events(target, sent, outputs)

    def fire_timers(self, until: int, outputs: EventOutputs) -> None:
        """Let all that is due by `until` happen, earliest first."""
        while True:
            dues = [
                (due, rank)
                for rank, (_, node) in enumerate(self.timed)
                if (due := node.next_due()) is not None and due <= until
            ]
            if not dues:
                return
            due, rank = min(dues)
            name, node = self.timed[rank]
            self.send_events(name, self.visit(name, node, None, node.fall_due, due), outputs)
            self.settle()

    def visit(
        self,
        name: str,
        node: Node,
        event: Event | None,
        work: Callable[[Any], Iterable[Event]],
        argument: Any,
    ) -> list[Event]:
        """Have a node do one thing, and count it."""
        observer = self.context.observer
        self.context.log.append((setattr, node, "counts", node.counts))
        node.counts = counts = node.counts.copy()
        if observer is not None:
            observer.visiting(node, event)
        try:
            sent = list(work(argument))
        except GeoEventError as error:
            error.blame(name)
            raise
        counts["received"] += event is not None
        counts["sent"] += len(sent)
        if node.traits.stateful and (size := node.size()) > counts["peak"]:
            counts["peak"] = size
        if observer is not None:
            observer.visited(node, sent)
        return sent

    def send_batches(self, source: str | None, batches: Sequence[Batch], until: int) -> BatchOutputs:
        """Send batches on from a node, or from the service's input, and move every timer to `until`."""
        inboxes = Inboxes(self.graph)
        self.deliver(source, batches, inboxes)
        self.run(self.graph.nodes, inboxes, until)
        return inboxes.outputs

    def run(self, names: Iterable[str], inboxes: Inboxes, until: int) -> None:
        """Have these nodes, upstream first, handle what waits for them."""
        for name in names:
            node, received = self.graph.nodes[name], inboxes.waiting.pop(name)
            if received or node.traits.timed:
                received = by_definition(received) if len(received) > 1 else received
                sent = self.stream(name, node, received, partial(node.handle_stream, received, until))
                self.deliver(name, sent, inboxes)
        self.settle()

    def deliver(self, sender: str | None, sent: Sequence[Batch], inboxes: Inboxes) -> None:
        routes = self._routes[sender]
        for turn, (port, target, node) in enumerate(routes):
            for batch in sent:
                if len(batch) and port in (None, batch.port):
                    batch = batch.numbered(turn) if self._merges and len(routes) > 1 else batch
                    batch = batch if batch.port is None else batch.through(None)
                    (inboxes.outputs if node is None else inboxes.waiting)[target].append(batch)

    def stream(
        self, name: str, node: Node, received: Sequence[Batch], work: Callable[[], list[Batch]]
    ) -> list[Batch]:
        """`visit`, for batches."""
        self.context.log.append((setattr, node, "counts", node.counts))
        node.counts = counts = node.counts.copy()
        try:
            sent = work()
        except GeoEventError as error:
            error.blame(name)
            raise
        counts["received"] += sum(map(len, received))
        counts["sent"] += sum(map(len, sent))
        node.note_size(node.size())
        if self.context.observer is not None:
            self.context.observer.streamed(node, received, sent)
        return sent
