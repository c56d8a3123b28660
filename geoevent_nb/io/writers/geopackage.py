"""A feed as one layer of a GeoPackage, whose other layers stay."""

from __future__ import annotations

import errno
import json
import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ...model.errors import InputError, listed
from ..formats.gdal import saved_feeds
from ..formats.table import METADATA_KEY
from .text import as_text

_KEPT_FOR_THE_FORMAT = r"(?i)\W|gpkg|sqlite_|rtree_"  # No table's name may start so.


def refuse_if_in_use(path: Path) -> None:
    """SQLite keeps an open file's latest changes beside it, and would apply them to the wrong file."""
    if any(path.with_name(path.name + ending).exists() for ending in ("-wal", "-journal")):
        raise InputError(
            f"{path.name} is open in another program, such as QGIS or ArcGIS Pro. Close it there, and write "
            "again. If that program crashed, open the file in it and close it."
        )


def write_geopackage(parts: Iterator[pd.DataFrame], path: Path, metadata: dict[str, Any]) -> None:
    """`path` is a copy of the file that is there, if any."""
    import pyogrio

    feed = pd.concat(parts, ignore_index=True)
    feed, options = _in_geopackage_types(feed), _layer_options(feed)
    tables = _tables_in(path)
    layer = _layer_for(metadata["definition"]["name"], path, tables)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter(
                "ignore", RuntimeWarning
            )  # GDAL's words on a failure, or on the draft's suffix.
            pyogrio.write_dataframe(
                feed,
                path,
                layer=layer,
                driver="GPKG",
                promote_to_multi=False,
                use_arrow=True,
                layer_metadata={METADATA_KEY: json.dumps(metadata)},
                layer_options=options,
            )
            _check_whole(path, layer, len(feed), tables)
    except RuntimeError as error:
        # On a full disk GDAL gives no cause. A write of our own raises the system's.
        with path.open("ab") as file:
            file.write(bytes(max(2**20, 2 * int(feed.memory_usage(deep=True).sum()))))
        raise OSError(errno.EIO, str(error)) from error


def _in_geopackage_types(feed: pd.DataFrame) -> pd.DataFrame:
    shape = getattr(feed, "active_geometry_name", None)
    for name, column in list(feed.items()):
        if column.dtype.kind == "M":
            feed[name] = column.dt.tz_localize("UTC") if column.dt.tz is None else column.dt.tz_convert("UTC")
        elif name != shape and column.dtype.kind not in "iufb":
            feed[name] = as_text(column)
    return feed


def _layer_options(feed: pd.DataFrame) -> dict[str, str]:
    folded = feed.columns.str.casefold()
    if folded.has_duplicates:
        twins = feed.columns[folded.duplicated(keep=False)]
        raise InputError(f"A GeoPackage cannot tell {listed(twins)} apart. Rename one, or write Parquet.")
    row_id, shape = "fid", getattr(feed, "active_geometry_name", None)
    while row_id in folded:
        row_id += "_"
    return {"FID": row_id} | ({"GEOMETRY_NAME": shape} if shape else {})


def _tables_in(path: Path) -> set[str]:
    """Every table, rasters and styles included. A file that is no database has none, and is removed."""
    with closing(sqlite3.connect(path)) as database:
        try:
            names = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise InputError(f"{path.name} is damaged: {error}. Choose another name.") from None
            names = set()
    if not names:
        path.unlink()
    elif "gpkg_contents" not in names:
        raise InputError(f"{path.name} is a database, but no GeoPackage. Choose another name.")
    return names


def _layer_for(feed_name: str, path: Path, tables: set[str]) -> str:
    """The layer that holds this feed already or has exactly its name, or else a name that is free."""
    import pyogrio

    with suppress(pyogrio.errors.DataSourceError):  # There is no file, or it holds only rasters.
        layers = [name for name, _ in pyogrio.list_layers(path)]
        own = [layer for layer, name in saved_feeds(path, layers).items() if name == feed_name]
        if own or feed_name in layers:
            return own[0] if own else feed_name
    layer = f"feed {feed_name}" if re.match(_KEPT_FOR_THE_FORMAT, feed_name) else feed_name
    while layer.casefold() in map(str.casefold, tables):
        layer += "_"
    return layer


def _check_whole(path: Path, layer: str, rows: int, earlier_tables: set[str]) -> None:
    """On a full disk, GDAL can leave parts out and report nothing."""
    import pyogrio

    info = pyogrio.read_info(path, layer=layer)
    is_indexed = info["capabilities"]["fast_spatial_filter"] or not info["geometry_type"]
    lost = {table for table in earlier_tables - _tables_in(path) if not table.startswith(("rtree_", "gpkg_"))}
    if info["features"] != rows or not info["layer_metadata"] or not is_indexed or lost:
        raise RuntimeError("GDAL left parts out")
