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
from ..formats.nmea_log import with_doubt_of_files
from ..formats.table import Request, Table
from ..reading import cast_table, feed_name, feed_request, infer_table
from .edges import ClockSurvey, PieceEdge, true_edges
from .paths import Paths, common_name, expand
from .pieces import Piece, pieces_of
from .schema import Schema, stacked, whole_files

_LEAST_ROWS = 50_000  # In a chunk. The columns are recognised by as many.
_DAY_AND_MONTH = r"^(?P<date>\d\d?[-/.]\d\d?[-/.]\d{2,4})\b"


@dataclass
class PieceSurvey:
    """What reading a piece showed."""

    schema: Schema
    clocks: ClockSurvey = field(default_factory=ClockSurvey)
    dates: dict[str, set[str]] = field(
        default_factory=dict
    )  # By column, those that start with a day or a month.

    def see(self, table: Table) -> None:
        self.schema.see(table)
        for name, text in _text_columns(table):
            if flags(pc.match_substring_regex(text[:1000], _DAY_AND_MONTH)).any():
                found = pc.struct_field(pc.extract_regex(text, _DAY_AND_MONTH), "date").drop_null()
                self.dates.setdefault(name.casefold(), set()).update(found.unique().to_pylist())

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
        """Batches in the files' order. They are empty once a value has not fitted the plan, and the survey goes on."""
        for chunk in _in_chunks(tables, max(rows, _LEAST_ROWS)):
            for table in chunk:
                survey.see(table)
            survey.schema.settle()
            fits = self.reading is not None and survey.schema.settled_as() == self.schema.settled_as()
            batch = self._cast(chunk, survey) if fits and any(len(table.rows) for table in chunk) else None
            survey.schema.forget_parsed()
            del chunk, table  # The text is as large as the batch.
            if batch is not None:
                yield batch

    def _cast(self, chunk: Sequence[Table], survey: PieceSurvey) -> Batch | None:
        assert self.reading is not None
        frame, origin = stacked(chunk, survey.schema)
        clocks, reading = survey.clocks, self.reading
        if self.spacing:
            start, step = self.spacing
            reading = replace(reading, start=timestamp(start + (clocks.edge.rows + clocks.rows) * step))
        clocks.rows += len(frame)
        caster, clock = cast_table(frame, replace(origin, lenient=True), chunk[0], reading, clocks.settle)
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
        self._rest = self._whole.tables(self._request)
        with listening(self.warnings.append):
            self._head = next(_in_chunks(self._rest, _LEAST_ROWS))
            self.plan = self._first_plan()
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
            while table := self._head.pop(0) if self._head else next(rest, None):
                on_rows(len(table.rows))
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
        with listening(self.warnings.append):
            seen.schema.settle()
        is_retyped = seen.schema.settled_as() != self.plan.schema.settled_as()
        reading = self.plan.reading
        if reading is None or is_retyped or self._time_format(reading, seen) != reading.time_format:
            self.warnings.clear()
            with listening(self.warnings.append), closing(self._whole.tables(self._request)) as tables:
                with listening(lambda message: None):
                    head = next(_in_chunks(tables, _LEAST_ROWS))
                self.plan = self._plan(head, seen)
            self.pieces = [replace(piece, edge=PieceEdge()) for piece in self.pieces]
            return False
        clocks = [survey.clocks for survey in surveys]
        if any(each.start is not None for each in clocks) and all(each.first == NEVER for each in clocks):
            raise no_clock(reading.received or " + ".join(reading.time))
        edges = true_edges(clocks, keeps_order=self.keeps_order, is_spaced=self.plan.spacing is not None)
        if edges is not None:
            self.pieces = [replace(piece, edge=edge) for piece, edge in zip(self.pieces, edges, strict=True)]
        return edges is None

    def _first_plan(self) -> FeedPlan:
        seen = PieceSurvey(Schema(self._request, keep=True))
        for table in self._head:
            seen.see(table)
        seen.schema.settle()
        try:
            return self._plan(self._head, seen)
        except InputError:  # Later rows may settle it. If not, `stands` raises it.
            return FeedPlan(self._request, seen.schema, self.keeps_order)
        finally:
            seen.schema.forget_parsed()

    def _plan(self, head: Sequence[Table], seen: PieceSurvey) -> FeedPlan:
        options, first = self._options, with_doubt_of_files(head[0], head)
        quietly = partial(listening, lambda message: None)  # Rows warn when they are read.
        with quietly():
            frame, origin = stacked(head, seen.schema)
        reading = self._reading(frame, origin, first, seen)
        with quietly():
            caster, clock = cast_table(frame, origin, first, reading)
            clock = caster.fill_clock(clock, before=0)  # Only the label is kept, so any clock will do.
        shown = np.arange(len(clock)) < 1000
        caster.keep(shown)
        first_rows = caster.feed(feed_name(self._name, first, frame, self._default_name), clock[shown])
        empty = mark_numeric_text(first_rows, seen.schema.inferred_text()).iloc[:0].copy()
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
    """Runs of tables that have `rows` rows or more, but for the last, with a table for each file.

    The first few are smaller, so that work on them can begin sooner.
    """
    chunk, size, enough = [], 0, _LEAST_ROWS
    for table in tables:
        chunk.append(table)
        size += len(table.rows)
        if size >= enough:
            yield whole_files(chunk)
            chunk, size, enough = [], 0, min(2 * enough, rows)
    if chunk:
        yield whole_files(chunk)


def _text_columns(table: Table) -> Iterator[tuple[str, Any]]:
    if isinstance(table.rows, pa.Table):
        yield from zip(table.rows.column_names, table.rows.columns, strict=True)
    else:
        for name, column in table.rows.items():
            if isinstance(column.dtype, pd.StringDtype):
                yield name, pa.array(column.array)
