"""FenceLayer: the fences on the Explorer's map, and their visits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...analysis.exploration import ChosenEvents, ChosenTracks, Exploration
from ...analysis.visits import Stays
from ...geofences.store import Geofences
from ...model.errors import InputError, counted
from ...model.options import text
from ..map.fences import ServiceFences
from ..map.locations import TrackLocations
from ..map.symbols import TONES
from ..words import Data
from .fences import Sketch, drawn_frame, united

_FIRST_TONE = 4


class FenceLayer:
    def __init__(self, feed: Exploration, locations: TrackLocations, given: Sequence[Geofences]) -> None:
        self._feed, self._locations, self._given = feed, locations, _distinct(given)
        self._given_fences = ServiceFences(self._given, locations)
        self._given_parts, self.note = self._given_fences.at(int(feed.batch.clock[0]))
        self.parts, self.tones = self._given_parts, self._given_fences.tones
        self.sketches: dict[str, Sketch] = {}
        self._drawn: dict[
            str, Geofences
        ] = {}  # Each on its own, so that an edit looks for one fence's visits.
        self._found: dict[Geofences, Any] = {}
        self._all: Geofences | None = None

    @property
    def all(self) -> Geofences | None:
        if self._all is None:
            drawn = [Geofences(drawn_frame(self.sketches))] if self.sketches else []
            self._all = united([*self._given, *drawn])
        return self._all

    def put(self, name: str, sketch: Sketch) -> None:
        """Add a drawn fence, or reshape the one of that name."""
        name = self._checked(name)
        fences = Geofences(drawn_frame({name: sketch}))
        self.sketches[name], self._drawn[name] = sketch, fences
        self._changed()

    def rename(self, old: str, new: str) -> str:
        new = self._checked(new)
        if new != old and new in self.sketches:
            raise InputError(f"Another fence is called {new!r}. Choose another name.")
        self._drawn[new] = Geofences(drawn_frame({new: self.sketches[old]}))
        self.sketches = {new if name == old else name: sketch for name, sketch in self.sketches.items()}
        self._changed()
        return new

    def remove(self, name: str) -> None:
        del self.sketches[name]
        self._changed()

    def free_name(self) -> str:
        names = (f"Fence {number + 1}" for number in range(len(self.tones) + 1))
        return next(name for name in names if name not in self.tones)

    def bounds(self, name: str) -> np.ndarray:
        """The corners of a fence, whether or not it is among those drawn on the map."""
        indexes = [index for fences in self._stores() for index in fences.indexes() if name in index.names]
        parts = [
            self._locations.parts(each.geometries[[each.names.index(name)]], each.crs)[0] for each in indexes
        ]
        return np.array([part.bounds for part in np.concatenate(parts)]).reshape(-1, 2)

    def stays(self) -> list[tuple[Stays, dict[str, int]]]:
        return (
            [(self._visited(fences), self.tones) for fences in self._stores()]
            if self._feed.has_geometry
            else []
        )

    def table(self, choice: ChosenEvents, tracks: ChosenTracks | None) -> pd.DataFrame:
        """A row for each fence, by its name, the drawn ones first."""
        stores = self._stores() if self._feed.has_geometry else []
        tables = [self._counts(fences, choice, tracks).reset_index() for fences in stores]
        if not tables:
            return pd.DataFrame()
        table = pd.concat(tables).drop_duplicates(["category", "name"]).set_index("name", drop=False)
        return table.rename(columns={"name": "fence"}).drop(columns="category")

    def labels(self, choice: ChosenEvents, tracks: ChosenTracks | None) -> list[Data]:
        """Each drawn fence's visits, in words, with its bounds."""
        labels = []
        for name, fences in self._drawn.items():
            counts = self._counts(fences, choice, tracks).iloc[0]
            words = (
                counted(counts["events"], "event")
                if tracks is None
                else f"{counted(counts['visits'], 'visit')} by {counted(counts['tracks'], 'track')}"
            )
            labels.append(
                {"words": f"{name}: {words}", "tone": self.tones[name], "corners": self.bounds(name).tolist()}
            )
        return labels

    def _stores(self) -> list[Geofences]:
        return [*self._drawn.values(), *self._given]

    def _visited(self, fences: Geofences) -> Any:
        if fences not in self._found:
            self._found[fences] = (self._feed.stays if self._feed.has_tracks else self._feed.inside)(fences)
        return self._found[fences]

    def _counts(self, fences: Geofences, choice: ChosenEvents, tracks: ChosenTracks | None) -> pd.DataFrame:
        names = dict.fromkeys(
            pair for each in fences.indexes() for pair in zip(each.categories, each.names, strict=True)
        )
        index = pd.MultiIndex.from_tuples(list(names), names=["category", "name"])
        found = self._visited(fences)
        if tracks is not None:
            return tracks.visits(found, index)
        inside = found[choice.holds(found["row"].to_numpy())]
        return inside.groupby(["category", "name"]).size().reindex(index, fill_value=0).to_frame("events")

    def _checked(self, name: Any) -> str:
        name = text(name, "A fence's name").strip()
        if not name or "/" in name or "," in name:
            raise InputError(
                "A fence's name cannot be blank, or hold a slash or a comma: a GeoTagger writes those."
            )
        if name in self._given_fences.tones:
            raise InputError(f"One of the given fences is called {name!r}. Choose another name.")
        return name

    def _changed(self) -> None:
        self._drawn = {name: self._drawn[name] for name in self.sketches}
        self._found = {fences: self._found[fences] for fences in self._stores() if fences in self._found}
        tones = {name: (_FIRST_TONE + at) % len(TONES) for at, name in enumerate(self.sketches)}
        parts = ServiceFences(list(self._drawn.values()), self._locations).at(0).parts
        drawn = [part | {"tone": tones[part["name"]]} for part in parts]
        self.parts, self.tones, self._all = (
            [*self._given_parts, *drawn],
            self._given_fences.tones | tones,
            None,
        )


def _distinct(stores: Sequence[Geofences]) -> list[Geofences]:
    """Nodes often share fences, or use a buffer of them. Of fences with one name, the first stands for all."""
    distinct, taken = [], set[str]()
    for fences in stores:
        own = {name for index in fences.indexes() for name in index.full_names}
        if own - taken:
            distinct.append(fences)
            taken |= own
    return distinct
