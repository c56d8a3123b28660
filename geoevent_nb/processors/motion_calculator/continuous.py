"""The batch path of continuous mode: at each tick, every track's latest report is sent again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.batch import Batch, concatenate
from ...model.definition import Definition
from ...model.event import Event
from ...model.keys import encode, group
from ...model.state import KeyedTable
from ..shared.detectors import limit_repeats
from ..shared.tracks import TrackKey


def at_each_tick(
    latest: KeyedTable[TrackKey, Event],
    reports: Sequence[tuple[str, Batch]],
    since: int,
    until: int,
    every: int,
) -> list[Batch]:
    """What is sent after `since` and up to `until`, numbered by time and then by track. `latest` is brought up to date.

    `reports` are those made meanwhile, each batch with its input definition's name. No two have the same.
    """
    held = dict(latest.items()) if until // every > since // every else {}
    replaced_at: dict[TrackKey, int] = {}
    sources: list[tuple[Batch, list[TrackKey], np.ndarray, np.ndarray]] = []
    for name, batch in reports:
        codes, ids = encode(batch[batch.definition.tagged("TRACK_ID")])
        keys, tracks = [(name, track) for track in ids], group(codes, len(ids))
        ends = np.empty(len(batch), np.int64)
        ends[tracks.rows[:-1]], ends[tracks.lasts] = batch.clock[tracks.rows[1:]], until
        sources.append((batch, keys, codes, ends))
        replaced_at |= zip(keys, batch.clock[tracks.firsts].tolist(), strict=True)
        latest.update(keys, list(batch.take(tracks.lasts).events()))
    alike: dict[Definition, list[TrackKey]] = {}
    for key, event in held.items():
        alike.setdefault(event.definition, []).append(key)
    for definition, keys in alike.items():
        batch = Batch.from_events([held[key] for key in keys], definition, np.zeros(len(keys), np.int64))
        ends = np.array([replaced_at.get(key, until) for key in keys], np.int64)
        sources.append(
            (replace(batch, clock=np.full(len(keys), since, np.int64)), keys, np.arange(len(keys)), ends)
        )
    return _repeated(sources, every) if sources else []


def _repeated(
    sources: Sequence[tuple[Batch, list[TrackKey], np.ndarray, np.ndarray]], every: int
) -> list[Batch]:
    """Each source is rows, their tracks' keys and codes, and their ends. A row goes at each tick up to its end."""
    in_order = sorted({key for _, keys, _, _ in sources for key in keys}, key=lambda key: key[::-1])
    rank_of = {key: rank for rank, key in enumerate(in_order)}
    counts = [ends // every - batch.clock // every for batch, _, _, ends in sources]
    limit_repeats(sum(each.sum(dtype=float) for each in counts), "report_every")
    alike: dict[Definition, list[tuple[Batch, np.ndarray, np.ndarray]]] = {}
    for (batch, keys, codes, _), count in zip(sources, counts, strict=True):
        if len(rows := np.flatnonzero(count)):
            ranks = np.array([rank_of[key] for key in keys], np.int64)[codes[rows]]
            alike.setdefault(batch.definition, []).append((batch.take(rows), ranks, count[rows]))
    sent = []
    for parts in alike.values():
        batches, all_ranks, all_counts = zip(*parts, strict=True)
        batch, ranks, count = concatenate(batches), np.concatenate(all_ranks), np.concatenate(all_counts)
        rows = np.repeat(np.arange(len(batch)), count)
        ticks = (
            np.arange(len(rows), dtype=np.int64) + (batch.clock // every + 1 - np.cumsum(count) + count)[rows]
        )
        order = np.argsort((ticks - ticks.min()) * len(in_order) + ranks[rows])
        rows = rows[order]
        sent.append(replace(batch.take(rows), clock=ticks[order] * every, path=(ranks[rows],)))
    return sent
