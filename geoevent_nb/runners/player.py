"""Playing a stretch of a timeline through an engine."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..model.clock import timestamp
from ..model.errors import GeoEventError
from ..model.event import Event
from ..service.engine import Engine
from ..service.flow import BatchOutputs, EventOutputs
from ..service.trace import Trace
from .failed_events import fails_again, stretches_to_play
from .stepping.journal import Journal, Locate, Stream
from .timeline import PollEnd, Restarted, Timeline

_NO_FEED = ""  # The clock moves, and no poll ends.


def play(
    engine: Engine, timeline: Timeline, start: int, stop: int, outputs: Mapping[str, Stream] | None = None
) -> None:
    """Consume the events from `start` up to `stop` by the batch path, with the polls and restarts that follow them."""
    ends = timeline.markers(start, stop)
    if timeline.until is not None and start < stop == len(timeline):
        ends.append(PollEnd(stop, timeline.until, _NO_FEED))
    for end in (*ends, None):
        until = stop if end is None else end.after
        for first, last in stretches_to_play(engine, timeline, start, until):
            locate = _listen(engine, partial(_locate, timeline, first))
            _keep(engine.atomically(engine.run_batches, timeline.arriving(first, last)), locate, outputs)
            if not timeline.is_present(last - 1):  # The clock moves all the same.
                for made in engine.atomically(partial(_end_poll, engine), _tick(timeline, last)):
                    _keep(made, locate, outputs)
        if end is not None:
            locate = _listen(engine, partial(_last_before, end))
            for made in engine.atomically(partial(_pass_marker, engine), end):
                _keep(made, locate, outputs)
        start = until


def trace_one(engine: Engine, timeline: Timeline, position: int, event: Event | None = None) -> Trace:
    """Consume one event by the per-event path, with every node saying what it does.

    Give the `event` if it is at hand: picking one out of a feed takes longer than handling it.
    """
    trace = engine.context.observer = Trace(position, timeline.event(position) if event is None else event)
    try:
        trace.keep(process_one(engine, timeline, position, trace.event))
        for marker in timeline.markers(position, position + 1):
            trace.occasion = "poll" if isinstance(marker, PollEnd) else "event"
            trace.keep(pass_singly(engine, marker))
        if timeline.until is not None and position + 1 == len(timeline):
            trace.occasion = "event"
            trace.keep(engine.advance(timestamp(timeline.until)))
    except GeoEventError as error:
        error.add_note(f"At position {position} of the feed.")
        raise
    finally:
        engine.context.observer = None
    return trace


def process_one(engine: Engine, timeline: Timeline, position: int, event: Event) -> EventOutputs:
    """The event at a position by the per-event path, unless this day lacks it, or it fails as it did live."""
    if not timeline.is_present(position):
        return engine.advance(timestamp(event.clock))
    return {} if timeline.failures and fails_again(engine, timeline, position) else engine.process(event)


def pass_singly(engine: Engine, marker: PollEnd | Restarted) -> EventOutputs:
    """End a poll, or restart, by the per-event path."""
    if isinstance(marker, PollEnd):
        return engine.end_poll(timestamp(marker.at), marker.name)
    made = engine.advance(timestamp(marker.at - 1))
    engine.atomically(Engine.restart, engine)
    return made


def _pass_marker(engine: Engine, marker: PollEnd | Restarted) -> list[BatchOutputs]:
    if isinstance(marker, PollEnd):
        return _end_poll(engine, marker)
    made = list(engine.run_clock(marker.at - 1))  # What is due at its very moment is forgotten.
    engine.restart()
    return made


def _tick(timeline: Timeline, after: int) -> PollEnd:
    return PollEnd(after, int(timeline.clock[after - 1]), _NO_FEED)


def _end_poll(engine: Engine, end: PollEnd) -> list[BatchOutputs]:
    stages, journal = engine.run_clock(end.at, end.name or None), engine.context.observer
    by_timers = next(stages)
    if not isinstance(journal, Journal):
        return [by_timers, *stages]
    journal.is_ending_poll = True
    journal.reached(end.at, -1)  # For what a node counts one by one.
    by_poll = list(stages)
    journal.is_ending_poll = False
    return [by_timers, *by_poll]


def _listen(engine: Engine, locate: Locate) -> Locate:
    if isinstance(engine.context.observer, Journal):
        engine.context.observer.locate = locate
    return locate


def _keep(made: BatchOutputs, locate: Locate, outputs: Mapping[str, Stream] | None) -> None:
    for name, stream in (outputs or {}).items():
        stream.add(made[name], locate)


def _locate(timeline: Timeline, start: int, clock: np.ndarray, cause: np.ndarray) -> np.ndarray:
    """A timer's row belongs to the event that moved the clock past it."""
    if not len(cause) or cause.min() >= 0:
        return cause
    return np.where(cause >= 0, cause, np.maximum(np.searchsorted(timeline.clock, clock), start))


def _last_before(end: PollEnd | Restarted, clock: np.ndarray, cause: np.ndarray) -> np.ndarray:
    return np.full(len(cause), end.after - 1)
