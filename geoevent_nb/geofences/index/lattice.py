"""The grid's smallest cells, and which of them the fences' edges pass through."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import shapely

from ...geometry.threads import on_two_threads, slices_by_cost
from .matches import spread
from .outlines import vertices_of

_MAX_LEVELS = 14
_MARGIN = 1 / 256  # Of a fence's smallest cell. Rounding moves a point by far less.
_EDGES_AT_ONCE = 65536


@dataclass(frozen=True)
class Lattice:
    """The smallest cells: `4 ** levels` a side from (`west`, `south`), with a spare one all round."""

    west: float
    south: float
    cell: float
    levels: int

    def scaled(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (x - self.west) * (1 / self.cell), (y - self.south) * (1 / self.cell)


@dataclass(frozen=True)
class Outlines:
    """The cells that the fences' edges come near.

    Entry `i` is the cell at level `depths[fences[i]]` that holds the smallest cell (`u[i]`, `v[i]`).
    """

    lattice: Lattice
    depths: np.ndarray
    fences: np.ndarray
    u: np.ndarray
    v: np.ndarray


def trace_outlines(fences: np.ndarray, cells_per_fence: float) -> Outlines:
    """Every cell that an edge comes near, with cells sized so that each fence has about that many."""
    lattice, depths = _lattice(shapely.total_bounds(fences), 1.25 * shapely.length(fences) / cells_per_fence)
    sizes = shapely.get_num_coordinates(fences)

    def cells_of(run: slice) -> list[tuple[np.ndarray, ...]]:
        owners = np.arange(run.start, run.stop).repeat(sizes[run])
        return _edge_cells(lattice, *vertices_of(fences[run]), owners, depths[owners])

    found = on_two_threads(cells_of, slices_by_cost(sizes + cells_per_fence, _EDGES_AT_ONCE))
    return Outlines(lattice, depths, *map(np.concatenate, zip(*chain.from_iterable(found), strict=True)))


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
    lattice: Lattice, vertices: np.ndarray, last_vertices: np.ndarray, owners: np.ndarray, depths: np.ndarray
) -> list[tuple[np.ndarray, ...]]:
    """(fence, u, v) for every cell, at its fence's level, that an edge comes within the margin of."""
    size = 1 << 2 * (lattice.levels - depths)
    starts = [axis / size for axis in lattice.scaled(*vertices.T)]
    spans = [np.diff(axis, append=0) for axis in starts]
    for span in spans:
        span[last_vertices] = 0  # A path's last vertex is an edge too, which covers point fences.
    # A piece of edge shorter than a cell can reach only the cells at the corners of its box.
    counts = (np.maximum(*map(np.abs, spans)) / 0.9).astype(np.intp) + 1
    edge, piece = spread(counts)
    last = ((1 << 2 * depths) - 1)[edge]
    reach = []
    for start, span in zip(starts, spans, strict=True):
        step = (span / counts)[edge]
        middle, half = start[edge] + step * (piece + 0.5), np.abs(step) / 2 + _MARGIN
        reach.append(((middle - half).astype(np.int32), np.minimum(middle + half, last).astype(np.int32)))
    fence, scale = owners[edge], size.astype(np.int32)[edge]
    (west, east), (south, north) = reach
    moved = (np.diff(west, prepend=-1) | np.diff(south, prepend=-1) | np.diff(fence, prepend=-1)) != 0
    wide, tall = east != west, north != south
    found: list[tuple[np.ndarray, ...]] = []
    for u, v, is_new in (
        (west, south, moved),
        (east, south, wide),
        (west, north, tall),
        (east, north, wide & tall),
    ):
        new = np.flatnonzero(is_new)
        found.append((fence[new], u[new] * scale[new], v[new] * scale[new]))
    return found
