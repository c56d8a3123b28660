"""replay_on_cluster: the client's side. It hands out tasks and holds only their reports."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

from ...io.files.chunks import FileFeed
from ...io.files.replacing import local_path
from ...io.files.scratch import make_folder
from ...model.clock import NEVER
from ...model.options import whole_number
from ...service.chain import graph_of
from ...service.engine import Engine
from .blocks import Block
from .inputs import definitions_of, opened, warn_once_of_each
from .outputs import ClusterRun, parts_of, replacing_outputs, write_outputs
from .partitions import check_capacity, check_partitionable, stages
from .tasks import Job, Report, read_piece, run_bucket
from .workers import Workers, connected


def replay_on_cluster(
    service: Any,
    *files_or_patterns: Any,
    out: str | os.PathLike[str],
    client: Any = None,
    batch_size: int = 200_000,
    order: Literal["time", "file"] = "time",
    **options: Any,
) -> ClusterRun:
    """`replay_files`, spread over the workers of a Dask cluster.

    Every worker must see the files and `out` at the same paths.

    Parameters
    ----------
    service, *files_or_patterns, out
        As in `replay_files`.
    client : distributed.Client, optional
        Without one, a local cluster runs for the call.
    batch_size : int, default 200000
        About how many rows a worker holds at a time.
    order, **options
        As in `read_feed`.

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
    with (
        opened(graph, files_or_patterns, divided=True, order=order, **options) as feeds,
        replacing_outputs(folder, graph, feeds) as drafts,
        connected(client) as workers,
    ):
        work = _Stages(workers, Job(graph, make_folder(drafts / ".blocks"), workers.buckets, rows))
        work.read(feeds)
        work.run_stages()
        outputs = parts_of(Engine.sandboxed(graph), definitions_of(feeds), work.blocks, rows)
        places = write_outputs(outputs, drafts, workers.map)
    warn_once_of_each([*(each for feed in feeds for each in feed.warnings), *work.warnings])
    return ClusterRun({key: folder / place for key, place in places.items()}, work.counts)


class _Stages:
    """Hands out each stage's tasks, and gathers their reports."""

    def __init__(self, workers: Workers, job: Job) -> None:
        self._workers, self._job, self._graph = workers, job, job.graph
        self._shared_job = workers.share(job)
        self._end = NEVER
        self.blocks: list[Block] = []
        self.counts: dict[str, Counter[Any]] = {name: Counter() for name in job.graph.nodes}
        self.warnings: list[str] = []

    def read(self, feeds: Sequence[FileFeed]) -> None:
        """The first stage. It is done again if the feeds turn out not to be as their first rows were."""
        names = stages(self._graph, ())[0]
        while True:
            pieces = [(feed.plan, piece) for feed in feeds for piece in feed.pieces]
            calls = [(names, number, *piece) for number, piece in enumerate(pieces)]
            reports = self._workers.map(read_piece, calls, self._shared_job)
            surveys = (report.survey for report in reports if report.survey)
            verdicts = [feed.stands(list(islice(surveys, len(feed.pieces)))) for feed in feeds]
            if all(verdicts):
                break
            for file in self._job.folder.iterdir():
                file.unlink()
        self._graph.check_feeds(definitions_of(feeds))
        if error := next((report.error for report in reports if report.error), None):
            raise error
        self._end = max(report.end for report in reports)
        self._take(names, reports)

    def run_stages(self) -> None:
        """A stage takes all the nodes that it can. One that turns out to have another key is put off to the next."""
        rekeyed: set[str] = set()
        level = 1
        while level < len(plan := stages(self._graph, rekeyed)):
            names = plan[level]
            by_bucket: dict[int, list[Block]] = {bucket: [] for bucket in range(self._job.buckets)}
            for block in self.blocks:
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

    def _take(self, names: Sequence[str], reports: Sequence[Report]) -> None:
        for report in reports:
            self.blocks += report.blocks
            self.warnings += report.warnings
        for name in names:
            keys_seen: Counter[str] = Counter()
            for report in reports:
                self.counts[name].update(report.counts[name])
                keys_seen.update(report.keys_seen.get(name, {}))
            check_capacity(name, self._graph.nodes[name], self.counts[name]["peak"], keys_seen)
