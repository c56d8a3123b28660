"""Polls: successive snapshots of one feed, each of which lists everything that exists at its time."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, moment, show_moment, timestamp, timestamps
from ..model.errors import InputError, KeywordError, did_you_mean, listed
from ..model.fields import TEXT
from ..model.options import one_of, text
from ..schema.feed import ORDERS, recognise
from ..schema.frames import definition_of
from ..schema.origin import Origin
from ..schema.reading import FeedOptions
from ..schema.times import moment_in
from .files.paths import expand
from .files.poll_times import time_in_name
from .files.schema import combine
from .files.tables import request_for, tables_in
from .formats.table import Request, Table
from .reading import column_names


class _Rows(NamedTuple):
    """Every poll's rows end to end, and for each poll in turn its clock and its number of rows."""

    table: pd.DataFrame
    sizes: dict[int, int]


class Polls(Mapping[pd.Timestamp, pd.DataFrame]):
    """Timed snapshots of one definition, empty ones included. `replay` ends a poll after each.

    It maps each poll's time to its feed.

    Parameters
    ----------
    snapshots : dict
        Each poll's time, which becomes its events' clock, with its frame. Leave a failed poll out: an empty one
        says that every track has gone.
    name : str
        The GeoEvent Definition's name.
    **options
        Those of `as_feed`, except `received` and `every`.

    Examples
    --------
    >>> import geoevent_nb as ge, pandas as pd
    >>> full, empty = pd.DataFrame({"id": ["a", "b"]}), pd.DataFrame()
    >>> polls = ge.Polls({"2024-05-01T08:00Z": full, "2024-05-01T08:05Z": empty})
    >>> [len(frame) for frame in polls.values()]
    [2, 0]
    """

    def __init__(self, snapshots: Mapping[Any, pd.DataFrame], name: str = "Polls", **options: Any) -> None:
        meanings = stamped_options(options)
        rows = (
            snapshots if isinstance(snapshots, _Rows) else _stacked(_by_clock(snapshots, meanings.tz), name)
        )
        table, clocks, sizes = rows.table, list(rows.sizes), list(rows.sizes.values())
        table[CLOCK] = timestamps(np.repeat(clocks, sizes))
        self._feed = recognise(table, text(name, "The polls' name"), meanings)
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

    @property
    def ends(self) -> list[tuple[int, int]]:
        """For a replay: each poll's clock value, and the number of rows of `feed` up to its end."""
        return [(clock, rows.stop) for clock, rows in self._rows.items()]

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
    layer: str | None = None,
    decimal: Literal[".", ","] | None = None,
    **options: Any,
) -> Polls:
    """Read saved polls, a file for each.

    A file that is blank, is cut off, says that its request failed or is one page of several is refused.

    Parameters
    ----------
    paths_or_pattern : str, Path or list of them
        A folder, a pattern or files, in any format that `read_feed` reads.
    name : str
        The GeoEvent Definition's name.
    times : list, optional
        Each poll's time, in the files' order. By default it is in the file's name, year first or as a Unix time:
        `20240501T080000Z`, `2024-05-01_08-00` or `1714550400`. With no zone it is in `tz`, or else UTC.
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
    **options
        Those of `as_feed`, except `received` and `every`: the poll's time is the clock.

    Returns
    -------
    Polls

    Examples
    --------
    >>> import geoevent_nb as ge, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "20240501T0800Z.xml").write_text('<fleet><bus id="a" lat="50" lon="10"/></fleet>')
    ...     _ = pathlib.Path(folder, "20240501T0805Z.xml").write_text("<fleet/>")
    ...     polls = ge.read_polls(folder)
    >>> {f"{time:%H:%M}": len(poll) for time, poll in polls.items()}
    {'08:00': 1, '08:05': 0}
    """
    paths = expand(paths_or_pattern)
    moments = [time_in_name(path) for path in paths] if times is None else list(times)
    if len(moments) != len(paths):
        raise InputError(
            f"There are {len(paths)} files and {len(moments)} times. Give one time for each file."
        )
    files: dict[int, Path] = {}
    for path, time in zip(paths, moments, strict=True):
        if (
            other := files.setdefault(clock := moment_in(options.get("tz"), time, "A poll's time"), path)
        ) is not path:
            raise InputError(
                f"{other.name} and {path.name} both have the time {show_moment(clock)}. Give times=."
            )

    named = column_names(stamped_options(options))
    request = request_for(
        columns=columns, encoding=encoding, layer=layer, decimal=decimal, poll=True, named=named
    )
    return Polls(_read_alike(dict(sorted(files.items())), request), name, **options)  # type: ignore[arg-type]


def _read_alike(files: Mapping[int, Path], request: Request) -> _Rows:
    """The files' rows, typed together: 7 in one file is text if another has A7."""
    paths = list(files.values())
    polls = [list(tables_in([path], request)) for path in paths]
    filled = [table for tables in polls for table in tables if len(table)]
    headers = set(map(_header, filled)) - {None}
    sizes = [sum(map(len, tables)) for tables in polls]
    for path, tables, size in zip(paths, polls, sizes, strict=True):
        if not size and not _says_that_it_is_empty(path, tables, headers):
            raise InputError(
                f"{path.name} has no rows, and neither the other polls' header nor an empty list. "
                "If its poll failed, leave it out: a failed poll is not an empty one."
            )
    rows = combine(filled or list(chain.from_iterable(polls)), request)[0]
    return _Rows(rows, dict(zip(files, sizes, strict=True)))


def _says_that_it_is_empty(path: Path, tables: Sequence[Table], headers: Collection[object]) -> bool:
    if not tables or (header := _header(tables[0])) is None:
        return path.read_bytes().strip(b"\xef\xbb\xbf \t\r\n") not in (b"", b"{}")
    return header in headers if headers else bool(header)


def _header(table: Table) -> frozenset[str] | None:
    """The column names of a CSV file or a sheet."""
    return frozenset(map(str.casefold, table.columns)) if table.separator or table.format == "Excel" else None


def stamped_options(options: Mapping[str, Any], taker: str = "Polls") -> FeedOptions:
    """`as_feed`'s options, for rows whose clock is the time of their poll or of their arrival."""
    known = [field.name for field in dataclasses.fields(FeedOptions)]
    given = {option: value for option, value in options.items() if value is not None}
    one_of(given.pop("order", "time"), ORDERS, "order")  # Both keep a poll's rows as they are.
    for option in given:
        if option in ("received", "every"):
            raise InputError(f"The time of arrival is the events' clock, so {taker} takes no {option}=.")
        if option not in known:
            raise KeywordError(
                f"There is no option {option!r}.{did_you_mean(option, known)} {taker} takes {listed(known)}."
            )
    return FeedOptions(**given, received=CLOCK)


def _by_clock(snapshots: Mapping[Any, pd.DataFrame], tz: Any) -> dict[int, pd.DataFrame]:
    """The user's frames, checked, in the order of their times."""
    if not isinstance(snapshots, Mapping) or not snapshots:
        raise InputError("Polls takes a dict of each poll's time to its frame, with one poll or more.")
    frames: dict[int, pd.DataFrame] = {}
    for time, frame in snapshots.items():
        clock = moment_in(tz, time, "A poll's time")
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"The poll at {show_moment(clock)} is a {type(frame).__name__}, not a DataFrame. "
                "Leave a failed poll out, and give an empty one as pd.DataFrame()."
            )
        if frames.setdefault(clock, frame) is not frame:
            raise InputError(f"Two polls have the time {show_moment(clock)}. Join them, or drop one.")
    return {clock: frames[clock] for clock in sorted(frames)}


def _stacked(frames: Mapping[int, pd.DataFrame], name: str) -> _Rows:
    """The frames end to end. A column that a poll lacks is null there, and keeps its type."""
    filled = [clock for clock, frame in frames.items() if len(frame)]
    filled = filled or [max(frames, key=lambda clock: frames[clock].columns.size)]
    tables = []
    for _, (first, *others) in groupby(filled, lambda clock: _layout(frames[clock])):
        frame = pd.concat([frames[clock] for clock in (first, *others)]) if others else frames[first]
        frame = frame.reset_index(drop=not any(frame.index.names))
        frame = frame if frame.columns.inferred_type == "string" else frame.rename(columns=str)
        tables.append(Table.of_frame(frame, Origin([f"The poll at {show_moment(first)}"]), "DataFrame"))
    table = combine(tables, Request(name=name))[0]
    for field, column in table.items():
        # As objects, text would lose its type in a poll that has none.
        if column.dtype == object and pd.api.types.infer_dtype(column) == "string":
            table[field] = column.astype(TEXT)
    return _Rows(table, {clock: len(frame) for clock, frame in frames.items()})


def _layout(frame: pd.DataFrame) -> object:
    """What frames share if pandas can stack them as they are, which is far quicker than taking each apart."""
    if any(frame.index.names):
        return object()
    dtypes = frame.dtypes.tolist()
    systems = [frame.iloc[:, at].array.crs for at, dtype in enumerate(dtypes) if dtype.name == "geometry"]
    return type(frame), frame.columns.tolist(), dtypes, systems, frame.attrs
