"""Values as text that is equal whoever wrote them: this package, or any of the server's adapters."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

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
    spell: Callable[[Any], str] = _SPELLINGS.get(kind, _text)
    if kind == GEOMETRY:
        spell = lambda value: _geometry(value, crs)  # noqa: E731
    cells = []
    for value in values:
        try:
            cells.append(
                "" if value is None or (isinstance(value, str) and not value.strip()) else spell(value)
            )
        except (ValueError, TypeError, KeyError, ArithmeticError, shapely.errors.ShapelyError):
            cells.append(str(value))
    return cells


def _text(value: Any) -> str:
    """A line of delimited text keeps neither line breaks nor the spaces around a value."""
    text = json.dumps(value, default=str) if isinstance(value, dict) else str(value)
    return re.sub("[\r\n]+", " ", text).strip()


def _number(value: Any) -> Decimal:
    return Decimal(str(value).strip().replace(",", "."))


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


def _geometry(value: Any, crs: CRS | None) -> str:
    shape, crs = (value, crs) if isinstance(value, shapely.Geometry) else _written_geometry(value)
    if shape is None or shape.is_empty:
        return ""
    if crs is not None and crs != WGS84:
        (shape,) = reproject(objects([shape]), crs, WGS84)
    if shapely.get_num_geometries(shape) == 1:
        shape = shapely.get_geometry(shape, 0)
    return str(shapely.to_wkt(shapely.normalize(shape), _DECIMALS_OF_A_DEGREE, output_dimension=2))


def _written_geometry(value: Any) -> tuple[Any, CRS | None]:
    """From Esri JSON, GeoJSON, "x,y" or well-known text."""
    value = json.loads(value) if isinstance(value, str) and value.lstrip().startswith("{") else value
    if isinstance(value, dict):
        if "type" in value:
            return shapely.from_geojson(json.dumps(value)), None
        return geometry_from_esri(value), crs_from_esri(value.get("spatialReference"))
    if found := re.fullmatch(r"(?s)\s*(?:SRID=(\d+);)?([A-Za-z].*)", str(value)):
        return shapely.from_wkt(found[2]), CRS(int(found[1])) if found[1] else None
    return shapely.Point([float(each) for each in str(value).split(",")[:2]]), None


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(WHOLE, _whole),
    DOUBLE: lambda value: f"{float(_number(value)) + 0:.10g}",
    FLOAT: lambda value: f"{float(_number(value)) + 0:.6g}",
    BOOLEAN: lambda value: {"1": "true", "0": "false"}.get(text := str(value).strip().lower(), text),
    DATE: _date,
    LIST: _list,
}
