"""A trace in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..model.clock import show_moment
from ..model.errors import counted
from ..model.keys import key_of
from .graph import Graph
from .trace import Trace, Visit

_MOST_REMARKS = 8


class Explanation(str):
    """Text that a notebook shows as it is, without quotes."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def explain(trace: Trace, graph: Graph, causes: Sequence[str] = ()) -> Explanation:
    """Say what each node did with one event. `causes` are sentences about what earlier events did."""
    lines = [heading(trace), *(f"  {visit.node}: {visit_words(visit)}" for visit in trace.visits)]
    visited = {visit.node for visit in trace.visits if visit.event is not None}
    unreached = [name for name in graph.nodes if name not in visited]
    if unreached:
        lines.append(f"  Not reached: {', '.join(unreached)}")
    lines += [f"  {cause}." for cause in causes]
    reached = [f"{len(events)} to {name}" for name, events in trace.outputs.items() if events]
    lines.append(f"Sent {', '.join(reached)}." if reached else "Nothing reached an output.")
    return Explanation("\n".join(lines))


def heading(trace: Trace) -> str:
    """An explanation's first line, which says which event it is about."""
    return f"{subject(trace)} at {show_moment(trace.event.clock)} UTC"


def subject(trace: Trace) -> str:
    event = trace.event
    field = event.definition.tags.get("TRACK_ID")
    track = "" if field is None or event[field] is None else f", track {key_of(event[field])}"
    return f"Event {trace.position} ({event.definition.name}{track})"


def visit_words(visit: Visit) -> str:
    """What one node did with one event, in words."""
    said = [remark.words for remark in visit.remarks[:_MOST_REMARKS]]
    if len(visit.remarks) > _MOST_REMARKS:
        said[-1:] = [f"{len(visit.remarks) - _MOST_REMARKS} more", visit.remarks[-1].words]
    count = len(visit.sent)
    words = "; ".join(said) or (
        "passed it on" if count == 1 and visit.event is not None else f"sent {counted(count, 'event')}"
    )
    if visit.event is not None or visit.occasion == "eviction":
        return words
    return f"{'as the poll ended' if visit.occasion == 'poll' else 'as the clock moved'}, {words}"
