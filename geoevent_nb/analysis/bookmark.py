"""Bookmark: what the Stepper needs to show a finding or a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

ORIGIN = "origin"


class Bookmark(NamedTuple):
    """Where the Stepper opens."""

    service: Any  # One, or a dict of them to show side by side.
    feeds: Any  # As `replay` takes them after the service, or their Timeline.
    positions: Sequence[int]  # The input positions worth a look, sorted.
    node: str | None  # The node to show first.
    spot: tuple[int, int, str | None] | None = (
        None  # A row to open on and follow: its position, clock and track.
    )
    findings: Sequence[Any] | None = None  # All the judge's on the service, where they are known already.
    mishaps: Sequence[Any] = ()  # What befalls each service but the first.


class Bookmarked:
    """A result that the Stepper can open."""

    def bookmark(self) -> Bookmark:
        raise NotImplementedError


class RowsOrigin:
    """Kept in a frame's `attrs`, which pandas hands on to each row, so that the Stepper can open one."""

    def bookmark(self, rows: pd.DataFrame | pd.Series) -> Bookmark | None:
        raise NotImplementedError

    def __deepcopy__(self, memo: object) -> RowsOrigin:
        return self


def bookmark_of(result: Any) -> Bookmark | None:
    """That of a finding, a list of findings, a comparison or rows of `stress`. A bookmark is its own."""
    if isinstance(result, pd.DataFrame | pd.Series) and isinstance(result.attrs.get(ORIGIN), RowsOrigin):
        return result.attrs[ORIGIN].bookmark(result)
    if isinstance(result, Bookmark):
        return result
    return result.bookmark() if isinstance(result, Bookmarked) else None
