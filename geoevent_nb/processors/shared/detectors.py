"""What the detectors and the motion calculator have in common."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from ...geometry.earth import reproject
from ...model.columns import objects
from ...model.definition import STANDARD_TAGS, Definition
from ...model.errors import InputError
from ...model.fields import FieldType
from ...model.options import one_of
from .tracks import TrackKey

MODES = {"on_change": "On Change", "continuous": "Continuous"}
MOST_REPEATS = 10_000_000


def spelled(value: object, choices: Sequence[str], option: str) -> str:
    """`one_of`, which also takes the server's spellings: "OnChange" and "On Change" are "on_change"."""
    for choice in choices:
        if isinstance(value, str) and re.sub(r"[\s_-]", "", value).casefold() == choice.replace("_", ""):
            return choice
    return one_of(value, choices, option)


def tick_from(clock: Any, every: int) -> Any:
    """The first moment at or after `clock` on a grid that starts at the Unix epoch."""
    return clock + -clock % every


def by_track(row: tuple[TrackKey, Any]) -> tuple[str, str]:
    """The order of what falls due at one moment: by track, then definition, as a cluster merges it."""
    return row[0][::-1]


def limit_repeats(count: float, option: str) -> None:
    """Refuse a leap of the clock that would fill the memory with continuous reports."""
    if count > MOST_REPEATS:
        raise InputError(
            f"This call would make {count:,.0f} continuous reports, and the most is {MOST_REPEATS:,}. Look for a "
            f'wrong time in the feed, such as 1970, or use a longer {option} or mode="on_change".'
        )


def beside_source(
    source: Definition, name: str, added: Mapping[str, FieldType], tags: Mapping[str, str] | None = None
) -> tuple[Definition, dict[str, str]]:
    """The source's fields and then `added`, and for each source field its name there and its own.

    A source field whose name is taken gets `source_` in front. `tags` move to added fields.
    """
    names = {}
    for field in source.fields:
        renamed = field
        while renamed in added or (renamed != field and renamed in source.fields):
            renamed = f"source_{renamed}"
        names[field] = renamed
    fields = {names[field]: kind for field, kind in source.fields.items()} | dict(added)
    kept = {tag: names[field] for tag, field in source.tags.items()}
    output = Definition.trusted(name, fields, kept | dict(tags or {}), True)
    return output, {renamed: field for field, renamed in names.items()}


def geometry_field(definition: Definition, geometry: str | None) -> str | None:
    """The field that a detector copies. A feed with no geometry at all can still be watched."""
    never_had = geometry in STANDARD_TAGS and geometry not in {*definition.tags, *definition.lost_tags}
    return None if geometry is None or never_had else definition.resolve(geometry)


def with_geometry(cache: pd.DataFrame, shapes: Sequence[Any], systems: Sequence[CRS | None]) -> pd.DataFrame:
    """A cache with each row's geometry, in the CRS of the first row that has one."""
    geometries = objects(shapes)
    distinct = list({system.srs: system for system in systems if system is not None}.values())
    for other in distinct[1:]:
        rows = np.array([system is not None and system.srs == other.srs for system in systems])
        geometries[rows] = reproject(shapely.force_2d(geometries[rows]), other, distinct[0])
    return gpd.GeoDataFrame(cache, geometry=gpd.GeoSeries(geometries, crs=distinct[0] if distinct else None))
