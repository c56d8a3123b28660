"""A joiner's two sides bring keys that never meet."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...model.errors import listed
from ...processors.field_mapper import FieldMapper
from ...runners.stepping.arrivals import Arrivals
from ...service.graph import Graph
from ...service.node import Node
from ..arrivals import arrivals_at, join_terms, names_carried
from ..context import Fault, RuleContext
from ..fixes import inserted_on_sides

# Ways in which one key is spelled twice: in words, in Python, and in the calculator's language.
_SLIPS: tuple[tuple[str, Callable[[str], str], str], ...] = (
    ("letter case or spaces", lambda key: key.strip().upper(), "toUpperCase(trim(valueOf({})))"),
    ("leading zeros", lambda key: key.strip().lstrip("0"), "replaceFirst(trim(valueOf({})), '^0+', '')"),
)


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    arrivals = arrivals_at(context, name, node)
    if arrivals is None:
        return None
    names, lonely = arrivals.keys.names, ~arrivals.meets[arrivals.keys.codes]
    firsts, seconds = (
        [names[code] for code in np.flatnonzero((counts > 0) & ~arrivals.meets)] for counts in arrivals.counts
    )
    message = (
        f"{lonely.sum():,} of {len(lonely):,} events have a key that the other side never brings. Only "
        f"{arrivals.names[0]!r} has {listed(firsts, 3)}, and only {arrivals.names[1]!r} has {listed(seconds, 3)}."
    )
    for words, tidy, expression in _SLIPS:
        if set(map(tidy, firsts)).intersection(map(tidy, seconds)):
            advice = f"Some differ only in {words}: spell them alike with a FieldMapper."
            return Fault(
                message,
                advice,
                arrivals.positions[lonely],
                _tidied(context, name, arrivals, expression),
                join_terms(arrivals),
            )
    # A lookup feed that covers more keys than the other side uses is no fault.
    if all(2 * counts[~arrivals.meets].sum() >= counts.sum() for counts in arrivals.counts):
        return Fault(
            message, "Check that the two join fields hold the same thing.", arrivals.positions[lonely]
        )
    return None


def _tidied(context: RuleContext, name: str, arrivals: Arrivals, expression: str) -> Graph | None:
    mappers: dict[str, Node] = {}
    for definition in context.definitions(*context.graph.upstream[name]):
        if definition.name in arrivals.names:
            key = str(context.graph.nodes[name].traits.key_field(definition))
            if not key.replace(".", "_").isidentifier():
                return None
            mapping = {field: field for field in definition.fields} | {key: expression.format(key)}
            tags = {tag: field for tag, field in definition.tags.items() if field == key}
            mappers[definition.name] = FieldMapper(mapping, tags=tags or None)
    return inserted_on_sides(context.graph, name, names_carried(context, name), mappers)
