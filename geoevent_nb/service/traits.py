"""What a node says of itself, and the functions through which other packages ask it.

Code above `processors/` asks what a node does, never what it is called. A node's members are private because users
hold nodes. These functions are not exported, so they promise nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from shapely import Geometry

from ..expressions.conditions import Condition, with_fences
from ..geofences.query import SpatialQuery
from ..geofences.store import Geofences, Settings
from ..model.definition import Definition
from ..model.errors import InputError, did_you_mean, listed
from .arguments import arguments_by_name, bound_arguments
from .markup import shortened

if TYPE_CHECKING:
    import numpy as np
    from pyproj import CRS

    from .node import Node
    from .processor import Processor

ANY = "*"  # Among a node's fields: which ones cannot be known.


@dataclass(frozen=True, kw_only=True)
class Traits:
    # What it does to an event: fields and tags as the settings spell them, DEFINITION_NAME or ANY.
    reads: tuple[str, ...] = (ANY,)
    writes: tuple[str, ...] = (ANY,)
    removes: tuple[str, ...] = ()
    managed: bool | None = None  # Whether the definition that it makes is managed. None if it makes none.
    # Output fields that may differ between two runs with no harm done. `Graph.clock_fields` follows them downstream.
    from_clock: tuple[str, ...] = ()  # Made from the moment at which events arrive.
    from_settings: tuple[str, ...] = ()  # Made from the node's own settings or name.
    conditions: tuple[Condition, ...] = ()
    queries: tuple[SpatialQuery, ...] = ()
    overlays: tuple[Geofences, ...] = ()  # The fences that it combines a geometry with.

    # What it does to the stream.
    hides: bool = False  # An event that comes in may have no counterpart going out.
    thins: bool = False  # It hides some of every track's events as a matter of course.
    replaces: bool = False  # It sends other events in their place.
    opaque: bool = False  # What it sends cannot be known until it runs.
    ports: tuple[str, ...] = ()  # Named branches: see `Node.port`.
    is_input: bool = False  # It only chooses among the feeds.
    is_placeholder: bool = False  # It keeps the place of a node that we cannot run.

    # What it needs.
    needs_clock: bool = False
    needs_tags: tuple[str, ...] = ()
    expects: tuple[str, ...] = ()  # Definition names that some feed must bring to it.
    timed: bool = False  # It acts when the clock moves: see `Node.next_due`.
    polled: bool = False  # It acts when a poll ends: see `Node.poll_ended`.

    # What it keeps.
    stateful: bool = False
    # The field or tag that its state is kept by, or one for each definition. None is the track, if it needs one.
    key: str | Mapping[str, str] | None = None
    caches_only: bool = False  # Its state saves work, and no event's result depends on those before it.
    capacity: int | None = None  # The size at which its cache evicts.
    latency: int = 0  # The nanoseconds that a cache miss would take on the server.
    # One key's events can change another's results: a full cache evicts, or a timer's phase is shared. Batches of
    # several definitions must then be handled in arrival order, and a cluster cannot simply partition.
    couples_keys: bool = False
    knobs: tuple[str, ...] = ()  # Settings worth a control in the Stepper.


class Memory(NamedTuple):
    """What a node remembers of one key. The words stay the same for as long as what they say does."""

    words: str
    geometry: Geometry | None = None
    crs: CRS | None = None
    since: int | None = None  # When it learnt this.
    until: int | None = None  # When that lapses, unless another event comes.
    band: str = ""  # One of `bands`.
    actual: str | None = None  # What is true now, where the node has reason to know that it is out of date.


class Intervals(NamedTuple):
    """How a throttle treated the events that reached it."""

    length: int  # In nanoseconds.
    opened: np.ndarray  # When each event's interval opened.
    passed: np.ndarray  # Whether each event passed.


def values_in_words(values: Mapping[str, Any]) -> str:
    """The first few fields of a record, for a Memory."""
    shown = [
        f"{field} = {'null' if value is None else value}"
        for field, value in values.items()
        if not isinstance(value, Geometry)
    ]
    return shortened(", ".join(shown) or "a location", 60)


class Outcome(NamedTuple):
    """Something that a node counts. `reason` heads a column of `Run.summary`, so keep it to a few words."""

    kind: Literal["dropped", "null", "evicted", "note"]
    reason: str

    def __str__(self) -> str:
        return self.reason if self.kind == "note" else f"{self.kind}: {self.reason}"


NO_TRACK_ID = Outcome("dropped", "no track id")


class Sheet(NamedTuple):
    """How to build a node in GeoEvent Manager."""

    processor: str | None  # Its name there, or None where the server has nothing like it.
    parameters: Mapping[str, object]  # Under the Manager's own labels, in its units.
    warnings: tuple[str, ...] = ()


def enters_and_exits(node: Node) -> list[SpatialQuery]:
    return [query for query in node.traits.queries if query.operator.cached]


def fences_of(node: Node) -> list[Geofences]:
    return [*(query.fences for query in node.traits.queries), *node.traits.overlays]


def key_field(node: Node, definition: Definition) -> str | None:
    """The field by which it keeps state for events of this definition."""
    key = node.traits.key
    if key is None:
        return definition.tagged("TRACK_ID") if "TRACK_ID" in node.traits.needs_tags else None
    name = key.get(definition.name) if isinstance(key, Mapping) else key
    return None if name is None else definition.resolve(name)


def bands(node: Node) -> tuple[str, ...]:
    """The names of its separate memories: a joiner has one for each side, and most stateful nodes one with no name."""
    traits = node.traits
    return tuple(traits.key) if isinstance(traits.key, Mapping) else ("",) if traits.stateful else ()


def remembers(node: Node, definition: str, key: str) -> list[Memory]:
    """What it holds now for one key, of events that reach it under this definition name."""
    return list(node.remembers(definition, key))


def intervals_of(
    node: Node, tracks: np.ndarray, clock: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray] | None:
    """If it throttles, for all that it received: an interval's length, when each row's opened, and which passed."""
    return node.intervals(tracks, clock)


def processor_of(node: Node) -> Processor:
    """The object that the user knows: the node itself, or the processor of theirs that it runs."""
    return node if node.user is None else node.user


def settings_of(node: Node) -> dict[str, Any]:
    """Its constructor's arguments and, if it asks about enter or exit, the settings of those fences."""
    settings = dict(arguments_by_name(processor_of(node)))
    for query in enters_and_exits(node)[:1]:
        settings |= asdict(query.fences.settings)
    return settings


def with_settings(node: Node, **changes: Any) -> Node:
    """A new node with some of `settings_of` changed. `name=None` takes its name away."""
    public = processor_of(node)
    name = changes.pop("name", public._processor_name)
    bound = bound_arguments(public)
    of_fences = {
        each.name: changes.pop(each.name)
        for each in fields(Settings)
        if each.name in changes and node.traits.queries
    }
    for option, value in (bound.arguments | changes).items() if of_fences else ():
        if (changed := with_fences(value, lambda fences: fences.with_settings(**of_fences))) is not value:
            changes[option] = changed
    known = list(bound.signature.parameters)
    for option in changes.keys() - known:
        raise InputError(
            f"{node.name} has no setting {option!r}.{did_you_mean(option, known)} It has {listed(known)}."
        )
    args, options = public._processor_call
    positional = [changes.pop(option, value) for option, value in zip(known, args, strict=False)]
    twin = type(public)(*positional, *args[len(positional) :], **(options | changes))
    twin._processor_name, twin._processor_label = name, public._processor_label
    return twin._as_node()
