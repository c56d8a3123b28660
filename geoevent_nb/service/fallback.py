"""Batches through a node's per-event rule, for where it has no batch path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..model.batch import Batch, interleave, places
from ..model.definition import Definition
from ..model.event import Event

if TYPE_CHECKING:
    from .node import Node

_TIMER = -1


def one_at_a_time(node: Node, batches: Sequence[Batch], until: int) -> list[Batch]:
    observer, traits = node.context.observer, node.traits
    causes = np.concatenate([batch.cause for batch in batches]) if batches else np.empty(0, np.int64)
    # For each definition and port: the events, the rows that they came from, and their turns.
    made: dict[tuple[Definition, str | None, bool], tuple[list[Event], list[int], list[int]]] = {}
    turn = 0

    def keep(sent: Sequence[Event], row: int) -> None:
        nonlocal turn
        for event in sent:
            events, rows, turns = made.setdefault((event.definition, node.port, row == _TIMER), ([], [], []))
            events.append(event)
            rows.append(row)
            turns.append(turn)
            turn += 1
        if traits.stateful:
            node.note_size(node.size())

    def catch_up(clock: int) -> None:
        while traits.timed and (due := node.next_due()) is not None and due <= clock:
            if observer is not None:
                observer.reached(due, node.timer_cause)
            keep(list(node.fall_due(due)), _TIMER)

    for row, event in interleave(batches):
        catch_up(event.clock)
        if observer is not None:
            observer.reached(event.clock, int(causes[row]))
        keep(list(node.handle(event)), row)
    catch_up(until)

    results = []
    for (definition, port, by_timer), (events, rows, turns) in made.items():
        batch = Batch.from_events(events, definition, np.full(len(events), node.timer_cause))
        if not by_timer:
            place = places(batches, definition).take(np.array(rows))
            batch = replace(batch, cause=place.cause, path=place.path)
        results.append(batch.numbered(np.array(turns)).through(port))
    return results
