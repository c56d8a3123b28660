"""The base of the processors that can ask spatial questions: Filter, GeoTagger, Choice and IncidentDetector."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition, leaves, with_fences
from ...geofences.query import LocationSource, Sighting, SpatialQuery, Steps
from ...geofences.store import Geofences
from ...model.batch import Batch, arrival_order
from ...model.definition import Definition
from ...model.event import Event
from ...service.built_in import BuiltIn
from ...service.traits import Memory, Outcome, Traits
from .location_caches import LocationCaches, SourceFields

UNTRACKED = Outcome("note", "no track id")


class SpatialNode(BuiltIn):
    """The base of the processors that test events against fences. A subclass calls `_ask` in `__init__`."""

    def _ask(self, queries: Iterable[SpatialQuery] = (), conditions: Sequence[Condition] = ()) -> None:
        """Ask these of every event, and add what follows from that to the traits."""
        queries = (*queries, *(query for condition in conditions for query in condition.queries()))
        geometries = [query.geometry for query in queries]
        fields = [field for condition in conditions for field in condition.fields()]
        timed: list[Condition | Geofences] = [*conditions, *(query.fences for query in queries)]
        usual: Traits = self.traits
        self.traits = replace(
            usual,
            queries=queries,
            conditions=tuple(conditions),
            reads=_distinct(*usual.reads, *fields, *geometries),
            needs_clock=usual.needs_clock or any(each.uses_clock() for each in timed),
            needs_tags=_distinct(*usual.needs_tags, *{"GEOMETRY"}.intersection(geometries)),
        )
        if self.traits.enters_and_exits:
            self.traits = _remembering(self.traits)

    def start(self) -> None:
        self._locations = LocationCaches(self.traits.queries)

    def sandbox(self) -> None:
        # A Run explains an event by playing it again, so it must find the fences that it had the first time.
        self._change_fences(Geofences.pinned)

    def lose_fences(self, start: int, stop: int) -> None:
        self._change_fences(lambda fences: fences.gone(start, stop))

    def _change_fences(self, change: Callable[[Geofences], Geofences]) -> None:
        vars(self).update({name: with_fences(value, change) for name, value in vars(self).items()})
        queries, conditions = with_fences((self.traits.queries, self.traits.conditions), change)
        self.traits = replace(self.traits, queries=queries, conditions=conditions)
        self.start()
        self.context.adopt(self)

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        if len(batches) < 2 or not self._locations.caches:
            return super().handle_stream(batches, until)
        # Definitions are handled one after another, but the cache's peak follows their order of arrival.
        size, growths = self.size(), list[np.ndarray]()
        self._locations.growths = growths
        try:
            sent = super().handle_stream(batches, until)
        finally:
            self._locations.growths = None
        if growths:
            self.note_size(size + np.concatenate(growths)[arrival_order(batches)].cumsum().max())
        return sent

    def size(self) -> int:
        return self._locations.size()

    def cache_frame(self) -> pd.DataFrame:
        return self._locations.cache(self.synced_fences())

    def cache_frame_with(self, keys: Collection[str | None]) -> pd.DataFrame:
        return self._locations.cache(self.synced_fences(), keys)

    def remembers(self, definition: str, key: str) -> Iterable[Memory]:
        return self._locations.remembers((definition, key), self.context.clock, self.synced_fences())

    def _facts(self, observed: Mapping[LocationSource, Sighting]) -> dict[str, Any]:
        """For the Stepper: the track, the location that the event was compared with, and if it entered or left."""
        facts: dict[str, Any] = {}
        for query in () if self.context.observer is None else self.traits.enters_and_exits:
            step = observed[query.source]
            facts = {"key": step.track, "previous": step.before} | facts
            if (found := query.find(step)) is not None and found.total():
                facts.setdefault("mark", query.operator.holds)
        return facts


class ConditionNode(SpatialNode):
    """A node that tests conditions. Call `_observe` once for each event."""

    def prepare(self, definition: Definition) -> Any:
        return self._sources(definition)

    def _sources(self, definition: Definition) -> tuple[SourceFields, ...]:
        """Check the conditions against a definition. Keep the result in the plan, for `_observe`."""
        for condition in self.traits.conditions:
            for leaf in leaves(condition):
                leaf.check(definition)
        return self._locations.prepare(definition)

    def _observe(self, event: Event, sources: tuple[SourceFields, ...]) -> dict[LocationSource, Sighting]:
        """Update the previous locations, and give what was observed, for `condition._test` and `._explain`."""
        if not sources:
            return {}
        observed = self._locations.observe(self, event, sources)
        if any(source.cached and step.track is None for source, step in observed.items()):
            self.count(UNTRACKED, lambda: "it has no track id, so it can neither enter nor exit")
        return observed

    def _observe_batch(self, batch: Batch, sources: tuple[SourceFields, ...]) -> dict[LocationSource, Steps]:
        observed = self._locations.observe_batch(self, batch, sources)
        if moves := next((steps.moves for steps in observed.values() if steps.moves), None):
            self.count_rows(UNTRACKED, batch, ~moves.tracked)
        return observed


def _remembering(traits: Traits) -> Traits:
    """Add what follows from keeping each track's previous location, as enter and exit do."""
    queries = traits.enters_and_exits
    limits = [query.fences.max_tracks for query in queries if query.fences.max_tracks is not None]
    first_events = [f"first_event_triggers_{query.operator.name}" for query in queries]
    return replace(
        traits,
        reads=_distinct(*traits.reads, "TRACK_ID"),
        stateful=True,
        needs_tags=_distinct(*traits.needs_tags, "TRACK_ID"),
        couples_keys=traits.couples_keys or bool(limits),
        capacity=min(limits, default=traits.capacity),
        knobs=_distinct(*traits.knobs, *first_events, "max_tracks"),
    )


def _distinct(*names: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
