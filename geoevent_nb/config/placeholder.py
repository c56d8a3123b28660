"""Placeholder: keeps the place of a node that could not be carried over."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..model.batch import Batch
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event
from ..model.variables import reference_to
from ..service.built_in import BuiltIn
from ..service.form import Sheet
from ..service.traits import Outcome, Traits

PASSED_THROUGH = Outcome("note", "passed through")


class Placeholder(BuiltIn):
    """An event that reaches it is an error, unless the user has asked for `passes`."""

    def __init__(self, processor: str, reason: str, passes: bool, *, name: str | None = None) -> None:
        self._processor, self._reason, self._passes = processor, reason, passes
        self.traits = Traits(is_placeholder=True, opaque=not passes)

    def handle(self, event: Event) -> Iterator[Event]:
        self._refuse_unless_passing()
        self.count(PASSED_THROUGH, lambda: f"passed unchanged, where the server would run {self._processor}")
        yield event

    def handle_batch(self, batch: Batch) -> Batch:
        self._refuse_unless_passing()
        self.count_rows(PASSED_THROUGH, batch)
        return batch

    def _refuse_unless_passing(self) -> None:
        if not self._passes:
            raise InputError(
                f"An event reached this {self._processor}, which was not carried over. {self._reason} Give "
                f"read_config stand_ins={{{self.name!r}: processor}}, or pass_through=[{self.name!r}] to send "
                "events on unchanged (--pass-through on the command line)."
            )

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        return list(definitions) if guess or self._passes else []

    def sheet(self) -> Sheet:
        return Sheet(
            self._processor, {}, ("It was not carried over: keep its settings as the server has them.",)
        )

    def caption(self) -> str:
        return f"{self._processor}: {'passes events through' if self._passes else 'not carried over'}"

    def __repr__(self) -> str:
        if self._passes:
            return f"ge.NoOperation(name={self.name!r})"
        return reference_to(self, f"placeholder for {self.name}")
