"""From what the sources delivered to calls to the service."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from ...io.recorded.problems import in_words
from ...io.recorded.recorder import LiveStep
from ...io.recorded.spellings import Spelled
from ...io.sources.base import Source
from ...io.sources.decoder import Decoded
from ...io.sources.polling import PollDecoder
from ...model.batch import Batch, by_definition
from ...model.errors import listening
from .inbox import Arrival
from .needs import ServiceNeeds

Report: TypeAlias = Callable[..., None]  # Where, kind, message, and the record if there is one.


class StepMaker:
    def __init__(self, sources: Sequence[Source], needs: ServiceNeeds, report: Report) -> None:
        self._sources, self._needs, self._report = sources, needs, report
        self.keeps_time = len(sources) == 1 and sources[0].keeps_time
        self.received = [0] * len(sources)
        self.polls = [0] * len(sources)
        self._position = 0

    def steps(self, arrivals: Sequence[Arrival]) -> Iterator[LiveStep]:
        """A poll is a step of its own. What lies between polls is one step, whichever sources it came from."""
        for is_alone, group in groupby(
            arrivals, lambda each: each.delivery.is_poll or bool(each.delivery.polled)
        ):
            run = list(group)
            if is_alone:
                yield from filter(None, map(self._poll, run))
            else:
                batches, spelled = self._events(run)
                yield LiveStep(batches, self._time(run[-1]), spelled=spelled)

    def _time(self, arrival: Arrival) -> int:
        return (
            arrival.clock if not self.keeps_time or arrival.delivery.clock is None else arrival.delivery.clock
        )

    def _poll(self, arrival: Arrival) -> LiveStep | None:
        source, delivery, now = self._sources[arrival.source], arrival.delivery, self._time(arrival)
        batches, settle, spelled = [], None, []
        if delivery.is_poll:
            assert isinstance(source.decoder, PollDecoder)
            (answer,) = delivery.records
            try:
                decoded = self._decoded(source, source.decoder.poll, answer)
            except Exception as error:
                body = answer.body[:2000].decode(errors="replace") if isinstance(answer.body, bytes) else None
                self._report(
                    repr(source),
                    "failed poll",
                    source.scrubbed(in_words(error)),
                    body and source.scrubbed(body),
                )
                if delivery.on_settled is not None:
                    delivery.on_settled([])
                return None
            for batch, cells in zip(decoded.batches, decoded.spellings, strict=True):
                causes = self._position + np.arange(len(batch), dtype=np.int64)
                batches = [replace(batch, clock=np.full(len(batch), now, np.int64), cause=causes)]
                spelled = [Spelled(batches[0], cells)]
                settle = delivery.on_settled and _Receipt(causes, delivery.on_settled)
                self._position += len(batch)
                self.received[arrival.source] += len(batch)
        self.polls[arrival.source] += 1
        return LiveStep(batches, now, delivery.polled or source.decoder.feed_name, settle, spelled)

    def _events(self, arrivals: Sequence[Arrival]) -> tuple[list[Batch], list[Spelled]]:
        """Each source's records are read together, and then numbered in their order of arrival."""
        sizes = [len(arrival.delivery.records) for arrival in arrivals]
        stamps = np.repeat([arrival.clock for arrival in arrivals], sizes)
        turns = np.repeat(np.arange(len(arrivals)), sizes)
        owners = np.array([arrival.source for arrival in arrivals])[turns]
        batches, spellings, places, within = [], [], [], []
        for number, source in enumerate(self._sources):
            records = [
                each for arrival in arrivals if arrival.source == number for each in arrival.delivery.records
            ]
            own = np.flatnonzero(owners == number)
            decoded = self._decoded(source, source.decoder.records, records) if records else Decoded(records)
            for batch, cells in zip(decoded.batches, decoded.spellings, strict=True):
                batches.append(batch)
                spellings.append(cells)
                places.append(own[batch.cause])
                # The feeds of one Play come together, and keep the order that they had among themselves.
                within.append(np.broadcast_to(batch.path[0], len(batch)) if batch.path else places[-1])
                self.received[number] += len(batch)
        if not batches:
            return [], []
        order = np.lexsort([np.concatenate(within), turns[np.concatenate(places)]])
        causes = np.empty_like(order)
        causes[order] = self._position + np.arange(len(order))
        self._position += len(order)
        pieces = np.split(causes, np.cumsum([len(batch) for batch in batches])[:-1])
        numbered = [
            replace(batch, clock=batch.clock if self.keeps_time else stamps[own], cause=cause, path=())
            for batch, own, cause in zip(batches, places, pieces, strict=True)
        ]
        return by_definition([batch for batch in numbered if len(batch)]), list(
            map(Spelled, numbered, spellings)
        )

    def _decoded(self, source: Source, decode: Callable[[Any], Decoded], given: Any) -> Decoded:
        """Decode, list what was amiss, and add the fields that the service misses."""
        where = repr(source)
        with listening(lambda words: self._report(where, "warning", source.scrubbed(words))):
            decoded = decode(given)
            if not source.keeps_time:  # What is played has had all its fields from the start.
                decoded.batches = list(map(self._needs.completed, decoded.batches))
        for fault in sorted(decoded.faults, key=lambda fault: fault.place):
            self._report(where, fault.kind, source.scrubbed(fault.why), source.scrubbed(fault.text))
        return decoded


class _Receipt:
    """Tells a source which rows of its poll the service took, once that is known of them all."""

    def __init__(self, causes: np.ndarray, on_settled: Callable[[Sequence[int]], None]) -> None:
        self._first, self._open, self._on_settled = causes[0], len(causes), on_settled
        self._taken: list[int] = []

    def __call__(self, batches: Sequence[Batch], were_taken: bool) -> None:
        for batch in batches:
            self._open -= len(batch)
            self._taken += (batch.cause - self._first).tolist() if were_taken else []
        if not self._open:
            self._on_settled(self._taken)


def halves(step: LiveStep) -> tuple[LiveStep, LiveStep]:
    """The earlier and the later events, neither of which ends a poll."""
    causes = np.sort(np.concatenate([batch.cause for batch in step.batches]))
    cuts = [int(batch.cause.searchsorted(causes[len(causes) // 2])) for batch in step.batches]
    early = [batch.take(slice(cut)) for batch, cut in zip(step.batches, cuts, strict=True) if cut]
    late = [
        batch.take(slice(cut, None))
        for batch, cut in zip(step.batches, cuts, strict=True)
        if cut < len(batch)
    ]
    middle = max(int(batch.clock[-1]) for batch in early)
    whole = step._replace(polled=None)
    return whole._replace(batches=early, until=middle), whole._replace(batches=late)
