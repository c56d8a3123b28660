"""A trace, divided among the keys that it is about."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from ...model.event import Event
from ...model.keys import key_of
from ...runners.rows import track_field
from ...service.trace import Trace, Visit
from .keys import NOBODY
from .layout import StripLayout


@dataclass
class KeyTrace:
    """The part of a trace that is about one key."""

    is_own: bool = False  # The occasion is an event of this key.
    visits: list[Visit] = field(default_factory=list)
    outputs: dict[str, list[Event]] = field(default_factory=dict)


def split_by_key(trace: Trace, own: int | None, layout: StripLayout) -> dict[int, KeyTrace]:
    """`own` is the key of the trace's event, and None for a timer or a poll's end."""
    parts: dict[int, KeyTrace] = defaultdict(KeyTrace, {} if own is None else {own: KeyTrace(is_own=True)})
    owners = {id(trace.event): NOBODY if own is None else own}  # By the identity of each event on its way.
    for visit in trace.visits:
        for key, part in _split_visit(visit, owners, layout).items():
            if visit.node in layout.nodes:
                parts[key].visits.append(part)
    for name, events in trace.outputs.items():
        for event in events:
            parts[owners[id(event)]].outputs.setdefault(name, []).append(event)
    return parts


def _split_visit(visit: Visit, owners: dict[int, int], layout: StripLayout) -> dict[int, Visit]:
    def key_named(text: str | None, otherwise: int) -> int:
        key = layout.key_named(visit.node, text)
        return otherwise if key is None else key

    is_prompted = visit.event is not None
    owner = owners[id(visit.event)] if is_prompted else NOBODY
    parts: dict[int, Visit] = defaultdict(
        partial(Visit, visit.node, None, "eviction" if is_prompted else visit.occasion)
    )
    if is_prompted:
        parts[owner].event = visit.event
    for remark in visit.remarks:
        is_aside = not is_prompted or (remark.outcome is not None and remark.outcome.kind == "evicted")
        key = key_named(remark.facts.get("key"), owner) if is_aside else owner
        parts[key].remarks.append(remark)
        if is_prompted and key != owner:
            parts[owner].remarks.append(remark._replace(outcome=None, facts={"other key": key}))
    for event in visit.sent:
        key = owners[id(event)] = owner if is_prompted else key_named(_track_of(event), NOBODY)
        parts[key].sent = [*parts[key].sent, event]
    return parts


def _track_of(event: Event) -> str | None:
    name = track_field(event.definition)
    return None if name is None else key_of(event[name])
