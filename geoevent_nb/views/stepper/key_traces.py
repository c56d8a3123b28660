"""A trace, divided among the keys that it is about."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from ...model.event import Event
from ...model.keys import key_of
from ...runners.rows import track_field
from ...service.trace import Trace, Visit
from .keys import MissedPoll, StripKeys
from .layout import Layout


@dataclass
class KeyTrace:
    """The part of a trace that is about one key."""

    is_own: bool = False
    visits: list[Visit] = field(default_factory=list)
    outputs: dict[str, list[Event]] = field(default_factory=dict)
    missed: MissedPoll | None = None
    has_just_left: bool = False


def split_by_key(trace: Trace, keys: StripKeys, layout: Layout) -> dict[int, KeyTrace]:
    own = int(keys.codes[trace.position])
    shares: dict[int, KeyTrace] = defaultdict(KeyTrace, {own: KeyTrace(is_own=True)})
    owners: dict[int, int | None] = {id(trace.event): own}  # By the identity of each event on its way.
    for visit in trace.visits:
        owner = None if visit.event is None else owners.get(id(visit.event))
        occasion = visit.occasion if visit.event is None else "eviction"
        parts: dict[int | None, Visit] = defaultdict(partial(Visit, visit.node, None, occasion))
        if visit.event is not None:
            parts[owner].event = visit.event
        for remark in visit.remarks:
            is_aside = visit.event is None or (
                remark.outcome is not None and remark.outcome.kind == "evicted"
            )
            key = layout.key_named(visit.node, remark.facts.get("key")) if is_aside else owner
            parts[owner if key is None else key].remarks.append(remark)
            if is_aside and visit.event is not None and key not in (None, owner):
                parts[owner].remarks.append(remark._replace(outcome=None, facts={}))
        for event in visit.sent:
            key = owners[id(event)] = (
                layout.key_named(visit.node, _track_of(event)) if visit.event is None else owner
            )
            parts[key].sent = [*parts[key].sent, event]
        for key, part in parts.items():
            if key is not None and visit.node in layout.nodes:
                shares[key].visits.append(part)
    for name, events in trace.outputs.items():
        for event in events:
            if (key := owners.get(id(event))) is not None:
                shares[key].outputs.setdefault(name, []).append(event)
    for key, poll, is_new in keys.missing(trace.position) if keys.are_polled else ():
        shares[key].missed = poll
        shares[key].has_just_left |= is_new
    return shares


def _track_of(event: Event) -> str | None:
    name = track_field(event.definition)
    return None if name is None else key_of(event[name])
