"""The events on which an output's file differs from the one that an earlier run wrote."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import shapely

from ..io.formats.table import METADATA_KEY
from ..model.batch import Batch
from ..model.clock import CLOCK
from ..model.definition import Definition
from ..model.errors import InputError, shortened
from ..runners.rows import Rows
from .differences import Differences

_LONGEST_VALUE = 80


def differing_events(expected: Path, written: Path, track: str | None, positions: np.ndarray) -> list[str]:
    """A line for each. Events are matched by time and track, and `positions` are the causes of the written ones."""
    old, new = _cells(expected), _cells(written)
    lines = []
    if len(old) and len(new):
        lines += [f"the field {field!r} is gone" for field in old if field not in new]
        lines += [f"the field {field!r} is new" for field in new if field not in old]
    shared = list(old.columns.intersection(new.columns))
    if shared and _is_reordered(old[shared], new[shared]):
        return [*lines, "the same events come in another order"]
    return [*lines, *differing_rows(old, new, track, new_positions=positions)]


def differing_rows(
    old: pd.DataFrame,
    new: pd.DataFrame,
    track: str | None,
    *,
    old_positions: np.ndarray | None = None,
    new_positions: np.ndarray | None = None,
    wording: str = "was {}, and is {}",
) -> list[str]:
    """A line for each event that differs between two tables of text, with its cause if that side's are given."""
    moments = pd.Index(
        sorted({*old.get(CLOCK, ()), *new.get(CLOCK, ())}, key=lambda time: str(time).rstrip("Z"))
    )
    unshared = list(old.columns.symmetric_difference(new.columns))
    track = track if all(track in each or each.empty for each in (old, new)) else None
    found = Differences("", _rows(old, moments, track), _rows(new, moments, track), ignoring=unshared)

    def named(side: Rows, rows: np.ndarray) -> Iterator[tuple[int, str]]:
        for at, key in zip(side.positions[rows].tolist(), side.track_ids(rows), strict=True):
            time = moments[at] if len(moments) else None
            yield at, " at ".join(filter(None, [key and f"track {key}", time])) or "an event"

    def causes(positions: np.ndarray | None, rows: np.ndarray) -> list[str]:
        return [""] * len(rows) if positions is None else [f", from position {at}" for at in positions[rows]]

    changes: dict[int, list[str]] = {row: [] for row in found.changed.tolist()}
    for field, rows, before, after, _ in found.unequal:
        for row, was, now in zip(rows.tolist(), before, after, strict=True):
            changes[row].append(f"{field} {wording.format(_shown(was), _shown(now))}")
    events = [
        (at, event, f"{kind}: {event}{cause}")
        for kind, side, rows, positions in (
            ("missing", found.a, found.missing, old_positions),
            ("extra", found.b, found.extra, new_positions),
        )
        for (at, event), cause in zip(named(side, rows), causes(positions, rows), strict=True)
    ]
    known = (
        causes(old_positions, found.changed)
        if new_positions is None
        else causes(new_positions, found.changed_to)
    )
    for (at, event), cause, words in zip(named(found.a, found.changed), known, changes.values(), strict=True):
        events.append((at, event, f"different: {event}{cause}: {'; '.join(words)}"))
    return [line for _, _, line in sorted(events, key=lambda each: each[:2])]


def _is_reordered(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    ours, theirs = (pd.util.hash_pandas_object(each, index=False).to_numpy() for each in (old, new))
    return not np.array_equal(ours, theirs) and np.array_equal(np.sort(ours), np.sort(theirs))


def _rows(cells: pd.DataFrame, moments: pd.Index, track: str | None) -> Rows:
    """A file does not say which event caused a row, so the row's moment stands for that."""
    if cells.empty:
        return Rows([])
    causes = moments.get_indexer(cells[CLOCK]) if CLOCK in cells else np.zeros(len(cells), np.intp)
    columns = {field: cells[field].to_numpy() for field in cells if field != CLOCK}
    definition = Definition("File", list(columns), {"TRACK_ID": track} if track else {})
    return Rows([Batch.of(definition, columns, np.zeros(len(cells), np.int64), causes)])


def _cells(file: Path) -> pd.DataFrame:
    """Every value as text, and a null as none. Both files come from one writer, so equal values are equal text."""
    try:
        if file.suffix == ".csv":
            cells = pd.read_csv(file, dtype=object, na_filter=False, encoding="utf-8-sig")
            if CLOCK not in cells:
                raise ValueError(f"it has no column {CLOCK}, as when a spreadsheet has saved it again")
            return cells.apply(_with_even_times)
        if file.suffix == ".parquet":
            table = pq.read_table(file)
            storage = json.loads((table.schema.metadata or {}).get(METADATA_KEY.encode(), "{}")).get(
                "storage", {}
            )
            records = table.to_pylist()
            for record in records if "json" in storage.values() else ():
                record |= {
                    name: json.loads(record[name] or "null") for name in storage if storage[name] == "json"
                }
        else:
            features = json.loads(file.read_text(encoding="utf-8-sig"))["features"]
            records = [{**each["properties"], "(geometry)": each["geometry"]} for each in features]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not as replay wrote it ({error}). Write it again with --out.") from None
    texts = [{field: _text(value) for field, value in each.items()} for each in records]
    return pd.DataFrame(texts, dtype=object).apply(_with_even_times)


def _with_even_times(cells: pd.Series) -> pd.Series:
    """With no idle zeros in a time's decimals, whose number depends on the other times written with it."""
    if not cells.str.endswith("0Z", na=False).any():
        return cells
    return cells.str.replace(r"^(\d{4}-\d\d-\d\dT[\d:]{8})(?:\.0+|(\.\d*?)0+)Z$", r"\1\2Z", regex=True)


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return str(shapely.from_wkb(value, on_invalid="ignore") or value.hex())
    return "" if value is None else str(value)


def _shown(text: str) -> str:
    return repr(shortened(text, _LONGEST_VALUE)) if text else "null"
