"""The edits that fixes and experiments are made of. Each changes a graph, and says in words what it did."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, NamedTuple

from ..expressions.conditions import Condition, sql_of, where, with_leaves
from ..model.errors import InputError
from ..processors.input import Input
from ..service.arguments import source_of
from ..service.graph import ENTRY, Graph, Link
from ..service.node import Node
from ..service.settings import with_settings
from .settings import with_node_settings
from .wiring import descendants, outputs_fed
from .words import and_then, named


class Place(NamedTuple):
    """Where a node goes: just above or below another, or last before an output."""

    side: Literal["above", "below", "output"]
    name: str

    def __str__(self) -> str:
        return (
            f"just before the output {self.name!r}"
            if self.side == "output"
            else f"just {self.side} {self.name!r}"
        )


class Draft:
    """A graph while it is edited. Nodes keep their names, and those that no output needs fall away at the end."""

    def __init__(self, graph: Graph) -> None:
        self.nodes = dict(graph.nodes)
        self.upstream = {name: list(links) for name, links in graph.upstream.items()}
        self.outputs = {name: list(links) for name, links in graph.outputs.items()}

    def add(self, node: Node, after: Sequence[Link] = ()) -> str:
        """Give a new node a name that is free."""
        base = type(node.processor).__name__
        names = (base if number == 1 else f"{base}_{number}" for number in count(1))
        name = next(name for name in names if name not in self.nodes)
        self.nodes[name], self.upstream[name] = node, list(after)
        return name

    def put(self, name: str, place: Place) -> None:
        """Wire in a node that nothing uses."""
        if place.side == "below":
            self._redirect(place.name, [Link(name)])
            self.upstream[name] = [Link(place.name)]
        else:
            links = self.outputs if place.side == "output" else self.upstream
            self.upstream[name], links[place.name] = links[place.name], [Link(name)]

    def take_out(self, name: str) -> None:
        """Let whatever a node fed be fed by what fed it."""
        self._redirect(name, list(self.upstream[name]))
        self.upstream[name] = []

    def _redirect(self, name: str, links: Sequence[Link]) -> None:
        for users in (*self.upstream.values(), *self.outputs.values()):
            users[:] = dict.fromkeys(new for old in users for new in (links if old.node == name else [old]))

    def finished(self) -> Graph:
        return Graph(self.nodes, self.upstream, self.outputs)


class Edit:
    """One change to a service, such as a user would make by hand."""

    @property
    def words(self) -> str:
        """What to do, as a sentence."""
        raise NotImplementedError

    @property
    def touches(self) -> tuple[str, ...]:
        """The nodes whose events it can change. Those below them may change too."""
        raise NotImplementedError

    def applied(self, graph: Graph) -> Graph:
        raise NotImplementedError


@dataclass(frozen=True)
class Move(Edit):
    name: str
    to: Place

    @property
    def words(self) -> str:
        return f"Move {self.name!r} to {self.to}."

    @property
    def touches(self) -> tuple[str, ...]:
        return self.name, *_node_at(self.to)

    def applied(self, graph: Graph) -> Graph:
        draft = Draft(graph)
        draft.take_out(self.name)
        draft.put(self.name, self.to)
        return draft.finished()


@dataclass(frozen=True)
class Add(Edit):
    node: Node
    at: Place

    @property
    def words(self) -> str:
        return f"Add {self.node.processor!r} {self.at}."

    @property
    def touches(self) -> tuple[str, ...]:
        return _node_at(self.at)

    def applied(self, graph: Graph) -> Graph:
        draft = Draft(graph)
        draft.put(draft.add(with_settings(self.node, name=None)), self.at)
        return draft.finished()


@dataclass(frozen=True)
class AddOnSide(Edit):
    """Add a node in the way of one of a joiner's two definitions. `feeds` has the names of the service's feeds."""

    node: Node
    joiner: str
    side: str
    feeds: tuple[str, ...]

    @property
    def words(self) -> str:
        return f"Add {self.node.processor!r} just above {self.joiner!r}, for the {self.side!r} events only."

    @property
    def touches(self) -> tuple[str, ...]:
        return (self.joiner,)

    def applied(self, graph: Graph) -> Graph:
        draft, reaching = Draft(graph), graph.names_reaching(self.feeds)

        def carried(link: Link) -> set[str | None]:
            if link.node is None:
                return set(self.feeds)
            return {graph.nodes[link.node].name_after(each) for each in reaching[link.node]} - {None}

        links = []
        for side in graph.nodes[self.joiner].traits.expects:
            own = [
                link if link != ENTRY and carried(link) == {side} else Link(draft.add(Input(side), [link]))
                for link in graph.upstream[self.joiner]
                if side in carried(link)
            ]
            links += [Link(draft.add(with_settings(self.node, name=None), own))] if side == self.side else own
        draft.upstream[self.joiner] = links
        return draft.finished()


@dataclass(frozen=True)
class Remove(Edit):
    name: str

    @property
    def words(self) -> str:
        return f"Remove {self.name!r}."

    @property
    def touches(self) -> tuple[str, ...]:
        return (self.name,)

    def applied(self, graph: Graph) -> Graph:
        draft = Draft(graph)
        draft.take_out(self.name)
        return draft.finished()


class Change(Edit):
    """Change some settings of a node. Those that are the whole server's change on every node."""

    def __init__(self, name: str, /, **settings: Any) -> None:
        self.name, self.settings = name, settings

    @property
    def words(self) -> str:
        settings = " and ".join(_setting_in_words(*each) for each in self.settings.items())
        return f"Set {settings} on {self.name!r}."

    @property
    def touches(self) -> tuple[str, ...]:
        return (self.name,)

    def applied(self, graph: Graph) -> Graph:
        return with_node_settings(graph, self.name, **self.settings)


@dataclass(frozen=True)
class MapThrough(Edit):
    """Have a mapper carry one more field, under the same name."""

    name: str
    field: str

    @property
    def words(self) -> str:
        return f"Map the field {self.field!r} to itself in {self.name!r}."

    @property
    def touches(self) -> tuple[str, ...]:
        return (self.name,)

    def applied(self, graph: Graph) -> Graph:
        mapping = {**graph.nodes[self.name].settings["mapping"], self.field: self.field}
        return with_node_settings(graph, self.name, mapping=mapping)


@dataclass(frozen=True)
class Widen(Edit):
    """Buffer the fences of those tests of a node that have one of these operators."""

    name: str
    metres: int
    operators: tuple[str, ...]

    @property
    def words(self) -> str:
        return f"Buffer the fences that {self.name!r} tests for {' or '.join(self.operators)} by {self.metres} m."

    @property
    def touches(self) -> tuple[str, ...]:
        return (self.name,)

    def applied(self, graph: Graph) -> Graph:
        node, distance = graph.nodes[self.name], f"{self.metres}m"
        if not node.traits.conditions:
            return with_node_settings(graph, self.name, fences=node.traits.queries[0].fences.buffer(distance))

        def widened(leaf: Condition) -> Condition:
            is_meant = any(query.operator.name in self.operators for query in leaf.queries())
            return leaf.with_fences(lambda fences: fences.buffer(distance)) if is_meant else leaf

        return reworded(self.name, node, widened).applied(graph)


@dataclass(frozen=True)
class Separate(Edit):
    """Give some outputs copies of the nodes that they share, so that later edits of those nodes pass them by."""

    outputs: tuple[str, ...]
    names: tuple[str, ...]

    @classmethod
    def from_edits(cls, graph: Graph, outputs: Iterable[str], edits: Sequence[Edit]) -> Separate | None:
        """The least that keeps these outputs clear of the edits, or None if they share nothing that is touched."""
        spared = tuple(outputs)
        touched = [name for edit in edits for name in edit.touches if name in graph.nodes]
        reach = {*touched, *(below for name in touched for below in descendants(graph, name))}
        fed = {name: set(outputs_fed(graph, name)) for name in graph.nodes if name in reach}
        names = tuple(name for name, ends in fed.items() if ends.intersection(spared))
        is_possible = all(fed[name].difference(spared) for name in touched)
        return cls(spared, names) if names and is_possible else None

    @property
    def words(self) -> str:
        whom = (
            f"output {self.outputs[0]!r} its"
            if len(self.outputs) == 1
            else f"outputs {named(self.outputs)} their"
        )
        return f"Give the {whom} own copy of {named(self.names)}, and leave that as it is."

    @property
    def touches(self) -> tuple[str, ...]:
        return ()

    def applied(self, graph: Graph) -> Graph:
        draft = Draft(graph)
        copies: dict[str | None, str] = {}

        def copied(links: Sequence[Link]) -> list[Link]:
            return [Link(copies.get(link.node, link.node), link.port) for link in links]

        for name in self.names:
            is_shared = set(outputs_fed(graph, name)).difference(self.outputs)
            if is_shared:
                copies[name] = draft.add(
                    with_settings(graph.nodes[name], name=None), copied(graph.upstream[name])
                )
            else:
                draft.upstream[name] = copied(graph.upstream[name])
        for output in self.outputs:
            draft.outputs[output] = copied(graph.outputs[output])
        return draft.finished()


class Fix(NamedTuple):
    """Edits that end a finding, and the service that they make."""

    edits: tuple[Edit, ...]
    graph: Graph
    is_tried: bool  # It was replayed, and seen to work.

    @property
    def words(self) -> str:
        return and_then([edit.words for edit in self.edits])


def edited(graph: Graph, edits: Iterable[Edit]) -> Graph:
    for edit in edits:
        graph = edit.applied(graph)
    merges = [links for links in graph.upstream.values() if len(links) > 1]
    if any(ENTRY in links for links in (*graph.outputs.values(), *merges)):
        raise InputError("The edit leaves a branch with no node.")
    return graph


def reworded(name: str, node: Node, change: Callable[[Condition], Condition]) -> Change:
    """The edit that changes each `where` and `spatial` part of a node's conditions. One given as text stays text."""
    texts = {sql.text for each in node.traits.conditions if (sql := sql_of(each))}

    def changed(value: object) -> object:
        if isinstance(value, Mapping):
            return {label: changed(each) for label, each in value.items()}
        condition = where(value) if isinstance(value, str) and value in texts else value
        if not isinstance(condition, Condition):
            return value
        parts: list[bool] = []

        def noting(leaf: Condition) -> Condition:
            parts.append((new := change(leaf)) is not leaf)
            return new

        result = with_leaves(condition, noting)
        return value if not any(parts) else as_setting(result) if isinstance(value, str) else result

    settings = {option: changed(value) for option, value in node.settings.items()}
    return Change(name, **{key: new for key, new in settings.items() if _differs(new, node.settings[key])})


def as_setting(condition: Condition) -> Condition | str:
    """A condition as a user would write it: as text, where it is all SQL."""
    return condition.describe() if sql_of(condition) else condition


def _differs(new: object, old: object) -> bool:
    return new != old if isinstance(new, Mapping) else new is not old


def _node_at(place: Place) -> tuple[str, ...]:
    return () if place.side == "output" else (place.name,)


def _setting_in_words(option: str, value: object) -> str:
    return (
        f"{option} to {value.describe()}" if isinstance(value, Condition) else f"{option}={source_of(value)}"
    )
