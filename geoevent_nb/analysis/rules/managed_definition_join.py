"""A joiner takes a definition that a processor manages, which the server refuses."""

from __future__ import annotations

from ...model.errors import listed
from ...processors.event_joiner.processor import EventJoiner
from ...processors.field_mapper import FieldMapper
from ...service.node import Node
from ..context import Fault, RuleContext
from ..fixes import GraphEditor


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    if not isinstance(node, EventJoiner):
        return None
    managed = context.graph.managed_arrivals(name, context.sent)
    sides = sorted(set().union(*managed.values()))
    if not sides:
        return None
    editor = GraphEditor(context.graph)
    editor.upstream[name] = [
        editor.add(FieldMapper(), [link]) if own else link for link, own in managed.items()
    ]
    return Fault(
        f"A processor upstream makes and manages the definition {listed(sides)}, and the server's Event Joiner "
        "cannot take such a one.",
        "Copy the definition in GeoEvent Manager, and map to the copy with a Field Mapper.",
        fixed=editor.finished(),
    )
