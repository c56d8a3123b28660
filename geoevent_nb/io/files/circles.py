"""Round fences as trackers store them: a point with a radius, or CIRCLE (latitude longitude, metres)."""

from __future__ import annotations

import re

import geopandas as gpd
import numpy as np
import pandas as pd

from ...geometry.units import as_metres
from ...model.errors import InputError, warn
from ...schema.cells import NUMBER, first_values
from ...schema.names import squeezed, words
from ...schema.origin import Origin, quoted

_START = r"(?i)\s*CIRCLE\s*\("
_CIRCLE = re.compile(rf"{_START}\s*({NUMBER})(?:\s*,\s*|\s+)({NUMBER})\s*,\s*({NUMBER})\s*\)\s*")
_CORRIDOR = 25  # Metres on each side of a line, where Traccar is given none.
_RADIUS_WORDS = {"r", "rad", "radio", "rayon", "raio", "raggio", "buffer", "range"}


def circles_as_points(frame: pd.DataFrame, origin: Origin) -> tuple[pd.DataFrame, str | None]:
    """The frame with each CIRCLE as a POINT in the same order of axes, and the name of a new column of radii."""
    for name, column in frame.items():
        cells = column.tolist() if isinstance(column.dtype, pd.StringDtype) or column.dtype == object else []
        is_circle = np.array([isinstance(cell, str) and bool(re.match(_START, cell)) for cell in cells], bool)
        if not is_circle.any():
            continue
        radii = np.full(len(cells), np.nan)
        for row in np.flatnonzero(is_circle):
            found = _CIRCLE.fullmatch(cells[row])
            if found is None or float(found[3]) <= 0:
                raise InputError(
                    f"{name!r} holds {quoted(cells[row])} in {origin.describe(np.arange(len(cells)) == row)}. "
                    "A circle is written CIRCLE (50.5 10.5, 200): latitude first, then longitude, then metres."
                )
            cells[row], radii[row] = f"POINT ({found[1]} {found[2]})", float(found[3])
        radius = "circle_radius" if "radius" in frame.columns.str.lower() else "radius"
        return frame.assign(**{name: pd.Series(cells, dtype=object), radius: radii}), radius
    return frame, None


def with_corridors(frame: gpd.GeoDataFrame, radius: str | None) -> tuple[gpd.GeoDataFrame, str | None]:
    """Traccar's lines, each with its `polylineDistance` as its radius, and the name of the column of radii."""
    is_line = frame.geom_type == "LineString"
    if not is_line.any():
        return frame, radius
    # It is a field of its own from the API, and inside JSON text from the database.
    written = frame.get("attributes", pd.Series("", frame.index)).astype(str)
    given = frame.get(
        "attributes.polylineDistance", written.str.extract(r'polylineDistance"\s*:\s*"?([\d.]+)')[0]
    )
    metres = pd.to_numeric(given, errors="coerce").astype(float)
    radius = radius or ("corridor_radius" if "radius" in frame.columns.str.lower() else "radius")
    widths = metres.where(metres > 0, _CORRIDOR).where(is_line, frame.get(radius, np.nan))
    return frame.assign(**{radius: widths}), radius


def without_beacons(frame: gpd.GeoDataFrame, radius: str, origin: Origin) -> gpd.GeoDataFrame:
    """A point with a radius below zero is no area. OwnTracks marks a Bluetooth beacon's region so."""
    is_negative = pd.to_numeric(frame[radius], errors="coerce").astype(float) < 0
    beacons = (is_negative & frame.geom_type.isin(["Point", None])).to_numpy()
    if beacons.any() and not beacons.all():
        warn(f"Left out {origin.describe(beacons)} whose {radius!r} is below zero, as a beacon's is.")
        return frame[~beacons]
    return frame


def with_units(frame: gpd.GeoDataFrame, radius: str) -> gpd.GeoDataFrame:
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


def warn_of_radius(frame: gpd.GeoDataFrame, source: str) -> None:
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
