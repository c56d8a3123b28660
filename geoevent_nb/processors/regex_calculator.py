"""RegexCalculator: GeoEvent's Field Calculator (Regular Expression)."""

from __future__ import annotations

from typing import Any

from ..expressions.patterns import compiled
from ..expressions.tree import Literal, Name, call, check_text
from ..expressions.values import Value
from ..model.definition import Definition
from ..model.event import Event
from ..model.options import text
from ..service.form import TEXT, Form, Parameter, ValueFormat
from ..service.traits import Outcome
from .shared.calculated import TARGET_FIELD, Calculated, shown


class RegexCalculator(Calculated):
    """Write the first stretch of a field that matches a pattern, or null: Field Calculator (Regular Expression).

    Parameters
    ----------
    source : str
        *Field Name*. It may be written `${name}`, as GeoEvent Manager wants it.
    pattern : str
        *Regular Expression Pattern*.
    field : str, optional
        *Existing Field Name* or *New Field Name*. By default the result replaces `source`.
    type : str, optional
        *New Field Type*, such as "Double". By default an existing field keeps its type, and a new one takes the
        result's. What cannot be converted is null.
    tag : str, optional
        *New Field Tag*.
    definition : str, optional
        *New GeoEvent Definition Name*. By default the output keeps its input's name.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> digits = ge.RegexCalculator("flight", "[0-9]+", "number", type="Integer")
    >>> [digits.process({"flight": flight})[0]["number"] for flight in ("SWA238-1", "PRIVATE")]
    [238, None]
    """

    _null = Outcome("null", "no match")

    def __init__(
        self,
        source: str,
        pattern: str,
        field: str | None = None,
        *,
        type: Any = None,
        tag: str | None = None,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        source = text(source, "source")
        self._source_field = source[2:-1] if source.startswith("${") and source.endswith("}") else source
        check_text(pattern, "pattern", "[0-9]+")
        compiled(pattern)
        self._pattern = pattern
        self._write_to(
            self._source_field if field is None else field, type, tag, definition, (self._source_field,)
        )

    def _value(self, definition: Definition) -> Value:
        return Value(call("first_match", Name(self._source_field), Literal(self._pattern)), definition)

    def _why_null(self, event: Event) -> str:
        definition = event.definition
        if (found := self._value(definition).of(event)) is not None:
            return f"{shown(found)} cannot be converted to {self.plan(definition).value.type}"
        source = Value(Name(self._source_field), definition).of(event)
        if source is None:
            return f"{self._source_field} is null"
        return f"nothing in {shown(source)} matches {self._pattern}"

    form = Form(
        "Field Calculator (Regular Expression)",
        Parameter(
            "Field Name",
            "targetFieldName|fieldName",
            "source",
            ValueFormat(lambda field: field if field.startswith("${") else f"${{{field}}}", TEXT.read),
        ),
        Parameter("Regular Expression Pattern", "pattern", "pattern"),
        TARGET_FIELD,
        exported_as="FieldCalculator-RegEx",
    )

    def caption(self) -> str:
        return f"{self._field} = {self._pattern} in {self._source_field}"
