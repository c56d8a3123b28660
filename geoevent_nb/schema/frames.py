"""Between a feed, which is an ordinary (Geo)DataFrame, and definitions, events and batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.clock import CLOCK, timestamps
from ..model.definition import Definition, common_definition
from ..model.errors import InputError
from ..model.event import Event
from ..model.fields import GEOMETRY
from ..model.labels import is_labelled, label, stored_batch, stored_definition
from .feed import held_frame
from .plain import adopt


def definition_of(feed: pd.DataFrame) -> Definition:
    """A feed's definition: its name and tags, the types of its columns, and what reading it recognised.

    Parameters
    ----------
    feed : DataFrame or Recording
        A plain frame is named "Feed", and its tags are recognised.

    Returns
    -------
    Definition

    Examples
    --------
    The clock is not a field.

    >>> import geoevent_nb as ge
    >>> ships = ge.definition_of(ge.datasets.harbor())
    >>> ships.tags["TRACK_ID"], "received_time" in ships.fields
    ('MMSI', False)
    """
    return stored_definition(_as_labelled(feed))


def events(feed: pd.DataFrame) -> Iterator[Event]:
    """A feed's rows, as events.

    Parameters
    ----------
    feed : DataFrame or Recording

    Returns
    -------
    iterator of Event
        In the feed's order. Every kind of null is None.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ships = ge.datasets.harbor().head(2).assign(SOG=[1.5, float("nan")])
    >>> [event["SOG"] for event in ge.events(ships)]
    [1.5, None]
    """
    return to_batch(feed).events()


def to_feed(events: Iterable[Event]) -> pd.DataFrame:
    """Events as a feed: the inverse of `events`.

    Parameters
    ----------
    events : iterable of Event
        They must have one definition, apart from its types.

    Returns
    -------
    DataFrame
        A GeoDataFrame if they have a geometry. With no events it has only the clock.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> campus = ge.datasets.campus()
    >>> ge.to_feed(ge.events(campus)).equals(campus), list(ge.to_feed([]))
    (True, ['received_time'])
    """
    given: list[Any] = [events] if isinstance(events, Mapping) else list(events)
    if not all(isinstance(event, Event) for event in given):
        raise InputError("to_feed takes Event objects. For plain dicts, use as_feed(pd.DataFrame(rows)).")
    if not given:
        return pd.DataFrame({CLOCK: timestamps([])})
    definition = common_definition(list(dict.fromkeys(event.definition for event in given)))
    return to_frame(Batch.from_events(given, definition, np.arange(len(given))))


def to_batch(feed: pd.DataFrame, *, numbered: bool = True) -> Batch:
    """A feed's columns, not copied. Causes count from 0, or unless `numbered` are all 0 and take no memory."""
    return stored_batch(_as_labelled(feed), numbered=numbered)


def to_frame(batch: Batch) -> pd.DataFrame:
    """A batch as a feed that shares no memory with anything else."""
    return _frame(batch, batch.hand_over())


def shared_frame(batch: Batch) -> pd.DataFrame:
    """A batch as a feed to read and not to edit or give to a user: nothing is copied, and `Points` stay so."""
    return _frame(batch, {name: batch[name] for name in batch.definition.fields})


def _frame(batch: Batch, columns: dict[str, Any]) -> pd.DataFrame:
    definition = batch.definition
    for name, column in columns.items():
        if column.dtype == object:
            # pandas would infer another dtype from the values.
            columns[name] = pd.Series(column, dtype=object, copy=False)
    columns[CLOCK] = timestamps(batch.clock)
    frame = pd.DataFrame(columns, copy=False)
    shapes = [name for name, kind in definition.fields.items() if kind == GEOMETRY]
    if shapes:
        tagged = definition.tags.get("GEOMETRY")
        frame = gpd.GeoDataFrame(frame, geometry=tagged if tagged in shapes else shapes[0], copy=False)
    label(frame, definition)
    return frame


def _as_labelled(frame: pd.DataFrame) -> pd.DataFrame:
    frame = held_frame(frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A feed is a DataFrame, not a {type(frame).__name__}. Open a file with read_feed.")
    return frame if is_labelled(frame) else adopt(frame)
