"""Build a FenceGrid from the top down, a level at a time and for all fences at once."""

import numpy as np
import pandas as pd

from .geometries import FenceGeometries
from .grid import FenceGrid, slot_of
from .lattice import Lattice, trace_outlines
from .matches import Matches, sorted_pairs

_MAX_ENTRIES = 16_000_000
_MAX_FUSED_SLOTS = 2**18


def build_grid(fences: FenceGeometries, cells_per_fence: float) -> FenceGrid | None:
    """A grid with about that many cells along each fence's edges; None if the fences overlap too much."""
    outlines = trace_outlines(fences.valid(), cells_per_fence)
    lattice, depths, pairs, u, v = outlines.lattice, outlines.depths, outlines.fences, outlines.u, outlines.v

    # A pair is a split cell and a fence with edges in it; `pairs`, `u` and `v` list those edges' cells.
    pair_fence = np.arange(len(fences))
    pair_cell, pair_u, pair_v = np.zeros((3, len(fences)), np.intp)
    sets, cell_sets = _Sets(), np.zeros(1, np.int64)
    tables: list[np.ndarray] = []
    for level in range(1, lattice.levels + 1):
        shift = 2 * (lattice.levels - level)
        children = slot_of(pairs, u, v, shift, 2)
        near_edge = np.zeros(len(pair_fence) * 16, bool)
        near_edge[children] = True
        fence = np.repeat(pair_fence, 16)
        slot = (pair_cell[:, None] * 16 + np.arange(16)).ravel()
        child_u = (pair_u[:, None] * 4 + np.arange(16) // 4).ravel()
        child_v = (pair_v[:, None] * 4 + np.arange(16) % 4).ravel()

        clear, size = np.flatnonzero(~near_edge), lattice.cell * 2**shift
        centre = lattice.west + (child_u[clear] + 0.5) * size, lattice.south + (child_v[clear] + 0.5) * size
        splits = near_edge & np.repeat(depths[pair_fence] > level, 16)
        listed = near_edge & ~splits
        listed[clear] = fences.intersect(fence[clear], *centre)
        slot_sets = np.repeat(cell_sets, 16)
        sets.add(slot_sets, slot[listed], fence[listed] * 2 + near_edge[listed])
        if sets.total_size > _MAX_ENTRIES:
            return None

        is_split = np.zeros(len(slot_sets), bool)
        is_split[slot[splits]] = True
        cell_numbers = np.cumsum(is_split) - 1
        tables.append(np.where(is_split, cell_numbers, ~slot_sets).astype(np.int32))
        cell_sets, pair_cell = slot_sets[is_split], cell_numbers[slot[splits]]
        pair_fence, pair_u, pair_v = fence[splits], child_u[splits], child_v[splits]
        going_on = splits[children]
        pairs, u, v = (np.cumsum(splits) - 1)[children[going_on]], u[going_on], v[going_on]

    return _finished(lattice, tables, sets.as_matches().distinct())


def _finished(lattice: Lattice, tables: list[np.ndarray], sets: Matches) -> FenceGrid:
    """Make the FenceGrid, with the sets that need no exact test first.

    An entry of `sets` is twice the fence's number, plus one if it is doubtful.
    """
    doubtful = np.diff(np.append(0, np.cumsum(sets.fences & 1))[sets.offsets]) > 0
    order = np.argsort(doubtful, kind="stable")
    renumbered = ~np.argsort(order)[sets.codes]
    for table in tables:
        table[table < 0] = renumbered[~table[table < 0]]
    entries = sets.only(order, np.empty(0, np.intp))
    leaves = Matches(entries.codes, entries.offsets, entries.fences >> 1)
    return FenceGrid(lattice, _fused(tables), leaves, entries.fences & 1 == 1, int((~doubtful).sum()))


def _fused(tables: list[np.ndarray]) -> list[np.ndarray]:
    """Join levels into one table while that stays small, so that a point takes fewer steps."""
    stages = [tables[0].reshape(1, 4, 4)]
    for table in filter(len, tables[1:]):
        above, below = stages[-1], table.reshape(-1, 4, 4)
        if above.size * 16 > _MAX_FUSED_SLOTS:
            stages.append(below)
            continue
        cells, side, _ = above.shape
        both = np.where(above[..., None, None] < 0, above[..., None, None], below[np.maximum(above, 0)])
        stages[-1] = both.transpose(0, 1, 3, 2, 4).reshape(cells, side * 4, side * 4)
    return stages


class _Sets:
    """Sets of entries, each stored as an earlier set plus one entry. Set 0 is empty."""

    def __init__(self) -> None:
        self._links = np.zeros(1024, np.int64)
        self._sizes = np.zeros(1024, np.int64)
        self._count = 1
        self.total_size = 0

    def add(self, slot_sets: np.ndarray, slots: np.ndarray, entries: np.ndarray) -> None:
        """Move each slot to the set that also has its entries."""
        slots, entries = sorted_pairs(slots, entries)
        turn = np.flatnonzero(np.diff(slots, prepend=-1))
        slots = np.append(slots, -1)
        while len(turn) and self.total_size <= _MAX_ENTRIES:
            codes, links = pd.factorize(slot_sets[slots[turn]] << 32 | entries[turn])
            slot_sets[slots[turn]] = codes + self._count
            self._store(links)
            turn = turn[slots[turn + 1] == slots[turn]] + 1

    def _store(self, links: np.ndarray) -> None:
        new = slice(self._count, self._count + len(links))
        if new.stop > len(self._links):
            self._links, self._sizes = (np.resize(old, 2 * new.stop) for old in (self._links, self._sizes))
        self._links[new], self._sizes[new] = links, self._sizes[links >> 32] + 1
        self._count, self.total_size = new.stop, self.total_size + int(self._sizes[new].sum())

    def as_matches(self) -> Matches:
        """One row for each set."""
        owners = rest = np.arange(1, self._count)
        all_owners, entries = [owners[:0]], [owners[:0]]
        while len(owners):
            all_owners.append(owners)
            entries.append(self._links[rest] & 0xFFFFFFFF)
            rest = self._links[rest] >> 32
            owners, rest = owners[rest > 0], rest[rest > 0]
        rows, members = sorted_pairs(np.concatenate(all_owners), np.concatenate(entries))
        return Matches.from_pairs(rows, members, self._count)
