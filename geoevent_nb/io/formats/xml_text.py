"""XML as nested dicts, with no namespaces. An element that comes again makes a list."""

from __future__ import annotations

import json
import re
from typing import Any
from xml.parsers.expat import errors

from defusedxml.ElementTree import DefusedXMLParser, ParseError

from ...model.errors import InputError
from ...schema.shapes import MAX_NESTING
from .records import Record, as_list, too_deep

TEXT = "#text"  # The key for the text of an element that also has attributes or children.
_PROLOG = re.compile(r"<\?xml\s[^<>]*>|<!DOCTYPE[^<>\[]*(\[[^\]]{,100000}\]\s*)?>")
_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_RENAMED = {"{http://www.georss.org/georss}point": "latlon"}  # GeoRSS has latitude first.
_NAMED_VALUES = {"field", "column", "col", "param", "property", "attribute", "Data", "SimpleData", "tag"}


def parse_xml(body: bytes, encoding: str, source: str) -> Record:
    """The root under its name. Documents that follow one another, as in a log, make a list of roots."""
    declared = re.match(rb"""(?i)<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", body)
    if (
        encoding == "utf-8"
    ):  # .NET declares UTF-16 for any text that it held in memory, so a UTF goes by its bytes.
        encoding = declared[1].decode() if declared else json.detect_encoding(body)
    text = body.decode(encoding).removeprefix("\ufeff")
    if "<!ENTITY" in text:
        raise InputError(f"{source} defines XML entities, which are not read. Save it without them.")
    # Without their prologs, and so with no entities, any number of documents can stand in one element.
    roots = _PROLOG.sub(lambda prolog: "\n" * prolog[0].count("\n"), text)
    parser = DefusedXMLParser(target=(builder := _Builder(source)))
    try:
        parser.feed(f"<documents>{roots}</documents>")
        parser.close()
    except ParseError as error:
        raise InputError(
            f"{source} is not valid XML: {errors.messages[error.code]} at line {error.position[0]}. It may be cut "
            "off, or have an & that is not written as &amp;."
        ) from None
    if not isinstance(document := builder.document["documents"], dict) or TEXT in document:
        raise InputError(f"{source} is not valid XML: it is empty, or has text outside its elements.")
    return document


def children(parent: Record, name: str) -> list[Record]:
    """The elements of that name that have attributes or children of their own."""
    return [each for each in as_list(parent.get(name)) if isinstance(each, dict)]


class _Builder:
    """A target for the parser."""

    def __init__(self, source: str) -> None:
        self.document: Record = {}
        self._source = source
        self._open: list[tuple[Record, list[str], Record]] = [(self.document, [], {})]

    def start(self, tag: str, attributes: Record) -> None:
        if len(self._open) > MAX_NESTING + 1:
            raise too_deep(self._source)
        self._open.append(({}, [], attributes))

    def data(self, text: str) -> None:
        self._open[-1][1].append(text)

    def end(self, tag: str) -> None:
        fields, pieces, attributes = self._open.pop()
        name, text = _RENAMED.get(tag) or tag.rpartition("}")[2], "".join(pieces).strip()
        value: Any = text or None
        if attributes:
            own = {
                key.rpartition("}")[2]: held.strip() or None
                for key, held in attributes.items()
                if not key.startswith(_SCHEMA_INSTANCE)
            }
            fields = {f"@{key}" if key in fields else key: held for key, held in own.items()} | fields
        if fields:
            name, value = _simplified(name, fields, value)
        siblings = self._open[-1][0]
        if name not in siblings:
            siblings[name] = value
        elif isinstance(siblings[name], list):
            siblings[name].append(value)
        else:
            siblings[name] = [siblings[name], value]


def _simplified(name: str, fields: Record, text: str | None) -> tuple[str, Any]:
    """<field name="lat">50.5</field> and <lat value="50.5"/> both mean <lat>50.5</lat>."""
    value = fields.get("value", fields.get("v", text))
    if not isinstance(value, list):
        label = fields.get("name") or fields.get("key") or fields.get("k")
        if name in _NAMED_VALUES and isinstance(label, str):
            if fields.keys() <= {"name", "key", "k", "value", "v", "type", "displayName"}:
                return label, value
        elif fields.keys() == {"value"}:
            return name, value
    return name, fields | {TEXT: text} if text else fields
