"""With first_event_triggers_exit, a new track leaves every fence that it is not in."""

from __future__ import annotations

from ...service.node import Node
from ..edits import Change
from ..experiments import harm_below
from ..fault import Fault
from ..harm import Harm
from ..trial import Trial


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    exits = [query for query in node.traits.enters_and_exits if query.operator.name == "exit"]
    if not any(query.fences.first_event_triggers_exit for query in exits):
        return None
    off = Change(name, first_event_triggers_exit=False)
    truth = trial.after(off) if trial.reached(name) else None
    return Fault(
        "With first_event_triggers_exit on, a track's first event exits every fence that it is not in, and does so "
        "again after each restart.",
        harm_below(trial, truth, name) if truth else Harm(),
        "Turn the setting off.",
        candidates=[[off]],
        caveat="that setting is the whole server's",
        truth=truth,
    )
