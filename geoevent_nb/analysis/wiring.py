"""What lies below a node in a graph, and what kind of node it is by its traits."""

from __future__ import annotations

from collections.abc import Mapping

from ..service.graph import Graph
from ..service.node import Node


def users_of(graph: Graph, name: str) -> list[str | None]:
    """The nodes that a node feeds, with None for each output."""
    return [None if edge.is_output else edge.target for edge in graph.edges if edge.source.node == name]


def descendants(graph: Graph, name: str) -> list[str]:
    """Every node downstream of this one, at any distance, in the graph's order. Fences count as a way down."""
    found = {name}
    for other in graph.nodes:
        if any(link.node in found for link in graph.upstream[other]) or found.intersection(
            graph.holders_for(other)
        ):
            found.add(other)
    return [other for other in graph.nodes if other in found and other != name]


def outputs_fed(graph: Graph, name: str) -> list[str]:
    below = {name, *descendants(graph, name)}
    return [output for output, links in graph.outputs.items() if any(link.node in below for link in links)]


def feeding(graph: Graph, output: str) -> list[str]:
    """The nodes on the way to an output, in the graph's order."""
    ends = [link.node for link in graph.outputs[output] if link.node is not None]
    found = {each for end in ends for each in (end, *graph.ancestors(end))}
    return [name for name in graph.nodes if name in found]


def is_archive(graph: Graph, output: str) -> bool:
    """Whether an output keeps events as they come, with no node on its way that chooses among them or stores them."""
    nodes = [graph.nodes[each] for each in feeding(graph, output)]
    chooses = (is_filter(node) or node.traits.replaces or is_table(node) for node in nodes)
    return not any(chooses) and not any(link.port for link in graph.outputs[output])


def is_filter(node: Node) -> bool:
    """It passes an event or not, by a condition."""
    return bool(node.traits.conditions) and not node.traits.replaces and not node.traits.ports


def is_thinner(node: Node) -> bool:
    """It passes some of every track's events, whatever they say, as a throttle does."""
    return node.traits.thins and not node.traits.replaces


def is_joiner(node: Node) -> bool:
    return node.traits.replaces and isinstance(node.traits.key, Mapping)


def is_lookup(node: Node) -> bool:
    """It adds the fields of a table's row to an event."""
    return isinstance(node.traits.key, str) and bool(node.traits.writes) and not node.traits.opaque


def is_table(node: Node) -> bool:
    """It keeps a row for each key, as a feature output does."""
    return "delete_where" in node.settings


def is_mapper(node: Node) -> bool:
    return "mapping" in node.settings


def tag_field(node: Node) -> str | None:
    """The field in which it names fences, if it does."""
    return node.traits.writes[0] if node.traits.queries and not node.traits.conditions else None


def detects(node: Node) -> str | None:
    """What its records report, if it is a detector: "incident", "gap" or "idle"."""
    return node.traits.episodes and node.traits.episodes.noun


def has_lasting_incidents(node: Node) -> bool:
    return detects(node) == "incident" and str(node.settings["incident_type"]).casefold() == "cumulative"


def follows_tracks(node: Node) -> bool:
    """It reports what a track did from one event to the next, so it needs them all."""
    return bool(node.traits.enters_and_exits or node.traits.episodes)
