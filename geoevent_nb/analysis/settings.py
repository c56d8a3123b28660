"""A service with some settings changed."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from ..geofences.store import Settings
from ..service.graph import Graph
from ..service.node import Node
from ..service.settings import with_settings

SERVER_SETTINGS = tuple(each.name for each in fields(Settings))


def with_node_settings(graph: Graph, name: str, /, **settings: Any) -> Graph:
    """The graph with one node's settings changed.

    Those of enter and exit, such as `max_tracks`, are the whole server's, so they change on every node that has them.
    """
    of_server = {
        option: value
        for option, value in settings.items()
        if option in SERVER_SETTINGS and graph.node(name).traits.queries
    }

    def changed(label: str, node: Node) -> Node:
        changes = settings if label == name else of_server if node.traits.enters_and_exits else {}
        return with_settings(node, **changes) if changes else node

    return Graph(
        {label: changed(label, node) for label, node in graph.nodes.items()}, graph.upstream, graph.outputs
    )
