"""Timeline: the feeds of a replay as one numbered sequence, with the ends of polls between its events."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..io.recording import Recording
from ..model.batch import Batch
from ..model.errors import InputError
from ..model.event import Event
from ..model.labels import is_labelled
from ..model.options import text
from ..schema.frames import to_batch
from ..schema.plain import adopt
from ..service.intake import in_order, number_by_clock

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class PollEnd(NamedTuple):
    after: int  # The number of events before it.
    at: int
    name: str


class Timeline:
    def __init__(self, feeds: Sequence[Any]) -> None:
        """`feeds` is frames and Polls, or one dict that names them, or one Recording."""
        # While these live, pandas copies a column that the user edits, and leaves ours alone.
        self._frames: list[pd.DataFrame] = []
        self._lone: Batch | None = None  # A single feed, whose rows are numbered a stretch at a time.
        self.until: int | None = None  # Where the clock goes once the last event is consumed.
        self.answers: Mapping[str, Sequence[Any]] = {}  # What real layers answered, by node.
        self.silent: list[str] = []  # Feeds that were listened to and sent nothing.
        if len(feeds) == 1 and isinstance(feeds[0], Recording):
            self._follow(feeds[0])
            return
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

    def _follow(self, recording: Recording) -> None:
        """Take a live run's own order. A feed whose types widened on the way is several batches of one name."""
        self.feeds = recording._batches
        self.definitions = [batch.definition for batch in self.feeds]
        self.clock = np.sort(np.concatenate([np.empty(0, np.int64), *(batch.clock for batch in self.feeds)]))
        self.poll_ends = [PollEnd(*end) for end in recording._polls]
        # Timers stamp their rows with the moment that they fell due, so only the last tick makes a difference.
        self.until = recording._until
        self.answers = recording._answers
        self.silent = sorted(set(recording._names) - {definition.name for definition in self.definitions})

    def _read(self, feed: Any, name: str | None) -> tuple[Batch, Sequence[tuple[int, int]]]:
        if isinstance(feed, Recording):
            raise InputError(
                "A recording goes alone, since it keeps the order and the names of its own feeds. To mix or "
                "rename them, take them from recording.feeds."
            )
        is_polls = not isinstance(feed, pd.DataFrame) and hasattr(feed, "_timeline")
        frame, ends = feed._timeline() if is_polls else (feed, ())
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
    if len(feeds) == 1 and isinstance(feeds[0], Mapping) and not hasattr(feeds[0], "_timeline"):
        named = [(text(name, "A feed's name"), feed) for name, feed in feeds[0].items()]
    if not named:
        raise InputError("Give at least one feed after the service.")
    return named
