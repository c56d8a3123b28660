"""The chosen track: its line and stops on the map, and its strip."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import shapely

from ...analysis.exploration import ChosenEvents, Exploration
from ...analysis.visits import Stays
from ...geometry.degrees import centres, recentred
from ..map.locations import TrackLocations
from ..map.symbols import line
from ..map.viewport import Viewport, flattened
from ..words import Data
from .colours import SPEED, Colouring, figure
from .time_axis import TimeAxis

_MOST_VERTICES = 6000
_COLUMNS = 900  # Of the strip, in each of which only the extremes can be seen.


class ChosenTrack:
    """Its reports among the chosen events, in the order of their own time."""

    def __init__(
        self, feed: Exploration, locations: TrackLocations, track: str, choice: ChosenEvents
    ) -> None:
        self._feed, self._locations, self._track = feed, locations, track
        reports = feed.reports
        self._code = reports.names.index(track)
        own = np.arange(*feed.track_edges[self._code : self._code + 2])
        self._reports = own[choice.holds(reports.rows[own])]
        self._times, self._silences = reports.time[self._reports], feed.silences(track)
        self.places = locations.places[reports.rows[self._reports]]
        # A piece of the line begins after a silence, and after reports that are not chosen.
        silences_before = np.searchsorted(self._silences[:, 1], self._times, "right")
        self._begins = (np.diff(self._reports, prepend=-2) > 1) | (np.diff(silences_before, prepend=-1) > 0)
        self._stops = self._met(*feed.stops) if feed.has_geometry else np.empty(0, np.intp)

    def drawn(self, view: Viewport) -> list[Data]:
        if not len(self.places):
            return []
        pieces = np.split(self.places, np.flatnonzero(self._begins)[1:])
        paths = [path for each in pieces for path in line("route", each.tolist())["lines"]]
        lone, paths = [path[0] for path in paths if len(path) == 1], [path for path in paths if len(path) > 1]
        if len(self.places) > _MOST_VERTICES:
            seen = shapely.clip_by_rect(shapely.MultiLineString(paths), *view.bounds)
            parts = shapely.get_parts(shapely.simplify(seen, view.degrees_a_pixel, preserve_topology=False))
            paths = [shapely.get_coordinates(part).round(6).tolist() for part in parts]
        stops = self._feed.stops_frame.geometry.array[self._stops]
        spots = centres(np.asarray(stops), stops.crs)
        spots[:, 0] = recentred(spots[:, 0], self._locations.middle)
        drawn = [
            {"symbol": "route", "lines": paths},
            {"symbol": "report", "marks": thinned(np.array(lone).reshape(-1, 2), view)[0].tolist()},
            {"symbol": "stop", "marks": thinned(spots, view)[0].tolist()},
        ]
        return [each for each in drawn if each.get("lines") or each.get("marks")]

    def strip(self, colouring: Colouring | None, stays: Iterable[tuple[Stays, dict[str, int]]]) -> Data:
        """Its speed, or the number that colours the map. `stays` has those of each set of fences, with their tones."""
        feed, times, title = self._feed, self._times, self._locations.label(self._track)
        if not len(times):
            return {"title": title, "measure": "has no report among the chosen events"}
        axis = TimeAxis.over(int(times[0]), int(times[-1]), _COLUMNS)
        if colouring is not None and colouring.values is not None and colouring.name != SPEED:
            measure, values = colouring.name, colouring.values[feed.reports.rows[self._reports]]
        elif feed.has_geometry:
            measure, values = "speed in km/h", np.where(self._begins, np.nan, feed.speeds[self._reports])
        else:
            measure, values = "seconds between reports", feed.reports.since_last[self._reports] / 1e9

        def band(kind: str, start: int, end: int, **more: object) -> Data:
            shares = (
                min(max((int(each) - axis.start) / (axis.stop - axis.start), 0), 1) for each in (start, end)
            )
            return {"kind": kind, "span": [round(each, 4) for each in shares], **more}

        own = feed.reports.time
        start, stop = (each[self._stops] for each in feed.stops) if feed.has_geometry else ((), ())
        bands = [band("stop", own[first], own[after - 1]) for first, after in zip(start, stop, strict=True)]
        bands += [
            band("silence", *each) for each in self._silences if each[0] < times[-1] and each[1] > times[0]
        ]
        for found, tones in stays:
            last = found.stop - 1 + found.has_left
            for at in self._met(found.start, found.stop):
                name = found.names[found.fence[at]][1]
                bands.append(
                    band("stay", own[found.start[at]], own[last[at]], name=name, tone=tones.get(name, 0))
                )
        shares = (times - axis.start) / (axis.stop - axis.start)
        return {
            "title": title,
            "measure": measure,
            "axis": axis.data(),
            "bands": bands,
            **curve(shares, values, self._begins),
        }

    def _met(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Which of these ranges of reports hold one of ours."""
        chosen = self._reports
        return np.flatnonzero(chosen.searchsorted(np.maximum(stop, start + 1)) > chosen.searchsorted(start))


def curve(shares: np.ndarray, values: np.ndarray, begins: np.ndarray) -> Data:
    """Lines of points from 0 to 1 each way, cut where a value is null or a piece `begins`, and the scale's ends."""
    is_known = np.isfinite(values)
    if not is_known.any():
        return {"lines": [], "ends": ["", ""]}
    piece = np.cumsum(begins | ~is_known)[is_known]
    shares, values = shares[is_known], values[is_known]
    if len(values) > 2 * _COLUMNS:
        column = (shares * _COLUMNS).astype(np.int64)
        order, is_edge = np.lexsort([values, column]), np.diff(column, prepend=-1, append=-1) != 0
        kept = np.sort(order[is_edge[:-1] | is_edge[1:]])
        shares, values, piece = shares[kept], values[kept], piece[kept]
    low, high = min(values.min(), 0), max(values.max(), 0)
    points = np.column_stack([shares, (values - low) / (high - low or 1)]).round(4)
    lines = [each.tolist() for each in np.split(points, np.flatnonzero(np.diff(piece)) + 1)]
    return {"lines": lines, "ends": [figure(low), figure(high)]}


def thinned(places: np.ndarray, view: Viewport, pixels: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """Those in view, but only one of any that would lie on one another, and how many each stands for."""
    places = places[view.holds(places, -pixels)]
    cells = (flattened(places) // (pixels * view.degrees_a_pixel)) @ (1, 1j)
    _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
    return places[firsts].round(6), counts
