"""UserNode: runs a user's own processor, whose state is whatever it keeps on `self`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from types import GeneratorType
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.clock import CLOCK, NEVER, show_moment, timestamp
from ..model.columns import objects
from ..model.definition import Definition
from ..model.errors import InputError, listed
from ..model.event import Event, fit, new_event, plain
from ..model.fields import GEOMETRY, REAL, UNKNOWN, WHOLE, geometry_type, type_holding, typed
from ..model.state import Cell, KeyedTable
from ..schema.frames import to_frame
from .context import Context
from .form import Sheet
from .hooks import ON_BATCH, ON_CLOCK, REMEMBERS, Drop, marked
from .node import Node
from .traits import Memory, Outcome, Traits
from .user_frames import Returned, as_field, returned, samples
from .user_state import held_under, is_container, items_of, snapshot

NOTHING_YIELDED = Outcome("dropped", "yielded nothing")
OTHER_REASONS = Outcome("dropped", "other reasons")

_MOST_COUNTS = 32  # Each is a column of the summary, and a reason may have been made from the event's values.
_TRIAL_ROWS = 10_000
_MOST_TICKS = 10_000_000


class _Sent(NamedTuple):
    """How `handle` sends a set of fields, which a DataFrame of them cannot show."""

    order: tuple[str, ...]
    definition: Definition | None  # None where it yields a dict.


class UserNode(Node):
    """The node for a subclass of `Processor`. It copies the processor's attributes to undo, restart and reset."""

    def __init__(self, user: Any, *, usual_cache: object) -> None:
        """`usual_cache` is the base class's `cache`, to tell it from one that the user wrote."""
        self.user = user
        self._class_has_cache = getattr(type(user), "cache", None) is not usual_cache
        self._periods: dict[str, int] = marked(type(user), ON_CLOCK)
        self._recall = next(iter(marked(type(user), REMEMBERS)), None)
        self._on_batch = next(iter(marked(type(user), ON_BATCH)), None)
        timed = bool(self._periods)
        self.traits = Traits(
            hides=True,
            opaque=True,
            stateful=True,
            key=user.partition_key,
            timed=timed,
            needs_clock=timed,
            couples_keys=timed,
        )
        self._pristine: dict[str, Any] | None = None  # Its attributes before its first event.
        self._saved_in = -1
        self._sent_a_dict = False  # Whether the last thing that it yielded was a dict.
        self._set_up()

    @property
    def processor(self) -> Any:
        return self.user

    def start(self) -> None:
        # The definition last sent for each name and set of fields. It holds the types learnt so far.
        self._sent: KeyedTable[tuple[str, tuple[str, ...]], Definition] = KeyedTable()
        self._ways: KeyedTable[tuple[Definition, frozenset[str]], _Sent] = (
            KeyedTable()
        )  # By input and output fields.
        self._definition: Cell[Definition | None] = Cell(None)  # That of the latest event.
        self._reached = Cell(NEVER)  # The first event's clock, then that of the latest call on the clock.

    def handle(self, event: Event) -> Iterator[Event]:
        self._meet(event.definition, event.clock)
        if nested := _nested_fields(event.definition):
            own = {name: _own(event.field_values[name]) for name in nested}
            event = event.with_values(own)
        sent, drops = self._call(self.user.handle, event, event)
        if not sent:
            self._count_drop(drops[0] if drops else None)
        yield from sent

    def _meet(self, definition: Definition, clock: int) -> None:
        if self._definition.value is not definition:
            self._definition.set(definition)
        if self._periods and self._reached.value == NEVER:
            self._reached.set(clock)

    @property
    def is_vectorised(self) -> bool:
        return self._on_batch is not None

    def handle_stream(self, batches: Sequence[Batch], until: int) -> list[Batch]:
        # Its state may be shared between definitions, and their events must then come in order.
        if self._on_batch is None or len(batches) != 1:
            return self.handle_singly(batches, until)
        (batch,), sent, start = batches, [], 0
        self._meet(batch.definition, int(batch.clock[0]))
        while start < len(batch):  # A frame ends where a call on the clock falls due.
            sent += self.handle_singly([], int(batch.clock[start]))
            due = self.next_due()
            stop = len(batch) if due is None else int(np.searchsorted(batch.clock, due))
            sent += self._handle_frame(batch.take(slice(start, stop)))
            self.note_size(self.size())
            start = stop
        return sent + self.handle_singly([], until)

    def _handle_frame(self, batch: Batch, *, is_whole: bool = True) -> list[Batch]:
        if not len(batch):
            return []
        self._save()
        knows_a_way = any(given == batch.definition for (given, _), _ in self._ways.items())
        if (
            not knows_a_way and is_whole and len(batch) > 2 * _TRIAL_ROWS
        ):  # Those that teach it are handled twice.
            parts = batch.take(slice(_TRIAL_ROWS)), batch.take(slice(_TRIAL_ROWS, None))
            return [sent for part in parts for sent in self._handle_frame(part, is_whole=False)]
        before = None if knows_a_way else snapshot(vars(self.user), {id(self.user): self.user})
        result = self._call_on_batch(batch)
        if before is None or not len(result.rows):
            return self._as_batches(result, batch)
        # Only `handle` can show the output's name, tags and types. So go back, and give it the first row that sends.
        self._put_back(before)
        first = int(result.rows[0])
        if first:
            earlier = batch.take(slice(first))
            self._count_drops(self._call_on_batch(earlier), earlier)
        sent = self._learn_from(batch.take(slice(first, first + 1)), frozenset(result.columns))
        return sent + self._handle_frame(batch.take(slice(first + 1, None)))

    def _learn_from(self, row: Batch, fields: frozenset[str]) -> list[Batch]:
        sent = self.handle_singly([row], int(row.clock[0]))
        made = next((each.definition for each in sent if each.definition.fields.keys() == fields), None)
        if made is None:
            theirs = listed(sent[0].definition.fields, 50) if sent else "nothing"
            raise InputError(
                f"For the event at {show_moment(int(row.clock[0]))}, {self._on_batch} sends "
                f"{listed(sorted(fields), 50)}, and handle sends {theirs}. They must do the same."
            )
        self._ways[row.definition, fields] = _Sent(tuple(made.fields), None if self._sent_a_dict else made)
        return sent

    def _call_on_batch(self, batch: Batch) -> Returned:
        own = {name: objects(list(map(_own, batch[name]))) for name in _nested_fields(batch.definition)}
        try:
            frame = to_frame(batch.derive(batch.definition, own))
            return returned(getattr(self.user, str(self._on_batch))(frame), batch)
        except Exception as error:
            error.add_note(f"Raised by {self.name}, while it handled a frame of {len(batch):,} rows")
            raise

    def _count_drops(self, result: Returned, batch: Batch) -> None:
        unexplained = np.bincount(result.rows, minlength=len(batch)) == 0
        for reason, mask in result.drops.items():
            self.count_rows(self._outcome(Drop(reason)), batch, mask & unexplained)
            unexplained &= ~mask
        self.count_rows(NOTHING_YIELDED, batch, unexplained)

    def _as_batches(self, result: Returned, batch: Batch) -> list[Batch]:
        self._count_drops(result, batch)
        if not len(result.rows):
            return []
        way = self._ways.get(
            (batch.definition, frozenset(result.columns)), _Sent(tuple(result.columns), None)
        )
        columns = {name: result.columns[name] for name in way.order}
        output = way.definition or batch.definition
        for values in samples(columns):
            output = fit(output, values) if way.definition else self._definition_for(values, batch.definition)
        columns = {name: as_field(name, columns[name], kind) for name, kind in output.fields.items()}
        return [batch.take(result.rows).derive(output, columns).numbered()]

    def next_due(self) -> int | None:
        reached = self._reached.value
        dues = [reached + period - reached % period for period in self._periods.values()]
        return None if reached == NEVER else min(dues)

    def fall_due(self, at: int) -> Iterator[Event]:
        if (self.context.clock - at) // min(self._periods.values()) > _MOST_TICKS:
            raise InputError(
                f"The clock leaps to {show_moment(self.context.clock)}, which is more than {_MOST_TICKS:,} calls on "
                "the clock. Look for a wrong time in the feed, such as 1970, or give on_clock a longer every=."
            )
        self._reached.set(at)
        assert self._definition.value is not None
        tick = new_event({}, self._definition.value, at)
        for method, period in self._periods.items():
            if at % period == 0:
                yield from self._call(getattr(self.user, method), timestamp(at), tick)[0]

    def _call(
        self, method: Callable[[Any], Any], argument: Any, cause: Event
    ) -> tuple[list[Event], list[Drop]]:
        self._save()
        sent, drops = [], []
        try:
            # Converted as they come, since a processor may change one dict and yield it again.
            for item in _yielded(method(argument)):
                if isinstance(item, Drop):
                    drops.append(item)
                else:
                    sent.append(self._as_event(item, cause))
        except Exception as error:
            error.add_note(f"Raised by {self.name}, while it handled {argument!r}")
            raise
        return sent, drops

    def _count_drop(self, drop: Drop | None) -> None:
        if drop is None:
            self.count(NOTHING_YIELDED, lambda: "dropped: its handle method yielded nothing")
            return
        self.count(
            self._outcome(drop),
            lambda: f"dropped: {drop.reason}" + (f" ({drop.detail})" if drop.detail else ""),
        )

    def _outcome(self, drop: Drop) -> Outcome:
        outcome = Outcome("dropped", drop.reason)
        return outcome if outcome in self.counts or len(self.counts) < _MOST_COUNTS else OTHER_REASONS

    def _as_event(self, item: Any, cause: Event) -> Event:
        self._sent_a_dict = not isinstance(item, Event)
        if isinstance(item, Event):
            key = (item.definition.name, tuple(item.field_values))
            if key not in self._sent:
                self._sent[key] = item.definition
            return new_event(item.field_values, item.definition, cause.clock)
        if not isinstance(item, Mapping):
            raise InputError(f"handle must yield events or dicts of fields, not a {type(item).__name__}.")
        values = {field: plain(value) for field, value in item.items() if field != CLOCK}
        definition = self._definition_for(values, cause.definition)
        fields = definition.fields
        return new_event(
            {name: typed(name, value, fields[name]) for name, value in values.items()},
            definition,
            cause.clock,
        )

    def _definition_for(self, values: dict[str, Any], source: Definition) -> Definition:
        key = (source.name, tuple(values))
        known = self._sent.get(key)
        before = (known or source).fields
        # A dict could null any field, so every type is nullable, whatever the values are.
        fields = {
            name: type_holding(before.get(name, UNKNOWN).nullable(), value) for name, value in values.items()
        }
        if known is not None and all(kind is before[name] for name, kind in fields.items()):
            return known
        place = source.fields.get(source.tags.get("GEOMETRY", ""), GEOMETRY)
        fields = {
            name: geometry_type(place.crs) if kind is GEOMETRY else kind for name, kind in fields.items()
        }
        tags = {tag: field for tag, field in source.tags.items() if field in fields}
        self._sent[key] = definition = Definition.trusted(source.name, fields, tags, True)
        return definition

    def output_definitions(self, definitions: Sequence[Definition], *, guess: bool) -> list[Definition]:
        return ([definition for _, definition in self._sent.items()] or list(definitions)) if guess else []

    def sheet(self) -> Sheet:
        advice = f"{type(self.user).__name__} is Python: the server needs a custom processor in Java."
        # It may have been given a key, and only numbers and flags are surely not one.
        shown = {
            option: str(value) if isinstance(value, bool | int | float | None) else "(not shown)"
            for option, value in self.user.geoevent_construction.settings().items()
        }
        return Sheet(None, shown, (advice,))

    def caption(self) -> str:
        return "your own processor"

    def cache_frame(self) -> pd.DataFrame:
        """What its own `cache` gives, or else a row for each item of each attribute."""
        user = self.user
        if (self._class_has_cache or "cache" in vars(user)) and isinstance(user.cache, pd.DataFrame):
            return user.cache
        rows = [
            (attribute, *item)
            for attribute, value in snapshot(vars(user)).items()
            for item in items_of(value)
        ]
        columns = {
            name: objects([row[at] for row in rows]) for at, name in enumerate(("attribute", "key", "value"))
        }
        return pd.DataFrame(columns, dtype=object)

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if (given := self._definition.value) is None:
            return
        value: Any = key  # As the processor met it, which may be as a number.
        kind = given.fields.get(given.find(self.user.partition_key or "TRACK_ID") or "")
        with suppress(ValueError):
            value = int(key) if kind in WHOLE else float(key) if kind in REAL else key
        crs = given.fields.get(given.tags.get("GEOMETRY", ""), GEOMETRY).crs
        answer = getattr(self.user, self._recall)(value) if self._recall else held_under(self.user, value)
        if answer is not None:
            words, place = answer if isinstance(answer, tuple) else (answer, None)
            yield Memory(str(words), place, None if place is None else crs)

    def size(self) -> int:
        return sum(len(value) if is_container(value) else 1 for value in vars(self.user).values())

    def _save(self) -> None:
        """Before the first event of a call, keep what `reset` or a failure would put back."""
        if self._pristine is None:
            self._pristine = snapshot(vars(self.user))
        if self.context.undoable and self._saved_in != self.context.calls:
            self._saved_in = self.context.calls
            self.context.log.append((self._put_back, snapshot(vars(self.user))))

    def _put_back(self, attributes: dict[str, Any]) -> None:
        vars(self.user).clear()
        vars(self.user).update(attributes)

    def restart(self) -> None:
        # The types learnt so far are kept, so that an output's columns do not change at a restart.
        self._save()
        self._put_back(snapshot(self._pristine or {}, {id(self.user): self.user}))
        self._reached.set(NEVER)

    def clear(self) -> None:
        if self._pristine is not None:
            self._put_back(snapshot(self._pristine))
        self._pristine, self._saved_in = None, -1
        super().clear()

    def copy(self, context: Context | None = None) -> Self:
        """It stands for a copy of the user's processor."""
        twin: Self = super().copy(context)
        user = copy.copy(self.user)
        user.geoevent_runs_as(twin)
        twin.user, twin._saved_in = user, -1
        attributes = vars(self.user)
        if context is None and self._pristine is not None:
            attributes, twin._pristine = self._pristine, None
        twin._put_back(snapshot(attributes, {id(self.user): user}))
        return twin


@lru_cache(maxsize=256)
def _nested_fields(definition: Definition) -> tuple[str, ...]:
    """Those that may hold a list or a group."""
    return tuple(name for name, kind in definition.fields.items() if kind.dtype == object)


def _own(value: Any) -> Any:
    """A list or a group that a user's code can change, with no effect on the feed or on another branch."""
    return copy.deepcopy(value) if isinstance(value, list | dict | set | tuple | np.ndarray) else value


def _yielded(result: Any) -> Iterator[Any]:
    """A method may return one thing or nothing in place of yielding, and a generator may return its Drop."""
    if type(result) is GeneratorType or not isinstance(result, Mapping | Drop | None):
        result = yield from result
        result = result if isinstance(result, Drop) else None
    if result is not None:
        yield result
