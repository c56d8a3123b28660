"""What the rules about a joiner have in common."""

from __future__ import annotations

from ..processors.event_joiner.processor import EventJoiner
from ..runners.stepping.arrivals import Arrivals
from ..service.graph import Link
from ..service.node import Node
from .context import RuleContext, Unchecked
from .harm import Terms


def join_terms(arrivals: Arrivals) -> Terms:
    return Terms(
        "join",
        arrivals.positions,
        lost="{number} of {total} never [fires|fire]",
        false="{count} [fires|fire] that should not",
    )


def arrivals_at(context: RuleContext, name: str, node: Node) -> Arrivals | None:
    """None unless the node is a joiner."""
    if not isinstance(node, EventJoiner):
        return None
    context.require_events(name)
    arrivals = context.once(("arrivals", name), lambda: Arrivals(node, context.received(name)))
    if not len(arrivals.rows):
        raise Unchecked("No event that reached it has a key.")
    return arrivals


def names_carried(context: RuleContext, name: str) -> dict[Link, set[str]]:
    return {link: {each.name for each in context.definitions(link)} for link in context.graph.upstream[name]}
