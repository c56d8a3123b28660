"""Trial: one service replayed on the feeds. An experiment is a second trial with one thing changed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..model.batch import Batch
from ..model.definition import Definition
from ..model.errors import GeoEventError, counted
from ..runners.rows import Rows
from ..runners.stepping.journal import Journal
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import Chain
from ..service.graph import Graph, Link
from ..service.node import Node
from ..service.settings import with_settings
from ..service.traits import Outcome
from .differences import rows_of
from .edits import Edit, edited
from .stand_ins import Repeated
from .tracks import TrackReports

Value = TypeVar("Value")
MOST_EVENTS_FOR_ALL_CHECKS = 200_000


class Unchecked(Exception):
    """A rule raises it, with the reason, where it can neither find a fault nor rule one out."""


class Unplayable(Unchecked):
    """An experiment ended in an error."""


class Trial:
    """A service and, once it is played, what each of its nodes received, sent and counted.

    With no timeline it is never played, and only the graph can be looked at.
    """

    def __init__(self, graph: Graph, timeline: Timeline | None) -> None:
        self.graph, self._timeline = graph, timeline
        self.stop: GeoEventError | None = None  # What a placeholder said when an event reached it.
        self.failure = ""  # The error that ended the replay.
        self._playback: Playback | None = None
        self.played_graph = graph  # Without what a placeholder kept from being played.
        self._like: Trial | None = None
        self._repeated: dict[str, Node] = {}
        self._known: dict[Hashable, Any] = {}

    def play(self, like: Trial | None = None) -> Trial:
        """Replay the feeds. A placeholder that stops them is left out with all below it, and counts as an output.

        The nodes that come before any change from the trial `like` are not run again.
        """
        self._like, self._repeated = like, {} if like is None else like.repeatable_in(self.graph)
        graph: Graph | None = _named_by_key(self.graph)
        while self._playback is None and graph is not None:
            try:
                size = max(len(self.timeline), 1)
                quick = Graph({**graph.nodes, **self._repeated}, graph.upstream, graph.outputs)
                self._playback = Playback(Chain(quick.fresh()), self.timeline, batch_size=size, studied=True)
                self.played_graph = graph
            except GeoEventError as error:
                if (name := _placeholder_blamed(graph, error)) is None:
                    raise
                self.stop, graph = self.stop or error, _above(graph, name)
        return self

    # Experiments.

    def of(self, graph: Graph, timeline: Timeline | None = None) -> Trial:
        """Another service on the same feeds, or on others."""
        try:
            trial = Trial(graph, self.timeline if timeline is None else timeline)
            trial.play(self if timeline is None else None)
        except Exception as error:  # Events may now reach a user's code that fails on them.
            raise Unplayable(f"An experiment on it could not be replayed ({error}).") from error
        if not trial.is_played:
            raise Unplayable(f"An experiment on it could not be replayed ({trial.stop}).")
        return trial

    def after(self, *edits: Edit, keep: bool = True) -> Trial:
        """This service with some edits. Unless told otherwise it is kept, so that a fix need not be played again."""
        if not edits:
            return self
        if edits in self._known or keep:
            return self.once(edits, lambda: self._after(edits))
        return self._after(edits)

    def _after(self, edits: Sequence[Edit]) -> Trial:
        try:
            return self.of(edited(self.graph, edits))
        except GeoEventError as error:
            raise Unplayable(f"An experiment on it could not be made ({error}).") from error

    def repeatable_in(self, graph: Graph) -> dict[str, Node]:
        """Stand-ins for the nodes of another graph that would do just what they did here."""
        has_merges = any(len(links) > 1 for links in (*graph.upstream.values(), *graph.outputs.values()))
        if not self.is_played or has_merges or graph.holders or self.timeline.poll_ends:
            return {}
        same: dict[str, Node] = {}
        for name, node in graph.nodes.items():
            (link,) = links = graph.upstream[name]
            is_same = (
                self.played(name) and node is self.graph.nodes[name] and links == self.graph.upstream[name]
            )
            if (
                is_same
                and (link.node is None or link.node in same)
                and not len(self.journal.sent[name].timers)
            ):
                same[name] = Repeated(node, self.journal.sent[name].batches, name=name)
        return same

    def once(self, key: Hashable, work: Callable[[], Value]) -> Value:
        """The result of some work that several rules, or several nodes, would each ask for."""
        if key not in self._known:
            self._known[key] = work()
        return self._known[key]

    # What was played.

    @property
    def has_feed(self) -> bool:
        return self._timeline is not None

    @property
    def timeline(self) -> Timeline:
        assert self._timeline is not None
        return self._timeline

    @property
    def is_played(self) -> bool:
        return self._playback is not None

    @property
    def playback(self) -> Playback:
        assert self._playback is not None
        return self._playback

    @property
    def journal(self) -> Journal:
        return self.playback.journal

    @property
    def outputs(self) -> dict[str, tuple[Link, ...]]:
        """The outputs that were played."""
        return self.played_graph.outputs

    def played(self, name: str) -> bool:
        return self.is_played and name in self.played_graph.nodes

    def reached(self, name: str) -> bool:
        return self.played(name) and len(self.journal.received[name]) > 0

    @cached_property
    def feed(self) -> Rows:
        """The input events. A row's number is its position."""
        return Rows(self.timeline.feeds)

    def received(self, name: str) -> Rows:
        return self.once(("received", name), lambda: rows_of(self.playback, self.journal.received[name]))

    def sent(self, name: str) -> Rows:
        return self.once(("sent", name), lambda: rows_of(self.playback, self.journal.sent[name]))

    def output(self, name: str) -> Rows:
        return self.once(("output", name), lambda: rows_of(self.playback, self.playback.outputs.get(name)))

    def outcomes(self, name: str) -> dict[Outcome, np.ndarray]:
        """For each thing that a node counted, the positions at which it did."""
        return (
            self._like.outcomes(name)
            if self._like and name in self._repeated
            else self.journal.outcomes(name)
        )

    def counted(self, name: str, outcome: Outcome) -> np.ndarray:
        return self.outcomes(name).get(outcome, np.empty(0, np.int64))

    def mask(self, positions: np.ndarray) -> np.ndarray:
        """For each position of the feed, whether it is one of these."""
        is_among = np.zeros(len(self.timeline), bool)
        is_among[positions] = True
        return is_among

    def reports(self, batch: Batch, *, located: bool = True) -> TrackReports:
        """The true reports of a batch with a track id. Batches that have the same rows and places share them."""
        tags = batch.definition.tags
        columns = [batch[tags[tag]] for tag in ("TRACK_ID", "GEOMETRY", "TIME_START") if tag in tags]
        key = ("reports", located, *map(id, columns))
        return self.once(key, lambda: (TrackReports(batch, located=located and "GEOMETRY" in tags), columns))[
            0
        ]

    # The service's shape.

    @cached_property
    def definitions_sent(self) -> dict[str | None, list[Definition]]:
        return self.graph.definitions_sent(self.timeline.definitions, guess=True) if self.has_feed else {}

    def definitions(self, *links: Link) -> list[Definition]:
        """The definitions that travel along these links. With no feed, none is known."""
        return list(
            dict.fromkeys(each for link in links for each in self.definitions_sent.get(link.node, ()))
        )

    # What could not be checked.

    def require_events(self, name: str) -> None:
        """Call it before measuring anything at a node."""
        if not self.reached(name):
            raise Unchecked(self._why_unreached(name))

    @property
    def is_within_budget(self) -> bool:
        return len(self.timeline) <= MOST_EVENTS_FOR_ALL_CHECKS

    def require_budget(self) -> None:
        """Call it before a general check that costs many times the replay of a node that remembers nothing."""
        if not self.is_within_budget:
            raise Unchecked(
                f"It is skipped on a feed of over {MOST_EVENTS_FOR_ALL_CHECKS:,} events. Give lint a part of this one."
            )

    def _why_unreached(self, name: str) -> str:
        if not self.has_feed:
            return "No feed was given."
        if not self.is_played and self.stop is None:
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


def _named_by_key(graph: Graph) -> Graph:
    """A journal knows a node by its own name, which one that an edit added has yet to get."""
    nodes = {
        key: node if node.name == key else with_settings(node, name=key) for key, node in graph.nodes.items()
    }
    return Graph(nodes, graph.upstream, graph.outputs)


def _above(graph: Graph, placeholder: str) -> Graph | None:
    """The part of a graph that does not depend on a node, with an output wherever it was cut."""
    gone = {name for name in graph.nodes if placeholder in (name, *graph.ancestors(name))}
    ends = {
        **graph.outputs,
        **{f"the input of {name}": graph.upstream[name] for name in graph.nodes if name in gone},
    }
    kept = {end: [link for link in links if link.node not in {None, *gone}] for end, links in ends.items()}
    outputs = {end: links for end, links in kept.items() if links}
    return Graph(graph.nodes, graph.upstream, outputs) if outputs else None


def _placeholder_blamed(graph: Graph, error: GeoEventError) -> str | None:
    placeholders = (name for name, node in graph.nodes.items() if node.traits.is_placeholder)
    return next((name for name in placeholders if str(error).startswith(f"{name}: ")), None)
