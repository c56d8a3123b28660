"""MessageFormatter: the email or text message that an output would send, on paper."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..expressions.reads import names_in
from ..expressions.templates import Template
from ..expressions.values import Value
from ..model.batch import Batch
from ..model.columns import nulls
from ..model.definition import Definition
from ..model.errors import shortened
from ..model.event import Event, new_event
from ..model.fields import STRING, TEXT
from ..service.built_in import BuiltIn
from ..service.form import Form, Parameter
from ..service.traits import Outcome, Traits

LEFT_BLANK = Outcome("note", "null in the message")
ADDED_RECIPIENTS = Outcome("note", "a value adds recipients")
_BETWEEN_ADDRESSES = "[,;]"
_FIELDS = ("body", "subject", "to")


class _MessagePlan(NamedTuple):
    values: dict[str, Value]
    output: Definition


class MessageFormatter(BuiltIn):
    """Fill in the templates of an email or a text message, as the fields ``body``, ``subject`` and ``to``.

    It sends nothing anywhere. In a template, ``${name}`` stands for a field, a tag, a nested path,
    ``$RECEIVED_TIME`` or ``$DEFINITION_NAME``. A name that the definition lacks is an error before the first event.
    Templates are filled in once, so a value that holds ``${...}`` stays as it is. A null leaves a blank, and is
    counted. A date is ISO 8601 text in UTC. The three fields replace any that have their names.

    Parameters
    ----------
    body : str
        The message (Message).
    subject : str, optional
        The subject line (Mail Subject). Without one, the field is null.
    to : str, optional
        The recipients (Email Recipients). Here and in the subject, a line break in a value becomes a space.
        A value with a comma or a semicolon adds recipients, as it would on the server, and is counted.
    name : str, optional
        The node's name in a service.

    Examples
    --------
    >>> import geoevent_nb as ge, pandas
    >>> buses = ge.as_feed(pandas.DataFrame({"bus": [7, 9], "zone": ["School", None]}), every="1s")
    >>> ge.MessageFormatter("Bus ${bus} is in [${zone}]").process_batch(buses)["body"].tolist()
    ['Bus 7 is in [School]', 'Bus 9 is in []']
    """

    def __init__(
        self, body: str, *, subject: str | None = None, to: str | None = None, name: str | None = None
    ) -> None:
        headers = {"subject": subject, "to": to}
        self._templates = {"body": Template(body, "body")} | {
            field: Template(text, field, one_line=True) for field, text in headers.items() if text is not None
        }
        self._in_recipients = [] if to is None else self._templates["to"].names
        names = (name for template in self._templates.values() for name in template.names)
        self.traits = Traits(reads=names_in(*names), writes=_FIELDS, managed=True)

    def prepare(self, definition: Definition) -> _MessagePlan:
        values = {
            name: value for each in self._templates.values() for name, value in each.bind(definition).items()
        }
        return _MessagePlan(values, definition.derive(put=dict.fromkeys(_FIELDS, STRING)))

    def handle(self, event: Event) -> Iterator[Event]:
        plan = self.plan(event.definition)
        values = {name: value.of(event) for name, value in plan.values.items()}
        message = {field: template.fill(values) for field, template in self._templates.items()}
        if blank := [name for name, value in values.items() if value is None]:
            self.count(
                LEFT_BLANK, lambda: f"wrote {message['body']!r}, with a blank for the null {', '.join(blank)}"
            )
        else:
            self.say(lambda: f"wrote {message['body']!r}")
        if lists := [
            name for name in self._in_recipients if re.search(_BETWEEN_ADDRESSES, values[name] or "")
        ]:
            self.count(
                ADDED_RECIPIENTS,
                lambda: (
                    f"addressed it to {message['to']!r}, as the server would: {lists[0]} lists several recipients"
                ),
            )
        yield new_event(event.field_values | dict.fromkeys(_FIELDS) | message, plan.output, event.clock)

    def handle_batch(self, batch: Batch) -> Batch:
        plan = self.plan(batch.definition)
        values = {name: value.column(batch) for name, value in plan.values.items()}
        if values:
            self.count_rows(
                LEFT_BLANK, batch, np.any([pd.isna(column) for column in values.values()], axis=0)
            )
        if self._in_recipients:
            texts = (pd.Series(values[name], dtype=TEXT) for name in self._in_recipients)
            lists = [text.str.contains(_BETWEEN_ADDRESSES, na=False) for text in texts]
            self.count_rows(ADDED_RECIPIENTS, batch, np.any(lists, axis=0))
        message = {field: each.fill_columns(values, len(batch)) for field, each in self._templates.items()}
        return batch.derive(plan.output, dict.fromkeys(_FIELDS, nulls(STRING, len(batch))) | message)

    form = Form(
        "Send an Email",
        Parameter("Message", "textMessage", "body", default=""),
        Parameter("Subject", "subject", "subject", default=None),
        Parameter("Recipients", "to", "to", default=None),
        exported_as="",
        is_output=True,
    )

    def caption(self) -> str:
        return shortened(" ".join(self._templates.get("subject", self._templates["body"]).text.split()), 60)
