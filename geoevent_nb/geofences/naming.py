"""Find the column that names a frame's fences, and spell its values."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from ..model.errors import InputError, listed, warn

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
    filled = [column for column in frame.columns if column not in taken and spelled(frame[column]).any()]
    text = [column for column in filled if pd.api.types.infer_dtype(frame[column].to_numpy()) == "string"]
    for fitting in (
        [column for column in filled if str(column).strip().lower() == "name"],
        [column for column in filled if _NAME_LIKE.search(str(column))],
    ):
        if len(fitting) > 1:
            raise InputError(
                f"Geofences: {listed(fitting)} could each name the fences. "
                f"Pass name_field={fitting[0]!r}, or another."
            )
        if fitting:
            return fitting[0]
    if len(text) > 1:
        warn(
            f"Geofences: no column is called 'name', so the fences are numbered. "
            f"To name them, pass name_field= one of {listed(text)}."
        )
    return text[0] if len(text) == 1 else None


def spelled(values: pd.Series) -> pd.Series:
    """Values as trimmed text, whole numbers without a decimal point, nulls as empty text."""
    return pd.Series(
        [_text(value) for value in values.astype(object).where(values.notna(), "")], dtype=object
    )


def numbered(names: pd.Series) -> pd.Series:
    """Give each nameless fence its row number, from 1, unless another fence is called that."""
    names, used = names.copy(), set(names)
    for row in names.index[names == ""]:
        name = str(row + 1)
        while name in used:
            name = f"#{name}"
        names.iat[row] = name
    return names


def _text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
