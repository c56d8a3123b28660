"""An attribute filter could run earlier, and spare other nodes the events that it drops."""

from __future__ import annotations

from ...expressions.reads import DEFINITION_NAME
from ...model.errors import listed
from ...service.graph import Link
from ...service.node import Node
from ..dependence import independent
from ..edits import Move, Place
from ..fault import Fault
from ..harm import Harm
from ..trial import Trial
from ..wiring import is_filter, users_of


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not is_filter(node) or node.traits.queries:
        return None
    graph, top = trial.graph, name
    passed: list[str] = []
    while len(links := graph.upstream[top]) == 1 and (above := links[0].node) is not None:
        if users_of(graph, above) != [top] or not _commutes(trial, node, above):
            break
        passed.insert(0, top := above)
    if not passed:
        return None
    harm = Harm()
    if trial.played(name):
        trial.require_events(name)
        received = trial.received(name).positions
        dropped = received[~trial.mask(trial.sent(name).positions)[received]]
        if not len(dropped):
            return None
        harm = Harm.at(trial.feed, dropped, "event", "[is|are] worked on and then dropped").of_total(
            len(received)
        )
    return Fault(
        f"{name!r} reads nothing that {listed(passed)} writes, so it can go first and give the same output.",
        harm,
        candidates=[[Move(name, Place("above", top))]],
    )


def _commutes(trial: Trial, filter_: Node, name: str) -> bool:
    node, definitions = trial.graph.nodes[name], trial.definitions(Link(name))
    traits, read = node.traits, filter_.traits.reads
    # Fewer events would starve an enter or exit, and change when a changing table is read.
    if not traits.writes or traits.hides or traits.is_input or (traits.stateful and not traits.caches_only):
        return False
    if not definitions and any(
        word.isupper() and "_" in word for word in {*read, *traits.writes} - {DEFINITION_NAME}
    ):
        return False  # A tag, which may stand for any field.
    return independent(filter_, node, definitions)
