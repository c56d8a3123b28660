"""What the two field calculators share: writing one value to a new or an existing field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ...expressions.values import Value, result_type
from ...model.batch import Batch
from ...model.definition import Definition, check_tags
from ...model.event import Event, new_event
from ...model.options import text
from ...service.built_in import BuiltIn
from ...service.form import Branch, Form, Parameter, Sheet, Switch, new_definition
from ...service.traits import Outcome, Traits

TARGET_FIELD = Switch(
    "Target Field",
    "resultDestination",
    lambda settings: "New Field" if settings["is_new"] else "Existing Field",
    [
        Branch(
            "Existing Field", [Parameter("Existing Field Name", "existingFieldName", "field", default=None)]
        ),
        Branch(
            "New Field",
            [
                Parameter("New Field Name", "newFieldName", "field", default=None),
                Parameter("New Field Type", "newFieldType", "type", default=None),
                Parameter("New Field Tag", "newFieldTag", "tag", default=None),
                new_definition(),
            ],
        ),
    ],
)


class _CalculationPlan(NamedTuple):
    output: Definition
    field: str
    value: Value
    is_new: bool


class Calculated(BuiltIn):
    """The base of the calculators, which write one value to a field. A subclass gives `_value` and `_why_null`."""

    form: ClassVar[Form]
    _null: Outcome

    def _write_to(
        self, field: str, type: Any, tag: str | None, definition: str | None, reads: tuple[str, ...]
    ) -> None:
        self._field = text(field, "field")
        self._type = None if type is None else result_type(type)
        self._tag = tag
        if tag is not None:
            check_tags({tag: field})
        self.output_name = None if definition is None else text(definition, "definition")
        # Whether a bare field is new, only a definition can show.
        managed = True if type is not None or tag or definition else None
        self.traits = Traits(reads=reads, writes=(field, tag) if tag else (field,), managed=managed)

    def _value(self, definition: Definition) -> Value:
        raise NotImplementedError

    def _why_null(self, event: Event) -> str:
        raise NotImplementedError

    def prepare(self, definition: Definition) -> _CalculationPlan:
        existing = definition.find(self._field)
        value = self._value(definition)
        if self._type or existing:
            value = value.to(self._type or definition.fields[str(existing)])
        field = existing or self._field
        tags = {} if self._tag is None else {self._tag: field}
        output = definition.derive(self.output_name, put={field: value.type}, tags=tags)
        if existing and not (self._type or self._tag or self.output_name):
            # The schema is as it was, so the server makes no definition of its own.
            output = definition.replaced(fields=output.fields)
        return _CalculationPlan(output, field, value, existing is None)

    def handle(self, event: Event) -> Iterator[Event]:
        output, field, value, _ = self.plan(event.definition)
        result = value.of(event)
        if result is None:
            self.count(self._null, lambda: f"{field} is null: {self._why_null(event)}", field=field)
        else:
            self.say(lambda: f"set {field} to {shown(result)}", field=field)
        yield new_event({**event.field_values, field: result}, output, event.clock)

    def handle_batch(self, batch: Batch) -> Batch:
        output, field, value, _ = self.plan(batch.definition)
        column = value.column(batch)
        self.count_rows(self._null, batch, np.asarray(pd.isna(column)))
        return batch.derive(output, {field: column})

    def sheet(self) -> Sheet:
        # The Manager must be told whether the field is new, which only a definition can show.
        plans = [plan for _, plan in self.planned()]
        is_new = any(plan.is_new for plan in plans) if plans else bool(self.traits.managed)
        kind = self._type or next((plan.value.type for plan in plans), None)
        changes = (
            f"The server cannot give the existing field {self._field} another type, a tag or a new definition. "
            "Follow this node with a Field Mapper."
        )
        retypes = any(source.fields.get(plan.field, kind) != kind for source, plan in self.planned())
        unknown = f"With no feed, it is not known whether {self._field} is a new field, or of what type."
        return self.form.fill(
            {**self.settings, "field": self._field, "type": kind, "is_new": is_new},
            cannot={changes: not is_new and (retypes or self._tag or self.output_name)},
            notes={unknown: kind is None},
        )


def shown(value: Any) -> str:
    """A value as an explanation quotes it, cut if it is long."""
    written = repr(value) if isinstance(value, str) else str(value)
    return written if len(written) <= 80 else written[:77] + "..."
