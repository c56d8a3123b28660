"""FeatureTable: a layer that needs no server."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from ..model.clock import SECOND, Duration, duration
from ..model.columns import Column, cast, column_of, from_python, nulls, stack, to_python
from ..model.errors import InputError, listed
from ..model.event import plain
from ..model.fields import DATE, LONG, UNKNOWN, FieldType, common_type, field_type, type_of_value
from ..model.keys import Groups, encode, group
from ..model.rehearsal import current_rehearsal
from .arcgis.layer import Edits, Found, GivenRows, Layer, LayerSchema, frame_of, geometry_of, typed, types_of
from .feature_layer import FeatureLayer
from .files.lookup_tables import read_lookup_table, read_times

OBJECT_ID = "OBJECTID"


class _Contents:
    """The table at one moment. An edit makes new contents, so whoever holds these keeps a snapshot."""

    def __init__(self, schema: LayerSchema, columns: dict[str, Column], next_id: int) -> None:
        self.schema, self.columns, self.next_id = schema, columns, next_id
        self._indexes: dict[str, tuple[dict[str, int], Groups]] = {}

    @property
    def ids(self) -> np.ndarray:
        return self.columns[self.schema.object_id or OBJECT_ID].to_numpy(np.int64)

    def rows_with(self, field: str, keys: Sequence[str]) -> np.ndarray:
        if field not in self._indexes:
            codes, distinct = encode(self.columns[field])
            self._indexes[field] = (
                {key: code for code, key in enumerate(distinct)},
                group(codes, len(distinct)),
            )
        code_of, (rows, starts, sizes) = self._indexes[field]
        found = [rows[starts[c] : starts[c] + sizes[c]] for c in map(code_of.get, keys) if c is not None]
        return np.sort(np.concatenate([rows[:0], *found]))


class FeatureTable(Layer):
    """The embedded layer, from a DataFrame or a file. It never changes the frame or the file.

    Parameters
    ----------
    frame_or_path : DataFrame or path, optional
        The rows, which get an `OBJECTID` unless they have one. A blank table takes the fields of its first rows.
        A file's coordinate columns become a `geometry`. GeoEvent's own CSV declares its types on line 2, as in
        `String,Integer,Boolean`.
    latency : seconds, or text with a unit, default 0
        The time that a run's backlog reckons for each request. It is never slept.
    valid_from : str, optional
        A column of times. A lookup then finds, for its key, the latest row that is valid by the event's clock.
        A row with no time is valid from the start.
    encoding : str, default "utf-8"
        Of a text file.

    Examples
    --------
    An object id is never used twice.

    >>> import geoevent_nb as ge
    >>> import pandas as pd
    >>> drivers = ge.FeatureTable(pd.DataFrame({"truck": [7, 8], "driver": ["Ada", "Bo"]}))
    >>> drivers.apply_edits(adds=[{"truck": 9, "driver": "Cy"}], deletes=[1])
    [3]
    >>> drivers.query()["driver"].tolist()
    ['Bo', 'Cy']
    """

    def __init__(
        self,
        frame_or_path: pd.DataFrame | str | os.PathLike[str] | None = None,
        *,
        latency: Duration = 0,
        valid_from: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        super().__init__()
        self.latency = duration(latency, "latency", zero=True)
        self._encoding = encoding
        self.path = os.fspath(frame_or_path) if isinstance(frame_or_path, str | os.PathLike) else None
        frame = read_lookup_table(self.path, encoding) if self.path is not None else frame_or_path
        if not (frame is None or isinstance(frame, pd.DataFrame)):
            raise InputError(f"A table is made from a DataFrame or a path, not a {type(frame).__name__}.")
        self.valid_from = valid_from
        self._contents = _contents_of(pd.DataFrame() if frame is None else frame, valid_from)

    def query(self, where: str | None = None) -> pd.DataFrame:
        """The rows, as they are now.

        Parameters
        ----------
        where : str, optional
            SQL. By default every row. As on a server, CURRENT_TIMESTAMP is the time of the query.

        Returns
        -------
        DataFrame
            A copy, in order of object id.
        """
        from ..expressions.sql import Sql  # The one import up the layout: a server would do this work.

        frame = frame_of(self._contents.columns, self.schema().geometry).copy()
        if where is None or frame.columns.size == 1:  # With no fields yet, there is none to name.
            return frame
        return frame[Sql(where).test_frame(frame, pd.Timestamp.now("UTC"))].reset_index(drop=True)

    def apply_edits(
        self, *, adds: GivenRows | None = None, updates: GivenRows | None = None, deletes: Any = None
    ) -> list[int]:
        before = self._contents
        try:
            if (
                adds is not None and len(before.schema.fields) == 1
            ):  # A blank table takes its first rows' fields.
                adds = adds if isinstance(adds, pd.DataFrame) else _frame_of_records(adds)
                self.make_room(types_of(adds), geometry_of(adds))
            return super().apply_edits(adds=adds, updates=updates, deletes=deletes)
        except BaseException:
            self._contents = before
            raise

    def __len__(self) -> int:
        return len(self._contents.ids)

    def __repr__(self) -> str:
        source = [repr(self.path)] if self.path else ["data"] if len(self) else []
        options = [f"latency={self.latency / SECOND:g}"] if self.latency else []
        options += [f"valid_from={self.valid_from!r}"] if self.valid_from else []
        options += [f"encoding={self._encoding!r}"] if self._encoding != "utf-8" else []
        return f"FeatureTable({', '.join(source + options)})"

    def __deepcopy__(self, memo: object) -> Self:
        """Copies of a user's processor share its table, but a replay's copy writes to one of its own."""
        rehearsal = current_rehearsal()
        return self.snapshot() if rehearsal and rehearsal.answers else self

    def snapshot(self) -> Self:
        return copy.copy(self)

    def edition(self) -> object:
        return self._contents

    def restore(self, edition: _Contents) -> None:
        self._contents = edition

    def schema(self) -> LayerSchema:
        return self._contents.schema

    def find(self, field: str, keys: Sequence[str], wanted: Sequence[str]) -> Found:
        contents = self._contents
        rows = contents.rows_with(field, keys)
        names = list(dict.fromkeys([contents.schema.object_id or OBJECT_ID, field, *wanted]))
        columns = [to_python(contents.columns[name].take(rows)) for name in names]
        return Found([dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)], 1)

    def make_room(self, fields: Mapping[str, FieldType], geometry: str | None) -> None:
        old, columns = self.schema(), self._contents.columns
        new = {
            name: kind.nullable()
            for name, kind in fields.items()
            if old.fields.get(name, UNKNOWN) == UNKNOWN and not (name == geometry and old.geometry)
        }
        if new:
            schema = LayerSchema(old.fields | new, old.object_id, old.geometry or geometry)
            added = {name: nulls(kind, len(self)) for name, kind in new.items()}
            self._contents = _Contents(schema, columns | added, self._contents.next_id)

    def edit(self, edits: Edits, *, keep_global_ids: bool = False) -> list[int]:
        old, (adds, updates, deletes) = self._contents, edits
        object_id = old.schema.object_id or OBJECT_ID
        named = [row[object_id] for row in updates] + deletes
        places = pd.Index(old.ids).get_indexer(named)
        if (places < 0).any():
            missing = listed(np.array(named)[places < 0].tolist())
            raise InputError(f"The table has no row with {object_id} {missing}. No edit was kept.")
        added = list(range(old.next_id, old.next_id + len(adds)))
        adds = [row | {object_id: number} for row, number in zip(adds, added, strict=True)]
        columns = {}
        for name, kind in old.schema.fields.items():
            # The old column, the added values and the changed ones go end to end, and one `take` picks.
            changed = [at for at, row in enumerate(updates) if name in row]
            values = [row.get(name) for row in adds] + [updates[at][name] for at in changed]
            picks = np.arange(len(self) + len(adds))
            picks[places[changed]] = len(picks) + np.arange(len(changed))
            whole = stack([old.columns[name], from_python(values, kind)])
            columns[name] = whole.take(np.delete(picks, places[len(updates) :]))
        self._contents = _Contents(old.schema, columns, old.next_id + len(adds))
        return added


def as_layer(source: object) -> Layer:
    """A layer, or what may stand for one: a DataFrame, a path or a URL."""
    if isinstance(source, Layer):
        return source
    if isinstance(source, str) and source.strip().lower().startswith(("http://", "https://")):
        layer = FeatureLayer(source)
        if layer.has_token:  # A processor's repr shows its arguments as they were given.
            raise InputError(
                "This URL holds a token. Give it as FeatureLayer(url), which keeps the token out of sight."
            )
        return layer
    if isinstance(source, pd.DataFrame | str | os.PathLike):
        return FeatureTable(source)
    raise InputError(
        f"A layer is a FeatureLayer, a FeatureTable, a DataFrame or a path, not a {type(source).__name__}."
    )


def _frame_of_records(records: Any) -> pd.DataFrame:
    rows = [records] if isinstance(records, Mapping) else list(records)
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [plain(row.get(name)) for row in rows]
        columns[name] = from_python(values, common_type(map(type_of_value, values)))
    return frame_of(columns, None)


def _contents_of(frame: pd.DataFrame, valid_from: str | None) -> _Contents:
    if not frame.columns.is_unique:
        twice = listed(frame.columns[frame.columns.duplicated()].unique())
        raise InputError(f"More than one column of the table is named {twice}. Rename or drop the others.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()  # A lookup table is often indexed by its key.
    frame = frame.rename(columns=str)
    fields = types_of(frame)
    for name, kind in fields.items():
        if isinstance(kind.dtype, pd.CategoricalDtype):  # It could take no new value.
            fields[name] = field_type(str(kind))
    columns = {name: cast(column_of(series), fields[name]) for name, series in frame.items()}

    object_id = next((name for name in fields if name.upper() == OBJECT_ID), OBJECT_ID)
    ids = typed(to_python(columns[object_id]), object_id, LONG) if object_id in fields else None
    if ids is not None and (None in ids or len(set(ids)) < len(ids)):
        raise InputError(f"{object_id!r} must be a different whole number in each row. Rename or drop it.")
    numbers = np.arange(1, len(frame) + 1, dtype=np.int64) if ids is None else np.array(ids, np.int64)
    fields = {object_id: LONG} | fields | {object_id: LONG}
    columns[object_id] = pd.array(numbers, LONG.dtype)

    schema = LayerSchema(fields, object_id, geometry_of(frame))
    if valid_from is not None and fields[schema.resolve(valid_from)] != DATE:
        fields[valid_from] = DATE
        columns[valid_from] = read_times(frame[valid_from].reset_index(drop=True))
    order = np.argsort(numbers, kind="stable")
    return _Contents(
        schema, {name: columns[name].take(order) for name in fields}, int(numbers.max(initial=0)) + 1
    )
