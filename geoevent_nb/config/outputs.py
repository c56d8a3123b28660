"""The server's outputs on paper: the node that does what one would, and sends nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from ..expressions.operands import locate
from ..model.definition import Definition
from ..model.errors import InputError
from ..processors.message_formatter import MessageFormatter
from ..processors.update_feature.processor import UpdateFeature
from ..service.node import Node
from .export import Properties
from .properties import component_name
from .resources import Resources


class OnPaper(NamedTuple):
    # None where each event is taken as it is, as by a file, a socket or Add a Feature.
    node: Node | None = None
    left_out: str = ""  # What the output does and the node does not.


def on_paper(output: Element | None, arriving: Sequence[Definition], resources: Resources) -> OnPaper:
    """`arriving` is the definitions that reach the output, as far as the export tells."""
    try:
        if output is None:
            raise InputError("The export does not hold its settings. Export the output with the service.")
        adapter, transport = output.find("adapter"), output.find("transport")
        if component_name(adapter) == "MessageFormatter":
            return OnPaper(
                MessageFormatter(**MessageFormatter.form.read(Properties(adapter, transport), resources))
            )
        if component_name(transport) == "FeatureService":
            return _layer(Properties(transport), arriving, resources)
    except InputError as error:
        return OnPaper(None, f"{error.args[0]} Its events are given as they arrive.")
    return OnPaper()


def _layer(p: Properties, arriving: Sequence[Definition], resources: Resources) -> OnPaper:
    deletes, field = p.is_on("cleanupFeatures"), p.get("cleanupTimeField")
    if p.is_on("append"):
        if deletes:
            raise InputError("It adds a row for each event and deletes old ones, and that is not simulated.")
        return OnPaper()
    if p.is_on("updateOnly"):
        raise InputError("It only updates the rows that the layer has, and those are not in the export.")
    key = _key(p.get("trackIDField") or "TRACK_ID", arriving)
    if deletes and field and arriving and not any(locate(field, each) for each in arriving):
        return OnPaper(
            UpdateFeature(key), f"It deletes rows by {field!r}, which its events lack. Here they stay."
        )
    return OnPaper(UpdateFeature(**UpdateFeature.form.read(p, resources) | {"key": key}))


def _key(identifier: str, arriving: Sequence[Definition]) -> str:
    """The events' field that fills the layer's unique identifier, in any letter case, or else their track id."""
    fields = [found[0] for each in arriving if (found := locate(identifier, each))]
    if len(fields) < len(arriving) and all("TRACK_ID" in each.tags for each in arriving):
        return "TRACK_ID"
    if arriving and not fields:
        raise InputError(
            f"It finds a row by {identifier!r}, and its events have no such field and no TRACK_ID."
        )
    return next(iter(fields), identifier)
