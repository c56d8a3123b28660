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


class OnPaper(NamedTuple):
    node: Node | None = (
        None  # None where each event is taken as it is, as by a file, a socket or Add a Feature.
    )
    left_out: str = ""  # What the output does and the node does not.


def on_paper(output: Element | None, arriving: Sequence[Definition]) -> OnPaper:
    """`arriving` is the definitions that reach the output, as far as the export tells."""
    try:
        return _on_paper(output, arriving)
    except InputError as error:
        return OnPaper(None, f"{error.args[0]} Its events are given as they arrive.")


def _on_paper(output: Element | None, arriving: Sequence[Definition]) -> OnPaper:
    if output is None:
        raise InputError("The export does not hold its settings. Export the output with the service.")
    adapter, transport = output.find("adapter"), output.find("transport")
    if component_name(adapter) == "MessageFormatter":
        body, mail = Properties(adapter).text("textMessage", ""), Properties(transport)
        return OnPaper(MessageFormatter(body, subject=mail.text("subject", None), to=mail.text("to", None)))
    if component_name(transport) == "FeatureService":
        return _layer(Properties(transport), arriving)
    return OnPaper()


def _layer(p: Properties, arriving: Sequence[Definition]) -> OnPaper:
    deletes = p.flag("cleanupFeatures")
    if p.flag("append"):
        if deletes:
            raise InputError("It adds a row for each event and deletes old ones, and that is not simulated.")
        return OnPaper()
    if p.flag("updateOnly"):
        raise InputError("It only updates the rows that the layer has, and those are not in the export.")
    key = _key(p.text("trackIDField", "TRACK_ID"), arriving)
    if not deletes:
        return OnPaper(UpdateFeature(key))
    field = p.text("cleanupTimeField")
    if arriving and not any(locate(field, each) for each in arriving):
        return OnPaper(
            UpdateFeature(key), f"It deletes rows by {field!r}, which its events lack. Here they stay."
        )
    quoted, minutes = field.replace('"', '""'), p.number("featureLifeSpan")
    is_old = f"\"{quoted}\" < CURRENT_TIMESTAMP - INTERVAL '{minutes}' MINUTE"
    return OnPaper(UpdateFeature(key, delete_where=is_old, delete_every=p.number("cleanupFrequency")))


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
