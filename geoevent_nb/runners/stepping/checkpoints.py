"""Checkpoints: saved states to go back to, in bounded memory."""

from __future__ import annotations

from collections import OrderedDict

from ...service.engine import Engine

_MOST_SPREAD = 64
_MOST_RECENT = 16
_MOST_CACHE_ROWS = 2_000_000  # For each of the two kinds, over all the states kept.


class Checkpoints:
    """Some spread evenly over the feed, for seeks, and some near where the user has been, for steps back."""

    def __init__(self, start: Engine) -> None:
        self._start = start
        self._spread: dict[int, Engine] = {}
        self._recent: OrderedDict[int, Engine] = OrderedDict()

    def before(self, position: int) -> tuple[int, Engine]:
        """The latest state at or before a position. Fork it before use."""
        saved = {0: self._start, **self._spread, **self._recent}
        nearest = max(at for at in saved if at <= position)
        if nearest in self._recent:
            self._recent.move_to_end(nearest)
        return nearest, saved[nearest]

    def keep_spread(self, position: int, engine: Engine) -> None:
        self._spread[position] = engine.fork()
        while len(self._spread) > 1 and (len(self._spread) > _MOST_SPREAD or _too_large(self._spread)):
            # The one whose loss leaves the smallest gap.
            marks = [0, *sorted(self._spread)]
            del self._spread[
                min(zip(marks, marks[1:], marks[2:], strict=False), key=lambda three: three[2] - three[0])[1]
            ]

    def keep_recent(self, position: int, engine: Engine) -> None:
        self._recent[position] = engine.fork()
        while len(self._recent) > 1 and (len(self._recent) > _MOST_RECENT or _too_large(self._recent)):
            self._recent.popitem(last=False)


def _too_large(saved: dict[int, Engine]) -> bool:
    return (
        sum(node.size() for engine in saved.values() for node in engine.graph.nodes.values())
        > _MOST_CACHE_ROWS
    )
