"""UpdateFeature's table, and the edits that bring a layer into line with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from ...io.arcgis.keyed_rows import KeyEdit, KeyedRows
from ...io.arcgis.layer import Layer, Row, frame_of, rows_of
from ...model.columns import from_python
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.fields import GEOMETRY, FieldType, common_type
from ...model.state import Cell, KeyedTable, Store

_SLACK = 1000


class _Loaded(NamedTuple):
    """When the table was last made a copy of the layer."""

    key_field: str
    edition: object | None
    size: int


class OutputTable(Store):
    """Rows by key, in the order that they were added. A row holds only the fields that were written to it."""

    def __init__(self, layer: Layer | None, *, writes: bool) -> None:
        self.layer, self._writes = layer, writes
        # Not a store: what it knows of lost answers must outlast the call that failed.
        self._target = KeyedRows(layer) if layer is not None and writes else None
        self._loaded: Cell[_Loaded | None] = Cell(None)
        self.definition = Cell(Definition("the table", {}))
        self._rows: KeyedTable[str, tuple[int, Row]] = KeyedTable()
        self._serial = Cell(0)
        self._edits: KeyedTable[str, KeyEdit] = KeyedTable()

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def get(self, key: str) -> Row | None:
        return self._rows.get(key, (0, None))[1]

    def rows(self) -> list[tuple[str, Row]]:
        return [(key, row) for key, (_, row) in sorted(self._rows.items(), key=lambda item: item[1][0])]

    def widen(self, types: Mapping[str, FieldType]) -> None:
        """Make room for values of these types."""
        old = self.definition.value
        fields = old.fields | {
            name: common_type([old.fields.get(name, kind), kind]) for name, kind in types.items()
        }
        # Equal definitions may still differ in whether an object column is known to hold text.
        if (new := old.replaced(fields=fields)) != old or fields != old.fields:
            self.definition.set(new)

    def write(self, key: str, values: Row) -> Row:
        """Add or update a row, and give it whole."""
        serial, row = self._rows.get(key) or (self._next_serial(), {})
        row = row | values
        self._rows[key] = (serial, row)
        if self._writes:
            deleted, earlier = self._edits.get(key, (False, None))
            self._edits[key] = KeyEdit(deleted, (earlier or {}) | values)
        return row

    def delete(self, key: str) -> None:
        self._rows.pop(key)
        if self._writes:
            self._edits[key] = KeyEdit(True, None)

    def frame(self) -> pd.DataFrame:
        if self.layer is not None and self._writes:
            return self.layer.query()
        rows, fields = self.rows(), self.definition.value.fields
        columns = {
            name: from_python([row.get(name) for _, row in rows], kind) for name, kind in fields.items()
        }
        return frame_of(columns, self._geometry())

    def follow(self, key_field: str | None = None, *, sweeping: bool = False) -> bool:
        """Read the layer, the first time or if others may have changed it in a way that matters. Say if it was read."""
        layer, loaded = self.layer, self._loaded.value
        if layer is None or (loaded is None and key_field is None):
            return False
        if loaded is not None:
            if key_field not in (None, loaded.key_field):
                raise InputError(
                    f"The layer's key is {loaded.key_field!r}, but these events have theirs in {key_field!r}. "
                    "Give both one name with a FieldMapper."
                )
            # A real layer cannot say if it has changed. Rows that others delete would pile up here, hence the size.
            doubted = loaded.edition is None and (sweeping or len(self) > 2 * loaded.size + _SLACK)
            if not self._writes or len(self._edits) or (loaded.edition is layer.edition() and not doubted):
                return False
        self._load(layer, loaded.key_field if loaded else str(key_field))
        return True

    def _load(self, layer: Layer, key_field: str) -> None:
        """Where a key repeats, the row with the lowest object id stands for it."""
        schema = layer.schema()
        loaded: dict[str, tuple[int, Row]] = {}
        for row in rows_of(layer.query().drop(columns=schema.object_id or [])):
            if (key := schema.key(key_field, row.get(key_field))) is not None:
                loaded.setdefault(key, (len(loaded), row))
        for key in [key for key, _ in self._rows.items() if key not in loaded]:
            self._rows.pop(key)
        self._rows.update(list(loaded), loaded.values())
        self._serial.set(len(loaded))
        self._loaded.set(_Loaded(key_field, layer.edition(), len(loaded)))
        self.widen({name: kind for name, kind in schema.fields.items() if name != schema.object_id})

    def save(self) -> None:
        """Send this call's edits to the layer."""
        layer, loaded, target = self.layer, self._loaded.value, self._target
        if layer is None or loaded is None or target is None:
            return
        if len(self._edits):
            edits = dict(sorted(self._edits.items(), key=lambda edit: self._rows.get(edit[0], (0,))[0]))
            self.on_undo(layer.restore, layer.edition())
            layer.make_room(self.definition.value.fields, self._geometry())
            target.write(loaded.key_field, edits, self.get)
            for key in edits:
                self._edits.pop(key)
            self._loaded.set(loaded._replace(edition=layer.edition()))
        target.undo_late_edits(loaded.key_field, self.get)

    def _geometry(self) -> str | None:
        return next((name for name, kind in self.definition.value.fields.items() if kind == GEOMETRY), None)

    def _next_serial(self) -> int:
        self._serial.set(self._serial.value + 1)
        return self._serial.value
