"""Frames and dicts that come with no definition. They are never sorted."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..model.clock import CLOCK, NEVER, moment, nanoseconds, timestamps
from ..model.definition import STANDARD_TAGS, Definition
from ..model.errors import InputError, warn
from ..model.event import Event, new_event, plain
from ..model.fields import DATE, GEOMETRY, FieldType
from ..model.labels import PLAIN_NAME, label, stored_batch, stored_definition
from .feed import recognise
from .reading import FeedOptions

_MOST_LAYOUTS = 64
# The dtypes that hold any value of a class as it is.
_STORES: dict[type, tuple[str, ...]] = {
    str: ("str", "string", "object"),
    float: ("float64", "Float64"),
    int: ("int64", "Int64"),
    bool: ("bool", "boolean"),
}


def adopt(
    frame: pd.DataFrame, like: Definition | None = None, clock: int = NEVER, name: str | None = None
) -> pd.DataFrame:
    """A plain frame as a feed, with the name and tags of `like`, or those recognised. `clock` is where time stands."""
    feed = _recognised(frame, like, name, options_like(frame, like))
    if CLOCK not in frame.columns:
        feed[CLOCK] = timestamps(held(nanoseconds(feed[CLOCK]), clock))
    return feed


def held(times: np.ndarray, clock: int) -> np.ndarray:
    """The clock that rows with these times get: a late one holds it."""
    clocks = np.maximum(np.maximum.accumulate(times), clock)
    late = np.flatnonzero(clocks != times)
    if len(late):
        warn(
            f"{len(late)} of these {len(times)} rows came late, the first at position {late[0]}. "
            "They keep their place, "
            "and the clock waits at the latest time seen. To put rows in time order, call as_feed first."
        )
    return clocks


class DictReader:
    """Turns dicts into events. The first of each layout is recognised as a frame would be; the rest follow it."""

    def __init__(self) -> None:
        self._layouts: dict[tuple[str | None, tuple[str, ...]], Definition] = {}
        self._copied: dict[tuple[Any, ...], Definition] = {}  # By a dict's names, then its values' classes.

    def read(self, given: Mapping[str, Any], like: Definition | None) -> Event:
        """The event's clock is NEVER unless the dict has a received_time."""
        values = dict(given)
        classes = (*values, *map(type, values.values()))
        if like is not None and self._copied.get(classes) is like and _are_ordinary(values.values()):
            clock = values.pop(CLOCK, None)
            return new_event(values, like, NEVER if clock is None else moment(clock, CLOCK))
        event = self._converted({name: plain(value) for name, value in values.items()}, like)
        if event.definition is like and len(self._copied) < _MOST_LAYOUTS and _is_copy(event, values):
            self._copied[classes] = like
        return event

    def _converted(self, values: dict[str, Any], like: Definition | None) -> Event:
        layout = (None if like is None else like.name, tuple(values))
        known = self._layouts.get(layout)
        if like is not None and values.keys() - {CLOCK} == like.fields.keys():
            known = like
        if known is not None and (ready := _ready(values, known)) is not None:
            return Event(ready, known)
        event = _through_a_frame(values, like)
        if None not in values.values() and len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[layout] = event.definition
        return event


def _is_copy(event: Event, values: dict[str, Any]) -> bool:
    """Whether a dict was an event's values as it stood. So is another of the same classes, if they are ordinary."""
    fields = event.definition.fields
    is_unchanged = [name for name in values if name != CLOCK] == list(fields) and all(
        values[name] is event[name] and _is_stored(values[name], kind) for name, kind in fields.items()
    )
    return is_unchanged and isinstance(values.get(CLOCK), pd.Timestamp | None)


def _is_stored(value: Any, kind: FieldType) -> bool:
    if type(value) is pd.Timestamp:
        return kind == DATE
    return isinstance(value, shapely.Geometry | None) or kind.dtype.name in _STORES.get(type(value), ())


def _are_ordinary(values: Iterable[Any]) -> bool:
    """Whether none is NaN, a number past 64 bits, or a time outside UTC."""
    for value in values:
        kind = type(value)
        if (kind is float and value != value) or (kind is int and not -(2**63) <= value < 2**63):
            return False
        if kind is pd.Timestamp and value.tzinfo is not dt.UTC:
            return False
    return True


def _ready(values: dict[str, Any], definition: Definition) -> dict[str, Any] | None:
    """The values with their geometry, if none of them needs parsing."""
    found, shape = definition.recognised, definition.tags.get("GEOMETRY")
    if shape is not None and shape not in values:
        x, y = values.get(found.get("x", "")), values.get(found.get("y", ""))
        if not (isinstance(x, float) and isinstance(y, float) and 0 < abs(x) <= 180 and abs(y) <= 90):
            return None
        values = values | {shape: shapely.Point(x, y)}
    for name, kind in (*definition.fields.items(), (CLOCK, DATE)):
        value = values.get(name)
        is_zoned = isinstance(value, str) and value.endswith("Z")
        if kind == DATE and not (value is None or is_zoned or isinstance(value, dt.datetime)):
            return None
        if kind == GEOMETRY and not (value is None or isinstance(value, shapely.Geometry)):
            return None
    return values


def _through_a_frame(values: dict[str, Any], like: Definition | None) -> Event:
    frame = pd.DataFrame([values])
    options = options_like(frame, like)
    try:
        feed = _recognised(frame, like, None, options)
    except InputError as error:
        # One event may have no time at all. If the fault is another, it is raised again.
        try:
            feed = _recognised(frame, like, None, replace(options, every=1))
        except InputError:
            raise error from None
    (event,) = stored_batch(feed).events()
    return event if CLOCK in values else new_event(event.field_values, event.definition, NEVER)


def options_like(frame: pd.DataFrame, like: Definition | None) -> FeedOptions:
    if like is None:
        return FeedOptions()
    present = {tag: field for tag, field in like.tags.items() if field in frame.columns}
    found = like.recognised
    x, y = found.get("x"), found.get("y")
    from_xy = "GEOMETRY" not in present and x in frame.columns and y in frame.columns
    shape = like.fields.get(like.tags.get("GEOMETRY", ""))
    has_own_crs = getattr(frame[present["GEOMETRY"]].array, "crs", None) if "GEOMETRY" in present else None
    lacks_crs = has_own_crs is None and (from_xy or "GEOMETRY" in present)
    return FeedOptions(
        track_id=present.get("TRACK_ID", False),
        time=present.get("TIME_START", False if CLOCK in frame.columns else None),
        geometry=present.get("GEOMETRY"),
        x=x if from_xy else None,
        y=y if from_xy else None,
        crs=shape.crs if shape is not None and lacks_crs else None,
        tags={tag: field for tag, field in present.items() if STANDARD_TAGS.get(tag) is None},
    )


def _recognised(
    frame: pd.DataFrame, like: Definition | None, name: str | None, options: FeedOptions
) -> pd.DataFrame:
    feed = recognise(frame, name or (PLAIN_NAME if like is None else like.name), options, by_name=True)
    if like is not None:
        # A tag whose column is gone stays, so that a node that needs it can say what happened.
        found = stored_definition(feed)
        tags = {**like.lost_tags, **like.tags, **found.tags}
        recognised = {**like.recognised, **found.recognised}
        label(feed, Definition.trusted(found.name, found.fields, tags, like.managed, recognised))
    return feed
