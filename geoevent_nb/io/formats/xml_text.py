"""XML as nested dicts, with no namespaces. An element that comes again makes a list."""

from __future__ import annotations

import re
from typing import Any
from xml.parsers.expat import errors

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from ...model.errors import InputError
from ...schema.shapes import MAX_NESTING
from .records import Record, as_list, too_deep

TEXT = "#text"  # The key for the text of an element that also has attributes or children.
_BLOCK = 2**13
_ANOTHER_DOCUMENT = errors.codes[errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT]
_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_RENAMED = {"{http://www.georss.org/georss}point": "latlon"}  # GeoRSS has latitude first.
_NAMED_VALUES = {"field", "column", "col", "param", "property", "attribute", "Data", "SimpleData", "tag"}


def parse_xml(body: bytes, encoding: str, source: str) -> Record:
    """The root under its name. Documents that follow one another, as in a log, make a list of roots."""
    forced = None
    declared = re.match(rb"""(?i)<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", body)
    if declared and encoding == "utf-8":
        encoding = declared[1].decode()  # The parser itself knows none with several bytes to a letter.
    if encoding != "utf-8":
        body, forced = body.decode(encoding).encode(), "utf-8"
    body = body.removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"(?i)\s*<\?xml[^>]*utf-16", body):  # As .NET declares any text that it held in memory.
        forced = "utf-8"
    builder, start = _Builder(source), len(body) - len(body.lstrip())
    while True:
        parser = DefusedXMLParser(target=builder, encoding=forced)
        try:
            at = start
            while at < len(body):  # Small at first, since a log's documents are.
                block = body[at : at + max(_BLOCK, at - start)]
                parser.feed(block)
                at += len(block)
            parser.close()
            return builder.document
        except DefusedXmlException:
            raise InputError(
                f"{source} defines XML entities, which are not read. Save it without them."
            ) from None
        except ParseError as error:
            if error.code != _ANOTHER_DOCUMENT:
                line = body.count(b"\n", 0, start) + error.position[0]
                raise InputError(
                    f"{source} is not valid XML: {errors.messages[error.code]} at line {line}. It may be cut off, "
                    "have an & that is not written as &amp;, or need encoding=, such as encoding='cp1252'."
                ) from None
            start += parser.parser.ErrorByteIndex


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
        if len(self._open) > MAX_NESTING:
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
