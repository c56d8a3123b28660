"""The feed's own faults: which outputs rest on a bad report, or are hidden by one?

The feed is replayed without each kind that it has. If it has many kinds, one replay without any comes first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...model.batch import Batch
from ...model.errors import counted, listed
from ...processors.filter import Filter
from ...processors.update_only import UpdateOnly
from ...runners.rows import Rows, previous_rows
from ...service.graph import Graph
from ...service.node import Node
from ..dependence import overlap
from ..differences import Differences
from ..edits import Add, Place
from ..experiments import fields_of
from ..fault import Candidate, Fault
from ..feed_faults import FeedFault, disownings, faulty_positions, tracked_feeds
from ..guarding import harm_of_reports, last_among
from ..harm import Harm, Part, Terms
from ..narrowing import Narrowed
from ..positions import united
from ..reordering import sql_name
from ..trial import Trial
from ..wiring import descendants, follows_tracks, is_archive, is_joiner, is_table, is_thinner, outputs_fed
from ..words import agreeing, time_of_day
from .starved import is_starved


def _remembers(node: Node) -> bool:
    """Whether what it says of an event can depend on the track's earlier ones."""
    traits = node.traits
    only_drops = traits.hides and not traits.writes and not traits.conditions
    if only_drops or is_thinner(node) or is_joiner(node) or traits.polled or traits.is_placeholder:
        return False
    return traits.opaque or (traits.stateful and traits.key is None)


def _keeps_order(node: Node) -> bool:
    return _remembers(node) or is_table(node)


def _wants_late_reports(node: Node) -> bool:
    """A late report is still an event to it, so the truth is the report in its turn, and not a feed without it."""
    return not follows_tracks(node) and not is_table(node)


def _asks_where(node: Node) -> bool:
    traits = node.traits
    return bool(traits.queries) or (_remembers(node) and (traits.opaque or "GEOMETRY" in traits.needs_tags))


def _uses_places(node: Node) -> bool:
    return _asks_where(node) or is_table(node)


class _Kind(NamedTuple):
    faults: tuple[FeedFault, ...]
    misleads: Callable[[Node], bool]
    what: str  # What such reports do. `[is|are]` agrees with their number.
    decide: str


_LATE, _REPEATED = _OLD = ("late-reports", "repeated-reports")
_KINDS = {
    _LATE: _Kind(
        ("late",),
        lambda node: _keeps_order(node) or is_joiner(node),
        "[arrives|arrive] after a newer one of the same track",
        "Put the reports in order at their source.",
    ),
    _REPEATED: _Kind(
        ("repeated",),
        lambda node: _keeps_order(node) or is_joiner(node) or bool(node.traits.conditions),
        "only [repeats|repeat] an earlier one",
        "Have the source send each report once.",
    ),
    "disowned-reports": _Kind(
        ("disowned",),
        _uses_places,
        "[is|are] marked by the device as not valid",
        "Filter those reports out first.",
    ),
    "wild-reports": _Kind(
        ("wild", "at zero"),
        _uses_places,
        "[lies|lie] far from the track's reports before and after",
        "Filter on the device's accuracy if it sends one, or ask for two reports in a row before an alert.",
    ),
    "wrong-clock": _Kind(
        ("wrong clock",),
        _keeps_order,
        "[is|are] dated years from the rest",
        "Set the device's clock, or filter on the time.",
    ),
}


def _check(code: str, trial: Trial, name: str, node: Node) -> Fault | None:
    """The feed has one finding of each kind: at the first node that it misleads, or else where it is archived."""
    return _misleading(code, trial, name, node) or _archived(code, trial, name)


def _archived(code: str, trial: Trial, name: str) -> Fault | None:
    """Bad reports that change no alert still end up in an output that keeps every event."""
    if code in (_LATE, "wrong-clock") or not trial.is_played:
        return None
    graph, kind = trial.played_graph, _KINDS[code]
    archives = [
        each
        for each in graph.outputs
        if is_archive(graph, each) and 2 * len(trial.output(each)) > len(trial.timeline)
    ]
    if not archives or name != graph.outputs[archives[0]][0].node:
        return None
    trial.require_budget()
    bad = faulty_positions(trial, *kind.faults)
    is_bad, rows = trial.mask(bad), {each: trial.output(each) for each in archives}
    parts = (Part(each, "noted", own, np.flatnonzero(is_bad[own.positions])) for each, own in rows.items())
    harm = Harm(parts, Terms(phrases={"noted": "[passes|pass] on a bad report"}), trial.feed)
    if not harm or _harm(trial, code):
        return None
    return Fault(_cause(kind, bad), harm, "Decide whether that output should keep them.", culprits=[])


def _cause(kind: _Kind, bad: np.ndarray) -> str:
    return f"{counted(len(bad), 'report')} of the feed {agreeing(kind.what, len(bad))}."


def _misleading(code: str, trial: Trial, name: str, node: Node) -> Fault | None:
    kind = _KINDS[code]
    if not kind.misleads(node):
        return None
    trial.require_events(name)
    if not _is_always_checked(trial, code):
        trial.require_budget()
    harm = dropped = _harm(trial, code)
    if not harm and code == _LATE:
        harm = trial.once("out of order", partial(_harm_of_the_order, trial))
    outputs, graph = set(harm.harmed_outputs), trial.played_graph
    watchers = [each for each in _watchers(trial, code) if outputs.intersection(outputs_fed(graph, each))]
    if not watchers or name != next(
        (each for each in watchers if _remembers(graph.nodes[each])), watchers[0]
    ):
        return None
    bad, guard = _bad(trial)[code], _guard(trial, code) if dropped else None
    # UpdateOnly drops the late reports with the repeats, which is a loss to a node that wants them.
    drops_both = code in _OLD and not any(
        _wants_late_reports(graph.nodes[each]) for each in watchers if code != _LATE
    )
    guarded = united(_bad(trial).get(each, bad) for each in (_OLD if drops_both else [code]))

    def explain(position: int) -> str:
        blamed = None if node.traits.timed else last_among(trial, bad, position)
        when = "" if blamed is None else time_of_day(trial.timeline.clock[blamed])
        return when and f"This track's report of {when} {agreeing(kind.what, 1)}."

    return Fault(
        _cause(kind, bad),
        harm,
        kind.decide,
        explain=explain,
        candidates=() if guard is None else _guards(trial.graph, guard, watchers),
        truth=None if guard is None else _cleaned(trial, guarded),
        excused=guarded,
        is_better=partial(_is_no_worse_than_late, trial, watchers) if code == _LATE else None,
        culprits=[],
    )


def _is_no_worse_than_late(trial: Trial, watchers: list[str], fixed: Trial) -> bool:
    """Dropping a late report leaves a hole in its track, which may cost an output more than the report did."""
    watchers = [each for each in watchers if follows_tracks(trial.graph.nodes[each])]
    if not watchers or trial.timeline.poll_ends:
        return True
    harms = (
        harm_of_reports(each, _in_turn(trial), watchers, np.empty(0, np.int64)) for each in (trial, fixed)
    )
    # An alert that only comes late counts once, and not as one lost and one false.
    before, after = (each.with_late_rows().only(lambda part: part.kind != "late") for each in harms)
    return all(len(after.in_output(each)) <= len(before.in_output(each)) for each in after.harmed_outputs)


def shared_track_id(trial: Trial, name: str, node: Node) -> Fault | None:
    """No experiment can tell which device said what, so all that is sent of such a track is in doubt."""
    keyed = [each for each, other in trial.graph.nodes.items() if _goes_by_track(trial, each, other)]
    if name not in keyed:
        return None
    trial.require_events(name)
    if not any(_remembers(each) and _asks_where(each) for each in trial.graph.nodes.values()):
        trial.require_budget()
    shared = faulty_positions(trial, "shared id")
    is_shared = trial.mask(shared)
    misled = [
        each for each in keyed if trial.reached(each) and is_shared[trial.received(each).positions].any()
    ]
    if misled[:1] != [name]:
        return None
    ids, parts = set(trial.feed.track_ids(shared)), []
    for output in dict.fromkeys(each for other in misled for each in outputs_fed(trial.played_graph, other)):
        rows = trial.output(output)
        is_own = is_shared[rows.positions]
        is_own[rows.timers] = [track in ids for track in rows.track_ids(rows.timers)]
        parts.append(Part(output, "noted", rows, np.flatnonzero(is_own)))
    return Fault(
        f"{counted(len(ids), 'track')} of the feed {agreeing('[keeps|keep]', len(ids))} jumping between two places, as "
        "when devices share an id.",
        Harm(parts, Terms(phrases={"noted": "[mixes|mix] up two devices"}), trial.feed)
        or Harm.at(trial.feed, shared, "report", "[has|have] a shared id"),
        "Find those devices, and give each its own id.",
        listed(sorted(ids), 3),
        culprits=[],
    )


CHECKS: dict[str, Callable[[Trial, str, Node], Fault | None]] = {
    **{code: partial(_check, code) for code in _KINDS},
    "shared-track-id": shared_track_id,
}


def _goes_by_track(trial: Trial, name: str, node: Node) -> bool:
    key = node.traits.key
    definitions = trial.definitions(*trial.graph.upstream[name])
    keys = [key] if isinstance(key, str) else list(key.values()) if key else []
    return _remembers(node) or overlap(keys, ["TRACK_ID"], definitions)


def _is_always_checked(trial: Trial, code: str) -> bool:
    """Whether a node that remembers can be misled so. For others, finding the reports costs more than their replay."""
    return any(_remembers(node) and _KINDS[code].misleads(node) for node in trial.graph.nodes.values())


def _watchers(trial: Trial, *codes: str) -> list[str]:
    """The nodes whose results such reports can change, beyond passing them on."""
    graph = trial.graph
    polled = {name for name, node in graph.nodes.items() if node.traits.polled}

    following = {name for name, node in graph.nodes.items() if follows_tracks(node)}

    def line(name: str) -> list[str]:
        return [*graph.ancestors(name), name, *descendants(graph, name)]

    def is_misled(name: str, code: str) -> bool:
        node, kind = graph.nodes[name], _KINDS[code]
        if code in _OLD and polled.intersection(line(name)):
            return False  # A poll lists a track to say that it is still there, whether it has news or not.
        if node.traits.opaque and kind.misleads is _uses_places:
            return name in _users_that_read_places(trial)
        if any(is_starved(trial, each) for each in following.intersection(line(name))):
            return False  # Until that is fixed, its results are wrong with or without such reports.
        return kind.misleads(node)

    return [
        name for name in graph.nodes if trial.reached(name) and any(is_misled(name, code) for code in codes)
    ]


def _users_that_read_places(trial: Trial) -> set[str]:
    """Those of the user's processors that do something else when the misplaced reports are somewhere else."""

    def work() -> set[str]:
        if not trial.is_within_budget or not len(
            bad := faulty_positions(trial, "disowned", "wild", "at zero")
        ):
            return set()
        timeline, is_bad = trial.timeline.without(bad[:0]), trial.mask(bad)
        timeline.feeds = [_put_back(batch, is_bad[batch.cause]) for batch in timeline.feeds]
        moved = trial.of(trial.graph, timeline)
        users = (name for name, node in trial.played_graph.nodes.items() if node.traits.opaque)
        return {
            name
            for name in users
            if Differences(name, trial.sent(name), moved.sent(name), ignoring=fields_of(trial.received(name)))
        }

    return trial.once("users that read places", work)


def _put_back(batch: Batch, is_bad: np.ndarray) -> Batch:
    """Each bad report gets the location of its track's report before, or else its own."""
    if not is_bad.any():
        return batch
    field, rows = batch.definition.tagged("GEOMETRY"), np.arange(len(batch))
    before = previous_rows(Rows([batch]).tracks)
    return batch.derive(
        batch.definition, {field: batch.values(field, np.where(is_bad & (before >= 0), before, rows))}
    )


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
            if _watchers(trial, code) and (trial.is_within_budget or _is_always_checked(trial, code))
        }
        return {code: bad for code, bad in found.items() if len(bad)}

    return trial.once("bad reports", work)


def _harm(trial: Trial, code: str) -> Harm:
    """What one kind of bad report costs."""
    bad = _bad(trial)
    return _harm_of(trial, code) if code in bad and (len(bad) < 3 or _harm_of(trial, *bad)) else Harm()


def _harm_of(trial: Trial, *codes: str) -> Harm:
    def work() -> Harm:
        tracks = trial.once("tracks with bad reports", lambda: Narrowed(trial, united(_bad(trial).values())))
        bad = tracks.local(united(_bad(trial)[code] for code in codes))
        watchers = [each for each in _watchers(trial, *codes) if tracks.trial.reached(each)]
        if codes == (_LATE,):
            watchers = [each for each in watchers if not _wants_late_reports(trial.graph.nodes[each])]
        cleaned, are_old = _cleaned(tracks.trial, bad), set(codes) <= set(_OLD)
        return tracks.in_whole(harm_of_reports(tracks.trial, cleaned, watchers, bad, are_old=are_old))

    return trial.once(("harm of", *codes), work)


def _cleaned(trial: Trial, bad: np.ndarray) -> Trial:
    return trial.once(("without", bad.tobytes()), lambda: trial.of(trial.graph, trial.timeline.without(bad)))


def _harm_of_the_order(trial: Trial) -> Harm:
    """What late reports cost by coming out of turn: its outputs beside those of a day when they came in turn."""
    if (late := _bad(trial).get(_LATE)) is None or trial.timeline.poll_ends:
        return Harm()
    is_late = trial.mask(late)
    reached = [
        name
        for name in _watchers(trial, _LATE)
        if not is_table(trial.graph.nodes[name]) and is_late[trial.received(name).positions].any()
    ]
    if not reached:
        return Harm()
    return harm_of_reports(trial, _in_turn(trial), reached, late[:0])


def _in_turn(trial: Trial) -> Trial:
    """The day on which a late report takes the turn of the first newer one of its track, and goes just before it."""
    turn, rank = np.arange(len(trial.timeline)), np.zeros(len(trial.timeline), np.intp)
    for reports in map(trial.reports, tracked_feeds(trial)):
        arrival = reports.track.astype(np.int64) * len(turn) + reports.positions
        turn[reports.positions] = np.minimum.accumulate(arrival[::-1])[::-1] % len(turn)
        rank[reports.positions] = np.arange(len(reports))
    order = np.lexsort([rank, turn])
    timeline = partial(trial.timeline.rearranged, order, trial.timeline.clock[turn[order]])
    return trial.once("in turn", lambda: trial.of(trial.graph, timeline()))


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
    if code in _OLD:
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
