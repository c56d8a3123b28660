"""Where a table's rows came from, so that a message can point at them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..model.errors import InputError, shortened, warn
from .cells import too_many

_SHOWN = 5


@dataclass(frozen=True)
class Origin:
    """`numbers` has each row's line or record number; without it, rows go by position.

    With several `files`, `file_of` says which one each row is from. `lenient` says that earlier rows have shown
    what the columns are, so that a bad value is a slip however many there are.
    """

    files: Sequence[str] = ()
    unit: str = "position"
    numbers: np.ndarray | None = None
    file_of: np.ndarray | None = None
    lenient: bool = False

    @classmethod
    def numbered(cls, file: str, unit: str, rows: int) -> Origin:
        """For records that are counted from 1."""
        return cls([file], unit, np.arange(1, rows + 1))

    def take(self, rows: np.ndarray) -> Origin:
        """The origin of the rows that a mask keeps."""
        numbers = np.flatnonzero(rows) if self.numbers is None else self.numbers[rows]
        return replace(self, numbers=numbers, file_of=None if self.file_of is None else self.file_of[rows])

    def describe(self, rows: np.ndarray) -> str:
        """For a mask of rows: '2 rows (lines 4, 9 of trucks.csv)'."""
        found = np.flatnonzero(rows)
        shown = found[:_SHOWN]
        file = self.files[0] if self.files else ""
        if self.file_of is not None:
            shown = shown[self.file_of[shown] == self.file_of[shown[0]]]
            file = self.files[self.file_of[shown[0]]]
        numbers = ", ".join(map(str, shown if self.numbers is None else self.numbers[shown]))
        more = ", …" if len(found) > len(shown) else ""
        place = f"{self.unit}{'s' if len(shown) > 1 else ''} {numbers}{more}{f' of {file}' if file else ''}"
        return f"{len(found):,} row{'s' if len(found) > 1 else ''} ({place})"

    def report(self, bad: np.ndarray, values: pd.Series, what: str, remedy: str) -> None:
        """Warn of the values that could not be read as `what`, or refuse them if they are more than slips."""
        if bad.any():
            example = quoted(values.iloc[bad.argmax()])
            problem = f"{values.name!r} is not a {what} in {self.describe(bad)}, such as {example}."
            if not self.lenient and too_many(bad.sum(), values.count()):
                raise InputError(f"{problem} {remedy}")
            warn(f"{problem} It is null there.")


def describe_lines(file: str, numbers: Sequence[int], unit: str = "line") -> str:
    return Origin([file], unit, np.array(numbers)).describe(np.ones(len(numbers), bool))


def quoted(value: object) -> str:
    """A cell's value, short enough for a message."""
    return repr(shortened(str(value), 60))
