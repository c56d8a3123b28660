"""UpdateOnly: drops the reports that a source sends again, and those that come late."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..expressions.calculator import value_of
from ..expressions.values import Value
from ..model.batch import Batch
from ..model.clock import NEVER, moment, nanoseconds, show_moment, timestamps
from ..model.definition import Definition
from ..model.event import Event
from ..model.fields import DATE, TEXT
from ..model.keys import encode, group, key_of
from ..model.state import KeyedTable
from ..service.built_in import BuiltIn
from ..service.form import AS_GIVEN, Form, Parameter
from ..service.traits import NO_TRACK_ID, Memory, Outcome, Traits

NOT_LATER = Outcome("dropped", "not later")
NO_TIME = Outcome("dropped", "no time")
_TAGS = ("TRACK_ID", "TIME_START")


class _UpdatePlan(NamedTuple):
    track: str
    time: Value


class UpdateOnly(BuiltIn):
    """Pass an event only if its ``TIME_START`` is later than the last that its track passed, as Esri's add-on does.

    It suits a source that is polled, and repeats a report until there is a new one. An event with no track id or no
    time is dropped. As in the add-on, a track is known by its id alone, whatever its definition.

    Parameters
    ----------
    name : str, optional
        The node's name in a service.

    Examples
    --------
    A report with the same time is not later.

    >>> import geoevent_nb as ge, pandas
    >>> times = pandas.to_datetime(["2024-05-01 08:00", "2024-05-01 08:00", "2024-05-01 08:10", "2024-05-01 08:05"])
    >>> polled = ge.as_feed(pandas.DataFrame({"id": "buoy", "time": times}), track_id="id", order="file")
    >>> ge.UpdateOnly().process_batch(polled)["time"].dt.minute.tolist()
    [0, 10]
    """

    traits = Traits(reads=_TAGS, writes=(), hides=True, stateful=True, needs_tags=_TAGS)

    def __init__(self, *, name: str | None = None) -> None:
        pass

    def start(self) -> None:
        self.state: KeyedTable[str, int] = KeyedTable()  # Each track's latest time.

    def prepare(self, definition: Definition) -> _UpdatePlan:
        track, time = map(definition.tagged, _TAGS)
        return _UpdatePlan(track, value_of(time, definition).to(DATE))

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        track, value = key_of(event[plan.track]), plan.time.of(event)
        if track is None:
            self.count(NO_TRACK_ID, lambda: "dropped: it has no track id")
            return
        if value is None:
            self.count(NO_TIME, lambda: "dropped: its TIME_START is null")
            return
        time, last = moment(value, "TIME_START"), self.state.get(track, NEVER)
        if time > last:
            self.state[track] = time
            self.say(lambda: f"passed: {_compared(track, time, last)}")
            yield event
        else:
            self.count(NOT_LATER, lambda: f"dropped: {_compared(track, time, last)}")

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        # Definitions share their tracks' times, so their events must be taken in turn.
        return (
            self.handle_singly(batches, until) if len(batches) > 1 else super().handle_stream(batches, until)
        )

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        codes, tracks = encode(batch[plan.track])
        times = nanoseconds(plan.time.column(batch))
        by_track = group(codes, len(tracks))
        rows, stored = by_track.rows, np.array(self.state.get_many(tracks, NEVER), np.int64)
        latest = (
            pd.Series(np.maximum(times[rows], stored[codes[rows]])).groupby(codes[rows]).cummax().to_numpy()
        )
        last = np.roll(latest, 1)
        last[by_track.starts] = stored
        passes = np.zeros(len(batch), bool)
        passes[rows] = latest > last

        newest = latest[by_track.starts + by_track.sizes - 1]
        moved = np.flatnonzero(newest > stored)
        self.state.update([tracks[code] for code in moved.tolist()], newest[moved].tolist())
        self.count_rows(NO_TRACK_ID, batch, codes < 0)
        self.count_rows(NO_TIME, batch, (codes >= 0) & (times == NEVER))
        self.count_rows(NOT_LATER, batch, (codes >= 0) & (times != NEVER) & ~passes)
        return batch.take(passes)

    def cache_frame(self) -> pd.DataFrame:
        rows = sorted(self.state.items())
        tracks = pd.array([track for track, _ in rows], dtype=TEXT)
        return pd.DataFrame({"track_id": tracks, "latest": timestamps([time for _, time in rows])})

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if (last := self.state.get(key)) is not None:
            yield Memory(f"latest {show_moment(last)}")

    # Clear Cache empties it once, when the node is saved.
    form = Form("Update Only", Parameter("Clear Cache", "ClearCache", None, AS_GIVEN), is_add_on=True)

    def caption(self) -> str:
        return "later than the track's last"


def _compared(track: str, time: int, last: int) -> str:
    if last == NEVER:
        return f"it is the first event of track {track}"
    verdict = "is later than" if time > last else "is the same as" if time == last else "is before"
    return f"its time, {show_moment(time)}, {verdict} the latest of track {track}, {show_moment(last)}"
