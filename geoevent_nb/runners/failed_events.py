"""The recorded events on which a live run's service failed. That run skipped them, and so does a replay that fails too.

A service that has been mended, or any other, gets them.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from ..model.batch import Batch
from ..service.engine import Engine
from .timeline import Timeline


class _Worked(Exception):
    """Raised at the end of a trial, to have it undone."""


def stretches_to_play(engine: Engine, timeline: Timeline, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """From `start` up to `stop`, less the events that fail again. Play each stretch before asking for the next."""
    first, last = (bisect_left(timeline.failures, at, key=lambda each: each[0]) for at in (start, stop))
    for position, _ in timeline.failures[first:last]:
        if position > start:
            yield start, position
        start = position + fails_again(engine, timeline, position)
    if stop > start:
        yield start, stop


def fails_again(engine: Engine, timeline: Timeline, position: int) -> bool:
    """Whether the live run failed on this event and this service does too. The engine must stand just before it."""
    at = bisect_left(timeline.failures, position, key=lambda each: each[0])
    if at == len(timeline.failures) or timeline.failures[at][0] != position:
        return False
    if timeline.failures[at][1] in engine.graph.nodes:
        return True  # That node's layer refused it, which a replay cannot try.

    def trial(batches: Sequence[Batch]) -> None:
        engine.run_batches(batches)
        raise _Worked

    context = engine.context
    before, context.observer, context.undoable = (context.observer, context.undoable), None, True
    try:
        engine.atomically(trial, timeline.between(position, position + 1))
    except Exception as error:
        return not isinstance(error, _Worked)
    finally:
        context.observer, context.undoable = before
    return False
