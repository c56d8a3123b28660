"""StripLayout: a service as the strip's rows, and how to ask each node about a key."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ...model.errors import GeoEventError, counted
from ...model.event import Event
from ...model.keys import key_of
from ...runners.rows import track_field
from ...runners.stepping.playback import Playback
from ...service.engine import Engine
from ...service.graph import Link
from ...service.node import Node
from ...service.traits import Memory
from ..privacy import Disclosure
from ..words import Data
from .keys import StripKeys, field_of, is_joiner


class StripLayout:
    """A row's id is its role and its name, as in "node Filter"."""

    def __init__(self, playback: Playback, keys: StripKeys) -> None:
        self._keys, self._graph = keys, (graph := playback.graph)
        self._is_absent = playback.timeline.is_absent
        self.nodes = {name: node for name, node in graph.nodes.items() if not node.traits.is_input}
        self.stateful = [name for name, node in self.nodes.items() if node.traits.bands]
        self.queries = {
            name: found for name, node in self.nodes.items() if (found := node.traits.enters_and_exits)
        }
        self.reaching = {feed: graph.names_reaching([feed]) for feed in keys.feeds}
        self.on_the_way = cache(self._on_the_way)
        sent = graph.definitions_sent(playback.timeline.definitions, guess=True)
        self.arriving = graph.names_reaching(keys.feeds)
        # For each node, the definitions for which it keeps state by the strip's key.
        self._keyed = {
            name: {
                definition.name
                for link in graph.upstream[name]
                for definition in sent[link.node]
                if is_joiner(node)
                or (field_of(node, definition) or track_field(definition)) == keys.field(definition)
            }
            for name, node in self.nodes.items()
        }

    def rows(self, disclosure: Disclosure) -> list[Data]:
        """The feeds, the nodes and the outputs, from top to bottom."""

        def row(
            role: str,
            name: str,
            above: Iterable[Link],
            caption: str,
            prefixes: list[str],
            nothing: str = "nothing",
        ) -> Data:
            identity = {"id": f"{role} {name}", "role": role, "name": name}
            return identity | {
                "above": self._rows_of(above),
                "caption": caption,
                "bands": prefixes,
                "nothing": nothing,
            }

        graph = self._graph
        rows = [
            row(
                "feed",
                feed,
                (),
                f"{counted(self._keys.size(feed, self._is_absent), 'event')} in all",
                ["is"] * bool(self.queries),
            )
            for feed in self._keys.feeds
        ]
        for name, node in self.nodes.items():
            prefixes = list(node.traits.bands) if is_joiner(node) else ["remembers:"] * len(node.traits.bands)
            nothing = "nothing by track" if node.traits.opaque else "nothing"  # It may hold other state.
            caption = disclosure.caption(node)
            rows.append(row("node", name, graph.upstream[name], caption, prefixes, nothing))
        for name, links in graph.outputs.items():
            output = row("output", name, links, "", [])
            feeders = [at for at, each in enumerate(rows) if each["id"] in output["above"]]
            # An output comes straight after its branch, unless that would cut a longer branch in two.
            at = max(feeders, default=len(rows) - 1) + 1
            is_free = (
                at < len(rows) and rows[at - 1]["id"] not in rows[at]["above"] and rows[at]["role"] != "feed"
            )
            rows.insert(at if is_free else len(rows), output)
        return rows

    def is_keyed(self, name: str) -> bool:
        return bool(self._keyed.get(name))

    def key_named(self, name: str, text: str | None) -> int | None:
        """The strip's key that a node means by this text, if it keeps state by the strip's keys."""
        keys = self._keys.named(text) if self.is_keyed(name) else []
        return next(
            (key for key in keys if self.reaching[self._keys.feed_of(key)][name]), keys[0] if keys else None
        )

    def key_in(self, name: str, event: Event) -> str | None:
        field = field_of(self.nodes[name], event.definition) or track_field(event.definition)
        return None if field is None else key_of(event[field])

    def memories(
        self, engine: Engine, name: str, key: int, event: Event | None = None
    ) -> list[Memory] | None:
        """What a node remembers for the event that it got, or else for a key. None if it cannot be asked."""
        node, text = engine.graph.nodes[name], self._keys.names[key]
        if event is not None:
            text = self.key_in(name, event)
            return None if text is None else _remembered(node, event.definition.name, text)
        if text is None or not self._keyed[name]:
            return None
        own = self.reaching[self._keys.feed_of(key)][name] & self._keyed[name]
        if node.traits.holds and not own:  # It holds the fences of another feed's tracks.
            return None
        return next(
            filter(None, (_remembered(node, each, text) for each in sorted(own or self._keyed[name]))), []
        )

    def _on_the_way(self, feed: str) -> list[str]:
        """The rows that a feed's events can reach."""
        nodes = [f"node {name}" for name in self.nodes if self.reaching[feed][name]]
        rows = {f"feed {feed}", *nodes}
        ends = self._graph.outputs.items()
        return [
            *nodes,
            *(f"output {name}" for name, links in ends if rows.intersection(self._rows_of(links))),
        ]

    def _rows_of(self, links: Iterable[Link]) -> list[str]:
        rows = []
        for link in links:
            if link.node in self.nodes:
                rows.append(f"node {link.node}")
            elif link.node is not None and any(each.node for each in self._graph.upstream[link.node]):
                rows += self._rows_of(self._graph.upstream[link.node])
            else:
                wanted = () if link.node is None else self._graph.nodes[link.node].traits.expects
                rows += [f"feed {feed}" for feed in wanted or self._keys.feeds]
        return rows


def _remembered(node: Node, definition: str, key: str) -> list[Memory]:
    try:
        return list(node.remembers(definition, key))
    except GeoEventError:
        raise
    except Exception as error:
        if node.processor is node:
            raise
        return [
            Memory(f"its @remembers method raised {error!r}. It should return None for a key that it lacks")
        ]
