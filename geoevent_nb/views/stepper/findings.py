"""The judge's findings on one service, placed at the Stepper's moments. Nothing here decides what is a fault."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.finding import Finding, HarmedEvent
from ...runners.stepping.occasions import POLL_END
from ...service.chain import graph_of
from ...service.graph import Graph
from .moments import BLOCK, EVERY_STEP, FOLLOWED_STEP, Moment, MomentList, ServiceMoments

STAYS = "stays"  # The kind of harm that lasts from one poll to the next.


class PlacedFinding(NamedTuple):
    finding: Finding
    moments: MomentList  # One for each row of its harm.

    @property
    def name(self) -> str:
        return f"{self.finding.code} at {self.finding.node}"


class PlacedFindings:
    def __init__(self, findings: Sequence[Finding], moments: ServiceMoments) -> None:
        self._moments = moments
        self.all = [
            PlacedFinding(each, moments.locate(each.harm.positions, each.harm.clock, each.harm.tracks))
            for each in sorted(findings, key=lambda each: each.rank)
            if len(each.harm)
        ]
        self._played = {played for each in self.all for played in np.unique(each.moments.played).tolist()}
        self.faults = [each for each in self.all if each.finding.is_fault]

    @property
    def fixed_graphs(self) -> list[Graph]:
        return [graph_of(each.finding.fixed) for each in self.all if each.finding.fixed is not None]

    def named(self, name: str) -> Finding:
        return next(each.finding for each in self.all if each.name == name)

    def best_fix(self, moment: Moment) -> str | None:
        """The name of a finding that has a fix: one at this moment, or else the worst."""
        placed = [*(each for each, _ in self.at(moment)), *self.all]
        return next((each.name for each in placed if each.finding.fixed is not None), None)

    def at(self, moment: Moment) -> list[tuple[PlacedFinding, HarmedEvent]]:
        """Each row of harm at this moment, the worst finding's first."""
        return [
            (placed, harmed)
            for placed in (self.all if moment.occasion.played in self._played else ())
            for position in dict.fromkeys(
                placed.finding.harm.positions[placed.moments.rows_at(moment)].tolist()
            )
            for harmed in placed.finding.at(position)
            if self._moments.moment_of(harmed.position, harmed.clock, harmed.track) == moment
        ]

    def in_block(self, block: int) -> dict[Moment, int]:
        """The moments of timers and polls with harm. The service may have done nothing then: that can be the fault."""
        return {
            moment: FOLLOWED_STEP if moment.occasion.kind == POLL_END else EVERY_STEP
            for placed in self.all
            for moment in placed.moments.without_event(block * BLOCK, (block + 1) * BLOCK)
        }
