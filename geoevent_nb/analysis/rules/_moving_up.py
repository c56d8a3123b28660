"""The fix for a starved enter or exit: ask the question above whatever hides events."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import and_

from ...expressions.conditions import Condition, conjuncts, describe, fields_read, sql_of, where
from ...expressions.spatial import any_query
from ...model.columns import to_python
from ...model.definition import Definition
from ...model.errors import InputError
from ...processors.field_mapper import FieldMapper
from ...processors.filter import Filter
from ...processors.geotagger import GeoTagger
from ...processors.incident_detector.processor import IncidentDetector
from ...service.graph import Graph, Link
from ...service.node import Node
from ...service.traits import enters_and_exits, with_settings
from ..context import RuleContext
from ..dependence import independent
from ..fixes import GraphEditor, users_of


def moved_above(context: RuleContext, name: str, hiding: Sequence[str]) -> Graph | None:
    graph = context.graph
    node, path = graph.nodes[name], _path(graph, hiding[0], name)
    if path is None or node.traits.replaces or node.traits.ports:
        return None
    definitions = context.definitions(*graph.upstream[path[0]], *map(Link, path))
    if not all(_can_pass(context, other, node, definitions) for other in path):
        return None

    # A node that also feeds another branch stays there, and so does all above it.
    shared = max((at for at, each in enumerate(path) if len(users_of(graph, each)) > 1), default=-1)
    between = [graph.nodes[each] for each in path]
    between = [with_settings(other, name=None) if at <= shared else other for at, other in enumerate(between)]
    row, last, below = [node, *between], name, []
    if isinstance(node, GeoTagger):
        between = [_following(other, node) for other in between]
        row, below = [node, *between], _down_to_filter_on_tag(graph, name)
        # The filter on the tag must come before any throttle, which would else spend its turns on other events.
        if len(below) == 1 and not any(map(_needs_every_event, between)):
            row, last = [node, graph.nodes[below[0]], *between], below[0]
        elif below and (thinners := _able_to_follow(context, [*path, name, *below], between, definitions)):
            others = [each for each in row if each not in thinners]
            row, last = [*others, *(graph.nodes[each] for each in below), *thinners], below[-1]
    editor, links = GraphEditor(graph), list(graph.upstream[path[0]])
    for each in _keeping_the_last_name(row, [graph.nodes[each] for each in below]):
        links = [editor.add(each, links)]
    editor.redirect(last, links)
    return editor.finished()


def _path(graph: Graph, top: str, name: str) -> list[str] | None:
    """The nodes from `top` down to just above `name`, if they are in one line."""
    path: list[str] = []
    while name != top:
        (above, port), *others = graph.upstream[name]
        if others or above is None or port is not None:
            return None
        path.insert(0, name := above)
    return path


def _can_pass(context: RuleContext, name: str, mover: Node, definitions: Sequence[Definition]) -> bool:
    other = context.graph.nodes[name]
    traits, tags_only = other.traits, set(mover.traits.reads) <= {"GEOMETRY", "TRACK_ID"}
    # Tags follow their fields, and `_following` keeps the new one.
    if isinstance(mover, GeoTagger) and tags_only:
        if isinstance(other, FieldMapper) and not other.settings["tags"]:
            return True
        if isinstance(other, IncidentDetector):
            return str(other.settings["geometry_type"]).casefold() == "point" and not mover.output_name
    if traits.opaque:
        return tags_only and not mover.traits.hides and _only_hid(context, name)
    if mover.traits.hides and _needs_every_event(other) and not traits.hides:
        return False
    return not traits.replaces and not traits.polled and independent(mover, other, definitions)


def _is_thinner(node: Node) -> bool:
    return node.traits.thins and not node.traits.replaces


def _needs_every_event(node: Node) -> bool:
    traits = node.traits
    return bool(enters_and_exits(node)) or (
        traits.stateful and not traits.caches_only and not _is_thinner(node)
    )


def _only_hid(context: RuleContext, name: str) -> bool:
    """Whether the replay shows a user's processor to send on every field that it got, and the same track and place."""
    if not context.reached(name):
        return False
    received, sent = context.received(name).batches, context.journal.sent[name].batches
    if len(received) != 1:
        return False
    (given,) = received
    tags = given.definition.tags
    for batch in sent:
        source = given.take(given.cause.searchsorted(batch.cause).clip(max=len(given) - 1))
        if (
            not given.definition.fields.keys() <= batch.definition.fields.keys()
            or batch.definition.tags != tags
        ):
            return False
        kept = (tags[tag] for tag in tags.keys() & {"GEOMETRY", "TRACK_ID"})
        if any(to_python(source[field]) != to_python(batch[field]) for field in kept):
            return False
    return True


def _keeping_the_last_name(nodes: list[Node], below: list[Node]) -> list[Node]:
    """The first was the last but for those `below`. If another renames the definition too, the two swap names."""
    naming = [
        at
        for at, node in enumerate(nodes)
        if node.output_name and "definition" in node.settings and node not in below
    ]
    if len(naming) > 1 and naming[0] == 0:
        first, last = nodes[0], nodes[naming[-1]]
        nodes[0] = with_settings(first, definition=last.output_name)
        nodes[naming[-1]] = with_settings(last, definition=first.output_name)
    return nodes


def _down_to_filter_on_tag(graph: Graph, tagger: str) -> list[str]:
    """The nodes below a tagger, as far as a filter that reads its tag alone, if they are in one line."""
    line, tag = [tagger], {graph.nodes[tagger].settings["field"].casefold()}
    while True:
        user, *others = users_of(graph, line[-1])
        if others or user is None or graph.upstream[user] != (Link(line[-1]),):
            return []
        line.append(user)
        node = graph.nodes[user]
        if isinstance(node, Filter) and {each.casefold() for each in node.traits.reads} == tag:
            return line[1:]


def _able_to_follow(
    context: RuleContext, line: list[str], between: list[Node], definitions: Sequence[Definition]
) -> list[Node]:
    """The throttles among `between`, with which the line begins, if they can all go to its end."""
    thinners = {at: node for at, node in enumerate(between) if _is_thinner(node)}

    def can_follow(thinner: Node, name: str) -> bool:
        other = context.graph.nodes[name]
        if other.traits.opaque:
            return _only_hid(context, name)
        return not other.traits.replaces and independent(thinner, other, definitions)

    fits = all(can_follow(thinner, name) for at, thinner in thinners.items() for name in line[at + 1 :])
    return list(thinners.values()) if fits else []


def _following(other: Node, tagger: Node) -> Node:
    """The node as it must be below the tagger: a mapper or a detector keeps the tag, and a filter reads it."""
    field = tagger.settings["field"]
    if isinstance(other, FieldMapper) and other.settings["mapping"]:
        return with_settings(other, mapping={**other.settings["mapping"], field: field})
    if isinstance(other, IncidentDetector):
        return with_settings(other, keep_fields=True)
    parts = conjuncts(other.traits.conditions[0]) if isinstance(other, Filter) else ()
    if not any(_asks_the_same(part, tagger) for part in parts):
        return other
    condition = reduce(and_, [_is_set(field) if _asks_the_same(part, tagger) else part for part in parts])
    return with_settings(other, condition=describe(condition) if sql_of(condition) else condition)


def _asks_the_same(part: Condition, tagger: Node) -> bool:
    query = any_query(part)
    return query is not None and query.asks_the_same(tagger.traits.queries[0])


def _is_set(field: str) -> Condition:
    try:
        if fields_read(plain := where(f"{field} IS NOT NULL")) == (field,):
            return plain
    except InputError:  # The name is a keyword, or has a space.
        pass
    return where('"{}" IS NOT NULL'.format(field.replace('"', '""')))
