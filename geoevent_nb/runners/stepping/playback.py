"""Playback: one service over one timeline, with its state at any position."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import combinations, product
from typing import Any

from ...model.batch import Batch
from ...model.errors import warn
from ...model.keys import encode
from ...service.chain import graph_of
from ...service.engine import Engine
from ...service.graph import Graph
from ...service.trace import Trace
from ..player import play, trace_one
from ..progress import ProgressBar, rows_at_once
from ..timeline import Timeline
from .checkpoints import Checkpoints
from .journal import Journal, Stream

_ROWS_AT_ONCE = 1_000_000
_CHECKPOINTS = 32
_LEAST_STRIDE = 4096
_NEAR = 256  # A step back replays at most this many events.


class Playback:
    """Making one plays the whole timeline. Positions count the events consumed.

    With `studied`, that first pass also writes the journal and leaves checkpoints. Otherwise they come when asked for.
    """

    def __init__(
        self,
        service: Any,
        feeds: Sequence[Any] | Timeline,
        *,
        batch_size: int | None = None,
        studied: bool = False,
    ) -> None:
        self.service = service
        graph = graph_of(service)
        self.timeline = feeds if isinstance(feeds, Timeline) else timeline_for(service, feeds)
        self._start = Engine.sandboxed(_answered(graph, self.timeline), self.timeline.layer_answers)
        self.graph = self._start.graph  # Its nodes stay empty.
        if self.timeline.definitions and not self.timeline.silent:
            self.graph.check_feeds(self.timeline.definitions)
        for node, span in product(self.graph.nodes.values(), self.timeline.fenceless):
            node.lose_fences(*span)
        for definition in self.timeline.definitions:
            self._start.note(definition)
        self._checkpoints = Checkpoints(self._start)
        self._journal: Journal | None = None
        self.outputs = {name: Stream() for name in self.graph.outputs}
        self.end = self._play_all(self.outputs, batch_size, studied)

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def journal(self) -> Journal:
        if self._journal is None:
            self._play_all({}, None, True)
        assert self._journal is not None
        return self._journal

    def state_at(self, position: int) -> Engine:
        """A copy of the service after this many events."""
        at, saved = self._checkpoints.before(position)
        engine = saved.fork()
        near = position - position % _NEAR
        if near > at:
            for start, stop in _stretches(at, near, _ROWS_AT_ONCE):
                play(engine, self.timeline, start, stop)
            self._checkpoints.keep_recent(near, engine)
        play(engine, self.timeline, max(at, near), position)
        return engine

    def trace(self, position: int, engine: Engine | None = None) -> Trace:
        """What became of the event at a position. An `engine` given must stand there, and is moved past it."""
        return trace_one(engine or self.state_at(position), self.timeline, position)

    def _play_all(self, outputs: dict[str, Stream], batch_size: int | None, studied: bool) -> Engine:
        engine, total = self._start.fork(), len(self)
        size = batch_size or rows_at_once(self.graph, _ROWS_AT_ONCE)
        journal = engine.context.observer = Journal() if studied else None
        if studied and batch_size is None:
            size = min(size, max(_LEAST_STRIDE, total // _CHECKPOINTS))
        for start, stop in _with_progress(total, size):
            calls = {name: len(stream.calls) for name, stream in outputs.items()}
            play(engine, self.timeline, start, stop, outputs)
            if studied:
                self._checkpoints.keep_spread(stop, engine)
            elif total > size:
                for name, stream in outputs.items():
                    stream.compact(calls[name])
        engine.context.observer = None
        self._journal = journal
        return engine


def timeline_for(service: Any, feeds: Sequence[Any], until: Any = None) -> Timeline:
    """The timeline of the feeds that a user gives, with a warning if the service would misread them."""
    graph, timeline = graph_of(service), Timeline(feeds, until=until)
    if len(timeline.definitions) > 1:
        _warn_of_twins(graph, timeline.feeds)
    return timeline


def _answered(graph: Graph, timeline: Timeline) -> Graph:
    """The graph, with each node that asks a layer told what that layer said in a recorded run."""

    def answered(node: Any) -> Any:
        answers = timeline.answers.get(node.name)
        return node.with_answers(answers) if answers else node

    return graph.mapped(answered) if timeline.answers else graph


def _stretches(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    return ((at, min(at + size, stop)) for at in range(start, stop, size))


def _with_progress(total: int, size: int) -> Iterator[tuple[int, int]]:
    with closing(ProgressBar(total)) as bar:
        for start, stop in _stretches(0, total, size) if total else [(0, 0)]:
            yield start, stop
            bar.advance(stop - start)


def _warn_of_twins(graph: Graph, feeds: Sequence[Batch]) -> None:
    """Monday's file and Tuesday's are two definitions, so a track would start afresh at midnight."""
    if not any(node.traits.stateful for node in graph.nodes.values()):
        return
    asked_for = {name for node in graph.nodes.values() for name in node.traits.expects}
    mappers = [
        node for node in graph.nodes.values() if node.traits.managed is False and not node.traits.replaces
    ]
    renamed = any(node.output_name for node in mappers)
    for one, other in combinations(feeds, 2):
        names = (one.definition.name, other.definition.name)
        field = one.definition.tags.get("TRACK_ID")
        alike = one.definition.fields.keys() == other.definition.fields.keys() and names[0] != names[1]
        if field is None or not alike or renamed or asked_for.intersection(names):
            continue
        if shared := set(encode(one[field])[1]).intersection(encode(other[field])[1]):
            warn(
                f"{names[0]!r} and {names[1]!r} have the same fields and share {len(shared)} track ids, "
                "but state is kept "
                "by definition name, so each such track counts as two. If they are one feed, read the files together "
                "with read_feed([...]), or give them one name."
            )
            return
