"""The server's inputs: their settings, and the node that stands for one in a service."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from ..expressions.reads import DEFINITION_NAME
from ..model.batch import Batch
from ..model.definition import Definition
from ..model.errors import InputError, listed
from ..model.event import Event, new_event
from ..processors.input import OTHER_DEFINITION, Input
from ..service.built_in import BuiltIn
from ..service.form import Sheet
from ..service.graph import Graph
from ..service.traits import Traits
from .export import Properties, attribute
from .properties import Exported, ServiceExport, of_connector


@dataclass(frozen=True)
class InputSettings:
    label: str
    connector: str = ""
    definition: str | None = None  # None where each event names its own, or the export does not say.
    names_definition: bool = False  # Each line starts with its definition's name.
    separator: str = ","
    line_end: str = "\n"
    time_format: str | None = None
    locale: str | None = None  # Of its numbers.
    x: str | None = None
    y: str | None = None
    z: str | None = None
    wkid: str | None = None  # A WKID or well-known text, or a field that holds one.
    exported: Exported = field(default=Exported(), compare=False, repr=False)


def read_inputs(root: Element) -> dict[str, InputSettings]:
    """By the name that services refer to them by."""
    elements = (element for element in root.iterfind(".//inputs/input") if "name" in element.attrib)
    return {attribute(element, "name"): _settings(element) for element in elements}


def _settings(element: Element) -> InputSettings:
    p = Properties(element.find("adapter"))
    named = p.is_on("IncomingDataContainsGeoEventDefinition")
    which = "New" if p.is_on("CreateGeoEventDefinition|CreateFixedGeoEventDefinitions") else "Existing"
    definition = p.get(f"{which}GeoEventDefinitionName|{which}FixedGeoEventDefinitionName")
    built = p.is_on("BuildGeometryFromFields")
    x, y, z = (p.get(f"{axis}GeometryField") if built else None for axis in "XYZ")
    return InputSettings(
        label=attribute(element, "label", attribute(element, "name")),
        connector=attribute(element, "connectorLabel"),
        definition=None if named else definition,
        names_definition=named,
        separator=_characters(p.raw("AttributeSeparator")) or ",",
        line_end=_characters(p.raw("MessageSeparator")) or "\n",
        time_format=p.get("CustomDateFormat"),
        locale=p.get("LocaleForNumberFormatter"),
        x=x,
        y=y,
        z=z,
        wkid=(p.get("WKIDGeometryField|WKTextGeometryField") if built else None) or p.get("DefaultWKID"),
        exported=of_connector(element),
    )


def _characters(written: str) -> str:
    escapes = {"n": "\n", "r": "\r", "t": "\t"}
    return re.sub(
        r"\\(?:u([0-9A-Fa-f]{4})|([nrt]))",
        lambda found: chr(int(found[1], 16)) if found[1] else escapes[found[2]],
        written.strip() or written[:1],
    )


def taker(inputs: Sequence[InputSettings], feed: str | None) -> InputSettings | None:
    """The input with the feed's name as its label, else the first with that definition, else the first with none."""
    labelled = (each for each in inputs if each.label == feed)
    by_definition = (each for wanted in (feed, None) for each in inputs if each.definition == wanted)
    return next(labelled, None) or next(by_definition, None)


class ServerInput(BuiltIn):
    """One of a service's `inputs`. Unlike with `Input`, a replay may leave some of them without a feed."""

    traits = Traits(is_input=True, reads=(DEFINITION_NAME,), writes=(DEFINITION_NAME,))

    def __init__(
        self, inputs: tuple[InputSettings, ...], place: int, export: ServiceExport, *, name: str | None = None
    ) -> None:
        self._inputs, self.own, self.export = inputs, inputs[place], export
        self.traits = replace(self.traits, takes=(self.own.definition,) if self.own.definition else ())

    def name_after(self, name: str) -> str | None:
        return (self.own.definition or name) if taker(self._inputs, name) is self.own else None

    def prepare(self, definition: Definition) -> Definition:
        name = self.name_after(definition.name)
        return definition if name == definition.name else definition.replaced(name=name)

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        strays = [each.name for each in definitions if taker(self._inputs, each.name) is None]
        if strays and len(strays) == len(definitions) and not guess:
            names = dict.fromkeys(each.definition for each in self._inputs)
            raise InputError(
                f"No input of this service takes a feed named {listed(strays)}. They take {listed(names)}. "
                f"Open the file with config.read_feed(path), or name the feed: {{{self.own.label!r}: feed}}."
            )
        return [self.plan(each) for each in definitions if self.name_after(each.name)]

    def handle(self, event: Event) -> Iterator[Event]:
        name = event.definition.name
        if self.name_after(name):
            self.say(lambda: f"took this {name} event")
            yield new_event(event.field_values, self.plan(event.definition), event.clock)
        else:
            self.count(OTHER_DEFINITION, lambda: f"not for this input: this event is from the feed {name}")

    def handle_batch(self, batch: Batch) -> Batch:
        if self.name_after(batch.definition.name):
            return batch.derive(self.plan(batch.definition))
        self.count_rows(OTHER_DEFINITION, batch)
        return batch.take(slice(0))

    def sheet(self) -> Sheet:
        return Input.form.fill({"definition": self.own.definition})

    def caption(self) -> str:
        return self.own.definition or "any definition"

    def __repr__(self) -> str:
        own = self.own
        if taker(self._inputs, own.definition) is own and (own.definition or len(self._inputs) == 1):
            return f"ge.Input({own.definition!r}, name={self.name!r})"
        renaming = f" | ge.FieldMapper(definition={own.definition!r})" if own.definition else ""
        return f"ge.Input({own.label!r}, name={self.name!r}){renaming}"


def export_of(graph: Graph) -> ServiceExport | None:
    """What the export that a service came from says of it."""
    return next((node.export for node in graph.nodes.values() if isinstance(node, ServerInput)), None)


def input_definitions(graph: Graph, export: ServiceExport) -> list[Definition]:
    """Those that a service's inputs name, where the export holds them."""
    inputs = [node for node in graph.nodes.values() if node.traits.is_input]
    wanted = {name for node in inputs for name in node.traits.expects}
    wanted |= {
        node.own.definition for node in inputs if isinstance(node, ServerInput) and node.own.definition
    }
    return [each for name, each in export.definitions.items() if name in wanted]
