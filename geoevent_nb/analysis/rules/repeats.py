"""Two branches pass the same event and then meet, so that an output has it twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import shapely

from ...model.columns import Column
from ...runners.rows import Rows
from ...service.graph import Link
from ...service.node import Node
from ..experiments import alert_noun, alert_rows, carried
from ..fault import Fault
from ..harm import Harm, Part, Terms
from ..positions import united
from ..trial import Trial
from ..wiring import descendants, feeding, follows_tracks, outputs_fed

_DECIDE = "Give the branches conditions that exclude each other, or use a Choice."


def of_alerts(trial: Trial, name: str, node: Node) -> Fault | None:
    if not follows_tracks(node) or not trial.reached(name):
        return None
    below = {name, *descendants(trial.graph, name)}
    outputs = [
        output
        for output in outputs_fed(trial.played_graph, name)
        if any(sum(link.node in below for link in links) > 1 for links in _meetings(trial, output))
    ]
    harm = outputs and _sent_twice(trial, outputs, alert_rows(trial, name, node).positions, alert_noun(node))
    cause = f"Two branches below {name!r} pass the same event, and then meet."
    return Fault(cause, harm, _DECIDE) if harm else None


def of_events(trial: Trial, name: str, node: Node) -> Fault | None:
    """It is told at the last node of the later branch."""
    if not trial.reached(name):
        return None
    for output in outputs_fed(trial.played_graph, name):
        for links in _meetings(trial, output):
            own = next((at for at, link in enumerate(links) if link.node == name), 0)
            for other in links[:own]:
                both = np.intersect1d(carried(trial, other), carried(trial, links[own]))
                if not len(both):
                    continue
                trial.require_budget()
                if harm := _sent_twice(trial, outputs_fed(trial.played_graph, name), both, "output event"):
                    cause = f"{other.node!r} and {name!r} pass the same event, and their branches then meet."
                    return Fault(cause, harm, _DECIDE, culprits=[str(other.node), name])
    return None


def _meetings(trial: Trial, output: str) -> list[Sequence[Link]]:
    """The links into an output, and into each node on the way to it."""
    graph = trial.played_graph
    return [graph.outputs[output], *(graph.upstream[each] for each in feeding(graph, output))]


def _sent_twice(trial: Trial, outputs: Iterable[str], positions: np.ndarray, noun: str) -> Harm:
    is_suspect, sent = trial.mask(positions), {output: trial.output(output) for output in outputs}
    parts = (
        Part(output, "false", rows, _repeats(rows, np.flatnonzero(is_suspect[rows.positions])))
        for output, rows in sent.items()
    )
    return Harm(parts, Terms(noun, {"false": "[is|are] sent twice"}), trial.feed)


def _repeats(rows: Rows, among: np.ndarray) -> np.ndarray:
    """The rows that equal an earlier one of the same event."""
    found = []
    for places, batch in rows.take(among):
        columns = [batch.cause, batch.clock, *(_hashable(batch[field]) for field in batch.definition.fields)]
        found.append(among[places[pd.DataFrame(dict(enumerate(columns))).duplicated().to_numpy()]])
    return united(found)


def _hashable(column: Column) -> Column:
    if column.dtype.name == "geometry":
        return shapely.to_wkb(np.asarray(column))
    return pd.Series(column).astype(str) if column.dtype == object else column
