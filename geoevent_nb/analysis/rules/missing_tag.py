"""A node needs a tag that a joiner, a mapper or a reducer removed."""

from __future__ import annotations

from ...model.definition import STANDARD_TAGS
from ...processors.field_mapper import FieldMapper
from ...service.graph import Link
from ...service.node import Node
from ...service.traits import ANY
from ..dependence import overlap
from ..edits import Add, Change, Edit, MapThrough, Place, Remove
from ..fault import Fault
from ..trial import Trial
from ..wiring import is_joiner, is_mapper


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    removers = removers_of(trial, name)
    if not removers:
        above = [trial.graph.nodes[other].traits for other in trial.graph.ancestors(name)]
        if node.traits.needs_tags and any(
            each.opaque or (ANY in each.removes and not trial.has_feed) for each in above
        ):
            trial.require_events(name)
        return None
    losses = " and ".join(f"{remover!r} removes the {tag} tag" for tag, remover in removers.items())
    return Fault(
        f"{losses}, which {name!r} needs.",
        decide="Keep the tagged field, or tag one again with a FieldMapper.",
        candidates=[edits] if (edits := _restoring(trial, removers)) else [],
        culprits=list(removers.values()),
    )


def removers_of(trial: Trial, name: str) -> dict[str, str]:
    """For each tag that a node needs and cannot get, the node that takes it away."""
    needed = trial.graph.nodes[name].traits.needs_tags
    return {tag: each for tag in needed if (each := _remover(trial, name, tag))}


def _remover(trial: Trial, name: str, tag: str) -> str | None:
    """The node upstream that takes the tag away, if nothing that reaches this node has it."""
    graph = trial.graph
    if not trial.has_feed:
        lost: dict[str | None, str | None] = {None: None}
        for other in graph.ancestors(name):
            above = [lost[link.node] for link in graph.upstream[other]]
            lost[other] = _lost_after(other, graph.nodes[other], tag, above[0] if all(above) else None)
        found = [lost[link.node] for link in graph.upstream[name]]
        return found[0] if all(found) else None

    def has_tag(*links: Link) -> bool:
        return any(tag in definition.tags for definition in trial.definitions(*links))

    # A user's processor may bring the tag back, which only the replay can tell.
    is_sure = (trial.failure.startswith(f"{name}: ") and tag in trial.failure) or not any(
        graph.nodes[each].traits.opaque for each in graph.ancestors(name)
    )
    if has_tag(*graph.upstream[name]) or not is_sure:
        return None
    losing = [
        other
        for other in graph.ancestors(name)
        if has_tag(*graph.upstream[other]) and trial.definitions(Link(other)) and not has_tag(Link(other))
    ]
    return losing[-1] if losing else None


def _lost_after(name: str, node: Node, tag: str, lost_above: str | None) -> str | None:
    if tag in node.traits.removes:
        return name
    return None if overlap(node.traits.writes, [tag]) else lost_above


def _restoring(trial: Trial, removers: dict[str, str]) -> list[Edit]:
    edits: list[Edit] = []
    for name in dict.fromkeys(removers.values()):
        tags = [tag for tag in removers if removers[tag] == name]
        fields = {tag: field for tag in tags if (field := _tagged_field(trial, name, tag))}
        if len(fields) < len(tags) or not (own := _keeping(name, trial.graph.nodes[name], fields)):
            return []
        edits += own
    return edits


def _keeping(name: str, node: Node, fields: dict[str, str]) -> list[Edit]:
    """The edits after which a node sends these tags on these fields."""
    if is_joiner(node):
        return [Add(FieldMapper(tags=fields), Place("below", name))]
    if is_mapper(node):
        mapping = node.settings["mapping"] or {}
        targets = {source: target for target, source in mapping.items()}
        added = [MapThrough(name, field) for field in fields.values() if mapping and field not in targets]
        retagged = {tag: targets.get(field, field) for tag, field in fields.items()}
        return [*added, Change(name, tags={**(node.settings["tags"] or {}), **retagged})]
    if "remove" in node.settings:
        kept = [each for each in node.traits.removes if each not in (*fields, *fields.values())]
        return [Change(name, remove=kept) if kept else Remove(name)]
    return []


def _tagged_field(trial: Trial, name: str, tag: str) -> str | None:
    """The field that had the tag on its way into a node, as a joiner would call it if the node is one."""
    node = trial.graph.nodes[name]
    tagged = {
        each.name: each.tags[tag]
        for each in trial.definitions(*trial.graph.upstream[name])
        if tag in each.tags
    }
    if not is_joiner(node):
        return next(iter(tagged.values()), tag if "remove" in node.settings else None)
    sides, key = node.traits.expects, node.settings["first_field"]
    guess = f"{sides[0]}_{key}" if tag == "TRACK_ID" and key not in STANDARD_TAGS else None
    return next((f"{side}_{tagged[side]}" for side in sides if side in tagged), guess)
