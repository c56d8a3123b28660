"""The feed's own faults: which outputs rest on a bad report, or are hidden by one?

One replay has a feed without any. Only if its outputs differ is there a replay without each kind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...model.errors import counted
from ...processors.filter import Filter
from ...processors.update_only import UpdateOnly
from ...service.graph import Graph
from ...service.node import Node
from ..edits import Add, Place
from ..fault import Candidate, Fault
from ..feed_faults import FeedFault, disownings, faulty_positions, tracked_feeds
from ..guarding import harm_of_reports, last_among
from ..harm import Harm
from ..positions import united
from ..reordering import sql_name
from ..trial import Trial
from ..wiring import is_table, is_thinner, outputs_fed
from ..words import agreeing, time_of_day


class _Kind(NamedTuple):
    faults: tuple[FeedFault, ...]
    what: str  # What such reports do. `[is|are]` agrees with their number.
    decide: str
    is_about_place: bool = False  # It misleads a spatial test that remembers nothing, too.


_KINDS = {
    "late-reports": _Kind(
        ("late",),
        "[arrives|arrive] after a newer one of the same track",
        "Put the reports in order at their source.",
    ),
    "repeated-reports": _Kind(
        ("repeated",), "only [repeats|repeat] an earlier one", "Have the source send each report once."
    ),
    "disowned-reports": _Kind(
        ("disowned",), "[is|are] marked by the device as not valid", "Filter those reports out first.", True
    ),
    "wild-reports": _Kind(
        ("wild", "at zero"),
        "[lies|lie] far from the track's reports before and after",
        "Filter on the device's accuracy if it sends one, or ask for two reports in a row before an alert.",
        True,
    ),
    "shared-track-id": _Kind(
        ("shared id",),
        "[has|have] a track id that keeps jumping between places, as one that several devices share does",
        "Find those devices, and give each its own id.",
    ),
    "wrong-clock": _Kind(
        ("wrong clock",),
        "[is|are] dated years from the rest",
        "Set the device's clock, or filter on the time.",
    ),
}


def _check(code: str, trial: Trial, name: str, node: Node) -> Fault | None:
    """The feed has one finding of each kind, at the first node that it misleads."""
    watchers = _watchers(trial.graph, _KINDS[code])
    if name not in watchers:
        return None
    if not trial.is_played:
        trial.require_events(name)
    harm, truth = _harm(trial, code) if trial.reached(name) else (Harm(), trial)
    misled = (
        each for each in watchers if set(outputs_fed(trial.playback.graph, each)) & set(harm.harmed_outputs)
    )
    if not harm or name != next(filter(trial.reached, misled), None):
        return None
    kind, bad = _KINDS[code], _bad(trial)[code]

    def explain(position: int) -> str:
        blamed = None if node.traits.timed else last_among(trial, bad, position)
        when = "" if blamed is None else time_of_day(trial.timeline.clock[blamed])
        return when and f"This track's report of {when} {agreeing(kind.what, 1)}."

    return Fault(
        f"{counted(len(bad), 'report')} of the feed {agreeing(kind.what, len(bad))}.",
        harm,
        kind.decide,
        explain=explain,
        candidates=_guards(trial, code, [each for each in watchers if trial.reached(each)]),
        truth=truth,
        excused=united(_bad(trial).values()),
        culprits=[],
    )


CHECKS: dict[str, Callable[[Trial, str, Node], Fault | None]] = {
    code: partial(_check, code) for code in _KINDS
}


def _watchers(graph: Graph, kind: _Kind) -> list[str]:
    """The nodes whose results a bad report can change, beyond passing it on."""

    def is_misled(node: Node) -> bool:
        traits = node.traits
        is_guard = traits.hides and not traits.writes and not traits.conditions
        remembers = (traits.stateful and traits.key is None) or traits.replaces or traits.opaque
        if remembers and not (is_guard or is_thinner(node) or is_table(node) or traits.polled):
            return not traits.is_placeholder
        return kind.is_about_place and bool(traits.queries)

    return [name for name, node in graph.nodes.items() if is_misled(node)]


def _bad(trial: Trial) -> dict[str, np.ndarray]:
    """The positions of each kind of bad report that the feed has."""

    def work() -> dict[str, np.ndarray]:
        faults = faulty_positions(trial)
        # What (0, 0) does to an enter or exit is the pitfall null-geometry.
        others = (trial.graph.nodes[each] for each in _watchers(trial.graph, _KINDS["wild-reports"]))
        if all(each.traits.enters_and_exits for each in others):
            faults = faults | {"at zero": faults["at zero"][:0]}
        found = {code: united(faults[each] for each in kind.faults) for code, kind in _KINDS.items()}
        return {code: bad for code, bad in found.items() if len(bad) and _watchers(trial.graph, _KINDS[code])}

    return trial.once("bad reports", work)


def _harm(trial: Trial, code: str) -> tuple[Harm, Trial]:
    """What one kind costs, and the trial with no bad report at all."""
    bad = _bad(trial)
    if code not in bad:
        return Harm(), trial
    whole, cleaned = _without(trial, *bad)
    if not whole or len(bad) == 1:
        return whole, cleaned
    # Two kinds can each do the same harm alone. It then goes to the commoner.
    if not any(_without(trial, each)[0] for each in bad) and code == max(
        bad, key=lambda each: len(bad[each])
    ):
        return whole, cleaned
    return _without(trial, code)[0], cleaned


def _without(trial: Trial, *codes: str) -> tuple[Harm, Trial]:
    def work() -> tuple[Harm, Trial]:
        bad = united(_bad(trial)[code] for code in codes)
        cleaned = trial.of(trial.graph, trial.timeline.without(bad))
        watchers = {
            each for code in codes for each in _watchers(trial.graph, _KINDS[code]) if trial.reached(each)
        }
        return harm_of_reports(
            trial, cleaned, [each for each in trial.graph.nodes if each in watchers], bad
        ), cleaned

    return trial.once(("without", *codes), work)


def _guards(trial: Trial, code: str, watchers: list[str]) -> Iterator[Candidate]:
    """A node that drops such reports: first of all, and else just above the first nodes that they mislead."""
    graph = trial.graph
    if (guard := _guard(trial, code)) is None:
        return
    above = {each for name in watchers for each in (name, *graph.ancestors(name))}
    steps = [each for each in graph.nodes if each in above and not graph.nodes[each].traits.is_input]
    tops = (
        tuple(name for name in names if not set(graph.ancestors(name)) & set(names))
        for names in (steps, watchers)
    )
    for names in dict.fromkeys(tops):
        yield [Add(guard, Place("above", name)) for name in names]


def _guard(trial: Trial, code: str) -> Node | None:
    if code in ("late-reports", "repeated-reports"):
        return UpdateOnly()
    if code == "wild-reports" and len(faulty_positions(trial)["at zero"]):
        return Filter("GEOMETRY.x IS NULL OR GEOMETRY.x <> 0 OR GEOMETRY.y <> 0")
    found = ((batch, each) for batch in tracked_feeds(trial) for each in disownings(batch))
    batch, disowning = next(found, (None, None))
    if code != "disowned-reports" or batch is None or disowning is None:
        return None
    field = sql_name(disowning.field)
    values = [str(each).lower() if isinstance(each, bool) else repr(each) for each in disowning.values]
    test = f"{field} <> {values[0]}" if len(values) == 1 else f"{field} NOT IN ({', '.join(values)})"
    return Filter(f"{field} IS NULL OR {test}" if pd.isna(batch[disowning.field]).any() else test)
