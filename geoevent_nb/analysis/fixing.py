"""Choosing a fix: replay each candidate, and offer the one that ends the fault and comes nearest to the truth."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..model.errors import GeoEventError
from ..runners.rows import Rows
from .edits import Edit, Fix, Separate, edited
from .experiments import differences, fields_of
from .fault import Fault
from .trial import Trial, Unchecked, Unplayable
from .wiring import is_archive, outputs_fed

_NEAR_ENOUGH = 0.05  # A fix that leaves no more than this share of the harm ends the search.


class _Result(NamedTuple):
    """How a candidate did."""

    trial: Trial
    distance: int  # The rows by which the outputs to be fixed differ from the truth.
    disturbed: list[str]  # The outputs that it made worse, or should have left alone.


def _loses_a_field(before: Rows, after: Rows) -> bool:
    return len(after) > 0 and not fields_of(before) <= fields_of(after)


class FixFinder:
    """The search for one fault's fix. `is_present` says whether another trial has the same fault."""

    def __init__(self, trial: Trial, name: str, fault: Fault, is_present: Callable[[Trial], bool]) -> None:
        self._trial, self._name, self._fault, self._is_present = trial, name, fault, is_present
        self._before: dict[str, int] = {}
        self.obstacle = ""  # Why a candidate could not be replayed.

    def best(self) -> Fix | None:
        if not self._trial.is_played:
            return self._first_that_fits()
        best: tuple[int, Fix] | None = None
        for candidate in self._fault.candidates:
            edits, result = self._tried(tuple(candidate))
            if (
                result is None
                or (best is not None and result.distance >= best[0])
                or not self._ends_it(result)
            ):
                continue
            best = result.distance, Fix(edits, result.trial.graph, True)
            if result.distance <= _NEAR_ENOUGH * sum(self._before.values()):
                break
        return best and best[1]

    def _tried(self, edits: tuple[Edit, ...]) -> tuple[tuple[Edit, ...], _Result | None]:
        """A candidate that disturbs other outputs gets a second chance, on nodes that it does not share with them."""
        result = self._result(edits)
        if result is not None and result.disturbed:
            spared = [output for output in result.disturbed if output in self._trial.graph.outputs]
            separate = Separate.from_edits(self._trial.graph, spared, edits)
            edits, result = (
                ((separate, *edits), self._result((separate, *edits))) if separate else (edits, None)
            )
        return edits, None if result is None or result.disturbed else result

    def _result(self, edits: tuple[Edit, ...]) -> _Result | None:
        trial, fault = self._trial, self._fault
        try:
            fixed = trial.after(*edits, keep=False)
        except Unplayable as error:
            self.obstacle = self.obstacle or str(error)
            return None
        if fixed.outputs.keys() != trial.outputs.keys():
            return None
        to_fix = self._outputs_to_fix()
        disturbed = [each for each in trial.outputs if self._is_disturbed(fixed, each, each in to_fix)]
        if any(_loses_a_field(trial.output(each), fixed.output(each)) for each in trial.outputs):
            return None
        if fault.truth is None:
            return _Result(fixed, 0, disturbed)
        after = {output: self._distance(fixed, output) for output in to_fix}
        if any(after.values()):
            self._before = self._before or {output: self._distance(trial, output) for output in to_fix}
            disturbed += [output for output in to_fix if after[output] > self._before[output]]
            if not disturbed and after == self._before:
                return None
        return _Result(fixed, sum(after.values()), disturbed)

    def _is_disturbed(self, fixed: Trial, output: str, is_to_fix: bool) -> bool:
        trial, fault = self._trial, self._fault
        before, after = trial.output(output), fixed.output(output)
        if not is_to_fix:
            return fields_of(before) != fields_of(after) or bool(differences(trial, fixed, output))
        # One output of several that passes every event on is an archive, and must keep even the bad reports.
        graph = trial.played_graph
        if fault.excused is None or len(graph.outputs) == 1:
            return False
        return is_archive(graph, output) and len(after) < len(before)

    def _outputs_to_fix(self) -> list[str]:
        if self._fault.truth is not None:
            return self._fault.harm.harmed_outputs
        return outputs_fed(self._trial.played_graph, self._name) if self._fault.is_better else []

    def _distance(self, trial: Trial, output: str) -> int:
        truth, excused = self._fault.truth, self._fault.excused
        assert truth is not None
        if trial is truth:
            return 0
        wrong = differences(trial, truth, output)
        return wrong.count - (
            0 if excused is None else int(np.isin(wrong.b.recorded[wrong.extra], excused).sum())
        )

    def _ends_it(self, result: _Result) -> bool:
        fault = self._fault
        if fault.is_better is not None and not fault.is_better(result.trial):
            return False
        return result.trial is fault.truth or not self._still_has_it(result.trial)

    def _still_has_it(self, trial: Trial) -> bool:
        try:
            return self._name in trial.graph.nodes and self._is_present(trial)
        except Unchecked:
            return False

    def _first_that_fits(self) -> Fix | None:
        """With no replay of the service to go by: the first candidate after which the fault no longer shows."""
        trial, graph = self._trial, self._trial.graph
        others = [output for output in graph.outputs if output not in outputs_fed(graph, self._name)]
        for candidate in self._fault.candidates:
            separate = None if trial.has_feed else Separate.from_edits(graph, others, candidate)
            edits = (separate, *candidate) if separate else tuple(candidate)
            try:
                fixed = Trial(edited(graph, edits), trial.timeline if trial.has_feed else None)
            except GeoEventError:
                continue
            if not self._still_has_it(fixed):
                return Fix(edits, fixed.graph, trial.has_feed and self._plays(fixed))
        return None

    def _plays(self, fixed: Trial) -> bool:
        try:
            return self._trial.of(fixed.graph).is_played
        except Unplayable:
            return False
