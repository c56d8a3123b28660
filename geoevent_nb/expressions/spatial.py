"""Spatial conditions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import geopandas as gpd

from ..geofences.probe import Probe
from ..geofences.relations import operator_named
from ..geofences.store import Geofences, as_geofences
from ..model.batch import Batch
from ..model.errors import InputError
from ..model.event import Event
from ..model.options import one_of, text
from .conditions import TRUTH_IN_WORDS, Condition, Scene, Scenes, Truths


@dataclass(frozen=True, repr=False, eq=False)
class Spatial(Condition):
    _probe: Probe
    _match: str

    def __repr__(self) -> str:
        probe = self._probe
        arguments = [repr(probe.operator.name), probe.fences._source()]
        if self._match == "all" or probe.operator.negated:
            arguments.append(f"match={self._match!r}")
        if probe.geometry != "GEOMETRY":
            arguments.append(f"geometry={probe.geometry!r}")
        return f"ge.spatial({', '.join(arguments)})"

    def _test(self, event: Event, scene: Scene) -> bool | None:
        found = self._probe.find(scene[self._probe.source])
        if found is None:
            return None
        return bool(self._holds(found.total(), found.fences.count_in_force(found.clock)))

    def _test_batch(self, batch: Batch, scenes: Scenes) -> Truths:
        steps = scenes[self._probe.source]
        answerable = steps.answerable()
        return Truths(self._holds(*self._probe.count_batch(steps)) & answerable, ~answerable)

    def _holds(self, matched: Any, in_force: Any) -> Any:
        if self._match == "any":
            return matched > 0
        # With no fence in force an event is outside them all, but it is not inside them all.
        return (matched == in_force) & ((matched > 0) | self._probe.operator.negated)

    def _explain(self, event: Event, scene: Scene) -> str:
        step = scene[self._probe.source]
        found = self._probe.find(step)
        why = self._probe.explain(step, found)
        if found is not None and self._match == "all":
            if found.inverted and found.hits and not self._probe.operator.cached:
                why = f"it {self._probe.operator.fails} {found.fences.names[found.hits[0]]}"
            why += f", which makes {found.total()} of {found.fences.count_in_force(found.clock)} fences"
        return f"{self._describe()} is {TRUTH_IN_WORDS[self._test(event, scene)]} ({why})"

    def _describe(self) -> str:
        probe = self._probe
        subject = "" if probe.geometry == "GEOMETRY" else f"{probe.geometry} "
        return f"{subject}{probe.operator.name.upper()} {self._match.upper()} {probe.fences._pattern()}"

    def _probes(self) -> tuple[Probe, ...]:
        return (self._probe,)

    def _fields(self) -> tuple[str, ...]:
        return (self._probe.geometry, "TRACK_ID") if self._probe.operator.cached else (self._probe.geometry,)

    def _uses_clock(self) -> bool:
        return self._probe.fences._uses_clock()

    def _with_fences(self, change: Callable[[Geofences], Geofences]) -> Condition:
        return Spatial(self._probe._with_fences(change), self._match)


def spatial(
    operator: str,
    fences: Geofences | gpd.GeoDataFrame,
    *,
    match: str | None = None,
    geometry: str = "GEOMETRY",
) -> Condition:
    """A condition on where an event is, relative to `"any"` (the default) or `"all"` of the fences.

    The operators are inside, outside, enter, exit, contains, crosses, disjoint, equals, intersects,
    overlaps, touches and within. With no geometry to test, the condition is unknown, like SQL on a null.
    """
    probe = Probe(operator_named(operator), as_geofences(fences), text(geometry, "geometry"))
    if match is None and probe.operator.negated and any(len(index) > 1 for index in probe.fences._indexes()):
        raise InputError(
            f'{probe.operator.name!r} over several fences needs match=. Pass match="all" for "in none of '
            'them", or match="any" for "outside at least one", which is nearly always true.'
        )
    usual = "all" if probe.operator.negated else "any"
    return Spatial(probe, usual if match is None else one_of(match, ("any", "all"), "match"))
