"""A feed too large for one machine's memory: a plan made once, whose pieces can be read anywhere."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.clock import duration, timestamp
from ...model.errors import GeoEventWarning
from ...model.labels import ATTRS_KEY
from ...schema.cells import flags
from ...schema.numeric_text import mark_numeric_text
from ...schema.origin import Origin
from ...schema.reading import FeedOptions, Reading
from ...schema.time_text import DAY_FIRST, parse_text
from ..formats.known import by_suffix
from ..formats.parquet import row_group_runs
from ..formats.table import Request, Table
from ..reading import cast_table, feed_name, feed_request, infer_table
from .paths import Paths, common_name, expand
from .schema import Schema, stacked
from .tables import tables_in

_BLOCK_ROWS = 100_000
_DAY_AND_MONTH = r"^(?P<date>\d\d?[-/.]\d\d?[-/.]\d{2,4})\b"


@dataclass(frozen=True)
class Piece:
    """A file, or a run of a Parquet file's row groups. It has `rows` rows, and `start` come before it."""

    path: Path
    row_groups: range | None = None
    start: int = 0
    rows: int = 0

    def tables(self, request: Request) -> Iterator[Table]:
        return tables_in([self.path], replace(request, block_rows=_BLOCK_ROWS, row_groups=self.row_groups))


@dataclass(frozen=True)
class FeedPlan:
    """Read in order, the `pieces` give `read_feed`'s rows before it sorts them. `empty` has their columns."""

    pieces: list[Piece]
    empty: pd.DataFrame
    _request: Request
    _schema: Schema
    _reading: Reading
    _spacing: tuple[int, int] | None  # The first clock and the step, where `every` gives the clock.

    def read(self, piece: Piece, rows: int = _BLOCK_ROWS) -> Iterator[pd.DataFrame]:
        """Feeds of at most `rows` rows, none empty. Each row has its own clock, which may run backwards."""
        position, reading = piece.start, self._reading
        for table in piece.tables(self._request):
            if not len(table.rows):
                continue
            if self._spacing:
                reading = replace(reading, start=timestamp(self._spacing[0] + position * self._spacing[1]))
            position += len(table.rows)
            caster, clock = cast_table(self._schema.frame(table), table.origin, table, reading)
            feed = caster.feed(None, caster.fill_clock(clock))
            feed.attrs = self.empty.attrs
            for start in range(0, len(feed), rows):
                yield feed.iloc[start : start + rows].reset_index(drop=True)


@dataclass
class _Survey:
    schema: Schema
    dates: dict[str, set[str]]
    rows: int = 0


def plan_feed(
    paths: Paths,
    name: str | None = None,
    *,
    map: Callable[[Callable[[Piece], Any], list[Piece]], Iterable[Any]] = map,
    piece_rows: int = 500_000,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    layer: str | None = None,
    decimal: str | None = None,
    **feed_options: Any,
) -> FeedPlan:
    """Takes `read_feed`'s options, except `order`. CSV and Parquet files are never held whole.

    Types and the order of day and month depend on every row, so each piece is surveyed, by `map(function,
    pieces)`, which may run anywhere. Only the first rows are read here, to recognise the columns.
    """
    options = FeedOptions(**feed_options)
    request = feed_request(options, name, columns=columns, encoding=encoding, layer=layer, decimal=decimal)
    files = [file.absolute() for file in expand(paths)]
    pieces = [
        Piece(file, run)
        for file in files
        for run in (row_group_runs(file, piece_rows) if _is_parquet(file) else [None])
    ]
    surveys = list(map(partial(_survey, request), pieces))
    schema = Schema(request)
    for survey in surveys:
        schema.merge(survey.schema)
    schema.settle()
    starts = accumulate((survey.rows for survey in surveys), initial=0)
    pieces = [
        replace(p, start=start, rows=s.rows) for p, s, start in zip(pieces, surveys, starts, strict=False)
    ]

    with _quietly():
        head = _head([piece for piece in pieces if piece.rows] or pieces[:1], request)
        frame, origin = stacked(head, schema)
    reading = _reading(frame, origin, head[0], options, surveys)
    with _quietly():
        caster, clock = cast_table(frame, origin, head[0], reading)
    first_rows = caster.feed(feed_name(name, head[0], frame, common_name(paths, files)), clock)
    empty = mark_numeric_text(first_rows, schema.inferred_text()).iloc[:0].copy()
    found, spacing = empty.attrs[ATTRS_KEY].get("recognised", {}), None
    if options.every is not None and len(clock) and not {"time", "received"} & found.keys():
        spacing = int(clock[0]), duration(options.every, "every")
    return FeedPlan(pieces, empty, request, schema, reading, spacing)


def _is_parquet(path: Path) -> bool:
    format = by_suffix(path)
    return format is not None and format.name == "Parquet"


@contextmanager
def _quietly() -> Iterator[None]:
    """For a first look at rows. Their warnings come when they are read."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GeoEventWarning)
        yield


def _survey(request: Request, piece: Piece) -> _Survey:
    survey = _Survey(Schema(request), {})
    # Not `_quietly`, since workers share their warning filters between threads.
    for table in piece.tables(replace(request, quiet=True)):
        survey.schema.see(table)
        survey.rows += len(table.rows)
        for name, text in _text_columns(table):
            if flags(pc.match_substring_regex(text[:1000], _DAY_AND_MONTH)).any():
                found = pc.struct_field(pc.extract_regex(text, _DAY_AND_MONTH), "date").drop_null()
                survey.dates.setdefault(name.casefold(), set()).update(found.unique().to_pylist())
    return survey


def _text_columns(table: Table) -> Iterator[tuple[str, Any]]:
    if isinstance(table.rows, pa.Table):
        yield from zip(table.rows.column_names, table.rows.columns, strict=True)
    else:
        for name, column in table.rows.items():
            if isinstance(column.dtype, pd.StringDtype):
                yield name, pa.array(column.array)


def _head(pieces: list[Piece], request: Request) -> list[Table]:
    """Enough rows to recognise the columns by, even if the first file is short."""
    head, rows = [], 0
    for table in chain.from_iterable(piece.tables(request) for piece in pieces[:20]):
        head.append(table)
        rows += len(table.rows)
        if rows >= _BLOCK_ROWS // 5:
            break
    return head


def _reading(
    frame: pd.DataFrame, origin: Origin, table: Table, options: FeedOptions, surveys: list[_Survey]
) -> Reading:
    """Day or month first is decided by the whole column, and the date that tells may be in any piece."""
    if options.time_format is not None or not any(survey.dates for survey in surveys):
        return infer_table(frame, origin, table, options)
    reading = replace(
        infer_table(frame, origin, table, replace(options, time_format=DAY_FIRST)), time_format=None
    )
    for name in (*reading.time, reading.received or ""):
        if dates := set().union(*(survey.dates.get(name.casefold(), ()) for survey in surveys)):
            return replace(
                reading, time_format=parse_text(pa.array(sorted(dates)), None, name, has_tz=True).format
            )
    return reading
