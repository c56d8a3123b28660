"""Which list in a nested document holds the records. One rule serves JSON and XML.

Objects are flattened. While they are not the events themselves, each gives way to the objects of its best list, and
hands them its own fields: a point has its track's name. The fields of a document's one wrapper are only on offer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...model.errors import InputError, counted, listed, warn
from ...schema.names import axis, has_id, has_time, place_rank, shape_rank, track_rank
from ...schema.origin import Origin, quoted
from ...schema.shapes import notation
from .layout import is_datum, usual_names
from .records import Record, as_list, flatten
from .table import Request, choose_layer

SURVEYED = 100  # Objects of each list.
_HEADINGS = ("columns", "fields", "header", "headers", "keys", "names", "cols")


class Found(NamedTuple):
    """The records, the path of their list if they had to be looked for, and the wrapper's other fields."""

    records: list[Record]
    origin: Origin
    layer: str | None
    wrapper: Record


class RecordList:
    """The first objects at one path: an example of each of their fields, and the lists of records among those."""

    def __init__(self, objects: list[Any], request: Request, source: str, path: tuple[str, ...] = ()) -> None:
        self.path, self.count, self.fields = path, len(objects), dict[str, Any]()
        inner: dict[str, list[Any]] = {}
        for holder in (flatten(each, source) for each in objects[:SURVEYED] if isinstance(each, dict)):
            for name, held in holder.items():
                if is_records(held) or held == []:
                    inner.setdefault(name, []).extend(held)
                elif _is_rows(name, held) and (named := _named_rows(held[:SURVEYED], holder, name, request)):
                    inner.setdefault(name, []).extend(named)
                elif self.fields.get(name) is None:
                    self.fields[name] = held
        self.lists = [RecordList(held, request, source, (*path, name)) for name, held in inner.items()]
        self.fields = {name: held for name, held in self.fields.items() if name not in inner}
        self.name = ".".join(path).strip(".")
        self.is_placed, self.is_timed = is_placed(self.fields), has_time(self.fields)
        self.is_named = has_id(self.fields, 2) or "name" in map(str.lower, self.fields)
        self.leads_to_places: bool = self.is_placed or any(each.leads_to_places for each in self.lists)

    def fit(self) -> tuple[bool, ...]:
        """How much it looks like the events, or leads to them."""
        if self.leads_to_places and not self.is_placed:
            return max(each.fit() for each in self.lists)
        return self.is_placed, self.is_timed, has_id(self.fields, 0.5)

    def below(self) -> Iterator[RecordList]:
        for each in self.lists:
            yield each
            yield from each.below()


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def is_placed(fields: Record) -> bool:
    return any(
        axis(name) or shape_rank(name) == 2 or (place_rank(name) and notation(held))
        for name, held in fields.items()
    )


def find_records(
    objects: list[Record], origin: Origin, request: Request, *, is_list: bool, root: str | None = None
) -> Found:
    """The records among a list's objects, or inside a document's one object.

    XML gives the name of its `root`, and an element's name then goes before the fields that it hands on: bus.id.
    """
    source, wrapper = origin.files[0], dict[str, Any]()
    top = RecordList(objects, request, source)
    chosen = _named_list(top, request, source, is_list) or top
    while inner := _best_list(chosen, request, source, is_list or chosen is not top):
        chosen = inner
    if chosen is top and not is_list and _is_empty(top, request):
        return Found([], origin.take(np.zeros(1, bool)), None, {})
    for around, name in pairwise([root if root and track_rank(root) else "", *chosen.path]):
        prefix = f"{around.rpartition('.')[2]}." if root and around else ""
        inside, counts = [], []
        for holder in (flatten(each, source) for each in objects):
            records = _records_at(holder, name, request, source)
            own = {prefix + key: held for key, held in holder.items() if not f"{name}.".startswith(f"{key}.")}
            inside += [_under(own, each, name, source) for each in records] if is_list and own else records
            wrapper = wrapper if is_list else own
            counts.append(len(records))
        objects, is_list = inside, True
        origin = replace(origin, numbers=np.repeat(np.asarray(origin.numbers), counts))
    if origin.unit == "document":
        origin = Origin.numbered(source, "record", len(objects))
    if len(objects) == 1 and request.layer is None and (request.feed or request.poll):
        _warn_of_lists(chosen, source, is_list)
    return Found(objects, origin, None if chosen is top else chosen.name, wrapper)


def _named_list(top: RecordList, request: Request, source: str, is_list: bool) -> RecordList | None:
    """The outermost list that `layer` names. Among a list's objects it may name a kind of record instead."""
    if request.layer is None:
        return None
    named = [each for each in top.below() if f".{each.name}".lower().endswith(f".{request.layer}".lower())]
    nearest = [each for each in named if len(each.path) == min(len(other.path) for other in named)]
    if nearest[1:]:
        choose_layer([each.name for each in nearest], [], None, source, "list")
    if not named and not is_list and top.lists and request.layer not in top.fields:
        choose_layer([each.name for each in top.below()], [], request.layer, source, "list")
    return next(iter(nearest), None)


def _best_list(around: RecordList, request: Request, source: str, is_list: bool) -> RecordList | None:
    """The list that some objects are only the wrapper, the tracks or the polls of. None if they are the records."""
    # A fence, or a poll's record that has a name, is the row whatever it lists.
    if is_list and not (request.feed or (request.poll and not around.is_named)):
        return None
    lists = [each for each in around.lists if each.count]
    if around.is_placed:  # It may be the centre of a search.
        can_wrap = not (is_list and (around.is_named or around.is_timed))
        lists = [each for each in lists if can_wrap and each.leads_to_places]
        fitting = [each for each in lists if each.is_timed or (has_id(each.fields) and not around.is_named)]
    else:
        fitting = [
            each
            for each in lists
            if each.leads_to_places
            or (each.is_timed and not (is_list and around.is_timed))
            or list(each.fields) == list(request.columns or ())
        ]
        if not fitting:
            _refuse_unnamed_rows(around, request, source)
            fitting = [] if is_list or has_id(around.fields) else lists
    if not fitting:
        return None
    best = [each for each in fitting if each.fit() == max(map(RecordList.fit, fitting))]
    name = choose_layer([each.name for each in best], [], None, source, "list")
    unread = [each.name for each in fitting if each not in best and each.count > 1 and each.is_placed]
    if unread and request.layer is None:
        warn(
            f"The rows of {source} are those in {name!r}, though it also lists locations in "
            f"{listed(unread, 5)}. Choose with layer={name!r} or layer={unread[0]!r}."
        )
    return best[0]


def _is_empty(top: RecordList, request: Request) -> bool:
    """Whether a document's one object is a wrapper of no records, for which some servers write null."""
    has_none = (
        top.lists or not top.fields or (None in top.fields.values() and (request.columns or request.layer))
    )
    return bool(has_none) and not top.is_placed and not has_id(top.fields)


def _records_at(holder: Record, name: str, request: Request, source: str) -> list[Record]:
    held: Any = holder.get(name)
    records = rows_as_records(held, request, source, holder, name) if _is_rows(name, held) else as_list(held)
    if not set(map(type, records)) <= {dict}:
        raise InputError(f"Expected JSON objects in {name!r} of {source}, and found other values among them.")
    return records


def _under(around: Record, record: Record, name: str, source: str) -> Record:
    """A record with the fields of what lists it. A report's own `id` or `name` must not hide its track's."""
    own, path = flatten(record, source).items(), name.rpartition(".")[2]
    return around | {f"{path}.{key}" if key in around and track_rank(key) else key: held for key, held in own}


def _warn_of_lists(only: RecordList, source: str, is_list: bool) -> None:
    """A report may list its faults. Any other list in a document that makes one row may be what the user came for."""
    lists = [each for each in only.lists if each.count and (each.is_placed or not only.is_placed)]
    if rows := [name for name, held in only.fields.items() if _is_rows(name, held)]:
        warn(
            f"{source} is read as one row, though it has lists in {listed(rows)}. "
            "For a row from each list, name its values with columns=."
        )
    elif lists and not is_list:
        warn(
            f"{source} is read as one row, though it lists {counted(lists[0].count, 'record')} in {lists[0].name!r}. "
            f"For a row from each of them, pass layer={lists[0].name!r}."
        )


def _is_rows(name: str, value: Any) -> bool:
    """Whether it is a list of records that are lists themselves, as a list of a polygon's rings is not."""
    if not (isinstance(value, list) and value and isinstance(value[0], list) and value[0]) or shape_rank(
        name
    ):
        return False
    return not isinstance(value[0][0], list | dict) and set(map(type, value)) == {list}


def _refuse_unnamed_rows(around: RecordList, request: Request, source: str) -> None:
    """Pairs, or numbers beside a name, are one field, such as a curve. Other lists of values want `columns`."""
    for name, rows in around.fields.items():
        if _is_rows(name, rows) and len(rows[0]) > 2 and (str in map(type, rows[0]) or not around.is_named):
            rows_as_records(rows, request, source, around.fields, name)


def rows_as_records(
    rows: Sequence[Any], request: Request, source: str, holder: Record | None = None, name: str = ""
) -> list[Record]:
    """Lists of values as records, or an error if nothing names the values. They are at `name` in a flat `holder`."""
    if (records := _named_rows(rows, holder or {}, name, request)) is None:
        given = f" It has {len(request.columns)} names." if request.columns else ""
        raise InputError(
            f"{f'{name!r} in ' * bool(name.strip('.'))}{source} holds lists of {max(map(len, rows))} values, not "
            f"objects, such as {quoted(rows[0])}. Name each value with columns=.{given}"
        )
    return records


def _named_rows(rows: Sequence[Any], holder: Record, name: str, request: Request) -> list[Record] | None:
    """The names are the user's, or in a list beside the rows, or in the first row."""
    width, parent = max(map(len, rows)), name.removesuffix(name.rpartition(".")[2])
    beside = (as_list(holder.get(parent + heading)) for heading in _HEADINGS)
    names = next((held for held in beside if len(held) == width and _is_heading(held)), None)
    # Among usual names, a heading may also be a year or the like.
    least = 0 if _is_heading(rows[0]) and not (holder or request.columns) else 2
    if names is None and set(map(type, rows[0])) == {str} and usual_names(rows[0]) >= least:
        names, rows = rows[0], rows[1:]
    given = request.columns or names or ()
    return [dict(zip(given, row, strict=False)) for row in rows] if len(given) == width else None


def _is_heading(row: list[Any]) -> bool:
    return all(isinstance(name, str) and not is_datum(name) for name in row)
