"""Trace: what each node did with one input event, as its own rule told it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..model.event import Event
from .context import Observer
from .node import Node
from .traits import Outcome


class Remark(NamedTuple):
    """One thing that a node said with `say` or `count`."""

    outcome: Outcome | None
    words: str
    facts: Mapping[str, Any]


@dataclass
class Visit:
    """What one node did with one event, or when a timer or a poll made it act."""

    node: str
    event: Event | None  # None where the clock or the end of a poll made the node act.
    occasion: str  # "event", or "poll" once the poll that this event completes has ended.
    remarks: list[Remark] = field(default_factory=list)
    sent: Sequence[Event] = ()


class Trace(Observer):
    """Records every visit that one input event causes, for explanations and the Stepper."""

    def __init__(self, position: int, event: Event) -> None:
        self.position, self.event = position, event
        self.occasion = "event"
        self.visits: list[Visit] = []
        self.outputs: dict[str, list[Event]] = {}

    def visiting(self, node: Node, event: Event | None) -> None:
        self.visits.append(Visit(node.name, event, self.occasion))

    def visited(self, node: Node, sent: Sequence[Event]) -> None:
        self.visits[-1].sent = sent

    def told(
        self, node: Node, outcome: Outcome | None, words: Callable[[], str], facts: Mapping[str, Any]
    ) -> None:
        self.visits[-1].remarks.append(Remark(outcome, words(), facts))

    def keep(self, outputs: Mapping[str, Sequence[Event]]) -> None:
        for name, events in outputs.items():
            self.outputs.setdefault(name, []).extend(events)
