"""A real layer's answers as plain data, so that a live run's recording replays exactly, with no server."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import shapely

from ...model.clock import NEVER
from ...model.errors import InputError
from ...model.fields import DATE, GEOMETRY, FieldType, field_type, geometry_type
from ..arcgis.esri_json import ESRI_DATE, milliseconds
from ..arcgis.lookup import KeptLookup, Lookup, Record, RecordHistory

VERSION = 1


class RecordingLookup(Lookup):
    """Asks a real layer afresh, and notes each answer with the clock from which it holds."""

    def __init__(self, like: Lookup) -> None:
        super().__init__(like.layer, like.field, like.wanted)
        self._notes: list[tuple[int, str, Record | None]] = []
        self._last = NEVER
        self._types_exported = False

    def ask(self, keys: Sequence[str], first: int, last: int) -> tuple[Mapping[str, RecordHistory], int]:
        histories, requests = self._fetch(keys)
        # A replay finds an answer by key and clock. So where this call starts on the tick that the previous
        # one ended on, an answer given then holds to the end of that tick.
        previous = self._known if first == self._last else {}
        for key, history in histories.items():
            record = history.at(first)
            self._notes.append((first + (key in previous), key, record))
            if key in previous:
                histories[key] = RecordHistory(records=(previous[key].at(first),)).then(first + 1, record)
        self._known, self._last = previous if last == first else {}, last
        self._known |= histories
        return histories, requests

    def export(self) -> dict[str, Any] | None:
        """The answers since the last export; None if there is nothing new."""
        if not self.types_so_far or (self._types_exported and not self._notes):
            return None
        notes, self._notes, self._types_exported = self._notes, [], True
        return {
            "version": VERSION,
            "join": self.field,
            "wanted": list(self.wanted),
            "types": [[name, str(kind), kind.crs and kind.crs.srs] for name, kind in self.types.items()],
            "answers": [
                [since, key, record and list(map(_plain_value, record))] for since, key, record in notes
            ],
        }


def recorded_lookup(like: Lookup, exports: Iterable[Mapping[str, Any]]) -> Lookup:
    """A lookup that answers from what `export` gave, taken in the order that it was given."""
    if like.sees_changes:
        return like
    types, known = None, {}
    answers: dict[str, dict[int, Record | None]] = {}
    for export in exports:
        if export["version"] > VERSION:
            raise InputError("This recording was made by a later release of geoevent_nb. Upgrade to use it.")
        if (export["join"], export["wanted"]) != (like.field, list(like.wanted)):
            continue  # The node has been changed since, and must ask the layer.
        types = {name: _load_type(kind, crs) for name, kind, crs in export["types"]}
        for since, key, values in export["answers"]:
            answers.setdefault(key, {})[since] = values and tuple(map(_load_value, values, types.values()))
    for key, records in answers.items():
        moments = sorted(records)
        known[key] = RecordHistory((NEVER, *moments[1:]), tuple(map(records.get, moments)))
    return KeptLookup.from_recording(like, types, known)


def _plain_value(value: Any) -> Any:
    if isinstance(value, shapely.Geometry):
        return value.wkb_hex
    return milliseconds(value) if isinstance(value, pd.Timestamp) else value


def _load_value(value: Any, kind: FieldType) -> Any:
    if value is not None and kind == GEOMETRY:
        return shapely.from_wkb(value)
    return pd.Timestamp(value, unit="ms", tz="UTC") if value is not None and kind == DATE else value


def _load_type(name: str, crs: str | None) -> FieldType:
    return geometry_type(crs) if name == GEOMETRY else ESRI_DATE if name == DATE else field_type(name)
