"""A track that lingers on a fence's edge enters and exits again and again."""

from __future__ import annotations

import numpy as np
import shapely

from ...geofences.index.matches import spread
from ...geofences.store import Geofences
from ...model.errors import counted
from ...service.node import Node
from ..fault import Fault
from ..harm import Harm
from ..movements import movements, stays_of
from ..positions import united
from ..tracks import TrackReports
from ..trial import Trial
from ..visits import Stays
from .starved import is_starved

JITTER_METRES = 25
_METRES_A_DEGREE = 111_320


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not (queries := node.traits.enters_and_exits):
        return None
    trial.require_events(name)
    if is_starved(trial, name):
        return None
    positions, tracks, examples = [], set[str](), []
    for reports, fences in movements(trial, name, queries):
        stays = stays_of(trial, reports, fences)
        at, fence = _flaps(reports, fences, stays)
        if len(at):
            first = int(reports.positions[at].argmin())
            positions.append(reports.positions[at])
            tracks.update(reports.names[each] for each in np.unique(reports.track[at]))
            examples.append(
                f"the first is track {reports.names[reports.track[at[first]]]} at {stays.names[fence[first]][1]!r}"
            )
    if not positions:
        return None
    return Fault(
        f"{counted(len(tracks), 'track')} went back and forth over an edge without getting {JITTER_METRES} m from it.",
        Harm.at(trial.feed, united(positions), "crossing", "[is|are] only jitter"),
        "Move the edge away from where tracks linger, or use an IncidentDetector that opens inside the fence and "
        "closes outside a buffer of it.",
        examples[0],
        culprits=[],
        is_shared=True,
    )


def _flaps(reports: TrackReports, fences: Geofences, stays: Stays) -> tuple[np.ndarray, np.ndarray]:
    """The crossings around two spells in a row that never get clear of the edge, and their fences."""
    came, left = ~stays.is_first_seen & ~stays.is_crossing, stays.has_left & ~stays.is_crossing
    at, fence = np.r_[stays.start[came], stays.stop[left]], np.r_[stays.fence[came], stays.fence[left]]
    order = np.lexsort([at, fence])
    at, fence = at[order], fence[order]

    # A spell runs from one crossing up to the next. Its first report rules most of them out.
    is_spell = np.r_[(fence[1:] == fence[:-1]) & (np.diff(reports.track[at]) == 0), False]
    spells = np.flatnonzero(is_spell & (np.r_[is_spell[1:], False] | np.r_[False, is_spell[:-1]]))
    if not len(spells):
        return spells, spells
    edges = _Edges(reports, fences, stays.names)
    spells = spells[edges.are_near(at[spells], fence[spells])]
    spells = spells[np.isin(spells + 1, spells) | np.isin(spells - 1, spells)]
    owners, members = spread(at[spells + 1] - at[spells], at[spells])
    is_shaky = np.zeros(len(at) + 1, bool)
    is_far = ~edges.are_near(members, fence[spells][owners])
    is_shaky[spells[np.bincount(owners, is_far, len(spells)) == 0]] = True
    starts = np.flatnonzero(is_shaky[:-1] & is_shaky[1:])
    flaps = np.unique(np.r_[starts, starts + 1, starts + 2])
    return at[flaps], fence[flaps]


class _Edges:
    """The outlines of some fences, each as it last was."""

    def __init__(self, reports: TrackReports, fences: Geofences, names: list[tuple[str, str]]) -> None:
        self._reports, self._index = reports, fences.indexes()[0]
        shapes = {
            (category, name): shape
            for index in fences.indexes()
            for category, name, shape in zip(index.categories, index.names, index.geometries, strict=True)
        }
        self._outlines = shapely.boundary(np.array([shapes[name] for name in names], dtype=object))
        shapely.prepare(self._outlines)

    def are_near(self, at: np.ndarray, fences: np.ndarray) -> np.ndarray:
        """Whether each of these reports is within the jitter of its fence's edge."""
        places, rows, crs = self._reports.places, self._reports.rows[at], self._index.crs
        x, y = self._index.projection(places.crs).points(places.locations.x[rows], places.locations.y[rows])
        unit = _METRES_A_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
        narrowing = np.cos(np.radians(y)) if crs.is_geographic else np.ones(len(y))
        edges, points, near = self._outlines[fences], shapely.points(x, y), np.isfinite(x)
        near[near] = shapely.dwithin(edges[near], points[near], JITTER_METRES / unit / narrowing[near])
        ends = shapely.get_coordinates(shapely.shortest_line(edges[near], points[near]))
        across, up = (ends[::2] - ends[1::2]).T
        near[near] = np.hypot(across * narrowing[near], up) * unit <= JITTER_METRES
        return near
