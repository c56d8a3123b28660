"""write_feed: a feed to a file, whole or not at all."""

from __future__ import annotations

import errno
import io
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from geopandas.array import GeometryDtype

from ..model.clock import CLOCK, NEVER
from ..model.columns import column_of, to_python
from ..model.errors import InputError, listed, warn
from ..model.esri_geometry import geometry_to_esri
from ..model.fields import TEXT
from ..model.labels import ATTRS_KEY
from ..model.options import one_of
from ..schema.frames import to_batch, to_frame
from ..schema.origin import Origin
from ..schema.time_text import ticks_of
from .formats.records import flatten
from .formats.table import FORMAT_VERSION, METADATA_KEY

Format = Literal["parquet", "geopackage", "geojson", "csv", "ndjson", "json", "simulator"]

_SUFFIXES = {
    **dict.fromkeys((".parquet", ".geoparquet", ".pq"), "parquet"),
    **dict.fromkeys((".geojson", ".json"), "geojson"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".ndjson", ".jsonl"), "ndjson"),
    ".gpkg": "geopackage",
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A spreadsheet runs text that starts like this, unless it is a plain number. Apostrophes already there count,
# so that reading takes off exactly the one that writing adds.
_FORMULA = r"^('*[-=+@\t\r])"
_PLAIN_NUMBER = r"-\d+(\.\d+)?"


def write_feed(feed: pd.DataFrame, path: str | os.PathLike[str], *, format: Format | None = None) -> None:
    """Save a feed. An existing file is replaced, but only once the new one is complete.

    Parameters
    ----------
    feed : DataFrame
        A feed, or a run's output.
    path : str or path
        The file to write. Folders that are missing are made.
    format : {"parquet", "geopackage", "geojson", "csv", "ndjson", "json", "simulator"}, optional
        By default the path's suffix chooses it.

        - `"parquet"` (`.parquet`) is GeoParquet, and keeps everything: the definition, the dtypes and the clock.
        - `"geopackage"` (`.gpkg`) keeps the definition and the CRS. Times are to the millisecond, and lists
          become JSON text.
        - `"geojson"` (`.geojson`, `.json`) keeps the definition. Geometry goes to WGS 84.
        - `"csv"` (`.csv`, `.tsv`) keeps the values, with ISO times and WKT. Text that a spreadsheet would run
          as a formula gets a leading apostrophe, which `read_feed` takes off again.
        - `"ndjson"` (`.ndjson`, `.jsonl`) keeps the values, as one flat object a line, with ISO times and WKT.
          Lists stay lists, and a group's values get dotted names.
        - `"json"` is the same objects in one array. In both, a feed with no events leaves no fields to read back.
        - `"simulator"` is lines for the GeoEvent Simulator: no header, and the definition's name first.

    Raises
    ------
    InputError
        If the file cannot be written, as when the disk is full. A file that was there is left as it was.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> import pandas as pd
    >>> vans = ge.as_feed(pd.DataFrame({"id": ["007", "7"]}), "Vans", every="1s", start="2024-05-01")
    >>> ge.write_feed(vans, "vans.ndjson")
    >>> from pathlib import Path
    >>> print(Path("vans.ndjson").read_text())
    {"id": "007", "received_time": "2024-05-01T00:00:00Z"}
    {"id": "7", "received_time": "2024-05-01T00:00:01Z"}
    >>> ge.read_feed("vans.ndjson")["id"].tolist()
    ['007', '7']
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"write_feed takes the feed and then a path, not a {type(path).__name__}.")
    target = Path(path).expanduser()
    chosen = (
        _SUFFIXES.get(target.suffix.lower()) if format is None else one_of(format, list(_WRITERS), "format")
    )
    if chosen is None:
        raise InputError(
            f"{target.name} names no format. End it in one of {listed(_SUFFIXES)}, or pass format=."
        )
    feed = to_frame(to_batch(feed))
    target = target.resolve()  # A link keeps pointing at the file.
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, since only a move within one disk is atomic. Readers of a folder skip a dot name.
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            _WRITERS[chosen](feed, draft, {"version": FORMAT_VERSION, "definition": feed.attrs[ATTRS_KEY]})
            os.replace(draft, target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        advice = (
            "Make room on that disk, or write to another."
            if error.errno in _NO_ROOM
            else "If another program has it open, close it."
        )
        raise InputError(f"{path} cannot be written: {cause}. {advice}") from error


def _parquet(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    from .formats.parquet import write_parquet

    write_parquet(feed, path, metadata)


def _geopackage(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    import pyogrio

    folded = feed.columns.str.casefold()
    if folded.has_duplicates:
        twins = feed.columns[folded.duplicated(keep=False)]
        raise InputError(f"A GeoPackage cannot tell {listed(twins)} apart. Rename one, or write Parquet.")
    shape = getattr(feed, "active_geometry_name", None)
    for name, column in list(feed.items()):
        if column.dtype.kind == "M":
            feed[name] = pd.to_datetime(column, utc=True)
        elif name != shape and column.dtype.kind not in "iufb":
            feed[name] = _text(column)
    row_id = "fid"
    while row_id in folded:
        row_id += "_"
    # Through memory, since on a full disk GDAL fails with no cause, or leaves parts out and reports nothing.
    pyogrio.write_dataframe(
        feed,
        contents := io.BytesIO(),
        layer=metadata["definition"]["name"],
        driver="GPKG",
        promote_to_multi=False,
        layer_metadata={METADATA_KEY: json.dumps(metadata)},
        layer_options={"FID": row_id} | ({"GEOMETRY_NAME": shape} if shape else {}),
    )
    path.write_bytes(contents.getbuffer())


def _geojson(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    shape = getattr(feed, "active_geometry_name", None)
    geometries = [None] * len(feed)
    if shape is not None:
        shapes = feed.geometry if feed.crs is None else feed.geometry.to_crs(4326)  # As RFC 7946 requires.
        geometries = shapely.to_geojson(shapely.orient_polygons(np.asarray(shapes.array))).tolist()
        metadata["definition"].get("recognised", {}).pop("crs", None)
    if feed.empty:  # No feature names them.
        metadata["fields"] = [name for name in feed.columns if name != shape]
    objects = map(_json, _records(feed if shape is None else feed.drop(columns=shape)))
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f'{{"type": "FeatureCollection", "{METADATA_KEY}": {json.dumps(metadata)}, "features": [')
        for at, (geometry, properties) in enumerate(zip(geometries, objects, strict=True)):
            file.write(f'{"," if at else ""}\n{{"type": "Feature", "properties": {properties}, ')
            file.write(f'"geometry": {geometry or "null"}}}')
        file.write("\n]}\n")


def _ndjson(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{row}\n" for row in _flat_objects(feed, path))


def _json_array(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write("[")
        file.writelines(f"{',' if at else ''}\n{row}" for at, row in enumerate(_flat_objects(feed, path)))
        file.write("\n]\n")


def _flat_objects(feed: pd.DataFrame, path: Path) -> Iterator[str]:
    """A group's values get dotted names, as `read_feed` would give them."""
    has_groups = any(dtype == np.dtype(object) for dtype in feed.dtypes)
    return (_json(flatten(record, path.name) if has_groups else record) for record in _records(feed))


def _records(feed: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    fields = {name: _json_values(column) for name, column in feed.items()}
    return (dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True))


def _json_values(column: pd.Series) -> list[Any]:
    """JSON has no infinity and no NaN, so they become null, inside a list or a group too."""
    if column.dtype == object:
        return json.loads(_json(to_python(column_of(column))), parse_constant=lambda name: None)
    if column.dtype.kind == "f":
        column = column.where(np.isfinite(column))
    return to_python(column_of(column if column.dtype.kind in "iufb" else _text(column)))


_json = json.JSONEncoder(
    ensure_ascii=False, default=lambda held: getattr(held, "tolist", held.__str__)()
).encode


def _csv(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    cells = pd.DataFrame({name: _cells(column) for name, column in feed.items()})
    header = _guarded(pd.Series(cells.columns, dtype=TEXT)).tolist()
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    # The mark makes Excel read UTF-8. With RFC 4180's line end, a lone CR in a value is quoted too.
    cells.to_csv(path, sep=separator, header=header, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _simulator(feed: pd.DataFrame, path: Path, metadata: dict[str, Any]) -> None:
    definition = metadata["definition"]
    columns = [_guarded(pd.Series([definition["name"]] * len(feed), dtype=TEXT))]
    for name, column in feed.items():
        if isinstance(column.dtype, GeometryDtype):
            columns.append(_simulator_shapes(gpd.GeoSeries(column)))
        elif name != CLOCK or "TIME_START" not in definition["tags"]:
            columns.append(_on_one_line(_cells(column), name))
    pd.DataFrame(dict(enumerate(columns))).to_csv(path, header=False, index=False, lineterminator="\n")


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
    reference = {"spatialReference": {"wkid": code} if code else {"wkt": shapes.crs.to_wkt("WKT1_ESRI")}}

    def cell(shape: Any) -> str | None:
        if shape is None or shape.is_empty:
            return None
        if code == 4326 and shape.geom_type == "Point":
            return ",".join(map(repr, shape.coords[0]))
        return json.dumps((geometry_to_esri(shape) or {}) | reference, separators=(",", ":"))

    return pd.Series([cell(shape) for shape in shapes], dtype=TEXT)


def _cells(column: pd.Series) -> pd.Series:
    return column if column.dtype.kind in "iufb" else _guarded(_text(column))


def _guarded(text: pd.Series) -> pd.Series:
    is_number = text.str.fullmatch(_PLAIN_NUMBER, na=False)
    return text.where(is_number, text.str.replace(_FORMULA, r"'\1", regex=True))


def _text(column: pd.Series) -> pd.Series:
    """Times as ISO 8601 in UTC, geometries as WKT, and lists and groups as JSON."""
    if column.dtype == TEXT:
        return column
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column)
        ticks = ticks_of(times)
        known = ticks[ticks != NEVER]
        unit: Any = next(
            unit
            for unit, size in (("s", 10**9), ("ms", 10**6), ("us", 10**3), ("ns", 1))
            if not (known % size).any()
        )
        values: Any = np.datetime_as_string(ticks.view("M8[ns]"), unit, "UTC").astype(object)
        values[ticks == NEVER] = None
    elif isinstance(column.dtype, GeometryDtype):
        values = shapely.to_wkt(np.asarray(column.array), rounding_precision=-1)
        code = column.array.crs and column.array.crs.to_epsg()
        if code not in (None, 4326):  # PostGIS's way to say which system, which GDAL reads too.
            values = [value and f"SRID={code};{value}" for value in values]
    else:
        values = [
            None
            if value is None
            else _json(value)
            if isinstance(value, list | dict | np.ndarray)
            else str(value)
            for value in to_python(column_of(column))
        ]
    return pd.Series(values, dtype=TEXT)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path, dict[str, Any]], None]] = {
    "parquet": _parquet,
    "geopackage": _geopackage,
    "geojson": _geojson,
    "csv": _csv,
    "ndjson": _ndjson,
    "json": _json_array,
    "simulator": _simulator,
}
