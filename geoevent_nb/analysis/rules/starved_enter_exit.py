"""A node upstream hides events that an enter or exit needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition, leaves, sql_of
from ...expressions.tree import Call, walk
from ...geofences.query import SpatialQuery
from ...geometry.locations import Locations
from ...model.batch import Batch
from ...model.errors import InputError, counted, listed
from ...processors.event_joiner.processor import EventJoiner
from ...processors.geotagger import GeoTagger
from ...schema.names import GENERIC_ID, track_rank
from ...service.chain import OUTPUT
from ...service.graph import ENTRY, Graph
from ...service.node import Node
from ..arrivals import arrivals_at
from ..context import Fault, RuleContext
from ..crossings import Movement, alerts, crossing_terms, damage, movements, moving
from ..fixes import GraphEditor
from ..harm import Terms
from ..positions import united
from ..words import in_a_row
from ._moving_up import moved_above

_RANGES = ("<", "<=", ">", ">=", "between")


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    if not node.traits.enters_and_exits:
        return None
    graph = context.graph
    if not (hiding := hiding_nodes(context, name)):
        if any(graph.nodes[other].traits.hides for other in graph.ancestors(name)):
            context.require_events(name)
        return None
    fixed = moved_above(context, name, hiding)
    fault = Fault(
        f"{listed(hiding)} {'hides' if len(hiding) == 1 else 'hide'} some of a track's events from {name!r}, whose "
        "enter or exit then compares each event with an old location.",
        _advice(graph, name, hiding, fixed),
        fixed=fixed,
        terms=Terms(),
        culprits=hiding,
    )
    if not context.reached(name):
        return fault
    measures: list[tuple[str, np.ndarray]] = []
    tables = []
    for query in node.traits.enters_and_exits:
        everything, seen = _with_and_without(context, name, query)
        right = alerts(everything)
        tables += [
            right[right["track"].isin({track for each in seen for track in each.tracks[1]})],
            alerts(seen),
        ]
        measures += _measure(node, query, seen, *tables[-2:])
    positions = united(positions for _, positions in measures)
    # With two caches in a row, only luck can have saved it.
    if not len(positions) and not any(graph.nodes[each].traits.enters_and_exits for each in hiding):
        return None
    measure = (
        f"At this node, {in_a_row([words for words, _ in measures])}. The first is at position {positions[0]}."
        if len(positions)
        else "No event of this feed is affected."
    )
    terms = replace(crossing_terms(node, tables), false="{count} [is|are] late or false")
    return fault._replace(positions=positions, terms=terms, measure=measure)


def _advice(graph: Graph, name: str, hiding: list[str], fixed: Graph | None) -> str:
    if fixed is None:
        return "Test for enter and exit first, and filter, throttle or join afterwards."

    def conditions(of: Graph) -> list[str]:
        return [each.describe() for node in of.nodes.values() for each in node.traits.conditions]

    new = [each for each in conditions(fixed) if each not in conditions(graph)]
    return f"Put {name!r} above {hiding[0]!r}" + (f", and then filter on {new[0]}." if new else ".")


def whole_tracks(context: RuleContext, name: str, node: Node) -> list[Movement]:
    """What a node's enters and exits would see if nothing hid events from them, for the rules about a feed.

    There is none where the node is reported as starved: until that is fixed, what the tracks did is beside the point.
    """
    if not node.traits.enters_and_exits:
        return []
    context.require_events(name)
    if ("starved-enter-exit", name) in context.reported:
        return []
    return [
        each for query in node.traits.enters_and_exits for each in _with_and_without(context, name, query)[0]
    ]


def hiding_nodes(context: RuleContext, name: str) -> list[str]:
    """The nodes upstream that let a track through, but not all of its located events."""

    def hides(other: str) -> bool:
        node = context.graph.nodes[other]
        traits = node.traits
        if traits.hides and context.reached(name) and not isinstance(node, EventJoiner):
            return _splits_a_track(context, other, name)
        if context.played(name) and not context.reached(name):  # A quiet alarm is no fault.
            return traits.hides and bool(node.traits.enters_and_exits)
        return traits.thins or (
            traits.hides and any(_varies(context.graph, other, each) for each in traits.conditions)
        )

    return context.once(("hiding_nodes", name), lambda: list(filter(hides, context.graph.ancestors(name))))


def _varies(graph: Graph, name: str, condition: Condition) -> bool:
    """With no feed to go by: whether the condition surely changes along a track. `type = 'bus'` need not."""
    above = [graph.nodes[other].traits for other in graph.ancestors(name)]
    tags = {field.casefold() for traits in above if traits.queries for field in traits.writes}
    for leaf in leaves(condition):
        if (sql := sql_of(leaf)) is None or tags.intersection(field.casefold() for field in sql.fields):
            return True
        has_range = any(isinstance(part, Call) and part.function in _RANGES for part in walk(sql.tree))
        if has_range and any(track_rank(field) < GENERIC_ID for field in sql.fields):
            return True
    return False


def _splits_a_track(context: RuleContext, other: str, name: str) -> bool:
    graph, rows = context.graph, context.received(other)
    onward = {name, *graph.ancestors(name)}
    ports = {link.port for user in onward for link in graph.upstream[user] if link.node == other}
    sent = [batch.cause for batch in context.journal.sent[other].batches if ports & {None, batch.port}]
    passed = np.isin(rows.positions, np.concatenate([np.empty(0, np.int64), *sent]), kind="table")
    if passed.all():
        return False
    codes = rows.tracks.codes
    if (codes < 0).all():  # The track id comes later, so only the measurement can tell.
        return bool(passed.any())
    gets_through = np.zeros(len(rows.tracks.names) + 1, bool)
    gets_through[codes[passed & (codes >= 0)]] = True
    hidden = ~passed & gets_through[codes]
    return bool(hidden.any() and (hidden & rows.gather(_is_located)).any())


def _is_located(batch: Batch) -> np.ndarray:
    if (field := batch.definition.tags.get("GEOMETRY")) is None:
        return np.ones(len(batch), bool)
    locations = Locations.of(np.asarray(batch[field], dtype=object))
    return locations.placed() & ((locations.x != 0) | (locations.y != 0))


def _measure(
    node: Node, query: SpatialQuery, seen: list[Movement], right: pd.DataFrame, got: pd.DataFrame
) -> Iterator[tuple[str, np.ndarray]]:
    missing, false = damage(right, got)
    reached = np.isin(missing, united(each.batch.cause for each in seen))
    total = counted(right["position"].nunique(), query.operator.name)
    if reached.any():
        loss = "lose their name" if isinstance(node, GeoTagger) else "are not recognised"
        yield f"{reached.sum():,} of {total} {loss}", missing[reached]
    if not reached.all():
        yield f"{(~reached).sum():,} of {total} happen on an event that never gets here", missing[~reached]
    if len(false):
        yield f"it reports {counted(len(false), query.operator.name)} late or falsely", false


def _with_and_without(
    context: RuleContext, name: str, query: SpatialQuery
) -> tuple[list[Movement], list[Movement]]:
    """A node's movements with the events that are hidden from it, and without them."""

    def work() -> tuple[list[Movement], list[Movement]]:
        hiding, seen = hiding_nodes(context, name), movements(context, name, query)
        if joiners := [each for each in hiding if isinstance(context.graph.nodes[each], EventJoiner)]:
            return _around_joiner(context, name, query, joiners[-1])
        return _unhidden(context, name, query, hiding) if hiding else seen, seen

    return context.once(("with and without", name, query.identity()), work)


def _unhidden(context: RuleContext, name: str, query: SpatialQuery, hiding: list[str]) -> list[Movement]:
    editor = GraphEditor(context.graph)
    editor.outputs = {OUTPUT: list(context.graph.upstream[name])}
    for each in hiding:
        editor.redirect(each, editor.upstream[each])
    with suppress(InputError):
        if editor.outputs[OUTPUT] == [ENTRY]:
            return moving(context, context.received(hiding[0]).batches, query)
        return moving(context, context.sent_along(editor.finished(), editor.outputs[OUTPUT]).batches, query)
    # The way down needs fields that a hiding node makes, so go by the tags of what that node received.
    batches = [
        each
        for each in context.received(hiding[0]).batches
        if {"TRACK_ID", "GEOMETRY"} <= each.definition.tags.keys()
    ]
    return moving(context, batches, SpatialQuery(query.operator, query.fences, "GEOMETRY"))


def _around_joiner(
    context: RuleContext, name: str, query: SpatialQuery, joiner: str
) -> tuple[list[Movement], list[Movement]]:
    """The side that brings the node its locations, and those of its events that join."""
    arrivals, rows = arrivals_at(context, joiner, context.graph.nodes[joiner]), context.received(joiner)
    seen = [shape for each in movements(context, name, query) for shape in each.locations.geometries[:100]]
    samples = {id(shape) for shape in seen if shape is not None}
    for batch in rows.batches:
        tags = batch.definition.tags
        if {"TRACK_ID", "GEOMETRY"} <= tags.keys() and samples.intersection(map(id, batch[tags["GEOMETRY"]])):
            assert arrivals is not None
            joins = np.flatnonzero(arrivals.partner >= 0)
            joined = np.isin(batch.cause, arrivals.positions[np.r_[joins, arrivals.partner[joins]]])
            tagged = SpatialQuery(query.operator, query.fences, "GEOMETRY")
            return moving(context, [batch], tagged), moving(context, [batch.take(joined)], tagged)
    return [], []
