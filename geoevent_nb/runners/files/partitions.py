"""Which worker gets which key, which nodes run together, and when that gives what one process would."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...model.batch import Batch
from ...model.columns import objects
from ...model.errors import InputError
from ...model.keys import encode
from ...service.graph import Graph
from ...service.node import Node
from ...service.settings import settings_of


def stages(graph: Graph, rekeyed: Collection[str]) -> list[list[str]]:
    """The nodes of each stage. The first needs no partitioning; a node in `rekeyed` starts a new one."""
    levels: dict[str | None, int] = {None: 0}
    for name, node in graph.nodes.items():
        level = max(levels[link.node] for link in graph.upstream[name])
        levels[name] = level + (node.traits.stateful and (level == 0 or name in rekeyed))
    return [
        [name for name in graph.nodes if levels[name] == level] for level in range(max(levels.values()) + 1)
    ]


def bucket_of(keys: Sequence[str], buckets: int) -> np.ndarray:
    # Python's own hash of text differs between processes.
    return (pd.util.hash_array(objects(keys), categorize=False) % buckets).astype(np.uint16)


def buckets_for(node: Node, batch: Batch, buckets: int) -> np.ndarray:
    """Each row's bucket on its way to a node. Rows that touch no state there are spread evenly."""
    definition = batch.definition
    field = node.traits.key_field(definition) if node.traits.stateful else definition.tags.get("TRACK_ID")
    spread = (np.arange(len(batch)) % buckets).astype(np.uint16)
    if field is None:
        return spread
    codes, keys = encode(batch[field])
    return np.where(codes < 0, spread, bucket_of([*keys, ""], buckets)[codes])


def timers_by_key(batch: Batch, node: Node) -> list[Batch]:
    """Give a node's timer rows a path that compares across buckets: those of one moment go in key order."""
    own = batch.cause == node.timer_cause
    if not own.any():
        return [batch]
    timers = batch.take(own)
    codes, keys = encode(timers[timers.definition.tagged("TRACK_ID")])
    return [
        batch.take(~own),
        replace(timers, path=(*(word[codes] for word in _sortable(keys)), *timers.path)),
    ]


def _sortable(keys: Sequence[str]) -> np.ndarray:
    """Rows of integers that sort as the keys do. Each holds three characters, and the last row is all zeros."""
    width = 3 * (max(map(len, keys)) // 3 + 2)
    characters = np.array(keys, f"U{width}").view(np.uint32).reshape(len(keys), width).astype(np.int64)
    characters += np.arange(width) < np.array([len(key) for key in keys])[:, None]
    return (characters[:, 0::3] << 42 | characters[:, 1::3] << 21 | characters[:, 2::3]).T


def check_partitionable(graph: Graph) -> None:
    for name, node in graph.nodes.items():
        traits = node.traits
        if traits.opaque and traits.stateful and traits.key is None:
            raise InputError(
                f"{name} declares no key, so its state cannot be split between workers. If it keeps state by track, or "
                'none at all, add partition_key = "TRACK_ID" to its class; another field will do too. '
                "Otherwise use replay_files."
            )
        if traits.holds:
            raise InputError(
                f"{name} holds fences from a feed, which every track must meet, so it cannot be split between workers. "
                "Use replay, or replay_files."
            )
        if traits.couples_keys and traits.capacity is None:
            raise InputError(
                f"{name} has a timer that all keys share, so it cannot be split between workers. "
                "Take its cycle out, or the node itself, or use replay_files."
            )


def check_capacity(name: str, node: Node, peaks: int, keys_seen: Mapping[str, int]) -> None:
    """One shared cache cannot have evicted if the buckets' peaks together fit in it, or if all its keys do."""
    capacity = node.traits.capacity
    # A node that expects named definitions has a cache for each.
    keys = max(keys_seen.values(), default=0) if node.traits.expects else sum(keys_seen.values())
    if capacity is not None and min(peaks, keys) > capacity:
        sizes = {option: value for option, value in settings_of(node).items() if type(value) is int}
        option = next((knob for knob in node.traits.knobs if sizes.get(knob) == capacity), "its bound")
        raise InputError(
            f"{name} has {option}={capacity} and meets more keys than that. In one process its cache could evict, and "
            f"workers cannot agree on what. Set {option}=None, or above the number of keys, "
            "or use replay to see the evictions."
        )
