"""An enricher goes on using a record after its table has changed, for longer than the layer's speed calls for."""

from __future__ import annotations

from ...model.clock import duration, show_duration
from ...model.errors import counted
from ...processors.field_enricher.processor import STALE
from ...service.node import Node
from ..edits import Change
from ..experiments import harm_between
from ..fault import Fault
from ..trial import Trial
from ..wiring import outputs_fed
from . import enricher_thrashing

_REFRESH_TIMES = (
    "0s",
    "2s",
    "5s",
    "10s",
    "30s",
    "1min",
    "2min",
    "3min",
    "5min",
    "10min",
    "30min",
    "1h",
    "6h",
)


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not trial.reached(name) or not len(stale := trial.counted(name, STALE)):
        return None
    trial.require_budget()
    refresh = _refresh(node)
    shortest = _shortest_refresh(trial, name, refresh)
    # Some stale values are the price of a layer that cannot be asked for every event. How many there are is partly
    # the luck of when the table changed, so a fix must also halve how long one can last.
    if shortest is None or 2 * _refresh(trial.after(shortest).graph.nodes[name]) > refresh:
        return None
    if 2 * (left := len(trial.after(shortest).counted(name, STALE))) > len(stale):
        return None
    truth = trial.after(Change(name, cache_refresh=_REFRESH_TIMES[0]))
    if not (harm := harm_between(trial, truth, outputs_fed(trial.played_graph, name))):
        return None
    return Fault(
        f"{name!r} reuses a record for {show_duration(refresh)}, although the table changes in that time.",
        harm,
        "Set cache_refresh to the longest that you can bear a wrong value.",
        candidates=[[shortest]],
        caveat=f"it leaves {counted(left, 'stale value')}, but a shorter time would thrash" if left else "",
        truth=truth,
    )


def _refresh(node: Node) -> int:
    return duration(node.settings["cache_refresh"], "cache_refresh", zero=True)


def _shortest_refresh(trial: Trial, name: str, longest: int) -> Change | None:
    """The shortest refresh time, below `longest`, at which the enricher does not thrash."""
    for setting in _REFRESH_TIMES:
        if duration(setting, "cache_refresh", zero=True) >= longest:
            break
        change = Change(name, cache_refresh=setting)
        tried = trial.after(change, keep=False)
        if enricher_thrashing.check(tried, name, tried.graph.nodes[name]) is None:
            return change
    return None
