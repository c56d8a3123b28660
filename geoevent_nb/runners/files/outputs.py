"""A run's outputs: from the blocks that hold their rows to folders of Parquet files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...io.files.chunks import FileFeed
from ...io.files.replacing import free_name, replacing_folders
from ...io.files.scratch import make_folder
from ...io.formats.table import METADATA_KEY
from ...io.writing import write_batches
from ...model.batch import Batch, combine, concatenate
from ...model.definition import Definition, common_definition
from ...model.errors import UnknownNameError, blaming, did_you_mean, listed
from ...schema.frames import to_batch
from ...service.engine import Engine
from ...service.graph import Graph
from ...service.summary import count_table
from .blocks import Address, Block, Window, read_blocks, windows

Key: TypeAlias = str | tuple[str, str]  # An output, or that and one of the definitions that it holds.


class ClusterRun(Mapping[str, Path]):
    """What `replay_files` and `replay_on_cluster` give: each output's folder, by name. `read_feed` opens one.

    An output that holds several definitions has a subfolder for each, which is `run[output, definition]`.
    """

    def __init__(self, folders: Mapping[Key, Path], counts: Mapping[str, Mapping[Any, int]]) -> None:
        self._folders, self._counts = folders, counts

    def __getitem__(self, output: Key) -> Path:
        if output not in self._folders:
            hint = did_you_mean(output, self)
            raise UnknownNameError(f"There is no output {output!r}.{hint} There are {listed(self._folders)}.")
        return self._folders[output]

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._folders if isinstance(key, str))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def summary(self) -> pd.DataFrame:
        """Each node's counts.

        Returns
        -------
        DataFrame
            As `Run.summary`, without the caches' peaks, which no one worker of a cluster sees.
        """
        return count_table(self._counts).drop(columns="cache_peak")

    def __repr__(self) -> str:
        return f"<ClusterRun: {', '.join(f'{name} in {folder}' for name, folder in self.items())}>"


class OutputPart(NamedTuple):
    """A stretch of what one output got of one definition. Every part has the dtypes of the whole."""

    window: Window
    definition: Definition

    def read(self) -> Batch:
        batches = [batch for _, batch in read_blocks(self.window)]
        rows = [combine(batches)] if batches else []
        is_typed = rows and rows[0].definition == self.definition
        return rows[0] if is_typed else concatenate([Batch.empty(self.definition), *rows])


def parts_of(
    engine: Engine, feeds: Sequence[Definition], blocks: Sequence[Block], rows: int
) -> dict[str, dict[str, list[OutputPart]]]:
    """By output and definition's name. An output with no rows has one part, with the columns that they would have."""
    outputs: dict[str, dict[str, list[OutputPart]]] = {}
    for output in engine.graph.outputs:
        by_name: dict[str, list[Block]] = {}
        for block in sorted(blocks, key=lambda block: block.samples[0]):
            if block.address == Address(output, True):
                by_name.setdefault(block.definition.name, []).append(block)
        with blaming(f"The output {output!r}"):
            outputs[output] = {name: _parts(own, rows) for name, own in by_name.items()}
        if not by_name:
            empty = to_batch(engine.frame(output, None, feeds)).definition
            outputs[output] = {empty.name: [OutputPart(Window(0, 0, []), empty)]}
    return outputs


def _parts(blocks: Sequence[Block], rows: int) -> list[OutputPart]:
    definition = common_definition([block.definition for block in blocks])
    return [
        OutputPart(window, definition)
        for window in windows(blocks, rows, max(block.last for block in blocks))
    ]


def replacing_outputs(out: Path, graph: Graph, feeds: Sequence[FileFeed]) -> AbstractContextManager[Path]:
    """Lend a folder with a subfolder for each output, and put those in `out` if the block succeeds."""
    reading = [file for feed in feeds for file in feed.files]
    return replacing_folders(out, graph.outputs, reading=reading, is_ours=_is_part)


def write_outputs(
    outputs: Mapping[str, Mapping[str, Sequence[OutputPart]]],
    drafts: Path,
    run_all: Callable[[Callable[..., None], list[tuple[Any, ...]]], Any],
) -> dict[Key, Path]:
    """Write every part, by `run_all(function, calls)`. Gives the folders, as they lie in `drafts`."""
    folders: dict[Key, Path] = {}
    calls: list[tuple[Any, ...]] = []
    for output, definitions in outputs.items():
        folders[output], taken = Path(output), list[str]()
        for name, parts in definitions.items():
            folder = drafts / output
            if len(definitions) > 1:
                taken.append(free_name(name, taken))
                folder = make_folder(folder / taken[-1])
            folders[output, name] = folder.relative_to(drafts)
            calls += [(part, folder / f"part-{number:06d}.parquet") for number, part in enumerate(parts)]
    run_all(_write_part, calls)
    return folders


def _write_part(part: OutputPart, path: Path) -> None:
    write_batches([part.read()], path, "parquet")


def _is_part(file: Path) -> bool:
    """Whether a run of ours wrote this file, by its name and its metadata."""
    if not re.fullmatch(r"part-\d{6,}\.parquet", file.name):
        return False
    try:
        return METADATA_KEY.encode() in (pq.read_schema(file).metadata or {})
    except (OSError, pa.ArrowException):
        return False
