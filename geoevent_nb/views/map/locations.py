"""Where a replay's events are on the ground, and what their tracks are called."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from ...geometry.antimeridian import simple_parts
from ...geometry.degrees import WGS84, centres, middle_meridian, recentred
from ...geometry.locations import Projection
from ...model.batch import Batch
from ...model.columns import to_python
from ...model.errors import InputError, UnknownNameError, did_you_mean, listed
from ...model.event import Event
from ...model.fields import STRING
from ...model.keys import key_of
from ...runners.rows import Keys, Rows, previous_rows, track_field
from ..words import Data
from .symbols import outline

MOST_MARKS = 400
UNTRACKED_SHOWN = 50  # For how many events one with no track stays on the map.
_LOOK_BACK = 200_000  # Events. It keeps a step's cost the same all through a feed.
_MOST_VERTICES = 300  # Of an event's own shape.
_NAME_FIELDS = (r"name$", r"call_?sign|label|plate|registration")


class TrackLocations:
    def __init__(self, feeds: Sequence[Batch], outputs: Sequence[Batch] = ()) -> None:
        """If no feed has a geometry, an event is placed where its output is, as after an enricher."""
        self.rows = Rows(feeds)
        self.tracks = self.rows.keys(track_field)
        places = np.full((len(self.rows), 2), np.nan)
        placed = [batch for batch in self.rows.batches if "GEOMETRY" in batch.definition.tags]
        for batch in placed or [batch for batch in outputs if "GEOMETRY" in batch.definition.tags]:
            field = batch.definition.tags["GEOMETRY"]
            places[batch.cause] = centres(
                np.asarray(batch[field], dtype=object), batch.definition.fields[field].crs
            )
        self.at_zero = (places[:, 0] == 0) & (places[:, 1] == 0)  # (0, 0) is a device's way to say "nowhere".
        self.is_located = np.isfinite(places[:, 0]) & ~self.at_zero
        self.middle = middle_meridian(places[self.is_located, 0])
        places[:, 0] = recentred(places[:, 0], self.middle)
        self.places = places.round(6)

        codes = np.where(self.is_located, self.rows.tracks.codes, -1)
        self.previous = previous_rows(Keys(codes, self.rows.tracks.names))
        # The last position at which each event is still its track's latest.
        self.until = np.where(
            codes >= 0, len(codes), (np.arange(len(codes)) + UNTRACKED_SHOWN) * self.is_located
        )
        self.until[self.previous[self.previous >= 0]] = np.flatnonzero(self.previous >= 0)

    @cached_property
    def extent(self) -> np.ndarray:
        """Two corners that hold the tracks, or none."""
        places = self.places[self.is_located]
        stray = 0.002 if len(places) > 1000 else 0
        return np.quantile(places, [stray, 1 - stray], axis=0) if len(places) else places

    @cached_property
    def usual_move(self) -> float:
        """The degrees that a moving track covers from one event to the next."""
        rows = np.flatnonzero(self.previous >= 0)[:_LOOK_BACK]
        moves = np.hypot(*(self.places[rows] - self.places[self.previous[rows]]).T)
        return float(np.quantile(moves[moves > 0], 0.9)) if moves.any() else 0.0

    @cached_property
    def names(self) -> dict[str, str]:
        """For each track id, what a field such as VesselName calls the track."""
        return {track: name for _, names in reversed(self._naming) for track, name in names.items()}

    @property
    def name_fields(self) -> list[str]:
        """The fields that `names` come from."""
        names = self.names
        return [
            field for field, own in self._naming if any(names[track] is name for track, name in own.items())
        ]

    @cached_property
    def _naming(self) -> list[tuple[str, dict[str, str]]]:
        """Each field that names the tracks, the best first: a name before a call sign, and then the first feed's."""
        return [
            (field, names)
            for pattern in _NAME_FIELDS
            for batch in self.rows.batches
            for field, kind in batch.definition.fields.items()
            if kind == STRING and field != track_field(batch.definition) and re.search(pattern, field, re.I)
            if (names := self._names_in(batch, field))
        ]

    def _names_in(self, batch: Batch, field: str) -> dict[str, str]:
        codes = self.tracks.codes[batch.cause]
        rows = np.flatnonzero((codes >= 0) & ~np.asarray(pd.isna(batch[field])))
        firsts, lasts = (each[np.unique(codes[each], return_index=True)[1]] for each in (rows, rows[::-1]))
        first, last = (to_python(batch.values(field, each)) for each in (firsts, lasts))
        # A stop's name changes along a track, and an operator's is shared by many.
        if sum(map(str.__eq__, first, last)) < 0.9 * len(first) or 2 * len(set(first)) <= len(first):
            return {}
        return {self.tracks.names[code]: name for code, name in zip(codes[firsts], first, strict=True)}

    def track(self, wanted: Any) -> str:
        """A track's id, from its id or its name, in any letter case and with or without accents."""
        key, ids, names = str(key_of(wanted)), self.tracks.names, self.names
        if key in ids:
            return key
        typed = _folded(key)
        found = [
            each for each in ids if typed in map(_folded, (each, names.get(each, each), self.label(each)))
        ]
        if len(found) > 1:
            raise InputError(f"Several tracks are called {key!r}. Give the id of one: {listed(found, 5)}.")
        if not found:
            hint = did_you_mean(key, [*ids[:1000], *list(names.values())[:1000]])
            raise UnknownNameError(f"There is no track {key!r}.{hint} Some are {listed(ids, 5)}.")
        return found[0]

    def events_of(self, track: str) -> np.ndarray:
        """The numbers of a track's events, in any feed."""
        return np.flatnonzero(self.tracks.codes == self.tracks.names.index(track))

    def label(self, track: str) -> str:
        name = self.names.get(track, "").strip()
        return f"{name} ({track})" if name else track

    def latest(self, position: int) -> tuple[np.ndarray, str]:
        """Each track's latest located event, and a note if some tracks may be left out."""
        start = max(0, position - _LOOK_BACK)
        latest = start + np.flatnonzero(self.until[start:position] >= position)
        is_short = start and len(latest) < len(self.rows.tracks.names)
        return latest, f"Tracks silent for {_LOOK_BACK:,} events are not marked." if is_short else ""

    def place(self, position: int) -> list[float] | None:
        return self.places[position].tolist() if position >= 0 and self.is_located[position] else None

    def place_of(self, geometry: Any, crs: CRS | None) -> list[float] | None:
        place = centres(np.array([geometry], dtype=object), crs)[0]
        if not np.isfinite(place).all() or not place.any():
            return None
        return [round(float(recentred(place[0], self.middle)), 6), round(float(place[1]), 6)]

    def outlines(self, symbol: str, event: Event) -> list[Data]:
        geometry, crs = geometry_of(event)
        if geometry is None:
            return []
        parts = self.parts(np.array([geometry], dtype=object), crs)[0]
        if shapely.get_num_coordinates(parts).sum() > _MOST_VERTICES:
            west, south, east, north = shapely.total_bounds(parts)
            parts = shapely.simplify(parts, max(east - west, north - south) / _MOST_VERTICES)
        return [{"symbol": symbol, **outline(part)} for part in parts]

    def parts(self, geometries: np.ndarray, crs: CRS | None) -> tuple[np.ndarray, np.ndarray]:
        """Any geometries as simple ones in the map's degrees, and which geometry each came from."""
        parts, owners = simple_parts(Projection(crs, WGS84).shapes(shapely.force_2d(geometries)))
        placed = np.isfinite(shapely.bounds(parts)).all(axis=1)
        parts, owners = parts[placed], owners[placed]
        middles = shapely.bounds(parts)[:, ::2].mean(axis=1)
        shifts = np.repeat(recentred(middles, self.middle) - middles, shapely.get_num_coordinates(parts))
        return shapely.transform(parts, lambda xy: xy + np.column_stack([shifts, 0 * shifts])), owners


def geometry_of(event: Event) -> tuple[Any, CRS | None]:
    field = event.definition.tags.get("GEOMETRY")
    return (None, None) if field is None else (event[field], event.definition.fields[field].crs)


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))
