"""A table is told that something began, and the record of its end is dropped on the way."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...expressions.conditions import where
from ...runners.rows import previous_rows
from ...service.node import Node
from ...service.traits import Episodes
from ..dependence import overlap
from ..edits import Change, Remove
from ..fault import Candidate, Fault
from ..harm import Harm, Part, Terms
from ..reordering import sql_name
from ..trial import Trial
from ..wiring import descendants, is_filter, is_table
from ..words import agreeing, named


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    graph = trial.graph
    detectors = [each for each in graph.ancestors(name) if graph.nodes[each].traits.episodes]
    if not is_table(node) or not detectors or node.traits.timed:  # The rows of a timed one go by their age.
        return None
    detector, episodes = detectors[-1], graph.nodes[detectors[-1]].traits.episodes
    assert episodes is not None
    between = [each for each in descendants(graph, detector) if each in graph.ancestors(name)]
    hiders = [each for each in between if graph.nodes[each].traits.hides]
    # One that asks for beginnings alone makes the table a log of them.
    if not hiders or any(overlap([episodes.field], graph.nodes[each].traits.reads) for each in hiders):
        return None
    trial.require_events(name)
    records = trial.sent(detector)
    is_end = records.gather(lambda batch: np.asarray(batch[episodes.field], object) == episodes.ends)
    is_stored = _is_among(trial, detector, name)
    order, previous = records.tracks.grouped().rows, previous_rows(records.tracks)
    is_new = (previous[order] < 0) | is_end[previous[order]]
    episode = np.full(len(records), -1, np.intp)
    episode[order] = is_new.cumsum(dtype=np.intp)
    hidden = np.flatnonzero(is_end & ~is_stored & np.isin(episode, episode[is_stored]))
    if not len(hidden):
        return None
    terms = Terms(f"{episodes.noun} row", {"lost": "[is|are] never closed"})
    return Fault(
        f"{named(hiders)} {agreeing('[drops|drop]', len(hiders))} what {detector!r} sends at the end.",
        Harm([Part(None, "lost", records, hidden)], terms, trial.feed),
        f"Let every record of an end through to {name!r}.",
        candidates=_candidates(trial, hiders, episodes),
        is_better=lambda fixed: len(fixed.received(name)) > len(trial.received(name)),
        culprits=hiders,
    )


def _is_among(trial: Trial, detector: str, table: str) -> np.ndarray:
    """Which of a detector's records reached the table. Timers can make several at one position, so the clock counts."""
    records, stored = trial.sent(detector), trial.received(table)
    ours, theirs = (
        pd.MultiIndex.from_arrays([each.positions, each.clock, each.track_ids(np.arange(len(each)))])
        for each in (records, stored)
    )
    return ours.isin(theirs)


def _candidates(trial: Trial, hiders: list[str], episodes: Episodes) -> Iterator[Candidate]:
    nodes = {each: trial.graph.nodes[each] for each in hiders}
    value = repr(episodes.ends) if isinstance(episodes.ends, str) else str(episodes.ends).lower()
    has_ended = where(f"{sql_name(episodes.field)} = {value}")
    yield [
        Change(each, condition=node.traits.conditions[0] | has_ended) if is_filter(node) else Remove(each)
        for each, node in nodes.items()
    ]
