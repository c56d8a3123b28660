"""How the outputs of two replays differ: the rows that one lacks, and those that both have with other values."""

from __future__ import annotations

import copy
from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, timestamps
from ..model.columns import Column, objects, to_python
from ..model.errors import InputError, listed
from ..runners.rows import Rows
from ..runners.stepping.journal import Stream
from ..runners.stepping.playback import Playback
from .pairing import Pairing, others


class Unequal(NamedTuple):
    """One field, on the paired rows where it differs."""

    field: str
    rows: np.ndarray  # Of `a`.
    a: Column
    b: Column
    is_shared: bool  # Both definitions have it.


class Differences:
    """One output of two replays, paired as `Pairing` does it. No value is gathered until it is asked for.

    `missing` has the rows of `a` that `b` lacks, and `extra` those of `b` that `a` lacks. `changed` has the rows of
    `a` that differ in a field that is not ignored, and `changed_to` each one's row of `b`.
    """

    def __init__(
        self, output: str, a: Rows, b: Rows, *, ignoring: Collection[str] = (), nearest: bool | int = False
    ) -> None:
        self.output, self.a, self.b = output, a, b
        pairing = Pairing(a, b, ignoring, nearest)
        self.pairs, self._changes = pairing.pairs, pairing.changes
        self.missing, self.extra = others(self.pairs.a, len(a)), others(self.pairs.b, len(b))
        is_changed = np.zeros(len(self.pairs.a), bool)
        for change in self._changes:
            is_changed[change.pairs] = True
        changed = self.pairs.take(np.flatnonzero(is_changed))
        self.changed, self.changed_to = changed.take(np.argsort(changed.a, kind="stable"))

    @property
    def count(self) -> int:
        return len(self.missing) + len(self.extra) + len(self.changed)

    def with_rows(self, missing: np.ndarray, extra: np.ndarray) -> Differences:
        """The same pairs, with other rows counted as left over."""
        twin = copy.copy(self)
        twin.missing, twin.extra = missing, extra
        vars(twin).pop("positions", None)
        return twin

    def __bool__(self) -> bool:
        return self.count > 0

    @cached_property
    def positions(self) -> np.ndarray:
        """The recorded positions of the events that caused a difference, in order."""
        causes = np.r_[
            self.a.recorded[self.missing], self.a.recorded[self.changed], self.b.recorded[self.extra]
        ]
        return np.flatnonzero(np.bincount(causes))

    @cached_property
    def unequal(self) -> list[Unequal]:
        """The values that differ. A field comes more than once if its rows are of several definitions."""
        found = []
        for field, pairs, is_shared in self._changes:
            ours, theirs = self.pairs.take(pairs)
            values = _column(self.a, field, ours), _column(self.b, field, theirs)
            found.append(Unequal(field, ours, *values, is_shared))
        return found

    def frame(self) -> pd.DataFrame:
        """A row for each difference, as `compare` shows them."""
        kinds = [
            ("different", self.a, self.changed),
            ("missing", self.a, self.missing),
            ("extra", self.b, self.extra),
        ]
        numbers: dict[str, int] = {}
        track = np.concatenate([side.track_numbers(rows, numbers) for _, side, rows in kinds])
        names = objects([*numbers, None])
        position = np.concatenate([side.recorded[rows] for _, side, rows in kinds])
        clock = np.concatenate([side.clock[rows] for _, side, rows in kinds])
        order = np.lexsort([np.append(names[:-1].argsort().argsort(), len(names))[track], clock, position])
        kind = np.arange(3).repeat([len(rows) for _, _, rows in kinds])
        fields, ours, theirs = self._cells()[:, order]
        return pd.DataFrame(
            {
                "position": position[order],
                "output": self.output,
                "difference": pd.Series([name for name, _, _ in kinds]).array.take(kind[order]),
                "track_id": pd.Series(names).array.take(track[order]),
                CLOCK: timestamps(clock[order]),
                "fields": fields,
                "a": pd.Series(ours, dtype=object),
                "b": pd.Series(theirs, dtype=object),
            },
            copy=False,
        )

    def _cells(self) -> np.ndarray:
        """For each difference, its fields and each side's value: the value itself for one field, and else a dict."""
        cells = np.full((3, self.count), None, object)
        places = [np.searchsorted(self.changed, each.rows) for each in self.unequal]
        counts = np.bincount(np.concatenate([np.empty(0, np.intp), *places]))
        several: dict[int, tuple[dict[str, Any], dict[str, Any]]] = {}
        for at, (field, _, *columns, _) in zip(places, self.unequal, strict=True):
            cells[0, at] = field
            cells[1, at], cells[2, at] = (objects(to_python(column)) for column in columns)
            for place in at[counts[at] > 1].tolist():
                ours, theirs = several.setdefault(place, ({}, {}))
                ours[field], theirs[field] = cells[1, place], cells[2, place]
        for place, (ours, theirs) in several.items():
            cells[0, place], cells[1, place], cells[2, place] = ", ".join(ours), ours, theirs
        return cells


def by_output(
    a: Playback,
    b: Playback,
    *,
    strict: bool = True,
    ignoring: Collection[str] = (),
    nearest: bool | int = False,
) -> list[Differences]:
    """The differences of each output. Unless `strict`, outputs that share no name differ on every event."""
    if a.timeline.blows or b.timeline.blows:
        return across_days(a, b, strict=strict)
    return [
        Differences(
            ours,
            rows_of(a, a.outputs.get(ours)),
            rows_of(b, b.outputs.get(theirs)),
            ignoring=ignoring,
            nearest=nearest,
        )
        for ours, theirs in _output_names(a, b, strict)
    ]


def across_days(
    a: Playback, b: Playback, *, strict: bool = True, with_settings: bool = True
) -> list[Differences]:
    """`by_output`, where a row that has only moved in time is the same row.

    What timers do once the recording has ended, while late events are still coming, is no difference.
    """
    found, end = [], a.timeline.recorded_end
    for names in _output_names(a, b, strict):
        sides, ignoring = [], set[str]()
        for playback, name in zip((a, b), names, strict=True):
            graph, links = playback.graph, playback.graph.outputs.get(name, ())
            ignoring |= {*graph.clock_fields(links), *(() if with_settings else graph.setting_fields(links))}
            rows = rows_of(playback, playback.outputs.get(name))
            sides.append(rows if playback.timeline.blows else _up_to(end, rows, playback.timeline.recorded))
        output = Differences(names[0], *sides, ignoring=ignoring, nearest=True)
        late = [side.timers[side.clock[side.timers] > end] for side in sides]
        found.append(
            output.with_rows(
                np.setdiff1d(output.missing, late[0], True), np.setdiff1d(output.extra, late[1], True)
            )
        )
    return found


def _up_to(end: int, rows: Rows, recorded: np.ndarray | None) -> Rows:
    """An ordinary day that is shown beside a longer one has had its timers run on."""
    if (count := int(rows.clock.searchsorted(end, "right"))) == len(rows):
        return rows
    batches = [batch.take(batch.clock <= end) for batch in rows.batches]
    return Rows(batches, timers=rows.timers[rows.timers < count], recorded=recorded)


def _output_names(a: Playback, b: Playback, strict: bool) -> list[tuple[str, str]]:
    if len(a.outputs) == len(b.outputs) == 1:
        return [(next(iter(a.outputs)), next(iter(b.outputs)))]
    if strict and a.outputs.keys().isdisjoint(b.outputs):
        raise InputError(
            f"Outputs are compared by name, and these share none: {listed(a.outputs)} against {listed(b.outputs)}. "
            "Give them the same names with Service({...})."
        )
    return [(name, name) for name in a.outputs | b.outputs]


def rows_of(playback: Playback, stream: Stream | None) -> Rows:
    """One of a replay's outputs, or a stream of its journal, ready to be paired with another replay's."""
    if stream is None:
        return Rows([])
    return Rows(stream.batches, timers=stream.timers, recorded=playback.timeline.recorded)


def _column(side: Rows, field: str, rows: np.ndarray) -> Column:
    ((_, batch),) = side.take(rows)
    return batch[field] if field in batch.definition.fields else np.full(len(rows), None)
