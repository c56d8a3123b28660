"""Which list in a nested document holds the records. One rule serves JSON and XML.

Objects are flattened. While they are not the events themselves, each gives way to the objects of its best list, and
hands them its own fields: a point has its track's name. The fields of a document's one wrapper are only on offer.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from ...model.errors import InputError, listed, warn
from ...schema.names import (
    GENERIC_ID,
    has_id,
    has_position,
    has_time,
    place_rank,
    plain_rank,
    says_when_written,
    shape_rank,
    time_rank,
    track_rank,
    words,
)
from ...schema.origin import Origin, quoted
from ...schema.shapes import notation
from ...schema.time_parts import look_of
from .layout import is_datum, usual_names
from .records import Record, as_list, flatten
from .table import Request, Table, choose_layer

SURVEYED = 100  # Objects of each list.
_HEADINGS = ("columns", "fields", "header", "headers", "keys", "names", "cols")
_REPORTS = re.compile(r"(position|pos|point|pt|p|location|fix|history|track|trail|ping)(e?s)?")


class RecordList:
    """The first objects at one path: an example of each of their fields, and the lists of records among those."""

    def __init__(self, objects: list[Any], request: Request, source: str, path: tuple[str, ...] = ()) -> None:
        self._request, self._source, self.path, self.name = request, source, path, ".".join(path).strip(".")
        self.count, self.is_list, fields, inner = len(objects), True, dict[str, Any](), dict[str, list[Any]]()
        for holder in (flatten(each, source) for each in objects[:SURVEYED] if isinstance(each, dict)):
            for name, held in holder.items():
                if is_records(held) or held == []:
                    inner.setdefault(name, []).extend(held)
                elif _is_rows(name, held) and (named := _named_rows(held[:SURVEYED], request, holder, name)):
                    inner.setdefault(name, []).extend(named)
                elif fields.get(name) is None:
                    fields[name] = held
        self.lists = [RecordList(held, request, source, (*path, name)) for name, held in inner.items()]
        self.fields = fields = {name: held for name, held in fields.items() if name not in inner}
        self.is_placed, self.is_timed = is_placed(fields), has_time(fields)
        self.is_named = has_id(fields, 2) or "name" in map(str.lower, fields)
        self.leads_to_places: bool = self.is_placed or any(each.leads_to_places for each in self.lists)

    def named(self, layer: str) -> RecordList:
        """The outermost list of that name. Where there is none, `layer` may name a kind of record."""
        named = [each for each in self._below() if f".{each.name}".lower().endswith(f".{layer}".lower())]
        if not named and not self.is_list and self.lists and layer not in self.fields:
            choose_layer([each.name for each in self._below()], layer, self._source, "list")
        return self._only(named, lambda each: -len(each.path)) if named else self

    def events(self) -> RecordList:
        """Itself, or the list below of which its objects are only the wrapper, the tracks or the polls."""
        request, lists = self._request, [each for each in self.lists if each.count]
        # A fence, or a poll's record that has a name, is the row whatever it lists.
        if self.is_list and not (request.feed or (request.poll and not self.is_named)):
            return self
        if not (fitting := list(filter(self._gives_way_to, lists))) and not self.is_placed:
            self._refuse_unnamed_rows()
            fitting = [] if self.is_list or has_id(self.fields) else lists
        best = self._only(fitting, RecordList._fit) if fitting else self
        unread = [each.name for each in fitting if each is not best and each.count > 1 and each.is_placed]
        if unread and request.layer is None:
            warn(
                f"The rows of {self._source} are those in {best.name!r}, though it also lists locations in "
                f"{listed(unread, 5)}. Choose with layer={best.name!r} or layer={unread[0]!r}."
            )
        return best.events() if fitting else self

    def is_empty_wrapper(self) -> bool:
        """Some servers write null for "no records"."""
        is_null = None in self.fields.values() and (self._request.columns or self._request.layer)
        has_none = bool(self.lists or not self.fields or is_null)
        return has_none and not (self.is_list or self.is_placed or has_id(self.fields))

    def warn_of_lists(self) -> None:
        """For one row. A report may list its faults, but any other list may be what the user came for."""
        lists = [each.name for each in self.lists if each.count and (each.is_placed or not self.is_placed)]
        rows = [name for name, held in self.fields.items() if _is_rows(name, held)]
        advice = [f"{name!r} is a list. For a row from each, name its values with columns=." for name in rows]
        advice += [f"{name!r} is a list. For a row from each, pass layer={name!r}." for name in lists]
        if rows or (lists and not self.is_list):
            warn(f"{self._source} is read as one row, though {advice[0]}")

    def _gives_way_to(self, inner: RecordList) -> bool:
        if self.is_placed:  # It may be the centre of a search.
            is_event = self.is_list and (self.is_named or self.is_timed)
            are_events = inner.is_timed or (has_id(inner.fields) and not self.is_named)
            return are_events and inner.leads_to_places and not is_event
        has_the_time = inner.is_timed and not (self.is_list and self.is_timed)
        return inner.leads_to_places or has_the_time or list(inner.fields) == self._request.columns

    def _refuse_unnamed_rows(self) -> None:
        """Pairs, or numbers beside a name, are one field, such as a curve. Other lists of values want `columns`."""
        for name, rows in self.fields.items():
            if _is_rows(name, rows) and len(rows[0]) > 2 and (str in map(type, rows[0]) or not self.is_named):
                records_at(self.fields, name, self._request, self._source)

    def _only(self, lists: list[RecordList], rank: Callable[[RecordList], Any]) -> RecordList:
        """The best. If several rank alike, the user is asked."""
        best = max(lists, key=rank)
        choose_layer([each.name for each in lists if rank(each) == rank(best)], None, self._source, "list")
        return best

    def _fit(self) -> tuple[bool, ...]:
        if self.leads_to_places and not self.is_placed:
            return max(map(RecordList._fit, self.lists))
        return self.is_placed, self.is_timed, has_id(self.fields, 0.5)

    def _below(self) -> list[RecordList]:
        return [*self.lists, *chain.from_iterable(map(RecordList._below, self.lists))]


def find_records(
    objects: list[Record], origin: Origin, request: Request, *, is_list: bool, root: str = ""
) -> tuple[list[Record], Origin, str | None, Record]:
    """The records among a list's objects or inside a wrapper, their origin, their path, and the wrapper's fields.

    XML gives the name of its `root`, and an element's name then goes before the fields that it hands on: bus.id.
    """
    source, top, wrapper = origin.files[0], RecordList(objects, request, origin.files[0]), dict[str, Any]()
    top.is_list = is_list
    chosen = (top.named(request.layer) if request.layer else top).events()
    objects = [] if chosen.is_empty_wrapper() else objects
    for around, name in pairwise([root if track_rank(root) else "", *chosen.path]):
        prefix = f"{around.rpartition('.')[2]}." if root and around else ""
        holders, objects, counts = objects, [], []
        for holder in (flatten(each, source) for each in holders):
            records = records_at(holder, name, request, source)
            own = {prefix + key: held for key, held in holder.items() if not f"{name}.".startswith(f"{key}.")}
            objects += [_under(own, each, name, source) for each in records] if is_list and own else records
            wrapper = wrapper if is_list else own
            counts.append(len(records))
        origin, is_list = replace(origin, numbers=np.repeat(np.asarray(origin.numbers), counts)), True
    if len(objects) == 1 and request.layer is None and (request.feed or request.poll):
        chosen.warn_of_lists()
    origin = Origin.numbered(source, "record", len(objects)) if root or not top.is_list else origin
    return objects, origin, None if chosen is top else chosen.name, wrapper


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def is_placed(fields: Record) -> bool:
    return has_position(fields) or any(place_rank(name) and notation(held) for name, held in fields.items())


def records_at(holder: Record, name: str, request: Request, source: str) -> list[Record]:
    """The objects in one of a flat object's lists. Lists of values become objects, if something names the values."""
    held, place = as_list(holder.get(name)), f"{name!r} in {source}" if name.strip(".") else source
    if (records := _named_rows(held, request, holder, name) if _is_rows(name, held) else held) is None:
        given = f" It has {len(request.columns)} names." if request.columns else ""
        raise InputError(
            f"{place} holds lists of {max(map(len, held))} values, not objects, such as {quoted(held[0])}. "
            f"Name each value with columns=.{given}"
        )
    if not set(map(type, records)) <= {dict}:
        at, odd = next((at, each) for at, each in enumerate(records, 1) if type(each) is not dict)
        raise InputError(f"Expected JSON objects, and found {quoted(odd)} as item {at} of {place}.")
    return records


def _under(around: Record, record: Record, name: str, source: str) -> Record:
    """A record with the fields of what lists it. A report's own `id` or `name` must not hide its track's."""
    own, path = flatten(record, source).items(), name.rpartition(".")[2]
    return around | {f"{path}.{key}" if key in around and track_rank(key) else key: held for key, held in own}


def _is_rows(name: str, value: Any) -> bool:
    """Whether it is a list of records that are lists themselves, as a list of a polygon's rings is not."""
    are_lists = isinstance(value, list) and set(map(type, value)) == {list} and not shape_rank(name)
    return are_lists and bool(value[0]) and not isinstance(value[0][0], list | dict)


def _named_rows(rows: Sequence[Any], request: Request, holder: Record, name: str) -> list[Record] | None:
    """The names are the user's, or in a list beside the rows, or in the first row."""
    width, parent = max(map(len, rows)), name.removesuffix(name.rpartition(".")[2])
    beside = (as_list(holder.get(parent + heading)) for heading in _HEADINGS)
    names = next((held for held in beside if len(held) == width and _is_heading(held)), None)
    # Among usual names, a heading may also be a year or the like.
    least = 0 if _is_heading(rows[0]) and not (name or request.columns) else 2
    if names is None and set(map(type, rows[0])) == {str} and usual_names(rows[0]) >= least:
        names, rows = rows[0], rows[1:]
    given = request.columns or names or ()
    return [dict(zip(given, row, strict=False)) for row in rows] if len(given) == width else None


def _is_heading(row: list[Any]) -> bool:
    return all(isinstance(name, str) and not is_datum(name) for name in row)


def with_outer_fields(table: Table, outer: Sequence[Record], request: Request, seek: bool = True) -> Table:
    """The table with a column for each outer field that an option names, or that is the id or the time that it lacks.

    `outer` has each row's. Without `seek`, only a feed with no clock gets a column that it did not ask for.
    """
    if not len(table):
        return table
    own, named = set(map(str.casefold, table.columns)), {name.strip().casefold() for name in request.named}
    offered = {name: held for name, held in outer[-1].items() if name.casefold() not in own}
    plain = {name: held for name, held in offered.items() if not isinstance(held, list | dict)}
    taken = {name for name in offered if name.casefold() in named}
    if seek:
        taken.update(name for name in plain if _is_the_id(name, table, outer))
        taken.update(name for name in plain if time_rank(name) >= 5 and not has_time(table.columns))
    times = [name for name, held in plain.items() if _can_be_the_time(name, held)]
    has_clock = {"time", "every", "received"} & {*request.said} or any(time_rank(name) >= 5 for name in taken)
    hints = {}
    if times and (seek or request.feed) and not has_clock and not _times_in(table.columns):
        hints["time"] = max(times, key=time_rank)
        taken.add(hints["time"])
    added = {name: [row.get(name) for row in outer] for name in offered if name in taken}
    columns = {**added, **table.columns}
    if request.columns and len(times := _times_in(columns)) == 1 and times[0] not in request.columns:
        hints["time"] = times[0]  # For lists of values, of which one may count seconds from it.
    left = [name for name in offered if name not in taken]
    return replace(table, columns=columns, hints=hints | dict(table.hints), outer=left)


def _is_the_id(name: str, table: Table, outer: Sequence[Record]) -> bool:
    ids = {own: rank for own in table.columns if (rank := track_rank(own))}
    if not ids:  # A weak name, such as a log's `sender`, will do if its values tell the rows apart.
        return track_rank(name) >= 1 or (track_rank(name) > 0 and len({row.get(name) for row in outer}) > 1)
    if max(ids.values()) < GENERIC_ID:
        return plain_rank(name) >= 1
    # In a list of locations, an `id` that never repeats only numbers them.
    is_of_reports = track_rank(name) >= 5 and _REPORTS.fullmatch("".join(words(table.layer or "")[-1:]))
    return bool(is_of_reports) and all(
        plain_rank(own) == GENERIC_ID and len(set(map(str, table.columns[own]))) == len(table)
        for own, rank in ids.items()
        if rank >= GENERIC_ID
    )


def _can_be_the_time(name: str, value: object) -> bool:
    return look_of(value) in ("moment", "epoch") and (time_rank(name) >= 4 or says_when_written(name))


def _times_in(columns: Mapping[str, Any]) -> list[str]:
    """A moment is a time under any name. A number or a part of one needs a name that says so."""
    found = []
    for name, column in columns.items():
        looks = {look_of(held) for held in islice(column, 20) if not isinstance(held, list | dict)}
        is_part = name.lower() == "year" or (looks & {"epoch", "date", "clock"} and time_rank(name) > 1)
        found += [name] if "moment" in looks or is_part else []
    return found
