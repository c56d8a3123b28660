"""UpdateFeature's batch path. Each event's values last until its key's next event, unless they are deleted first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...expressions.sql import Sql
from ...model.batch import NO_FIELDS, Batch
from ...model.columns import cast, from_python, objects, to_python
from ...model.keys import encode, group
from ...service.node import Node
from ...service.traits import Outcome
from ..orphan_detector import marks_orphan
from .deletions import NOT_DUE, Schedule, first_matches, horizon
from .output_fields import OutputFields

ADDED = Outcome("note", "row added")
UPDATED = Outcome("note", "row updated")
DELETED = Outcome("note", "row deleted")
NO_KEY = Outcome("note", "no key")


class Deleting(NamedTuple):
    """What the batch path needs to know of how an UpdateFeature deletes rows."""

    condition: Sql | None
    trend: int | None  # How the condition changes as time passes: see `expressions.trend`.
    step: int  # Between the moments at which a row can be deleted.
    first_check: Callable[[np.ndarray], np.ndarray]
    schedule: Schedule


def stand_alone(node: Node, deleting: Deleting, batch: Batch, fields: OutputFields) -> bool:
    """Whether each event alone says what becomes of its row, whatever the row held before."""
    if fields.marker is not None and any(map(marks_orphan, to_python(pd.unique(batch[fields.marker])))):
        return False
    return deleting.trend is not None and set(_tested(node, deleting)) <= set(fields.types)


def write_all(node: Node, deleting: Deleting, batch: Batch, fields: OutputFields, until: int) -> None:
    """Write a batch to the node's table, and delete the rows that fall due by `until`."""
    table, size = node.state, len(node.state)
    codes, spellings = encode(batch[fields.key])
    merged, keys = encode(objects(list(map(fields.key_of, spellings))))
    codes = np.append(merged, -1)[codes]
    by_key = group(codes, len(keys))
    rows, starts, lasts = by_key.rows, by_key.starts, by_key.starts + by_key.sizes - 1

    # From here on, arrays are key by key.
    clock = batch.clock[rows]
    lasts_until = np.roll(clock, -1)
    lasts_until[lasts] = horizon(until)
    due = _deletions(deleting, _as_rows(node, deleting, batch, fields).take(rows), lasts_until)
    lasts_until[lasts] = until
    deleted = due <= lasts_until
    at_once = due == clock

    heard = dict(zip(keys, clock[starts].tolist(), strict=True))
    lapsed = [
        (key, at) for key, at in deleting.schedule.take(until) if at <= heard.get(key, at) and key in table
    ]
    for key, _ in lapsed:
        table.delete(key)
    added = np.roll(deleted, 1)
    added[starts] = [key not in table for key in keys]
    for code in np.unique(codes[rows[deleted]]).tolist():
        table.delete(keys[code])
    # A row's place in the table is where it was last added.
    last_added = np.maximum.accumulate(np.where(added, np.arange(len(rows)), 0))
    left = lasts[~deleted[lasts]]
    left = left[np.argsort(rows[last_added[left]])]
    for code, event in zip(codes[rows[left]].tolist(), batch.take(rows[left]).events(), strict=True):
        table.write(keys[code], fields.row(event))
    if deleting.condition:
        for key, at in zip(keys, np.where(deleted, NOT_DUE, due)[lasts].tolist(), strict=True):
            deleting.schedule.set(key, at)

    later = np.sort(np.r_[np.array([at for _, at in lapsed], np.int64), due[deleted & ~at_once]])
    node.count_rows(NO_KEY, batch, codes < 0)
    for outcome, chosen in ((ADDED, added), (UPDATED, ~added), (DELETED, at_once)):
        node.count_rows(outcome, batch, rows[chosen])
    node.count_rows(DELETED, Batch.timed(NO_FIELDS, {}, later, node.timer_cause))
    if deleting.condition:
        growth = np.zeros(len(batch), np.int64)
        growth[rows] = added.astype(np.int8) - at_once
        node.note_size(size + (growth.cumsum() - np.searchsorted(later, batch.clock, "right")).max())


def _tested(node: Node, deleting: Deleting) -> list[str]:
    """The table's fields that decide whether a row is deleted."""
    return list(deleting.condition.fields_of(node.state.definition.value)) if deleting.condition else []


def _as_rows(node: Node, deleting: Deleting, batch: Batch, fields: OutputFields) -> Batch:
    """The events as the table would hold them, with only the fields that are tested."""
    definition, tested, columns = node.state.definition.value, _tested(node, deleting), {}
    for field, target in fields.targets.items():
        if target in tested:
            kind, convert = definition.fields[target], fields.conversions.get(target)
            column = batch[field]
            columns[target] = (
                from_python(list(map(convert, to_python(column))), kind) if convert else cast(column, kind)
            )
    narrowed = definition.replaced(fields={name: definition.fields[name] for name in columns})
    return Batch.of(narrowed, columns, batch.clock, batch.cause)


def _deletions(deleting: Deleting, rows: Batch, lasts_until: np.ndarray) -> np.ndarray:
    """When each row is deleted, if that is by `lasts_until`."""
    due, condition = np.full(len(rows), NOT_DUE), deleting.condition
    if condition is None or not len(rows):
        return due

    def matches(some: Batch, clock: np.ndarray) -> np.ndarray:
        return condition.test_batch(replace(some, clock=clock))[0]

    first = deleting.first_check(rows.clock)
    already = matches(rows, first)
    due[already] = first[already]
    if deleting.trend == 1:
        last = lasts_until - (lasts_until - first) % deleting.step
        ageing = np.flatnonzero(~already & (last > first) & matches(rows, last))
        some = rows.take(ageing)
        due[ageing] = first_matches(
            lambda clock: matches(some, clock), first[ageing], last[ageing], deleting.step
        )
    return due
