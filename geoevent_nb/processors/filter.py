"""Filter: pass the events for which a condition is true."""

from __future__ import annotations

from collections.abc import Iterator

from ..expressions.conditions import Condition, as_condition
from ..model.batch import Batch
from ..model.event import Event
from ..service.form import CONDITION, Form, Parameter
from ..service.traits import Outcome, Traits
from .shared.spatial_node import ConditionNode

FALSE = Outcome("dropped", "condition false")
UNKNOWN = Outcome("dropped", "condition unknown")


class Filter(ConditionNode):
    """Pass the events for which a condition is true.

    As in SQL, a comparison with a null is unknown, and an event is dropped on unknown as on false. Enter and exit
    compare each event with the last one that this filter received for its track. Every enter and exit in the
    condition sees every event: there is no short circuit.

    Parameters
    ----------
    condition : str or Condition
        SQL `WHERE` text, or `where` and `spatial` combined with `&`, `|` and `~`.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> speeding = ge.Filter("speed > 65")
    >>> [len(speeding.process({"speed": speed})) for speed in (66, 65, None)]
    [1, 0, 0]
    """

    traits = Traits(reads=(), writes=(), hides=True)

    def __init__(self, condition: Condition | str, *, name: str | None = None) -> None:
        self._condition = as_condition(condition)
        self._ask(conditions=[self._condition])

    def handle(self, event: Event) -> Iterator[Event]:
        observed = self._observe(event, self.plan(event.definition))
        truth = self._condition.test(event, observed)
        facts = self._facts(observed) if observed else {}
        if truth:
            self.say(lambda: f"passed: {self._condition.explain(event, observed)}", **facts)
            yield event
        else:
            outcome = UNKNOWN if truth is None else FALSE
            self.count(outcome, lambda: f"dropped: {self._condition.explain(event, observed)}", **facts)

    def handle_batch(self, batch: Batch) -> Batch:
        observed = self._observe_batch(batch, self.plan(batch.definition))
        true, unknown = self._condition.test_batch(batch, observed)
        self.count_rows(UNKNOWN, batch, unknown)
        self.count_rows(FALSE, batch, ~(true | unknown))
        return batch.take(true)

    form = Form("Filter", Parameter("Conditions", "", "condition", CONDITION), exported_as="")

    def caption(self) -> str:
        return self._condition.describe()
