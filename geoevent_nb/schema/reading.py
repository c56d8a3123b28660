"""What a table's columns mean: what the user says of them, and the reading that settles the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from ..model.clock import Duration
from ..model.errors import InputError

Choice: TypeAlias = str | int | Literal[False] | None
Columns: TypeAlias = tuple[str, ...]  # Those that have one role together, such as x and y. There may be none.


class AmbiguousReading(InputError):
    """The data supports two readings. The message names both, and the option for each."""


class Chosen(NamedTuple):
    """The columns that have one role, such as the time, and why."""

    columns: Columns
    reason: str


@dataclass(frozen=True, kw_only=True)
class FeedOptions:
    """The options of `as_feed` that say what a table's columns mean. None leaves it to the inference."""

    track_id: Choice = None
    time: Choice | Sequence[str] = None
    received: Choice = None
    geometry: Choice = None
    x: Choice = None
    y: Choice = None
    latitude_first: bool | None = None
    crs: Any = None
    tags: Mapping[str, str] | None = None
    every: Duration | None = None
    start: Any = None
    tz: Any = None
    time_format: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to make a feed of any table with these columns. `infer` finds it once, and `cast` applies it."""

    track_id: str | None = None
    time: Columns = ()
    time_parts: tuple[str, ...] = ()  # What each of them is, such as "date". With none, the values say.
    keeps_time: bool = False  # Whether the table's own definition gave the time.
    received: str | None = None
    position: Columns = ()  # One column of geometry, or x and y.
    axes: tuple[Columns, ...] = ()  # For x and for y: it, and any columns of its minutes and its hemisphere.
    latitude_first: bool | None = None
    geometry_field: str | None = None  # What the points from x and y are called, if not "geometry".
    zone_column: str | None = None
    crs: Any = None
    tags: Mapping[str, str] = field(default_factory=dict)
    every: Duration | None = None
    start: Any = None
    tz: Any = None
    time_format: str | None = None
    reasons: Mapping[str, str] = field(default_factory=dict)  # For "track_id", "time" and "location".

    def columns(self) -> list[str]:
        """All that it reads."""
        names = (self.track_id, *self.time, self.zone_column, self.received, *self.position)
        return [name for name in (*names, *sum(self.axes, ()), *self.tags.values()) if name]
