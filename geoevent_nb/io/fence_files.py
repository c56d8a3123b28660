"""read_geofences: fences from a file or a feature layer, with the circles and corridors that trackers store."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryDtype

from ..geofences.store import Geofences
from ..geofences.table import fence_frame
from ..geometry.units import as_metres
from ..model.errors import InputError, listed, warn
from ..model.options import flag
from ..schema.cells import NUMBER, first_values
from ..schema.coordinates import crs_of, off_the_globe, wgs84
from ..schema.geometry import points_from, settled_crs, swapped
from ..schema.names import named_column, squeezed, words
from ..schema.origin import Origin, quoted
from ..schema.position import position_by_name
from ..schema.shapes import read_shapes
from .feature_layer import FeatureLayer
from .feature_table import FeatureTable
from .files.paths import Paths, common_name, expand, stem
from .files.schema import combine
from .files.tables import request_for, tables_in
from .formats.table import Request

_START = re.compile(r"(?i)\s*CIRCLE\s*\(")
_CIRCLE = re.compile(rf"{_START.pattern}\s*({NUMBER})(?:\s*,\s*|\s+)({NUMBER})\s*,\s*({NUMBER})\s*\)\s*")
_WIDTH = r'polylineDistance"\s*:\s*"?([\d.]+)'
_CORRIDOR = 25  # Metres on each side of a line, where Traccar is given none.
_RADIUS_WORDS = {"r", "rad", "radio", "rayon", "raio", "raggio", "buffer", "range"}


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
        How many tracks enter and exit remember, as in `Geofences`.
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
    labels = ["name", name_field or "name"]
    request = request_for(encoding=encoding, layer=layer, named=named, text_columns=labels)
    frame, origin, default = _rows(path, request)
    frame, circle_radius = _circles_as_points(frame, origin)
    names = {str(name).lower() for name in frame.columns}
    is_traccar = "area" in names and bool(circle_radius or latitude_first or "calendarid" in names)
    is_guess = latitude_first is None and "calendarid" not in names
    swap = bool(circle_radius or is_traccar) if latitude_first is None else latitude_first
    frame = _with_geometry(frame, geometry, crs, origin, flag(swap, "latitude_first"))
    if is_guess and circle_radius and frame[circle_radius].hasnans:
        warn(
            f"A CIRCLE has latitude first, so the other shapes in {origin.files[0]} are read that way too. "
            "Pass latitude_first=True if that is right, or latitude_first=False if all have longitude first."
        )
    if is_traccar and radius is None:
        frame, circle_radius = _with_corridors(frame, circle_radius)
    if category is None and category_field is None and origin.file_of is not None:
        stems = np.array([stem(Path(file)) for file in origin.files])[origin.file_of]
        frame = frame.rename(columns={"category": "source_category"}).assign(category=stems)
        category_field = "category"
    if radius is None and circle_radius is None:
        _warn_of_radius(frame, origin.files[0])
    elif isinstance(radius, str) and radius in frame.columns:
        frame = _with_units(_without_beacons(frame, radius, origin), radius)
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
    frame, origin = combine([*filter(len, tables)] or tables, request)
    return frame, origin, (None if tables[0].format == "GPX" else request.layer) or common_name(given, files)


def _with_geometry(frame: pd.DataFrame, given: str | None, crs: Any, origin: Origin, swap: bool) -> Any:
    source, columns = origin.files[0], dict(frame.items())
    active, crs = getattr(frame, "active_geometry_name", None), None if crs is None else crs_of(crs)
    if not len(frame):
        raise InputError(f"{source} has no rows, so there are no fences in it.")
    found = (named_column(given, columns, "geometry"),) if given else position_by_name(columns, crs, active)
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
    is_assumed = shapes.crs is None or shapes.crs.equals(wgs84(), ignore_axis_order=True)
    bounds = np.abs(shapes.total_bounds)
    x, y = np.maximum(bounds[::2] - 360, 0), bounds[1::2] - 0.001  # A fence may run round the globe.
    if crs is None and is_assumed and off_the_globe(x, y).any():
        raise InputError(
            f"The coordinates in {source} reach ({bounds[::2].max():.10g}, {bounds[1::2].max():.10g}), which is not "
            f"longitude and latitude. If {'longitude' if swap else 'latitude'} comes first, pass "
            f"latitude_first={not swap}; if they are not degrees, say what they are with crs=, such as 'EPSG:3857'."
        )
    crs = settled_crs(crs, shapes.crs, x, y, source)
    others = pd.DataFrame(frame).drop(columns=found[0] if len(found) == 1 else [])
    others = others.rename(columns={"geometry": "source_geometry"})
    return gpd.GeoDataFrame(others, geometry=shapes.set_crs(crs, allow_override=True).array)


def _circles_as_points(frame: pd.DataFrame, origin: Origin) -> tuple[pd.DataFrame, str | None]:
    """The frame with each CIRCLE as a POINT in the same order of axes, and the name of a new column of radii."""
    for name, column in frame.items():
        cells = column.tolist() if column.dtype.kind == "O" and column.dtype != "geometry" else []
        radii = np.full(len(cells), np.nan)
        for row in (row for row, cell in enumerate(cells) if isinstance(cell, str) and _START.match(cell)):
            found = _CIRCLE.fullmatch(cells[row])
            if found is None or float(found[3]) <= 0:
                raise InputError(
                    f"{name!r} holds {quoted(cells[row])} in {origin.describe(np.arange(len(cells)) == row)}. "
                    "A circle is written CIRCLE (50.5 10.5, 200): latitude first, then longitude, then metres."
                )
            cells[row], radii[row] = f"POINT ({found[1]} {found[2]})", float(found[3])
        if np.isnan(radii).all():
            continue
        radius = "circle_radius" if "radius" in frame.columns.str.lower() else "radius"
        return frame.assign(**{name: pd.Series(cells, dtype=object), radius: radii}), radius
    return frame, None


def _with_corridors(frame: gpd.GeoDataFrame, radius: str | None) -> tuple[gpd.GeoDataFrame, str | None]:
    """Traccar's lines, each with its `polylineDistance` as its radius, and the name of the column of radii."""
    is_line = frame.geom_type == "LineString"
    if not is_line.any():
        return frame, radius
    # It is a field of its own from the API, and inside JSON text from the database.
    written = frame.get("attributes", pd.Series("", frame.index)).astype(str).str.extract(_WIDTH)[0]
    given = frame.get("attributes.polylineDistance", written)
    metres = pd.to_numeric(given, errors="coerce").astype(float)
    radius = radius or ("corridor_radius" if "radius" in frame.columns.str.lower() else "radius")
    widths = metres.where(metres > 0, _CORRIDOR).where(is_line, frame.get(radius, np.nan))
    return frame.assign(**{radius: widths}), radius


def _without_beacons(frame: gpd.GeoDataFrame, radius: str, origin: Origin) -> gpd.GeoDataFrame:
    """A point with a radius below zero is no area. OwnTracks marks a Bluetooth beacon's region so."""
    is_negative = pd.to_numeric(frame[radius], errors="coerce").astype(float) < 0
    beacons = (is_negative & frame.geom_type.isin(["Point", None])).to_numpy()
    if beacons.any() and not beacons.all():
        warn(f"Left out {origin.describe(beacons)} whose {radius!r} is below zero, as a beacon's is.")
        return frame[~beacons]
    return frame


def _with_units(frame: gpd.GeoDataFrame, radius: str) -> gpd.GeoDataFrame:
    """The frame with each radius followed by its unit, where another column gives that."""
    for name, units in frame.items():
        is_named = squeezed(name).removeprefix(squeezed(radius)) in ("unit", "units", "uom")
        if is_named and units.dtype.kind == "O" and frame[radius].dtype.kind in "iuf":
            scales = {unit: as_metres(f"1 {unit}") for unit in units.dropna().unique()}
            if any(scales.values()):
                # An unknown unit stays in the text, so that `buffer` names it.
                written = frame[radius].astype(str) + " " + units.astype(object).fillna("")
                return frame.assign(**{radius: written.astype(object).where(frame[radius].notna(), None)})
    return frame


def _warn_of_radius(frame: gpd.GeoDataFrame, source: str) -> None:
    """Nothing is ever inside a point, so a column of radii that goes unused is most likely a slip."""
    points = pd.DataFrame(frame)[(frame.geom_type == "Point").to_numpy()]
    for name, column in points.items():
        is_named = "radius" in squeezed(name) or not _RADIUS_WORDS.isdisjoint(words(name))
        if is_named and any(as_metres(value) for value in first_values(column)):
            warn(
                f"The fences in {source} are points, and {name!r} looks like their radius. "
                f'For circles, pass radius="{name}". To keep the points, pass radius=False.'
            )
            return
