"""An experiment about a few tracks need replay only those, where one track's events cannot change another's results."""

from __future__ import annotations

import copy

import numpy as np

from ..service.graph import Link
from .dependence import overlap
from .harm import Harm, Part
from .trial import Trial
from .wiring import is_joiner

_FEWEST_EVENTS = 20_000  # Below this, a whole replay is as quick.


class Narrowed:
    """The service on just the tracks of some events. `trial` numbers their events from 0."""

    def __init__(self, whole: Trial, positions: np.ndarray) -> None:
        self.trial = self._whole = whole
        self._kept: np.ndarray | None = None
        if len(whole.timeline) < _FEWEST_EVENTS or not _keeps_tracks_apart(whole):
            return
        codes = whole.feed.tracks.codes
        is_wanted = np.zeros(len(whole.feed.tracks.names) + 1, bool)
        is_wanted[codes[positions]] = True
        kept = np.flatnonzero(is_wanted[codes])
        if 3 * len(kept) < len(codes):  # It takes two replays, where the whole feed takes one more.
            timeline = whole.timeline.rearranged(kept)
            timeline.recorded = None
            self.trial, self._kept = whole.of(whole.graph, timeline), kept

    def local(self, positions: np.ndarray) -> np.ndarray:
        """Positions of the whole feed, as `trial` numbers them."""
        return positions if self._kept is None else self._kept.searchsorted(positions)

    def in_whole(self, harm: Harm) -> Harm:
        """Harm that was measured in `trial`, at the positions of the whole feed."""
        kept, whole = self._kept, self._whole
        if kept is None:
            return harm

        def renumbered(part: Part) -> Part:
            rows = copy.copy(part.rows)
            rows.recorded = kept[rows.recorded]
            moved_past = whole.timeline.clock.searchsorted(rows.clock[rows.timers])
            rows.recorded[rows.timers] = moved_past.clip(max=len(whole.timeline) - 1)
            return part._replace(rows=rows)

        return Harm(map(renumbered, harm.parts), harm.terms, whole.feed).of_total(0)


def _keeps_tracks_apart(trial: Trial) -> bool:
    for name, node in trial.played_graph.nodes.items():
        traits = node.traits
        is_coupled = traits.couples_keys and not traits.caches_only
        renames_tracks = not traits.replaces and overlap(
            traits.writes, ["TRACK_ID"], trial.definitions(Link(name))
        )
        if is_coupled or renames_tracks or traits.opaque or traits.polled or is_joiner(node):
            return False
    return True
