"""FieldMapper: copies values into a definition of the user's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..expressions.calculator import value_of
from ..expressions.reads import names_in, numbers_in, reads_clock
from ..expressions.terms import KINDS
from ..expressions.values import Value, result_type
from ..model.batch import Batch
from ..model.clock import CLOCK
from ..model.definition import STANDARD_TAGS, Definition, check_tags, members_of
from ..model.errors import InputError, did_you_mean, listed
from ..model.event import Event, new_event
from ..model.fields import DATE, STRING, UNKNOWN, FieldType
from ..model.options import text
from ..service.built_in import BuiltIn
from ..service.form import (
    AS_GIVEN,
    DEFINITION,
    FORMULA,
    Form,
    NewDefinition,
    Parameter,
    ParameterRows,
    Server,
    Sheet,
)
from ..service.traits import ANY, Outcome, Traits

NO_VALUE = Outcome("null", "no value")


def _to_target(found: dict[str, Any], server: Server) -> dict[str, Any]:
    """On the server the target definition has its own fields, types and tags, and no others."""
    name = found["definition"]
    if name not in server.definitions:
        raise InputError(f"Its target definition {name!r} is not in the export. Export it with the service.")
    target = server.definitions[name]
    chosen = {
        member: source and source + member.removeprefix(field)
        for field, source in found["mapping"].items()
        for member in members_of(field, [target])
    }
    if strays := [field for field in chosen if field and field not in target.fields]:
        raise InputError(f"It maps to {listed(strays)}, which {name!r} does not have.")
    return {
        "mapping": {field: chosen.get(field) for field in target.fields},
        "definition": name,
        "tags": dict(target.tags) | {tag: None for tag in STANDARD_TAGS if tag not in target.tags},
        "types": {field: kind for field, kind in target.fields.items() if kind in KINDS},
    }


def _spelled_out(source: str | None, wanted: str, definitions: Iterable[Definition]) -> str | None:
    """A source, with the conversion between Date and String that the server would not make by itself."""
    if source and any({value_of(source, each).type, wanted} == {DATE, STRING} for each in definitions):
        is_field = any(each.find(source) for each in definitions) and not source.isidentifier()
        return f"to{wanted}(${{{source}}})" if is_field else f"to{wanted}({source})"
    return source


class _MappingPlan(NamedTuple):
    output: Definition
    values: dict[str, Value]
    # Fields that are more than a copy, with the value before its conversion.
    worked_out: dict[str, Value | None]


class FieldMapper(BuiltIn):
    """Map fields to a fixed definition, which is not a managed one and so can be joined.

    Parameters
    ----------
    mapping : dict, optional
        `{target: source}`, like SQL's select list and the reverse of pandas' `rename`. A source is a field, a tag, a
        nested path such as `stops[0].name`, a calculator expression, or None for a null.
        By default every field is kept.
    definition : str, optional
        *Target GeoEvent Definition*. By default the output keeps its input's name.
    tags : dict, optional
        `{tag: target}`. Tags follow their fields; this sets others, or removes one with None.
    types : dict, optional
        `{target: type}`, such as "Double". What cannot be converted is null.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> mapper = ge.FieldMapper({"kmh": "knots * 2", "crew": "count"}, types={"crew": "Integer"})
    >>> dict(mapper.process({"knots": 10, "count": "many", "flag": "NO"})[0])
    {'kmh': 20, 'crew': None}
    """

    def __init__(
        self,
        mapping: Mapping[str, str | None] | None = None,
        *,
        definition: str | None = None,
        tags: Mapping[str, str | None] | None = None,
        types: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> None:
        self._mapping = None if mapping is None else _checked(mapping)
        self.output_name = None if definition is None else text(definition, "definition")
        self._tags, self._untagged = _set_and_removed(tags or {})
        check_tags(self._tags, self._mapping)
        self._types = _checked_types(types or {})
        sources = self._mapping or {}
        changed = [target for target, source in sources.items() if source != target]
        self.traits = Traits(
            reads=names_in(*sources.values(), *self._tags.values()),
            computes=numbers_in(*sources.values()),
            writes=(*changed, *self._types, *self._tags),
            removes=(*sorted(self._untagged), *([] if self._mapping is None else [ANY])),
            managed=False,
            from_clock=tuple(target for target, source in sources.items() if reads_clock(source)),
        )

    def fields_made_from(self, fields: Set[str]) -> Set[str]:
        if self._mapping is None:
            return fields
        return {target for target, source in self._mapping.items() if not fields.isdisjoint(names_in(source))}

    def prepare(self, definition: Definition) -> _MappingPlan:
        mapping = self._mapping or {field: field for field in definition.fields}
        for target in self._types.keys() - mapping.keys():
            raise InputError(
                f"types names {target!r}, which is not a target.{did_you_mean(target, mapping)} The targets "
                f"are {listed(mapping)}."
            )
        sources = {target: _source_value(target, source, definition) for target, source in mapping.items()}
        values = {
            target: value.to(self._types[target]) if target in self._types else value
            for target, value in sources.items()
        }
        worked_out = {
            target: None if value is sources[target] else sources[target]
            for target, value in values.items()
            if value.field is None and mapping[target] is not None
        }
        tags = self._output_tags(definition, sources)
        fields = {target: value.type for target, value in values.items()}
        output = Definition.trusted(self.output_name or definition.name, fields, tags, False)
        return _MappingPlan(output, values, worked_out)

    def _output_tags(self, definition: Definition, sources: dict[str, Value]) -> dict[str, str]:
        """A tag follows the first copy of its field, unless `tags` moves or removes it."""
        first_copy = {value.field: target for target, value in reversed(list(sources.items()))}
        tags = {tag: first_copy[field] for tag, field in definition.tags.items() if field in first_copy}
        tags = {tag: field for tag, field in tags.items() if tag not in self._untagged}
        for field in set(self._tags.values()) - sources.keys():
            raise InputError(
                f"tags names {field!r}, which is not a field.{did_you_mean(field, sources)} The fields are "
                f"{listed(sources)}."
            )
        return tags | self._tags

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        mapped = {target: value.of(event) for target, value in plan.values.items()}
        for target, unconverted in plan.worked_out.items():
            if mapped[target] is None and (unconverted is None or unconverted.of(event) is not None):
                self._count_null(target, plan, unconverted and unconverted.of(event))
        self.say(lambda: f"mapped {len(mapped)} fields to {plan.output.name}")
        yield new_event(mapped, plan.output, event.clock)

    def _count_null(self, target: str, plan: _MappingPlan, value: Any) -> None:
        why = "its source has no value" if value is None else f"{value!r} is not a {plan.values[target].type}"
        self.count(NO_VALUE, lambda: f"{target} is null: {why}", field=target)

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        copied = {
            target: value.field
            for target, value in plan.values.items()
            if value.field is not None and value.type is batch.definition.fields[value.field]
        }
        columns = {
            target: value.column(batch) for target, value in plan.values.items() if target not in copied
        }
        for target, unconverted in plan.worked_out.items():
            was_null = False if unconverted is None else np.asarray(pd.isna(unconverted.column(batch)))
            self.count_rows(NO_VALUE, batch, np.asarray(pd.isna(columns[target])) > was_null)
        return batch.derive(plan.output, columns, renamed=copied)

    form = Form(
        "Field Mapper",
        Parameter("Source GeoEvent Definition", "inputGeoEventDefinition", None, DEFINITION),
        Parameter("Target GeoEvent Definition", "outputGeoEventDefinition", "definition", AS_GIVEN),
        ParameterRows("Field", "outputFields", "mapping", FORMULA, "inputFields"),
        finish=_to_target,
    )

    def sheet(self) -> Sheet:
        sources = [source for source, _ in self.planned()]
        target = next((plan.output for _, plan in self.planned()), None) or self._target_by_settings()
        given = self._mapping or {field: field for field in target.fields}
        mapping = {
            field: _spelled_out(source, target.fields[field], sources) for field, source in given.items()
        }
        names = dict.fromkeys(source.name for source in sources)
        several = f"A Field Mapper has one source definition, and {listed(names)} reach this one. Make one for each."
        converted = listed(str(source) for field, source in mapping.items() if source != given[field])
        converts = "The server's Field Mapper does not convert between Date and String by itself"
        unchecked = "With no feed, its conversions to Date and String were not checked."
        return self.form.fill(
            {"definition": NewDefinition(self.output_name, target), "mapping": mapping},
            cannot={several: len(names) > 1},
            notes={
                f"{converts}, so the sheet has {converted}.": mapping != given,
                unchecked: not sources and {DATE, STRING} & {*self._types.values()},
            },
        )

    def _target_by_settings(self) -> Definition:
        """As much of its output definition as is known with no feed."""
        fields = {field: self._types.get(field, UNKNOWN) for field in self._mapping or ()}
        return Definition.trusted(self.output_name or "", fields, self._tags, False)

    def caption(self) -> str:
        fields = "all fields" if self._mapping is None else f"{len(self._mapping)} fields"
        return f"{fields} as {self.output_name}" if self.output_name else fields


def _set_and_removed(tags: Any) -> tuple[dict[str, str], set[str]]:
    """The tags that are put on a field, and those that are given None."""
    if not isinstance(tags, Mapping):
        check_tags(tags)
    removed = {tag for tag, field in tags.items() if field is None}
    return {tag: field for tag, field in tags.items() if tag not in removed}, removed


def _checked_types(types: Any) -> dict[str, FieldType]:
    if not isinstance(types, Mapping):
        raise InputError(
            f'types must be a dict of target to type, such as {{"speed": "Double"}}, not {types!r}.'
        )
    return {target: result_type(spec) for target, spec in types.items()}


def _checked(mapping: Mapping[str, str | None]) -> dict[str, str | None]:
    if not isinstance(mapping, Mapping) or not mapping:
        raise InputError(
            f'mapping must be a dict of target to source, such as {{"speed": "GPS_speed"}}, not {mapping!r}. '
            "To rename a definition only, give definition= alone."
        )
    if CLOCK in mapping:
        raise InputError(
            f"{CLOCK!r} is the clock, which is always carried along. Leave it out, or give the target another name."
        )
    return {
        text(target, "A target"): source if source is None else text(source, f"The source of {target!r}")
        for target, source in mapping.items()
    }


def _source_value(target: str, source: str | None, definition: Definition) -> Value:
    try:
        return value_of("null" if source is None else source, definition)
    except InputError:
        if source is not None and not set(source) & set("()+*/") and definition.find(target) is not None:
            raise InputError(
                f"{definition.name!r} has no field {source!r}, but it has {target!r}. Is the mapping backwards? "
                f"It is {{target: source}}, so write "
                f"{{{source!r}: {target!r}}}.{did_you_mean(source, definition.fields)}"
            ) from None
        raise
