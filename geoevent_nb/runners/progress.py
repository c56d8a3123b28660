"""The progress bar of a long replay."""

from __future__ import annotations

import threading
from typing import Any

from ..service.graph import Graph

_ROWS_AT_ONCE_BY_RULE = 20_000


def progress_bar(total: int | None, *, unit: str = " events") -> Any:
    """A tqdm bar that shows after two seconds, and then goes. Another thread gets none, since its cell has ended."""
    from tqdm.auto import tqdm  # In a notebook this loads ipywidgets.

    unseen = {} if threading.current_thread() is threading.main_thread() else {"disable": True}
    return tqdm(total=total, desc="Replaying", unit=unit, unit_scale=True, delay=2, leave=False, **unseen)


def rows_at_once(graph: Graph, most: int) -> int:
    """Fewer where a node has no batch path, which keeps the bar moving."""
    is_fast = all(node.is_vectorised for node in graph.nodes.values())
    return most if is_fast else min(most, _ROWS_AT_ONCE_BY_RULE)
