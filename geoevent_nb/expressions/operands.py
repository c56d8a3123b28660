"""The terms that read an event: fields, values nested in them, and the clock."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..model.batch import Batch
from ..model.clock import CLOCK, NEVER
from ..model.columns import objects, to_python
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, plain
from ..model.fields import FieldType
from .terms import ARROW_TYPES, KINDS, LISTS, Kind, Term, apply, microseconds
from .tree import quote_hint

_AXES: dict[tuple[str | int, ...], Callable[[np.ndarray], np.ndarray]] = {
    (spelling,): read
    for axis, read in (("x", shapely.get_x), ("y", shapely.get_y), ("z", shapely.get_z))
    for spelling in (axis, axis.upper())
}
_STEP = re.compile(r"\.([^.\[]+)|\[(\d{1,9})\]")

CLOCK_TERM = Term(
    Kind.DATE,
    lambda event: None if event.clock == NEVER else event.clock // 1000,
    lambda batch: pa.array(batch.clock // 1000, mask=batch.clock == NEVER),
    "the clock",
)


def kind_of(stored: FieldType) -> Kind:
    # An object column's type name comes from its first value, so a batch's result must not depend on it.
    dtype = stored.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        return Kind.ANY
    if isinstance(dtype, pd.CategoricalDtype):
        is_text = dtype.categories is not None and dtype.categories.inferred_type == "string"
        return Kind.TEXT if is_text else Kind.ANY
    return Kind.ANY if dtype.kind == "u" and dtype.itemsize == 8 else KINDS.get(stored, Kind.ANY)


def locate(name: str, definition: Definition) -> tuple[str, tuple[str | int, ...]] | None:
    """The field that a name reads, and the steps from there to a nested value."""
    if (field := _find(name, definition)) is not None:
        return field, ()
    steps: tuple[str | int, ...] = ()
    end = len(name)
    for step in reversed(list(_STEP.finditer(name))):
        if step.end() != end:
            break
        end, steps = step.start(), (step[1] or int(step[2]), *steps)
        field = _find(name[:end], definition)
        kind = None if field is None else kind_of(definition.fields[field])
        if field is not None and (kind is Kind.ANY or (kind is Kind.GEOMETRY and steps in _AXES)):
            return field, steps
    return None


def _find(name: str, definition: Definition) -> str | None:
    """Find a field by its name. Letter case matters only where it tells two fields apart."""
    if (field := definition.find(name)) is not None or name in definition.lost_tags:
        return field
    alike = [field for field in definition.fields if str(field).casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


def named(name: str, definition: Definition) -> Term:
    found = locate(name, definition)
    if found is None and name.casefold() == CLOCK:
        return CLOCK_TERM
    if found is None:
        try:
            definition.resolve(name)
        except InputError as error:
            raise InputError(f"{error} Text goes in single quotes.{quote_hint(name)}") from None
    assert found is not None
    field, steps = found
    term = field_term(field, definition.fields[field])
    if steps and term.kind is Kind.GEOMETRY:
        return _coordinate(field, _AXES[steps], repr(name))
    return apply(Kind.ANY, lambda value: _descend(value, steps), term) if steps else term


def _coordinate(field: str, read: Callable[[np.ndarray], np.ndarray], label: str) -> Term:
    """A point's x, y or z. Any other geometry has none."""

    def of(shapes: np.ndarray) -> Any:
        points = np.where(shapely.is_empty(shapes), np.array(None), shapes)
        return pa.array(read(points), pa.float64(), from_pandas=True)

    return Term(
        Kind.REAL,
        lambda event: of(objects([event.field_values[field]]))[0].as_py(),
        lambda batch: of(np.asarray(batch[field], dtype=object)),
        label,
    )


def field_term(field: str, stored: FieldType) -> Term:
    kind = kind_of(stored)

    def one(event: Event) -> Any:
        return event.field_values[field]

    def one_date(event: Event) -> Any:
        return None if (moment := event.field_values[field]) is None else microseconds(moment)

    def many(batch: Batch) -> Any:
        column = batch[field]
        if kind not in ARROW_TYPES:
            return objects(to_python(column))
        if kind is Kind.DATE:
            moments = _utc(column).astype("M8[us]")
            return pa.array(moments.view(np.int64), mask=np.isnat(moments))
        # Arrow looks for NaN several times more slowly than numpy does.
        has_no_nan = (
            isinstance(column, np.ndarray) and column.dtype.kind == "f" and not np.isnan(column).any()
        )
        array = pa.array(column, from_pandas=not has_no_nan)
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        return array.cast(ARROW_TYPES[kind])

    return Term(kind, one_date if kind is Kind.DATE else one, many, repr(field), field=field, stored=stored)


def _utc(column: Any) -> np.ndarray:
    times = pd.DatetimeIndex(column)
    return (times if times.tz is None else times.tz_convert(None)).to_numpy()


def _descend(value: Any, steps: tuple[str | int, ...]) -> Any:
    for step in steps:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, Mapping) else None
        else:
            value = value[step] if isinstance(value, LISTS) and step < len(value) else None
    return plain(value)
