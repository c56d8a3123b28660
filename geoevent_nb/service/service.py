"""Service: chains with named ends."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..model.errors import InputError
from ..model.event import Event
from ..model.options import text
from .assembly import Assembly
from .chain import OUTPUT, Chain, Composed, chain_graph
from .graph import Graph
from .processor import Processor
from .source import service_source


class Service(Composed[dict[str, list[Event]], dict[str, pd.DataFrame]]):
    """Chains with named ends: a GeoEvent Service and its outputs.

    It has a processor's methods, which give a dict by output name. A node that several outputs share runs once.

    Parameters
    ----------
    outputs : dict of str to Processor or Chain
        Each output's name, and what leads to it. One processor or chain alone is named "output".
    name : str, optional
        The service's name, for the build sheet.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> moving = ge.Filter("speed > 0")
    >>> service = ge.Service({"moving": moving, "fast": moving | ge.Filter("speed > 65")})
    >>> {name: len(events) for name, events in service.process({"speed": 65}).items()}
    {'moving': 1, 'fast': 0}
    """

    def __init__(
        self, outputs: Mapping[str, Processor | Chain] | Processor | Chain, *, name: str | None = None
    ) -> None:
        if isinstance(outputs, Processor | Chain):
            outputs = {OUTPUT: outputs}
        if not isinstance(outputs, Mapping) or not outputs:
            raise InputError(
                'A Service takes a dict of output name to chain, as in Service({"alerts": a | b}).'
            )
        self.name = None if name is None else text(name, "name")
        assembly = Assembly()
        ends = {
            text(output, "An output's name"): assembly.add(chain_graph(chain))[OUTPUT]
            for output, chain in outputs.items()
        }
        super().__init__(assembly.finish(ends))

    def _from_outputs(self, outputs: dict[str, Any]) -> Any:
        return outputs

    def __repr__(self) -> str:
        return service_source(self._graph, self.name)


def rebuilt(graph: Graph, like: Any) -> Chain | Service:
    """Fresh copies of an edited graph's nodes: a Service if `like` is one, or else a chain."""
    return service_of(graph, like.name) if isinstance(like, Service) else Chain(_copied(graph))


def service_of(graph: Graph, name: str | None) -> Service:
    """A Service of fresh copies of a graph's nodes."""
    service = Service.__new__(Service)
    service.name = name
    Composed.__init__(service, _copied(graph))
    return service


def _copied(graph: Graph) -> Graph:
    assembly = Assembly()
    return assembly.finish(assembly.add(graph))
