"""Which running Live a new start takes the place of, so that a cell run twice leaves one."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Hashable
from typing import NamedTuple


class CallSite(NamedTuple):
    line: tuple[str, int] | None
    cell: str | None  # A notebook cell's id, which outlasts edits.
    execution: int | None

    @classmethod
    def here(cls) -> CallSite:
        frame = inspect.currentframe()
        while frame is not None and frame.f_globals.get("__name__", "").startswith("geoevent_nb."):
            frame = frame.f_back
        line = None if frame is None else (frame.f_code.co_filename, frame.f_lineno)
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        request = getattr(shell, "parent_header", None) or {}
        return cls(line, request.get("metadata", {}).get("cellId"), getattr(shell, "execution_count", None))


class Identity(NamedTuple):
    call_site: CallSite
    description: str
    resources: frozenset[Hashable]

    def replaces(self, other: Identity) -> bool:
        ours, theirs = self.call_site, other.call_site
        if self.resources & other.resources:
            return True
        if ours.cell is not None:
            return ours.cell == theirs.cell and ours.execution != theirs.execution
        return ours.line == theirs.line and self.description == other.description
