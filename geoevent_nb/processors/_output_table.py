"""UpdateFeature's table, and the edits that bring a layer into line with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from ..io.layer import Layer, Row, frame_of, rows_of
from ..model.columns import from_python
from ..model.definition import Definition
from ..model.fields import GEOMETRY, FieldType, common_type
from ..model.keys import key_of
from ..model.state import Cell, Store, Table


class _Edit(NamedTuple):
    """All that one call did to a key."""

    deleted: bool  # The row that the layer had is gone.
    values: Row | None  # Written after that.


class OutputTable(Store):
    """Rows by key, in the order that they were added. A row holds only the fields that were written to it."""

    def __init__(self) -> None:
        self.definition = Cell(Definition("the table", {}))
        self._rows: Table[str, tuple[int, Row]] = Table()
        self._serial = Cell(0)
        self._edits: Table[str, _Edit] = Table()
        self.keeps_edits = False

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def rows(self) -> list[tuple[str, Row]]:
        return [(key, row) for key, (_, row) in sorted(self._rows.items(), key=lambda item: item[1][0])]

    def widen(self, types: Mapping[str, FieldType]) -> None:
        """Make room for values of these types."""
        old = self.definition.value
        fields = old._fields | {
            name: common_type([old._fields.get(name, kind), kind]) for name, kind in types.items()
        }
        if (new := old._with(fields=fields)) != old:
            self.definition.set(new)

    def write(self, key: str, values: Row) -> Row:
        """Add or update a row, and give it whole."""
        serial, row = self._rows.get(key) or (self._next_serial(), {})
        row = row | values
        self._rows[key] = (serial, row)
        if self.keeps_edits:
            deleted, earlier = self._edits.get(key, (False, None))
            self._edits[key] = _Edit(deleted, (earlier or {}) | values)
        return row

    def delete(self, key: str) -> None:
        self._rows.pop(key)
        if self.keeps_edits:
            self._edits[key] = _Edit(True, None)

    def frame(self) -> pd.DataFrame:
        rows, fields = self.rows(), self.definition.value._fields
        columns = {
            name: from_python([row.get(name) for _, row in rows], kind) for name, kind in fields.items()
        }
        return frame_of(columns, self._geometry())

    def load(self, layer: Layer, key_field: str) -> None:
        """Become a copy of the layer. Where a key repeats, the row with the lowest object id stands for it."""
        schema = layer._schema()
        loaded: dict[str, tuple[int, Row]] = {}
        for row in rows_of(layer.query().drop(columns=schema.object_id or [])):
            if (key := key_of(row.get(key_field))) is not None:
                loaded.setdefault(key, (len(loaded), row))
        for key in [key for key, _ in self._rows.items() if key not in loaded]:
            self._rows.pop(key)
        self._rows.update(list(loaded), loaded.values())
        self._serial.set(len(loaded))
        self.widen({name: kind for name, kind in schema.fields.items() if name != schema.object_id})

    def save(self, layer: Layer, key_field: str) -> bool:
        """Send this call's edits in one request, and say if there were any.

        Rows are found by key just before, so sending the same events twice adds nothing twice.
        """
        edits = dict(self._edits.items())
        if not edits:
            return False
        self.on_undo(layer._restore, layer._edition())
        layer._make_room(self.definition.value._fields, self._geometry())
        object_id = str(layer._schema().object_id)
        found = layer._find(key_field, list(edits), []).rows
        ids = {key_of(row[key_field]): row.get(object_id) for row in reversed(found)}
        adds, updates = [], []
        for key, (deleted, values) in edits.items():
            self._edits.pop(key)
            if values is not None and key in ids and not deleted:
                updates.append(values | {object_id: ids[key]})
            elif values is not None:
                adds.append((self._rows.get(key)[0], values))
        layer.apply_edits(
            adds=[values for _, values in sorted(adds, key=lambda add: add[0])],
            updates=updates,
            deletes=[ids[key] for key, edit in edits.items() if edit.deleted and key in ids],
        )
        return True

    def _geometry(self) -> str | None:
        return next((name for name, kind in self.definition.value._fields.items() if kind == GEOMETRY), None)

    def _next_serial(self) -> int:
        self._serial.set(self._serial.value + 1)
        return self._serial.value
