"""From a table and its reading to a feed whose rows are still in their own order. Nothing is guessed here."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryDtype

from ..model.batch import Batch
from ..model.clock import CLOCK, NEVER, SECOND, duration, timestamps
from ..model.definition import STANDARD_TAGS, Definition
from ..model.errors import InputError, listed, warn
from ..model.fields import UNKNOWN
from ..model.labels import ATTRS_KEY, PLAIN_NAME, label, stored_batch
from ..model.options import text
from ..model.points import Points, as_shapes
from .coordinates import crs_of
from .geometry import checked_points, shapes_from
from .inference import columns_of
from .origin import Origin
from .reading import Reading
from .time_parts import content, parts_of, read_parts
from .time_text import Times
from .times import STORED, TimeReader, moment_in, time_style
from .zones import Settle, which_pass, zone


def cast(frame: pd.DataFrame, reading: Reading, name: str | None, origin: Origin) -> pd.DataFrame:
    """A feed in the frame's order, each row with its own clock, which may run backwards."""
    caster = Caster(frame, reading, origin)
    return caster.feed(name, caster.fill_clock(caster.run()))


class Caster:
    """One table on its way to a feed: `run`, perhaps `keep`, and then `feed`. A column that it lacks is null."""

    def __init__(
        self, frame: pd.DataFrame, reading: Reading, origin: Origin, settle: Settle = which_pass
    ) -> None:
        self.reading, self.origin, self._settle = reading, origin, settle
        self.columns, self.length = columns_of(frame), len(frame)
        for name in reading.columns():
            if name not in self.columns:
                self.columns[name] = pd.Series(np.full(self.length, None, object), dtype=object)
        self.is_spare = False  # Nobody else holds the table's columns, and they can be written to.
        self.active = getattr(frame, "active_geometry_name", None)
        self.stored: Mapping[str, Any] = frame.attrs.get(ATTRS_KEY, {})
        self.tags: dict[str, str] = dict(self.stored.get("tags", {}))
        self.found: dict[str, str] = dict(self.stored.get("recognised", {}))
        self.found |= {f"{role}_reason": reason for role, reason in reading.reasons.items()}
        self.crs = None if reading.crs is None else crs_of(reading.crs)
        self.tz = None if reading.tz is None else zone(reading.tz)
        self.style = None if reading.time_format is None else time_style(reading.time_format)
        self.start = None if reading.start is None else moment_in(self.tz, reading.start, "start")

    def run(self) -> np.ndarray:
        """Convert and tag the columns. Returns each row's clock, with NEVER where it has none."""
        reading = self.reading
        self._tag("TRACK_ID", reading.track_id)
        self._position(reading.position)
        tracks, zones = (self.columns.get(name or "") for name in (reading.track_id, reading.zone_column))
        reader = TimeReader(self.origin, self.tz, self.start, tracks, zones, self._settle)
        clock = self._clock(reader, reading.received, list(reading.time))
        self.tags |= reading.tags
        self._other_times(reader)
        return clock

    def has_no_position(self) -> np.ndarray | None:
        """For each row, or None for a table that has no geometry."""
        return self.columns[self.tags["GEOMETRY"]].isna().to_numpy() if "GEOMETRY" in self.tags else None

    def keep(self, rows: np.ndarray) -> None:
        """Leave out the rows where a mask is false."""
        self.columns = {name: column[rows].reset_index(drop=True) for name, column in self.columns.items()}
        self.origin, self.length = self.origin.take(rows), int(rows.sum())

    def feed(self, name: str | None, clock: np.ndarray, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The finished feed, or `rows` of it. It shares no memory with the table, unless that `is_spare`."""
        fields: dict[str, Any] = self._fields()
        for field, column in fields.items():
            if isinstance(column.array, Points):
                fields[field] = pd.Series(as_shapes(column.array), copy=False)
        frame = pd.DataFrame(fields | {CLOCK: timestamps(clock)}, copy=rows is None and not self.is_spare)
        if rows is not None:
            frame = frame.take(rows)
            frame.index = pd.RangeIndex(len(frame))
        shapes = [field for field, column in fields.items() if isinstance(column.dtype, GeometryDtype)]
        if shapes:
            tagged = self.tags.get("GEOMETRY")
            frame = gpd.GeoDataFrame(frame, geometry=tagged if tagged in shapes else shapes[0], copy=False)
        name = self.stored.get("name", PLAIN_NAME) if name is None else text(name, "A feed's name")
        tags = {tag: field for tag, field in self.tags.items() if field in fields}
        managed = self.stored.get("managed", False)
        label(frame, Definition.trusted(name, dict.fromkeys(fields, UNKNOWN), tags, managed, self.found))
        return frame

    def batch(self, like: pd.DataFrame, clock: np.ndarray) -> Batch:
        """The rows under the label of a feed with the same fields. Nothing is copied, and no shape is made."""
        frame = pd.DataFrame(self._fields() | {CLOCK: timestamps(clock)}, copy=False)
        frame.attrs = like.attrs
        return stored_batch(frame)

    def _fields(self) -> dict[str, pd.Series]:
        return {name: column for name, column in self.columns.items() if name != CLOCK}

    def _tag(self, tag: str, field: str | None) -> None:
        option = STANDARD_TAGS[tag] or ""
        if field is None:
            self.tags.pop(tag, None)
            self.found.pop(option, None)
        elif field != self.tags.get(tag):
            self.tags[tag] = self.found[option] = field

    def _position(self, names: tuple[str, ...]) -> None:
        reading, field = self.reading, next(iter(names), None)
        is_checked = field == self.tags.get("GEOMETRY") and self.crs is None and not reading.latitude_first
        if field is None or (is_checked and isinstance(self.columns[field].dtype, GeometryDtype)):
            self._tag("GEOMETRY", field)
            return
        if len(names) == 2:
            axes = reading.axes or [(name,) for name in names]
            shapes = checked_points(self.columns, axes, self.crs, self.origin)
            self.found |= {"x": field, "y": names[1]}
            if sum(map(len, axes)) > 2:
                self.found |= {"x_parts": " + ".join(axes[0]), "y_parts": " + ".join(axes[1])}
            field = reading.geometry_field or self.tags.get("GEOMETRY") or self.active
            field = field or self._free_name("geometry")
        else:
            shapes = shapes_from(self.columns[field], field, self.crs, self.origin, reading.latitude_first)
            self.found |= {"latitude_first": "yes"} if reading.latitude_first else {}
        self.columns[field], crs = pd.Series(shapes, copy=False), shapes.crs
        self._tag("GEOMETRY", field)
        self.found["crs"] = crs.srs if len(crs.srs) < 30 else ":".join(crs.to_authority() or [crs.name])

    def _free_name(self, name: str) -> str:
        while name in self.columns:
            name += "_"
        return name

    def _clock(self, reader: TimeReader, received: str | None, time: list[str]) -> np.ndarray:
        clock = self._event_times(reader, time, keep=received == CLOCK and self.reading.keeps_time)
        if received is not None and [received] != time:
            style = None if clock is not None and content(self.columns[received]) == "epoch" else self.style
            clock, written = self._noted(reader.read(self.columns[received], received, style))
            self.columns[received] = pd.Series(timestamps(clock))
            if received != CLOCK:
                self.found["received"] = received
                self.found.setdefault("time_format", written)
            elif not self.stored:
                self.found["clock"] = CLOCK
        return self._spaced(clock, received, time)

    def _spaced(self, clock: np.ndarray | None, received: str | None, time: list[str]) -> np.ndarray:
        """The clock that the columns give, else the one that `every` does."""
        if self.reading.every is None:
            if received != CLOCK:
                self.found.pop("every", None)
            if clock is None:
                made = self.tags["GEOMETRY"] if len(self.reading.position) == 2 else None
                sent = [name for name in self.columns if name != made]
                raise InputError(
                    "A feed needs a clock, and no column looks like a time. Name one with time=, or pass "
                    f"every='1s' to space the rows evenly. To make a time with pandas, read so and then call "
                    f"ge.as_feed(feed, time=..., received=False). The columns are {listed(sent)}."
                )
            return clock
        step = duration(self.reading.every, "every")
        if clock is None or (received == CLOCK and not time and self.stored):
            self.found["every"] = f"{step / SECOND:g} s"
            return (self.start or 0) + step * np.arange(self.length, dtype=np.int64)
        if self.length:
            off = " and ".join(["time=False"] * bool(time) + ["received=False"] * bool(received))
            warn(f"every= is not used, since {received or time[-1]!r} is the clock. To use it, pass {off}.")
        return clock

    def _event_times(self, reader: TimeReader, time: list[str], *, keep: bool) -> np.ndarray | None:
        """Convert the time column. With `keep`, one that the definition already tags is left as it is."""
        if keep:
            return np.empty(0, np.int64)
        if not time:
            self._tag("TIME_START", None)
            return None
        columns = {name: self.columns[name] for name in time}
        parts = self.reading.time_parts or parts_of(columns)
        ticks, written = self._noted(read_parts(reader, columns, parts, self.style))
        field = time[-1] if len(time) < 3 and "offset" not in parts else self._free_name("time")
        self.found |= {"time_parts": " + ".join(parts)} if len(parts) > 1 else {}
        self.columns[field] = pd.Series(timestamps(ticks))
        self._tag("TIME_START", None if field == CLOCK else field)
        self.found["time"] = " + ".join(time)
        self.found["time_format"] = self.found.get("time_format", written) if written == STORED else written
        return ticks

    def _noted(self, times: Times) -> tuple[np.ndarray, str]:
        """Note which zone was taken for times that name none."""
        if (times.local & (times.ticks != NEVER)).any():
            zones = self.reading.zone_column
            self.found |= {"zone_column": zones} if zones else {"zone": str(self.tz or "UTC")}
        return times.ticks, times.format

    def _other_times(self, reader: TimeReader) -> None:
        """Every date is a moment in UTC, as GeoEvent's are."""
        for name, column in self._fields().items():
            is_end = name == self.reading.tags.get("TIME_END")
            is_naive = not self.stored and column.dtype.kind == "M" and column.dt.tz is None
            if is_end or (is_naive and self.tz is not None):
                self.columns[name] = pd.Series(timestamps(reader.read(column, name, self.style).ticks))
            elif is_naive:
                self.columns[name] = column.dt.tz_localize("UTC")

    def fill_clock(self, clock: np.ndarray, before: int = NEVER) -> np.ndarray:
        """A row with no time arrives with the row before it. For part of a feed, `before` is that of the first row."""
        missing = clock == NEVER
        if not missing.any():
            return clock
        source = self.found.get("received") or self.found.get("time", CLOCK)
        if missing.all() and before == NEVER:
            raise no_clock(source)
        warn(
            f"There is no time in {self.origin.describe(missing)}: {source!r} is null. "
            f"Each is kept, with the {CLOCK} of the row before it."
        )
        clock = np.append(clock[missing.argmin()] if before == NEVER else before, clock)
        return clock[np.maximum.accumulate(np.where(missing, 0, np.arange(1, len(clock))))]


def no_clock(source: str) -> InputError:
    """The error for a column of times that has none."""
    return InputError(
        f"{source!r} is empty, so the feed has no clock. Name another column with time=, or pass "
        "time=False and every='1s'."
    )
