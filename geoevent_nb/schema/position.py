"""Which columns hold the location. Names and values propose it, and it must be there and change."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pyproj
import shapely
from geopandas.array import GeometryDtype

from ..model.errors import InputError, listed, listening
from .cells import first_values
from .coordinates import hemisphere_axis, off_the_globe, read_axes, side_of
from .names import axis, describes, is_headerless, names_a_side, pair_order, pair_rank, place_rank, shape_rank
from .origin import Origin
from .reading import AmbiguousReading, Chosen
from .sample import Sample, in_track_order
from .shapes import PAIR, column_notation, plain_points, read_shapes

Place = tuple[str, ...]  # A column of geometry, or x and y.
_UNNAMED = 0.5  # The rank of two columns of numbers, which do not say which is which.
_PLAIN, _ROUGH = 4, 0.5


def position_by_name(
    columns: Mapping[str, pd.Series], crs: pyproj.CRS | None = None, active: str | None = None
) -> Place:
    """For rows that are no tracks, such as fences: no column, the one that holds geometries, or x and y."""
    return PositionSearch(Sample(columns, by_name=True)).choose(crs, active).columns


class PositionSearch:
    """`times` gives the likeliest, to put a track's rows in order."""

    def __init__(self, sample: Sample, times: Callable[[], np.ndarray | None] = lambda: None) -> None:
        self._sample, self._times = sample, times
        self._read: dict[Place, np.ndarray] = {}
        self._steps: list[tuple[np.ndarray, np.ndarray]] = []

    def choose(self, crs: pyproj.CRS | None, active: str | None) -> Chosen:
        if active in self._sample.table:
            return Chosen((active or "",), "it is the table's geometry")
        ranks = dict(self._in_one_column()) | dict(self._named_pairs(crs))
        ranks |= dict(self._unnamed_pairs({name for place in ranks for name in place}))
        if not ranks:
            self._refuse_half()
            return Chosen((), "no column holds one")
        fitting = ranks if self._sample.by_name or len(ranks) == 1 else self._fitting(ranks)
        leaders = [place for place, rank in fitting.items() if rank == max(fitting.values())]
        by_name = max(ranks, key=ranks.__getitem__)
        if ranks[leaders[0]] == ranks[by_name]:
            reason = "by its name" if ranks[by_name] > 1 else "by its values"
        elif self._agree(leaders[0], by_name):
            reason = f"it is there in more rows than {listed(by_name)}"
        else:
            reason = f"it moves as a track does, and {listed(by_name)} not"
            leaders += [by_name] if ranks[by_name] >= _PLAIN and self._filled(by_name) else []
        orders = [each for place in leaders for each in self._orders(place, ranks[place])]
        if len(orders) > 1:
            options = "; or ".join(
                f"x={p[0]!r}, y={p[1]!r}" if p[1:] else f"geometry={p[0]!r}" for p in orders[:6]
            )
            raise AmbiguousReading(
                f"The data does not say which is the location, with the longitude as x. Pass {options}; "
                "or geometry=False for none."
            )
        return Chosen(orders[0], reason)

    def latitude_first(self, place: Place, crs: pyproj.CRS | None, *, is_given: bool) -> bool | None:
        """For a column of "a,b". The documented order is x,y, but a `location` is as often the other way."""
        if (
            len(place) != 1
            or column_notation(column := self._sample[place[0]]) != PAIR
            or pair_order(place[0])
        ):
            return None
        if crs is not None and not crs.is_geographic:
            return False
        x, y = self.coordinates(place).T
        usual, other = off_the_globe(x, y).sum(), off_the_globe(y, x).sum()
        if usual != other or usual:
            return bool(other * 20 < usual)
        is_geojson = place[0].lower().endswith("coordinates") and not isinstance(
            first_values(column, 1)[0], str
        )
        if is_given or is_geojson or shape_rank(place[0]) == 2 or is_headerless(self._sample.table):
            return False
        raise AmbiguousReading(
            f"{place[0]!r} holds pairs such as {first_values(column, 1)[0]}, which fit with the latitude first or "
            "with the longitude first. Pass latitude_first=True or latitude_first=False."
        )

    def hemispheres(self, place: Place) -> tuple[str, ...]:
        """The columns of letters that give x and y their signs, as they do in NMEA."""
        if len(place) != 2:
            return ()
        found = [
            [name for name in self._sample.table if name not in place and self._sides(name) == sides]
            for sides in "xy"
        ]
        following = dict(pairwise(self._sample.table))
        chosen = []
        for name, own in zip(place, found, strict=True):
            # A bus may be heading S. So it takes a name, or the letters of both axes.
            own = [side for side in own if names_a_side(side) or (all(found) and not describes(side))]
            chosen.append(following[name] if following.get(name) in own else next(iter(own), ""))
        return tuple(chosen) if any(chosen) else ()

    def coordinates(self, place: Place) -> np.ndarray:
        """Each row's x and y, or NaN. Faults are reported when the table is cast."""
        if place not in self._read:
            origin, columns = Origin(lenient=True), [self._sample[name].rename(name) for name in place]
            with listening(lambda _: None):
                if len(place) == 2:
                    xy = np.column_stack(read_axes(columns[0], columns[1], origin))
                elif (points := plain_points(columns[0])) is not None:
                    xy = np.column_stack([points.xs, points.ys])
                elif isinstance(columns[0].dtype, GeometryDtype):
                    xy = shapely.bounds(np.asarray(columns[0].array))[:, :2]
                else:
                    xy = shapely.bounds(read_shapes(columns[0], place[0], origin).geometries)[:, :2]
            is_there = np.isfinite(xy).all(axis=1) & xy.any(axis=1)
            self._read[place] = np.where(is_there[:, None], xy, np.nan)
        return self._read[place]

    def points(self, place: Place) -> np.ndarray | None:
        """Coordinates to measure steps with. No step crosses the globe for passing the antimeridian."""
        if not place or self._sample.by_name or not self._filled(place):
            return None
        x, y = self.coordinates(place).T
        off = off_the_globe(x, y)
        if off.sum() * 2 > self._filled(place):
            return self.coordinates(place)
        x, y = np.radians(np.where(off, np.nan, [x, y]))
        return np.column_stack([np.cos(x) * np.cos(y), np.sin(x) * np.cos(y), np.sin(y)])

    def _in_one_column(self) -> Iterator[tuple[Place, float]]:
        for name, column in self._sample.table.items():
            if isinstance(column.dtype, GeometryDtype):
                yield (name,), 20 + shape_rank(name)
            elif shape_rank(name) == 2 and not column.notna().any():
                yield (name,), 15 if column.empty else 0.1
            elif written := column_notation(column):
                rank = place_rank(name)
                if written != PAIR:
                    yield (name,), rank or 0.7
                # Under another name, "1,5" is more likely a number than a point.
                elif rank or (name in self._sample.searched and self._has_decimals(name)):
                    yield (name,), 3 if 3 < rank < _PLAIN else rank or 0.6

    def _has_decimals(self, name: str) -> bool:
        digits = 1 if is_headerless(self._sample.table) else 3
        return any(
            len(re.findall(rf"\.\d{{{digits}}}", str(each))) > 1
            for each in first_values(self._sample[name], 9)
        )

    def _named_pairs(self, crs: pyproj.CRS | None) -> Iterator[tuple[Place, float]]:
        groups: dict[tuple[str, tuple[str, ...]], dict[str, list[str]]] = {}
        for name in self._sample.table:
            if (fit := axis(name)) and not self._sides(name):
                groups.setdefault(fit[1:], {"x": [], "y": []})[fit[0]].append(name)
        projected = crs is not None and not crs.is_geographic
        for (unit, rest), group in groups.items():
            rank = pair_rank(unit, rest) + (10 if projected and unit != "degrees" else 0)
            yield from (((x, y), rank) for x in group["x"] for y in group["y"])

    def _unnamed_pairs(self, named: set[str]) -> Iterator[tuple[Place, float]]:
        """Values that name their hemispheres, or else decimals as fine and as steady as coordinates are."""
        names = [name for name in self._sample.searched if name not in named and not describes(name)]
        sided = {self._axis_by_letters(name): name for name in reversed(names)}
        if "x" in sided and "y" in sided:
            yield (sided["x"], sided["y"]), 0.8
            return
        is_bare = is_headerless(self._sample.table)
        fine = [name for name in names if self._could_be_degrees(name, 1 if is_bare else 4)][:12]
        adjacent = [pair for pair in pairwise(self._sample.table) if set(pair) <= set(fine)]
        if is_bare:
            yield from ((pair, _UNNAMED) for pair in adjacent[:1])
            return
        pairs = [
            pair for pair in combinations(fine, 2) if self._orders(pair, _UNNAMED) and self._lie_apart(pair)
        ]
        smooth = [pair for pair in pairs if self._roughness(pair) < _ROUGH]
        # In a snapshot nothing moves.
        rounded = [
            pair for pair in pairs if pair in adjacent and not named and all(map(self._is_rounded, pair))
        ]
        likely = [pair for pair in adjacent if pair in smooth or pair in rounded]
        yield from ((pair, _UNNAMED) for pair in likely or smooth)

    def _axis_by_letters(self, name: str) -> str | None:
        column = self._sample.table[name]
        if column.dtype.kind not in "Of" or not (values := first_values(column, 1)):
            return None
        if column.dtype.kind == "O" and (found := hemisphere_axis(str(values[0])[:60])):
            return found
        following = dict(pairwise(self._sample.searched)).get(name)
        return self._sides(following) if following and re.fullmatch(r"\d+\.\d+", str(values[0])) else None

    def _sides(self, name: str) -> str | None:
        """For a column of hemispheres, their axis."""
        column = self._sample.table[name]
        if column.dtype.kind != "O" or not all(map(side_of, first_values(column, 1))):
            return None
        letters = {side_of(value) for value in first_values(column)}
        return (
            None if not letters else "x" if letters <= {"E", "W"} else "y" if letters <= {"N", "S"} else None
        )

    def _numbers(self, name: str) -> np.ndarray:
        numbers = self._sample[name].to_numpy(float, na_value=np.nan)
        return numbers[np.isfinite(numbers) & (numbers != 0)]

    def _could_be_degrees(self, name: str, decimals: int) -> bool:
        if self._sample.table[name].dtype.kind != "f" or not len(numbers := self._numbers(name)):
            return False
        is_fine = np.round(numbers, decimals - 1) != numbers
        changes = decimals < 4 or len(numbers) < 3 or np.ptp(numbers) > 0
        return bool(changes and is_fine.mean() > 0.5 and (np.abs(numbers) <= 180).mean() > 0.9)

    def _is_rounded(self, name: str) -> bool:
        """As a receiver's degrees are, and the results of arithmetic are not."""
        numbers = self._numbers(name)
        return bool(
            (np.round(numbers, 8) == numbers).all() and (np.round(numbers, 4) != numbers).mean() > 0.5
        )

    def _lie_apart(self, pair: Place) -> bool:
        """A bid and an ask, or two axes of a sensor, have much the same range."""
        (low, high), (other_low, other_high) = (np.percentile(self._numbers(name), [10, 90]) for name in pair)
        return bool(
            high + 0.05 < other_low or other_high + 0.05 < low or max(-low, high, -other_low, other_high) > 90
        )

    def _orders(self, place: Place, rank: float) -> list[Place]:
        """The ways round in which a place fits on the globe."""
        if rank != _UNNAMED:
            return [place]
        x, y = self.coordinates(place).T
        is_fine = all(self._could_be_degrees(name, 3) for name in place)
        fits = {place: off_the_globe(x, y).mean() < 0.05, place[::-1]: off_the_globe(y, x).mean() < 0.05}
        return [each for each, on_globe in fits.items() if on_globe or not is_fine] or (
            list(fits) if is_headerless(self._sample.table) else []
        )

    def _fitting(self, ranks: Mapping[Place, float]) -> dict[Place, float]:
        """Without a place that is only a copy of another, or that stands still or jumps about while another moves."""
        places = sorted(ranks, key=lambda place: (-ranks[place], -len(place), -self._distinct(place)))[:8]
        kept: list[Place] = []
        for place in places:
            is_part = any(
                self._filled(place) <= 0.75 * self._filled(other) and self._agree(place, other)
                for other in places
            )
            if not is_part and not any(self._agree(place, other) for other in kept):
                kept.append(place)
        fitting = [place for place in kept if not any(self._outdoes(other, place) for other in kept)]
        return {place: ranks[place] for place in fitting or kept or places}

    def _outdoes(self, place: Place, other: Place) -> bool:
        own, others = self._roughness(place), self._roughness(other)
        if self._distinct(place) >= max(2 * self._distinct(other), 2):
            return own < 1 or self._sample.length < 20
        is_as_full = self._distinct(place) * 2 > self._distinct(other)
        return is_as_full and self._sample.length >= 20 and own < _ROUGH and own * 3 < others

    def _agree(self, one: Place, other: Place) -> bool:
        """Whether they are the same place, but for rounding or the order of the axes."""
        first, second = self.coordinates(one), self.coordinates(other)
        both = ~np.isnan(first[:, 0] + second[:, 0])
        apart = (np.abs(first[both] - each[both]).max(axis=1) for each in (second, second[:, ::-1]))
        rounding = max(_last_digit(first[both]), _last_digit(second[both]))
        return bool(both.any()) and any((each <= rounding).mean() > 0.9 for each in apart)

    def _filled(self, place: Place) -> int:
        return int(np.count_nonzero(~np.isnan(self.coordinates(place)[:, 0])))

    def _distinct(self, place: Place) -> int:
        x, y = self.coordinates(place).T
        return len(np.unique((x + 1j * y)[~np.isnan(x)]))

    def _roughness(self, place: Place) -> float:
        """The rougher axis's steps as a share of its spread, in the tracks that suit it best. Noise has 1.4."""
        if not self._steps:
            orders = [None] if (ticks := self._times()) is None else [None, ticks]
            names = [None, *self._sample.labels, *self._sample.named_ids]
            every = (in_track_order(self._sample.tracks(name), times) for name in names for times in orders)
            self._steps = [steps for steps in every if len(steps[0]) * 3 >= self._sample.length]
        xy = self.coordinates(place)
        if self._filled(place) < 2:
            return np.inf
        spread = np.nanmean(np.abs(xy - np.nanmedian(xy, axis=0)), axis=0)
        moves = (np.abs(xy[ends] - xy[starts]) for starts, ends in self._steps)
        filled = (each[~np.isnan(each[:, 0])] for each in moves)
        shares = ((each.mean(axis=0) / np.maximum(spread, 1e-12)).max() for each in filled if len(each))
        return float(min(shares, default=np.inf))

    def _refuse_half(self) -> None:
        lone = [name for name in self._sample.table if (fit := axis(name)) and fit[1:] == ("degrees", ())]
        if lone:
            raise InputError(
                f"{lone[0]!r} is one coordinate, and no column looks like the other. Name the two with x= and y=, "
                f"or pass geometry=False. The columns are {listed(self._sample.table)}."
            )


def _last_digit(numbers: np.ndarray) -> float:
    """What it is worth in degrees, from a kilometre down to about the metre that a 32-bit float holds."""
    return next((0.1**places for places in (2, 3, 4) if (np.round(numbers, places) == numbers).all()), 1e-5)
