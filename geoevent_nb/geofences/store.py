"""Geofences: the fences, GeoEvent's settings for them, and their replacements over time."""

import copy
import keyword
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import geopandas as gpd
import numpy as np
import regex

from ..model.clock import NEVER, Duration, moment
from ..model.errors import InputError, listed, quietly
from ..model.options import flag, text, whole_number
from ..model.variables import notebook_variables, reference_to, variable_that
from .index.fence_index import FenceIndex
from .patterns import is_selected, missed_namesake, pastable, selected
from .synced.rule import FenceSource, SyncOptions, SyncRule
from .table import (
    DEFAULT_CATEGORY,
    Columns,
    FenceTable,
    buffered_rows,
    check_can_wait,
    checked_rows,
    fence_rows,
    one_row_a_fence,
)

_IN_A_RUN = 'Run.cache("SyncedFences") has them as a replay left them.'


@dataclass(frozen=True)
class Settings:
    """GeoEvent's global settings for enter and exit."""

    first_event_triggers_enter: bool = True
    first_event_triggers_exit: bool = False
    max_tracks: int | None = None

    def __post_init__(self) -> None:
        flag(self.first_event_triggers_enter, "first_event_triggers_enter")
        flag(self.first_event_triggers_exit, "first_event_triggers_exit")
        if self.max_tracks is not None:
            whole_number(self.max_tracks, "max_tracks")


class _FenceEdition:
    """The fences from one moment on, with an index for each selection that is in use."""

    def __init__(self, start: int, rows: FenceTable, *, is_checked: bool = True) -> None:
        self.start, self._rows = start, rows if is_checked else None
        whole = FenceIndex(one_row_a_fence(rows) if is_checked else rows, is_checked=is_checked)
        self._indexes: dict[tuple[str, ...], FenceIndex] = {(): whole}

    def rows(self, patterns: tuple[str, ...]) -> FenceTable:
        """The selected fences before rows of one name were united, since each may have a distance of its own."""
        if self._rows is None:
            return self.index(patterns).rows()
        full_names = self._rows.attributes["category"] + "/" + self._rows.attributes["name"]
        return self._rows.only(full_names.isin(self.index(patterns).full_names).to_numpy())

    def index(self, patterns: tuple[str, ...]) -> FenceIndex:
        if patterns not in self._indexes:
            wider = self.index(patterns[:-1])
            chosen = selected(wider, patterns[-1])
            narrower = wider if chosen.all() else FenceIndex(wider.rows().only(chosen))
            self._indexes[patterns] = narrower
        return self._indexes[patterns]


@dataclass
class _Schedule:
    """What a Geofences shares with its selections and variants, so that a replacement reaches them all."""

    columns: Columns
    editions: tuple[_FenceEdition, ...]  # never changed in place: a live run may be reading it
    source: str | None = None
    """Python that makes these fences from others, if they were."""
    sync: SyncRule | None = None
    """For fences from a feed. A service then holds them, and the one edition here is empty."""
    pattern: str | None = None
    """That of the selection that they were made from, if they were."""


class Geofences:
    """Named geometries that spatial conditions and GeoTaggers test events against.

    Fences may overlap, have holes, be lines or points, and differ in CRS from the events. Rows that share a category
    and a name are one fence. An invalid polygon is repaired, and a row with no geometry left out, with a warning.

    Parameters
    ----------
    frame : GeoDataFrame, dict, shape or Geofences
        The fences. A dict is GeoJSON, and a shapely shape is in WGS 84. Other Geofences can be given to use them
        with different settings.
    name_field : str, optional
        The column of names. By default it is the one called `name`, else the one like `zone_name`, else
        the one text column. With none of those, the fences are numbered from 1.
    category : str, optional
        The category of every fence that has none in `category_field`. By default `"Geofences"`.
    category_field : str, optional
        The column of categories. By default the one called `category`, unless `category` is given.
    start_field, end_field : str, optional
        Columns of datetimes or ISO 8601 text. A fence matches from its start
        until just before its end, and a blank leaves that side open.
    first_event_triggers_enter : bool, default True
        Whether a track's first event enters the fences that it is in (First Event Triggers Enter).
    first_event_triggers_exit : bool, default False
        Whether it exits all those that it is not in (First Event Triggers Exit).
    max_tracks : int, optional
        How many tracks enter and exit remember. The one seen longest ago goes. docs/fidelity.md has the server's limit.

    Examples
    --------
    >>> import geoevent_nb as ge, geopandas, shapely
    >>> frame = geopandas.GeoDataFrame({"name": ["Depot"]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    >>> yards = ge.Geofences(frame, category="Yards")
    >>> on_the_edge = {"geometry": shapely.Point(1, 0.5)}
    >>> ge.GeoTagger(yards, include_category=True).process(on_the_edge)[0]["geotags"]
    'Yards/Depot'
    """

    def __init__(
        self,
        frame: "gpd.GeoDataFrame | Geofences",
        *,
        name_field: str | None = None,
        category: str | None = None,
        category_field: str | None = None,
        start_field: str | None = None,
        end_field: str | None = None,
        first_event_triggers_enter: bool = True,
        first_event_triggers_exit: bool = False,
        max_tracks: int | None = None,
    ) -> None:
        self.settings = Settings(first_event_triggers_enter, first_event_triggers_exit, max_tracks)
        category = None if category is None else text(category, "category")
        columns = Columns(name_field, category, category_field, start_field, end_field)
        if isinstance(frame, Geofences) and columns == Columns():
            self.schedule: _Schedule = frame.schedule
            self.patterns: tuple[str, ...] = frame.patterns
            return
        rows = checked_rows(fence_rows(frame.frame if isinstance(frame, Geofences) else frame, columns))
        self._begin(columns, _FenceEdition(NEVER, rows))

    @classmethod
    def lazily_checked(cls, frame: gpd.GeoDataFrame) -> Self:
        """Fences with the default options. Those of a large frame are checked only as events come near them."""
        rows = fence_rows(frame, Columns())
        waits = check_can_wait(rows)
        made: Self = cls.__new__(cls)
        made.settings = Settings()
        made._begin(
            Columns(), _FenceEdition(NEVER, rows if waits else checked_rows(rows), is_checked=not waits)
        )
        return made

    @classmethod
    def synced(
        cls,
        source: FenceSource,
        *,
        name_field: str | None = None,
        category: str | None = None,
        category_field: str | None = None,
        expire: Duration | None = None,
        every: Duration | None = None,
        first_event_triggers_enter: bool = True,
        first_event_triggers_exit: bool = False,
        max_tracks: int | None = None,
    ) -> Self:
        """Fences that a feed makes and moves, as a synchronisation rule does on the server.

        Each event that `source` sends adds or replaces the fence of its category and name. That takes effect once its
        input event has passed through the whole service. An event with no name or no geometry changes nothing.
        The fences are the state of a node called `SyncedFences`, so `Run.cache("SyncedFences")` lists them.

        Parameters
        ----------
        source : Processor or Chain
            It becomes part of any service that uses the fences, and takes its events from the service's input.
        name_field : str, optional
            The field or tag that names each fence. By default, the track id.
        category : str, optional
            The category of every fence that has none in `category_field`. By default `"Geofences"`.
        category_field : str, optional
            The field or tag that holds each fence's category.
        expire : float, str or timedelta, optional
            How long a fence lasts after its last event. By default, for ever.
        every : float, str or timedelta, optional
            Changes take effect only at multiples of this since 1970, as with a rule that reads a feature service.
            By default they do at once, as with a stream service.
        first_event_triggers_enter, first_event_triggers_exit, max_tracks
            As for any `Geofences`. Enter and exit hold a track's last location against the fences as they are now,
            so a fence that moves over a parked track is no enter.

        Returns
        -------
        Geofences
            For conditions and processors. They have no `frame`, and `visits` and a cluster refuse them.

        Examples
        --------
        >>> import geoevent_nb as ge
        >>> ships = ge.datasets.harbor()
        >>> feeds = {"Ferries": ships[ships["VesselType"] == 60], "Tugs": ships[ships["VesselType"] == 31]}
        >>> near_a_tug = ge.Geofences.synced(ge.Input("Tugs") | ge.BufferCreator(300), expire="5min")
        >>> len(ge.replay(ge.Input("Ferries") | ge.Filter(ge.spatial("inside", near_a_tug)), feeds).output)
        141
        """
        rule = SyncRule(source, SyncOptions.of(name_field, category, category_field, expire, every))
        nothing = fence_rows(gpd.GeoDataFrame({"name": []}, geometry=[], crs=4326), Columns("name"))
        made: Self = cls.__new__(cls)
        made.settings = Settings(first_event_triggers_enter, first_event_triggers_exit, max_tracks)
        made.schedule, made.patterns = _Schedule(Columns(), (_FenceEdition(NEVER, nothing),), sync=rule), ()
        return made

    @property
    def sync(self) -> SyncRule | None:
        """The rule that makes these fences from a feed, or None if they were given."""
        return self.schedule.sync

    def refuse_if_synced(self, what: str, instead: str = _IN_A_RUN) -> None:
        if self.sync is not None:
            raise InputError(
                f"{what}: these fences come from a feed, and exist only in a running service. {instead}"
            )

    def _begin(self, columns: Columns, first: _FenceEdition) -> None:
        if not len(first.index(())):
            raise InputError("Geofences: there are no fences. Give at least one row with a geometry.")
        self.schedule, self.patterns = _Schedule(columns, (first,)), ()

    @property
    def frame(self) -> gpd.GeoDataFrame:
        """A copy of the fences, before any scheduled replacement: `category`, `name`, `geometry` and the rest."""
        self.refuse_if_synced("frame")
        return self.index_at(NEVER).table.copy()

    @property
    def first_event_triggers_enter(self) -> bool:
        """Whether a track's first event enters the fences that it is in."""
        return self.settings.first_event_triggers_enter

    @property
    def first_event_triggers_exit(self) -> bool:
        """Whether a track's first event exits all the fences that it is not in."""
        return self.settings.first_event_triggers_exit

    @property
    def max_tracks(self) -> int | None:
        """How many tracks enter and exit remember, or None for all."""
        return self.settings.max_tracks

    def at(self, time: Any) -> gpd.GeoDataFrame:
        """The fences in force at a moment, after replacements and time extents.

        Parameters
        ----------
        time : datetime or str
            A moment of the data's clock. With no zone it is UTC.

        Returns
        -------
        GeoDataFrame
            A copy, with the columns of `frame`.
        """
        self.refuse_if_synced("at")
        clock = moment(time, "time")
        index = self.index_at(clock)
        return index.table[index.in_force(slice(None), clock)] if index.timed else index.table.copy()

    def select(self, pattern: str) -> "Geofences":
        """The fences that match a pattern, as in GeoEvent Manager.

        Parameters
        ----------
        pattern : str
            `category/name`, each a regular expression that must match the whole, such as `Yards/.*`. With no slash,
            it is for the name alone. One that selects nothing is an error. So is one that is exactly the name of a
            fence and misses it, such as `Yard (N)`, whose brackets need backslashes.

        Returns
        -------
        Geofences
            They have the same settings, and follow any `replace` of these.

        Examples
        --------
        >>> import geoevent_nb as ge
        >>> ge.datasets.counties().select("Counties/K.*").frame["name"].tolist()
        ['Kings']
        """
        if problem := missed_namesake(self.indexes(), text(pattern, "The pattern")):
            raise InputError(problem)
        return self.as_server_selects(pattern)

    def as_server_selects(self, pattern: str) -> "Geofences":
        """`select` for an export's pattern, which keeps its meaning even where that is a mistake."""
        selection = self.with_settings()
        selection.patterns = (*self.patterns, pattern)
        if self.sync is not None:
            is_selected(
                (pattern,), "", ""
            )  # Its names are yet to come, so only the pattern itself is checked.
        elif not any(len(index) for index in selection.indexes()):
            raise InputError(
                f"The pattern {pattern!r} selects no geofence. It is 'category/name', each a regular "
                f"expression, such as '.*/.*'. The fences are {listed(self.index_at(NEVER).full_names, 8)}."
            )
        return selection

    def buffer(self, distance: float | str) -> "Geofences":
        """New fences that reach `distance` beyond these, so that roads, gates and sites have an inside.

        The distance is true on the ground, whatever the CRS. The new fences keep the names, columns, settings and
        scheduled replacements of these. A later `replace` of one set does not reach the other.

        Parameters
        ----------
        distance : float or str
            A number of meters, text with a unit such as `"25m"` or `"0.5 nmi"`, or the name of a column of either.
            A column's numbers are meters unless its header names a unit, as `radius_km` does, and a blank leaves
            that fence as it is. A negative distance shrinks a polygon.

        Returns
        -------
        Geofences

        Examples
        --------
        >>> import geoevent_nb as ge, geopandas, shapely
        >>> gate = geopandas.GeoDataFrame({"name": ["Gate"]}, geometry=[shapely.Point(0, 0)], crs=4326)
        >>> circle = ge.Geofences(gate).buffer("111m").frame.geometry[0]
        >>> circle.covers(shapely.Point(0, 0.001)), circle.covers(shapely.Point(0.001, 0))  # 110.6 m, 111.3 m
        (True, False)
        """
        self.refuse_if_synced("buffer", "End their source with a BufferCreator.")
        editions = tuple(
            _FenceEdition(edition.start, buffered_rows(edition.rows(self.patterns), distance))
            for edition in self.schedule.editions
        )
        written = distance if isinstance(distance, str) else float(distance)
        source = f"{Geofences(self).source()}.buffer({written!r})"
        twin = copy.copy(self)
        pattern = self.pattern() if self.patterns else self.schedule.pattern
        twin.schedule, twin.patterns = _Schedule(self.schedule.columns, editions, source, pattern=pattern), ()
        return twin

    def replace(self, fences: "gpd.GeoDataFrame | Geofences", *, at: Any = None) -> None:
        """Swap in other fences for every node that uses these, as GeoEvent's synchronisation does.

        Nodes keep their previous locations, and compare them with the new fences. A Run or a Stepper keeps the fences
        and the schedule that it began with.

        Parameters
        ----------
        fences : GeoDataFrame or Geofences
            The new fences. A frame is read with the options that these were made with.
        at : datetime or str, optional
            The moment of the data's clock from which they apply, in every replay alike. Without it they apply at
            once, to a running service too, and cancel any schedule.

        Examples
        --------
        >>> import geoevent_nb as ge
        >>> counties = ge.datasets.counties()
        >>> counties.replace(counties.select("Kings"), at="2020-06-30 12:00")
        >>> len(counties.at("2020-06-30 11:59")), len(counties.at("2020-06-30 12:00"))
        (15, 1)
        """
        for each in (self, fences) if isinstance(fences, Geofences) else (self,):
            each.refuse_if_synced("replace", "Only the events of their source change them.")
        if self.patterns:
            raise InputError(
                "A selection cannot be replaced. Call replace on the fences it was selected from."
            )
        start, schedule = NEVER if at is None else moment(at, "at"), self.schedule
        if isinstance(fences, Geofences):
            rows = fences.schedule.editions[0].rows(fences.patterns)
        else:
            rows = checked_rows(fence_rows(fences, schedule.columns))
        kept = [] if at is None else [edition for edition in schedule.editions if edition.start != start]
        schedule.editions = tuple(sorted([*kept, _FenceEdition(start, rows)], key=_start))
        schedule.pattern = None

    def with_settings(self, **settings: Any) -> "Geofences":
        """The same fences and index under other first-event or `max_tracks` settings."""
        return Geofences(self, **asdict(replace(self.settings, **settings)))

    def pinned(self) -> "Geofences":
        """The same fences, schedule and index, which no later `replace` reaches."""
        if self.sync is not None:
            return self
        twin = copy.copy(self)
        twin.schedule = copy.copy(self.schedule)
        return twin

    def gone(self, start: int, stop: int) -> "Geofences":
        """`pinned`, with no fence from `start` until `stop`. The node that holds synced fences hides them itself."""
        if self.sync is not None:
            return self
        twin, editions = self.pinned(), self.schedule.editions
        back = copy.copy(editions[bisect_right(editions, stop, key=_start) - 1])
        back.start, rows = stop, self.whole_index().rows()
        none = _FenceEdition(start, rows.only(np.zeros(len(rows.attributes), bool)))
        kept = (edition for edition in editions if not start <= edition.start <= stop)
        twin.schedule.editions = tuple(sorted([*kept, none, back], key=_start))
        return twin

    def indexes(self) -> list[FenceIndex]:
        return [edition.index(self.patterns) for edition in self.schedule.editions]

    def index_at(self, clock: int) -> FenceIndex:
        editions = self.schedule.editions
        in_force = bisect_right(editions, clock, key=_start) - 1 if len(editions) > 1 else 0
        return editions[in_force].index(self.patterns)

    def spans(self, clock: np.ndarray) -> Iterator[tuple[slice, FenceIndex]]:
        """Cut rows in clock order wherever the fences are replaced."""
        editions = self.schedule.editions
        cuts = [*np.searchsorted(clock, [edition.start for edition in editions]).tolist(), len(clock)]
        for edition, first, last in zip(editions, cuts, cuts[1:], strict=False):
            if first < last:
                yield slice(first, last), edition.index(self.patterns)

    def uses_clock(self) -> bool:
        return len(self.schedule.editions) > 1 or self.index_at(NEVER).timed

    def pattern(self) -> str:
        """The fences as GeoEvent Manager would select them."""
        if self.patterns:
            return " within ".join(each if "/" in each else f".*/{each}" for each in reversed(self.patterns))
        if self.schedule.pattern is not None:
            return self.schedule.pattern
        categories = list(dict.fromkeys(self.index_at(NEVER).categories))
        if self.sync is not None and self.sync.options.category_field is None:
            categories = [self.sync.options.category or DEFAULT_CATEGORY]
        if not 0 < len(categories) <= 3:
            return ".*/.*"
        return "|".join(regex.escape(category, literal_spaces=True) for category in categories) + "/.*"

    def whole_index(self) -> FenceIndex:
        """The fences that these are selected from, before any replacement."""
        return self.schedule.editions[0].index(())

    def replacement_times(self) -> list[int]:
        """The moments at which scheduled replacements take effect."""
        return [edition.start for edition in self.schedule.editions if edition.start != NEVER]

    @property
    def derivation(self) -> str | None:
        """The Python that made these fences from others, such as a call of `buffer`, if any."""
        return self.schedule.source

    def source(self) -> str:
        """The Python that gives these fences in the user's notebook."""
        given: Geofences
        code, given = self._whole_source()
        for pattern in self.patterns[len(given.patterns) :]:
            code += f".select({pastable(given.indexes(), pattern)!r})"
        if self.settings == given.settings:
            return code
        usual = asdict(Settings())
        changed = [f"{key}={value!r}" for key, value in asdict(self.settings).items() if value != usual[key]]
        return f"ge.Geofences({', '.join([code, *changed])})"

    def _whole_source(self) -> "tuple[str, Geofences]":
        """Python for fences that these are, or are selected from, and the fences that it gives."""
        schedule = self.schedule
        whole = copy.copy(self)
        whole.patterns, whole.settings = (), Settings()

        def holds_them(other: Any) -> bool:
            return (
                isinstance(other, Geofences)
                and other.schedule.editions is schedule.editions
                and other.patterns == self.patterns[: len(other.patterns)]
            )

        if self.sync is not None and (written := self.sync.in_service()):
            return written, whole
        variables = notebook_variables()
        if holders := [(name, value) for name, value in (variables or {}).items() if holds_them(value)]:
            return max(holders, key=lambda pair: (pair[1].settings == self.settings, len(pair[1].patterns)))
        if self.sync is not None:
            return self.sync.options.call(repr(self.sync.source)), whole
        if schedule.source is not None:
            return schedule.source, whole
        if variables is None:
            return _usual_name(whole.whole_index()), whole
        columns = {option: value for option, value in asdict(schedule.columns).items() if value is not None}
        if frame := variable_that(lambda other: self._is_made_from(other, columns)):
            options = "".join(f", {option}={value!r}" for option, value in columns.items())
            return f"ge.Geofences({frame}{options})", whole
        return reference_to(
            whole, "fences", is_same=lambda other: holds_them(other) and not other.patterns
        ), whole

    def _is_made_from(self, frame: Any, columns: dict[str, Any]) -> bool:
        (first, *later) = self.schedule.editions
        if later or not isinstance(frame, gpd.GeoDataFrame) or len(frame) != len(first.rows(()).attributes):
            return False
        try:
            with quietly():
                theirs = Geofences(frame, **columns).frame
        except InputError:
            return False
        ours = self.whole_index().table
        return bool(theirs.crs == ours.crs and theirs.equals(ours))

    def __len__(self) -> int:
        return len(self.index_at(NEVER))

    def __deepcopy__(self, memo: object) -> "Geofences":
        return self

    def __repr__(self) -> str:
        if self.sync is not None:
            return f"<Geofences {self.pattern()}, synced from {self.sync.source!r}>"
        return f"<Geofences {self.pattern()}: {listed(self.index_at(NEVER).names, 5)}>"

    def _repr_html_(self) -> str | None:
        if self.sync is not None:
            return None
        from ..views.results.tables import fences_html

        return fences_html(self.index_at(NEVER).table)


def as_geofences(fences: Geofences | gpd.GeoDataFrame) -> Geofences:
    """What a processor does with its `fences` argument."""
    if isinstance(fences, Geofences):
        return fences
    return Geofences.lazily_checked(fences)


def _start(edition: _FenceEdition) -> int:
    return edition.start


def _usual_name(index: FenceIndex) -> str:
    """Where there is no notebook to look in: the category's name, if there is just one."""
    categories = set(index.categories)
    word = re.sub(r"\W+", "_", categories.pop()).strip("_").lower() if len(categories) == 1 else ""
    return word if word.isidentifier() and not keyword.iskeyword(word) else "geofences"
