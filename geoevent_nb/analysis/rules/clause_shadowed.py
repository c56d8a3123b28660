"""A Choice sends an event down one branch only, and an earlier clause takes what a later one is there for."""

from __future__ import annotations

import numpy as np

from ...expressions.conditions import Condition
from ...service.graph import Link
from ...service.node import Node
from ..edits import Change
from ..experiments import carried, passing
from ..fault import Fault
from ..harm import Harm
from ..trial import Trial
from ..words import agreeing, named


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    clauses = dict(zip(node.traits.ports, node.traits.conditions, strict=False))
    if len(clauses) < 2:
        return None
    trial.require_events(name)
    taken = {label: carried(trial, Link(name, label)) for label in clauses}
    for at, label in enumerate(clauses):
        rivals = [each for each in list(clauses)[:at] if len(taken[each])]
        if len(taken[label]):  # It has its share, but an enter and an exit are two things to report.
            rivals = [each for each in rivals if _ask_of_other_crossings(clauses[each], clauses[label])]
        due = passing(trial, name, clauses[label]) if rivals else np.empty(0, np.int64)
        lost = {each: both for each in rivals if len(both := np.intersect1d(due, taken[each]))}
        if lost:
            is_crossing = any(_ask_of_other_crossings(clauses[each], clauses[label]) for each in lost)
            return _fault(
                trial, name, label, lost, [] if is_crossing else [each for each in taken if len(taken[each])]
            )
    return None


def _ask_of_other_crossings(one: Condition, other: Condition) -> bool:
    ours, theirs = (
        {query.operator.name for query in each.queries() if query.operator.cached} for each in (one, other)
    )
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _fault(trial: Trial, name: str, label: str, lost: dict[str, np.ndarray], busy: list[str]) -> Fault:
    """Another order is a fix only if the `busy` branches still get events. With none, no order will do."""
    when = trial.graph.nodes[name].settings["when"]
    order = [each for each in when if each != label]
    order.insert(order.index(next(iter(lost))), label)
    return Fault(
        f"{name!r} uses the first clause that is true, and {named(list(lost))} {agreeing('[comes|come]', len(lost))} "
        f"before {label!r}.",
        Harm.at(
            trial.feed, np.concatenate(list(lost.values())), "event", f"never [takes|take] {label!r}", "lost"
        ),
        "If an event is to take both ways, give each a Filter in place of the Choice.",
        candidates=[[Change(name, when={each: when[each] for each in order})]] if busy else [],
        is_better=lambda fixed: all(len(carried(fixed, Link(name, each))) for each in (label, *busy)),
    )
