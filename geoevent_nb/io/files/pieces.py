"""A feed's files in pieces that can be read side by side."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..formats.known import by_suffix
from ..formats.table import Request, Table
from .edges import PieceEdge
from .tables import tables_in

_PIECE_ROWS = 500_000
_PIECE_BYTES = 8 * 2**20  # Smaller files go together.
_LINE_FORMATS = (".csv", ".tsv", ".txt", ".ndjson", ".jsonl")


@dataclass(frozen=True)
class Piece:
    """Files that follow one another, or a run of one Parquet file's row groups."""

    files: Sequence[Path]
    row_groups: range | None = None
    edge: PieceEdge = field(default_factory=PieceEdge)

    def tables(self, request: Request) -> Generator[Table, None, None]:
        yield from tables_in(self.files, replace(request, row_groups=self.row_groups))


def pieces_of(files: Sequence[Path]) -> list[Piece]:
    """In the files' order."""
    pieces: list[Piece] = []
    together: list[Path] = []
    room = 0
    for file in files:
        if len(runs := _row_group_runs(file)) > 1:
            pieces, room = [*pieces, *(Piece([file], run) for run in runs)], 0
            continue
        if room <= 0:
            together, room = [], _PIECE_BYTES
            pieces.append(Piece(together))
        together.append(file)
        room -= file.stat().st_size
    return pieces


def _row_group_runs(file: Path) -> list[range]:
    sizes, runs = _row_groups(file), [range(0)]
    for group in range(len(sizes)):
        is_full = sum(sizes[runs[-1].start : group]) >= _PIECE_ROWS
        runs[-1:] = [runs[-1], range(group, group + 1)] if is_full else [range(runs[-1].start, group + 1)]
    return runs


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
