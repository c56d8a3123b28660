"""The Explorer's fences: those that it was given, and those that the user draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ...geofences.store import Geofences
from ...geofences.table import END, START
from ...geometry.buffers import buffered
from ...geometry.degrees import recentred
from ...geometry.drawing import FARTHEST
from ...geometry.earth import WGS84, short_way_in
from ...geometry.units import metres
from ...model.clock import NEVER, timestamp
from ...model.errors import InputError
from ..words import Data

CATEGORY = "Drawn"
_LONGEST_EDGE = 90  # Degrees. A longer one might be read the other way round the Earth.


class Sketch(NamedTuple):
    """A fence that can be edited, in the map's degrees: a polygon, or a point with a radius."""

    shape: shapely.Geometry
    radius: float | None = None  # Metres.

    @classmethod
    def of(cls, shape: Any, radius: Any, middle: float) -> Sketch:
        """From a geometry or its WKT, in longitude and latitude."""
        shape = shapely.from_wkt(shape, on_invalid="ignore") if isinstance(shape, str) else shape
        kinds = shapely.Polygon | shapely.MultiPolygon if radius is None else shapely.Point
        if not isinstance(shape, kinds) or shape.is_empty:
            raise InputError(
                "A fence is a polygon, or a point with radius=, as a shapely geometry or as WKT."
            )
        if not (np.abs(shape.bounds) <= (900, 90, 900, 90)).all():
            raise InputError(
                "A fence's coordinates are longitudes and latitudes. Convert them with to_crs(4326)."
            )
        centre = (shape.bounds[0] + shape.bounds[2]) / 2
        shift = float(recentred(np.array(centre), middle)) - centre
        shape = shapely.transform(shape, lambda places: (places + np.array([shift, 0])).round(7))
        if not shape.is_valid:
            raise InputError(
                "A fence's edges may not cross, and it needs three corners that are not in a row."
            )
        reach = None if radius is None else metres(radius, "radius")
        if reach is not None and reach > FARTHEST:
            raise InputError(
                f"A circle's radius can be up to {FARTHEST / 1000:,.0f} km. Draw a polygon instead."
            )
        return cls(shape, reach)

    def geometry(self) -> shapely.Geometry:
        """In WGS 84, cut at 180°."""
        if self.radius is None:
            return short_way_in(np.array([shapely.segmentize(self.shape, _LONGEST_EDGE)]), WGS84)[0]
        return buffered(short_way_in(np.array([self.shape]), WGS84), WGS84, np.array([self.radius]))[0]

    def handles(self) -> Data | None:
        """What the browser needs to edit it. A fence of several rings can only be renamed or deleted."""
        points = shapely.get_coordinates(self.shape).tolist()
        if self.radius is not None:
            return {"kind": "circle", "points": points, "radius": self.radius}
        if self.shape.geom_type != "Polygon" or self.shape.interiors:
            return None
        is_box = len(points) == 5 and self.shape.equals(self.shape.envelope)
        return {"kind": "box" if is_box else "polygon", "points": points[:-1]}

    def arguments(self) -> str:
        """Those of `Explorer.add_fence` after the name."""
        return repr(self.shape.wkt) + ("" if self.radius is None else f", radius={self.radius:.10g}")


def drawn_frame(sketches: dict[str, Sketch]) -> gpd.GeoDataFrame:
    shapes = [each.geometry() for each in sketches.values()]
    return gpd.GeoDataFrame({"category": CATEGORY, "name": list(sketches)}, geometry=shapes, crs=WGS84)


def united(stores: Sequence[Geofences]) -> Geofences | None:
    """All these fences as one set, with the first's CRS and settings, and every scheduled replacement."""
    if len(stores) < 2:
        return stores[0] if stores else None
    crs = stores[0].index_at(NEVER).crs

    def frame_at(clock: int) -> gpd.GeoDataFrame:
        frames = [each.index_at(clock).table for each in stores]
        frames = [each if each.crs == crs else _moved(each, crs) for each in frames]
        return pd.concat(frames, ignore_index=True).drop_duplicates(["category", "name"])

    first = frame_at(NEVER)
    extent: Data = {"start_field": START, "end_field": END} if START in first else {}
    whole = Geofences(first, name_field="name", **extent, **asdict(stores[0].settings))
    for clock in sorted({clock for each in stores for clock in each.replacement_times()}):
        whole.replace(frame_at(clock), at=timestamp(clock))
    return whole


def _moved(frame: gpd.GeoDataFrame, crs: Any) -> gpd.GeoDataFrame:
    """With enough vertices that its edges stay where they were."""
    return frame.set_geometry(
        frame.segmentize(np.maximum(shapely.length(frame.geometry.array), 1e-9) / 64)
    ).to_crs(crs)
