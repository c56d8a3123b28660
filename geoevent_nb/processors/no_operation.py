"""NoOperation: passes every event on."""

from __future__ import annotations

from collections.abc import Iterator

from ..model.batch import Batch
from ..model.event import Event
from ..service.built_in import BuiltIn
from ..service.form import Form
from ..service.traits import Traits


class NoOperation(BuiltIn):
    """Pass every event on unchanged. On the server it is a junction, where routes meet or part.

    Parameters
    ----------
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> dict(ge.NoOperation().process({"speed": None})[0])
    {'speed': None}
    """

    traits = Traits(reads=(), writes=())

    def __init__(self, *, name: str | None = None) -> None:
        pass

    def handle(self, event: Event) -> Iterator[Event]:
        self.say(lambda: "passed it on unchanged")
        yield event

    def handle_batch(self, batch: Batch) -> Batch:
        return batch

    form = Form("No Operation")

    def caption(self) -> str:
        return "passes everything"
