"""Delimited text with no header, as the server's text adapter splits it."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..model.definition import Definition
from ..model.errors import InputError, listed, warn
from ..model.fields import GEOMETRY, TEXT
from .inputs import InputSettings

_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".log")
_LINES_TO_LOOK_AT = 20


class TextFile:
    """`first` is its first rows, and is empty if it is not a text file."""

    def __init__(self, path: Path, settings: InputSettings, encoding: str) -> None:
        self._path, self._settings = path, settings
        self._encoding = "utf-8-sig" if encoding.lower().replace("-", "") == "utf8" else encoding
        self._line_end = settings.line_end.strip("\r\n") or None
        self.first = self._first_rows() if path.suffix.lower() in _SUFFIXES else []

    def _first_rows(self) -> list[list[str]]:
        if len(self._settings.separator) > 1 or len(self._line_end or "") > 1:
            raise InputError(
                f"{self._settings.label} has a separator of several characters, which is not supported."
            )
        try:
            with self._path.open(encoding=self._encoding, newline="") as file:
                start = file.read(2**20)
            lines = filter(str.strip, start.split(self._line_end) if self._line_end else start.splitlines())
            rows = csv.reader(lines, delimiter=self._settings.separator, skipinitialspace=True)
            filled = (cells for row in rows if any(cells := [cell.strip() for cell in row]))
            return list(itertools.islice(filled, _LINES_TO_LOOK_AT))
        except OSError as error:
            raise InputError(f"Cannot open {self._path}: {error.strerror}.") from None
        except (UnicodeError, LookupError, csv.Error) as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: Exception) -> InputError:
        hint = " Give its encoding, such as cp1252 or utf-16." if isinstance(error, UnicodeError) else ""
        return InputError(
            f"{self._path.name} cannot be read as {self._settings.label} reads it: {error}".strip() + hint
        )

    def has_header(self, definition: Definition) -> bool:
        """Whether an early line names the definition's fields, whatever separates them. JSON lines do too."""
        fields = {field.casefold() for field in definition.fields}
        for row in self.first:
            words = {word.strip(" \"'{#").casefold() for cell in row for word in re.split(r"[,;|:\t]", cell)}
            if len(words & fields) >= min(2, len(fields)):
                return True
        return False

    def tables(self, definitions: Mapping[str, Definition], name: str | None) -> dict[str, pd.DataFrame]:
        """Values in the order of each definition's fields. With no `name`, each line starts with its own."""
        widths = [len(each.fields) + 2 for each in definitions.values() if name in (None, each.name)]
        cells = self._cells(max(*widths, *map(len, self.first)))
        groups = (
            cells.drop(columns=0).groupby(cells[0].fillna(""), sort=False)
            if name is None
            else [(name, cells)]
        )
        tables = {}
        for found, rows in groups:
            if found not in definitions:
                raise InputError(
                    f"Row {rows.index[0] + 1} of {self._path.name} starts with {found!r}, which is no definition."
                )
            fields = list(definitions[found].fields)
            counts = [len(row) - (name is None) for row in self.first if name is not None or row[0] == found]
            self._check_width(rows, counts, definitions[found])
            tables[found] = rows.iloc[:, : len(fields)].set_axis(fields, axis="columns")
        return tables

    def _cells(self, width: int) -> pd.DataFrame:
        separator = self._settings.separator
        try:
            cells = pd.read_csv(
                self._path,
                sep=separator,
                lineterminator=self._line_end,
                names=range(width),
                dtype=TEXT,
                encoding=self._encoding,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=separator != " ",
            )
        except (pd.errors.ParserError, UnicodeError) as error:
            raise self._unreadable(error) from None
        cells = cells.apply(lambda column: column.str.strip())
        return cells.mask(cells == "").dropna(how="all")

    def _check_width(self, rows: pd.DataFrame, counts: list[int], definition: Definition) -> None:
        """A value too many or too few would put the others in the wrong fields."""
        fields = definition.fields
        what = f"{self._path.name}, split at {self._settings.separator!r},"
        expected = f"{definition.name!r} has {len(fields)} fields: {listed(fields)}."
        extra = rows.iloc[:, len(fields) :].notna().any(axis="columns")
        if extra.any():
            raise InputError(f"{what} has too many values in row {extra.idxmax() + 1}. {expected}")
        needed = len(fields) - (list(fields.values())[-1:] == [GEOMETRY])  # It may be built from the others.
        if counts and max(counts) < needed:
            if rows.iloc[:, 1:].isna().all(axis=None) or max(counts) < needed / 2:
                raise InputError(
                    f"{what} has too few values in each row. {expected} Use the input's separator."
                )
            warn(f"{what} has {max(counts)} values in each row, so the last fields are null. {expected}")
