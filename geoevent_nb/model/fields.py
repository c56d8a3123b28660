"""Field types: GeoEvent's name for each, and the pandas dtype that stores it."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyproj
from geopandas.array import GeometryDtype
from pandas.api import types as ptypes
from shapely import Geometry

from .clock import CLOCK_DTYPE, moment, timestamp
from .errors import InputError, did_you_mean, listed

# Arrow text whose null is NaN: the default of pandas 3, which pandas 2.2 spells differently.
TEXT: Any = (
    pd.StringDtype("pyarrow_numpy")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype("pyarrow", np.nan)
)
_OBJECT = np.dtype(object)


class FieldType(str):
    """GeoEvent's name for a field's type, as text. `Definition.fields` gives them.

    Parameters
    ----------
    name : str
        Such as "Double".
    dtype : numpy or pandas dtype
        What stores it in a feed. Also an attribute.
    crs : pyproj.CRS or None
        That of a geometry. Also an attribute.

    Examples
    --------
    >>> import geoevent_nb as ge
    >>> shape = ge.definition_of(ge.datasets.harbor()).fields["geometry"]
    >>> shape == "Geometry", shape.crs.to_epsg()
    (True, 4326)
    """

    dtype: Any
    crs: pyproj.CRS | None

    def __new__(cls, name: str, dtype: Any = _OBJECT, crs: Any = None) -> FieldType:
        self = super().__new__(cls, name)
        self.dtype = dtype
        self.crs = crs if crs is None or isinstance(crs, pyproj.CRS) else pyproj.CRS.from_user_input(crs)
        return self

    @property
    def storage(self) -> tuple[Any, str | None]:
        """What two types must share for their columns to stack. It is cheap to hash, which a CRS is not."""
        return self.dtype, None if self.crs is None else self.crs.srs

    def nullable(self) -> FieldType:
        """The same type, in a dtype that can hold a null."""
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "iub":
            return FieldType(self, pd.array(np.empty(0, self.dtype)).dtype)
        return self


class NumericText(FieldType):
    """A String field of numbers with stray words among them. Expressions add and order it as numbers."""


BOOLEAN = FieldType("Boolean", pd.BooleanDtype())
DATE = FieldType("Date", CLOCK_DTYPE)
DOUBLE = FieldType("Double", np.dtype("float64"))
FLOAT = FieldType("Float", np.dtype("float32"))
GEOMETRY = FieldType("Geometry", GeometryDtype())
INTEGER = FieldType("Integer", pd.Int32Dtype())
LONG = FieldType("Long", pd.Int64Dtype())
SHORT = FieldType("Short", pd.Int16Dtype())
STRING = FieldType("String", TEXT)
LIST = FieldType("List")
GROUP = FieldType("Group")
OBJECT = FieldType("Object")
UNKNOWN = FieldType("Unknown")  # Only nulls have been seen.

# Narrowest first.
WHOLE = (SHORT, INTEGER, LONG)
REAL = (FLOAT, DOUBLE)

_NAMED = {
    kind.lower(): kind
    for kind in (
        BOOLEAN,
        DATE,
        DOUBLE,
        FLOAT,
        GEOMETRY,
        INTEGER,
        LONG,
        SHORT,
        STRING,
        LIST,
        GROUP,
        OBJECT,
        UNKNOWN,
    )
}
_SPELLINGS = {
    "str": STRING,
    "text": STRING,
    "int": LONG,
    "bool": BOOLEAN,
    "datetime": DATE,
    "timestamp": DATE,
}
_OF_CLASS: tuple[tuple[Any, FieldType], ...] = (
    (str, STRING),
    (bool | np.bool_, BOOLEAN),
    (dt.timedelta | np.timedelta64, OBJECT),
    (int | np.integer, LONG),
    (float | np.floating, DOUBLE),
    (dt.datetime | np.datetime64, DATE),
    (Geometry, GEOMETRY),
    (list | tuple | np.ndarray, LIST),
    (dict, GROUP),
)


def geometry_type(crs: Any) -> FieldType:
    """The type of a geometry field in this CRS."""
    return FieldType(GEOMETRY, GEOMETRY.dtype, crs)


def field_type(spec: Any) -> FieldType:
    """The type that a user wrote: one of GeoEvent's names, a Python class or a pandas dtype."""
    if isinstance(spec, FieldType):
        return spec
    if isinstance(spec, str) and (named := (_NAMED | _SPELLINGS).get(spec.strip().lower())):
        return named
    if isinstance(spec, type) and not issubclass(spec, np.number):
        cls: Any = spec
        return _of_class(cls)
    try:
        dtype = ptypes.pandas_dtype(spec)
    except TypeError:
        choices = [str(kind) for kind in _NAMED.values() if kind is not UNKNOWN]
        raise InputError(
            f"{spec!r} is not a field type.{did_you_mean(spec, choices)} Use one of {listed(choices)}."
        ) from None
    return FieldType(_name_of(dtype), dtype)


def type_of_value(value: object) -> FieldType:
    """The field type that one Python value would have."""
    if value is None:
        return UNKNOWN
    cls: Any = type(value)
    return OBJECT if type(value) is int and not -(2**63) <= value < 2**63 else _of_class(cls)


def type_of_column(values: Any) -> FieldType:
    """The type of a numpy or pandas array."""
    dtype = values.dtype
    if isinstance(dtype, GeometryDtype):
        return geometry_type(values.crs)
    if isinstance(dtype, np.dtype) and dtype.kind == "O":
        # The name only informs. Storage stays `object`, so no result depends on the value looked at.
        first = next((value for value in values if pd.isna(value) is not True), None)
        name = type_of_value(first)
        return FieldType(name if name in (STRING, LIST, GROUP, UNKNOWN) else OBJECT)
    return FieldType(_name_of(dtype), dtype)


def common_type(types: Iterable[FieldType]) -> FieldType:
    """The type that holds the values of all of `types`."""
    distinct = {(kind == UNKNOWN, kind.storage): kind for kind in types}.values()
    known = [kind for kind in distinct if kind != UNKNOWN]
    if not known:
        return UNKNOWN
    if len(known) == 1:
        return known[0] if len(distinct) == 1 else known[0].nullable()
    names = set(known)
    if names == {GEOMETRY}:
        placed = [kind for kind in known if kind.crs is not None]
        if not all(kind.crs.equals(placed[0].crs, ignore_axis_order=True) for kind in placed if kind.crs):
            raise InputError("These geometries differ in CRS. Bring them to one with to_crs or a Projector.")
        return placed[0]
    if names <= {*WHOLE}:
        return LONG
    if names <= {*WHOLE, *REAL}:
        return DOUBLE
    return _NAMED[known[0].lower()] if len(names) == 1 else OBJECT


def type_holding(kind: FieldType, value: Any) -> FieldType:
    """`kind` itself if it can store the value, or else the nearest type that can."""
    if value is None:
        return kind.nullable()
    found = type_of_value(value)
    if found is kind:
        return kind
    if kind == UNKNOWN:
        return found
    if isinstance(kind.dtype, pd.CategoricalDtype):
        return kind if found != OBJECT and value in kind.dtype.categories else common_type([kind, found])
    if found == LONG and kind in WHOLE:
        limits = np.iinfo(getattr(kind.dtype, "numpy_dtype", kind.dtype))
        return kind if limits.min <= value <= limits.max else LONG
    if found == kind or kind.dtype == object or (kind in REAL and found in (LONG, DOUBLE)):
        return kind
    return common_type([kind, found])


def typed(field: str, value: Any, kind: FieldType) -> Any:
    """The value as a column of this type would give it back."""
    if value is None:
        return None
    if kind == DATE:
        if type(value) is pd.Timestamp and value.tz is getattr(kind.dtype, "tz", None):
            return value
        stamp = timestamp(moment(value, field))
        return stamp.tz_convert(getattr(kind.dtype, "tz", None))
    if kind in REAL and type(value) in (int, float):
        return float(np.float32(value)) if kind == FLOAT else float(value)
    if kind in WHOLE and type(value) is float and value.is_integer():
        return int(value)
    return value


@lru_cache(maxsize=256)
def _of_class(cls: type) -> FieldType:
    return next((kind for classes, kind in _OF_CLASS if issubclass(cls, classes)), OBJECT)


def _name_of(dtype: Any) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return OBJECT if dtype.categories is None else _name_of(dtype.categories.dtype)
    if isinstance(dtype, GeometryDtype):
        return GEOMETRY
    if dtype.kind in "iu":
        return {1: SHORT, 2: SHORT, 4: INTEGER}.get(dtype.itemsize * (2 if dtype.kind == "u" else 1), LONG)
    if dtype.kind == "f":
        return FLOAT if dtype.itemsize < 8 else DOUBLE
    return {"b": BOOLEAN, "M": DATE}.get(dtype.kind, STRING if ptypes.is_string_dtype(dtype) else OBJECT)
