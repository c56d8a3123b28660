"""A feed too large for memory, read a chunk at a time with the result that `read_feed` would give.

Types, the order of day and month and some rows' clocks depend on the whole feed. So a feed is read by a plan made from
its first rows, and surveyed as it is read. If the survey shows that the plan was wrong, it is read again.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.batch import Batch
from ...model.clock import NEVER, duration, timestamp
from ...model.definition import Definition
from ...model.errors import InputError, listening
from ...model.labels import ATTRS_KEY, stored_definition
from ...model.options import one_of
from ...schema.casting import no_clock
from ...schema.cells import flags
from ...schema.device_clock import warn_of_device_clock
from ...schema.feed import ORDERS
from ...schema.numeric_text import mark_numeric_text
from ...schema.origin import Origin
from ...schema.reading import FeedOptions, Reading
from ...schema.time_text import DAY_FIRST, parse_text
from ..formats.nmea_log import doubt_files
from ..formats.table import Request, Table
from ..reading import cast_table, feed_name, feed_request, infer_table
from .edges import ClockSurvey, PieceEdge, true_edges
from .paths import Paths, common_name, expand
from .pieces import Piece, pieces_of
from .schema import Schema

_LEAST_ROWS = 50_000  # In a chunk. The columns are recognised by as many.
_DAY_AND_MONTH = r"^(?P<date>\d\d?[-/.]\d\d?[-/.]\d{2,4})\b"
_quietly = partial(listening, lambda message: None)  # For planning. Rows warn when they are read.


@dataclass
class PieceSurvey:
    """What reading a piece showed."""

    schema: Schema
    clocks: ClockSurvey = field(default_factory=ClockSurvey)
    # By column, the dates that start with a day or a month.
    dates: dict[str, set[str]] = field(default_factory=dict)

    def frame(self, chunk: Sequence[Table]) -> tuple[pd.DataFrame, Origin]:
        """The chunk in the types that fit all that has been read so far."""
        frame, origin = self.schema.frame(chunk)
        for name, column in frame.items():
            text = pa.array(column.array if isinstance(column.dtype, pd.StringDtype) else [""])
            if flags(pc.match_substring_regex(text[:1000], _DAY_AND_MONTH)).any():
                found = pc.struct_field(pc.extract_regex(text, _DAY_AND_MONTH), "date").drop_null()
                self.dates.setdefault(name.casefold(), set()).update(found.unique().to_pylist())
        return frame, origin

    def merge(self, other: PieceSurvey) -> None:
        self.schema.merge(other.schema)
        for name, dates in other.dates.items():
            self.dates.setdefault(name, set()).update(dates)


@dataclass(frozen=True)
class FeedPlan:
    """How to read any piece of a feed, anywhere. With no `reading`, the first rows did not show how."""

    request: Request
    schema: Schema
    keeps_order: bool
    reading: Reading | None = None
    empty: pd.DataFrame | None = None  # The feed's columns and label.
    spacing: tuple[int, int] | None = None  # The first clock and the step, where `every` gives the clock.

    def survey(self, piece: Piece) -> PieceSurvey:
        """One for `read` to fill in."""
        return PieceSurvey(copy.deepcopy(self.schema), ClockSurvey(piece.edge))

    def read(self, tables: Iterable[Table], rows: int, survey: PieceSurvey) -> Iterator[Batch]:
        """Batches in the files' order. They end once a value has not fitted the plan, and the survey goes on."""
        for chunk in _in_chunks(tables, max(rows, _LEAST_ROWS)):
            (frame, origin), first = survey.frame(chunk), replace(chunk[0], columns={})
            chunk.clear()  # The text is as large as the batch.
            fits = self.reading is not None and survey.schema.types() == self.schema.types()
            if fits and len(frame) and (batch := self._cast(frame, origin, first, survey.clocks)) is not None:
                yield batch

    def _cast(self, frame: pd.DataFrame, origin: Origin, table: Table, clocks: ClockSurvey) -> Batch | None:
        assert self.reading is not None
        reading = self.reading
        if self.spacing:
            start, step = self.spacing
            reading = replace(reading, start=timestamp(start + (clocks.edge.rows + clocks.rows) * step))
        clocks.rows += len(frame)
        caster, clock = cast_table(frame, replace(origin, lenient=True), table, reading, clocks.settle)
        warn_of_device_clock(caster, clock)
        filled = clocks.filled(clock, caster, self.keeps_order)
        return None if filled is None else caster.batch(self.empty, filled)


class ChunkedFeed(Protocol):
    """A feed that is read in chunks, and again if that went wrong."""

    files: list[Path]
    warnings: list[str]  # About the feed as a whole.

    @property
    def definition(self) -> Definition | None:
        """None until it is known how to read the feed."""

    def chunks(self, rows: int, on_rows: Callable[[int], Any]) -> Generator[Batch, None, None]:
        """Batches of about `rows` rows, none empty, in the files' order. `on_rows` is told of rows as they are read."""

    def was_read_rightly(self) -> bool:
        """Asked once `chunks` has ended. If not, the next reading will be better."""


class FileFeed:
    """One feed's files, and the best plan so far. It takes the options of `read_feed`.

    It is a `ChunkedFeed`, unless it is `divided`. Then read each of `pieces` by `plan`, and ask if that `stands`.
    """

    def __init__(
        self,
        paths: Paths,
        name: str | None = None,
        *,
        divided: bool = False,
        order: str = "time",
        columns: Sequence[str] | None = None,
        encoding: str = "utf-8",
        layer: str | None = None,
        decimal: str | None = None,
        **options: Any,
    ) -> None:
        self.keeps_order = one_of(order, ORDERS, "order") == "file"
        self._options, self.files = FeedOptions(**options), [file.absolute() for file in expand(paths)]
        self._name, self._default_name = name, common_name(paths, self.files)
        request = feed_request(
            self._options, name, columns=columns, encoding=encoding, layer=layer, decimal=decimal
        )
        self._request = replace(request, block_rows=_LEAST_ROWS)
        self._whole = Piece(self.files)
        self.pieces = pieces_of(self.files) if divided else [self._whole]
        self.warnings: list[str] = []  # About the feed as a whole. They go with the plan.
        self._rest, seen = self._whole.tables(self._request), PieceSurvey(Schema(self._request))
        with listening(self.warnings.append):
            self._head = next(_in_chunks(self._rest, _LEAST_ROWS))
        try:
            self.plan = self._plan(self._head, seen)
        except InputError:  # Later rows may settle it. If not, `stands` raises it.
            self.plan = FeedPlan(self._request, seen.schema, self.keeps_order)
        if divided:
            self.close()

    def close(self) -> None:
        """Let go of the first rows, and of the file that they came from."""
        self._rest.close()
        self._head = []

    def chunks(self, rows: int, on_rows: Callable[[int], Any]) -> Generator[Batch, None, None]:
        self._survey = self.plan.survey(self.pieces[0])
        rest = self._rest if self._head else self._whole.tables(self._request)

        def tables() -> Iterator[Table]:
            """The first time, those that the plan was made from are not read again."""
            for table in chain((self._head.pop(0) for _ in range(len(self._head))), rest):
                on_rows(len(table))
                yield table

        with closing(rest):
            yield from self.plan.read(tables(), rows, self._survey)

    def was_read_rightly(self) -> bool:
        return self.stands([self._survey])

    def stands(self, surveys: Sequence[PieceSurvey]) -> bool:
        """Whether what was read is right. If not, the plan and the pieces have been corrected."""
        seen = PieceSurvey(copy.deepcopy(self.plan.schema))
        for survey in surveys:
            seen.merge(survey)
        reading, is_retyped = self.plan.reading, seen.schema.types() != self.plan.schema.types()
        if reading is None or is_retyped or self._time_format(reading, seen) != reading.time_format:
            self.warnings.clear()
            with _quietly(), closing(self._whole.tables(self._request)) as tables:
                self.plan = self._plan(next(_in_chunks(tables, _LEAST_ROWS)), seen)
            self.pieces = [replace(piece, edge=PieceEdge()) for piece in self.pieces]
            return False
        with listening(self.warnings.append):
            seen.schema.warn_of_absent()
        clocks = [survey.clocks for survey in surveys]
        if any(each.start is not None for each in clocks) and all(each.first == NEVER for each in clocks):
            raise no_clock(reading.received or " + ".join(reading.time))
        edges = true_edges(clocks, keeps_order=self.keeps_order, is_spaced=self.plan.spacing is not None)
        if edges is not None:
            self.pieces = [replace(piece, edge=edge) for piece, edge in zip(self.pieces, edges, strict=True)]
        return edges is None

    def _plan(self, head: Sequence[Table], seen: PieceSurvey) -> FeedPlan:
        """From the first rows, and what is known of the rest."""
        options, first = self._options, head[0]
        with _quietly():
            frame, origin = seen.frame(head)
            with listening(self.warnings.append):
                doubt_files(head, self._request)
                reading = self._reading(frame, origin, first, seen)
            caster, clock = cast_table(frame, origin, first, reading)
            clock = caster.fill_clock(clock, before=0)  # Only the label is kept, so any clock will do.
        shown = np.arange(len(clock)) < 1000
        caster.keep(shown)
        first_rows = caster.feed(feed_name(self._name, first, frame, self._default_name), clock[shown])
        may_have_words = [
            name for name, text in seen.schema.text.items() if not (text.is_label or text.is_strings)
        ]
        empty = mark_numeric_text(first_rows, may_have_words).iloc[:0].copy()
        found, spacing = empty.attrs[ATTRS_KEY].get("recognised", {}), None
        if options.every is not None and len(clock) and not {"time", "received"} & found.keys():
            spacing = int(clock[0]), duration(options.every, "every")
        return FeedPlan(self._request, seen.schema, self.keeps_order, reading, empty, spacing)

    def _reading(self, frame: pd.DataFrame, origin: Origin, table: Table, seen: PieceSurvey) -> Reading:
        if self._options.time_format is not None or not seen.dates:
            return infer_table(frame, origin, table, self._options)
        reading = infer_table(frame, origin, table, replace(self._options, time_format=DAY_FIRST))
        return replace(reading, time_format=self._time_format(replace(reading, time_format=None), seen))

    def _time_format(self, reading: Reading, seen: PieceSurvey) -> str | None:
        """Day or month first is decided by the whole column, and the date that tells may be in any piece."""
        for name in (*reading.time, reading.received or "") if self._options.time_format is None else ():
            if dates := seen.dates.get(name.casefold()):
                return parse_text(pa.array(sorted(dates)), None, name, has_tz=True).format
        return reading.time_format

    @property
    def definition(self) -> Definition | None:
        """The feed's Definition, or None until there is a reading."""
        return None if self.plan.empty is None else stored_definition(self.plan.empty)


def _in_chunks(tables: Iterable[Table], rows: int) -> Iterator[list[Table]]:
    """Runs of tables that have `rows` rows or more, but for the last.

    The first few are smaller, so that work on them can begin sooner.
    """
    chunk, size, enough = [], 0, _LEAST_ROWS
    for table in tables:
        chunk.append(table)
        size += len(table)
        if size >= enough:
            yield chunk
            chunk, size, enough = [], 0, min(2 * enough, rows)
    if chunk:
        yield chunk
