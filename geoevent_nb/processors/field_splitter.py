"""FieldSplitter: an event for each element of a list."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.columns import to_python
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, new_event
from ..model.fields import OBJECT
from ..model.options import text
from ..service.built_in import BuiltIn
from ..service.form import Form, Parameter, Sheet, new_definition
from ..service.traits import Outcome, Traits

NO_ELEMENTS = Outcome("null", "no elements")


class _SplitPlan(NamedTuple):
    field: str
    output: Definition


class FieldSplitter(BuiltIn):
    """Send an event for each element of a list, as Esri's Multicardinal Field Splitter add-on does.

    Each event has one element in place of the list, and the other fields as they were. A null or empty list sends one
    event, with a null. A lone value counts as a list of one.

    Parameters
    ----------
    field : str
        The list's field or tag (Field to Split).
    definition : str, optional
        The name of the definition that it sends (New GeoEvent Definition Name). By default, the input's.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge, pandas
    >>> buses = ge.as_feed(pandas.DataFrame({"bus": [7, 9], "zones": [["School", "Town"], []]}), every="1s")
    >>> ge.FieldSplitter("zones").process_batch(buses)[["bus", "zones"]].values.tolist()
    [[7, 'School'], [7, 'Town'], [9, None]]
    """

    def __init__(self, field: str, *, definition: str | None = None, name: str | None = None) -> None:
        self._field = text(field, "field")
        self.output_name = None if definition is None else text(definition, "definition")
        self.traits = Traits(reads=(field,), writes=(field,), managed=True)

    def prepare(self, definition: Definition) -> _SplitPlan:
        field = definition.resolve(self._field)
        kind = definition.fields[field]
        if kind != OBJECT and kind.dtype != OBJECT.dtype:
            raise InputError(
                f'{field!r} is a {kind} field, not a list. A GeoTagger makes a list with format="list".'
            )
        # A definition does not say what its lists hold, and a type must not depend on which events came first.
        return _SplitPlan(field, definition.derive(self.output_name, put={field: OBJECT}))

    def handle(self, event: Event) -> Iterator[Event]:
        field, output = self.plan(event.definition)
        elements = _elements(event[field])
        if elements:
            events = "one event" if len(elements) == 1 else f"{len(elements)} events"
            self.say(lambda: f"sent {events}, for the elements of {field}: {', '.join(map(str, elements))}")
        else:
            self.count(NO_ELEMENTS, lambda: f"sent one event with a null: {field} has no elements")
        for element in elements or [None]:
            yield new_event(event.field_values | {field: element}, output, event.clock)

    def handle_batch(self, batch: Batch) -> Batch:
        field, output = self.plan(batch.definition)
        lists = [
            () if value is None else value if type(value) is list else _elements(value)
            for value in to_python(batch[field])
        ]
        sizes = np.fromiter(map(len, lists), np.intp, len(lists))
        self.count_rows(NO_ELEMENTS, batch, sizes == 0)
        elements = np.fromiter(chain.from_iterable(lists), object, sizes.sum())
        elements[pd.isna(elements)] = None
        rows = np.repeat(np.arange(len(batch)), np.maximum(sizes, 1))
        column = np.full(len(rows), None)
        column[sizes[rows] > 0] = elements
        return batch.take(rows).numbered().derive(output, {field: column})

    form = Form(
        "Multicardinal Field Splitter",
        Parameter("Field to Split", "", "field"),
        new_definition(),
        exported_as="",
        is_add_on=True,
    )

    def sheet(self) -> Sheet:
        more = (
            "The server also adds the field childIndex, and makes each member of a group a field of its own."
        )
        return self.form.fill(self.settings, notes={more: True})

    def caption(self) -> str:
        return f"each of {self._field}"


def _elements(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = pd.Series(value).tolist() if value.ndim == 1 else list(value)
    if not isinstance(value, list | tuple):
        return [] if value is None else [value]
    return [each if type(each) is str or pd.isna(each) is not True else None for each in value]
