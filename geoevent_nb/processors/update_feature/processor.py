"""UpdateFeature: GeoEvent's "Update a Feature" output, which keeps one row for each key."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from ...expressions.sql import Sql
from ...expressions.trend import compares_clock_with_itself, trend
from ...io.arcgis.keyed_rows import real_time
from ...io.arcgis.layer import Layer
from ...io.feature_table import as_layer
from ...model.batch import Batch
from ...model.clock import Duration, duration, show_duration, show_moment
from ...model.definition import Definition
from ...model.errors import InputError, warn
from ...model.event import Event, new_event
from ...model.fields import GEOMETRY
from ...model.options import text
from ...model.state import Cell
from ...service.built_in import BuiltIn
from ...service.form import Sheet
from ...service.traits import Memory, Traits
from ..orphan_detector import marks_orphan
from .batch import ADDED, DELETED, NO_KEY, UPDATED, Deleting, stand_alone, write_all
from .deletions import NOT_DUE, Schedule, first_match
from .form import FORM, filled
from .output_fields import OutputFields, output_fields
from .output_table import OutputTable

_MOST_CYCLES = 1_000_000


class UpdateFeature(BuiltIn):
    """Keep one row for each key, as the *Update a Feature* output does, and pass each event on.

    `cache` is the table. An orphan's nulls leave the stored values alone.

    Parameters
    ----------
    key : str, default "TRACK_ID"
        *Unique Feature Identifier Field*: a field or a tag.
    layer : FeatureLayer, FeatureTable, DataFrame, URL or path, optional
        *Layer*: where the rows are kept. A frame or a file only gives the first rows, and a replay writes only to a
        copy.
    delete_where : str, optional
        *Delete Old Features*, as SQL: the rows that match are deleted. `CURRENT_TIMESTAMP` is the feed's clock.
        A row does not keep its `received_time`: to delete by that, copy it to a field first.
    delete_every : number of seconds, str or timedelta, optional
        *Frequency of Deleting Old Features*, counted from the first event. Without it, a row goes the moment that it
        matches. Give it for a condition that comes and goes with the clock, such as one on the hour of the day.
    name : str, optional
        The node's name.

    Notes
    -----
    - An event's nulls overwrite stored values. An orphan is known by the field that `OrphanDetector` tags ORPHAN,
      or else by `to_delete = 1`.
    - Fields are matched to the layer's in any letter case, and converted to its types and CRS. A `FeatureTable`
      gains the fields that it lacks. For a real layer, a warning names them.
    - The layer is edited at the end of each call. If that fails, the call raises and no node's state moves.
      Rows are found by key, so sending it again adds nothing twice. After a lost answer it first waits for the rows
      to appear, for the layer's `timeout` or at least 5 seconds. For ten minutes it removes a twin that appears
      later still, and undoes a late update.
    - A real layer's row is deleted only if it matches `delete_where` at the real time too, so a wrong clock in the
      feed ages nothing.
    - A real layer is read whole at the first event, and for each cycle of deleting.
    - In a replay the table starts from a `FeatureTable`'s rows, or empty for a real layer.

    Examples
    --------
    At 08:10 the row of T1 is exactly ten minutes old, and still there.

    >>> import geoevent_nb as ge, pandas as pd
    >>> output = ge.UpdateFeature(delete_where="time < CURRENT_TIMESTAMP - INTERVAL '10' MINUTE")
    >>> _ = output.process_batch(pd.DataFrame({"id": ["T1", "T2"], "time": ["2024-05-01T08:00Z", "2024-05-01T08:10Z"]}))
    >>> output.cache["id"].tolist()
    ['T1', 'T2']
    >>> _ = output.advance("2024-05-01T08:10:01Z")
    >>> output.cache["id"].tolist()
    ['T2']
    """

    def __init__(
        self,
        key: str = "TRACK_ID",
        *,
        layer: Layer | pd.DataFrame | str | os.PathLike[str] | None = None,
        delete_where: str | None = None,
        delete_every: Duration | None = None,
        name: str | None = None,
    ) -> None:
        if delete_every is not None and delete_where is None:
            raise InputError('delete_every needs delete_where, such as "to_delete = 1".')
        self._key_name = text(key, "key")
        self._layer = None if layer is None else as_layer(layer)
        # A frame or a file only gives the first rows. Copies of this node must not share what it writes.
        self._writes = self._layer is not None and (self._layer is layer or self._layer.edition() is None)
        self._condition = None if delete_where is None else Sql(delete_where)
        self._every = None if delete_every is None else duration(delete_every, "delete_every")
        self._step = self._every or 1  # Between the moments at which a row can be deleted.
        self._trend = 0 if self._condition is None else trend(self._condition.tree)
        timed = self._every is not None or bool(self._condition and self._condition.uses_clock)
        self.traits = Traits(
            writes=(),
            key=key,
            stateful=True,
            durable=True,
            timed=timed,
            needs_clock=timed,
            needs_tags=("TRACK_ID",) if key == "TRACK_ID" else (),
            couples_keys=self._every is not None,
            knobs=("delete_every",) if self._every else (),
        )

    def start(self) -> None:
        # In a replay, a real layer's rows would make the result depend on when it is run.
        layer = None if self._layer is None or self._layer.is_spared() else self._layer
        self.state = OutputTable(layer, writes=self._writes and layer is not None)
        self._is_real = layer is not None and layer.url is not None
        self._schedule = Schedule()  # When each row is next checked.
        self._began: Cell[int | None] = Cell(None)  # The first event's clock, from which cycles count.
        self._next_read = Cell(NOT_DUE)  # The cycle at which to look for rows that others wrote to the layer.
        self._has_warned = Cell(False)
        self._fields: Cell[OutputFields | None] = Cell(None)  # Those of the latest event.

    def restart(self) -> None:
        """The rows are the layer's, so they outlast a restart, and so do the times at which they are deleted."""

    def prepare(self, definition: Definition) -> OutputFields:
        return output_fields(definition, self._key_name, self.state.layer)

    def handle(self, event: Event) -> Iterator[Event]:
        fields, now = self._open(event.definition, event.clock), event.clock
        key = fields.key_of(event[fields.key])
        if key is None:
            self.count(NO_KEY, lambda: f"not written: its {fields.key} is null")
        else:
            values, how = fields.row(event), ""
            if fields.is_orphan(event):
                values = {name: value for name, value in values.items() if value is not None}
                how = ", and keeps the values that this orphan lacks"
            outcome, verb = (UPDATED, "updated") if key in self.state else (ADDED, "added")
            self.count(outcome, lambda: f"row {key} is {verb}{how}", key=key)
            self.state.write(key, values)
            self._check(key, now, self._first_check(now))
        yield event

    def _check(self, key: str, now: int, first: int) -> None:
        """Delete a row that matches now. Otherwise note when it will, from the moment `first` on."""
        condition, definition, row = self._condition, self.state.definition.value, self.state.get(key)
        if condition is None or row is None:
            return
        values = dict.fromkeys(definition.fields) | row

        def matches(clock: int) -> bool:
            return bool(condition.test(new_event(values, definition, clock)))

        due = NOT_DUE
        if first == now and matches(now):
            if self._is_real and not matches(real := real_time()):
                due = self._reprieve(matches, now, real)
            else:
                self.state.delete(key)
                self.count(DELETED, lambda: f"row {key} is deleted: {condition.text}", key=key)
        elif self._trend is None and self._every:
            due = self._first_check(now)  # It may match at any cycle.
        elif first > now and matches(first):
            due = first
        elif self._trend in (1, None):
            due = first_match(matches, first, self._step)
        self._schedule.set(key, due)

    def _reprieve(self, matches: Callable[[int], bool], now: int, real: int) -> int:
        """When to look again at a real layer's row that matches only by the feed's clock."""
        if not self._has_warned.value and now > real:
            self._has_warned.set(True)
            warn(
                f"The feed's clock, {show_moment(now)}, is ahead of the real time. The layer's rows are kept until "
                "they really match delete_where."
            )
        due = first_match(matches, real, self._step) if self._trend == 1 else real + 1
        return NOT_DUE if due == NOT_DUE else self._first_check(self.context.clock + due - real)

    def _first_check(self, now: Any) -> Any:
        """When a row that is written now can first be deleted: at once, or at the next cycle."""
        return now if self._every is None else now + self._every - (now - self._began.value) % self._every

    def next_due(self) -> int | None:
        due = min(self._schedule.earliest(), self._next_read.value)
        return None if due == NOT_DUE else due

    def fall_due(self, at: int) -> Iterable[Event]:
        if self._next_read.value <= at:
            self._read_again()
        if self._trend is None and self._every and self.state:
            self._limit_cycles(at)
        for key, _ in list(self._schedule.take(at)):
            self._check(key, at, at)
        return ()

    def _limit_cycles(self, at: int) -> None:
        if (cycles := (self.context.clock - at) // self._step) > _MOST_CYCLES:
            raise InputError(
                f"This call would test delete_where at {cycles:,} cycles, and the most is {_MOST_CYCLES:,}. Look for "
                "a wrong time in the feed, such as 1970, or use a longer delete_every."
            )

    def _read_again(self) -> None:
        """At the first cycle of a call, and before the call has edits of its own."""
        at = self._next_read.value
        if self.state.follow(sweeping=True):
            for key, _ in self.state.rows():
                self._schedule.set(key, at)
        self._next_read.set(self._first_check(self.context.clock))

    def _open(self, definition: Definition, now: int) -> OutputFields:
        """Get the table ready for events of this definition."""
        fields = self.plan(definition)
        was_read = self.state.follow(fields.targets[fields.key])
        if fields is not self._fields.value:
            self._fields.set(fields)
            self.state.widen(fields.types)
            if self._condition:  # A misspelling must not wait for a cycle.
                _check_condition(self._condition, self.state.definition.value)
        if self._every is not None and self._began.value is None:
            self._began.set(now)
            if self._writes and self.state.layer is not None:
                self._next_read.set(self._first_check(self.context.clock))
        if self._condition and was_read:
            for key, _ in self.state.rows():
                self._check(key, now, self._first_check(now))
        return fields

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        if self._next_read.value <= until:
            self._read_again()
        if len(batches) != 1:
            return self.handle_singly(batches, until)
        # The first event opens the table, and deals with the rows that the layer had.
        (batch,), rest = batches, batches[0].take(slice(1, None))
        self.handle_singly([batch.take(slice(1))], int(batch.clock[0]))
        fields = self.plan(batch.definition)
        by_feeds_clock = not self._is_real or self._trend == 0 or (self._trend == 1 and until <= real_time())
        deleting = Deleting(self._condition, self._trend, self._step, self._first_check, self._schedule)
        if len(rest) and by_feeds_clock and stand_alone(self, deleting, rest, fields):
            write_all(self, deleting, rest, fields, until)
        else:
            self.handle_singly([rest], until)
        return [batch]

    def commit(self) -> None:
        self.state.save()

    def sandbox(self) -> None:
        layer, self._writes = self._layer, False
        self._layer = None if layer is None or layer.edition() is None else layer.snapshot()
        self.start()

    def cache_frame(self) -> pd.DataFrame:
        return self.state.frame()

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        fields = self._fields.value
        if fields is not None and (row := self.state.get(str(fields.key_of(key)))) is not None:
            kinds = self.state.definition.value.fields
            place = next((name for name in row if kinds[name] == GEOMETRY), "")
            mark = row.get(fields.targets.get(fields.marker or "", ""))
            words = "a row, flagged as an orphan" if marks_orphan(mark) else "a row"
            yield Memory(words, row.get(place), kinds[place].crs if place else None)

    form = FORM

    def sheet(self) -> Sheet:
        return filled(self.settings, self._layer, self._condition)

    def caption(self) -> str:
        every = f" every {show_duration(self._every)}" if self._every else ""
        return f"deletes {self._condition.text}{every}" if self._condition else f"by {self._key_name}"


def _check_condition(condition: Sql, table: Definition) -> None:
    condition.check(table)
    if compares_clock_with_itself(condition.tree, table.fields):
        raise InputError(
            "delete_where compares the clock with itself: a row does not keep its received_time, so that means now. "
            'Copy it to a field first, with FieldCalculator("receivedTime()", "seen"), and test that field.'
        )
