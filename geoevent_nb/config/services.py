"""One service, from its nodes and its flow."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from ..model.definition import Definition
from ..model.errors import InputError, listed
from ..processors.filter import Filter
from ..service.assembly import Assembly
from ..service.chain import OUTPUT, Chain, chain_graph
from ..service.graph import ENTRY, Graph, Link
from ..service.node import Node
from ..service.service import Service, service_of
from .conditions import read_condition
from .export import Properties, attribute
from .flow import ExportedFlow
from .inputs import InputSettings, ServerInput, input_definitions
from .outputs import on_paper
from .placeholder import Placeholder
from .processors import form_for, is_sample
from .properties import Exported, ServiceExport, of_connector, of_node, of_placeholder
from .resources import Resources

_ROUTING = (
    "It chooses among its branches, and how an export writes that is not known here. A ge.Choice can stand in "
    "for it, with each branch labelled like the node or output that it leads to."
)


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
    outputs: Mapping[str, Element]
    on_paper: bool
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
        flow = ExportedFlow(element)
        export = ServiceExport(self.resources.definitions)
        taken: set[str] = set()
        settings = tuple(
            self.inputs.get(ref) or InputSettings(attribute(e, "label", ref))
            for ref, e in flow.inputs.items()
        )
        assembly = Assembly()
        ends: dict[str, tuple[Link, ...]] = {}
        ports: dict[str, tuple[str, ...]] = {}

        def add(
            part: Any, exported: Exported | None, label: str, after: Collection[Link]
        ) -> tuple[Link, ...]:
            graph = _labelled(chain_graph(part), label, taken)
            if exported is not None:
                export.nodes |= {node.name: exported for node in graph.nodes.values()}
            return assembly.add(graph, tuple(after))[OUTPUT]

        def links(ref: str) -> list[Link]:
            found = []
            for start in flow.upstream[ref]:
                branch = _branch(ports.get(start, ()), flow.label(start), flow.label(ref))
                found += [Link(link.node, branch or link.port) for link in ends.get(start, ())]
            return found

        def leave_out(label: str, processor: str) -> None:
            reason = "It lies on no path from an input to an output, so it is left out."
            self.unsupported.append(Unsupported(name, label, processor, reason))

        for place, ref in enumerate(flow.inputs):
            own = settings[place]
            ends[ref] = add(ServerInput(settings, place, export), own.exported, own.label, [ENTRY])
        connected = flow.leading_to_outputs()
        for ref in flow.upstream_first():
            label, processor = flow.label(ref), _processor_of(flow.nodes[ref])
            self.known |= {label, processor}
            if links(ref) and ref in connected:
                part, exported = self._node(flow.nodes[ref], name, label, has_routing=ref in flow.routed)
                ends[ref], ports[ref] = add(part, exported, label, links(ref)), _ports(chain_graph(part))
            else:
                leave_out(label, processor)
        if not any(map(links, flow.outputs)):
            raise InputError("No path leads from an input to an output.")
        named: dict[str, Sequence[Link]] = {}
        for ref in flow.outputs:
            if not links(ref):
                leave_out(flow.label(ref), "Output")
                continue
            label, output = unique(flow.label(ref), set(named)), self.outputs.get(ref)
            export.outputs[label] = Exported() if output is None else of_connector(output)
            named[label] = links(ref)
            if self.on_paper:
                arriving = _arriving(assembly.finish({OUTPUT: links(ref)}), export)
                end, export.outputs[label] = self._output(
                    output, name, label, arriving, export.outputs[label]
                )
                named[label] = links(ref) if end is None else add(end, None, label, links(ref))
        service = service_of(assembly.finish(named), name)
        self.inputs_of[name] = settings
        return service

    def _node(
        self, element: Element, service: str, label: str, *, has_routing: bool
    ) -> tuple[Node | Chain, Exported | None]:
        processor, xml = _processor_of(element), element.find("processor")
        for key in (label, processor):
            if key in self.stand_ins:
                return self.stand_ins[key], None
        is_named = not isinstance(self.pass_through, bool) and bool({label, processor} & {*self.pass_through})
        try:
            if has_routing or processor == "Choice":
                raise InputError(_ROUTING)
            if is_named and xml is not None and is_sample(attribute(xml, "uri")):
                raise InputError("It is named in pass_through. Leave it out there, and it is carried over.")
            return self._built_in(element, label)
        except InputError as error:
            reason = str(error.args[0])
        self.unsupported.append(Unsupported(service, label, processor, reason))
        known = None if xml is None else form_for(attribute(xml, "uri"))
        exported = of_placeholder(processor, xml, known[0] if known else None, reason)
        return Placeholder(processor, reason, is_named or self.pass_through is True), exported

    def _built_in(self, element: Element, label: str) -> tuple[Node | Chain, Exported | None]:
        if len(element) > 1:
            raise InputError(f"It holds {listed(child.tag for child in element)}, where one was expected.")
        if (condition := element.find("filter")) is not None:
            return Filter(read_condition(condition, self.resources.fences, self.resources.zone)), None
        processor = element.find("processor")
        if processor is None:
            raise InputError("It is neither a filter nor a processor.")
        uri = attribute(processor, "uri")
        if (known := form_for(uri)) is None:
            raise InputError(f"{uri} is a custom processor, or one that is not known here.")
        (form, build), properties = known, Properties(processor)
        node = build(**form.read(properties, replace(self.resources, label=label)))
        understood = {name.casefold() for name in form.labels()}
        if unknown := [name for name in properties.unread() if name.casefold() not in understood]:
            raise InputError(f"It has properties that are not understood: {listed(unknown)}.")
        return node, of_node(processor, form, properties.unread())

    def _output(
        self,
        element: Element | None,
        service: str,
        label: str,
        arriving: Sequence[Definition],
        exported: Exported,
    ) -> tuple[Node | Chain | None, Exported]:
        """The node that does what an output would, and what the export says of that output."""
        self.known.add(label)
        node, left_out = on_paper(element, arriving, self.resources)
        exported = exported._replace(on_paper={} if node is None else node.sheet().parameters)
        if label in self.stand_ins:
            return self.stand_ins[label], exported
        if left_out:
            self.unsupported.append(Unsupported(service, label, "Output", left_out))
        return node, exported


def _arriving(graph: Graph, export: ServiceExport) -> list[Definition]:
    """The definitions that the inputs' own would have become at the graph's one output, if that can be known."""
    ends = [str(link.node) for link in graph.outputs[OUTPUT]]
    if any(graph.nodes[name].traits.opaque for end in ends for name in (end, *graph.ancestors(end))):
        return []
    sent = graph.fresh().definitions_sent(input_definitions(graph, export), guess=True)
    return [each for link in graph.outputs[OUTPUT] for each in sent[link.node]]


def _ports(graph: Graph) -> tuple[str, ...]:
    """The branches of the Choice that a stand-in ends with."""
    last, *others = graph.outputs[OUTPUT]
    return () if others or last.port else graph.nodes[str(last.node)].traits.ports


def _branch(ports: tuple[str, ...], choice: str, target: str) -> str | None:
    if ports and target not in ports:
        raise InputError(
            f"The stand-in for {choice!r} has no branch {target!r}. Label each branch like the node or output "
            f"that it leads to. It has {listed(ports)}."
        )
    return target if ports else None


def _processor_of(node: Element) -> str:
    """`Name` from domain/Name/version, or else the kind of element that the node holds."""
    processor = node.find("processor")
    if processor is None:
        kinds = [each.tag for each in (node, *node) if each.tag != "node"]
        return next(iter(kinds), "node").capitalize()
    return [*attribute(processor, "uri").split("/")[:2]][-1]


def _labelled(graph: Graph, label: str, taken: set[str]) -> Graph:
    """A copy of a processor or a chain under a node's label, so that one stand-in can serve several nodes."""

    def copy(node: Node) -> Node:
        twin = node.copy()
        twin.origin = object()
        twin.name = unique(label if len(graph.nodes) == 1 else f"{label}: {node.name}", taken)
        return twin

    return graph.mapped(copy)


def unique(label: str, taken: set[str]) -> str:
    """Labels can repeat in the Manager, and names cannot here."""
    numbered = (label if number == 1 else f"{label} ({number})" for number in count(1))
    taken.add(free := next(name for name in numbered if name not in taken))
    return free
