"""What the tracks that reach a node really did, beside the fences that it asks about."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..geofences.query import SpatialQuery
from ..geofences.store import Geofences
from ..model.batch import Batch
from .dependence import origins
from .tracks import TrackReports
from .trial import Trial
from .visits import Stays, find_stays


def movements(
    trial: Trial, name: str, queries: Sequence[SpatialQuery]
) -> Iterator[tuple[TrackReports, Geofences]]:
    """The true reports that a node's tests are about, with each set of fences once.

    Fences from a feed are left out: a step between two reports says nothing of a fence that moved meanwhile.
    """
    fences = {(query.geometry, *query.indexes()): query for query in queries if query.fences.sync is None}
    for batch in trial.received(name).batches:
        tags = batch.definition.tags
        for query in fences.values():
            if {"TRACK_ID", "GEOMETRY"} <= tags.keys() and query.geometry in ("GEOMETRY", tags["GEOMETRY"]):
                for whole in _whole_tracks(trial, name, batch):
                    yield trial.reports(whole), query.fences


def stays_of(trial: Trial, reports: TrackReports, fences: Geofences) -> Stays:
    return trial.once(("stays", reports, *fences.indexes()), lambda: find_stays(reports, fences))


def _whole_tracks(trial: Trial, name: str, batch: Batch) -> list[Batch]:
    """The feed's own events of a batch's tracks, so that a hidden one leaves no hole. Else the batch as it is."""
    is_as_given = all(
        origin is None for tag in ("GEOMETRY", "TRACK_ID") for origin, _ in origins(trial.graph, name, tag)
    ) and all(origin is None for origin, _ in origins(trial.graph, name, batch.definition.tags["GEOMETRY"]))
    if not is_as_given or any(
        trial.graph.nodes[each].traits.replaces for each in trial.graph.ancestors(name)
    ):
        return [batch]
    if len(batch) == len(trial.timeline):
        return trial.timeline.feeds if len(trial.timeline.feeds) == 1 else [batch]

    def work() -> list[Batch]:
        codes = trial.feed.tracks.codes
        is_there = np.zeros(len(trial.feed.tracks.names) + 1, bool)
        is_there[codes[batch.cause]] = True
        located = (
            each for each in trial.timeline.feeds if {"TRACK_ID", "GEOMETRY"} <= each.definition.tags.keys()
        )
        own = [each.take(is_there[codes[each.cause]]) for each in located]
        return [each for each in own if len(each)] or [batch]

    return trial.once(("whole tracks", batch), work)
