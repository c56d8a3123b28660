"""What GDAL reads: GeoPackage, shapefile, file geodatabase, KML, FlatGeobuf and GML."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from ...model.errors import InputError
from ...model.points import as_shapes
from ...schema.origin import Origin
from .arrow import column_from_arrow, from_wkb
from .table import METADATA_KEY, Content, Request, Table, choose_layer, restore_definition
from .text_types import typed

# GDAL gives every KML layer these fields, which are about drawing.
_KML_DISPLAY = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon", "snippet")
_HAVE_KEYS = (".gpkg", ".gdb", ".geodatabase", ".sqlite")
_ROW_NUMBERS = ("fid", "ogc_fid", "OBJECTID")


def read_gdal(source: Content, request: Request) -> Iterator[Table]:
    import pyogrio

    path = source.path
    if path.suffix.lower() == ".shp":
        beside = {file.suffix.lower() for file in path.parent.iterdir() if file.stem == path.stem}
        if missing := {".shx", ".dbf"} - beside:
            raise InputError(f"{path.name} needs its {' and '.join(sorted(missing))} file beside it.")
    try:
        layers = dict(pyogrio.list_layers(path).tolist())
        if path.suffix.lower() == ".kml" and request.layer is None and layers:
            # Folders in KML are a way to arrange one set of places.
            tables = [
                _layer(path, at, request, name if len(layers) > 1 else None) for at, name in enumerate(layers)
            ]
            yield from [table for table in tables if len(table.rows)] or tables[:1]
        else:
            chosen = _chosen_layer(path, layers, request)
            yield replace(_layer(path, chosen, request, None), layer=chosen if len(layers) > 1 else None)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        cause = str(error).replace(str(path), path.name).partition("; It might help")[0]
        raise InputError(f"{path.name} cannot be read: {cause}") from None


def saved_feeds(path: Path, layers: Iterable[str]) -> dict[str, str]:
    """The layers of a GeoPackage that `write_feed` wrote, each with the name of its feed."""
    import pyogrio

    saved = {layer: _saved(pyogrio.read_info(path, layer=layer)) for layer in layers}
    return {layer: each["definition"]["name"] for layer, each in saved.items() if each}


def _saved(info: Mapping[str, Any]) -> Any:
    return json.loads((info.get("layer_metadata") or {}).get(METADATA_KEY, "null"))


def _chosen_layer(path: Path, layers: Mapping[str, Any], request: Request) -> str:
    """A saved feed goes by its own name too, and is what a reader of feeds most likely wants."""
    feeds = saved_feeds(path, layers) if path.suffix.lower() == ".gpkg" else {}
    named = (layer for layer, name in feeds.items() if name == request.layer)
    spatial = [name for name, kind in layers.items() if kind]
    likely = list(feeds) if request.feed else [name for name in spatial if name not in feeds]
    return choose_layer(list(layers), likely or spatial, next(named, request.layer), path.name, "layer")


def _layer(path: Path, layer: str | int, request: Request, folder: str | None) -> Table:
    import pyogrio

    # Only a shapefile can be in another encoding, and it may say which itself.
    encoding = request.encoding if path.suffix.lower() == ".shp" and request.encoding != "utf-8" else None
    info = pyogrio.read_info(path, layer=layer) if path.suffix.lower() in _HAVE_KEYS else {}
    saved, key = _saved(info), info.get("fid_column", "")
    # GDAL hides a primary key. In a feed, one that has a usual name only numbers the rows.
    has_key = bool(key) and not saved and not (request.feed and key in _ROW_NUMBERS)
    meta, rows = pyogrio.read_arrow(
        path, layer=layer, encoding=encoding, datetime_as_string=True, return_fids=has_key
    )
    origin = Origin.numbered(path.name, "feature", len(rows))
    is_kml = path.suffix.lower() == ".kml"
    columns = {}
    for name in dict.fromkeys([key] * has_key + list(meta["fields"])):
        values = rows[name]
        if is_kml and (name in _KML_DISPLAY or values.null_count == len(values)):
            continue
        if pa.types.is_string(values.type):
            values.validate(full=True)
            columns[name] = typed(
                name, values.combine_chunks(), request, origin, times_only=not (is_kml and request.feed)
            )
        else:
            columns[name] = column_from_arrow(values)
    frame = pd.DataFrame(columns | ({"folder": folder} if folder else {}), index=pd.RangeIndex(len(rows)))
    if meta["geometry_type"]:
        shapes = from_wkb(rows[meta["geometry_name"] or "wkb_geometry"], meta["crs"], on_invalid="fix")
        name = meta["geometry_name"] if saved else "geometry"
        frame = frame.rename(columns={name: f"{name}_field"})
        frame[name] = shapes if request.feed else as_shapes(shapes)
        frame = gpd.GeoDataFrame(frame, geometry=name)
    if saved:
        restore_definition(frame, saved, path.name)
    return Table(frame, origin, _FORMATS.get(path.suffix.lower(), path.suffix[1:].upper()))


_FORMATS = {".shp": "shapefile", ".gpkg": "GeoPackage", ".gdb": "file geodatabase", ".fgb": "FlatGeobuf"}
