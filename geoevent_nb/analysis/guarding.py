"""The harm that some bad reports do, by an experiment that leaves them out."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .experiments import alert_rows, harm_below, harm_between, without_progress
from .harm import Harm, Part, Terms
from .positions import united
from .tracks import own_time
from .trial import Trial
from .wiring import feeding, follows_tracks, is_table

_STORED = Terms("update", {"false": "[stores|store] a bad report"})


def harm_of_reports(
    trial: Trial, cleaned: Trial, watchers: Sequence[str], bad: np.ndarray, *, are_old: bool = False
) -> Harm:
    """What the outputs of some nodes get wrong because of the reports at the `bad` positions, which may be old ones.

    A row that only passes such a report on is no harm. An output that has those is an archive: it is left out,
    unless nothing else is harmed.
    """
    graph, is_bad = trial.played_graph, trial.mask(bad)
    harms: dict[bool, list[Harm]] = {False: [], True: []}
    for output in graph.outputs:
        above = [name for name in feeding(graph, output) if name in watchers]
        if speakers := [name for name in above if follows_tracks(graph.nodes[name])] or above[-1:]:
            is_passed_on = is_bad & ~trial.mask(united(_alerts(trial, name, are_old) for name in speakers))
            if harm := _harm_in(trial, cleaned, output, speakers, is_passed_on):
                rows = trial.output(output)
                harms[bool(is_passed_on[np.delete(rows.positions, rows.timers)].any())].append(harm)
    found = harms[False] or harms[True]
    if len(found) == 1:
        return found[0]
    nouns = {each.terms.noun for each in found}
    terms = Terms(nouns.pop(), found[0].terms.phrases) if len(nouns) == 1 else None
    return Harm((part for each in found for part in each.parts), terms, trial.feed)


def last_among(trial: Trial, positions: np.ndarray, position: int) -> int | None:
    """The latest of some positions, up to this one, whose event is of this one's track."""
    codes, earlier = trial.feed.tracks.codes, positions[positions <= position]
    own = earlier[codes[earlier] == codes[position]]
    return int(own[-1]) if len(own) else None


def _harm_in(
    trial: Trial, cleaned: Trial, output: str, speakers: list[str], is_passed_on: np.ndarray
) -> Harm:
    nodes = [trial.graph.nodes[name] for name in speakers]
    if len(nodes) == 1 and follows_tracks(nodes[0]):
        harm = harm_below(trial, cleaned, speakers[0], [output])
    else:
        harm = harm_between(trial, cleaned, [output]).called(_STORED if is_table(nodes[-1]) else None)
        for node in nodes:
            harm = without_progress(harm, node)

    def is_harm(part: Part) -> np.ndarray | bool:
        return part.kind != "false" or ~is_passed_on[part.positions] | np.isin(part.numbers, part.rows.timers)

    return harm.only(is_harm)


def _alerts(trial: Trial, name: str, are_old: bool) -> np.ndarray:
    """Where a node said that something happened. One that sends a row for most events only passes them on."""
    node, received = trial.graph.nodes[name], trial.received(name)
    if is_table(node):  # An old report does no harm there until it takes the place of a newer one.
        times = pd.Series(received.gather(own_time))
        is_older = times < times.groupby(received.keys(node.traits.key_field).codes).cummax()
        return received.positions[is_older.to_numpy() | (not are_old)]
    positions = alert_rows(trial, name, node).positions
    traits = node.traits
    is_selective = (
        traits.queries or traits.conditions or traits.replaces or 2 * len(positions) <= len(trial.timeline)
    )
    return positions if is_selective else positions[:0]
