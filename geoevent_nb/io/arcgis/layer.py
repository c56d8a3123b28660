"""What a real feature layer and the embedded table have in common."""

from __future__ import annotations

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import geopandas as gpd
import pandas as pd
from shapely import Geometry

from ...model.clock import CLOCK, moment, timestamp
from ...model.columns import Column, column_of, from_python, to_python
from ...model.errors import GeoEventError, InputError, did_you_mean, listed
from ...model.event import plain
from ...model.fields import DATE, GEOMETRY, OBJECT, STRING, FieldType, type_of_column
from ...model.keys import key_of
from ...model.options import whole_number
from .where import stored_guid

Row: TypeAlias = dict[str, Any]  # Python values, with None for null, as in an event.
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]


class LayerError(GeoEventError):
    """A layer could not be reached, or refused a request."""

    _passing = False  # Whether the same call may work later.


@dataclass(frozen=True)
class Schema:
    """A layer's fields, each in a type that can hold a null."""

    fields: dict[str, FieldType]
    object_id: str | None
    geometry: str | None = None
    local_dates: frozenset[str] = frozenset()  # Date fields that store local time, and so need its offset.
    guids: frozenset[str] = frozenset()

    def key(self, field: str, value: Any) -> str | None:
        """What a value is matched by. A GUID is the same in either letter case, with braces or without."""
        key = key_of(value)
        return (key and stored_guid(key)) or key if field in self.guids else key

    def resolve(self, name: str) -> str:
        """The field's own name. `geometry` stands for the shape, whatever the layer calls it."""
        if name in self.fields:
            return name
        if self.geometry and name.lower() == "geometry":
            return self.geometry
        raise InputError(
            f"The layer has no field {name!r}.{did_you_mean(name, self.fields)} "
            f"Its fields are {listed(self.fields)}."
        )


class Found(NamedTuple):
    rows: list[Row]  # In order of object id.
    requests: int


class Layer(ABC):
    """Rows that live outside a service. Copies of a processor share their layer."""

    latency: int  # The modelled time of one request, in nanoseconds.
    valid_from: str | None = None

    @abstractmethod
    def query(self, where: str | None = None) -> pd.DataFrame:
        """The rows that match SQL `where` text, or all of them, in order of object id."""

    def apply_edits(
        self,
        *,
        adds: Rows | None = None,
        updates: Rows | None = None,
        deletes: pd.DataFrame | Iterable[int] | None = None,
    ) -> list[int]:
        """Add, update and delete rows, all or none.

        Parameters
        ----------
        adds : DataFrame or list of dicts, optional
        updates : DataFrame or list of dicts, optional
            Each names its row by object id, and sets the fields that it has, nulls included.
        deletes : list of int or DataFrame, optional
            Object ids, or rows from `query`.

        Returns
        -------
        list of int
            The object ids of the added rows.
        """
        schema = self.schema()
        if schema.object_id is None:
            raise LayerError(f"{self!r} has no object id field, so it cannot be edited.")
        added, updated = _rows(adds, schema), _rows(updates, schema)
        if any(row.get(schema.object_id) is None for row in updated):
            raise InputError(f"Each update needs its {schema.object_id!r}. Start from the rows of query().")
        for row in added:
            row.pop(schema.object_id, None)
        deleted = _object_ids(deletes, schema.object_id)
        return self.edit(added, updated, deleted) if added or updated or deleted else []

    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def find(self, field: str, keys: Sequence[str], wanted: Sequence[str]) -> Found:
        """The `wanted` fields of the rows whose `field` has one of `keys`, spelled there as it was asked for."""

    @abstractmethod
    def edit(self, adds: list[Row], updates: list[Row], deletes: list[int]) -> list[int]: ...

    def make_room(self, fields: Mapping[str, FieldType], geometry: str | None) -> None:  # noqa: B027
        """Add these fields, if this kind of layer can grow."""

    def snapshot(self) -> Self:
        """The layer as it is now, where that can be had without asking a server."""
        return self

    def edition(self) -> object | None:
        """Something that stays the same object until the rows change; None if that cannot be known."""
        return None

    def restore(self, edition: Any) -> None:  # noqa: B027
        """Go back to an earlier edition, if this kind of layer can."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def rows_of(frame: pd.DataFrame) -> list[Row]:
    columns = [to_python(column_of(series)) for _, series in frame.items()]
    return [dict(zip(frame.columns, values, strict=True)) for values in zip(*columns, strict=True)]


def frame_of(columns: Mapping[str, Column], geometry: str | None) -> pd.DataFrame:
    # As Series, since pandas would infer another dtype from the values of an object array.
    frame = pd.DataFrame({name: pd.Series(column, dtype=column.dtype) for name, column in columns.items()})
    return gpd.GeoDataFrame(frame, geometry=geometry) if geometry else frame


def types_of(frame: pd.DataFrame) -> dict[str, FieldType]:
    return {name: type_of_column(column_of(series)).nullable() for name, series in frame.items()}


def geometry_of(frame: pd.DataFrame) -> str | None:
    """The name of the frame's geometry column: the active one, or else the first."""
    shapes = [name for name, dtype in frame.dtypes.items() if dtype.name == "geometry"]
    active = frame.active_geometry_name if isinstance(frame, gpd.GeoDataFrame) else None
    return active if active in shapes else next(iter(shapes), None)


def typed(values: Sequence[Any], name: str, kind: FieldType) -> list[Any]:
    """Values as a field of this type would store them."""
    if kind == DATE:
        values = [timestamp(moment(v, name)) if isinstance(v, str | int | float) else v for v in values]
    elif kind == STRING:
        values = [key_of(value) for value in values]
    elif kind == GEOMETRY and not all(value is None or isinstance(value, Geometry) for value in values):
        raise InputError(f"Field {name!r} takes shapely geometries, such as shapely.Point(x, y).")
    try:
        return to_python(from_python(values, OBJECT if kind.dtype.name == "category" else kind))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Field {name!r} is a {kind}, and a value does not fit it: {error}") from None


def _rows(given: Rows | None, schema: Schema) -> list[Row]:
    if given is None:
        return []
    if isinstance(given, pd.DataFrame):
        given = rows_of(_in_place_of_layer(given, schema))
    records = [given] if isinstance(given, Mapping) else list(given)
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("adds and updates must each be a DataFrame or a list of dicts.")
    rows = [
        {
            schema.resolve(name): plain(value)
            for name, value in record.items()
            if name != CLOCK or name in schema.fields
        }
        for record in records
    ]
    for name, kind in schema.fields.items():
        holders = [row for row in rows if name in row]
        for row, value in zip(holders, typed([row[name] for row in holders], name, kind), strict=True):
            row[name] = _at_offset_of(row[name], value) if name in schema.local_dates else value
    return rows


def _at_offset_of(given: Any, utc: pd.Timestamp | None) -> pd.Timestamp | None:
    if utc is None or not isinstance(given, str | dt.datetime):
        return utc
    return utc.tz_convert(pd.Timestamp(given).tz or "UTC")


def _in_place_of_layer(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The frame with its geometry under the layer's name for it, and in the layer's CRS."""
    own = geometry_of(frame)
    if own is None or schema.geometry is None:
        return frame
    shapes, crs = frame[own].array, schema.fields[schema.geometry].crs
    moved = shapes.to_crs(crs) if crs and shapes.crs else shapes
    return pd.DataFrame(frame).drop(columns=own).assign(**{schema.geometry: moved})


def _object_ids(given: Any, object_id: str) -> list[int]:
    if isinstance(given, pd.DataFrame):
        if object_id not in given.columns:
            raise InputError(f"The rows to delete need their {object_id!r}. Start from the rows of query().")
        given = given[object_id]
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"deletes must be a list of object ids, or rows from query(), not {given!r}.")
    return list(dict.fromkeys(whole_number(value, "An object id", least=0) for value in given))
