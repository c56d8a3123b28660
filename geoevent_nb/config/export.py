"""An export's XML, its definitions, and its components' properties."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import defusedxml
import defusedxml.ElementTree

from ..model.definition import Definition
from ..model.errors import InputError
from ..model.fields import LIST, OBJECT, FieldType, field_type
from ..schema.shapes import MAX_NESTING
from ..service.form import Parameter, ParameterRows, Switch

MOST_BYTES = 50 * 2**20
_HOW = "In GeoEvent Manager, use Site > GeoEvent > Configuration Store > Export Configuration."
_MEMBERS = "fieldDefinitions/fieldDefinition"


def open_export(path: str | os.PathLike[str]) -> Element:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_config takes the path of an export, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"{file.name} is over {MOST_BYTES >> 20} MB. Export it without its geofences.")
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {file}: {error.strerror}.") from None
    root = parse_xml(content, file.name)
    if root.find(".//geoEventService") is None and root.find(".//geoEventDefinition") is None:
        raise InputError(f"{file.name} holds no GeoEvent service or definition. {_HOW}")
    return root


def parse_xml(content: bytes | str, what: str) -> Element:
    try:
        root: Element = defusedxml.ElementTree.fromstring(content, forbid_dtd=True)
    except defusedxml.DefusedXmlException:
        raise InputError(
            f"{what} declares a DTD or entities, which no export does. It was not read."
        ) from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"{what} is not well-formed XML: {error}. {_HOW}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def attribute(element: Element, name: str, default: str = "") -> str:
    return element.get(name, "").strip() or default


def fence_categories(root: Element) -> set[str]:
    """What stands before the slash in the services' geofence patterns."""
    patterns = [each.get("geofence", "") for each in root.iter("spatialCondition")]
    for each in root.iterfind(".//processor/properties/property"):
        value = each.text or ""
        is_pattern = each.get("name") in ("geofence", "geofences")
        patterns += [value] if is_pattern else re.findall(r'geofence="([^"]*)"', value)
    return {pattern.partition("/")[0].strip() for pattern in patterns}


def read_definitions(root: Element) -> dict[str, Definition]:
    nodes = {attribute(node, "name") for node in root.iter("node")} - {""}
    definitions: dict[str, Definition] = {}
    for element in root.iterfind(".//geoEventDefinitions/geoEventDefinition"):
        name, owner = attribute(element, "name"), attribute(element, "owner")
        fields = dict(_fields(element, name))
        types = {path: _type(field) for path, field in fields.items()}
        tags = {tag: path for path, field in fields.items() for tag in _tags(field)}
        # Two owners can each have a definition of one name. The user's own is the one that nodes mean.
        if name not in definitions or definitions[name].managed:
            managed = owner in nodes or "processor" in owner.lower()
            definitions[name] = Definition.trusted(name, types, tags, managed)
    return definitions


def _fields(parent: Element, definition: str, groups: tuple[str, ...] = ()) -> Iterator[tuple[str, Element]]:
    """A group's members get dotted names, as they do when JSON is read. A list stays whole."""
    if len(groups) > MAX_NESTING:
        raise InputError(f"The definition {definition!r} has groups nested more than {MAX_NESTING} deep.")
    for field in parent.iterfind(_MEMBERS):
        path = (*groups, attribute(field, "name"))
        if _type(field) == OBJECT and field.find(_MEMBERS) is not None:
            yield from _fields(field, definition, path)
        else:
            yield ".".join(path), field


def _type(field: Element) -> FieldType:
    if attribute(field, "cardinality") == "Many":
        return LIST
    if attribute(field, "type") == "Group":
        return OBJECT
    try:
        return field_type(attribute(field, "type", "String"))
    except InputError:
        return OBJECT


def _tags(field: Element) -> Iterator[str]:
    names = ((name.text or "").strip() for name in field.iterfind("fieldDefinitionTag/name"))
    return filter(None, names)


class Properties:
    """The properties of one or more components. It remembers which were asked for, so none is ignored unseen.

    A property that has had several names is asked for as "one|other", in any letter case.
    """

    def __init__(self, *owners: Element | None) -> None:
        elements = (
            each for owner in owners if owner is not None for each in owner.iterfind("properties/property")
        )
        self._values = {attribute(each, "name"): _content(each) for each in elements}
        self._names = {name.casefold(): name for name in self._values}
        self._asked: set[str] = set()

    def raw(self, names: str) -> str:
        present = [self._names[name] for name in names.casefold().split("|") if name in self._names]
        self._asked.update(present)
        return next(filter(None, map(self._values.get, present)), "")

    def get(self, names: str) -> str | None:
        return self.raw(names).strip() or None

    def is_on(self, names: str) -> bool:
        return self.raw(names).strip().lower() in ("true", "yes")

    def text(self, parameter: Parameter | Switch) -> str:
        return self.raw(parameter.properties).strip()

    def rows(self, rows: ParameterRows) -> dict[str, str]:
        keys, values = _split(self.raw(rows.properties)), _split(self.raw(rows.value_properties))
        if len(keys) != len(values):
            raise InputError(f"It lists {len(values)} source fields for {len(keys)} target fields.")
        return dict(zip(keys, values, strict=True))

    def unread(self) -> list[str]:
        """The names of those that are set and were not asked for."""
        return [name for name, value in self._values.items() if value.strip() and name not in self._asked]


def _split(text: str) -> list[str]:
    """At the commas that are not inside an expression's quotes or parentheses."""
    parts, depth = [""], 0
    for piece in re.findall(r"'[^']*'|[^'(),]+|.", text, re.DOTALL):
        depth += {"(": 1, ")": -1}.get(piece, 0)
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def _content(property: Element) -> str:
    """Its text, unless the value is written some other way. That must not pass for an empty one."""
    if len(property):
        raise InputError(f"Its property {attribute(property, 'name')!r} holds XML, which is not understood.")
    return property.text or property.get("value", "")


def esri_name(uri: str) -> str:
    """`Name` from domain/Name/version. Someone else's component may share a name with Esri's, and gets none."""
    domain, _, rest = uri.partition("/")
    return rest.partition("/")[0] if domain.startswith("com.esri.") else ""
