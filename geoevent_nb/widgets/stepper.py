"""Stepper: a replay that goes forwards and backwards, on a map."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
import traitlets

from ..analysis.bookmark import Bookmark, bookmark_of
from ..analysis.compare import differences
from ..analysis.finding import Finding
from ..analysis.fixes import reconfigured
from ..model.clock import Duration, duration
from ..model.errors import InputError, did_you_mean, listed
from ..runners.run import Run
from ..service.chain import graph_of
from ..service.service import rebuilt
from ..views.page import MOST_EVENTS, check_size, embedded, write_page
from ..views.stepper.replay import SteppedReplay
from ..views.stepper.steps import StepHistory
from ..views.stepper.tabs import parsed_setting
from .basemap import as_basemap
from .findings import Linter
from .frame import Frame
from .screen import Screen

_FIXED = "With the fix"


class Stepper(Frame):
    """Step through a replay on a map, with the cause of each outcome and every cache in view.

    Parameters
    ----------
    service : processor, chain, Service, dict of them, Finding, or the result of `lint` or `compare`
        A dict shows up to four services side by side, under its keys. A finding or a comparison brings its own
        feeds, and opens on its first event.
    *feeds : DataFrame, Polls, dict of them, or Recording
        What `replay` takes.
    position : int, optional
        How many events are played at first. Events are numbered from 0, so ``position=174`` shows event 173.
    node : str, optional
        The node whose cache, settings and overview the tabs show. By default, the last that remembers anything.
    basemap : str, None, tile provider, GeoDataFrame or path, default "default"
        OpenStreetMap, unless ``GEOEVENT_NB_BASEMAP`` names another. None asks no outside host, and neither does a
        frame or a vector file. It also takes a name such as ``"Esri.WorldImagery"``, or a URL with ``{z}``, ``{x}``
        and ``{y}``.

    Attributes
    ----------
    position : int
        The number of events played. It can be set and observed.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> ships, counties = ge.datasets.harbor(), ge.datasets.counties()
    >>> wrong = ge.Filter(ge.spatial("exit", counties)) | ge.GeoTagger(counties, "exit")
    >>> stepper = ge.Stepper(wrong, ships, basemap=None)
    >>> stepper.jump("null tag"), stepper
    (True, <Stepper at 174 of 7,715 events>)
    >>> stepper.step(-1000)  # It stops at either end.
    >>> stepper.position
    0
    """

    position = traitlets.Any(0, help="The number of events played. The event on show is the one before it.")

    def __init__(
        self,
        service: Any,
        *feeds: Any,
        position: int | None = None,
        node: str | None = None,
        basemap: Any = "default",
    ) -> None:
        ground, bookmark = as_basemap(basemap), _bookmark(service, feeds)
        self._is_single = not isinstance(bookmark.service, Mapping)
        services = {"": bookmark.service} if self._is_single else bookmark.service
        self._moments = moments = SteppedReplay(services, bookmark.feeds)
        self._titles = list(services)
        usual = int(bookmark.positions[0]) + 1 if len(bookmark.positions) else 0
        start = self._checked(usual if position is None else position)
        if (node := bookmark.node if node is None else node) is not None:
            moments.choose(node)
        self._steps, self._linter = StepHistory(moments.timeline), Linter(bookmark.feeds)
        self._fix: str | None = None  # The finding whose fix is the last side.
        if len(bookmark.positions):
            moments.bookmarks["example"] = np.asarray(bookmark.positions, np.int64)
        if not feeds and isinstance(service, Finding | list):
            self._linter.accept(moments.sides[0], service if isinstance(service, list) else [service])

        super().__init__()
        self.position = start
        self._screen = Screen(self, moments, ground, self._act)
        self._changed()
        self.observe(lambda _: self._screen.moved(self.position), "position")

    def __len__(self) -> int:
        return len(self._moments)

    def __bool__(self) -> bool:
        return True

    @property
    def run(self) -> Any:
        """The `Run` so far, or a dict of them if the Stepper has a dict of services."""
        return self._by_title([Run(side.playback, self.position) for side in self._moments.sides])

    @property
    def service(self) -> Any:
        """The service, or the dict of them, as the Settings tab now has it. Your own is never changed."""
        return self._by_title([side.playback.service for side in self._moments.sides])

    def seek(self, position: int) -> None:
        """Go to a position.

        Parameters
        ----------
        position : int
            The number of events played, from 0 to the feed's length. To show event 173, give 174.
        """
        self.position = position

    def step(self, n: int = 1, *, by: Duration | Literal["poll"] | None = None) -> None:
        """Play some events, some time or some polls. It stops at either end.

        Parameters
        ----------
        n : int, default 1
            How many steps. A negative number goes back, and undoes the same step forward.
        by : float, str, timedelta or "poll", optional
            The length of a step: seconds, text with a unit such as ``"1min"``, or ``"poll"`` for the end of the next
            poll. By default it is one event, of the followed track if there is one.
        """
        if isinstance(n, bool) or not isinstance(n, Integral):
            raise InputError(f"step takes a whole number, not {n!r}. To step by time, write step(by='1min').")
        self.position = self._steps.take(self.position, int(n), self._stride(by), self._screen.followed)

    def jump(self, to: str, node: str | None = None, *, back: bool = False) -> bool:
        """Go to the next event of some kind, of the followed track if there is one.

        Parameters
        ----------
        to : str
            ``"output"``, ``"drop"``, ``"null tag"`` (one that reaches an output), ``"eviction"``, ``"difference"``
            (between services side by side), ``"orphan row"``, or another count of `Run.summary`, such as
            ``"stale value"``.
        node : str, optional
            Only at this node, or this output.
        back : bool, default False
            Go to the previous one instead.

        Returns
        -------
        bool
            Whether there was one. If not, the Stepper stays where it is.
        """
        kinds, graphs = self._moments.kinds, [side.playback.graph for side in self._moments.sides]
        if to not in kinds:
            raise InputError(
                f"There is no {to!r} to jump to.{did_you_mean(to, kinds)} Use one of {listed(kinds)}."
            )
        if node is not None and not any(node in graph.nodes or node in graph.outputs for graph in graphs):
            graphs[0].node(node)
        if to == "output" and node is not None and not any(node in graph.outputs for graph in graphs):
            to = "event sent"
        positions = self._moments.positions(to, node)
        if self._screen.followed is not None:
            positions = np.intersect1d(positions, self._screen.followed)
        at = int(positions.searchsorted(self.position - back)) - back
        if is_found := 0 <= at < len(positions):
            self._screen.frame_afresh()
            self.position = int(positions[at]) + 1
        return is_found

    def follow(self, track: Any) -> None:
        """Keep the map and the strip on one track. StepHistory by event, and jumps, then go by its events alone.

        Parameters
        ----------
        track : str, number or None
            Its id, or its name in a field such as ``VesselName``. None follows none.
        """
        self._screen.follow(None if track is None else self._moments.track(track))

    def save(self, path: str | os.PathLike[str], *, tracks: Sequence[Any] | None = None) -> None:
        """Write one HTML file that opens at this position, and needs no Python and no network.

        The page holds every field of the events in it, and says so. It holds no token and no basemap.

        Parameters
        ----------
        path : str or path
            The file, such as ``"exits.html"``. One that exists is replaced.
        tracks : list, optional
            Ids or names. The page then holds only these tracks, up to 100 events each side of this position.
            Without it the feed may have 50,000 events, or 25,000 for two services.
        """
        if isinstance(tracks, str | Integral):
            tracks = [tracks]
        chosen = None if tracks is None else [self._moments.track(each) for each in tracks]
        if chosen == []:
            raise InputError("tracks is empty. Name at least one, or leave it out to save them all.")
        if chosen is None:
            check_size(len(self), len(self._titles))
        if self._linter.check(self._moments.sides):
            self._changed()
        moments, fix = copy.copy(self._moments), self._fix
        if len(moments.sides) == 1 and (chosen or 2 * len(self) <= MOST_EVENTS):
            finding = moments.sides[0].at(self.position, None, "why")["finding"]
            fixes = self._linter.fixes(moments.sides[0])
            if fix := finding["id"] if finding and finding["id"] in fixes else next(iter(fixes), None):
                moments.sides = [*moments.sides, moments.side_for(_FIXED, fixes[fix])]
        elif fix and not chosen and 2 * len(self) > MOST_EVENTS:
            moments.sides, fix = moments.sides[:1], None
        followed = self._screen.track if chosen is None or self._screen.track in chosen else None
        stepper = embedded(
            moments, self.position, tracks=chosen, followed=followed, fix=fix, shows_fix=self._fix is not None
        )
        write_page(path, Path(path).stem, [stepper])

    def __repr__(self) -> str:
        return f"<Stepper at {self.position:,} of {len(self):,} events>"

    def _still(self) -> bytes:
        return self._screen.still()

    @traitlets.validate("position")
    def _validated(self, proposal: Any) -> int:
        return self._checked(proposal["value"])

    def _checked(self, position: Any) -> int:
        if (
            isinstance(position, bool)
            or not isinstance(position, Integral)
            or not 0 <= int(position) <= len(self)
        ):
            raise InputError(
                f"position is the number of events played, from 0 to {len(self):,}, not {position!r}."
            )
        return int(position)

    def _stride(self, by: Any) -> int | Literal["poll"] | None:
        if not (isinstance(by, str) and by == "poll"):
            return None if by is None else duration(by, "by")
        if not self._moments.keys.are_polled:
            raise InputError("This feed has no polls to step by. Open them with read_polls, or step by time.")
        return "poll"

    def _by_title(self, values: list[Any]) -> Any:
        return values[0] if self._is_single else dict(zip(self._titles, values, strict=False))

    def _changed(self) -> None:
        """The services, or their findings, are new."""
        moments = self._moments
        first, *others = (side.playback for side in moments.sides)
        moments.bookmarks.pop("difference", None)
        if others:
            found = [differences(first, other, strict=False)["position"].to_numpy() for other in others]
            moments.bookmarks["difference"] = np.concatenate(found)
        self._found()

    def _found(self) -> None:
        sides = self._moments.sides
        fixes = list(self._linter.fixes(sides[0])) if len(self._titles) == 1 else []
        self._screen.configure(self.position, fixes, self._fix, self._linter.problem)

    def _act(self, action: str, value: Any) -> None:
        """Answer the renderer, with one moment for each action."""
        actions = {
            "fix": self._show_fix,
            "follow": self.follow,
            "jump": self._jump_as_asked,
            "node": self._choose,
            "play": lambda by: self._play(by or None),
            "seek": self.seek,
            "step": lambda asked: self.step(asked["n"], by=asked["by"] or None),
            "turn": lambda asked: self._change_setting(**asked),
        }
        if action == "painted":
            return self._work_ahead()
        with self._screen.answering():
            if action in actions:
                actions[action](value)
            else:
                self._screen.act(action, value)

    def _work_ahead(self) -> None:
        """While the user looks: lint, and the moment that the same step again would lead to."""
        self._linter.start(list(self._moments.sides), self._found)
        self._screen.prepare(self._steps.again(self.position, self._screen.followed))

    def _play(self, by: str | None) -> None:
        if self._screen.followed is None and self._screen.is_close_up:  # It would leap from track to track.
            self._screen.act("look", "feed")
        self.step(by=by)

    def _jump_as_asked(self, asked: Mapping[str, Any]) -> None:
        kind, _, node = asked["target"].partition("\n")
        if not self.jump(kind, node or None, back=asked["back"]):
            raise InputError(f"There is no {'earlier' if asked['back'] else 'later'} one.")

    def _choose(self, node: str) -> None:
        self._moments.choose(node)
        self._screen.act("tab", "settings" if self._screen.tab == "settings" else "cache")

    def _change_setting(self, side: int, name: str, value: str) -> None:
        old = self._moments.sides[side]
        service = old.playback.service
        changed = rebuilt(reconfigured(graph_of(service), old.node, **{name: parsed_setting(value)}), service)
        new = self._moments.side_for(old.title, changed)
        new.node, self._moments.sides[side] = old.node, new
        if side == 0 and self._fix is not None:  # It was the fix for another service.
            self._show_fix(None)
        else:
            self._changed()

    def _show_fix(self, finding: str | None) -> None:
        own = self._moments.sides[0]
        beside = [] if finding is None else [self._moments.side_for(_FIXED, self._linter.fixes(own)[finding])]
        self._moments.sides, self._fix = [own, *beside], finding
        self._changed()


def _bookmark(service: Any, feeds: tuple[Any, ...]) -> Bookmark:
    if (bookmark := bookmark_of(service)) is None:
        return Bookmark(service, feeds, [], None)
    if bookmark.service is None:
        raise InputError("There is no finding to show. Give the service and its feeds instead.")
    if not bookmark.feeds and not feeds:
        raise InputError(
            "This finding came from the service alone. Give a feed too, as in Stepper(finding, feed)."
        )
    return (
        bookmark._replace(feeds=feeds, positions=[] if bookmark.feeds else bookmark.positions)
        if feeds
        else bookmark
    )
