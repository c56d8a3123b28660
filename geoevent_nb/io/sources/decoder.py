"""Decoder: one source's records as batches, at little more cost for a few bad ones among them."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...model.batch import Batch
from ...model.clock import CLOCK
from ...model.definition import Definition
from ...model.errors import InputError, listening, warn
from ...model.event import Event
from ...model.labels import PLAIN_NAME, is_labelled
from ...model.options import text
from ...schema.frames import definition_of, to_batch
from ...schema.names import is_usual
from ...schema.origin import Origin
from ..formats.layout import is_datum
from ..polls import stamped_options
from ..reading import feed_request
from ..recorded.problems import in_words
from ..writers.simulator import simulator_fields
from .inference import EXAMPLES, Inference, foreign, sent_fields
from .lines import Dialect, Row, Unreadable, expectation
from .receivers import GpsReceivers
from .records import RecordReader, check_alone, layout, notation, table_of, text_of
from .widening import widened

_SAMPLE = 8  # Records that are tried alone before a whole batch is given up.
_WRAPPERS = {"attributes", "features", "geometry", "properties"}


@dataclass
class Decoded:
    """What became of some records. Each is known by its place among them, which is also a batch's cause."""

    records: Sequence[Any]
    batches: list[Batch] = field(default_factory=list)
    malformed: dict[int, str] = field(default_factory=dict)


class Decoder:
    _reads_polls = False

    def __init__(self, taker: str, name: str | None, options: Mapping[str, Any]) -> None:
        options, is_guessed = dict(options), "separator" not in options
        like, separator = _definition_like(options.pop("like", None)), options.pop("separator", ",")
        if not isinstance(separator, str) or len(separator) != 1:
            raise InputError(f"separator must be one character, not {separator!r}.")
        reading = {
            each: options.pop(each) for each in ("columns", "encoding", "layer", "decimal") if each in options
        }
        meanings = stamped_options(options, taker)
        request = feed_request(meanings, None, **reading)
        tagged = [like.tags[tag] for tag in ("TRACK_ID", "GEOMETRY") if like and tag in like.tags]
        self._request = replace(
            request, feed=False, poll=self._reads_polls, text_columns=[*request.text_columns, *tagged]
        )
        self.name = text(name, "name") if name is not None else None if like is None else like.name
        simulated = tuple(simulator_fields(like.fields, like.tags)) if like and not request.columns else ()
        header = request.columns or (sent_fields(like) if like else None)
        self._dialect = Dialect(
            separator,
            is_guessed,
            self.name,
            tuple(header) if header else None,
            bool(request.columns),
            simulated,
        )
        self._inference = self._blank = Inference(self._request, meanings, self.name, like)
        self._is_declared = like is not None
        self._example: Row | None = None  # It shows whether lines start with a definition's name.
        self._last_name: str | None = None
        self._seen, self._receivers = 0, GpsReceivers()

    @property
    def feed_name(self) -> str:
        known = self._inference.definition
        return self.name or (known.name if known else PLAIN_NAME)

    def reader(self, host: str = "") -> RecordReader:
        return RecordReader(self._dialect, self._request, self._receivers, host)

    def records(self, records: Sequence[Any]) -> Decoded:
        """The caller sets the batches' clocks."""
        decoded, groups = Decoded(records), dict[Hashable, list[int]]()
        for place, record in enumerate(records):
            groups.setdefault(Unreadable if type(record) is Unreadable else layout(record), []).append(place)
        decoded.malformed = {place: records[place].why for place in groups.pop(Unreadable, ())}
        labelled = [places for places in groups.values() if has_definition(records[places[0]])]
        plain = [places for places in groups.values() if not has_definition(records[places[0]])]
        with distinct_warnings():
            if self._inference.examples < EXAMPLES and plain:
                self._learn(decoded, plain)
            for places in plain:
                self._read(decoded, self._screened(decoded, places))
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
                decoded.batches.append(
                    self._named(Batch.from_events(events, first.definition, np.array(places)))
                )
            elif isinstance(first, Batch):
                decoded.batches.append(
                    replace(first, cause=np.full(len(first), places[0]), path=(first.cause,))
                )
            else:
                batch = self._named(to_batch(first.copy()))
                decoded.batches.append(replace(batch, cause=np.full(len(batch), places[0])))
        except Exception as error:
            decoded.malformed |= dict.fromkeys(places, in_words(error))

    def _named(self, batch: Batch) -> Batch:
        return replace(batch, definition=batch.definition.replaced(name=self.name)) if self.name else batch

    def _learn(self, decoded: Decoded, groups: list[list[int]]) -> None:
        """Take the first records one at a time, so that what they settle does not depend on what came with them."""
        places = sorted(place for group in groups for place in group)
        errors = {}
        for place in dict.fromkeys([*places[:_SAMPLE], *_spread(places)]):
            if self._inference.examples < EXAMPLES and (why := self._learn_from(decoded, [place])):
                errors[place] = why
        if not self._inference.examples and self._learn_from(decoded, max(groups, key=len)):
            # Each would fail alike, as when the times need time_format=.
            decoded.malformed |= dict.fromkeys(places, next(iter(errors.values()))) | errors
        # A row of units is no record. One with a bad time or position is, and has a null there.
        decoded.malformed |= {
            place: why
            for place, why in errors.items()
            if not re.search(r"\d", text_of(decoded.records[place]))
        }

    def _learn_from(self, decoded: Decoded, places: list[int]) -> str | None:
        """Why the records cannot be read, if they cannot."""
        first, inference, example = decoded.records[places[0]], self._inference, self._example
        if isinstance(first, Row) and first.definition not in (None, self.name, self._last_name):
            self._last_name = first.definition
            if not any(map(is_datum, first.cells)):  # A greeting, unless the next line starts alike.
                return expectation(first.header, None)
        if isinstance(first, Row) and example is not None and first.definition != example.definition:
            is_cut_off = first.cells[0].strip() == example.definition
            if (
                inference.examples > 1
                or is_cut_off
                or (example.definition is None and any(map(is_datum, example.cells)))
            ):
                return expectation(first.header, example.definition)
            inference = self._blank  # The one line before it was a stray.
        try:
            self._inference = self._decode(decoded, places, inference, lenient=False)[0]
        except Exception as error:
            return in_words(error)
        self._example = first if isinstance(first, Row) else example
        return None

    def _screened(self, decoded: Decoded, places: list[int]) -> list[int]:
        """Without the records that plainly belong to something else."""
        first, known, example = decoded.records[places[0]], self._inference.definition, self._example
        if isinstance(first, Row) and first.definition != (example and example.definition):
            why = expectation(first.header, example and example.definition)
            decoded.malformed = dict.fromkeys(places, why) | decoded.malformed
        elif isinstance(first, Mapping) and known is not None and known.tags:
            names = {part.casefold() for name in known.fields for part in (name, name.partition(".")[0])}
            names |= _WRAPPERS
            strangers = (place for place in places if self._is_foreign(decoded.records[place], names))
            decoded.malformed |= dict.fromkeys(strangers, foreign(known))
        return [place for place in places if place not in decoded.malformed]

    def _is_foreign(self, record: Mapping[Any, Any], names: set[str]) -> bool:
        if not names.isdisjoint(record):
            return False
        keys = [str(key).casefold() for key in record]
        return names.isdisjoint(keys) and (self._is_declared or not any(map(is_usual, keys)))

    def _read(self, decoded: Decoded, places: list[int]) -> None:
        if not places or not (why := self._try(decoded, places)):
            return
        for place in places:
            try:
                check_alone(decoded.records[place], self._request)
            except Exception as error:
                decoded.malformed[place] = in_words(error)
        rest = [place for place in places if place not in decoded.malformed]
        if rest and (still := why if len(rest) == len(places) else self._try(decoded, rest)):
            self._isolate(decoded, rest, still)

    def _isolate(self, decoded: Decoded, places: list[int], why: str) -> None:
        """Split what cannot be read until the records at fault stand alone. It is slow, and so the last resort."""
        # Faults are mostly in times or geometries that are written in another way than the rest.
        parsed, alike = self._inference.parsed_fields(), dict[str, list[int]]()
        for place in places:
            alike.setdefault(notation(decoded.records[place], parsed), []).append(place)
        if len(alike) > 1:
            parts = list(alike.values())
        elif len(places) == 1 or self._all_fail(decoded, places):
            decoded.malformed |= dict.fromkeys(places, why)
            return
        else:
            parts = [places[: len(places) // 2], places[len(places) // 2 :]]
        for part in parts:
            if its_fault := self._try(decoded, part):
                self._isolate(decoded, part, its_fault)

    def _all_fail(self, decoded: Decoded, places: list[int]) -> bool:
        """Whether there are many, and each of a sample fails alone."""
        return len(places) > 2 * _SAMPLE and all(
            self._try(Decoded(decoded.records), [place]) for place in _spread(places)
        )

    def _try(self, decoded: Decoded, places: list[int]) -> str | None:
        """Add the records' batch, or say why there is none."""
        is_frame = isinstance(decoded.records[places[0]], pd.DataFrame)
        try:
            inference, batch = self._decode(decoded, places, self._inference, lenient=True)
        except Exception as error:
            return in_words(error)
        self._inference, faults = inference, dict(inference.misfits)
        tags = batch.definition.tags
        if not is_frame and {"TIME_START", "GEOMETRY"} <= tags.keys():
            is_stray = pd.isna(batch[tags["TIME_START"]]) & pd.isna(batch[tags["GEOMETRY"]])
            faults |= dict.fromkeys(
                np.flatnonzero(is_stray).tolist(), "It has neither a time nor a position."
            )
        decoded.malformed |= {int(batch.cause[row]): why for row, why in faults.items()}
        decoded.batches.append(batch.take(~np.isin(np.arange(len(batch)), list(faults))))
        return None

    def _decode(
        self, decoded: Decoded, places: list[int], inference: Inference, *, lenient: bool
    ) -> tuple[Inference, Batch]:
        inference, request = inference.begin()
        records, causes = [decoded.records[place] for place in places], np.array(places)
        origin = Origin([], "record", self._seen + 1 + causes, lenient=lenient)
        with distinct_warnings():
            table = replace(table_of(records, request, origin), separator=self._dialect.separator)
            if len(table.rows) != len(records):  # A frame or a collection is one record of many rows.
                causes = np.repeat(causes, len(table.rows))
                origin = replace(origin, numbers=self._seen + 1 + causes)
            return inference, replace(inference.batch(table, origin), cause=causes)


@contextmanager
def distinct_warnings() -> Iterator[list[str]]:
    """Warnings count only if the reading works, and each only once."""
    said: list[str] = []
    with listening(said.append):
        yield said
    for words in dict.fromkeys(said):
        warn(words)


def _spread(places: list[int]) -> list[int]:
    return places[:: -max(1, len(places) // _SAMPLE)][::-1]


def has_definition(record: Any) -> bool:
    if isinstance(record, pd.DataFrame):
        return is_labelled(record) and CLOCK in record.columns
    return isinstance(record, Event | Batch)


def _definition_like(like: Any) -> Definition | None:
    if like is None or isinstance(like, Definition):
        return like
    frame = like if isinstance(like, pd.DataFrame) else getattr(like, "feed", like)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"like must be a feed, Polls or a Definition, not a {type(like).__name__}.")
    return definition_of(frame)
