"""Blocks of sorted rows on disk. They hold a feed that is being sorted, the outputs, and a cluster's shuffle."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ...model.batch import Batch
from ...model.clock import NEVER
from ...model.definition import Definition
from .arrow import from_arrow, to_arrow

_ROWS_PER_SAMPLE = 1024


class Address(NamedTuple):
    target: str
    is_output: bool


class Block(NamedTuple):
    address: Address
    bucket: int
    definition: Definition
    file: str
    number: int  # Of its record batch in the file.
    rows: int
    samples: np.ndarray  # Some of its clocks, the first among them.
    last: int


class Window(NamedTuple):
    """The blocks that have rows after one moment, up to and including another."""

    after: int
    until: int
    blocks: list[Block]


class BlockWriter:
    """Writes one task's blocks, under new names, so that a task run twice cannot damage its first result."""

    def __init__(self, folder: Path) -> None:
        self.blocks: list[Block] = []
        self._folder = folder
        self._open = ExitStack()
        self._files: dict[pa.Schema, tuple[str, pa.RecordBatchFileWriter]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    def pack(self, address: Address, batch: Batch, buckets: np.ndarray | None = None) -> None:
        """Write a block for each bucket that has rows. With no `buckets`, all are in the first."""
        table, clocks, sizes = to_arrow(batch), batch.clock, np.array([len(batch)])
        if buckets is not None:
            order = np.argsort(buckets, kind="stable")
            table, clocks, sizes = table.take(order), clocks[order], np.bincount(buckets)
        table = table.combine_chunks()
        if table.schema not in self._files:
            file = str(self._folder / f"{uuid.uuid4().hex}.arrow")
            sink = self._open.enter_context(pa.OSFile(file, "wb"))
            self._files[table.schema] = file, self._open.enter_context(pa.ipc.new_file(sink, table.schema))
        file, writer = self._files[table.schema]
        for bucket, (start, stop) in enumerate(pairwise([0, *np.cumsum(sizes).tolist()])):
            if stop > start:
                clock, number = clocks[start:stop], writer.stats.num_record_batches
                writer.write_table(table.slice(start, stop - start))
                place = (file, number, stop - start, clock[::_ROWS_PER_SAMPLE].copy(), int(clock[-1]))
                self.blocks.append(Block(address, bucket, batch.definition, *place))


def windows(blocks: Sequence[Block], rows: int, end: int) -> Iterator[Window]:
    """Cut time, up to `end`, into stretches of about `rows` rows. Rows of one moment stay together."""
    samples = np.concatenate([np.empty(0, np.int64), *(block.samples for block in blocks)])
    weights = np.concatenate(
        [[], *(np.full(len(each.samples), each.rows / len(each.samples)) for each in blocks)]
    )
    order = np.argsort(samples, kind="stable")
    filled = np.cumsum(weights[order])
    cuts = samples[order][np.searchsorted(filled, np.arange(rows, weights.sum() - 1, rows))]
    firsts, lasts = np.array([(block.samples[0], block.last) for block in blocks], np.int64).reshape(-1, 2).T
    for after, until in pairwise([NEVER, *np.unique(np.append(cuts, end)).tolist()]):
        yield Window(
            after, until, [blocks[int(at)] for at in np.flatnonzero((lasts > after) & (firsts <= until))]
        )


def read_blocks(window: Window) -> Iterator[tuple[Address, Batch]]:
    """A window's rows. The files are mapped, so only those rows are read."""
    readers: dict[str, pa.RecordBatchFileReader] = {}
    alike: dict[tuple[Address, Definition, pa.Schema], list[pa.RecordBatch]] = {}
    for block in window.blocks:
        if block.file not in readers:
            with pa.memory_map(block.file) as mapped:  # The buffer outlives the file handle.
                readers[block.file] = pa.ipc.open_file(mapped.read_buffer())
        rows = readers[block.file].get_batch(block.number)
        start, stop = np.searchsorted(
            rows.column(0).to_numpy(), (window.after, window.until), "right"
        ).tolist()
        if stop > start:
            alike.setdefault((block.address, block.definition, rows.schema), []).append(
                rows.slice(start, stop - start)
            )
    for (address, definition, _), pieces in alike.items():
        yield address, from_arrow(pa.Table.from_batches(pieces), definition)
