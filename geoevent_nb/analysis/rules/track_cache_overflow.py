"""More tracks than the server remembers for enter and exit."""

from __future__ import annotations

from ...service.node import Node
from ..edits import Change
from ..experiments import harm_below
from ..fault import Fault
from ..trial import Trial
from .starved import is_starved

SERVER_TRACKS = 1000


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not (queries := node.traits.enters_and_exits):
        return None
    trial.require_events(name)
    limit = min(query.fences.max_tracks or SERVER_TRACKS for query in queries)
    if (tracks := len(trial.received(name).tracks.names)) <= limit or is_starved(trial, name):
        return None  # A starved node gets other tracks once that is fixed.
    room = Change(name, max_tracks=max(tracks, len(trial.feed.tracks.names)))
    # With no max_tracks a replay forgets nothing, so the harm is that of a replay with the server's limit.
    is_limited = all(query.fences.max_tracks for query in queries)
    on_server, truth = (
        (trial, trial.after(room)) if is_limited else (trial.after(Change(name, max_tracks=limit)), trial)
    )
    harm = harm_below(on_server, truth, name)
    return Fault(
        f"{tracks:,} tracks reach {name!r} and the server remembers {limit:,}, so one that it forgets looks new"
        f"{'' if is_limited else ', though this replay forgets none'}.",
        harm,
        f"Raise the server's maxCacheSize to {tracks:,} or more.",
        candidates=[[room]],
        caveat="on the server, maxCacheSize",
        truth=truth,
        severity=None if harm else "cost",
    )
