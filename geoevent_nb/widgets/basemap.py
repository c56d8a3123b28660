"""What lies under a map: tiles, or vectors for a site with no internet."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import ipyleaflet
import numpy as np
import shapely
from pyogrio.errors import DataSourceError

from ..geofences.store import Geofences
from ..model.errors import InputError
from ..views.map.locations import TrackLocations
from ..views.map.symbols import outline
from ..views.words import Data

# OpenStreetMap refuses a request with no Referer, which is how VS Code and Colab ask. CARTO needs a key.
DEFAULT_BASEMAP = "Esri.WorldGrayCanvas"
_MOST_PARTS, _MOST_VERTICES = 5000, 100_000


class Basemap(NamedTuple):
    tiles: Any = None  # An xyzservices provider.
    vectors: gpd.GeoSeries | None = None

    def outlines(self, locations: TrackLocations) -> list[Data]:
        """The vectors, those nearest the tracks if they are too many, simplified until they are light."""
        if self.vectors is None:
            return []
        parts = locations.parts(np.asarray(self.vectors.dropna().array), self.vectors.crs)[0]
        if len(parts) > _MOST_PARTS:
            centre = shapely.Point(locations.extent.mean(axis=0) if len(locations.extent) else (0, 0))
            parts = parts[np.argsort(shapely.distance(shapely.envelope(parts), centre))[:_MOST_PARTS]]
        if shapely.get_num_coordinates(parts).sum() > _MOST_VERTICES:
            parts = shapely.simplify(parts, shapely.length(parts).sum() / _MOST_VERTICES / 4)
        return [{"symbol": "ground", **outline(part)} for part in parts]


def as_basemap(basemap: Any) -> Basemap:
    """GEOEVENT_NB_BASEMAP replaces the default."""
    if isinstance(basemap, str) and basemap == "default":
        basemap = os.environ.get("GEOEVENT_NB_BASEMAP", DEFAULT_BASEMAP)
    if basemap is None or isinstance(basemap, Mapping):
        return Basemap(basemap)
    if isinstance(basemap, str) and basemap.casefold() == "none":
        return Basemap()
    if isinstance(basemap, str) and "{z}" in basemap:
        return Basemap({"url": basemap})
    if isinstance(basemap, os.PathLike) or (isinstance(basemap, str) and Path(basemap).expanduser().exists()):
        try:
            basemap = gpd.read_file(Path(basemap).expanduser())
        except DataSourceError as error:
            raise InputError(f"basemap cannot be read as a vector file: {error}") from None
    if isinstance(basemap, Geofences | gpd.GeoDataFrame | gpd.GeoSeries):
        return Basemap(vectors=(basemap.frame if isinstance(basemap, Geofences) else basemap).geometry)
    try:
        return Basemap(ipyleaflet.basemaps.query_name(basemap))
    except (ValueError, AttributeError, TypeError):
        given = repr(basemap) if isinstance(basemap, str) else f"a {type(basemap).__name__}"
        raise InputError(
            f"basemap cannot be {given}. Give None, a name such as 'Esri.WorldImagery', one of ipyleaflet.basemaps, "
            "a URL with {z}, {x} and {y}, a GeoDataFrame, or the path of a vector file that exists."
        ) from None
