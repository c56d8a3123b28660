"""The Field Enricher's cache."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

from ...io.arcgis.lookup import Record
from ...model.state import OrderedTable, Store


class Cached(NamedTuple):
    fetched: int
    record: Record


class RecordCache(Store):
    """Records by key, each kept for `refresh` after it was fetched, and at most `capacity` of them."""

    def __init__(self, refresh: int, capacity: int | None, least_recent: bool) -> None:
        self.refresh, self.capacity = refresh, capacity
        self.records: OrderedTable[str, Cached] = OrderedTable()  # In the order fetched, so also of expiry.
        self.used: OrderedTable[str, None] | None = OrderedTable() if least_recent else None

    def __len__(self) -> int:
        return len(self.records)

    def use(self, key: str) -> Cached | None:
        cached = self.records.get(key)
        if cached is not None and self.used is not None:
            self.used[key] = None
        return cached

    def add(self, key: str, record: Record, now: int) -> str | None:
        """Keep a record, and give the key of the one that had to go for it."""
        if self.capacity == 0:
            return None
        evicted = None
        if len(self.records) == self.capacity:
            evicted = self._remove((self.records if self.used is None else self.used).oldest()[0])
        self.records[key] = Cached(now, record)
        if self.used is not None:
            self.used[key] = None
        return evicted

    def next_expiry(self) -> int | None:
        return self.records.oldest()[1].fetched + self.refresh if len(self.records) else None

    def expire(self, now: int) -> Iterator[tuple[str, int]]:
        """Remove the records whose time is up, and give each one's key and moment."""
        while (due := self.next_expiry()) is not None and due <= now:
            yield self._remove(self.records.oldest()[0]), due

    def in_order_of_eviction(self) -> list[tuple[str, Cached]]:
        order = self.records if self.used is None else self.used
        return [(key, self.records.get(key)) for key, _ in order.items()]

    def replace(self, records: Mapping[str, Cached], by_use: Sequence[str]) -> None:
        """Hold these in place of all others. `records` is in the order fetched."""
        for key, _ in list(self.records.items()):
            self._remove(key)
        self.records.update(list(records), records.values())
        if self.used is not None:
            self.used.update(by_use, [None] * len(by_use))

    @contextmanager
    def draft(self) -> Iterator[Self]:
        """A copy to work on, which then takes this cache's place: one step to undo, however many changes."""
        draft = self.copy()
        draft.attach(deque(maxlen=0))  # type: ignore[arg-type]
        yield draft
        self.on_undo(vars(self).update, vars(self).copy())
        self.records, self.used = draft.records, draft.used
        self.attach(self._log)

    def _remove(self, key: str) -> str:
        self.records.pop(key)
        if self.used is not None:
            self.used.pop(key)
        return key
