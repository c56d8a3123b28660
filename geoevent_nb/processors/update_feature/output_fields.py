"""Which field of UpdateFeature's table each field of an event is written to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...geometry.reprojection import reprojection
from ...io.arcgis.layer import Layer, Row, typed
from ...model.definition import Definition
from ...model.errors import InputError, listed, warn
from ...model.event import Event
from ...model.fields import FieldType
from ...model.keys import key_of
from ..orphan_detector import ORPHAN_TAG, marks_orphan


@dataclass(frozen=True)
class OutputFields:
    key: str
    marker: str | None  # The field that tells an orphan.
    targets: dict[str, str]
    types: dict[str, FieldType]  # By target.
    conversions: dict[str, Callable[[Any], Any]]  # By target.
    key_of: Callable[[Any], str | None] = key_of  # A layer takes every spelling of a GUID for one key.

    def is_orphan(self, event: Event) -> bool:
        return self.marker is not None and bool(marks_orphan(event[self.marker]))

    def row(self, event: Event) -> Row:
        row = {target: event.field_values[field] for field, target in self.targets.items()}
        for target, convert in self.conversions.items():
            row[target] = convert(row[target])
        return row


def output_fields(definition: Definition, key: str, layer: Layer | None) -> OutputFields:
    key = definition.resolve(key)
    flags = (name for name in definition.fields if str(name).lower() == "to_delete")
    marker = definition.tags.get(ORPHAN_TAG) or next(flags, None)
    own = {name: kind.nullable() for name, kind in definition.fields.items()}
    if layer is None:
        return OutputFields(key, marker, {name: name for name in own}, own, {})

    schema, targets = layer.schema(), _targets(definition, key, layer)
    types = {to: schema.fields.get(to, own[name]) for name, to in targets.items()}
    conversions = {
        to: reprojection(own[name], types[to]) if own[name] == types[to] else partial(_convert, to, types[to])
        for name, to in targets.items()
    }
    needed = {to: how for to, how in conversions.items() if how}
    return OutputFields(key, marker, targets, types, needed, partial(schema.key, targets[key]))


def _targets(definition: Definition, key: str, layer: Layer) -> dict[str, str]:
    """The layer's field for each of the events' fields that can be saved."""
    own = definition.fields
    schema, can_grow = layer.schema(), layer.edition() is not None
    any_case = {name.casefold(): name for name in schema.fields}
    targets = {name: name if name in schema.fields else any_case.get(name.casefold(), name) for name in own}
    if schema.geometry and "GEOMETRY" in definition.tags:
        targets[definition.tags["GEOMETRY"]] = schema.geometry
    if targets[key] == schema.object_id:
        raise InputError(
            f"The key cannot be {key!r}: a layer gives out its own object ids. "
            "Rename the events' field with a FieldMapper, and give the layer a field of that name."
        )
    lacking = [name for name in own if targets[name] not in schema.fields and not can_grow]
    if key in lacking:
        raise InputError(
            f"The layer has no field {key!r} to hold the key. Its fields are {listed(schema.fields)}."
        )
    if lacking:
        warn(
            f"The layer has no field for {listed(lacking)}, which will not be saved. A FieldReducer ends this warning."
        )
    return {name: to for name, to in targets.items() if name not in lacking and to != schema.object_id}


def _convert(name: str, kind: FieldType, value: Any) -> Any:
    return typed([value], name, kind)[0]
