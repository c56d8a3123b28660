"""EventVolumeController: a throttle for each track."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.clock import (
    NEVER,
    SECOND,
    Duration,
    duration,
    show_duration,
    show_moment,
    timestamps,
)
from ..model.definition import Definition
from ..model.event import Event
from ..model.keys import encode, key_of
from ..model.options import one_of, whole_number
from ..model.state import KeyedTable
from ..service.built_in import BuiltIn
from ..service.form import NUMBER, SECONDS, Form, Parameter, Sheet
from ..service.traits import NO_TRACK_ID, Intervals, Memory, Outcome, Traits
from .shared.intervals import clock_intervals, track_intervals
from .shared.tracks import TrackKey, track_cache

OVER_THE_LIMIT = Outcome("dropped", "over the limit")


class EventVolumeController(BuiltIn):
    """Pass the first events of each track in each interval, and drop the rest.

    Parameters
    ----------
    interval : number, str or timedelta, default 60
        *Interval*: seconds, or text with a unit.
    max_events : int, default 1
        *Max Events Per Interval*.
    align : {"track", "clock"}, default "track"
        With "track", an interval opens at a track's first event, and the next at its first event at or after that
        one's end. With "clock", which the server lacks, all tracks share one grid that starts at the Unix epoch.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    An event at the very end of an interval opens the next.

    >>> import geoevent_nb as ge
    >>> throttle = ge.EventVolumeController(10)
    >>> [len(throttle.process({"id": "T1", "time": f"2024-05-01T08:00:{s}Z"})) for s in (15, 24, 25)]
    [1, 0, 1]
    """

    traits = Traits(
        reads=("TRACK_ID",),
        writes=(),
        hides=True,
        thins=True,
        stateful=True,
        needs_clock=True,
        needs_tags=("TRACK_ID",),
        knobs=("interval", "max_events", "align"),
    )

    def __init__(
        self,
        interval: Duration = 60,
        max_events: int = 1,
        *,
        align: Literal["track", "clock"] = "track",
        name: str | None = None,
    ) -> None:
        self._interval = duration(interval, "interval")
        self._max_events = whole_number(max_events, "max_events")
        self._on_grid = one_of(align, ("track", "clock"), "align") == "clock"

    def start(self) -> None:
        # When each track's interval opened, and how many events have passed in it.
        self.state: KeyedTable[TrackKey, tuple[int, int]] = KeyedTable()

    def prepare(self, definition: Definition) -> str:
        return definition.tagged("TRACK_ID")

    def handle(self, event: Event) -> Iterator[Event]:
        track = key_of(event[self.plan(event.definition)])
        if track is None:
            self.count(NO_TRACK_ID, lambda: "dropped: it has no track id, so it belongs to no interval")
            return
        key, now = (event.definition.name, track), event.clock
        opened, passed = self.state.get(key, (NEVER, 0))
        if now >= opened + self._interval:
            opened, passed = now - now % self._interval if self._on_grid else now, 0
        if passed < self._max_events:
            self.state[key] = (opened, passed + 1)
            self.say(
                lambda: f"passed: track {track} has now used {self._used(opened, passed + 1)}", key=track
            )
            yield event
        else:
            self.count(
                OVER_THE_LIMIT,
                lambda: f"dropped: track {track} has already used {self._used(opened, passed)}",
                key=track,
            )

    def _used(self, opened: int, passed: int) -> str:
        period = f"from {show_moment(opened)} until {show_moment(opened + self._interval)}"
        return f"{passed} of {self._max_events} in the interval {period}"

    def handle_batch(self, batch: Batch) -> Batch:
        codes, tracks = encode(batch[self.plan(batch.definition)])
        name = batch.definition.name
        keys = [(name, track) for track in tracks]
        opened, passed = np.array(self.state.get_many(keys, (NEVER, 0)), np.int64).reshape(-1, 2).T
        intervals = clock_intervals if self._on_grid else track_intervals
        passes, opened, passed = intervals(
            codes, batch.clock, opened, passed, self._interval, self._max_events
        )
        self.state.update(keys, zip(opened.tolist(), passed.tolist(), strict=True))
        untracked = codes < 0
        self.count_rows(NO_TRACK_ID, batch, untracked)
        self.count_rows(OVER_THE_LIMIT, batch, ~(passes | untracked))
        return batch.take(passes)

    def intervals(self, tracks: np.ndarray, clock: np.ndarray) -> Intervals:
        count = int(tracks.max(initial=-1)) + 1
        if not count:
            return Intervals(self._interval, clock, np.zeros(len(clock), bool))
        intervals = clock_intervals if self._on_grid else track_intervals
        opens, passes = (
            intervals(tracks, clock, np.full(count, NEVER), np.zeros(count, np.int64), self._interval, most)[
                0
            ]
            for most in (1, self._max_events)
        )
        starts = clock - clock % self._interval if self._on_grid else clock
        opened = pd.Series(np.where(opens, starts, NEVER)).groupby(tracks).cummax().to_numpy()
        return Intervals(self._interval, opened, passes)

    def cache_frame(self) -> pd.DataFrame:
        cache, values = track_cache(self.state)
        opened, passed = np.array(values, np.int64).reshape(-1, 2).T
        return cache.assign(
            opened=timestamps(opened), closes=timestamps(opened + self._interval), passed=passed
        )

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if (interval := self.state.get((definition, key))) is not None:
            opened, passed = interval
            yield Memory(f"{passed} of {self._max_events} used", since=opened, until=opened + self._interval)

    form = Form(
        "Event Volume Controller",
        Parameter("Interval (seconds)", "interval", "interval", SECONDS),
        Parameter("Max Events Per Interval", "maxEventsPerInterval|maxEvents", "max_events", NUMBER),
    )

    def sheet(self) -> Sheet:
        aligned = 'The server has no align="clock". There an interval starts with the event of a track.'
        fraction = "The server's interval is in seconds, and it may refuse a fraction."
        return self.form.fill(
            self.settings, cannot={aligned: self._on_grid}, notes={fraction: self._interval % SECOND}
        )

    def caption(self) -> str:
        return f"{self._max_events} per {show_duration(self._interval)}"
