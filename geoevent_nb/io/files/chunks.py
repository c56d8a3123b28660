"""A feed too large for memory, read a chunk at a time with the result that `read_feed` would give.

Types, the order of day and month and some rows' clocks depend on the whole feed. So a feed is read by a plan made from
its first rows, and surveyed as it is read. If the survey shows that the plan was wrong, it is read again.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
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
from ...model.errors import InputError, listening, quietly
from ...model.labels import stored_definition
from ...schema.casting import no_clock
from ...schema.device_clock import warn_of_device_clock
from ...schema.numeric_text import mark_numeric_text
from ...schema.origin import Origin
from ...schema.reading import Reading
from ...schema.time_text import DAY_FIRST, parse_text
from ..formats.table import Request, Table
from ..reading import FeedFiles, cast_table
from .paths import Paths
from .pieces import ClockSurvey, Piece, PieceEdge, pieces_of, true_edges
from .schema import Schema

_LEAST_ROWS = 50_000  # In a chunk. The columns are recognised by as many.
_DAY_AND_MONTH = r"^(?P<date>\d\d?[-/.]\d\d?[-/.]\d{2,4})\b"


@dataclass
class PieceSurvey:
    """What reading a piece showed."""

    schema: Schema
    clocks: ClockSurvey = field(default_factory=ClockSurvey)
    dates: dict[str, set[str]] = field(default_factory=dict)  # By column, those with the year last.

    def frame(self, chunk: Sequence[Table]) -> tuple[pd.DataFrame, Origin]:
        """The chunk in the types that fit all that has been read so far."""
        frame, origin = self.schema.frame(chunk)
        for name, dtype in frame.dtypes.items():
            text = pa.array(frame[name].array if isinstance(dtype, pd.StringDtype) else [""])
            if pc.any(pc.match_substring_regex(text[:1000], _DAY_AND_MONTH)).as_py():
                found = pc.struct_field(pc.extract_regex(text, _DAY_AND_MONTH), "date").drop_null()
                self.dates.setdefault(name.casefold(), set()).update(found.unique().to_pylist())
        return frame, origin

    def merge(self, other: PieceSurvey) -> None:
        self.schema.merge(other.schema)
        for name, dates in other.dates.items():
            self.dates.setdefault(name, set()).update(dates)

    def date_order(self, reading: Reading) -> str | None:
        """Day or month first is decided by the whole column, and the date that tells may be in any piece."""
        for name in (*reading.time, reading.received or ""):
            if dates := self.dates.get(name.casefold()):
                return parse_text(pa.array(sorted(dates)), None, name, has_tz=True).format
        return None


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
        reading, clocks = self.reading, survey.clocks
        for chunk in _in_chunks(tables, max(rows, _LEAST_ROWS)):
            (frame, origin), first = survey.frame(chunk), replace(chunk[0], columns={})
            chunk.clear()  # The text is as large as the batch.
            if reading is None or not len(frame) or survey.schema.types() != self.schema.types():
                continue
            if self.spacing:
                start = self.spacing[0] + (clocks.edge.rows + clocks.rows) * self.spacing[1]
                reading = replace(reading, start=timestamp(start))
            clocks.rows += len(frame)
            caster, clock = cast_table(frame, replace(origin, lenient=True), first, reading, clocks.settle)
            warn_of_device_clock(caster, clock)
            if (filled := clocks.filled(clock, caster, self.keeps_order)) is not None:
                yield caster.batch(self.empty, filled)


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
        self, paths: Paths, name: str | None = None, *, divided: bool = False, **options: Any
    ) -> None:
        self._feed = FeedFiles(paths, name, **options)
        self.files, self.warnings = self._feed.paths, list[str]()
        self.pieces = pieces_of(self.files) if divided else [Piece(self.files)]
        request = replace(self._feed.request, block_rows=_LEAST_ROWS)
        self.plan = FeedPlan(request, Schema(request), self._feed.keeps_order)
        self._rest = Piece(self.files).tables(request)
        with listening(self.warnings.append):
            self._head = next(_in_chunks(self._rest, _LEAST_ROWS))
        with suppress(InputError):  # Later rows may settle it. If not, `stands` raises it.
            self.plan = self._planned(self._head, PieceSurvey(self.plan.schema))
        if divided:
            self.close()

    @property
    def definition(self) -> Definition | None:
        return None if self.plan.empty is None else stored_definition(self.plan.empty)

    def close(self) -> None:
        """Let go of the first rows, and of the file that they came from."""
        self._rest.close()
        self._head = []

    def chunks(self, rows: int, on_rows: Callable[[int], Any]) -> Generator[Batch, None, None]:
        self._survey, head = self.plan.survey(self.pieces[0]), self._head

        def tables() -> Iterator[Table]:
            """The first time, those that the plan was made from are not read again."""
            for table in chain((head.pop(0) for _ in range(len(head))), rest):
                on_rows(len(table))
                yield table

        with closing(self._rest if head else self.pieces[0].tables(self.plan.request)) as rest:
            yield from self.plan.read(tables(), rows, self._survey)

    def was_read_rightly(self) -> bool:
        return self.stands([self._survey])

    def stands(self, surveys: Sequence[PieceSurvey]) -> bool:
        """Whether what was read is right. If not, the plan and the pieces have been corrected."""
        seen = PieceSurvey(copy.deepcopy(self.plan.schema))
        for survey in surveys:
            seen.merge(survey)
        reading, clocks = self.plan.reading, [survey.clocks for survey in surveys]
        is_retyped = seen.schema.types() != self.plan.schema.types()
        if reading is None or is_retyped or self._time_format(reading, seen) != reading.time_format:
            self.warnings.clear()
            with quietly(), closing(Piece(self.files).tables(self.plan.request)) as tables:
                self.plan = self._planned(next(_in_chunks(tables, _LEAST_ROWS)), seen)
            edges = [PieceEdge()] * len(self.pieces)
        elif any(each.start is not None for each in clocks) and all(each.first == NEVER for each in clocks):
            raise no_clock(reading.received or " + ".join(reading.time))
        else:
            with listening(self.warnings.append):
                seen.schema.warn_of_absent()
            edges = true_edges(clocks, keeps_order=self._feed.keeps_order, is_spaced=bool(self.plan.spacing))
        for at, edge in enumerate(edges):
            self.pieces[at] = replace(self.pieces[at], edge=edge)
        return not edges

    def _planned(self, head: Sequence[Table], seen: PieceSurvey) -> FeedPlan:
        """From the first rows, and what is known of the rest. Their own warnings come when they are read."""
        with quietly():
            (frame, origin), options = seen.frame(head), self._feed.options
            for_now = options.time_format or (DAY_FIRST if seen.dates else None)
            with listening(self.warnings.append):
                reading = self._feed.reading(frame, origin, head, time_format=for_now)
            reading = replace(reading, time_format=self._time_format(reading, seen))
            caster, clock = cast_table(frame, origin, head[0], reading)
            clock = caster.fill_clock(clock, before=0)  # Only the label is kept, so any clock will do.
        caster.keep(np.arange(len(clock)) < 1000)
        worded = [name for name, text in seen.schema.text.items() if not (text.is_label or text.is_strings)]
        rows = mark_numeric_text(caster.feed(self._feed.name(frame, head[0]), clock[:1000]), worded)
        is_spaced = options.every is not None and len(clock) and not (reading.time or reading.received)
        spacing = (int(clock[0]), duration(options.every, "every")) if is_spaced else None
        return replace(self.plan, schema=seen.schema, reading=reading, empty=rows[:0].copy(), spacing=spacing)

    def _time_format(self, reading: Reading, seen: PieceSurvey) -> str | None:
        return self._feed.options.time_format or seen.date_order(reading)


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
