"""What the processors that keep state for each track have in common."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypeAlias

import pandas as pd

from ...model.fields import TEXT
from ...model.state import KeyedTable, OrderedTable

TrackKey: TypeAlias = tuple[str, str]  # A definition's name and a track's key.


def track_cache(
    table: KeyedTable[TrackKey, Any] | OrderedTable[TrackKey, Any],
    tracks: Collection[str | None] | None = None,
) -> tuple[pd.DataFrame, list[Any]]:
    """A cache's first columns, `definition` and `track_id`, sorted, and the stored values: of these tracks, or all."""
    rows = sorted(
        (row for row in table.items() if tracks is None or row[0][1] in tracks), key=lambda row: row[0]
    )
    columns = {
        column: pd.array([key[at] for key, _ in rows], dtype=TEXT)
        for at, column in enumerate(("definition", "track_id"))
    }
    return pd.DataFrame(columns), [value for _, value in rows]
