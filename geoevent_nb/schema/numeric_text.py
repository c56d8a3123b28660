"""Columns of numbers that a stray word, such as `err`, has made text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

import pandas as pd

from ..model.fields import TEXT
from ..model.labels import ATTRS_KEY, NUMERIC_TEXT_KEY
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
    bare = pd.DataFrame(feed, copy=False)
    bare.attrs = {}  # pandas would copy them for each column.
    found = [
        name
        for name, column in bare.items()
        if column.dtype in (TEXT, object, "string", "category")
        and not (name in label["tags"].values() or is_identifier(str(name)))
        and (name in numbers_later or _is_numeric(column, name in words_later))
    ]
    if found:
        label[NUMERIC_TEXT_KEY] = found
    return feed


def _is_numeric(column: pd.Series, has_words: bool) -> bool:
    spread = column.array[:: max(1, len(column) // _SAMPLE)]  # A sensor may start with its words.
    values = spread.dropna().tolist()
    if not all(isinstance(value, str) for value in values):
        return False
    counts = Counter(values)
    if not any(re.fullmatch(_NUMBER, value) for value in islice(counts, _SAMPLE // 10)):
        return False  # Most text, at little cost.
    # A sensor that is down repeats one word, so numbers may also be half of the distinct values.
    numbers = [count for value, count in counts.items() if re.fullmatch(_NUMBER, value)]
    if 2 * len(numbers) < len(counts) and 2 * sum(numbers) < len(values):
        return False
    return has_words or not column.dropna().astype(TEXT).str.fullmatch(f"(?:{_NUMBER})").all()
