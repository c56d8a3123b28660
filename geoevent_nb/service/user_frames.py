"""What a user's batch path returns, checked and turned back into columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.clock import CLOCK, nanoseconds
from ..model.columns import Column, cast, column_of, from_python, to_python
from ..model.errors import InputError
from ..model.event import plain
from ..model.fields import GEOMETRY, FieldType, typed

_KEEP_THE_INDEX = (
    "Each row that an on_batch method returns must keep the index and the received_time of the row that it came "
    "from. Leave out reset_index, and use join or map in place of merge."
)


class Returned(NamedTuple):
    """The rows that a batch path sends, in the order of the rows that they came from."""

    rows: np.ndarray  # The input row that each came from.
    columns: dict[str, Column]
    drops: dict[str, np.ndarray]  # For each reason, a mask of the input rows.


def returned(result: Any, batch: Batch) -> Returned:
    """Read what an `on_batch` method gave for this batch."""
    frame, drops = result if isinstance(result, tuple) and len(result) == 2 else (result, {})
    if not isinstance(frame, pd.DataFrame) or not isinstance(drops, Mapping):
        raise InputError(
            "An on_batch method must return a DataFrame, or a DataFrame and a dict of reason to mask, "
            f"not a {type(result).__name__}."
        )
    masks = {reason: _mask(reason, mask, len(batch)) for reason, mask in drops.items()}
    if not len(frame):
        return Returned(np.empty(0, np.intp), {}, masks)
    if not frame.columns.is_unique:
        raise InputError("An on_batch method returned two columns of one name. Rename or drop one.")
    if frame.index.dtype.kind not in "iu" or frame.index.min() < 0 or frame.index.max() >= len(batch):
        raise InputError(_KEEP_THE_INDEX)
    order = np.argsort(frame.index.to_numpy(), kind="stable")
    rows = frame.index.to_numpy(np.intp)[order]
    columns = {name: column_of(column).take(order) for name, column in frame.items()}
    clock = columns.pop(CLOCK, None)
    if clock is not None and (clock.dtype.kind != "M" or (nanoseconds(clock) != batch.clock[rows]).any()):
        raise InputError(_KEEP_THE_INDEX)
    return Returned(rows, columns, masks)


def _mask(reason: str, mask: Any, length: int) -> np.ndarray:
    values = pd.array(mask)
    if values.dtype.kind != "b" or len(values) != length:
        raise InputError(
            f"The mask for {reason!r} must be True or False for each of the {length:,} rows given."
        )
    return values.to_numpy(bool, na_value=False)


def samples(columns: Mapping[str, Column]) -> Iterator[dict[str, Any]]:
    """A few records that need types as wide as all the rows do."""
    telling = {name: _telling_values(column) for name, column in columns.items()}
    for at in range(max(map(len, telling.values()), default=1)):
        yield {name: values[min(at, len(values) - 1)] for name, values in telling.items()}


def _telling_values(column: Column) -> list[Any]:
    missing = np.asarray(pd.isna(column))
    present = column[~missing] if missing.any() else column
    if len(present) and column.dtype.kind in "iu":
        values = [present.min(), present.max()]
    elif column.dtype == object:
        values = list({type(value): value for value in present}.values())
    else:
        values = to_python(present.unique() if column.dtype == "category" else present[:1])
    return [*map(plain, values), *[None] * bool(missing.any())]


def as_field(name: str, column: Column, kind: FieldType) -> Column:
    """The column as `handle`'s events would hold its values."""
    same_numbers = column.dtype.kind in "iub" and column.dtype.kind == kind.dtype.kind
    if same_numbers or (column.dtype == kind.dtype and kind.dtype != object):
        return cast(column, kind)
    values = map(plain, to_python(column))
    return from_python(
        list(values) if kind == GEOMETRY else [typed(name, each, kind) for each in values], kind
    )
