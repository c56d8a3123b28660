"""Putting graphs together: a node met twice is one node, and every node gets a name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count

from ..geofences.synced.rule import SyncRule
from ..model.errors import InputError
from .graph import ENTRY, Graph, Link, depends_on_its_own_fences
from .node import Node
from .synced_fences import SyncedFences


class Assembly:
    """Collects copies of the nodes of several graphs, under provisional names."""

    def __init__(self) -> None:
        self._ids: dict[object, str] = {}
        self._nodes: dict[str, Node] = {}
        self._upstream: dict[str, tuple[Link, ...]] = {}
        self._held: set[SyncRule] = set()

    def add(self, graph: Graph, after: Sequence[Link] = (ENTRY,)) -> dict[str, tuple[Link, ...]]:
        """Add a graph whose input is `after`, and give its outputs. Sources of fences keep the service's own input."""
        outputs = self._add_part(graph, graph.on_the_way, graph.outputs, after)
        for rule in (rule for node in graph.nodes.values() for rule in node.traits.synced.values()):
            if rule not in self._held:
                self._held.add(rule)
                self._add_source(rule, graph)
        return outputs

    def _add_source(self, rule: SyncRule, graph: Graph) -> None:
        if (holder := graph.holders.get(rule)) is not None:
            self._add_part(graph, [*graph.ancestors(holder), holder], {}, (ENTRY,))
        else:
            (ends,) = self.add(rule.source.geoevent_graph()).values()
            self._add_node(SyncedFences(rule, **rule.options.given()), ends)

    def _add_part(
        self, graph: Graph, names: Sequence[str], outputs: Mapping[str, Sequence[Link]], after: Sequence[Link]
    ) -> dict[str, tuple[Link, ...]]:
        ids: dict[str, str] = {}

        def moved(links: Sequence[Link]) -> tuple[Link, ...]:
            return tuple(
                new
                for link in links
                for new in (after if link.node is None else [Link(ids[link.node], link.port)])
            )

        for name in names:
            ids[name] = self._add_node(graph.nodes[name], moved(graph.upstream[name]))
        return {name: moved(links) for name, links in outputs.items()}

    def _add_node(self, node: Node, upstream: tuple[Link, ...]) -> str:
        known = self._ids.get(node.origin)
        if known is None:
            known = self._ids[node.origin] = str(len(self._ids))
            self._nodes[known], self._upstream[known] = node.copy(), upstream
        elif self._upstream[known] != upstream:
            if any(known in self._making_fences_for(links) for links in (upstream, self._upstream[known])):
                raise depends_on_its_own_fences(node.name)
            raise InputError(
                f"{node.name} is used in two places with different nodes upstream, and one node has one cache. "
                f"Make a second {type(node.processor).__name__} for the second place, "
                "or merge the branches before it."
            )
        return known

    def _making_fences_for(self, links: Sequence[Link]) -> set[str]:
        """The nodes that make the fences which are used on the way to these links."""
        graph = Graph(self._nodes, self._upstream, {"": links})
        return {name for holder in graph.holders.values() for name in graph.ancestors(holder)}

    def finish(self, outputs: Mapping[str, Sequence[Link]]) -> Graph:
        graph = Graph(self._nodes, self._upstream, outputs)
        ordered = {key: graph.nodes[key] for key in (*graph.on_the_way, *graph.nodes)}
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
