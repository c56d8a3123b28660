"""Making a feed from a user's own table, and playing one again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, CLOCK_DTYPE, NEVER, SECOND, Duration, nanoseconds, timestamps
from ..model.errors import InputError
from ..model.labels import ATTRS_KEY, is_labelled
from ..model.options import one_of, whole_number
from .casting import Caster, cast
from .device_clock import warn_of_device_clock
from .inference import infer
from .numeric_text import mark_numeric_text
from .origin import Origin
from .reading import Choice, FeedOptions

Order: TypeAlias = Literal["time", "file"]
ORDERS = get_args(Order)


class FeedHolder(ABC):
    """What stands for a feed without being a frame, as a recording does."""

    @property
    @abstractmethod
    def feed(self) -> pd.DataFrame: ...


def held_frame(feed: Any) -> Any:
    """What every function does with its `feed` argument."""
    return feed.feed if isinstance(feed, FeedHolder) else feed


def as_feed(
    frame: pd.DataFrame,
    name: str | None = None,
    *,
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
    """Make a feed from a table, by finding its track id, time and location.

    Parameters
    ----------
    frame : DataFrame
        Also a GeoDataFrame, an ArcGIS spatially enabled DataFrame or MovingPandas trajectories. It is not changed.
    name : str, optional
        The GeoEvent Definition's name. By default it is the one that `frame` has, or else "Feed".
    track_id : str, int or False, optional
        The column of the track id (the tag TRACK_ID). Here and for the next five, None means "recognise it",
        and False "there is none".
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
        The table's columns, a geometry if there is a location, and the clock, `received_time`.

    Examples
    --------
    A late row is sorted into place, or with `order="file"` waits at the latest time seen.

    >>> import geoevent_nb as ge, pandas as pd
    >>> reports = pd.DataFrame({"truck": "T1", "time": ["2024-05-01 08:05", "2024-05-01 08:00"]})
    >>> ge.as_feed(reports)["received_time"].dt.minute.tolist()
    [0, 5]
    >>> ge.as_feed(reports, order="file")["received_time"].dt.minute.tolist()
    [5, 5]
    """
    frame = held_frame(frame)
    if hasattr(type(frame), "to_point_gdf"):
        frame, track_id = _from_trajectories(frame, track_id)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"as_feed takes a DataFrame, not a {type(frame).__name__}. "
            "Open a file with read_feed, or wrap rows in pd.DataFrame(rows)."
        )
    options = FeedOptions(
        track_id=track_id, time=time, received=received, geometry=geometry, x=x, y=y, crs=crs,
        tags=tags, every=every, start=start, tz=tz, time_format=time_format, latitude_first=latitude_first,
    )  # fmt: skip
    caster = Caster(frame, infer(frame, options), Origin())
    return in_order(caster, name, caster.run(), order)


def in_order(caster: Caster, name: str | None, clock: np.ndarray, order: str) -> pd.DataFrame:
    """The feed, with a clock that never runs backwards."""
    order = one_of(order, ORDERS, "order")
    warn_of_device_clock(caster, clock)
    clock = caster.fill_clock(clock)
    if order == "file" or (clock[1:] >= clock[:-1]).all():
        return mark_numeric_text(caster.feed(name, np.maximum.accumulate(clock)))
    caster.found["late"] = str(np.count_nonzero(clock < np.maximum.accumulate(clock)))
    return mark_numeric_text(caster.feed(name, clock, np.argsort(clock, kind="stable")))


def recognise(
    frame: pd.DataFrame, name: str | None, options: FeedOptions, *, by_name: bool = False
) -> pd.DataFrame:
    """Polls' rows or a plain batch as a feed in the frame's order, each row with its own clock."""
    reading = infer(frame, options, polled=True, by_name=by_name)
    return mark_numeric_text(cast(frame, reading, name, Origin()))


def _from_trajectories(trajectories: Any, track_id: Choice) -> tuple[pd.DataFrame, Choice]:
    return trajectories.to_point_gdf(), trajectories.get_traj_id_col() if track_id is None else track_id


def repeat(feed: pd.DataFrame, times: int) -> pd.DataFrame:
    """Play a recording several times over, as the GeoEvent Simulator's loop plays it.

    Each pass moves the clock and the tagged times on by the recording's span plus its usual gap.

    Parameters
    ----------
    feed : DataFrame or Recording
        The recording.
    times : int
        How many passes there are, the first included.

    Returns
    -------
    DataFrame or GeoDataFrame

    Examples
    --------
    >>> import geoevent_nb as ge, pandas as pd
    >>> reports = pd.DataFrame({"time": ["2024-05-01 08:00:00", "2024-05-01 08:00:10"]})
    >>> ge.repeat(reports, 2)["time"].dt.second.tolist()
    [0, 10, 20, 30]
    """
    feed, times = held_frame(feed), whole_number(times, "times")
    was_feed = isinstance(feed, pd.DataFrame) and is_labelled(feed) and CLOCK in feed.columns
    if not (was_feed and feed[CLOCK].dtype == CLOCK_DTYPE and feed[CLOCK].is_monotonic_increasing):
        feed = as_feed(feed, order="file" if was_feed else "time")
    stored = feed.attrs[ATTRS_KEY]
    moments = nanoseconds(feed[CLOCK])
    gaps = (steps := np.diff(moments))[steps > 0]
    period = int(moments[-1] - moments[0]) + int(np.median(gaps)) if len(gaps) else SECOND
    if len(moments) and int(moments[-1]) + period * (times - 1) >= 2**63:
        raise InputError(f"times={times} would take the clock past the year 2262. Repeat it fewer times.")
    shift = np.repeat(np.arange(times, dtype=np.int64) * period, len(feed))
    if 100 * times < len(feed):  # Each frame costs about as much as that many rows.
        looped = pd.concat([feed] * times, ignore_index=True)
    else:
        looped = feed.take(np.tile(np.arange(len(feed)), times)).reset_index(drop=True)
    tagged = (stored["tags"].get(tag) for tag in ("TIME_START", "TIME_END"))
    for field in {CLOCK, *tagged, stored.get("recognised", {}).get("received")}:
        if field in looped.columns and looped[field].dtype.kind == "M":
            ticks = nanoseconds(looped[field])
            looped[field] = timestamps(np.where(ticks == NEVER, NEVER, ticks + shift))
    return looped
