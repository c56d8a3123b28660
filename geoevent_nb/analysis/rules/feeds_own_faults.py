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
from ..narrowing import Narrowed
from ..positions import united
from ..reordering import sql_name
from ..trial import Trial
from ..wiring import detects, is_table, is_thinner, outputs_fed
from ..words import agreeing, time_of_day


def _remembers(node: Node) -> bool:
    """Whether what it says of an event can depend on the track's earlier ones."""
    traits = node.traits
    only_drops = traits.hides and not traits.writes and not traits.conditions
    if only_drops or is_thinner(node) or is_table(node) or traits.polled or traits.is_placeholder:
        return False
    return (traits.stateful and traits.key is None) or traits.replaces or traits.opaque


def _asks_where(node: Node) -> bool:
    traits = node.traits
    return bool(traits.queries) or (_remembers(node) and (traits.opaque or "GEOMETRY" in traits.needs_tags))


def _follows_one_device(node: Node) -> bool:
    return _remembers(node) and (_asks_where(node) or detects(node) == "incident")


class _Kind(NamedTuple):
    faults: tuple[FeedFault, ...]
    what: str  # What such reports do. `[is|are]` agrees with their number.
    decide: str
    misleads: Callable[[Node], bool] = _remembers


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
        ("disowned",),
        "[is|are] marked by the device as not valid",
        "Filter those reports out first.",
        _asks_where,
    ),
    "wild-reports": _Kind(
        ("wild", "at zero"),
        "[lies|lie] far from the track's reports before and after",
        "Filter on the device's accuracy if it sends one, or ask for two reports in a row before an alert.",
        _asks_where,
    ),
    "shared-track-id": _Kind(
        ("shared id",),
        "[has|have] a track id that keeps jumping between places, as one that several devices share does",
        "Find those devices, and give each its own id.",
        _follows_one_device,
    ),
    "wrong-clock": _Kind(
        ("wrong clock",),
        "[is|are] dated years from the rest",
        "Set the device's clock, or filter on the time.",
    ),
}


def _check(code: str, trial: Trial, name: str, node: Node) -> Fault | None:
    """The feed has one finding of each kind, at the first node that it misleads."""
    kind = _KINDS[code]
    if not kind.misleads(node):
        return None
    trial.require_events(name)
    if not any(map(_remembers, trial.graph.nodes.values())):
        trial.require_budget()
    watchers, harm = _watchers(trial, code), _harm(trial, code)
    misled = (
        each for each in watchers if set(outputs_fed(trial.played_graph, each)) & set(harm.harmed_outputs)
    )
    if name != next(misled, None):
        return None
    bad, every_bad, guard = _bad(trial)[code], united(_bad(trial).values()), _guard(trial, code)

    def explain(position: int) -> str:
        blamed = None if node.traits.timed else last_among(trial, bad, position)
        when = "" if blamed is None else time_of_day(trial.timeline.clock[blamed])
        return when and f"This track's report of {when} {agreeing(kind.what, 1)}."

    return Fault(
        f"{counted(len(bad), 'report')} of the feed {agreeing(kind.what, len(bad))}.",
        harm,
        kind.decide,
        explain=explain,
        candidates=() if guard is None else _guards(trial.graph, guard, watchers),
        truth=None if guard is None else _cleaned(trial, every_bad),
        excused=every_bad,
        culprits=[],
    )


CHECKS: dict[str, Callable[[Trial, str, Node], Fault | None]] = {
    code: partial(_check, code) for code in _KINDS
}


def _watchers(trial: Trial, *codes: str) -> list[str]:
    """The nodes whose results such reports can change, beyond passing them on."""
    nodes = trial.graph.nodes.items()
    return [
        name
        for name, node in nodes
        if trial.reached(name) and any(_KINDS[each].misleads(node) for each in codes)
    ]


def _bad(trial: Trial) -> dict[str, np.ndarray]:
    """The positions of each kind of bad report that the feed has, and that could mislead some node."""

    def work() -> dict[str, np.ndarray]:
        # What (0, 0) does to an enter or exit is the pitfall null-geometry.
        is_named = all(
            trial.graph.nodes[each].traits.enters_and_exits for each in _watchers(trial, "wild-reports")
        )
        found = {
            code: faulty_positions(
                trial, *(each for each in kind.faults if not (is_named and each == "at zero"))
            )
            for code, kind in _KINDS.items()
            if _watchers(trial, code)
        }
        return {code: bad for code, bad in found.items() if len(bad)}

    return trial.once("bad reports", work)


def _harm(trial: Trial, code: str) -> Harm:
    """What one kind of bad report costs."""
    bad = _bad(trial)
    if code not in bad or not (whole := _harm_of(trial, *bad)):
        return Harm()
    # Two kinds can each do the same harm alone. It then goes to the commoner.
    is_commonest = code == max(bad, key=lambda each: len(bad[each]))
    return whole if is_commonest and not any(_harm_of(trial, each) for each in bad) else _harm_of(trial, code)


def _harm_of(trial: Trial, *codes: str) -> Harm:
    def work() -> Harm:
        tracks = trial.once("tracks with bad reports", lambda: Narrowed(trial, united(_bad(trial).values())))
        bad = tracks.local(united(_bad(trial)[code] for code in codes))
        watchers = [each for each in _watchers(trial, *codes) if tracks.trial.reached(each)]
        if not watchers:
            return Harm()
        return tracks.in_whole(harm_of_reports(tracks.trial, _cleaned(tracks.trial, bad), watchers, bad))

    return trial.once(("harm of", *codes), work)


def _cleaned(trial: Trial, bad: np.ndarray) -> Trial:
    return trial.once(("without", bad.tobytes()), lambda: trial.of(trial.graph, trial.timeline.without(bad)))


def _guards(graph: Graph, guard: Node, watchers: list[str]) -> Iterator[Candidate]:
    """A node that drops such reports: first of all, and else just above the first nodes that they mislead."""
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
    if code == "wild-reports" and len(faulty_positions(trial, "at zero")):
        return Filter("GEOMETRY.x IS NULL OR GEOMETRY.x <> 0 OR GEOMETRY.y <> 0")
    found = ((batch, each) for batch in tracked_feeds(trial) for each in disownings(batch))
    batch, disowning = next(found, (None, None))
    if code != "disowned-reports" or batch is None or disowning is None:
        return None
    field = sql_name(disowning.field)
    values = [str(each).lower() if isinstance(each, bool) else repr(each) for each in disowning.values]
    test = f"{field} <> {values[0]}" if len(values) == 1 else f"{field} NOT IN ({', '.join(values)})"
    return Filter(f"{field} IS NULL OR {test}" if pd.isna(batch[disowning.field]).any() else test)
