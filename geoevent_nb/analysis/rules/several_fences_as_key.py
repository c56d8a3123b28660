"""A GeoTagger's field names several fences, as in "A,B", and is then looked up or compared as if it were one name."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...expressions.conditions import leaves, sql_of
from ...expressions.operands import locate
from ...expressions.tree import Call, Literal, Name, walk
from ...model.batch import Batch
from ...model.columns import to_python
from ...model.errors import counted
from ...model.keys import encode
from ...processors.field_splitter import FieldSplitter
from ...processors.geotagger import GeoTagger
from ...processors.shared.enrichment import NO_MATCH
from ...service.graph import Graph, Link
from ...service.node import Node
from ...service.settings import with_settings
from ..context import Fault, RuleContext
from ..dependence import origins
from ..fixes import GraphEditor
from ..harm import Terms
from ..positions import united


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    for field, wanted in _uses(node):
        places = (locate(field, each) for each in context.definitions(*context.graph.upstream[name]))
        own = next((place[0] for place in places if place), field)
        for writer, _ in origins(context.graph, name, own):
            tagger = None if writer is None else context.graph.nodes[writer]
            if not isinstance(tagger, GeoTagger) or tagger.settings["format"].strip().casefold() == "group":
                continue
            context.require_events(name)
            found = [_several(batch, own, tagger, wanted) for batch in context.received(name).batches]
            positions = united(positions for positions, _ in found)
            if wanted is None and not node.traits.expects:  # The table may have a row for the pair.
                positions = np.intersect1d(positions, context.journal.positions(name, NO_MATCH))
            if not len(positions):
                continue
            example = next(tag for _, tag in found if tag is not None)
            use = (
                "uses it as a key, and no row has that key" if wanted is None else "compares it with one name"
            )
            return Fault(
                f"{writer!r} names several fences in {field!r} on {counted(len(positions), 'event')}, such as "
                f"{example!r}. This node {use}.",
                'Tag with format="list" and add a FieldSplitter, which sends an event for each fence.',
                positions,
                _split(context.graph, str(writer), name),
                Terms(),
            )
    return None


def _uses(node: Node) -> Iterator[tuple[str, set[str] | None]]:
    """The fields that it looks up, with None, and those that it compares for equality, with the texts."""
    traits = node.traits
    if not traits.opaque and traits.key is not None:
        for field in [traits.key] if isinstance(traits.key, str) else traits.key.values():
            yield field, None
    trees = (
        sql.tree for condition in traits.conditions for leaf in leaves(condition) if (sql := sql_of(leaf))
    )
    for part in (part for tree in trees for part in walk(tree)):
        if isinstance(part, Call) and part.function in ("=", "in"):
            texts = {each.value for each in part.arguments if isinstance(each, Literal)}
            yield from ((each.text, texts) for each in part.arguments if isinstance(each, Name) and texts)


def _several(batch: Batch, field: str, tagger: Node, wanted: set[str] | None) -> tuple[np.ndarray, object]:
    """The positions of the tags that name several fences, one of them `wanted`, and the first such tag."""
    if field not in batch.definition.fields:
        return batch.cause[:0], None
    # A fence's own name may hold a comma.
    names = {
        each
        for index in tagger.traits.queries[0].indexes()
        for each in (index.full_names if tagger.settings["include_category"] else index.names)
    }
    codes, _ = encode(batch[field])
    rows = np.flatnonzero(codes >= 0)
    tags = to_python(batch.values(field, rows[np.unique(codes[rows], return_index=True)[1]]))

    def is_missed(tag: object) -> bool:
        text = ",".join(tag) if isinstance(tag, list) else str(tag)
        if text in names or "," not in text:
            return False
        return wanted is None or (text not in wanted and any(f",{each}," in f",{text}," for each in wanted))

    missed = np.array([*map(is_missed, tags), False], bool)
    return batch.cause[missed[codes]], tags[missed.argmax()] if missed.any() else None


def _split(graph: Graph, tagger: str, name: str) -> Graph:
    """A tagger that also feeds other branches stays as it is for them."""
    editor, node = GraphEditor(graph), graph.nodes[tagger]
    onward = {name, *graph.ancestors(name)}
    is_shared = any(
        edge.source.node == tagger and (edge.is_output or edge.target not in onward) for edge in graph.edges
    )
    listing = with_settings(node, format="list", **({"name": None} if is_shared else {}))
    splitter = editor.add(
        FieldSplitter(node.settings["field"]), [editor.add(listing, graph.upstream[tagger])]
    )
    for user in onward:
        editor.upstream[user] = [splitter if link == Link(tagger) else link for link in graph.upstream[user]]
    return editor.finished()
