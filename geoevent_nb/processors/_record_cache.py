"""The Field Enricher's cache, and a whole batch of lookups through it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..io.lookup import History, Record
from ..model.clock import NEVER
from ..model.state import OrderedTable, Store
from ._intervals import track_intervals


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

    def _remove(self, key: str) -> str:
        self.records.pop(key)
        if self.used is not None:
            self.used.pop(key)
        return key


class Rows(NamedTuple):
    """A batch's join keys: row i has `keys[codes[i]]`, or none where its code is -1."""

    codes: np.ndarray
    keys: list[str]
    clock: np.ndarray

    def lasts(self) -> np.ndarray:
        """Each key's last row."""
        return _last_of_each(self.codes, np.arange(len(self.codes)), len(self.keys))


class Looked(NamedTuple):
    """What became of each row. Row i got `records[picks[i]]`, or none where that is -1."""

    records: Sequence[Record | None]
    picks: np.ndarray
    missed: np.ndarray  # These four are masks.
    unmatched: np.ndarray
    stale: np.ndarray
    evicting: np.ndarray
    expiries: np.ndarray  # The moments at which records expired.
    peak: int


def may_miss(cache: RecordCache, rows: Rows) -> list[str]:
    """The keys to fetch before a batch. It is empty only if every row will hit."""
    fetched = _fetch_times(cache, rows.keys)
    uncached = fetched == NEVER
    if cache.capacity is not None and len(cache) + np.count_nonzero(uncached) > cache.capacity:
        return rows.keys
    doubtful = fetched + cache.refresh <= rows.clock[-1]
    if (doubtful & ~uncached).any():
        doubtful = fetched + cache.refresh <= rows.clock[rows.lasts()]
    return [rows.keys[code] for code in np.flatnonzero(doubtful | uncached).tolist()]


def look_up(cache: RecordCache, rows: Rows, histories: Mapping[str, History], checked: bool) -> Looked:
    """Take every row through the cache. With `checked`, `histories` has every key, to tell stale hits."""
    records = _steady_records(cache, rows, histories)
    looked = None if records is None else _all_at_once(cache, rows, records)
    return looked or _row_by_row(cache, rows, histories, checked)


def _steady_records(
    cache: RecordCache, rows: Rows, histories: Mapping[str, History]
) -> list[Record | None] | None:
    """Each key's record, if that is the same for all its rows whether they hit or miss."""
    first, last = int(rows.clock[0]), int(rows.clock[-1])
    records = []
    for key, cached in zip(rows.keys, cache.records.get_many(rows.keys), strict=True):
        history = histories.get(key)
        record = cached.record if history is None else history.at(first)
        if (history and history.changes(first, last)) or (cached and cached.record != record):
            return None
        records.append(record)
    return records


def _all_at_once(cache: RecordCache, rows: Rows, records: Sequence[Record | None]) -> Looked | None:
    """Until the cache is full keys do not affect each other, and a key's fetches are a throttle's passes."""
    codes, keys, clock = rows
    last, nothing = int(clock[-1]), np.zeros(len(codes), bool)
    absent = np.array([*(record is None for record in records), False])
    unmatched = absent[codes] if absent.any() else nothing
    if cache.capacity == 0:
        return Looked(records, codes, codes >= 0, unmatched, nothing, nothing, clock[:0], 0)

    fetched, fetches = _fetch_times(cache, keys), nothing
    if (fetched[~absent[:-1]] + cache.refresh <= last).any():
        fetches = (
            track_intervals(codes, clock, fetched, (fetched != NEVER) * 1, cache.refresh, 1)[0] & ~unmatched
        )
    fetch_rows = np.flatnonzero(fetches)
    earlier = (cached.fetched + cache.refresh for _, cached in cache.records.items())
    dues = np.r_[np.fromiter(takewhile(last.__ge__, earlier), np.int64), clock[fetch_rows] + cache.refresh]
    sizes = len(cache) + np.arange(1, len(fetch_rows) + 1) - np.searchsorted(dues, clock[fetch_rows], "right")
    peak = int(sizes.max(initial=0))
    if cache.capacity is not None and peak > cache.capacity:
        return None

    list(cache.expire(last))
    latest = _last_of_each(codes[fetch_rows], fetch_rows, len(keys))
    kept = np.sort(latest[(latest >= 0) & (clock[latest] + cache.refresh > last)])
    kept_codes = codes[kept].tolist()
    values = map(Cached, clock[kept].tolist(), (records[code] for code in kept_codes))  # type: ignore[arg-type]
    cache.records.update([keys[code] for code in kept_codes], values)
    if cache.used is not None:
        used = [keys[code] for code in np.argsort(rows.lasts()).tolist() if keys[code] in cache.records]
        cache.used.update(used, [None] * len(used))
    return Looked(records, codes, fetches | unmatched, unmatched, nothing, nothing, dues[dues <= last], peak)


def _row_by_row(cache: RecordCache, rows: Rows, histories: Mapping[str, History], checked: bool) -> Looked:
    missed, unmatched, stale, evicting = np.zeros((4, len(rows.codes)), bool)
    distinct: dict[int, tuple[int, Record | None]] = {id(None): (0, None)}
    picks, expiries, peak = [], [], 0
    due = cache.next_expiry()
    for row, (code, now) in enumerate(zip(rows.codes.tolist(), rows.clock.tolist(), strict=True)):
        if due is not None and due <= now:
            expiries += [moment for _, moment in cache.expire(now)]
            due = cache.next_expiry()
        record = None
        if code >= 0:
            key = rows.keys[code]
            if cached := cache.use(key):
                record = cached.record
                if checked and record != histories[key].at(now):
                    stale[row] = True
            else:
                record, missed[row] = histories[key].at(now), True
                if record is None:
                    unmatched[row] = True
                else:
                    evicting[row] = cache.add(key, record, now) is not None
                    peak, due = max(peak, len(cache)), due or cache.next_expiry()
        picks.append(distinct.setdefault(id(record), (len(distinct), record))[0])
    records = [record for _, record in distinct.values()]
    return Looked(
        records, np.array(picks), missed, unmatched, stale, evicting, np.array(expiries, np.int64), peak
    )


def _fetch_times(cache: RecordCache, keys: Sequence[str]) -> np.ndarray:
    return np.array([cached[0] for cached in cache.records.get_many(keys, (NEVER,))], np.int64)


def _last_of_each(codes: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each code the greatest of its `rows`, or -1."""
    lasts = np.full(count + 1, -1)  # The extra place takes code -1.
    np.maximum.at(lasts, codes, rows)
    return lasts[:-1]
