"""Event: one immutable record."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .clock import CLOCK, NEVER, moment, show_moment, timestamp
from .definition import Definition
from .errors import InputError, did_you_mean, listed
from .fields import type_holding, typed
from .read_only import ReadOnly


class Event(ReadOnly, Mapping[str, Any]):
    """One immutable record: a mapping of field to value, with a definition and a clock.

    A tag can stand for its field. Null is None.

    Parameters
    ----------
    fields : dict
        Values by field or tag. A field that is left out is null.
    definition : Definition
    received_time : datetime or str, optional
        Its clock, in UTC unless it has a zone. Without one, a service uses the field tagged TIME_START.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> gps = ge.Definition("GPS", {"id": "String", "speed": "Double"}, {"TRACK_ID": "id"})
    >>> event = ge.Event({"id": "T1"}, gps, received_time="2024-05-01T08:00:00Z")
    >>> event["TRACK_ID"], event["speed"]
    ('T1', None)
    """

    __slots__ = ("clock", "definition", "field_values")
    clock: int  # Nanoseconds since the Unix epoch, or NEVER.
    definition: Definition
    """Its name, its fields' types and its tags."""
    field_values: dict[str, Any]  # Never changed.

    def __init__(
        self, fields: Mapping[str, Any], definition: Definition, *, received_time: Any = None
    ) -> None:
        if not isinstance(definition, Definition):
            raise InputError(f"An event needs a Definition, such as definition_of(feed), not {definition!r}.")
        given = dict(fields)
        own_time = given.pop(CLOCK, None)
        received_time = own_time if received_time is None else received_time
        values: dict[str, Any] = dict.fromkeys(definition.fields)
        for name, value in given.items():
            field = definition.find(name)
            if field is None:
                raise InputError(
                    f"{definition.name!r} has no field {name!r}.{did_you_mean(name, definition.fields)} "
                    f"Its fields are {listed(definition.fields)}."
                )
            values[field] = typed(field, plain(value), definition.fields[field])
        object.__setattr__(self, "field_values", values)
        object.__setattr__(self, "definition", fit(definition, values))
        object.__setattr__(self, "clock", NEVER if received_time is None else moment(received_time, CLOCK))

    @property
    def received_time(self) -> pd.Timestamp | None:
        """Its clock, in UTC, or None. It is not a field, so no processor removes it."""
        return None if self.clock == NEVER else timestamp(self.clock)

    @property
    def track_id(self) -> Any:
        """The value of the field tagged TRACK_ID, or None."""
        return self._tagged("TRACK_ID")

    @property
    def geometry(self) -> Any:
        """The value of the field tagged GEOMETRY, or None."""
        return self._tagged("GEOMETRY")

    def with_values(self, values: dict[str, Any]) -> Event:
        """The same event with other values, of the same types, in some of its fields."""
        return new_event(self.field_values | values, self.definition, self.clock)

    def _tagged(self, tag: str) -> Any:
        if tag in self.definition.tags or tag in self.definition.lost_tags:
            return self.field_values[self.definition.tagged(tag)]
        return None

    def __getitem__(self, name: str) -> Any:
        try:
            return self.field_values[name]
        except KeyError:
            if name in self.definition.tags:
                return self.field_values[self.definition.tags[name]]
            raise

    def __iter__(self) -> Iterator[str]:
        return iter(self.field_values)

    def __len__(self) -> int:
        return len(self.field_values)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Event):
            mine, theirs = (self.clock, self.definition.name), (other.clock, other.definition.name)
            return mine == theirs and self.field_values == other.field_values
        return isinstance(other, Mapping) and self.field_values == dict(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return new_event, (self.field_values, self.definition, self.clock)

    def __deepcopy__(self, memo: object) -> Event:
        return self

    def __repr__(self) -> str:
        return f"<{self.definition.name} event at {show_moment(self.clock)}: {self.field_values!r}>"


class _Unsealed(Event):
    """An event that is being filled in. This is twice as fast as going round `ReadOnly` for each attribute."""

    __slots__ = ()
    __init__ = object.__init__
    __setattr__ = object.__setattr__  # type: ignore[assignment]
    __delattr__ = object.__delattr__


def new_event(values: dict[str, Any], definition: Definition, clock: int) -> Event:
    """An event with no checks. `values` has exactly the definition's fields, in order, and is not changed again."""
    event: Any = _Unsealed()
    event.field_values, event.definition, event.clock = values, definition, clock
    event.__class__ = Event
    return event


def plain(value: Any) -> Any:
    """A user's value as events hold it: a Python scalar, with None for every kind of null."""
    if isinstance(value, np.generic):
        if isinstance(value, np.number | np.bool_) and not isinstance(value, np.timedelta64):
            value = value.item()
        elif isinstance(value, np.datetime64):
            value = pd.Timestamp(value)
    if value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value):
        return None
    return value


def fit(definition: Definition, values: Mapping[str, Any]) -> Definition:
    """The definition, with its types widened where these values need it."""
    wider = {
        field: widened
        for field, kind in definition.fields.items()
        if (widened := type_holding(kind, values[field])) is not kind
    }
    return definition.replaced(fields=definition.fields | wider) if wider else definition
