"""Points are tested for inside, enter or exit against fences that are lines or points."""

from __future__ import annotations

import numpy as np
import shapely

from ...config.resources import MissingFences
from ...expressions.conditions import Condition, with_fences
from ...expressions.operands import locate
from ...geofences.query import SpatialQuery
from ...model.batch import Batch
from ...model.errors import counted, listed
from ...processors.filter import Filter
from ...service.node import Node
from ...service.settings import with_settings
from ..context import Fault, RuleContext, Unchecked
from ..fixes import replaced, with_conditions
from ..harm import Terms

BUFFER = "25m"
_OPERATORS = ("inside", "enter", "exit", "within")


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    for query in node.traits.queries:
        if query.operator.name in _OPERATORS and isinstance(query.fences, MissingFences):
            raise Unchecked("Its geofences were not given.")
        if not (thin := _without_an_inside(query)):
            continue
        if context.reached(name) and not any(
            _has_points(each, query) for each in context.received(name).batches
        ):
            continue
        count = len({each for index in query.indexes() for each in index.full_names})
        which = counted(len(thin), "fence") if len(thin) == count else f"{len(thin):,} of {count:,} fences"
        return Fault(
            f"{which} ({listed(thin, 3)}) {'is a line or a point' if len(thin) == 1 else 'are lines or points'}, "
            "with no inside. A fix would have to fall exactly on one to be inside it, enter it or leave it.",
            f"Buffer them. The fix uses {BUFFER.replace('m', ' m')}: adjust that to the width of the road or the site, "
            f"and to the error of the positions.{'' if len(thin) == count else ' It widens the polygons too.'}",
            fixed=replaced(
                context.graph, {other: _buffered(each, query) for other, each in context.graph.nodes.items()}
            ),
            terms=Terms(),
            is_shared=True,
        )
    return None


def _without_an_inside(query: SpatialQuery) -> list[str]:
    if query.operator.name not in _OPERATORS:
        return []
    return list(dict.fromkeys(name for index in query.indexes() for name in index.without_an_inside()))


def _has_points(batch: Batch, query: SpatialQuery) -> bool:
    place = locate(query.geometry, batch.definition)
    return place is not None and bool(
        (shapely.get_dimensions(np.asarray(batch[place[0]], dtype=object)) == 0).any()
    )


def _buffered(node: Node, like: SpatialQuery) -> Node:
    """Every node that asks this of the same fences is fixed at once, so that they still agree."""

    def is_alike(query: SpatialQuery) -> bool:
        return query.operator.name in _OPERATORS and like.on(query.fences).asks_the_same(like)

    def buffered(leaf: Condition) -> Condition:
        is_asked = any(map(is_alike, Filter(leaf).traits.queries))
        return with_fences(leaf, lambda fences: fences.buffer(BUFFER)) if is_asked else leaf

    traits = node.traits
    if not any(map(is_alike, traits.queries)):
        return node
    if traits.conditions:
        return with_conditions(node, buffered)
    return with_settings(node, fences=traits.queries[0].fences.buffer(BUFFER))
