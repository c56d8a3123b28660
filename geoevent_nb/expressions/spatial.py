"""Spatial conditions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import geopandas as gpd

from ..geofences.query import SpatialQuery
from ..geofences.relations import SpatialOperator, operator_named
from ..geofences.store import Geofences, as_geofences
from ..model.batch import Batch
from ..model.errors import InputError
from ..model.event import Event
from ..model.options import one_of, text
from .conditions import TRUTH_IN_WORDS, Condition, Observed, ObservedBatch, Truths


@dataclass(frozen=True, repr=False, eq=False)
class Spatial(Condition):
    query: SpatialQuery
    match: str

    def __repr__(self) -> str:
        query = self.query
        arguments = [repr(query.operator.name), query.fences.source()]
        if self.match == "all" or query.operator.negated:
            arguments.append(f"match={self.match!r}")
        if query.geometry != "GEOMETRY":
            arguments.append(f"geometry={query.geometry!r}")
        return f"ge.spatial({', '.join(arguments)})"

    def test(self, event: Event, observed: Observed) -> bool | None:
        found = self.query.find(observed[self.query.source])
        if found is None:
            return None
        return bool(self._holds(found.total(), found.fences.count_in_force(found.clock)))

    def test_batch(self, batch: Batch, observed: ObservedBatch) -> Truths:
        steps = observed[self.query.source]
        answerable = steps.answerable()
        return Truths(self._holds(*self.query.count_batch(steps)) & answerable, ~answerable)

    def _holds(self, matched: Any, in_force: Any) -> Any:
        if self.match == "any":
            return matched > 0
        # With no fence in force an event is outside them all, but it is not inside them all.
        return (matched == in_force) & ((matched > 0) | self.query.operator.negated)

    def explain(self, event: Event, observed: Observed) -> str:
        step = observed[self.query.source]
        found = self.query.find(step)
        why = self.query.explain(step, found)
        if found is not None and self.match == "all":
            if found.inverted and found.hits:
                why = f"it {self.query.operator.fails} {found.fences.names[found.hits[0]]}"
            why += f", which makes {found.total()} of {found.fences.count_in_force(found.clock)} fences"
        return f"{self.describe()} is {TRUTH_IN_WORDS[self.test(event, observed)]} ({why})"

    def describe(self) -> str:
        query = self.query
        subject = "" if query.geometry == "GEOMETRY" else f"{query.geometry} "
        return f"{subject}{query.operator.name.upper()} {self.match.upper()} {query.fences.pattern()}"

    def queries(self) -> tuple[SpatialQuery, ...]:
        return (self.query,)

    def fields(self) -> tuple[str, ...]:
        return (self.query.geometry, "TRACK_ID") if self.query.operator.cached else (self.query.geometry,)

    def uses_clock(self) -> bool:
        return self.query.fences.uses_clock()

    def with_fences(self, change: Callable[[Geofences], Geofences]) -> Condition:
        return Spatial(self.query.on(change(self.query.fences)), self.match)


def any_query(condition: Condition) -> SpatialQuery | None:
    """The condition's spatial query, if the whole condition is one test against any fence. Otherwise None."""
    return condition.query if isinstance(condition, Spatial) and condition.match == "any" else None


def spatial(
    operator: SpatialOperator,
    fences: Geofences | gpd.GeoDataFrame,
    *,
    match: Literal["any", "all"] | None = None,
    geometry: str = "GEOMETRY",
) -> Condition:
    """A condition on where an event is. With no geometry to test it is unknown, like SQL on a null.

    Parameters
    ----------
    operator : str
        inside, outside, enter, exit, contains, crosses, disjoint, equals, intersects, overlaps, touches or within, in
        any letter case. The event is the subject. Enter and exit compare it with the last event that the same node
        received for its track; a line or a polygon must go from wholly outside to wholly inside, or back.
    fences : Geofences or GeoDataFrame
    match : {"any", "all"}, optional
        *ANY* or *ALL* of the fences. It is "any", except that outside and disjoint over several fences must say which.
    geometry : str, default "GEOMETRY"
        The field or tag to test.

    Returns
    -------
    Condition

    Examples
    --------
    A point on the edge is inside.

    >>> import geopandas, shapely
    >>> import geoevent_nb as ge
    >>> yard = geopandas.GeoDataFrame({"name": ["Yard"]}, geometry=[shapely.box(10, 50, 11, 51)], crs=4326)
    >>> inside = ge.Filter(ge.spatial("inside", yard))
    >>> [len(inside.process({"lon": lon, "lat": 50.5})) for lon in (10.0, 9.999)]
    [1, 0]
    """
    query = SpatialQuery(operator_named(operator), as_geofences(fences), text(geometry, "geometry"))
    are_several = query.fences.sync is not None or any(len(index) > 1 for index in query.fences.indexes())
    if match is None and query.operator.negated and are_several:
        raise InputError(
            f'{query.operator.name!r} over several fences needs match=. Pass match="all" for "in none of '
            'them", or match="any" for "outside at least one", which is nearly always true.'
        )
    usual = "all" if query.operator.negated else "any"
    return Spatial(query, usual if match is None else one_of(match, ("any", "all"), "match"))
