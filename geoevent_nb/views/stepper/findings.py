"""A finding, as the data that the Stepper shows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..words import Data


class ShownFinding(NamedTuple):
    code: str
    node: str
    positions: Sequence[int]  # Sorted.
    frequency: str  # How often it happens in this feed, as a sentence or two.
    advice: str
    python: str | None = None  # The fixed service.
    is_fault: bool = True  # Else it is about cost, or about the feed, and gets no warning colour.

    @property
    def name(self) -> str:
        return f"{self.code} at {self.node}"

    @property
    def data(self) -> Data:
        # The time bar shows where they are.
        count = re.sub(r" The first is at position \d+\.", "", self.frequency)
        return {
            "id": self.name,
            "node": self.node,
            "count": count,
            "advice": self.advice,
            "python": self.python,
        }
