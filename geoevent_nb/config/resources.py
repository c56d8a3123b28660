"""What an export refers to and does not hold: geofences and layers, which come from the user."""

from __future__ import annotations

import copy
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ..expressions.conditions import Condition
from ..geofences.index.fence_index import FenceIndex
from ..geofences.patterns import missed_namesake
from ..geofences.store import Geofences, as_geofences
from ..io.fence_files import read_geofences
from ..io.files.paths import stem
from ..model.clock import NEVER
from ..model.definition import Definition
from ..model.errors import InputError, listed, warn
from ..model.options import text
from ..model.variables import reference_to
from .conditions import read_condition
from .export import parse_xml

SERVER_TRACKS = 1000


class MissingFences(Geofences):
    """Fences that the user has not given. A node can be drawn and linted with them, and cannot test an event."""

    def __init__(self, pattern: str, problem: str) -> None:
        nowhere = gpd.GeoDataFrame({"name": ["not given"]}, geometry=[shapely.Point(0, 0)], crs=4326)
        super().__init__(nowhere, max_tracks=SERVER_TRACKS)
        self._wanted, self._problem = pattern, problem

    def index_at(self, clock: int) -> FenceIndex:
        if clock != NEVER:
            raise InputError(self._problem)
        return super().index_at(clock)

    def spans(self, clock: np.ndarray) -> Iterator[tuple[slice, FenceIndex]]:
        raise InputError(self._problem)

    def uses_clock(self) -> bool:
        return True  # So every event comes with a clock, and meets the error.

    def with_settings(self, **settings: Any) -> Geofences:
        twin = copy.copy(self)
        twin.settings = replace(self.settings, **settings)
        return twin

    def pattern(self) -> str:
        return self._wanted

    def source(self) -> str:
        return reference_to(self, f"missing fences {self._wanted}")


@dataclass(frozen=True)
class Resources:
    definitions: Mapping[str, Definition]
    geofences: Geofences | None
    layers: Mapping[str, Any]
    zone: str | None = None  # The server's, which its time templates are read in. None is UTC.
    label: str = ""  # Of the node that is being read.

    def condition(self, text: str) -> Condition:
        return read_condition(parse_xml(text, "Its condition"), self.fences, self.zone)

    def fences(self, pattern: str) -> Geofences:
        if self.geofences is None:
            return MissingFences(
                pattern,
                f"It needs the geofences {pattern!r}, and none were given. "
                "Pass geofences= to read_config, or --geofences on the command line.",
            )
        mistake = missed_namesake(self.geofences.indexes(), pattern)
        try:
            fences = self.geofences.as_server_selects(pattern)
        except InputError as error:
            advice = mistake or "A file's category is its name, unless you give another."
            return MissingFences(pattern, f"{error} {advice}")
        if mistake:
            warn(f"{mistake} Here it is used as the server would use it.")
        return fences

    def layer(self, *names: str) -> Any:
        """The user's layer under the first of these names that they used."""
        for name in (*names, self.label):
            if name in self.layers:
                return self.layers[name]
        given = f" The layers given are {listed(self.layers)}." if self.layers else ""
        raise InputError(f"It needs a layer: pass layers={{{names[0]!r}: table}}.{given}")


def server_fences(given: Any, categories: Collection[str]) -> Geofences | None:
    """The user's fences as one set, with the server's limit on tracks unless they have set one."""
    if given is None:
        return None
    is_geojson = isinstance(given, Mapping) and not given.keys().isdisjoint(
        {"features", "geometry", "coordinates"}
    )
    if isinstance(given, Mapping) and not (is_geojson and "type" in given):
        parts = [_filed_under(category, _fences(each, ())) for category, each in given.items()]
    else:
        parts = [
            _fences(each, categories) for each in (given if isinstance(given, list | tuple) else [given])
        ]
    if not parts:
        return None
    fences, *others = parts
    if others:
        if any(other.settings != fences.settings for other in others):
            raise InputError(
                "The server has one set of first-event settings. Give all the geofences the same."
            )
        fences = _united(parts)
    return fences if fences.max_tracks is not None else fences.with_settings(max_tracks=SERVER_TRACKS)


def _fences(given: Any, categories: Collection[str]) -> Geofences:
    if not isinstance(given, str | os.PathLike):
        return as_geofences(given)
    # counties.geojson is meant for Counties/.*, as a file's name has whatever case its maker liked.
    fences, name = read_geofences(given), stem(Path(given))
    meant = [category for category in categories if category.casefold() == name.casefold()]
    is_refiled = len(meant) == 1 and meant != [name] and set(fences.whole_index().categories) == {name}
    return _filed_under(meant[0], fences) if is_refiled else fences


def _filed_under(category: str, fences: Geofences) -> Geofences:
    return _united([fences], category=text(category, "category"))


def _united(parts: Sequence[Geofences], **columns: str) -> Geofences:
    """One set with the settings of the first, these values in its columns, and every scheduled replacement."""

    def frame_at(clock: int) -> gpd.GeoDataFrame:
        frames = [part.index_at(clock).table for part in parts]
        return pd.concat([each.to_crs(frames[0].crs) for each in frames], ignore_index=True).assign(**columns)

    united = Geofences(frame_at(NEVER), **vars(parts[0].settings))
    for start in {start for part in parts for start in part.replacement_times()}:
        united.replace(frame_at(start), at=pd.Timestamp(start, tz="UTC"))
    return united
