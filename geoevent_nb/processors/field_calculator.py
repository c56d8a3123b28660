"""FieldCalculator: an expression's value, written to a field."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..expressions.calculator import Expression
from ..expressions.reads import names_read, numbers_read
from ..expressions.values import Value
from ..model.definition import Definition
from ..model.event import Event
from ..service.form import FORMULA, Form, Parameter
from ..service.traits import Outcome
from .shared.calculated import TARGET_FIELD, Calculated, shown


class FieldCalculator(Calculated):
    """Write an expression's value to a field. What cannot be evaluated is null.

    Parameters
    ----------
    expression : str
        *Expression*, in the server's language: Java's operators and functions.
    field : str
        *Existing Field Name*, or *New Field Name* if the events have no such field.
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
    As in Java, dividing whole numbers truncates.

    >>> import geoevent_nb as ge
    >>> half = ge.FieldCalculator("n / 2", "half")
    >>> [half.process({"n": n})[0]["half"] for n in (7, None)]
    [3, None]
    """

    _null = Outcome("null", "not evaluated")

    def __init__(
        self,
        expression: str,
        field: str,
        *,
        type: Any = None,
        tag: str | None = None,
        definition: str | None = None,
        name: str | None = None,
    ) -> None:
        self._expression = Expression(expression)
        self._write_to(field, type, tag, definition, names_read(self._expression))
        self.traits = replace(self.traits, computes=numbers_read(self._expression))
        if self._expression.uses_clock:
            self.traits = replace(self.traits, needs_clock=True, from_clock=(field,))

    def _value(self, definition: Definition) -> Value:
        return self._expression.bind(definition)

    def _why_null(self, event: Event) -> str:
        result = self._value(event.definition).of(event)
        if result is not None:
            return f"{shown(result)} cannot be converted to {self.plan(event.definition).value.type}"
        values = {field: event[field] for field in self._expression.fields_of(event.definition)}
        if nulls := [field for field, value in values.items() if value is None]:
            return f"{' and '.join(nulls)} {'is' if len(nulls) == 1 else 'are'} null"
        given = ", ".join(f"{field} = {shown(value)}" for field, value in values.items())
        return f"{self._expression.text} has no value" + (f" for {given}" if given else "")

    form = Form(
        "Field Calculator", Parameter("Expression", "expression", "expression", FORMULA), TARGET_FIELD
    )

    def caption(self) -> str:
        return f"{self._field} = {self._expression.text}"
