"""The data of a node's tabs: its cache, its settings and its overview."""

from __future__ import annotations

import datetime as dt
import inspect
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pandas as pd

from ...model.clock import duration, show_duration, show_moment
from ...model.columns import column_of, to_python
from ...model.errors import counted
from ...model.keys import key_of
from ...runners.backlog import backlog
from ...runners.rows import Rows, track_field
from ...runners.run import Run
from ...runners.stepping.playback import Playback
from ...service.node import Node
from ...service.settings import settings_of
from ..map.locations import TrackLocations
from ..words import Data, milliseconds, shown
from .records import RATES

_MOST_ROWS, _LARGEST_CACHE = 25, 20_000
_BINS, _LANES, _LOOK_BACK = 60, 8, 2000


def cache_table(name: str, node: Node, key: str | None, now: int) -> Data:
    """The rows of this key come first, and then the latest."""
    size, everything = node.size(), f"stepper.run.cache({name!r}) has them all."
    if not node.traits.stateful or not size or size > _LARGEST_CACHE:
        empty = "The cache is empty." if node.traits.stateful else "This node remembers nothing."
        return {"rows": [], "note": f"{size:,} rows are too many to list. {everything}" if size else empty}
    cache = node.cache_frame()
    if "definition" in cache and cache["definition"].nunique() == 1:
        cache = cache.drop(columns="definition")
    columns = [column_of(series) for _, series in cache.items()]
    is_own = np.zeros(len(cache), bool)
    for column in columns if key is not None else ():
        if (is_own := np.array([key_of(value) == key for value in to_python(column)], bool)).any():
            break
    times = [series for _, series in cache.items() if series.dtype.kind == "M"]
    age = -pd.Series(times[0]).rank(method="first").fillna(0).to_numpy() if times else -np.arange(len(cache))
    order = np.lexsort([age, ~is_own])[:_MOST_ROWS]
    today = show_moment(now)[: len("2024-05-01 ")]
    rows = [
        {
            "values": [shown(value).removeprefix(today) for value in values],
            "state": "changed" if own else None,
        }
        for own, *values in zip(
            is_own[order], *(to_python(column.take(order)) for column in columns), strict=True
        )
    ]
    note = (
        f"{len(rows)} of {len(cache):,} rows. {everything}"
        if len(rows) < len(cache)
        else counted(len(rows), "row")
    )
    return {"columns": list(map(str, cache.columns)), "rows": rows, "note": note}


def settings(node: Node) -> list[Data]:
    """Those that can be changed in the Stepper come first."""
    knobs = node.traits.knobs
    rows = [
        {"name": name, "value": _spelled(value), "isKnob": True, "choices": _choices(node, name, value)}
        if name in knobs
        else {"name": name, "value": _described(value), "isKnob": False}
        for name, value in settings_of(node).items()
    ]
    return sorted(rows, key=lambda row: not row["isKnob"])


def parsed_setting(text: str) -> Any:
    """The value that a user means by what they typed or chose."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"": None, "none": None, "true": True, "false": False}.get(text.strip().casefold(), text.strip())


class Lanes:
    """For a throttle: each arrival, the interval that it fell in, and whether it passed."""

    def __init__(self, playback: Playback, name: str, locations: TrackLocations) -> None:
        self._rows = rows = Rows(playback.journal.received[name].batches)
        self._tracks, self._locations = rows.keys(track_field), locations
        intervals = playback.graph.nodes[name].intervals(rows.tracks.codes, rows.clock)
        assert intervals is not None
        self._interval, self._opened, self._passed = intervals

    def whole(self, tracks: Collection[str | None] | None) -> Data:
        chosen = [code for code, name in enumerate(self._tracks.names) if tracks is None or name in tracks]
        return self._of(np.flatnonzero(np.isin(self._tracks.codes, chosen)))

    def at(self, position: int, now: int, track: str | None) -> Data:
        rows, codes = self._rows, self._tracks.codes
        start, stop = int(rows.clock.searchsorted(now - 4 * self._interval)), rows.before(position)
        latest = list(dict.fromkeys(codes[max(start, stop - _LOOK_BACK) : stop][::-1].tolist()))
        chosen = [code for code in latest if code >= 0][:_LANES]
        chosen += [self._tracks.names.index(track)] if track in self._tracks.names else []
        data = self._of(start + np.flatnonzero(np.isin(codes[start:stop], chosen)))
        return data | {
            "labels": {
                name: self._locations.label(name) for name in map(self._tracks.names.__getitem__, chosen)
            }
        }

    def _of(self, chosen: np.ndarray) -> Data:
        rows, names = self._rows, np.array(self._tracks.names, object)[self._tracks.codes[chosen]]
        parts = (
            rows.positions[chosen],
            names,
            rows.clock[chosen] // 10**6,
            self._opened[chosen] // 10**6,
            self._passed[chosen] + 0,
        )
        return {
            "interval": self._interval / 10**6,
            "start": milliseconds(rows.clock[0]) if len(rows) else 0,
            "arrivals": list(zip(*(part.tolist() for part in parts), strict=True)),
            "labels": {name: self._locations.label(name) for name in set(names)},
        }


class Rates:
    """For an enricher: hits, stale hits and misses over time, and the backlog that the misses would build."""

    def __init__(self, playback: Playback, name: str, locations: TrackLocations) -> None:
        clock = playback.timeline.clock

        def bins(positions: np.ndarray) -> np.ndarray:
            share = (clock[positions] - clock[0]) / max(clock[-1] - clock[0], 1)
            return np.asarray(np.minimum((share * _BINS).astype(int), _BINS - 1))

        counts = {
            rate: np.bincount(bins(playback.journal.positions(name, each)), minlength=_BINS)
            for rate, each in RATES.items()
        }
        counts["hit"] -= counts["stale"]
        words = {"hit": "hits", "stale": "of them stale", "miss": "misses"}
        self._data: Data = {
            "from": milliseconds(clock[0]),
            "to": milliseconds(clock[-1]),
            "series": [
                {"name": rate, "words": words[rate], "counts": each.tolist()} for rate, each in counts.items()
            ],
        }
        if playback.graph.nodes[name].traits.latency:
            queue, longest = backlog(Run(playback), name), np.zeros(_BINS, int)
            np.maximum.at(longest, bins(queue["position"].to_numpy()), queue["backlog"].to_numpy())
            self._data["backlog"] = longest.tolist()

    def whole(self, tracks: Collection[str | None] | None) -> Data:
        return self._data

    def at(self, position: int, now: int, track: str | None) -> Data:
        return self._data


def overview_kind(playback: Playback, name: str) -> type[Lanes | Rates] | None:
    if RATES["miss"] in playback.journal.outcomes(name):
        return Rates
    nothing = np.empty(0, np.int64)
    return None if playback.graph.nodes[name].intervals(nothing, nothing) is None else Lanes


def _spelled(value: Any) -> str:
    if isinstance(value, dt.timedelta | np.timedelta64):
        return show_duration(duration(value, "", zero=True))
    return str(value)


def _described(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return f"a table of {counted(len(value), 'row')}"
    # An address may hold a token.
    return shown(value.partition("?")[0] if isinstance(value, str) and "://" in value else repr(value))


def _choices(node: Node, name: str, value: Any) -> list[str] | None:
    if isinstance(value, bool | np.bool_):
        return ["True", "False"]
    with suppress(NameError):
        kind = inspect.get_annotations(type(node.processor).__init__, eval_str=True).get(name)
        if get_origin(kind) is Literal:
            return list(dict.fromkeys([*map(str, get_args(kind)), str(value)]))
    return None
