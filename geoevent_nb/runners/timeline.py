"""Timeline: the feeds of a replay as one numbered sequence, with the ends of polls between its events."""

from __future__ import annotations

import copy
import datetime as dt
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..io.polls import Polls
from ..io.recorded.growth import mixes_types
from ..io.recording import Recording
from ..model.batch import Batch
from ..model.clock import NEVER, duration, moment, show_moment
from ..model.errors import InputError
from ..model.event import Event
from ..model.labels import is_labelled
from ..model.options import text
from ..model.rehearsal import LayerAnswers
from ..schema.frames import to_batch
from ..schema.plain import adopt
from ..service.intake import in_order, number_by_clock

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class PollEnd(NamedTuple):
    after: int  # The number of events before it.
    at: int
    name: str


class Timeline:
    """The events of a replay in the order that they arrive, numbered from 0. Once made, it never changes."""

    def __init__(self, feeds: Sequence[Any], *, until: Any = None) -> None:
        """`feeds` is frames and Polls, or one dict that names them, or one Recording. `until` is as in `replay`."""
        # While these live, pandas copies a column that the user edits, and leaves ours alone.
        self._frames: list[pd.DataFrame] = []
        self._lone: Batch | None = None  # A single feed, whose rows are numbered a stretch at a time.
        self.until: int | None = None  # Where the clock goes once the last event is consumed.
        self.answers: Mapping[str, Sequence[Any]] = {}  # What real layers answered a recorded run, by node.
        self.layer_answers = LayerAnswers.in_use()  # What they answer now, for every replay of this timeline.
        self.failures: list[tuple[int, str | None]] = []  # The events that a recorded run failed on.
        self.mixes_types = False  # Whether a recorded field became text on the way.
        self.silent: list[str] = []  # Feeds that were listened to and sent nothing.
        self.recorded: np.ndarray | None = (
            None  # If it was rearranged, each event's position in the recording.
        )
        if len(feeds) == 1 and isinstance(feeds[0], Recording):
            self._follow(feeds[0])
        else:
            self._merge(feeds)
        if until is not None:
            self.until = self._moment_of(until)

    def _merge(self, feeds: Sequence[Any]) -> None:
        read = [self._read(feed, name) for name, feed in _named(feeds)]
        batches = [batch for batch, _ in read]
        if len(batches) == 1:
            self._lone = batches[0]
        else:
            self.feeds = number_by_clock(batches)
        self.definitions = [batch.definition for batch in batches]
        clocks = [batch.clock for batch in batches]
        self.clock = clocks[0] if len(clocks) == 1 else np.sort(np.concatenate(clocks), kind="stable")
        self.poll_ends = sorted(
            (self._poll_end(index, at, rows) for index, (_, ends) in enumerate(read) for at, rows in ends),
            key=lambda end: (end.after, end.at),
        )

    def __len__(self) -> int:
        return len(self.clock)

    @cached_property
    def feeds(self) -> list[Batch]:
        """Each whole feed, with its rows' positions as their causes."""
        return self.between(0, len(self))

    def between(self, start: int, stop: int) -> list[Batch]:
        """Each feed's share of the positions from `start` up to `stop`."""
        if self._lone is not None:
            rows = self._lone if (start, stop) == (0, len(self)) else self._lone.take(slice(start, stop))
            return [replace(rows, cause=np.arange(start, stop))]
        if start == 0 and stop == len(self):
            return self.feeds
        return [feed.take(slice(*np.searchsorted(feed.cause, (start, stop)).tolist())) for feed in self.feeds]

    def event(self, position: int) -> Event:
        return next(event for feed in self.between(position, position + 1) for event in feed.events())

    def polls_ending(self, start: int, stop: int) -> list[PollEnd]:
        """The polls that end once the events from `start` up to `stop` are consumed."""
        first, last = (bisect_right(self.poll_ends, at, key=lambda end: end.after) for at in (start, stop))
        return self.poll_ends[first:last]

    @property
    def end(self) -> int:
        """Where the clock stands once all has been played."""
        moments = [*self.clock[-1:].tolist(), *(end.at for end in self.poll_ends[-1:]), self.until]
        return max((each for each in moments if each is not None), default=NEVER)

    def running_until(self, until: Any) -> Self:
        """The same events, with the timers run on to a moment, or for a duration past the last event."""
        twin: Self = copy.copy(self)
        twin.until = self._moment_of(until)
        return twin

    def mapped(self, change: Callable[[Batch], Batch]) -> Self:
        """The same events at the same times, with each feed's fields changed."""
        twin: Self = copy.copy(self)
        twin._lone, twin.feeds = None, [change(feed) for feed in self.feeds]
        twin.definitions = [feed.definition for feed in twin.feeds]
        return twin

    def without(self, positions: np.ndarray) -> Self:
        """The same day, had these events never arrived."""
        return self.rearranged(np.delete(np.arange(len(self)), positions))

    def rearranged(self, positions: np.ndarray, clock: np.ndarray | None = None) -> Self:
        """The same day, had just these events arrived, in this order and at these moments. An event may come twice.

        `clock` must not run backwards, and is the events' own by default. The timers run at least as long as before.
        """
        twin: Self = copy.copy(self)
        twin.clock = self.clock[positions] if clock is None else clock
        twin.recorded = positions if self.recorded is None else self.recorded[positions]
        twin._lone, twin.feeds = None, []
        for feed in self.feeds:
            rows = np.full(len(self), -1, np.intp)
            rows[feed.cause] = np.arange(len(feed))
            own = np.flatnonzero(rows[positions] >= 0)
            twin.feeds.append(replace(feed.take(rows[positions[own]]), clock=twin.clock[own], cause=own))
        twin.poll_ends = []
        for end in self.poll_ends:
            first, last = np.searchsorted(twin.clock, [end.at, end.at + 1]).tolist()
            twin.poll_ends.append(end._replace(after=first + int((positions[first:last] < end.after).sum())))
        twin.until = max(self.end, twin.end)
        return twin

    def _moment_of(self, until: Any) -> int | None:
        is_moment = isinstance(until, dt.date | np.datetime64) or (
            isinstance(until, str) and re.match(r"\s*(\d{4}-\d\d|\d{8}(T|$))", until)
        )
        try:
            given = moment(until, "until") if is_moment else duration(until, "until", zero=True)
        except InputError as error:
            raise InputError(
                f"{error} until takes a moment, such as '2024-05-01T08:00:00Z', or how long to go on after the last "
                "event, such as '10min'."
            ) from None
        if not len(self):
            return self.until
        last = int(self.clock[-1])
        if is_moment and given < last:
            raise InputError(
                f"until is {show_moment(given)}, and the last event is later, at {show_moment(last)}. It only runs the "
                "timers on. To stop early, cut the feed."
            )
        return max(given if is_moment else last + given, self.end)

    def _follow(self, recording: Recording) -> None:
        """Take a live run's own order. A feed whose types widened on the way is several batches of one name."""
        self.feeds = recording.contents.batches
        self.mixes_types = mixes_types([batch.definition for batch in self.feeds])
        self.definitions = [batch.definition for batch in self.feeds]
        self.clock = np.sort(np.concatenate([np.empty(0, np.int64), *(batch.clock for batch in self.feeds)]))
        self.poll_ends = [PollEnd(*end) for end in recording.contents.poll_ends]
        # Timers stamp their rows with the moment that they fell due, so only the last tick makes a difference.
        self.until = max([recording.contents.until, *self.clock[-1:].tolist()])
        self.answers, self.failures = recording.contents.answers, recording.contents.failures
        self.silent = sorted(
            set(recording.contents.names) - {definition.name for definition in self.definitions}
        )

    def _read(self, feed: Any, name: str | None) -> tuple[Batch, Sequence[tuple[int, int]]]:
        if isinstance(feed, Recording):
            raise InputError(
                "A recording goes alone, since it keeps the order and the names of its own feeds. To mix or "
                "rename them, take them from recording.feeds."
            )
        frame, ends = (feed.feed, feed.ends) if isinstance(feed, Polls) else (feed, [])
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"A feed is a DataFrame or Polls, not a {type(feed).__name__}. Open a file with read_feed, turn "
                "events into a feed with to_feed, and pass several feeds as separate arguments or as one dict."
            )
        # Explanations are worked out later, and must not follow edits that the user makes meanwhile.
        frame = frame.copy(deep=not _COPIES_ON_WRITE)
        self._frames.append(frame)
        batch = in_order(to_batch(frame if is_labelled(frame) else adopt(frame, name=name), numbered=False))
        return (
            batch if name is None else replace(batch, definition=batch.definition.replaced(name=name))
        ), ends

    def _poll_end(self, index: int, at: int, rows: int) -> PollEnd:
        """Rows of that same moment come before it if their feed was given before its own."""
        before = rows + sum(
            int(np.searchsorted(feed.clock, at, "right" if other < index else "left"))
            for other, feed in enumerate(self.feeds)
            if other != index
        )
        return PollEnd(before, at, self.feeds[index].definition.name)


def _named(feeds: Sequence[Any]) -> list[tuple[str | None, Any]]:
    named: list[tuple[str | None, Any]] = [(None, feed) for feed in feeds]
    if len(feeds) == 1 and isinstance(feeds[0], Mapping) and not isinstance(feeds[0], Polls):
        named = [(text(name, "A feed's name"), feed) for name, feed in feeds[0].items()]
    if not named:
        raise InputError("Give at least one feed after the service.")
    return named
