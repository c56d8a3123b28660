"""read_feed: a user's own export, as a feed."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..model.clock import NEVER, Duration, moment, timestamp
from ..model.collector import collector_paused
from ..model.definition import STANDARD_TAGS
from ..model.errors import InputError, listed, warn
from ..model.options import one_of
from ..schema.casting import Caster
from ..schema.feed import ORDERS, Order, in_order
from ..schema.inference import infer
from ..schema.origin import Origin
from ..schema.reading import Choice, FeedOptions, Reading
from ..schema.time_text import ISO
from ..schema.times import STORED
from ..schema.zones import Settle, which_pass
from .files.paths import Paths, common_name, expand
from .files.schema import Schema
from .files.tables import request_for, tables_in
from .formats.nmea_log import doubt_files, warn_of_sentences
from .formats.table import Request, Table

_MOST_BLOCKS = 50  # With a hundred columns that each lie apart, pandas warns of a fragmented frame.
_OF_THE_FILE = ("columns", "encoding", "layer", "decimal")
_STORE_TIMES = ("Parquet", "GeoPackage", "file geodatabase", "shapefile", "FlatGeobuf", "Esri JSON", "Excel")


def read_feed(
    path: Paths,
    name: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    layer: str | None = None,
    decimal: Literal[".", ","] | None = None,
    track_id: Choice = None,
    time: Choice | Sequence[str] = None,
    received: Choice = None,
    geometry: Choice = None,
    x: Choice = None,
    y: Choice = None,
    latitude_first: bool | None = None,
    crs: Any = None,
    tags: Mapping[str, str] | None = None,
    every: Duration | None = None,
    start: Any = None,
    tz: Any = None,
    time_format: str | None = None,
    order: Order = "time",
) -> pd.DataFrame:
    """Read a recorded feed from a file, or from several.

    It reads CSV, GeoEvent Simulator files, Excel, JSON, GeoJSON, Esri JSON, XML, GPX, KML, GeoPackage, shapefiles,
    file geodatabases, FlatGeobuf and Parquet, compressed or not. With the extra `formats` it also reads
    GTFS-Realtime, NMEA 0183 and raw AIS. In a notebook it prints what it took for the location, the track id
    and the time, and why. `profile(feed).reading` shows each choice that it made.

    Parameters
    ----------
    path : str, Path or list of them
        A file, a folder or a pattern.
    name : str, optional
        The GeoEvent Definition's name. By default it is the one in the file, or else the file's stem.
    columns : list of str, optional
        The names of the fields, for a file with no header or JSON whose records are lists. A Simulator file's first
        value, the definition's name, needs none.
    encoding : str
        The encoding of a text file, such as `"cp1252"`.
    layer : str, optional
        One of several sheets, layers or archived files, a list in JSON (JSON Object Name), the element of a record
        in XML (XML Object Name), a kind of GTFS-Realtime entity, or `"AIS"` or `"NMEA"` in a log of both.
    decimal : {".", ","}, optional
        The decimal sign, for numbers such as 1,234 that fit both.
    track_id : str, int or False, optional
        The column of the track id (the tag TRACK_ID). Here and for the next five, None means "recognise it", False
        "there is none", and a number is a column's place in a file with no header.
    time : str, list of str or False, optional
        The column of the event's time (TIME_START). Two are a date and a time of day, or a start and seconds after it.
    received : str or False, optional
        The column that says when each row arrived. The clock comes from it, else from `time`, else from `every`.
    geometry : str or False, optional
        The column of WKT, WKB, "x,y[,z]", Esri JSON or GeoJSON (GEOMETRY).
    x, y : str or False, optional
        The columns of longitude and latitude, or of easting and northing (X and Y Geometry Field).
    latitude_first : bool, optional
        Whether the values in `geometry` have the latitude first, as "40.7,-74.0" does.
    crs : optional
        The system that the coordinates are in, such as `"EPSG:3857"` (Default Spatial Reference). By default it
        is the data's own, or else WGS 84.
    tags : dict, optional
        Other tags, each with its field, such as `{"TIME_END": "until"}`.
    every : str, float or Timedelta, optional
        The time between rows that have no time of their own. A number is seconds.
    start : str or Timestamp, optional
        When the first row came, with `every`. Also the day of times that have no date, and what seconds count from.
    tz : str or tzinfo, optional
        The zone of times that name none, UTC by default. An hour that comes twice is settled by the rows' order.
    time_format : str, optional
        `"day first"`, `"month first"`, `"epoch seconds"`, `"Excel days"`, a `strptime` pattern, or a Java pattern
        (Expected Date Format).
    order : {"time", "file"}
        "time" sorts the rows by the clock. "file" keeps their order, and holds the clock at the latest time seen.

    Returns
    -------
    DataFrame or GeoDataFrame
        The file's fields, a geometry if there is a location, and the clock, `received_time`.

    Examples
    --------
    Ids keep their spelling, so 007 and 7 are two tracks. The late row is sorted into place.

    >>> import geoevent_nb as ge, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "vans.csv")
    ...     _ = path.write_text("van;time\\n7;23.05.2024 10:01\\n007;23.05.2024 10:00\\n")
    ...     vans = ge.read_feed(path, tz="Europe/Berlin")
    >>> [(event.track_id, f"{event.received_time:%H:%M %Z}") for event in ge.events(vans)]
    [('007', '08:00 UTC'), ('7', '08:01 UTC')]
    """
    files = FeedFiles(**locals())
    with collector_paused():
        tables, schema = list(tables_in(files.paths, files.request)), Schema(files.request)
        frame, origin = schema.frame(tables)
        schema.warn_of_absent()
        reading, first = files.reading(frame, origin, tables), replace(tables[0], columns={})
        is_own = all(table.separator for table in tables)
        del tables  # The text is as large as the feed.
        caster, clock = cast_table(frame, origin, first, reading)
        caster.is_spare = is_own and len(frame.columns) < _MOST_BLOCKS
        caster.found |= {"decimal": ","} if schema.decimal == "," and not caster.stored else {}
        feed = in_order(caster, files.name(frame, first), clock, order)
    if "ipykernel" in sys.modules and inspect.currentframe().f_back.f_globals.get("__name__") == "__main__":  # type: ignore[union-attr]
        print(_choices(caster.found))  # In a notebook's own cell, and not in a script or a library.
    return feed


class FeedFiles:
    """A feed's files with the options of `read_feed`: what reading them whole and in chunks have in common."""

    def __init__(self, path: Paths, name: str | None = None, *, order: str = "time", **options: Any) -> None:
        self.keeps_order = one_of(order, ORDERS, "order") == "file"
        asked = {each: options.pop(each) for each in _OF_THE_FILE if each in options}
        self.options = FeedOptions(**options)
        self.request = feed_request(self.options, name, **asked)
        self.paths = [file.absolute() for file in expand(path)]
        self._default_name = common_name(path, self.paths)

    def name(self, frame: pd.DataFrame, table: Table) -> str | None:
        """None leaves the name that the file itself saved."""
        given = self.request.name
        return given if given is not None or frame.attrs else table.name or self._default_name

    def reading(
        self, frame: pd.DataFrame, origin: Origin, tables: Sequence[Table], **options: Any
    ) -> Reading:
        """What the columns mean in a frame of these tables. `options` overrule the user's."""
        table, source = tables[0], origin.files[0]
        if not len(frame) and self.options.every is None and len(frame.columns) <= 1:
            remedy = " If it has one record, name its element with layer=." if table.format == "XML" else ""
            raise InputError(f"{source} has no rows and no fields, so there is no feed in it.{remedy}")
        doubt_files(tables, self.request)
        with _in_file(table, origin):
            reading = infer_with_hints(frame, table, replace(self.options, **options))
        if not reading.position and self.options.geometry is None and table.format in ("CSV", "NDJSON"):
            warn_of_sentences(frame, source)
        return reading


def _choices(found: Mapping[str, str]) -> str:
    location = f"{found['x']}, {found['y']}" if "x" in found else found.get("geometry")
    chosen = {"location": location, "track_id": found.get("track_id"), "time": found.get("time")}
    return "\n".join(
        f"{role.replace('_', ' '):<9} {name or 'none'} ({found.get(f'{role}_reason', 'as it was saved')})"
        for role, name in chosen.items()
    )


def feed_request(options: FeedOptions, name: str | None, **reading: Any) -> Request:
    """What the formats' readers need to know of a feed's options."""
    ids = [options.track_id, _tags(options).get("TRACK_ID")]
    return request_for(
        **reading,
        feed=True,
        name=name,
        named=column_names(options),
        said=_said(options),
        day=None if options.start is None else timestamp(moment(options.start, "start")).date(),
        text_columns=[each if isinstance(each, str) else f"field_{each}" for each in ids if each is not None],
        iso_times=not str(options.time_format).startswith(("%Y-%d", "yyyy-dd")),
    )


def column_names(options: FeedOptions) -> list[str]:
    """The columns that the options name."""
    times = options.time if isinstance(options.time, list | tuple) else [options.time]
    given = [options.track_id, *times, options.received, options.geometry, options.x, options.y]
    names = [f"field_{name}" if type(name) is int else name for name in (*given, *_tags(options).values())]
    return [name for name in names if isinstance(name, str)]


def _tags(options: FeedOptions) -> Mapping[str, str]:
    return options.tags if isinstance(options.tags, Mapping) else {}


def _said(options: FeedOptions) -> set[str]:
    """The options that are given, or that another settles."""
    said = {option for option, value in vars(options).items() if value is not None}
    said -= set() if options.received else {"received"}
    said |= {"geometry", "x", "y"} if said & {"geometry", "x", "y"} else set()
    return said | {STANDARD_TAGS.get(tag) or tag for tag in _tags(options)}


def infer_with_hints(
    frame: pd.DataFrame, table: Table, options: FeedOptions, *, polled: bool = False
) -> Reading:
    """The reading of some rows, by what their format suggests wherever the user said nothing."""
    said = _said(options)
    hints: dict[str, Any] = {option: name for option, name in table.hints.items() if option not in said}
    return infer(frame, replace(options, **hints), polled=polled, hinted=hints)


@contextmanager
def _in_file(table: Table, origin: Origin) -> Iterator[None]:
    """An error names the file, and the fields outside its records that an option could name."""
    try:
        yield
    except InputError as error:
        place = "" if origin.files[0] in str(error) else f"{origin.files[0]}: "
        lists_columns = table.outer and "The columns are" in str(error)
        outer = f" Outside the records are {listed(table.outer)}." if lists_columns else ""
        raise type(error)(f"{place}{error}{outer}") from None


def cast_table(
    frame: pd.DataFrame, origin: Origin, table: Table, reading: Reading, settle: Settle = which_pass
) -> tuple[Caster, np.ndarray]:
    """A file's rows, without those that are no events, and each one's clock."""
    with _in_file(table, origin):
        caster = Caster(frame, reading, origin, settle)
        clock = caster.run()
    if not caster.stored:
        told = {"format": table.format, "layer": table.layer, "separator": table.separator}
        caster.found |= {choice: value for choice, value in told.items() if value}
        caster.found |= {"header": "none"} if table.headerless else {}
        if caster.found.get("time_format") == STORED and table.format not in _STORE_TIMES:
            caster.found["time_format"] = ISO
    timeless = clock == NEVER
    has_gaps = timeless.any() and (origin.lenient or not timeless.all())
    unplaced = caster.has_no_position() if has_gaps else None
    if unplaced is not None and (stray := timeless & unplaced).any():
        warn(f"Left out {origin.describe(stray)} with neither a time nor a location.")
        caster.keep(~stray)
        clock = clock[~stray]
    return caster, clock
