"""Chains: `a | b`, and `merge`."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..model.errors import InputError, UnknownNameError, did_you_mean, listed
from ..model.event import Event
from .assembly import Assembly
from .context import Context
from .engine import Engine
from .graph import Graph, Link
from .runnable import Events, Frame, Runnable
from .source import chain_source

OUTPUT = "output"


class Composed(Runnable[Events, Frame]):
    """Nodes that run together. It has its own copies of them, so composing changes no operand."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._engine = Engine.joining(graph, Context())

    def node(self, name: str) -> Any:
        """One of its nodes, with the state that it has here.

        Parameters
        ----------
        name : str
            Its `name=`, or else its class's name, with `_2`, `_3` and so on where there are several.

        Returns
        -------
        Processor
        """
        return self._graph.node(name).processor

    @property
    def cache(self) -> pd.DataFrame:
        """Every node's cache, one below the other, with the node's name in the first column."""
        caches = {
            name: node.cache_frame() for name, node in self._graph.nodes.items() if node.traits.stateful
        }
        frames = [pd.DataFrame(cache).astype(object).assign(node=name) for name, cache in caches.items()]
        stacked = pd.concat([pd.DataFrame(columns=["node"], dtype=object), *frames], ignore_index=True)
        return stacked.astype(object).where(stacked.notna(), None)

    def reset(self) -> None:
        """Forget all state, as publishing a service does."""
        for node in self._graph.nodes.values():
            node.clear()
        self._engine = Engine.joining(self._graph, Context())

    def geoevent_graph(self) -> Graph:
        return self._graph

    def _running_engine(self) -> Engine:
        return self._engine

    def _repr_svg_(self) -> str:
        from ..views.results.diagram import diagram_svg

        return diagram_svg(self._graph)


class Chain(Composed[list[Event], pd.DataFrame]):
    """Processors in a row, with any branches merged into one output. `a | b` and `merge` make one.

    It has a processor's methods, and its own copies of the nodes, so `a` and `b` stay as they were.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> chain = ge.Filter("speed > 65") | ge.FieldCalculator("speed - 65", "over")
    >>> [event["over"] for speed in (65, 70) for event in chain.process({"speed": speed})]
    [5]
    """

    def __or__(self, other: Any) -> Chain:
        return link(self, other)

    def __getitem__(self, port: str) -> Chain:
        """One branch of the Choice that this chain ends with."""
        return branch(self, port)

    def __repr__(self) -> str:
        return chain_source(self._graph)


def link(first: Runnable[list[Event], pd.DataFrame], second: Any) -> Chain:
    """What `first | second` gives: a chain in which the second receives all that the first sends."""
    assembly = Assembly()
    ends = assembly.add(chain_graph(first))[OUTPUT]
    return Chain(assembly.finish(assembly.add(chain_graph(second), ends)))


def merge(*branches: Runnable[list[Event], pd.DataFrame]) -> Chain:
    """Bring branches together, as routes that meet at one node do in GeoEvent Manager.

    Parameters
    ----------
    *branches : Processor or Chain
        Each event goes down each branch, in the order written.

    Returns
    -------
    Chain

    Examples
    --------
    An event that both branches pass comes out twice.

    >>> import geoevent_nb as ge
    >>> both = ge.merge(ge.Filter("speed >= 65"), ge.Filter("speed <= 65"))
    >>> [len(both.process({"speed": speed})) for speed in (60, 65)]
    [1, 2]
    """
    if not branches:
        raise InputError('merge needs branches, as in merge(Input("GPS"), Input("Engine")).')
    assembly = Assembly()
    ends = [end for each in branches for end in assembly.add(chain_graph(each))[OUTPUT]]
    return Chain(assembly.finish({OUTPUT: ends}))


def branch(source: Runnable[list[Event], pd.DataFrame], port: str) -> Chain:
    """The events that leave the last node of `source` by one port."""
    assembly = Assembly()
    graph = chain_graph(source)
    for end in graph.outputs[OUTPUT]:
        ports = graph.nodes[str(end.node)].traits.ports if end.port is None else ()
        if port not in ports:
            raise UnknownNameError(
                f"{end.node} has no branch {port!r}.{did_you_mean(port, ports)} It has {listed(ports)}."
            )
    return Chain(assembly.finish({OUTPUT: [Link(end.node, port) for end in assembly.add(graph)[OUTPUT]]}))


def chain_graph(part: Any) -> Graph:
    """The graph of a processor or a chain. Anything else is refused, with a hint at what was meant."""
    if isinstance(part, Chain) or (isinstance(part, Runnable) and not isinstance(part, Composed)):
        return part.geoevent_graph()
    if isinstance(part, type):
        hint = f"Call it, as in {part.__name__}(...)."
    elif isinstance(part, Composed):
        hint = "A Service is finished: compose the chains that it was made of."
    else:
        hint = "A condition goes inside Filter(...), and a feed goes to replay(service, feed)."
    raise InputError(f"Expected a processor or a chain, not a {type(part).__name__}. {hint}")


def graph_of(service: Any) -> Graph:
    """The graph of a processor, a chain or a service. Its nodes are the live ones: copy them before use."""
    return service.geoevent_graph() if isinstance(service, Runnable) else chain_graph(service)
