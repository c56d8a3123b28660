"""Delimited text with no header, as the server's text adapter splits it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import pandas as pd

from ..io.files.tables import reporting
from ..io.formats.delimited import Splitter
from ..io.formats.table import Content, Request, check_width
from ..model.definition import Definition
from ..model.errors import InputError, listed, warn
from ..model.fields import GEOMETRY, TEXT
from .inputs import InputSettings

_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".log")
_LINES_TO_LOOK_AT = 20


class TextFile:
    """`first` is its first rows, and is empty if it is not a text file."""

    def __init__(self, path: Path, settings: InputSettings, request: Request) -> None:
        self._path, self._settings, self._request = path, settings, request
        head = next(self.blocks(), pd.DataFrame()) if path.suffix.lower() in _SUFFIXES else pd.DataFrame()
        self.first: list[list[str]] = head.head(_LINES_TO_LOOK_AT).fillna("").to_numpy().tolist()

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The cells of the rows that have any, by their lines' numbers from 0."""
        separator, line_end = self._settings.separator, self._settings.line_end.strip("\r\n")
        if len(separator) > 1:
            raise InputError(
                f"{self._settings.label} has a separator of several characters, which is not supported."
            )
        if not self._path.is_file():
            raise InputError(f"Cannot open {self._path}: there is no such file.")
        source = Content(self._path, self._request.encoding)
        with reporting(source.name, self._request):
            if line_end:
                text = re.sub(rf"\n?{re.escape(line_end)}\n?", "\n", source.text())
                source = Content(self._path, body=text.encode())
            with closing(source.blocks()) as blocks:
                for lines, _, columns, _ in Splitter(separator, source.name).cells(blocks):
                    check_width(len(columns), source.name)
                    cells = {at: pd.array(column, dtype=TEXT) for at, column in enumerate(columns)}
                    yield pd.DataFrame(cells, index=lines - 1).dropna(how="all")

    def has_header(self, definition: Definition) -> bool:
        """Whether an early line names the definition's fields, whatever separates them. JSON lines do too."""
        fields = {field.casefold() for field in definition.fields}
        for row in self.first:
            words = {word.strip(" \"'{#").casefold() for cell in row for word in re.split(r"[,;|:\t]", cell)}
            if len(words & fields) >= min(2, len(fields)):
                return True
        return False

    def tables(
        self, cells: pd.DataFrame, definitions: Mapping[str, Definition], name: str | None
    ) -> dict[str, pd.DataFrame]:
        """Values in the order of each definition's fields. With no `name`, each line starts with its own."""
        width = max(len(each.fields) + 1 for each in definitions.values())
        cells = cells.reindex(columns=range(max(width, cells.shape[1]))).astype(TEXT)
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
            self._check_width(rows, definitions[found], len(self.first[0]) - (name is None))
            tables[found] = rows.iloc[:, : len(fields)].set_axis(fields, axis="columns")
        return tables

    def _check_width(self, rows: pd.DataFrame, definition: Definition, count: int) -> None:
        """A value too many or too few would put the others in the wrong fields."""
        fields = definition.fields
        what = f"{self._path.name}, split at {self._settings.separator!r},"
        expected = f"{definition.name!r} has {len(fields)} fields: {listed(fields)}."
        extra = rows.iloc[:, len(fields) :].notna().any(axis="columns")
        if extra.any():
            raise InputError(f"{what} has too many values in row {extra.idxmax() + 1}. {expected}")
        needed = len(fields) - (list(fields.values())[-1:] == [GEOMETRY])  # It may be built from the others.
        if count < needed:
            if rows.iloc[:, 1:].isna().all(axis=None) or count < needed / 2:
                raise InputError(
                    f"{what} has too few values in each row. {expected} Use the input's separator."
                )
            warn(f"{what} has {count} values in each row, so the last fields are null. {expected}")
