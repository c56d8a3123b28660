"""The keys that the strip follows, and the polls that lack them. A key is a track, or what a joiner joins by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...model.definition import Definition
from ...model.errors import InputError
from ...runners.rows import track_field
from ...runners.timeline import Timeline
from ...service.graph import Graph
from ...service.node import Node
from ..map.locations import TrackLocations

MISSED_POLLS_SHOWN = 3


class MissedPoll(NamedTuple):
    number: int  # Counted from 1.
    position: int  # Of the last event before its end.
    at: int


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
            lambda batch: np.full(len(batch), self.feeds.index(batch.definition.name))
        )
        self._polls = {feed: [end for end in timeline.poll_ends if end.name == feed] for feed in self.feeds}
        self._poll_ends = {
            feed: np.array([end.after for end in ends], int) for feed, ends in self._polls.items()
        }
        self.are_polled = bool(timeline.poll_ends)

    def field(self, definition: Definition) -> str | None:
        def first(nodes: list[Node]) -> str | None:
            return next(filter(None, (field_of(node, definition) for node in nodes)), None)

        return first(self._joiners) or track_field(definition) or first(self._nodes)

    def named(self, name: str | None) -> list[int]:
        return self._by_name.get(name, [])

    def label(self, key: int) -> str:
        name = self.names[key]
        return "Events with no track" if name is None else self._locations.label(name)

    def feed_at(self, position: int) -> str:
        return self.feeds[self._feed_numbers[position]]

    def size(self, feed: str) -> int:
        return int((self._feed_numbers == self.feeds.index(feed)).sum())

    def feed_of(self, key: int) -> str:
        return self.feed_at(self._positions[key][0])

    def played(self, key: int, position: int) -> np.ndarray:
        """The positions of a key's events before this one."""
        own = self._positions[key]
        return own[: own.searchsorted(position)]

    def last_located(self, key: int, position: int) -> int:
        """The position of a key's latest event that has a place, or -1."""
        recent = self.played(key, position)[-200:] if self.names[key] is not None else ()
        return next((int(each) for each in recent[::-1] if self._locations.is_located[each]), -1)

    def polls_missed(self, last: int, position: int) -> list[MissedPoll]:
        """The first few polls that followed the one with this event, and ended by this position."""
        feed = self.feed_at(last)
        first, stop = self._poll_ends[feed].searchsorted([last, position], "right").tolist()
        polls = enumerate(self._polls[feed][first + 1 : min(stop, first + 1 + MISSED_POLLS_SHOWN)], first + 2)
        return [MissedPoll(number, end.after - 1, end.at) for number, end in polls]

    def missing(self, position: int) -> Iterator[tuple[int, MissedPoll, bool]]:
        """The keys lately lacking from the polls that this event ends, and whether each has only now gone."""
        for feed, ends in self._poll_ends.items():
            for poll in range(*ends.searchsorted([position, position + 1], "right")):
                start = ends[poll - MISSED_POLLS_SHOWN - 1] if poll > MISSED_POLLS_SHOWN else 0
                recent = slice(start, position + 1)
                codes = self.codes[recent][self._feed_numbers[recent] == self.feeds.index(feed)]
                for key in np.unique(codes[codes < len(self.names) - 1]).tolist():
                    missed = self.polls_missed(self.played(key, position + 1)[-1], position + 1)
                    yield from ((key, each, each is missed[0]) for each in missed if each.number == poll + 1)


def is_joiner(node: Node) -> bool:
    """Whether it holds events, on a side for each definition."""
    return len(node.traits.bands) > 1


def field_of(node: Node, definition: Definition) -> str | None:
    """The field by which a node would keep state for this definition, which may never reach it."""
    with suppress(InputError):
        return node.traits.key_field(definition)
    return None
