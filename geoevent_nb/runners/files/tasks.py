"""What a worker does. Each task reads files and writes new ones, so it can be run again anywhere."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...io.files.chunks import FeedPlan, PieceSurvey
from ...io.files.pieces import Piece
from ...model.batch import Batch
from ...model.clock import NEVER
from ...model.errors import blaming, listening
from ...model.keys import encode
from ...service.engine import Engine
from ...service.flow import Flow, Inboxes
from ...service.graph import Graph
from ...service.node import Node
from .blocks import Address, Block, BlockWriter, read_blocks, windows
from .ordering import in_stretches, numbered_and_sorted
from .partitions import bucket_of, buckets_for, timers_by_key

_ROWS_IN_A_PIECE = 2**36


class Job(NamedTuple):
    graph: Graph
    folder: Path
    buckets: int
    rows: int  # How many a worker holds at once.


@dataclass
class Report:
    blocks: list[Block] = field(default_factory=list)
    counts: dict[str, dict[Any, int]] = field(default_factory=dict)
    # For each bounded node, how many keys of each definition it met, counted only to just past its bound.
    keys_seen: dict[str, Counter[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    survey: PieceSurvey | None = None
    error: Exception | None = (
        None  # A node's. It counts only if the piece turns out to have been read rightly.
    )
    end: int = NEVER
    rekey: str | None = None  # A node that got a key of another bucket, and so needs a stage of its own.


class _WrongBucket(Exception):
    pass


class _BucketFlow(Flow):
    """One bucket's share of a stage."""

    def __init__(self, job: Job, bucket: int = 0) -> None:
        engine = Engine.sandboxed(job.graph)
        super().__init__(engine.graph, engine.context)
        self._job, self._bucket = job, bucket
        self.keys_seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def stream(
        self, name: str, node: Node, received: Sequence[Batch], work: Callable[[], list[Batch]]
    ) -> list[Batch]:
        def checked() -> list[Batch]:
            for batch in received if node.traits.stateful else ():
                self._check_keys(name, node, batch)
            if node.traits.timed:
                return [part for batch in work() for part in timers_by_key(batch, node)]
            return work()

        return super().stream(name, node, received, checked)

    def _check_keys(self, name: str, node: Node, batch: Batch) -> None:
        key = node.traits.key_field(batch.definition)
        if key is None:
            return
        keys = encode(batch[key])[1]
        if (bucket_of(keys, self._job.buckets) != self._bucket).any():
            raise _WrongBucket(name)
        if node.traits.capacity is not None:
            seen = self.keys_seen[name][batch.definition.name]
            seen.update(keys if len(seen) <= node.traits.capacity else ())

    def work(self, names: Sequence[str], inboxes: Inboxes, until: int, block_writer: BlockWriter) -> None:
        """Run the stage's nodes, and pack what is left for later stages and the outputs."""
        self.context.clock = until
        assert self.context.rehearsal is not None
        self.context.rehearsal.run(self.run, names, inboxes, until)
        self.context.log.clear()
        for target, batches in inboxes.waiting.items():
            for batch in batches:
                with blaming(target):
                    buckets = buckets_for(self.graph.nodes[target], batch, self._job.buckets)
                block_writer.pack(Address(target, False), batch, buckets)
        for target, batches in inboxes.outputs.items():
            for batch in batches:
                block_writer.pack(Address(target, True), batch)


@contextmanager
def _reporting(flow: _BucketFlow, names: Sequence[str], folder: Path) -> Iterator[tuple[Report, BlockWriter]]:
    report = Report()
    with listening(report.warnings.append), BlockWriter(folder) as block_writer:
        yield report, block_writer
    report.blocks = block_writer.blocks
    report.counts = {name: flow.graph.nodes[name].counts for name in names}
    report.keys_seen = {
        name: Counter({side: len(keys) for side, keys in sides.items()})
        for name, sides in flow.keys_seen.items()
    }


def read_piece(job: Job, names: Sequence[str], number: int, plan: FeedPlan, piece: Piece) -> Report:
    """The first stage: one piece of a feed through the nodes that remember nothing."""
    flow = _BucketFlow(job)
    with (
        _reporting(flow, names, job.folder) as (report, block_writer),
        closing(piece.tables(plan.request)) as tables,
    ):
        report.survey = plan.survey(piece)
        for chunk in numbered_and_sorted(
            plan.read(tables, job.rows, report.survey), number * _ROWS_IN_A_PIECE
        ):
            report.end = max(report.end, int(chunk.clock[-1]))
            for batch in () if report.error else in_stretches(chunk, job.rows):
                inboxes = Inboxes(flow.graph)
                flow.deliver(None, [batch], inboxes)
                try:
                    flow.work(names, inboxes, int(batch.clock[-1]), block_writer)
                except Exception as error:
                    report.error = error
                    break
    return report


def run_bucket(job: Job, names: Sequence[str], bucket: int, blocks: Sequence[Block], end: int) -> Report:
    """One bucket's rows through a later stage, in clock order, with timers run to the end of the whole feed."""
    flow = _BucketFlow(job, bucket)
    try:
        with _reporting(flow, names, job.folder) as (report, block_writer):
            for window in windows(blocks, job.rows, end):
                inboxes = Inboxes(flow.graph)
                for address, batch in read_blocks(window):
                    inboxes.waiting[address.target].append(batch)
                flow.work(names, inboxes, window.until, block_writer)
    except _WrongBucket as wrong:
        return Report(rekey=wrong.args[0])
    return report
