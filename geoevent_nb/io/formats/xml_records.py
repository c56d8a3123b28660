"""XML records. The elements are flattened as JSON's objects are, and then the same finder looks for the rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from ...model.errors import InputError
from ...schema.names import OBSERVED_TIME, has_id, has_time, time_rank, track_rank
from ...schema.origin import Origin, quoted
from .finder import SURVEYED, find_records, is_placed
from .gpx_kml import read_kml_tracks
from .outer_fields import with_outer_fields
from .records import Record, as_list, table_of
from .table import Content, Request, Table, check_width
from .whole_polls import check_one_page, check_succeeded
from .xml_text import TEXT, children, parse_xml


def is_web_page(source: Content, request: Request) -> bool:
    return re.match(r"(<\?xml[^>]*>|<!--.*?-->)?<(!doctypehtml|html)", source.start) is not None


def is_xml(source: Content, request: Request) -> bool:
    # Some stock and logger files have headings such as <DATE>,<TIME>.
    has_elements = re.match(r"<[^\W\d]", source.start) and re.search(rb"</|/>|><", source.head)
    return source.start.startswith(("<?", "<!")) or bool(has_elements)


def read_xml(source: Content, request: Request) -> list[Table]:
    document = parse_xml(source.read(), request.encoding, source.name)
    if "Workbook" in document:
        raise InputError(f"{source.name} is a spreadsheet in Excel's XML of 2003. Save it as .xlsx.")
    if {"geoEventServices", "geoEventDefinitions"} & set(document.get("template") or ()):
        raise InputError(f"{source.name} is a GeoEvent configuration, not a feed. Open it with read_config.")
    return [read_kml_tracks(document, request, source.name) or _table_in(document, request, source.name)]


def _table_in(document: Record, request: Request, source: str) -> Table:
    root, content = next(iter(document.items()))
    roots = children(document, root) or [{root: content}]
    repeated = {path for each in roots for path in _repeated(each, "")}
    plain = [_flat(each, "", repeated) for each in roots]
    fields = {name: held for each in plain[:SURVEYED] for name, held in each.items()}
    check_width(len(fields), source)
    lone = _lone_records(fields, request.layer)
    objects = [_flat(each, "", repeated | lone) for each in roots] if lone else plain
    origin = Origin.numbered(source, "document", len(roots))
    records, origin, layer, wrapper = find_records(
        objects, origin, request, is_list=len(roots) > 1, root=root
    )
    if request.poll or not any(map(is_placed, records[:SURVEYED])):
        check_succeeded(document, source)
    if layer is None:
        is_record = roots[1:] or is_placed(fields) or (has_id(fields, 2) and len(fields) > 1)
        records = plain if is_record else _no_records(fields, source)
        origin = Origin.numbered(source, "record", len(records))
    if request.poll:
        check_one_page(content, len(records), source)
    table = table_of(records, origin, "XML", all_text=True, layer=(layer or root).rpartition(".")[2])
    table = with_outer_fields(table, [wrapper] * len(table), request)
    # The points of <trk><name> have trk.name, in which the inference would see no id.
    names = [name for name in table.columns if name not in wrapper and track_rank(name.rpartition(".")[2])]
    is_nameless = names and layer and "." in layer and not any(map(track_rank, table.columns))
    return replace(table, hints={"track_id": names[0], **table.hints}) if is_nameless else table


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
        if whole in lists:
            flat[whole[start:]] = [
                _flat(each, f"{whole}.", lists, len(whole) + 1) if isinstance(each, dict) else each
                for each in as_list(held)
            ]
        elif isinstance(held, dict):
            flat |= _flat(held, f"{whole}.", lists, start)
        else:
            flat[
                whole[start:] if name != TEXT else path[start:-1] or path[:-1].rpartition(".")[2] or "text"
            ] = held
    return flat


def _lone_records(fields: Record, layer: str | None) -> set[str]:
    """XML does not say what is a list. A poll may have one vehicle alone, and must then give the same columns."""
    marks = [name for name, held in fields.items() if is_placed({name.rpartition(".")[2]: held})]
    if not marks and list not in map(type, fields.values()):
        marks = [name for name in fields if track_rank(name.rpartition(".")[2]) >= 2][-1:]
    paths = {_record_around(name, fields) for name in marks[:SURVEYED]}
    paths |= {
        found[0]
        for name in fields
        if layer and (found := re.match(rf"(?i)(.*?\.)?{re.escape(layer)}\.", name))
    }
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
    said = {
        name.rpartition(".")[2]: held
        for name, held in fields.items()
        if isinstance(held, str) and " " in held
    }
    complaints = [
        held for name, held in said.items() if name.lower() in ("message", "msg", "status", "title")
    ]
    if complaints or (said and not has_time(fields)):
        raise InputError(
            f"{source} is XML with no records. It says {quoted([*complaints, *said.values()][0])}. "
            "If it has some, name their element with layer=."
        )
    return []
