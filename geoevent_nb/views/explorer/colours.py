"""How the events in a cell of the map give it a colour: by their number, or by a field."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...analysis.exploration import Exploration
from ...model.errors import InputError
from ...model.fields import BOOLEAN, DATE, REAL, STRING, WHOLE
from ...model.keys import encode
from ..map.symbols import GREY
from ..words import Data, shown

SPEED = "km/h"
# Each can be seen on a light map and on a dark one.
_RAMP = ("#4aa3e8", "#5b6ee1", "#9b45cf", "#e0357f", "#ff8a1f")
_KINDS = ("#2a7de1", "#f08a1d", "#1aa879", "#d6458f", "#8a63d2", "#c9b01c", "#22b3c9")
_SAMPLE = 100_000


class Colouring:
    """By density. A subclass colours by a field.

    `blank` makes rows of totals with an entry for each cell, `add` adds events to them, and `shades` turns them into
    places in the palette. Place 0 is clear.
    """

    name: str | None = None
    values: np.ndarray | None = None  # Each event's number, if it colours by one.

    def __init__(self, *, is_faint: bool = False) -> None:
        colours = (GREY, GREY, "#66727f") if is_faint else _RAMP
        self.palette = _palette(colours, 0.3 if is_faint else 0.55)
        self.legend: Data = {"ramp": colours, "ends": ["few", "many events"]}

    def blank(self, cells: int) -> np.ndarray:
        return np.zeros((1, cells), np.int32)

    def add(self, totals: np.ndarray, cells: np.ndarray, rows: slice | np.ndarray) -> None:
        np.add.at(totals[0], cells, np.int32(1))

    def merged(self, totals: Sequence[np.ndarray]) -> np.ndarray:
        """Those of earlier events come first."""
        return np.asarray(sum(totals))

    def shades(self, totals: np.ndarray) -> np.ndarray:
        """By the logarithm, up to what few cells pass, so that one busy berth does not wash the rest out."""
        counts = totals[0]
        most = max(int(np.quantile(counts[counts > 0], 0.99)), 8) if counts.any() else 8
        scale = np.append(0, 2 + 253 * np.log(np.arange(1, most + 1)) / np.log(most)).astype(np.uint8)
        return np.asarray(scale.take(counts, mode="clip"))


class ByNumber(Colouring):
    """By the mean of a number. A cell with only nulls is grey."""

    def __init__(self, name: str, values: np.ndarray, *, is_time: bool = False) -> None:
        self.name, self.values, self.palette = name, None if is_time else values, _palette(_RAMP, 1)
        is_known = np.isfinite(values)
        known = values[is_known]
        ends = np.quantile(known[:: len(known) // _SAMPLE + 1], [0.02, 0.98]) if len(known) else np.zeros(2)
        low, high = ends if ends[0] < ends[1] or not len(known) else (known.min(), known.max())
        share = np.where(is_known, (values - low) / (high - low or 1), 0).clip(0, 1)
        self._added = np.stack([share, is_known]).astype(np.float32)
        words = [
            f"{pd.Timestamp(int(each)):%d %b %H:%M}" if is_time else figure(each) for each in (low, high)
        ]
        self.legend = {"title": name, "ramp": _RAMP, "ends": words}

    def blank(self, cells: int) -> np.ndarray:
        return np.zeros((3, cells), np.float32)

    def add(self, totals: np.ndarray, cells: np.ndarray, rows: slice | np.ndarray) -> None:
        for total, added in zip(totals, self._added, strict=False):
            np.add.at(total, cells, added[rows])
        totals[2][cells] = 1

    def shades(self, totals: np.ndarray) -> np.ndarray:
        shares, known, is_there = totals
        return np.where(known > 0, 2 + 253 * shares / np.maximum(known, 1), is_there > 0).astype(np.uint8)


class ByKind(Colouring):
    """By the value of a cell's latest event. The commonest values have colours, and the rest are grey."""

    def __init__(self, name: str, codes: np.ndarray, values: list[str], *, repeats: bool) -> None:
        """If it `repeats`, as for tracks, every value gets a colour and many share one."""
        self.name, self.palette = name, _palette(_RAMP, 1)
        self.palette[2 : 2 + len(_KINDS), :3] = [_rgb(each) for each in _KINDS]
        ranked = np.argsort(-np.bincount(codes + 1, minlength=len(values) + 1)[1:], kind="stable")
        coloured = ranked if repeats else ranked[: len(_KINDS)]
        shades = np.ones(len(values) + 1, np.uint8)
        shades[coloured] = 2 + np.arange(len(coloured)) % len(_KINDS)
        self._shades = shades[codes]
        keys = [[shown(values[code], 16), colour] for code, colour in zip(ranked, _KINDS, strict=False)]
        keys += [["other or null", GREY]] * bool((self._shades == 1).any())
        self.legend = {"title": name, "keys": keys if len(coloured) <= len(_KINDS) else []}

    def blank(self, cells: int) -> np.ndarray:
        return np.zeros((1, cells), np.uint8)

    def add(self, totals: np.ndarray, cells: np.ndarray, rows: slice | np.ndarray) -> None:
        totals[0][cells] = self._shades[rows]

    def merged(self, totals: Sequence[np.ndarray]) -> np.ndarray:
        return np.where(totals[-1] > 0, totals[-1], totals[0])

    def shades(self, totals: np.ndarray) -> np.ndarray:
        return np.asarray(totals[0])


def colour_choices(feed: Exploration) -> list[str]:
    """The fields that can colour the map, and the speed between reports if the feed has no field of its name."""
    kinds = (*WHOLE, *REAL, STRING, BOOLEAN, DATE)
    fields = [name for name, kind in feed.batch.definition.fields.items() if kind in kinds]
    return list(dict.fromkeys([SPEED] * (feed.has_tracks and feed.has_geometry) + fields))


def colouring_by(feed: Exploration, name: str) -> Colouring:
    definition = feed.batch.definition
    if name == SPEED and name not in definition.fields and name in colour_choices(feed):
        speeds = np.full(len(feed.batch), np.nan)
        speeds[feed.reports.rows] = feed.speeds
        return ByNumber(SPEED, speeds)
    field = definition.resolve(name)
    kind, column, is_id = (
        definition.fields[field],
        feed.batch[field],
        field == definition.tags.get("TRACK_ID"),
    )
    if field not in colour_choices(feed):
        raise InputError(f"color cannot be {name!r}, a {kind} field. Give one of numbers, text or times.")
    if kind == DATE:
        times = pd.Series(column).dt.tz_localize(None).to_numpy("M8[ns]")
        return ByNumber(field, np.where(np.isnat(times), np.nan, times.view(np.int64)), is_time=True)
    if kind in (*WHOLE, *REAL) and not is_id:
        return ByNumber(field, pd.Series(column).to_numpy(float, na_value=np.nan))
    return ByKind(field, *encode(column), repeats=is_id)


def figure(number: float) -> str:
    """A number to about three figures, and never fewer than its whole part."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}" if abs(number) >= 0.001 else "0"


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))


def _palette(colours: Sequence[str], faintest: float) -> np.ndarray:
    """Clear, then grey, then a ramp of 254, as rows of red, green, blue and opacity."""
    shares, stops = np.linspace(0, 1, 254), np.linspace(0, 1, len(colours))
    ramp = [np.interp(shares, stops, channel) for channel in np.array([_rgb(each) for each in colours]).T]
    ramp.append(255 * np.interp(shares, [0, 0.5], [faintest, 1]))
    return np.vstack([[0, 0, 0, 0], [*_rgb(GREY), 170], np.column_stack(ramp)]).astype(np.uint8)
