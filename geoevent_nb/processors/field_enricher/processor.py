"""FieldEnricher: join each event to a row of a feature layer, through a cache."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ...io.arcgis.layer import Layer, frame_of
from ...io.arcgis.lookup import Lookup, Record, RecordHistory
from ...io.feature_table import as_layer
from ...io.recorded.answers import RecordingLookup, recorded_lookup
from ...model.batch import Batch
from ...model.clock import SECOND, Duration, duration, show_duration, show_moment, timestamps
from ...model.columns import from_python
from ...model.definition import Definition
from ...model.event import Event
from ...model.fields import GEOMETRY, STRING
from ...model.keys import key_of
from ...model.options import one_of, text, whole_number
from ...model.state import Cell
from ...service.built_in import BuiltIn
from ...service.form import AS_GIVEN, MINUTES, NUMBER, Form, LookupTable, Parameter, Server, Sheet
from ...service.traits import Memory, Outcome, values_in_words
from ..shared.enrichment import ENRICHMENT, NO_KEY, NO_MATCH, Enrichment, EnrichmentPlan
from .batch import NO_FIELDS, Expiries, look_up, may_miss, rows_in_order
from .record_cache import Cached, RecordCache

HIT = Outcome("note", "cache hit")
MISS = Outcome("note", "cache miss")
STALE = Outcome("note", "stale value")  # A hit on a record that the table has changed since.
EXPIRED = Outcome("note", "record expired")
EVICTED = Outcome("evicted", "cache full")


def _with_layer(found: dict[str, Any], server: Server) -> dict[str, Any]:
    service = found.pop("service")
    return found | {"layer": server.layer(f"{service}/{found['layer']}", service)}


@dataclass(frozen=True)
class Stats:
    """What a `FieldEnricher`'s cache has done, from its `stats`.

    Attributes
    ----------
    hits : int
        Events that used a cached record.
    misses : int
        Events for which the server would query the layer.
    evictions : int
        Records that a full cache gave up.
    stale : int
        Hits on a record that the table has changed since. A real layer's changes cannot be seen.
    requests : int
        Queries really sent, each for up to 1,000 keys. Only this count depends on how the events are batched.
    """

    hits: int
    misses: int
    evictions: int
    stale: int
    requests: int = field(compare=False)  # It alone depends on how the events were batched.


class FieldEnricher(BuiltIn):
    """Copy fields into each event from the matching row of a feature layer, through a cache.

    Parameters
    ----------
    layer : FeatureLayer, FeatureTable, DataFrame, URL or path
        *Connection*, *Folder*, *Service* and *Layer*.
    layer_field : str
        *Feature Layer Join Field*.
    event_field : str
        *GeoEvent Join Field*: a field or a tag.
    fields : list of str, or str
        *Enrichment Fields*, as a list or separated by commas. `geometry` is the row's shape.
    target : {"new", "existing"}
        *Target Fields*: add fields with the layer's types, or overwrite those of the same name and type.
    tags : dict or str, optional
        *Field Tags*: `{tag: field}`, or tags separated by commas in the order of `fields`, so that
        `",TRACK_ID"` tags the second. They are for new fields only.
    definition : str, optional
        *New GeoEvent Definition Name*.
    cache_refresh : str or timedelta, default "1min"
        *Cache Refresh Time Interval*: a fetched record is reused for this long. It needs a unit.
    max_records : int or None, default 1000
        *Maximum Number of Feature Records*. 0 caches nothing, and None has no bound.
    evict : {"oldest", "least_recent"}
        Which record a full cache gives up: the one fetched first, or the one unused for longest.
    name : str, optional
        The node's name.

    Notes
    -----
    - An event that matches no row passes with nulls in new fields, or else unchanged, and the next one asks again.
      With a null key it passes in the same way, and nothing is asked.
    - If several rows match, the lowest object id wins, with a warning.
    - `42`, `42.0` and `"42"` are one key. `"042"` is another, and letter case counts.
    - A `geometry` that goes to events with none is tagged GEOMETRY, and is in the layer's CRS. An existing field
      keeps its own CRS.
    - If the layer fails, the call raises and no node's state moves. Send the same batch again.

    Examples
    --------
    The record is exactly a minute old at the third event, and is fetched again.

    >>> import geoevent_nb as ge, pandas as pd
    >>> drivers = pd.DataFrame({"truck": [7], "driver": ["Ada"]})
    >>> enricher = ge.FieldEnricher(drivers, "truck", "id", "driver")
    >>> truck = pd.DataFrame({"id": 7, "time": pd.date_range("2024-05-01", periods=3, freq="30s")})
    >>> enricher.process_batch(truck)["driver"].tolist()
    ['Ada', 'Ada', 'Ada']
    >>> enricher.stats.hits, enricher.stats.misses
    (1, 2)
    """

    def __init__(
        self,
        layer: Layer | pd.DataFrame | str | os.PathLike[str],
        layer_field: str,
        event_field: str,
        fields: Sequence[str] | str,
        *,
        target: Literal["new", "existing"] = "new",
        tags: Mapping[str, str] | str | None = None,
        definition: str | None = None,
        cache_refresh: Duration = "1min",
        max_records: int | None = 1000,
        evict: Literal["oldest", "least_recent"] = "oldest",
        name: str | None = None,
    ) -> None:
        self._enrichment = Enrichment(event_field, fields, target, tags, definition)
        self._lookup = Lookup(as_layer(layer), text(layer_field, "layer_field"), self._enrichment.fields)
        self._refresh = duration(cache_refresh, "cache_refresh", bare_number=False, zero=True)
        self._capacity = None if max_records is None else whole_number(max_records, "max_records", least=0)
        self._least_recent = one_of(evict, ("oldest", "least_recent"), "evict") == "least_recent"
        self.output_name = definition
        self.traits = replace(
            self._enrichment.traits(),
            caches_only=not self._lookup.layer.valid_from,
            latency=self._lookup.layer.latency,
            stateful=True,
            needs_clock=True,
            timed=True,
            couples_keys=bool(self._capacity),
            capacity=self._capacity or None,
            knobs=("cache_refresh", "max_records", "evict"),
        )

    @property
    def stats(self) -> Stats:
        """What the cache has done since the last reset."""
        hits, misses, evictions, stale = (self.counts.get(each, 0) for each in (HIT, MISS, EVICTED, STALE))
        return Stats(hits, misses, evictions, stale, self._requests.value)

    def start(self) -> None:
        self.state = RecordCache(self._refresh, self._capacity if self._refresh else 0, self._least_recent)
        self._requests = Cell(0)

    def restart(self) -> None:
        requests = self._requests  # A count, so it is kept.
        super().restart()
        self._requests = requests

    def prepare(self, definition: Definition) -> EnrichmentPlan:
        return self._enrichment.plan(definition, self._lookup.types)

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        key, now = key_of(event[plan.key]), event.clock
        if key is None:
            self.count(NO_KEY, lambda: f"{self._enrichment.without_a_record}: its {plan.key} is null")
            yield plan.enrich(event, None)
        elif cached := self.state.use(key):
            yield plan.enrich(event, self._reuse(key, cached, now))
        else:
            yield plan.enrich(event, self._fetch(key, now))

    def _reuse(self, key: str, cached: Cached, now: int) -> Record:
        self.count(HIT, lambda: f"cache hit: record {key} was fetched {show_moment(cached.fetched)}", key=key)
        if (actual := self._actual(key, cached, now)) != cached.record:

            def words() -> str:
                copy, until = self._in_words(cached.record), show_moment(cached.fetched + self._refresh)
                return f"stale: the layer has {self._in_words(actual)}, but the copy with {copy} is used until {until}"

            self.count(STALE, words, key=key)
        return cached.record

    def _fetch(self, key: str, now: int) -> Record | None:
        record = self._ask([key], now, now)[key].at(now)
        self.count(MISS, lambda: f"cache miss: record {key} is not cached, so the layer is asked", key=key)
        if record is None:
            why = f"the layer has no row with {self._lookup.field} = {key}, and will be asked again next time"
            self.count(NO_MATCH, lambda: f"{self._enrichment.without_a_record}: {why}", key=key)
        elif (gone := self.state.add(key, record, now)) is not None:
            self.count(
                EVICTED, lambda: f"record {gone} is evicted: the cache holds {self._capacity}", key=gone
            )
        return record

    def next_due(self) -> int | None:
        return self.state.next_expiry()

    def fall_due(self, at: int) -> Iterable[Event]:
        def words() -> str:
            return f"record {key} expires, {show_duration(self._refresh)} after it was fetched"

        for key, _ in self.state.expire(at):
            self.count(EXPIRED, words, key=key)
        return ()

    def _ask(self, keys: Sequence[str], first: int, last: int) -> Mapping[str, RecordHistory]:
        histories, requests = self._lookup.ask(keys, first, last)
        self._requests.set(self._requests.value + requests)
        return histories

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        sent, expiries = self._enrich(batches) if batches else ([], Expiries.of(()))
        clock, keys = map(np.concatenate, zip(expiries, Expiries.of(self.state.expire(until)), strict=True))
        self.count_rows(EXPIRED, Batch.timed(NO_FIELDS, {}, clock, self.timer_cause), keys=keys)
        return sent

    def _enrich(self, batches: Sequence[Batch]) -> tuple[list[Batch], Expiries]:
        """Definitions share the cache, so their rows go through it together, in arrival order."""
        plans = [self.plan(batch.definition) for batch in batches]
        rows, place, shares = rows_in_order(batches, [plan.key for plan in plans])
        first, last = int(rows.clock[0]), int(rows.clock[-1])
        wanted, checked = may_miss(self.state, rows), self._lookup.sees_changes
        histories = self._ask(wanted, first, last) if wanted else {}
        if checked and len(wanted) < len(rows.keys):
            histories = self._lookup.ask(rows.keys, first, last)[0]
        looked = look_up(self.state, rows, histories, checked)

        self.note_size(looked.peak)
        keyless = rows.codes < 0
        for outcome, mask in (
            (NO_KEY, keyless),
            (HIT, ~(keyless | looked.missed)),
            (STALE, looked.stale),
            (MISS, looked.missed),
            (NO_MATCH, looked.unmatched),
            (EVICTED, looked.evicting),
        ):
            self.count_rows(outcome, place, mask)
        parts = zip(plans, batches, shares, strict=True)
        sent = [plan.enrich_batch(batch, looked.records, looked.picks[own]) for plan, batch, own in parts]
        return sent, looked.expiries

    def sandbox(self) -> None:
        self._lookup = self._lookup.for_replay()

    def record_answers(self) -> None:
        """On a live run's own copy: note a real layer's answers from now on."""
        if not self._lookup.sees_changes:
            self._lookup = RecordingLookup(self._lookup)

    def export_answers(self) -> dict[str, Any] | None:
        """The answers noted since the last call, as plain JSON data, if there are any."""
        return self._lookup.export() if isinstance(self._lookup, RecordingLookup) else None

    def with_answers(self, exports: Iterable[Mapping[str, Any]]) -> Self:
        """A fresh copy that takes its answers from these exports, and asks the layer only for other keys."""
        twin: Self = self.copy()
        twin._lookup = recorded_lookup(self._lookup, exports)
        return twin

    def cache_frame(self) -> pd.DataFrame:
        rows = self.state.in_order_of_eviction()
        fetched = np.array([cached.fetched for _, cached in rows], np.int64)
        types = self._lookup.types_so_far
        columns = {
            self._lookup.field: from_python([key for key, _ in rows], STRING),
            **{
                name: from_python([row.record[at] for _, row in rows], types[name])
                for at, name in enumerate(types)
            },
            "fetched_at": timestamps(fetched),
            "expires_at": timestamps(fetched + self._refresh),
        }
        return frame_of(columns, next((name for name in types if types[name] == GEOMETRY), None))

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if (cached := self.state.records.get(key)) is not None:
            actual = self._actual(key, cached, self.context.clock)
            stale = None if actual == cached.record else self._in_words(actual)
            until = cached.fetched + self._refresh
            yield Memory(self._in_words(cached.record), since=cached.fetched, until=until, actual=stale)

    def _actual(self, key: str, cached: Cached, now: int) -> Record | None:
        """What the table has now. A real layer cannot be checked for free, so its copy is trusted."""
        return (
            self._lookup.ask([key], now, now)[0][key].at(now) if self._lookup.sees_changes else cached.record
        )

    def _in_words(self, record: Record | None) -> str:
        return (
            "no row"
            if record is None
            else values_in_words(dict(zip(self._lookup.types, record, strict=True)))
        )

    form = Form(
        "Field Enricher (Feature Service)",
        Parameter("Registered Connection", "dataStoreName", None, AS_GIVEN),
        Parameter("Folder", "folder", None, AS_GIVEN),
        Parameter("Service", "service", "service", AS_GIVEN),
        Parameter("Layer", "layer", "layer", AS_GIVEN),
        Parameter("Feature Layer Join Field", "dataJoinFieldName", "layer_field"),
        *ENRICHMENT,
        Parameter(
            "Cache Refresh Time Interval (minutes)", "cacheRefreshTimeInterval", "cache_refresh", MINUTES, "1"
        ),
        Parameter("Maximum Number of Feature Records", "maxCacheSize", "max_records", NUMBER, "1000"),
        finish=_with_layer,
    )

    def sheet(self) -> Sheet:
        layer, is_unbounded = self._lookup.layer, self._capacity is None
        settings = {**self.settings, **self._enrichment.form_settings()}
        settings["layer"] = LookupTable(layer, (self._lookup.field, *self._enrichment.fields))
        settings["max_records"] = 1_000_000 if is_unbounded else self._capacity
        return self.form.fill(
            settings,
            cannot={
                "The server has no valid_from: it finds the rows that the layer has then.": layer.valid_from
            },
            notes={
                "The server has no setting for the order of eviction.": self._least_recent,
                "The server's cache needs a maximum. Keep it above the number of keys.": is_unbounded,
                "The server's refresh time is in minutes, and it may refuse a fraction.": self._refresh
                % (60 * SECOND),
            },
        )

    def caption(self) -> str:
        return f"{', '.join(self._enrichment.fields)} by {self._enrichment.event_field}"
