"""Edits that make a fixed graph. Nodes that no output needs any more fall away."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count

from ..expressions.conditions import Condition, describe, sql_of, where, with_leaves
from ..processors.input import Input
from ..service.graph import ENTRY, Graph, Link
from ..service.node import Node
from ..service.traits import with_settings


class GraphEditor:
    def __init__(self, graph: Graph) -> None:
        self.nodes = dict(graph.nodes)
        self.upstream = {name: list(links) for name, links in graph.upstream.items()}
        self.outputs = {name: list(links) for name, links in graph.outputs.items()}

    def add(self, node: Node, after: Sequence[Link]) -> Link:
        name = next(name for number in count() if (name := f"new {number}") not in self.nodes)
        self.nodes[name], self.upstream[name] = node, list(after)
        return Link(name)

    def redirect(self, name: str, links: Sequence[Link]) -> None:
        """Whatever a node fed is fed by these links instead."""
        for users in (*self.upstream.values(), *self.outputs.values()):
            users[:] = dict.fromkeys(new for old in users for new in (links if old.node == name else [old]))

    def finished(self) -> Graph:
        return Graph(self.nodes, self.upstream, self.outputs)


def reconfigured(graph: Graph, name: str, **settings: object) -> Graph:
    return replaced(graph, {name: with_settings(graph.nodes[name], **settings)})


def with_conditions(node: Node, change: Callable[[Condition], Condition]) -> Node:
    """The node with each `where` and `spatial` part of its conditions changed. One given as text stays text."""
    texts = {sql.text for each in node.traits.conditions if (sql := sql_of(each))}

    def changed(value: object) -> object:
        if isinstance(value, Mapping):
            return {label: changed(each) for label, each in value.items()}
        if isinstance(value, str) and value in texts:
            return describe(change(where(value)))
        return with_leaves(value, change) if isinstance(value, Condition) else value

    settings = {option: changed(value) for option, value in node.settings.items()}
    return with_settings(node, **{key: new for key, new in settings.items() if new is not node.settings[key]})


def replaced(graph: Graph, nodes: Mapping[str, Node]) -> Graph:
    return Graph({**graph.nodes, **nodes}, graph.upstream, graph.outputs)


def inserted_before(graph: Graph, name: str, node: Node) -> Graph:
    editor = GraphEditor(graph)
    editor.upstream[name] = [editor.add(node, graph.upstream[name])]
    return editor.finished()


def inserted_on_sides(
    graph: Graph, joiner: str, carried: Mapping[Link, set[str]], new: Mapping[str, Node]
) -> Graph:
    """Put a node in the way of each of a joiner's sides that `new` names. `carried` has the names on each link."""
    editor, links = GraphEditor(graph), []
    for side in graph.nodes[joiner].traits.expects:
        own = [
            link if names == {side} and link != ENTRY else editor.add(Input(side), [link])
            for link, names in carried.items()
            if side in names
        ]
        links += [editor.add(new[side], own)] if side in new else own
    editor.upstream[joiner] = links
    return editor.finished()


def users_of(graph: Graph, name: str) -> list[str | None]:
    """The nodes that a node feeds, with None for each output."""
    return [None if edge.is_output else edge.target for edge in graph.edges if edge.source.node == name]
