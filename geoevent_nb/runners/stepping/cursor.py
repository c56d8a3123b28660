"""Cursor: a copy of a service that can stand at any occasion of its replay."""

from __future__ import annotations

from ...model.batch import NO_FIELDS
from ...model.clock import timestamp
from ...model.errors import GeoEventError
from ...model.event import Event, new_event
from ...service.engine import Engine
from ...service.trace import Trace
from ..player import pass_singly, play, process_one
from .occasions import MISHAP, POLL_END, START, TIMER, Occasion, event_at, occasion_of
from .playback import Playback

_FAR = 20_000  # Events. Past this a checkpoint is nearer.


class Cursor:
    """Going forward it plays on from where it stands. The engine that it gives is good until it moves again."""

    def __init__(self, playback: Playback) -> None:
        self._playback, self._timeline = playback, playback.timeline
        self._state: tuple[Occasion, Engine] | None = None

    def after(self, occasion: Occasion) -> Engine:
        """The service once this occasion is over."""
        if self._state is not None and self._state[0] == occasion:
            return self._state[1]
        return self._playback.state_at(0) if occasion == START else self.trace(occasion)[1]

    def trace(self, occasion: Occasion, event: Event | None = None) -> tuple[Trace, Engine]:
        """What each node did on this occasion alone, and the service just after it.

        Give the `event` if it is at hand. The trace of a timer or of a poll's end has an event with no fields.
        """
        engine = self._just_before(occasion)
        if not occasion.is_event:
            event = new_event({}, NO_FIELDS, occasion.clock)
        elif event is None:
            event = self._timeline.event(occasion.played)
        trace = engine.context.observer = Trace(occasion.position - 1, event)
        try:
            if occasion.is_event:
                trace.keep(process_one(engine, self._timeline, occasion.played, event))
            elif occasion.kind == TIMER:
                trace.keep(engine.advance(timestamp(occasion.clock)))
            else:
                trace.occasion = "poll"
                for marker in self._timeline.markers(max(occasion.played - 1, 0), occasion.played):
                    if occasion_of(marker) == occasion:
                        trace.keep(pass_singly(engine, marker))
        except GeoEventError as error:
            error.add_note(f"At position {trace.position} of the feed.")
            raise
        finally:
            engine.context.observer = None
        self._state = occasion, engine
        return trace, engine

    def _just_before(self, occasion: Occasion) -> Engine:
        # `play` ends every poll that follows its last event, so the event before a timer or a poll goes by itself.
        whole = occasion.played if occasion.is_event else max(occasion.played - 1, 0)
        state, self._state = self._state, None  # If this fails, the engine is no longer where it says.
        if state is None or state[0] >= occasion or whole - state[0].position > _FAR:
            engine, done = self._playback.state_at(whole), None
        else:
            done, engine = state
            if done.position <= whole:
                self._pass_markers(engine, done, occasion)
                if done.position < whole:
                    play(engine, self._timeline, done.position, whole)
                done = None
        if done is None and whole < occasion.played:
            process_one(engine, self._timeline, whole, self._timeline.event(whole))
            done = event_at(self._timeline, whole)
        if done is not None:
            self._pass_markers(engine, done, occasion)
        if occasion.kind == POLL_END or any(node.traits.timed for node in engine.graph.nodes.values()):
            engine.advance(timestamp(occasion.clock - (occasion.kind in (MISHAP, TIMER))))
        return engine

    def _pass_markers(self, engine: Engine, done: Occasion, until: Occasion) -> None:
        """The polls' ends and restarts between these occasions, and before the next event."""
        for marker in self._timeline.markers(max(done.position - 1, 0), done.position):
            if done < occasion_of(marker) < until:
                pass_singly(engine, marker)
