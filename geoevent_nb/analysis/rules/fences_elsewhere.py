"""No fence is near any event: they are for another place, or their longitude and latitude are swapped."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely

from ...expressions.operands import locate
from ...geofences.index.fence_index import FenceIndex
from ...geofences.query import SpatialQuery
from ...geofences.relations import OPERATORS
from ...geometry.degrees import centres
from ...geometry.earth import GEOD, WGS84, is_placed, on_arrays, reproject
from ...model.batch import Batch
from ...service.node import Node
from ..fault import Fault
from ..harm import Harm
from ..trial import Trial, Unchecked

NEAR_KILOMETRES = 100
_SAMPLE = 100
_CELLS_A_DEGREE = 20  # One event stands for all in its cell, which is up to 8 km across.


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    traits = node.traits
    overlaid = (
        SpatialQuery(OPERATORS["intersects"], each, node.settings["geometry"]) for each in traits.overlays
    )
    for query in (*traits.queries, *overlaid):
        trial.require_events(name)
        rows = trial.received(name)
        if query.fences.sync is None and any(_sample_is_near(batch, query) for batch in rows.batches):
            continue
        places = _places(rows.batches, query.geometry)
        if not len(places):
            raise Unchecked("No event that reached it has a location.")
        if not len(fences := _fences_in_degrees(trial, query)):
            raise Unchecked("No event made a fence for it.")
        tree = shapely.STRtree(fences)
        kilometres, ends = _nearest(tree, places)
        if kilometres <= NEAR_KILOMETRES:
            continue
        if _nearest(tree, places[:, ::-1])[0] <= NEAR_KILOMETRES:
            advice = (
                "Longitude and latitude look swapped, since swapping them brings the two together: if the fences are "
                "the ones in the wrong place, read them with read_geofences(..., latitude_first=True)."
            )
        elif _nearest(tree, _places(_feeds_for(trial, name), "GEOMETRY"))[0] <= NEAR_KILOMETRES:
            continue  # The feed does come near, in events that a node above dropped.
        else:
            advice = "Check that the fences are the ones for this feed, and that both have the right CRS."
        return Fault(
            f"The nearest fence is about {kilometres:,.0f} km away.",
            Harm.at(
                trial.feed, rows.positions, "event", f"[is|are] over {NEAR_KILOMETRES} km from every fence"
            ),
            advice,
            f"that report is at {_in_words(ends[:2])}, and the fence at {_in_words(ends[2:])}",
            is_shared=True,
        )
    return None


def _feeds_for(trial: Trial, name: str) -> list[Batch]:
    """The feeds whose events can reach a node."""
    return [each for each in trial.timeline.feeds if trial.graph.names_reaching([each.definition.name])[name]]


def _fences_in_degrees(trial: Trial, query: SpatialQuery) -> np.ndarray:
    """For fences from a feed, every one that was sent."""
    if query.fences.sync is None:
        return np.concatenate([reproject(index.geometries, index.crs, WGS84) for index in query.indexes()])
    sent = [np.empty(0, object)]
    for batch in trial.received(trial.graph.holders[query.fences.sync]).batches:
        field = batch.definition.tagged("GEOMETRY")
        shapes = np.asarray(batch[field], object)
        sent.append(
            reproject(shapely.envelope(shapes[is_placed(shapes)]), batch.definition.fields[field].crs, WGS84)
        )
    return np.concatenate(sent)


def _sample_is_near(batch: Batch, query: SpatialQuery) -> bool:
    """The usual case, settled cheaply: a few of the events are near a fence."""
    field = _field(batch, query.geometry)
    if field is None:
        return False
    shapes = np.asarray(
        batch.values(field, np.arange(0, len(batch), len(batch) // _SAMPLE + 1)), dtype=object
    )

    def is_near(index: FenceIndex) -> bool:
        moved = reproject(shapes, batch.definition.fields[field].crs, index.crs)
        lines = reproject(_to_nearest(index.tree, moved[is_placed(moved)]), index.crs, WGS84)
        return _shortest(lines)[0] <= NEAR_KILOMETRES

    return any(map(is_near, query.indexes()))


def _field(batch: Batch, geometry: str) -> str | None:
    place = locate(geometry, batch.definition)
    return None if place is None else place[0]


def _places(batches: Sequence[Batch], geometry: str) -> np.ndarray:
    """Longitudes and latitudes, one for each cell that has an event. Those at (0, 0) count only if all are."""
    parts = [
        centres(np.asarray(batch[field], dtype=object), batch.definition.fields[field].crs)
        for batch in batches
        if (field := _field(batch, geometry))
    ]
    places = np.concatenate([np.empty((0, 2)), *parts])
    places = places[np.isfinite(places[:, 0])]
    cells = pd.Series(np.floor(places * _CELLS_A_DEGREE) @ [360 * _CELLS_A_DEGREE, 1])
    places = places[~cells.duplicated()]
    return places[places.any(axis=1)] if places.any() else places


def _nearest(tree: shapely.STRtree, places: np.ndarray) -> tuple[float, np.ndarray]:
    places = places[np.abs(places[:, 1]) <= 90]
    beyond = places[np.abs(places[:, 0]) > 170]  # A fence may be just across the antimeridian.
    return _shortest(_to_nearest(tree, shapely.points(np.r_[places, beyond - np.sign(beyond) * [360, 0]])))


def _to_nearest(tree: shapely.STRtree, shapes: np.ndarray) -> np.ndarray:
    """A line from each shape to its nearest fence."""
    rows, fences = tree.query_nearest(shapes, all_matches=False)
    return np.asarray(shapely.shortest_line(shapes[rows], tree.geometries[fences]))


def _shortest(lines: np.ndarray) -> tuple[float, np.ndarray]:
    """The kilometres of the shortest on the ground, and its two ends."""
    ends = shapely.get_coordinates(lines).reshape(-1, 4)
    if not len(ends):
        return np.inf, ends
    metres = np.nan_to_num(on_arrays(GEOD.inv, *ends.T)[2], nan=np.inf)
    return metres.min() / 1000, ends[metres.argmin()]


def _in_words(place: np.ndarray) -> str:
    return f"longitude {(place[0] + 180) % 360 - 180:.2f}, latitude {place[1]:.2f}"
