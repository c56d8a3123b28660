"""A node needs a tag that a joiner, a mapper or a reducer removed."""

from __future__ import annotations

from ...model.definition import STANDARD_TAGS
from ...processors.event_joiner.processor import EventJoiner
from ...processors.field_mapper import FieldMapper
from ...processors.field_reducer import FieldReducer
from ...service.graph import Graph, Link
from ...service.node import Node
from ...service.settings import with_settings
from ...service.traits import ANY
from ..context import Fault, RuleContext
from ..dependence import overlap
from ..fixes import GraphEditor


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    removers = removers_of(context, name)
    if not removers:
        above = [context.graph.nodes[other].traits for other in context.graph.ancestors(name)]
        if node.traits.needs_tags and any(
            each.opaque or (ANY in each.removes and context.timeline is None) for each in above
        ):
            context.require_events(name)
        return None
    losses = " and ".join(f"{remover!r} removes the {tag} tag" for tag, remover in removers.items())
    return Fault(
        f"{losses}, which this node needs.",
        "Keep the tagged field, or tag one again with a FieldMapper.",
        fixed=_restored(context, removers),
        culprits=list(removers.values()),
    )


def removers_of(context: RuleContext, name: str) -> dict[str, str]:
    """For each tag that a node needs and cannot get, the node that takes it away."""
    needed = context.graph.nodes[name].traits.needs_tags
    return {tag: each for tag in needed if (each := _remover(context, name, tag))}


def _remover(context: RuleContext, name: str, tag: str) -> str | None:
    """The node upstream that takes the tag away, if nothing that reaches this node has it."""
    graph = context.graph
    if context.timeline is None:
        lost: dict[str | None, str | None] = {None: None}
        for other in graph.ancestors(name):
            above = [lost[link.node] for link in graph.upstream[other]]
            lost[other] = _lost_after(other, graph.nodes[other], tag, above[0] if all(above) else None)
        found = [lost[link.node] for link in graph.upstream[name]]
        return found[0] if all(found) else None

    def has_tag(*links: Link) -> bool:
        return any(tag in definition.tags for definition in context.definitions(*links))

    # A user's processor may bring the tag back, which only the replay can tell.
    is_sure = (context.failure.startswith(f"{name}: ") and tag in context.failure) or not any(
        graph.nodes[each].traits.opaque for each in graph.ancestors(name)
    )
    if has_tag(*graph.upstream[name]) or not is_sure:
        return None
    losing = [
        other
        for other in graph.ancestors(name)
        if has_tag(*graph.upstream[other]) and context.definitions(Link(other)) and not has_tag(Link(other))
    ]
    return losing[-1] if losing else None


def _lost_after(name: str, node: Node, tag: str, lost_above: str | None) -> str | None:
    if tag in node.traits.removes:
        return name
    return None if overlap(node.traits.writes, [tag]) else lost_above


def _restored(context: RuleContext, removers: dict[str, str]) -> Graph | None:
    editor = GraphEditor(context.graph)
    for name in dict.fromkeys(removers.values()):
        node, tags = context.graph.nodes[name], [tag for tag in removers if removers[tag] == name]
        settings = node.settings
        fields = {tag: field for tag in tags if (field := _tagged_field(context, name, tag))}
        if len(fields) < len(tags):
            return None
        if isinstance(node, EventJoiner):
            # The joiner's users now hang on the mapper, which takes over its place.
            editor.upstream[name] = [editor.add(node, editor.upstream[name])]
            editor.nodes[name] = FieldMapper(tags=fields)
        elif isinstance(node, FieldMapper):
            mapping = dict(settings["mapping"] or {})
            targets = {source: target for target, source in mapping.items()}
            added = {field: field for field in fields.values() if mapping and field not in targets}
            retagged = {tag: targets.get(field, field) for tag, field in fields.items()}
            editor.nodes[name] = with_settings(
                node, mapping=added | mapping or None, tags={**(settings["tags"] or {}), **retagged}
            )
        elif isinstance(node, FieldReducer):
            kept = [each for each in node.traits.removes if each not in (*tags, *fields.values())]
            if kept:
                editor.nodes[name] = with_settings(node, remove=kept)
            else:
                editor.redirect(name, editor.upstream[name])
        else:
            return None
    return editor.finished()


def _tagged_field(context: RuleContext, name: str, tag: str) -> str | None:
    """The field that had the tag on its way into a node, as a joiner would call it if the node is one."""
    node = context.graph.nodes[name]
    tagged = {
        each.name: each.tags[tag]
        for each in context.definitions(*context.graph.upstream[name])
        if tag in each.tags
    }
    if not isinstance(node, EventJoiner):
        return next(iter(tagged.values()), tag if isinstance(node, FieldReducer) else None)
    sides, key = node.traits.expects, node.settings["first_field"]
    guess = f"{sides[0]}_{key}" if tag == "TRACK_ID" and key not in STANDARD_TAGS else None
    return next((f"{side}_{tagged[side]}" for side in sides if side in tagged), guess)
