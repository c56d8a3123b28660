"""Snapshot: what a view shows of a live run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...io.recorded.problems import Problem
from ...model.batch import Batch
from ...service.graph import Graph


class Snapshot(NamedTuple):
    graph: Graph  # The running nodes themselves, whose counts go on changing.
    clock: int
    events: list[Batch]  # The latest. Their causes count from the start of the run.
    sent: np.ndarray  # The causes of those that reached an output.
    outputs: dict[str, list[Batch]]  # Each one's latest rows.
    totals: dict[str, int]  # By output.
    sources: list[tuple[str, str]]  # Each one's repr and state.
    problems: list[Problem]
