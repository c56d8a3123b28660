"""A gap detector keeps every track that has gone for good."""

from __future__ import annotations

from collections.abc import Iterator

from ...model.clock import duration
from ...service.node import Node
from ..edits import Change
from ..experiments import harm_between
from ..fault import Candidate, Fault
from ..harm import Harm
from ..rhythm import Rhythm
from ..trial import Trial
from ..wiring import detects, outputs_fed
from ..words import setting_above
from .starved import is_starved

_FEWEST = 5  # One or two silent tracks are what the detector is for.
_LEAST_SHARE = 0.25


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if detects(node) != "gap" or node.settings["forget_after"] is not None:
        return None
    trial.require_events(name)
    rows, gap = trial.received(name), duration(node.settings["gap"], "gap")
    lasts = rows.tracks.grouped().lasts
    gone = lasts[rows.clock[lasts] <= trial.timeline.clock[-1] - gap] if len(lasts) else lasts
    if len(gone) < max(_FEWEST, _LEAST_SHARE * len(lasts)) or is_starved(trial, name):
        return None  # A starved node takes a hidden track for one that has gone.

    def candidates() -> Iterator[Candidate]:
        longest = int(Rhythm(rows).waited.max(initial=gap))
        for span in (2 * longest - 1, longest):
            if span < trial.timeline.end - rows.clock[gone].min():  # Else no track has been gone so long.
                yield [Change(name, forget_after=setting_above(span))]

    def is_smaller(fixed: Trial) -> bool:
        before, after = (each.playback.end.graph.nodes[name].size() for each in (trial, fixed))
        is_continuous = (
            str(node.settings["mode"]).casefold() == "continuous"
        )  # Forgetting is meant to end its records.
        return after < before and (
            is_continuous or not harm_between(trial, fixed, outputs_fed(trial.played_graph, name))
        )

    return Fault(
        f"{name!r} keeps every such track until the service is published again.",
        Harm.at(trial.feed, rows.positions[gone], "track", "[falls|fall] silent for good").of_total(
            len(lasts)
        ),
        "The server has no setting that drops them, so plan regular restarts.",
        candidates=candidates(),
        caveat="the server has no such setting, so plan regular restarts there",
        is_better=is_smaller,
    )
