"""GeoTagger: add the names of the fences that an event stands in some relation to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..geofences.enter_exit import Fences
from ..geofences.index.fence_index import FenceIndex
from ..geofences.index.matches import Matches
from ..geofences.query import SpatialQuery
from ..geofences.relations import SpatialOperator, operator_named, split_operator
from ..geofences.store import Geofences, as_geofences
from ..geofences.synced.history import FencesByRow
from ..model.batch import Batch
from ..model.clock import CLOCK
from ..model.collector import collector_paused
from ..model.columns import Column, objects, stack
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, new_event
from ..model.fields import LIST, STRING, TEXT, UNKNOWN, FieldType
from ..model.options import flag, one_of, text
from ..service.form import (
    FENCES,
    YES_NO,
    Branch,
    Form,
    Parameter,
    Server,
    Sheet,
    Switch,
    ValueFormat,
    new_definition,
    options,
)
from ..service.traits import Outcome, Traits
from .shared.location_caches import SourceFields
from .shared.spatial_node import SpatialNode

NO_GEOMETRY = Outcome("null", "no geometry")
NO_TRACK_ID = Outcome("null", "no track id")
FIRST_EVENT = Outcome("null", "first event")
NO_MATCH = Outcome("null", "no fence matched")
TAGGED_FIRST = Outcome("note", "tagged on a first event")

FORMATS = {"delimited": "Delimited Value", "list": "List", "group": "Group"}  # With the Manager's labels.


def _any_operator(text: str, server: Server) -> str:
    operator, match = split_operator(text)
    if match == "all":
        raise InputError("A GeoTagger with an ALL operator is not understood.")
    return str(operator)


class _TagPlan(NamedTuple):
    sources: tuple[SourceFields, ...]
    field: str
    output: Definition


class GeoTagger(SpatialNode):
    """Write the names of the fences that an event matches into a field, or null. No event is dropped.

    Enter and exit compare each event with the last one that this node received for its track, so a filter above it
    can hide the event that it needs. A line or a polygon must go from wholly outside to wholly inside, or back.

    Parameters
    ----------
    fences : Geofences or GeoDataFrame
        *Geofence(s)*.
    operator : str, default "inside"
        *Spatial Operator*: one of those of `spatial`, in any letter case.
    field : str, default "geotags"
        *GeoTag Field Name*.
    target : {"any", "existing"}
        *Target Field*. By default `field` is added if the events lack it. With "existing", that is an error.
    format : {"delimited", "list", "group"}, default "delimited"
        *GeoTag Format*: names joined by commas, a list of names, or a list of category and name.
    include_category : bool, default False
        *Include Geofence Category in GeoTag*, as `category/name`.
    geometry : str, default "GEOMETRY"
        *Geometry Field*: a field or a tag.
    definition : str, optional
        *New GeoEvent Definition Name*. By default the output keeps its input's name.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    Only the event that crosses is tagged.

    >>> import geoevent_nb as ge
    >>> tagger = ge.GeoTagger(ge.datasets.campus_fences(), "exit")
    >>> [tagger.process(event)[0]["geotags"] for event in ge.events(ge.datasets.campus())]
    [None, None, None, None, None, 'Hippo', None, 'Campus']
    """

    def __init__(
        self,
        fences: Geofences | gpd.GeoDataFrame,
        operator: SpatialOperator = "inside",
        *,
        field: str = "geotags",
        target: Literal["any", "existing"] = "any",
        format: Literal["delimited", "list", "group"] = "delimited",
        include_category: bool = False,
        geometry: str = "GEOMETRY",
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._query = SpatialQuery(operator_named(operator), as_geofences(fences), text(geometry, "geometry"))
        self._field = text(field, "field")
        self._must_exist = one_of(target, ("any", "existing"), "target") == "existing"
        if field == CLOCK:
            raise InputError(f"{CLOCK!r} is the clock, not a field. Give field= another name.")
        self._format = TagFormat(
            one_of(format, list(FORMATS), "format"), flag(include_category, "include_category")
        )
        self.output_name = None if definition is None else text(definition, "definition")
        self.traits = Traits(reads=(), writes=(field,), managed=True, knobs=("operator",))
        self._ask([self._query])

    def prepare(self, definition: Definition) -> _TagPlan:
        field, kind = definition.find(self._field) or self._field, self._format.kind
        if self._must_exist:
            definition.resolve(self._field)
        if (existing := definition.fields.get(field, kind)) not in (kind, UNKNOWN):
            raise InputError(
                f"{definition.name!r} already has a {existing} field {field!r}, which cannot hold a {kind} "
                "of tags. Give field= another name."
            )
        output = definition.derive(self.output_name, put={field: kind})
        return _TagPlan(self._locations.prepare(definition), field, output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan, query = self.plan(event.definition), self._query
        observed = self._locations.observe(self, event, plan.sources)
        step = observed[query.source]
        found = query.find(step)
        tag = (
            self._format.value(found.fences, found.numbers())
            if found and (found.hits or found.inverted)
            else None
        )

        is_first = query.operator.cached and step.before is None
        outcome: Outcome | None
        if found is None:
            outcome = NO_GEOMETRY if step.now is None else NO_TRACK_ID
        elif tag is None:
            outcome = FIRST_EVENT if is_first else NO_MATCH
        else:
            outcome = TAGGED_FIRST if is_first else None

        def words() -> str:
            return f"{plan.field} is {self._format.shown(tag)}: {query.explain(step, found)}"

        if outcome is None:
            self.say(words, **self._facts(observed))
        else:
            self.count(outcome, words, **self._facts(observed))
        yield new_event({**event.field_values, plan.field: tag}, plan.output, event.clock)

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        steps = self._locations.observe_batch(self, batch, plan.sources)[self._query.source]
        runs = list(self._query.find_in_any(steps))
        tags = [self._format.column(index, matches) for index, matches in runs]

        tagged = np.concatenate([matches.codes != 0 for _, matches in runs])
        answerable = steps.answerable()
        self.count_rows(NO_GEOMETRY, batch, steps.locations.missing)
        if steps.moves is not None:
            first = answerable & ~steps.moves.known
            self.count_rows(NO_TRACK_ID, batch, steps.locations.placed() & ~answerable)
            self.count_rows(FIRST_EVENT, batch, first & ~tagged)
            self.count_rows(TAGGED_FIRST, batch, first & tagged)
            answerable = answerable & ~first
        self.count_rows(NO_MATCH, batch, answerable & ~tagged)
        return batch.derive(plan.output, {plan.field: tags[0] if len(tags) == 1 else stack(tags)})

    form = Form(
        "GeoTagger",
        Parameter("Geometry Field", "geometryFieldName", "geometry", default="GEOMETRY"),
        Parameter("Geofence(s)", "geofence", "fences", FENCES),
        Parameter(
            "Spatial Operator",
            "spatialOperator",
            "operator",
            ValueFormat(lambda name: f"{name.title()} Any", _any_operator),
        ),
        Switch(
            "Target Field",
            "resultDestination|targetField",
            lambda settings: f"{settings['target']} field",
            [
                Branch(
                    "New Field",
                    [
                        Parameter("GeoTag Field Name", "geotagFieldName", "field", default="GeoTags"),
                        new_definition("geotagEventDefinitionName"),
                    ],
                ),
                Branch(
                    "Existing Field",
                    [Parameter("Existing Field Name", "existingFieldName|geotagFieldName", "field")],
                    implies={"target": "existing"},
                ),
            ],
        ),
        Parameter("GeoTag Format", "geotagFieldType", "format", options(FORMATS), "delimited"),
        Parameter("Include Geofence Category in GeoTag", "useCategory", "include_category", YES_NO, "Yes"),
    )

    def sheet(self) -> Sheet:
        found = [plan.field in source.fields for source, plan in self.planned()]
        exists = all(found) if found else self._must_exist
        settings = {"fences": self._query.fences, "operator": self._query.operator.name}
        renames = "When it writes to an existing field, the server keeps the definition. Rename it with a Field Mapper."
        sheet = self.form.fill(
            {**self.settings, **settings, "target": "existing" if exists else "new"},
            cannot={renames: exists and self.output_name},
        )
        return sheet._replace(shows_categories=self._format.include_category or self._format.name == "group")

    def caption(self) -> str:
        return f"{self._query.operator.name} → {self._field}"


@dataclass(frozen=True)
class TagFormat:
    """How a set of fences is written into a field: as delimited text, a list, or a list of groups."""

    name: str
    include_category: bool

    @property
    def kind(self) -> FieldType:
        return STRING if self.name == "delimited" else LIST

    def value(self, index: Fences | FencesByRow, fences: Sequence[int]) -> Any:
        if not fences:
            return None
        if self.name == "group":
            return [{"category": index.categories[fence], "name": index.names[fence]} for fence in fences]
        labels = index.full_names if self.include_category else index.names
        names = [labels[fence] for fence in fences]
        return ",".join(names) if self.name == "delimited" else names

    def column(self, index: FenceIndex | FencesByRow, matches: Matches) -> Column:
        if self.name != "delimited":
            column, rows = np.full(len(matches.codes), None), np.flatnonzero(matches.codes)
            sets = matches.codes[rows]
            # Every row's tags end to end, so that each row's own list is a slice.
            tags, stops = (
                self.value(index, matches.members(sets)[1].tolist()),
                np.cumsum(matches.sizes[sets]).tolist(),
            )
            with collector_paused():
                column[rows] = objects([tags[start:stop] for start, stop in pairwise([0, *stops])])
            return column
        labels = index.arrow_full_names if self.include_category else index.arrow_names
        lists = pa.LargeListArray.from_arrays(matches.offsets, labels.take(matches.fences))
        joined = pc.binary_join(lists, pa.scalar(",", pa.large_string()))
        return pd.array(joined.take(pa.array(matches.codes, mask=matches.codes == 0)), dtype=TEXT)

    def shown(self, tag: Any) -> str:
        text = "null" if tag is None else repr(tag)
        return text if len(text) <= 80 else f"{text[:79]}…"
