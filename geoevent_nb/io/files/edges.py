"""Clocks at the edges between a feed's chunks and pieces, where a row's clock depends on rows that lie elsewhere.

A row with no time arrives with the one before it. The hour that comes twice is settled by the order of all its rows.
`order="file"` holds the clock at the latest time seen, and `every=` counts the rows before.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from ...model.clock import NEVER
from ...schema.casting import Caster
from ...schema.zones import RepeatedHours, which_pass


class PieceEdge(NamedTuple):
    """What a piece must know of the rest of its feed. At first it knows nothing."""

    rows: int = 0  # How many come before it.
    clock: int = NEVER  # For a first row that has no time.
    held_at: int = NEVER  # The latest clock before it.
    passes: Sequence[np.ndarray] = ()  # For each of its `RepeatedHours`, in turn.


@dataclass
class ClockSurvey:
    """Gives the chunks of one piece their clocks, as far as its `edge` allows, and notes what they were."""

    edge: PieceEdge = field(default_factory=PieceEdge)
    rows: int = 0
    first: int = NEVER  # These three are among the rows' own times.
    last: int = NEVER
    latest: int = NEVER
    start: int | None = None  # The clock that the first row was given.
    starts_timeless: bool = False
    hours: list[RepeatedHours] = field(default_factory=list)
    passes: list[np.ndarray] = field(default_factory=list)

    def settle(self, hours: RepeatedHours) -> np.ndarray:
        """`which_pass`, by the whole feed once that is known."""
        self.passes.append(self.edge.passes[len(self.hours)] if self.edge.passes else which_pass(hours))
        self.hours.append(hours)
        return self.passes[-1]

    def filled(self, clock: np.ndarray, caster: Caster, keeps_order: bool) -> np.ndarray | None:
        """The next chunk's clocks with no null among them, or None if it has no rows or nothing to go by."""
        if not len(clock):
            return None
        before = self.edge.clock if self.last == NEVER else self.last
        held_at, known = max(self.edge.held_at, self.latest), clock[clock != NEVER]
        if len(known):
            self.first = int(known[0]) if self.first == NEVER else self.first
            self.last, self.latest = int(known[-1]), max(self.latest, int(known.max()))
        filled = caster.fill_clock(clock, before) if len(known) or before != NEVER else None
        if keeps_order and filled is not None:
            filled = np.maximum(np.maximum.accumulate(filled), held_at)
        if self.start is None:
            self.start, self.starts_timeless = NEVER if filled is None else int(filled[0]), clock[0] == NEVER
        return filled


def true_edges(
    surveys: Sequence[ClockSurvey], *, keeps_order: bool, is_spaced: bool
) -> list[PieceEdge] | None:
    """The pieces' edges as the surveys show them, or None if every row has its right clock already."""
    first = next((survey.first for survey in surveys if survey.first != NEVER), NEVER)
    rows = accumulate((survey.rows for survey in surveys), initial=0)
    clocks = accumulate((survey.last for survey in surveys), _later, initial=first)
    held = accumulate((survey.latest for survey in surveys), max, initial=NEVER)
    edges = list(map(PieceEdge, rows, clocks, held, _true_passes(surveys)))

    def is_right(survey: ClockSurvey, edge: PieceEdge) -> bool:
        start = edge.clock if survey.starts_timeless else survey.first
        return (
            survey.start in (None, max(start, edge.held_at) if keeps_order else start)
            and (not is_spaced or survey.edge.rows == edge.rows)
            and all(map(np.array_equal, survey.passes, edge.passes))
        )

    return None if all(map(is_right, surveys, edges)) else edges


def _later(earlier: int, later: int) -> int:
    return earlier if later == NEVER else later


def _true_passes(surveys: Sequence[ClockSurvey]) -> list[list[np.ndarray]]:
    alike: dict[tuple[str, str], list[RepeatedHours]] = {}
    for hours in chain.from_iterable(survey.hours for survey in surveys):
        alike.setdefault((hours.column, hours.zone), []).append(hours)
    shares = {}
    for key, parts in alike.items():
        cuts = np.cumsum([len(part.wall) for part in parts[:-1]], dtype=np.intp)
        shares[key] = iter(np.split(which_pass(RepeatedHours.joined(parts)), cuts))
    return [[next(shares[hours.column, hours.zone]) for hours in survey.hours] for survey in surveys]
