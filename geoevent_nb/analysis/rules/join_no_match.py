"""A joiner's two sides bring keys that never meet."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...model.errors import listed
from ...model.fields import STRING
from ...processors.field_calculator import FieldCalculator
from ...service.node import Node
from ..edits import AddOnSide, Edit
from ..fault import Fault
from ..harm import Harm
from ..joins import JoinSides, feed_names, sides_of
from ..trial import Trial

# Ways in which one key is spelled twice: in words, in Python, and in the calculator's language.
SLIPS: tuple[tuple[str, Callable[[str], str], str], ...] = (
    ("letter case or spaces", lambda key: key.strip().upper(), "toUpperCase(trim({}))"),
    ("leading zeros", lambda key: key.strip().lstrip("0"), "replaceFirst(trim({}), '^0+', '')"),
)


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if (sides := sides_of(trial, name, node)) is None:
        return None
    firsts, seconds = (
        [sides.keys.names[code] for code in np.flatnonzero((counts > 0) & ~sides.meets)]
        for counts in sides.counts
    )
    slip = next(
        (each for each in SLIPS if set(map(each[1], firsts)).intersection(map(each[1], seconds))), None
    )
    # A lookup feed that covers more keys than the other side uses is no fault.
    if slip is None and not all(2 * counts[~sides.meets].sum() >= counts.sum() for counts in sides.counts):
        return None
    lonely, joins = sides.positions[~sides.meets[sides.keys.codes]], len(trial.sent(name))
    return Fault(
        f"The two sides' keys differ in {slip[0]}." if slip else "The two sides bring different keys.",
        Harm.at(trial.feed, lonely, "event", "never [finds|find] a partner").of_total(len(sides.positions)),
        "Spell them alike above the joiner."
        if slip
        else "Check that the two join fields hold the same thing.",
        f"only {sides.names[0]!r} has {listed(firsts, 3)}, and only {sides.names[1]!r} has {listed(seconds, 3)}",
        candidates=[edits] if slip and (edits := _tidying(trial, name, sides, *slip[1:])) else [],
        is_better=lambda fixed: len(fixed.sent(name)) > joins,
    )


def _tidying(
    trial: Trial, name: str, sides: JoinSides, tidy: Callable[[str], str], expression: str
) -> list[Edit]:
    """A calculator for each side that has a key to tidy."""
    edits: dict[str, Edit] = {}
    for definition in trial.definitions(*trial.graph.upstream[name]):
        key = trial.graph.nodes[name].traits.key_field(definition)
        if key is None or definition.fields[key] != STRING or not key.replace(".", "_").isidentifier():
            continue
        own = (
            sides.keys.names[code]
            for code in np.flatnonzero(sides.counts[sides.names.index(definition.name)])
        )
        if any(tidy(each) != each for each in own):
            calculator = FieldCalculator(expression.format(key), key)
            edits[definition.name] = AddOnSide(calculator, name, definition.name, feed_names(trial))
    return list(edits.values())
