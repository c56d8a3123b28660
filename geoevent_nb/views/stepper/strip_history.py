"""StripHistory: the record of any event, and the columns that one key has had by then."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

from ...model.event import Event
from ...runners.player import play, trace_one
from ...runners.stepping.playback import Playback
from ...service.engine import Engine
from ...service.trace import Trace
from ..words import Data
from .keys import StripKeys
from .layout import Layout
from .records import Recorder

COLUMNS = 12
_RECORDS_KEPT = 8000
_FAR = 20_000  # Events. Past this a checkpoint is nearer.


class Cursor:
    """A copy of the service that moves through the feed."""

    def __init__(self, playback: Playback) -> None:
        self._playback = playback
        self._state: tuple[int, Engine] | None = None

    def at(self, position: int) -> Engine:
        """The engine stands there until the cursor moves on."""
        last, self._state = self._state, None  # If this fails, the engine is no longer where it says.
        if last is not None and last[0] == position:
            engine = last[1]
        elif last is not None and 0 < position - last[0] <= _FAR:
            play(engine := last[1], self._playback.timeline, last[0], position)
        else:
            engine = self._playback.state_at(position)
        self._state = position, engine
        return engine

    def trace(self, position: int, event: Event | None = None) -> tuple[Trace, Engine]:
        """What became of an event, and the engine just after it."""
        engine, self._state = self.at(position), None
        trace = trace_one(engine, self._playback.timeline, position, event)
        self._state = position + 1, engine
        return trace, engine


class StripHistory:
    def __init__(self, playback: Playback, keys: StripKeys, layout: Layout, recorder: Recorder) -> None:
        self._playback, self._keys, self._layout, self._recorder = playback, keys, layout, recorder
        self._cursor = Cursor(playback)
        self.record = lru_cache(_RECORDS_KEPT)(self._record)
        self._changes = lru_cache(_RECORDS_KEPT)(self._find_changes)
        # The nodes that may change what they remember of one key at another key's event.
        self._restless = [
            name
            for name in filter(layout.is_keyed, layout.stateful)
            if (traits := layout.nodes[name].traits).timed
            or traits.polled
            or any(playback.graph.nodes[each].traits.polled for each in playback.graph.ancestors(name))
            or any(outcome.kind == "evicted" for outcome in playback.journal.outcomes(name))
        ]

    def columns(self, key: int, position: int) -> list[Data]:
        """A key's latest columns, of the events before this position."""
        records = map(self.record, self.touching(key, position, COLUMNS))
        return [record["columns"][key] for record in records if key in record["columns"]][-COLUMNS:]

    def touching(self, key: int, position: int, most: int, *, whole: bool = False) -> list[int]:
        """The positions of a key's latest events, and of other events that changed its state since the first.

        Unless `whole`, it stops looking back once it has `most` of either kind.
        """
        own = self._keys.played(key, position)[-most:].tolist()
        if self._keys.names[key] is None or not (self._restless or self._keys.are_polled):
            return own
        found: set[int] = set()
        for last, until in reversed(list(pairwise([*own, position]))):
            found.update([last, *self._changes(key, last + 1, until)])
            found.update(poll.position for poll in self._keys.polls_missed(last, until))
            if len(found) >= most and not whole:
                break
        return sorted(found)

    def _record(self, position: int) -> Data:
        return self._recorder.record(*self._cursor.trace(position))

    def _find_changes(self, key: int, start: int, stop: int) -> list[int]:
        """The batch path does not say whom it evicts, so this narrows it down by halves."""
        if not self._restless or start >= stop:
            return []

        def after(engine: Engine, begin: int, end: int) -> Engine:
            if end - begin > _FAR:
                return self._playback.state_at(end)
            play(engine := engine.fork(), self._playback.timeline, begin, end)
            return engine

        def state(engine: Engine) -> list[object]:
            held = (self._layout.memories(engine, name, key) or () for name in self._restless)
            return [[(each.words, each.since) for each in memories] for memories in held]

        engine, found = self._playback.state_at(start), []
        final = state(after(engine, start, stop))
        while start < stop and (was := state(engine)) != final:
            end = stop
            while end - start > 1:
                trial = after(engine, start, middle := (start + end) // 2)
                engine, start, end = (trial, middle, end) if state(trial) == was else (engine, start, middle)
            found.append(start)
            engine, start = after(engine, start, end), end
        return found
