"""Keeping one row for each key in a layer, though answers get lost and a server may commit after we gave up."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeAlias

from .layer import Layer, LayerError, Row, wait_out

_LEAST_PATIENCE = 5.0  # Seconds that an unanswered add gets to appear, before it is sent again.
_LOOK_EVERY = 0.25
_WATCH = 600.0  # Seconds that it is then watched for. An ArcGIS service gives a request as long by default.
_SERVER_FAULT = 500

WholeRow: TypeAlias = Callable[[str], Row | None]  # All that a key's row should hold, if it should have one.


class KeyEdit(NamedTuple):
    """All that one call did to a key."""

    deleted: bool  # The row that the layer had is gone.
    values: Row | None  # Written after that.


class KeyedRows:
    """Writes to a layer by key. Rows are found just before, so the same edits can be sent twice."""

    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._unanswered: dict[
            str, float
        ] = {}  # The keys whose add may yet be committed, each with its time.
        self._awaited: set[str] = set()  # Those of them that have not been seen, or added again, since.
        self._next_look = 0.0

    def write(self, key_field: str, edits: Mapping[str, KeyEdit], whole_row: WholeRow) -> None:
        layer, ids = self._layer, self._ids_once_settled(key_field, edits)
        schema = layer.schema()
        adds, updates, deletes = {}, [], []
        for key, (deleted, values) in edits.items():
            # Twins that the layer had before are not ours to remove.
            own = ids.get(key, [])[: None if key in self._unanswered else 1]
            deletes += own if deleted else own[1:]
            if values is not None and own and not deleted:
                latest = whole_row(key) or values if own[1:] else values
                updates.append(latest | {str(schema.object_id): own[0]})
            elif values is not None:
                adds[key] = values
        checked = layer.checked(list(adds.values()), updates, deletes)
        try:
            if any(checked):
                layer.edit(checked, keep_global_ids=key_field == schema.global_id)
        except LayerError as error:
            if error.may_be_applied:
                self._unanswered |= dict.fromkeys(adds, time.monotonic())
                self._awaited.update(adds)
            error.may_be_one_row = error.code == _SERVER_FAULT and layer.takes_edits()
            raise

    def remove_late_rows(self, key_field: str, whole_row: WholeRow) -> None:
        """Look, less and less often, for an unanswered add that was committed after its second try."""
        now = time.monotonic()
        if not self._unanswered or now < self._next_look:
            return
        self._unanswered = {key: at for key, at in self._unanswered.items() if now < at + _WATCH}
        self._next_look = now + max(_LOOK_EVERY, (now - max(self._unanswered.values(), default=now)) / 10)
        ids = self._ids(key_field, self._unanswered.keys() - self._awaited)
        rows = {key: whole_row(key) for key in ids}
        late = {
            key: KeyEdit(row is None, row) for key, row in rows.items() if row is None or len(ids[key]) > 1
        }
        if late:
            self.write(key_field, late, whole_row)

    def _ids_once_settled(self, key_field: str, keys: Collection[str]) -> dict[str, list[int]]:
        """`_ids`, after any unanswered add of these keys has appeared or has had its time."""
        patience = max(self._layer.timeout, _LEAST_PATIENCE)
        while True:
            ids = self._ids(key_field, keys)
            now = time.monotonic()
            missing = self._awaited.intersection(keys) - ids.keys()
            if not any(now < self._unanswered.get(key, -patience) + patience for key in missing):
                self._awaited.difference_update(keys)
                return ids
            error = LayerError(
                f"The layer {self._layer.url} may still be at work on an edit that it did not answer."
            )
            error.may_pass, error.retry_after = True, _LOOK_EVERY
            wait_out(error)

    def _ids(self, key_field: str, keys: Collection[str]) -> dict[str, list[int]]:
        """The object ids of each key that has a row, lowest first."""
        schema, ids = self._layer.schema(), dict[str, list[int]]()
        for row in self._layer.find(key_field, list(keys), []).rows:
            ids.setdefault(str(schema.key(key_field, row[key_field])), []).append(
                row.get(str(schema.object_id), 0)
            )
        return ids


def real_time() -> int:
    """The moment, as a clock value, by which a real layer's rows are as old as they are."""
    return time.time_ns()
