"""Which columns hold the location. It must be there, and change as that of a track does."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas.array import GeometryDtype

from ..model.errors import InputError, listed, quietly
from . import names
from .cells import first_values
from .coordinates import axis_parts, hemisphere_axis, off_the_globe, read_axes, side_axis
from .origin import Origin
from .reading import AmbiguousReading, Chosen, Columns
from .role import Role
from .sample import Array, Motion, Sample, motion
from .shapes import PAIR, column_notation, plain_points, read_shapes

_SMOOTH = 0.5  # A step, as a share of the spread. Noise has about 2.


def position_by_name(
    columns: Mapping[str, pd.Series], crs: pyproj.CRS | None = None, active: str | None = None
) -> Columns:
    """For rows that are no tracks, such as fences: no column, the one that holds geometries, or x and y."""
    role = LocationRole(Sample(columns, by_name=True), crs, lambda: None)
    return (str(active),) if active in columns else role.choose().columns


class LocationRole(Role):
    """A candidate is a column of geometry, or x and y. `times` gives the likeliest, to put rows in order."""

    name, none = "location, with the longitude as x", "geometry=False"
    merit = "it moves as a track does, and {} does not"

    def __init__(self, sample: Sample, crs: pyproj.CRS | None, times: Callable[[], Array]) -> None:
        super().__init__(sample, {})
        self._is_projected, self._times = crs is not None and not crs.is_geographic, times
        self._xy = cache(self._coordinates)

    def choose(self) -> Chosen:
        ranks = dict(self._in_one_column()) | self._named_pairs()
        ranks |= dict.fromkeys(self._unnamed_pairs(set().union(*ranks)), 0.5)
        self.ranks = dict(sorted(ranks.items(), key=lambda item: -item[1])[:8]) or self.ranks
        lone = [name for name in self.sample.table if (names.axis(name) or ())[1:] == ("degrees", ())]
        if lone and not ranks:
            raise InputError(
                f"{lone[0]!r} is one coordinate, and no column looks like the other. Name the two with x= and y=, "
                f"or pass geometry=False. The columns are {listed(self.sample.table)}."
            )
        return super().choose()

    def points(self, place: Columns) -> Array:
        """Coordinates to measure steps with. No step crosses the globe for passing the antimeridian."""
        if not place or self.sample.by_name or not self._filled(place):
            return None
        off = off_the_globe(*self._xy(place).T)
        if off.sum() * 2 > self._filled(place):
            return self._xy(place)
        x, y = np.radians(np.where(off, np.nan, self._xy(place).T))
        return np.column_stack([np.cos(x) * np.cos(y), np.sin(x) * np.cos(y), np.sin(y)])

    def latitude_first(self, place: Columns, *, is_given: bool) -> bool | None:
        """For a column of "a,b". The documented order is x,y, but a `location` is as often the other way."""
        if len(place) != 1 or names.names_an_order(*place) or column_notation(self.sample[place[0]]) != PAIR:
            return None
        (name,), (x, y), value = place, self._xy(place).T, first_values(self.sample[place[0]], 1)[0]
        if self._is_projected or (usual := off_the_globe(x, y).sum()) or off_the_globe(y, x).any():
            return not self._is_projected and bool(off_the_globe(y, x).sum() * 20 < usual)
        is_geojson = name.lower().endswith("coordinates") and not isinstance(value, str)
        if is_given or is_geojson or names.shape_rank(name) == 2 or names.is_headerless(self.sample.table):
            return False
        raise AmbiguousReading(
            f"{name!r} holds pairs such as {value}, which fit with the latitude first or with the longitude first. "
            "Pass latitude_first=True or latitude_first=False."
        )

    def _in_one_column(self) -> Iterator[tuple[Columns, float]]:
        fine = rf"(.*\.\d{{{1 if names.is_headerless(self.sample.table) else 3}}}){{2}}"
        for name, column in self.sample.table.items():
            if isinstance(column.dtype, GeometryDtype):
                yield (name,), 20 + names.shape_rank(name)
            elif names.shape_rank(name) == 2 and not column.notna().any():
                yield (name,), 15 if column.empty else 0.1
            elif (written := column_notation(column)) and written != PAIR:
                yield (name,), names.place_rank(name) or 0.7
            elif written and (rank := names.place_rank(name)):
                yield (name,), 3 if 3 < rank < names.PLAIN_PLACE else rank
            # Under another name, "1,5" is more likely a number than a point.
            elif written and name in self.sample.searched and re.match(fine, str(first_values(column, 1))):
                yield (name,), 0.6

    def _named_pairs(self) -> dict[Columns, float]:
        table = self.sample.table
        fits = {name: fit for name in table if (fit := names.axis(name)) and not side_axis(table[name])}
        xs, ys = ([name for name in fits if fits[name][0] == axis][:50] for axis in "xy")
        pairs = [(x, y) for x, y in product(xs, ys) if fits[x][1:] == fits[y][1:]]
        minutes = {name for pair in pairs for parts in axis_parts(table, pair) for name in parts[1:]}
        return {
            (x, y): names.pair_rank(*fits[x][1:]) + 10 * (self._is_projected and fits[x][1] != "degrees")
            for x, y in pairs
            if x not in minutes
        }

    def _unnamed_pairs(self, named: set[str]) -> Iterator[Columns]:
        """Values that name their hemispheres, or else decimals as fine and as steady as coordinates are."""
        table, is_bare = self.sample.table, names.is_headerless(self.sample.table)
        free = [name for name in self.sample.searched if name not in named and not names.describes(name)]
        first = {name: "".join(map(str, first_values(table[name], 1)))[:60] for name in self.sample.searched}
        sides = {name: first[after] for name, after in pairwise(first) if side_axis(table[after])}
        axes = {hemisphere_axis(first[name] + sides.get(name, "")): name for name in reversed(free)}
        if "x" in axes and "y" in axes:
            yield axes["x"], axes["y"]
            return
        numbers = {name: _degrees(self.sample[name]) for name in free if table[name].dtype.kind == "f"}
        decimals = {name: _decimals(each) for name, each in numbers.items()}
        fine = [name for name in numbers if decimals[name] >= (1 if is_bare else 4)][:12]
        adjacent = [pair for pair in pairwise(table) if set(pair) <= set(fine)]
        for x, y in adjacent[:1] if is_bare else pairwise(fine):
            # In a snapshot nothing moves, but a receiver's degrees are rounded and computed numbers are not.
            is_rounded = not named and (x, y) in adjacent and 4 < decimals[x] < 9 and 4 < decimals[y] < 9
            orders = [each for each in ((x, y), (y, x)) if (np.abs(numbers[each[1]]) > 90).mean() < 0.05]
            if is_bare:
                yield from orders if orders and min(decimals[x], decimals[y]) > 2 else [(x, y), (y, x)]
            elif _lie_apart(numbers[x], numbers[y]) and (is_rounded or self.motion((x, y)).step < _SMOOTH):
                yield from orders

    def _coordinates(self, place: Columns) -> np.ndarray:
        """Each row's x and y, or NaN. Faults are reported when the table is cast."""
        origin, column = Origin(lenient=True), self.sample[place[0]]
        with quietly():
            if len(place) == 2:
                xy = np.column_stack(read_axes(self.sample, axis_parts(self.sample.table, place), origin))
            elif (points := plain_points(column)) is not None:
                xy = np.column_stack([points.xs, points.ys])
            else:
                xy = shapely.bounds(read_shapes(column, place[0], origin).geometries)[:, :2]
        return np.where((np.isfinite(xy).all(axis=1) & xy.any(axis=1))[:, None], xy, np.nan)

    def _measure(self, candidate: Columns) -> Motion:
        """In the tracks that suit it best. Each axis is scaled by its spread, so that any two places compare."""
        if not self._filled(candidate):
            return Motion(0, 0)
        xy = self._xy(candidate)
        xy = xy / np.maximum(np.nanmean(np.abs(xy - np.nanmedian(xy, axis=0)), axis=0), 1e-12)
        labels = [(), *filter(self.sample.repeats, self.sample.labels)]
        motions = (motion(self.sample.tracks(label), self._times(), xy) for label in labels)
        return min(motions, key=lambda each: each.step if each.steps else np.inf)

    def _beats(self, one: Columns, other: Columns) -> bool:
        """Also where the other seldom changes, as a destination does. Noise changes too, but is no track."""
        if one == other or self._agree(one, other):
            return False
        if self._distinct(one) >= max(2 * self._distinct(other), 2):
            return self.sample.length < 20 or not self.motion(one).step > 3 * _SMOOTH
        is_as_full = self.sample.length >= 20 and self._distinct(one) * 2 > self._distinct(other)
        return is_as_full and self.motion(one).step < min(_SMOOTH, self.motion(other).step / 3)

    def _best_copy(self, candidate: Columns, among: Collection[Columns]) -> Columns:
        copies = [place for place in among if place == candidate or self._agree(place, candidate)]
        full = [place for place in copies if self._filled(place) >= 0.75 * max(map(self._filled, copies))]
        return max(full, key=lambda place: (self.ranks[place], len(place), self._distinct(place)))

    def _is_sure(self, leader: Columns) -> bool:
        return self.ranks[leader] >= names.PLAIN_PLACE and self._filled(leader) > 0

    def _doubts(self, leader: Columns) -> dict[Columns, str]:
        """A `z` that varies about as much as `x` and `y` has their unit, which a height beside degrees has not."""
        heights = [name for name in self.sample.table if leader[1:] and name.lower() == "z"]
        if not heights or self.ranks[leader] > 2 or self._filled(leader) < 8:
            return {}
        xy, z = self._xy(leader), pd.to_numeric(self.sample[heights[0]], errors="coerce")
        spread, middle = np.nanstd(xy, axis=0), np.abs(np.nanmean(xy, axis=0))
        is_noise = self.motion(leader).zigzags or (middle < 3 * spread).any()
        cause = f"{listed([*leader, *heights])} vary as a sensor's three axes do, and not as a location does."
        return {(): cause} if is_noise and spread.max() / 20 < z.std() < spread.max() * 20 else {}

    def option(self, candidate: Columns) -> str:
        options = "xy" if len(candidate) == 2 else ["geometry"]
        return ", ".join(f"{option}={name!r}" for option, name in zip(options, candidate, strict=False))

    def _agree(self, one: Columns, other: Columns) -> bool:
        """Whether other columns have the same place, but for rounding or the order of the axes."""
        both = ~np.isnan(self._xy(one) + self._xy(other))[:, 0]
        if set(one) == set(other) or not both.any():
            return False
        first, second = self._xy(one)[both], self._xy(other)[both]
        rounding = 0.1 ** np.clip(min(_decimals(first, 1), _decimals(second, 1)), 2, 5)  # 1 km to 1 m.
        apart = (np.abs(first - each).max(axis=1) for each in (second, second[:, ::-1]))
        return any((each <= rounding).mean() > 0.9 for each in apart)

    def _filled(self, place: Columns) -> int:
        return int(np.count_nonzero(~np.isnan(self._xy(place)[:, 0])))

    def _distinct(self, place: Columns) -> int:
        x, y = self._xy(place).T
        return len(np.unique((x + 1j * y)[~np.isnan(x)]))


def _degrees(column: pd.Series) -> np.ndarray:
    """The numbers, or none if they cannot be degrees."""
    numbers = column.to_numpy(float, na_value=np.nan)
    numbers = numbers[np.isfinite(numbers) & (numbers != 0)]
    return numbers if np.count_nonzero(np.abs(numbers) > 180) * 10 < len(numbers) else numbers[:0]


def _decimals(numbers: np.ndarray, share: float = 0.5) -> int:
    """How many places that share of the numbers need, up to 9."""
    return next((n for n in range(9) if (np.round(numbers, n) == numbers).sum() >= share * numbers.size), 9)


def _lie_apart(one: np.ndarray, other: np.ndarray) -> bool:
    """A bid and an ask, or two axes of a sensor, have much the same range. A depot's place has none."""
    (low, high), (start, end) = np.percentile(one, [10, 90]), np.percentile(other, [10, 90])
    changes = len(one) < 3 or (np.ptp(one) > 0 and np.ptp(other) > 0)
    return changes and (high + 0.05 < start or end + 0.05 < low or max(-low, high, -start, end) > 90)
