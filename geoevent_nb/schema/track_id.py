"""Which column says whose event it is. The tracks that it makes must be plausible."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from ..model.errors import listed, warn
from . import names
from .cells import first_values
from .names import GENERIC_ID
from .reading import Chosen, Columns
from .role import Role
from .sample import Array, Motion, Sample, motion

_LOOK_FOR_REPEATS = 200_000


class TrackRole(Role):
    """`taken` are the columns that have other roles, the location's first. In a snapshot, ids need not repeat."""

    name, none = "track id", "track_id=False"
    merit = "its tracks move plausibly, and those of {} jump about"

    def __init__(
        self, sample: Sample, times: Array, points: Array, taken: list[str], is_snapshot: bool
    ) -> None:
        self.sample, self._times, self._points = sample, times, points
        self._is_snapshot, self.motion = is_snapshot or sample.by_name, cache(self._measure)
        if "LATITUDE N/S" in sample.table:  # A Columbus logger's TAG is the kind of point.
            taken = [*taken, "TAG"]
        ranks: dict[Columns, float]
        ranks = {(name,): names.plain_rank(name) or names.loose_rank(name) / 4 for name in sample.table}
        ranks = {id: rank for id, rank in ranks.items() if rank and id[0] not in taken and self._fits(*id)}
        ranks = {id: rank for id, rank in ranks.items() if sample.count(id)} or ranks
        self._counters = [id for id, rank in ranks.items() if rank <= GENERIC_ID and self._counts(id)]
        others = (id for id in dict.fromkeys([*ranks, *sample.labels]) if id[0] not in taken)
        self._labels = [id for id in others if id not in self._counters]
        ranks = {id: rank for id, rank in ranks.items() if id not in self._counters}
        if GENERIC_ID < (top := max(ranks.values(), default=0)) < names.SURE_ID and not sample.by_name:
            # An `id` that repeats is no row number. If it groups the rows differently, either may be meant.
            ranks |= {id: top for id in ranks if ranks[id] == GENERIC_ID and sample.repeats(id)}
        super().__init__(sample, self._first_label(taken) if names.is_headerless(sample.table) else ranks)

    def _fits(self, name: str) -> bool:
        column = self.sample[name]
        if column.dtype.kind == "O":
            return not any(isinstance(value, list | dict) for value in first_values(column, 5))
        if column.dtype.kind not in "iuf" or (column.dropna() % 1 != 0).any():
            return False
        # Tracks are numbered from 0 or 1 up, with no gaps. A `track` that is anything up to 360 is a heading.
        is_heading = column.dtype.kind == "f" or (column.count() and column.nunique() < column.max() <= 360)
        return not (is_heading and names.squeezed(name) == "track")

    def _first_label(self, taken: list[str]) -> dict[Columns, float]:
        """With no header, it is the first that varies. What follows the location is a speed or a state."""
        sample, order = self.sample, list(self.sample.table)
        labels = [id for id in self._labels if sample.length < 20 or not self._counts(id)]
        last = len(order) if self._points is None else order.index(taken[0])
        early = [id for id in labels if id == labels[0] or order.index(id[0]) < last]
        varied = [id for id in early if sample.count(id) > 1 or sample.length < 2]
        return dict.fromkeys(sorted(varied, key=lambda id: not self.motion(id).steps)[:1], 0.5)

    def choose(self) -> Chosen:
        """With a warning that names the other columns that could serve, if the choice rests on little."""
        taken, is_bare = (chosen := super().choose()).columns, names.is_headerless(self.sample.table)
        if self.sample.by_name or self.ranks.get(taken, names.SURE_ID) > GENERIC_ID:
            return chosen
        others = self._movers()
        if not taken or (names.squeezed(taken[0]) == "name" and self._is_row_id(taken)):  # Point 1, Point 2
            others = sorted(filter(self._could_serve, self._labels), key=self._travel)
        others = (
            [id for id in others if not self._group_alike(id, taken)] if taken else others or self._counters
        )
        if others or (taken and is_bare):
            said = f"{listed(taken)} is taken as the track id" if taken else "The feed has no track id"
            but = f", though {listed([id[0] for id in others], 5)} could be it" if others else ""
            options = self.options([*others[:1], taken])
            warn(f"{said}{', since there is no header' * is_bare}{but}. To be sure, pass {options}.")
        return chosen

    def _measure(self, candidate: Columns) -> Motion:
        return motion(self.sample.tracks(candidate), self._times, self._points)

    def _better_than(self, leader: Columns) -> dict[Columns, float]:
        """Other columns, and pairs in which the leader is unique only within another, such as an operator."""
        rivals, count = [id for id in self._labels if id != leader], self.sample.count
        if self._is_row_id(leader):  # It says no more of tracks than no id does.
            # In a snapshot of a few rows, some column parts the rows of one moment by chance.
            shown = (
                id
                for id in rivals
                if self.motion(id).steps >= 5 or self.motion(id).has_shorter_steps(self.motion(()))
            )
            rivals = [id for id in shown if self._beats(id, ())] or self._movers(self.sample.repeats)
        else:
            groups = (id for id in rivals if count(leader) > 1 and self.sample.tracks(id).min() >= 0)
            pairs = [id + leader for id in groups if 1 < count(id) <= max(count(leader), 5)]
            is_open = self.motion(leader).is_wild or count(leader) == 1 or self.ranks[leader] <= 1
            rivals = [id for id in (rivals if is_open else []) + pairs if self._beats(id, leader)]
        rivals.sort(key=self._travel)
        close = [id for id in rivals if self._travel(id) <= 1.5 * self._travel(rivals[0])]
        close = [id for id in close if len(id) == 1] or close
        return {id: max(self.ranks.get(id, 0), GENERIC_ID) for id in close}

    def _beats(self, one: Columns, other: Columns) -> bool:
        """Also where the other joins movers by leaps. A state, a glitch's flag or a null can hide a leap too."""
        new, old, tracks = self.motion(one), self.motion(other), self.sample.tracks(one)
        if new.steps >= 3 * new.tracks and not new.is_wild and 0 < 10 * new.fastest < old.fastest:
            return bool(tracks.min() >= 0 and np.quantile(np.bincount(tracks), 0.1, method="lower") > 2)
        is_long, moves = new.steps >= 8, new.step > 0 or old.clashes > 0
        is_proven = (is_long and moves) if one[1:] else is_long or (moves and old.tracks == 1)
        if other:
            return (is_proven or one in self.ranks) and new.covers(old) and new.beats(old)
        is_convoy = (
            old.repeats >= 0.4 and old.steps >= 5 and old.step > 0 and not (old.clashes or new.repeats)
        )
        return new.beats(old) or (is_convoy and self.sample.repeats(one))

    def _travel(self, label: Columns) -> float:
        """How far its tracks go to account for all the locations. A new track costs a jump."""
        own, whole = self.motion(label), self.motion(())
        return own.path + np.nan_to_num(whole.step) * (whole.steps + 1 - own.steps)

    def _best_copy(self, candidate: Columns, among: Collection[Columns]) -> Columns:
        ranked = sorted(among, key=lambda id: -self.ranks.get(id, 0))
        return next(id for id in ranked if id == candidate or self._group_alike(id, candidate))

    def _is_sure(self, leader: Columns) -> bool:
        is_weak = self.sample.count(leader) == 1 or self.ranks[leader] <= 1
        return bool(leader) and not self._is_row_id(leader) and not (is_weak and self.motion(leader).is_wild)

    def _doubts(self, leader: Columns) -> dict[Columns, str]:
        """A pair needs a new column. A leader that tells no tracks apart leaves room for one that does."""
        if len(leader) > 1:
            return {leader: f"The ids in {leader[1]!r} look unique only within {leader[0]!r}."}
        if 0 < self.ranks.get(leader, 0) <= 1 and (
            wholes := [id for id in self._labels if self._joins(id, leader)]
        ):
            return dict.fromkeys(wholes, "")
        if not self.ranks.get(leader) or not (self._is_row_id(leader) or self.sample.count(leader) == 1):
            return {}
        (name,), value = leader, str(first_values(self.sample[leader[0]], 1)[0])
        is_key = self._is_row_id(leader) and (names.squeezed(name).endswith("uid") or len(value) >= 24)
        is_filler = is_key or names.names_a_group(name) or value in ("0", "0.0", "-1", "unknown")
        is_crowd = self.motion(leader).clashes > 0  # Then each row may be a mover of its own.
        labels = [
            id for id in self._labels if self._could_serve(id) or (is_crowd and not self.motion(id).steps)
        ]
        labels = [id for id in labels if id != leader]
        labels = [id for id in labels if self.sample.count(id) > 1] or labels * is_key
        calm = [id for id in labels if not self.motion(id).is_wild or self._beats(id, ())]
        return {id: "" for id in calm if is_filler or self._acts_as_id(id, leader)}

    def _joins(self, label: Columns, leader: Columns) -> bool:
        """Whether the leader's tracks follow one another within its own, with no leap, as a vehicle's trips do."""
        count, new, old = self.sample.count, self.motion(label), self.motion(leader)
        is_coarser = 1 < count(label) < count(leader) == count(label + leader)
        return (
            is_coarser and not new.is_wild and new.clashes <= old.clashes and new.fastest <= 3 * old.fastest
        )

    def _acts_as_id(self, label: Columns, leader: Columns) -> bool:
        """Whether it has an id's name or values, and its tracks are out at the same time."""
        own, whole, tracks = self.motion(label), self.motion(()), self.sample.tracks(label)
        if self._is_row_id(leader):
            return own.steps >= 5 and (label in self.ranks or (own.straightness > 0.8 and own.steps >= 10))
        if whole.repeats >= 0.4 and not own.repeats:  # Each reports once at a time.
            return own.steps > 0 or (label in self.ranks and whole.clashes > 0)
        tracks = tracks if self._times is None else tracks[np.argsort(self._times, kind="stable")]
        count, turns = self.sample.count(label), np.count_nonzero(np.diff(tracks))
        if self._points is not None or own.steps < 4:
            is_named = names.track_rank(label[0]) >= 2 and self.ranks[leader] < names.MOVERS_ID
            return is_named and self.sample.repeats(label) and bool(turns >= count)
        # With no location, a state stays a while, and a measure is a small number that comes in no fixed round.
        is_code = self.sample[label[0]].dtype.kind == "O" or self.sample[label[0]].min() >= 1000
        is_round = (tracks[count:] == tracks[:-count]).mean() > 0.8
        return bool(count * 3 <= len(tracks) <= turns * 3 and (is_code or is_round or label in self.ranks))

    def option(self, candidate: Columns) -> str:
        joined = " + '/' + ".join(f"feed[{name!r}].astype(str)" for name in candidate)
        then = f" and then call ge.as_feed(feed.assign(track={joined}), track_id='track')"
        return f"track_id={candidate[-1]!r}{then if len(candidate) > 1 else ''}"

    def _movers(self, fits: Callable[[Columns], bool] = bool) -> list[Columns]:
        """Those with a name such as vehicleno, which ranks below `id`."""
        return [id for id in self._labels if names.loose_rank(id[0]) == GENERIC_ID and fits(id)]

    def _group_alike(self, one: Columns, other: Columns) -> bool:
        both = self.sample.tracks(one + other) >= 0
        counts = {len(np.unique(self.sample.tracks(id)[both])) for id in (one, other, one + other)}
        # In one row, any two columns do.
        return len(counts) == 1 and (both.sum() > 1 or self.sample[one[0]].equals(self.sample[other[0]]))

    def _could_serve(self, label: Columns) -> bool:
        """Whether its values come again, though seldom at one time. In a few rows or a snapshot, any text will do."""
        is_free = self.sample[label[0]].dtype.kind == "O" and (self._is_snapshot or self.sample.length < 10)
        return (is_free or self.sample.repeats(label)) and self.motion(label).repeats <= 0.4

    def _never_repeats(self, label: Columns) -> bool:
        is_new = not self._is_snapshot and 3 <= self.sample.length == self.sample.count(label)
        return is_new and self.sample.table[label[0]].head(_LOOK_FOR_REPEATS).is_unique

    def _is_row_id(self, label: Columns) -> bool:
        """Whether it has a weak name and is new in every row, which suits unrelated events but not reports."""
        return 0 < self.ranks.get(label, 0) <= GENERIC_ID and self._never_repeats(label)

    def _counts(self, label: Columns) -> bool:
        """Whether it numbers the rows."""
        column = self.sample[label[0]]
        if column.dtype.kind not in "iuf" or not self._never_repeats(label):
            return False
        is_ordered = column.is_monotonic_increasing or column.is_monotonic_decreasing
        return bool(is_ordered or len(column) >= 20 or column.max() - column.min() == len(column) - 1)
