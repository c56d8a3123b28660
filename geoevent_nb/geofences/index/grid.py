"""A tree of 4×4 grids over the fences, which answers for most points with a few array look-ups.

A cell that no edge comes near is wholly in or wholly out of each fence. A cell near an edge is split again,
down to a size that suits that fence, and then lists the fence as doubtful: its points go to shapely. So the
answers are shapely's, and the grid only decides which questions need asking.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...geometry.threads import on_two_threads, slices
from .lattice import Lattice
from .matches import Matches

HitTest = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_CHUNK = 65536  # Points whose working arrays fit in the processor's cache.


class FenceGrid:
    """Finds the fences that points are in, by descending the tree of grids.

    `stages` are tables of [cell, column, row], each for one or more levels of the tree.

    A slot holds a cell of the next stage or, for a leaf, `~set`. `leaves` has the sets, `unsure` says which of
    `leaves.fences` are doubtful, and the first `sure_sets` have none that are.
    """

    def __init__(
        self, lattice: Lattice, stages: list[np.ndarray], leaves: Matches, unsure: np.ndarray, sure_sets: int
    ) -> None:
        self.lattice, self.stages = lattice, stages
        self.leaves, self.unsure, self.sure_sets = leaves, unsure, sure_sets
        self._listed: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {}
        self._views, shift = [], 2 * lattice.levels
        for stage in stages:
            mask = stage.shape[1] - 1
            shift -= mask.bit_length()
            self._views.append((stage.data, shift, mask))

    def look_up(self, x: np.ndarray, y: np.ndarray, on_fence: HitTest) -> Matches:
        """The fences that each point is on. `on_fence(fences, x, y)` settles the doubtful ones."""
        sets = np.empty(len(x), np.intp)
        on_two_threads(lambda rows: self._descend(x[rows], y[rows], sets[rows]), slices(len(x), _CHUNK))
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
        """The fences that one point's leaf lists, and which of them are doubtful. It makes no numpy call."""
        (u, v), side = self.lattice.scaled(x, y), 4**self.lattice.levels
        if not (0 <= u < side and 0 <= v < side):
            return (), ()
        u, v, cell = int(u), int(v), 0
        for stage, shift, mask in self._views:
            if (cell := stage[cell, u >> shift & mask, v >> shift & mask]) < 0:
                break
        if cell not in self._listed:
            places = slice(*self.leaves.offsets[~cell : ~cell + 2])
            fences = self.leaves.fences[places]
            self._listed[cell] = tuple(fences.tolist()), tuple(fences[self.unsure[places]].tolist())
        return self._listed[cell]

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


def slot_of(cells: Any, u: np.ndarray, v: np.ndarray, shift: int, bits: int) -> np.ndarray:
    """Where a table of `2 ** bits` columns and rows a cell keeps the child that holds the smallest cell (u, v)."""
    mask = 2**bits - 1
    return (cells << bits | u >> shift & mask) << bits | v >> shift & mask
