"""What a layer answers for a key, and when that answer is kept instead of asked for again."""

from __future__ import annotations

import copy
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...model.clock import NEVER
from ...model.errors import InputError, warn
from ...model.fields import GEOMETRY, FieldType
from ...model.keys import key_of
from .layer import Layer, Row

Record: TypeAlias = tuple[Any, ...]  # The values of the wanted fields, in order.


class RecordHistory(NamedTuple):
    """A key's record over time. Each holds from its moment on, and the first moment is NEVER."""

    since: tuple[int, ...] = (NEVER,)
    records: tuple[Record | None, ...] = (None,)

    def at(self, clock: int) -> Record | None:
        return self.records[bisect_right(self.since, clock) - 1]

    def changes(self, first: int, last: int) -> bool:
        return self.since[-1] > first and bisect_right(self.since, first) != bisect_right(self.since, last)

    def then(self, since: int, record: Record | None) -> RecordHistory:
        return RecordHistory((*self.since, since), (*self.records, record))


class Lookup:
    """Finds records in a layer by one field. It asks a real layer afresh each time."""

    def __init__(self, layer: Layer, field: str, wanted: Sequence[str]) -> None:
        self.layer, self.field, self.wanted = layer, field, wanted
        self._known: dict[str, RecordHistory] = {}
        self._edition: object | None = None
        self._warned = False
        if self.sees_changes:
            self.types  # noqa: B018  A misspelled field is reported at once, where that needs no server.

    @cached_property
    def types(self) -> dict[str, FieldType]:
        """The wanted fields, under the layer's names for them."""
        schema = self.layer.schema()
        if schema.fields[schema.resolve(self.field)] == GEOMETRY:
            raise InputError("A join is on an attribute, not a geometry. To join by place, use a GeoTagger.")
        return {name: schema.fields[name] for name in map(schema.resolve, self.wanted)}

    @property
    def types_so_far(self) -> dict[str, FieldType]:
        """`types`, or none if that would take a request."""
        return vars(self).get("types", {})

    @property
    def sees_changes(self) -> bool:
        """Whether a cached record can be checked against the layer for free, as with the embedded table."""
        return self.layer.edition() is not None

    def ask(self, keys: Sequence[str], first: int, last: int) -> tuple[Mapping[str, RecordHistory], int]:
        """Each key's history, for events with clocks from `first` to `last`, and the requests made."""
        edition = self.layer.edition()
        if edition is None:
            return self._fetch(keys)
        if edition is not self._edition:
            self._known, self._edition = {}, edition
        if unknown := [key for key in keys if key not in self._known]:
            found = self._fetch(unknown)[0]
            # Only keys of the table are remembered, so that memory is bounded by the table.
            self._known |= {key: history for key, history in found.items() if history is not _NOTHING}
        return {key: self._known.get(key, _NOTHING) for key in keys}, 1

    def for_replay(self) -> Lookup:
        """A lookup whose answers never change, so that going back shows the same values."""
        kind = Lookup if self.sees_changes else KeptLookup
        return kind(self.layer.snapshot(), self.field, self.wanted)

    def _fetch(self, keys: Sequence[str]) -> tuple[dict[str, RecordHistory], int]:
        valid_from = self.layer.valid_from
        wanted = [*self.types, valid_from] if valid_from else list(self.types)
        rows, requests = self.layer.find(self.field, keys, wanted)
        versions: dict[str, dict[int, Record]] = {}
        for row in rows:
            key = str(key_of(row[self.field]))
            since = _moment(row[valid_from]) if valid_from else NEVER
            if since in versions.setdefault(key, {}):
                self._warn_of_twins(row)
            else:
                versions[key][since] = tuple(_comparable(row[name]) for name in self.types)
        histories = dict.fromkeys(keys, _NOTHING)
        for key, records in versions.items():
            moments = sorted({NEVER, *records})
            histories[key] = RecordHistory(tuple(moments), tuple(map(records.get, moments)))
        return histories, requests

    def _warn_of_twins(self, row: Row) -> None:
        if not self._warned:
            warn(
                f"Several rows of the layer have {self.field} = {row[self.field]!r}. For this key, and any "
                "other that repeats, the row with the lowest object id is used. Make the join field unique."
            )
            self._warned = True

    def __deepcopy__(self, memo: dict[int, Any]) -> Lookup:
        layer = copy.deepcopy(self.layer, memo)
        return self if layer is self.layer else Lookup(layer, self.field, self.wanted)


class KeptLookup(Lookup):
    """Asks a real layer for each key once, or not at all if a recording holds its answers."""

    _recorded = False

    @classmethod
    def from_recording(
        cls, like: Lookup, types: dict[str, FieldType] | None, known: dict[str, RecordHistory]
    ) -> KeptLookup:
        lookup = cls(like.layer, like.field, like.wanted)
        lookup._known, lookup._recorded = known, True
        if types is not None:
            lookup.types = types
        return lookup

    def ask(self, keys: Sequence[str], first: int, last: int) -> tuple[Mapping[str, RecordHistory], int]:
        requests = 0
        if unknown := [key for key in keys if key not in self._known]:
            found, requests = self._fetch(unknown)
            self._known |= found
        return self._known, requests

    def for_replay(self) -> Lookup:
        return self if self._recorded else super().for_replay()


_NOTHING = RecordHistory()


def _moment(value: Any) -> int:
    """A row's start as a clock value. It may lie beyond the clock's range, as 9999-12-31 does."""
    if value is None:
        return NEVER
    micro = int(value.asm8.astype("M8[us]").astype("int64"))
    return max(NEVER, micro * 1000 + value.nanosecond)


def _comparable(value: Any) -> Any:
    """Parquet's lists come as arrays, whose `==` gives no plain answer."""
    return value.tolist() if isinstance(value, np.ndarray) else value
