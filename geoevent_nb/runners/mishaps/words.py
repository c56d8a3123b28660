"""What a mishap did to one event, or to what a node knows of its track, in words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ...model.clock import show_moment
from ...model.errors import counted
from ...service.graph import Graph
from ..stepping.playback import Playback
from ..timeline import Blow, Timeline

_MOVING = ("Stall", "LateBatch", "Late", "Repeats")


def blows_to(timeline: Timeline, recorded: int) -> list[Blow]:
    """The mishaps that touched the event at a recorded position."""
    return [
        blow
        for blow in timeline.blows
        if (at := blow.events.searchsorted(recorded)) < len(blow.events) and blow.events[at] == recorded
    ]


def what_befell(timeline: Timeline, position: int) -> Iterator[str]:
    """A sentence for each mishap that touched the event at one of the timeline's own positions."""
    if not timeline.blows:
        return
    recorded, is_present = int(timeline.recorded_at(position)), timeline.is_present(position)
    due, now = int(timeline.recorded_clock[recorded]), int(timeline.clock[position])
    for blow in blows_to(timeline, recorded):
        arrivals = timeline.arrivals_of(recorded) if blow.kind in _MOVING else []
        when = ""
        if is_present and blow.kind == "Repeats" and position == arrivals[0]:
            continue
        if is_present and arrivals and now != due:
            when = f", which {'first came' if blow.kind == 'Repeats' else 'was due'} at {_time(due)}"
        elif not is_present and arrivals:
            when = f", so it comes at {_time(int(timeline.clock[arrivals[-1]]))}"
        yield f"{capitalised(blow.title)} {blow.did} this event{when}."


def deeds_of(blow: Blow, forgetful: Iterable[str]) -> str:
    """All that a mishap did, as in "emptied GeoTagger, and lost 12 events"."""
    names = " and ".join(dict.fromkeys(forgetful)) if blow.kind == "Restart" else ""
    deeds = [f"emptied {names}"] if names else []
    deeds += [f"{blow.did} {counted(len(blow.events), 'event')}"] if len(blow.events) else []
    return ", and ".join(deeds) or "changed nothing"


def forgetting(graph: Graph, names: Iterable[str]) -> list[str]:
    """Those of these nodes that a restart empties."""
    nodes = ((name, graph.nodes[name]) for name in names)
    return [name for name, node in nodes if node.traits.stateful and not node.traits.durable]


def what_was_forgotten(
    playback: Playback, earlier: np.ndarray, clock: int, nodes: Iterable[str], *, is_event: bool = True
) -> Iterator[str]:
    """A sentence for each of these nodes that a restart has robbed of a track. `earlier` has its events so far."""
    timeline = playback.timeline
    restarts = [(each.span[0], each.title) for each in timeline.blows if each.kind == "Restart" and each.span]
    for at, title in sorted(each for each in restarts if each[0] <= clock)[-1:]:
        for name in forgetting(playback.graph, nodes):
            traits, received = playback.graph.nodes[name].traits, playback.journal.received[name].positions
            seen = earlier[received.searchsorted(earlier, "right") > received.searchsorted(earlier)]
            if len(seen) and timeline.clock[seen[-1]] < at:
                so = (
                    ", so it takes this track for a new one"
                    if is_event
                    else ", so it has forgotten this track"
                )
                yield f"{capitalised(title)} emptied {name}{so * (traits.key is None and not traits.opaque)}."


def capitalised(title: str) -> str:
    return title[0].upper() + title[1:]


def _time(clock: int) -> str:
    return show_moment(clock)[11:]
