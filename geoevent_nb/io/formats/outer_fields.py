"""Fields that stand outside a document's list of records, such as a header's time or a vehicle's id."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from ...schema.names import (
    GENERIC_ID,
    describes,
    has_time,
    plain_rank,
    says_when_written,
    time_rank,
    track_rank,
    words,
)
from ...schema.sample import Sample
from ...schema.time_columns import TimeSearch, content, look_of
from .records import Record, frame_of
from .table import Request, Table

_FIXES = re.compile(r"(position|pos|point|pt|p|location|fix|history|track|trail|ping)(e?s)?")


def with_outer_fields(
    table: Table,
    groups: Sequence[tuple[Record, int]],
    request: Request,
    *,
    recognise: bool,
    list_name: str = "",
    all_text: bool = False,
) -> Table:
    """The table with a column for each outer field that an option names, or that is the id or the time.

    `groups` has the flat outer fields of each run of rows, and the run's length. Without `recognise`, only a
    feed that would have no clock gets a column that it did not ask for.
    """
    frame = table.rows
    own = {name.casefold() for name in frame.columns}
    offered = {
        name: value for outer, _ in groups for name, value in outer.items() if name.casefold() not in own
    }
    named = {name.strip().casefold() for name in request.named}
    plain = {name: value for name, value in offered.items() if not isinstance(value, list | dict)}
    taken = {name for name in offered if name.casefold() in named}
    hints: dict[str, str] = {}
    if recognise and len(frame):
        ids = _ids(plain, frame, groups, list_name)
        taken.update(ids)
        if ids and not any(map(track_rank, ids)) and track_rank(ids[0].rpartition(".")[2]):
            hints["track_id"] = ids[0]
        if not has_time(frame.columns):
            taken.update(name for name in plain if time_rank(name) >= 5)
    wants_time = (recognise or request.feed) and not request.has_clock and len(frame)
    if wants_time and not any(time_rank(name) >= 5 for name in taken):
        times = [name for name, value in plain.items() if _can_be_time(name, value)]
        if times and not _times_in(frame):
            hints["time"] = max(times, key=time_rank)
            taken.add(hints["time"])
    table = replace(table, outer=[name for name in offered if name not in taken])
    if not taken:
        return table
    names = [name for name in offered if name in taken]
    records = [
        record for outer, size in groups for record in [{name: outer.get(name) for name in names}] * size
    ]
    added = frame_of(records, request, table.origin, all_text=all_text)
    for place, name in enumerate(added.columns):
        frame.insert(place, name, added[name])
    return replace(table, hints={**hints, **table.hints})


def with_header_time(table: Table, own: Collection[str]) -> Table:
    """For records that are lists of values: if their time is their header's, a value may count seconds from it."""
    times = _times_in(table.rows)
    is_shared = len(times) == 1 and times[0] not in own
    return replace(table, hints={"time": times[0], **table.hints}) if is_shared else table


def _ids(
    outer: Record, frame: pd.DataFrame, groups: Sequence[tuple[Record, int]], list_name: str
) -> list[str]:
    own = max(map(track_rank, frame.columns), default=0)
    if own >= GENERIC_ID:
        # In a list of locations, an `id` that never repeats numbers the location.
        ids = [name for name in frame.columns if track_rank(name) >= GENERIC_ID]
        numbers_fixes = _FIXES.fullmatch("".join(words(list_name)[-1:])) and all(
            plain_rank(name) == GENERIC_ID and _is_unique(frame[name], groups) for name in ids
        )
        return [name for name in outer if numbers_fixes and track_rank(name) >= 5]
    ids = [name for name in outer if (plain_rank if own else track_rank)(name) >= 1]
    if ids or own:
        return ids
    # Of several lists, each is a track, and what tells them apart is its name.
    varied = [name for name in reversed(outer) if len({str(group.get(name)) for group, _ in groups}) > 1]
    named = [name for name in varied if track_rank(name.rpartition(".")[2])]
    # Under other names, the inference sees which of them makes tracks.
    return named[:1] or [
        name for name in varied if not describes(name) and look_of(outer[name]) in (None, "digits")
    ]


def _is_unique(column: pd.Series, groups: Sequence[tuple[Record, int]]) -> bool:
    """Within the first list, since each may count from 1."""
    return column.head(groups[0][1]).astype(str).is_unique


def _can_be_time(name: str, value: object) -> bool:
    return look_of(value) in ("moment", "epoch") and (time_rank(name) >= 4 or says_when_written(name))


def _times_in(frame: pd.DataFrame) -> list[str]:
    times = TimeSearch(Sample(dict(frame.items()), by_name=True), list(frame.columns)).ranks
    # A column called `t` may hold a type, or seconds since a start.
    return [time[0] for time in times if content(frame[time[0]]) not in (None, "digits") or time[1:]]
