"""From a plain table and the user's options to a feed whose rows are still in their own order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryDtype

from ..model.clock import CLOCK, NEVER, SECOND, Duration, duration, moment, timestamp, timestamps
from ..model.definition import STANDARD_TAGS, Definition, check_tags
from ..model.errors import InputError, listed, warn
from ..model.fields import UNKNOWN
from ..model.labels import ATTRS_KEY, PLAIN_NAME, label
from ..model.options import text
from .coordinates import crs_of
from .device_clock import check_device_clock
from .geometry import find_geometry, points_from, shapes_from
from .names import best, named_column, received_rank
from .origin import Origin
from .time_columns import content, find_time, joined
from .times import STORED, TimeReader, time_style
from .track_id import find_track_id
from .zones import check_zone_column, zone

Choice: TypeAlias = str | int | Literal[False] | None


@dataclass(frozen=True, kw_only=True)
class FeedOptions:
    """The options of `as_feed` that say what a table's columns mean."""

    track_id: Choice = None
    time: Choice | Sequence[str] = None
    received: Choice = None
    geometry: Choice = None
    x: Choice = None
    y: Choice = None
    crs: Any = None
    tags: Mapping[str, str] | None = None
    every: Duration | None = None
    start: Any = None
    tz: Any = None
    time_format: str | None = None


class Recogniser:
    """One table's recognition. `by_name_only` keeps the choice of track id the same for any part of a feed."""

    def __init__(
        self, frame: pd.DataFrame, options: FeedOptions, origin: Origin, *, by_name_only: bool = False
    ) -> None:
        self.options, self.origin, self.by_name_only = options, origin, by_name_only
        self.columns = _columns(frame)
        self.length = len(frame)
        self.is_spare = False  # Nobody else holds the table's columns, and they can be written to.
        self.active = (
            getattr(frame, "active_geometry_name", None) if isinstance(frame, gpd.GeoDataFrame) else None
        )
        self.stored: Mapping[str, Any] = frame.attrs.get(ATTRS_KEY, {})
        self.tags: dict[str, str] = dict(self.stored.get("tags", {}))
        self.found: dict[str, str] = dict(self.stored.get("recognised", {}))
        self.tz = None if options.tz is None else zone(options.tz)
        self.style = None if options.time_format is None else time_style(options.time_format)
        self.start = None if options.start is None else self._start()
        check_tags(options.tags or {}, [*self._fields(), "geometry"])

    def run(self) -> np.ndarray:
        """Convert and tag the columns. Returns each row's clock, with NEVER where it has none."""
        received, time = self._received_column(), self._time_columns()
        time = self._find_time(received) if time is None else time
        self._tag("TRACK_ID", self._track_id(time))
        self._geometry()
        tracks = self.columns.get(self.tags.get("TRACK_ID", ""))
        reader = TimeReader(self.origin, self.tz, self.start, tracks)
        clock = self._clock(reader, received, time)
        self.tags |= {
            tag: field for tag, field in (self.options.tags or {}).items() if not STANDARD_TAGS.get(tag)
        }
        self._other_times(reader)
        return clock

    def keep(self, rows: np.ndarray) -> None:
        """Leave out the rows where a mask is false."""
        self.columns = {name: column[rows].reset_index(drop=True) for name, column in self.columns.items()}
        self.origin, self.length = self.origin.take(rows), int(rows.sum())

    def feed(self, name: str | None, clock: np.ndarray, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The finished feed, or `rows` of it. It shares no memory with the table, unless that `is_spare`."""
        fields = self._fields()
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

    def _fields(self) -> dict[str, pd.Series]:
        return {name: column for name, column in self.columns.items() if name != CLOCK}

    def _choice(self, tag: str) -> Any:
        """What the options say of a tag, else what the table's own definition does. None means: look for it."""
        given = getattr(self.options, STANDARD_TAGS[tag] or "")
        given = (self.options.tags or {}).get(tag) if given is None else given
        if given is not None or not self.stored:
            return given
        if tag not in self.tags:
            return None if tag == "TIME_START" and CLOCK not in self.columns else False
        return self.tags[tag] if self.tags[tag] in self.columns else None

    def _tag(self, tag: str, field: str | None) -> None:
        option = STANDARD_TAGS[tag] or ""
        if field is None:
            self.tags.pop(tag, None)
            self.found.pop(option, None)
        elif field != self.tags.get(tag):
            self.tags[tag] = self.found[option] = field

    def _track_id(self, time: list[str]) -> str | None:
        given = self._choice("TRACK_ID")
        if given is not None:
            return None if given is False else named_column(given, self._fields(), "track_id")
        times = self.columns[time[-1]] if time else self.columns.get(CLOCK)
        return find_track_id(self._fields(), times, by_name_only=self.by_name_only)

    def _geometry(self) -> None:
        options, fields = self.options, self._fields()
        crs = None if options.crs is None else crs_of(options.crs)
        given = self._choice("GEOMETRY")
        if options.x is False or options.y is False:
            names = []
        elif options.x is not None or options.y is not None:
            if options.x is None or options.y is None or options.geometry is not None:
                raise InputError("Give both x= and y=, or geometry= alone.")
            names = [named_column(options.x, fields, "x"), named_column(options.y, fields, "y")]
        elif given is None:
            names = find_geometry(fields, crs, self.active)
        else:
            names = [] if given is False else [named_column(given, fields, "geometry")]
        if not names:
            self._tag("GEOMETRY", None)
            return
        field = names[0]
        if len(names) == 2:
            shapes = points_from(fields, names[0], names[1], crs, self.origin)
            self.found |= {"x": names[0], "y": names[1]}
            field = self.tags.get("GEOMETRY") or self.active or self._free_name("geometry")
        elif (
            field == self.tags.get("GEOMETRY")
            and crs is None
            and isinstance(fields[field].dtype, GeometryDtype)
        ):
            return  # It was checked when the feed was made.
        else:
            shapes = shapes_from(fields[field], field, crs, self.origin, chosen=given is not None)
        self.columns[field] = pd.Series(shapes, copy=False)
        self._tag("GEOMETRY", field)
        self.found["crs"] = shapes.crs.srs if len(shapes.crs.srs) < 30 else _short_name(shapes.crs)

    def _free_name(self, name: str) -> str:
        while name in self.columns:
            name += "_"
        return name

    def _received_column(self) -> str | None:
        given = self.options.received
        if given is not None:
            return None if given is False else named_column(given, self.columns, "received")
        if CLOCK in self.columns:
            return CLOCK
        fits = {name: 1 for name, column in self.columns.items() if received_rank(name) and content(column)}
        fits.pop(self.options.time if isinstance(self.options.time, str) else "", None)
        return best(fits, "the time received", "received")

    def _time_columns(self) -> list[str] | None:
        given = self._choice("TIME_START")
        if given is None or given is False:
            return None if given is None else []
        parts = given if isinstance(given, list | tuple) else [given]
        return [named_column(part, self.columns, "time") for part in parts]

    def _find_time(self, received: str | None) -> list[str]:
        return find_time({name: column for name, column in self._fields().items() if name != received})

    def _clock(self, reader: TimeReader, received: str | None, time: list[str]) -> np.ndarray:
        old_time = self.columns.get(self.tags.get("TIME_START", ""))
        if received == CLOCK and self.options.received is None and time and old_time is not None:
            # A clock that only copied the old time follows the new one.
            moved = time != [self.tags["TIME_START"]] and old_time.equals(self.columns[CLOCK])
            received = None if moved else received
        clock = self._event_times(reader, time, keep=received == CLOCK)
        if received is not None and [received] != time:
            style = None if clock is not None and content(self.columns[received]) == "epoch" else self.style
            clock, written = self._read_times(reader, self.columns[received], received, style)
            self.columns[received] = pd.Series(timestamps(clock))
            if received != CLOCK:
                self.found["received"] = received
                self.found.setdefault("time_format", written)
            elif not self.stored:
                self.found["clock"] = CLOCK
        if self.options.every is None:
            if clock is None:
                raise InputError(
                    "A feed needs a clock, and no column looks like a time. Name one with time=, or pass "
                    f"every='1s' to space the rows evenly. The columns are {listed(self.columns)}."
                )
            return clock
        step = duration(self.options.every, "every")
        if clock is None or (received == CLOCK and not time and self.stored):
            self.found["every"] = f"{step / SECOND:g} s"
            return (self.start or 0) + step * np.arange(self.length, dtype=np.int64)
        if self.length:
            off = " and ".join(
                option for option, used in (("time=False", time), ("received=False", received)) if used
            )
            warn(
                f"every= is not used, since {received or time[-1]!r} gives the clock. To use it, pass {off}."
            )
        return clock

    def _event_times(self, reader: TimeReader, time: list[str], *, keep: bool) -> np.ndarray | None:
        """Convert the time column. With `keep`, one that the definition already tags is left as it is."""
        if keep and time == [self.tags.get("TIME_START")] and self.options.time is None:
            return np.empty(0, np.int64)
        if not time:
            self._tag("TIME_START", None)
            return None
        field = time[-1] if len(time) < 3 else self._free_name("time")
        column = self.columns[field] if len(time) == 1 else joined(self.columns, time)
        if self.start is not None and len(time) == 1 and content(column) == "clock":
            day = timestamp(self.start).tz_convert(self.tz or "UTC").strftime("%Y-%m-%d")
            column = joined({"day": pd.Series([day] * self.length), field: column}, ["day", field])
        ticks, written = self._read_times(reader, column, field, self.style)
        self.columns[field] = pd.Series(timestamps(ticks))
        self._tag("TIME_START", None if field == CLOCK else field)
        self.found["time"] = " + ".join(time)
        self.found["time_format"] = self.found.get("time_format", written) if written == STORED else written
        return ticks

    def _read_times(
        self, reader: TimeReader, column: pd.Series, name: str, style: str | None
    ) -> tuple[np.ndarray, str]:
        reading = reader.read(column, name, style)
        if (reading.local & (reading.ticks != NEVER)).any():
            self.found["zone"] = str(self.tz or "UTC")
        return reading.ticks, reading.format

    def _other_times(self, reader: TimeReader) -> None:
        """Every date is a moment in UTC, as GeoEvent's are."""
        for name, column in self._fields().items():
            if name == (self.options.tags or {}).get("TIME_END"):
                self.columns[name] = pd.Series(timestamps(reader.read(column, name, self.style)[0]))
            elif not self.stored and column.dtype.kind == "M" and column.dt.tz is None:
                if self.tz is None:
                    self.columns[name] = column.dt.tz_localize("UTC")
                else:
                    self.columns[name] = pd.Series(timestamps(reader.read(column, name, None)[0]))

    def _start(self) -> int:
        start = moment(self.options.start, "start")
        if self.tz is None or pd.Timestamp(self.options.start).tz is not None:
            return start
        return int(TimeReader(Origin(), self.tz).read(pd.Series([pd.Timestamp(start)]), "start", None)[0][0])

    def check_clock(self, clock: np.ndarray) -> None:
        """Warn if the clock looks hours off, or is a device's own and looks years off."""
        field = self.tags.get("TIME_START")
        if self.tz is None and "zone" in self.found and not self.stored:
            check_zone_column(self.columns)
        if field and self.options.received is None and not self.stored and self._received_column() is None:
            others = {name: column for name, column in self._fields().items() if name != field}
            check_device_clock(clock, field, others, self.origin)

    def fill_clock(self, clock: np.ndarray) -> np.ndarray:
        """A row with no time arrives with the row before it."""
        missing = clock == NEVER
        if not missing.any():
            return clock
        source = self.found.get("received") or self.found.get("time", CLOCK)
        if missing.all():
            raise InputError(
                f"{source!r} is empty, so the feed has no clock. Name another column with time=, or pass "
                "time=False and every='1s'."
            )
        warn(
            f"There is no time in {self.origin.describe(missing)}: {source!r} is null. "
            f"Each is kept, with the {CLOCK} of the row before it."
        )
        return clock[np.maximum.accumulate(np.where(missing, missing.argmin(), np.arange(len(clock))))]


def _short_name(crs: Any) -> str:
    authority = crs.to_authority()
    return ":".join(authority) if authority else str(crs.name)


def _columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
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
