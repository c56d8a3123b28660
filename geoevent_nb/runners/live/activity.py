"""Activity: the counts of a live run, and its latest events, outputs and problems, in bounded memory."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...io.recorded.problems import Problem
from ...model.batch import Batch, by_definition
from ...model.definition import Definition

MOST_ROWS = MOST_PROBLEMS = 1000
_MOST_EVENTS, _LONGEST_TEXT, _MOST_PIECES = 3000, 2000, 32


class Latest:
    """The last rows of a stream."""

    def __init__(self, most: int) -> None:
        self._most, self.total = most, 0
        self.batches: list[Batch] = []  # Replaced, never changed, so that another thread can read it.

    def add(self, batches: Sequence[Batch]) -> None:
        """Batches whose causes number their rows from `total` on."""
        self.total += sum(map(len, batches))
        first = self.total - self._most
        cuts = [(batch, int(batch.cause.searchsorted(first))) for batch in (*self.batches, *batches)]
        # Row numbers and not a slice, which would keep the whole batch alive.
        kept = [
            batch.take(np.arange(cut, len(batch))).compact() if cut else batch
            for batch, cut in cuts
            if cut < len(batch)
        ]
        self.batches = by_definition(kept) if len(kept) > _MOST_PIECES else kept


class Activity:
    def __init__(self, outputs: Sequence[str]) -> None:
        self.events = Latest(_MOST_EVENTS)
        self.outputs = {name: Latest(MOST_ROWS) for name in outputs}
        self.sent: deque[int] = deque(maxlen=_MOST_EVENTS)  # Those of `events` that reached an output.
        self.definitions: set[Definition] = set()  # All that the events have had.
        self.problem_counts: Counter[str] = Counter()
        self._problems: deque[Problem] = deque(maxlen=MOST_PROBLEMS)
        self._unsaved: list[Problem] = []
        self._lock = threading.Lock()

    @property
    def problems(self) -> list[Problem]:
        with self._lock:
            return list(self._problems)

    def report(self, problem: Problem) -> None:
        problem = problem._replace(
            message=problem.message[:_LONGEST_TEXT], record=problem.record and problem.record[:_LONGEST_TEXT]
        )
        with self._lock:
            self.problem_counts[problem.kind] += 1
            # A warning that comes with every batch must not push the others out.
            if problem.kind != "warning" or all(problem[1:] != known[1:] for known in self._problems):
                self._problems.append(problem)
                self._unsaved.append(problem)

    def unsaved(self) -> list[Problem]:
        with self._lock:
            problems, self._unsaved = self._unsaved, []
        return problems

    def note(self, events: Sequence[Batch], outputs: Mapping[str, Sequence[Batch]]) -> None:
        """`outputs` has each output's batches in order."""
        causes = np.sort(np.concatenate([np.empty(0, np.int64), *(batch.cause for batch in events)]))
        for name, batches in outputs.items():
            for batch in batches:
                own = batch.cause[batch.cause >= 0][-_MOST_EVENTS:]
                self.sent.extend((self.events.total + causes.searchsorted(own)).tolist())
                latest = self.outputs[name]
                latest.add([replace(batch, cause=latest.total + np.arange(len(batch)), path=())])
        self.definitions.update(batch.definition for batch in events)
        start = self.events.total
        self.events.add([replace(batch, cause=start + causes.searchsorted(batch.cause)) for batch in events])
