"""XML records: which element is one, and a row for each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...model.errors import InputError
from ...schema.names import (
    OBSERVED_TIME,
    axis,
    has_id,
    has_time,
    shape_rank,
    time_rank,
    track_rank,
)
from ...schema.origin import Origin, quoted
from ...schema.shapes import notation
from .kml import read_kml_tracks
from .outer_fields import with_outer_fields
from .records import Record, frame_of
from .table import Request, Source, Table, check_width, choose_layer
from .whole_polls import check_one_page, check_succeeded
from .xml_text import TEXT, as_list, parse_xml

_EXPORT_PARTS = {"geoEventServices", "geoEventDefinitions"}
_ERRORS = {"error", "errors", "exception", "fault", "exceptionreport", "errorcondition", "errormessage"}


@dataclass(eq=False)
class _Element:
    """What all the elements at one path hold. `values` has an example of each attribute and plain child."""

    path: tuple[str, ...]
    parent: _Element | None
    values: Record = field(default_factory=dict)
    children: dict[str, _Element] = field(default_factory=dict)
    lists: set[str] = field(default_factory=set)

    @property
    def repeats(self) -> bool:
        return self.parent is not None and len(self.path) > 1 and self.path[-1] in self.parent.lists

    @cached_property
    def fields(self) -> list[str]:
        """The names of its columns, if it is the record."""
        nested = (
            f"{name}.{own}" for name, each in self.children.items() if not each.repeats for own in each.fields
        )
        return [*self.values, *nested]

    def has_id(self, least: float = 0.5) -> bool:
        return has_id(self.fields, least)

    def has_time(self) -> bool:
        return has_time(self.fields)

    def is_mover(self) -> bool:
        return self.has_time() or bool(track_rank(self.path[-1]))

    def holds_position(self) -> bool:
        return any(axis(name) or (shape_rank(name) and notation(held)) for name, held in self.values.items())

    def upward(self) -> list[_Element]:
        """Itself first, and the root last."""
        return [self, *self.parent.upward()] if self.parent else []

    def below(self) -> Iterator[_Element]:
        for child in self.children.values():
            yield child
            yield from child.below()


def is_web_page(source: Source, request: Request) -> bool:
    return re.match(r"(<\?xml[^>]*>|<!--.*?-->)?<(!doctypehtml|html)", source.start) is not None


def is_xml(source: Source, request: Request) -> bool:
    # Some stock and logger files have headings such as <DATE>,<TIME>.
    has_elements = re.match(r"<[^\W\d]", source.start) and re.search(rb"</|/>|><", source.head)
    return source.start.startswith(("<?", "<!")) or bool(has_elements)


def read_xml(source: Source, request: Request) -> Iterator[Table]:
    document = parse_xml(source.read(), request.encoding, source.name)
    tracks = read_kml_tracks(document, request, source.name) if "kml" in document else None
    yield tracks or _from_document(document, request, source.name)


def _from_document(document: Record, request: Request, source: str) -> Table:
    if "Workbook" in document:
        raise InputError(f"{source} is a spreadsheet in Excel's XML of 2003. Save it as .xlsx.")
    if "template" in document and not _EXPORT_PARTS.isdisjoint(document["template"] or ()):
        raise InputError(f"{source} is a GeoEvent configuration, not a feed. Open it with read_config.")
    top = _survey([document], _Element((), None), source)
    chosen = _record_elements(top, request.layer, source)
    groups: list[tuple[Record, int]] = []
    records: list[Record] = []
    around = {outer for element in chosen for outer in element.upward()[1:]}
    for element, outer, found in _groups(document, top, {}, set(chosen), around):
        # Lists of several kinds, such as <bus> and <tram>, are one feed.
        kind = {"element": element.path[-1]} if len(chosen) > 1 else {}
        groups.append((outer, len(found)))
        records += [_flat(each, element, "", dict(kind)) for each in found]
    for root in document.values() if request.poll else ():
        check_succeeded(root, source)
        check_one_page(root, len(records), source)
    origin = Origin.numbered(source, "record", len(records))
    path = chosen[0].path if chosen else ("",)
    table = Table(frame_of(records, request, origin, all_text=True), origin, "XML", layer=path[-1] or None)
    return with_outer_fields(table, groups, request, recognise=True, list_name=path[-1], all_text=True)


def _survey(items: Sequence[Record], element: _Element, source: str) -> _Element:
    nested: dict[str, list[Record]] = {}
    for item in items:
        for name, held in item.items():
            if isinstance(held, list):
                element.lists.add(name)
            for value in held if isinstance(held, list) else (held,):
                if isinstance(value, dict):
                    nested.setdefault(name, []).append(value)
                    value = value.get(TEXT)
                    if value is None:
                        continue
                if element.values.get(name) is None:
                    element.values[name] = value
        check_width(len(element.values) + len(nested), source)
    for name, inside in nested.items():
        element.children[name] = _survey(inside, _Element((*element.path, name), element), source)
    return element


def _record_elements(top: _Element, layer: str | None, source: str) -> list[_Element]:
    """None for a document that says that there are no records."""
    elements = list(top.below())
    found = list(dict.fromkeys(_record_around(each) for each in elements if each.holds_position()))
    # An event may list places, as a route in Cursor on Target does. They have no time of their own.
    events = {each for each in found if each.has_id() and each.has_time()}
    found = [
        each
        for each in found
        if each.has_time() or any(map(axis, each.fields)) or events.isdisjoint(each.upward()[1:])
    ]
    found = found or [each for each in elements if each.repeats and each.path[-1].lower() not in _ERRORS]
    if not found:
        _refuse_errors([top, *elements], source)
        found = [each for each in elements if each.has_id(2) and len(each.values) > 1][-1:]
    if layer is not None:
        named = [each for each in elements if f".{'.'.join(each.path)}".lower().endswith(f".{layer.lower()}")]
        if found and not named:
            choose_layer(
                list(dict.fromkeys(each.path[-1] for each in elements)), [], layer, source, "element"
            )
        found = named
    if not found:
        _check_empty(top, elements, source)
        return []
    best = max(map(_fit, found))
    # One <tram> among many <bus> is a record too, though it does not repeat.
    lists = {each.parent for each in found if _fit(each) == best}
    fitting = {
        each: None
        for each in found
        if _fit(each) == best or (each.parent in lists and _fit(each)[:3] == best[:3] and each.is_mover())
    }
    likely = [each for each in fitting if fitting.keys().isdisjoint(each.upward()[1:])]
    if len(likely) > 1 and not all(each.is_mover() for each in likely):
        choose_layer([".".join(each.path[-2:]) for each in likely], [], None, source, "element")
    return likely


def _fit(element: _Element) -> tuple[bool, ...]:
    has_id, has_time = element.has_id(), element.has_time()
    is_listed = len(element.path) > 1 and (has_id or (element.repeats and has_time))
    return is_listed, has_time, has_id, element.repeats


def _record_around(position: _Element) -> _Element:
    """The element that repeats. A poll may list one vehicle alone, and must then give the same columns."""
    *inner, root = position.upward()
    if repeating := next((each for each in inner if each.repeats), None):
        return repeating
    for each, around in zip(inner, [*inner[1:], root], strict=False):
        if each.has_id():
            is_observed = around is not root and OBSERVED_TIME in map(time_rank, around.values)
            return around if is_observed else each
    return root if root.has_id() else next(filter(_Element.has_time, inner), root)


def _refuse_errors(elements: Sequence[_Element], source: str) -> None:
    for element in elements:
        said = [held for name, held in element.values.items() if name.lower() in _ERRORS and held]
        if element.path and element.path[-1].lower() in _ERRORS:
            said += [held for each in (element, *element.below()) for held in each.values.values() if held]
        if said := [text for text in said if text.lower() not in ("0", "false", "none")]:
            raise InputError(f"{source} holds a server's error, not data: {quoted(max(said, key=len))}.")


def _check_empty(top: _Element, elements: Sequence[_Element], source: str) -> None:
    """An answer with no records is bare, or has a header with a time. A failed one has something to say."""
    said = {
        name: held for each in (top, *elements) for name, held in each.values.items() if held and " " in held
    }
    complaints = [
        held for name, held in said.items() if name.lower() in ("message", "msg", "status", "title")
    ]
    is_timed = any(each.has_time() for each in elements)
    if complaints or (said and not is_timed):
        raise InputError(
            f"{source} is XML with no records. It says {quoted([*complaints, *said.values()][0])}. "
            "If it has some, name their element with layer=."
        )


def _groups(
    item: Record, element: _Element, outer: Record, chosen: set[_Element], around: set[_Element]
) -> Iterator[tuple[_Element, Record, list[Record]]]:
    """Each run of `chosen` elements below an item, with the other fields of the elements `around` them."""
    inner = {name: each for name, each in element.children.items() if each in chosen or each in around}
    if element.path:
        own = {name: held for name, held in item.items() if name not in inner and name not in element.lists}
        # <fleet time> gives time, and <bus id> gives bus.id.
        is_named = len(element.path) > 1 or track_rank(element.path[-1])
        outer = _flat(own, element, f"{element.path[-1]}." if is_named else "", dict(outer))
    for name, each in inner.items():
        items = [held for held in as_list(item.get(name)) if isinstance(held, dict)]
        if each in chosen:
            yield each, outer, items
        else:
            for held in items:
                yield from _groups(held, each, outer, chosen, around)


def _flat(item: Record, element: _Element, prefix: str, flat: Record) -> Record:
    value: Any
    for name, value in item.items():
        if name in element.lists:
            flat[prefix + name] = as_list(value)
        elif isinstance(value, dict):
            _flat(value, element.children[name], f"{prefix}{name}.", flat)
        else:
            flat[prefix + name if name != TEXT else prefix[:-1] or element.path[-1]] = value
    return flat
