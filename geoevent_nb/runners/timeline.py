"""Timeline: the feeds of a replay as one numbered sequence, with the ends of polls and restarts between its events."""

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
from ..io.recorded.growth import has_changed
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


class Restarted(NamedTuple):
    after: int
    at: int


class Blow(NamedTuple):
    """What one mishap did to a timeline, for explanations."""

    kind: str  # The mishap's class.
    title: str  # "the stall from 00:20 to 00:32"
    did: str  # "held up"
    span: tuple[int, int] | None  # When it begins and ends, unless it goes on all day.
    events: np.ndarray  # The recorded positions that it touched, sorted.
    alters: bool = False  # It changed their fields.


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
        self.has_changed = False  # Whether a recorded field became text on the way, or a tag moved.
        self.silent: list[str] = []  # Feeds that were listened to and sent nothing.
        # If it was rearranged, each event's position in the recording.
        self.recorded: np.ndarray | None = None
        self.blows: tuple[Blow, ...] = ()
        self.restarts: tuple[int, ...] = ()  # Their moments, in order.
        self.fenceless: tuple[tuple[int, int], ...] = ()  # From when until when there are no fences.
        self.is_absent: np.ndarray | None = None  # Beside another day, the events that only that one has.
        self.beside: Timeline | None = None  # For a bad day that is shown beside the ordinary one: that one.
        if len(feeds) == 1 and isinstance(feeds[0], Recording):
            self._follow(feeds[0])
        else:
            self._merge(feeds)
        self.recorded_clock = self.clock
        if until is not None:
            self.until = self._moment_of(until)
        self.recorded_end = self.end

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

    def arriving(self, start: int, stop: int) -> list[Batch]:
        """`between`, less the events that this day lacks."""
        batches, is_absent = self.between(start, stop), self.is_absent
        return batches if is_absent is None else [each.take(~is_absent[each.cause]) for each in batches]

    def is_present(self, position: int) -> bool:
        return self.is_absent is None or not self.is_absent[position]

    def recorded_at(self, positions: Any) -> Any:
        """Where the events at these positions stand in the recording."""
        return positions if self.recorded is None else self.recorded[positions]

    def arrivals_of(self, recorded: int) -> list[int]:
        """The positions at which a recorded event arrives: none if it is lost, and several if it is repeated."""
        found = [recorded] if self.recorded is None else np.flatnonzero(self.recorded == recorded).tolist()
        return list(filter(self.is_present, found))

    def event(self, position: int) -> Event:
        return next(event for feed in self.between(position, position + 1) for event in feed.events())

    def polls_ending(self, start: int, stop: int) -> list[PollEnd]:
        """The polls that end once the events from `start` up to `stop` are consumed."""
        first, last = (bisect_right(self.poll_ends, at, key=lambda end: end.after) for at in (start, stop))
        return self.poll_ends[first:last]

    def markers(self, start: int, stop: int) -> list[PollEnd | Restarted]:
        """`polls_ending`, with the restarts among them. A restart comes before the polls of its moment."""
        restarts = (Restarted(int(self.clock.searchsorted(at)), at) for at in self.restarts)
        markers: list[PollEnd | Restarted] = [each for each in restarts if start < each.after <= stop]
        return sorted([*markers, *self.polls_ending(start, stop)], key=lambda each: (each.after, each.at))

    @property
    def start(self) -> int:
        """The moment of the first event or poll."""
        return min([*self.clock[:1].tolist(), *(end.at for end in self.poll_ends[:1])], default=self.end)

    @property
    def end(self) -> int:
        """Where the clock stands once all has been played."""
        moments = [*self.clock[-1:].tolist(), *(end.at for end in self.poll_ends[-1:]), self.until]
        return max((each for each in moments if each is not None), default=NEVER)

    def running_until(self, until: Any) -> Self:
        """The same events, with the timers run on to a moment, or for a duration past the last event."""
        twin = self.changed(until=self._moment_of(until))
        return twin.changed(recorded_end=twin.end)

    def changed(self, **attributes: Any) -> Self:
        """A copy that differs in these."""
        twin: Self = copy.copy(self)
        vars(twin).update(attributes)
        return twin

    def with_feeds(self, feeds: list[Batch]) -> Self:
        """A copy with other rows, whose causes are their positions."""
        return self.changed(_lone=None, feeds=feeds, definitions=[feed.definition for feed in feeds])

    def mapped(self, change: Callable[[Batch], Batch]) -> Self:
        """The same events at the same times, with each feed's fields changed."""
        return self.with_feeds([change(feed) for feed in self.feeds])

    def without(self, positions: np.ndarray) -> Self:
        """The same day, had these events never arrived."""
        return self.rearranged(np.delete(np.arange(len(self)), positions))

    def rearranged(
        self, positions: np.ndarray, clock: np.ndarray | None = None, poll_ends: list[PollEnd] | None = None
    ) -> Self:
        """The same day, had just these events arrived, in this order and at these moments. An event may come twice.

        `clock` must not run backwards, and is the events' own by default. Polls end when they did, unless
        `poll_ends` says otherwise. The timers run at least as long as before.
        """
        twin: Self = copy.copy(self)
        twin.clock = self.clock[positions] if clock is None else clock
        twin.recorded = self.recorded_at(positions)
        twin._lone, twin.feeds = None, []
        for feed in self.feeds:
            rows = np.full(len(self), -1, np.intp)
            rows[feed.cause] = np.arange(len(feed))
            own = np.flatnonzero(rows[positions] >= 0)
            twin.feeds.append(replace(feed.take(rows[positions[own]]), clock=twin.clock[own], cause=own))
        failed = dict(self.failures)
        failing = np.flatnonzero(np.isin(positions, list(failed))).tolist() if failed else []
        twin.failures = [(at, failed[int(positions[at])]) for at in failing]
        twin.poll_ends = poll_ends or []
        for end in self.poll_ends if poll_ends is None else ():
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
        self.has_changed = has_changed([batch.definition for batch in self.feeds])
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
