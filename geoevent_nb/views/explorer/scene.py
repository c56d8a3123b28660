"""Scene: what the user has chosen in the Explorer, and the plain data that shows it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from ...analysis.exploration import ChosenTracks, Exploration
from ...geofences.store import Geofences
from ...model.errors import counted
from ...runners.run import Run
from ..map.locations import TrackLocations
from ..map.symbols import SYMBOLS, mark, outline
from ..map.viewport import Viewport
from ..words import Data, milliseconds
from .colours import Colouring, colour_choices
from .density import Density, Raster
from .fence_layer import FenceLayer
from .outputs import Outputs
from .time_axis import TimeAxis, span_in_words
from .track import ChosenTrack, curve

MAP_SIZE = 520, 360  # As explorer.css lays the map out in a cell of 880 px, until a browser says.
_MOST_PLACES, _MOST_LABELS = 300, 12
_REPORTING_BINS = 100


class Scene:
    """Set its attributes, and then ask for `overview`, `raster` and `marks`. None of them depends on the tracks' facts,
    which take longer on a large feed, unless a track is chosen. `details` has those.
    """

    def __init__(self, feed: Exploration, fences: Sequence[Geofences], run: Run | None) -> None:
        self.feed, self.locations = feed, TrackLocations([feed.batch])
        self.outputs = None if run is None else Outputs(run, feed, self.locations)
        self.fences = FenceLayer(feed, self.locations, fences)
        self.has_map = bool(self.locations.is_located.any())
        self.axis = TimeAxis.of_feed(feed.batch.clock)
        self.choice = feed.everything
        self.track: str | None = None
        self.colouring: Colouring | None = None  # None is density.
        self.pin: Data | None = None  # A mark for the row that was last clicked.
        self.shows_places = False
        self.view = self.around(self.locations.extent, *MAP_SIZE)
        self._kept: dict[str, tuple[tuple[Any, ...], Any]] = {}

    def around(self, places: np.ndarray, width: int, height: int) -> Viewport:
        return Viewport.around(places, width, height, 0.9)

    @cached_property
    def density(self) -> Density:
        locations, batch = self.locations, self.feed.batch
        density = Density(locations.places, locations.is_located, locations.middle)
        field = batch.definition.tagged("GEOMETRY")
        geometries = np.asarray(batch[field], dtype=object)
        if len(rows := np.flatnonzero(shapely.get_type_id(geometries) > 0)):
            parts, owners = locations.parts(geometries[rows], batch.definition.fields[field].crs)
            density.outline(parts, rows[owners])
        return density

    @property
    def tracks(self) -> ChosenTracks:
        return self._keep("tracks", (self.choice,), lambda: ChosenTracks(self.feed, self.choice))

    @property
    def chosen_track(self) -> ChosenTrack | None:
        if (track := self.track) is None:
            return None
        return self._keep(
            "track", (track, self.choice), lambda: ChosenTrack(self.feed, self.locations, track, self.choice)
        )

    def setup(self) -> Data:
        """What never changes."""
        batch = self.feed.batch
        return {
            "events": len(batch),
            "axis": self.axis.data(),
            "counts": self.axis.counts(batch.clock),
            "colours": colour_choices(self.feed),
            "example": self._example(),
            "hasMap": self.has_map,
            "symbols": {name: symbol._asdict() for name, symbol in SYMBOLS.items()},
        }

    def overview(self) -> Data:
        choice, clock = self.choice, self.feed.batch.clock
        meeting = self._keep("counts", (choice.meets,), lambda: self.axis.counts(clock, choice.meets))
        sent = None if self.outputs is None else self.outputs.meeting(choice)["clock"].to_numpy()
        strays = len(clock) - int(np.diff(clock.searchsorted([self.axis.start, self.axis.stop]))[0])
        when = span_in_words(*choice.window or (self.axis.start, self.axis.stop))
        return {
            "window": choice.window and [milliseconds(each) for each in choice.window],
            "when": f"{when}, and {counted(strays, 'event')} far from that"
            if strays and not choice.window
            else when,
            "where": choice.where,
            "events": choice.size,
            "counts": meeting,
            "sent": None if sent is None else self.axis.counts(sent),
            "colour": self.colouring and self.colouring.name,
            "legend": self._colouring.legend,
        }

    def raster(self, view: Viewport) -> Raster:
        """It is the same object for as long as it is the same picture."""
        inputs = view, self.choice, self._colouring, self.colouring is not None and self.track is not None
        return self._keep("raster", inputs, lambda: self.density.raster(*inputs))

    def marks(self, view: Viewport) -> list[Data]:
        """What is drawn over the events."""
        drawn = self._places(view) if self.shows_places else []
        if (track := self.chosen_track) is not None:
            drawn += track.drawn(view)
        if self.outputs is not None:
            drawn += self.outputs.drawn(self.choice, view)
        return drawn if self.pin is None else [*drawn, self.pin]

    def note(self, view: Viewport) -> str:
        """What the map leaves out."""
        is_located = self.locations.is_located
        nowhere = self._keep("nowhere", (), lambda: np.flatnonzero(~is_located))
        count = int(self.choice.holds(nowhere).sum())
        notes = [
            count and f"No location: {counted(count, 'event')}.",
            self.raster(view).note,
            self.fences.note,
        ]
        return " ".join(filter(None, notes))  # type: ignore[arg-type]

    def details(self) -> Data:
        """The number of tracks, the strip and the fences' labels."""
        tracks = self.tracks if self.feed.has_tracks else None
        return {
            "tracks": tracks and [len(tracks.table), len(self.feed.reports.names)],
            "strip": self._keep(
                "strip", (self.choice, self.track, self.colouring, self.fences.parts), self._strip
            ),
            "labels": self.fences.labels(self.choice, tracks),
        }

    def _strip(self) -> Data:
        if (track := self.chosen_track) is not None:
            return track.strip(self.colouring, self.fences.stays()) | {"isTrack": True}
        start, stop = self.choice.window or (self.axis.start, self.axis.stop)
        axis = TimeAxis.over(start, stop - 1, _REPORTING_BINS)
        if self.feed.has_tracks:
            counts = self.tracks.reporting(*axis)
            words = {
                "title": "Tracks reporting",
                "measure": "pick one, in the table or on the map, to see what it did",
            }
        else:
            clock, meets, rows = self.feed.batch.clock, self.choice.meets, self.choice.rows
            counts = np.array(axis.counts(clock[rows], None if meets is None else meets[rows]))
            words = {"title": "Events", "measure": "this feed has no track id"}
        shares = (np.arange(axis.bins).repeat(2) + np.tile([0, 1], axis.bins)) / axis.bins
        steps = curve(shares, counts.repeat(2).astype(float), np.zeros(len(shares), bool))
        return words | steps | {"axis": axis.data(), "bands": []}

    def _places(self, view: Viewport) -> list[Data]:
        """Those in view with the most stops. Each has a mark too, since from afar it is smaller than a pixel."""
        places = self.feed.places
        parts, owners = self._keep(
            "places", (), lambda: self.locations.parts(np.asarray(places.geometry.array), None)
        )
        is_chosen = np.array([self.tracks.stops[each].any() for each in places["members"]], bool)
        spots = shapely.get_coordinates(shapely.centroid(parts)).round(6)
        seen = np.flatnonzero(shapely.intersects(parts, shapely.box(*view.bounds)) & is_chosen[owners])[
            :_MOST_PLACES
        ]
        is_large = np.sqrt(shapely.area(parts)) > 8 * view.degrees_a_pixel
        drawn = [{"symbol": "place", **outline(parts[at])} for at in seen if is_large[at]]
        small = spots[seen[~is_large[seen]]].tolist()
        named = seen[np.unique(owners[seen], return_index=True)[1]][
            : _MOST_LABELS if len(seen) <= _MOST_LABELS else 3
        ]
        labels = [mark("named", spots[at].tolist(), places["name"].iloc[owners[at]]) for at in named]
        return drawn + [{"symbol": "place", "marks": small}] * bool(small) + labels

    @property
    def _colouring(self) -> Colouring:
        """Density is grey beneath a track, places or outputs."""
        is_faint = self.track is not None or self.outputs is not None or self.shows_places
        return self.colouring or self._keep("density", (is_faint,), lambda: Colouring(is_faint=is_faint))

    def _example(self) -> str:
        """A condition on this feed's own fields."""
        definition = self.feed.batch.definition
        plain = {name: kind for name, kind in definition.fields.items() if name.isidentifier()}
        measures = [name for name, kind in plain.items() if kind in ("Double", "Float")]
        speeds = [name for name in measures if name.casefold() == "sog" or "speed" in name.casefold()]
        if speeds:
            return f"{speeds[0]} > 10"
        return f"TRACK_ID = {self.locations.tracks.names[0]!r}" if self.locations.tracks.names else ""

    def _keep(self, name: str, inputs: tuple[Any, ...], work: Any) -> Any:
        """The last result of this name, if its inputs are the same objects."""
        kept = self._kept.get(name)
        if kept is None or any(old is not new for old, new in zip(kept[0], inputs, strict=True)):
            kept = self._kept[name] = inputs, work()
        return kept[1]
