"""A feed's files in pieces that can be read side by side, and the clocks at the edges between pieces and chunks.

There a row's clock depends on rows that lie elsewhere. A row with no time arrives with the one before it. The hour
that comes twice is settled by the order of all its rows. `order="file"` holds the clock at the latest time seen, and
`every=` counts the rows before.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...model.clock import NEVER
from ...schema.casting import Caster
from ...schema.zones import RepeatedHours, which_pass
from ..formats.known import by_suffix
from ..formats.table import Request, Table
from .tables import tables_in

_PIECE_ROWS = 500_000
_PIECE_BYTES = 8 * 2**20  # Smaller files go together.
_LINE_FORMATS = (".csv", ".tsv", ".txt", ".ndjson", ".jsonl")


class PieceEdge(NamedTuple):
    """What a piece must know of the rest of its feed. At first it knows nothing."""

    rows: int = 0  # How many come before it.
    clock: int = NEVER  # For a first row that has no time.
    held_at: int = NEVER  # The latest clock before it.
    passes: Sequence[np.ndarray] = ()  # For each of its `RepeatedHours`, in turn.


@dataclass(frozen=True)
class Piece:
    """Files that follow one another, or a run of one Parquet file's row groups."""

    files: list[Path]
    row_groups: range | None = None
    edge: PieceEdge = field(default_factory=PieceEdge)

    def tables(self, request: Request) -> Generator[Table, None, None]:
        yield from tables_in(self.files, replace(request, row_groups=self.row_groups))


def pieces_of(files: Sequence[Path]) -> list[Piece]:
    """In the files' order."""
    pieces: list[Piece] = []
    room = 0
    for file in files:
        sizes = _row_groups(file)
        starts = np.unique(np.cumsum([0, *sizes[:-1]], dtype=np.int64) // _PIECE_ROWS, return_index=True)[1]
        if len(starts) > 1:
            pieces += [Piece([file], range(*run)) for run in pairwise([*starts.tolist(), len(sizes)])]
        elif room > 0:
            pieces[-1].files.append(file)
        else:
            pieces, room = [*pieces, Piece([file])], _PIECE_BYTES
        room = 0 if len(starts) > 1 else room - file.stat().st_size
    return pieces


def likely_rows(files: Sequence[Path]) -> int | None:
    """For a progress bar: from the files' sizes and a look at the largest, or None if its format does not tell."""
    sizes = {file: file.stat().st_size for file in files}
    largest = max(sizes, key=sizes.__getitem__)
    rows, size = sum(_row_groups(largest)), sizes[largest]
    if largest.suffix.lower() in _LINE_FORMATS:
        with suppress(OSError), largest.open("rb") as file:
            rows, size = file.read(2**20).count(b"\n"), file.tell()
    return round(rows / size * sum(sizes.values())) if rows else None


def _row_groups(file: Path) -> list[int]:
    """The rows in each of a Parquet file's groups."""
    if (format := by_suffix(file)) and format.name == "Parquet":
        with suppress(OSError, pa.ArrowException):  # Reading it will say what is wrong.
            metadata = pq.read_metadata(file)
            return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    return []


@dataclass
class ClockSurvey:
    """Gives the chunks of one piece their clocks, as far as its `edge` allows, and notes what they were."""

    edge: PieceEdge = field(default_factory=PieceEdge)
    rows: int = 0
    first: int = NEVER  # These three are among the rows' own times.
    last: int = NEVER
    latest: int = NEVER
    start: int | None = None  # The clock that the first row was given.
    starts_timeless: bool = False
    hours: list[RepeatedHours] = field(default_factory=list)
    passes: list[np.ndarray] = field(default_factory=list)

    def settle(self, hours: RepeatedHours) -> np.ndarray:
        """`which_pass`, by the whole feed once that is known."""
        self.passes.append(self.edge.passes[len(self.hours)] if self.edge.passes else which_pass(hours))
        self.hours.append(hours)
        return self.passes[-1]

    def filled(self, clock: np.ndarray, caster: Caster, keeps_order: bool) -> np.ndarray | None:
        """The next chunk's clocks with no null among them, or None if it has no rows or nothing to go by."""
        if not len(clock):
            return None
        before = self.edge.clock if self.last == NEVER else self.last
        held_at, known = max(self.edge.held_at, self.latest), clock[clock != NEVER]
        if len(known):
            self.first = int(known[0]) if self.first == NEVER else self.first
            self.last, self.latest = int(known[-1]), max(self.latest, int(known.max()))
        filled = caster.fill_clock(clock, before) if len(known) or before != NEVER else None
        if keeps_order and filled is not None:
            filled = np.maximum(np.maximum.accumulate(filled), held_at)
        if self.start is None:
            self.start, self.starts_timeless = NEVER if filled is None else int(filled[0]), clock[0] == NEVER
        return filled


def true_edges(surveys: Sequence[ClockSurvey], *, keeps_order: bool, is_spaced: bool) -> list[PieceEdge]:
    """The pieces' edges as the surveys show them, or none if every row has its right clock already."""
    first = next((survey.first for survey in surveys if survey.first != NEVER), NEVER)
    rows = accumulate((survey.rows for survey in surveys), initial=0)
    clocks = accumulate(surveys, lambda last, each: last if each.last == NEVER else each.last, initial=first)
    held = accumulate((survey.latest for survey in surveys), max, initial=NEVER)
    edges = list(map(PieceEdge, rows, clocks, held, _true_passes(surveys)))

    def is_right(survey: ClockSurvey, edge: PieceEdge) -> bool:
        start = edge.clock if survey.starts_timeless else survey.first
        return (
            survey.start in (None, max(start, edge.held_at) if keeps_order else start)
            and (not is_spaced or survey.edge.rows == edge.rows)
            and all(map(np.array_equal, survey.passes, edge.passes))
        )

    return [] if all(map(is_right, surveys, edges)) else edges


def _true_passes(surveys: Sequence[ClockSurvey]) -> list[list[np.ndarray]]:
    alike: dict[tuple[str, str], list[RepeatedHours]] = {}
    for hours in chain.from_iterable(survey.hours for survey in surveys):
        alike.setdefault((hours.column, hours.zone), []).append(hours)
    shares = {}
    for key, parts in alike.items():
        cuts = np.cumsum([len(part.wall) for part in parts[:-1]], dtype=np.intp)
        shares[key] = iter(np.split(which_pass(RepeatedHours.joined(parts)), cuts))
    return [[next(shares[hours.column, hours.zone]) for hours in survey.hours] for survey in surveys]
