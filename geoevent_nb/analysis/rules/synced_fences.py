"""The traps of fences from a feed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition, leaves, where
from ...expressions.spatial import any_query, spatial
from ...geofences.query import SpatialQuery
from ...geofences.synced.fence_set import FenceSet
from ...geofences.synced.history import FencesByRow
from ...model.batch import Batch
from ...model.clock import SECOND, duration, show_duration
from ...model.event import Event
from ...model.keys import encode, key_of
from ...processors.geotagger import GeoTagger
from ...runners.rows import previous_rows
from ...service.chain import OUTPUT
from ...service.graph import Graph, Link
from ...service.node import Node
from ...service.synced_fences import SyncedFences
from ..edits import Add, Change, Draft, Place, Remove, reworded
from ..experiments import alert_rows, harm_between, is_throttle
from ..fault import Candidate, Fault
from ..harm import Harm, Terms
from ..rhythm import Rhythm
from ..trial import Trial
from ..wiring import feeding, outputs_fed
from ..words import named, roughly

_SERVER_INTERVAL = "15min"
_FEWEST_WAITS = 5


class _OthersOnly(SyncedFences):
    """For an experiment: no event meets a fence that its own track made."""

    def fences_for(self, event: Event) -> FenceSet:
        fences, field = super().fences_for(event), event.definition.tags.get("TRACK_ID")
        track = field and key_of(event[field])
        return fences if track is None else fences.take(fences.tracks != track)

    def fences_by_row(self, batch: Batch, patterns: tuple[str, ...]) -> FencesByRow:
        fences = super().fences_by_row(batch, patterns)
        if field := batch.definition.tags.get("TRACK_ID"):
            fences.hide_own(*encode(batch[field]))
        return fences


def _without_own_fences(trial: Trial, name: str) -> Graph | None:
    """The service with that change, or None if no event both reaches this node and makes one of its fences."""
    graph, others = trial.played_graph, dict[str, Node]()
    for rule, holder in graph.holders.items():
        is_used = holder in graph.holders_for(name)
        if is_used and trial.mask(trial.received(holder).positions)[trial.received(name).positions].any():
            others[holder] = _OthersOnly(rule, **graph.nodes[holder].settings)
            others[holder].name = holder
    return Graph(graph.nodes | others, graph.upstream, graph.outputs) if others else None


def own_fence(trial: Trial, name: str, node: Node) -> Fault | None:
    """A track that makes fences is tested against them, and finds its own."""
    if not node.traits.synced:
        return None
    trial.require_events(name)
    if (graph := _without_own_fences(trial, name)) is None:
        return None
    truth = trial.of(graph)
    if not (harm := harm_between(trial, truth, outputs_fed(trial.played_graph, name))):
        return None
    return Fault(
        "The tracks that it tests also make its fences, so each one meets its own.",
        harm,
        'Tag the fences with format="list", send an event for each with a FieldSplitter, and filter out the one whose '
        "name is the track's own.",
        candidates=_leaving_own_out(trial, name, node),
        truth=truth,
    )


def _leaving_own_out(trial: Trial, name: str, node: Node) -> Iterator[Candidate]:
    """Tag the fences just above the node, which then asks if the tag is more than the track's own name."""
    asked = [(leaf, any_query(leaf)) for each in node.traits.conditions for leaf in leaves(each)]
    synced = [
        (leaf, query) for leaf, query in asked if query and query.fences.sync and not query.operator.negated
    ]
    arriving = trial.definitions(*trial.graph.upstream[name])
    if len(synced) != 1 or not arriving:
        return
    ((leaf, query),) = synced
    own = trial.graph.nodes[trial.graph.holders_for(name)[0]].settings["name_field"] or "TRACK_ID"
    names = (f"near{number or ''}" for number in count())
    field = next(each for each in names if not any(definition.find(each) for definition in arriving))
    tagger = GeoTagger(query.fences, query.operator.name, field=field, geometry=query.geometry)  # type: ignore[arg-type]
    own = arriving[0].tags.get(own, own)
    own = own if own.isidentifier() else '"{}"'.format(own.replace('"', '""'))
    for text in (own, f"CAST({own} AS VARCHAR)"):
        other = where(f"{field} IS NOT NULL AND {field} <> {text}")
        yield [Add(tagger, Place("above", name)), reworded(name, node, partial(_swapped, leaf, other))]


def _swapped(old: Condition, new: Condition, leaf: Condition) -> Condition:
    return new if leaf is old else leaf


def _waits(trial: Trial, name: str) -> np.ndarray | None:
    """Those between the events that make a track's fences. None for fences that are sent once, and have no rhythm."""
    trial.require_events(name)
    waits = Rhythm(trial.received(name)).waited
    return waits[waits > 0] if np.count_nonzero(waits) >= _FEWEST_WAITS else None


def _expiry_for(waits: np.ndarray) -> str:
    """Three usual waits, and more than the slower tracks take, as a parked one does."""
    longest = max(3 * np.quantile(waits, 0.75), 1.25 * np.quantile(waits, 0.95))
    unit = 60 * SECOND if longest > 120 * SECOND else SECOND
    return show_duration(int(np.ceil(longest / unit)) * unit)


def outlives_track(trial: Trial, name: str, node: Node) -> Fault | None:
    """A track falls silent, and its last fence goes on matching."""
    if not node.traits.holds or node.settings["expire"] is not None or (waits := _waits(trial, name)) is None:
        return None
    expire = _expiry_for(waits)
    truth = trial.after(edit := Change(name, expire=expire))
    if not (harm := harm_between(trial, truth)):
        return None
    return Fault(
        f"Its fences never expire, so one stays where its track was last heard from. Some still count after {expire} "
        "of silence, which is longer than these tracks wait between reports.",
        harm,
        "Give the fences an expire=.",
        candidates=[[edit]],
        truth=truth,
    )


def expires_early(trial: Trial, name: str, node: Node) -> Fault | None:
    """A fence goes between two ordinary reports of its track."""
    if not node.traits.holds or node.settings["expire"] is None or _thinners(trial, name):
        return None
    expire = duration(node.settings["expire"], "expire")
    if (waits := _waits(trial, name)) is None or expire >= (usual := int(np.median(waits))):
        return None
    truth = trial.after(edit := Change(name, expire=_expiry_for(waits)))
    if not (harm := harm_between(trial, truth)):
        return None
    return Fault(
        f"Its fences expire after {show_duration(expire)}, and their tracks report about every {roughly(usual)}.",
        harm,
        "Give the fences a longer expire=.",
        candidates=[[edit]],
        truth=truth,
    )


def _thinners(trial: Trial, name: str) -> list[str]:
    """The throttles that only the making of these fences goes through."""
    graph = trial.graph
    shared = {each for output in graph.outputs for each in feeding(graph, output)}
    return [each for each in graph.ancestors(name) if each not in shared and is_throttle(trial, each)]


def too_slow(trial: Trial, name: str, node: Node) -> Fault | None:
    """The fences wait for their synchronisation or for a throttle, and events meet old ones meanwhile."""
    if not node.traits.holds:
        return None
    every, thinners = node.settings["every"], _thinners(trial, name)
    edits = [*map(Remove, thinners), *([] if every is None else [Change(name, every=None)])]
    if not edits:
        return None
    trial.require_events(name)
    if not (harm := harm_between(trial, truth := trial.after(*edits))):
        return None
    when = (
        f"with what passes {named(thinners)}"
        if thinners
        else f"every {show_duration(duration(every, 'every'))}"
    )
    return Fault(
        f"Its fences change only {when}, so events meet them where they were.",
        harm,
        "Synchronise them more often, or from a stream service.",
        candidates=[edits],
        caveat="" if every is None else "on the server, that is a rule that reads a stream service",
        truth=truth,
        culprits=thinners or None,
    )


def needs_stream(trial: Trial, name: str, node: Node) -> Fault | None:
    """What the service would lose if it were built with the rule that the server offers first."""
    if not node.traits.holds or node.settings["every"] is not None:
        return None
    trial.require_events(name)
    if not (harm := harm_between(trial.after(Change(name, every=_SERVER_INTERVAL), keep=False), trial)):
        return None
    would = {"lost": "would be lost", "false": "would be false", "changed": "would have the wrong {fields}"}
    return Fault(
        "A rule that reads a feature service runs every 15 minutes by default, which is too seldom for these.",
        harm.called(Terms(phrases={**would, "blank": "would have no {fields}"})),  # type: ignore[dict-item]
        "On the server, synchronise them from a stream service, as the build sheet says.",
    )


def moved_over_track(trial: Trial, name: str, node: Node) -> Fault | None:
    """Enter and exit see a track move, and never a fence."""
    queries = [query for query in node.traits.enters_and_exits if query.fences.sync]
    if not queries:
        return None
    trial.require_events(name)
    missed = {
        query.operator.name: found for query in queries if len(found := _never_fired(trial, name, query))
    }
    if not missed:
        return None
    noun, alerts = next(iter(missed)) if len(missed) == 1 else "crossing", len(alert_rows(trial, name, node))

    def as_a_state(leaf: Condition) -> Condition:
        query = any_query(leaf)
        if query is None or query not in queries:
            return leaf
        is_enter = query.operator.name == "enter"
        operator, match = ("inside", "any") if is_enter else ("outside", "all")
        return spatial(operator, query.fences, match=match, geometry=query.geometry)  # type: ignore[arg-type]

    return Fault(
        "Enter and exit hold a track's last location against the fences as they are now. So when a fence moves, comes "
        "or goes, and the track stays, neither fires.",
        Harm.at(trial.feed, np.concatenate(list(missed.values())), noun, "never [fires|fire]", "lost"),
        "Use an IncidentDetector that opens on inside: it starts and ends whichever of the two moved.",
        candidates=[[reworded(name, node, as_a_state)]] if node.traits.episodes else (),
        is_better=lambda fixed: len(alert_rows(fixed, name, fixed.graph.nodes[name])) > alerts,
    )


def _never_fired(trial: Trial, name: str, query: SpatialQuery) -> np.ndarray:
    """Where an event is on the other side of a fence than its track's last one then was, and the query says nothing."""
    draft = Draft(_without_own_fences(trial, name) or trial.played_graph)
    links, fences = draft.upstream[name], query.fences.with_settings(max_tracks=None)
    asked: dict[str, Any] = {"_inside": "inside", "_touching": "intersects", "_fired": query.operator.name}
    for field, operator in asked.items():
        tagger = GeoTagger(
            fences, operator, field=field, format="list", include_category=True, geometry=query.geometry
        )
        links = [Link(draft.add(tagger, links))]
    draft.outputs = {OUTPUT: links}
    rows = trial.of(draft.finished()).output(OUTPUT)
    inside, touching, fired = (rows.gather(lambda batch: np.asarray(batch[field], object)) for field in asked)  # noqa: B023
    is_placed = rows.gather(
        lambda batch: np.asarray(pd.notna(batch[batch.definition.resolve(query.geometry)]))
    )
    previous = previous_rows(rows.tracks)
    now = np.flatnonzero((previous >= 0) & is_placed & is_placed[previous])
    within, clear = (now, previous[now]) if query.operator.name == "enter" else (previous[now], now)
    missed = [
        now[at]
        for at in np.flatnonzero(pd.notna(inside[within])).tolist()
        for _ in set(inside[within[at]]).difference(touching[clear[at]] or (), fired[now[at]] or ())
    ]
    return rows.positions[np.array(missed, np.intp)]
