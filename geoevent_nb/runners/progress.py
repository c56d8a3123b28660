"""The progress bar of a long replay."""

from __future__ import annotations

import threading
import time
from typing import Any

from ..service.graph import Graph

_ROWS_AT_ONCE_BY_RULE = 20_000
_SECONDS_UNSEEN = 2


class ProgressBar:
    """Shows once the work has taken two seconds, and goes when it is closed."""

    def __init__(self, total: int | None, unit: str = "events") -> None:
        self._total, self._unit, self._done = total, unit, 0
        self._bar: Any = None
        self._began = time.monotonic()
        self._can_show = threading.current_thread() is threading.main_thread()  # Another's cell has ended.

    def advance(self, count: int = 1) -> None:
        if self._bar is None and self._can_show and time.monotonic() - self._began >= _SECONDS_UNSEEN:
            from tqdm.auto import tqdm  # Slow to load, and in a notebook it loads ipywidgets.

            shown = {"desc": "Replaying", "unit": f" {self._unit}", "leave": False}
            is_large = self._total is None or self._total >= 1000
            self._bar = tqdm(total=self._total, initial=self._done, unit_scale=is_large, **shown)
        self._done += count
        if self._bar is not None:
            self._bar.update(count)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def rows_at_once(graph: Graph, most: int) -> int:
    """Fewer where a node has no batch path, which keeps the bar moving."""
    is_fast = all(node.is_vectorised for node in graph.nodes.values())
    return most if is_fast else min(most, _ROWS_AT_ONCE_BY_RULE)
