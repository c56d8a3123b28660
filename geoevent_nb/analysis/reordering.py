"""Candidate fixes that put a node which needs every event ahead of those that hide some."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

from ..expressions.conditions import Condition, conjuncts, sql_of, where
from ..expressions.spatial import any_query
from ..model.errors import InputError
from ..processors.filter import Filter
from ..service.graph import Graph, Link
from ..service.node import Node
from .dependence import independent
from .edits import Add, Change, Edit, MapThrough, Move, Place, Remove, as_setting
from .experiments import is_throttle
from .fault import Candidate
from .trial import Trial
from .wiring import descendants, detects, feeding, is_filter, is_mapper, is_thinner, outputs_fed, tag_field

_FAR_FEWER = 0.75
_SQL_PART = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|[()]|\b(?:AND|OR|BETWEEN|CASE|END)\b""", re.IGNORECASE)


def reorderings(trial: Trial, name: str, hiders: Sequence[str], keeps_thinners: bool) -> Iterator[Candidate]:
    """The likeliest first."""
    graph, node = trial.graph, trial.graph.nodes[name]
    thinners = [each for each in hiders if is_throttle(trial, each)]
    choosers = [each for each in hiders if each not in thinners]
    if node.traits.episodes:
        yield from _for_a_detector(trial, name, thinners, choosers)
        return
    last = thinning_last(trial, name, thinners) if keeps_thinners else tuple(map(Remove, thinners))
    if not choosers:
        yield last
    else:
        if (up := _moved_up(trial, name, choosers[0])) is not None:
            yield *last, *up
        if trial.is_played and not node.traits.ports:
            yield *last, *(Move(each, Place("below", name)) for each in reversed(choosers))
            yield from ((*last, *split) for split in _splits(graph, choosers, name))
    if trial.is_played:
        yield *last, *map(Remove, choosers)
        yield [Remove(each) for each in hiders]


def thinning_last(trial: Trial, name: str, thinners: Sequence[str]) -> tuple[Edit, ...]:
    """The edits that put some thinners after all that chooses among a node's results, on the way to each output."""

    def work() -> tuple[Edit, ...]:
        first, *others = _last_places(trial.graph, name, thinners)
        return tuple(
            edit
            for thinner in reversed(thinners)
            for edit in (
                Move(thinner, first),
                *(Add(trial.graph.nodes[thinner], place) for place in others),
            )
        )

    return trial.once(("thinning last", name, *thinners), work) if thinners else ()


def keeps_far_fewer(if_last: int, today: int) -> bool:
    """A thinner that would keep far fewer alerts if it came last was not put there to thin the alerts."""
    return if_last < _FAR_FEWER * today


def _last_places(graph: Graph, name: str, thinners: Sequence[str]) -> list[Place]:
    below, lasts = {name, *descendants(graph, name)}, {}
    outputs = [
        each for each in outputs_fed(graph, name) if all(each in outputs_fed(graph, t) for t in thinners)
    ]
    for output in outputs:
        choosing = [
            each
            for each in feeding(graph, output)
            if each == name or (each in below and graph.nodes[each].traits.hides and each not in thinners)
        ]
        lasts[output] = next(
            each for each in reversed(choosing) if each == name or not is_thinner(graph.nodes[each])
        )

    def place(output: str, last: str) -> Place:
        is_last_for_all = all(lasts.get(other) == last for other in outputs_fed(graph, last))
        is_only_way = all(
            link.node in (last, *descendants(graph, last)) or link.node not in below
            for link in graph.outputs[output]
        )
        is_plain = is_last_for_all and is_only_way and not graph.nodes[last].traits.ports
        return Place("below", last) if is_plain else Place("output", output)

    return list(dict.fromkeys(place(*each) for each in lasts.items()))


def _for_a_detector(trial: Trial, name: str, thinners: list[str], choosers: list[str]) -> Iterator[Candidate]:
    graph, node = trial.graph, trial.graph.nodes[name]
    removals = [Remove(each) for each in thinners]
    filters = [graph.nodes[each] for each in choosers]
    is_plain = all(is_filter(each) for each in filters)
    asked = [part for each in filters if is_plain for part in conjuncts(each.traits.conditions[0])]
    yield *removals, *map(Remove, choosers)
    if asked and detects(node) == "incident":
        opening = as_setting(_all_of([node.traits.conditions[0], *asked]))
        yield *removals, *map(Remove, choosers), Change(name, open=opening)
    if choosers:
        moves = [Move(each, Place("below", name)) for each in reversed(choosers)]
        yield *removals, *moves
        if node.settings.get("keep_fields") is False:
            yield *removals, *moves, Change(name, keep_fields=True)


def _moved_up(trial: Trial, name: str, top: str) -> list[Edit] | None:
    """Move a node above another, and have those between follow suit. None if it depends on one of them."""
    graph, node = trial.graph, trial.graph.nodes[name]
    between = [each for each in graph.ancestors(name) if each == top or top in graph.ancestors(each)]
    if node.traits.ports or not all(_can_pass(trial, node, each) for each in between):
        return None
    edits: list[Edit] = [Move(name, Place("above", top))]
    if (field := tag_field(node)) is None:
        return edits
    edits += [edit for each in between for edit in _following(each, graph.nodes[each], node, field)]
    # The output keeps the name of its definition, which the last node to name one gives it.
    naming = [
        each
        for each in between
        if graph.nodes[each].output_name and "definition" in graph.nodes[each].settings
    ]
    if node.output_name and naming:
        theirs = graph.nodes[naming[-1]].settings["definition"]
        edits += [Change(name, definition=theirs), Change(naming[-1], definition=node.output_name)]
    return edits


def _can_pass(trial: Trial, mover: Node, name: str) -> bool:
    """Whether a node may do the same above another as below it. Where traits cannot tell, a replay must."""
    other = trial.graph.nodes[name]
    if tag_field(mover) and set(mover.traits.reads) <= {"GEOMETRY", "TRACK_ID"}:
        if is_mapper(other) and not other.settings["tags"]:
            return True
        if detects(other) == "incident":
            return str(other.settings["geometry_type"]).casefold() == "point"
    traits = other.traits
    if traits.opaque or traits.replaces or traits.polled or (mover.traits.hides and traits.stateful):
        return trial.is_played
    return independent(mover, other, trial.definitions(Link(name)))


def _following(name: str, other: Node, tagger: Node, field: str) -> Iterator[Edit]:
    """What a node needs once it is below a tagger: a mapper or a detector keeps the tag, and a filter reads it."""
    if is_mapper(other) and other.settings["mapping"]:
        yield MapThrough(name, field)
    elif other.settings.get("keep_fields") is False:
        yield Change(name, keep_fields=True)
    elif is_filter(other):
        parts = conjuncts(other.traits.conditions[0])
        same = [
            (query := any_query(part)) is not None and query.asks_the_same(tagger.traits.queries[0])
            for part in parts
        ]
        if any(same):
            is_set = where(f"{sql_name(field)} IS NOT NULL")
            condition = _all_of(
                [is_set if is_same else part for part, is_same in zip(parts, same, strict=True)]
            )
            yield Change(name, condition=as_setting(condition))


def _splits(graph: Graph, choosers: Sequence[str], name: str) -> Iterator[Candidate]:
    """Leave one part of a filter where it is, such as a guard, and ask the others below the node."""
    *others, last = choosers
    if not is_filter(graph.nodes[last]):
        return
    parts = terms(graph.nodes[last].traits.conditions[0])
    for kept in parts if len(parts) > 1 else ():
        rest = Filter(as_setting(_all_of([part for part in parts if part is not kept])))
        moves = (Move(each, Place("below", name)) for each in reversed(others))
        yield Change(last, condition=as_setting(kept)), Add(rest, Place("below", name)), *moves


def terms(condition: Condition) -> list[Condition]:
    """What a condition asks all at once, whether `&` or SQL's AND joins it."""
    return [term for part in conjuncts(condition) for term in _sql_terms(part)]


def _sql_terms(condition: Condition) -> list[Condition]:
    """SQL cut at each AND that is outside all brackets."""
    if (sql := sql_of(condition)) is None:
        return [condition]
    depth, is_in_range, cuts = 0, False, [0]
    for found in _SQL_PART.finditer(sql.text):
        word = found[0].upper()
        depth += (word in ("(", "CASE")) - (word in (")", "END"))
        if depth == 0 and word == "OR":
            return [condition]
        if depth == 0 and word in ("AND", "BETWEEN"):
            cuts += found.span() if word == "AND" and not is_in_range else ()
            is_in_range = word == "BETWEEN"
    return [
        where(sql.text[start:stop].strip())
        for start, stop in zip(cuts[::2], [*cuts[1::2], None], strict=True)
    ]


def _all_of(parts: Sequence[Condition]) -> Condition:
    if len(parts) > 1 and all(map(sql_of, parts)):
        texts = (part.describe() for part in parts)
        return where(
            " AND ".join(f"({text})" if re.search(r"\bOR\b", text, re.IGNORECASE) else text for text in texts)
        )
    return reduce(and_, parts)


def sql_name(field: str) -> str:
    """A field as SQL writes it: in quotes if it is a keyword, or has a space."""
    try:
        if where(f"{field} IS NOT NULL").fields() == (field,):
            return field
    except InputError:
        pass
    return '"{}"'.format(field.replace('"', '""'))
