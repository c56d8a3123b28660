"""Fields that stand outside a document's list of records, such as a header's time or a vehicle's id."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from ...schema.names import GENERIC_ID, has_time, plain_rank, says_when_written, time_rank, track_rank, words
from ...schema.time_parts import look_of
from .records import Record
from .table import Request, Table

_REPORTS = re.compile(r"(position|pos|point|pt|p|location|fix|history|track|trail|ping)(e?s)?")


def with_outer_fields(
    table: Table, outer: Sequence[Record], request: Request, *, recognise: bool = True
) -> Table:
    """The table with a column for each outer field that an option names, or that is the id or the time that it lacks.

    `outer` has each row's. Without `recognise`, only a feed with no clock gets a column that it did not ask for.
    """
    if not len(table):
        return table
    own, named = set(map(str.casefold, table.columns)), {name.strip().casefold() for name in request.named}
    offered = {name: held for name, held in outer[-1].items() if name.casefold() not in own}
    plain = {name: held for name, held in offered.items() if not isinstance(held, list | dict)}
    taken = {name for name in offered if name.casefold() in named}
    if recognise:
        taken.update(name for name in plain if _is_the_id(name, table, outer))
        taken.update(name for name in plain if time_rank(name) >= 5 and not has_time(table.columns))
    times = [name for name, held in plain.items() if _can_be_the_time(name, held)]
    has_clock = {"time", "every", "received"} & {*request.said} or any(time_rank(name) >= 5 for name in taken)
    hints = {}
    if times and (recognise or request.feed) and not has_clock and not _times_in(table.columns):
        hints["time"] = max(times, key=time_rank)
        taken.add(hints["time"])
    columns = {name: [row.get(name) for row in outer] for name in offered if name in taken} | dict(
        table.columns
    )
    if request.columns and len(times := _times_in(columns)) == 1 and times[0] not in request.columns:
        hints["time"] = times[0]  # For lists of values, of which one may count seconds from it.
    left = [name for name in offered if name not in taken]
    return replace(table, columns=columns, hints=hints | dict(table.hints), outer=left)


def _is_the_id(name: str, table: Table, outer: Sequence[Record]) -> bool:
    ids = {own: rank for own in table.columns if (rank := track_rank(own))}
    if not ids:  # A weak name, such as a log's `sender`, will do if its values tell the rows apart.
        return track_rank(name) >= 1 or (track_rank(name) > 0 and len({row.get(name) for row in outer}) > 1)
    if max(ids.values()) < GENERIC_ID:
        return plain_rank(name) >= 1
    # In a list of locations, an `id` that never repeats only numbers them.
    is_of_reports = track_rank(name) >= 5 and _REPORTS.fullmatch("".join(words(table.layer or "")[-1:]))
    return bool(is_of_reports) and all(
        plain_rank(own) == GENERIC_ID and len(set(map(str, table.columns[own]))) == len(table)
        for own, rank in ids.items()
        if rank >= GENERIC_ID
    )


def _can_be_the_time(name: str, value: object) -> bool:
    return look_of(value) in ("moment", "epoch") and (time_rank(name) >= 4 or says_when_written(name))


def _times_in(columns: Mapping[str, Any]) -> list[str]:
    """A moment is a time under any name. A number or a part of one needs a name that says so."""
    found = []
    for name, column in columns.items():
        looks = {look_of(held) for held in islice(column, 20) if not isinstance(held, list | dict)}
        if (
            "moment" in looks
            or name.lower() == "year"
            or (looks & {"epoch", "date", "clock"} and time_rank(name) > 1)
        ):
            found.append(name)
    return found
