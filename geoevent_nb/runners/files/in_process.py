"""replay_files: recordings of any size through a service, in this process and in bounded memory."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ...geometry.threads import on_two_threads
from ...io.files.chunks import ChunkedFeed
from ...io.files.pieces import likely_rows
from ...io.files.replacing import local_path
from ...io.files.scratch import make_folder
from ...model.batch import Batch, by_definition
from ...model.errors import listening
from ...model.options import whole_number
from ...model.rehearsal import LayerAnswers
from ...service.chain import graph_of
from ...service.engine import Engine
from ...service.flow import BatchOutputs
from ...service.graph import Graph
from ..progress import ProgressBar, rows_at_once
from .blocks import Address, BlockWriter
from .inputs import definitions_of, opened, warn_once_of_each
from .ordering import (
    TooFarOutOfOrder,
    merged,
    numbered_and_sorted,
    read_ahead,
    sorted_in_passing,
    sorted_on_disk,
)
from .outputs import ClusterRun, OutputPart, parts_of, replacing_outputs, write_outputs

BATCH_SIZE = 200_000


def replay_files(
    service: Any,
    *files_or_patterns: Any,
    out: str | os.PathLike[str],
    batch_size: int = BATCH_SIZE,
    order: Literal["time", "file"] = "time",
    **options: Any,
) -> ClusterRun:
    """Replay files of any size, and write the rows that `replay` would give as Parquet.

    It runs in this process, and takes any service. Nothing is written to any layer.

    Parameters
    ----------
    service : Processor, Chain or Service
    *files_or_patterns : str or path
        They make one feed, unless the service asks for feeds by name: then each is a feed, or one dict names them.
    out : str or path
        A local or mounted folder. Each output is written in `out/<name>`, which is replaced only if an earlier
        run wrote all that it holds, and this run reads none of it.
    batch_size : int, default 200000
        About how many rows are handled at a time, and go in each file. It changes no result.
    order : {"time", "file"}, default "time"
        As in `read_feed`.
    **options
        The other options of `read_feed`.

    Returns
    -------
    ClusterRun

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ge.write_feed(ge.datasets.campus(), "recordings/campus.csv")
    >>> run = ge.replay_files(ge.EveryNth(3), "recordings/*.csv", out="thinned")
    >>> len(ge.read_feed(run["output"]))
    3
    """
    graph, folder, rows = graph_of(service), local_path(out), whole_number(batch_size, "batch_size")
    with (
        opened(graph, files_or_patterns, order=order, **options) as feeds,
        replacing_outputs(folder, graph, feeds) as drafts,
    ):
        played = play_files(graph, feeds, drafts / ".blocks", rows)
        places = write_outputs(played.outputs, drafts, _on_two_threads)
    warn_once_of_each(played.warnings)
    return ClusterRun({key: folder / place for key, place in places.items()}, played.counts)


class Played(NamedTuple):
    outputs: dict[str, dict[str, list[OutputPart]]]  # See `parts_of`.
    sizes: Counter[tuple[str, str]]  # The rows, by output and definition.
    counts: dict[str, dict[Any, int]]
    warnings: list[str]


def play_files(graph: Graph, feeds: Sequence[ChunkedFeed], scratch: Path, rows: int) -> Played:
    """Play the feeds as they are read, and start again if they turn out not to be as their first rows were.

    The outputs are kept in `scratch`, a folder that is made here and that the caller removes.
    """
    readers, answers = [_Reader(feed, scratch, rows) for feed in feeds], LayerAnswers.in_use()
    while True:
        shutil.rmtree(scratch, ignore_errors=True)
        engine, warnings = Engine.sandboxed(graph, answers), list[str]()
        with listening(warnings.append), BlockWriter(make_folder(scratch)) as writer:
            stands = _attempt(engine, readers, writer, rows_at_once(graph, rows))
        if stands:
            outputs = parts_of(engine, definitions_of(feeds), writer.blocks, rows)
            counts = {name: node.counts for name, node in engine.graph.nodes.items()}
            sizes: Counter[tuple[str, str]] = Counter()
            for block in writer.blocks:
                sizes[block.address.target, block.definition.name] += block.rows
            return Played(
                outputs, sizes, counts, [*(each for feed in feeds for each in feed.warnings), *warnings]
            )


class _Reader:
    """One feed in the order of its clock, and what its latest reading showed."""

    def __init__(self, feed: ChunkedFeed, scratch: Path, rows: int) -> None:
        self.feed, self._scratch, self._rows = feed, scratch, rows
        self._sorts_on_disk = self.has_failed = False

    def open(self, stack: ExitStack, on_rows: Callable[[int], Any]) -> Iterator[Batch]:
        self._chunks = stack.enter_context(closing(self._read(on_rows)))
        return self._in_order(numbered_and_sorted(self._chunks))

    def stands(self) -> bool:
        """Read what is left, and say whether the feed was read rightly."""
        for _ in self._chunks:
            pass
        return self.feed.was_read_rightly()

    def _read(self, on_rows: Callable[[int], Any]) -> Generator[Batch, None, None]:
        try:
            yield from self.feed.chunks(self._rows, on_rows)
        except Exception:
            self.has_failed = True
            raise

    def _in_order(self, chunks: Iterator[Batch]) -> Iterator[Batch]:
        if self._sorts_on_disk:
            yield from sorted_on_disk(chunks, self._scratch, self._rows)
            return
        try:
            yield from sorted_in_passing(chunks)
        except TooFarOutOfOrder:
            self._sorts_on_disk = True
            raise


def _attempt(engine: Engine, readers: Sequence[_Reader], writer: BlockWriter, rows: int) -> bool:
    """Whether the outputs are right. A node's error counts only if the feeds were read rightly."""
    sizes = [likely_rows(reader.feed.files) for reader in readers]
    with ExitStack() as stack:
        bar = stack.enter_context(closing(ProgressBar(None if None in sizes else sum(filter(None, sizes)))))
        feeds = [reader.open(stack, bar.advance) for reader in readers]
        try:
            if len(definitions := definitions_of([reader.feed for reader in readers])) == len(readers):
                engine.graph.check_feeds(definitions)
                for definition in definitions:
                    engine.note(definition)
                _play(engine, feeds, writer, rows)
        except TooFarOutOfOrder:
            return False
        except Exception as error:
            if isinstance(error, OSError) or any(reader.has_failed for reader in readers) or _stand(readers):
                raise
            return False
        return _stand(readers)


def _stand(readers: Sequence[_Reader]) -> bool:
    verdicts = [reader.stands() for reader in readers]  # Each one, since it corrects its own plan.
    return all(verdicts)


def _play(engine: Engine, feeds: Sequence[Iterator[Batch]], writer: BlockWriter, rows: int) -> None:
    with closing(read_ahead(merged(feeds, rows))) as stretches:
        for number, batches in enumerate(stretches):
            _keep(engine.atomically(engine.run_batches, batches), number, writer)


def _keep(outputs: BatchOutputs, stretch: int, writer: BlockWriter) -> None:
    """A cause counts within its stretch, so across stretches their own numbers must give the order."""
    for name, batches in outputs.items():
        for batch in by_definition(batches):
            cause = np.broadcast_to(np.int64(stretch), len(batch))
            writer.pack(Address(name, True), replace(batch, cause=cause, path=(batch.cause, *batch.path)))


def _on_two_threads(function: Callable[..., None], calls: list[tuple[Any, ...]]) -> None:
    on_two_threads(lambda arguments: function(*arguments), calls)
