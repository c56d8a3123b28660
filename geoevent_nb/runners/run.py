"""Run: the result of a replay."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd

from ..model.batch import Batch, combine, concatenate
from ..model.errors import InputError, UnknownNameError, did_you_mean, listed
from ..processors.base import Processor
from ..service.engine import Engine, gathered
from ..service.explanation import explain
from ..service.summary import summarise
from .playback import Playback


class Run(Mapping[str, pd.DataFrame]):
    """The outputs by name, and what each node did. `replay` and `Stepper.run` make one."""

    def __init__(self, playback: Playback, position: int | None = None) -> None:
        self._playback = playback
        self._position = len(playback) if position is None else position
        self._frames: dict[str, pd.DataFrame] = {}
        self._sources: dict[str, np.ndarray] = {}

    def __getitem__(self, output: str) -> pd.DataFrame:
        if output not in self._frames:
            self._build(output)
        return self._frames[output]

    def __iter__(self) -> Iterator[str]:
        return iter(self._playback.graph.outputs)

    def __len__(self) -> int:
        return len(self._playback.graph.outputs)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def output(self) -> pd.DataFrame:
        """The output, where there is just one."""
        return self[self._only_output()]

    def summary(self) -> pd.DataFrame:
        """A row for each node: events received, sent and dropped, each reason's count, and the cache's peak."""
        return summarise(self._engine.graph)

    def node(self, name: str) -> Processor:
        """A node as the run left it."""
        return self._engine.graph.node(name)._public()

    def cache(self, name: str) -> pd.DataFrame:
        """A node's cache as the run left it."""
        return self._engine.graph.node(name)._cache()

    def sources(self, output: str | None = None) -> np.ndarray:
        """For each row of an output, the position of the input event that caused it, counted from 0.

        A row that the clock caused belongs to the event that moved the clock past it, and one that the end of a poll caused
        to the last event before that.
        """
        output = self._only_output() if output is None else output
        if output not in self._sources:
            self._build(output)
        return self._sources[output].copy()

    def explain(self, position: int) -> str:
        """What each node did with the input event at this position, and why."""
        count = self._position
        if (
            isinstance(position, bool)
            or not isinstance(position, Integral)
            or not -count <= int(position) < count
        ):
            raise InputError(
                f"There is no event at position {position!r}: this run has {count}, counted from 0."
            )
        return explain(self._playback.trace(int(position) % count), self._playback.graph)

    def backlog(self, name: str) -> pd.DataFrame:
        """For an enricher: the queue that its layer's modelled latency would build on the server, over time."""
        from .backlog import backlog

        return backlog(self, name)

    def throughput(self, name: str) -> float:
        """For an enricher: the events a second that the server would manage, from the modelled latency."""
        from .backlog import throughput

        return throughput(self, name)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {len(self[name]):,} rows" for name in self)
        return f"<Run of {self._position:,} events; {sizes}>"

    def _repr_html_(self) -> str:
        caption = pd.Series({name: len(self[name]) for name in self}, name="rows out").to_frame().T
        return f"<p>Run of {self._position:,} events</p>{caption.to_html()}{self.summary().to_html()}"

    @cached_property
    def _engine(self) -> Engine:
        playback = self._playback
        engine = playback.end.fork() if self._position == len(playback) else playback.state_at(self._position)
        engine.context.undoable = True  # The user may go on with its nodes.
        return engine

    def _only_output(self) -> str:
        if len(self) > 1:
            raise InputError(
                f"This run has several outputs: {listed(self)}. Choose one, as in run[{next(iter(self))!r}]."
            )
        return next(iter(self))

    def _build(self, output: str) -> None:
        if output not in self._playback.outputs:
            hint = did_you_mean(output, self)
            raise UnknownNameError(f"There is no output {output!r}.{hint} The outputs are {listed(self)}.")
        calls = [part for call in self._playback.outputs[output].calls if (part := self._so_far(call))]
        batch = gathered(output, calls, lambda calls: concatenate([combine(call) for call in calls]))
        self._frames[output] = self._playback.end.frame(output, batch)
        self._sources[output] = np.empty(0, np.int64) if batch is None else batch.cause

    def _so_far(self, batches: Sequence[Batch]) -> list[Batch]:
        cuts = [(batch, int(np.searchsorted(batch.cause, self._position))) for batch in batches]
        return [batch if cut == len(batch) else batch.take(slice(cut)) for batch, cut in cuts if cut]
