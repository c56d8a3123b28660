"""The rule of `geofences/enter_exit.py`, on columns, for fences that change from row to row."""

from __future__ import annotations

import numpy as np
from pyproj import CRS

from ...geometry.locations import Locations
from ...model.columns import objects
from ..enter_exit_batch import Moves, Steps
from ..index.matches import Matches
from ..relations import INSIDE, INTERSECTS
from .history import FencesByRow, Placed


def crossed_by_row(fences: FencesByRow, steps: Steps, entering: bool, first_event_triggers: bool) -> Matches:
    """`entered` or `exited`. Both of a row's locations are held against the fences as they are at that row."""
    assert steps.moves is not None
    now, known, answerable = fences.placed(steps.locations, steps.crs), steps.moves.known, steps.answerable()
    before = _previous(fences, now, steps.moves)
    if entering:
        crossed = without(fences.match(INSIDE, now), fences.match(INTERSECTS, before))
        return crossed.where(answerable & (known | first_event_triggers))
    was_inside = fences.match(INSIDE, before)
    if first_event_triggers:
        new = np.flatnonzero(answerable & ~known)
        everything = fences.in_force(new)
        was_inside = was_inside.replacing(new, everything.recoded(everything.codes[new]))
    return without(was_inside, fences.match(INTERSECTS, now)).where(answerable)


def without(matches: Matches, others: Matches) -> Matches:
    """Each row's fences, but for those that the row has in `others`."""
    both, codes = matches.adding(others)
    return both.minus(codes)


def _previous(fences: FencesByRow, now: Placed, moves: Moves) -> Placed:
    """Each row's previous location, or nowhere."""
    before, unknown = now.take(moves.previous), moves.previous < 0
    before.x[unknown], before.shapes[unknown], before.is_shape[unknown] = np.nan, None, False
    by_crs: dict[str | None, tuple[CRS | None, list[int]]] = {}
    for number, (_, crs, *_) in enumerate(moves.carried):
        by_crs.setdefault(None if crs is None else crs.srs, (crs, []))[1].append(number)
    for crs, numbers in by_crs.values():
        carried = fences.placed(Locations.of(objects([moves.carried[each][0] for each in numbers])), crs)
        for ours, theirs in zip(before, carried, strict=True):
            ours[moves.carried_rows[numbers]] = theirs
    return before
