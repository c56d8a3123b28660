"""Play: recorded feeds as a live source."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from numbers import Real
from typing import Any

from ...io.sources.base import WAKE_EVERY, Delivery, Source
from ...io.sources.decoder import Decoder
from ...model.clock import SECOND
from ...model.errors import InputError
from ..timeline import Timeline

_ROWS_AT_ONCE = 2000


class Play(Source):
    """Play what `replay` takes, `speed` times as fast as it happened. `math.inf` does not wait at all.

    As a run's only source it brings its own clock, so the output is `replay`'s at any speed. Beside other
    sources, its events are stamped as they arrive. A stop pauses it.

    Parameters
    ----------
    *feeds : DataFrame, Polls, Recording or dict
        As for `replay`.
    speed : float, default 1
        Seconds of the recording to a second of real time.

    Examples
    --------
    >>> import math
    >>> import geoevent_nb as ge
    >>> ships = ge.datasets.harbor().head(100)
    >>> with ge.Live(ge.EveryNth(10), ge.sources.Play(ships, speed=math.inf)) as live:
    ...     live.wait()
    True
    >>> live.recent().equals(ge.replay(ge.EveryNth(10), ships).output)
    True
    """

    ends = keeps_time = True

    def __init__(self, *feeds: Any, speed: float = 1) -> None:
        if isinstance(speed, bool) or not isinstance(speed, Real) or not float(speed) > 0:
            raise InputError(f"speed must be a number above zero, not {speed!r}.")
        super().__init__(Decoder("Play", None, {}))
        self._played: Timeline = Timeline(feeds)
        self._speed: float = float(speed)
        self._position: int = 0
        self._polls_ended: int = 0
        starts = [*self._played.clock[:1].tolist(), *(end.at for end in self._played.poll_ends[:1])]
        self._now: int = min(starts, default=0)

    def __repr__(self) -> str:
        return f"Play({', '.join(self.names())}, speed={self._speed:g})"

    def names(self) -> list[str]:
        return list(dict.fromkeys([*(each.name for each in self._played.definitions), *self._played.silent]))

    def deliveries(self, stopping: threading.Event) -> Iterator[Delivery]:
        timeline, began, start = self._played, time.monotonic(), self._now
        last = max(
            [
                start,
                *timeline.clock[-1:].tolist(),
                *(end.at for end in timeline.poll_ends[-1:]),
                timeline.until or start,
            ]
        )
        while len(timeline) or timeline.poll_ends:
            played = (
                math.inf if math.isinf(self._speed) else (time.monotonic() - began) * self._speed * SECOND
            )
            now = last if played >= last - start else start + int(played)
            while delivery := self._next_by(now):
                yield delivery
            self._now = now
            yield Delivery(clock=now)
            if now == last:
                break
            if stopping.wait(WAKE_EVERY / 2):
                return
        yield Delivery(state="finished")

    def _next_by(self, now: int) -> Delivery | None:
        timeline, start = self._played, self._position
        end = next(iter(timeline.poll_ends[self._polls_ended : self._polls_ended + 1]), None)
        due = int(timeline.clock.searchsorted(now, "right"))
        stop = min(due, start + _ROWS_AT_ONCE, len(timeline) if end is None else end.after)
        if stop > start:
            self._position, self._now = stop, int(timeline.clock[stop - 1])
            return Delivery([batch for batch in timeline.between(start, stop) if len(batch)], clock=self._now)
        if end is not None and end.after == start and end.at <= now:
            self._polls_ended, self._now = self._polls_ended + 1, end.at
            return Delivery(polled=end.name, clock=end.at)
        return None
