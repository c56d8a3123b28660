"""Values as text that is equal whoever wrote them: this package, or any of the server's adapters."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from ..geometry.earth import WGS84, reproject
from ..model.columns import objects
from ..model.esri_geometry import crs_from_esri, geometry_from_esri
from ..model.fields import BOOLEAN, DATE, DOUBLE, FLOAT, GEOMETRY, LIST, WHOLE

_DECIMALS_OF_A_DEGREE = 6  # About 10 cm.


def cells_of(values: Sequence[Any], kind: str, crs: CRS | None = None) -> list[str]:
    """A null is empty text. What does not fit the type stays as it was written, and so differs."""
    if kind == GEOMETRY:
        return _geometries(values, crs)
    spell = functools.partial(_cell, _SPELLINGS.get(kind, _text))
    remembered = functools.lru_cache(maxsize=2**16, typed=True)(spell)  # Most values come many times.
    return [remembered(value) if isinstance(value, Hashable) else spell(value) for value in values]


def _cell(spell: Callable[[Any], Any], value: Any) -> Any:
    if value is None or (isinstance(value, str) and not value.strip()):
        return ""
    try:
        return spell(value)
    except (ValueError, TypeError, KeyError, ArithmeticError, shapely.errors.ShapelyError):
        return str(value)


def _text(value: Any) -> str:
    """A line of delimited text keeps neither line breaks nor the spaces around a value."""
    text = json.dumps(value, default=str) if isinstance(value, dict) else str(value)
    return re.sub("[\r\n]+", " ", text).strip()


def _number(value: Any) -> Decimal:
    return Decimal(str(value).replace(",", "."))


def _real(digits: int, value: Any) -> str:
    number = value if isinstance(value, float) else float(str(value).replace(",", "."))
    return f"{number + 0:.{digits}g}"  # Adding zero turns -0 into 0.


def _whole(value: Any) -> str:
    number = _number(value)
    return str(int(number)) if number == int(number) else str(number)


def _date(value: Any) -> str:
    """The server keeps milliseconds, and writes them as a number or as text."""
    is_epoch = re.fullmatch(r"-?\d+(\.0)?", str(value).strip())
    moment = pd.Timestamp(int(_number(value)), unit="ms") if is_epoch else pd.Timestamp(value)
    moment = moment if moment.tz is None else moment.tz_convert(None)
    return moment.isoformat(timespec="milliseconds").removesuffix(".000") + "Z"


def _list(value: Any) -> str:
    if isinstance(value, str):
        text, value = value, value.strip("[] ").split(",")
        with suppress(ValueError):
            value = json.loads(text) if text.lstrip().startswith("[") else value
    return ",".join(map(_text, value))


def _geometries(values: Sequence[Any], crs: CRS | None) -> list[str]:
    """Well-known text in degrees, with each ring from the same corner and in the same direction."""
    found = [
        (value, crs) if isinstance(value, shapely.Geometry) else _cell(_written_geometry, value)
        for value in values
    ]
    cells = objects([each if isinstance(each, str) else "" for each in found])
    rows_in: dict[str | None, list[int]] = {}
    for row, each in enumerate(found):
        if isinstance(each, tuple) and each[0] is not None:
            rows_in.setdefault(each[1] and each[1].srs, []).append(row)
    for system, rows in rows_in.items():
        shapes = reproject(objects([found[row][0] for row in rows]), CRS(system or WGS84), WGS84)
        shapes = np.where(shapely.get_num_geometries(shapes) == 1, shapely.get_geometry(shapes, 0), shapes)
        texts = shapely.to_wkt(shapely.normalize(shapes), _DECIMALS_OF_A_DEGREE, output_dimension=2)
        cells[rows] = np.where(shapely.is_empty(shapes), "", texts)
    return cells.tolist()


def _written_geometry(value: Any) -> tuple[Any, CRS | None]:
    """From Esri JSON, GeoJSON, "x,y" or well-known text."""
    value = json.loads(value) if isinstance(value, str) and value.lstrip().startswith("{") else value
    if isinstance(value, dict):
        if "type" in value:
            return shapely.from_geojson(json.dumps(value)), None
        return geometry_from_esri(value), crs_from_esri(value.get("spatialReference"))
    if found := re.fullmatch(r"(?s)\s*(?:SRID=(\d+);)?([A-Za-z].*)", str(value)):
        return shapely.from_wkt(found[2]), CRS(int(found[1])) if found[1] else None
    return shapely.points(*map(float, str(value).split(",")[:2])), None


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(WHOLE, _whole),
    DOUBLE: functools.partial(_real, 10),
    FLOAT: functools.partial(_real, 6),
    BOOLEAN: lambda value: {"1": "true", "0": "false"}.get(text := str(value).strip().lower(), text),
    DATE: _date,
    LIST: _list,
}
