"""The queue that an enricher would build on the server, where each cache miss waits for one request.

Events are served one at a time, in order. A miss takes the layer's latency, and anything else no time.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, SECOND, timestamps
from ..model.errors import InputError, listed
from ..processors.field_enricher.processor import MISS
from .stepping.playback import Playback


class _Work(NamedTuple):
    positions: np.ndarray
    arrivals: np.ndarray
    missed: np.ndarray
    latency: int


def backlog(playback: Playback, node: str, consumed: int) -> pd.DataFrame:
    """A row for each event that reached the enricher, once so many input events are `consumed`.

    `backlog` is how many events are unfinished once this one has arrived, and `delay` is the seconds until
    this one leaves.
    """
    positions, arrivals, missed, latency = _work(playback, node, consumed)
    service = missed.astype(np.int64) * latency
    busy = np.cumsum(service)
    # An event leaves after all the work since the queue was last empty.
    leaves = busy + np.maximum.accumulate(arrivals - (busy - service))
    arrived = np.arange(1, len(arrivals) + 1)
    return pd.DataFrame(
        {
            CLOCK: timestamps(arrivals),
            "position": positions,
            "miss": missed,
            "backlog": np.maximum(arrived - np.searchsorted(leaves, arrivals, "right"), 0),
            "delay": (leaves - arrivals) / SECOND,
        }
    )


def throughput(playback: Playback, node: str, consumed: int) -> float:
    """The most events a second that the enricher could handle with this run's share of misses."""
    work = _work(playback, node, consumed)
    busy = int(work.missed.sum()) * work.latency
    return len(work.missed) * SECOND / busy if busy else math.inf


def _work(playback: Playback, name: str, consumed: int) -> _Work:
    graph = playback.graph
    node = graph.node(name)
    enrichers = [other for other, each in graph.nodes.items() if "cache_refresh" in each.traits.knobs]
    if name not in enrichers:
        raise InputError(f"{name} is not a FieldEnricher. The enrichers in this run are {listed(enrichers)}.")
    journal, nothing = playback.journal, np.empty(0, np.int64)
    received = journal.received[name]
    positions = received.positions[: np.searchsorted(received.positions, consumed)]
    arrivals = np.sort(np.concatenate([nothing, *(batch.clock for batch in received.batches)]))
    misses = journal.positions(name, MISS)
    # One input event may reach the node several times. Its misses are taken to come first.
    turn = np.arange(len(positions)) - np.searchsorted(positions, positions)
    missed = turn < np.bincount(misses, minlength=consumed)[positions]
    return _Work(positions, arrivals[: len(positions)], missed, node.traits.latency)
