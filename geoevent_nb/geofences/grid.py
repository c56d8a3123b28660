"""A tree of 4×4 grids over the fences, which answers for most points with a few array look-ups.

A cell that no edge comes near is wholly in or wholly out of each fence. A cell near an edge is split again,
down to a size that suits that fence, and then lists the fence as doubtful: its points go to shapely. So the
answers are shapely's, and the grid only decides which questions need asking.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from .lattice import Lattice
from .matches import Matches

HitTest = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_CHUNK = 16384  # Points whose working arrays fit in the processor's cache.


@dataclass(frozen=True)
class Grid:
    lattice: Lattice
    stages: list[np.ndarray]
    """Tables of [cell, column, row], each for one or more levels: a cell of the next, or `~set` for a leaf."""
    leaves: Matches
    """The sets of fences that the leaves list."""
    unsure: np.ndarray
    """For each of `leaves.fences`, whether it is doubtful."""
    sure_sets: int
    """The sets before this one have no doubtful fence."""

    def look_up(self, x: np.ndarray, y: np.ndarray, on_fence: HitTest) -> Matches:
        """The fences that each point is on. `on_fence(fences, x, y)` settles the doubtful ones."""
        sets = np.empty(len(x), np.intp)
        for start in range(0, len(x), _CHUNK):
            rows = slice(start, start + _CHUNK)
            self._descend(x[rows], y[rows], sets[rows])
        np.invert(sets, out=sets)

        doubtful = np.flatnonzero(sets >= self.sure_sets)
        owners, places = self.leaves.places(sets[doubtful])
        fences, unsure = self.leaves.fences[places], np.flatnonzero(self.unsure[places])
        holds, asked = np.ones(len(fences), bool), doubtful[owners[unsure]]
        holds[unsure] = on_fence(fences[unsure], x[asked], y[asked])
        settled = Matches.from_pairs(owners[holds], fences[holds], len(doubtful))

        sets[doubtful] = 0
        return self.leaves.subset(sets, self.sure_sets).replacing(doubtful, settled)

    def look_up_one(self, x: float, y: float) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The fences that one point's leaf lists, and which of them are doubtful. It uses no numpy call."""
        u, v = self.lattice.scaled(x, y)
        shift, cell = 2 * self.lattice.levels, 0
        if not (0 <= u < 1 << shift and 0 <= v < 1 << shift):
            return (), ()
        u, v = int(u), int(v)
        for stage, bits in self._flat_stages:
            shift -= bits
            if (cell := stage[slot_of(cell, u, v, shift, bits)]) < 0:
                break
        offsets, fences, unsure = self._flat_leaves
        start, stop = offsets[~cell], offsets[~cell + 1]
        listed = tuple(fences[start:stop])
        return listed, () if ~cell < self.sure_sets else tuple(compress(listed, unsure[start:stop]))

    @cached_property
    def _flat_stages(self) -> list[tuple[memoryview, int]]:
        return [(stage.ravel().data, stage.shape[1].bit_length() - 1) for stage in self.stages]

    @cached_property
    def _flat_leaves(self) -> tuple[memoryview, ...]:
        return self.leaves.offsets.data, self.leaves.fences.data, self.unsure.data

    def _descend(self, x: np.ndarray, y: np.ndarray, found: np.ndarray) -> None:
        shift = 2 * self.lattice.levels
        with np.errstate(over="ignore"):
            # NaN and far-away points go to the spare cells round the edge, which no fence is sure of.
            u, v = (
                np.fmin(np.fmax(axis, 0), 2**shift - 1).astype(np.int32) for axis in self.lattice.scaled(x, y)
            )
        rows: Any = slice(None)
        cells: Any = 0
        for stage in self.stages:
            bits = stage.shape[1].bit_length() - 1
            shift -= bits
            found[rows] = cells = stage.take(slot_of(cells, u, v, shift, bits))
            deeper = np.flatnonzero(cells >= 0)
            if not len(deeper):
                return
            if len(deeper) < len(cells):
                rows = deeper if isinstance(rows, slice) else rows.take(deeper)
                cells, u, v = cells.take(deeper), u.take(deeper), v.take(deeper)


def slot_of(cells: Any, u: Any, v: Any, shift: int, bits: int) -> Any:
    """Where a table of `2 ** bits` columns and rows a cell keeps the child that holds the smallest cell (u, v)."""
    mask = 2**bits - 1
    return (cells << bits | u >> shift & mask) << bits | v >> shift & mask
