"""A node upstream hides events that an enter, an exit or a detector needs."""

from __future__ import annotations

import numpy as np

from ...service.node import Node
from ..edits import Remove
from ..experiments import fields_of, harm_between, is_throttle, thins_tracks
from ..fault import Fault
from ..harm import Harm, Terms
from ..reordering import reorderings
from ..starving import Starving, likely_hiders
from ..trial import Trial
from ..wiring import detects, follows_tracks, outputs_fed
from ..words import agreeing, named

_EFFECTS: dict[str | None, str] = {
    "incident": "cannot tell when an incident begins or ends",
    "gap": "takes a hidden track for a silent one",
    "idle": "cannot tell when a track stops or moves on",
}


def enter_or_exit(trial: Trial, name: str, node: Node) -> Fault | None:
    if not node.traits.enters_and_exits:
        return None
    if not trial.reached(name) and (hiders := likely_hiders(trial, name)):
        return _fault(trial, name, hiders)
    return _measured(trial, name)


def detector(trial: Trial, name: str, node: Node) -> Fault | None:
    if node.traits.polled:
        return _false_orphans(trial, name)
    is_detector = node.traits.episodes and not node.traits.enters_and_exits
    return _measured(trial, name) if is_detector or _may_compare_events(trial, name, node) else None


def _may_compare_events(trial: Trial, name: str, node: Node) -> bool:
    """Whether it works something out from a track's own events, as a motion calculator or a user's processor may."""
    traits, above = node.traits, [trial.graph.nodes[each] for each in trial.graph.ancestors(name)]
    if (
        not (traits.stateful and traits.hides and traits.writes)
        or traits.thins
        or traits.timed
        or traits.replaces
    ):
        return False
    if any(follows_tracks(each) or each.traits.replaces for each in above) or not trial.reached(name):
        return False
    # One that adds nothing to the events that it passes is a filter or a throttle of the user's own.
    return not traits.opaque or not fields_of(trial.sent(name)) <= fields_of(trial.received(name))


def _false_orphans(trial: Trial, name: str) -> Fault | None:
    """A filter says which tracks count. A node that drops an event for those before it makes a track seem gone."""
    above = trial.graph.ancestors(name)
    if not any(trial.graph.nodes[each].traits.hides for each in above):
        return None
    trial.require_events(name)
    hiders = [each for each in above if thins_tracks(trial, each)]
    if not hiders or not len(trial.sent(name).timers):
        return None
    removals = [Remove(each) for each in hiders]
    truth = trial.after(*removals)
    harm = harm_between(trial, truth, outputs_fed(trial.played_graph, name)).only(
        lambda part: part.kind != "lost" and np.isin(part.numbers, part.rows.timers)
    )
    if not harm:
        return None
    return Fault(
        f"{named(hiders)} {agreeing('[drops|drop]', len(hiders))} events that a poll listed, so {name!r} takes their "
        "tracks for gone.",
        Harm((part._replace(kind="false", unequal=()) for part in harm.parts), Terms("orphan"), trial.feed),
        f"Let {name!r} see every event of a poll.",
        candidates=[removals],
        truth=truth,
        culprits=hiders,
    )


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
        return _fault(
            trial, name, starving.hiders, harm, starving.keeps_thinners, truth=truth, explain=starving.explain
        )

    return trial.once(("starved", name), work)


def _fault(
    trial: Trial,
    name: str,
    hiders: list[str],
    harm: Harm | None = None,
    keeps_thinners: bool = True,
    **measured: object,
) -> Fault:
    node = trial.graph.nodes[name]
    effect = (
        "compares each event with an old location"
        if node.traits.enters_and_exits
        else _EFFECTS.get(detects(node), "compares each event with an old one")
    )
    is_lucky = trial.is_played and not harm
    # What a user's detector was meant to do with the node's results cannot be known.
    users = [each for each in hiders if trial.graph.nodes[each].traits.opaque and trial.reached(each)]
    is_unclear = any(thins_tracks(trial, each) and not is_throttle(trial, each) for each in users)
    # Nor can what a crossing has to do with the records of a detector that asks about no fence.
    above = [trial.graph.nodes[each].traits for each in hiders]
    is_unclear |= bool(node.traits.enters_and_exits) and any(
        each.episodes and not each.queries for each in above
    )
    has_candidates = not is_unclear and (not harm or measured["truth"] is not None)
    return Fault(
        f"{named(hiders)} {agreeing('[hides|hide]', len(hiders))} some of a track's events from {name!r}, "
        f"so it {effect}{', though no output of this feed is affected' if is_lucky else ''}.",
        harm or Harm(),
        f"Let {name!r} see every event of a track, and filter, throttle or join afterwards.",
        candidates=reorderings(trial, name, hiders, keeps_thinners) if has_candidates else (),
        culprits=hiders,
        **measured,  # type: ignore[arg-type]
    )
