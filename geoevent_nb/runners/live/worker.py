"""Worker: sends a live run's steps through the service, records them and hands on the outputs."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import pandas as pd

from ...io.arcgis.layer import LayerError
from ...io.recorded.problems import in_words
from ...io.recorded.recorder import LiveStep, Recorder
from ...model.batch import Batch, combine
from ...model.clock import NEVER, SECOND
from ...model.errors import GeoEventError
from ...schema.frames import to_frame
from ...service.context import Context
from ...service.engine import Engine
from ...service.flow import BatchOutputs
from ...service.graph import Graph
from .activity import Activity
from .receiver import FIRST_WAIT, LONGEST_WAIT
from .steps import Report, halves

_TRIES_ON_A_FAULT = (
    3  # A server's fault on some edits may be a passing one. After so many, a row is to blame.
)
_QUIET_TICKS = 10 * SECOND  # A tick that sends nothing is recorded only this often.


class Worker:
    def __init__(
        self,
        graph: Graph,
        activity: Activity,
        recorder: Recorder | None,
        on_output: Callable[[str, pd.DataFrame], object] | None,
        report: Report,
    ) -> None:
        self.engine = Engine.joining(graph.fresh(), Context())
        self.lock = threading.RLock()  # Held while the nodes' state is changing.
        self.pending: deque[LiveStep] = deque()
        self.recorder, self._activity, self._on_output, self._report = recorder, activity, on_output, report
        for node in self.engine.graph.nodes.values() if recorder else ():
            node.record_answers()
        self._recorded_until, self._wait, self._faults = NEVER, FIRST_WAIT, 0
        self._has_gaps = False  # Whether an event could not be recorded.

    def work(self, stopping: threading.Event) -> None:
        """Handle what is pending. While a layer is down, its step waits, and a stop leaves it for the next start."""
        while self.pending:
            step, line = self.pending[0], None
            try:
                line = self.recorder.describe(step) if self.recorder else {}
                with self.lock:
                    calls = self.engine.atomically(self._call, step)
            except Exception as error:
                if not self._may_pass(error):
                    self._isolate(self.pending.popleft(), line, error)
                elif isinstance(error, LayerError) and not self._wait_out(error, stopping):
                    return
            else:
                self._wait = FIRST_WAIT
                self._hand_on(self.pending.popleft(), line, calls)
        self._faults = 0

    def _may_pass(self, error: Exception) -> bool:
        if not isinstance(error, LayerError):
            return False
        self._faults += error.may_be_one_row
        return error.may_pass and not (error.may_be_one_row and self._faults >= _TRIES_ON_A_FAULT)

    def _wait_out(self, error: LayerError, stopping: threading.Event) -> bool:
        """False if a stop came first."""
        if error.may_be_one_row:  # That is soon known, and a stop should still finish the other rows.
            time.sleep(FIRST_WAIT)
            return True
        wait, self._wait = max(self._wait, error.retry_after), min(2 * self._wait, LONGEST_WAIT)
        self._report("service", "layer down", f"{error} Trying again in {wait:g} s.")
        return not stopping.wait(wait)

    def save_problems(self) -> None:
        problems = self._activity.unsaved()
        if problems:
            self._write(lambda recorder: recorder.write({"problems": problems}))

    def close(self, *, is_complete: bool) -> None:
        """End the recording with where the clock stands. It says "stopped" only if nothing was left over."""
        self.save_problems()
        line = {"until": self.engine.context.clock} | (
            {"stopped": True} if is_complete and not self._has_gaps else {}
        )
        self._write(lambda recorder: recorder.write(line))
        if self.recorder is not None:
            self.recorder.close()

    def _call(self, step: LiveStep) -> list[BatchOutputs]:
        calls = [self.engine.run_batches(step.batches)] if step.size else []
        return [*calls, *self.engine.run_clock(step.until, step.polled)]

    def _isolate(self, step: LiveStep, line: dict[str, Any] | None, error: Exception) -> None:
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
            self._record_failure(step, line, error)
            self._settle(step, were_taken=False)
            self.pending.appendleft(LiveStep((), step.until))
        elif step.polled is None:
            self._report("service", "warning", f"The clock cannot move: {in_words(error)}")

    def _record_failure(self, step: LiveStep, line: dict[str, Any] | None, error: Exception) -> None:
        self._has_gaps |= line is None
        if line:
            failed: dict[str, Any] = {part: line[part] for part in ("batches", "spellings") if part in line}
            failed["failed"] = error.node if isinstance(error, LayerError) else None
            self._write(lambda recorder: recorder.write_step(step, failed | self._answers()))

    def _answers(self) -> dict[str, Any]:
        """What real layers have answered since the last line of the recording, for the next."""
        nodes = self.engine.graph.nodes
        answers = {name: said for name, node in nodes.items() if (said := node.export_answers())}
        return {"answers": answers} if answers else {}

    def _settle(self, step: LiveStep, *, were_taken: bool) -> None:
        try:
            if step.settle is not None:
                step.settle(step.batches, were_taken)
        except GeoEventError as error:
            self._report("service", "not deleted", f"The polled rows will come again. {error}")

    def _fits(self, step: LiveStep) -> bool:
        """If not, the fault is in the fields, and every event would fail alike."""
        try:
            self.engine.graph.definitions_sent([batch.definition for batch in step.batches], guess=False)
        except GeoEventError:
            return len({batch.definition.name for batch in step.batches}) > 1
        return True

    def _hand_on(self, step: LiveStep, line: dict[str, Any], calls: list[BatchOutputs]) -> None:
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
            self._write(lambda recorder: recorder.write_step(step, line | self._answers()))
            self._recorded_until = step.until
        with self.lock:
            self._activity.note(step.batches, outputs)
        for name, batches in outputs.items():
            for batch in batches if self._on_output is not None else ():
                try:
                    self._on_output(name, to_frame(batch))  # type: ignore[misc]
                except Exception as error:
                    self._report(name, "on_output", in_words(error))
        self._settle(step, were_taken=True)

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
        definition = batch.definition
        alike.setdefault((definition.name, *definition.fields, *definition.tags.items()), []).append(batch)
    return [combine(each) for each in alike.values()]
