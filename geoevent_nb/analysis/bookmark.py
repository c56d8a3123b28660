"""Bookmark: what the Stepper needs to show a finding or a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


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


class Bookmarked:
    """A result that the Stepper can open."""

    def bookmark(self) -> Bookmark:
        raise NotImplementedError


def bookmark_of(result: Any) -> Bookmark | None:
    """That of a finding, a list of findings or a comparison. A bookmark is its own."""
    if isinstance(result, Bookmark):
        return result
    return result.bookmark() if isinstance(result, Bookmarked) else None
