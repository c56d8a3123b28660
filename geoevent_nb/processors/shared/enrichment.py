"""How a record's values are written into an event. Both Field Enrichers do it the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...geometry.reprojection import reprojection
from ...io.arcgis.lookup import Record
from ...model.batch import Batch
from ...model.columns import cast, from_python, stack
from ...model.definition import Definition, check_tags
from ...model.errors import InputError, did_you_mean, listed
from ...model.event import Event, new_event
from ...model.fields import GEOMETRY, OBJECT, REAL, UNKNOWN, WHOLE, FieldType, common_type
from ...model.options import names, one_of, text
from ...service.form import Branch, Parameter, Switch, new_definition
from ...service.traits import Outcome, Traits

NO_KEY = Outcome("null", "no join key")
NO_MATCH = Outcome("null", "no matching row")

# A feed read from a file has Long and Double fields whatever the server's definition says, so these fit too.
_NARROWER = {kind: kinds[:at] for kinds in (WHOLE, REAL) for at, kind in enumerate(kinds)}


ENRICHMENT = (
    Switch(
        "Target Fields",
        "resultDestination|targetFields",
        lambda settings: f"{settings['target']} fields",
        [
            Branch("New Fields", [Parameter("Field Tags", "tags", "tags", default=None), new_definition()]),
            Branch("Existing Fields", implies={"target": "existing"}),
        ],
    ),
    Parameter("Enrichment Fields", "fields", "fields"),
    Parameter("GeoEvent Join Field", "eventJoinFieldName", "event_field", default="TRACK_ID"),
)


class Enrichment:
    """The settings that say where a record goes."""

    def __init__(self, event_field: str, fields: Any, target: str, tags: Any, definition: str | None) -> None:
        self.event_field = text(event_field, "event_field")
        self.fields = names(fields, "fields")
        if not self.fields or len(set(self.fields)) < len(self.fields):
            raise InputError(f"fields must name one or more fields, each once, not {listed(self.fields)}.")
        self.existing = one_of(target, ("new", "existing"), "target") == "existing"
        if self.existing and tags:
            raise InputError('tags apply to new fields only. Leave them out, or use target="new".')
        if self.existing and definition is not None:
            raise InputError(
                'With target="existing" the server keeps the definition, and has no setting for its name. Leave '
                f"definition out, and follow this node with FieldMapper(definition={definition!r})."
            )
        self.tags = _tags_by_name(tags, self.fields)
        check_tags(self.tags, self.fields)
        self.definition = None if definition is None else text(definition, "definition")

    def traits(self) -> Traits:
        managed = None if self.existing else True
        return Traits(
            reads=(self.event_field,),
            writes=(*self.fields, *self.tags),
            key=self.event_field,
            managed=managed,
        )

    def plan(self, definition: Definition, types: Mapping[str, FieldType]) -> EnrichmentPlan:
        """`types` has the record's fields, under the layer's names for them."""
        key = definition.resolve(self.event_field)
        if self.existing:
            kinds = {name: _existing_type(definition, name, kind) for name, kind in types.items()}
            output = definition.replaced(name=self.definition, fields=definition.fields | kinds)
            moves = {at: reprojection(kind, kinds[name]) for at, (name, kind) in enumerate(types.items())}
            return EnrichmentPlan(
                key, list(types), output, True, {at: move for at, move in moves.items() if move}
            )
        if taken := [name for name in types if name in definition.fields]:
            raise InputError(
                f'{definition.name!r} already has {listed(taken)}. To overwrite, use target="existing"; '
                "to keep both, rename the event's field with a FieldMapper first."
            )
        own_name = dict(zip(self.fields, types, strict=True))
        tags = {tag: own_name[field] for tag, field in self.tags.items()}
        shape = next((name for name, kind in types.items() if kind == GEOMETRY), None)
        if shape and "GEOMETRY" not in definition.tags:
            tags.setdefault("GEOMETRY", shape)
        return EnrichmentPlan(
            key, list(types), definition.derive(self.definition, put=types, tags=tags), False, {}
        )

    def form_settings(self) -> dict[str, object]:
        """Its settings, as `ENRICHMENT` takes them."""
        tag_of = {field: tag for tag, field in self.tags.items()}
        tags = ",".join(tag_of.get(field, "") for field in self.fields).rstrip(",")
        return {
            "target": "existing" if self.existing else "new",
            "fields": ",".join(self.fields),
            "tags": tags,
        }

    @property
    def without_a_record(self) -> str:
        return "passed unchanged" if self.existing else f"passed with {', '.join(self.fields)} null"


@dataclass(frozen=True)
class EnrichmentPlan:
    key: str
    fields: list[str]
    output: Definition
    existing: bool
    moves: dict[int, Callable[[Any], Any]]  # Geometries that must change CRS, by their place in a record.

    def enrich(self, event: Event, record: Record | None) -> Event:
        if record is not None:
            values = dict(zip(self.fields, self._moved(record), strict=True))
        else:
            values = {} if self.existing else dict.fromkeys(self.fields)
        return new_event(event.field_values | values, self.output, event.clock)

    def enrich_batch(self, batch: Batch, records: Sequence[Record | None], picks: np.ndarray) -> Batch:
        """Row i gets `records[picks[i]]`, or no record where that is -1."""
        moved = [record and self._moved(record) for record in [*records, None]]
        if self.existing:
            found = np.array([record is not None for record in moved])[picks]
            picks = np.where(found, picks, len(moved) + np.arange(len(batch)))
        elif picks.min(initial=0) < 0:
            picks = np.where(picks < 0, len(records), picks)
        columns = {}
        for at, name in enumerate(self.fields):
            kind = self.output.fields[name]
            values = from_python([record and record[at] for record in moved], kind)
            if self.existing:
                values = stack([values, cast(batch[name], kind)])
            columns[name] = values.take(picks)
        return batch.derive(self.output, columns)

    def _moved(self, record: Record) -> Record:
        if not self.moves:
            return record
        return tuple(self.moves[at](value) if at in self.moves else value for at, value in enumerate(record))


def _existing_type(definition: Definition, name: str, source: FieldType) -> FieldType:
    """The type of an event's field once the layer's field of the same name has been written to it."""
    kind = definition.fields.get(name)
    if kind is None:
        raise InputError(
            f'With target="existing" the events need a field {name!r}, and {definition.name!r} has none.'
            f'{did_you_mean(name, definition.fields)} Use target="new" to add it.'
        )
    if kind not in (source, UNKNOWN) and source not in _NARROWER.get(kind, ()):
        raise InputError(
            f'With target="existing" the types must agree, but {name!r} is {kind} in {definition.name!r} and '
            f'{source} in the layer. Put FieldMapper(types={{"{name}": "{source}"}}) before this node.'
        )
    if kind.dtype == OBJECT.dtype:
        return source
    return kind if kind.crs is not None else common_type([kind.nullable(), source])


def _tags_by_name(tags: Any, fields: Sequence[str]) -> dict[str, str]:
    if tags is None or isinstance(tags, Mapping):
        return dict(tags or {})
    if not isinstance(tags, Iterable):
        raise InputError(
            f"tags must be a dict of tag to field, or text in the order of fields, not {tags!r}."
        )
    in_order = [tag.strip() for tag in tags.split(",")] if isinstance(tags, str) else list(tags)
    given = list(filter(None, in_order))
    if any(in_order[len(fields) :]) or len(set(given)) < len(given):
        raise InputError(
            f"The tags {listed(in_order)} do not pair off with the fields {listed(fields)}. "
            'Give each field at most one, in order, and leave a gap where it has none: ",TRACK_ID".'
        )
    return {tag: field for tag, field in zip(in_order, fields, strict=False) if tag}
