"""A service as a picture. Its boxes carry their own colours, so it reads on a light page and on a dark one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ...model.errors import shortened
from ...service.graph import Edge, Graph, Link
from ..markup import Markup, joined, tag

_FONT = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
_INK, _SOFT_INK, _LINE = "#1f2933", "#52606d", "#8793a1"
_MARGIN, _ROW_GAP, _COLUMN_GAP, _LINE_HEIGHT = 4, 12, 26, 15
_LETTER, _SMALL_LETTER = 7.6, 6.0  # Generous widths: the reader's font is not known.
_LONGEST_LINE = 28
_FENCES = "fences"


class Vertex(NamedTuple):
    role: str  # "feed", "node" or "output"; a "bend" holds a row free for an edge that skips a column.
    name: str = ""


@dataclass(frozen=True)
class DiagramActivity:
    """What a report adds to the picture."""

    states: Mapping[Vertex, str] = field(default_factory=dict)  # CSS classes.
    captions: Mapping[str, str] = field(default_factory=dict)  # By node, in place of its own.


def diagram_svg(graph: Graph, activity: DiagramActivity | None = None) -> Markup:
    return Diagram(graph, activity).svg


class Diagram:
    """Boxes in columns, from the feed on the left to the outputs."""

    def __init__(self, graph: Graph, activity: DiagramActivity | None = None) -> None:
        self._graph, self._activity = graph, activity or DiagramActivity()
        self._box_height = 12 + _LINE_HEIGHT * 2
        self._routes, self._columns = _routes(graph)
        self._rows = _rows(self._routes, self._columns)
        self._lefts, self._widths = self._measure_columns()
        self.width = round(self._lefts[-1] + self._widths[-1] + _MARGIN)
        self.height = round(max(map(self._middle, self._rows)) + self._box_height / 2 + _MARGIN)

    @property
    def svg(self) -> Markup:
        return tag(
            "svg",
            [self._edge(edge) for edge in self._routes],
            [self._box(vertex) for vertex in self._columns if vertex.role != "bend"],
            xmlns="http://www.w3.org/2000/svg",
            class_="ge-diagram",
            width=self.width,
            height=self.height,
            viewBox=f"0 0 {self.width} {self.height}",
            font_family=_FONT,
            aria_label=f"A service of {', '.join(self._graph.nodes)}",
        )

    def _measure_columns(self) -> tuple[list[float], list[float]]:
        count = max(self._columns.values()) + 1
        widths, gaps = [0.0] * count, [float(_COLUMN_GAP)] * count
        for vertex, column in self._columns.items():
            if vertex.role != "bend":
                name, caption = (shortened(line, _LONGEST_LINE) for line in self._words(vertex))
                widths[column] = max(
                    widths[column], 20 + max(len(name) * _LETTER, len(caption) * _SMALL_LETTER)
                )
        for edge, route in self._routes.items():
            if edge.source.port is not None:
                column = self._columns[route[0]]
                gaps[column] = max(gaps[column], 44 + len(shortened(edge.source.port, 16)) * _SMALL_LETTER)
        lefts = [_MARGIN + sum(widths[:column]) + sum(gaps[:column]) for column in range(count)]
        return lefts, widths

    def _words(self, vertex: Vertex) -> tuple[str, str]:
        if vertex.role == "node":
            node = self._graph.nodes[vertex.name]
            is_placeholder = node.traits.is_placeholder
            caption = self._activity.captions.get(vertex.name, node.caption())
            return vertex.name, caption or ("placeholder" if is_placeholder else "")
        return vertex.name or "feed", ""

    def _middle(self, vertex: Vertex) -> float:
        return _MARGIN + self._rows[vertex] * (self._box_height + _ROW_GAP) + self._box_height / 2

    def _span(self, vertex: Vertex) -> tuple[float, float]:
        column = self._columns[vertex]
        return self._lefts[column], self._lefts[column] + self._widths[column]

    def _box(self, vertex: Vertex) -> Markup:
        (left, right), middle = self._span(vertex), self._middle(vertex)
        name, caption = self._words(vertex)
        is_node = vertex.role == "node"
        is_placeholder = is_node and self._graph.nodes[vertex.name].traits.is_placeholder
        lines = [(part, words) for part, words in (("name", name), ("caption", caption)) if words]
        height = self._box_height if is_node else 10 + _LINE_HEIGHT * len(lines)
        outline = tag(
            "rect",
            x=left,
            y=middle - height / 2,
            width=right - left,
            height=height,
            rx=6 if is_node else min(16, height / 2),
            fill="#fff4dc" if is_placeholder else "#f5f7fa" if is_node else "#e4e9ef",
            stroke=_LINE,
            stroke_dasharray="5 3" if is_placeholder else None,
        )
        texts = [
            tag(
                "text",
                shortened(words, _LONGEST_LINE),
                class_=f"ge-{part}",
                x=(left + right) / 2,
                y=middle + 4 + _LINE_HEIGHT * (row - (len(lines) - 1) / 2),
                text_anchor="middle",
                font_size=12 if part == "name" else 10.5,
                font_weight=600 if part == "name" else None,
                fill=_INK if part == "name" else _SOFT_INK,
            )
            for row, (part, words) in enumerate(lines)
        ]
        return tag(
            "g",
            tag("title", f"{name}: {caption}" if caption else name),
            outline,
            texts,
            class_=f"ge-box ge-{vertex.role} {self._activity.states.get(vertex, '')}".strip(),
            data_node=vertex.name if is_node else None,
        )

    def _edge(self, edge: Edge) -> Markup:
        source, *onward = self._routes[edge]
        x, y = self._span(source)[1], self._middle(source)
        path, label = f"M{x:g} {y:g}", None
        for vertex in onward:
            (left, right), level = self._span(vertex), self._middle(vertex)
            bend = min(left - 6, x + 34)
            path += f"C{(x + bend) / 2:g} {y:g} {(x + bend) / 2:g} {level:g} {bend:g} {level:g}"
            if label is None and edge.source.port is not None:
                port = shortened(edge.source.port, 16)
                label = tag("text", port, x=left - 9, y=level - 5, text_anchor="end", font_size=10.5)
            x, y = right if vertex.role == "bend" else left - 6, level
            path += f"H{x:g}"
        dashes = "4 3" if edge.source.node in self._graph.holders.values() else None
        line = tag(
            "path",
            d=path,
            fill="none",
            stroke=_LINE,
            stroke_width=1.5,
            stroke_dasharray=dashes,
            class_="ge-wire",
        )
        arrow = tag("path", d=f"M{x:g} {y - 3.5:g}l6 3.5l-6 3.5z")
        return tag("g", joined([line, arrow, label]), class_="ge-edge", fill="#75818f")


def _edges(graph: Graph) -> list[Edge]:
    """The graph's, and one from each node that holds fences to those that use them, in the order of their targets."""
    uses = [
        Edge(Link(holder, _FENCES), name, False) for name in graph.nodes for holder in graph.holders_for(name)
    ]
    if not uses:
        return graph.edges
    order = {name: number for number, name in enumerate(graph.nodes)}
    return sorted(
        [*uses, *graph.edges], key=lambda edge: len(order) if edge.is_output else order[edge.target]
    )


def _routes(graph: Graph) -> tuple[dict[Edge, list[Vertex]], dict[Vertex, int]]:
    """The vertices along each edge, and each vertex's column. An Input needs no feed drawn before it."""
    ends = {
        edge: (
            Vertex("feed") if edge.source.node is None else Vertex("node", edge.source.node),
            Vertex("output" if edge.is_output else "node", edge.target),
        )
        for edge in _edges(graph)
        if edge.source.node is not None or not graph.nodes[edge.target].traits.is_input
    }
    columns: dict[Vertex, int] = {}
    for source, target in ends.values():  # Every edge into a node comes before those out of it.
        columns[target] = max(columns.get(target, 0), columns.setdefault(source, 0) + 1)
    routes = {}
    for number, (edge, (source, target)) in enumerate(ends.items()):
        skipped = range(columns[source] + 1, columns[target])
        bends = {Vertex("bend", f"{number}.{column}"): column for column in skipped}
        columns |= bends
        routes[edge] = [source, *bends, target]
    return routes, columns


def _rows(routes: Mapping[Edge, list[Vertex]], columns: Mapping[Vertex, int]) -> dict[Vertex, float]:
    """Each vertex as nearly level with those that feed it as its neighbours allow."""
    feeders: dict[Vertex, list[Vertex]] = {}
    for route in routes.values():
        feeders.setdefault(route[0], [])
        for before, vertex in pairwise(route):
            feeders.setdefault(vertex, []).append(before)
    rows: dict[Vertex, float] = {}
    for column in range(max(columns.values()) + 1):
        wishes = {
            vertex: sum(rows[feeder] for feeder in before) / max(len(before), 1)
            for vertex, before in feeders.items()
            if columns[vertex] == column
        }
        row = float("-inf")
        for vertex in sorted(wishes, key=wishes.__getitem__):
            row = rows[vertex] = max(wishes[vertex], row + 1)
        drift = sum(rows[vertex] - wish for vertex, wish in wishes.items()) / len(wishes)
        rows |= {vertex: rows[vertex] - drift for vertex in wishes}
    top = min(rows.values())
    return {vertex: row - top for vertex, row in rows.items()}
