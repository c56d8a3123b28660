"""replay_on_cluster: the client's side. It hands out tasks and holds only their reports."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ...io.files.replacing import local_path, replacing_folders
from ...io.files.scratch import make_folder
from ...io.writing import write_feed
from ...model.clock import NEVER
from ...model.definition import Definition, common_definition
from ...model.errors import blaming, warn
from ...model.options import one_of, whole_number
from ...schema.feed import ORDERS
from ...service.chain import graph_of
from ...service.engine import Engine
from ...service.summary import count_table
from .inputs import feeds_of, files_of, rereadable
from .partitions import check_capacity, check_partitionable, stages
from .parts import is_part, part_name
from .shuffle import Address, Block, windows
from .tasks import Job, Piece, Report, latest_clock, read_piece, run_bucket, write_part
from .workers import Workers, connected

_MOST_WARNINGS = 20


class ClusterRun(Mapping[str, Path]):
    """What `replay_on_cluster` gives: each output's folder, by name. `read_feed` opens one."""

    def __init__(self, folders: Mapping[str, Path], counts: Mapping[str, Mapping[Any, int]]) -> None:
        self._folders, self._counts = folders, counts

    def __getitem__(self, output: str) -> Path:
        return self._folders[output]

    def __iter__(self) -> Iterator[str]:
        return iter(self._folders)

    def __len__(self) -> int:
        return len(self._folders)

    def summary(self) -> pd.DataFrame:
        """Each node's counts.

        Returns
        -------
        DataFrame
            As `Run.summary`, without the caches' peaks, which no one worker saw.
        """
        return count_table(self._counts).drop(columns="cache_peak")

    def __repr__(self) -> str:
        return f"<ClusterRun: {', '.join(f'{name} in {folder}' for name, folder in self.items())}>"


def replay_on_cluster(
    service: Any,
    *files_or_patterns: Any,
    out: str | os.PathLike[str],
    client: Any = None,
    batch_size: int = 200_000,
    order: Literal["time", "file"] = "time",
    **options: Any,
) -> ClusterRun:
    """Replay files on Dask, and write the rows that `replay` would give as Parquet.

    Every worker must see the files and `out` at the same paths.

    Parameters
    ----------
    service : Processor, Chain or Service
    *files_or_patterns : str or path
        They make one feed, unless the service asks for feeds by name: then each is a feed, or one dict names them.
    out : str or path
        A local or mounted folder. Each output is written in `out/<name>`, which is replaced only if an earlier
        run wrote all that it holds, and this run reads none of it.
    client : distributed.Client, optional
        Without one, a local cluster runs for the call.
    batch_size : int, default 200000
        About how many rows a worker holds at a time.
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
    >>> import tempfile
    >>> from distributed import Client
    >>> with tempfile.TemporaryDirectory() as folder, Client(processes=False, dashboard_address=None) as client:
    ...     ge.write_feed(ge.datasets.campus(), f"{folder}/campus.parquet")
    ...     run = ge.replay_on_cluster(ge.EveryNth(3), f"{folder}/*.parquet", out=f"{folder}/out", client=client)
    ...     len(ge.read_feed(run["output"]))
    3
    """
    graph = graph_of(service).fresh()
    check_partitionable(graph)
    folder, rows = local_path(out), whole_number(batch_size, "batch_size")
    keeps_order = one_of(order, ORDERS, "order") == "file"
    given = [rereadable(each) for each in files_or_patterns]
    with (
        replacing_folders(folder, graph.outputs, reading=files_of(given), is_ours=is_part) as drafts,
        connected(client) as workers,
    ):
        feeds = feeds_of(graph, given, workers, rows, options)
        progress = _Progress(workers, Job(graph, make_folder(drafts / ".blocks"), workers.buckets, rows))
        progress.read(feeds, keeps_order)
        progress.run_stages()
        progress.write(drafts)
    for message in list(progress.warnings)[:_MOST_WARNINGS]:
        warn(message)
    if len(progress.warnings) > _MOST_WARNINGS:
        warn(f"The workers gave {len(progress.warnings) - _MOST_WARNINGS} more warnings.")
    return ClusterRun({name: folder / name for name in graph.outputs}, progress.counts)


class _Progress:
    def __init__(self, workers: Workers, job: Job) -> None:
        self._workers, self._job, self._graph = workers, job, job.graph
        self._shared_job = workers.share(job)
        self._blocks: list[Block] = []
        self._definitions: list[Definition] = []
        self._end = NEVER
        self.counts: dict[str, Counter[Any]] = {name: Counter() for name in job.graph.nodes}
        self.warnings: dict[str, None] = {}

    def read(self, feeds: Sequence[Sequence[Piece]], keeps_order: bool) -> None:
        names = stages(self._graph, ())[0]
        pieces = [
            (piece, held)
            for feed in feeds
            for piece, held in zip(feed, self._held_at(feed, keeps_order), strict=True)
        ]
        reports = self._workers.map(
            read_piece, [(names, number, *piece) for number, piece in enumerate(pieces)], self._shared_job
        )
        self._definitions = list(dict.fromkeys(each for report in reports for each in report.definitions))
        self._graph.check_feeds(self._definitions)
        self._end = max(report.end for report in reports)
        self._take(names, reports)

    def run_stages(self) -> None:
        """A stage takes all the nodes that it can. One that turns out to have another key is put off to the next."""
        rekeyed: set[str] = set()
        level = 1
        while level < len(plan := stages(self._graph, rekeyed)):
            names = plan[level]
            by_bucket: dict[int, list[Block]] = {bucket: [] for bucket in range(self._job.buckets)}
            for block in self._blocks:
                if not block.address.is_output and block.address.target in names:
                    by_bucket[block.bucket].append(block)
            calls = [(names, bucket, blocks, self._end) for bucket, blocks in by_bucket.items() if blocks]
            reports = self._workers.map(
                run_bucket, calls, self._shared_job, until=lambda report: report.rekey
            )
            if wrong := {report.rekey for report in reports if report.rekey}:
                rekeyed |= wrong
            else:
                self._take(names, reports)
                level += 1

    def write(self, folder: Path) -> None:
        calls = []
        for output in self._graph.outputs:
            blocks = [block for block in self._blocks if block.address == Address(output, True)]
            if not blocks:
                empty = Engine.sandboxed(self._graph).frame(output, None, self._definitions)
                write_feed(empty, folder / output / part_name(0))
                continue
            with blaming(f"The output {output!r}"):
                definition = common_definition(list(dict.fromkeys(block.definition for block in blocks)))
            parts = windows(blocks, self._job.rows, max(block.last for block in blocks))
            calls += [
                (part, definition, folder / output / part_name(number)) for number, part in enumerate(parts)
            ]
        self._workers.map(write_part, calls)

    def _held_at(self, feed: Sequence[Piece], keeps_order: bool) -> Sequence[int | None]:
        if not keeps_order:
            return [None] * len(feed)
        return list(
            accumulate([NEVER, *self._workers.map(latest_clock, [(piece,) for piece in feed[:-1]])], max)
        )

    def _take(self, names: Sequence[str], reports: Sequence[Report]) -> None:
        for report in reports:
            self._blocks += report.blocks
            self.warnings.update(dict.fromkeys(report.warnings))
        for name in names:
            keys_seen: Counter[str] = Counter()
            for report in reports:
                self.counts[name].update(report.counts[name])
                keys_seen.update(report.keys_seen.get(name, {}))
            check_capacity(name, self._graph.nodes[name], self.counts[name]["peak"], keys_seen)
