"""What a user's processor may add to `handle`.

They are marks and not method names, so that no attribute of an existing processor can be mistaken for one.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..model.clock import Duration, duration
from ..model.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])

_MARKS = "geoevent_marks"  # The attribute in which a method keeps its marks.
REMEMBERS, ON_CLOCK, ON_BATCH = "remembers", "on_clock", "on_batch"


@dataclass(frozen=True)
class Drop:
    """Why your processor drops an event. Yield it from `handle`.

    Parameters
    ----------
    reason : str
        A few words, the same for every such event: they head a column of `Run.summary`.
    detail : str, optional
        What is particular to this event, for `Run.explain` and the Stepper.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> class Moving(ge.Processor):
    ...     def handle(self, event):
    ...         yield event if event["SOG"] > 0 else ge.Drop("at rest", f"SOG is {event['SOG']}")
    >>> ships = ge.datasets.harbor().head(3).assign(SOG=[0.0, 0.1, 0.0])
    >>> int(ge.replay(Moving(), ships).summary().loc["Moving", "dropped: at rest"])
    2
    """

    reason: str
    detail: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str) or not self.reason.strip():
            raise InputError(f'Drop takes a few words, as in Drop("too slow"), not {self.reason!r}.')


def remembers(method: Method) -> Method:
    """Mark the method that says what your processor remembers of one key, for the Stepper's band.

    Without one, the Stepper shows what the processor's dicts and sets hold under that key.

    Parameters
    ----------
    method : callable
        It takes a track id, or a value of `partition_key`, and changes nothing. It returns a few words, a pair of
        words and a geometry in the feed's CRS, or None.

    Returns
    -------
    callable
        The same method.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> class Fastest(ge.Processor):
    ...     def __init__(self):
    ...         self.best = {}
    ...
    ...     def handle(self, event):
    ...         self.best[event.track_id] = max(event["SOG"], self.best.get(event.track_id, 0))
    ...         yield event
    ...
    ...     @ge.remembers
    ...     def record(self, track):
    ...         return f"{self.best[track]} knots" if track in self.best else None
    >>> Fastest().record("never seen") is None
    True
    """
    return _mark(method, REMEMBERS, True)


def on_clock(*, every: Duration) -> Callable[[Method], Method]:
    """Mark a method of your processor to be called as the data's clock moves, with or without events.

    The method takes the moment, a Timestamp in UTC, and yields events or dicts as `handle` does. Calls begin after
    the processor's first event. One that falls at an event's own moment comes before that event.

    Parameters
    ----------
    every : number, str or timedelta
        Seconds, or text with a unit. It is counted from the Unix epoch, so `"1min"` is on each whole minute.

    Returns
    -------
    callable
        The decorator.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> class PerMinute(ge.Processor):
    ...     count = 0
    ...
    ...     def handle(self, event):
    ...         self.count += 1
    ...
    ...     @ge.on_clock(every="1min")
    ...     def report(self, now):
    ...         yield {"count": self.count}
    ...         self.count = 0
    >>> counter = PerMinute()
    >>> counter.process({"id": "T1", "time": "2024-05-01T08:00:00Z"})
    []
    >>> [event["count"] for event in counter.advance("2024-05-01T08:02:00Z")]
    [1, 0]
    """
    period = duration(every, "every")
    return lambda method: _mark(method, ON_CLOCK, period)


def on_batch(method: Method) -> Method:
    """Mark the method that does what `handle` does for a whole DataFrame at once, which is far faster.

    Replays and `process_batch` then use it. `check_processor` tests that the two agree.

    Parameters
    ----------
    method : callable
        It takes a feed of one definition, which is its own to change. It returns the rows to send, each with the
        index of the row that it came from, as filtering, `assign` and `explode` leave them. If `handle` yields a
        `Drop`, it returns a pair: those rows, and a dict of each reason to a mask of the rows that it dropped.

    Returns
    -------
    callable
        The same method.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> class Moving(ge.Processor):
    ...     def handle(self, event):
    ...         yield event if event["SOG"] > 0 else ge.Drop("at rest")
    ...
    ...     @ge.on_batch
    ...     def handle_frame(self, frame):
    ...         moving = frame["SOG"] > 0
    ...         return frame[moving], {"at rest": ~moving}
    >>> ships = ge.datasets.harbor().head(3).assign(SOG=[0.0, 0.1, 2.5])
    >>> Moving().process_batch(ships)["SOG"].tolist()
    [0.1, 2.5]
    """
    return _mark(method, ON_BATCH, True)


def _mark(method: Method, mark: str, value: object) -> Method:
    vars(method)[_MARKS] = vars(method).get(_MARKS, {}) | {mark: value}
    return method


def marked(cls: type, mark: str) -> dict[str, Any]:
    """The names of a class's methods that have a mark, in alphabetical order, and its value on each."""
    methods = inspect.getmembers_static(cls, inspect.isfunction)
    marks = {name: vars(method).get(_MARKS, {}) for name, method in methods}
    return {name: each[mark] for name, each in marks.items() if mark in each}
