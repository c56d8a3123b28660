"""One service, from its nodes and its flow."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from ..model.errors import InputError, listed
from ..processors.filter import Filter
from ..processors.no_operation import NoOperation
from ..processors.node import Node
from ..service.assembly import Assembly
from ..service.chain import OUTPUT, Chain, chain_graph
from ..service.graph import ENTRY, Graph, Link
from ..service.service import Service, rebuilt
from .conditions import read_condition
from .export import Properties, attribute
from .inputs import InputSettings, ServerInput
from .placeholder import Placeholder
from .processors import builder_for
from .resources import Resources


class Unsupported(NamedTuple):
    service: str
    node: str
    processor: str
    reason: str


@dataclass
class ServiceReader:
    resources: Resources
    inputs: Mapping[str, InputSettings]
    stand_ins: Mapping[str, Any]
    pass_through: Collection[str] | bool
    unsupported: list[Unsupported] = field(default_factory=list)
    inputs_of: dict[str, tuple[InputSettings, ...]] = field(default_factory=dict)
    known: set[str] = field(default_factory=set)  # Every label and processor name met.

    def read(self, element: Element, name: str) -> Service | None:
        try:
            return self._service(element, name)
        except InputError as error:
            self.unsupported.append(Unsupported(name, "", "the whole service", str(error)))
            return None

    def _service(self, element: Element, name: str) -> Service:
        inputs, outputs = (_by(element.iterfind(f"{part}s/{part}"), "ref") for part in ("input", "output"))
        nodes = _by(element.iterfind("nodes/node"), "name")
        # In old exports an input and an output can share a name, so only the side of an arrow tells them apart.
        upstream: dict[str, list[str]] = {ref: [] for ref in (*nodes, *outputs)}
        for source in element.iterfind("flow/from"):
            for target in source.iterfind("to"):
                start, end = attribute(source, "ref"), attribute(target, "ref")
                if end not in upstream or not (start in nodes or start in inputs):
                    raise InputError(f"Its flow joins {start!r} to {end!r}, and one of them is not in it.")
                upstream[end].append(start)

        taken: set[str] = set()
        settings = tuple(
            self.inputs.get(ref) or InputSettings(attribute(e, "label", ref)) for ref, e in inputs.items()
        )
        assembly = Assembly()
        ends: dict[str, tuple[Link, ...]] = {}

        def add(part: Any, label: str, after: Collection[Link]) -> tuple[Link, ...]:
            return assembly.add(_labelled(chain_graph(part), label, taken), tuple(after))[OUTPUT]

        def links(ref: str) -> list[Link]:
            return [link for start in upstream[ref] for link in ends.get(start, ())]

        for place, ref in enumerate(inputs):
            ends[ref] = add(ServerInput(settings, place), settings[place].label, [ENTRY])
        connected = _leading_to(outputs, upstream)
        for ref in _upstream_first(nodes, upstream):
            label = attribute(nodes[ref], "label", ref)
            if links(ref) and ref in connected:
                ends[ref] = add(self._node(nodes[ref], name, label), label, links(ref))
            else:
                reason = "It lies on no path from an input to an output, so it is left out."
                self.unsupported.append(Unsupported(name, label, _processor_of(nodes[ref]), reason))
        labels: set[str] = set()
        named = {
            unique(attribute(e, "label", ref), labels): links(ref) for ref, e in outputs.items() if links(ref)
        }
        if not named:
            raise InputError("No path leads from an input to an output.")
        service = Service(NoOperation(), name=name)
        service = rebuilt(assembly.finish(named), like=service)
        self.inputs_of[name] = settings
        return service

    def _node(self, element: Element, service: str, label: str) -> Node | Chain:
        processor = _processor_of(element)
        self.known |= {label, processor}
        for key in (label, processor):
            if key in self.stand_ins:
                return self.stand_ins[key]
        try:
            return self._built_in(element, label)
        except InputError as error:
            reason = str(error.args[0])
        self.unsupported.append(Unsupported(service, label, processor, reason))
        wanted = self.pass_through
        passes = wanted if isinstance(wanted, bool) else label in wanted or processor in wanted
        return Placeholder(processor, reason, passes)

    def _built_in(self, element: Element, label: str) -> Node:
        if (condition := element.find("filter")) is not None:
            return Filter(read_condition(condition, self.resources))
        processor = element.find("processor")
        if processor is None:
            raise InputError("It is neither a filter nor a processor.")
        uri = attribute(processor, "uri")
        if (build := builder_for(uri)) is None:
            raise InputError(f"{uri} is a custom processor, or one that is not known here.")
        properties = Properties(processor)
        node = build(properties, self.resources, label)
        if unknown := properties.unknown():
            raise InputError(f"It has properties that are not understood: {listed(unknown)}.")
        return node


def _by(elements: Any, key: str) -> dict[str, Element]:
    return {attribute(element, key): element for element in elements}


def _processor_of(node: Element) -> str:
    """`Name` from domain/Name/version, or else the kind of element that the node holds."""
    processor = node.find("processor")
    if processor is None:
        return next((child.tag.capitalize() for child in node), "Node")
    return [*attribute(processor, "uri").split("/")[:2]][-1]


def _upstream_first(nodes: Collection[str], upstream: Mapping[str, list[str]]) -> list[str]:
    try:
        order = graphlib.TopologicalSorter({ref: upstream[ref] for ref in nodes}).static_order()
        return [ref for ref in order if ref in nodes]
    except graphlib.CycleError as error:
        raise InputError(f"Its flow runs in a circle, through {listed(error.args[1][1:])}.") from None


def _leading_to(outputs: Collection[str], upstream: Mapping[str, list[str]]) -> set[str]:
    found, pending = set(), list(outputs)
    while pending:
        if (ref := pending.pop()) not in found:
            found.add(ref)
            pending += upstream.get(ref, ())
    return found


def _labelled(graph: Graph, label: str, taken: set[str]) -> Graph:
    """A copy of a processor or a chain under a node's label, so that one stand-in can serve several nodes."""

    def copy(node: Node) -> Node:
        twin = node._fresh()
        twin._origin = object()
        twin.name = unique(label if len(graph.nodes) == 1 else f"{label}: {node.name}", taken)
        return twin

    return graph.mapped(copy)


def unique(label: str, taken: set[str]) -> str:
    """Labels can repeat in the Manager, and names cannot here."""
    numbered = (label if number == 1 else f"{label} ({number})" for number in count(1))
    taken.add(free := next(name for name in numbered if name not in taken))
    return free
