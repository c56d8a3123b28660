"""How the columns for one role are chosen. Names propose, the data decides, and where it cannot we ask."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cache

from ..model.errors import listed
from .reading import AmbiguousReading, Chosen, Columns
from .sample import Motion, Sample

_MOST_CANDIDATES = 12


class Role(ABC):
    """The location, the time or the track id. `ranks` has each candidate, and how well its name fits."""

    name: str
    none: str  # The options that leave the role empty.
    merit: str  # Why a candidate is better than the one in the braces.

    def __init__(self, sample: Sample, ranks: Mapping[Columns, float]) -> None:
        self.sample = sample
        best = sorted(filter(ranks.get, ranks), key=ranks.__getitem__, reverse=True)[:_MOST_CANDIDATES]
        self.ranks = {each: ranks[each] for each in best} or {(): 0}
        self.motion = cache(self._measure)

    def choose(self) -> Chosen:
        """The one candidate that fits. If several do, `AmbiguousReading` gives the option for each."""
        finalists, reason = self.finalists()
        doubts = self._doubts(finalists[0]) if not self.sample.by_name else {}
        if len(finalists) == 1 and not doubts:
            return Chosen(finalists[0], reason)
        rivals = list(dict.fromkeys([*list(doubts)[:4], *finalists[:6]]))
        tie = f"{listed(' + '.join(each) for each in rivals)} fit equally as the {self.name}."
        raise AmbiguousReading(f"{next(filter(None, doubts.values()), tie)} Pass {self.options(rivals)}.")

    def options(self, candidates: list[Columns]) -> str:
        return f"{' or '.join(map(self.option, filter(None, candidates)))}, or {self.none} for none"

    def finalists(self) -> tuple[list[Columns], str]:
        """The candidates with the best name, unless the data shows better ones, and the reason."""
        leaders = self._best(self.ranks)
        first, rank = leaders[0], max(self.ranks.values())
        better = {} if self.sample.by_name else self._better_than(first)
        if better := {
            each: better[each] for each in better if all(self._beats(each, tie) for tie in leaders[1:])
        }:
            beaten = repr(" + ".join(first)) if first else "all the rows as one"
            return self._best(better) + [first] * self._is_sure(first), self.merit.format(beaten)
        if self.ranks[first] < rank:
            return leaders, "of the columns that agree, it says most"
        return leaders, "by its name" if rank > 1 else "by its values" if first else "no column shows one"

    def _best(self, ranks: Mapping[Columns, float]) -> list[Columns]:
        """Of those that no other beats, the ones of the highest rank. Copies count as one."""
        top = [each for each, rank in ranks.items() if rank == max(ranks.values())]
        among = top if self.sample.by_name else ranks
        if len(among) > 1:
            top = list(dict.fromkeys(self._best_copy(each, among) for each in top))
        if len(top) == 1 or self.sample.by_name:
            return top
        return [each for each in top if not any(self._beats(other, each) for other in top)] or top

    def _better_than(self, leader: Columns) -> dict[Columns, float]:
        return {
            each: rank for each, rank in self.ranks.items() if each != leader and self._beats(each, leader)
        }

    def _beats(self, one: Columns, other: Columns) -> bool:
        return self.motion(one).beats(self.motion(other))

    @abstractmethod
    def _measure(self, candidate: Columns) -> Motion:
        """What it makes of the rows, with the likeliest columns in the other roles."""

    @abstractmethod
    def _best_copy(self, candidate: Columns, among: Collection[Columns]) -> Columns:
        """Of those that hold the same as the candidate, the one to read."""

    @abstractmethod
    def _is_sure(self, leader: Columns) -> bool:
        """Whether its name is so plain that we ask, even though another beats it."""

    @abstractmethod
    def _doubts(self, leader: Columns) -> dict[Columns, str]:
        """Other readings that the movement can neither prove nor rule out. Each may have a sentence to say why."""

    @abstractmethod
    def option(self, candidate: Columns) -> str:
        """What a user passes to choose it."""
