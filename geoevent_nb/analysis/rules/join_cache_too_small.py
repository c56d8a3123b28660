"""A joiner evicts records before their partners come."""

from __future__ import annotations

import numpy as np

from ...model.errors import counted
from ...service.node import Node
from ..edits import Change
from ..experiments import harm_between
from ..fault import Fault
from ..joins import JoinSides, join_terms, sides_of
from ..trial import Trial
from ..wiring import outputs_fed
from ..words import time_of_day


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    return trial.once(("evictions", name), lambda: _evictions(trial, name, node))


def _evictions(trial: Trial, name: str, node: Node) -> Fault | None:
    sides = sides_of(trial, name, node)
    if sides is None or not any(outcome.kind == "evicted" for outcome in trial.outcomes(name)):
        return None
    keys = max(int(np.count_nonzero(counts)) for counts in sides.counts)
    room = Change(name, cache_size=keys)
    truth = trial.after(room)
    harm = harm_between(trial, truth, outputs_fed(trial.played_graph, name))
    if not harm:
        return None
    outputs = harm.harmed_outputs
    return Fault(
        f"{name!r} has room for {counted(node.traits.capacity or 0, 'record')} a side and gets "
        f"{counted(keys, 'key')}, so it evicts records before their partners come.",
        harm.called(join_terms(len(truth.output(outputs[0])) if len(outputs) == 1 else 0)).with_late_rows(),
        "Raise cache_size above the number of keys.",
        explain=lambda position: _why(trial, name, sides, position),
        candidates=[[room]],
        truth=truth,
    )


def _why(trial: Trial, name: str, sides: JoinSides, position: int) -> str:
    at = int(sides.positions.searchsorted(position))
    if at == len(sides.positions):
        return ""
    others = np.flatnonzero(
        (sides.keys.codes[:at] == sides.keys.codes[at]) & (sides.side[:at] != sides.side[at])
    )
    if not len(others):
        return ""
    joined = trial.sent(name).positions
    record = f"{sides.names[int(sides.side[others[-1]])]} record of {time_of_day(sides.clock[others[-1]])}"
    if position in joined:
        return (
            f"The {record} should have joined as it came, but {name!r} had evicted its partner, so it waited."
        )
    if sides.positions[others[-1]] in joined:
        return f"The {record} was used up by a late join, after an earlier eviction."
    return f"{name!r} evicted the {record} first."
