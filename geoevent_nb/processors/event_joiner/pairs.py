"""Which arrivals join, worked out on integers.

Arrivals are numbered in order, each with a side (0 or 1) and a key code. The first `cached` of them stand for
records that were already in the cache.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from ...model.keys import group


class JoinPairs(NamedTuple):
    """Which arrivals join which, and what that does to the cache."""

    partner: np.ndarray  # For each arrival, the one that it joined, or -1.
    replaces: np.ndarray  # Whether it took the place of an older record.
    evictions: np.ndarray  # The arrival that caused each eviction.
    kept: np.ndarray  # The arrivals left in the cache, in order.


def pair_without_evictions(
    sides: np.ndarray, codes: np.ndarray, keys: int, cached: int, clears: bool
) -> JoinPairs:
    """Pair the arrivals with array operations, which is right as long as neither side fills up."""
    by_key = group(codes, keys)
    rows = by_key.rows
    side, at = sides[rows], np.arange(len(rows))
    starts, ends = by_key.starts[by_key.sizes > 0], (by_key.starts + by_key.sizes - 1)[by_key.sizes > 0]
    partner, replaces = np.full(len(sides), -1), np.zeros(len(sides), bool)
    same_side = np.zeros(len(rows), bool)
    same_side[1:] = side[1:] == side[:-1]
    same_side[starts] = False
    if clears:
        # While sides alternate, every second arrival joins the one before it.
        run_begins = same_side.copy()
        run_begins[starts] = True
        joins = ((at - np.maximum.accumulate(at * run_begins)) & 1).astype(bool)
        joined = np.flatnonzero(joins)
        partner[rows[joined]] = rows[joined - 1]
        replaces[rows[1:][same_side[1:] & ~joins[:-1]]] = True
        kept = rows[ends[~joins[ends]]]
    else:
        # The other side's latest is the arrival just before this run of one side.
        first = np.repeat(by_key.starts, by_key.sizes)
        other = np.maximum.accumulate(at * ~same_side) - 1
        joins = other >= first
        partner[rows[joins]] = rows[other[joins]]
        replaces[rows] = same_side | (joins & (other[other] >= first))
        kept = rows[np.concatenate([ends, other[ends[joins[ends]]]])]
    partner[:cached] = -1
    return JoinPairs(partner, replaces, np.empty(0, np.intp), np.sort(kept))


def pair_with_evictions(
    sides: np.ndarray, codes: np.ndarray, cached: int, clears: bool, capacity: int, purges: bool
) -> JoinPairs:
    """Pair the arrivals one by one, evicting records from a side that is full."""
    caches: tuple[OrderedDict[int, int], ...] = (OrderedDict(), OrderedDict())
    both = (caches, caches[::-1])
    partner = [-1] * len(sides)
    replaced: list[int] = []
    evictions: list[int] = []
    for at, (side, code) in enumerate(zip(sides.tolist(), codes.tolist(), strict=True)):
        own, others = both[side]
        if code in others:
            if clears:
                partner[at] = others.pop(code)
                continue
            partner[at] = others[code]
        if code in own:
            own.move_to_end(code)
            replaced.append(at)
        elif len(own) == capacity:
            if purges:
                own.clear()
                evictions += [at] * capacity
            else:
                own.popitem(False)
                evictions.append(at)
        own[code] = at
    partners, replaces = np.array(partner), np.zeros(len(sides), bool)
    partners[:cached] = -1
    replaces[replaced] = True
    kept = np.array([at for cache in caches for at in cache.values()], np.intp)
    return JoinPairs(partners, replaces, np.array(evictions, np.intp), np.sort(kept))


def growth(pairing: JoinPairs, clears: bool) -> np.ndarray:
    """How each arrival changes the number of records: by -1 on the other side, or else on its own."""
    change = (~pairing.replaces).astype(np.int32)
    if clears:
        change[pairing.partner >= 0] = -1
    if len(pairing.evictions):
        change -= np.bincount(pairing.evictions, minlength=len(change)).astype(np.int32)
    return change
