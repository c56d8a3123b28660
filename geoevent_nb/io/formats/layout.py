"""Where the header and the data are in a grid of text, and what the columns are when there is no header."""

from __future__ import annotations

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

from ...model.errors import InputError, listed, warn
from ...schema.coordinates import hemisphere_axis
from ...schema.names import is_usual
from ...schema.shapes import notation
from ...schema.time_parts import CLOCK_ALONE, DATE
from .table import Request, check_width

Row = Sequence[str]
SAMPLE_ROWS = 300
FORMULA_GUARD = r"^'('*[-=+@\t\r])"  # What write_feed puts before text that a spreadsheet would run.
TYPE_NAMES = ("Boolean", "Date", "Double", "Float", "Geometry", "Integer", "Long", "Short", "String")
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass
class HeaderLayout:
    """`start` is the first row of data. `definition` is the name in a Simulator file's nameless first column."""

    names: list[str]
    start: int
    header: Row | None = None
    definition: str | None = None
    unnamed: Sequence[str] = ()
    has_units: bool = False  # In the row at `start`.
    is_id_second: bool = False  # Where a Simulator file has it, for one track or many.


def is_time(cell: str) -> bool:
    return bool(
        DATE.match(cell) or CLOCK_ALONE.fullmatch(cell) or re.fullmatch(r"1\d{9}(\d{3})?(\.\d+)?", cell)
    )


def is_datum(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or is_time(cell) or notation(cell) or hemisphere_axis(cell))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def width_of(row: Row) -> int:
    """How many cells there are, without the empty ones at the end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def usual_names(row: Row) -> int:
    return len({cell for cell in row if len(cell) < 60 and not is_datum(cell) and is_usual(cell)})


def _is_data(row: Row) -> bool:
    data = sum(map(is_datum, row))
    if not data or any(map(is_time, row)):
        return bool(data)
    # A header may name columns by year or by number.
    return data > usual_names(row) and not (usual_names(row[:1]) and not any("." in cell for cell in row))


def is_types_row(row: Row) -> bool:
    """Whether most cells name a type, as under the header of a GeoEvent lookup file. Some are usual names too."""
    return 2 * sum(cell.title() in TYPE_NAMES for cell in row) > _filled(row)


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "//"))


def find_layout(rows: Sequence[Row], request: Request, source: str) -> HeaderLayout:
    """`rows` are the first of the file, with their cells trimmed."""
    used = [at for at, row in enumerate(rows) if any(row)]
    if not used:
        if request.columns is None:
            raise InputError(f"{source} is empty: it has no header and no rows.")
        return HeaderLayout(list(request.columns), len(rows))
    check_width(width_of(max(rows, key=len)), source)
    usual = statistics.median_low(_filled(rows[at]) for at in used[len(used) // 2 :])
    data = (at for at in used if _filled(rows[at]) >= 0.75 * usual and _is_data(rows[at]))
    first_data = next((at for at in data if not is_comment(rows[at]) or is_datum(rows[at][-1])), None)
    header = _header(rows, used, usual, first_data)
    given = [name.casefold() for name in request.columns or ()]
    # Rows of text alone have no header if the user names their columns otherwise.
    if header is None or (first_data is None and given and given != [*map(str.casefold, rows[header])]):
        # A sparse row may come before the first full one.
        start = next((at for at in used if _filled(rows[at]) > 1 and not is_comment(rows[at])), used[0])
        start = start if first_data is None or _is_data(rows[start]) else first_data
        body = [row for row in rows[start:] if any(row) and not (is_comment(row) and _filled(row) == 1)]
        return _headerless(body, start, request, source)
    layout = _named(rows, header, source)
    layout.has_units = request.feed and _starts_with_units(rows[header + 1 :])
    if request.columns is not None:
        _check_count(request.columns, {len(layout.names)}, source)
        layout.names, layout.unnamed = list(request.columns), []
    return layout


def _header(rows: Sequence[Row], used: list[int], usual: int, first_data: int | None) -> int | None:
    if first_data is None:
        wide = [at for at in used if _filled(rows[at]) >= usual]
        return next((at for at in wide if not is_comment(rows[at]) or usual_names(rows[at]) > 1), wide[0])
    candidates = [
        at
        for at in used[:100]
        if (_filled(rows[at]) >= 0.6 * usual or (len(rows[at]) >= usual and _filled(rows[at]) > 2))
        # Rows above a header, such as "Exported,2024-05-01", can look like data.
        and (at < first_data or (_filled(rows[at]) > _filled(rows[first_data]) and usual_names(rows[at]) > 1))
        and not _is_data(rows[at])
    ]

    def fit(at: int) -> tuple[int, ...]:
        row, names = rows[at], usual_names(rows[at])
        return not is_types_row(row), min(names, 2), not is_comment(row), _filled(row), names

    return max(candidates, key=fit, default=None)


def _named(rows: Sequence[Row], header: int, source: str) -> HeaderLayout:
    cells = rows[header]
    width = max(width_of(row[: len(cells)]) for row in rows[header:])
    names: dict[str, str] = {}  # Each with its heading.
    for at, cell in enumerate(cells[:width]):
        base = re.sub(FORMULA_GUARD, r"\1", cell) or f"field_{at}"
        name = next(
            each for each in chain([base], (f"{base}_{copy}" for copy in count(2))) if each not in names
        )
        if name != base:
            warn(f"{source} has more than one column named {base!r}. Column {at + 1} is now {name!r}.")
        names[name] = cell
    return HeaderLayout(
        list(names), header + 1, cells[:width], unnamed=[name for name in names if not names[name]]
    )


def _starts_with_units(rows: Sequence[Row]) -> bool:
    """Whether the row under a header has words in the columns where every later row has numbers or times."""
    below = [later for later in rows[1:21] if _filled(later) > 1]
    if not below or any(map(is_datum, rows[0])):
        return False
    columns = zip(rows[0], *below, strict=False)
    return sum(bool(word) and all(map(is_datum, cells)) for word, *cells in columns) >= 2


def _check_count(columns: Sequence[str], widths: set[int], source: str) -> None:
    if len(columns) not in widths:
        raise InputError(
            f"columns= has {len(columns)} names, and the rows of {source} have {max(widths)} values. "
            "Give one name for each; a Simulator file's first value, the definition's name, needs none."
        )


def _headerless(body: Sequence[Row], start: int, request: Request, source: str) -> HeaderLayout:
    definition = _definition(body, request, source)
    body = [row for row in body if definition in (None, row[0])]
    width = max(Counter(map(len, body)).most_common(1)[0][0], 1)
    layout = HeaderLayout([f"field_{at}" for at in range(width)], start, definition=definition)
    first = 0 if definition is None else 1
    layout.names[:first] = [""] * first
    if request.columns is None:
        layout.unnamed = layout.names[max(map(width_of, body)) :]
        second = body[0][1] if first else ""
        layout.is_id_second = bool(re.fullmatch(r"\w[\w -]*", second)) and not is_time(second)
    else:
        widths = range(min(max(map(width_of, body)), width), width + 1)
        _check_count(request.columns, {each - first for each in widths} | {width}, source)
        layout.names[first:] = request.columns
    return layout


def _definition(body: Sequence[Row], request: Request, source: str) -> str | None:
    """The definition's name, if the first column holds it, as it does in a GeoEvent Simulator file."""
    widths = {row[0]: len(row) for row in body}
    first = body[0]
    if len(first) < 2 or any(not name or is_datum(name) for name in widths):
        return None
    name = request.name if request.name in widths else first[0]
    if request.columns is not None and len(request.columns) == widths[name]:
        return None
    if request.name in widths:
        return request.name
    if len(widths) == 1:
        return name if request.columns is not None or not is_time(first[1]) else None
    lengths = {(row[0], len(row)) for row in body}
    if request.columns is not None or (len(set(widths.values())) > 1 and len(lengths) == len(widths)):
        raise several_definitions(list(widths), source)
    return None


def several_definitions(names: Sequence[str], source: str) -> InputError:
    return InputError(
        f"{source} has no header, and its rows start with {listed(names, 5)}. If these are definitions, read "
        f"one at a time, with name={names[0]!r}. If they are values, name every column with columns=."
    )
