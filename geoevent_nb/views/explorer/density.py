"""Every chosen event as one picture of the part of the map in view, which costs the browser the same at any size."""

from __future__ import annotations

import io
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image

from ...analysis.exploration import ChosenEvents
from ...geometry.threads import on_two_threads, slices
from ..map.viewport import Viewport, flattened, latitude_of
from .colours import Colouring

_WORLD = 2**32  # Units across the map, so that a location is two 32-bit numbers. One is under a centimetre.
_NOWHERE = _WORLD - 1  # Below the map.
_IN_CACHE = 32_768  # Rows.
_ROWS_FOR_TWO_THREADS = 500_000
_MOST_OUTLINES, _LEAST_OUTLINE = 3000, 3  # Shapes, and pixels.


class Grid(NamedTuple):
    """Square cells of about a pixel over a view. Events outside it fall in one more row or column."""

    left: int
    top: int
    cell: int
    columns: int
    rows: int

    def cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        # What lies left of the grid or above it wraps round to a large number.
        across, down = x - np.uint32(self.left), y - np.uint32(self.top)
        for offsets, size in ((across, self.columns), (down, self.rows)):
            offsets //= np.uint32(self.cell)
            offsets.clip(np.uint32(0), np.uint32(size), out=offsets)
        down *= np.uint32(self.columns + 1)
        down += across
        return np.asarray(down, np.intp)

    @property
    def size(self) -> int:
        return (self.columns + 1) * (self.rows + 1)

    def cropped(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.rows + 1, self.columns + 1)[:-1, :-1]


class Raster(NamedTuple):
    image: Image.Image
    bounds: tuple[float, float, float, float]  # West, south, east and north.
    note: str

    def png(self) -> bytes:
        file = io.BytesIO()
        self.image.save(file, "png", compress_level=1)
        return file.getvalue()


class Density:
    def __init__(self, places: np.ndarray, is_located: np.ndarray, middle: float) -> None:
        """`places` is in degrees, within 180° of `middle`."""
        self._west = middle - 180
        self._x, self._y = np.empty((2, len(places)), np.uint32)
        for rows in slices(len(places), _IN_CACHE):
            units = np.where(is_located[rows, None], self._units(places[rows]), _NOWHERE)
            self._x[rows], self._y[rows] = units.T
        self._shapes, self._owners = np.empty(0, object), np.empty(0, np.intp)

    def outline(self, parts: np.ndarray, owners: np.ndarray) -> None:
        """Draw these simple geometries too, in the map's degrees, each when the event that owns it is chosen."""
        order = np.argsort(owners, kind="stable")
        parts = np.where(shapely.get_dimensions(parts) == 2, shapely.boundary(parts), parts)
        self._shapes, self._owners = shapely.transform(parts[order], self._units), owners[order]

    def raster(self, view: Viewport, choice: ChosenEvents, colouring: Colouring, is_faded: bool) -> Raster:
        """It `is_faded` so that a track can be seen over its colours."""
        grid = self._grid(view)
        start, stop = choice.rows.start, choice.rows.stop
        middle = [(start + stop) // 2] * (stop - start > _ROWS_FOR_TWO_THREADS)
        halves = list(map(slice, [start, *middle], [*middle, stop]))

        def tally(half: slice) -> np.ndarray:
            totals = colouring.blank(grid.size)
            for first in range(half.start, half.stop, _IN_CACHE):
                rows = slice(first, min(first + _IN_CACHE, half.stop))
                x, y = self._x[rows], self._y[rows]
                if choice.meets is None:
                    colouring.add(totals, grid.cells(x, y), rows)
                else:
                    kept = np.flatnonzero(choice.meets[rows])
                    colouring.add(totals, grid.cells(x.take(kept), y.take(kept)), kept + first)
            return totals

        totals = colouring.merged(on_two_threads(tally, halves))
        note = self._trace(grid, choice, colouring, totals)
        shades = colouring.shades(np.stack([grid.cropped(each) for each in totals]))
        image = _painted(shades, colouring, is_faded)
        right, bottom = grid.left + grid.columns * grid.cell, grid.top + grid.rows * grid.cell
        west, east = (self._west + each * 360 / _WORLD for each in (grid.left, right))
        south, north = (latitude_of(180 - each * 360 / _WORLD) for each in (bottom, grid.top))
        return Raster(image, (west, south, east, north), note)

    def nearest(self, place: np.ndarray, pixels: int, view: Viewport, choice: ChosenEvents) -> int | None:
        """The chosen event that is nearest a place, within so many pixels."""
        reach, (x, y) = int(pixels * view.degrees_a_pixel / 360 * _WORLD), self._units(place[None])[0]
        rows = np.flatnonzero(
            (self._x >= max(int(x) - reach, 0)) & (self._x <= min(int(x) + reach, _NOWHERE))
        )
        rows = rows[choice.holds(rows)]
        distances = np.hypot(self._x[rows] - x, self._y[rows] - y)
        return int(rows[distances.argmin()]) if (distances <= reach).any() else None

    def _units(self, places: np.ndarray) -> np.ndarray:
        units = (flattened(places) - (self._west, 180)) * (_WORLD / 360, -_WORLD / 360)
        return np.asarray(units.clip(0, _NOWHERE - 1))

    def _grid(self, view: Viewport) -> Grid:
        west, south, east, north = view.bounds
        (left, top), (right, bottom) = (
            self._units(np.array([[west, north], [east, south]])).astype(np.int64).tolist()
        )
        cell = max(round(view.degrees_a_pixel / 360 * _WORLD), 1)
        # On the world's own lattice, so that the picture does not shimmer as the map moves.
        left, top = left - left % cell, top - top % cell
        columns, rows = (min(end // cell + 1, _NOWHERE // cell) for end in (right, bottom))
        return Grid(left, top, cell, max(columns - left // cell, 1), max(rows - top // cell, 1))

    @cached_property
    def _boxes(self) -> np.ndarray:
        return shapely.bounds(self._shapes).reshape(-1, 4).T

    def _trace(self, grid: Grid, choice: ChosenEvents, colouring: Colouring, totals: np.ndarray) -> str:
        """Add the outlines that are large enough to see, as a dot in each cell. It gives a note of any left out."""
        frame = grid.left, grid.top, grid.left + grid.columns * grid.cell, grid.top + grid.rows * grid.cell
        left, top, right, bottom = self._boxes
        is_seen = (right >= frame[0]) & (bottom >= frame[1]) & (left <= frame[2]) & (top <= frame[3])
        size = np.maximum(right - left, bottom - top)
        is_seen &= (size == 0) | (size >= _LEAST_OUTLINE * grid.cell)
        seen = np.flatnonzero(is_seen & choice.holds(self._owners))
        if len(latest := seen[-_MOST_OUTLINES:]):
            traced = shapely.segmentize(shapely.clip_by_rect(self._shapes[latest], *frame), grid.cell)
            dots, shapes = shapely.get_coordinates(traced, return_index=True)
            colouring.add(totals, grid.cells(*dots.T.astype(np.uint32)), self._owners[latest][shapes])
        return f"Only the latest {_MOST_OUTLINES:,} shapes are outlined." if len(seen) > len(latest) else ""


def _painted(shades: np.ndarray, colouring: Colouring, is_faded: bool) -> Image.Image:
    """Few dots are drawn larger and bolder, so that a lone event can be seen. Shade 0 is none."""
    dots, grown = int(np.count_nonzero(shades)), shades.copy()
    turns = sum(dots * share < shades.size for share in (12, 50, 400, 2000))
    for turn in range(turns):
        near, far = (slice(1, None), slice(-1))[:: -1 if turn % 2 else 1]
        grown[near] = np.maximum(grown[near], grown[far])
        grown[:, near] = np.maximum(grown[:, near], grown[:, far])
    # A field's colours must stay true, so there a dot grows only into empty cells.
    image = Image.fromarray(grown if colouring.name is None else np.where(shades, shades, grown))
    opacity = 0.3 if is_faded else max(turns * 0.6, 1)
    image.putpalette((colouring.palette * (1, 1, 1, opacity)).clip(0, 255).astype(np.uint8).tobytes(), "RGBA")
    return image
