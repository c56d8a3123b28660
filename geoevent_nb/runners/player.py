"""Playing a stretch of a timeline through an engine."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..model.clock import timestamp
from ..model.errors import GeoEventError
from ..model.event import Event
from ..service.engine import Engine
from ..service.flow import BatchOutputs
from ..service.trace import Trace
from .failed_events import fails_again, stretches_to_play
from .stepping.journal import Journal, Locate, Stream
from .timeline import PollEnd, Timeline

_NO_FEED = ""  # The clock moves, and no poll ends.


def play(
    engine: Engine, timeline: Timeline, start: int, stop: int, outputs: Mapping[str, Stream] | None = None
) -> None:
    """Consume the events from `start` up to `stop` by the batch path, with the polls that they complete."""
    ends = timeline.polls_ending(start, stop)
    if timeline.until is not None and start < stop == len(timeline):
        ends.append(PollEnd(stop, timeline.until, _NO_FEED))
    for end in (*ends, None):
        until = stop if end is None else end.after
        for first, last in stretches_to_play(engine, timeline, start, until):
            locate = _listen(engine, partial(_locate, timeline, first))
            _keep(engine.atomically(engine.run_batches, timeline.between(first, last)), locate, outputs)
        if end is not None:
            locate = _listen(engine, partial(_last_before, end))
            for made in engine.atomically(partial(_end_poll, engine), end):
                _keep(made, locate, outputs)
        start = until


def trace_one(engine: Engine, timeline: Timeline, position: int, event: Event | None = None) -> Trace:
    """Consume one event by the per-event path, with every node saying what it does.

    Give the `event` if it is at hand: picking one out of a feed takes longer than handling it.
    """
    trace = engine.context.observer = Trace(position, timeline.event(position) if event is None else event)
    try:
        if not (timeline.failures and fails_again(engine, timeline, position)):
            trace.keep(engine.process(trace.event))
        trace.occasion = "poll"
        for end in timeline.polls_ending(position, position + 1):
            trace.keep(engine.end_poll(timestamp(end.at), end.name))
        if timeline.until is not None and position + 1 == len(timeline):
            trace.occasion = "event"
            trace.keep(engine.advance(timestamp(timeline.until)))
    except GeoEventError as error:
        error.add_note(f"At position {position} of the feed.")
        raise
    finally:
        engine.context.observer = None
    return trace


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


def _last_before(end: PollEnd, clock: np.ndarray, cause: np.ndarray) -> np.ndarray:
    return np.full(len(cause), end.after - 1)
