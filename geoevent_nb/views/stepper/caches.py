"""A node's cache as the Cache tab lists it: at one moment for a notebook, or as its changes for a saved page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

import pandas as pd

from ...model.clock import nanoseconds
from ...model.columns import column_of, to_python
from ...model.fields import TEXT
from ...model.keys import key_of
from ...runners.stepping.cursor import Cursor
from ...runners.stepping.occasions import POLL_END, Occasion
from ...runners.stepping.playback import Playback
from ...service.node import Node
from ..map.locations import TrackLocations
from ..privacy import Disclosure
from ..words import Data
from .keys import field_of
from .layout import StripLayout

MOST_ROWS, LARGEST = 25, 20_000
_LARGEST_UNKEYED = 200  # A page must read such a cache after every event.


class CacheRow(NamedTuple):
    key: str  # Empty if it has none.
    time: int  # The first time in it, in milliseconds.
    values: tuple[Any, ...]


class CacheTable:
    def __init__(
        self,
        playback: Playback,
        name: str,
        layout: StripLayout,
        locations: TrackLocations,
        disclosure: Disclosure,
    ) -> None:
        self._playback, self._name, self._disclosure = playback, name, disclosure
        self._node = node = playback.graph.nodes[name]
        self._label = locations.label if layout.is_keyed(name) else str
        arriving = {batch.definition for batch in playback.journal.received[name].batches}
        self._has_one_definition = len({each.name for each in arriving}) <= 1
        self._key_columns = ["track_id", "key", *(field_of(node, each) for each in arriving)]
        # A table that a page withholds may have more columns than events bring to it.
        self._known = {
            field for batch in playback.journal.sent[name].batches for field in batch.definition.fields
        }

    def at(self, node: Node, key: str | None) -> Data:
        """The rows of this key come first, and then the latest."""
        size = node.size() if node.traits.stateful else None
        if not size or size > LARGEST:
            return {"rows": [], "size": size}
        columns, rows = self._read(node)
        rows.sort(key=lambda row: (row.key != key, -row.time, row.key))
        first = sorted(
            (row.key != key, -row.time, row.key, self._shown(row, columns)) for row in rows[: 2 * MOST_ROWS]
        )
        listed = [{"values": values, "isOwn": not is_other} for is_other, _, _, values in first[:MOST_ROWS]]
        return {"columns": columns, "rows": listed, "size": size}

    def changes(
        self, touched: Mapping[Occasion, Set[str]], keys: Collection[str | None] | None
    ) -> Iterator[tuple[Occasion, Data]]:
        """The keys' rows after each occasion that changes them. `touched` has the keys that the node then dealt with.

        Reading a cache is slow, so it is read once for each run of occasions that deal with different keys.
        """
        last, opaque = list[CacheRow](), self._node.traits.opaque
        if opaque:
            last = self._read(self._playback.end.graph.nodes[self._name])[1]
        # What a user's processor holds from first to last is a setting, not state.
        constant = [
            row for row in self._read(self._node)[1] if any(_same(row, each) for each in last)
        ] * opaque
        known = set().union(*touched.values()) - {""}
        is_keyed = not opaque or (bool(last) and all(row.key in known or row in constant for row in last))
        cursor, seen = Cursor(self._playback), set[str]()
        before: dict[str, list[CacheRow]] = {}
        header: list[str] = []
        for run in _runs(touched) if is_keyed else ([each] for each in touched):
            node = cursor.after(run[-1]).graph.nodes[self._name]
            if node.size() > (LARGEST if is_keyed else _LARGEST_UNKEYED):
                yield run[0], {"isTooLarge": True}
                continue
            columns, rows = self._read(node, keys)
            now: dict[str, list[CacheRow]] = defaultdict(list)
            for row in rows:
                if (keys is None or row.key in keys) and not any(_same(row, each) for each in constant):
                    now[row.key].append(row)
            if columns and columns != header:
                yield run[0], {"columns": (header := columns)}
            when = {key: occasion for occasion in run for key in touched[occasion]}
            seen.update(when)
            for key in sorted(now.keys() | before.keys()):
                if (opaque or key in seen) and not (key not in when and _same(now.get(key), before.get(key))):
                    own = [[row.time, self._shown(row, columns)] for row in now.get(key, ())]
                    yield when.get(key, run[-1]), {"key": key, "rows": own}
            before = now

    def _read(
        self, node: Node, wanted: Collection[str | None] | None = None
    ) -> tuple[list[str], list[CacheRow]]:
        """The columns and the rows. With `wanted`, those of other keys may be left out."""
        cache = node.cache_frame() if wanted is None else node.cache_frame_with(wanted)
        if not len(cache):
            return [], []
        key = self._key_column([str(name) for name in cache if name != "definition"])
        if wanted is not None and key in cache and cache[key].dtype == TEXT:
            cache = cache[cache[key].isin(wanted)]
        series = {
            str(name): each
            for name, each in cache.items()
            if str(name) == key or self._is_shown(str(name), each)
        }
        values = {name: to_python(column_of(each)) for name, each in series.items()}
        times = [nanoseconds(each).clip(0) // 10**6 for each in series.values() if each.dtype.kind == "M"]
        # A store that is listed as it is has (definition, key) for its keys.
        keys = [key_of(each[-1] if isinstance(each, tuple) and each else each) or "" for each in values[key]]
        rows = map(
            CacheRow, keys, times[0].tolist() if times else repeat(0), zip(*values.values(), strict=True)
        )
        return list(series), list(rows)

    def _key_column(self, columns: list[str]) -> str:
        return next((each for each in self._key_columns if each in columns), columns[0])

    def _is_shown(self, column: str, series: pd.Series) -> bool:
        if column == "definition" and self._has_one_definition:
            return False
        is_table = self._node.processor is self._node and self._disclosure.withheld_settings(self._node)
        is_foreign = is_table and column not in self._known and series.dtype.kind != "M"
        return self._disclosure.holds(column) and not is_foreign

    def _shown(self, row: CacheRow, columns: list[str]) -> list[str]:
        key = self._key_column([name for name in columns if name != "definition"])
        return [
            self._label(row.key) if column == key and row.key else self._disclosure.value(value)
            for column, value in zip(columns, row.values, strict=True)
        ]


def _runs(touched: Mapping[Occasion, Set[str]]) -> Iterator[list[Occasion]]:
    """The end of a poll stands alone, since it may change every row."""
    run: list[Occasion] = []
    keys: set[str] = set()
    for occasion, own in touched.items():
        if run and (POLL_END in (occasion.kind, run[-1].kind) or not keys.isdisjoint(own)):
            yield run
            run, keys = [], set()
        run.append(occasion)
        keys |= own
    if run:
        yield run


def _same(one: object, other: object) -> bool:
    with suppress(ValueError):  # A user's processor may hold arrays.
        return bool(one == other)
    return False
