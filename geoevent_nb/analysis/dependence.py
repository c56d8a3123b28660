"""Whether two nodes can change places, and where a field comes from, by what nodes read, write and remove."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..expressions.reads import DEFINITION_NAME
from ..model.definition import STANDARD_TAGS, Definition
from ..schema.names import GENERIC_ID, track_rank
from ..service.graph import Graph
from ..service.node import Node
from ..service.traits import ANY
from .wiring import is_joiner, is_mapper


def changed_by(node: Node) -> tuple[str, ...]:
    traits = node.traits
    return (*traits.writes, *traits.removes, *([DEFINITION_NAME] if node.output_name else []))


def independent(one: Node, other: Node, definitions: Sequence[Definition] = ()) -> bool:
    """Whether each does the same to an event before the other as after it. Both may rename the definition."""
    ours, theirs = changed_by(one), changed_by(other)
    return not (
        overlap(ours, other.traits.reads, definitions)
        or overlap(theirs, one.traits.reads, definitions)
        or overlap(set(ours) - {DEFINITION_NAME}, theirs, definitions)
    )


def overlap(changed: Iterable[str], read: Iterable[str], definitions: Sequence[Definition] = ()) -> bool:
    """Whether any of these fields and tags may be one of those. With no definitions, tags go by a field's name."""
    ours, theirs = _resolved(changed, definitions), _resolved(read, definitions)
    if ours and theirs and ANY in ours | theirs:
        return True
    return any(
        _holds(one, other) or _holds(other, one) or (not definitions and _may_be_tagged(one, other))
        for one in ours
        for other in theirs
    )


def _resolved(names: Iterable[str], definitions: Sequence[Definition]) -> set[str]:
    given = set(names)
    tags = given | {name.partition(".")[0] for name in given}
    return given | {field for each in definitions for tag, field in each.tags.items() if tag in tags}


def _holds(field: str, path: str) -> bool:
    """`stops` holds `stops[0].name`."""
    return f"{path}.".casefold().replace("[", ".").startswith(f"{field}.".casefold())


def _may_be_tagged(*pair: str) -> bool:
    for tag, field in (pair, pair[::-1]):
        if field not in STANDARD_TAGS and (
            (tag == "TRACK_ID" and track_rank(field) >= GENERIC_ID)
            or (tag == "GEOMETRY" and field.casefold() in ("geom", "shape"))
        ):
            return True
    return False


def origins(graph: Graph, name: str, field: str) -> list[tuple[str | None, str]]:
    """The nodes that gave a field its value on the way to this one, each with its name for it. None is the feed.

    A node whose fields cannot be known is taken to leave it alone.
    """
    found, ways = [], [(link.node, field) for link in graph.upstream[name]]
    for above, its_name in ways:
        source = None if above is None else _copied_from(graph.nodes[above], its_name)
        if above is None or source is None:
            found.append((above, its_name))
        else:
            ways += [way for link in graph.upstream[above] if (way := (link.node, source)) not in ways]
    return found


def _copied_from(node: Node, field: str) -> str | None:
    traits = node.traits
    if is_mapper(node):
        source: str | None = (node.settings["mapping"] or {}).get(field, field)
        return source
    if is_joiner(node):
        return next(
            (field[len(side) + 1 :] for side in traits.expects if field.startswith(f"{side}_")), field
        )
    made = [*traits.writes, *([traits.episodes.field] if traits.episodes else [])]
    return None if field.casefold() in map(str.casefold, made) else field
