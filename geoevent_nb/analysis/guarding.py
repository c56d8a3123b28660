"""The harm that some bad reports do, by an experiment that leaves them out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .experiments import alert_rows, harm_below, harm_between, in_terms_of, without_progress
from .harm import Harm, Part
from .positions import united
from .trial import Trial
from .wiring import follows_tracks, outputs_fed


def harm_of_reports(trial: Trial, cleaned: Trial, watchers: Sequence[str], bad: np.ndarray) -> Harm:
    """What the outputs of some nodes get wrong because of the reports at the `bad` positions.

    A row that only passes such a report on is no harm. An output that has those is an archive: it is left out,
    unless nothing else is harmed.
    """
    graph, is_bad = trial.played_graph, trial.mask(bad)
    if len(watchers) == 1 and follows_tracks(graph.nodes[watchers[0]]):
        harm = harm_below(trial, cleaned, watchers[0])
    else:
        harm = _harm_below_any(trial, cleaned, watchers)
    is_passed_on = is_bad & ~trial.mask(united(_alerts(trial, name) for name in watchers))

    def is_harm(part: Part) -> np.ndarray | bool:
        return part.kind != "false" or ~is_passed_on[part.positions] | np.isin(part.numbers, part.rows.timers)

    harm = harm.only(is_harm)
    archives = {each for each in harm.harmed_outputs if _has_any(trial, each, is_passed_on)}
    return harm.only(lambda part: part.output not in archives) or harm


def last_among(trial: Trial, positions: np.ndarray, position: int) -> int | None:
    """The latest of some positions, up to this one, whose event is of this one's track."""
    codes, earlier = trial.feed.tracks.codes, positions[positions <= position]
    own = earlier[codes[earlier] == codes[position]]
    return int(own[-1]) if len(own) else None


def _harm_below_any(trial: Trial, cleaned: Trial, watchers: Sequence[str]) -> Harm:
    graph = trial.played_graph
    harm = harm_between(
        trial, cleaned, dict.fromkeys(each for name in watchers for each in outputs_fed(graph, name))
    )
    for name in watchers:
        harm = without_progress(harm, graph.nodes[name])
    last = watchers[-1]
    is_all_below_it = set(harm.harmed_outputs) <= set(outputs_fed(graph, last))
    if harm and is_all_below_it and len(watchers) == 1:
        return in_terms_of(graph.nodes[last], harm, cleaned, alert_rows(cleaned, last, graph.nodes[last]))
    return harm


def _alerts(trial: Trial, name: str) -> np.ndarray:
    """Where a node said that something happened. One that sends a row for most events only passes them on."""
    node = trial.graph.nodes[name]
    positions = alert_rows(trial, name, node).positions
    is_selective = (
        node.traits.queries or node.traits.replaces or 2 * len(positions) <= len(trial.received(name))
    )
    return positions if is_selective else positions[:0]


def _has_any(trial: Trial, output: str, is_among: np.ndarray) -> bool:
    rows = trial.output(output)
    return bool(is_among[np.delete(rows.positions, rows.timers)].any())
