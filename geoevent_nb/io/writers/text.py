"""A feed's values as text, for formats that have no type for them."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas.array import GeometryDtype

from ...model.columns import column_of, to_python
from ...model.fields import TEXT

to_json = json.JSONEncoder(
    ensure_ascii=False, default=lambda held: getattr(held, "tolist", held.__str__)()
).encode


def as_text(column: pd.Series) -> pd.Series:
    """Times as ISO 8601 in UTC, geometries as WKT, and lists and groups as JSON."""
    if column.dtype == TEXT:
        return column
    if column.dtype.kind == "M":
        return pd.Series(_iso_times(pd.DatetimeIndex(column)), dtype=TEXT)
    if isinstance(column.dtype, GeometryDtype):
        return pd.Series(_well_known_text(column.array), dtype=TEXT)
    return pd.Series(list(map(_spelled, to_python(column_of(column)))), dtype=TEXT)


def _iso_times(times: pd.DatetimeIndex) -> np.ndarray:
    # In the column's own unit, since nanoseconds do not reach 9999-12-31.
    moments = (times if times.tz is None else times.tz_convert(None)).to_numpy()
    known = moments[~np.isnat(moments)]
    units: list[Any] = ["s", "ms", "us", "ns"]
    unit = next(unit for unit in units if (known.astype(f"M8[{unit}]") == known).all())
    text = np.datetime_as_string(moments, unit, "UTC").astype(object)
    text[np.isnat(moments)] = None
    return text


def _well_known_text(shapes: Any) -> Any:
    text = shapely.to_wkt(np.asarray(shapes), rounding_precision=-1)
    code = shapes.crs and shapes.crs.to_epsg()
    # PostGIS's way to say which system, which GDAL reads too.
    return text if code in (None, 4326) else [each and f"SRID={code};{each}" for each in text]


def _spelled(value: Any) -> str | None:
    if isinstance(value, list | dict | np.ndarray):
        return to_json(value)
    return None if value is None else str(value)
