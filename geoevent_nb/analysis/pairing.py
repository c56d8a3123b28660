"""Which rows of two replays are the same event.

Rows pair by the recorded event that caused them, and by track. Nearly every event has as many rows on one side as on
the other, and those pair off in order with no sorting. Only the rest are matched with care.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..geofences.index.matches import spread
from ..model.columns import objects, to_python
from ..runners.rows import Rows, track_field
from .unequal import FieldChange, field_changes

_MOST_CHOICES = 400  # Past 20 rows a side for one event and track, only equal rows look for each other.


class Pairs(NamedTuple):
    """Rows of one side, each beside its row of the other."""

    a: np.ndarray
    b: np.ndarray

    def take(self, which: np.ndarray) -> Pairs:
        return Pairs(self.a[which], self.b[which])


def joined(*pairs: Pairs) -> Pairs:
    return Pairs(np.concatenate([each.a for each in pairs]), np.concatenate([each.b for each in pairs]))


def others(rows: np.ndarray, count: int) -> np.ndarray:
    """The rows below `count` that are not among these, which are all different."""
    if len(rows) == count:
        return rows[:0]
    is_other = np.ones(count, bool)
    is_other[rows] = False
    return np.flatnonzero(is_other)


class Pairing:
    """`pairs` has the rows that are the same event, and `changes` the fields in which some of them differ.

    Where either replay was rearranged, an event's rows pair whenever it arrived, and a timer's by their moment. With
    `nearest`, timers' rows that are left over pair by track and nearest time, up to so many nanoseconds apart.
    """

    def __init__(self, a: Rows, b: Rows, ignoring: Collection[str] = (), nearest: bool | int = False) -> None:
        self._a, self._b, self._ignoring = a, b, ignoring
        self._is_moved = a.is_rearranged or b.is_rearranged
        self._causes = self._causes_of(a), self._causes_of(b)
        self._track_fields = {track_field(batch.definition) for batch in (*a.batches, *b.batches)}
        self.pairs, uneven = self._in_order()
        self.changes = self._changes(self.pairs)
        doubtful = joined(uneven, self._give_up_doubtful())
        if len(doubtful.a):
            self._add(self._with_care(doubtful))
        if nearest and len(a.timers) and len(b.timers):
            self._add(self._nearest_timers(np.iinfo(np.int64).max if nearest is True else nearest))

    def _causes_of(self, side: Rows) -> np.ndarray:
        """Recorded positions, counted from 1. Where events have moved, no event stands for a timer, so that has 0."""
        causes = side.recorded + 1
        if self._is_moved:
            causes[side.timers] = 0
        return causes

    def _changes(self, pairs: Pairs) -> list[FieldChange]:
        return list(field_changes(self._a, self._b, *pairs, self._ignoring))

    def _add(self, pairs: Pairs) -> None:
        self.changes += [each._replace(pairs=each.pairs + len(self.pairs.a)) for each in self._changes(pairs)]
        self.pairs = joined(self.pairs, pairs)

    def _in_order(self) -> tuple[Pairs, Pairs]:
        """The rows of the events that have as many on each side, as pairs, and of those that have some on each."""
        ours, theirs = self._causes
        if np.array_equal(ours, theirs) and (ours[1:] >= ours[:-1]).all() and ours[:1].all():
            rows = np.arange(len(ours))
            return Pairs(rows, rows), Pairs(rows[:0], rows[:0])
        size = int(max(ours.max(initial=0), theirs.max(initial=0))) + 1
        in_a, in_b = np.bincount(ours, minlength=size), np.bincount(theirs, minlength=size)
        is_even = in_a == in_b
        is_even[0] = False
        is_uneven = ~is_even & (in_a > 0) & (in_b > 0)
        return (
            Pairs(_by_cause(ours, is_even), _by_cause(theirs, is_even)),
            Pairs(_by_cause(ours, is_uneven), _by_cause(theirs, is_uneven)),
        )

    def _give_up_doubtful(self) -> Pairs:
        """Unpair each event that has a pair of two moments or tracks, or several pairs of which one differs."""
        pairs, doubted = self.pairs, [np.empty(0, np.intp)]
        if not self._is_moved:
            doubted.append(np.flatnonzero(self._a.clock[pairs.a] != self._b.clock[pairs.b]))
        if len(self._track_fields) > 1 and None not in self._track_fields:
            doubted.append(np.flatnonzero(np.not_equal(*self._tracks(pairs))))
        if not self.changes and not any(map(len, doubted)):
            return pairs.take(doubted[0])
        causes = self._causes[0][pairs.a]
        is_tied = np.pad(causes[1:] == causes[:-1], 1)
        has_others = is_tied[1:] | is_tied[:-1]
        for field, changed, _ in self.changes:
            doubted.append(changed if self._track_fields == {field} else changed[has_others[changed]])
        if not any(map(len, doubted)):
            return pairs.take(doubted[0])
        is_sure = ~np.isin(causes, causes[np.concatenate(doubted)], kind="table")
        numbers = is_sure.cumsum() - 1
        kept = (each._replace(pairs=numbers[each.pairs[is_sure[each.pairs]]]) for each in self.changes)
        self.pairs, self.changes = pairs.take(is_sure), [each for each in kept if len(each.pairs)]
        return pairs.take(~is_sure)

    def _tracks(self, rows: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """A number for each row's track, the same on both sides. If some rows have no track id, none counts."""
        if None in self._track_fields:
            return np.zeros(len(rows.a), np.intp), np.zeros(len(rows.b), np.intp)
        numbers: dict[str, int] = {}
        return self._a.track_numbers(rows.a, numbers), self._b.track_numbers(rows.b, numbers)

    def _with_care(self, rows: Pairs) -> Pairs:
        """Rows of one event, moment and track pair off in order, unless one that came or went shifts the others."""
        causes = np.r_[self._causes[0][rows.a], self._causes[1][rows.b]]
        clock = np.r_[self._a.clock[rows.a], self._b.clock[rows.b]]
        if self._is_moved:
            clock[causes > 0] = 0
        groups = _Groups(rows, causes, clock, np.concatenate(self._tracks(rows)))
        in_order, choices = groups.in_order(), groups.in_a * groups.in_b
        doubtful = in_order.take((choices > 1)[in_order.group])
        shifted = np.unique(doubtful.group[self._unlikeness(groups.rows(doubtful)) > 0])
        few, crowded = shifted[choices[shifted] <= _MOST_CHOICES], shifted[choices[shifted] > _MOST_CHOICES]
        best = self._most_alike(groups, few)
        rest = in_order.take(~np.isin(in_order.group, np.r_[best.group, crowded]))
        return joined(groups.rows(rest), groups.rows(best), self._equal_first(groups, crowded))

    def _unlikeness(self, pairs: Pairs) -> np.ndarray:
        """In how many fields each pair differs."""
        counts = np.zeros(len(pairs.a), np.intp)
        for change in self._changes(pairs):
            counts[change.pairs] += 1
        return counts

    def _most_alike(self, groups: _Groups, which: np.ndarray) -> _Turns:
        """The best pairs of these groups. The same rows in another order do differ, so such a group has none."""
        places, numbers = spread((groups.in_a * groups.in_b)[which])
        every = _Turns(which[places], *np.divmod(numbers, groups.in_b[which[places]]))
        costs = self._unlikeness(groups.rows(every))
        chosen = _cheapest(every, costs)
        is_better = groups.in_a != groups.in_b
        is_better[every.group[chosen[costs[chosen] > 0]]] = True
        return every.take(chosen[is_better[every.group[chosen]]])

    def _equal_first(self, groups: _Groups, which: np.ndarray) -> Pairs:
        """In groups too large to try every pair, equal rows pair first, and what is left in order."""
        rows, group = groups.members(which)
        contents = np.r_[self._contents(self._a, rows.a), self._contents(self._b, rows.b)]
        equal = _Groups(rows, group, pd.factorize(contents)[0]).paired()
        in_a, in_b = ~np.isin(rows.a, equal.a), ~np.isin(rows.b, equal.b)
        return joined(equal, _Groups(Pairs(rows.a[in_a], rows.b[in_b]), group[np.r_[in_a, in_b]]).paired())

    def _contents(self, side: Rows, rows: np.ndarray) -> np.ndarray:
        contents = np.full(len(rows), "", object)
        for places, batch in side.take(rows):
            columns = [
                to_python(batch[each])
                for each in sorted(batch.definition.fields)
                if each not in self._ignoring
            ]
            if columns:
                contents[places] = objects([str(list(map(str, row))) for row in zip(*columns, strict=True)])
        return contents

    def _nearest_timers(self, limit: int) -> Pairs:
        a, b = self._a, self._b
        rows = Pairs(
            np.intersect1d(a.timers, others(self.pairs.a, len(a))),
            np.intersect1d(b.timers, others(self.pairs.b, len(b))),
        )
        track, clock = np.concatenate(self._tracks(rows)), np.r_[a.clock[rows.a], b.clock[rows.b]]
        ours, theirs = nearest_pairs(track, clock, len(rows.a), limit)
        return Pairs(rows.a[ours], rows.b[theirs - len(rows.a)])


def _by_cause(causes: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """The rows whose cause is wanted, in the order of their causes."""
    rows = np.flatnonzero(is_wanted[causes])
    return (
        rows
        if not len(rows) or (causes[1:] >= causes[:-1]).all()
        else rows[np.argsort(causes[rows], kind="stable")]
    )


class _Turns(NamedTuple):
    """Pairs, each as a group and a turn in it on each side."""

    group: np.ndarray
    a: np.ndarray
    b: np.ndarray

    def take(self, which: np.ndarray) -> _Turns:
        return _Turns(*(each[which] for each in self))


class _Groups:
    """Rows of both sides, gathered by keys. Each key has an entry for the rows of `a`, and then for those of `b`."""

    def __init__(self, rows: Pairs, *keys: np.ndarray) -> None:
        order = np.lexsort(keys[::-1])  # It is stable, so among equals those of `a` come first.
        is_start = np.arange(len(order)) == 0
        for key in keys:
            is_start[1:] |= np.diff(key[order]) != 0
        self._rows, self._starts = np.r_[rows.a, rows.b][order], np.flatnonzero(is_start)
        self.in_a = np.bincount((is_start.cumsum() - 1)[order < len(rows.a)], minlength=len(self._starts))
        self.in_b = np.diff(self._starts, append=len(order)) - self.in_a

    def in_order(self) -> _Turns:
        group, turn = spread(np.minimum(self.in_a, self.in_b))
        return _Turns(group, turn, turn)

    def paired(self) -> Pairs:
        return self.rows(self.in_order())

    def rows(self, turns: _Turns) -> Pairs:
        starts = self._starts[turns.group]
        return Pairs(self._rows[starts + turns.a], self._rows[starts + self.in_a[turns.group] + turns.b])

    def members(self, which: np.ndarray) -> tuple[Pairs, np.ndarray]:
        """Each side's rows in these groups, and the group of each."""
        of_a, ours = spread(self.in_a[which], self._starts[which])
        of_b, theirs = spread(self.in_b[which], (self._starts + self.in_a)[which])
        return Pairs(self._rows[ours], self._rows[theirs]), np.r_[of_a, of_b]


def _cheapest(pairs: _Turns, costs: np.ndarray) -> np.ndarray:
    """In each group, the cheapest pair, then the cheapest of the rows that are left, and so on."""
    left, chosen = np.lexsort([costs, pairs.group]), [np.empty(0, np.intp)]
    while len(left):
        is_first = np.diff(pairs.group[left], prepend=-1) > 0
        chosen.append(left[is_first])
        taken = chosen[-1][is_first.cumsum() - 1]
        left = left[(pairs.a[left] != pairs.a[taken]) & (pairs.b[left] != pairs.b[taken])]
    return np.concatenate(chosen)


def nearest_pairs(
    track: np.ndarray, clock: np.ndarray, in_a: int, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pair the first `in_a` entries with the others of their track, the closest in time first."""
    left, found = np.lexsort([clock, track]), [np.empty((2, 0), np.intp)]
    while len(left) > 1:
        apart = np.diff(clock[left])
        may_pair = (np.diff(track[left]) == 0) & np.diff(left < in_a) & (apart <= limit)
        if not may_pair.any():
            break
        apart = np.pad(np.where(may_pair, apart.astype(float), np.inf), 1, constant_values=np.inf)
        is_closest = may_pair & (apart[1:-1] <= apart[:-2]) & (apart[1:-1] <= apart[2:])
        # Equally close neighbours share an entry, so every other one of them is taken.
        steps = np.arange(len(is_closest))
        taken = steps[
            is_closest & ((steps - np.maximum.accumulate(np.where(is_closest, -1, steps))) % 2 == 1)
        ]
        found.append(np.sort([left[taken], left[taken + 1]], axis=0))
        left = np.delete(left, np.r_[taken, taken + 1])
    ours, theirs = np.concatenate(found, axis=1)
    return ours, theirs
