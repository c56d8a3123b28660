"""RuleContext: what a lint rule may look at, each part worked out once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..model.definition import Definition
from ..model.errors import GeoEventError, counted
from ..runners.rows import Rows
from ..runners.stepping.journal import Journal
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import OUTPUT, Chain, graph_of
from ..service.graph import Graph, Link
from .harm import Terms

Value = TypeVar("Value")


class Fault(NamedTuple):
    """What a rule reports. Its message is the `cause`, the harm, and the `advice`."""

    cause: str
    advice: str = ""
    positions: Sequence[int] | np.ndarray = ()
    fixed: Graph | None = None
    terms: Terms | None = None  # With these, the harm is what the fix changes in the outputs.
    measure: str = ""  # The harm in the rule's own measure, for a cost, or where no fix can be replayed.
    culprits: Sequence[str] = ()  # The nodes that cause it, where they are not the one at which it shows.
    is_shared: bool = False  # It is about the feed or the fences, so other nodes would say the same.


class Unchecked(Exception):
    """A rule raises it, with the reason, where it can neither find a fault nor rule one out."""


class RuleContext:
    def __init__(self, service: Any, feeds: Sequence[Any]) -> None:
        self.graph = graph_of(service)
        self.timeline = Timeline(feeds) if feeds else None
        self.sent = (
            self.graph.definitions_sent(self.timeline.definitions, guess=True) if self.timeline else {}
        )
        self.reported: set[tuple[str, str]] = set()  # The codes and nodes of the findings so far.
        self.playback: Playback | None = None
        self.stop: GeoEventError | None = None  # What a placeholder said when an event reached it.
        self.failure = ""  # The error that ended the replay.
        self._known: dict[Hashable, Any] = {}

    def play(self) -> None:
        """Replay the feeds, so that rules can measure. A placeholder that stops them is left out, with all below."""
        graph = self.graph
        while self.playback is None and graph.nodes:
            try:
                self.playback = self.playback_of(graph, studied=True)
            except GeoEventError as error:
                if (name := _placeholder_blamed(graph, error)) is None:
                    raise
                self.stop = self.stop or error
                kept = [other for other in graph.nodes if name not in (other, *graph.ancestors(other))]
                graph = Graph(graph.nodes, graph.upstream, {other: [Link(other)] for other in kept})

    def playback_of(self, graph: Graph, *, studied: bool = False) -> Playback:
        assert self.timeline is not None
        size = max(len(self.timeline), 1)
        return Playback(Chain(graph.fresh()), self.timeline, batch_size=size, studied=studied)

    def sent_along(self, graph: Graph, links: Sequence[Link]) -> Rows:
        """What another graph would send along these links."""
        part = Graph(graph.nodes, graph.upstream, {OUTPUT: links})
        return Rows(self.playback_of(part).outputs[OUTPUT].batches)

    @property
    def is_whole(self) -> bool:
        """Whether all of the service was played."""
        return self.playback is not None and self.stop is None

    def played(self, name: str) -> bool:
        return self.playback is not None and name in self.playback.graph.nodes

    def reached(self, name: str) -> bool:
        return self.played(name) and len(self.journal.received[name]) > 0

    def require_events(self, name: str) -> None:
        """Call it before measuring anything at a node."""
        if not self.reached(name):
            raise Unchecked(self._why_unreached(name))

    def _why_unreached(self, name: str) -> str:
        if self.timeline is None:
            return "No feed was given."
        if self.playback is None and self.stop is None:
            return "The service cannot be played until its missing tag is back."
        if not self.played(name):
            above = [other for other in (*self.graph.ancestors(name), name) if not self.played(other)]
            return f"The replay stops at {above[0]!r}, which is a placeholder."
        return f"No event got this far: {self.why_nothing_along(self.graph.upstream[name])}."

    def why_nothing_along(self, links: Sequence[Link]) -> str:
        name, port = links[0]
        if name is None:
            return "the feed is empty"
        if not self.reached(name):
            return self.why_nothing_along(self.graph.upstream[name])
        if self.graph.nodes[name].traits.is_input:
            return f"no feed is for {name!r}"
        events = counted(len(self.journal.received[name]), "event")
        return f"{name!r} received {events} and sent none" + (f" to {port!r}" if port else "")

    @property
    def journal(self) -> Journal:
        assert self.playback is not None
        return self.playback.journal

    def received(self, name: str) -> Rows:
        return self.once(("received", name), lambda: Rows(self.journal.received[name].batches))

    def definitions(self, *links: Link) -> list[Definition]:
        """The definitions that travel along these links. With no feed, none is known."""
        return list(dict.fromkeys(each for link in links for each in self.sent.get(link.node, ())))

    def once(self, key: Hashable, work: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = work()
        return self._known[key]


def _placeholder_blamed(graph: Graph, error: GeoEventError) -> str | None:
    placeholders = (name for name, node in graph.nodes.items() if node.traits.is_placeholder)
    return next((name for name in placeholders if str(error).startswith(f"{name}: ")), None)
