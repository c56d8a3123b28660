"""A feed's files in pieces that can be read side by side."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..formats.known import by_suffix
from ..formats.parquet import row_group_runs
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
    pieces: list[Piece] = []
    together: list[Path] = []
    room = 0
    for file in files:
        runs = row_group_runs(file, _PIECE_ROWS) if _is_parquet(file) else [None]
        if len(runs) > 1:
            pieces += [Piece([file], run) for run in runs]
            room = 0
            continue
        if room <= 0:
            together, room = [], _PIECE_BYTES
            pieces.append(Piece(together))
        together.append(file)
        room -= file.stat().st_size
    return pieces


def likely_rows(files: Sequence[Path]) -> int | None:
    """For a progress bar: from the files' sizes and a look at the largest, or None if its format does not tell."""
    sizes = {file: file.stat().st_size for file in files}
    largest = max(sizes, key=sizes.__getitem__)
    with suppress(OSError, ZeroDivisionError, pa.ArrowException):
        if _is_parquet(largest):
            return round(pq.read_metadata(largest).num_rows / sizes[largest] * sum(sizes.values()))
        if largest.suffix.lower() in _LINE_FORMATS:
            with largest.open("rb") as file:
                start = file.read(2**20)
            return round(start.count(b"\n") / len(start) * sum(sizes.values()))
    return None


def _is_parquet(path: Path) -> bool:
    format = by_suffix(path)
    return format is not None and format.name == "Parquet"
