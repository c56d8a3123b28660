"""Trying mishaps on a service, and remedies on the mishaps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ...model.errors import GeoEventError
from ...runners.mishaps.kinds import Mishap, befallen
from ...runners.stepping.playback import Playback
from ...runners.timeline import Timeline
from ...service.chain import graph_of
from ...service.service import rebuilt
from ..differences import across_days
from ..edits import edited
from ..words import and_then
from .real_harm import real_harm
from .remedies import Edits, candidates

_WORTH_IT = 0.75  # A remedy leaves no more than this share of the harm.


class Cost(NamedTuple):
    """What a service sends on a bad day, and how that differs from its ordinary day."""

    sent: int
    missing: int
    extra: int
    different: int

    @property
    def harm(self) -> int:
        return self.missing + self.extra + self.different


class Remedy(NamedTuple):
    service: Any
    words: str
    left: int  # The harm that the mishap still does to it.
    price: int


@dataclass(frozen=True)
class BadDay:
    """One row of what `stress` gives."""

    mishaps: Sequence[Mishap]
    cost: Cost | None  # None if the service fails.
    failure: str = ""
    remedy: Remedy | None = None

    @property
    def name(self) -> str:
        return " + ".join(map(repr, self.mishaps)) or "No mishap"

    @property
    def harm(self) -> float:
        return float("inf") if self.cost is None else self.cost.harm


class OrdinaryDay:
    """One service, replayed once as recorded. `tick` is called after each replay."""

    def __init__(self, service: Any, timeline: Timeline, tick: Callable[[], object]) -> None:
        self.service, self.timeline, self._tick = service, timeline, tick
        self.playback = Playback(service, timeline)
        self._edited: dict[str, tuple[OrdinaryDay, int] | None] = {}
        tick()

    @cached_property
    def sent(self) -> int:
        return sum(map(len, self.playback.outputs.values()))

    def worst_of(self, choices: Sequence[Sequence[Mishap]]) -> BadDay:
        """The one that does most harm, with a remedy if one is found."""
        days = ((mishaps, befallen(self.timeline, mishaps)) for mishaps in choices)
        tried = ((self.under(mishaps, timeline), timeline) for mishaps, timeline in days)
        day, timeline = max(tried, key=lambda each: each[0].harm)
        return replace(day, remedy=self._remedy(day, timeline)) if day.harm else day

    def under(self, mishaps: Sequence[Mishap], timeline: Timeline) -> BadDay:
        try:
            playback = Playback(self.service, timeline)
        except Exception as error:  # That a user's processor fails on a bad day is the answer.
            name = "" if isinstance(error, GeoEventError) else f"{type(error).__name__}: "
            return BadDay(mishaps, None, f"{name}{error}")
        finally:
            self._tick()
        counts = [
            (len(each.a), len(each.extra), len(each.missing), len(each.changed))
            for each in real_harm(playback, self.playback)
        ]
        return BadDay(mishaps, Cost(*map(sum, zip(*counts, strict=True))))

    def _remedy(self, day: BadDay, timeline: Timeline) -> Remedy | None:
        found = []
        for edits in candidates(graph_of(self.service), day.mishaps):
            words = and_then([edit.words for edit in edits])
            if words not in self._edited:
                self._edited[words] = self._after(edits)
            if (known := self._edited[words]) is None:
                continue
            other, price = known
            cost = other.under(day.mishaps, timeline).cost
            if cost is not None and cost.harm <= _WORTH_IT * day.harm:
                found.append(Remedy(other.service, words, cost.harm, price))
                if not cost.harm + price:
                    break
        return min(found, key=lambda each: each.left + each.price, default=None)

    def _after(self, edits: Edits) -> tuple[OrdinaryDay, int] | None:
        """The edited service and its price. None if it fails, or silences an output, which no mishap could harm."""
        try:
            other = OrdinaryDay(
                rebuilt(edited(graph_of(self.service), edits), self.service), self.timeline, self._tick
            )
        except Exception:  # A guard may need a tag that the feed lacks.
            return None
        outputs = across_days(self.playback, other.playback, with_settings=False)
        if any(len(each.a) and not len(each.b) for each in outputs):
            return None
        return other, sum(each.count for each in outputs)
