"""Against the truth: did what the tracks did reach an output, once, and nothing that they did not do?

Whether it reached the node at all is in `starved.py`.
"""

from __future__ import annotations

import numpy as np

from ...expressions.spatial import any_query
from ...geofences.query import SpatialQuery
from ...model.clock import duration, show_duration
from ...service.node import Node
from ..dependence import overlap
from ..differences import Differences
from ..edits import Add, Place, Remove
from ..experiments import (
    alert_noun,
    alert_rows,
    fields_of,
    harm_between,
    in_terms_of,
    is_alert,
    is_beginning,
    is_throttle,
)
from ..fault import Fault
from ..harm import Harm, Part, Terms
from ..movements import movements, stays_of
from ..positions import united
from ..reordering import keeps_far_fewer, thinning_last
from ..rhythm import Rhythm
from ..stand_ins import Alike
from ..trial import Trial, Unplayable
from ..wiring import (
    descendants,
    detects,
    follows_tracks,
    has_lasting_incidents,
    is_thinner,
    outputs_fed,
    tag_field,
)
from .fence_skipped import skips
from .starved import is_starved

_INSIDE = ("inside", "intersects", "within")


def alert_thinned(trial: Trial, name: str, node: Node) -> Fault | None:
    """A throttle spends its turns on events that say nothing, and drops alerts for them."""
    if not is_thinner(node) and not (node.traits.opaque and trial.reached(name)):
        return None
    sources = [each for each in trial.graph.ancestors(name) if follows_tracks(trial.graph.nodes[each])]
    if sources:
        trial.require_events(name)
    return next(filter(None, (_thinned(trial, name, source) for source in reversed(sources))), None)


def _thinned(trial: Trial, name: str, source: str) -> Fault | None:
    graph, origin = trial.played_graph, trial.graph.nodes[source]
    alerts, received = alert_rows(trial, source, origin), trial.received(name)
    dropped = Differences(name, received, trial.sent(name), ignoring=fields_of(received)).missing
    is_an_alert = trial.mask(alerts.positions)[received.positions]
    if not is_an_alert[dropped].any() or not _thins_blindly(trial, name, source):
        return None
    cause = f"{name!r} spends a track's turns on events that are no alert, and drops those of {source!r} for them."
    written = [origin.traits.episodes.field] if origin.traits.episodes else origin.traits.writes
    choosers = [graph.nodes[each].traits for each in descendants(graph, name)]
    if any(each.hides and each.conditions and overlap(written, each.reads) for each in choosers):
        return _ahead_of_its_filter(trial, name, source, cause)
    # With no filter to wait for, it only matters if the alerts have no other way out.
    if is_an_alert.all() or set(outputs_fed(graph, source)) != set(outputs_fed(graph, name)):
        return None
    lost = Part(None, "lost", received, dropped[is_an_alert[dropped]])
    harm = Harm([lost], Terms(alert_noun(origin), total=len(alerts)), trial.feed)
    return Fault(
        cause, harm, f"Filter for the alerts above {name!r}, or send them to an output of their own."
    )


def _ahead_of_its_filter(trial: Trial, name: str, source: str, cause: str) -> Fault | None:
    origin, outputs = trial.graph.nodes[source], outputs_fed(trial.played_graph, name)
    edits = thinning_last(trial, name, [name])
    if not (harm := harm_between(trial, truth := trial.after(*edits), outputs)):
        return None
    if keeps_far_fewer(*(sum(len(each.output(output)) for output in outputs) for each in (truth, trial))):
        edits = (Remove(name),)
        harm = harm_between(trial, truth := trial.after(*edits), outputs)
    harm = in_terms_of(origin, harm, truth, alert_rows(trial, source, origin))
    return Fault(cause, harm, "Choose the alerts first.", candidates=[edits], truth=truth) if harm else None


def _thins_blindly(trial: Trial, name: str, source: str) -> bool:
    """A user's processor may drop alerts on purpose. A throttle passes the same events whatever their source said."""
    if not trial.graph.nodes[name].traits.opaque:
        return True
    if not is_throttle(trial, name):
        return False
    origin, received = trial.graph.nodes[source].traits, trial.received(name)
    given = set() if origin.replaces else fields_of(trial.received(source)) - set(origin.writes)
    try:
        blind = trial.after(
            Add(Alike(received, fields_of(received) - given), Place("above", name)), keep=False
        )
    except Unplayable:
        return False
    return np.array_equal(blind.sent(name).positions, trial.sent(name).positions)


def crossing_missed(trial: Trial, name: str, node: Node) -> Fault | None:
    """A track came into a fence or left it, and a node that asks about that fence says nothing."""
    inside = [each for each in node.traits.queries if each.operator.name in _INSIDE]
    moving = [each for each in node.traits.enters_and_exits if each.fences.uses_clock()]
    if not inside and not moving:
        return None
    trial.require_events(name)
    if node.traits.enters_and_exits:
        return _under_a_moving_fence(trial, name, node, moving)
    trial.require_budget()
    return _from_fence_to_fence(trial, name, node) or skips(trial, name, inside)


def _under_a_moving_fence(trial: Trial, name: str, node: Node, queries: list[SpatialQuery]) -> Fault | None:
    if (
        not queries
        or not (tag_field(node) or any_query(node.traits.conditions[0]))
        or is_starved(trial, name)
    ):
        return None
    true = []
    for query in queries[:1]:
        for reports, fences in movements(trial, name, [query]):
            stays = stays_of(trial, reports, fences)
            is_enter = query.operator.name == "enter"
            true.append(
                reports.positions[
                    stays.start[~stays.is_first_seen] if is_enter else stays.stop[stays.has_left]
                ]
            )
    due, reported = united(true), trial.mask(alert_rows(trial, name, node).positions)
    missed = due[trial.mask(trial.received(name).positions)[due] & ~reported[due]]
    if not len(missed):
        return None
    return Fault(
        f"The fence moved and the track did not, and {name!r} compares the last location with the fence as it is now.",
        Harm.at(trial.feed, missed, queries[0].operator.name, "[is|are] lost", "lost").of_total(len(due)),
        "If a fence that comes to a track counts, use an IncidentDetector that opens on inside.",
    )


def _from_fence_to_fence(trial: Trial, name: str, node: Node) -> Fault | None:
    if (query := _opening(node)) is None or query.operator.name not in _INSIDE:
        return None
    arrivals = []
    for reports, fences in movements(trial, name, [query]):
        stays = stays_of(trial, reports, fences)
        began, ended = (np.bincount(each, minlength=len(reports) + 1) for each in (stays.start, stays.stop))
        is_in_no_other = (began.cumsum() - ended.cumsum()) == began
        left = np.bincount(stays.stop[stays.has_left], minlength=len(began))
        arrivals.append(reports.positions[np.flatnonzero((began > 0) & (left > 0) & is_in_no_other)])
    sent = trial.sent(name)
    goes_on = trial.mask(sent.positions[~sent.gather(lambda batch: is_alert(node, batch)).astype(bool)])
    if not len(missed := (due := united(arrivals))[goes_on[due]]):
        return None
    return Fault(
        f"The track went straight from one fence into another, and {name!r} keeps one incident for all its fences.",
        Harm.at(trial.feed, missed, "arrival", "[opens|open] no incident", "lost"),
        "If each fence counts, use a GeoTagger that tests for enter, or a detector for each fence.",
    )


def idle_in_silence(trial: Trial, name: str, node: Node) -> Fault | None:
    """A track is called idle for a time in which it said nothing, and could have been anywhere."""
    if detects(node) != "idle":
        return None
    trial.require_events(name)
    received, sent = trial.received(name), trial.sent(name)
    limit, rhythm = duration(node.settings["idle_limit"], "idle_limit"), Rhythm(received)
    idle = trial.mask(sent.positions[is_beginning(sent, node)])
    after_silence = np.flatnonzero(idle[received.positions] & (rhythm.waited >= limit))
    is_doubtful = trial.mask(received.positions[after_silence[~rhythm.is_ordinary(after_silence)]])
    outputs = {each: trial.output(each) for each in outputs_fed(trial.played_graph, name)}
    parts = [
        Part(each, "false", rows, np.flatnonzero(is_doubtful[rows.positions]))
        for each, rows in outputs.items()
    ]
    if not (harm := Harm(parts, Terms("idle alert", {"false": "[rests|rest] on a silence"}), trial.feed)):
        return None
    return Fault(
        f"{name!r} takes two reports from one place for a stop, though nothing came for over {show_duration(limit)}.",
        harm,
        "Decide whether a silence is a stop: a TrackGapDetector reports silences as such.",
        culprits=[],
    )


def _opening(node: Node) -> SpatialQuery | None:
    """What opens a detector's incidents, if they last and that is one spatial test."""
    return any_query(node.traits.conditions[0]) if has_lasting_incidents(node) else None
