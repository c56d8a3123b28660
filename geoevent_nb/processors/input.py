"""Input: takes the events of one definition."""

from __future__ import annotations

from collections.abc import Iterator

from ..expressions.reads import DEFINITION_NAME
from ..model.batch import Batch
from ..model.event import Event
from ..model.options import text
from ..service.built_in import BuiltIn
from ..service.form import DEFINITION, Form, Parameter
from ..service.traits import Outcome, Traits

OTHER_DEFINITION = Outcome("dropped", "other definition")


class Input(BuiltIn):
    """The start of a branch, which takes the events of one definition.

    Parameters
    ----------
    definition : str, optional
        *GeoEvent Definition Name*: the name of a feed. By default it takes every feed.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> gps, engine = (ge.Event({}, ge.Definition(name, ["id"])) for name in ("GPS", "Engine"))
    >>> [len(ge.Input("GPS").process(event)) for event in (gps, engine)]
    [1, 0]
    """

    def __init__(self, definition: str | None = None, *, name: str | None = None) -> None:
        self._wanted = None if definition is None else text(definition, "definition")
        self.traits = Traits(
            is_input=True,
            reads=(DEFINITION_NAME,),
            writes=(),
            expects=() if self._wanted is None else (self._wanted,),
        )

    def handle(self, event: Event) -> Iterator[Event]:
        name = event.definition.name
        if self.name_after(name):
            self.say(lambda: f"took this {name} event")
            yield event
        else:
            self.count(
                OTHER_DEFINITION, lambda: f"not for this input: it takes {self._wanted}, and this is {name}"
            )

    def handle_batch(self, batch: Batch) -> Batch:
        if self.name_after(batch.definition.name):
            return batch
        self.count_rows(OTHER_DEFINITION, batch)
        return batch.take(slice(0))

    def name_after(self, name: str) -> str | None:
        return name if self._wanted in (None, name) else None

    form = Form(
        "Input", Parameter("GeoEvent Definition Name", "", "definition", DEFINITION, None), exported_as=""
    )

    def caption(self) -> str:
        return self._wanted or "every feed"
