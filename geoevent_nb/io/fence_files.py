from pathlib import Path
from typing import Any

import geopandas as gpd

from ..geofences.store import Geofences


def read_geofences(path: Any, *, category: str | None = None, **options: Any) -> Geofences:
    return Geofences(gpd.read_file(path), category=category or Path(path).stem, **options)
