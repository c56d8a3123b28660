"""With first_event_triggers_exit, a new track leaves every fence that it is not in."""

from __future__ import annotations

from ...model.errors import counted
from ...service.node import Node
from ..context import Fault, RuleContext
from ..crossings import alerts, crossing_terms, movements
from ..fixes import reconfigured
from ..positions import united


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    eager = [
        query
        for query in node.traits.enters_and_exits
        if query.operator.name == "exit" and query.fences.first_event_triggers_exit
    ]
    if not eager:
        return None
    seen = [each for query in eager if context.reached(name) for each in movements(context, name, query)]
    firsts = []
    for each in seen:
        rows = each.found("exit")["row"].to_numpy()
        firsts.append(each.batch.cause[rows[~each.moves.known[rows]]])
    positions = united(firsts)
    return Fault(
        "first_event_triggers_exit is on, so a track's first event exits every fence that it is not in, and does "
        "so again after each restart of the service.",
        "Turn the setting off.",
        positions,
        reconfigured(context.graph, name, first_event_triggers_exit=False),
        crossing_terms(node, [alerts(seen)]),
        f"That happens on {counted(len(positions), 'event')} of this feed." if seen else "",
    )
