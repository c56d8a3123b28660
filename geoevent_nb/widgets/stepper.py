"""Stepper: a replay that goes forwards and backwards, on a map."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import traitlets

from ..analysis.bookmark import Bookmark, bookmark_of
from ..analysis.compare import Comparison
from ..analysis.finding import Finding
from ..analysis.rules import RULES
from ..analysis.settings import with_node_settings
from ..analysis.stress.finding import MISHAP_HARM
from ..model.clock import Duration, duration, moment
from ..model.errors import InputError, did_you_mean, listed
from ..runners.mishaps.kinds import Mishap, as_mishaps
from ..runners.stepping.occasions import Occasion
from ..service.chain import graph_of
from ..service.service import rebuilt
from ..views.markup import Markup
from ..views.page import checked_path, write_page
from ..views.stepper.happenings import OUTPUT, SENT, USUAL_KINDS
from ..views.stepper.moments import FIRST, Moment
from ..views.stepper.navigator import Navigator, Stride
from ..views.stepper.replay import SteppedReplay
from ..views.stepper.saved import FIXED_TITLE, MOST_EVENTS, check_size, embedded
from ..views.stepper.service_view import ServiceView
from ..views.stepper.tabs import parsed_setting
from ..views.stepper.targets import Target
from .basemap import as_basemap
from .frame import Frame
from .linter import Linter
from .screen import Screen

# Seconds, for the findings. The widget is on the screen by then, and findings that come later replace the still.
_STILL_WAITS = 3


class Stepper(Frame):
    """Step through a replay on a map, with the cause of each outcome and every cache in view.

    It stands at one moment: an input event, something that a timer did, or the end of a poll.

    Parameters
    ----------
    service : processor, chain, Service, dict of them, Finding, the result of `lint` or `compare`, or a row of `stress`
        A dict shows up to four services side by side, under its keys. A finding or a comparison brings its own
        feeds, and opens on its first event.
    *feeds : DataFrame, Polls, dict of them, or Recording
        What `replay` takes.
    mishap : Mishap or list of them, optional
        The ordinary day is then shown beside that one, and opens on the first harm. With a dict, it befalls each
        service but the first. Events keep their numbers, but an event that moves has a `position` on each day.
    position : int, optional
        Where in the feed to open: just before the event at this position. So ``position=174`` shows event 173.
    node : str, optional
        The node whose cache, settings and overview the tabs show. By default, the last that remembers anything.
    basemap : str, None, tile provider, GeoDataFrame or path, default "default"
        Esri's light grey map, unless ``GEOEVENT_NB_BASEMAP`` names another. None asks no outside host, and neither
        does a frame or a vector file. It also takes a name such as ``"Esri.WorldImagery"``, or a URL with ``{z}``,
        ``{x}`` and ``{y}``.

    Attributes
    ----------
    position : int
        That of the next event to play. It can be set and observed. A timer or a poll's end leaves it as it is.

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

    position = traitlets.Any(
        0, help="That of the next event to play. The event on show is the one before it."
    )

    def __init__(
        self,
        service: Any,
        *feeds: Any,
        mishap: Any = None,
        position: int | None = None,
        node: str | None = None,
        basemap: Any = "default",
    ) -> None:
        ground, bookmark = as_basemap(basemap), _bookmark(service, feeds, as_mishaps(mishap))
        self._is_single = not isinstance(bookmark.service, Mapping)
        services = {"": bookmark.service} if self._is_single else bookmark.service
        self._replay = replay = SteppedReplay(services, bookmark.feeds, mishaps=bookmark.mishaps)
        self._navigator, self._titles = Navigator(replay), list(services)
        self._fix: str | None = None  # The finding whose fix is the last side.
        self._navigator.seek(int(bookmark.positions[0]) + 1 if len(bookmark.positions) else 0)
        if bookmark.mishaps and not (isinstance(service, Comparison) and not feeds and mishap is None):
            self._leading: Target | None = self._open_on_harm()
        else:
            self._leading = self._open_on(service) if not feeds else None
        self._open_at(bookmark)
        if position is not None:
            self._navigator.seek(self._checked(position))
        if (node := bookmark.node if node is None else node) is not None:
            self._choose(node)

        super().__init__()
        self.position = self._navigator.moment.occasion.position
        self._screen = Screen(self, replay, self._navigator, ground, self._act)
        self._linter = Linter(self._screen.lock, self._found)
        self._pictured: Moment | None = None  # The moment of the still, while that lacks the findings.
        self._configure()
        self.observe(self._position_set, "position")

    def __len__(self) -> int:
        return len(self._replay)

    def __bool__(self) -> bool:
        return True

    @property
    def run(self) -> Any:
        """The `Run` so far, or a dict of them if the Stepper has a dict of services."""
        occasion = self._navigator.moment.occasion
        with self._screen.lock:
            return self._by_title([side.run(occasion) for side in self._replay.sides])

    @property
    def service(self) -> Any:
        """The service, or the dict of them, as the Settings tab now has it. Your own is never changed."""
        return self._by_title([side.playback.service for side in self._replay.sides])

    def seek(self, position: int | str | dt.datetime) -> None:
        """Go to a position, or to a time.

        Parameters
        ----------
        position : int, str or datetime
            That of the next event to play, from 0 to the feed's length. To show event 173, give 174. A time, such as
            ``"2020-06-30 00:30"``, goes to the last moment at or before it. It is in UTC unless it has a zone.
        """
        with self._moving() as navigator:
            if isinstance(position, str | dt.date | np.datetime64):
                navigator.seek_time(moment(position, "seek's time"))
            else:
                navigator.seek(self._checked(position))

    def step(self, n: int = 1, *, by: Duration | Literal["event", "poll"] | None = None) -> None:
        """Play some moments, some events, some time or some polls. It stops at either end.

        Parameters
        ----------
        n : int, default 1
            How many steps. A negative number goes back, and undoes the same step forward.
        by : float, str, timedelta, "event" or "poll", optional
            The length of a step: seconds, text with a unit such as ``"1min"``, ``"event"`` for the next input event,
            or ``"poll"`` for the end of the next poll. By default it is one moment: the next event, or what a timer
            or a poll does before it. Moments and events are the followed track's, if there is one.
        """
        if isinstance(n, bool) or not isinstance(n, Integral):
            raise InputError(f"step takes a whole number, not {n!r}. To step by time, write step(by='1min').")
        with self._moving() as navigator:
            navigator.step(int(n), self._stride(by))

    def jump(self, to: str, node: str | None = None, *, back: bool = False) -> bool:
        """Go to the next moment of some kind, of the followed track if there is one.

        Parameters
        ----------
        to : str
            ``"output"``, ``"drop"``, ``"null tag"`` (one that reaches an output), ``"eviction"``, ``"mishap"``,
            ``"difference"`` (between services side by side), an incident's ``"started"``, ``"ongoing"`` or
            ``"ended"``, or another count of `Run.summary`, such as ``"stale value"``. ``"fault"``, or a code of
            `lint` such as ``"orphan row"``, waits for the findings.
        node : str, optional
            Only at this node, or this output.
        back : bool, default False
            Go to the previous one instead.

        Returns
        -------
        bool
            Whether there was one. If not, the Stepper stays where it is.
        """
        sides = self._replay.sides
        counted = [
            *USUAL_KINDS,
            "difference",
            "mishap",
            *self._replay.bookmarks,
            "started",
            "ongoing",
            "ended",
        ]
        counted += [kind.name for side in sides for kind in side.happenings.occasions]
        judged = ["fault", *(code.replace("-", " ") for code in (*RULES, MISHAP_HARM))]
        if to not in counted and str(to).replace("-", " ") not in judged:
            kinds = list(dict.fromkeys([*counted, *judged]))
            raise InputError(
                f"There is no {to!r} to jump to.{did_you_mean(to, kinds)} Use one of {listed(kinds)}."
            )
        if node is not None and not any(node in side.playback.outputs for side in sides):
            self._check_node(node)
            to = SENT if to == OUTPUT else to
        if to not in counted:
            self._linter.check(sides)
        return self._jump(Target(to, node), back=back)

    def follow(self, track: Any) -> None:
        """Keep to one track, from its nearest event on. Steps and jumps then go by its moments alone.

        Parameters
        ----------
        track : str, number or None
            Its id, or its name in a field such as ``VesselName``. None follows none.
        """
        with self._moving() as navigator:
            navigator.follow(None if track is None else self._replay.locations.track(track))
            self._screen.act("look", "track")

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        tracks: Sequence[Any] | None = None,
        fields: Sequence[str] | str = (),
    ) -> None:
        """Write one HTML file that opens at this moment, and needs no Python and no network.

        The page holds each event's track, name, times and geometry, and the fields that some node tests or computes.
        It holds no file name, address, message or basemap, and no setting of your own processors. Its foot says so.

        Parameters
        ----------
        path : str or path
            The file, whose name ends in ``.html``. One that exists is replaced.
        tracks : list, optional
            Ids or names. The page then holds only these tracks, up to 100 events each side of this position.
            Without it the feed may have 50,000 events, or 25,000 for two services.
        fields : list of str, optional
            More fields to hold.
        """
        checked_path(path)
        write_page(path, Path(path).stem, [self._section(tracks, fields)])

    def section_within(self, events: int) -> Markup:
        """Its part of a larger page. Of a feed longer than this, it holds only the track that is on show."""
        occasion, key = self._navigator.moment
        replay, own = self._replay, self._replay.keys.events(key)
        number = int(own[0]) if len(own) else max(occasion.position - 1, 0)
        track = self._navigator.track or (replay.locations.tracks.name_of(number) if len(self) else None)
        return self._section(None if len(self) <= events or track is None else [track], ())

    def _section(self, tracks: Sequence[Any] | None, fields: Sequence[str] | str) -> Markup:
        if isinstance(tracks, str | Integral):
            tracks = [tracks]
        chosen = None if tracks is None else [self._replay.locations.track(each) for each in tracks]
        if chosen == []:
            raise InputError("tracks is empty. Name at least one, or leave it out to save them all.")
        if chosen is None:
            check_size(len(self), len(self._titles))
        self._linter.check(self._replay.sides)
        sides, fix = self._replay.sides, self._fix
        if not chosen and 2 * len(self) > MOST_EVENTS:  # There is no room for a fix.
            sides, fix = sides[: len(self._titles)], None
        elif len(sides) == 1 and (fix := sides[0].findings.best_fix(self._navigator.moment)):
            sides = [*sides, self._fixed_side(fix)]
            self._linter.check(sides)
        with self._screen.lock:
            return embedded(
                self._replay,
                sides,
                self._navigator,
                tracks=chosen,
                fields=[fields] if isinstance(fields, str) else fields,
                fix=fix,
                shows_fix=self._fix is not None,
                leading=self._leading or (_target_of(sides[0].findings.named(fix)) if fix else None),
            )

    def __repr__(self) -> str:
        return f"<Stepper at {self.position:,} of {len(self):,} events>"

    def _open_on(self, result: Any) -> Target | None:
        """Go to the first row of a finding, a list of them or a comparison, and say what to jump to from there."""
        replay = self._replay
        if isinstance(result, pd.DataFrame):
            if len(result) != len(replay.bookmarks["difference"]):
                replay.bookmark("example", result)
            target = Target("example" if "example" in replay.bookmarks else "difference", None)
            self._navigator.jump(target, start=0)
            return target
        if isinstance(result, Finding | list):
            side = replay.sides[0]
            side.show_findings(result if isinstance(result, list) else [result])
            side.is_judged = isinstance(result, list)  # Else lint may find more.
            replay.refresh()
            firsts = (each.moments.next(FIRST) for each in side.findings.all)
            self._navigator.moment = min(filter(None, firsts), default=FIRST)
        return _target_of(result) if isinstance(result, Finding) else None

    def _open_on_harm(self) -> Target | None:
        """Go to the first output that a mishap harms, or else to the mishap."""
        for side in self._replay.sides:
            side.show_findings(side.judge())
            side.is_judged = True
        self._replay.refresh()
        targets = (Target(MISHAP_HARM, None), Target("mishap", None))
        found = next((each for each in targets if self._navigator.jump(each, start=0)), None)
        return next((_target_of(each.finding) for each in self._replay.sides[-1].findings.all), found)

    def _open_at(self, bookmark: Bookmark) -> None:
        """Go to the very row that a verdict is about, and follow its track."""
        side, navigator = self._replay.sides[0], self._navigator
        if bookmark.findings is not None:
            side.show_findings(bookmark.findings)
            side.is_judged = True
            self._replay.refresh()
        if bookmark.spot is not None:
            navigator.moment, track = side.moments.moment_of(*bookmark.spot), bookmark.spot[2]
            navigator.settle()
            if track is not None and track in self._replay.locations.tracks.names:
                navigator.follow(track)

    def _in_page(self) -> Markup:
        return self.section_within(MOST_EVENTS // max(len(self._titles), 2))

    def _displayed(self) -> None:
        # Voila shows a cell only once it has ended, and keeps no picture.
        can_wait = len(self) <= MOST_EVENTS and not os.environ.get("SERVER_SOFTWARE", "").startswith("voila")
        if can_wait and (thread := self._linter.start(self._replay.sides)) is not None:
            thread.join(_STILL_WAITS)
        is_judged = all(side.is_judged for side in self._replay.sides)
        self._pictured = None if is_judged else self._navigator.moment

    def _still(self) -> bytes:
        return self._screen.still(self._navigator.moment)

    @traitlets.validate("position")
    def _validated(self, proposal: Any) -> int:
        return self._checked(proposal["value"])

    def _checked(self, position: Any) -> int:
        if (
            isinstance(position, bool)
            or not isinstance(position, Integral)
            or not 0 <= int(position) <= len(self)
        ):
            raise InputError(f"position is a place in the feed, from 0 to {len(self):,}, not {position!r}.")
        return int(position)

    def _position_set(self, change: Any) -> None:
        if change["new"] != self._navigator.moment.occasion.position:
            self.seek(change["new"])

    @contextmanager
    def _moving(self) -> Iterator[Navigator]:
        """Lend the navigator, and then show where it has gone."""
        with self._screen.lock:
            yield self._navigator
            self._screen.moved()
        self.position = self._navigator.moment.occasion.position

    def _stride(self, by: Any) -> Stride:
        if by is None or (isinstance(by, str) and by == "event"):
            return None if by is None else "event"
        if not (isinstance(by, str) and by == "poll"):
            return duration(by, "by")
        if not self._replay.keys.are_polled:
            raise InputError("This feed has no polls to step by. Open them with read_polls, or step by time.")
        return "poll"

    def _by_title(self, values: list[Any]) -> Any:
        return values[0] if self._is_single else dict(zip(self._titles, values, strict=False))

    def _check_node(self, node: str) -> None:
        graphs = [side.playback.graph for side in self._replay.sides]
        if not any(node in graph.nodes for graph in graphs):
            graphs[0].node(node)

    def _choose(self, node: str) -> None:
        self._check_node(node)
        self._navigator.node = node

    def _jump(self, target: Target, **options: Any) -> bool:
        with self._moving() as navigator:
            if is_found := navigator.jump(target, **options):
                self._screen.frame_afresh()
        return is_found

    def _configure(self) -> None:
        """The services, or their findings, are new."""
        names = [""] if self._is_single else [f"[{title!r}]" for title in self._titles]
        extras = [
            {"isEditable": True, "showsFixes": len(self._titles) == 1 and not at, "run": f"stepper.run{name}"}
            for at, name in enumerate(names)
        ]
        self._screen.configure(
            [*extras, {"isEditable": True}], self._fix, self._leading, self._linter.problem
        )

    def _found(self) -> None:
        self._replay.refresh()
        self._configure()
        if self._pictured is not None and self._replay.index.keys_at(self._pictured.occasion):
            self._replace_still(self._screen.still(self._pictured))
        self._pictured = None

    def _act(self, action: str, value: Any) -> None:
        """Answer the renderer, with one moment for each action."""
        actions = {
            "fix": self._show_fix,
            "follow": self.follow,
            "go": self._go_as_asked,
            "jump": self._jump_as_asked,
            "node": self._choose_as_asked,
            "play": lambda by: self._play(by or None),
            "seek": self._seek_as_asked,
            "step": lambda asked: self.step(asked["n"], by=asked["by"] or None),
            "turn": lambda asked: self._change_setting(**asked),
        }
        if action == "painted":
            return self._work_ahead()
        if action == "cover still":
            return self._cover_still()
        with self._screen.answering(action):
            if action in actions:
                actions[action](value)
            else:
                self._screen.act(action, value)

    def _work_ahead(self) -> None:
        """While the user looks: lint, and the moment that the same step again would lead to."""
        self._linter.start(self._replay.sides)
        self._screen.prepare()

    def _play(self, by: str | None) -> None:
        if self._navigator.track is None and self._screen.is_close_up:  # It would leap from track to track.
            self._screen.act("look", "feed")
        self.step(by=by)

    def _go_as_asked(self, where: str) -> None:
        """To the start, the end, or a column of the strip."""
        with self._moving() as navigator:
            if where == "start":
                navigator.seek(0)
            elif where == "end":
                navigator.go_to_end()
            else:
                navigator.go_to(Occasion(*map(int, where.split())))

    def _seek_as_asked(self, asked: Mapping[str, Any]) -> None:
        """To an event, or to the tick of some target that stands there."""
        is_tick = asked.get("target") and self._navigator.track is None
        if not (is_tick and self._jump(Target.from_id(asked["target"]), start=asked["event"])):
            with self._moving() as navigator:
                navigator.go_near(asked["event"])

    def _jump_as_asked(self, asked: Mapping[str, Any]) -> None:
        if not self._jump(Target.from_id(asked["target"]), back=asked["back"]):
            whose = "" if self._navigator.track is None else " for this track"
            raise InputError(f"There is no {'earlier' if asked['back'] else 'later'} one{whose}.")

    def _choose_as_asked(self, asked: Mapping[str, str]) -> None:
        self._choose(asked["node"])
        self._screen.act("tab", asked["tab"])

    def _change_setting(self, side: int, name: str, value: str) -> None:
        sides = list(self._replay.sides)
        old = sides[side]
        node, service = old.node(self._navigator.node), old.playback.service
        changed = with_node_settings(graph_of(service), node, **{name: parsed_setting(value)})
        sides[side] = self._replay.view_of(old.title, rebuilt(changed, service), old.playback.timeline)
        self._replay.bookmarks.pop("example", None)
        if side == 0 and self._fix is not None:  # It was the fix for another service.
            sides, self._fix = sides[:1], None
        self._show(sides)

    def _show_fix(self, finding: str | None) -> None:
        own = self._replay.sides[0]
        sides = [own] if finding is None else [own, self._fixed_side(finding)]
        self._navigator.node, self._fix = own.node(self._navigator.node), finding
        if finding is not None:
            self._leading = _target_of(own.findings.named(finding))
        self._show(sides)

    def _fixed_side(self, finding: str) -> ServiceView:
        return self._replay.view_of(FIXED_TITLE, self._replay.sides[0].findings.named(finding).fixed)

    def _show(self, sides: Sequence[ServiceView]) -> None:
        with self._moving() as navigator:
            self._replay.show(sides)
            navigator.settle()
            self._configure()


def _target_of(finding: Finding) -> Target:
    return Target(finding.code, finding.node)


def _bookmark(service: Any, feeds: tuple[Any, ...], mishaps: Sequence[Mishap]) -> Bookmark:
    """What to show. One service under a mishap is shown twice."""
    given = _as_given(service, feeds)
    if not (mishaps := mishaps or given.mishaps):
        return given
    services = given.service if isinstance(given.service, Mapping) else {"": given.service}
    if len(services) == 1:
        title = "With " + " and ".join(dict.fromkeys(each.noun for each in mishaps))
        services = dict.fromkeys(["An ordinary day", title], *services.values())
    return Bookmark(services, given.feeds, [], given.node, mishaps=mishaps)


def _as_given(service: Any, feeds: tuple[Any, ...]) -> Bookmark:
    if (bookmark := bookmark_of(service)) is None:
        return Bookmark(service, feeds, [], None)
    if bookmark.service is None:
        raise InputError("There is no finding to show. Give the service and its feeds instead.")
    if not bookmark.feeds and not feeds:
        raise InputError(
            "This finding came from the service alone. Give a feed too, as in Stepper(finding, feed)."
        )
    return (
        bookmark._replace(
            feeds=feeds, positions=[] if bookmark.feeds else bookmark.positions, spot=None, findings=None
        )
        if feeds
        else bookmark
    )
