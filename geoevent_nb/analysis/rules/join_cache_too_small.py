"""A joiner evicts records before their partners come."""

from __future__ import annotations

import numpy as np

from ...model.errors import counted
from ...processors.event_joiner.processor import EVICTED
from ...runners.rows import Keys, previous_rows
from ...runners.stepping.arrivals import Arrivals
from ...service.node import Node
from ..arrivals import arrivals_at, join_terms
from ..context import Fault, RuleContext
from ..fixes import reconfigured


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    arrivals = arrivals_at(context, name, node)
    if arrivals is None or not len(context.journal.positions(name, EVICTED)):
        return None
    possible, made = arrivals.positions[arrivals.partner >= 0], context.journal.sent[name].positions
    lost = possible[~np.isin(possible, made, kind="table")]
    if not len(lost):
        return None
    size = _size_needed(arrivals)
    least = (
        "Raise cache_size: one that never fills on"
        if arrivals.settings["on_full"] == "purge"
        else "Raise cache_size: the smallest that loses no join of"
    )
    return Fault(
        f"With cache_size={node.traits.capacity}, records are evicted before their partners come.",
        f"{least} this feed is {size}.",
        np.r_[lost, made[~np.isin(made, possible, kind="table")]],
        reconfigured(context.graph, name, cache_size=size),
        join_terms(arrivals),
        f"At this node, {len(lost):,} of {counted(len(possible), 'join')} never fire, the first at position {lost[0]}.",
    )


def _size_needed(arrivals: Arrivals) -> int:
    """A record survives while fewer than `cache_size` newer ones are live.

    So the size needed is the most records that are ever live and no older than the oldest one still wanted.
    """
    count, joins = len(arrivals.rows), np.flatnonzero(arrivals.partner >= 0)
    wanted_until = np.zeros(count, np.int64)
    np.maximum.at(wanted_until, arrivals.partner[joins], joins)
    if arrivals.settings["on_full"] == "purge":
        wanted_until[:] = count

    # A record ends at its key's next arrival: from either side if a join clears it, else from its own.
    keys = arrivals.keys
    previous = previous_rows(
        keys if arrivals.clears else Keys(keys.codes * 2 + arrivals.sides, keys.names * 2)
    )
    ends = np.full(count, count)
    ends[previous[previous >= 0]] = np.flatnonzero(previous >= 0)
    is_stored = arrivals.partner < 0 if arrivals.clears else np.ones(count, bool)

    sizes = [1]
    for side in (0, 1):
        starts = np.flatnonzero(is_stored & (arrivals.sides == side))
        stops = np.maximum(starts, np.minimum(ends[starts], np.maximum.accumulate(wanted_until[starts])))
        changes = np.bincount(starts, minlength=count + 1) - np.bincount(stops, minlength=count + 1)
        sizes.append(int(changes.cumsum().max()))
    return max(sizes)
