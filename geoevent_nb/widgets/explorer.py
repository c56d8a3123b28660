"""explore: a feed on a map, to find its places and draw its fences."""

from __future__ import annotations

import datetime as dt
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from ..analysis.bookmark import Bookmark
from ..analysis.exploration import Exploration
from ..geofences.store import Geofences, as_geofences
from ..model.clock import moment, show_moment, timestamp
from ..model.errors import InputError, UnknownNameError
from ..model.options import text
from ..runners.run import Run
from ..runners.timeline import Timeline
from ..views.explorer.colours import colouring_by
from ..views.explorer.fences import Sketch
from ..views.explorer.python import Argument, cell, written_arguments
from ..views.explorer.scene import Scene
from ..views.map.fences import fences_of
from .basemap import as_basemap
from .explorer_screen import ExplorerScreen
from .frame import Frame
from .stepper import Stepper


class Explorer(Frame):
    """What `explore` gives. What you choose on the screen is in its properties, and setting one changes the screen.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> explorer = ge.explore(ge.datasets.harbor(), basemap=None)
    >>> explorer.window = ("2020-06-30 00:10", "2020-06-30 00:20")
    >>> explorer
    <Explorer of 1,379 of 7,715 events>
    """

    def __init__(self, scene: Scene, basemap: Any, arguments: dict[str, Argument]) -> None:
        ground = as_basemap(basemap)
        super().__init__()
        self._scene, self._basemap, self._arguments = scene, basemap, arguments
        self._stepper: Stepper | None = None
        self._screen = ExplorerScreen(scene, ground, self._act, self.to_python)
        self.children = [self._screen.box]

    @property
    def window(self) -> tuple[pd.Timestamp, pd.Timestamp] | None:
        """Two moments of the feed's clock, from the first up to but not including the second, or None for all time."""
        window = self._scene.choice.window
        return None if window is None else (timestamp(window[0]), timestamp(window[1]))

    @window.setter
    def window(self, window: tuple[str | dt.datetime, str | dt.datetime] | None) -> None:
        with self._changing() as scene:
            scene.choice = scene.feed.during(scene.choice, None if window is None else _clocks(window))

    @property
    def where(self) -> str | None:
        """A condition in the Filter's language, or None. As in a Filter, an event for which it is unknown fails."""
        return self._scene.choice.where

    @where.setter
    def where(self, where: str | None) -> None:
        with self._changing() as scene:
            scene.choice = scene.feed.meeting(scene.choice, _condition(where))

    @property
    def color(self) -> str | None:
        """The field that colours the map, ``"km/h"`` for the speed between reports, or None for density."""
        return None if self._scene.colouring is None else self._scene.colouring.name

    @color.setter
    def color(self, color: str | None) -> None:
        with self._changing() as scene:
            scene.colouring = None if color is None else colouring_by(scene.feed, text(color, "color"))

    @property
    def track(self) -> str | None:
        """The chosen track's id, as text, or None. It can also be set to a name in a field such as ``VesselName``."""
        return self._scene.track

    @track.setter
    def track(self, track: Any) -> None:
        with self._changing() as scene:
            if track is not None:
                scene.feed.batch.definition.tagged("TRACK_ID")
            scene.track = None if track is None else scene.locations.track(track)

    @property
    def view(self) -> tuple[float, float, float]:
        """The longitude and latitude of the map's centre, and its zoom level."""
        view = self._scene.view
        return view.longitude, view.latitude, view.zoom

    @view.setter
    def view(self, view: tuple[float, float, float]) -> None:
        numbers = list(view) if isinstance(view, tuple | list) else []
        are_numbers = len(numbers) == 3 and all(
            isinstance(each, Real) and math.isfinite(each) for each in numbers
        )
        if not are_numbers or abs(numbers[1]) > 90 or not 0 <= numbers[2] <= 22:
            raise InputError(f"view is a longitude, a latitude and a zoom level from 0 to 22, not {view!r}.")
        with self._changing() as scene:
            longitude, latitude, zoom = map(float, numbers)
            scene.view = replace(scene.view, longitude=longitude, latitude=latitude, zoom=zoom)

    @property
    def selection(self) -> pd.DataFrame:
        """The events in the window that meet the condition, as a feed of your own."""
        return self._scene.feed.selection(self._scene.choice)

    @property
    def fences(self) -> Geofences | None:
        """Those given and those drawn, as they are now, or None. The drawn ones have the category ``Drawn``."""
        return self._scene.fences.all

    @property
    def stepper(self) -> Stepper | None:
        """The Stepper that a click on an output opened, or None."""
        return self._stepper

    def add_fence(self, name: str, shape: Any, *, radius: float | str | None = None) -> None:
        """Draw a fence from Python. It can then be edited on the map.

        Parameters
        ----------
        name : str
            A drawn fence that has this name is replaced.
        shape : shapely geometry or str
            A polygon or its WKT, in longitude and latitude. With `radius`, a point.
        radius : float or str, optional
            For a circle: a number of metres, or text with a unit.
        """
        with self._changing() as scene:
            scene.feed.batch.definition.tagged("GEOMETRY")
            scene.fences.put(name, Sketch.of(shape, radius, scene.locations.middle))

    def to_python(self) -> str:
        """What **Copy as Python** copies: the cell that makes this view again, drawn fences included.

        Returns
        -------
        str
        """
        return cell(self._scene, self._arguments)

    def __repr__(self) -> str:
        return f"<Explorer of {self._scene.choice.size:,} of {len(self._scene.feed.batch):,} events>"

    def _still(self) -> bytes:
        return self._screen.still()

    @contextmanager
    def _changing(self) -> Iterator[Scene]:
        yield self._scene
        self._screen.draw()

    def _act(self, action: str, value: Any) -> None:
        """Answer the renderer, with one drawing for each action."""
        if action == "cover still":
            return self._cover_still()
        if action == "rested":
            return self._replace_still(self._still())
        with self._screen.answering(action):
            if action == "window":
                self.window = value and tuple(pd.Timestamp(each, unit="ms") for each in value)
            elif action == "where":
                self.where = value
            elif action == "colour":
                self.color = value or None
            elif action == "track":
                self.track = value
            elif (output := self._screen.act(action, value)) is not None:
                self._step_to(output)

    def _step_to(self, output: int) -> None:
        """Open the Stepper below, at the moment that an output was sent."""
        assert self._scene.outputs is not None
        playback, sent = self._scene.outputs.run.playback, self._scene.outputs.table.loc[output]
        if self._stepper is None:
            self._stepper = Stepper(
                Bookmark(playback.service, playback.timeline, [], None), basemap=self._basemap
            )
            self.children = [*self.children, self._stepper]
        stepper, source = self._stepper, int(sent["source"])
        stepper.follow(None)
        with suppress(UnknownNameError, InputError):  # A service may make up a track id of its own.
            stepper.follow(sent["track"])
        # By time, since what a timer sends has a moment of its own, between two events.
        stepper.seek(timestamp(int(sent["clock"]) - 1))
        while (is_found := stepper.jump("output", sent["output"])) and stepper.position < source:
            pass
        if not is_found or stepper.position > source + 1:
            stepper.follow(None)
            stepper.seek(min(source + 1, len(stepper)))


def explore(
    feed: Any,
    fences: Any = None,
    *,
    where: str | None = None,
    color: str | None = None,
    basemap: Any = "default",
) -> Explorer:
    """See a feed on a map: where and when things move, what each track did, and where they stop. Draw fences on it.

    Parameters
    ----------
    feed : DataFrame, Polls or Run
        Given a `Run`, it shows the feed with the outputs marked, and a click on one opens the Stepper there. Of several
        feeds, it shows the largest that has a geometry.
    fences : Geofences or GeoDataFrame, optional
        Fences to show with their visits, as they are when the feed begins. For a `Run`, the service's by default.
    where : str, optional
        A condition in the Filter's language, such as ``"SOG > 10"``.
    color : str, optional
        A field, or ``"km/h"`` for the speed between reports. A number colours each spot by its mean there, and text
        by the latest value. By default the map shows density.
    basemap : str, None, tile provider, GeoDataFrame or path, default "default"
        As in `Stepper`.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> explorer = ge.explore(ge.datasets.harbor(), where="SOG > 10", basemap=None)
    >>> explorer.add_fence("Whitehall", "POINT (-74.013 40.699)", radius="500m")
    >>> len(explorer.selection), len(ge.visits(explorer.selection, explorer.fences))
    (624, 4)
    """
    run = feed if isinstance(feed, Run) else None
    exploration = Exploration(Timeline([feed]).feeds if run is None else run.played())
    stores = [] if run is None else fences_of(run.playback.graph)
    scene = Scene(exploration, stores if fences is None else [as_geofences(fences).pinned()], run)
    scene.choice = exploration.meeting(scene.choice, _condition(where))
    scene.colouring = None if color is None else colouring_by(exploration, text(color, "color"))

    written = written_arguments(sys._getframe(1), ("feed", "fences"))  # noqa: SLF001
    arguments = {"feed": Argument(feed, written.get("feed"))}
    if fences is not None:
        arguments["fences"] = Argument(fences, written.get("fences"))
    if basemap is None or not isinstance(basemap, str) or basemap != "default":
        # An address may hold a key, so one is copied only as the cell has it.
        is_plain = basemap is None or (isinstance(basemap, str) and "{z}" not in basemap)
        arguments["basemap"] = Argument(basemap, written.get("basemap", repr(basemap) if is_plain else None))
    return Explorer(scene, basemap, arguments)


def _condition(where: Any) -> str | None:
    if where is not None and not isinstance(where, str):
        raise InputError(f'where is SQL text, such as "SOG > 10", or None, not a {type(where).__name__}.')
    return (where or "").strip() or None


def _clocks(window: Any) -> tuple[int, int]:
    if not isinstance(window, tuple | list) or len(window) != 2:
        raise InputError(
            f"window is two moments, such as ('2024-05-01 08:00', '2024-05-01 09:00'), not {window!r}."
        )
    start, stop = (moment(each, "A moment of window") for each in window)
    if start >= stop:
        raise InputError(
            f"window must end after it starts, at {show_moment(start)}. For all time, give None."
        )
    return start, stop
