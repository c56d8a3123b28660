"""Polls: successive snapshots of one feed, each of which lists everything that exists at its time."""

from __future__ import annotations

import copy
import datetime as dt
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, moment, show_moment, timestamp, timestamps
from ..model.columns import cast, column_of, nulls, stack
from ..model.errors import InputError
from ..model.feed import as_feed
from ..model.fields import UNKNOWN, common_type, type_of_column
from ..model.frames import ATTRS_KEY, definition_of, label
from ..model.options import text
from ..model.recognition.origin import Origin
from ..model.recognition.times import TimeReader
from ..model.recognition.zones import zone
from .layer import frame_of, geometry_of
from .paths import expand
from .tables import read_table

_EPOCH_IN_NAME = re.compile(r"(?<!\d)(1[0-8]\d{8})(\d{3})?(?!\d)")
_DATE_IN_NAME = re.compile(
    r"""(?<!\d) ((?:19|20)\d\d) [-_.]? (\d\d) [-_.]? (\d\d)
    (?: [T_ -]? (\d\d) (?: [-_.:h]? (\d\d) (?: [-_.:m]? (\d\d) (?: \.? (\d{3}(?:\d{3})?) )? )? )?
        (Z | \+\d\d[-_:]?\d\d | (?<=\d{6})-[01]\d[03]0 | -\d\d:\d\d)? )? (?!\d)""",
    re.VERBOSE,
)


class Polls(Mapping[pd.Timestamp, pd.DataFrame]):
    """Timed snapshots of one definition, empty ones included. `replay` ends a poll after each.

    `snapshots` maps each poll's time, which becomes its events' clock, to a frame. The options are `as_feed`'s.
    Leave a failed poll out: an empty one says that every track has gone.

    >>> polls = Polls({"2024-05-01T08:00Z": pd.DataFrame({"id": ["a", "b"]}), "2024-05-01T08:05Z": pd.DataFrame()})
    >>> [len(frame) for frame in polls.values()]
    [2, 0]
    """

    def __init__(self, snapshots: Mapping[Any, pd.DataFrame], name: str = "Polls", **options: Any) -> None:
        if not isinstance(snapshots, Mapping) or not snapshots:
            raise InputError("Polls takes a dict of each poll's time to its frame, with one poll or more.")
        for option in options.keys() & {"received", "every"}:
            raise InputError(f"A poll's own time is its events' clock, so Polls takes no {option}=.")
        frames: dict[int, pd.DataFrame] = {}
        for time, frame in snapshots.items():
            clock = _poll_time(time, options.get("tz"))
            if not isinstance(frame, pd.DataFrame):
                raise InputError(
                    f"The poll at {show_moment(clock)} is a {type(frame).__name__}, not a DataFrame. "
                    "Leave a failed poll out, and give an empty one as pd.DataFrame()."
                )
            if frames.setdefault(clock, frame) is not frame:
                raise InputError(f"Two polls have the time {show_moment(clock)}. Join them, or drop one.")
        clocks = sorted(frames)
        sizes = [len(frames[clock]) for clock in clocks]
        table = _stacked([frames[clock] for clock in clocks])
        table[CLOCK] = timestamps(np.repeat(clocks, sizes))
        self._feed = as_feed(table, text(name, "The polls' name"), received=CLOCK, **options)
        stops = np.cumsum(sizes).tolist()
        self._rows = {
            clock: slice(stop - size, stop) for clock, size, stop in zip(clocks, sizes, stops, strict=True)
        }
        self._refuse_polls_with_no_ids()

    @property
    def feed(self) -> pd.DataFrame:
        """Every poll's rows as one feed, which no longer says where polls end."""
        return self._feed.copy()

    def __getitem__(self, time: Any) -> pd.DataFrame:
        try:
            return self._feed.iloc[self._rows[moment(time, "time")]].reset_index(drop=True)
        except (InputError, KeyError):
            raise KeyError(time) from None

    def __iter__(self) -> Iterator[pd.Timestamp]:
        return map(timestamp, self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        span = f"{show_moment(min(self._rows))} to {show_moment(max(self._rows))}"
        return f"<Polls {definition_of(self._feed).name!r}: {len(self):,} polls, {len(self._feed):,} rows, {span}>"

    def _timeline(self) -> tuple[pd.DataFrame, list[tuple[int, int]]]:
        """The feed, and for each poll its time and the number of rows up to its end."""
        return self._feed, [(clock, rows.stop) for clock, rows in self._rows.items()]

    def _renamed(self, name: str) -> Self:
        twin = copy.copy(self)
        twin._feed = self._feed.copy(deep=False)
        label(twin._feed, definition_of(self._feed)._with(name=name))
        return twin

    def _refuse_polls_with_no_ids(self) -> None:
        """An error message saved in place of a poll has rows but no track, and would orphan them all."""
        field = definition_of(self._feed).tags.get("TRACK_ID")
        has_id = self._feed[field].notna().to_numpy() if field else np.ones(len(self._feed), bool)
        for clock, rows in self._rows.items():
            if rows.stop > rows.start and not has_id[rows].any():
                raise InputError(
                    f"The poll at {show_moment(clock)} has rows, but none with a {field!r}. "
                    "If it failed, leave it out: a failed poll is not an empty one."
                )


def read_polls(
    paths_or_pattern: Any,
    name: str = "Polls",
    *,
    times: Iterable[Any] | None = None,
    columns: Sequence[str] | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> Polls:
    """Polls from files, one each: a folder, a pattern or a list. The other options are `read_feed`'s.

    A poll's time is in its file's name, year first or as a Unix time, or else in `times`, in the files' order.
    A file that is blank or cut off is an error, never an empty poll.
    """
    paths = expand(paths_or_pattern)
    moments = [_time_in_name(path) for path in paths] if times is None else list(times)
    if len(moments) != len(paths):
        raise InputError(
            f"There are {len(paths)} files and {len(moments)} times. Give one time for each file."
        )
    files: dict[int, Path] = {}
    for path, time in zip(paths, moments, strict=True):
        if (other := files.setdefault(clock := _poll_time(time, options.get("tz")), path)) is not path:
            raise InputError(
                f"{other.name} and {path.name} both have the time {show_moment(clock)}. Give times=."
            )

    frames = [_read_poll(path, columns=columns, encoding=encoding) for path in paths]
    # An id such as 7 in one file must be read as text if another file has A7 or 007.
    if mixed := _text_in_some(frames):
        frames = [_read_poll(path, columns=columns, encoding=encoding, text_columns=mixed) for path in paths]
    return Polls(dict(zip(map(timestamp, files), frames, strict=True)), name, **options)


def _read_poll(path: Path, **options: Any) -> pd.DataFrame:
    frame = read_table(path, **options)
    if frame.empty and not path.read_bytes().strip(b"\xef\xbb\xbf\x00 \t\r\n"):
        raise InputError(
            f"{path.name} is blank, so its poll failed. Leave it out: an empty poll still has a header or a []."
        )
    return frame


def _text_in_some(frames: Sequence[pd.DataFrame]) -> list[str]:
    seen: dict[str, set[bool]] = {}
    for frame in frames:
        for name, column in frame.items():
            if column.notna().any():
                seen.setdefault(name, set()).add(column.dtype.kind in "iuf")
    return [name for name, numeric in seen.items() if len(numeric) > 1]


def _time_in_name(path: Path) -> dt.datetime:
    if found := _DATE_IN_NAME.search(path.name):
        year, month, day, hour, minute, second, fraction, offset = found.groups("")
        clock = (
            f"{hour or '00'}:{minute or '00'}:{second or '00'}.{fraction or 0}{offset[:3]}{offset[3:][-2:]}"
        )
        try:
            return dt.datetime.fromisoformat(f"{year}-{month}-{day}T{clock}")
        except ValueError:
            pass
    elif found := _EPOCH_IN_NAME.search(path.name):
        return pd.Timestamp(int(found[1] + (found[2] or "000")), unit="ms", tz="UTC")
    raise InputError(
        f"The name {path.name} holds no time such as 20240501T080000Z. Give each poll's with times=."
    )


def _poll_time(time: Any, tz: Any) -> int:
    clock = moment(time, "A poll's time")
    if tz is None or pd.Timestamp(time).tz is not None:
        return clock
    local = pd.Series([pd.Timestamp(clock)])
    return int(TimeReader(Origin(), zone(tz)).read(local, "a poll's time", None)[0][0])


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The frames end to end. A column that a poll lacks or leaves empty is null there, and keeps its type."""
    filled = [frame for frame in frames if len(frame)] or [max(frames, key=lambda frame: frame.columns.size)]
    filled = [frame.reset_index() if any(frame.index.names) else frame for frame in filled]
    columns = {}
    for name in dict.fromkeys(name for frame in filled for name in frame.columns if name != CLOCK):
        parts = [column_of(frame[name]) if name in frame.columns else None for frame in filled]
        if any(part is not None and not pd.isna(part).all() for part in parts):
            parts = [None if part is None or pd.isna(part).all() else part for part in parts]
        crs = next((part.crs for part in parts if getattr(part, "crs", None)), None)
        parts = [part.to_crs(crs) if getattr(part, "crs", None) else part for part in parts]
        kind = common_type(UNKNOWN if part is None else type_of_column(part) for part in parts)
        pieces = zip(parts, filled, strict=True)
        columns[name] = stack(
            [nulls(kind, len(frame)) if part is None else cast(part, kind) for part, frame in pieces]
        )
    table = frame_of(columns, next(filter(None, map(geometry_of, filled)), None))
    if all(ATTRS_KEY in frame.attrs for frame in filled):
        table.attrs = {ATTRS_KEY: filled[0].attrs[ATTRS_KEY]}
    return table
