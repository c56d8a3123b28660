"""More tracks than the server remembers for enter and exit."""

from __future__ import annotations

import numpy as np

from ...model.errors import counted
from ...service.node import Node
from ..context import Fault, RuleContext
from ..crossings import alerts, crossing_terms, damage, moving
from ..fixes import reconfigured
from ..positions import united

SERVER_TRACKS = 1000


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    if not (queries := node.traits.enters_and_exits):
        return None
    context.require_events(name)
    is_limited = all(query.fences.max_tracks for query in queries)
    limit = min(query.fences.max_tracks or SERVER_TRACKS for query in queries)
    if (tracks := len(context.received(name).tracks.names)) <= limit:
        return None
    wrong: list[np.ndarray] = []
    tables = []
    for query in queries:
        twin = query.remembering(None if query.fences.max_tracks else limit)
        tables += [alerts(moving(context, context.received(name).batches, each)) for each in (query, twin)]
        wrong += damage(*tables[-2:])
    positions = united(wrong)
    # With no max_tracks the replay forgets nothing, so its fix changes nothing: the harm is the server's alone.
    where = "At this node" if is_limited else f"This replay forgets none, but with max_tracks={limit}"
    return Fault(
        f"{tracks:,} tracks reach this node, and the server remembers the last location of {limit:,}. A track "
        "that it has forgotten looks new, so it enters again and misses its exit.",
        f"Raise the server's maxCacheSize to {tracks:,} or more, which is max_tracks here.",
        positions,
        reconfigured(context.graph, name, max_tracks=tracks),
        crossing_terms(node, tables) if is_limited else None,
        f"{where} the result changes for {counted(len(positions), 'event')}, the first at position {positions[0]}."
        if len(positions)
        else "No result in this feed changes.",
    )
