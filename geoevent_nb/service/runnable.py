"""Runnable: the methods that every processor, chain and service has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import pandas as pd

from ..model.event import Event
from .engine import Engine
from .graph import Graph

Events = TypeVar("Events")
Frame = TypeVar("Frame")


class Runnable(Generic[Events, Frame]):
    """Anything that events can be sent through. A call that fails leaves every node as it was."""

    __slots__ = ()

    def process(self, event: Event | Mapping[str, Any]) -> Events:
        """Handle one event.

        Parameters
        ----------
        event : Event or dict
            From `events(feed)`, or a plain dict, whose track id, time and location are recognised by their names.
            It may not be earlier than the last one.

        Returns
        -------
        list of Event
            What fell due as the clock moved, then what the event gave rise to. A `Service` gives a dict of
            such lists, by output name.
        """
        return self._from_outputs(self._running_engine().process(event))

    def process_batch(self, *frames: pd.DataFrame) -> Frame:
        """Handle a micro-batch, with the result that `process` would give for each row in turn.

        Parameters
        ----------
        *frames : DataFrame
            Feeds, each in clock order. Several are merged by clock, ties in argument order.

        Returns
        -------
        DataFrame
            A feed that shares no memory with the input. A `Service` gives a dict of them, by output name.
        """
        return self._from_outputs(self._running_engine().process_batch(frames))

    def advance(self, to: Any) -> Events:
        """Move the clock with no event.

        Parameters
        ----------
        to : datetime or str
            A moment, not before the last event's. With no zone it is UTC.

        Returns
        -------
        list of Event
            What fell due up to and including that moment. A `Service` gives a dict of lists.
        """
        return self._from_outputs(self._running_engine().advance(to))

    def end_poll(self, at: Any, definition: str | None = None) -> Events:
        """Say that a poll is complete, so that an `OrphanDetector` can tell which tracks it lacked.

        Parameters
        ----------
        at : datetime or str
            When it ended. The clock moves there.
        definition : str, optional
            The name of the polled feed, where there are several.

        Returns
        -------
        list of Event
            What fell due, then the orphans. A `Service` gives a dict of lists.
        """
        return self._from_outputs(self._running_engine().end_poll(at, definition))

    def geoevent_graph(self) -> Graph:
        """Its graph, for the package's own use. The nodes are the live ones: copy them before use."""
        raise NotImplementedError

    def _running_engine(self) -> Engine:
        raise NotImplementedError

    def _from_outputs(self, outputs: dict[str, Any]) -> Any:
        return outputs["output"]
