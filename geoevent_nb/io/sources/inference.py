"""Inference: a source's definition, as far as the tables read so far have shown it."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...model.batch import Batch
from ...model.clock import CLOCK, NEVER, timestamps
from ...model.columns import Column
from ...model.definition import Definition
from ...model.errors import InputError, listed, warn
from ...model.fields import DATE, GEOMETRY, OBJECT, STRING, UNKNOWN, FieldType, common_type, type_of_column
from ...model.labels import PLAIN_NAME
from ...schema.casting import cast
from ...schema.frames import to_batch
from ...schema.inference import infer
from ...schema.names import is_usual
from ...schema.origin import Origin, quoted
from ...schema.plain import options_like
from ...schema.reading import FeedOptions
from ...schema.time_text import DAY_FIRST, MONTH_FIRST, ticks_of
from ..formats.table import Request, Table
from ..reading import with_hints
from .field_types import FieldTypes
from .widening import SCALARS, converted, needs_text

EXAMPLES = 3  # Any of the first so many records or polls may be a greeting, whose tags must not outlast it.
_FEW_ROWS = 20  # Fewer may not show that a field is the time or the id.
_OPTIONS = {"TRACK_ID": ("track_id",), "TIME_START": ("time",), "GEOMETRY": ("geometry", "x", "y")}


class Inference:
    """Each table is read on a copy from `begin`, so one that fails changes nothing.

    With `like`, only types can change, and only to wider ones.
    """

    def __init__(
        self,
        request: Request,
        options: FeedOptions,
        name: str | None,
        like: Definition | None,
    ) -> None:
        self._options, self._name, self._like = options, name, like
        self._types = FieldTypes(request, like.fields if like else {})
        self.definition = like
        self.examples = 0  # Tables that were read strictly.
        self._rows = 0
        self.misfits: dict[int, str] = {}  # The rows of the last table that like= refuses.
        order = like.recognised.get("time_format") if like else None
        self._date_order = order if order in (DAY_FIRST, MONTH_FIRST) else None

    def begin(self) -> tuple[Inference, Request]:
        """A copy that will take the next table, and the request to read that table with."""
        other = copy.copy(self)
        other._types = self._types.copy()
        return other, other._types.request

    def parsed_fields(self) -> list[str]:
        """Those that are sent as text and read as times or geometries."""
        fields = self.definition.fields if self.definition else {}
        typed = [name for name, kind in fields.items() if kind in (DATE, GEOMETRY)]
        return list({*_fields_behind(self.definition, "TIME_START"), *typed})

    def batch(self, table: Table, origin: Origin) -> Batch:
        """The table under the definition, which grows to hold it. The caller sets the clock and the causes."""
        frame = self._types.frame(table, origin)
        self.misfits = self._types.misfits
        known = self.definition
        if known is not None and frame.columns.intersection(known.fields).empty:
            if self._like or (known.tags and not any(is_usual(str(name)) for name in frame.columns)):
                raise InputError(foreign(known))
            known = known if known.tags else None
        settled = self._settled_tags(frame, known, is_example=not origin.lenient and self.examples < EXAMPLES)
        lacking = [
            name for tag in settled for name in _fields_behind(known, tag) if name not in frame.columns
        ]
        frame = frame.assign(**dict.fromkeys(lacking), **{CLOCK: timestamps(np.zeros(len(frame)))})
        options = with_hints(self._meanings(frame, known, settled), table)
        name = self._name or table.name or (known.name if known else PLAIN_NAME)
        batch = to_batch(cast(frame, infer(frame, options, origin, by_name=True), name, origin))
        self._date_order = self._date_order or _proven_date_order(frame, batch.definition)
        batch = batch if known is None else self._fitted(batch, known)
        for field, warning in self._types.widened.items():
            if batch.definition.fields.get(field) == STRING:  # A time stays a Date, however it is written.
                warn(warning)
        self.definition = batch.definition
        self.examples += not origin.lenient
        self._rows += len(batch)
        return batch

    def _settled_tags(self, frame: pd.DataFrame, known: Definition | None, *, is_example: bool) -> list[str]:
        """The tags that are not looked for again. One that the definition lacks is settled as absent."""
        if known is None:
            return []
        has_news = bool(self._types.newly_filled)
        if self._like or not (has_news or self._rows < _FEW_ROWS):
            return list(_OPTIONS)
        may_move = is_example and has_news
        return [
            tag
            for tag in _OPTIONS
            if tag in known.tags
            and not (may_move and frame.columns.intersection(_fields_behind(known, tag)).empty)
        ]

    def _meanings(self, frame: pd.DataFrame, known: Definition | None, settled: list[str]) -> FeedOptions:
        """The columns that the definition uses, wherever the user named none."""
        if known is None:
            return self._options
        usual, found = options_like(frame, known), known.recognised
        if " + " in found.get("time", ""):
            usual = replace(usual, time=found["time"].split(" + "))
        given = {option: value for option, value in vars(self._options).items() if value is not None}
        said = {tag for tag, options in _OPTIONS.items() if given.keys() & set(options)}
        opened: dict[str, Any] = {
            option: None
            for tag, options in _OPTIONS.items()
            for option in options
            if tag in said or tag not in settled
        }
        return replace(usual, **{"tz": found.get("tz"), "time_format": self._date_order, **opened, **given})

    def _fitted(self, batch: Batch, known: Definition) -> Batch:
        own = batch.definition
        if self._like and (strays := [name for name in own.fields if name not in known.fields]):
            warn(f"Left out {listed(strays)}, which {known.name!r} lacks. To keep them, leave like= out.")
        fields, columns = {}, {}
        for name in known.fields if self._like else {**known.fields, **own.fields}:
            fields[name], columns[name] = self._widened(batch, name, known.fields.get(name))
        if self._like:
            definition = known.replaced(name=own.name, fields=fields)
        else:
            tags, found = {**known.tags, **own.tags}, {**known.recognised, **own.recognised}
            definition = Definition.trusted(own.name, fields, tags, known.managed, found)
        return Batch.of(known if definition == known else definition, columns, batch.clock, batch.cause)

    def _widened(self, batch: Batch, name: str, kind: FieldType | None) -> tuple[FieldType, Column]:
        """The type that holds a field's earlier values and these, and these in it."""
        if name not in batch.definition.fields:
            assert kind is not None
            return kind.nullable(), converted(batch, name, kind.nullable())
        nulls = np.asarray(pd.isna(batch[name]))
        given = UNKNOWN if nulls.all() else batch.definition.fields[name]
        if kind is None or (
            needs_text([kind, given]) and name in self._types.newly_filled and not self._like
        ):
            return batch.definition.fields[name], batch[name]  # It had only blanks, such as NA.
        if kind == DATE and given not in (DATE, UNKNOWN) and self._like:
            dates = self._dates(name, pd.Series(batch[name]))
            return type_of_column(dates), dates
        if kind in (GEOMETRY, OBJECT):
            if kind == GEOMETRY and given in SCALARS:
                raise InputError(f"{name} is a {kind} field, and cannot hold {quoted(batch[name][0])}.")
            wider = kind
        elif needs_text([kind, given]):
            wider = DATE if given == DATE and name in batch.definition.tags.values() else STRING
        else:
            wider = common_type([kind, given, *[UNKNOWN] * bool(nulls.any())])
        return wider, converted(batch, name, wider)

    def _dates(self, name: str, column: pd.Series) -> Column:
        """A Date field of like=. A value that is no date is a misfit."""
        how: dict[str, Any] = {"unit": "ms"} if column.dtype.kind in "iuf" else {"format": "ISO8601"}
        ticks = ticks_of(pd.DatetimeIndex(pd.to_datetime(column, utc=True, errors="coerce", **how)))
        for row in np.flatnonzero((ticks == NEVER) & column.notna().to_numpy()).tolist():
            self.misfits.setdefault(row, f"{name} is a Date field, and cannot hold {quoted(column[row])}.")
        return timestamps(ticks)


def foreign(definition: Definition) -> str:
    return f"It has none of the fields of {definition.name!r}: {listed(definition.fields, 5)}."


def sent_fields(definition: Definition) -> list[str]:
    """Without those that were made from others."""
    made = {field for tag, field in definition.tags.items() if field not in _fields_behind(definition, tag)}
    return [name for name in definition.fields if name not in made]


def _fields_behind(definition: Definition | None, tag: str) -> list[str]:
    """The fields, as they are sent, that a tag's value comes from."""
    if definition is None or tag not in definition.tags:
        return []
    found = definition.recognised
    if tag == "GEOMETRY" and found.get("x") in definition.fields:
        return [found["x"], found["y"]]
    if tag == "TIME_START" and " + " in found.get("time", ""):
        return found["time"].split(" + ")
    return [definition.tags[tag]]


def _proven_date_order(frame: pd.DataFrame, definition: Definition) -> str | None:
    """Day or month first, for later dates that fit both. 5/5/2024 proves neither."""
    order = definition.recognised.get("time_format")
    if order not in (DAY_FIRST, MONTH_FIRST):
        return None
    dates = frame[_fields_behind(definition, "TIME_START")[0]].dropna().astype(str)
    parts = dates.str.extract(r"(\d\d?)[-/.](\d\d?)[-/.]").dropna().astype(np.int64)
    return order if (parts[0] != parts[1]).any() else None
