"""One side of a joiner reports so much faster that most of its events are overwritten."""

from __future__ import annotations

import math

import numpy as np

from ...model.clock import SECOND
from ...model.errors import counted
from ...processors.event_volume_controller import EventVolumeController
from ...runners.rows import previous_rows, track_field
from ...runners.stepping.arrivals import Arrivals
from ...service.node import Node
from ..arrivals import arrivals_at, names_carried
from ..context import Fault, RuleContext
from ..fixes import inserted_on_sides

OVERWRITES_A_JOIN = 3


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    arrivals = arrivals_at(context, name, node)
    if arrivals is None or not arrivals.clears:  # Without clearing, every arrival joins.
        return None
    joins = int((arrivals.partner >= 0).sum())
    overwriting = arrivals.replaces & arrivals.meets[arrivals.keys.codes]
    fast = int(np.bincount(arrivals.sides[overwriting], minlength=2).argmax())
    overwriting &= arrivals.sides == fast
    if not joins or overwriting.sum() < OVERWRITES_A_JOIN * joins:
        return None

    quick, slow = arrivals.names[fast], arrivals.names[1 - fast]
    message = (
        f"{quick!r} events are overwritten {overwriting.sum() / joins:.1f} times for each join "
        f"({overwriting.sum():,} in {counted(joins, 'join')}), because {slow!r} reports less often."
    )
    definitions = [each for each in context.definitions(*context.graph.upstream[name]) if each.name == quick]
    seconds = _usual_gap(arrivals, 1 - fast)
    positions = arrivals.positions[overwriting]
    if not seconds or any(track_field(each) != node.traits.key_field(each) for each in definitions):
        return Fault(message, "To join every one of them, set clear_after_join=False.", positions)
    return Fault(
        message,
        f"Throttle {quick!r} to one event in {seconds} s, or set clear_after_join=False to join every one.",
        positions,
        inserted_on_sides(
            context.graph, name, names_carried(context, name), {quick: EventVolumeController(seconds)}
        ),
    )


def _usual_gap(arrivals: Arrivals, side: int) -> int:
    """In whole seconds, as the server takes them. It is rounded down, so that the throttle loses no join."""
    previous = previous_rows(arrivals.keys.only(arrivals.sides == side))
    gaps = (arrivals.clock - arrivals.clock[previous])[previous >= 0]
    return math.floor(np.median(gaps) / SECOND) if len(gaps) else 0
