"""The `.csvt` file beside a CSV file: one line with each column's type, as GDAL and QGIS read and write it."""

from __future__ import annotations

import csv
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from geopandas.array import GeometryDtype

_TYPES = {"b": "Integer(Boolean)", "i": "Integer64", "u": "Integer64", "f": "Real", "M": "DateTime"}


def csvt_suffix(path: Path) -> str:
    """That of `path`'s types. `a.tsv` gets its own, since `a.csvt` is that of `a.csv`."""
    return ".csvt" if path.suffix.lower() == ".csv" else f"{path.suffix}.csvt"


def write_csvt(feed: pd.DataFrame, path: Path) -> None:
    """Write the types of the CSV file at `path`."""
    types = [
        "WKT" if isinstance(each, GeometryDtype) else _TYPES.get(each.kind, "String") for each in feed.dtypes
    ]
    line = ",".join(f'"{kind}"' for kind in types)
    path.with_suffix(csvt_suffix(path)).write_bytes(f"{line}\r\n".encode())


def declared_text(path: Path, columns: Collection[str]) -> list[str]:
    """The columns of the CSV file at `path` that are text, whatever they look like."""
    path = path.resolve()  # Through a link, as it was written.
    beside = path.with_suffix(csvt_suffix(path))
    if not beside.is_file():
        return []
    with beside.open(encoding="utf-8-sig", errors="replace") as file:
        are_text = [kind.strip().lower().startswith("string") for kind in next(csv.reader(file), [])]
    # Types for other columns are out of date. GDAL calls every column a String when it knows no types.
    if len(are_text) != len(columns) or all(are_text):
        return []
    return [column for column, is_text in zip(columns, are_text, strict=True) if is_text]
