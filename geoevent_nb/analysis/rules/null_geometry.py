"""Events with no geometry, or at (0, 0), cause false enters and exits, or lose real ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...model.errors import counted
from ...processors.filter import Filter
from ...service.node import Node
from ..context import Fault, RuleContext
from ..crossings import Movement, crossing_terms, damage, movements
from ..fixes import inserted_before
from ..harm import Terms
from ..positions import united


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    culprits, harmed, tables = [], [], []
    tests: dict[str, None] = {}
    for query in node.traits.enters_and_exits:
        context.require_events(name)
        for each in movements(context, name, query):
            bad = ~each.locations.placed() | each.at_zero
            if not bad.any() or bad.all():
                continue
            tables += [Movement(each.batch.take(~bad), query).alerts(), each.alerts()]
            if len(wrong := united(damage(*tables[-2:]))):
                harmed.append(wrong)
                culprits.append(each.batch.cause[_blamed(each, bad, wrong)])
                field = query.geometry if query.geometry.isidentifier() else f'"{query.geometry}"'
                tests[f"{field} IS NOT NULL"] = None
                if each.at_zero.any():
                    tests[f"({field}.x IS NULL OR {field}.x <> 0 OR {field}.y <> 0)"] = None
    if not tests:
        return None
    blamed = united(culprits)
    return Fault(
        "An event with no geometry erases a track's last location, and one at (0, 0) moves it far away. Here the "
        f"harm comes from {counted(len(blamed), 'event')} with no position (the first is at position {blamed[0]}).",
        "Filter out the events with no position, above this node.",
        united([blamed, *harmed]),
        inserted_before(context.graph, name, Filter(" AND ".join(tests))),
        replace(crossing_terms(node, tables), otherwise=Terms(false="the fix drops {count}")),
        f"At this node, that changes the result for {counted(len(united(harmed)), 'event')}.",
    )


def _blamed(movement: Movement, bad: np.ndarray, harmed: np.ndarray) -> np.ndarray:
    """The bad rows that are harmed themselves, or whose track's next row is."""
    order = np.argsort(movement.tracks[0], kind="stable")
    is_harmed = np.isin(movement.batch.cause, harmed)[order]
    blamed = order[bad[order] & (is_harmed | np.r_[is_harmed[1:], False])]
    return blamed if len(blamed) else np.flatnonzero(bad)
