"""Turn a user's frame into the table of fences: one valid, named, two-dimensional geometry a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas.array import GeometryArray
from pandas.api.extensions import ExtensionArray
from pyproj import CRS

from ..geometry.buffers import buffered
from ..geometry.drawing import FARTHEST
from ..geometry.earth import WGS84, is_placed, short_way_in
from ..geometry.units import as_metres, column_in_metres, metres
from ..geometry.validity import are_invalid
from ..model.errors import InputError, listed, warn
from .naming import find_column, is_blank, name_column, numbered, spelled

START, END = "active_from", "active_until"
DEFAULT_CATEGORY = "Geofences"
_VERTICES_CHECKED_AT_ONCE = 20_000  # About 2 ms of work.


@dataclass(frozen=True)
class Columns:
    """Where a frame keeps its fences' names, categories and time extents."""

    name_field: str | None = None
    category: str | None = None
    category_field: str | None = None
    start_field: str | None = None
    end_field: str | None = None


class FenceTable(NamedTuple):
    """Rows of fences, kept apart from a GeoDataFrame, which takes longer to make than a small batch to tag."""

    attributes: pd.DataFrame
    """`category`, `name`, any time extent, then the user's other columns."""
    geometries: np.ndarray
    crs: CRS

    @property
    def names(self) -> ExtensionArray:
        return self.attributes["name"].array

    def only(self, rows: np.ndarray) -> "FenceTable":
        return FenceTable(self.attributes[rows].reset_index(drop=True), self.geometries[rows], self.crs)

    def frame(self) -> gpd.GeoDataFrame:
        frame = self.attributes.copy()
        frame.insert(2, "geometry", GeometryArray(self.geometries.copy(), self.crs))
        return gpd.GeoDataFrame(frame)


def fence_frame(given: Any) -> Any:
    """GeoJSON as a dict, a shape or a list of those as a GeoDataFrame in WGS 84. Anything else is itself."""
    if isinstance(given, gpd.GeoSeries):
        return gpd.GeoDataFrame(geometry=given)
    parts = list(given) if isinstance(given, list | tuple) else [given]
    if not parts or not all(isinstance(each, shapely.Geometry | dict) for each in parts):
        return given
    try:
        features = [feature for each in parts for feature in _features(each)]
        crs = parts[0].get("crs") if isinstance(parts[0], dict) else None
        name = crs["properties"]["name"] if crs else "CRS84"
        shapes = [each["geometry"] and shapely.geometry.shape(each["geometry"]) for each in features]
        attributes = pd.DataFrame(
            [each.get("properties") or {} for each in features], index=range(len(shapes))
        )
        return gpd.GeoDataFrame(attributes, geometry=shapes, crs=WGS84 if name.endswith("CRS84") else name)
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(
            f"Geofences: this dict is not a GeoJSON geometry, Feature or FeatureCollection ({error!r}). "
            "To name shapes, make a GeoDataFrame with a column `name`."
        ) from None


def _features(given: Any) -> list[dict[str, Any]]:
    if isinstance(given, dict) and given["type"] in ("Feature", "FeatureCollection"):
        return list(given.get("features", [given]))
    return [{"geometry": given}]


def fence_rows(frame: Any, columns: Columns) -> FenceTable:
    """A user's frame under our names. Its geometries are not yet checked, and a fence may have several rows."""
    frame = fence_frame(frame)
    if not isinstance(frame, gpd.GeoDataFrame) or frame.active_geometry_name not in frame.columns:
        raise InputError(
            f"Geofences: expected a GeoDataFrame with a geometry column, GeoJSON or a shape, "
            f"not {type(frame).__name__}. "
            "To open a file, use read_geofences(path)."
        )
    others, shapes = _attributes(frame), frame.geometry.array
    labels, used = _labels(others, columns)
    geometries, crs = np.array(shapes), shapes.crs or WGS84
    _refuse_bad_coordinates(geometries, crs, labels["name"])
    own = {*labels, "geometry", START, END}
    for column, values in others.items():
        if column not in used or column not in own:
            while column in labels or column in own:
                column = f"source_{column}"
            labels[column] = values
    return _located(FenceTable(pd.DataFrame(labels), short_way_in(geometries, crs), crs))


def checked_rows(rows: FenceTable) -> FenceTable:
    """The rows with valid, two-dimensional geometries."""
    return _located(rows._replace(geometries=repaired(rows.geometries, rows.names)))


def check_can_wait(rows: FenceTable) -> bool:
    """Whether `checked_rows` would take long, and would change neither the number of fences nor their bounds."""
    geometries = rows.geometries
    if shapely.get_num_coordinates(geometries).sum() < _VERTICES_CHECKED_AT_ONCE or _names_repeat(rows):
        return False
    # A repair makes an island of a hole that lies outside its polygon.
    has_parts = shapely.get_type_id(geometries) >= shapely.GeometryType.MULTIPOLYGON
    holed = geometries[has_parts | (shapely.get_num_interior_rings(geometries) > 0)]
    return bool((shapely.bounds(shapely.boundary(holed)) == shapely.bounds(holed)).all())


def repaired(geometries: np.ndarray, names: ExtensionArray) -> np.ndarray:
    """The geometries, valid and in two dimensions, with a warning of any that were not valid."""
    flat, has_heights = geometries.copy(), shapely.get_coordinate_dimension(geometries) > 2
    flat[has_heights] = shapely.force_2d(flat[has_heights])
    invalid = are_invalid(flat)
    if invalid.any():
        reason = shapely.is_valid_reason(flat[invalid][0])
        warn(
            f"Geofences: repaired {invalid.sum()} invalid geometries: {_some(names[invalid])} (first: {reason})."
        )
        flat[invalid] = shapely.make_valid(flat[invalid], method="structure")
    return flat


def buffered_rows(rows: FenceTable, distance: float | str) -> FenceTable:
    """The rows with each geometry buffered, by one distance or by those in a column."""
    shapes, names = rows.geometries.copy(), rows.names
    distances = _distances(rows.attributes, distance)
    if (too_far := np.abs(distances) > FARTHEST).any():
        raise InputError(
            f"Geofences: the buffer of {_some(names[too_far])} is over {FARTHEST / 1000:,.0f} km. Check its unit."
        )
    changed = np.abs(distances) > 0
    shapes[changed] = buffered(shapes[changed], rows.crs, distances[changed])
    if (lost := ~is_placed(shapes)).any():
        raise InputError(
            f"Geofences: a buffer of {distance!r} leaves nothing of {_some(names[lost])} that {rows.crs.name} can "
            "show. Use another distance, or select the other fences."
        )
    if (thin := shapely.get_dimensions(shapes) < 2).any():
        warn(f"Geofences: {_some(names[thin])} got no buffer from {distance!r}, and stayed points or lines.")
    return rows._replace(geometries=shapely.make_valid(shapes, method="structure"))


def _distances(rows: pd.DataFrame, distance: float | str) -> np.ndarray:
    if not isinstance(distance, str) or as_metres(distance) is not None:
        return np.full(len(rows), metres(distance, "distance", signed=True))
    if distance.lower() not in [str(column).lower() for column in rows.columns]:
        raise InputError(
            f"Geofences: {distance!r} is neither a distance, such as '25m' or '1.5 km', nor a column. "
            f"The columns are {listed(rows)}."
        )
    return column_in_metres(rows[find_column(rows, distance, "distance")])


def _attributes(frame: gpd.GeoDataFrame) -> pd.DataFrame:
    """The columns other than the geometry, and an index that has a name."""
    others = pd.DataFrame(frame)
    del others[frame.active_geometry_name]
    named_index = any(level is not None and level not in frame.columns for level in frame.index.names)
    return others.reset_index(drop=not named_index)


def _labels(frame: pd.DataFrame, columns: Columns) -> tuple[dict[str, Any], set[str | None]]:
    """The category, name and time extent of each row, and the columns that they came from."""

    def column(option: str, default: str | None = None) -> str | None:
        wanted = getattr(columns, option)
        if wanted is None:
            return default if default in frame.columns else None
        return find_column(frame, wanted, option)

    category = column("category_field", "category" if columns.category is None else None)
    start, end = column("start_field", START), column("end_field", END)
    name = column("name_field") or name_column(frame, {category, start, end})
    blank = pa.repeat(pa.scalar("", pa.large_string()), len(frame))
    categories, names = (blank if each is None else spelled(frame[each]) for each in (category, name))
    usual = pa.scalar(columns.category or DEFAULT_CATEGORY, pa.large_string())
    categories = pc.replace_with_mask(categories, pa.array(is_blank(categories)), usual)
    labels = {"category": categories.to_pandas(), "name": numbered(names).to_pandas()}
    if start is not None or end is not None:
        labels[START], labels[END] = _times(frame, start), _times(frame, end)
        if (backwards := labels[END] < labels[START]).any():
            raise InputError(
                f"Geofences: the time extent of {_some(labels['name'][backwards])} ends before it starts. "
                "Check start_field and end_field."
            )
    return labels, {category, name, start, end}


def _times(frame: pd.DataFrame, column: str | None) -> pd.Series:
    if column is None:
        return pd.Series(pd.NaT, index=frame.index, dtype="datetime64[ns, UTC]")
    values = frame[column]
    advice = (
        f"Geofences: {column!r} must hold datetimes or ISO 8601 text. Convert it with pandas.to_datetime."
    )
    if pd.api.types.is_numeric_dtype(values) and values.notna().any():
        raise InputError(advice)
    # Databases write "for ever" as the year 9999, which nanoseconds cannot hold.
    years = values.astype(str).str.extract(r"^\s*(\d{4})-", expand=False).astype(float)
    held = np.select([years < 1700, years >= 2260], ["1700-01-01", "2260-01-01"], values.to_numpy(object))
    try:
        times = pd.to_datetime(pd.Series(held, dtype=object), utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        raise InputError(advice) from error
    return times.astype("datetime64[ns, UTC]")


def _refuse_bad_coordinates(geometries: np.ndarray, crs: CRS, names: pd.Series) -> None:
    bounds = np.abs(shapely.bounds(geometries))
    if (endless := np.isinf(bounds)).any():
        raise InputError(
            f"Geofences: {_some(names[endless.any(axis=1)])} has an infinite coordinate. Check its CRS."
        )
    if crs.is_geographic and (beyond := bounds > [540, 90.001, 540, 90.001]).any():
        raise InputError(
            f"Geofences: the coordinates of {_some(names[beyond.any(axis=1)])} are not longitude and latitude. "
            "If x and y are not swapped, say what they are: frame.set_crs(epsg, allow_override=True)."
        )


def _located(rows: FenceTable) -> FenceTable:
    nowhere = ~shapely.is_geometry(rows.geometries) | shapely.is_empty(rows.geometries)
    if not nowhere.any():
        return rows
    warn(f"Geofences: left out {nowhere.sum()} rows with no geometry: {_some(rows.names[nowhere])}.")
    return rows.only(~nowhere)


def one_row_a_fence(rows: FenceTable) -> FenceTable:
    """Unite the rows that share a category, a name and a time extent. The first gives the other columns."""
    if not _names_repeat(rows):
        return rows
    attributes, geometries = rows.attributes, rows.geometries.copy()
    identity = [column for column in ("category", "name", START, END) if column in attributes.columns]
    shared = attributes[attributes.duplicated(identity, keep=False)]
    for _, same in shared.groupby(identity, dropna=False, sort=False):
        geometries[same.index[0]] = shapely.union_all(geometries[same.index])
    fences = rows._replace(geometries=geometries).only(~attributes.duplicated(identity).to_numpy())
    if START in attributes.columns:
        _refuse_overlapping_extents(fences.attributes)
    return fences


def _names_repeat(rows: FenceTable) -> bool:
    return len(rows.names.unique()) < len(rows.geometries)


def _refuse_overlapping_extents(table: pd.DataFrame) -> None:
    ordered = table.sort_values(START, na_position="first")
    ends_before = ordered.groupby(["category", "name"])[END].shift()
    overlapping = ordered.duplicated(["category", "name"]) & ~(ends_before <= ordered[START])
    if overlapping.any():
        raise InputError(
            f"Geofences: {_some(ordered['name'][overlapping])} has rows whose time extents overlap. "
            "Give them one extent, separate extents or different names."
        )


def _some(names: Iterable[str]) -> str:
    return listed(dict.fromkeys(names), most=5)
