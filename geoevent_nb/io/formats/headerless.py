"""With no header to go by, the values say what each field is."""

from __future__ import annotations

import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pyarrow.compute as pc

from ...model.errors import listed
from ...schema.coordinates import hemisphere_axis
from ...schema.names import axis, shape_rank
from ...schema.shapes import PAIR, notation
from ...schema.time_columns import DATE
from .layout import SAMPLE_ROWS, is_time
from .table import Request, Table

Values = dict[str, list[str]]


@dataclass
class _Guess:
    hints: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)


def with_guesses(tables: Sequence[Table], request: Request) -> Table:
    """The first table, with hints and doubts if it has no header. The others show which fields never change."""
    first = tables[0]
    if not first.headerless:
        return first
    head = first.rows.slice(0, SAMPLE_ROWS).to_pydict()
    values = {name: filled for name, cells in head.items() if (filled := list(filter(None, cells)))}
    guess, source = _Guess(), first.origin.files[0]
    if not any(axis(name) or shape_rank(name) for name in values):
        _guess_position(guess, values, source)
    if request.columns is None:
        times = _guess_time(guess, values, source)
        _guess_track_id(guess, values, {*times, *request.named}, tables)
    return replace(first, hints=guess.hints, doubts=guess.doubts)


def _guess_time(guess: _Guess, values: Values, source: str) -> list[str]:
    times = [name for name, cells in values.items() if is_time(cells[0])]
    if not times or any(DATE.match(values[name][0]) for name in times):
        return times
    guess.hints["time"] = times[-1]
    if len(times) > 1:
        guess.doubts["time"] = f"{source} has no header, and {times[-1]!r} is taken as the time. Pass time=."
    return times[-1:]


def _guess_track_id(guess: _Guess, values: Values, others: Collection[str], tables: Sequence[Table]) -> None:
    source, names = tables[0].origin.files[0], list(values)
    places = _coordinates({name: cells for name, cells in values.items() if not is_time(cells[0])})
    labels = [
        name for name in names if name not in others and name not in places and _are_labels(values[name])
    ]
    if labels and _counts_up(values[labels[0]]):
        labels = labels[1:]
    if not labels:
        whole = [name for name in names if name in places and "".join(values[name]).isdecimal()]
        if len(whole) == 2 and whole[0] not in others:
            guess.hints["track_id"] = ""
            guess.doubts["track_id"] = (
                f"{source} has no header, and {listed(whole)} may be a position, so the feed has no track id. "
                f"If the first is an id, pass track_id={whole[0]!r}; if not, track_id=False."
            )
        return
    # After a constant that may be a lone track's id, what follows the position is a speed or a state.
    position = min(map(names.index, places), default=len(names))
    likely = [labels[0], *(name for name in labels[1:] if names.index(name) < position)]
    chosen = next((name for name in likely if not _is_constant(name, values[name], tables)), None)
    if tables[0].name is not None and labels[0] == "field_1":
        guess.hints["track_id"] = "field_1"  # Where a Simulator file has it, for one track or many.
    elif chosen is None:
        guess.hints["track_id"] = ""
        guess.doubts["track_id"] = (
            f"{source} has no header, and {labels[0]!r} is {values[labels[0]][0]!r} in every row, so the feed has "
            f"no track id. If that names its one track, pass track_id={labels[0]!r}; if not, track_id=False."
        )
    else:
        guess.hints["track_id"] = chosen
        guess.doubts["track_id"] = (
            f"{source} has no header, so {chosen!r}, which starts with {values[chosen][0]!r}, is taken "
            "as the track id. To be sure, pass track_id=, or name the fields with columns=."
        )


def _are_labels(cells: list[str]) -> bool:
    return any(map(str.isalnum, cells[0])) and not cells[0].startswith(("{", "["))


def _coordinates(values: Values) -> set[str]:
    """The fields that may be part of a position: shapes, decimals, hemispheres, and whole metres or microdegrees."""
    found = {
        name
        for name, cells in values.items()
        if notation(cells[0])
        or hemisphere_axis(cells[0])
        or any(re.fullmatch(r"[-+]?\d*[.,]\d+", cell) for cell in cells)
    }
    found |= {
        after for name, after in pairwise(values) if name in found and set(values[after]) <= set("NSEW")
    }
    if len(found) > 1 or any(notation(values[name][0]) for name in found):
        return found
    long = {name for name, cells in values.items() if re.fullmatch(r"-?[1-9]\d{4,8}", cells[0])}
    pairs = [(x, y) for x, y in pairwise(values) if {x, y} <= long and not _groups(values[x], values[y])]
    return found.union(*pairs[-1:])


def _groups(first: list[str], second: list[str]) -> bool:
    """An id comes again with other values beside it. The two halves of a position change together."""
    return 1 < len(set(first)) <= len(set(zip(first, second, strict=False))) / 2


def _is_constant(name: str, first: list[str], tables: Sequence[Table]) -> bool:
    if len(set(first)) > 1 or sum(len(table.rows) for table in tables) < 2:
        return False
    columns = (table.rows[name] for table in tables if table.headerless and name in table.rows.column_names)
    return all(set(pc.unique(column).to_pylist()) <= {first[0], ""} for column in columns)


def _counts_up(cells: list[str]) -> bool:
    numbered = len(cells) >= 20 and all(cell.isdecimal() and len(cell) < 19 for cell in cells)
    return numbered and all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def _guess_position(guess: _Guess, values: Values, source: str) -> None:
    sided = {hemisphere_axis(cells[0]): name for name, cells in reversed(values.items())}
    for name, following in pairwise(values):
        if set(values[following]) <= {"N", "S"} or set(values[following]) <= {"E", "W"}:
            sided.setdefault(hemisphere_axis(values[name][0] + values[following][0]), name)
    if {"x", "y"} <= sided.keys():
        guess.hints |= {"x": sided["x"], "y": sided["y"]}
        return
    written = {name: notation(cells[0]) for name, cells in values.items()}
    # A number with a decimal comma is not a pair.
    shapes = [
        name
        for name, how in written.items()
        if how and (how != PAIR or not all(re.fullmatch(r"-?\d+,\d+", cell) for cell in values[name]))
    ]
    if shapes:
        if len(shapes) == 1:
            guess.hints["geometry"] = shapes[0]
        else:
            guess.doubts["geometry"] = f"{listed(shapes)} in {source} all hold geometry. Pass geometry=."
        return
    reach = {
        name: statistics.median(abs(float(cell.replace(",", "."))) for cell in decimals)
        for name, cells in values.items()
        if not is_time(cells[0]) and (decimals := [c for c in cells if re.fullmatch(r"-?\d+[.,]\d+", c)])
    }
    pairs = [pair for pair in pairwise(values) if pair[0] in reach and pair[1] in reach]
    if not pairs:
        return
    x, y = sorted(pairs[0], key=reach.__getitem__, reverse=True)
    if reach[y] <= 90 < reach[x] <= 180 and all(re.search(r"[.,]\d{3}", " ".join(values[n])) for n in (x, y)):
        guess.hints |= {"x": x, "y": y}
    else:
        guess.doubts["geometry"] = (
            f"{source} has no header, and nothing says which of {pairs[0][0]!r} and {pairs[0][1]!r} is the "
            "longitude. Pass x= and y=, name the fields with columns=, or pass geometry=False."
        )
