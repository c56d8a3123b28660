"""read_geofences: fences from a file or a feature layer."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryDtype

from ..geofences.store import Geofences
from ..geofences.table import fence_frame
from ..model.errors import InputError, listed, warn
from ..model.options import flag
from ..schema.coordinates import crs_of, off_the_globe, wgs84
from ..schema.geometry import points_from, swapped
from ..schema.names import named_column
from ..schema.origin import Origin
from ..schema.position import position_by_name
from ..schema.shapes import read_shapes
from .feature_layer import FeatureLayer
from .feature_table import FeatureTable
from .files.circles import circles_as_points, warn_of_radius, with_corridors, with_units, without_beacons
from .files.paths import Paths, common_name, expand, stem
from .files.schema import combine
from .files.tables import request_for, tables_in
from .formats.table import Request


def read_geofences(
    path: Paths | Any,
    *,
    name_field: str | None = None,
    category: str | None = None,
    category_field: str | None = None,
    start_field: str | None = None,
    end_field: str | None = None,
    first_event_triggers_enter: bool = True,
    first_event_triggers_exit: bool = False,
    max_tracks: int | None = None,
    geometry: str | None = None,
    radius: str | float | Literal[False] | None = None,
    latitude_first: bool | None = None,
    crs: Any = None,
    layer: str | None = None,
    encoding: str = "utf-8",
) -> Geofences:
    """Read geofences from a file or a feature layer.

    It reads GeoJSON, KML, Esri JSON, shapefiles, GeoPackages, and tables of WKT, of points, or of a tracker's
    `CIRCLE (latitude longitude, metres)`. An invalid polygon is repaired with a warning, and Z is ignored.

    Parameters
    ----------
    path : str, Path, list of them, FeatureLayer, FeatureTable, dict or shape
        A file, a folder, a pattern or a layer, or GeoJSON or a shape that is already in memory.
    name_field : str, optional
        The column that names the fences (Name Field). By default it is found as `Geofences` finds it.
    category : str, optional
        The category of all the fences. By default it is the stem of each one's file.
    category_field : str, optional
        The column that gives each fence's category (Category Field).
    start_field, end_field : str, optional
        The columns of each fence's time extent (Time Extent Start and End).
    first_event_triggers_enter, first_event_triggers_exit : bool
        What a track's first event does (First GeoEvent triggers Enter, and Exit).
    max_tracks : int, optional
        How many tracks enter and exit remember. The server's limit is 1,000.
    geometry : str, optional
        The column of WKT or Esri JSON, if it is not found.
    radius : str, float or False, optional
        The column of each point's radius, which makes it a circle, or one distance for all. Numbers are metres
        unless the header names a unit, as `radius_km` does. False keeps points without a warning.
    latitude_first : bool, optional
        Whether the geometry has latitude before longitude. By default it has in Traccar's files and beside a `CIRCLE`.
    crs : optional
        The system that the coordinates are in, where the file does not say, such as `"EPSG:3857"`.
    layer : str, optional
        One of several layers, sheets, lists or archived files.
    encoding : str
        The encoding of a text file or a shapefile.

    Returns
    -------
    Geofences

    Examples
    --------
    >>> import geoevent_nb as ge, pathlib, shapely, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "places.csv")
    ...     _ = path.write_text("name,latitude,longitude,radius\\nHome,0,10,111\\n")
    ...     home = ge.read_geofences(path, radius="radius").frame.geometry[0]
    >>> home.covers(shapely.Point(10, 0.001)), home.covers(shapely.Point(10.001, 0))  # 110.6 m, 111.3 m
    (True, False)
    """
    options = (name_field, category_field, start_field, end_field, geometry, radius)
    named = [name for name in options if isinstance(name, str)]
    request = request_for(
        encoding=encoding, layer=layer, named=named, text_columns=["name", name_field or "name"]
    )
    frame, origin, default = _rows(path, request)
    frame, circle_radius = circles_as_points(frame, origin)
    names = {str(name).lower() for name in frame.columns}
    is_traccar = "area" in names and bool(circle_radius or latitude_first or "calendarid" in names)
    swap = bool(circle_radius or is_traccar) if latitude_first is None else latitude_first
    swap = flag(swap, "latitude_first")
    frame = _with_geometry(frame, geometry, None if crs is None else crs_of(crs), origin, swap=swap)
    is_guess = latitude_first is None and "calendarid" not in names
    if is_guess and circle_radius and frame[circle_radius].isna().any():
        warn(
            f"A CIRCLE has latitude first, so the other shapes in {origin.files[0]} are read that way too. "
            "Pass latitude_first=True if that is right, or latitude_first=False if all have longitude first."
        )
    if is_traccar and radius is None:
        frame, circle_radius = with_corridors(frame, circle_radius)
    file_of = origin.file_of if len(set(origin.files)) > 1 else None
    if category is None and category_field is None and file_of is not None:
        stems = np.array([stem(Path(file)) for file in origin.files])[file_of]
        frame = frame.rename(columns={"category": "source_category"}).assign(category=stems)
        category_field = "category"
    if radius is None and circle_radius is None:
        warn_of_radius(frame, origin.files[0])
    elif isinstance(radius, str) and radius in frame.columns:
        frame = with_units(without_beacons(frame, radius, origin), radius)
    fences = Geofences(
        frame,
        name_field=name_field,
        category=default if category is None else category,
        category_field=category_field,
        start_field=start_field,
        end_field=end_field,
        first_event_triggers_enter=first_event_triggers_enter,
        first_event_triggers_exit=first_event_triggers_exit,
        max_tracks=max_tracks,
    )
    fences = fences.buffer(circle_radius) if circle_radius else fences
    return fences if radius is None or radius is False else fences.buffer(radius)


def _rows(given: Any, request: Request) -> tuple[pd.DataFrame, Origin, str | None]:
    """The rows of whatever holds fences, and their usual category."""
    if isinstance(frame := fence_frame(given), gpd.GeoDataFrame):
        return frame, Origin(["The fences"]), None
    if isinstance(given, FeatureLayer | FeatureTable):
        return given.query(), Origin(["The layer"]), getattr(given, "name", None)
    files = expand(given)
    tables = list(tables_in(files, request))
    frame, origin = combine([table for table in tables if len(table.rows)] or tables, request)
    return frame, origin, (None if tables[0].format == "GPX" else request.layer) or common_name(given, files)


def _with_geometry(
    frame: pd.DataFrame, given: str | None, crs: Any, origin: Origin, *, swap: bool
) -> gpd.GeoDataFrame:
    source, columns = origin.files[0], dict(frame.items())
    if not len(frame):
        raise InputError(f"{source} has no rows, so there are no fences in it.")
    active = frame.active_geometry_name if isinstance(frame, gpd.GeoDataFrame) else None
    found = (
        position_by_name(columns, crs, active)
        if given is None
        else (named_column(given, columns, "geometry"),)
    )
    if not found:
        raise InputError(
            f"{source} has no geometry. If a column holds WKT or Esri JSON, name it with geometry=. "
            f"The columns are {listed(columns)}."
        )
    if len(found) == 2:
        shapes = gpd.GeoSeries(points_from(columns, found[0], found[1], crs, origin))
    elif isinstance(frame[found[0]].dtype, GeometryDtype):
        shapes = gpd.GeoSeries(frame[found[0]])
    else:
        geometries, own, _ = read_shapes(frame[found[0]], found[0], origin)
        shapes = gpd.GeoSeries(geometries, crs=own)
    if swap and len(found) == 1:
        shapes = gpd.GeoSeries(swapped(np.asarray(shapes.array)), crs=shapes.crs)
    # GeoJSON is taken for WGS 84 whatever it holds, so crs= may overrule that.
    is_assumed = shapes.crs is None or shapes.crs.equals(wgs84(), ignore_axis_order=True)
    bounds = np.abs(shapes.total_bounds)
    in_degrees = not off_the_globe(np.maximum(bounds[::2] - 360, 0), bounds[1::2] - 0.001).any()
    if crs is None and is_assumed and not in_degrees:
        raise InputError(
            f"The coordinates in {source} reach ({bounds[::2].max():.10g}, {bounds[1::2].max():.10g}), which is not "
            f"longitude and latitude. If {'longitude' if swap else 'latitude'} comes first, pass "
            f"latitude_first={not swap}; if they are not degrees, say what they are with crs=, such as 'EPSG:3857'."
        )
    differs = (
        crs is not None and shapes.crs is not None and not shapes.crs.equals(crs, ignore_axis_order=True)
    )
    if differs and (not is_assumed or (in_degrees and not crs.is_geographic)):
        raise InputError(f"{source} is in {shapes.crs.name}, and crs= says {crs.name}. Leave crs= out.")
    others = pd.DataFrame(frame).drop(columns=found[0] if len(found) == 1 else [])
    others = others.rename(columns={"geometry": "source_geometry"})
    return gpd.GeoDataFrame(
        others, geometry=shapes.set_crs(crs or shapes.crs or wgs84(), allow_override=True).array
    )
