"""How often each track ordinarily reports, which tells a true silence from the wait for its next report."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..runners.rows import Rows, previous_rows

_MISSED_REPORTS = 3  # A wait of up to this many usual ones is ordinary.
_FEWEST_WAITS = 3


class Rhythm:
    """The waits between the events that reached a node. Each array has an entry for each event."""

    def __init__(self, rows: Rows) -> None:
        self._codes, self.previous = rows.tracks.codes, previous_rows(rows.tracks)
        self.waited = np.where(self.previous >= 0, rows.clock - rows.clock[self.previous], 0)

    def usual(self, rows: np.ndarray, share: float = 0.5) -> np.ndarray:
        """For each of these events, the wait that this share of its track's do not pass.

        A track with too few waits goes by all tracks'. With too few of those it is 0, as nothing is known to be usual.
        """
        is_wait = self.waited > 0
        if is_wait.sum() < _FEWEST_WAITS - 1 or not len(rows):
            return np.zeros(len(rows))
        is_own = is_wait & np.isin(self._codes, self._codes[rows], kind="table")
        waits = pd.Series(self.waited[is_own]).groupby(self._codes[is_own])
        own = waits.quantile(share, interpolation="lower")[waits.size() >= _FEWEST_WAITS]
        of_all = np.quantile(self.waited[is_wait], share, method="lower")
        return own.reindex(self._codes[rows]).fillna(of_all).to_numpy(float)

    def is_ordinary(self, rows: np.ndarray) -> np.ndarray:
        """Whether the wait before each of these events is part of its track's ordinary reporting."""
        return self.waited[rows] <= _MISSED_REPORTS * self.usual(rows, 0.75)
