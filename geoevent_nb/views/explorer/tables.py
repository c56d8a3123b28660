"""A tab's table as the browser gets it: sorted here, since only the first rows are sent."""

from __future__ import annotations

from typing import Any, NamedTuple

import pandas as pd

from ...model.clock import SECOND
from ..words import Data, shown

MOST_ROWS = 150
_KINDS = dict.fromkeys("iufm", "number") | {"M": "moment"}


class Order(NamedTuple):
    column: str | None = None  # None keeps the table's own order.
    is_descending: bool = True


def table_data(table: pd.DataFrame, order: Order, current: Any = None) -> Data:
    """The index identifies the rows. `current` is marked, and sent wherever it stands."""
    table = table.rename_axis(None)
    if order.column in table:
        table = table.sort_values(
            order.column, ascending=not order.is_descending, kind="stable", key=_sortable
        )
    first = table.iloc[:MOST_ROWS]
    if current is not None and current in table.index and current not in first.index:
        first = pd.concat([first, table.loc[[current]]])
    cells = [[_cell(value) for value in first[name].tolist()] for name in table]
    return {
        "columns": [[name, _KINDS.get(table[name].dtype.kind, "text")] for name in table],
        "rows": [[key, row] for key, *row in zip(first.index.tolist(), *cells, strict=True)],
        "size": len(table),
        "order": list(order),
        "current": current,
    }


def length_of_time(span: int) -> str:
    seconds = span / SECOND
    for unit, size, least in (("d", 86_400, 2), ("h", 3600, 1.5), ("min", 60, 1.5)):
        if seconds >= least * size:
            return f"{seconds / size:,.{int(unit != 'min' and seconds < 9.95 * size)}f} {unit}"
    return f"{seconds:.0f} s"


def _sortable(column: pd.Series) -> pd.Series:
    """Text goes in the order of a dictionary, with Place 2 before Place 10."""
    if column.dtype.kind != "O":
        return column
    return (
        column.astype(object)
        .str.casefold()
        .str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    )


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timedelta):
        return length_of_time(value.value) if value else ""
    if isinstance(value, pd.Timestamp):
        return f"{value.day} {value:%b %H:%M:%S}"
    if isinstance(value, int | float):
        return f"{value:,.{int(isinstance(value, float) and value < 9.95)}f}"
    return shown(value, 80)
