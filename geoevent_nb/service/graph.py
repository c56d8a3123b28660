"""Graph: which node feeds which. It is never changed; composing makes a new one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from ..geofences.synced.rule import SyncRule
from ..model.definition import Definition
from ..model.errors import InputError, UnknownNameError, blaming, did_you_mean, listed
from .node import Node

MOST_NODES_IN_A_ROW = 200


class Link(NamedTuple):
    """Where events come from: a node, by name, and its port. The service's own input has no name."""

    node: str | None
    port: str | None = None


ENTRY = Link(None)


class Edge(NamedTuple):
    """One route, from a node or the input to a node or an output."""

    source: Link
    target: str
    is_output: bool


def depends_on_its_own_fences(name: str) -> InputError:
    return InputError(
        f"{name} helps to make synced fences, and would also get its events from a node that uses them. A source "
        "cannot depend on its own fences: give it nodes of its own."
    )


class Graph:
    """Named nodes, each after all that feed it, and named outputs.

    The nodes are those that the outputs need. A node that uses synced fences needs the one that holds them, and so
    their source, and it comes after those too.
    """

    def __init__(
        self,
        nodes: Mapping[str, Node],
        upstream: Mapping[str, Sequence[Link]],
        outputs: Mapping[str, Sequence[Link]],
    ) -> None:
        self.outputs = {name: tuple(links) for name, links in outputs.items()}
        self.nodes: dict[str, Node] = {}
        self.edges: list[Edge] = []  # In the order written, which is the order that an event takes them.
        depths: dict[str | None, int] = {None: 0}

        def visit(links: Sequence[Link], target: str, is_output: bool, height: int) -> int:
            for link in links:
                if link.node not in depths and height <= MOST_NODES_IN_A_ROW:
                    assert link.node is not None
                    depths[link.node] = visit(upstream[link.node], link.node, False, height + 1)
                    self.nodes[link.node] = nodes[link.node]
                if height + depths.get(link.node, 0) > MOST_NODES_IN_A_ROW:
                    raise InputError(f"A service can have at most {MOST_NODES_IN_A_ROW} nodes in a row.")
                self.edges.append(Edge(link, target, is_output))
            return 1 + max(depths[link.node] for link in links)

        for name, links in self.outputs.items():
            visit(links, name, True, 0)
        self.on_the_way = list(self.nodes)  # The nodes that events pass on their way to an output.

        holding = {node.traits.holds: name for name, node in nodes.items() if node.traits.holds}
        self.holders: dict[SyncRule, str] = {}  # The name of the node that holds each set of synced fences.
        while holding and (rule := next((each for each in self._rules_used() if each in holding), None)):
            name = self.holders[rule] = holding.pop(rule)
            visit(upstream[name], name, False, 1)
            self.nodes[name] = nodes[name]
        self.upstream = {name: tuple(upstream[name]) for name in self.nodes}
        if self.holders:
            self.nodes = {name: self.nodes[name] for name in self._fences_first()}

    def _rules_used(self) -> Iterator[SyncRule]:
        return (rule for node in self.nodes.values() for rule in node.traits.synced.values())

    def holders_for(self, name: str) -> list[str]:
        """The nodes that hold the synced fences which this one uses."""
        rules = dict.fromkeys(self.nodes[name].traits.synced.values())
        return [self.holders[rule] for rule in rules if rule in self.holders]

    def _fences_first(self) -> list[str]:
        is_done: dict[str, bool] = {}
        order = []

        def visit(name: str) -> None:
            if is_done.get(name) is False:
                raise depends_on_its_own_fences(name)
            if name not in is_done:
                is_done[name] = False
                for needed in (*self.holders_for(name), *(link.node for link in self.upstream[name])):
                    if needed is not None:
                        visit(needed)
                is_done[name] = True
                order.append(name)

        for name in (*self.holders.values(), *self.nodes):
            visit(name)
        return order

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            hint = did_you_mean(name, self.nodes)
            raise UnknownNameError(f"There is no node {name!r}.{hint} The nodes are {listed(self.nodes)}.")
        return self.nodes[name]

    def fresh(self) -> Graph:
        """The same graph, of copies with empty state."""
        return self.mapped(lambda node: node.copy())

    def mapped(self, change: Callable[[Node], Node]) -> Graph:
        """The same shape and names, with other nodes."""
        return Graph({name: change(node) for name, node in self.nodes.items()}, self.upstream, self.outputs)

    def ancestors(self, name: str) -> list[str]:
        """Every node upstream of this one, at any distance, in the graph's order."""
        found = {link.node for link in self.upstream[name]}
        for other in reversed(self.nodes):
            if other in found:
                found.update(link.node for link in self.upstream[other])
        return [other for other in self.nodes if other in found]

    def downstream_first(self) -> Iterator[str]:
        """Each node after all that it feeds, branches in the order written."""
        done: set[str] = set()

        def visit(source: str | None) -> Iterator[str]:
            for edge in self.edges:
                if edge.source.node == source and not edge.is_output and edge.target not in done:
                    done.add(edge.target)
                    yield from visit(edge.target)
                    yield edge.target

        return visit(None)

    def names_reaching(self, names: Collection[str]) -> dict[str, set[str]]:
        """For each node, the definition names under which feeds with these names can reach it."""
        sent: dict[str | None, set[str]] = {None: set(names)}
        reaching = {}
        for name, node in self.nodes.items():
            reaching[name] = set().union(*(sent[link.node] for link in self.upstream[name]))
            sent[name] = {renamed for given in reaching[name] if (renamed := node.name_after(given))}
        return reaching

    def clock_fields(self, links: Sequence[Link]) -> Set[str]:
        """The fields that nodes made from the clock, by the names that they have on these links.

        Pass `outputs[name]` for an output, or `[Link(name)]` for what a node sends.
        """
        return self._followed(links, lambda node: node.traits.from_clock)

    def setting_fields(self, links: Sequence[Link]) -> Set[str]:
        """As `clock_fields`, for the fields that nodes made from their own settings."""
        return self._followed(links, lambda node: node.traits.from_settings)

    def _followed(self, links: Sequence[Link], made_by: Callable[[Node], Sequence[str]]) -> Set[str]:
        sent: dict[str | None, Set[str]] = {None: set()}
        for name, node in self.nodes.items():
            received = {field for link in self.upstream[name] for field in sent[link.node]}
            sent[name] = node.fields_made_from(received) | set(made_by(node))
        return {field for link in links for field in sent[link.node]}

    def definitions_sent(
        self, inputs: Sequence[Definition], *, guess: bool
    ) -> dict[str | None, list[Definition]]:
        """For each node, the definitions that it sends, worked out with no events.

        Without `guess`, a node that can handle none of its inputs raises, and an opaque node sends none.
        """
        sent: dict[str | None, list[Definition]] = {None: list(inputs)}
        for name, node in self.nodes.items():
            reaching = dict.fromkeys(each for link in self.upstream[name] for each in sent[link.node])
            with blaming(name):
                sent[name] = node.output_definitions(list(reaching), guess=guess)
        return sent

    def managed_arrivals(
        self, name: str, sent: Mapping[str | None, Sequence[Definition]]
    ) -> dict[Link, set[str]]:
        """For each link into a node, those of the definitions that it expects which arrive managed.

        `sent` is from `definitions_sent`. Where that has no such definition, the nodes' traits tell what is sure.
        """
        managed, expected = self._surely_managed(name), self.nodes[name].traits.expects
        known = {each.name for link in self.upstream[name] for each in sent.get(link.node, ())}
        arrivals = {}
        for link in self.upstream[name]:
            seen = {each.name for each in sent.get(link.node, ()) if each.managed}
            arrivals[link] = (seen | (managed[link.node] - known)) & set(expected)
        return arrivals

    def _surely_managed(self, name: str) -> dict[str | None, set[str]]:
        """For each node upstream of this one, the names of the managed definitions that its traits say it sends."""
        nodes = self.nodes.values()
        feeds = {each for node in nodes for each in node.traits.expects}
        feeds -= {node.output_name for node in nodes}
        reaching = self.names_reaching([*feeds, "any other feed"])
        managed: dict[str | None, set[str]] = {None: set()}
        for other in self.ancestors(name):
            node, traits = self.nodes[other], self.nodes[other].traits
            inherited = set().union(*(managed[link.node] for link in self.upstream[other]))
            keeps = traits.managed is None and not traits.opaque
            given = reaching[other] if traits.managed else inherited if keeps else set()
            managed[other] = {renamed for each in given if (renamed := node.name_after(each))}
        return managed

    def check_feeds(self, definitions: Sequence[Definition]) -> None:
        """Refuse, before any event, feeds that this service could make nothing of."""
        self.check_names([definition.name for definition in definitions])
        self.definitions_sent(definitions, guess=False)

    def check_names(self, names: Sequence[str]) -> None:
        given = list(dict.fromkeys(names))
        for name, reaching in self.names_reaching(given).items():
            missing = [wanted for wanted in self.nodes[name].traits.expects if wanted not in reaching]
            if missing and not any(self.nodes[other].traits.opaque for other in self.ancestors(name)):
                others = f", and the definitions that reach it are {listed(sorted(reaching))}"
                nearby = "" if reaching == set(given) else others
                raise InputError(
                    f"{name}: no feed named {missing[0]!r} reaches this node.{did_you_mean(missing[0], reaching)} "
                    f"The feeds given are {listed(given)}{nearby}. Name them with a dict, as in "
                    f"replay(service, {{{missing[0]!r}: feed}}), or with read_feed(path, {missing[0]!r})."
                )
