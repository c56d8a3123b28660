"""Cursor: a copy of a service that can stand at any occasion of its replay."""

from __future__ import annotations

from ...model.batch import NO_FIELDS
from ...model.clock import timestamp
from ...model.errors import GeoEventError
from ...model.event import Event, new_event
from ...service.engine import Engine
from ...service.flow import EventOutputs
from ...service.trace import Trace
from ..failed_events import fails_again
from ..player import play
from .occasions import POLL_END, START, TIMER, Occasion, end_of, event_at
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
                trace.keep(self._process(engine, occasion.played, event))
            elif occasion.kind == TIMER:
                trace.keep(engine.advance(timestamp(occasion.clock)))
            else:
                trace.occasion = "poll"
                for end in self._timeline.polls_ending(max(occasion.played - 1, 0), occasion.played):
                    if end_of(end) == occasion:
                        trace.keep(engine.end_poll(timestamp(end.at), end.name))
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
                self._end_polls(engine, done, occasion)
                if done.position < whole:
                    play(engine, self._timeline, done.position, whole)
                done = None
        if done is None and whole < occasion.played:
            self._process(engine, whole, self._timeline.event(whole))
            done = event_at(self._timeline, whole)
        if done is not None:
            self._end_polls(engine, done, occasion)
        if occasion.kind == POLL_END or any(node.traits.timed for node in engine.graph.nodes.values()):
            engine.advance(timestamp(occasion.clock - (occasion.kind == TIMER)))
        return engine

    def _process(self, engine: Engine, number: int, event: Event) -> EventOutputs:
        is_skipped = self._timeline.failures and fails_again(engine, self._timeline, number)
        return {} if is_skipped else engine.process(event)

    def _end_polls(self, engine: Engine, done: Occasion, until: Occasion) -> None:
        """Those that end between these occasions, and before the next event."""
        for end in self._timeline.polls_ending(max(done.position - 1, 0), done.position):
            if done < end_of(end) < until:
                engine.end_poll(timestamp(end.at), end.name)
