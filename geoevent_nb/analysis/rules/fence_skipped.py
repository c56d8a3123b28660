"""A track crosses a fence between two events, so it neither enters nor exits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...geofences.query import SpatialQuery
from ...service.node import Node
from ..fault import Fault
from ..feed_faults import faulty_positions
from ..harm import Harm
from ..movements import movements
from ..positions import united
from ..steps_across import steps_across
from ..trial import Trial
from .starved import is_starved


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    return skips(trial, name, node.traits.enters_and_exits)


def skips(trial: Trial, name: str, queries: Sequence[SpatialQuery]) -> Fault | None:
    if not queries:
        return None
    trial.require_events(name)
    if trial.graph.nodes[name].traits.enters_and_exits and is_starved(trial, name):
        return None  # Until that is fixed, what the tracks did is beside the point.
    found: list[tuple[np.ndarray, str]] = []
    for reports, fences in movements(trial, name, queries):
        steps, crossed = trial.once(
            ("skips", reports, *fences.indexes()), partial(steps_across, reports, fences)
        )
        if not len(steps):
            continue
        # A step to a wild report, or from one device to another, was never made.
        is_false = trial.mask(faulty_positions(trial, "wild", "shared id", "disowned"))
        made = np.flatnonzero(~is_false[reports.positions[steps]] & ~is_false[reports.positions[steps - 1]])
        if len(made):
            first = int(made[reports.positions[steps[made]].argmin()])
            example = (
                f"the first is track {reports.names[reports.track[steps[first]]]} over {crossed[first][1]!r}"
            )
            found.append((reports.positions[steps[made]], example))
    if not found:
        return None
    harm = Harm.at(
        trial.feed, united(each for each, _ in found), "step", "[passes|pass] through a fence unseen"
    )
    return Fault(
        "The straight line between two reports crosses a fence that holds neither of them.",
        harm,
        "If such visits matter, have tracks report more often, or make the fence wider.",
        min(found, key=lambda each: each[0].min())[1],
        culprits=[],
        is_shared=True,
    )
