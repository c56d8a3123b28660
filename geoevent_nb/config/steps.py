"""A service as the steps of a build sheet: one for each input, node and output."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..model.definition import Definition
from ..processors.event_joiner.processor import EventJoiner
from ..processors.field_enricher.processor import UNPUBLISHED
from ..processors.field_mapper import FieldMapper
from ..runners.timeline import Timeline
from ..service.graph import Graph, Link
from ..service.node import Node
from ..service.traits import enters_and_exits, processor_of, settings_of
from .categories import Categories
from .caveats import beyond_filters, beyond_mappers, managed_joins
from .inputs import export_of, input_definitions
from .properties import CONNECTIONS, Exported

CONNECT = "Connect from"
_SOURCE = CONNECTIONS["inputGeoEventDefinition"]
_UNKNOWN = "(that of the feed)"
_LAYER_URL = re.compile(r"(.+)/rest/services/(?:(.+)/)?([^/]+)/(?:Feature|Map)Server/(\d+)/?", re.IGNORECASE)


class Step(NamedTuple):
    node: str
    processor: str
    after: str
    parameters: dict[str, str]
    warnings: list[str]
    server_settings: Mapping[str, str] = {}  # Those that it relies on, which are set for all services.

    def settings(self) -> dict[str, str]:
        return ({CONNECT: self.after} if self.after else {}) | self.parameters


def steps_of(graph: Graph, feeds: Sequence[Any], categories: Categories, *, check: bool = True) -> list[Step]:
    export = export_of(graph)
    built = graph.mapped(lambda node: categories.refiled(node).copy())
    given = _definitions(feeds)
    if given and check:
        built.check_feeds(given)
    # Working out the definitions also tells each node which of its fields are new.
    sent = built.definitions_sent(given or input_definitions(graph), guess=True)

    def step(name: str, node: Node) -> Step:
        sheet, exported = built.nodes[name].sheet(), export.nodes.get(name, Exported())
        parameters = _parameters(node, sheet.parameters, exported.parameters)
        warnings = [*sheet.warnings, *categories.warnings(node), *beyond_filters(node)]
        if "Service" in exported.parameters:  # The table that stands for its layer here is published already.
            warnings = [each for each in warnings if each != UNPUBLISHED]
        if isinstance(node, EventJoiner):
            warnings += managed_joins(built, name, sent)
        if isinstance(node, FieldMapper):
            named = export.definitions.get(parameters.get(_SOURCE, ""))
            sources = (
                [named] if named else [each for link in built.upstream[name] for each in sent[link.node]]
            )
            parameters = {_SOURCE: _source_names(built, name, sources)} | parameters
            warnings += beyond_mappers(node, sources)
        after = _sources(graph.upstream[name], "" if node.traits.is_input else "the input")
        return Step(
            name, sheet.processor or "not on the server", after, parameters, warnings, _server_settings(node)
        )

    def output(name: str, links: Sequence[Link]) -> Step:
        exported = export.outputs.get(name, Exported())
        if links[0].node in on_paper:
            links = graph.upstream[str(links[0].node)]
        connector = {"Connector": exported.title} if exported.title else {}
        return Step(name, "Output", _sources(links, ""), connector | dict(exported.parameters), [])

    on_paper = {name for name, exported in export.nodes.items() if exported.is_output}
    nodes = [step(name, node) for name, node in graph.nodes.items() if name not in on_paper]
    return nodes + [output(name, links) for name, links in graph.outputs.items()]


def _definitions(feeds: Sequence[Any]) -> list[Definition]:
    given = [feed for feed in feeds if isinstance(feed, Definition)]
    recordings = [feed for feed in feeds if not isinstance(feed, Definition)]
    return given + (Timeline(recordings).definitions if recordings else [])


def _parameters(node: Node, own: Mapping[str, object], exported: Mapping[str, str]) -> dict[str, str]:
    if processor_of(node) is not node:
        # A user's processor may have been given a key, and only numbers and flags are surely not one.
        plain = bool | int | float | None
        own = {
            name: value if isinstance(value, plain) else "(not shown)"
            for name, value in settings_of(node).items()
        }
    shown = {label: _shown(value) for label, value in own.items()}
    if address := _LAYER_URL.fullmatch(shown.get("Layer", "")):
        server, folder, service, layer = (unquote(part or "Root") for part in address.groups())
        del shown["Layer"]
        shown = {
            CONNECTIONS["dataStoreName"]: f"one to {server}",
            "Folder": folder,
            "Service": service,
            "Layer": layer,
        } | shown
    first = {} if node.traits.is_input else {label: "" for label in CONNECTIONS.values() if label in exported}
    return first | shown | dict(exported)


def _server_settings(node: Node) -> dict[str, str]:
    settings: dict[str, object] = {}
    for query in enters_and_exits(node):
        operator, fences = query.operator.name, query.fences
        settings[f"First GeoEvent triggers {operator.title()}"] = getattr(
            fences, f"first_event_triggers_{operator}"
        )
        settings["maxCacheSize"] = fences.max_tracks or "more than there are tracks"
    return {f"{label} (for the whole server)": _shown(value) for label, value in settings.items()}


def _source_names(graph: Graph, mapper: str, sources: Sequence[Definition]) -> str:
    """With no feed, the names that the nodes upstream give."""
    if sources:
        return ", ".join(dict.fromkeys(each.name for each in sources))
    expected = [each for node in graph.nodes.values() for each in node.traits.expects]
    return ", ".join(sorted(graph.names_reaching([*expected, _UNKNOWN])[mapper]))


def _shown(value: object) -> str:
    return ("Yes" if value else "No") if isinstance(value, bool) else "" if value is None else str(value)


def _sources(links: Sequence[Link], entry: str) -> str:
    return ", ".join((link.node or entry) + (f" [{link.port}]" if link.port else "") for link in links)
