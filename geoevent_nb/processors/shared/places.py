"""Where an event keeps a geometry: in one field, or as a pair of coordinate fields."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import shapely
from pyproj import CRS

from ...expressions.calculator import value_of
from ...expressions.values import Value
from ...geometry.earth import WGS84, is_on_earth, reproject
from ...model.batch import Batch
from ...model.columns import objects
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.event import Event
from ...model.fields import BOOLEAN, DATE, DOUBLE, GEOMETRY, UNKNOWN
from ...model.options import text

Spot: TypeAlias = str | tuple[str, str]


def spot(value: object, option: str) -> Spot:
    """Check a setting that names a geometry field, or a pair of coordinate fields."""
    if isinstance(value, str):
        return text(value, option)
    if isinstance(value, tuple | list) and len(value) == 2 and all(isinstance(name, str) for name in value):
        return value[0], value[1]
    raise InputError(
        f'{option} must name a geometry field, or a pair of fields such as ("lon", "lat"), not {value!r}.'
    )


def show_spot(where: Spot) -> str:
    return where if isinstance(where, str) else f"({', '.join(where)})"


class Number:
    """A constant, a field or a calculator expression, as floats with NaN for null."""

    def __init__(self, source: float | str, definition: Definition) -> None:
        self._source: float | Value = value_of(source, definition) if isinstance(source, str) else source
        if isinstance(self._source, Value):
            if self._source.type in (BOOLEAN, DATE, GEOMETRY):
                raise InputError(f"{source!r} is a {self._source.type}, and a number is needed here.")
            self._source = self._source.to(DOUBLE)

    def of(self, event: Event) -> np.ndarray:
        return np.array([self._source.of(event) if isinstance(self._source, Value) else self._source], float)

    def column(self, batch: Batch) -> np.ndarray:
        if not isinstance(self._source, Value):
            return np.full(len(batch), self._source)
        column = self._source.column(batch)
        return column if isinstance(column, np.ndarray) else column.to_numpy(float, na_value=np.nan)


class LocationReader:
    """Reads a geometry field or a pair of coordinates from events of one definition.

    A pair gives points in `crs`. It is read in `written_in`, if that is given and the numbers can be a place there.
    """

    def __init__(
        self, where: Spot, definition: Definition, crs: CRS | None = None, written_in: CRS | None = None
    ) -> None:
        self.field = definition.resolve(where) if isinstance(where, str) else None
        self._pair = () if isinstance(where, str) else tuple(Number(name, definition) for name in where)
        self.crs = crs or WGS84 if self.field is None else crs_of_field(definition, self.field)
        self._written_in = written_in

    def of(self, event: Event) -> np.ndarray:
        """The geometry, as an array of one."""
        if self.field is None:
            return self._points(*(number.of(event) for number in self._pair))
        return objects([event[self.field]])

    def column(self, batch: Batch) -> np.ndarray:
        if self.field is None:
            return self._points(*(number.column(batch) for number in self._pair))
        return geometries_in(batch, self.field)

    def _points(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        points = shapely.points(x, y)
        if self._written_in is not None:
            fits = is_on_earth(points, self._written_in)
            points[fits] = reproject(points[fits], self._written_in, self.crs)
        return points


def crs_of_field(definition: Definition, field: str | None) -> CRS | None:
    """The CRS of a field that must hold geometries."""
    kind = GEOMETRY if field is None else definition.fields[field]
    if kind not in (GEOMETRY, UNKNOWN):
        raise InputError(
            f"{field!r} is a {kind} field, and a geometry is needed here. Name another, or convert it with "
            f'FieldMapper(types={{"{field}": "Geometry"}}).'
        )
    return kind.crs


def geometries_in(batch: Batch, field: str | None) -> np.ndarray:
    """A field's geometries as an object array, or all None where there is no such field."""
    if field is None or batch.definition.fields[field] != GEOMETRY:
        return np.full(len(batch), None, object)
    return np.asarray(batch[field])
