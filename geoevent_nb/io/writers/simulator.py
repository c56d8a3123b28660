"""Lines for the GeoEvent Simulator. A server reads them, so no value is changed for a spreadsheet's sake."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryDtype

from ...model.clock import CLOCK
from ...model.errors import warn
from ...model.esri_geometry import geometry_to_esri
from ...model.fields import TEXT
from ...model.points import Points
from ...schema.origin import Origin
from .delimited import write_lines
from .text import arrow_text, as_text, joined, with_a_point


def simulator_fields(fields: Iterable[str], tags: Container[str]) -> list[str]:
    """The values of a line, after the definition's name. Events with no time get the clock, to pace the Simulator."""
    return [*fields, *([] if "TIME_START" in tags else [CLOCK])]


def write_simulator(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    with path.open("wb") as file:
        for feed in parts:
            write_lines(file, _columns(feed, metadata["definition"]), ",", "\n")


def _columns(feed: pd.DataFrame, definition: dict[str, Any]) -> list[pd.Series]:
    columns = [pd.Series([definition["name"]] * len(feed), dtype=TEXT)]
    for name in simulator_fields(feed.columns.drop(CLOCK), definition["tags"]):
        if isinstance((column := feed[name]).dtype, GeometryDtype):
            columns.append(_simulator_shapes(gpd.GeoSeries(column)))
        else:
            columns.append(_on_one_line(column if column.dtype.kind in "iufb" else as_text(column), name))
    return columns


def _on_one_line(cells: pd.Series, name: str) -> pd.Series:
    broken = (
        cells.str.contains("[\r\n]", na=False).to_numpy(bool) if cells.dtype == TEXT else np.zeros(0, bool)
    )
    if not broken.any():
        return cells
    warn(
        f"The Simulator sends a line at a time, so line breaks in {name!r} are spaces in {Origin().describe(broken)}."
    )
    return cells.str.replace("[\r\n]+", " ", regex=True)


def _simulator_shapes(shapes: gpd.GeoSeries) -> pd.Series:
    """GeoEvent's text adapter takes "x,y[,z]" as a point in WGS 84, and anything else as Esri JSON."""
    code = 4326 if shapes.crs is None else shapes.crs.to_epsg()
    if code == 4326 and (points := Points.among(shapes.array)) is not None:
        x, y = (with_a_point(arrow_text(axis)) for axis in (points.xs, points.ys))
        return pd.Series(pd.array(joined(x, ",", y), dtype=TEXT))
    reference = {"spatialReference": {"wkid": code} if code else {"wkt": shapes.crs.to_wkt("WKT1_ESRI")}}

    def cell(shape: Any) -> str | None:
        if shape is None or shape.is_empty:
            return None
        if code == 4326 and shape.geom_type == "Point":
            return ",".join(map(repr, shape.coords[0]))
        return json.dumps((geometry_to_esri(shape) or {}) | reference, separators=(",", ":"))

    return pd.Series([cell(shape) for shape in shapes], dtype=TEXT)
