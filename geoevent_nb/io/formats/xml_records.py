"""XML records: which element is one, and a row for each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...model.errors import InputError
from ...schema.names import OBSERVED_TIME, has_time, time_rank, track_rank
from ...schema.origin import Origin, quoted
from .finder import Element, RecordRun, is_placed, record_elements, runs
from .kml import read_kml_tracks
from .outer_fields import with_outer_fields
from .records import Record, frame_of
from .table import Content, Request, Table, check_width
from .whole_polls import check_one_page, check_succeeded
from .xml_text import TEXT, as_list, children, parse_xml

Paths = set[tuple[str, ...]]
_EXPORT_PARTS = {"geoEventServices", "geoEventDefinitions"}


def is_web_page(source: Content, request: Request) -> bool:
    return re.match(r"(<\?xml[^>]*>|<!--.*?-->)?<(!doctypehtml|html)", source.start) is not None


def is_xml(source: Content, request: Request) -> bool:
    # Some stock and logger files have headings such as <DATE>,<TIME>.
    has_elements = re.match(r"<[^\W\d]", source.start) and re.search(rb"</|/>|><", source.head)
    return source.start.startswith(("<?", "<!")) or bool(has_elements)


def read_xml(source: Content, request: Request) -> Iterator[Table]:
    document = parse_xml(source.read(), request.encoding, source.name)
    tracks = read_kml_tracks(document, request, source.name) if "kml" in document else None
    yield tracks or _from_document(document, request, source.name)


def _from_document(document: Record, request: Request, source: str) -> Table:
    if "Workbook" in document:
        raise InputError(f"{source} is a spreadsheet in Excel's XML of 2003. Save it as .xlsx.")
    if "template" in document and not _EXPORT_PARTS.isdisjoint(document["template"] or ()):
        raise InputError(f"{source} is a GeoEvent configuration, not a feed. Open it with read_config.")
    name, held = next(iter(document.items()))
    roots = children(document, name)
    root, repeated = Element((name,), None, is_list=len(roots) > 1), set[tuple[str, ...]]()
    _survey(roots, root, repeated, source)
    _mark_lone_records(root)
    elements = [Element((), None, values={} if roots else document), root, *root.below()]
    if not any(is_placed(each.values) for each in elements[1:]):
        check_succeeded(document, source)
    chosen = record_elements(root, request, source, mixes_kinds=True)
    if chosen != [root]:
        found = list(runs(roots, root, chosen, lambda holder, each: children(holder, each.path[-1])))
    elif root.is_list or is_placed(root.fields) or (root.has_id(2) and len(root.values) > 1):
        found = [RecordRun(root, roots, [], 0)]
    else:
        _check_empty(elements, source)
        found = []
    records = [
        # Lists of several kinds, such as <bus> and <tram>, are one feed.
        _flat(each, run.element, "", {"element": run.element.path[-1]} if chosen[1:] else {}, repeated)
        for run in found
        for each in run.records
    ]
    if request.poll:
        check_succeeded(held, source)
        check_one_page(held, len(records), source)
    origin, layer = Origin.numbered(source, "record", len(records)), chosen[0].path[-1] if found else ""
    table = Table(frame_of(records, request, origin, all_text=True), origin, "XML", layer=layer or None)
    groups = [(_around(run, repeated), len(run.records)) for run in found]
    return with_outer_fields(table, groups, request, recognise=True, list_name=layer, all_text=True)


def _survey(items: Sequence[Record], element: Element, repeated: Paths, source: str) -> None:
    """`repeated` gains the path of each element that comes twice in one parent."""
    nested: dict[str, list[Record]] = {}
    element.count = len(items)
    for item in items:
        for name, held in item.items():
            if isinstance(held, list):
                repeated.add((*element.path, name))
            for value in held if isinstance(held, list) else (held,):
                if isinstance(value, dict):
                    nested.setdefault(name, []).append(value)
                if element.values.get(name) is None and (not isinstance(value, dict) or TEXT in value):
                    element.values[name] = value[TEXT] if isinstance(value, dict) else value
        check_width(len(element.values) + len(nested), source)
    for name, inside in nested.items():
        element.child(name).is_list = (*element.path, name) in repeated
        _survey(inside, element.child(name), repeated, source)


def _mark_lone_records(root: Element) -> None:
    """XML does not say what is a list. A poll may have one vehicle alone, and must then give the same columns."""
    elements = list(root.below())
    lone = [_record_around(each) for each in elements if is_placed(each.values)]
    if not lone and not any(each.is_list for each in elements):
        lone = [each for each in elements if each.has_id(2) and len(each.values) > 1][-1:]
    for each in lone:
        each.is_list |= each is not root


def _record_around(position: Element) -> Element:
    *inner, root = position.upward()
    if repeating := next((each for each in inner if each.is_list), None):
        return repeating
    for each, around in zip(inner, [*inner[1:], root], strict=False):
        if each.has_id():
            is_observed = around is not root and OBSERVED_TIME in map(time_rank, around.values)
            return around if is_observed else each
    return root if root.has_id() else next((each for each in inner if has_time(each.fields)), root)


def _check_empty(elements: Sequence[Element], source: str) -> None:
    """An answer with no records is bare, or has a header with a time. A failed one has something to say."""
    said = {name: held for each in elements for name, held in each.values.items() if held and " " in held}
    complaints = [
        held for name, held in said.items() if name.lower() in ("message", "msg", "status", "title")
    ]
    is_timed = any(has_time(each.values) for each in elements)
    if complaints or (said and not is_timed):
        raise InputError(
            f"{source} is XML with no records. It says {quoted([*complaints, *said.values()][0])}. "
            "If it has some, name their element with layer=."
        )


def _around(run: RecordRun, repeated: Paths) -> Record:
    """The other fields of the elements around a run. <fleet time> gives time, and <bus id> gives bus.id."""
    outer: Record = {}
    for element, own in run.around:
        single = {name: held for name, held in own.items() if (*element.path, name) not in repeated}
        is_named = element.parent or track_rank(element.path[-1])
        _flat(single, element, f"{element.path[-1]}." if is_named else "", outer, repeated)
    return outer


def _flat(item: Record, element: Element, prefix: str, flat: Record, repeated: Paths) -> Record:
    value: Any
    for name, value in item.items():
        if (*element.path, name) in repeated:
            flat[prefix + name] = as_list(value)
        elif isinstance(value, dict):
            _flat(value, element.children[name], f"{prefix}{name}.", flat, repeated)
        else:
            flat[prefix + name if name != TEXT else prefix[:-1] or element.path[-1]] = value
    return flat
