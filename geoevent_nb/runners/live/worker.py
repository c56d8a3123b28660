"""Worker: sends a live run's steps through the service, records them and hands on the outputs."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import pandas as pd

from ...io.arcgis.layer import LayerError
from ...io.recorded.recorder import Recorder, Step
from ...io.sources.base import in_words
from ...model.batch import Batch, combine
from ...model.clock import NEVER, SECOND
from ...model.errors import GeoEventError
from ...schema.frames import to_frame
from ...service.context import Context
from ...service.engine import Engine
from ...service.flow import BatchOutputs
from ...service.graph import Graph
from .history import History
from .receiver import FIRST_WAIT, LONGEST_WAIT
from .steps import Report, halves

_QUIET_TICKS = 10 * SECOND  # A tick that sends nothing is recorded only this often.


class Worker:
    def __init__(
        self,
        graph: Graph,
        history: History,
        recorder: Recorder | None,
        on_output: Callable[[str, pd.DataFrame], object] | None,
        report: Report,
    ) -> None:
        self.engine = Engine.joining(graph.fresh(), Context())
        self.lock = threading.RLock()  # Held while the nodes' state is changing.
        self.pending: deque[Step] = deque()
        self.recorder, self._history, self._on_output, self._report = recorder, history, on_output, report
        nodes: dict[str, Any] = self.engine.graph.nodes
        self._asking = {
            name: node for name, node in nodes.items() if recorder and hasattr(node, "record_answers")
        }
        for node in self._asking.values():
            node.record_answers()
        self._recorded_until, self._wait = NEVER, FIRST_WAIT

    def work(self, stopping: threading.Event) -> None:
        """Handle what is pending. While a layer is down, its step waits, and a stop leaves it for the next start."""
        while self.pending:
            step = self.pending[0]
            try:
                line = self.recorder.describe(step) if self.recorder else {}
                with self.lock:
                    calls = self.engine.atomically(self._call, step)
            except Exception as error:
                if isinstance(error, LayerError) and error.may_pass:
                    self._report("service", "layer down", f"{error} Trying again in {self._wait:g} s.")
                    if stopping.wait(self._wait):
                        return
                    self._wait = min(2 * self._wait, LONGEST_WAIT)
                else:
                    self._isolate(self.pending.popleft(), error)
                continue
            self.pending.popleft()
            self._wait = FIRST_WAIT
            self._hand_on(step, line, calls)

    def save_problems(self) -> None:
        problems = self._history.unsaved()
        if problems:
            self._write(lambda recorder: recorder.write({"problems": problems}))

    def close(self, *, is_complete: bool) -> None:
        """End the recording with where the clock stands. It says "stopped" only if nothing was left over."""
        self.save_problems()
        line = {"until": self.engine.context.clock} | ({"stopped": True} if is_complete else {})
        self._write(lambda recorder: recorder.write(line))
        if self.recorder is not None:
            self.recorder.close()

    def _call(self, step: Step) -> list[BatchOutputs]:
        calls = [self.engine.run_batches(step.batches)] if step.size else []
        return [*calls, *self.engine.run_clock(step.until, step.polled)]

    def _isolate(self, step: Step, error: Exception) -> None:
        """Skip only the events at fault. Their poll then does not end, or it would orphan their tracks."""
        if step.polled is not None:
            self._report(
                "service", "failed poll", f"A poll of {step.polled!r} was not ended: {in_words(error)}"
            )
        if step.size > 1 and self._fits(step):
            self.pending.extendleft(reversed(halves(step)))
        elif step.size:
            for event in (event for batch in step.batches for event in batch.events()):
                self._report("service", "failed event", in_words(error), repr(dict(event)))
        elif step.polled is None:
            self._report("service", "warning", f"The clock cannot move: {in_words(error)}")

    def _fits(self, step: Step) -> bool:
        """If not, the fault is in the fields, and every event would fail alike."""
        try:
            self.engine.graph.definitions_sent([batch.definition for batch in step.batches], guess=False)
        except GeoEventError:
            return len({batch.definition.name for batch in step.batches}) > 1
        return True

    def _hand_on(self, step: Step, line: dict[str, Any], calls: list[BatchOutputs]) -> None:
        outputs = {
            name: [each for call in calls for each in _by_name(call[name])]
            for name in self.engine.graph.outputs
        }
        if (
            step.size
            or step.polled
            or any(outputs.values())
            or step.until - _QUIET_TICKS > self._recorded_until
        ):
            answers = {name: said for name, node in self._asking.items() if (said := node.export_answers())}
            self._write(lambda recorder: recorder.write_step(step, line, answers))
            self._recorded_until = step.until
        with self.lock:
            self._history.note(step.batches, outputs)
        for name, batches in outputs.items():
            for batch in batches if self._on_output is not None else ():
                try:
                    self._on_output(name, to_frame(batch))  # type: ignore[misc]
                except Exception as error:
                    self._report(name, "on_output", in_words(error))

    def _write(self, write: Callable[[Recorder], None]) -> None:
        if self.recorder is None:
            return
        try:
            write(self.recorder)
        except OSError as error:  # What came after a gap would replay wrongly, so the recording ends here.
            recorder, self.recorder = self.recorder, None
            self._report(recorder.path.name, "recording", f"Recording has ended: {error}. The run goes on.")
            recorder.abandon()


def _by_name(batches: list[Batch]) -> list[Batch]:
    """One batch for each definition's name."""
    alike: dict[Any, list[Batch]] = {}
    for batch in batches:
        alike.setdefault((batch.definition.name, tuple(batch.definition.fields)), []).append(batch)
    return [combine(each) for each in alike.values()]
