"""The tables beside the Explorer's map, and where each row leads."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ...model.clock import CLOCK, timestamps
from ..map.symbols import mark
from ..words import Data
from .colours import colour_choices, colouring_by
from .scene import Scene
from .tables import Order, table_data

_CLOSEST = 16  # The zoom at which a single spot is shown.
_EMPTY = {
    "outputs": "No output falls among the chosen events.",
    "tracks": "No chosen event has a track id.",
    "places": "Among the chosen events, no track stays 10 minutes within 100 m at a spot that has another such stop.",
    "fences": "There are none yet. Choose Draw a fence, or keep a place as one.",
    "problems": "No chosen event is late, repeated, an impossible jump, or without a track, time or geometry.",
    "fields": "This feed has no fields.",
}


class Tabs:
    def __init__(self, scene: Scene) -> None:
        self._scene, feed = scene, scene.feed
        applies = {
            "outputs": scene.outputs is not None,
            "tracks": feed.has_tracks,
            "places": feed.has_tracks and scene.has_map,
            "fences": scene.has_map,
        }
        self.names = [name for name in _EMPTY if applies.get(name, True)]
        self.open = self.names[0] if feed.has_tracks or scene.outputs else "fields"
        self.current: dict[str, Any] = {}  # The row that was last chosen in each tab.
        self._orders = {"tracks": Order("km" if scene.has_map else "events"), "places": Order("stops")}

    def show(self, name: str) -> None:
        self.open, self._scene.shows_places, self._scene.pin = name, name == "places", None

    def sort(self, column: str, is_number: bool) -> None:
        """Numbers go from the largest at first, and text from A. Sorting again turns it round."""
        order = self._orders.get(self.open, Order())
        self._orders[self.open] = Order(
            column, not order.is_descending if order.column == column else is_number
        )

    def data(self) -> Data:
        scene = self._scene
        known = {"tracks": scene.track, "fields": scene.colouring and scene.colouring.name}
        current = (self.current | known).get(self.open)
        return table_data(self.table(), self._orders.get(self.open, Order()), current) | {
            "empty": _EMPTY[self.open]
        }

    def table(self) -> pd.DataFrame:
        tables = {
            "outputs": self._outputs,
            "tracks": self._tracks,
            "places": self._places,
            "fences": self._fences,
            "problems": self._problems,
            "fields": self._fields,
        }
        return tables[self.open]()

    def go(self, key: Any) -> None:
        """Take the map to a row of the open tab. A field has no place, so it colours the map."""
        scene = self._scene
        self.current[self.open], scene.pin = key, None
        if self.open == "tracks":
            scene.track = None if key == scene.track else key
            self._frame(np.empty((0, 2)) if scene.chosen_track is None else scene.chosen_track.places)
        elif self.open == "places":
            parts = scene.locations.parts(np.asarray(scene.feed.places.geometry.array[[key]]), None)[0]
            self._frame(shapely.bounds(parts).reshape(-1, 2), 0.4)
        elif self.open == "fences":
            self._frame(scene.fences.bounds(key), 0.5)
        elif self.open == "problems":
            position, problem, track = scene.feed.profile.problems.iloc[key, :3]
            scene.track = track if isinstance(track, str) else None
            self._pin(scene.locations.place(position), "fault", problem)
        elif self.open == "outputs" and scene.outputs is not None:
            self._pin(scene.outputs.table.loc[key, ["x", "y"]].tolist(), "current", None)
        elif key in colour_choices(scene.feed):
            scene.colouring = colouring_by(scene.feed, key)

    def _frame(self, places: np.ndarray, share: float = 0.8) -> None:
        view = self._scene.view
        if np.isfinite(places).any():
            self._scene.view = view.around(places, view.width, view.height, share)

    def _pin(self, place: list[float] | None, symbol: str, label: str | None) -> None:
        scene = self._scene
        if place is not None and np.isfinite(place).all():
            scene.pin = mark(symbol, place, label)
            zoom = max(
                scene.view.zoom, min(scene.around(scene.locations.extent, 500, 350).zoom + 2, _CLOSEST)
            )
            scene.view = replace(scene.view, longitude=place[0], latitude=place[1], zoom=zoom)

    def _named(self, tracks: Any) -> list[str | None]:
        names = self._scene.locations.names
        return [names.get(track, "").strip() or _end_of(track) for track in tracks]

    def _tracks(self) -> pd.DataFrame:
        table = self._scene.tracks.table.copy()
        table.insert(0, "track", pd.Series(self._named(table.index), table.index, object))
        return table

    def _places(self) -> pd.DataFrame:
        scene = self._scene
        places, stops = scene.feed.places, scene.feed.stops_frame
        members = places["members"].explode().astype(np.int64)
        members = members[scene.tracks.stops[members.to_numpy()]]
        table = stops[["track_id", "duration"]].take(members.to_numpy()).groupby(members.index.to_numpy())
        table = table.agg(
            stops=("track_id", "size"), tracks=("track_id", "nunique"), time=("duration", "sum")
        )
        table.insert(0, "place", places["name"].reindex(table.index))
        return table.assign(**{"extent, m": places["extent"].reindex(table.index).round().astype(np.int64)})

    def _fences(self) -> pd.DataFrame:
        scene = self._scene
        return scene.fences.table(scene.choice, scene.tracks if scene.feed.has_tracks else None)

    def _problems(self) -> pd.DataFrame:
        problems = self._scene.feed.profile.problems
        problems = problems[self._scene.choice.holds(problems["position"].to_numpy())]
        table = problems.assign(track=self._named(problems["track_id"]))[
            ["problem", "track", CLOCK, "position"]
        ]
        return table.rename(columns={CLOCK: "received", "position": "event"})

    def _fields(self) -> pd.DataFrame:
        fields = self._scene.feed.profile.fields
        return fields.assign(field=fields.index)[["field", "type", "tags", "empty"]]

    def _outputs(self) -> pd.DataFrame:
        assert self._scene.outputs is not None
        chosen = self._scene.outputs.chosen(self._scene.choice)
        table = chosen.assign(sent=timestamps(chosen["clock"]), track=self._named(chosen["track"]))
        columns = ["sent", "track", *["output"] * (len(self._scene.outputs.run) > 1)]
        columns.append("says" if chosen["says"].notna().any() else "source")
        return table[columns].rename(columns={"source": "event"})


def _end_of(track: str | None) -> str | None:
    """Long ids, such as addresses, tend to differ only at their ends."""
    return f"…{track[-12:]}" if track and len(track) > 24 else track
