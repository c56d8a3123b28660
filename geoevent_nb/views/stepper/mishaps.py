"""A mishap in the strip and in Why: its own moment, and the events that it touched."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...runners.mishaps.words import (
    blows_to,
    capitalised,
    deeds_of,
    forgetting,
    what_befell,
    what_was_forgotten,
)
from ...runners.stepping.occasions import MISHAP, Occasion
from ...runners.stepping.playback import Playback
from ...runners.timeline import Blow, Timeline
from ..words import Data
from .key_traces import KeyTrace
from .keys import StripKeys
from .moments import Moment

# For the feed's cell: at the mishap's own moment, where an event is missed, and where it comes.
_WORDS = {
    "Restart": ("restart", "lost", ""),
    "Stall": ("stall", "held up", "comes late"),
    "LateBatch": ("late batch", "delayed", "comes late"),
    "Late": ("", "delayed", "comes late"),
    "Repeats": ("", "", "comes again"),
    "NoGeometry": ("", "see next", "no geometry"),
    "NoFences": ("fences gone", "", "no fences"),
}


def mishap_word(blow: Blow) -> str:
    return _WORDS[blow.kind][0]


def places_in_both_days(days: Sequence[Timeline], recorded: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """The positions of a comparison's rows, from their recorded ones and their moments."""
    timeline = days[0]
    places = pd.Series(np.arange(len(timeline)), [timeline.recorded, timeline.clock])
    own = places[~places.index.duplicated()].reindex(pd.MultiIndex.from_arrays([recorded, clock]))
    is_poll = np.isin(clock, [end.at for day in days for end in day.poll_ends])
    near = np.where(
        is_poll, timeline.clock.searchsorted(clock, "right") - 1, timeline.clock.searchsorted(clock)
    )
    return np.where(own.isna(), near.clip(0, len(timeline) - 1), own.fillna(0)).astype(np.int64)


class MishapWords:
    """For one side. On a day with no mishap it says only which events are the other day's."""

    def __init__(self, playback: Playback, keys: StripKeys) -> None:
        self._playback, self._timeline, self._keys = playback, playback.timeline, keys

    def mark(self, occasion: Occasion, is_own: bool, cells: dict[str, Data], feed: str) -> None:
        """Put it in a column's cells. `feed` is the row of the column's feed."""
        timeline = self._timeline
        for blow in self._beginning(occasion):
            cells[feed] = {"mark": "mishap", "words": mishap_word(blow)}
            for name in self._emptied(blow):
                cells.setdefault(f"node {name}", {}).update(mark="mishap", words="emptied")
        if not is_own or timeline.recorded is None:
            return
        is_present = timeline.is_present(occasion.played)
        if not is_present:
            cells[feed] = {}
        for blow in self._touching(occasion.played):
            if words := _WORDS[blow.kind][1 + is_present]:
                cells[feed] |= {"mark": "mishap", "words": words}

    def outcome(self, occasion: Occasion, is_own: bool) -> tuple[str, str] | None:
        """Why's mark and title, where the service itself has no part."""
        for blow in self._beginning(occasion):
            return "mishap", capitalised(blow.title)
        if occasion.kind == MISHAP:
            return "note", "Nothing happens on an ordinary day"
        if not is_own or self._timeline.is_present(occasion.played):
            return None
        if self._timeline.blows:
            return "mishap", "The recorded event does not come now"
        return "note", "On an ordinary day nothing comes now"

    def sentences(self, moment: Moment, part: KeyTrace) -> list[str]:
        occasion, key = moment
        if not self._timeline.blows:
            return []
        if not part.is_own:
            return [f"It {deeds_of(blow, self._emptied(blow))}." for blow in self._beginning(occasion)]
        reached = dict.fromkeys(visit.node for visit in part.visits if visit.event is not None)
        earlier = self._keys.played(key, occasion.played)
        return [
            *what_befell(self._timeline, occasion.played),
            *what_was_forgotten(self._playback, earlier, occasion.clock, reached),
        ]

    def _emptied(self, blow: Blow) -> list[str]:
        graph = self._playback.graph
        return forgetting(graph, graph.nodes) if blow.kind == "Restart" else []

    def _beginning(self, occasion: Occasion) -> list[Blow]:
        blows = self._timeline.blows if occasion.kind == MISHAP else ()
        return [each for each in blows if each.span and each.span[0] == occasion.clock]

    def _touching(self, position: int) -> list[Blow]:
        timeline = self._timeline
        blows = blows_to(timeline, recorded := int(timeline.recorded_at(position)))
        return [
            each
            for each in blows
            if each.kind != "Repeats" or timeline.arrivals_of(recorded)[:1] != [position]
        ]
