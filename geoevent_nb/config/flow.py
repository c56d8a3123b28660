"""A service's elements, and the arrows between them."""

from __future__ import annotations

import graphlib
from collections import Counter
from xml.etree.ElementTree import Element

from ..model.errors import InputError, listed
from .export import attribute


class ExportedFlow:
    """Everything is by `ref`. `routed` is the nodes whose arrows say more than where they lead."""

    def __init__(self, service: Element) -> None:
        # In old exports an input and an output can share a name, so only the side of an arrow tells them apart.
        self.inputs, self.outputs = (
            {attribute(each, "ref"): each for each in service.iterfind(f"{part}s/{part}")}
            for part in ("input", "output")
        )
        # Whatever else has a name is a node, so that a newer kind of element keeps its place.
        nodes = [each for each in service.iterfind("*/*[@name]") if "ref" not in each.attrib]
        self.nodes = {attribute(node, "name"): node for node in nodes}
        uses = Counter([*(attribute(node, "name") for node in nodes), *self.inputs | self.outputs])
        if repeated := [ref for ref, count in uses.items() if count > 1]:
            raise InputError(f"Two of its elements are named {listed(repeated)}, so its flow is unclear.")
        self.upstream: dict[str, list[str]] = {ref: [] for ref in (*self.nodes, *self.outputs)}
        self.routed: set[str] = set()
        for source in service.iterfind("flow/from"):
            self._add_arrows(source)

    def _add_arrows(self, source: Element) -> None:
        start = attribute(source, "ref")
        if any(child.tag != "to" or len(child) for child in source):
            if start not in self.nodes:
                raise InputError(f"The arrows from {start!r} have settings that are not understood.")
            self.routed.add(start)
        for end in (attribute(target, "ref") for target in source.iter("to")):
            if end not in self.upstream or not (start in self.nodes or start in self.inputs):
                raise InputError(f"Its flow joins {start!r} to {end!r}, and one of them is not in it.")
            self.upstream[end].append(start)

    def label(self, ref: str) -> str:
        return attribute(
            self.nodes[ref] if ref in self.nodes else (self.inputs | self.outputs)[ref], "label", ref
        )

    def upstream_first(self) -> list[str]:
        try:
            order = graphlib.TopologicalSorter({ref: self.upstream[ref] for ref in self.nodes}).static_order()
            return [ref for ref in order if ref in self.nodes]
        except graphlib.CycleError as error:
            raise InputError(f"Its flow runs in a circle, through {listed(error.args[1][1:])}.") from None

    def leading_to_outputs(self) -> set[str]:
        found, pending = set(), list(self.outputs)
        while pending:
            if (ref := pending.pop()) not in found:
                found.add(ref)
                pending += self.upstream.get(ref, ())
        return found
