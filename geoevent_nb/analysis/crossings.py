"""The enters and exits in a stream of events, as tables that rules can set against each other."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..geofences.query import SpatialQuery
from ..geofences.relations import OPERATORS
from ..model.batch import Batch
from ..model.columns import objects
from ..model.keys import encode
from ..processors.no_operation import NoOperation
from ..processors.shared.location_caches import LocationCaches
from ..service.node import Node
from ..service.traits import enters_and_exits
from .context import RuleContext
from .harm import Terms
from .positions import united

_ALERT = ["position", "track", "fence"]


class Movement:
    """One definition's events as a fresh enter or exit sees them."""

    def __init__(self, batch: Batch, query: SpatialQuery) -> None:
        self.batch, self.query = batch, query
        caches = LocationCaches([query])
        self.steps = caches.observe_batch(NoOperation(), batch, caches.prepare(batch.definition))[
            query.source
        ]
        assert self.steps.moves is not None
        self.moves, self.locations = self.steps.moves, self.steps.locations
        self._found: dict[str, pd.DataFrame] = {}

    def found(self, operator: str) -> pd.DataFrame:
        """A `row` and a `fence` for each match."""
        if operator not in self._found:
            query = SpatialQuery(OPERATORS[operator], self.query.fences, self.query.geometry)
            parts, start = [], 0
            for index, matches in query.find_batch(self.steps):
                matched = np.flatnonzero(matches.codes)
                owners, fences = matches.members(matches.codes[matched])
                columns = {"fence": objects(index.names)[fences], "shape": index.geometries[fences]}
                parts.append(pd.DataFrame({"row": matched[owners] + start, **columns}))
                start += len(matches.codes)
            self._found[operator] = pd.concat(parts, ignore_index=True)
        return self._found[operator]

    @cached_property
    def tracks(self) -> tuple[np.ndarray, list[str]]:
        return encode(self.batch[self.batch.definition.tags["TRACK_ID"]])

    @cached_property
    def at_zero(self) -> np.ndarray:
        """The events at (0, 0), which is how many devices say that they have no position."""
        return (self.locations.x == 0) & (self.locations.y == 0)

    @cached_property
    def xy(self) -> tuple[np.ndarray, ...]:
        """The points in the fences' CRS."""
        index = self.query.indexes()[0]
        return index.projection(self.steps.crs).points(self.locations.x, self.locations.y)

    def alerts(self) -> pd.DataFrame:
        found = self.found(self.query.operator.name)
        return self.table(found["row"].to_numpy(), found["fence"])

    def table(self, rows: np.ndarray, fences: Any) -> pd.DataFrame:
        """The position and the track of each of these rows, beside a fence's name for each."""
        codes, names = self.tracks
        tracks = objects(names)[codes[rows]]
        return pd.DataFrame({"position": self.batch.cause[rows], "track": tracks, "fence": fences})


def movements(context: RuleContext, name: str, query: SpatialQuery) -> list[Movement]:
    """What a node's own enter or exit saw."""
    return moving(context, context.received(name).batches, query)


def moving(context: RuleContext, batches: Sequence[Batch], query: SpatialQuery) -> list[Movement]:
    """Nodes that ask the same of the same events share the answer."""
    question = query.identity()
    return [
        context.once((batch, question), partial(Movement, batch, query)) for batch in batches if len(batch)
    ]


def alerts(moves: Sequence[Movement]) -> pd.DataFrame:
    """A position, a track and a fence for each match."""
    parts = [each.alerts() for each in moves]
    table = pd.concat(parts) if parts else pd.DataFrame(columns=_ALERT)
    return table.astype({"position": np.int64, "track": object, "fence": object}).drop_duplicates()


def damage(right: pd.DataFrame, got: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The positions where a right alert is missing, and those where there is a false one."""
    both = right.merge(got, how="outer", on=_ALERT, indicator=True)
    missing, false = (both["position"][both["_merge"] == side] for side in ("left_only", "right_only"))
    return np.unique(missing), np.unique(false)


def crossing_terms(node: Node, tables: Sequence[pd.DataFrame]) -> Terms:
    """Words for a node's wrong enters and exits. `tables` has its alerts as they are, and as they should be."""
    nouns = {query.operator.name for query in enters_and_exits(node)}
    return Terms(
        nouns.pop() if len(nouns) == 1 else "crossing",
        united(table["position"].to_numpy() for table in tables),
        lost="{count} [is|are] lost",
        false="{count} [is|are] false",
        blank="{number} of {total} [loses its|lose their] name",
    )
