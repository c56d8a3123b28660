"""A joiner takes a definition that a processor manages, which the server refuses."""

from __future__ import annotations

from ...model.errors import listed
from ...processors.field_mapper import FieldMapper
from ...service.node import Node
from ..edits import Add, Place
from ..fault import Fault
from ..trial import Trial
from ..wiring import is_joiner, users_of


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not is_joiner(node):
        return None
    graph = trial.graph
    managed = graph.managed_arrivals(name, trial.definitions_sent)
    if not (sides := sorted(set().union(*managed.values()))):
        return None
    sources = [str(link.node) for link, own in managed.items() if own]
    is_plain = all(users_of(graph, each) == [name] and not graph.nodes[each].traits.ports for each in sources)
    places = [Place("below", each) for each in sources] if is_plain else [Place("above", name)]
    return Fault(
        f"A processor upstream makes and manages the definition {listed(sides)}, and the server's Event Joiner "
        "cannot take such a one.",
        decide="Copy the definition in GeoEvent Manager, and map to the copy with a Field Mapper.",
        candidates=[[Add(FieldMapper(), place) for place in places]],
        caveat="in GeoEvent Manager, map to a copy of the definition",
    )
