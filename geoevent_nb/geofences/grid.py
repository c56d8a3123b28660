"""A tree of 4×4 grids over the fences, which answers for most points with a few array look-ups.

A cell that no edge comes near is wholly in or wholly out of each fence. A cell near an edge is split again,
down to a size that suits that fence, and then lists the fence as doubtful: its points go to shapely. So the
answers are shapely's, and the grid only decides which questions need asking.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from .antimeridian import simple_parts
from .matches import Matches, sorted_pairs, spread

HitTest = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_MAX_LEVELS = 14
_MARGIN = 1 / 256  # of a fence's smallest cell; rounding moves a point by far less
_MAX_ENTRIES = 16_000_000
_CHUNK = 32768  # points whose working arrays fit in the processor's cache


@dataclass(frozen=True)
class Lattice:
    """The smallest cells: `4 ** levels` a side from (`west`, `south`), with a spare one all round."""

    west: float
    south: float
    cell: float
    levels: int

    def scaled(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (x - self.west) / self.cell, (y - self.south) / self.cell


@dataclass(frozen=True)
class Grid:
    lattice: Lattice
    slots: np.ndarray
    """Sixteen for each split cell: where the child's own sixteen start, or `~set` if it is a leaf."""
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

    def _descend(self, x: np.ndarray, y: np.ndarray, found: np.ndarray) -> None:
        levels = self.lattice.levels
        with np.errstate(over="ignore"):
            u, v = self.lattice.scaled(x, y)
        last = 4.0**levels
        on_grid = (u >= 0) & (u < last) & (v >= 0) & (v < last)
        found[:] = ~0
        rows = np.flatnonzero(on_grid)
        u, v = u[rows].astype(np.int32), v[rows].astype(np.int32)
        slots = np.zeros(len(rows), np.int32)
        for shift in range(2 * levels - 2, -1, -2):
            slots = self.slots.take(slots + _digit(u, v, shift))
            if len(slots) and slots.min() < 0:
                found[rows] = slots
                deeper = np.flatnonzero(slots >= 0)
                rows, slots, u, v = rows[deeper], slots[deeper], u[deeper], v[deeper]


def build_grid(fences: np.ndarray, cells_per_fence: float) -> Grid | None:
    """A grid with about that many cells along each fence's edges; None if the fences overlap too much."""
    starts, ends, owners = _edges(fences)
    lengths = np.bincount(owners, np.abs(ends - starts).sum(axis=1), len(fences))
    lattice, depths = _lattice(shapely.total_bounds(fences), lengths / cells_per_fence)
    pairs, u, v = _edge_cells(lattice, starts, ends, owners, depths)

    # A pair is a split cell and a fence with edges in it; `pairs`, `u` and `v` list those edges' cells.
    pair_fence = np.arange(len(fences))
    pair_cell, pair_u, pair_v = np.zeros((3, len(fences)), np.intp)
    sets, cell_sets = _Sets(), np.zeros(1, np.int64)
    tables: list[np.ndarray] = []
    for level in range(1, lattice.levels + 1):
        shift = 2 * (lattice.levels - level)
        children = pairs * 16 + _digit(u, v, shift)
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
        listed[clear] = shapely.intersects_xy(fences[fence[clear]], *centre)
        slot_sets = np.repeat(cell_sets, 16)
        sets.add(slot_sets, slot[listed], fence[listed] * 2 + near_edge[listed])
        if sets.total_size > _MAX_ENTRIES:
            return None

        is_split = np.zeros(len(slot_sets), bool)
        is_split[slot[splits]] = True
        cell_numbers = np.cumsum(is_split) - 1
        first_slot = sum(map(len, tables)) + len(slot_sets)
        tables.append(np.where(is_split, first_slot + cell_numbers * 16, ~slot_sets).astype(np.int32))
        cell_sets, pair_cell = slot_sets[is_split], cell_numbers[slot[splits]]
        pair_fence, pair_u, pair_v = fence[splits], child_u[splits], child_v[splits]
        going_on = splits[children]
        pairs, u, v = (np.cumsum(splits) - 1)[children[going_on]], u[going_on], v[going_on]

    return _finished(lattice, np.concatenate(tables), sets.as_matches().distinct())


def _finished(lattice: Lattice, slots: np.ndarray, sets: Matches) -> Grid:
    """Put the sets with no doubt first. An entry of `sets` is twice the fence, plus one if it is doubtful."""
    doubtful = np.diff(np.append(0, np.cumsum(sets.fences & 1))[sets.offsets]) > 0
    order = np.argsort(doubtful, kind="stable")
    slots[slots < 0] = ~np.argsort(order)[sets.codes[~slots[slots < 0]]]
    entries = sets.only(order, np.empty(0, np.intp))
    leaves = Matches(entries.codes, entries.offsets, entries.fences >> 1)
    return Grid(lattice, slots, leaves, entries.fences & 1 == 1, int((~doubtful).sum()))


def _digit(u: np.ndarray, v: np.ndarray, shift: int) -> np.ndarray:
    """Which of a cell's sixteen children holds the smallest cell (u, v)."""
    return (u >> shift & 3) << 2 | v >> shift & 3


def _edges(fences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's start, end and fence. A path's last vertex is an edge too, which covers point fences."""
    parts, owners = simple_parts(fences)
    holed = shapely.get_num_interior_rings(parts) > 0
    rings, ring_parts = shapely.get_rings(parts[holed], return_index=True)
    paths = np.concatenate([parts[~holed], rings])
    owners = np.concatenate([owners[~holed], owners[holed][ring_parts]])
    starts, counts = shapely.get_coordinates(paths), shapely.get_num_coordinates(paths)
    ends, last = np.roll(starts, -1, axis=0), np.cumsum(counts) - 1
    ends[last] = starts[last]
    return starts, ends, np.repeat(owners, counts)


def _lattice(bounds: np.ndarray, wanted: np.ndarray) -> tuple[Lattice, np.ndarray]:
    """A lattice in which the usual fence gets the cell size it wants, and the level that suits each fence."""
    span = max(bounds[2] - bounds[0], bounds[3] - bounds[1])
    # Cells stay far larger than the gap between floats, so that a cell's centre really is in it.
    smallest = max(span / (4**_MAX_LEVELS - 4), np.spacing(np.abs(bounds).max() + 1) * 2**20)
    wanted = np.maximum(wanted, smallest)
    usual = np.median(wanted)
    finer = min(np.round(np.log2(usual / wanted.min()) / 2), np.floor(np.log2(usual / smallest) / 2))
    cell = float(usual / 4**finer)
    levels = int(np.ceil(np.log2(span / cell + 3) / 2))
    depths = np.clip(levels - np.round(np.log2(wanted / cell) / 2), 1, levels).astype(np.intp)
    return Lattice(bounds[0] - cell, bounds[1] - cell, cell, levels), depths


def _edge_cells(
    lattice: Lattice, starts: np.ndarray, ends: np.ndarray, owners: np.ndarray, depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(fence, u, v) for every cell, at its fence's level, that an edge comes within the margin of."""
    found = []
    for first in range(0, len(owners), _CHUNK):
        rows = slice(first, first + _CHUNK)
        size = 4.0 ** (lattice.levels - depths[owners[rows]])
        u0, v0 = (axis / size for axis in lattice.scaled(*starts[rows].T))
        u1, v1 = (axis / size for axis in lattice.scaled(*ends[rows].T))
        # A piece of edge shorter than a cell can reach only the cells at the corners of its box.
        counts = (np.maximum(np.abs(u1 - u0), np.abs(v1 - v0)) / 0.9).astype(np.intp) + 1
        edge, piece = spread(counts)
        last = (4 ** depths[owners[rows]] - 1)[edge]
        reach = []
        for start, end in ((u0, u1), (v0, v1)):
            step = ((end - start) / counts)[edge]
            middle, half = start[edge] + step * (piece + 0.5), np.abs(step) / 2 + _MARGIN
            reach.append(((middle - half).astype(np.int32), np.minimum(middle + half, last).astype(np.int32)))
        fence, scale = owners[rows][edge], size.astype(np.int32)[edge]
        (west, east), (south, north) = reach
        moved = (np.diff(west, prepend=-1) | np.diff(south, prepend=-1) | np.diff(fence, prepend=-1)) != 0
        wide, tall = east != west, north != south
        for u, v, new in (
            (west, south, moved),
            (east, south, wide),
            (west, north, tall),
            (east, north, wide & tall),
        ):
            new = np.flatnonzero(new)
            found.append((fence[new], u[new] * scale[new], v[new] * scale[new]))
    fences, us, vs = zip(*found, strict=True)
    return np.concatenate(fences), np.concatenate(us), np.concatenate(vs)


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
