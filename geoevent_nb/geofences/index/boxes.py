"""The fences' bounding boxes in hash tables of square cells, which a large batch searches faster than a tree.

Boxes of about one size share a table, so that neither a huge fence nor a far-away one coarsens the cells of the rest.
"""

import numpy as np

from ...geometry.threads import on_two_threads, slices
from .matches import sorted_pairs, spread

_SIZE_CLASSES = 8  # Each is for boxes four times as wide as the last.
_MOST_BOXES_A_POINT = 32
_MANY_BOXES = 100_000  # From here on, a box gets about 4 cells and not 25, to save memory.
_POINTS_AT_ONCE = 65536


class Boxes:
    def __init__(self, bounds: np.ndarray) -> None:
        self._west, self._south, self._east, self._north = np.ascontiguousarray(bounds.T)
        widths = np.maximum(self._east - self._west, self._north - self._south)
        widths = np.maximum(widths, max(widths.max() / 4**_SIZE_CLASSES, np.abs(bounds).max() / 2**28, 1e-12))
        usual = np.median(widths)
        classes = np.round(np.log2(widths / usual) / 2)
        cell = usual / 4 if len(bounds) < _MANY_BOXES else usual
        self._tables = [
            _BoxTable(np.flatnonzero(classes == each), bounds, cell * 4**each) for each in np.unique(classes)
        ]

    def around(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Pair each point with the fences whose boxes hold it. None if cells are so crowded that a tree is faster."""
        tasks = [(table, rows) for rows in slices(len(x), _POINTS_AT_ONCE) for table in self._tables]
        found = on_two_threads(lambda task: self._search(*task, x, y), tasks)
        if not all(found):
            return None
        points, fences = zip(*found, strict=True)
        return np.concatenate(points), np.concatenate(fences)

    def _search(
        self, table: "_BoxTable", rows: slice, x: np.ndarray, y: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        buckets = table.buckets(x[rows], y[rows])
        points = np.flatnonzero(table.is_filled.take(buckets))
        buckets = buckets.take(points)
        first = table.offsets.take(buckets)
        counts = table.offsets[1:].take(buckets) - first
        if counts.sum() > _MOST_BOXES_A_POINT * (rows.stop - rows.start):
            return ()
        owners, places = spread(counts, first)
        points, fences = (points + rows.start).take(owners), table.fences.take(places)
        x, y = x.take(points), y.take(points)
        holds = (self._west.take(fences) <= x) & (x <= self._east.take(fences))
        holds &= (self._south.take(fences) <= y) & (y <= self._north.take(fences))
        held = np.flatnonzero(holds)
        return points.take(held), fences.take(held)


class _BoxTable:
    """A hash table from a square cell to the fences whose boxes touch it.

    Bucket `b` lists `fences[offsets[b]:offsets[b + 1]]`. The plane wraps round the table, so cells share buckets.
    """

    def __init__(self, fences: np.ndarray, bounds: np.ndarray, cell: float) -> None:
        self._scale = 1 / cell
        west, south, east, north = self._cells(bounds[fences].T)
        rows = north - south + 1
        owners, ranks = spread((east - west + 1) * rows)
        self._bits = min(max(8, (len(owners).bit_length() + 3) // 2), 11)
        column, row = np.divmod(ranks, rows[owners])
        buckets = self._wrapped(west[owners] + column, south[owners] + row)
        _, self.fences = sorted_pairs(buckets, fences[owners])
        counts = np.bincount(buckets + 1, minlength=4**self._bits + 1)
        self.offsets, self.is_filled = counts.cumsum(), counts[1:] > 0

    def buckets(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        with np.errstate(
            all="ignore"
        ):  # NaN and far-away points land in any bucket, and in none of its boxes.
            return self._wrapped(self._cells(x), self._cells(y))

    def _cells(self, coordinates: np.ndarray) -> np.ndarray:
        return np.floor(coordinates * self._scale).astype(np.int64)

    def _wrapped(self, column: np.ndarray, row: np.ndarray) -> np.ndarray:
        mask = 2**self._bits - 1
        return (column & mask) << self._bits | row & mask
