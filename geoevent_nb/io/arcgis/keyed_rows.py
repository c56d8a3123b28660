"""Keeping one row for each key in a layer, though answers get lost and a server may commit after we gave up."""

from __future__ import annotations

import datetime as dt
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

from shapely import Geometry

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


class _LostUpdate(NamedTuple):
    """An update that got no answer, and may yet be committed over a newer one."""

    key: str
    values: Row
    sent: float


class KeyedRows:
    """Writes to a layer by key. Rows are found just before, so the same edits can be sent twice."""

    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._unanswered: dict[str, float] = {}  # When each add that may yet be committed was sent.
        self._lost_updates: list[_LostUpdate] = []
        self._awaited: set[str] = set()  # Those of them that have not been seen, or added again, since.
        self._next_look = 0.0

    def write(self, key_field: str, edits: Mapping[str, KeyEdit], whole_row: WholeRow) -> None:
        layer, ids = self._layer, self._ids_once_settled(key_field, edits)
        schema = layer.schema()
        adds, updates, deletes = {}, {}, []
        for key, (deleted, values) in edits.items():
            # Twins that the layer had before are not ours to remove.
            own = ids.get(key, [])[: None if key in self._unanswered else 1]
            deletes += own if deleted else own[1:]
            if values is not None and own and not deleted:
                latest = whole_row(key) or values if own[1:] else values
                updates[key] = latest | {str(schema.object_id): own[0]}
            elif values is not None:
                adds[key] = values
        checked = layer.checked(list(adds.values()), list(updates.values()), deletes)
        try:
            if any(checked):
                layer.edit(checked, keep_global_ids=key_field == schema.global_id)
        except LayerError as error:
            if error.may_be_applied:
                now = time.monotonic()
                self._unanswered |= dict.fromkeys(adds, now)
                self._lost_updates += [_LostUpdate(key, values, now) for key, values in updates.items()]
                self._awaited.update(adds)
            error.may_be_one_row = error.code == _SERVER_FAULT and layer.takes_edits()
            raise

    def undo_late_edits(self, key_field: str, whole_row: WholeRow) -> None:
        """Look, less and less often, for an unanswered edit that was committed after its second try."""
        now = time.monotonic()
        if not (self._unanswered or self._lost_updates) or now < self._next_look:
            return
        self._unanswered = {key: at for key, at in self._unanswered.items() if now < at + _WATCH}
        self._lost_updates = [each for each in self._lost_updates if now < each.sent + _WATCH]
        latest = max([*self._unanswered.values(), *(each.sent for each in self._lost_updates)], default=now)
        self._next_look = now + max(_LOOK_EVERY, (now - latest) / 10)
        if late := self._overwritten(key_field, whole_row) | self._added_late(key_field, whole_row):
            self.write(key_field, late, whole_row)

    def _added_late(self, key_field: str, whole_row: WholeRow) -> dict[str, KeyEdit]:
        ids = self._ids(key_field, self._unanswered.keys() - self._awaited)
        rows = {key: whole_row(key) for key in ids}
        return {
            key: KeyEdit(row is None, row) for key, row in rows.items() if row is None or len(ids[key]) > 1
        }

    def _overwritten(self, key_field: str, whole_row: WholeRow) -> dict[str, KeyEdit]:
        """The newer values of each row that has gone back to those of a lost update."""
        schema, lost = self._layer.schema(), self._lost_updates
        fields = [name for name in schema.fields if any(name in each.values for each in lost)]
        found = self._layer.find(key_field, list({each.key for each in lost}), fields).rows
        stored = {row[str(schema.object_id)]: row for row in found}
        newer: dict[str, Row] = {}
        for key, values, _ in lost:
            row, latest = stored.get(values[str(schema.object_id)], {}), whole_row(key) or {}
            for name in values.keys() & row.keys() & latest.keys():
                if _has_gone_back(row[name], values[name], latest[name]):
                    newer.setdefault(key, {})[name] = latest[name]
        return {key: KeyEdit(False, values) for key, values in newer.items()}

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


def _has_gone_back(stored: Any, lost: Any, latest: Any) -> bool:
    """Whether a stored value is the lost one, and not the latest. A layer rounds numbers, dates and coordinates."""
    if stored is None or lost is None:
        return stored is lost and latest is not None
    if not isinstance(stored, Geometry | dt.datetime | float):
        return bool(stored == lost != latest)
    if latest is None:
        return True
    if isinstance(stored, Geometry):
        return bool(stored.hausdorff_distance(lost) < stored.hausdorff_distance(latest))
    return bool(abs(stored - lost) < abs(stored - latest))


def real_time() -> int:
    """The moment, as a clock value, by which a real layer's rows are as old as they are."""
    return time.time_ns()
