"""What GDAL reads: GeoPackage, shapefile, file geodatabase, KML, FlatGeobuf and GML."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...model.errors import InputError
from ...schema.origin import Origin
from .arrow import from_wkb, text_or_typed
from .table import METADATA_KEY, Content, Request, Table, choose_layer, saved_definition

_FORMATS = {".shp": "shapefile", ".gpkg": "GeoPackage", ".gdb": "file geodatabase", ".fgb": "FlatGeobuf"}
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
        if source.suffix == ".kml" and request.layer is None and len(layers) > 1:
            for at, folder in enumerate(layers):  # They are a way to arrange one set of places.
                for table in filter(len, _tables(source, at, request)):
                    yield replace(table, columns={**table.columns, "folder": [folder] * len(table)})
        else:
            for table in _tables(source, chosen := _chosen_layer(path, layers, request), request):
                yield replace(table, layer=chosen if len(layers) > 1 else None)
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
    return choose_layer(list(layers), next(named, request.layer), path.name, "layer", likely or spatial)


def _tables(source: Content, layer: str | int, request: Request) -> Iterator[Table]:
    """The layer in blocks, if the request asks for them."""
    import pyogrio

    # Only a shapefile can be in another encoding, and it may say which itself.
    encoding = request.encoding if source.suffix == ".shp" and request.encoding != "utf-8" else None
    info = pyogrio.read_info(source.path, layer=layer) if source.suffix in _HAVE_KEYS else {}
    saved, key, is_kml = _saved(info), info.get("fid_column", ""), source.suffix == ".kml"
    # GDAL hides a primary key. In a feed, one that has a usual name only numbers the rows.
    has_key = bool(key) and not saved and not (request.feed and key in _ROW_NUMBERS)

    def table(rows: pa.Table, before: int) -> Table:
        rows.validate(full=True)  # That the text is UTF-8.
        names = [key] * has_key + list(meta["fields"])
        if is_kml:
            names = [name for name in names if name not in _KML_DISPLAY and rows[name].null_count < len(rows)]
        fields = Table(
            {name: text_or_typed(rows[name]) for name in names},
            Origin([source.name], "feature", np.arange(len(rows)) + before + 1),
            _FORMATS.get(source.suffix, source.suffix[1:].upper()),
            all_text=is_kml and request.feed,
            definition=saved_definition(saved, source.name),
        )
        if not meta["geometry_type"]:
            return fields
        shapes = from_wkb(rows[meta["geometry_name"] or "wkb_geometry"], meta["crs"], on_invalid="fix")
        return fields.with_geometry(meta["geometry_name"] if saved else "geometry", shapes, "{}_field")

    options = {"layer": layer, "encoding": encoding, "return_fids": has_key, "datetime_as_string": True}
    with pyogrio.open_arrow(source.path, use_pyarrow=True, **options) as (meta, reader):
        count = 0
        # pyogrio sets an encoding for the thread that opens the file, and blocks may be read by another.
        for batch in reader if request.block_rows and not encoding else ():
            yield table(pa.table(batch), count)
            count += len(batch)
        rest = reader.read_all()
    yield table(rest, count)
