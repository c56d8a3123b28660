"""A cluster run's files, as feeds that are read in pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...io.files.chunks import plan_feed
from ...io.files.paths import expand
from ...model.errors import InputError
from ...service.graph import Graph
from .tasks import Piece
from .workers import Workers


def rereadable(paths: Any) -> Any:
    """The user's argument, with a list for each iterator, such as `Path.glob` gives."""
    if isinstance(paths, Mapping):
        return {name: rereadable(each) for name, each in paths.items()}
    return list(paths) if isinstance(paths, Iterator) else paths


def files_of(given: Sequence[Any]) -> list[Path]:
    """Every file that the run's feeds are read from."""
    if not given or any(isinstance(each, pd.DataFrame) for each in given):
        raise InputError(
            "replay_on_cluster takes files, folders or patterns. Save a frame with write_feed first."
        )
    feeds = given[0].values() if len(given) == 1 and isinstance(given[0], Mapping) else given
    return [file for paths in feeds for file in expand(paths)]


def feeds_of(
    graph: Graph, given: Sequence[Any], workers: Workers, rows: int, options: dict[str, Any]
) -> list[list[Piece]]:
    """Each feed's pieces, in order."""
    name = options.pop("name", None)
    if len(given) == 1 and isinstance(given[0], Mapping):
        named = list(given[0].items())
    elif len(given) == 1 or (name is None and any(node.traits.expects for node in graph.nodes.values())):
        named = [(name, each) for each in given]
    else:
        named = [(name, [file for each in given for file in expand(each)])]
    return [_pieces(paths, name, workers, rows, options) for name, paths in named]


def _pieces(
    paths: Any, name: str | None, workers: Workers, rows: int, options: dict[str, Any]
) -> list[Piece]:
    def on_workers(function: Callable[[Any], Any], pieces: list[Any]) -> list[Any]:
        return workers.map(function, [(piece,) for piece in pieces])

    plan = plan_feed(paths, name, map=on_workers, **options)
    # Each task is sent the plan, so it goes without the list of every other task's piece.
    read = replace(plan, pieces=[]).read
    return [partial(read, piece, rows) for piece in plan.pieces if piece.rows] or [lambda: [plan.empty]]
