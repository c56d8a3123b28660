"""One side of a joiner reports so much faster that most of its events are overwritten."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...model.clock import SECOND
from ...model.errors import counted
from ...processors.event_joiner.processor import REPLACED
from ...processors.event_volume_controller import EventVolumeController
from ...runners.rows import previous_rows
from ...service.node import Node
from ..edits import AddOnSide
from ..fault import Candidate, Fault
from ..harm import Harm
from ..joins import JoinSides, feed_names, sides_of
from ..trial import Trial
from ..wiring import outputs_fed
from . import join_cache_too_small

OVERWRITES_A_JOIN = 3


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    sides = sides_of(trial, name, node)
    if sides is None or not node.settings["clear_after_join"]:  # Without clearing, every arrival joins.
        return None
    if join_cache_too_small.check(trial, name, node):  # Until that is fixed, the count of joins is too low.
        return None
    overwrites = trial.mask(trial.counted(name, REPLACED))[sides.positions] & sides.meets[sides.keys.codes]
    fast = int(np.bincount(sides.side[overwrites], minlength=2).argmax())
    positions, joins = sides.positions[overwrites & (sides.side == fast)], len(trial.sent(name))
    if not joins or len(positions) < OVERWRITES_A_JOIN * joins:
        return None
    outputs = outputs_fed(trial.played_graph, name)
    return Fault(
        f"That is {len(positions) / joins:.1f} for each of {counted(joins, 'join')}, because "
        f"{sides.names[1 - fast]!r} reports less often.",
        Harm.at(
            trial.feed, positions, f"{sides.names[fast]!r} event", "[overwrites|overwrite] the one before"
        ),
        "No throttle that was tried keeps every join, so leave it, or join every event with clear_after_join=False.",
        candidates=_throttles(trial, name, sides, fast),
        caveat="that loses no join",
        is_better=lambda fixed: (
            len(fixed.sent(name)) >= joins
            and all(len(fixed.output(each)) >= len(trial.output(each)) for each in outputs)
        ),
    )


def _throttles(trial: Trial, name: str, sides: JoinSides, fast: int) -> Iterator[Candidate]:
    """To the slow side's usual wait, and then to its shortest. The server takes whole seconds."""
    previous = previous_rows(sides.keys.only(sides.side != fast))
    waits = (sides.clock - sides.clock[previous])[previous >= 0]
    for seconds in (
        dict.fromkeys(int(each // SECOND) for each in np.quantile(waits, [0.5, 0])) if len(waits) else ()
    ):
        if seconds:
            yield [AddOnSide(EventVolumeController(seconds), name, sides.names[fast], feed_names(trial))]
