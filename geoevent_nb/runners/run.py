"""Run: the result of a replay."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import pandas as pd

from ..io.recorded.growth import combined, unmixed
from ..model.batch import Batch, combine, concatenate
from ..model.clock import CLOCK, nanoseconds
from ..model.errors import InputError, UnknownNameError, did_you_mean, listed
from ..model.options import one_of
from ..schema.frames import definition_of
from ..schema.zones import zone
from ..service.engine import Engine, gathered
from ..service.explanation import Explanation, explain
from ..service.processor import Processor
from ..service.summary import summarise
from .backlog import backlog, throughput
from .counts import counts_by
from .mishaps.words import blows_to, capitalised, what_befell, what_was_forgotten
from .rows import Keys, Rows
from .stepping.playback import Playback
from .unseen import unseen_in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Key: TypeAlias = str | tuple[str, str]


class Run(Mapping[str, pd.DataFrame]):
    """The outputs by name, and what each node did. `replay` and `Stepper.run` make one.

    An output that holds several definitions is read one at a time, as `run[output, definition]`.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> yards = ge.datasets.campus_fences()
    >>> run = ge.replay(ge.Filter(ge.spatial("exit", yards)) | ge.GeoTagger(yards, "exit"), ge.datasets.campus())
    >>> run.sources().tolist()
    [5, 7]
    >>> print(run.explain(5).splitlines()[-2].strip())
    Filter hid this track's 5 earlier events from GeoTagger.
    """

    def __init__(
        self,
        playback: Playback,
        position: int | None = None,
        between: tuple[Engine, Mapping[str, int]] | None = None,
    ) -> None:
        """To stop between two events, as at a timer, give the service as it is then and each output's size."""
        self._playback, self._between = playback, between
        self._position = len(playback) if position is None else position
        self._frames: dict[_Key, pd.DataFrame] = {}
        self._sources: dict[_Key, np.ndarray] = {}

    def __getitem__(self, output: _Key) -> pd.DataFrame:
        if output not in self._frames:
            self.build(output)
        return self._frames[output]

    def __iter__(self) -> Iterator[str]:
        return iter(self._playback.graph.outputs)

    def __len__(self) -> int:
        return len(self._playback.graph.outputs)

    def __contains__(self, output: object) -> bool:
        return output in self._playback.graph.outputs

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def output(self) -> pd.DataFrame:
        """The output, where there is just one."""
        return self[self._only_output()]

    def summary(self) -> pd.DataFrame:
        """A row for each node: events received, sent and dropped, each reason's count, and the cache's peak.

        Returns
        -------
        DataFrame
            Indexed by the node's name.
        """
        return summarise(self._engine.graph)

    def node(self, name: str) -> Processor:
        """A node as the run left it.

        Parameters
        ----------
        name : str
            Its name in `summary`.

        Returns
        -------
        Processor
            A copy, with its state. It can go on processing events.
        """
        return self._engine.graph.node(name).processor

    def cache(self, name: str) -> pd.DataFrame:
        """A node's cache as the run left it.

        Parameters
        ----------
        name : str
            The node's name in `summary`.

        Returns
        -------
        DataFrame
            A row for each thing that it remembers. The columns depend on the processor.
        """
        return self._engine.graph.node(name).cache_frame()

    def sources(self, output: _Key | None = None) -> np.ndarray:
        """For each row of an output, the position of the input event that caused it, counted from 0.

        A row that the clock caused belongs to the event that moved the clock past it, and one that the end of a
        poll caused to the last event before that.

        Parameters
        ----------
        output : str or (str, str), optional
            The output's name, or that and a definition's name. It is needed where there are several.

        Returns
        -------
        ndarray of int
        """
        output = self._only_output() if output is None else output
        if output not in self._sources:
            self.build(output)
        return self._sources[output].copy()

    def explain(self, position: int) -> str:
        """What each node did with one input event, and why.

        If it reached an enter or exit that missed the track's earlier events, this names the node that hid them.

        Parameters
        ----------
        position : int
            The event's number, counted from 0 as in `sources`, `lint` and the Stepper. -1 is the last.

        Returns
        -------
        str
        """
        timeline = self._playback.timeline
        count = self._position if timeline.recorded is None else len(timeline.recorded_clock)
        if (
            isinstance(position, bool)
            or not isinstance(position, Integral)
            or not -count <= int(position) < count
        ):
            raise InputError(
                f"There is no event at position {position!r}: this run has {count}, counted from 0."
            )
        recorded = int(position) % count
        told = [self._explained(each) for each in timeline.arrivals_of(recorded) if each < self._position]
        blows = (f"{capitalised(blow.title)} {blow.did} it." for blow in blows_to(timeline, recorded))
        return Explanation(
            "\n".join(told) or " ".join([f"Event {recorded} has not reached the server.", *blows])
        )

    def _explained(self, position: int) -> str:
        playback, codes = self._playback, self._tracks.codes
        trace = playback.trace(position)
        causes = [*what_befell(playback.timeline, position)]
        if codes[position] >= 0:
            earlier = np.flatnonzero(codes[:position] == codes[position])
            reached = dict.fromkeys(visit.node for visit in trace.visits if visit.event is not None)
            causes += what_was_forgotten(playback, earlier, trace.event.clock, reached)
        causes = [
            *(each.removesuffix(".") for each in causes),
            *unseen_in_words(playback, self._tracks, trace),
        ]
        trace.position = int(playback.timeline.recorded_at(position))
        return explain(trace, playback.graph, causes)

    def backlog(self, name: str) -> pd.DataFrame:
        """For an enricher: the queue that its layer's modelled latency would build on the server, over time.

        Parameters
        ----------
        name : str
            The `FieldEnricher`'s name in `summary`.

        Returns
        -------
        DataFrame
            A row for each event that reached it: `received_time`, `position`, whether it was a `miss`, the `backlog`
            of unfinished events once it has arrived, and its `delay` in seconds.
        """
        return backlog(self._playback, name, self._position)

    def throughput(self, name: str) -> float:
        """For an enricher: the events a second that the server would manage, from the modelled latency.

        Parameters
        ----------
        name : str
            The `FieldEnricher`'s name in `summary`.

        Returns
        -------
        float
            Infinite if there is no latency, or no miss.
        """
        return throughput(self._playback, name, self._position)

    def counts(self, by: Literal["hour", "day"] = "day", *, tz: str | dt.tzinfo = "UTC") -> pd.DataFrame:
        """How many events each output sends an hour, or a day, beside how much of that time was recorded.

        Parameters
        ----------
        by : "hour" or "day", default "day"
        tz : str or tzinfo, default "UTC"
            The zone whose clocks say when an hour or a day begins, such as ``"America/New_York"``.

        Returns
        -------
        DataFrame
            A row for each period, even an empty one, with a column for each output, and ``hours_covered``. That leaves
            out the time before and after the feed, and each pause of the whole feed that is longer than 10 minutes and
            than five of its usual intervals. A few alerts in a day that is half covered are not a quiet day.

        Examples
        --------
        >>> import geoevent_nb as ge
        >>> run = ge.replay(ge.Service({"fast": ge.Filter("SOG > 30")}), ge.datasets.harbor())
        >>> run.counts("day").values.tolist()
        [[52.0, 1.0]]
        """
        clocks: dict[str, list[np.ndarray]] = {name: [np.empty(0, np.int64)] for name in self}
        for name, frame, _ in self.parts():
            clocks[name].append(nanoseconds(frame[CLOCK]))
        sent = {name: np.concatenate(each) for name, each in clocks.items()}
        return counts_by(
            sent, self._playback.timeline, self._position, one_of(by, ("hour", "day"), "by"), zone(tz)
        )

    def plot(self, by: Literal["hour", "day"] = "day", *, tz: str | dt.tzinfo = "UTC") -> Figure:
        """`counts` as bars.

        Parameters
        ----------
        by, tz
            As in `counts`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from ..views.results.counts import plot

        return plot(self.counts(by, tz=tz))

    @property
    def playback(self) -> Playback:
        """The service and the timeline that this run comes from."""
        return self._playback

    def played(self) -> list[Batch]:
        """Each feed's events that this run consumed."""
        return self._playback.timeline.arriving(0, self._position)

    def parts(self) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
        """For each definition in each output: the output's name, the frame and its `sources`."""
        for name in self:
            definitions = self.definition_names(name)
            for key in [(name, each) for each in definitions] if len(definitions) > 1 else [name]:
                yield name, self[key], self.sources(key)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}: {count:,} rows" for name, count in self._sizes().items())
        return f"<Run of {self._position:,} events; {sizes}>"

    def _repr_html_(self) -> str:
        from ..views.results.tables import run_html

        return str(run_html(self._position, self._sizes(), self.summary()))

    @cached_property
    def _tracks(self) -> Keys:
        return Rows(self._playback.timeline.feeds).tracks

    @cached_property
    def _engine(self) -> Engine:
        playback = self._playback
        if self._between is not None:
            engine = self._between[0]
        else:
            engine = (
                playback.end.fork() if self._position == len(playback) else playback.state_at(self._position)
            )
        engine.context.undoable = True  # The user may go on with its nodes.
        return engine

    def _only_output(self) -> str:
        if len(self) > 1:
            raise InputError(
                f"This run has several outputs: {listed(self)}. Choose one, as in run[{next(iter(self))!r}]."
            )
        return next(iter(self))

    def _sizes(self) -> dict[str, int]:
        return {
            name: len(self._frames[name]) if name in self._frames else sum(map(len, self._batches(name)))
            for name in self
        }

    def build(self, key: _Key) -> None:
        """Make an output's frame now, and not when it is first read."""
        output, wanted = key if isinstance(key, tuple) else (key, None)
        if output not in self:
            hint = did_you_mean(output, self)
            raise UnknownNameError(f"There is no output {output!r}.{hint} The outputs are {listed(self)}.")
        names = self.definition_names(output)
        if wanted is None and len(names) > 1:
            raise InputError(
                f"The output {output!r} holds events of {listed(names)}, and one frame cannot mix definitions. Read "
                f"one with run[{output!r}, {names[0]!r}], choose one with Input({names[0]!r}), or bring them to one "
                "with a FieldMapper."
            )
        if wanted is not None and wanted not in names:
            raise UnknownNameError(
                f"The output {output!r} holds no {wanted!r} events. It holds {listed(names)}."
            )
        if wanted is not None and len(names) == 1:
            self._frames[key], self._sources[key] = self[output], self._sources[output]
            return
        calls = [
            part
            for call in self._playback.outputs[output].calls
            if (part := self._so_far(output, call, wanted))
        ]
        if self._playback.timeline.has_changed:
            batch = gathered(
                output, [*chain.from_iterable(calls)], lambda batches: unmixed(combined(batches))
            )
        else:
            batch = gathered(output, calls, lambda calls: concatenate([combine(call) for call in calls]))
        self._frames[key] = self._playback.end.frame(output, batch)
        self._sources[key] = (
            np.empty(0, np.int64) if batch is None else self._playback.timeline.recorded_at(batch.cause)
        )

    def definition_names(self, output: str) -> list[str]:
        """The names of the definitions that reached an output."""
        if output in self._frames:
            return [definition_of(self._frames[output]).name]
        return list(dict.fromkeys(batch.definition.name for batch in self._batches(output)))

    def _batches(self, output: str) -> list[Batch]:
        return self._so_far(output, self._playback.outputs[output].batches)

    def _so_far(self, output: str, batches: Sequence[Batch], definition: str | None = None) -> list[Batch]:
        chosen = [batch for batch in batches if definition in (None, batch.definition.name)]
        if self._between is None:
            cuts = [(batch, int(batch.cause.searchsorted(self._position))) for batch in chosen]
        else:
            cuts = [
                (batch, int(np.searchsorted(batch.path[0], self._between[1][output]))) for batch in chosen
            ]
        return [batch if cut == len(batch) else batch.take(slice(cut)) for batch, cut in cuts if cut]
