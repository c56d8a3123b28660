"""Putting the chunks of feeds in the order of the clock, with only a few of them in memory."""

from __future__ import annotations

import contextvars
import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ...model.batch import Batch, combine, concatenate
from ...model.clock import NEVER
from ...service.intake import number_by_clock
from .blocks import Address, BlockWriter, read_blocks, windows

Item = TypeVar("Item")

_MOST_CHUNKS_HELD = 3


class TooFarOutOfOrder(Exception):
    """A row belongs before rows that have been played, so its feed must be sorted on disk."""


def numbered_and_sorted(chunks: Iterable[Batch], first: int = 0) -> Iterator[Batch]:
    """Each chunk sorted by itself. Its rows' causes are their numbers in the files, counted from `first`."""
    for chunk in chunks:
        yield _sorted(replace(chunk, cause=np.arange(first, first + len(chunk), dtype=np.int64)))
        first += len(chunk)


def sorted_in_passing(chunks: Iterable[Batch]) -> Iterator[Batch]:
    """For sorted chunks that overlap little. Each waits for the next, whose late rows may belong among its own."""
    held, played, largest = None, NEVER, 0
    for chunk in chunks:
        largest = max(largest, len(chunk))
        if chunk.clock[0] < played or (held is not None and len(held) > _MOST_CHUNKS_HELD * largest):
            raise TooFarOutOfOrder
        if held is not None:
            ready = int(held.clock.searchsorted(chunk.clock[0], "right"))
            if ready:
                played = int(held.clock[ready - 1])
                yield held.take(slice(ready))
            if ready < len(held):
                chunk = _sorted(concatenate([held.take(slice(ready, None)), chunk]))
        held = chunk
    if held is not None:
        yield held


def sorted_on_disk(chunks: Iterable[Batch], folder: Path, rows: int) -> Iterator[Batch]:
    """For sorted chunks in any order. Nothing comes until all have been written to the folder."""
    with BlockWriter(folder) as writer:
        for chunk in chunks:
            writer.pack(Address("", False), chunk)
    for window in windows(writer.blocks, rows, max((block.last for block in writer.blocks), default=NEVER)):
        if batches := [batch for _, batch in read_blocks(window)]:
            yield combine(batches)


def in_stretches(chunk: Batch, rows: int) -> Iterator[Batch]:
    """Even shares of about `rows` rows, with no short one at the end."""
    size = math.ceil(len(chunk) / max(1, round(len(chunk) / rows)))
    return (chunk.take(slice(start, start + size)) for start in range(0, len(chunk), size))


def merged(feeds: Sequence[Iterator[Batch]], rows: int) -> Iterator[list[Batch]]:
    """Sorted feeds as one sequence, ties in the order given: a batch of some of them at a time, of about `rows`."""
    pieces = [(piece for chunk in feed for piece in in_stretches(chunk, rows)) for feed in feeds]
    held = [next(each, None) for each in pieces]
    while waiting := {number: batch for number, batch in enumerate(held) if batch is not None}:
        until, first_to_end = min((int(batch.clock[-1]), number) for number, batch in waiting.items())
        ready = []
        for number, batch in waiting.items():
            cut = int(batch.clock.searchsorted(until, "right" if number <= first_to_end else "left"))
            ready.append(replace(batch.take(slice(cut)), cause=np.arange(cut, dtype=np.int64)))
            held[number] = batch.take(slice(cut, None)) if cut < len(batch) else None
        yield number_by_clock(ready)
        for number in waiting:  # Only now, so that what is ready does not wait for more to be read.
            held[number] = next(pieces[number], None) if held[number] is None else held[number]


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The items, which are never None. A second thread makes the next while the caller works on this one."""
    context = contextvars.copy_context()  # It says who listens to warnings.

    def make_next() -> Item | None:
        return context.run(lambda: next(items, None))

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(make_next)
        while (item := coming.result()) is not None:
            coming = thread.submit(make_next)
            yield item


def _sorted(batch: Batch) -> Batch:
    is_sorted = (batch.clock[1:] >= batch.clock[:-1]).all()
    return batch if is_sorted else batch.take(np.argsort(batch.clock, kind="stable")).compact()
