"""SyncedFences: the node at the end of a source of fences. It holds them for the nodes that test against them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from ..geofences.synced.fence_set import FOR_EVER, NO_FENCES, FenceSet
from ..geofences.synced.history import BEFORE_ALL, FencesByRow, History
from ..geofences.synced.rule import SyncOptions, SyncRule
from ..geofences.table import DEFAULT_CATEGORY
from ..geometry.earth import WGS84, is_placed, reproject, short_way_in
from ..geometry.validity import are_invalid
from ..model.batch import NO_FIELDS, Batch, arrival_order
from ..model.clock import Duration, show_duration, show_moment, timestamps
from ..model.columns import objects
from ..model.definition import Definition
from ..model.event import Event
from ..model.fields import TEXT
from ..model.keys import encode, key_of
from ..model.state import Cell
from .arguments import Construction
from .node import Node
from .traits import Memory, Outcome, Traits

NO_NAME = Outcome("dropped", "no name")
NO_GEOMETRY = Outcome("dropped", "no geometry")
EXPIRED = Outcome("evicted", "expired")
SYNCHRONISED = Outcome("note", "synchronised")


class _Fields(NamedTuple):
    """Where one definition keeps what makes a fence."""

    geometry: str
    crs: CRS | None
    name: str
    category: str | None
    track: str | None


class SyncedFences(Node):
    """Each event adds or replaces the fence of its name, once its input event has passed through the whole service.

    A service adds this node itself, and users never make one. So it is its own `processor`, and has no `process`.
    """

    _gaps: tuple[tuple[int, int], ...] = ()  # Spans of the clock in which no node meets the fences.

    def __init__(
        self,
        rule: SyncRule,
        *,
        name_field: str | None = None,
        category: str | None = None,
        category_field: str | None = None,
        expire: Duration | None = None,
        every: Duration | None = None,
    ) -> None:
        self.options = SyncOptions.of(name_field, category, category_field, expire, every)
        self.geoevent_construction = Construction(type(self), (rule,), self.options.given())
        is_timed = expire is not None or every is not None
        self.traits = Traits(
            holds=rule,
            reads=("GEOMETRY", name_field or "TRACK_ID", *filter(None, [category_field])),
            writes=(),
            hides=True,
            needs_tags=("GEOMETRY",) if name_field else ("GEOMETRY", "TRACK_ID"),
            needs_clock=is_timed,
            timed=is_timed,
            stateful=True,
            key=name_field,
            couples_keys=True,
            knobs=("expire", "every"),
        )
        self._set_up()

    def lose_fences(self, start: int, stop: int) -> None:
        self._gaps = (*self._gaps, (start, stop))

    def start(self) -> None:
        self._in_force, self._waiting = Cell(NO_FENCES), Cell(NO_FENCES)
        self._crs: Cell[CRS | None] = Cell(None)  # That of the first fence.
        self._history: Cell[History | None] = Cell(None)  # While a batch is on its way through the service.

    def prepare(self, definition: Definition) -> _Fields:
        geometry, options = definition.tagged("GEOMETRY"), self.options
        return _Fields(
            geometry,
            definition.fields[geometry].crs,
            definition.resolve(options.name_field) if options.name_field else definition.tagged("TRACK_ID"),
            options.category_field and definition.resolve(options.category_field),
            definition.tags.get("TRACK_ID"),
        )

    def handle(self, event: Event) -> Iterable[Event]:
        plan = self.plan(event.definition)
        name, category, track = (field and key_of(event[field]) for field in plan[2:])
        shapes = objects([event[plan.geometry]])
        if not name:
            self.count(NO_NAME, lambda: f"it makes no fence, since its {plan.name} is empty")
        elif not is_placed(shapes)[0]:
            self.count(NO_GEOMETRY, lambda: f"it has no geometry, so the fence {name} stays as it was")
        else:
            labels = (objects([each]) for each in (name, category, track))
            fence = self._fences_of(shapes, plan.crs, np.array([event.clock], np.int64), *labels)
            self._waiting.set(self._waiting.value.updated(fence))
            self.say(lambda: f"it puts the fence {name} here {self._when(fence)}", key=name, mark="fence")
        return ()

    def settle(self) -> None:
        if self._history.value is not None:
            self._history.set(None)
        if self.options.every is None and len(self._waiting.value):
            self._bring_in()
            self.note_size(self.size())

    def next_due(self) -> int | None:
        waiting = self._waiting.value
        due = min(self._in_force.value.next_end, int(waiting.starts[0]) if len(waiting) else FOR_EVER)
        return None if due == FOR_EVER else due

    def fall_due(self, at: int) -> Iterable[Event]:
        waiting = self._waiting.value
        if len(waiting) and waiting.starts[0] <= at:
            self._bring_in()
            self._tell(SYNCHRONISED, waiting, "took effect", at)
        fences = self._in_force.value
        self._in_force.set(fences.take(fences.ends > at))
        self._tell(EXPIRED, fences.take(fences.ends <= at), "expired", at)
        return ()

    def _bring_in(self) -> None:
        self._in_force.set(self._in_force.value.updated(self._waiting.value))
        self._waiting.set(NO_FENCES)

    def _fences_of(
        self,
        shapes: np.ndarray,
        crs: CRS | None,
        clock: np.ndarray,
        names: np.ndarray,
        categories: np.ndarray,
        tracks: np.ndarray,
    ) -> FenceSet:
        """The versions that some events make, for both paths."""
        if self._crs.value is None:
            self._crs.set(crs or WGS84)
        ours, (_, usual, _, expire, every) = self._crs.value or WGS84, self.options
        shapes = _valid(short_way_in(reproject(shapes, crs, ours), ours))
        categories = np.where(
            categories.astype(bool), categories, np.array(usual or DEFAULT_CATEGORY, object)
        )
        starts, ends = clock, np.full(len(clock), FOR_EVER, np.int64) if expire is None else clock + expire
        if every is not None:  # An event that falls on the grid comes just after that synchronisation.
            starts, ends = (clock // every + 1) * every, ends if expire is None else -(-ends // every) * every
        labels = categories + "/" + names, categories, names
        return FenceSet(ours, *labels, shapes, shapely.bounds(shapes), tracks, clock, starts, ends)

    def _when(self, fence: FenceSet) -> str:
        start, end = int(fence.starts[0]), int(fence.ends[0])
        begins = (
            f"from the synchronisation at {show_moment(start)}" if self.options.every else "for later events"
        )
        return begins if end == FOR_EVER else f"{begins}, until {show_moment(end)}"

    def _tell(self, outcome: Outcome, fences: FenceSet, what: str, now: int) -> None:
        def words(number: int) -> str:
            return f"the fence {fences.names[number]} {what}: it was {fences.in_words(number, now)}"

        for number, name in enumerate(fences.names.tolist()):
            self.count(outcome, partial(words, number), key=name)

    # What the nodes that use the fences ask.

    @property
    def fences(self) -> FenceSet:
        """Those in force, between calls."""
        return self._in_force.value

    def fences_at(self, clock: int) -> FenceSet:
        return NO_FENCES if self._are_lost(clock) else self.fences

    def _are_lost(self, clock: int) -> bool:
        return any(start <= clock < stop for start, stop in self._gaps)

    def fences_for(self, event: Event) -> FenceSet:
        """Those that an event meets, even where it is a batch's row that is handled singly."""
        if self._gaps and self._are_lost(event.clock):
            return NO_FENCES
        history = self._history.value
        return self.fences if history is None else history.at(event.clock, self.context.cause)

    def fences_by_row(self, batch: Batch, patterns: tuple[str, ...]) -> FencesByRow:
        history = self._history.value or History.unchanging(self.fences)
        return FencesByRow(history, batch.clock, batch.cause, patterns, self._gaps)

    # The batch path.

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        if not batches and ((due := self.next_due()) is None or due > until):
            return []
        made, causes = self._versions(batches)
        earlier = FenceSet.joined([self._in_force.value, self._waiting.value])
        causes = np.concatenate([np.full(len(earlier), BEFORE_ALL, np.int64), causes])
        if self.options.every is not None:
            causes[:] = BEFORE_ALL
        history = History(FenceSet.joined([earlier, made]), causes)
        self._count_changes(history, until)
        self._history.set(history)
        self._in_force.set(history.at(until, FOR_EVER))
        self._waiting.set(history.versions.take(history.is_last & (history.versions.starts > until)))
        return []

    def _versions(self, batches: Sequence[Batch]) -> tuple[FenceSet, np.ndarray]:
        """The versions that the rows make, in their order of arrival, and the cause of each."""
        usable = [rows for batch in batches if len(rows := self._usable(batch))]
        if not usable:
            return NO_FENCES, np.empty(0, np.int64)
        order = arrival_order(usable)
        if self._crs.value is None:
            first = usable[np.cumsum([len(batch) for batch in usable]).searchsorted(order[0], "right")]
            self._crs.set(self.plan(first.definition).crs or WGS84)
        sets = []
        for batch in usable:
            plan = self.plan(batch.definition)
            shapes, labels = (
                np.asarray(batch[plan.geometry], object),
                (_keys(batch, each) for each in plan[2:]),
            )
            sets.append(self._fences_of(shapes, plan.crs, batch.clock, *labels))
        return FenceSet.joined(sets).take(order), np.concatenate([batch.cause for batch in usable])[order]

    def _usable(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        is_named, placed = (
            _keys(batch, plan.name).astype(bool),
            is_placed(np.asarray(batch[plan.geometry], object)),
        )
        self.count_rows(NO_NAME, batch, ~is_named)
        self.count_rows(NO_GEOMETRY, batch, is_named & ~placed)
        return batch.take(is_named & placed)

    def _count_changes(self, history: History, until: int) -> None:
        """Count what `fall_due` would have, and the most fences that were in force at once."""
        starts, ends, every = history.versions.starts, history.versions.ends, self.options.every
        following = np.where(history.is_last, FOR_EVER, np.roll(starts, -1))
        # An event comes after what is due at its moment, and a synchronisation before what expires at its own.
        is_replaced = ~history.is_last & (following <= ends if every else following < ends)
        has_begun, expiries = starts <= until, ends[~is_replaced & (ends <= until)]
        self._count_timed(EXPIRED, expiries)
        if every:
            latest = int(self._in_force.value.starts.max()) if len(self._in_force.value) else None
            is_new = has_begun if latest is None else has_begun & (starts > latest)
            self._count_timed(SYNCHRONISED, starts[is_new & (following > starts)])
        arrivals = starts[has_begun & ~np.roll(is_replaced, 1)]
        arrivals.sort()
        sizes = np.arange(1, len(arrivals) + 1) - np.sort(expiries).searchsorted(arrivals, "right")
        self.note_size(sizes.max(initial=0))

    def _count_timed(self, outcome: Outcome, clock: np.ndarray) -> None:
        self.count_rows(outcome, Batch.timed(NO_FIELDS, {}, np.sort(clock), self.timer_cause))

    # What it shows.

    def size(self) -> int:
        return len(self._in_force.value)

    def cache_frame(self) -> pd.DataFrame:
        fences = self.fences
        labels = {"category": fences.categories, "name": fences.names, "track_id": fences.tracks}
        columns = {column: pd.array(values, dtype=TEXT) for column, values in labels.items()}
        expires = pd.Series(timestamps(fences.ends)).where(fences.ends != FOR_EVER)
        frame = pd.DataFrame(columns).assign(last_seen=timestamps(fences.reported), expires=expires)
        return gpd.GeoDataFrame(frame, geometry=fences.geometries.copy(), crs=self._crs.value or WGS84)

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        for fences, words in (
            (self.fences, "a fence"),
            (self._waiting.value, "a fence that is not yet synchronised"),
        ):
            for at in np.flatnonzero(fences.names == key).tolist():
                end, since = int(fences.ends[at]), int(fences.reported[at])
                yield Memory(
                    words, fences.geometries[at], fences.crs, since, None if end == FOR_EVER else end
                )

    def caption(self) -> str:
        name, _, _, expire, every = self.options
        spans = [
            f"{word} {show_duration(span)}" for word, span in (("kept", expire), ("every", every)) if span
        ]
        return ", ".join([f"by {name or 'track'}", *spans])

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        super().output_definitions(definitions, guess=guess)
        return []

    # What a processor has.

    @property
    def name(self) -> str:
        return self.geoevent_construction.shown_name

    @name.setter
    def name(self, name: str) -> None:
        self.geoevent_construction = self.geoevent_construction.renamed(name)

    @property
    def settings(self) -> Mapping[str, Any]:
        """The options of `Geofences.synced`."""
        return dict.fromkeys(SyncOptions._fields) | self.options.given()

    @property
    def cache(self) -> pd.DataFrame:
        """The fences in force, each with the track and the time of the event that put it there."""
        return self.cache_frame()

    def geoevent_node(self) -> Self:
        return self

    def __repr__(self) -> str:
        return self.options.call("...")


def _keys(batch: Batch, field: str | None) -> np.ndarray:
    """A field's values as text, or None."""
    if field is None:
        return np.full(len(batch), None, object)
    codes, keys = encode(batch[field])
    return objects([*keys, None])[codes]


def _valid(shapes: np.ndarray) -> np.ndarray:
    shapes, has_heights = shapes.copy(), shapely.has_z(shapes)
    if has_heights.any():
        shapes[has_heights] = shapely.force_2d(shapes[has_heights])
    if (invalid := are_invalid(shapes)).any():
        shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
    return shapes
