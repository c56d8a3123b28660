"""GrowingFeed: a source's feed so far. Its first rows are inferred as a file would be, and later ones cast to them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.batch import Batch
from ...model.clock import CLOCK, timestamps
from ...model.definition import Definition
from ...model.errors import InputError, listed, listening, quietly, warn
from ...model.fields import (
    DATE,
    GEOMETRY,
    REAL,
    STRING,
    UNKNOWN,
    WHOLE,
    FieldType,
    NumericText,
    common_type,
    type_holding,
)
from ...model.labels import PLAIN_NAME
from ...schema.casting import cast
from ...schema.cells import flags
from ...schema.frames import definition_of, to_batch
from ...schema.inference import reading_like
from ...schema.names import is_identifier, is_usual
from ...schema.numeric_text import mark_numeric_text
from ...schema.origin import Origin, quoted
from ...schema.reading import AmbiguousReading, FeedOptions, Reading
from ...schema.time_text import DAY_FIRST, MONTH_FIRST
from ..files.schema import Schema
from ..formats.table import Column, Request
from ..reading import infer_with_hints
from ..recorded.growth import SCALARS, as_written, converted, needs_text
from .field_types import hold_to_types
from .raw_tables import RawTable, filled

NEITHER = "It has neither a time nor a location."
SAMPLE_ROWS = 200
_GREETINGS = 3  # Any of the first so many rows may be a greeting, whose reading must not outlast it.


class Cast(NamedTuple):
    stream: GrowingFeed  # As it is after this table.
    batch: Batch  # Its causes are the rows' places. The caller sets the clock.
    misfits: dict[int, str]  # By row: why one of its values is null.
    spellings: Mapping[str, pa.Array]  # What was sent for the fields that are not text.


@dataclass(frozen=True)
class GrowingFeed:
    """It never changes, so a table that fails leaves no trace."""

    request: Request
    options: FeedOptions
    name: str | None
    like: Definition | None
    definition: Definition | None
    schema: Schema  # The types that all its values so far fit.
    computed: Collection[str] = ()  # The fields that the service needs as numbers.
    fallback_name: str = PLAIN_NAME
    reading: Reading | None = None
    decimal: str | None = None
    rows: int = 0
    sample: pd.DataFrame | None = None  # Its first rows, before the cast.
    has_doubted: bool = False  # Whether it has warned that the sample now fits another reading too.

    @property
    def feed_name(self) -> str:
        return self.name or (self.definition.name if self.definition else self.fallback_name)

    @property
    def is_unsettled(self) -> bool:
        """Whether the next table is the sample: nothing has come yet, or only what has no track, time or location."""
        return self.like is None and not (self.definition and self.definition.tags)

    def aligned(self, raw: RawTable) -> RawTable:
        """The table with each field in the letter case that it first had."""
        fields = self.definition.fields if self.definition else {}
        known, columns = {name.casefold(): name for name in fields}, dict[str, Column]()
        for name, column in raw.columns.items():
            first = name if name in fields else known.setdefault(name.casefold(), name)
            earlier = columns.get(first)
            if (
                isinstance(earlier, list)
                and isinstance(column, list)
                and not (filled(earlier) & filled(column)).any()
            ):
                columns[first] = [
                    own if other is None else other for own, other in zip(earlier, column, strict=True)
                ]
            elif name != CLOCK:
                columns[name if first in columns else first] = column
        return replace(raw, columns=columns)

    def strays(self, raw: RawTable) -> dict[int, str]:
        """The rows that plainly are no events of this feed, such as a heartbeat. They must not change its fields."""
        known, reading = self.definition, self.reading
        if known is None or not known.tags:
            return _greeting(raw)
        has_news = any(is_usual(name) for name in raw.columns if name not in known.fields)
        if has_news and self.like is None and self.rows < _GREETINGS:
            return {}
        if reading and reading.time and reading.position and raw.format != "DataFrame":
            names = [name for name in (*reading.time, *reading.position) if name in raw.columns]
            why, needed = NEITHER, [_has_digits(raw.columns[name]) for name in names]
        elif raw.lines is None:
            why = f"It has none of the fields of {known.name!r}: {listed(known.fields, 5)}."
            needed = [filled(raw.columns[name]) for name in known.fields if name in raw.columns]
        else:
            return {}
        is_event = np.any([np.zeros(len(raw), bool), *needed], axis=0)
        return dict.fromkeys(np.flatnonzero(~is_event).tolist(), why)

    def parsed_fields(self) -> list[str]:
        """Those that are sent as text or numbers, and that the cast reads as times or geometries."""
        reading = self.reading
        if reading is None:
            tags = self.like.tags if self.like else {}
            return [tags[tag] for tag in ("TIME_START", "TIME_END", "GEOMETRY") if tag in tags]
        ends = [reading.tags["TIME_END"]] if "TIME_END" in reading.tags else []
        time = reading.time[-1:] if len(reading.time) < 3 else ()  # A time of day gives way to the moment.
        return [*time, *(reading.position if len(reading.position) == 1 else ()), *ends]

    def cast(self, raw: RawTable, origin: Origin) -> Cast:
        """An aligned table as a batch of the feed, whose definition grows to hold it."""
        fields, schema, said = (
            self.definition.fields if self.definition else {},
            deepcopy(self.schema),
            list[str](),
        )
        with listening(said.append):
            frame = schema.frame(
                [replace(raw, origin=origin.take(np.ones(len(raw), bool)), definition=None)]
            )[0]
        untyped = (name for name in frame.columns if fields.get(name, UNKNOWN) == UNKNOWN)
        has_news = any(frame[name].notna().any() for name in untyped)
        for words in said if has_news and self.like is None else ():  # Or each table would repeat them.
            warn(words)
        decimal = schema.decimal or self.decimal
        misfits = hold_to_types(frame, raw, self._held_types(), decimal)
        sample = self._sample_with(frame.filter(items=list(raw.columns)), has_news=has_news)
        try:
            reading, has_doubted = self._reading(frame, sample, raw), self.has_doubted
        except AmbiguousReading as error:
            if self.reading is None or self.is_unsettled:
                raise
            if not self.has_doubted:
                warn(f"Later records leave the feed's tags as they were. {error}")
            reading, has_doubted = self.reading, True
        frame[CLOCK] = timestamps(np.zeros(len(raw), np.int64))
        name = self.name or raw.name or self.feed_name
        feed = cast(frame, reading, name, replace(origin, lenient=True))
        if self.like is None and reading is not self.reading and _is_mostly_unread(feed):
            cast(frame, reading, name, origin)  # Refuse it in a file's words, if the reading is at fault.
        own = to_batch(mark_numeric_text(feed, numbers_later=self.computed) if has_news else feed)
        batch = self._fitted(replace(own, cause=raw.places))
        after = replace(
            self,
            definition=batch.definition,
            schema=schema,
            reading=_with_date_order(reading, frame, batch.definition),
            decimal=decimal,
            rows=self.rows + len(raw),
            sample=self.sample if sample is None else sample.iloc[:SAMPLE_ROWS].copy(),
            has_doubted=has_doubted,
        )
        from_text = (schema.text.keys() & raw.columns.keys()).difference(after.parsed_fields())
        sent = {
            name: as_written(raw.columns[name]).fill_null("")
            for name, kind in batch.definition.fields.items()
            if name in from_text and kind in SCALARS - {STRING}
        }
        return Cast(after, batch, misfits, sent)

    def _held_types(self) -> dict[str, FieldType]:
        """Those of like=, or else the numbers that the service needs. An id may become text, or tracks would merge."""
        known, parsed = self.definition.fields if self.definition else {}, self.parsed_fields()
        track = self.definition.tags.get("TRACK_ID") if self.definition else None
        return {
            name: kind
            for name, kind in known.items()
            if (self.like or (name in self.computed and kind in (*WHOLE, *REAL)))
            and name not in parsed
            and (kind in (STRING, DATE) or not (name == track or is_identifier(name)))
        }

    @property
    def _is_sampling(self) -> bool:
        """Whether more rows can still change its reading. Not so for polls, where that would orphan every track."""
        return self.rows < SAMPLE_ROWS and not self.request.poll

    def _sample_with(self, frame: pd.DataFrame, *, has_news: bool) -> pd.DataFrame | None:
        """The rows to infer from, or None if this table cannot change the reading."""
        if self.like is not None:
            return None
        if self.reading is None or self.sample is None or (has_news and self.rows < _GREETINGS):
            return frame.copy(deep=False)
        if not self._is_sampling and (not has_news or all(_roles(self.reading).values())):
            return None
        parts = [each.dropna(axis="columns", how="all") for each in (self.sample, frame)]
        return pd.concat(parts, ignore_index=True)

    def _reading(self, frame: pd.DataFrame, sample: pd.DataFrame | None, raw: RawTable) -> Reading:
        """What a file of the sample would give. Once that is complete, only a role that is still open can change."""
        known = self.reading
        if self.like is not None:
            like = reading_like(self.like, [*frame.columns, CLOCK], self.options)
            return replace(like, time_format=known.time_format) if known else like
        if known is None or sample is None:
            return known or self._inferred(frame, raw, self.options)
        roles, options = _roles(known), self.options
        if not self._is_sampling:
            lacking = {name: None for names in roles.values() for name in names if name not in sample}
            sample, options = sample.assign(**lacking), _with_roles(options, known)
        with quietly():  # The first table's warnings stand.
            found = self._inferred(sample, raw, options)
        moved = {role: names for role, names in _roles(found).items() if names and names != roles[role]}
        for role in moved.keys() & {role for role, names in roles.items() if names}:
            warn(
                f"Later records show that {listed(moved[role])} gives the {role.replace('_', ' ')} from now on."
            )
        kept = {role: getattr(known, role) for role in roles if not getattr(found, role)}
        return replace(found, **kept, time_format=found.time_format or known.time_format) if moved else known

    def _inferred(self, frame: pd.DataFrame, raw: RawTable, options: FeedOptions) -> Reading:
        """As for a file, except that the time of arrival is the clock."""
        reading = infer_with_hints(frame, raw, replace(options, received=False), polled=self.request.poll)
        return replace(reading, received=CLOCK)

    def _fitted(self, batch: Batch) -> Batch:
        """The batch in like='s fields, if there is one, and under the feed's own definition if nothing has changed."""
        known, own = self.definition, batch.definition
        if known is None:
            return batch
        if self.like and (extra := [name for name in own.fields if name not in known.fields]):
            warn(f"Left out {listed(extra)}, which {known.name!r} lacks. To keep them, leave like= out.")
        names = known.fields if self.like else {**known.fields, **own.fields}
        fields = {name: self._type_for(name, known.fields.get(name, UNKNOWN), batch) for name in names}
        tags, found = {**known.tags, **own.tags}, {**own.recognised, **known.recognised}
        found |= {} if tags == known.tags else own.recognised
        definition = Definition.trusted(own.name, fields, tags, known.managed, found)
        columns = {name: converted(batch, name, kind) for name, kind in fields.items()}
        return Batch.of(known if definition == known else definition, columns, batch.clock, batch.cause)

    def _type_for(self, name: str, kind: FieldType, batch: Batch) -> FieldType:
        """The type of a field that was of this `kind`, now that it has the batch's values too."""
        given = batch.definition.fields.get(name)
        if given is None or (self.like and np.all(pd.isna(batch[name]))):
            return kind.nullable()
        if kind == GEOMETRY and given in SCALARS:
            raise InputError(f"{name} is a {kind} field, and cannot hold {quoted(_odd_value(batch[name]))}.")
        if kind == given and kind.storage == given.storage:
            return kind
        if given == STRING and kind in SCALARS - {STRING}:
            value = quoted(_odd_value(batch[name]))
            warn(f"{name!r} was a {kind} field, and is text from now on, to hold values such as {value}.")
            is_label = is_identifier(name) or name in batch.definition.tags.values()
            return NumericText(STRING, STRING.dtype) if kind in (*WHOLE, *REAL) and not is_label else STRING
        if self.like is None or kind == UNKNOWN:
            return given
        if kind == GEOMETRY:
            return kind if kind.crs else given
        if needs_text([kind, given]):
            return kind if kind == STRING else given
        wider = kind if _holds(kind, given, batch[name]) else common_type([kind, given])
        return wider.nullable() if np.any(pd.isna(batch[name])) else wider


def _odd_value(column: Any) -> Any:
    """The first that is no number, or else the first."""
    values = pd.Series(column, dtype=object).dropna()
    return next(chain(values[pd.to_numeric(values, errors="coerce").isna()], values), None)


def _greeting(raw: RawTable) -> dict[int, str]:
    """A first object that has no field in common with the several after it."""
    masks = [filled(column) for column in raw.columns.values() if isinstance(column, list)]
    is_alone = len(raw) > 2 and masks and not any(each[0] and each[1:].any() for each in masks)
    return {0: "It has none of the fields of the records after it."} if is_alone else {}


def _is_mostly_unread(feed: pd.DataFrame) -> bool:
    tags = definition_of(feed).tags
    return any(
        2 * feed[tags[tag]].isna().sum() > len(feed) for tag in ("TIME_START", "GEOMETRY") if tag in tags
    )


def _holds(kind: FieldType, given: FieldType, column: Any) -> bool:
    """Whether a declared type, such as Short, can stay."""
    if kind in WHOLE and given in WHOLE:
        return all(type_holding(kind, int(value)) is kind for value in (column.min(), column.max()))
    return kind in REAL and given in (*WHOLE, *REAL)


def _has_digits(column: Column) -> np.ndarray:
    return flags(pc.match_substring_regex(column, r"\d")) if isinstance(column, pa.Array) else filled(column)


def _roles(reading: Reading) -> dict[str, tuple[str, ...]]:
    track = (reading.track_id,) if reading.track_id else ()
    return {"track_id": track, "time": reading.time, "position": reading.position}


def _with_roles(options: FeedOptions, reading: Reading) -> FeedOptions:
    place = ("x", "y") if len(reading.position) == 2 else ("geometry",)
    said: dict[str, Any] = {
        "track_id": reading.track_id,
        "time": list(reading.time),
        **dict(zip(place, reading.position, strict=False)),
    }
    return replace(options, **{option: names for option, names in said.items() if names})


def _with_date_order(reading: Reading, frame: pd.DataFrame, definition: Definition) -> Reading:
    """Keep whether the day or the month comes first, once a date has shown it. 5/5/2024 shows neither."""
    if reading.time_format or not reading.time or reading.time[0] not in frame.columns:
        return reading
    if definition.recognised.get("time_format") not in (DAY_FIRST, MONTH_FIRST):
        return reading
    parts = frame[reading.time[0]].dropna().astype(str).str.extract(r"(\d\d?)[-/.](\d\d?)[-/.]").dropna()
    first, second = (parts[at].astype(np.int64).max() for at in (0, 1))
    return replace(reading, time_format=DAY_FIRST if first > 12 else MONTH_FIRST if second > 12 else None)
