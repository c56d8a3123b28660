"""Decoder: one source's records as batches, at little more cost for a few bad ones among them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...model.batch import Batch
from ...model.clock import CLOCK
from ...model.definition import Definition
from ...model.errors import InputError, listening, warn
from ...model.esri_geometry import geometry_from_esri
from ...model.event import Event
from ...model.labels import is_labelled
from ...model.options import text
from ...schema.frames import definition_of, to_batch
from ...schema.inference import reading_like
from ...schema.origin import Origin
from ...schema.reading import AmbiguousReading, FeedOptions
from ..files.schema import Schema
from ..files.tables import reporting
from ..formats.records import flatten
from ..polls import Polls, stamped_options
from ..reading import feed_request
from ..recorded.growth import as_written, widened
from ..recorded.problems import in_words
from ..writers.simulator import simulator_fields
from .raw_tables import RECORD, RawTable, filled, of_objects, of_whole
from .records import Document, Gone, Line, RecordReader, Unreadable, text_of
from .senders import Senders
from .stream import NEITHER, GrowingFeed
from .text_senders import Declared, Dialect, has_number

_TRIED_ALONE = 8  # Rows, before many that fail alike are given up together.
_NUMBERS = re.compile(r"\d+")


class RecordFault(NamedTuple):
    place: int
    kind: str  # "malformed", or "not a number" for a record that is kept with a null.
    why: str
    text: str


@dataclass
class Decoded:
    """What became of some records. Each is known by its place among them, which is also a batch's cause."""

    records: Sequence[Any]
    batches: list[Batch] = field(default_factory=list)
    # For each batch: what was sent for its fields that are not text.
    spellings: list[Mapping[str, pa.Array]] = field(default_factory=list)
    faults: list[RecordFault] = field(default_factory=list)

    def refuse(self, place: int, why: str, text: str | None = None, kind: str = "malformed") -> None:
        text = text_of(self.records[place]) if text is None else text
        self.faults.append(RecordFault(place, kind, why, text))

    def without(self, raw: RawTable, strays: Mapping[int, str]) -> RawTable:
        """List these rows as malformed, and give the table without them, and without the fields that only they had."""
        self.note(raw, strays)
        rest = raw.at(np.setdiff1d(np.arange(len(raw)), list(strays)))
        columns = {
            name: column
            for name, column in rest.columns.items()
            if not isinstance(column, list) or filled(column).any()
        }
        return replace(rest, columns=columns)

    def note(self, raw: RawTable, rows: Mapping[int, str], kind: str = "malformed") -> None:
        """List these rows of a table, each with its reason. A record of many rows is listed once."""
        texts = raw.lines
        once = {raw.places[row] if texts is None else row: row for row in rows}
        for row in once.values():
            self.refuse(int(raw.places[row]), rows[row], None if texts is None else texts[row], kind)


class Decoder:
    reads_polls = False

    def __init__(self, taker: str, name: str | None, options: Mapping[str, Any]) -> None:
        options = dict(options)
        like, separator = _definition_like(options.pop("like", None)), options.pop("separator", None)
        if separator is not None and (not isinstance(separator, str) or len(separator) != 1):
            raise InputError(f"separator must be one character, not {separator!r}.")
        reading = {
            each: options.pop(each) for each in ("columns", "encoding", "layer", "decimal") if each in options
        }
        meanings = stamped_options(options, taker)
        self.name = text(name, "name") if name is not None else None if like is None else like.name
        request = feed_request(meanings, self.name, **reading)
        tagged = [like.tags[tag] for tag in ("TRACK_ID", "GEOMETRY") if like and tag in like.tags]
        request = replace(request, text_columns=[*request.text_columns, *tagged])
        self._senders = Senders(Dialect(request, separator, _declared(like, meanings) if like else None))
        self._request = replace(request, feed=False, poll=self.reads_polls, name=None)
        self._stream = GrowingFeed(self._request, meanings, self.name, like, like, Schema(self._request))
        self._seen = 0
        self.ambiguity: AmbiguousReading | None = None  # Once there is one, nothing more is read.

    @property
    def feed_name(self) -> str:
        return self._stream.feed_name

    @property
    def needs_sample(self) -> bool:
        """Whether the next records will settle the reading, so that it is worth waiting for more of them."""
        return self._stream.definition is None and self.ambiguity is None

    def serve(self, fallback_name: str, computed: Collection[str]) -> None:
        """Take a run's name for a feed that has none, and the fields that its service needs as numbers."""
        self._stream = replace(self._stream, fallback_name=fallback_name, computed=computed)
        self.ambiguity = None

    def reader(self, host: str = "") -> RecordReader:
        return RecordReader(self._request.encoding, host)

    def records(self, records: Sequence[Any]) -> Decoded:
        """The caller sets the batches' clocks."""
        decoded, groups = Decoded(records), dict[object, list[int]]()
        for place, record in enumerate(records):
            groups.setdefault(_layout(record), []).append(place)
        for place in groups.pop(Unreadable, ()):
            decoded.refuse(place, records[place].why)
        lines = [(place, records[place]) for place in groups.pop(Line, ())]
        gone = {records[place].sender: place for place in groups.pop(Gone, ())}
        labelled = [
            groups.pop(key) for key, places in list(groups.items()) if has_definition(records[places[0]])
        ]
        with distinct_warnings():
            tables, reports = self._senders.parse(lines, gone, decoded.refuse)
            if reports:
                at, objects = zip(*reports, strict=True)
                tables.append(of_objects(objects, at, self._request))
            tables += [table for places in groups.values() for table in self._tables(decoded, places)]
            # The sample is the largest table, and not a greeting that came with it.
            for raw in sorted(tables, key=len, reverse=True) if self.needs_sample else tables:
                self._read(decoded, raw)
        decoded.batches = widened(decoded.batches) if len(decoded.batches) > 1 else decoded.batches
        for places in labelled:
            self._take_labelled(decoded, places)
        self._seen += len(records)
        return decoded

    def _take_labelled(self, decoded: Decoded, places: list[int]) -> None:
        first = decoded.records[places[0]]
        try:
            if isinstance(first, Event):
                events = [decoded.records[place] for place in places]
                batch = self._named(Batch.from_events(events, first.definition, np.array(places, np.int64)))
            elif isinstance(first, Batch):
                batch = replace(first, cause=np.full(len(first), places[0], np.int64), path=(first.cause,))
            else:
                batch = replace(
                    self._named(to_batch(first.copy())), cause=np.full(len(first), places[0], np.int64)
                )
        except Exception as error:
            for place in places:
                decoded.refuse(place, in_words(error))
        else:
            decoded.batches.append(batch)
            decoded.spellings.append({})

    def _named(self, batch: Batch) -> Batch:
        return replace(batch, definition=batch.definition.replaced(name=self.name)) if self.name else batch

    def _tables(self, decoded: Decoded, places: list[int]) -> list[RawTable]:
        """Records of one layout as a table. Any that spoils it is left out."""
        records = [decoded.records[place] for place in places]
        first = records[0].body if isinstance(records[0], Document) else records[0]
        try:
            if isinstance(first, Mapping) and "features" not in first:
                return [of_objects(records, places, self._request)]
            whole = of_whole(first, places[0], self._request)
            if isinstance(first, bytes) and not len(whole):
                raise InputError("It holds no records.")
            return [whole]
        except Exception as error:
            if len(places) == 1:
                decoded.refuse(places[0], in_words(error))
                return []
        sound = [place for place in places if self._is_sound(decoded, place)]
        parts = (
            [sound] if len(sound) < len(places) else [places[: len(places) // 2], places[len(places) // 2 :]]
        )
        return [table for part in parts if part for table in self._tables(decoded, part)]

    def _is_sound(self, decoded: Decoded, place: int) -> bool:
        """Look for what in one object would fail its whole table, at far less cost than making that table."""
        record = decoded.records[place]
        try:
            with reporting(RECORD, self._request):
                flatten(record, RECORD)
                if "attributes" in record and record.keys() <= {"attributes", "geometry"}:
                    geometry_from_esri(record.get("geometry"))
        except Exception as error:
            decoded.refuse(place, in_words(error))
            return False
        return True

    def _read(self, decoded: Decoded, raw: RawTable) -> None:
        raw = self._stream.aligned(raw)
        if strays := self._stream.strays(raw):
            raw = decoded.without(raw, strays)
        if len(raw) and (why := self._try(decoded, raw, is_whole=True)):
            self._isolate(decoded, raw, why)

    def _isolate(self, decoded: Decoded, raw: RawTable, why: str) -> None:
        """Split what cannot be read until the rows at fault stand alone. It is slow, and so the last resort."""
        rows = np.arange(len(raw))
        is_one_record = len(raw) == 1 or (raw.lines is None and raw.places[0] == raw.places[-1])
        if self.ambiguity or is_one_record:
            parts = []
        elif len(parts := self._by_notation(raw)) == 1:
            parts = [] if self._all_fail(decoded, raw) else np.array_split(rows, 2)
        if not parts:
            decoded.note(raw, dict.fromkeys(rows.tolist(), why))
        for part in map(raw.at, parts):
            if its_fault := self._try(decoded, part):
                self._isolate(decoded, part, its_fault)

    def _by_notation(self, raw: RawTable) -> list[np.ndarray]:
        """Faults are mostly in times or geometries that are written in another way than the rest."""
        stream = self._stream
        fields = stream.definition.fields if stream.definition else {}
        parsed = {*stream.parsed_fields(), *(name for name, kind in fields.items() if kind == "Date")}
        columns = [as_written(column).to_pylist() for name, column in raw.columns.items() if name in parsed]
        notations = [_NUMBERS.sub("0", repr([column[row] for column in columns])) for row in range(len(raw))]
        return list(pd.Series(notations).groupby(notations, sort=False).indices.values())

    def _all_fail(self, decoded: Decoded, raw: RawTable) -> bool:
        """Whether there are many, and each of a sample fails alone."""
        stream, spread = self._stream, np.linspace(0, len(raw) - 1, _TRIED_ALONE, dtype=np.int64)
        try:
            return len(raw) > 2 * _TRIED_ALONE and all(
                self._try(Decoded(decoded.records), raw.at(np.array([row]))) for row in spread
            )
        finally:
            self._stream = stream

    def _try(self, decoded: Decoded, raw: RawTable, *, is_whole: bool = False) -> str | None:
        """Add the table's batch, or say why there is none."""
        if self.ambiguity:
            return str(self.ambiguity)
        origin = Origin([], "record", self._seen + 1 + raw.places)
        try:
            with distinct_warnings() as said:
                stream, batch, misfits, spellings = self._stream.cast(raw, origin)
                refused = {} if raw.format == "DataFrame" else _unplaced(batch)
                if is_spoiled := self.needs_sample and 0 < len(refused) < len(raw):
                    said.clear()
        except Exception as error:
            if isinstance(error, AmbiguousReading) and is_whole and self._stream.is_unsettled:
                self.ambiguity = error
            return in_words(error)
        if is_spoiled:  # What is no event must not settle the feed's fields and types.
            self._read(decoded, decoded.without(raw, refused))
            return None
        self._stream = stream
        refused |= misfits if stream.like else {}
        decoded.note(raw, refused)
        nulled = {row: f"{why} It is null." for row, why in misfits.items() if row not in refused}
        decoded.note(raw, nulled, "not a number")
        if refused:
            kept = np.setdiff1d(np.arange(len(batch)), list(refused))
            batch, spellings = batch.take(kept), {name: cells.take(kept) for name, cells in spellings.items()}
        decoded.batches.append(batch)
        decoded.spellings.append(spellings)
        return None


@contextmanager
def distinct_warnings() -> Iterator[list[str]]:
    """Warnings count only if the reading works, and each only once."""
    said: list[str] = []
    with listening(said.append):
        yield said
    for words in dict.fromkeys(said):
        warn(words)


def _unplaced(batch: Batch) -> dict[int, str]:
    """The rows that are no events. A feed with only one of a time and a location goes by its track id too."""
    tags = batch.definition.tags
    fields = [tags[tag] for tag in ("TIME_START", "GEOMETRY", "TRACK_ID") if tag in tags][:2]
    if len(fields) < 2:
        return {}
    has_both = {"TIME_START", "GEOMETRY"} <= tags.keys()
    why = NEITHER if has_both else f"It has neither {fields[0]!r} nor {fields[1]!r}."
    return dict.fromkeys(np.flatnonzero(pd.isna(batch[fields[0]]) & pd.isna(batch[fields[1]])).tolist(), why)


def _layout(record: Any) -> object:
    """Records of one layout can be read together."""
    if type(record) in (Line, Unreadable, Gone):
        return type(record)
    if isinstance(record, Event):
        return record.definition
    if isinstance(record, dict | Mapping) and "features" not in record:
        return record.get("type") == "Feature", "attributes" in record
    return object()  # It is a table in itself.


def rows_for_sample(record: Any) -> int:
    """How many rows a record brings to the sample. A header brings none, and nor does what has a definition."""
    if isinstance(record, Line):
        return bool(has_number(record.text))
    if has_definition(record) or isinstance(record, Unreadable | Gone):
        return 0
    return len(record) if isinstance(record, pd.DataFrame) else 1


def has_definition(record: Any) -> bool:
    if isinstance(record, pd.DataFrame):
        return is_labelled(record) and CLOCK in record.columns
    return isinstance(record, Event | Batch)


def _definition_like(like: Any) -> Definition | None:
    if like is None or isinstance(like, Definition):
        return like
    frame = like.feed if isinstance(like, Polls) else like
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"like must be a feed, Polls or a Definition, not a {type(like).__name__}.")
    return definition_of(frame)


def _declared(like: Definition, options: FeedOptions) -> Declared:
    is_made = like.recognised.get("time", "").count(" + ") > 1  # From the parts of a date.
    fields = tuple(name for name in like.fields if not (is_made and name == like.tags["TIME_START"]))
    rest = tuple(name for name in fields if name != like.tags.get("GEOMETRY"))
    usual = rest if len(reading_like(like, rest, options).position) == 2 else fields
    return Declared(usual, fields, tuple(simulator_fields(like.fields, like.tags)))
