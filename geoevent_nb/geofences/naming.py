"""Find the column that names a frame's fences, and spell its values."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..model.errors import InputError, listed, warn

_NAME = re.compile(r"(?i)^\s*name\s*$")
_NAME_LIKE = re.compile(r"(?i:(^|[\W_])name(\d*$|[\W_]))|[a-z]Name$")


def find_column(frame: pd.DataFrame, wanted: str, option: str) -> str:
    """The column that an option names, in any letter case."""
    if wanted in frame.columns:
        return wanted
    alike = [column for column in frame.columns if str(column).lower() == str(wanted).lower()]
    if len(alike) != 1:
        raise InputError(f"Geofences: {option}={wanted!r} is not a column. The columns are {listed(frame)}.")
    return alike[0]


def name_column(frame: pd.DataFrame, taken: Collection[str | None]) -> str | None:
    """`name` in any case, else the one column like `zone_name`, else the one text column."""

    def filled(fits: Callable[[Any], Any]) -> list[str]:
        columns = [column for column in frame.columns if column not in taken and fits(column)]
        return [column for column in columns if not is_blank(spelled(frame[column])).all()]

    for pattern in (_NAME, _NAME_LIKE):
        fitting = filled(lambda column: pattern.search(str(column)))  # noqa: B023
        if len(fitting) > 1:
            raise InputError(
                f"Geofences: {listed(fitting)} could each name the fences. "
                f"Pass name_field={fitting[0]!r}, or another."
            )
        if fitting:
            return fitting[0]
    text = filled(lambda column: pd.api.types.infer_dtype(frame[column].to_numpy()) == "string")
    if len(text) > 1:
        warn(
            f"Geofences: no column is called 'name', so the fences are numbered. "
            f"To name them, pass name_field= one of {listed(text)}."
        )
    return text[0] if len(text) == 1 else None


def spelled(values: pd.Series) -> pa.Array:
    """Values as trimmed text, whole numbers without a decimal point, nulls as empty text."""
    if pd.api.types.infer_dtype(values) in ("string", "integer"):
        with suppress(pa.ArrowException, OverflowError):
            return pc.utf8_trim_whitespace(arrow_text(values)).fill_null("")
    texts = [_text(value) for value in values.astype(object).where(values.notna(), "")]
    return pa.array(texts, pa.large_string())


def arrow_text(values: pd.Series) -> pa.Array:
    column = pa.array(values).cast(pa.large_string())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def is_blank(texts: pa.Array) -> np.ndarray:
    return pc.binary_length(texts).to_numpy() == 0


def numbered(names: pa.Array) -> pa.Array:
    """Give each nameless fence its row number, from 1, unless another fence is called that."""
    nameless = is_blank(names)
    if not nameless.any():
        return names
    numbers = pa.array(np.flatnonzero(nameless) + 1).cast(names.type)
    while (taken := pc.is_in(numbers, names)).true_count:
        marked = pc.utf8_replace_slice(numbers.filter(taken), 0, 0, "#")
        numbers = pc.replace_with_mask(numbers, taken, marked)
    return pc.replace_with_mask(names, pa.array(nameless), numbers)


def _text(value: Any) -> str:
    """A name in several languages, as `[{"text": "Park", "language": "en"}]` is, goes by the first."""
    if isinstance(value, list | np.ndarray):
        return _text(value[0]) if len(value) else ""
    if isinstance(value, dict):
        keys = [key for key in ("text", "value", "name", "primary", "en") if key in value] or list(value)
        return _text(value[keys[0]] or "") if keys else ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
