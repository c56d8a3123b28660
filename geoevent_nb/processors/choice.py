"""Choice: send each event down the first branch whose condition is true."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..expressions.conditions import Condition, as_condition
from ..model.batch import Batch
from ..model.errors import InputError
from ..model.event import Event
from ..model.options import text
from ..service.chain import Chain, branch
from ..service.form import CONDITION, Form, Parameter, ParameterRows
from ..service.traits import Outcome, Traits
from .shared.spatial_node import ConditionNode

NO_BRANCH = Outcome("dropped", "no branch")


class Choice(ConditionNode):
    """Send each event down the first branch whose condition is true.

    `choice["label"]` is one branch. Used with no label, it passes every branch's events.

    Parameters
    ----------
    when : dict of str to str or Condition
        *When*: each branch's label and condition, in the order that they are tried.
    otherwise : str, optional
        *Otherwise*: the label of a branch for the remaining events, which are dropped without it.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    An event that meets two conditions takes only the first.

    >>> import geoevent_nb as ge
    >>> choice = ge.Choice({"fast": "speed > 65", "moving": "speed > 0"}, otherwise="still")
    >>> service = ge.Service({label: choice[label] for label in ("fast", "moving", "still")})
    >>> {label: len(events) for label, events in service.process({"speed": 70}).items()}
    {'fast': 1, 'moving': 0, 'still': 0}
    """

    traits = Traits(reads=(), writes=(), hides=True)

    def __init__(
        self, when: Mapping[str, Condition | str], *, otherwise: str | None = None, name: str | None = None
    ) -> None:
        if not isinstance(when, Mapping) or not when:
            raise InputError('when must be a dict of label to condition, such as {"fast": "speed > 65"}.')
        self._when = {text(label, "A label"): as_condition(condition) for label, condition in when.items()}
        self._otherwise = None if otherwise is None else text(otherwise, "otherwise")
        if otherwise in self._when:
            raise InputError(f"otherwise={otherwise!r} is already the label of a condition. Choose another.")
        labels = (*self._when, *filter(None, [otherwise]))
        self._taken = {label: Outcome("note", f"branch: {label}") for label in labels}
        self.traits = replace(self.traits, ports=labels)
        self._ask(conditions=list(self._when.values()))

    def __getitem__(self, label: str) -> Chain:
        """The events that take one branch."""
        return branch(self, label)

    def handle(self, event: Event) -> Iterator[Event]:
        observed = self._observe(event, self.plan(event.definition))
        chosen = next((label for label, when in self._when.items() if when.test(event, observed)), None)
        self.port = label = chosen or self._otherwise

        def why() -> str:
            deciding = self.traits.conditions if chosen is None else [self._when[chosen]]
            return "; ".join(condition.explain(event, observed) for condition in deciding)

        if label is None:
            self.count(NO_BRANCH, lambda: f"dropped, as no branch takes it: {why()}", **self._facts(observed))
        else:
            self.count(self._taken[label], lambda: f"took {label!r}: {why()}", **self._facts(observed))
            yield event

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        if self.traits.stateful and len(batches) > 1:  # They may share a cache, so they go in arrival order.
            return super().handle_stream(batches, until)
        return [taken for batch in batches for taken in self._branches(batch)]

    def _branches(self, batch: Batch) -> Iterator[Batch]:
        observed = self._observe_batch(batch, self.plan(batch.definition))
        left = np.ones(len(batch), bool)
        for label, outcome in self._taken.items():
            taken = left & self._when[label].test_batch(batch, observed).true if label in self._when else left
            left = left & ~taken
            self.count_rows(outcome, batch, taken)
            if taken.any():
                yield batch.take(taken).through(label)
        self.count_rows(NO_BRANCH, batch, left)

    form = Form(
        "Choice",
        ParameterRows("When", "", "when", CONDITION),
        Parameter("Otherwise", "", "otherwise", default=None),
        exported_as="",
    )

    def caption(self) -> str:
        return ", ".join(self.traits.ports)
