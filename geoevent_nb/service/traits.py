"""What a node says of itself: its traits, what it counts and what it remembers.

Code above `processors/` goes by these, and never by a processor's class.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from shapely import Geometry

from ..expressions.conditions import Condition
from ..geofences.query import SpatialQuery
from ..geofences.store import Geofences
from ..geofences.synced.rule import SyncRule
from ..model.definition import Definition
from ..model.errors import shortened

if TYPE_CHECKING:
    import numpy as np
    from pyproj import CRS


ANY = "*"  # Among a node's fields: which ones cannot be known.


class Episodes(NamedTuple):
    """How a detector's records say that something began or ended for a track."""

    noun: str  # "incident", "gap" or "idle"
    field: str
    begins: object  # That field's value in the record of a beginning.
    ends: object
    goes_on: object = None  # And in one between them, where that has a value of its own.


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a node reads, writes, needs and keeps. `lint`, its fixes, the Stepper and the cluster go by these."""

    # What it does to an event: fields and tags as the settings spell them, DEFINITION_NAME or ANY.
    reads: tuple[str, ...] = (ANY,)
    writes: tuple[str, ...] = (ANY,)
    removes: tuple[str, ...] = ()
    computes: tuple[str, ...] = ()  # Those of `reads` that it needs as numbers, besides its conditions' own.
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
    episodes: Episodes | None = None  # For a detector: what its records report.
    opaque: bool = False  # What it sends cannot be known until it runs.
    ports: tuple[str, ...] = ()  # Named branches: see `Node.port`.
    is_input: bool = False  # It only chooses among the feeds.
    is_placeholder: bool = False  # It keeps the place of a node that we cannot run.

    # What it needs.
    needs_clock: bool = False
    needs_tags: tuple[str, ...] = ()
    expects: tuple[str, ...] = ()  # Definition names that some feed must bring to it.
    takes: tuple[str, ...] = ()  # For an input that may be left without a feed: the name that it is for.
    timed: bool = False  # It acts when the clock moves: see `Node.next_due`.
    polled: bool = False  # It acts when a poll ends: see `Node.poll_ended`.

    # What it keeps.
    stateful: bool = False
    # The field or tag that its state is kept by, or one for each definition. None is the track, if it needs one.
    key: str | Mapping[str, str] | None = None
    caches_only: bool = False  # Its state saves work, and no event's result depends on those before it.
    durable: bool = False  # Its state is a layer, and outlasts a restart.
    capacity: int | None = None  # The size at which its cache evicts.
    latency: int = 0  # The nanoseconds that a cache miss would take on the server.
    # One key's events can change another's results: a full cache evicts, or a timer's phase is shared. Batches of
    # several definitions must then be handled in arrival order, and a cluster cannot simply partition.
    couples_keys: bool = False
    holds: SyncRule | None = None  # It keeps these synced fences for other nodes, and sends nothing.
    knobs: tuple[str, ...] = ()  # Settings worth a control in the Stepper.

    @property
    def enters_and_exits(self) -> list[SpatialQuery]:
        """The spatial questions that compare an event with its track's previous location."""
        return [query for query in self.queries if query.operator.cached]

    @property
    def fences(self) -> list[Geofences]:
        """Every set of fences that the node uses."""
        return [*(query.fences for query in self.queries), *self.overlays]

    @cached_property
    def synced(self) -> dict[Geofences, SyncRule]:
        """Those of its fences that come from a feed, with the rule of each."""
        return {fences: fences.sync for fences in self.fences if fences.sync is not None}

    @property
    def bands(self) -> tuple[str, ...]:
        """The names of its separate memories: one for each side of a joiner, and "" for most stateful nodes."""
        return tuple(self.key) if isinstance(self.key, Mapping) else ("",) if self.stateful else ()

    def key_field(self, definition: Definition) -> str | None:
        """The field by which the node keeps state for events of this definition, if any."""
        if self.key is None:
            return definition.tagged("TRACK_ID") if "TRACK_ID" in self.needs_tags else None
        name = self.key.get(definition.name) if isinstance(self.key, Mapping) else self.key
        return None if name is None else definition.resolve(name)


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
