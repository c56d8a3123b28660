"""OrphanDetector: notice the tracks that a polled feed has stopped listing."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..io.arcgis.layer import frame_of
from ..model.batch import Batch
from ..model.clock import show_moment, timestamps
from ..model.columns import cast, from_python, nulls, to_python
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.event import Event, new_event
from ..model.fields import DATE, GEOMETRY, LONG, UNKNOWN, WHOLE, FieldType
from ..model.keys import encode, group, key_of
from ..model.options import text
from ..model.state import KeyedTable
from ..service.built_in import BuiltIn
from ..service.form import Sheet
from ..service.traits import Memory, Outcome, Traits
from .shared.tracks import TrackKey, track_cache

ORPHAN_TAG = "ORPHAN"  # On the field that tells an orphan, so that it is known after any renaming.
ORPHANED = Outcome("note", "orphaned")
UNTRACKED = Outcome("note", "no track id")

_EPOCH = pd.Timestamp(0, tz="UTC")


class _OrphanPlan(NamedTuple):
    track: str
    geometry: str | None
    present: dict[str, int]  # What an event that is in the poll gets.
    absent: dict[str, Any]  # What an orphan gets.
    output: Definition

    @property
    def shape(self) -> FieldType | None:
        kind = self.output.fields.get(self.geometry or "")
        return kind if kind == GEOMETRY else None


class _Seen(NamedTuple):
    poll: int
    clock: int
    track_id: Any
    geometry: Any


class OrphanDetector(BuiltIn):
    """Pass a polled feed's events on and, when a poll ends, send an event for each track that it lacks.

    That event has only the track id, the last geometry and the mark, and the track is then forgotten. GeoEvent Server
    has no such processor.

    Each definition has its own polls. The cache holds one poll's tracks, and two while a poll is open.

    Parameters
    ----------
    flag : str, default "to_delete"
        The field that it adds: 0 for an event of the poll, and 1 for an orphan.
    expire : str, optional
        A date field to set to the Unix epoch for an orphan, in place of a flag.
    name : str, optional
        The node's name.

    Examples
    --------
    Fire b is missing from the second poll. It is flagged once, and not again at the third.

    >>> import geoevent_nb as ge, pandas as pd
    >>> both, one = pd.DataFrame({"id": ["a", "b"]}), pd.DataFrame({"id": ["a"]})
    >>> polls = ge.Polls({"2024-05-01T08:00Z": both, "2024-05-01T08:05Z": one, "2024-05-01T08:10Z": one})
    >>> ge.replay(ge.OrphanDetector(), polls).output[["id", "to_delete"]].values.tolist()
    [['a', 0], ['b', 0], ['a', 0], ['b', 1], ['a', 0]]
    """

    def __init__(
        self, *, flag: str = "to_delete", expire: str | None = None, name: str | None = None
    ) -> None:
        self._flag = text(flag, "flag")
        self._expire = None if expire is None else text(expire, "expire")
        if expire is not None and flag != "to_delete":
            raise InputError("An orphan is either flagged or back-dated. Give flag or expire, not both.")
        self.traits = Traits(
            reads=("TRACK_ID", "GEOMETRY"),
            writes=(expire or flag, ORPHAN_TAG),
            managed=True,
            stateful=True,
            polled=True,
            needs_tags=("TRACK_ID",),
        )

    def start(self) -> None:
        self.state: KeyedTable[TrackKey, _Seen] = KeyedTable()
        self._polls: KeyedTable[str, int] = KeyedTable()  # How many polls of each definition have ended.
        self._latest: KeyedTable[str, _OrphanPlan] = KeyedTable()

    def prepare(self, definition: Definition) -> _OrphanPlan:
        track = definition.tagged("TRACK_ID")
        types = {name: kind.nullable() for name, kind in definition.fields.items() if name != track}
        if self._expire is None:
            marker, kind = self._flag, types.get(self._flag, LONG)
            if marker == track or kind not in (*WHOLE, UNKNOWN):
                raise InputError(
                    f"{definition.name!r} already uses {marker!r}. Name another field with flag=."
                )
            types[marker], present, value = LONG, {marker: 0}, 1
        else:
            marker, present = definition.resolve(self._expire), {}
            types[marker] = _date_type(marker, definition.fields[marker])
            value = _EPOCH.tz_convert(getattr(types[marker].dtype, "tz", None))
        output = definition.derive(put=types, tags={ORPHAN_TAG: marker})
        return _OrphanPlan(track, definition.tags.get("GEOMETRY"), present, {marker: value}, output)

    def handle(self, event: Event) -> Iterator[Event]:
        plan, name = self.plan(event.definition), event.definition.name
        track = key_of(event[plan.track])
        self._latest[name] = plan
        if track is None:
            self.count(UNTRACKED, lambda: "passed, but not watched: it has no track id")
        else:
            poll = self._polls.get(name, 0)
            self.state[name, track] = _Seen(poll, event.clock, event[plan.track], event.geometry)
            self.say(lambda: f"passed: track {track} is in poll {poll + 1}", key=track)
        yield new_event(event.field_values | plan.present, plan.output, event.clock)

    def poll_ended(self, name: str, at: int) -> list[Batch]:
        poll = self._polls.get(name, 0)
        self._polls[name] = poll + 1
        missing = sorted(key for key, seen in self.state.items() if key[0] == name and seen.poll < poll)
        orphans = [self.state.pop(key) for key in missing]
        if not orphans:
            return []
        for (_, track), seen in zip(missing, orphans, strict=True):
            self._report(track, seen, poll)
        return [self._orphan_rows(self._latest.get(name), orphans, at)]

    def _report(self, track: str, seen: _Seen, poll: int) -> None:
        def words() -> str:
            return f"track {track} is an orphan: last seen {show_moment(seen.clock)}, it is not in poll {poll + 1}"

        self.count(ORPHANED, words, key=track)

    def _orphan_rows(self, plan: _OrphanPlan, orphans: list[_Seen], at: int) -> Batch:
        values = {field: [value] * len(orphans) for field, value in plan.absent.items()}
        values[plan.track] = [seen.track_id for seen in orphans]
        if plan.geometry:
            values[plan.geometry] = [seen.geometry for seen in orphans]
        columns = {
            field: from_python(values[field], kind) if field in values else nulls(kind, len(orphans))
            for field, kind in plan.output.fields.items()
        }
        return Batch.timed(plan.output, columns, np.full(len(orphans), at), self.timer_cause)

    def handle_batch(self, batch: Batch) -> Batch:
        plan, name = self.plan(batch.definition), batch.definition.name
        codes, tracks = encode(batch[plan.track])
        lasts = group(codes, len(tracks)).lasts
        shapes = to_python(batch.values(plan.geometry, lasts)) if plan.geometry else repeat(None)
        ids, poll = to_python(batch.values(plan.track, lasts)), self._polls.get(name, 0)
        seen = map(_Seen, repeat(poll), batch.clock[lasts].tolist(), ids, shapes)
        self.state.update([(name, track) for track in tracks], seen)
        self._latest[name] = plan
        self.count_rows(UNTRACKED, batch, codes < 0)
        retyped = {
            field: cast(batch[field], plan.output.fields[field])
            for field, kind in batch.definition.fields.items()
            if kind.dtype != plan.output.fields[field].dtype
        }
        flags = {field: pd.array(np.zeros(len(batch), np.int64)) for field in plan.present}
        return batch.derive(plan.output, retyped | flags)

    def cache_frame(self) -> pd.DataFrame:
        cache, seen = track_cache(self.state)
        polls = self._polls.get_many(cache["definition"], 0)
        columns = {column: cache[column].array for column in cache}
        columns["last_seen"] = timestamps([row.clock for row in seen])
        columns["in_open_poll"] = np.array(
            [row.poll == poll for row, poll in zip(seen, polls, strict=True)], bool
        )
        kinds = {plan.shape.storage: plan.shape for _, plan in self._latest.items() if plan.shape}
        if kinds:
            kind = next(iter(kinds.values())) if len(kinds) == 1 else GEOMETRY  # Feeds may differ in CRS.
            columns["geometry"] = from_python([row.geometry for row in seen], kind)
        return frame_of(columns, "geometry" if kinds else None)

    def remembers(self, definition: str, key: str) -> Iterator[Memory]:
        if (seen := self.state.get((definition, key))) is not None:
            shape = self._latest.get(definition).shape
            yield Memory(f"in poll {seen.poll + 1}", seen.geometry, shape.crs if shape else None, seen.clock)

    def sheet(self) -> Sheet:
        advice = "GeoEvent Server has no OrphanDetector. Only a custom adapter sees where a poll ends."
        return Sheet(None, {}, (advice,))

    def caption(self) -> str:
        return f"back-dates {self._expire}" if self._expire else f"{self._flag} = 1"


def marks_orphan(value: Any) -> bool:
    """Whether this value of the field tagged ORPHAN is the detector's mark."""
    return value.asm8 == np.datetime64(0, "s") if isinstance(value, pd.Timestamp) else value == 1


def _date_type(field: str, kind: FieldType) -> FieldType:
    if kind not in (DATE, UNKNOWN):
        raise InputError(
            f"expire needs a Date field, and {field!r} is a {kind}. "
            f'Put FieldMapper(types={{"{field}": "Date"}}) before this node, or use flag instead.'
        )
    return DATE if kind == UNKNOWN else kind
