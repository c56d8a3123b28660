"""Targets: the kinds of moment that one can jump to, each with its count and its ticks on the time bar."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...runners.stepping.occasions import OccasionList
from ..words import Data
from .happenings import NULL, OUTPUT, SENT, HappeningKind
from .moments import MomentList
from .service_view import ServiceView

MOST_TICKS = 1000
_WORDS = {NULL: "null that is sent"}


class Target(NamedTuple):
    name: str  # As `Stepper.jump` calls it.
    place: str | None  # A node or an output. None is any.

    @property
    def id(self) -> str:
        return f"{self.name}\n{self.place or ''}"

    @classmethod
    def from_id(cls, text: str) -> Target:
        name, _, place = text.partition("\n")
        return cls(name, place or None)

    def covers(self, kind: HappeningKind) -> bool:
        return kind.name == self.name and self.place in (None, kind.place)

    def counted(self, service: ServiceView) -> list[OccasionList]:
        """What the engine counted of it."""
        return [each for kind, each in service.happenings.occasions.items() if self.covers(kind)]

    def found(self, service: ServiceView) -> list[MomentList]:
        """What the judge found of it. A finding goes by its code, with or without the hyphens."""
        return [
            moments
            for finding, moments in service.findings.all
            if (finding.code == self.name.replace(" ", "-") or (self.name == "fault" and finding.is_fault))
            and self.place in (None, finding.node)
        ]


def targets_of(service: ServiceView) -> dict[Target, bool]:
    """What is worth a jump, the most telling first, and whether each is a fault."""
    findings = {Target(each.code, each.node): each.is_fault for each, _ in service.findings.all}
    counted = [
        Target(*kind)
        for kind, occasions in service.happenings.occasions.items()
        if len(occasions) and kind.name != SENT and (kind.name != OUTPUT or len(service.playback.outputs) > 1)
    ]
    faults = {target: True for target, is_fault in findings.items() if is_fault}
    return faults | dict.fromkeys([Target(OUTPUT, None), *counted], False) | findings


def described(
    target: Target, lists: Iterable[OccasionList | MomentList], total: int, is_fault: bool = False
) -> Data:
    """For the list above the time bar. Ticks are event numbers, no more of them than the bar has room for."""
    played = np.concatenate([np.empty(0, np.int64), *(each.played for each in lists)])
    firsts = np.full(MOST_TICKS + 1, total + 1, np.int64)
    np.minimum.at(firsts, played * MOST_TICKS // max(total, 1), played)
    return {
        "id": target.id,
        "label": _WORDS.get(target.name, target.name).replace("-", " ").capitalize(),
        "place": target.place,
        "count": len(played),
        "isFault": is_fault,
        "ticks": firsts[firsts <= total].tolist(),
    }
