"""A cluster run's files, as feeds that are read in pieces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from ...io.chunks import read_feed_chunks
from ...io.paths import expand
from ...model.errors import InputError
from ...service.graph import Graph
from .tasks import Piece


def feeds_of(graph: Graph, given: Sequence[Any], rows: int, options: dict[str, Any]) -> list[list[Piece]]:
    """Each feed's pieces, in order."""
    if not given or any(isinstance(each, pd.DataFrame) for each in given):
        raise InputError(
            "replay_on_cluster takes files, folders or patterns. Save a frame with write_feed first."
        )
    name = options.pop("name", None)
    if len(given) == 1 and isinstance(given[0], Mapping):
        named = list(given[0].items())
    elif len(given) == 1 or (name is None and any(node._traits.expects for node in graph.nodes.values())):
        named = [(name, each) for each in given]
    else:
        named = [(name, [file for each in given for file in expand(each)])]
    return [[partial(read_feed_chunks, paths, name, rows=rows, **options)] for name, paths in named]
