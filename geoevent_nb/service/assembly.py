"""Putting graphs together: a node met twice is one node, and every node gets a name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count

from ..model.errors import InputError
from .graph import ENTRY, Graph, Link
from .node import Node


class Assembly:
    """Collects copies of the nodes of several graphs, under provisional names."""

    def __init__(self) -> None:
        self._ids: dict[object, str] = {}
        self._nodes: dict[str, Node] = {}
        self._upstream: dict[str, tuple[Link, ...]] = {}

    def add(self, graph: Graph, after: Sequence[Link] = (ENTRY,)) -> dict[str, tuple[Link, ...]]:
        """Add a graph whose input is `after`, and give its outputs."""
        ids: dict[str, str] = {}

        def moved(links: Sequence[Link]) -> tuple[Link, ...]:
            return tuple(
                new
                for link in links
                for new in (after if link.node is None else [Link(ids[link.node], link.port)])
            )

        for name, node in graph.nodes.items():
            ids[name] = self._add_node(node, moved(graph.upstream[name]))
        return {name: moved(links) for name, links in graph.outputs.items()}

    def _add_node(self, node: Node, upstream: tuple[Link, ...]) -> str:
        known = self._ids.get(node.origin)
        if known is None:
            known = self._ids[node.origin] = str(len(self._ids))
            self._nodes[known], self._upstream[known] = node.copy(), upstream
        elif self._upstream[known] != upstream:
            raise InputError(
                f"{node.name} is used in two places with different nodes upstream, and one node has one cache. "
                f"Make a second {type(node.processor).__name__} for the second place, "
                "or merge the branches before it."
            )
        return known

    def finish(self, outputs: Mapping[str, Sequence[Link]]) -> Graph:
        ordered = Graph(self._nodes, self._upstream, outputs).nodes
        names = dict(zip(ordered, _names(list(ordered.values())), strict=True))

        def named(links: Sequence[Link]) -> list[Link]:
            return [link if link.node is None else Link(names[link.node], link.port) for link in links]

        return Graph(
            {names[key]: node for key, node in ordered.items()},
            {names[key]: named(self._upstream[key]) for key in ordered},
            {name: named(links) for name, links in outputs.items()},
        )


def _names(nodes: Sequence[Node]) -> list[str]:
    """Each node's own name, or else its class's, with _2, _3 and so on where that is taken."""
    processors = [node.processor for node in nodes]
    taken: set[str] = set()
    for given in filter(None, (processor.geoevent_construction.name for processor in processors)):
        if given in taken:
            raise InputError(f"Two nodes are named {given!r}. Give one of them another name=.")
        taken.add(given)
    for processor in processors:
        if processor.geoevent_construction.name is None:
            base = type(processor).__name__
            numbered = (base if number == 1 else f"{base}_{number}" for number in count(1))
            label = next(name for name in numbered if name not in taken)
            processor.geoevent_construction = processor.geoevent_construction._replace(label=label)
            taken.add(label)
    return [processor.name for processor in processors]
