"""The keys that the strip follows, and the polls that lack them. A key is a track, or what a joiner joins by."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...model.definition import Definition
from ...model.errors import InputError
from ...runners.rows import track_field
from ...runners.stepping.occasions import Occasion, end_of
from ...runners.timeline import Timeline
from ...service.graph import Graph
from ...service.node import Node
from ..map.locations import TrackLocations

NOBODY = -1  # The key of a timer's or a poll's work that concerns no track.
MISSED_POLLS_SHOWN = 3


class Poll(NamedTuple):
    feed: str
    number: int  # Counted from 1.
    size: int


class StripKeys:
    """Keys are numbered. The events that have none share the last number."""

    def __init__(self, locations: TrackLocations, timeline: Timeline, graphs: Sequence[Graph]) -> None:
        self._locations = locations
        self._nodes = [node for graph in graphs for node in graph.nodes.values()]
        self._joiners = [node for node in self._nodes if is_joiner(node)]
        keys = locations.rows.keys(self.field, shared=bool(self._joiners))
        self.names: list[str | None] = [*keys.names, None]
        self.codes = np.where(keys.codes < 0, len(keys.names), keys.codes)
        order = np.argsort(self.codes, kind="stable")
        self._positions = np.split(order, np.cumsum(np.bincount(self.codes, minlength=len(self.names)))[:-1])
        self._by_name: dict[str | None, list[int]] = {}
        for code, name in enumerate(keys.names):
            self._by_name.setdefault(name, []).append(code)

        self.feeds = list(dict.fromkeys([*(each.name for each in timeline.definitions), *timeline.silent]))
        self._feed_numbers = locations.rows.gather(
            lambda batch: np.full(len(batch), self.feeds.index(batch.definition.name), np.int64)
        )
        self._poll_ends = {
            feed: [end_of(end) for end in timeline.poll_ends if end.name == feed] for feed in self.feeds
        }
        self.are_polled = bool(timeline.poll_ends)

    def field(self, definition: Definition) -> str | None:
        """The field that holds the key in events of this definition."""

        def first(nodes: list[Node]) -> str | None:
            return next(filter(None, (field_of(node, definition) for node in nodes)), None)

        return first(self._joiners) or track_field(definition) or first(self._nodes)

    def named(self, name: str | None) -> list[int]:
        return self._by_name.get(name, [])

    def label(self, key: int) -> str:
        if key == NOBODY:
            return "Timers and polls"
        name = self.names[key]
        return "Events with no track" if name is None else self._locations.label(name)

    def feed_at(self, position: int) -> str:
        return self.feeds[self._feed_numbers[position]]

    def size(self, feed: str, is_absent: np.ndarray | None = None) -> int:
        numbers = self._feed_numbers if is_absent is None else self._feed_numbers[~is_absent]
        return int(np.count_nonzero(numbers == self.feeds.index(feed)))

    def feed_of(self, key: int) -> str:
        own = self.events(key)
        return self.feed_at(own[0]) if len(own) else self.feeds[0]

    def events(self, key: int) -> np.ndarray:
        """The numbers of a key's events."""
        return np.empty(0, np.int64) if key == NOBODY else self._positions[key]

    def played(self, key: int, position: int) -> np.ndarray:
        """The numbers of a key's events before this position."""
        own = self.events(key)
        return own[: own.searchsorted(position)]

    def last_located(self, key: int, position: int) -> int:
        """The number of a key's latest event that has a location, or -1."""
        recent = self.played(key, position)[-200:] if self.names[key] is not None else ()
        return next((int(each) for each in recent[::-1] if self._locations.is_located[each]), -1)

    def missed_poll(self, key: int, occasion: Occasion) -> int | None:
        """The number of the latest poll to have ended, if the key has been missing since before it."""
        if (
            not self.are_polled
            or self.names[key] is None
            or not len(own := self.played(key, occasion.position))
        ):
            return None
        ends = self._poll_ends[self.feed_at(own[-1])]
        ended, listed_in = (
            bisect_right(ends, occasion),
            bisect_right(ends, own[-1], key=lambda end: end.played),
        )
        return ended if ended > listed_in + 1 else None

    @cached_property
    def polls(self) -> dict[Occasion, list[Poll]]:
        """The polls that end on each occasion, in order."""
        polls: dict[Occasion, list[Poll]] = {}
        for feed, ends in self._poll_ends.items():
            own = np.flatnonzero(self._feed_numbers == self.feeds.index(feed)) if ends else np.empty(0)
            sizes = np.diff(own.searchsorted([end.played for end in ends]), prepend=0).tolist()
            for number, (end, size) in enumerate(zip(ends, sizes, strict=True), 1):
                polls.setdefault(end, []).append(Poll(feed, number, size))
        return dict(sorted(polls.items()))

    @cached_property
    def absences(self) -> dict[Occasion, list[tuple[int, bool]]]:
        """For each poll's end, the keys that have lately gone missing, and whether each has only now gone."""
        absences: dict[Occasion, list[tuple[int, bool]]] = {}
        for feed, ends in self._poll_ends.items():
            if not ends:
                continue
            own = np.flatnonzero(self._feed_numbers == self.feeds.index(feed))
            own = own[np.argsort(self.codes[own], kind="stable")]
            codes, polls = self.codes[own], np.searchsorted([end.played for end in ends], own, "right")
            returns = np.where(np.diff(codes, append=-1) == 0, np.roll(polls, -1), len(ends))
            gone = (returns > polls + 1) & (codes < len(self.names) - 1)
            for key, poll, back in zip(
                *(each[gone].tolist() for each in (codes, polls, returns)), strict=True
            ):
                for turn, end in enumerate(ends[poll + 1 : min(back, poll + 1 + MISSED_POLLS_SHOWN)]):
                    absences.setdefault(end, []).append((key, turn == 0))
        return absences


def is_joiner(node: Node) -> bool:
    """Whether it holds events, on a side for each definition."""
    return len(node.traits.bands) > 1


def field_of(node: Node, definition: Definition) -> str | None:
    """The field by which a node would keep state for this definition, which may never reach it."""
    with suppress(InputError):
        return node.traits.key_field(definition)
    return None
