"""A node upstream hides events that an enter, an exit or a detector needs."""

from __future__ import annotations

from ...service.node import Node
from ..fault import Fault
from ..harm import Harm
from ..reordering import reorderings
from ..starving import Starving, likely_hiders
from ..trial import Trial
from ..words import agreeing, named


def enter_or_exit(trial: Trial, name: str, node: Node) -> Fault | None:
    if not node.traits.enters_and_exits:
        return None
    if not trial.reached(name) and (hiders := likely_hiders(trial, name)):
        return _fault(trial, name, hiders)
    return _measured(trial, name)


def detector(trial: Trial, name: str, node: Node) -> Fault | None:
    return _measured(trial, name) if node.traits.episodes and not node.traits.enters_and_exits else None


def is_starved(trial: Trial, name: str) -> bool:
    return trial.reached(name) and _measured(trial, name) is not None


def _measured(trial: Trial, name: str) -> Fault | None:
    graph = trial.graph
    if not any(graph.nodes[other].traits.hides for other in graph.ancestors(name)):
        return None
    trial.require_events(name)

    def work() -> Fault | None:
        starving = Starving(trial, name)
        if not starving.hiders:
            return None
        harm, truth = starving.measured()
        # With one enter or exit below another, only luck can have saved it.
        in_a_row = all(
            any(graph.nodes[each].traits.enters_and_exits for each in names)
            for names in ([name], starving.hiders)
        )
        if not harm and not in_a_row:
            return None
        return _fault(trial, name, starving.hiders, harm, truth=truth, explain=starving.explain)

    return trial.once(("starved", name), work)


def _fault(trial: Trial, name: str, hiders: list[str], harm: Harm | None = None, **measured: object) -> Fault:
    effect = (
        "so it compares each event with an old location"
        if trial.graph.nodes[name].traits.enters_and_exits
        else "so it takes what it is shown for all that the track did"
    )
    is_lucky = trial.is_played and not harm
    has_candidates = not harm or measured["truth"] is not None
    return Fault(
        f"{named(hiders)} {agreeing('[hides|hide]', len(hiders))} some of a track's events from {name!r}, {effect}"
        f"{', though no output of this feed is affected' if is_lucky else ''}.",
        harm or Harm(),
        f"Let {name!r} see every event of a track, and filter, throttle or join afterwards.",
        candidates=reorderings(trial, name, hiders) if has_candidates else (),
        culprits=hiders,
        **measured,  # type: ignore[arg-type]
    )
