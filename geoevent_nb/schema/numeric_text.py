"""Columns of numbers that a stray word, such as `err`, has made text."""

from __future__ import annotations

import re
from collections.abc import Collection

import pandas as pd

from ..model.fields import TEXT
from ..model.labels import ATTRS_KEY, NUMERIC_TEXT_KEY
from .cells import first_values
from .names import is_identifier

_NUMBER = r"[-+]?(?:(?:0|[1-9]\d*)(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"  # A leading zero marks a code.
_SAMPLE = 1000


def mark_numeric_text(
    feed: pd.DataFrame, words_later: Collection[str] = (), numbers_later: Collection[str] = ()
) -> pd.DataFrame:
    """Note in a feed's label which text is mostly numbers, so that expressions treat it as numbers.

    The values stay as they are. Where `feed` is only a file's first rows, `words_later` are the columns that
    may have their words further on. Where it is a live feed's, `numbers_later` are those that should have numbers.
    """
    label = feed.attrs[ATTRS_KEY]
    texts = (name for name, dtype in feed.dtypes.items() if dtype in (TEXT, object) or dtype == "string")
    found = [
        name
        for name in texts
        if name not in label["tags"].values()
        and not is_identifier(str(name))
        and (name in numbers_later or _is_numeric(feed[name], name in words_later))
    ]
    if found:
        label[NUMERIC_TEXT_KEY] = found
    return feed


def _is_numeric(column: pd.Series, has_words: bool) -> bool:
    spread = column.iloc[:: max(1, len(column) // _SAMPLE)]  # A sensor may start with its words.
    if not any(
        re.fullmatch(_NUMBER, str(value)) for value in first_values(spread[:: len(spread) // 100 + 1], 100)
    ):
        return False  # Most text, at little cost.
    spread = spread.dropna()
    if pd.api.types.infer_dtype(spread) != "string" or 2 * _are_numbers(spread).sum() < max(len(spread), 1):
        return False
    return has_words or not _are_numbers(column.dropna()).all()


def _are_numbers(text: pd.Series) -> pd.Series:
    return text.astype(TEXT).str.fullmatch(f"(?:{_NUMBER})")
