"""The data of a node's tabs: its settings and its overview."""

from __future__ import annotations

import datetime as dt
import inspect
from collections.abc import Collection
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pandas as pd

from ...model.clock import SECOND, duration, nanoseconds, show_duration
from ...model.errors import counted
from ...processors.field_enricher.processor import HIT, MISS, STALE
from ...runners.backlog import backlog
from ...runners.rows import Rows, track_field
from ...runners.stepping.occasions import Occasion
from ...runners.stepping.playback import Playback
from ...service.node import Node
from ...service.settings import settings_of
from ..map.locations import TrackLocations
from ..privacy import WITHHELD, Disclosure
from ..words import Data, milliseconds, shown

RATES = {"hit": HIT, "stale": STALE, "miss": MISS}
_BINS, _LANES, _LOOK_BACK = 60, 8, 2000


def settings(node: Node, disclosure: Disclosure) -> list[Data]:
    """Those that can be changed in the Stepper come first."""
    knobs = node.traits.knobs
    rows: list[Data] = [
        {"name": name, "value": _spelled(value), "isKnob": True, "choices": _choices(node, name, value)}
        if name in knobs
        else {"name": name, "value": _described(value, disclosure), "isKnob": False}
        for name, value in settings_of(node).items()
    ]
    withheld = disclosure.withheld_settings(node)
    for row in rows:
        row["value"] = WITHHELD if row["name"] in withheld else row["value"]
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
            return np.asarray(np.minimum((share * _BINS).astype(np.int64), _BINS - 1))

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
        self._queue: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        if playback.graph.nodes[name].traits.latency:
            queue, longest = backlog(playback, name, len(playback)), np.zeros(_BINS, np.int64)
            np.maximum.at(longest, bins(queue["position"].to_numpy()), queue["backlog"].to_numpy())
            self._data["backlog"] = longest.tolist()
            arrivals = nanoseconds(queue["received_time"])
            leaves = arrivals + (queue["delay"].to_numpy() * SECOND).round().astype(np.int64)
            self._queue = queue["position"].to_numpy(), queue["delay"].to_numpy(), leaves

    def queue(self, occasion: Occasion) -> list[int]:
        """The events that the server would not have finished by now, and the milliseconds that the latest must wait."""
        if self._queue is None:
            return []
        positions, waits, leaves = self._queue
        arrived = int(positions.searchsorted(occasion.position))
        waiting = max(arrived - int(leaves.searchsorted(occasion.clock, "right")), 0)
        return [waiting, round(1000 * waits[arrived - 1]) if arrived else 0]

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


def _described(value: Any, disclosure: Disclosure) -> str:
    if isinstance(value, pd.DataFrame):
        return f"a table of {counted(len(value), 'row')}"
    # An address may hold a token.
    return shown(
        value.partition("?")[0] if isinstance(value, str) and "://" in value else disclosure.text(repr(value))
    )


def _choices(node: Node, name: str, value: Any) -> list[str] | None:
    if isinstance(value, bool | np.bool_):
        return ["True", "False"]
    with suppress(NameError):
        kind = inspect.get_annotations(type(node.processor).__init__, eval_str=True).get(name)
        if get_origin(kind) is Literal:
            return list(dict.fromkeys([*map(str, get_args(kind)), str(value)]))
    return None
