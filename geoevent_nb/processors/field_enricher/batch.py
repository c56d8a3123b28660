"""The Field Enricher's batch path: a whole batch of lookups through its cache."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from ...io.arcgis.lookup import Record, RecordHistory
from ...model.batch import NO_FIELDS, Batch, arrival_order, places
from ...model.clock import NEVER
from ...model.columns import objects
from ...model.keys import encode
from ..shared.intervals import track_intervals
from .record_cache import Cached, RecordCache


class JoinKeys(NamedTuple):
    """A batch's join keys: row i has `keys[codes[i]]`, or none where its code is -1."""

    codes: np.ndarray
    keys: list[str]
    clock: np.ndarray

    def lasts(self) -> np.ndarray:
        """Each key's last row."""
        return _last_of_each(self.codes, np.arange(len(self.codes)), len(self.keys))


class Expiries(NamedTuple):
    """The records that expired, in order: when each did, and its key."""

    clock: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, expired: Iterable[tuple[str, int]]) -> Expiries:
        pairs = list(expired)
        return cls(np.array([due for _, due in pairs], np.int64), objects([key for key, _ in pairs]))

    def until(self, now: int) -> Expiries:
        is_past = self.clock <= now
        return Expiries(self.clock[is_past], self.keys[is_past])


class Looked(NamedTuple):
    """What became of each row. Row i got `records[picks[i]]`, or none where that is -1."""

    records: Sequence[Record | None]
    picks: np.ndarray
    missed: np.ndarray  # These four are masks.
    unmatched: np.ndarray
    stale: np.ndarray
    evicting: np.ndarray
    expiries: Expiries
    peak: int


def rows_in_order(batches: Sequence[Batch], fields: Sequence[str]) -> tuple[JoinKeys, Batch, list[Any]]:
    """The keys of all the batches in arrival order, those rows' places, and which of them are each batch's."""
    encoded = [encode(batch[name]) for batch, name in zip(batches, fields, strict=True)]
    if len(batches) == 1:
        return JoinKeys(*encoded[0], batches[0].clock), batches[0], [slice(None)]
    code_of: dict[str, int] = {}
    codes = [
        np.array([*(code_of.setdefault(key, len(code_of)) for key in keys), -1])[own] for own, keys in encoded
    ]
    order = arrival_order(batches)
    place = places(batches, NO_FIELDS).take(order)
    shares = np.split(np.argsort(order), np.cumsum([len(batch) for batch in batches[:-1]]))
    return JoinKeys(np.concatenate(codes)[order], list(code_of), place.clock), place, shares


def may_miss(cache: RecordCache, rows: JoinKeys) -> list[str]:
    """The keys to fetch before a batch. It is empty only if every row will hit."""
    fetched = _fetch_times(cache, rows.keys)
    uncached = fetched == NEVER
    if cache.capacity is not None and len(cache) + np.count_nonzero(uncached) > cache.capacity:
        return rows.keys
    doubtful = fetched + cache.refresh <= rows.clock[-1]
    if (doubtful & ~uncached).any():
        doubtful = fetched + cache.refresh <= rows.clock[rows.lasts()]
    return [rows.keys[code] for code in np.flatnonzero(doubtful | uncached).tolist()]


def look_up(
    cache: RecordCache, rows: JoinKeys, histories: Mapping[str, RecordHistory], checked: bool
) -> Looked:
    """Take every row through the cache. With `checked`, `histories` has every key, to tell stale hits."""
    records = _steady_records(cache, rows, histories)
    if records is not None:
        return _all_at_once(cache, rows, records) or _with_evictions(cache, rows, records)
    with cache.draft() if len(cache) < len(rows.codes) else nullcontext(cache) as working:
        return _row_by_row(working, rows, histories, checked)


def _steady_records(
    cache: RecordCache, rows: JoinKeys, histories: Mapping[str, RecordHistory]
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


def _all_at_once(cache: RecordCache, rows: JoinKeys, records: Sequence[Record | None]) -> Looked | None:
    """Until the cache is full keys do not affect each other, and a key's fetches are a throttle's passes."""
    codes, keys, clock = rows
    last, nothing = int(clock[-1]), np.zeros(len(codes), bool)
    absent = np.array([*(record is None for record in records), False])
    unmatched = absent[codes] if absent.any() else nothing
    if cache.capacity == 0:
        return Looked(records, codes, codes >= 0, unmatched, nothing, nothing, Expiries.of(()), 0)

    fetched, fetches = _fetch_times(cache, keys), nothing
    if (fetched[~absent[:-1]] + cache.refresh <= last).any():
        fetches = (
            track_intervals(codes, clock, fetched, (fetched != NEVER) * 1, cache.refresh, 1)[0] & ~unmatched
        )
    fetch_rows = np.flatnonzero(fetches)
    earlier = (cached.fetched + cache.refresh for _, cached in cache.records.items())
    due_by_then = takewhile(last.__ge__, earlier)
    dues = np.r_[np.fromiter(due_by_then, np.int64), clock[fetch_rows] + cache.refresh]
    sizes = len(cache) + np.arange(1, len(fetch_rows) + 1) - np.searchsorted(dues, clock[fetch_rows], "right")
    peak = int(sizes.max(initial=0))
    if cache.capacity is not None and peak > cache.capacity:
        return None

    owners = np.r_[Expiries.of(cache.expire(last)).keys, objects(keys)[codes[fetch_rows]]]
    latest = _last_of_each(codes[fetch_rows], fetch_rows, len(keys))
    kept = np.sort(latest[(latest >= 0) & (clock[latest] + cache.refresh > last)])
    kept_codes = codes[kept].tolist()
    values = map(Cached, clock[kept].tolist(), (records[code] for code in kept_codes))
    cache.records.update([keys[code] for code in kept_codes], values)
    if cache.used is not None:
        used = [keys[code] for code in np.argsort(rows.lasts()).tolist() if keys[code] in cache.records]
        cache.used.update(used, [None] * len(used))
    expiries = Expiries(dues, owners).until(last)
    return Looked(records, codes, fetches | unmatched, unmatched, nothing, nothing, expiries, peak)


def _with_evictions(cache: RecordCache, rows: JoinKeys, records: Sequence[Record | None]) -> Looked:
    """A full cache ties each row to those before it, so this is a loop, but on whole numbers alone.

    Entries are numbered in the order fetched, which is also that of expiry: those held, then the batch's own.
    """
    codes, keys, clock = rows
    code_of, held = {key: code for code, key in enumerate(keys)}, dict(cache.records.items())
    owners = [code_of.setdefault(key, len(code_of)) for key in held]
    absent = np.array([*(record is None for record in records), False])
    unmatched = absent[codes]
    asking = np.flatnonzero((codes >= 0) & ~unmatched)
    held_since = _fetch_times(cache, list(held))
    # The first of the rows that ask at which each entry, and each fetch that a row may make, has expired.
    held_ends, ends = (
        np.searchsorted(clock[asking], since + cache.refresh) for since in (held_since, clock[asking])
    )
    entry_of = {key: entry for entry, key in enumerate(held)}
    order = OrderedDict((code_of[key], entry_of[key]) for key, _ in cache.in_order_of_eviction())
    fetches, evictions, evicted = _fetch_and_evict(
        codes[asking], ends, order, owners, held_ends.tolist(), cache.capacity or 0, cache.used is not None
    )

    fetch_rows, (missed, evicting, stale) = asking[fetches], np.zeros((3, len(codes)), bool)
    missed[fetch_rows] = evicting[asking[evictions]] = True
    since = np.r_[held_since, clock[fetch_rows]]
    dues = np.delete(since, evicted) + cache.refresh
    sizes = len(held) + np.cumsum(~evicting[fetch_rows]) - np.searchsorted(dues, clock[fetch_rows], "right")
    names, known = list(code_of), {key: cached.record for key, cached in held.items()}
    known.update((key, record) for key, record in zip(keys, records, strict=True) if record is not None)
    left = [(entry, names[code]) for code, entry in order.items() if since[entry] + cache.refresh > clock[-1]]
    cache.replace(
        {key: Cached(int(since[entry]), known[key]) for entry, key in sorted(left)}, [key for _, key in left]
    )
    peak = int(sizes.max(initial=0))
    expiries = Expiries(dues, objects(names)[np.delete(np.array(owners, np.intp), evicted)]).until(clock[-1])
    return Looked(records, codes, missed | unmatched, unmatched, stale, evicting, expiries, peak)


def _fetch_and_evict(
    codes: np.ndarray,
    ends: np.ndarray,
    order: OrderedDict[int, int],
    owners: list[int],
    entry_ends: list[int],
    capacity: int,
    least_recent: bool,
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The rows that fetch, the rows that evict, and the entries evicted. `order` is the cache, next to go first."""
    fetches, evictions = np.zeros((2, len(codes)), bool)
    fetching, evicting, evicted = fetches.data, evictions.data, []
    oldest = check_at = 0
    for row, code, end in zip(count(), codes.data, ends.data):
        if row >= check_at:
            while oldest < len(owners) and entry_ends[oldest] <= row:
                if order.get(owners[oldest]) == oldest:
                    del order[owners[oldest]]
                oldest += 1
            check_at = entry_ends[oldest] if oldest < len(owners) else end
        if code not in order:
            if len(order) == capacity:
                evicting[row] = True
                evicted.append(order.popitem(False)[1])
            order[code] = len(owners)
            owners.append(code)
            entry_ends.append(end)
            fetching[row] = True
        elif least_recent:
            order.move_to_end(code)
    return fetches, evictions, evicted


def _row_by_row(
    cache: RecordCache, rows: JoinKeys, histories: Mapping[str, RecordHistory], checked: bool
) -> Looked:
    missed, unmatched, stale, evicting = np.zeros((4, len(rows.codes)), bool)
    distinct: dict[int, tuple[int, Record | None]] = {id(None): (0, None)}
    picks, expiries, peak = [], list[tuple[str, int]](), 0
    due = cache.next_expiry()
    for row, (code, now) in enumerate(zip(rows.codes.tolist(), rows.clock.tolist(), strict=True)):
        if due is not None and due <= now:
            expiries += cache.expire(now)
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
    return Looked(records, np.array(picks), missed, unmatched, stale, evicting, Expiries.of(expiries), peak)


def _fetch_times(cache: RecordCache, keys: Sequence[str]) -> np.ndarray:
    return np.array([cached[0] for cached in cache.records.get_many(keys, (NEVER,))], np.int64)


def _last_of_each(codes: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """For each code the greatest of its `rows`, or -1."""
    lasts = np.full(count + 1, -1)  # The extra place takes code -1.
    np.maximum.at(lasts, codes, rows)
    return lasts[:-1]
