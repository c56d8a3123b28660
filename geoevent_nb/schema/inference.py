"""One inference for files, frames, polls and Live: what a table's columns mean, held against a sample of its rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias

import pandas as pd
from geopandas.array import GeometryDtype

from ..model.clock import CLOCK
from ..model.definition import STANDARD_TAGS, Definition, check_tags
from ..model.errors import InputError, listed, quietly
from ..model.labels import ATTRS_KEY
from ..model.options import flag
from .coordinates import ask_about_o, axis_parts, crs_of
from .names import is_headerless, named_column, names_a_zone, names_the_arrival, words
from .position import LocationRole, position_by_name
from .reading import AmbiguousReading, Chosen, Columns, FeedOptions, Reading
from .sample import Array, Sample
from .time_columns import TimeRole
from .time_parts import content, parts_of
from .time_text import DAY_FIRST, MONTH_FIRST, zone_of_header
from .track_id import TrackRole

Names: TypeAlias = Collection[str]
_ROLES = ("TRACK_ID", "GEOMETRY", "TIME_START")
_GIVEN, _HINTED, _STORED = "an option names it", "the file's layout gives it", ""


def infer(
    frame: pd.DataFrame,
    options: FeedOptions,
    *,
    polled: bool = False,
    by_name: bool = False,
    hinted: Names = (),
) -> Reading:
    """The one reading that fits. If two do, `AmbiguousReading` names both.

    Rows that are `polled` list what exists, so an id need not come twice. `by_name` goes by the names alone, so that
    any part of a feed gives the same reading. `hinted` are the options that a file's format gave, and not the user.
    """
    columns, stored = columns_of(frame), frame.attrs.get(ATTRS_KEY, {})
    sample = Sample({name: column for name, column in columns.items() if name != CLOCK}, by_name=by_name)
    check_tags(options.tags or {}, [*sample.table, "geometry"])
    track, place, time = (_said(tag, options, frame, columns, hinted) for tag in _ROLES)
    received, keeps_time = _received(options, columns), time is not None and time.reason == _STORED
    if place is None and (active := getattr(frame, "active_geometry_name", None)) in sample.table:
        place = Chosen((str(active),), "it is the table's geometry")

    # Each role is judged with the likeliest columns in those that are not settled yet.
    has_clock = options.every is not None or received is not None
    names = [name for name in sample.table if time is None and name != received]
    times = TimeRole(sample, names, options, numbers=not (has_clock or by_name))
    likeliest = time.columns if time else next(iter(times.ranks))
    crs = None if options.crs is None else crs_of(options.crs)
    places = LocationRole(sample, crs, lambda: times.ticks(likeliest))
    place = place or places.choose()
    axes = axis_parts(sample.table, place.columns)
    taken = [*place.columns, *(name for parts in axes for name in parts), received or ""]
    ask_about_o(columns, axes[0] if axes else place.columns, places.option(place.columns))
    points = None if track and time and not hinted else places.points(place.columns)
    if time is None or "time" in hinted:
        time = times.choose_for(cache(lambda: _likely_tracks(sample, track, points, taken)), points, time)
    times.ask_about_epoch(() if keeps_time or CLOCK in time.columns else time.columns)
    # Lines that start with a constant are not always a Simulator's, whose second value is the id.
    is_void = (
        track and "track_id" in hinted and is_headerless(sample.table) and sample.count(track.columns) == 1
    )
    if track is None or is_void:
        ticks = times.ticks(time.columns or (received or CLOCK,))
        is_snapshot = polled or ticks is None or bool((ticks == ticks[:1]).all())
        role = TrackRole(sample, ticks, points, [*taken, *time.columns], is_snapshot)
        track = role.choose() if track is None or role.motion(()).is_wild else track

    # A feed that is given another time has a clock that only copied the old one.
    old = stored.get("tags", {}).get("TIME_START")
    is_moved = received == CLOCK and options.received is None and time.columns not in ((), (old,))
    if options.latitude_first is None:
        latitude_first = places.latitude_first(place.columns, is_given=place.reason in (_GIVEN, _STORED))
    else:
        latitude_first = flag(options.latitude_first, "latitude_first")
    chosen = {"track_id": track, "time": time, "location": place}
    reading = Reading(
        track_id=next(iter(track.columns), None),
        time=time.columns,
        time_parts=() if keeps_time else parts_of({name: columns[name] for name in time.columns}),
        keeps_time=keeps_time,
        received=None if is_moved and old in columns and columns[old].equals(columns[CLOCK]) else received,
        position=place.columns,
        axes=axes,
        reasons={role: each.reason for role, each in chosen.items() if each.reason},
        **_settings(replace(options, latitude_first=latitude_first)),
    )
    if options.tz is not None or not time.columns or keeps_time or "utc" in words(time.columns[-1])[-1:]:
        return reading
    tz = zone_of_header(time.columns[-1])
    return replace(reading, tz=tz, zone_column=None if tz else next(filter(names_a_zone, sample.table), None))


def _named(given: Any, columns: Names, option: str) -> Columns:
    """The columns that an option names. False is none, and only a time can have several."""
    parts = given if option == "time" and isinstance(given, list | tuple) else [given]
    return tuple(named_column(part, columns, option) for part in parts if part is not False)


def _said(
    tag: str, options: FeedOptions, frame: pd.DataFrame, columns: Names, hinted: Names
) -> Chosen | None:
    """What the options say of a tag, else what the table's own definition does. None means: look for it."""
    option, x, y, stored = STANDARD_TAGS[tag] or "", options.x, options.y, frame.attrs.get(ATTRS_KEY, {})
    fields = [name for name in columns if name != CLOCK or option == "time"]
    if option == "geometry" and (x is not None or y is not None):
        if x is False or y is False:
            return Chosen((), _GIVEN)
        if x is None or y is None or options.geometry is not None:
            raise InputError("Give both x= and y=, or geometry= alone.")
        return Chosen(_named(x, fields, "x") + _named(y, fields, "y"), _HINTED if "x" in hinted else _GIVEN)
    given = (options.tags or {}).get(tag) if getattr(options, option) is None else getattr(options, option)
    if given is not None:
        return Chosen(_named(given, fields, option), _HINTED if option in hinted else _GIVEN)
    if (field := stored.get("tags", {}).get(tag)) is not None:
        return Chosen((field,), _STORED) if field in columns else None
    return Chosen((), _STORED) if stored and (option != "time" or CLOCK in columns) else None


def _received(options: FeedOptions, columns: Mapping[str, pd.Series]) -> str | None:
    if options.received is not None:
        return None if options.received is False else named_column(options.received, columns, "received")
    named = (name for name in columns if names_the_arrival(name) and name != options.time)
    names = [CLOCK] if CLOCK in columns else [name for name in named if content(columns[name])]
    if len(names) > 1:
        raise AmbiguousReading(
            f"{listed(names)} fit equally as the time received. Pass received={names[0]!r} or "
            f"received={names[1]!r}, or received=False for none."
        )
    return next(iter(names), None)


def _likely_tracks(sample: Sample, given: Chosen | None, points: Array, taken: list[str]) -> Array:
    """Those that the rows make in the order in which they come, or None if nothing shows which belong together."""
    role = TrackRole(sample, None, points, taken, False)
    label = given.columns if given else role.finalists()[0][0]
    return sample.tracks(label) if label or not role.motion(()).zigzags else None


def _settings(options: FeedOptions) -> dict[str, Any]:
    """The options that need no inference."""
    own_tags = {tag: field for tag, field in (options.tags or {}).items() if not STANDARD_TAGS.get(tag)}
    names = ("crs", "every", "start", "tz", "time_format", "latitude_first")
    return {"tags": own_tags} | {name: getattr(options, name) for name in names}


def reading_like(definition: Definition, columns: Names, options: FeedOptions) -> Reading:
    """The reading of a feed that is known, for a table with these columns. An option overrules it."""
    tags, found, shape = definition.tags, definition.recognised, definition.tags.get("GEOMETRY")
    fields = [*dict.fromkeys([*columns, *definition.fields, CLOCK])]

    def named(option: str, usual: Any) -> Columns:
        given = getattr(options, option)
        return _named((usual or False) if given is None else given, fields, option)

    def listed_as(choice: str) -> Columns:
        return tuple(found[choice].split(" + ")) if choice in found else ()

    pair = tuple(found[axis] for axis in "xy" if found.get(axis) in fields)
    position = () if options.x is False else named("x", None) + named("y", None) or named("geometry", shape)
    if position == (shape,) and shape not in columns:
        with suppress(InputError), quietly():
            position = pair or position_by_name(dict.fromkeys(columns, pd.Series(dtype=float))) or position
    parts, written = listed_as("time"), found.get("time_format")
    time = named("time", parts if len(parts) > 1 and set(parts) <= set(columns) else tags.get("TIME_START"))
    usual: dict[str, Any] = {
        "crs": definition.fields[shape].crs if shape else None,
        "tz": found.get("zone"),
        "time_format": written if written in (DAY_FIRST, MONTH_FIRST) else None,
        "tags": {tag: field for tag, field in tags.items() if not STANDARD_TAGS.get(tag)},
        "latitude_first": True if "latitude_first" in found else None,
    }
    return Reading(
        track_id=next(iter(named("track_id", tags.get("TRACK_ID"))), None),
        time=time,
        time_parts=listed_as("time_parts") if time == parts else (),
        received=next(iter(named("received", CLOCK in columns and CLOCK)), None),
        position=position,
        axes=(listed_as("x_parts"), listed_as("y_parts")) if position == pair and "x_parts" in found else (),
        geometry_field=shape,
        zone_column=found.get("zone_column") if options.tz is None else None,
        **usual | {name: given for name, given in _settings(options).items() if given not in (None, {})},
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
