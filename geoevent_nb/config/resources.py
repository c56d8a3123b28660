"""What an export refers to and does not hold: geofences and layers, which come from the user."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..geofences.index import FenceIndex
from ..geofences.store import Geofences, as_geofences
from ..io.fence_files import read_geofences
from ..model.clock import NEVER
from ..model.definition import Definition
from ..model.errors import InputError, listed

SERVER_TRACKS = 1000


class MissingFences(Geofences):
    """Fences that the user has not given. A node can be drawn and linted with them, and cannot test an event."""

    def __init__(self, pattern: str, problem: str) -> None:
        nowhere = gpd.GeoDataFrame({"name": ["not given"]}, geometry=[shapely.Point(0, 0)], crs=4326)
        super().__init__(nowhere, max_tracks=SERVER_TRACKS)
        self._wanted, self._problem = pattern, problem

    def _index_at(self, clock: int) -> FenceIndex:
        if clock != NEVER:
            raise InputError(self._problem)
        return super()._index_at(clock)

    def _spans(self, clock: np.ndarray) -> Iterator[tuple[slice, FenceIndex]]:
        raise InputError(self._problem)

    def _uses_clock(self) -> bool:
        return True  # So every event comes with a clock, and meets the error.

    def _with(self, **settings: Any) -> Geofences:
        twin = copy.copy(self)
        twin._settings = replace(self._settings, **settings)
        return twin

    def _pattern(self) -> str:
        return self._wanted

    def _source(self) -> str:
        return f"geofences.select({self._wanted!r})"


@dataclass(frozen=True)
class Resources:
    definitions: Mapping[str, Definition]
    geofences: Geofences | None
    layers: Mapping[str, Any]

    def fences(self, pattern: str) -> Geofences:
        if self.geofences is None:
            return MissingFences(
                pattern,
                f"It needs the geofences {pattern!r}, and none were given. "
                "Pass geofences= to read_config, or --geofences on the command line.",
            )
        try:
            return self.geofences.select(pattern)
        except InputError as error:
            return MissingFences(pattern, f"{error} A file's category is its name, unless you give another.")

    def layer(self, *names: str) -> Any:
        """The user's layer under the first of these names that they used."""
        for name in names:
            if name in self.layers:
                return self.layers[name]
        given = f" The layers given are {listed(self.layers)}." if self.layers else ""
        raise InputError(f"It needs a layer: pass layers={{{names[0]!r}: table}}.{given}")


def server_fences(given: Any) -> Geofences | None:
    """The user's fences as one set, with the server's limit on tracks unless they have set one."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        given = [Geofences(_fences(each).frame, category=category) for category, each in given.items()]
    if isinstance(given, list | tuple) and given:
        first, *others = map(_fences, given)
        frames = [first.frame, *(other.frame.to_crs(first.frame.crs) for other in others)]
        given = Geofences(pd.concat(frames, ignore_index=True), **vars(first._settings)) if others else first
    fences = _fences(given)
    return fences if fences.max_tracks is not None else fences._with(max_tracks=SERVER_TRACKS)


def _fences(given: Any) -> Geofences:
    return read_geofences(given) if isinstance(given, str | os.PathLike) else as_geofences(given)
