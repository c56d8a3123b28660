"""One inference for files, frames, polls and Live: what a table's columns mean, held against a sample of its rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from geopandas.array import GeometryDtype

from ..model.clock import CLOCK
from ..model.definition import STANDARD_TAGS, Definition, check_tags
from ..model.errors import InputError, listed, listening
from ..model.labels import ATTRS_KEY
from ..model.options import flag
from .coordinates import crs_of
from .names import named_column, names_a_zone, names_the_arrival, words
from .position import PositionSearch, position_by_name
from .reading import AmbiguousReading, Chosen, FeedOptions, Reading
from .sample import Sample, motion
from .time_columns import TimeSearch, content
from .time_text import DAY_FIRST, MONTH_FIRST, zone_of_header
from .times import time_style
from .track_id import TrackSearch

_GIVEN, _HINTED = "an option names it", "the file's layout gives it"


def infer(
    frame: pd.DataFrame,
    options: FeedOptions,
    *,
    polled: bool = False,
    by_name: bool = False,
    hinted: Collection[str] = (),
) -> Reading:
    """The one reading that fits. If two do, `AmbiguousReading` names both.

    Rows that are `polled` list what exists, so an id need not come twice. `by_name` goes by the names alone, so that
    any part of a feed gives the same reading. `hinted` are the options that a file's format gave, and not the user.
    """
    return _Inference(frame, options, by_name, hinted).reading(polled)


class _Inference:
    def __init__(
        self, frame: pd.DataFrame, options: FeedOptions, by_name: bool, hinted: Collection[str]
    ) -> None:
        self.hinted = hinted
        self.options, self.columns = options, columns_of(frame)
        self.fields = {name: column for name, column in self.columns.items() if name != CLOCK}
        check_tags(options.tags or {}, [*self.fields, "geometry"])
        self.active = getattr(frame, "active_geometry_name", None)
        self.stored: Mapping[str, Any] = frame.attrs.get(ATTRS_KEY, {})
        self.kept: set[str] = set()
        self.crs = None if options.crs is None else crs_of(options.crs)
        self.style = None if options.time_format is None else time_style(options.time_format)
        self.received = self._received()
        self.sample = Sample(self.fields, by_name=by_name)

    def reading(self, polled: bool) -> Reading:
        options = self.options
        track = self._given("TRACK_ID", "track_id", self.fields)
        time, position = self._given("TIME_START", "time", self.columns), self._given_position()
        is_open = time is None or "time" in self.hinted
        has_clock = options.every is not None or self.received is not None
        times = TimeSearch(
            self.sample,
            [name for name in self.fields if time is None and name != self.received],
            self.style,
            numbers=not (has_clock or self.sample.by_name),
        )
        likeliest = time.columns if time else next(iter(times.ranks), ())
        places = PositionSearch(self.sample, lambda: times.ticks(likeliest))
        position = position or places.choose(self.crs, self.active)
        hemispheres = places.hemispheres(position.columns)
        points = None if track and not is_open else places.points(position.columns)
        taken = [*position.columns, *hemispheres, self.received or ""]
        if time is None:
            tracks = self._likely_tracks(track, points, taken) if len(times.ranks) > 1 else None
            time = times.choose(tracks, points, has_tz=options.tz is not None)
            times.check_half_days(time.columns)
        if is_open and not self.sample.by_name:
            time = times.with_offset(
                time, lambda: self._likely_tracks(track, points, taken), points, "time" in self.hinted
            )
        if track is None:
            clock = time.columns or ((self.received,) if self.received in self.fields else ())
            ticks = times.ticks(clock)
            taken += [*time.columns, *(name for name in self.sample.labels if self._holds_times(name))]
            is_snapshot = polled or ticks is None or bool((ticks == ticks[:1]).all())
            track = TrackSearch(self.sample, ticks, points, taken, snapshot=is_snapshot).finalists().chosen()
        chosen = {"track_id": track, "time": time, "location": position}
        reading = Reading(
            track_id=next(iter(track.columns), None),
            time=time.columns,
            received=None if self._only_copied_the_time(time.columns) else self.received,
            position=position.columns,
            hemispheres=hemispheres,
            latitude_first=self._latitude_first(places, position),
            reasons={role: each.reason for role, each in chosen.items() if each.reason},
            kept=self.kept,
            **_settings(options),
        )
        return self._with_zone(reading)

    def _said(self, tag: str) -> tuple[Any, str]:
        """What the options say of a tag, else what the table's own definition does. None means: look for it."""
        given = getattr(self.options, STANDARD_TAGS[tag] or "")
        given = (self.options.tags or {}).get(tag) if given is None else given
        if given is not None or not self.stored:
            return given, _HINTED if STANDARD_TAGS[tag] in self.hinted else _GIVEN
        field = self.stored["tags"].get(tag)
        if field is None:
            return None if tag == "TIME_START" and CLOCK not in self.columns else False, ""
        self.kept |= {tag} if field in self.columns else set()
        return field if field in self.columns else None, ""

    def _given(self, tag: str, option: str, columns: Collection[str]) -> Chosen | None:
        given, reason = self._said(tag)
        if given is None:
            return None
        is_list = option == "time" and isinstance(given, list | tuple)
        parts = given if is_list else [] if given is False else [given]
        return Chosen(tuple(named_column(part, columns, option) for part in parts), reason)

    def _given_position(self) -> Chosen | None:
        x, y = self.options.x, self.options.y
        if x is False or y is False:
            return Chosen((), _GIVEN)
        if x is None and y is None:
            return self._given("GEOMETRY", "geometry", self.fields)
        if x is None or y is None or self.options.geometry is not None:
            raise InputError("Give both x= and y=, or geometry= alone.")
        return Chosen(
            (named_column(x, self.fields, "x"), named_column(y, self.fields, "y")),
            _HINTED if "x" in self.hinted else _GIVEN,
        )

    def _latitude_first(self, places: PositionSearch, position: Chosen) -> bool | None:
        if self.options.latitude_first is not None:
            return flag(self.options.latitude_first, "latitude_first")
        return places.latitude_first(position.columns, self.crs, is_given=position.reason in (_GIVEN, ""))

    def _received(self) -> str | None:
        given = self.options.received
        if given is not None:
            return None if given is False else named_column(given, self.columns, "received")
        if CLOCK in self.columns:
            return CLOCK
        names = [name for name, column in self.columns.items() if names_the_arrival(name) and content(column)]
        names = [name for name in names if name != self.options.time]
        if len(names) > 1:
            raise AmbiguousReading(
                f"{listed(names)} fit equally as the time received. Pass received={names[0]!r} or "
                f"received={names[1]!r}, or received=False for none."
            )
        return next(iter(names), None)

    def _only_copied_the_time(self, time: tuple[str, ...]) -> bool:
        """Whether a feed is given another time, which its clock should follow."""
        old = self.stored.get("tags", {}).get("TIME_START")
        is_moved = self.received == CLOCK and self.options.received is None and time not in ((), (old,))
        return is_moved and old in self.columns and self.columns[old].equals(self.columns[CLOCK])

    def _likely_tracks(
        self, given: Chosen | None, points: np.ndarray | None, taken: list[str]
    ) -> np.ndarray | None:
        """The tracks that the rows make in the order in which they come, to judge the times by."""
        if self.sample.by_name:
            return None
        search = TrackSearch(self.sample, None, points, taken, snapshot=False)
        names = given.columns if given else search.finalists().names
        tracks = self.sample.tracks(names[0] if names else None)
        return tracks if names or not motion(tracks, None, points).zigzags else None

    def _holds_times(self, name: str) -> bool:
        column = self.fields[name]
        return column.dtype.kind == "O" and content(column) in ("moment", "date", "clock")

    def _with_zone(self, reading: Reading) -> Reading:
        """The zone that the time's header names, or that a column beside it does."""
        if reading.tz is not None or not reading.time or self.kept or "utc" in words(reading.time[-1])[-1:]:
            return reading
        if (tz := zone_of_header(reading.time[-1])) is not None:
            return replace(reading, tz=tz)
        return replace(reading, zone_column=next(filter(names_a_zone, self.fields), None))


def _settings(options: FeedOptions) -> dict[str, Any]:
    """The options that need no inference."""
    own_tags = {tag: field for tag, field in (options.tags or {}).items() if not STANDARD_TAGS.get(tag)}
    return {"tags": own_tags} | {
        name: getattr(options, name) for name in ("crs", "every", "start", "tz", "time_format")
    }


def reading_like(definition: Definition, columns: Collection[str], options: FeedOptions) -> Reading:
    """The reading of a feed that is known, for a table with these columns. An option overrules it."""
    tags, found = definition.tags, definition.recognised
    fields = [*dict.fromkeys([*columns, *definition.fields])]

    def named(option: str, *usual: str | None) -> tuple[str, ...]:
        given = getattr(options, option)
        given = usual if given is None else given if isinstance(given, list | tuple) else [given]
        return tuple(
            named_column(name, [*fields, CLOCK], option) for name in given if name not in (None, False)
        )

    shape = tags.get("GEOMETRY")
    pair = tuple(found[axis] for axis in "xy" if found.get(axis) in fields)
    position = named("x") + named("y") or named("geometry", shape)
    if options.x is False or options.geometry is False:
        position = ()
    elif position == (shape,) and shape not in columns:
        blank = {name: pd.Series([], dtype=float) for name in columns}
        with suppress(InputError), listening(lambda _: None):
            position = pair or position_by_name(blank) or position

    parts, written = found.get("time", "").split(" + "), found.get("time_format")
    time = parts if len(parts) > 1 and set(parts) <= set(columns) else [tags.get("TIME_START")]
    has_sides = position == pair and "hemispheres" in found
    usual: dict[str, Any] = {
        "crs": definition.fields[shape].crs if shape else None,
        "tz": found.get("zone"),
        "time_format": written if written in (DAY_FIRST, MONTH_FIRST) else None,
        "tags": {tag: field for tag, field in tags.items() if not STANDARD_TAGS.get(tag)},
        "latitude_first": True if "latitude_first" in found else None,
    }
    said: dict[str, Any] = _settings(options) | {"latitude_first": options.latitude_first}
    return Reading(
        track_id=next(iter(named("track_id", tags.get("TRACK_ID"))), None),
        time=named("time", *time),
        received=next(iter(named("received", CLOCK if CLOCK in columns else None)), None),
        position=position,
        hemispheres=tuple(found["hemispheres"].split(" + ")) if has_sides else (),
        geometry_field=shape,
        zone_column=found.get("zone_column") if options.tz is None else None,
        **usual | {name: given for name, given in said.items() if given not in (None, {})},
    )


def columns_of(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns by name, on a plain index. A named index, or one of times, is a column too."""
    bare = pd.DataFrame(frame, copy=False)
    bare.attrs = {}
    index, levels = frame.index, {}
    for level, name in enumerate(index.names):
        name = "time" if name is None and isinstance(index, pd.DatetimeIndex) else name
        if name is not None and name not in frame.columns:
            levels[str(name)] = pd.Series(index.get_level_values(level), name=None)
    bare.index = pd.RangeIndex(len(frame))
    columns = levels | {str(name): column for name, column in bare.items()}
    if len(columns) < len(levels) + len(frame.columns):
        names = frame.columns.map(str)
        raise InputError(
            f"More than one column is named {listed(names[names.duplicated()].unique())}. Rename one."
        )
    for name, column in columns.items():
        # ArcGIS's spatially enabled frames have a dtype of their own around dicts of Esri JSON.
        if column.dtype.name == "geometry" and not isinstance(column.dtype, GeometryDtype):
            columns[name] = pd.Series(list(column), dtype=object)
    return columns
