"""What a saved page may hold. A page gets sent on, so fields and settings get in only by an allow-list."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import chain
from typing import Any

from ..io.arcgis.layer import Layer
from ..model.batch import interleave
from ..model.clock import timestamp
from ..model.definition import Definition
from ..model.errors import InputError, did_you_mean, listed
from ..model.event import Event
from ..runners.stepping.playback import Playback
from ..service.arguments import source_of
from ..service.chain import graph_of
from ..service.engine import Engine
from ..service.graph import ENTRY, Graph, Link
from ..service.node import Node
from ..service.settings import settings_of
from .words import shown

WITHHELD = "(not saved)"
# The built-in processors' settings that name fields, or hold conditions, sizes, times or choices. A file, a layer, an
# address or a message is not among them, nor is a new setting until it is added, nor any of a user's own processor.
_HARMLESS_NAMES = """
accumulate alert_type align arc bearing cache_refresh cache_size category category_field every name_field
 check_every clear_after_join close condition crs
definition delete_every delete_where destination duration_when_moving encoding event_field evict expire expiry
expression fences field fields file_field first first_event_triggers_enter first_event_triggers_exit first_field
flag forget_after format gap geometry geometry_type idle_limit incident_name incident_type include_category interval
keep_fields key layer_field line mapping max_events max_records max_tracks mode n on_full open operator origin
otherwise output_crs passes pattern predict predict_as processor range remove report_every reset_at second
second_field size source tag tag_as_geometry tags target tolerance transformation type types unit when x y z
"""
_HARMLESS = frozenset(_HARMLESS_NAMES.split())
_ALWAYS_HELD = ("TRACK_ID", "GEOMETRY", "TIME_START", "TIME_END")
_WORD = re.compile(r"[^\W_]+")
_SHORTEST_SECRET = 4


class Disclosure:
    """What a view may show. This one, for a notebook, shows everything."""

    def holds(self, field: str) -> bool:
        return True

    def names(self, key: int) -> bool:
        """Whether it may speak of one of the strip's keys."""
        return True

    def withheld_settings(self, node: Node) -> Collection[str]:
        return ()

    def text(self, words: str) -> str:
        """Words that a node or a finding made."""
        return words

    def value(self, value: Any, most: int = 120) -> str:
        if isinstance(value, Mapping):
            value = {field: each for field, each in value.items() if self.holds(field)}
        return self.text(shown(value, most))

    def speaks_for(self, node: Node) -> bool:
        """Whether a node's own words may be shown: they would give away a setting that it writes into events."""
        return all(map(self.holds, set(self.withheld_settings(node)) & set(node.traits.writes)))

    def caption(self, node: Node) -> str:
        return self.text(node.caption()) if self.speaks_for(node) else ""

    def python(self, service: Any) -> str:
        """The service as Python."""
        return repr(service)


class PageDisclosure(Disclosure):
    def __init__(
        self,
        graphs: Sequence[Graph],
        *,
        hidden_fields: Set[str] | None = None,
        keys: Collection[int] | None = None,
        other_tracks: Iterable[str] = (),
        plain_words: Set[str] = frozenset(),
    ) -> None:
        """With `keys` it speaks only of those. `plain_words`, such as field names, are no secret even as a setting."""
        nodes = [node for graph in graphs for node in graph.nodes.values()]
        self._hidden, self._keys = (
            _filled_from_settings(nodes) if hidden_fields is None else hidden_fields,
            keys,
        )
        secrets = {
            each for node in nodes for each in _secrets(node) if len(each) >= _SHORTEST_SECRET
        } - plain_words
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._substitutes = dict.fromkeys(secrets, WITHHELD)
        # An id such as 12 cannot be told from a count.
        self._substitutes |= {each: "another track" for each in other_tracks if re.search(r".{5}|\D\d", each)}
        for source in {source_of(fences) for node in nodes for fences in node.traits.fences}:
            if re.search("['\"]", re.sub(r"\.select\(.*\)", "", source)):  # It may name a file or a layer.
                self._substitutes[source] = "fences"
        self._phrases = _by_rarest_word(self._substitutes)
        self._withheld: dict[object, list[str]] = {}
        self._scrubbed = lru_cache(4096)(self._scrub)

    def holds(self, field: str) -> bool:
        return field not in self._hidden

    def names(self, key: int) -> bool:
        return self._keys is None or key in self._keys

    def withheld_settings(self, node: Node) -> Collection[str]:
        if node.origin not in self._withheld:
            self._withheld[node.origin] = withheld_settings(node)
        return self._withheld[node.origin]

    def text(self, words: str) -> str:
        return self._scrubbed(words)

    def python(self, service: Any) -> str:
        written = repr(service)
        for node in graph_of(service).nodes.values():
            if withheld := withheld_settings(node):
                own = repr(node.processor)
                given = node.processor.geoevent_construction
                parts = [
                    f"{name}={'...' if name in withheld else source_of(value)}"
                    for name, value in given.bound().arguments.items()
                ]
                parts += [f"name={given.name!r}"] * (given.name is not None)
                written = written.replace(own, f"{own.partition('(')[0]}({', '.join(parts)})")
        return self.text(written)

    def _scrub(self, words: str) -> str:
        """A second line of defence, for a setting that a node repeats in its words, its state or its events."""
        present = [each for word in {"", *_WORD.findall(words)} for each in self._phrases.get(word, ())]
        if phrases := "|".join(map(re.escape, sorted(present, key=lambda each: (-len(each), each)))):
            words = re.sub(
                rf"(?<![^\W_])(?:{phrases})(?![^\W_])", lambda found: self._substitutes[found[0]], words
            )
        for secret in self._secrets if "…" in words else ():
            for cut in re.finditer(re.escape(secret[:_SHORTEST_SECRET]) + "[^…]*(?=…)", words):
                words = words.replace(cut[0], WITHHELD) if secret.startswith(cut[0]) else words
        return words


def _by_rarest_word(phrases: Iterable[str]) -> dict[str, list[str]]:
    """So that a text is searched only for the few that it may hold, of perhaps a million track ids."""
    words = {phrase: _WORD.findall(phrase) for phrase in phrases}
    counts = Counter(chain.from_iterable(words.values()))
    found: dict[str, list[str]] = {}
    for phrase, own in words.items():
        found.setdefault(min(own, key=counts.__getitem__, default=""), []).append(phrase)
    return found


def withheld_settings(node: Node) -> list[str]:
    """The names of those that a page leaves out."""
    is_ours = type(node.processor).__module__.startswith("geoevent_nb.")
    return [
        name
        for name, value in settings_of(node).items()
        if value is not None and not (is_ours and name in _HARMLESS)
    ]


def needed_fields(playbacks: Sequence[Playback], also: Collection[str]) -> set[str]:
    """The feeds' fields that a page holds: the track, time and geometry, all that some node tests, and `also`."""
    definitions = playbacks[0].timeline.definitions
    fields = {field for each in definitions for field in each.fields}
    needed = {each.tags[tag] for each in definitions for tag in _ALWAYS_HELD if tag in each.tags} | set(also)
    known = set(fields)
    for playback in playbacks:
        tested = {name: tested_fields(playback, name) for name in playback.graph.nodes}
        known |= {field for name in tested for each in _sent(playback, name) for field in each.fields}
        for field in fields - needed:
            arriving = names_arriving(playback.graph, {field})
            if any(arriving[name] & (own | set(also)) for name, own in tested.items()) or not _made_from(
                playback.graph, {field}
            ).isdisjoint(also):
                needed.add(field)
    for field in set(also) - known:
        raise InputError(
            f"There is no field {field!r}.{did_you_mean(field, known)} There are {listed(sorted(known))}."
        )
    return needed & fields


def hidden_fields(playbacks: Sequence[Playback], left_out: Set[str], also: Collection[str]) -> set[str]:
    """The feeds' fields that are left out, their copies, and the fields that nodes fill from a withheld setting."""
    hidden = set(left_out)
    for graph in (each.graph for each in playbacks):
        written = _filled_from_settings(graph.nodes.values())
        hidden |= written | _made_from(graph, left_out | written - set(also))
    return hidden - set(also)


def _filled_from_settings(nodes: Iterable[Node]) -> set[str]:
    """The fields that are written from a withheld setting of the same name, such as a message's `to`."""
    return {each for node in nodes for each in withheld_settings(node) if each in node.traits.writes}


def names_arriving(graph: Graph, fields: Set[str]) -> dict[str, set[str]]:
    """For each node, the names under which these fields, and what is made from them, reach it."""
    arriving: dict[str, set[str]] = {}
    sent: dict[str | None, Set[str]] = {None: fields}
    for name, node in graph.nodes.items():
        arriving[name] = {field for link in graph.upstream[name] for field in sent[link.node]}
        sent[name] = node.fields_made_from(arriving[name])
    return arriving


def _made_from(graph: Graph, fields: Set[str]) -> set[str]:
    return {
        each
        for name, own in names_arriving(graph, fields).items()
        for each in graph.nodes[name].fields_made_from(own)
    }


def _sent(playback: Playback, name: str) -> set[Definition]:
    return {batch.definition for batch in playback.journal.sent[name].batches}


def tested_fields(playback: Playback, name: str) -> set[str]:
    """The fields that a node looks at, by the names that they have there. One that only copies them looks at none."""
    node, received = playback.graph.nodes[name], playback.journal.received[name].batches
    traits = node.traits
    if node.processor is not node:
        return _seen_to_be_read(playback, name) | {traits.key if isinstance(traits.key, str) else ""}
    only_copies = node.overrides("fields_made_from") and not traits.stateful
    names = [*(() if only_copies else traits.reads), *traits.needs_tags]
    names += traits.key.values() if isinstance(traits.key, Mapping) else [traits.key or ""]
    definitions = {batch.definition for batch in received}
    return {
        each.find(field) or each.find(field.partition(".")[0]) or ""
        for each in definitions
        for field in names
    }


def _seen_to_be_read(playback: Playback, name: str) -> set[str]:
    """Run a user's processor again, on events that note which of their fields it asks for."""
    graph = Graph({name: playback.graph.nodes[name]}, {name: [ENTRY]}, {"": [Link(name)]})
    engine, read = Engine.sandboxed(graph, playback.timeline.layer_answers), set[str]()
    for call in playback.journal.received[name].calls:
        for _, event in interleave(call):
            engine.process(_WatchedEvent(event, read))
    if engine.graph.nodes[name].traits.timed and len(playback):
        engine.advance(timestamp(playback.timeline.end))
    return read


class _WatchedEvent(Event):
    """Going through all its fields in order, as `{**event}` does, is copying them and not reading them."""

    __slots__ = ("_copying", "_read")
    _copying: list[str]  # The fields that a copy has yet to take, the next last.
    _read: set[str]

    def __init__(self, event: Event, read: set[str]) -> None:
        parts = (event.field_values, event.definition, event.clock, read, list[str]())
        for name, value in zip(
            ("field_values", "definition", "clock", "_read", "_copying"), parts, strict=True
        ):
            object.__setattr__(self, name, value)  # An event is read-only.

    def with_values(self, values: dict[str, Any]) -> Event:
        return _WatchedEvent(super().with_values(values), self._read)

    def __iter__(self) -> Iterator[str]:
        self._copying[:] = reversed(self.field_values)
        return super().__iter__()

    def __getitem__(self, name: str) -> Any:
        if self._copying[-1:] == [name]:
            self._copying.pop()
        else:
            self._read.add(self.definition.tags.get(name, name))
        return super().__getitem__(name)


def _secrets(node: Node) -> Iterator[str]:
    settings = settings_of(node)
    for name in withheld_settings(node):
        yield from _texts_in(settings[name])
    if node.processor is not node:  # A key may come from the environment, and not from an argument.
        yield from (each for each in vars(node.processor).values() if isinstance(each, str))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield from (str(value), str(value).partition("?")[0], repr(str(value))[1:-1])
    elif isinstance(value, Layer):
        yield from _texts_in(getattr(value, "url", ""))
    elif isinstance(value, Mapping | list | tuple | set):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(each)
