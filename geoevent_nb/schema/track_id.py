"""Which column says whose event it is. Names propose it, and the tracks that it makes must be plausible."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..model.errors import listed, warn
from .cells import first_values
from .names import (
    GENERIC_ID,
    MOVERS_ID,
    SURE_ID,
    is_headerless,
    loose_rank,
    names_a_group,
    plain_rank,
    squeezed,
    track_rank,
    words,
)
from .reading import AmbiguousReading, Chosen
from .sample import Sample, TrackMotion, motion

_LOOK_FOR_REPEATS = 200_000
_NO_IDS = ("0", "0.0", "-1", "unknown")
_MOVES = "its tracks move plausibly"


class Finalists(NamedTuple):
    """The columns that fit, the best first. More than one is a question for the user."""

    names: list[str]
    reason: str
    warning: str = ""

    def chosen(self) -> Chosen:
        if len(self.names) > 1:
            options = " or ".join(f"track_id={name!r}" for name in self.names[:5])
            raise AmbiguousReading(
                f"{listed(self.names, 5)} fit equally as the track id, and make different tracks. "
                f"Pass {options}, or track_id=False for none."
            )
        if self.warning:
            warn(self.warning)
        return Chosen(tuple(self.names), self.reason)


class TrackSearch:
    """`taken` are the columns that have other roles, the location's first. In a `snapshot`, ids need not repeat."""

    def __init__(
        self,
        sample: Sample,
        times: np.ndarray | None,
        points: np.ndarray | None,
        taken: list[str],
        *,
        snapshot: bool,
    ) -> None:
        self._sample, self._snapshot = sample, snapshot or sample.by_name
        self._motion = cache(lambda name: motion(sample.tracks(name), times, points))
        self._is_placed = points is not None
        # A Columbus logger's TAG is the kind of point.
        self._taken = [*taken, "TAG"] if "LATITUDE N/S" in sample.table else taken
        ranks = {
            name: rank
            for name in sample.table
            if (rank := plain_rank(name) or loose_rank(name) / 4) and self._can_be_id(name)
        }
        self._ranks = {name: rank for name, rank in ranks.items() if sample.count(name)} or ranks
        self._counters = [
            name for name, rank in self._ranks.items() if rank <= GENERIC_ID and self._counts(name)
        ]

    def finalists(self) -> Finalists:
        leaders = self._by_name()
        if self._sample.by_name:
            return Finalists(leaders, "by its name" if leaders else "no name is an id's")
        if not leaders:
            return self._by_values()
        fitting = self._unbeaten(leaders)
        if len(fitting) == 1 and (rivals := self._against(fitting[0])):
            return rivals
        reason = "by its name" if fitting == leaders else f"by its name, and {_MOVES}"
        return Finalists(fitting, reason, self._doubt(fitting[0]))

    def _by_name(self) -> list[str]:
        ranks = {name: rank for name, rank in self._ranks.items() if name not in self._counters}
        top = max(ranks.values(), default=0)
        leaders = [name for name, rank in ranks.items() if rank == top]
        if GENERIC_ID < top < SURE_ID and not self._sample.by_name:
            # An `id` that repeats is no row number. If it groups the rows differently, either may be meant.
            leaders += [name for name, rank in ranks.items() if rank == GENERIC_ID and self._repeats(name)]
        return leaders if self._sample.by_name else self._distinct(leaders)

    def _others(self, besides: str | None = None) -> list[str]:
        """All the columns that could be the id, those with an id's name first."""
        names = dict.fromkeys(
            [*sorted(self._ranks, key=self._ranks.__getitem__, reverse=True), *self._sample.labels]
        )
        return [name for name in names if name not in (besides, *self._taken, *self._counters)]

    def _against(self, leader: str) -> Finalists | None:
        """What fits, where the column with the best name does not."""
        own, is_weak = self._motion(leader), self._ranks[leader] <= GENERIC_ID
        if is_weak and self._never_repeats(leader):
            return self._against_row_ids(leader)
        is_constant = self._sample.count(leader) == 1
        if own.is_wild and (
            better := [name for name in self._others(leader) if self._displaces(name, leader)]
        ):
            names = self._best(better) + ([] if is_constant or self._ranks[leader] <= 1 else [leader])
            return Finalists(names, f"{_MOVES}, and those of {leader!r} jump about")
        if not is_constant and self._ranks[leader] > 1:
            return None
        varied = [name for name in self._others(leader) if self._sample.count(name) > 1]
        able = [name for name in varied if self._parts_leaps(name, leader)]
        if is_constant and not able:
            # A fleet's id, or a 0 in place of one, is no sign that there is only one track.
            is_shared = names_a_group(leader) or str(first_values(self._sample[leader], 1)[0]) in _NO_IDS
            able = [name for name in varied if is_shared and self._could_serve(name) and self._is_calm(name)]
            if (
                not able and self._ranks[leader] < MOVERS_ID
            ):  # Nor is a gateway's, beside names that alternate.
                able = [name for name in varied if track_rank(name) >= 2 and self._alternates(name)]
        return Finalists([*self._best(able), leader], "") if able else None

    def _parts_leaps(self, name: str, leader: str | None) -> bool:
        """Whether its movers follow one another under the leader. A glitch's flag makes a track of one report."""
        tracks = self._sample.tracks(name)
        return self._motion(name).avoids_leaps_of(self._motion(leader)) and bool(
            np.quantile(np.bincount(tracks[tracks >= 0]), 0.1, method="lower") > 2
        )

    def _displaces(self, name: str, leader: str) -> bool:
        new, old = self._motion(name), self._motion(leader)
        if self._snapshot and not new.steps:
            return name in self._ranks and old.clashes >= 0.25 and old.tracks == 1
        # A state or a zone also parts the places of one mover. It takes more to believe a column with no id's name.
        is_proven = name in self._ranks or (
            (new.step > 0 or old.clashes > 0 or new.steps >= 8) and (old.tracks == 1 or new.steps >= 8)
        )
        return is_proven and new.steps * 3 >= old.steps and new.beats(old)

    def _against_row_ids(self, leader: str) -> Finalists | None:
        """The leader is new in every row. That suits unrelated events, but not reports that follow one another."""
        counts = {name: self._sample.count(name) for name in self._others(leader)}
        again = [name for name, count in counts.items() if 0 < count * 3 <= self._sample.length * 2]
        rivals = list(filter(self._is_calm, again))
        varied = [name for name in rivals if self._sample.count(name) > 1]
        is_key = bool({"uuid", "guid"} & set(words(leader))) or len(str(self._sample[leader].iloc[0])) >= 24
        shown = [name for name in varied if is_key or self._motion(name).steps > 1]
        movers = [name for name in varied if loose_rank(name) == GENERIC_ID]
        if proven := [name for name in shown if self._motion(name).beats(self._motion(None))] or movers:
            return Finalists(self._best(proven), f"it repeats, and {leader!r} is new in every row")
        likely = [
            name
            for name in varied or rivals
            if is_key
            or (name in varied and self._motion(name).straightness > 0.8 and self._motion(name).steps >= 10)
            or (name in varied and name in self._ranks and self._sample.length >= 10)
        ]
        return Finalists([*self._best(likely), leader], "") if likely else None

    def _by_values(self) -> Finalists:
        names, whole = self._others(), self._motion(None)
        proven = [name for name in names if self._motion(name).beats(whole)]
        if proven := proven or [name for name in names if self._parts_leaps(name, None)]:
            return Finalists(self._best(proven), f"{_MOVES}, and all the rows as one track do not")
        if self._is_placed and whole.repeats >= 0.4 and whole.steps >= 5 and not whole.clashes:  # A convoy.
            once_each = [name for name in names if not self._motion(name).repeats and self._repeats(name)]
            if once_each:
                return Finalists(self._best(once_each), "each of its tracks reports once at a time")
        if is_headerless(self._sample.table):
            return self._by_place(names)
        closer = [name for name in names if self._motion(name).has_shorter_steps(whole)]
        closer = [name for name in closer if self._repeats(name) or self._sample.length < 20]
        names = closer + [name for name in names if name not in closer and self._could_serve(name)]
        if self._counters:
            warning = (
                f"{self._counters[0]!r} looks like a row number, so the feed has no track id. "
                f"Pass track_id={self._counters[0]!r} if it is one, another column's name, or track_id=False."
            )
            return Finalists([], f"{self._counters[0]!r} only numbers the rows", warning)
        warning = (
            f"The feed has no track id, though {listed(names, 5)} could be one. "
            f"Pass track_id={next(iter(names), '')!r}, or track_id=False for none."
        )
        return Finalists([], "neither a name nor the movement shows one", warning if names else "")

    def _by_place(self, names: list[str]) -> Finalists:
        """With no header, the id is the first label that varies. What follows the location is a speed or a state."""
        order = list(self._sample.table)
        names = [name for name in names if self._sample.length < 20 or not self._counts(name)]
        last = order.index(self._taken[0]) if self._is_placed else len(order)
        early = [name for name in names if name == names[0] or order.index(name) < last]
        varied = [name for name in early if self._sample.count(name) > 1 or self._sample.length < 2]
        if not varied:
            warning = (
                f"There is no header, and {next(iter(names), '')!r} never changes, so the feed has no track id. "
                f"If that names its one track, pass track_id={next(iter(names), '')!r}; if not, track_id=False."
            )
            return Finalists([], "no label varies", warning if names else "")
        name = next((name for name in varied if self._motion(name).steps), varied[0])
        warning = (
            f"There is no header, so {name!r}, which starts with {str(first_values(self._sample[name], 1)[0])!r}, "
            "is taken as the track id. To be sure, pass track_id=, or name the fields with columns=."
        )
        return Finalists([name], "it is the first label that varies", warning)

    def _doubt(self, chosen: str) -> str:
        """A name such as `id` ranks above one such as vehicleno, but the user should know of the other."""
        if self._ranks[chosen] > GENERIC_ID:
            return ""
        others = [name for name in self._ranks if name != chosen and loose_rank(name) == GENERIC_ID]
        if not others and squeezed(chosen) == "name" and self._never_repeats(chosen):  # Point 1, Point 2
            others = [name for name in self._others(chosen) if self._could_serve(name)]
        others = [
            name for name in others if name not in self._counters and not self._group_alike(name, chosen)
        ]
        return (
            f"{chosen!r} is taken as the track id, though {listed(others, 5)} could be it. "
            f"Pass track_id={others[0]!r}, or track_id={chosen!r} to keep it."
            if others
            else ""
        )

    def _best(self, names: list[str]) -> list[str]:
        """Those that account for the locations with about the least travel. A new track costs a jump."""
        jump = np.nan_to_num(self._motion(None).step)
        placed = self._motion(None).steps + 1

        def travel(motion: TrackMotion) -> float:
            return motion.path + jump * (placed - motion.steps)

        costs = {name: travel(self._motion(name)) for name in self._unbeaten(names)}
        close = [name for name, cost in costs.items() if cost <= 1.5 * min(costs.values())]
        close = self._distinct(sorted(close, key=lambda name: (-self._ranks.get(name, 0), costs[name])))
        return close[:1] if self._ranks.get(close[0], 0) > GENERIC_ID else close

    def _unbeaten(self, names: list[str]) -> list[str]:
        if len(names) < 2:
            return names

        def is_beaten(own: TrackMotion) -> bool:
            return any(each.steps * 3 >= own.steps and each.beats(own) for each in map(self._motion, names))

        return [name for name in names if not is_beaten(self._motion(name))] or names

    def _distinct(self, names: list[str]) -> list[str]:
        """Without those that make the same tracks as an earlier one."""
        kept: list[str] = []
        for name in names:
            kept += [] if any(self._group_alike(name, other) for other in kept) else [name]
        return kept

    def _group_alike(self, one: str, other: str) -> bool:
        first, second = self._sample.tracks(one), self._sample.tracks(other)
        both = (first >= 0) & (second >= 0)
        counts = {len(np.unique(codes[both])) for codes in (first, second, first * len(first) + second)}
        # In one row, any two columns do.
        return len(counts) == 1 and (both.sum() > 1 or self._sample[one].equals(self._sample[other]))

    def _is_calm(self, name: str) -> bool:
        own = self._motion(name)
        return not own.is_wild or own.has_shorter_steps(self._motion(None))

    def _repeats(self, name: str) -> bool:
        return 0 < self._sample.count(name) * 2 <= self._sample.length

    def _alternates(self, name: str) -> bool:
        """Whether its values come by turns, as those of vehicles do that are out at the same time."""
        changes = int(np.count_nonzero(np.diff(self._sample.tracks(name))))
        return self._repeats(name) and changes >= self._sample.count(name) and self._is_calm(name)

    def _could_serve(self, name: str) -> bool:
        """Whether its labels come again, though seldom at one time. In a few rows or a snapshot, any text will do."""
        is_free = self._sample[name].dtype.kind == "O" and (self._snapshot or self._sample.length < 10)
        return (is_free or self._repeats(name)) and self._motion(name).repeats <= 0.4

    def _never_repeats(self, name: str) -> bool:
        if self._snapshot or not 3 <= self._sample.length == self._sample.count(name):
            return False
        return self._sample.is_whole or self._sample.table[name].head(_LOOK_FOR_REPEATS).is_unique

    def _counts(self, name: str) -> bool:
        """Whether it numbers the rows."""
        column = self._sample[name]
        if column.dtype.kind not in "iuf" or not self._never_repeats(name):
            return False
        is_ordered = column.is_monotonic_increasing or column.is_monotonic_decreasing
        return bool(is_ordered or len(column) >= 20 or column.max() - column.min() == len(column) - 1)

    def _can_be_id(self, name: str) -> bool:
        column = self._sample[name]
        if name in self._taken or column.dtype.kind in "Mmb":
            return False
        if column.dtype.kind != "O" and squeezed(name) == "track" and _is_heading(column):
            return False
        if column.dtype.kind == "f":
            return not np.any(np.nan_to_num(column.to_numpy(float, na_value=0), posinf=0.5, neginf=0.5) % 1)
        return not any(isinstance(value, list | dict) for value in first_values(column, 5))


def _is_heading(numbers: pd.Series) -> bool:
    """Tracks are numbered from 0 or 1 up, with no gaps. Headings are anything up to 360."""
    known = numbers.dropna()
    return numbers.dtype.kind == "f" or bool(len(known) and known.nunique() < known.max() <= 360)
