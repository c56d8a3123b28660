"""Which list in a nested document holds the records. One finder serves JSON and XML."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...model.errors import listed, warn
from ...schema.names import axis, has_id, has_time, place_rank, shape_rank, track_rank
from ...schema.shapes import notation
from .records import Record
from .table import Request, choose_layer


@dataclass(eq=False)
class Element:
    """What all the objects at one path hold. `values` has an example of each of their plain fields."""

    path: tuple[str, ...]
    parent: Element | None
    is_list: bool = False
    values: Record = field(default_factory=dict)
    children: dict[str, Element] = field(default_factory=dict)
    count: int = 0
    is_unnamed: bool = False  # Its records are lists, and nothing names their values.

    def child(self, name: str) -> Element:
        return self.children.setdefault(name, Element((*self.path, name), self))

    @property
    def name(self) -> str:
        return ".".join(filter(None, self.path[1:]))

    @property
    def fields(self) -> Record:
        """An example of each of its columns, if it is the record."""
        nested = (each for each in self.children.values() if not each.is_list)
        return self.values | {
            f"{each.path[-1]}.{name}": held for each in nested for name, held in each.fields.items()
        }

    @property
    def lists(self) -> list[Element]:
        """The nearest ones below it."""
        return [
            inner for each in self.children.values() for inner in ([each] if each.is_list else each.lists)
        ]

    def has_id(self, least: float = 0.5) -> bool:
        return has_id(self.fields, least)

    def upward(self) -> list[Element]:
        """Itself first, and the root last."""
        return [self, *(self.parent.upward() if self.parent else ())]

    def below(self) -> Iterator[Element]:
        for child in self.children.values():
            yield child
            yield from child.below()


def is_placed(fields: Record) -> bool:
    return any(
        axis(name) or shape_rank(name) == 2 or (place_rank(name) and notation(held))
        for name, held in fields.items()
    )


def record_elements(
    root: Element, request: Request, source: str, *, mixes_kinds: bool = False
) -> list[Element]:
    """The element whose objects are the rows. With `mixes_kinds`, lists such as <bus> and <tram> are one feed."""
    chosen = [root]
    if request.layer is not None:
        wanted = f".{request.layer}".lower()
        named = [each for each in (root, *root.below()) if f".{'.'.join(each.path)}".lower().endswith(wanted)]
        named = [each for each in named if each.is_list or mixes_kinds]
        chosen = [each for each in named if len(each.path) == min(len(each.path) for each in named)] or chosen
        if not named and not root.is_list and root.lists and request.layer not in root.fields:
            choose_layer(
                [each.name for each in root.below() if each.is_list], [], request.layer, source, "list"
            )
    while len(chosen) == 1 and (inner := _lists_of_events(chosen[0], request)):
        best = max(map(_fit, inner))
        chosen = [each for each in inner if _fit(each) == best]
        if len(chosen) > 1 and not (mixes_kinds and all(map(_is_mover, chosen))):
            choose_layer([each.name for each in chosen], [], None, source, "list")
        unread = [
            each.name for each in inner if each not in chosen and each.count > 1 and is_placed(each.fields)
        ]
        if unread and request.layer is None:
            warn(
                f"The rows of {source} are those in {chosen[0].name!r}, though it also lists locations in "
                f"{listed(unread, 5)}. Choose with layer={chosen[0].name!r} or layer={unread[0]!r}."
            )
    return chosen


def _lists_of_events(element: Element, request: Request) -> list[Element]:
    """The lists that an element is only the wrapper, the track or the poll of. None if it is the record itself."""
    fields, lists = element.fields, [each for each in element.lists if each.count]
    is_named = element.has_id(2) or "name" in map(str.lower, fields)
    # A fence, or a poll's record that has a name, is the row whatever it lists.
    if element.is_list and not (request.feed or (request.poll and not is_named)):
        return []
    placed = [each for each in lists if _leads_to_places(each)]
    if is_placed(fields):  # It may be the centre of a search.
        can_wrap = not (element.is_list and (is_named or has_time(fields)))
        return [
            each
            for each in placed
            if can_wrap and (has_time(each.fields) or (has_id(each.fields) and not is_named))
        ]
    timed = [each for each in lists if has_time(each.fields) and not (element.is_list and has_time(fields))]
    given = [
        each
        for each in lists
        if each.is_unnamed or (request.columns and list(each.values) == list(request.columns))
    ]
    if placed or timed or given:
        return list(dict.fromkeys([*placed, *timed, *given]))
    return [] if element.is_list or has_id(fields) else lists


def _leads_to_places(element: Element) -> bool:
    return is_placed(element.fields) or any(map(_leads_to_places, element.lists))


def _fit(element: Element) -> tuple[bool, ...]:
    if not is_placed(element.fields) and (inner := list(filter(_leads_to_places, element.lists))):
        return max(map(_fit, inner))
    return is_placed(element.fields), has_time(element.fields), element.has_id(), element.is_unnamed


def _is_mover(element: Element) -> bool:
    return has_time(element.fields) or bool(track_rank(element.path[-1]))


class RecordRun(NamedTuple):
    """Records that stand together, each object around them from the root on, and which root that is."""

    element: Element
    records: list[Any]
    around: list[tuple[Element, Record]]
    root: int


def runs(
    roots: Iterable[Record],
    root: Element,
    chosen: Sequence[Element],
    items: Callable[[Record, Element], list[Any]],
) -> Iterator[RecordRun]:
    """`items(holder, element)` gives an element's objects in one of its parent's."""
    on_the_way = {each for element in chosen for each in element.upward()}

    def below(
        holder: Record, element: Element, around: list[tuple[Element, Record]], number: int
    ) -> Iterator[RecordRun]:
        inner = {name: each for name, each in element.children.items() if each in on_the_way}
        around = [*around, (element, {name: held for name, held in holder.items() if name not in inner})]
        for each in inner.values():
            if each in chosen:
                yield RecordRun(each, items(holder, each), around, number)
            else:
                for held in items(holder, each):
                    yield from below(held, each, around, number)

    for number, holder in enumerate(roots):
        yield from below(holder, root, [], number)
