"""An attribute filter could run earlier, and spare other nodes the events that it drops."""

from __future__ import annotations

from ...expressions.reads import DEFINITION_NAME
from ...model.errors import counted, listed
from ...processors.filter import Filter
from ...service.graph import Link
from ...service.node import Node
from ..context import Fault, RuleContext
from ..dependence import independent
from ..fixes import GraphEditor, users_of


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    if not isinstance(node, Filter) or node.traits.queries:
        return None
    graph, top = context.graph, name
    passed: list[str] = []
    while len(links := graph.upstream[top]) == 1 and (above := links[0].node) is not None:
        if users_of(graph, above) != [top] or not _commutes(context, node, above):
            break
        passed.insert(0, top := above)
    if not passed:
        return None
    measure, positions = "", []
    if context.played(name):
        context.require_events(name)
        dropped = [
            each for outcome, each in context.journal.outcomes(name).items() if outcome.kind == "dropped"
        ]
        if not dropped:
            return None
        positions = [position for each in dropped for position in each.tolist()]
        received = counted(len(context.journal.received[name]), "event")
        measure = f"That spares {len(positions):,} of {received} the work."
    editor = GraphEditor(graph)
    editor.redirect(name, [Link(passed[-1])])
    editor.upstream[name], editor.upstream[top] = list(graph.upstream[top]), [Link(name)]
    return Fault(
        f"This filter reads nothing that {listed(passed)} writes, "
        f"so it can go first and give the same output.",
        positions=positions,
        fixed=editor.finished(),
        measure=measure,
    )


def _commutes(context: RuleContext, filter_: Node, name: str) -> bool:
    node, definitions = context.graph.nodes[name], context.definitions(Link(name))
    traits, read = node.traits, filter_.traits.reads
    # Fewer events would starve an enter or exit, and change when a changing table is read.
    if not traits.writes or traits.hides or traits.is_input or (traits.stateful and not traits.caches_only):
        return False
    if not definitions and any(
        word.isupper() and "_" in word for word in {*read, *traits.writes} - {DEFINITION_NAME}
    ):
        return False  # A tag, which may stand for any field.
    return independent(filter_, node, definitions)
