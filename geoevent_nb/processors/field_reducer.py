"""FieldReducer: removes fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..model.batch import Batch
from ..model.definition import Definition, members_of
from ..model.errors import InputError
from ..model.event import Event, new_event
from ..model.options import names, text
from ..service.built_in import BuiltIn
from ..service.form import Form, Parameter, Server, Sheet, ValueFormat, new_definition
from ..service.traits import Traits


def _with_members(text: str, server: Server) -> list[str]:
    """On the server, removing a group removes its members."""
    return [
        each for field in names(text, "fields") for each in members_of(field, server.definitions.values())
    ]


class FieldReducer(BuiltIn):
    """Remove fields, and their tags.

    Parameters
    ----------
    remove : list of str, or str
        *Fields to Remove*: fields or tags, as a list or as comma-separated text.
    definition : str, optional
        *Resulting GeoEvent Definition Name*. By default the output keeps its input's name.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> [event] = ge.FieldReducer(remove="TRACK_ID, crew").process({"track_id": "T1", "crew": 4, "speed": 9})
    >>> list(event), event.track_id
    (['speed'], None)
    """

    def __init__(
        self, *, remove: str | Iterable[str], definition: str | None = None, name: str | None = None
    ) -> None:
        self._remove = names(remove, "remove")
        if not self._remove:
            raise InputError("remove is empty. Name at least one field.")
        self.output_name = None if definition is None else text(definition, "definition")
        self.traits = Traits(reads=(), writes=(), removes=tuple(self._remove), managed=True)

    def prepare(self, definition: Definition) -> Definition:
        return definition.derive(self.output_name, remove=map(definition.resolve, self._remove))

    def handle(self, event: Event) -> Iterator[Event]:
        output = self.plan(event.definition)
        self.say(lambda: f"removed {', '.join(self._remove)}")
        yield new_event({field: event[field] for field in output.fields}, output, event.clock)

    def handle_batch(self, batch: Batch) -> Batch:
        return batch.derive(self.plan(batch.definition))

    form = Form(
        "Field Reducer",
        new_definition(label="Resulting GeoEvent Definition Name"),
        Parameter("Fields to Remove", "fields", "remove", ValueFormat(",".join, _with_members)),
    )

    def sheet(self) -> Sheet:
        return self.form.fill({"definition": self.output_name, "remove": self._remove})

    def caption(self) -> str:
        return f"without {', '.join(self._remove)}"
