"""GeoParquet 1.0, with the feed's definition in the file's metadata."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from geopandas.array import GeometryDtype

from ...model.columns import column_of, to_python
from ...model.errors import InputError
from ...model.fields import TEXT
from ..formats.arrow import to_wkb
from ..formats.table import METADATA_KEY

_ROWS_IN_A_GROUP = 250_000  # A reader holds a group at a time.


def write_parquet(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    first = list(islice(parts, 2))
    tables = (_table(feed, metadata, is_whole=len(first) == 1) for feed in chain(first, parts))
    table = next(tables)
    repeating = [name for name in table.column_names if _repeats(table[name])]
    with pq.ParquetWriter(path, table.schema, use_dictionary=repeating) as writer:
        for each in chain([table], tables):
            writer.write_table(each, _ROWS_IN_A_GROUP)


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary is worth building. Coordinates and times seldom repeat."""
    return not pa.types.is_binary(column.type) and not pa.types.is_timestamp(column.type)


def _table(feed: pd.DataFrame, metadata: dict[str, Any], *, is_whole: bool) -> pa.Table:
    columns = dict(pd.DataFrame(feed, copy=False).items())
    shapes = {
        name: column.array for name, column in columns.items() if isinstance(column.dtype, GeometryDtype)
    }
    arrays = {name: _in_binary_pieces(to_wkb(shape)) for name, shape in shapes.items()}
    # pandas' own metadata brings most dtypes back. These differ between its versions.
    storage = {}
    for name, column in columns.items():
        if column.dtype == TEXT:
            arrays[name], storage[name] = pa.array(column.array, pa.large_string()), "text"
        elif column.dtype == object:
            values = to_python(column_of(column))
            own = _in_own_type(values) if is_whole else None  # Another part might need another type.
            arrays[name], storage[name] = (_as_json(name, values), "json") if own is None else (own, "object")
    plain = pd.DataFrame({name: column.array for name, column in columns.items() if name not in arrays})
    table = pa.Table.from_pandas(plain, preserve_index=False)
    spellings = {name: shape.crs.srs for name, shape in shapes.items() if shape.crs is not None}
    stored = {b"pandas": table.schema.metadata[b"pandas"]}
    stored[METADATA_KEY.encode()] = json.dumps(metadata | {"storage": storage, "crs": spellings})
    if shapes:
        active = getattr(feed, "active_geometry_name", None)
        described = {
            name: {"encoding": "WKB", "geometry_types": [], "crs": shape.crs and shape.crs.to_json_dict()}
            for name, shape in shapes.items()
        }
        primary = active if active in shapes else next(iter(shapes))
        stored[b"geo"] = json.dumps({"version": "1.0.0", "primary_column": primary, "columns": described})
    return pa.table(
        {name: arrays[name] if name in arrays else table[name] for name in columns}, metadata=stored
    )


def _in_binary_pieces(wkb: pa.Array) -> pa.ChunkedArray:
    """Plain binary, which every reader of GeoParquet takes, holds 2 GB in a piece."""
    starts = range(0, len(wkb), _ROWS_IN_A_GROUP // 10)
    pieces = (pa.concat_arrays([wkb.slice(start, starts.step)]).cast(pa.binary()) for start in starts)
    return pa.chunked_array(list(pieces), pa.binary())


def _in_own_type(values: list[Any]) -> pa.Array | None:
    """In one of Arrow's types, if there is one that keeps the values."""
    try:
        array = pa.array(values)
        is_kept = not pa.types.is_nested(array.type) or (
            array.to_pylist() == values and "struct<>" not in str(array.type)
        )
    except (pa.ArrowException, OverflowError, ValueError, TypeError):
        return None
    return array if is_kept else None


def _as_json(name: str, values: list[Any]) -> pa.Array:
    try:
        text = [None if value is None else json.dumps(value, default=_plain) for value in values]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The field {name!r} cannot be saved: {error}. Convert it to text, or drop it."
        ) from None
    return pa.array(text, pa.string())


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__} among other values")
