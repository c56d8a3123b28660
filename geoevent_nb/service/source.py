"""A graph as the Python that rebuilds it. It is one expression: a shared branch gets its name from `:=`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial

from ..geofences.synced.rule import SyncOptions, written_by
from .graph import ENTRY, Graph, Link

_WIDTH = 120


class _Writer:
    def __init__(self, graph: Graph, gap: str = " ") -> None:
        self._graph, self._gap = graph, gap
        self._uses = Counter(edge.source.node for edge in graph.edges)
        self._variables: dict[str, str] = {}

    def links(self, links: Sequence[Link]) -> str:
        written = [self._link(link) for link in links]
        return written[0] if len(written) == 1 else f"ge.merge({f',{self._gap}'.join(written)})"

    def _link(self, link: Link) -> str:
        assert link.node is not None
        written = self._variables.get(link.node) or self._node(link.node)
        if link.port is None:
            return written
        return f"{written}[{link.port!r}]" if link.node in self._variables else f"({written})[{link.port!r}]"

    def _node(self, name: str) -> str:
        upstream = self._graph.upstream[name]
        written = "" if upstream == (ENTRY,) else f"{self.links(upstream)}{self._gap}| "
        with written_by({rule: partial(self._fences, each) for rule, each in self._graph.holders.items()}):
            written += repr(self._graph.nodes[name].processor)
        if self._uses[name] == 1:
            return written
        self._variables[name] = f"branch_{len(self._variables) + 1}"
        return f"({self._variables[name]} := {written})"

    def _fences(self, holder: str) -> str:
        """Synced fences, from the graph, where a fix may have changed their source or their options."""
        if holder in self._variables:
            return self._variables[holder]
        graph = self._graph
        written = SyncOptions.of(**graph.nodes[holder].settings).call(self.links(graph.upstream[holder]))
        rule, nodes = graph.nodes[holder].traits.holds, graph.nodes.values()
        if sum(fences.sync is rule for node in nodes for fences in node.traits.fences) == 1:
            return written
        self._variables[holder] = f"fences_{len(self._variables) + 1}"
        return f"({self._variables[holder]} := {written})"


def chain_source(graph: Graph) -> str:
    """The Python that rebuilds a chain, for its `repr`."""
    (ends,) = graph.outputs.values()
    return _Writer(graph).links(ends)


def service_source(graph: Graph, name: str | None) -> str:
    """The Python that rebuilds a Service, for its `repr`."""
    for gap in (" ", "\n        "):  # A node to a line, if any output needs more than one.
        writer = _Writer(graph, gap)
        lines = "".join(f"    {output!r}: {writer.links(ends)},\n" for output, ends in graph.outputs.items())
        if max(map(len, lines.splitlines())) <= _WIDTH:
            break
    return f"ge.Service({{\n{lines}}}{'' if name is None else f', name={name!r}'})"
