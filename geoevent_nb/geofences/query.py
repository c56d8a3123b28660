"""One spatial question, such as "which yards did this event leave?", and its answer in words."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from shapely import Point

from ..model.clock import NEVER, show_moment
from ..model.errors import InputError
from .enter_exit import Fences, Location, entered, exited
from .enter_exit_batch import Steps, crossed, sides_of
from .index.fence_index import FenceIndex
from .index.matches import Matches
from .relations import INSIDE, INTERSECTS, Operator
from .store import Geofences
from .synced.enter_exit import crossed_by_row, without
from .synced.fence_set import FenceSet
from .synced.history import FencesByRow

Synced: TypeAlias = Mapping[
    Geofences, FenceSet
]  # What each of a node's synced Geofences holds at one moment.

_WHOLLY = {"enter": "from wholly outside to wholly inside", "exit": "from wholly inside to wholly outside"}


class LocationSource(NamedTuple):
    """What a query needs from its node. Queries with equal sources share one cache of previous locations."""

    geometry: str
    cached: bool
    max_tracks: int | None


@dataclass(slots=True)
class Sighting:
    """One event's location and, for a cached source, what the node knew of its track."""

    now: Location | None
    track: str | None = None
    before: Location | None = None
    why_unknown: str = ""
    synced: Synced | None = None


@dataclass(slots=True)
class MatchedFences:
    """The fences that one event matches: `hits`, or with `inverted` all the others in force."""

    fences: Fences
    clock: int
    hits: Sequence[int]
    inverted: bool = False

    def total(self) -> int:
        return (
            int(self.fences.count_in_force(self.clock)) - len(self.hits) if self.inverted else len(self.hits)
        )

    def numbers(self) -> Sequence[int]:
        if not self.inverted:
            return self.hits
        others = np.delete(np.arange(len(self.fences)), list(self.hits))
        return (others[self.fences.in_force(others, self.clock)] if self.fences.timed else others).tolist()

    def names(self) -> list[str]:
        return [self.fences.names[number] for number in self.numbers()]


class SpatialQuery:
    def __init__(self, operator: Operator, fences: Geofences, geometry: str) -> None:
        self.operator, self.fences, self.geometry = operator, fences, geometry
        self.source = LocationSource(
            geometry, operator.cached, fences.max_tracks if operator.cached else None
        )
        self._first_event_triggers = (
            fences.first_event_triggers_enter
            if operator.name == "enter"
            else fences.first_event_triggers_exit
        )

    def on(self, fences: Geofences) -> "SpatialQuery":
        return SpatialQuery(self.operator, fences, self.geometry)

    def remembering(self, max_tracks: int | None) -> "SpatialQuery":
        return self.on(self.fences.with_settings(max_tracks=max_tracks))

    def indexes(self) -> Sequence[FenceIndex]:
        """One for each time that the fences were replaced."""
        return self.fences.indexes()

    def spans(self, clock: np.ndarray) -> Iterable[tuple[slice, FenceIndex]]:
        """Runs of rows, and the fences that each is tested against."""
        return self.fences.spans(clock)

    def identity(self) -> tuple[Hashable, ...]:
        """Equal for queries that surely give the same answers."""
        return (
            self.operator,
            self.geometry,
            self.fences.settings,
            self.fences.sync and self.fences.patterns,
            *self.indexes(),
        )

    def asks_the_same(self, other: "SpatialQuery") -> bool:
        """Also true where the same fences were read twice."""
        ours, theirs = self.identity(), other.identity()
        pairs = zip(self.indexes(), other.indexes(), strict=False)
        return (
            ours[:4] == theirs[:4]
            and self.fences.sync is other.fences.sync
            and len(ours) == len(theirs)
            and all(a.table.equals(b.table) for a, b in pairs)
        )

    def has_the_same_fences(self, other: "SpatialQuery") -> bool:
        """Whatever each asks of them."""
        return self.on(other.fences).asks_the_same(self)

    def _fences_at(self, now: int, synced: Synced | None) -> Fences:
        return synced[self.fences] if synced and self.fences in synced else self.fences.index_at(now)

    def fences_around(self, location: Location, now: int, synced: Synced | None = None) -> list[str]:
        """The fences in force that a location is wholly inside."""
        index = self._fences_at(now, synced)
        return [index.names[each] for each in _in_force(index, location.sides(index).inside, now)]

    def fences_across(self, location: Location, now: int, synced: Synced | None = None) -> list[str]:
        """Those whose edge a line or a polygon lies across."""
        if type(location.geometry) is Point:
            return []
        index = self._fences_at(now, synced)
        return [index.names[each] for each in _in_force(index, location.sides(index).across, now)]

    def across_batch(self, steps: Steps) -> np.ndarray:
        """Whether each row lies across the edge of a fence."""
        if (fences := steps.synced.get(self.fences)) is not None:
            placed = fences.placed(steps.locations, steps.crs)
            return without(fences.match(INTERSECTS, placed), fences.match(INSIDE, placed)).codes != 0
        across = np.zeros(len(steps.clock), bool)
        for rows, index in self.spans(steps.clock):
            sets, touching = sides_of(index, steps, rows)
            across[rows] = (
                index.keep_in_force(sets.recoded(touching).minus(sets.codes), steps.clock[rows]).codes != 0
            )
        return across

    def find(self, step: Sighting) -> MatchedFences | None:
        """None if there is no answer: the event has no geometry, or needs a track id and has none."""
        operator, now = self.operator, step.now
        if now is None or (operator.cached and step.track is None):
            return None
        if now.clock == NEVER:
            self._refuse_if_timed()
        index = self._fences_at(now.clock, step.synced)
        if operator.cached:
            rule = entered if operator.name == "enter" else exited
            hits = rule(index, step.before, now, self._first_event_triggers)
        else:
            hits = index.match(operator, now.geometry, now.crs)
        return MatchedFences(
            index, now.clock, _in_force(index, hits, now.clock) if index.timed else hits, operator.negated
        )

    def explain(self, step: Sighting, found: MatchedFences | None) -> str:
        """Why it found what it did."""
        if found is None:
            return "the event has no geometry" if step.now is None else "the event has no track id"
        operator, names = self.operator, found.names()
        if isinstance(found.fences, FenceSet) and not found.inverted:
            ages = [found.fences.in_words(number, found.clock) for number in found.hits[:3]]
            names[:3] = [f"{name} ({age})" for name, age in zip(names, ages, strict=False)]
        if not operator.cached:
            return f"it {operator.holds} {_in_words(names)}" if names else f"it {operator.fails} any fence"
        assert step.now is not None and step.track is not None
        track = track_in_words(step.track)
        if step.before is None:
            return self._explain_first(step.why_unknown.format(track), names)
        was, now = (
            place_in_words([self], location, found.clock, step.synced) for location in (step.before, step.now)
        )
        when = "" if step.before.clock == NEVER else f" at {show_moment(step.before.clock)}"
        outcome = f"{operator.holds} {_in_words(names)}" if names else f"{operator.fails} any"
        now = "still is" if now == was else f"is now {now}"
        is_across = any(
            self.fences_across(each, found.clock, step.synced) for each in (step.before, step.now)
        )
        rule = f" (a line or polygon must go {_WHOLLY[operator.name]} in one step)" if is_across else ""
        if self.fences.sync or (
            self.fences.uses_clock() and was != place_in_words([self], step.before, step.before.clock)
        ):
            seen = f"where this node last saw {track}{when} is {was} as the fences are now"
        else:
            seen = f"this node last saw {track} {was}{when}"
        return f"{seen}, and it {now}, so it {outcome}{rule}"

    def _explain_first(self, new: str, names: list[str]) -> str:
        """`new` says why the track has no previous location."""
        title = self.operator.name.title()
        if not self._first_event_triggers:
            return f"{new}, and a first event does not trigger {title}"
        side = "inside" if self.operator.name == "enter" else "outside"
        return f"{new}, and a first event triggers {title} for the fences it is {side}: {_in_words(names)}"

    def find_in_any(self, steps: Steps) -> Iterator[tuple[FenceIndex | FencesByRow, Matches]]:
        """`find_batch`, for fences that may come from a feed."""
        if (fences := steps.synced.get(self.fences)) is not None:
            hits = self._synced_hits(fences, steps)
            is_negated = self.operator.negated
            yield (
                fences,
                without(fences.in_force(np.flatnonzero(steps.answerable())), hits) if is_negated else hits,
            )
        else:
            yield from self.find_batch(steps)

    def find_batch(self, steps: Steps) -> Iterator[tuple[FenceIndex, Matches]]:
        """`find` for every row, in runs of rows between replacements of the fences."""
        for rows, index, matches in self._hits(steps):
            if self.operator.negated:
                matches = matches.complement(len(index)).where(steps.answerable()[rows])
            yield index, index.keep_in_force(matches, steps.clock[rows])

    def count_batch(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """For each answerable row, how many fences it matches, and how many are in force."""
        found, in_force = np.empty((2, len(steps.clock)), np.intp)
        if (fences := steps.synced.get(self.fences)) is not None:
            found, in_force = self._synced_hits(fences, steps).counts(), fences.counts()
        else:
            for rows, index, matches in self._hits(steps):
                found[rows] = index.keep_in_force(matches, steps.clock[rows]).counts()
                in_force[rows] = index.count_in_force(steps.clock[rows])
        return in_force - found if self.operator.negated else found, in_force

    def _refuse_if_timed(self) -> None:
        if self.fences.uses_clock():
            raise InputError(
                "These fences change with time, and the event has no clock. Give it a received_time, or use as_feed."
            )

    def _synced_hits(self, fences: FencesByRow, steps: Steps) -> Matches:
        if self.operator.cached:
            return crossed_by_row(fences, steps, self.operator.name == "enter", self._first_event_triggers)
        return fences.match(self.operator, fences.placed(steps.locations, steps.crs))

    def _hits(self, steps: Steps) -> Iterator[tuple[slice, FenceIndex, Matches]]:
        """Matches before negation and time extents."""
        if steps.clock[0] == NEVER and steps.answerable()[steps.clock == NEVER].any():
            self._refuse_if_timed()
        for rows, index in self.fences.spans(steps.clock):
            if steps.moves is None:
                yield rows, index, index.match_batch(self.operator, steps.locations.between(rows), steps.crs)
            else:
                yield (
                    rows,
                    index,
                    crossed(index, steps, rows, self.operator.name == "enter", self._first_event_triggers),
                )


def place_in_words(
    queries: Sequence[SpatialQuery], location: Location, now: int, synced: Synced | None = None
) -> str:
    inside = dict.fromkeys(name for query in queries for name in query.fences_around(location, now, synced))
    across = dict.fromkeys(name for query in queries for name in query.fences_across(location, now, synced))
    sides = (("inside", inside), ("across the edge of", across))
    return (
        " and ".join(f"{side} {_in_words(list(names))}" for side, names in sides if names)
        or "outside every fence"
    )


def _in_force(index: Fences, fences: Sequence[int], clock: int) -> Sequence[int]:
    return [fence for fence in fences if index.in_force(fence, clock)] if index.timed else fences


def track_in_words(track: str) -> str:
    return track if track[:1].isalpha() else f"track {track}"


def _in_words(names: Sequence[str]) -> str:
    if len(names) > 6:
        return f"{', '.join(names[:5])} and {len(names) - 5} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "none"
