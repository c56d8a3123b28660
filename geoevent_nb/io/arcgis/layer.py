"""What a real feature layer and the embedded table have in common."""

from __future__ import annotations

import datetime as dt
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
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
GivenRows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]


class LayerError(GeoEventError):
    """A layer could not be reached, or refused a request."""

    may_pass = False  # Whether the same call may work later.
    retry_after = 0.0  # The seconds to leave before it is tried again.
    may_be_applied = False  # An edit's answer was lost, so the layer may have kept it, or may yet.
    may_be_one_row = False  # The server failed on these edits, though it takes others.
    code: Any = None  # The HTTP status, or Esri's code.


# A live run does its own waiting, which a stop can end, so its threads turn this off.
waits_in_place: ContextVar[bool] = ContextVar("waits in place", default=True)


def wait_out(error: LayerError) -> None:
    """Sleep for as long as the error asks. In a live run, raise it instead."""
    if not waits_in_place.get():
        raise error
    time.sleep(error.retry_after)


@dataclass(frozen=True)
class LayerSchema:
    """A layer's fields, each in a type that can hold a null."""

    fields: dict[str, FieldType]
    object_id: str | None
    geometry: str | None = None
    local_dates: frozenset[str] = frozenset()  # Date fields that store local time, and so need its offset.
    guids: frozenset[str] = frozenset()
    global_id: str | None = None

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
    rows: list[Row]  # Those of one key are in order of object id.
    requests: int


class Edits(NamedTuple):
    adds: list[Row]
    updates: list[Row]
    deletes: list[int]  # Object ids.


class Layer(ABC):
    """Rows that live outside a service. Copies of a processor share their layer."""

    latency: int  # The modelled time of one request, in nanoseconds.
    valid_from: str | None = None
    timeout = 0.0  # The seconds that a reply is waited for.

    def __init__(self) -> None:
        self.origin = object()  # Shared with the copies that replays work on, which count as the same layer.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layer) and self.origin is other.origin

    def __hash__(self) -> int:
        return hash(self.origin)

    @property
    def url(self) -> str | None:
        """A real layer's URL."""
        return None

    @abstractmethod
    def query(self, where: str | None = None) -> pd.DataFrame:
        """The rows that match SQL `where` text, or all of them, in order of object id."""

    def apply_edits(
        self,
        *,
        adds: GivenRows | None = None,
        updates: GivenRows | None = None,
        deletes: pd.DataFrame | Iterable[int] | None = None,
    ) -> list[int]:
        """Add, update and delete rows, all or none.

        A real layer gets the deletes, the updates and then the adds, 200 to a request. Each request is all or none,
        and an error says how many edits the earlier ones kept.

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
        edits = self.checked(adds, updates, deletes)
        return self.edit(edits) if any(edits) else []

    def checked(self, adds: GivenRows | None, updates: GivenRows | None, deletes: Any) -> Edits:
        """The arguments of `apply_edits`, in the layer's own names and types."""
        schema = self.schema()
        if schema.object_id is None:
            raise LayerError(f"{self!r} has no object id field, so it cannot be edited.")
        added, updated = _rows(adds, schema), _rows(updates, schema)
        if any(row.get(schema.object_id) is None for row in updated):
            raise InputError(f"Each update needs its {schema.object_id!r}. Start from the rows of query().")
        for row in added:
            row.pop(schema.object_id, None)
        return Edits(added, updated, _object_ids(deletes, schema.object_id))

    @abstractmethod
    def schema(self) -> LayerSchema:
        """The layer's fields. A real layer is asked once."""

    @abstractmethod
    def find(self, field: str, keys: Sequence[str], wanted: Sequence[str]) -> Found:
        """The `wanted` fields of the rows whose `field` has one of `keys`, spelled there as it was asked for."""

    @abstractmethod
    def edit(self, edits: Edits, *, keep_global_ids: bool = False) -> list[int]:
        """Apply edits, and give the added rows' object ids. A layer makes up GlobalIDs, unless told to keep ours."""

    def takes_edits(self) -> bool:
        """Whether an empty edit gets an answer. If so, a fault of the server's came from what was sent."""
        return True

    def is_spared(self) -> bool:
        """Whether edits are passed over, as a real layer's are in a replay."""
        return False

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


def _rows(given: GivenRows | None, schema: LayerSchema) -> list[Row]:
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


def _in_place_of_layer(frame: pd.DataFrame, schema: LayerSchema) -> pd.DataFrame:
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
