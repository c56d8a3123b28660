"""A feed's label: the name and tags that it carries in `attrs`, and reading a frame that has one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .batch import Batch
from .clock import CLOCK, NEVER, nanoseconds
from .columns import Column, column_of
from .definition import Definition
from .errors import InputError, listed
from .fields import STRING, NumericText, type_of_column

ATTRS_KEY = "geoevent"
ATTRS_VERSION = 1
PLAIN_NAME = "Feed"
NUMERIC_TEXT_KEY = "numeric_text"


def label(frame: pd.DataFrame, definition: Definition) -> None:
    """Write the definition's name and tags on a frame. pandas copies `attrs` at every step, so they stay small."""
    stored: dict[str, Any] = {
        "version": ATTRS_VERSION,
        "name": definition.name,
        "tags": definition.lost_tags | definition.tags,
    }
    if definition.managed:
        stored["managed"] = True
    if definition.recognised:
        stored["recognised"] = dict(definition.recognised)
    if numeric := [name for name, kind in definition.fields.items() if isinstance(kind, NumericText)]:
        stored[NUMERIC_TEXT_KEY] = numeric
    frame.attrs[ATTRS_KEY] = stored


def is_labelled(frame: pd.DataFrame) -> bool:
    """Whether a frame carries a definition's name and tags, as a feed does."""
    return ATTRS_KEY in frame.attrs


def stored_definition(feed: pd.DataFrame) -> Definition:
    """The definition of a labelled frame, with the types that its columns have now."""
    return _definition(feed, _columns(feed))


def stored_batch(feed: pd.DataFrame, *, numbered: bool = True) -> Batch:
    """A labelled frame as a batch. Its columns are not copied."""
    if CLOCK not in feed.columns:
        raise InputError(
            f"This feed has lost its clock, the column {CLOCK!r}. Keep it when you select columns, "
            'or make it again with as_feed(frame, time="<column>").'
        )
    columns = _columns(feed)
    causes = np.arange(len(feed), dtype=np.int64) if numbered else np.broadcast_to(np.int64(0), len(feed))
    return Batch.of(_definition(feed, columns), columns, _clock(columns[CLOCK]), causes)


def _columns(frame: pd.DataFrame) -> dict[str, Column]:
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"More than one column is named {listed(twice)}. Rename or drop the others.")
    # A bare frame hands out columns several times faster than a GeoDataFrame, or one with attrs to copy.
    bare = pd.DataFrame(frame, copy=False)
    bare.attrs = {}
    return {name: column_of(series) for name, series in bare.items()}


def _definition(frame: pd.DataFrame, columns: Mapping[str, Column]) -> Definition:
    stored = frame.attrs[ATTRS_KEY]
    if stored.get("version", 1) > ATTRS_VERSION:
        raise InputError("This feed was made by a later release of geoevent_nb. Upgrade to use it.")
    fields = {name: type_of_column(column) for name, column in columns.items() if name != CLOCK}
    for name in stored.get(NUMERIC_TEXT_KEY, ()):
        if fields.get(name) == STRING:
            fields[name] = NumericText(STRING, fields[name].dtype)
    return Definition.trusted(
        stored["name"], fields, stored["tags"], stored.get("managed", False), stored.get("recognised")
    )


def _clock(column: Column) -> np.ndarray:
    if not isinstance(column, pd.arrays.DatetimeArray):
        raise InputError(
            f"{CLOCK!r} holds {column.dtype} values, not times. Convert it with as_feed(frame, received={CLOCK!r})."
        )
    clock = nanoseconds(column)
    if len(clock) and clock.min() == NEVER:
        empty = np.flatnonzero(clock == NEVER)
        raise InputError(
            f"{CLOCK!r} is empty in {len(empty)} rows, the first at position {empty[0]}. "
            f"Fill it in, or leave them out with dropna(subset={CLOCK!r})."
        )
    return clock
