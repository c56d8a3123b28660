"""A feed's values as text, for formats that have no type for them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas.array import GeometryArray, GeometryDtype

from ...model.columns import column_of, to_python
from ...model.fields import TEXT
from ...model.points import Points
from ...schema.cells import bytes_of, in_one_piece

_ROWS_AT_ONCE = 65_536

to_json = json.JSONEncoder(
    ensure_ascii=False, default=lambda held: getattr(held, "tolist", held.__str__)()
).encode


def in_slices(parts: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The rows, few enough at a time that their text takes little memory."""
    for part in parts:
        feed = part.copy(deep=False)
        for name in (name for name, dtype in part.dtypes.items() if dtype.kind == "M"):
            feed[name] = as_text(part[name])  # Whole, so that all have as many decimals.
        yield from (feed.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(feed), _ROWS_AT_ONCE))


def as_text(column: pd.Series) -> pd.Series:
    """Times as ISO 8601 in UTC, geometries as WKT, and lists and groups as JSON."""
    if column.dtype == TEXT:
        return column
    if column.dtype.kind == "M":
        values = _iso_times(pd.DatetimeIndex(column))
    elif isinstance(column.dtype, GeometryDtype):
        values = _well_known_text(column.array)
    else:
        values = list(map(_spelled, to_python(column_of(column))))
    return pd.Series(pd.array(values, dtype=TEXT), index=column.index)


def arrow_text(values: Any) -> pa.Array:
    """Text, numbers or Booleans as Arrow spells them, which for a float is the fewest digits that keep it."""
    array = pa.array(values, from_pandas=True)
    return (in_one_piece(array) if isinstance(array, pa.ChunkedArray) else array).cast(pa.large_string())


def with_a_point(floats: pa.Array) -> pa.Array:
    """Floats' text with 3.0 for 3, which would read back as a whole number."""
    return wrapped(floats, pc.ascii_is_decimal(pc.ascii_ltrim(floats, "-")), "", ".0")


def wrapped(text: pa.Array, chosen: pa.Array, before: str, after: str) -> pa.Array:
    """The text, with `before` and `after` around the chosen values."""
    chosen = chosen.fill_null(False)
    if not chosen.true_count:
        return text
    return pc.replace_with_mask(text, chosen, joined(before, text.filter(chosen), after))


def joined(*pieces: str | pa.Array) -> pa.Array:
    """Each row's pieces end to end, or a null where one is null."""
    scalars = (
        pa.scalar(each, pa.large_string()) if isinstance(each, str) else each for each in (*pieces, "")
    )
    return pc.binary_join_element_wise(*scalars)


def write_text(file: IO[bytes], text: pa.Array) -> None:
    """The values end to end, as UTF-8."""
    file.write(bytes_of(text)[0].data)


def _iso_times(times: pd.DatetimeIndex) -> pa.Array:
    # In the column's own unit, since nanoseconds do not reach 9999-12-31.
    moments = (times if times.tz is None else times.tz_convert(None)).to_numpy()
    known = moments[~np.isnat(moments)]
    unit = next(unit for unit in ("s", "ms", "us", "ns") if (known.astype(f"M8[{unit}]") == known).all())
    return joined(pc.binary_replace_slice(arrow_text(moments.astype(f"M8[{unit}]")), 10, 11, "T"), "Z")


def _well_known_text(shapes: GeometryArray) -> pa.Array:
    code = shapes.crs and shapes.crs.to_epsg()
    system = (
        "" if code in (None, 4326) else f"SRID={code};"
    )  # PostGIS's way to say which, which GDAL reads too.
    points = Points.among(shapes)
    if points is None:
        return joined(system, _by_shapely(shapes))
    text = joined("POINT (", arrow_text(points.xs), " ", arrow_text(points.ys), ")")
    sizes = np.abs([points.xs, points.ys])
    unusual = ((sizes < 1) | (sizes >= 1e9)).any(axis=0)  # Arrow spells only the others as shapely does.
    return joined(system, pc.replace_with_mask(text, pa.array(unusual), _by_shapely(points[unusual])))


def _by_shapely(shapes: GeometryArray) -> pa.Array:
    return pa.array(shapely.to_wkt(np.asarray(shapes), rounding_precision=-1), pa.large_string())


def _spelled(value: Any) -> str | None:
    if isinstance(value, list | dict | np.ndarray):
        return to_json(value)
    return None if value is None else str(value)
