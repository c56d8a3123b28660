"""XML, as nested dicts and as records. Its elements are flattened as JSON's objects are, for the same finder."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any
from xml.parsers.expat import errors

from defusedxml.ElementTree import DefusedXMLParser, ParseError

from ...model.errors import InputError
from ...schema.names import OBSERVED_TIME, has_id, has_time, time_rank, track_rank
from ...schema.origin import Origin, quoted
from ...schema.shapes import MAX_NESTING
from .finder import SURVEYED, find_records, is_placed, with_outer_fields
from .records import TEXT, Record, as_list, table_of, too_deep
from .table import Content, Request, Table, check_width
from .whole_polls import check_one_page, check_succeeded

_PROLOG = re.compile(r"<\?xml\s[^<>]*>|<!DOCTYPE[^<>\[]*(\[[^\]]{,100000}\]\s*)?>")
_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_RENAMED = {"{http://www.georss.org/georss}point": "latlon"}  # GeoRSS has latitude first.
_NAMED_VALUES = {"field", "column", "col", "param", "property", "attribute", "Data", "SimpleData", "tag"}


def read_xml(source: Content, request: Request) -> list[Table]:
    document = parse_xml(source)
    if "Workbook" in document:
        raise InputError(f"{source.name} is a spreadsheet in Excel's XML of 2003. Save it as .xlsx.")
    if {"geoEventServices", "geoEventDefinitions"} & set(document.get("template") or ()):
        raise InputError(f"{source.name} is a GeoEvent configuration, not a feed. Open it with read_config.")
    return [_table_in(document, request, source.name)]


def _table_in(document: Record, request: Request, source: str) -> Table:
    root, content = next(iter(document.items()))
    roots = children(document, root) or [{root: content}]
    roots = roots if request.layer else list(map(_with_kinds_joined, roots))
    repeated = {path for each in roots for path in _repeated(each, "")}
    plain = [_flat(each, "", repeated) for each in roots]
    fields = {name: held for each in plain[:SURVEYED] for name, held in each.items()}
    check_width(len(fields), source)
    own = {name: held for name, held in fields.items() if "." not in name}
    is_record = is_placed(own) and has_id(own) and has_time(own) and request.layer is None
    lone = set() if is_record else _lone_records(fields, request.layer)
    objects = [_flat(each, "", repeated | lone) for each in roots] if lone else plain
    origin, is_log = Origin.numbered(source, "record", len(roots)), len(roots) > 1
    records, origin, layer, wrapper = find_records(objects, origin, request, is_list=is_log, root=root)
    if request.poll or not any(map(is_placed, records[:SURVEYED])):
        check_succeeded(document, source)
    if layer is None:
        is_record = is_log or is_placed(fields) or (has_id(fields, 2) and len(fields) > 1)
        records = plain if is_record else _no_records(fields, source)
        origin = Origin.numbered(source, "record", len(records))
    if request.poll:
        check_one_page(content, len(records), source)
    table = table_of(records, origin, "XML", all_text=True, layer=(layer or root).rpartition(".")[2])
    for name in [name for name in wrapper if layer and layer.startswith(name.rpartition(".")[0] + ".")]:
        wrapper[".".join(name.split(".")[-2:])] = wrapper.pop(name)  # As bus.id, however deep the bus is.
    table = with_outer_fields(table, [wrapper] * len(table), request)
    # The points of <trk><name> have trk.name, in which the inference would see no id.
    names = [name for name in table.columns if name not in wrapper and track_rank(name.rpartition(".")[2])]
    is_nameless = names and layer and "." in layer and not any(map(track_rank, table.columns))
    return replace(table, hints={"track_id": names[0], **table.hints}) if is_nameless else table


def _with_kinds_joined(element: Record) -> Record:
    """Reports that share their fields, as <bus> and <tram> may, are one list. `element` says which each was."""
    kinds = {name: own for name in element if (own := children(element, name))}
    shapes = {name: _flat(own[0], "", ()) for name, own in kinds.items()}
    reports = [
        name for name, fields in shapes.items() if is_placed(fields) and has_id(fields) and has_time(fields)
    ]
    if len(reports) > 1 and len(set.intersection(*(set(shapes[name]) for name in reports))) > 2:
        joined = [{"element": name} | each for name in reports for each in kinds[name]]
        return {name: held for name, held in element.items() if name not in reports} | {reports[0]: joined}
    return element | {
        name: _with_kinds_joined(held) for name, held in element.items() if isinstance(held, dict)
    }


def _repeated(element: Record, path: str) -> Iterator[str]:
    """The paths of the elements that come twice in one parent."""
    for name, held in element.items():
        if isinstance(held, list):
            yield path + name
        if not isinstance(held, str):
            for each in children(element, name):
                yield from _repeated(each, f"{path}{name}.")


def _flat(element: Record, path: str, lists: Collection[str], start: int = 0) -> Record:
    """Its fields, by their paths from the letter `start` on. An element's own text has the element's name."""
    flat: Record = {}
    for name, held in element.items():
        whole = path + name
        if whole in lists and dict in map(type, items := as_list(held)):
            items = [each if type(each) is dict else {TEXT: each} for each in items if each]
            flat[whole[start:]] = [_flat(each, f"{whole}.", lists, len(whole) + 1) for each in items]
        elif whole in lists:
            flat[whole[start:]] = as_list(held)
        elif isinstance(held, dict):
            flat |= _flat(held, f"{whole}.", lists, start)
        else:
            flat[(whole[start:] if name != TEXT else path[start:-1]) or path[:-1].rpartition(".")[2]] = held
    return flat


def _lone_records(fields: Record, layer: str | None) -> set[str]:
    """XML does not say what is a list. A poll may have one vehicle alone, and must then give the same columns."""
    marks = [name for name, held in fields.items() if is_placed({name.rpartition(".")[2]: held})]
    if not marks and list not in map(type, fields.values()):
        marks = [name for name in fields if track_rank(name.rpartition(".")[2]) >= 2][-1:]
    paths = {_record_around(name, fields) for name in marks[:SURVEYED]}
    named = re.compile(rf"(?i)(.*?\.)?{re.escape(layer or TEXT)}\.").match
    paths |= {found[0] for found in map(named, fields) if found}
    paths.discard("")
    return {path[:-1] for path in paths if not path.startswith(tuple(paths - {path}))}


def _record_around(mark: str, fields: Collection[str]) -> str:
    """The path of the nearest element around a field that has an id, or else a time. The root's is empty."""

    def below(path: str) -> list[str]:
        return [name.removeprefix(path) for name in fields if name.startswith(path)]

    paths = [mark[: dot.end()] for dot in re.finditer(r"\.", mark)][::-1]
    for path, around in zip(paths, [*paths[1:], ""], strict=False):
        if has_id(below(path), 0.5):  # SIRI has the time of the report one element further out.
            is_observed = any(time_rank(name) == OBSERVED_TIME for name in below(around) if "." not in name)
            return around if around and is_observed else path
    return "" if has_id(fields, 0.5) else next((path for path in paths if has_time(below(path))), "")


def _no_records(fields: Record, source: str) -> list[Record]:
    """An answer with no records is bare, or has a header with a time. A failed one has something to say."""
    said = {name.lower(): held for name, held in fields.items() if isinstance(held, str) and " " in held}
    complaints = [held for name, held in said.items() if name.endswith(("message", "msg", "status", "title"))]
    if complaints or (said and not has_time(fields)):
        raise InputError(
            f"{source} is XML with no records. It says {quoted([*complaints, *said.values()][0])}. "
            "If it has some, name their element with layer=."
        )
    return []


def parse_xml(content: Content) -> Record:
    """As nested dicts, with no namespaces. An element that comes again makes a list, and so does a log's root."""
    body, source, encoding = content.read(), content.name, content.encoding
    # .NET declares UTF-16 for any text that it held in memory, so a UTF goes by its bytes.
    declared = re.match(rb"""(?i)<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", body)
    if encoding == "utf-8":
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
