"""A table keeps the row of a track that the polls no longer bring it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...expressions.conditions import where
from ...model.batch import Batch
from ...model.clock import duration, timestamp
from ...model.columns import objects
from ...model.definition import Definition
from ...model.fields import STRING
from ...processors.orphan_detector import OrphanDetector
from ...runners.player import play
from ...runners.rows import Rows
from ...runners.timeline import PollEnd
from ...service.node import Node
from ..dependence import overlap
from ..edits import Add, Change, MapThrough, Move, Place, Remove
from ..experiments import thins_tracks
from ..fault import Candidate, Fault
from ..harm import Harm, Part, Terms
from ..reordering import sql_name
from ..trial import Trial
from ..wiring import is_mapper, is_table
from ..words import named

_KEYS = Definition("Rows", {"key": STRING}, {"TRACK_ID": "key"})


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not is_table(node):
        return None
    graph = trial.graph
    detectors = [each for each in graph.ancestors(name) if graph.nodes[each].traits.polled]
    if node.traits.timed and node.settings["delete_where"] and not detectors:
        return None  # Its rows go by their age.
    has_polls = trial.has_feed and bool(trial.timeline.poll_ends)
    harm = _stale_rows(trial, name, node) if has_polls and trial.reached(name) else Harm()
    keeps_flagged_rows = bool(detectors) and node.settings["delete_where"] is None
    if not harm and not keeps_flagged_rows:
        return None
    hiders = [each for each in _between(trial, name, detectors) if graph.nodes[each].traits.hides]
    if keeps_flagged_rows:
        cause = f"{detectors[-1]!r} flags the tracks that have gone, and {name!r} deletes no row."
    elif hiders:
        cause = f"{named(hiders)} dropped the event that would have told {name!r} to delete the row."
    elif detectors:
        cause = f"The delete_where of {name!r} does not match the rows that {detectors[-1]!r} flags."
    else:
        cause = f"A poll lists only what is there, so no event tells {name!r} that a track has gone."
    return Fault(
        cause,
        harm,
        "Let an OrphanDetector see just the events that the table does, and delete the rows that it flags.",
        candidates=_candidates(trial, name, detectors, hiders),
        is_better=lambda fixed: not _may_make_false_orphans(fixed, name),
        culprits=hiders or [name],
    )


def _thinners(trial: Trial, name: str) -> list[str]:
    """The nodes above that dropped events of tracks which may well be there still."""
    return [each for each in trial.graph.ancestors(name) if thins_tracks(trial, each)]


def _may_make_false_orphans(trial: Trial, name: str) -> bool:
    return any(
        _thinners(trial, each)
        for each in trial.graph.ancestors(name)
        if trial.graph.nodes[each].traits.polled
    )


def _candidates(trial: Trial, name: str, detectors: list[str], hiders: list[str]) -> Iterator[Candidate]:
    above, now = Place("above", name), trial.graph.nodes[name].settings["delete_where"]
    detector = trial.graph.nodes[detectors[-1]] if detectors else OrphanDetector()
    placing = [Move(detectors[-1], above)] if hiders else [] if detectors else [Add(detector, above)]
    if placing and detectors and now:
        yield placing
        yield [Remove(each) for each in hiders]
    field = sql_name(detector.traits.writes[0])
    flagged = f"{field} < TIMESTAMP '1971-01-01 00:00:00'" if detector.settings["expire"] else f"{field} = 1"
    # A test of the flag that misses its rows is wrong, and would delete the others too.
    is_other = now and not overlap(detector.traits.writes[:1], where(now).fields())
    mappers = [each for each in _between(trial, name, detectors) if is_mapper(trial.graph.nodes[each])]
    kept = [
        MapThrough(each, detector.traits.writes[0])
        for each in mappers
        if trial.graph.nodes[each].settings["mapping"]
    ]
    deleting = Change(name, delete_where=f"({now}) OR {flagged}" if is_other else flagged)
    yield *placing, deleting
    if kept:
        yield *kept, deleting


def _between(trial: Trial, name: str, detectors: list[str]) -> list[str]:
    graph = trial.graph
    return [each for each in graph.ancestors(name) if set(detectors) & set(graph.ancestors(each))]


def _stale_rows(trial: Trial, name: str, node: Node) -> Harm:
    """A row for each poll that did not bring a key whose row stays, until the key is back or the feed ends."""
    received, engine, start = (
        trial.received([*_thinners(trial, name), name][0]),
        trial.playback.state_at(0),
        0,
    )
    key_name, table = str(node.traits.key), engine.graph.nodes[name]
    keys = received.keys(lambda definition: definition.find(key_name))
    is_event = np.ones(len(received), bool)
    is_event[received.timers] = False
    polled = {end.name for end in trial.timeline.poll_ends}
    source = trial.feed.gather(lambda batch: np.full(len(batch), batch.definition.name, object))[
        received.positions
    ]
    held: dict[str, set[int]] = {each: set() for each in polled}
    since, stale = dict.fromkeys(polled, 0), dict[int, list[PollEnd]]()
    found: list[tuple[PollEnd, int]] = []
    for end in trial.timeline.poll_ends:
        play(engine, trial.timeline, start, end.after)
        rows, start = slice(received.before(since[end.name]), received.before(end.after)), end.after
        brought = set(keys.codes[rows][is_event[rows] & (source[rows] == end.name)].tolist()) - {-1}
        found += [
            (poll, key) for key in brought & stale.keys() for poll in stale.pop(key) if not node.traits.timed
        ]
        gone = held[end.name] - brought
        staying = {key for key in gone if any(table.remembers(end.name, keys.names[key]))}
        for key in gone:
            if key in staying:
                stale.setdefault(key, []).append(end)
            else:  # A row that went by the clock only waited for its turn.
                found += [(poll, key) for poll in stale.pop(key, ()) if not node.traits.timed]
        held[end.name], since[end.name] = brought | staying, end.after
    if node.traits.timed:  # Its last rows may only be waiting for their turn to go.
        engine.advance(
            timestamp(
                trial.timeline.end + 2 * duration(node.settings["delete_every"] or "1h", "delete_every")
            )
        )
    found += [
        (poll, key)
        for key, polls in stale.items()
        if any(table.remembers("", keys.names[key]))
        for poll in polls
    ]
    return _as_harm([(poll, keys.names[key]) for poll, key in found])


def _as_harm(found: list[tuple[PollEnd, str]]) -> Harm:
    found.sort(key=lambda each: (each[0].after, each[0].at, each[1]))
    batch = Batch.of(
        _KEYS,
        {"key": objects([key for _, key in found])},
        np.array([poll.at for poll, _ in found], np.int64),
        np.array([max(poll.after - 1, 0) for poll, _ in found], np.int64),
    )
    everything = np.arange(len(batch))
    part = Part(None, "stays", Rows([batch], timers=everything), everything)
    return Harm([part], Terms("row", {"stays": "[outlasts|outlast] a poll that lacks [its|their] track"}))
