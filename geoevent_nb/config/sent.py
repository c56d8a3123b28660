"""What a real server sent, from the files that its outputs wrote."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.files.replacing import free_name
from ..io.formats.table import METADATA_KEY
from ..model.clock import CLOCK
from ..model.errors import InputError, listed
from ..model.fields import GEOMETRY
from ..service.form import squeezed
from .expectation import FILE, Expectation

Record = dict[str, Any]
_ROWS_ABOVE_HEADER = 10
_SUFFIXES = (".csv", ".tsv", ".txt", ".out", ".json", ".geojson", ".ndjson", ".jsonl")


def is_from_server(place: Path, feeds: Sequence[pd.DataFrame], inputs: Collection[str]) -> bool:
    """Whether these are a server's files. Those of an earlier `--out` have our clock, on the feeds' own times.

    A hand-over's stand for a server's, since their service was rebuilt. `inputs` is the files to pass over.
    """
    if place.is_file() or (place.parent / FILE).is_file():
        return True
    files = [each for each in _text_files(place) if str(each.resolve()).casefold() not in inputs]
    latest = max((feed[CLOCK].max() for feed in feeds if len(feed)), default=None)
    return (
        bool(files) and not any(place.glob("*.parquet")) and not any(_is_ours(file, latest) for file in files)
    )


def _text_files(folder: Path) -> list[Path]:
    files = sorted(folder.glob("[!.]*"))
    return [
        each for each in files if each.suffix.lower() in _SUFFIXES and each.name != FILE and each.is_file()
    ]


def _is_ours(file: Path, latest: pd.Timestamp | None) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace", newline="") as opened:
        start = opened.read(2**16)
    if file.suffix != ".csv":
        return METADATA_KEY in start
    rows = csv.DictReader(io.StringIO(start))
    if CLOCK not in (rows.fieldnames or ()):
        return False
    first = next(rows, None)
    return (
        first is None or latest is None or pd.to_datetime(first[CLOCK], utc=True, errors="coerce") <= latest
    )


def files_by_output(place: Path, outputs: Sequence[str]) -> dict[str | None, list[Path]]:
    """A file belongs to the output whose name it starts with, since the server adds the time. None has the rest."""
    if not place.exists():
        raise InputError(f"{place} does not exist. Give the folder of files that the server wrote.")
    files = [place] if place.is_file() else _text_files(place)
    if not files:
        raise InputError(f"{place} has no CSV or JSON files. Give the folder of files that the server wrote.")
    starts = {output: squeezed(free_name(output, ())) for output in outputs}
    grouped: dict[str | None, list[Path]] = {}
    for file in files:
        fitting = [output for output, start in starts.items() if squeezed(file.stem).startswith(start)]
        grouped.setdefault(max(fitting, key=len, default=None), []).append(file)
    return {outputs[0]: files} if len(outputs) == 1 and outputs[0] not in grouped else grouped


def records_in(files: Sequence[Path], expectations: Sequence[Expectation]) -> list[list[Record]]:
    """For each of an output's definitions, the events in its files, under our names for the fields."""
    records: list[list[Record]] = [[] for _ in expectations]
    for file in files:
        try:
            text = file.read_text(encoding="utf-8-sig")
            for row in _objects(text) if text.lstrip()[:1] in ("[", "{") else _lines(text, expectations):
                at = 0 if len(records) == 1 else _best_fit(row, expectations)
                records[at].append(_record(row, expectations[at].fields))
        except (ValueError, csv.Error) as error:
            raise InputError(f"{file} cannot be read as a server's output: {error}") from None
    return records


def _objects(text: str) -> Iterator[Record]:
    """The server writes one array or feature set after another."""
    decoder, gap, at = json.JSONDecoder(), re.compile(r"[\s,]*"), 0
    while (found := gap.match(text, at)) and found.end() < len(text):
        value, at = decoder.raw_decode(text, found.end())
        for each in value.get("features", [value]) if isinstance(value, dict) else value:
            if not isinstance(each, dict):
                raise ValueError("it holds other things than events.")
            inner = each.get("attributes", each.get("properties"))
            yield {**inner, GEOMETRY: each.get("geometry")} if isinstance(inner, dict) else each


def _lines(text: str, expectations: Sequence[Expectation]) -> Iterator[Record | list[str]]:
    """Rows under their header, or as lists where there is none, as in the server's own CSV."""
    outside_quotes = re.sub(r'"[^"]*"|\{.*\}', "", text[:10_000])
    separator = max(",;\t|", key=outside_quotes.count)
    rows = [row for row in csv.reader(io.StringIO(text), delimiter=separator) if "".join(row).strip()]
    names = {field.casefold() for each in expectations for field in each.fields}
    named = [len(names & {cell.strip().casefold() for cell in row}) for row in rows[:_ROWS_ABOVE_HEADER]]
    if not rows or max(named) < min(2, len(names)):
        yield from rows
        return
    header, *below = rows[named.index(max(named)) :]
    for row in below:
        if CLOCK in header:  # One of ours, with an apostrophe before what a spreadsheet would run.
            row = [re.sub(r"^'(?='*[-=+@\t\r])", "", cell) for cell in row]
        if row != header:
            yield dict(zip(header, row, strict=False))


def _best_fit(row: Record | list[str], expectations: Sequence[Expectation]) -> int:
    """Which of an output's definitions an event has, by its fields. The server has other names for them."""

    def misfit(at: int) -> int:
        fields = expectations[at].fields
        if isinstance(row, list):
            return abs(len(row) - 1 - len(fields))
        return len({name.casefold() for name in row} ^ {field.casefold() for field in fields})

    return min(range(len(expectations)), key=misfit)


def _record(row: Record | list[str], fields: Mapping[str, str]) -> Record:
    if isinstance(row, list):
        if len(row) < len(fields):
            raise ValueError(
                f"a line has {len(row)} values, and the events have {len(fields)}: {listed(fields)}."
            )
        return dict(
            zip(fields, row[len(row) > len(fields) :], strict=False)
        )  # The definition's name comes first.
    if row.keys() >= fields.keys():
        return row
    ours = {field.casefold(): field for field in fields}
    shape = next((field for field, kind in fields.items() if kind == GEOMETRY), None)
    if shape and shape.casefold() not in map(str.casefold, row):
        ours["geometry"] = shape
    return {
        name if name in fields else ours.get(name.strip().casefold(), name): value
        for name, value in row.items()
    }
