"""Where and when a run's outputs fall."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...analysis.exploration import ChosenEvents, Exploration
from ...geometry.degrees import centres, recentred
from ...model.batch import Batch
from ...model.columns import objects
from ...model.fields import STRING
from ...model.keys import encode
from ...runners.run import Run
from ...schema.frames import to_batch
from ..map.locations import TrackLocations
from ..map.viewport import Viewport
from ..words import Data
from .track import thinned

_APART = 12  # Pixels.
_TELLING = ("subject", "status", "message")


class Outputs:
    """`table` has a row for each, in order: its `clock`, `output`, `track`, `source` event, `says`, `x` and `y`.

    `row` is the explored feed's event that it goes by: its cause or, as for a timer's, its track's latest before that.
    """

    def __init__(self, run: Run, feed: Exploration, locations: TrackLocations) -> None:
        self.run, self._feed, self._locations = run, feed, locations
        tables = [self._listed(name, to_batch(frame), sources) for name, frame, sources in run.parts()]
        self.table = pd.concat(tables).sort_values(["clock", "source"], kind="stable", ignore_index=True)

    def meeting(self, choice: ChosenEvents) -> pd.DataFrame:
        """Those whose event meets the condition, at any time."""
        rows = self.table["row"].to_numpy()
        return self.table if choice.meets is None else self.table[choice.meets[rows] & (rows >= 0)]

    def chosen(self, choice: ChosenEvents) -> pd.DataFrame:
        table = self.meeting(choice)
        return (
            table if choice.window is None else table.iloc[slice(*table["clock"].searchsorted(choice.window))]
        )

    def drawn(self, choice: ChosenEvents, view: Viewport) -> list[Data]:
        """A mark for those that would lie on one another, which is larger for 10 of them and again for 100."""
        places = self.chosen(choice)[["x", "y"]].dropna().to_numpy()
        spots, counts = thinned(places, view, _APART)
        sizes = np.digitize(counts, [10, 100])
        symbols = {2: "100 outputs", 1: "10 outputs", 0: "1 output"}
        return [
            {"symbol": name, "marks": spots[sizes == size].tolist()}
            for size, name in symbols.items()
            if size in sizes
        ]

    def _listed(self, name: str, batch: Batch, sources: np.ndarray) -> pd.DataFrame:
        tags, locations = batch.definition.tags, self._locations
        codes, names = (
            encode(batch[tags["TRACK_ID"]]) if "TRACK_ID" in tags else (np.full(len(batch), -1), [])
        )
        tracks = np.append(pd.Index(locations.tracks.names, dtype=object).get_indexer(names), -1)[codes]
        rows = self._events(tracks, sources, batch.clock)
        places = np.where(((rows >= 0) & locations.is_located[rows])[:, None], locations.places[rows], np.nan)
        if field := tags.get("GEOMETRY"):
            own = centres(np.asarray(batch[field], dtype=object), batch.definition.fields[field].crs)
            is_placed = np.isfinite(own[:, 0]) & own.any(axis=1)
            own[:, 0] = recentred(own[:, 0], locations.middle)
            places[is_placed] = own[is_placed]
        table = {"clock": batch.clock, "output": name, "source": sources, "row": rows}
        table["track"] = pd.Series(objects([*names, None])[codes], dtype=object)
        table["says"] = pd.Series(self._says(batch), dtype=object)
        return pd.DataFrame(table | {"x": places[:, 0], "y": places[:, 1]})

    def _says(self, batch: Batch) -> np.ndarray:
        """The most telling text that the service added: a message or a status, or else the last field."""
        given = {name for each in self.run.playback.timeline.definitions for name in each.fields}
        added = [
            name for name, kind in batch.definition.fields.items() if kind == STRING and name not in given
        ]
        added = [name for name in _TELLING if name in added] or added[-1:]
        return np.asarray(batch[added[0]], dtype=object) if added else np.full(len(batch), None)

    def _events(self, tracks: np.ndarray, sources: np.ndarray, clock: np.ndarray) -> np.ndarray:
        positions, size = self._feed.positions, len(self._feed.batch)
        latest = (
            np.minimum(
                positions.searchsorted(sources, "right"), self._feed.batch.clock.searchsorted(clock, "right")
            )
            - 1
        )
        rows = np.where(positions[latest] == sources, latest, -1)
        if len(known := self._locations.tracks.grouped().rows):
            codes = self._locations.tracks.codes[known].astype(np.int64)
            at = np.searchsorted(codes * size + known, tracks.astype(np.int64) * size + latest, "right") - 1
            rows = np.where((at >= 0) & (codes[at] == tracks), known[at], rows)
        return rows
