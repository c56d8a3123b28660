"""What users send to a service, as events and batches whose clock never runs backwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..model.batch import Batch
from ..model.clock import CLOCK, NEVER, moment, show_moment
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, new_event
from ..model.labels import is_labelled
from ..schema.frames import to_batch
from ..schema.plain import DictReader, adopt, held
from .context import Context


class Intake:
    """Turns the dicts and frames that users send into events and batches, each with a clock."""

    def __init__(self, context: Context, nodes_needing_time: Sequence[str]) -> None:
        self._context, self._needing_time = context, nodes_needing_time
        self._dicts = DictReader()

    def event(self, given: Event | Mapping[str, Any]) -> Event:
        # A dict is known by its type, since `isinstance` is slow to refuse for a Mapping's subclass.
        if type(given) is not dict and isinstance(given, Event):
            event = given
        elif isinstance(given, (dict, Mapping, pd.Series)):
            event = self._dicts.read(given, self._only_definition())
        else:
            is_frame = isinstance(given, pd.DataFrame)
            hint = "Give a frame to process_batch." if is_frame else "events(feed) yields them."
            raise InputError(f"process takes one Event or dict, not a {type(given).__name__}. {hint}")
        return event if event.clock != NEVER else self._stamped(event)

    def batch(self, frame: pd.DataFrame) -> Batch:
        if isinstance(frame, pd.DataFrame) and not is_labelled(frame):
            frame = adopt(frame, self._only_definition(), self._context.clock)
        return in_order(to_batch(frame))

    def _stamped(self, event: Event) -> Event:
        """An event with no clock takes its own time, or else the service's, if no node needs better."""
        field = event.definition.tags.get("TIME_START")
        if field is not None and event[field] is not None:
            clock = moment(event[field], field)
            if clock < self._context.clock:
                clock = int(held(np.array([clock]), self._context.clock)[0])
        elif self._needing_time:
            raise InputError(
                f"{self._needing_time[0]} needs the time of each event, and this one has none. "
                f"Give it a {CLOCK}, or a time field."
            )
        else:
            clock = self._context.clock
        return new_event(event.field_values, event.definition, clock)

    def _only_definition(self) -> Definition | None:
        seen = self._context.seen
        return next(iter(seen.values())) if len(seen) == 1 else None


def in_order(batch: Batch) -> Batch:
    """The same batch, or an error if its clock runs backwards."""
    late = batch.clock[1:] < batch.clock[:-1]
    if late.any():
        row = int(late.argmax())
        raise backwards(
            int(batch.clock[row]),
            int(batch.clock[row + 1]),
            f"at position {row + 1} of {batch.definition.name!r}",
        )
    return batch


def backwards(before: int, after: int, where: str) -> InputError:
    """The error for a clock that runs backwards."""
    return InputError(
        f"{CLOCK} runs backwards {where}, from {show_moment(before)} to {show_moment(after)}. Sort the feed with "
        f'sort_values("{CLOCK}", kind="stable"). To play it again, call reset() first, or use replay, '
        "which starts afresh."
    )


def number_by_clock(batches: Sequence[Batch]) -> list[Batch]:
    """Number the rows of several feeds as one sequence: by clock, ties in the order given."""
    if len(batches) < 2:
        return list(batches)
    order = np.argsort(np.concatenate([batch.clock for batch in batches]), kind="stable")
    causes = np.empty_like(order)
    causes[order] = np.arange(len(order))
    pieces = np.split(causes, np.cumsum([len(batch) for batch in batches])[:-1])
    return [replace(batch, cause=cause) for batch, cause in zip(batches, pieces, strict=True)]
