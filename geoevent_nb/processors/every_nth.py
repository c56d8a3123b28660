"""EveryNth: thins each track by count, which GeoEvent Server cannot do."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.definition import Definition
from ..model.event import Event
from ..model.keys import encode, group, key_of
from ..model.options import whole_number
from ..model.state import KeyedTable
from ..service.built_in import BuiltIn
from ..service.form import Sheet
from ..service.traits import NO_TRACK_ID, Memory, Outcome, Traits
from .shared.tracks import TrackKey, track_cache

SKIPPED = Outcome("dropped", "not its turn")


class EveryNth(BuiltIn):
    """Pass the 1st, (n+1)th, (2n+1)th, … event of each track. GeoEvent Server has no such processor.

    Parameters
    ----------
    n : int
        One event in this many passes.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    Each track has its own count.

    >>> import geoevent_nb as ge
    >>> third = ge.EveryNth(3)
    >>> [len(third.process({"track_id": track})) for track in "AAABA"]
    [1, 0, 0, 1, 1]
    """

    traits = Traits(
        reads=("TRACK_ID",),
        writes=(),
        hides=True,
        thins=True,
        stateful=True,
        needs_tags=("TRACK_ID",),
        knobs=("n",),
    )

    def __init__(self, n: int, *, name: str | None = None) -> None:
        self._n = whole_number(n, "n")

    def start(self) -> None:
        self.state: KeyedTable[TrackKey, int] = KeyedTable()

    def prepare(self, definition: Definition) -> str:
        return definition.tagged("TRACK_ID")

    def handle(self, event: Event) -> Iterator[Event]:
        track = key_of(event[self.plan(event.definition)])
        if track is None:
            self.count(NO_TRACK_ID, lambda: "dropped: it has no track id, so it has no turn")
            return
        key = (event.definition.name, track)
        before = self.state.get(key, 0)
        self.state[key] = before + 1
        if before % self._n == 0:
            self.say(
                lambda: f"passed: it is event {before + 1} of track {track}, and one in {self._n} passes",
                key=track,
            )
            yield event
        else:
            turn = before - before % self._n + self._n + 1
            self.count(
                SKIPPED,
                lambda: f"dropped: it is event {before + 1} of track {track}, and the next to pass is {turn}",
                key=track,
            )

    def handle_batch(self, batch: Batch) -> Batch:
        codes, tracks = encode(batch[self.plan(batch.definition)])
        keys = [(batch.definition.name, track) for track in tracks]
        before = np.array(self.state.get_many(keys, 0), np.int64)
        groups = group(codes, len(keys))
        passes = np.zeros(len(batch), bool)
        passes[groups.rows] = (groups.ranks() + np.repeat(before, groups.sizes)) % self._n == 0
        self.state.update(keys, (before + groups.sizes).tolist())
        self.count_rows(NO_TRACK_ID, batch, codes < 0)
        self.count_rows(SKIPPED, batch, ~passes & (codes >= 0))
        return batch.take(passes)

    def cache_frame(self) -> pd.DataFrame:
        cache, seen = track_cache(self.state)
        return cache.assign(seen=np.array(seen, np.int64))

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if seen := self.state.get((definition, key)):
            yield Memory(f"{(seen - 1) % self._n + 1} of {self._n} seen")

    def sheet(self) -> Sheet:
        advice = "The server cannot thin by count. The Event Volume Controller thins by time."
        return Sheet(None, {"n": str(self._n)}, (advice,))

    def caption(self) -> str:
        return f"1 in {self._n}"
