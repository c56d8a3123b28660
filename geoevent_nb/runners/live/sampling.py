"""Holding a source's first records back for a moment, so that its feed is inferred from several."""

from __future__ import annotations

from collections.abc import Sequence

from ...io.sources.base import Source
from ...io.sources.decoder import rows_for_sample
from ...io.sources.stream import SAMPLE_ROWS
from ...model.clock import SECOND
from .inbox import Arrival

SAMPLE_WAIT = SECOND


class SampleWait:
    """While one source's sample is gathering, all arrivals wait, so that their order and their clocks stand."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._held: list[Arrival] = []

    @property
    def records(self) -> int:
        return sum(arrival.size for arrival in self._held)

    def __len__(self) -> int:
        return len(self._held)

    def release(self, arrivals: Sequence[Arrival], now: int, ended: Sequence[bool]) -> list[Arrival]:
        """All that has come, or nothing while a sample is gathering. `ended` says which sources have no more."""
        held = self._held = [*self._held, *arrivals]
        if any(self._is_gathering(number, now) for number, is_over in enumerate(ended) if not is_over):
            return []
        self._held = []
        return held

    def _is_gathering(self, number: int, now: int) -> bool:
        if self._sources[number].polls or not self._sources[number].decoder.needs_sample:
            return False
        own = [each for each in self._held if each.source == number]
        rows = [
            (each.clock, size) for each in own if (size := sum(map(rows_for_sample, each.delivery.records)))
        ]
        return bool(rows) and now < rows[0][0] + SAMPLE_WAIT and sum(size for _, size in rows) < SAMPLE_ROWS
