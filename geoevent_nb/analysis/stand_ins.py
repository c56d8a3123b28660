"""Nodes that only experiments use. Each knows from an earlier trial what should happen at each position."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..model.batch import Batch
from ..model.definition import Definition
from ..model.state import Cell
from ..runners.rows import Rows
from ..service.built_in import BuiltIn
from ..service.node import Node
from ..service.traits import Traits
from .wiring import tag_field


class Gate(BuiltIn):
    """Pass the events at some positions, and all that timers made."""

    traits = Traits(reads=(), writes=(), hides=True)

    def __init__(self, is_open: np.ndarray, *, name: str | None = None) -> None:
        self._is_open = is_open

    def handle_batch(self, batch: Batch) -> Batch:
        return batch.take(self._is_open[batch.cause.clip(min=0)] | (batch.cause < 0))


class Alike(BuiltIn):
    """Give every event the same values in some fields: those of the first of some rows. Tagged fields keep theirs."""

    traits = Traits(reads=(), writes=())

    def __init__(self, rows: Rows, fields: Collection[str], *, name: str | None = None) -> None:
        self._first = {batch.definition.name: batch for batch in reversed(rows.batches) if len(batch)}
        self._fields = fields

    def handle_batch(self, batch: Batch) -> Batch:
        definition, first = batch.definition, self._first.get(batch.definition.name, batch)
        fields = (definition.fields.keys() & self._fields) - set(definition.tags.values())
        rows = np.zeros(len(batch), np.intp)
        return batch.derive(definition, {field: first.values(field, rows) for field in fields})


class _InPlaceOf(BuiltIn):
    """It has another node's definitions, and takes its results from a record of what that node sent."""

    def _stand_for(self, node: Node) -> None:
        self._node, self.output_name = node.copy(), node.output_name
        self.traits = replace(node.traits, queries=(), conditions=(), stateful=False)

    def name_after(self, name: str) -> str | None:
        return self._node.name_after(name)

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        return self._node.output_definitions(definitions, guess=guess)

    def prepare(self, definition: Definition) -> Definition:
        return self._node.output_definitions([definition], guess=False)[0]


class Repeated(_InPlaceOf):
    """A node that gets just what it got in an earlier trial, and so sends what it sent then."""

    def __init__(self, node: Node, sent: Sequence[Batch], *, name: str | None = None) -> None:
        self._stand_for(node)
        self._batches, self.traits = sent, replace(self.traits, timed=False)

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        return list(self._batches)


class Informed(_InPlaceOf):
    """A tagger, filter or choice that gives each event the answer that it had in a trial where it saw more."""

    def __init__(self, node: Node, answers: Sequence[Batch], *, name: str | None = None) -> None:
        self._stand_for(node)
        self._answers = answers

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        return [self._answered(batch, answers) for batch in batches for answers in self._answers]

    def _answered(self, batch: Batch, answers: Batch) -> Batch:
        at = answers.cause.searchsorted(batch.cause).clip(max=len(answers) - 1)
        is_known = answers.cause[at] == batch.cause
        output, tags = self.plan(batch.definition), {}
        if field := tag_field(self._node):
            tags[output.resolve(field)] = answers.values(answers.definition.resolve(field), at[is_known])
        return batch.take(is_known).derive(output, tags).through(answers.port)


class Recorded(_InPlaceOf):
    """A detector that sends the records of another trial as the clock reaches them, whatever it receives."""

    def __init__(self, node: Node, record: Rows, *, name: str | None = None) -> None:
        self._stand_for(node)
        self._record, self.traits = record, replace(self.traits, timed=True)

    def start(self) -> None:
        self._sent = Cell(0)

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        record, due = self._record, int(self._record.clock.searchsorted(until, "right"))
        rows = np.arange(self._sent.value, due)
        self._sent.set(due)
        causes = np.where(np.isin(rows, record.timers), self.timer_cause, record.positions[rows])
        return [
            replace(batch, cause=causes[places], path=(rows[places],)) for places, batch in record.take(rows)
        ]
