"""Sql: a WHERE clause, as in an ArcGIS definition query."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from ..model.batch import Batch
from ..model.columns import column_of
from ..model.definition import Definition
from ..model.event import Event
from ..model.fields import type_of_column
from ..model.labels import ATTRS_KEY
from .binding import Program, bind
from .operations import truth
from .sql_functions import FUNCTIONS
from .terms import Term
from .tree import Call, Literal, check_text, walk


class Sql(Program[Term]):
    """A condition with SQL's null logic: each event is true, false or unknown.

    >>> trucks = pd.DataFrame({"speed": [70.0, 50.0, None]})
    >>> Sql("speed > 65").test_frame(trucks, pd.Timestamp.now()).tolist()
    [True, False, False]
    """

    def __init__(self, text: str) -> None:
        from .sql_parser import parse  # sqlglot takes a while to import.

        check_text(text, "A condition", "speed > 65")
        super().__init__(text, parse(text))

    @property
    def time_zones(self) -> tuple[str, ...]:
        """The zones that AT TIME ZONE names."""
        calls = (node for node in walk(self.tree) if isinstance(node, Call))
        zones = (node.arguments[1] for node in calls if node.function in ("to_local", "from_local"))
        return tuple(dict.fromkeys(zone.value for zone in zones if isinstance(zone, Literal)))

    def _compile(self, definition: Definition) -> Term:
        return truth(bind(self.tree, definition, FUNCTIONS))

    def test(self, event: Event) -> bool | None:
        """Whether one event meets the condition, or None for SQL's unknown."""
        definition, term = self._latest
        return (term if definition is event.definition else self.bind(event.definition)).one(event)

    def test_batch(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are true, and which are unknown."""
        outcome = self.bind(batch.definition).many(batch)
        if not outcome.null_count:
            return _unpacked(outcome), np.zeros(len(batch), bool)
        return _unpacked(outcome.fill_null(False)), _unpacked(outcome.is_null())

    def test_frame(self, frame: pd.DataFrame, now: pd.Timestamp) -> np.ndarray:
        """Which rows of any table are true. `now` is CURRENT_TIMESTAMP."""
        columns = {name: column_of(series) for name, series in frame.items()}
        stored = frame.attrs.get(ATTRS_KEY, {})
        types = {name: type_of_column(column) for name, column in columns.items()}
        definition = Definition.trusted(stored.get("name", "the table"), types, stored.get("tags", {}), False)
        rows = np.arange(len(frame))
        return self.test_batch(Batch.of(definition, columns, np.full(len(frame), now.value, np.int64), rows))[
            0
        ]


def _unpacked(truths: pa.BooleanArray) -> np.ndarray:
    """Arrow's bits as a mask, many times faster than `to_numpy` makes one."""
    bits = np.frombuffer(truths.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=truths.offset + len(truths), bitorder="little")[truths.offset :].view(
        bool
    )
