"""Value: an expression as a field will store it, with GeoEvent's type conversions."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..geometry.earth import reproject
from ..model import fields
from ..model.batch import Batch
from ..model.clock import NEVER, timestamp, timestamps
from ..model.columns import Column, cast, from_python, objects
from ..model.definition import Definition
from ..model.errors import InputError, listed
from ..model.esri_geometry import crs_from_esri, geometry_from_esri
from ..model.event import Event
from ..model.fields import FieldType, field_type, geometry_type
from .binding import bind
from .calculator_functions import FUNCTIONS
from .coercion import coerce, text_to_real, to_type
from .terms import KINDS, Kind, Term, apply, classify
from .tree import Tree

_TYPES = {
    Kind.BOOLEAN: fields.BOOLEAN,
    Kind.WHOLE: fields.LONG,
    Kind.REAL: fields.DOUBLE,
    Kind.TEXT: fields.STRING,
    Kind.DATE: fields.DATE,
    Kind.GEOMETRY: fields.GEOMETRY,
    Kind.NULL: fields.STRING,
}


def result_type(spec: Any) -> FieldType:
    """A type that a value can be converted to, from the way a user wrote it."""
    wanted = field_type(spec)
    if wanted not in KINDS:
        raise InputError(
            f"A value cannot be converted to {spec!r}. Use one of {listed(sorted(map(str, KINDS)))}."
        )
    return wanted


class Value:
    """What an expression gives for events of one definition.

    `type` follows from the definition alone. `of(event)` and `column(batch)` give the same values, ready
    to store. `field` is set where the value is one of the event's fields, untouched.
    """

    def __init__(self, tree: Tree, definition: Definition, wanted: FieldType | None = None) -> None:
        self._recipe = tree, definition, wanted
        term = bind(tree, definition, FUNCTIONS)
        self.field: str | None = None
        self.of: Callable[[Event], Any]
        if term.field is not None and term.stored is not None and _keeps(term.stored, wanted):
            self.field = name = term.field
            self.type = term.stored if wanted is None else term.stored.nullable()
            self.of = lambda event: event.field_values[name]
            return
        self.type = _stored_as(wanted or term.stored or _TYPES.get(term.kind, fields.OBJECT), definition)
        self._term = _converted(term, self.type)
        self.of = read = self._term.one
        if self.type == fields.DATE:
            self.of = lambda event: None if (moment := read(event)) is None else timestamp(moment * 1000)

    def to(self, wanted: Any) -> Value:
        """The same value as another type. It is null wherever the conversion fails."""
        return Value(*self._recipe[:2], field_type(wanted))

    def __reduce__(self) -> tuple[Any, ...]:
        return Value, self._recipe  # Closures do not pickle.

    def column(self, batch: Batch) -> Column:
        if self.field is not None:
            return cast(batch[self.field], self.type)
        array = self._term.many(batch)
        if isinstance(array, np.ndarray):
            return from_python(array.tolist(), self.type)
        if self.type == fields.DATE:
            ticks = array.fill_null(0).to_numpy() * 1000
            return timestamps(np.where(array.is_null().to_numpy(zero_copy_only=False), NEVER, ticks))
        if self.type in (fields.FLOAT, fields.DOUBLE):
            return array.to_numpy(zero_copy_only=False).astype(self.type.dtype)
        if self.type in (fields.SHORT, fields.INTEGER):
            array = array.cast(pa.from_numpy_dtype(self.type.dtype.numpy_dtype))
        return self.type.dtype.__from_arrow__(array)


def _keeps(stored: FieldType, wanted: FieldType | None) -> bool:
    # An object column's type name follows its values, and must not decide a dtype.
    if wanted is None or _is_object(wanted):
        return wanted is None or _is_object(stored)
    is_plain = not _is_object(stored) and not isinstance(stored.dtype, pd.CategoricalDtype)
    return is_plain and stored == wanted


def _is_object(stored: FieldType) -> bool:
    return isinstance(stored.dtype, np.dtype) and stored.dtype.kind == "O"


def _stored_as(wanted: FieldType, definition: Definition) -> FieldType:
    if wanted == fields.GEOMETRY:
        place = definition.fields.get(definition.tags.get("GEOMETRY", ""), wanted)
        return geometry_type(wanted.crs or place.crs or "EPSG:4326")
    return fields.OBJECT if _is_object(wanted) or wanted not in KINDS else field_type(str(wanted))


def _converted(term: Term, stored: FieldType) -> Term:
    if stored == fields.GEOMETRY:
        return apply(Kind.GEOMETRY, functools.partial(_to_geometry, crs=stored.crs), coerce(term, Kind.ANY))
    return to_type(term, stored)


def _to_geometry(value: Any, crs: Any) -> Any:
    """Read a geometry from Esri JSON, or from "x,y" or "x,y,z" as a text input takes it."""
    if isinstance(value, shapely.Geometry):
        return value
    if classify(value)[0] is Kind.TEXT and not value.lstrip().startswith("{"):
        numbers = [text_to_real(part) for part in value.split(",")]
        return shapely.Point(numbers) if len(numbers) in (2, 3) and None not in numbers else None
    try:
        esri = json.loads(value) if isinstance(value, str) else value
        shape, source = geometry_from_esri(esri), crs_from_esri(esri.get("spatialReference"))
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None
    if shape is None or source is None or shape.is_empty:
        return shape
    return reproject(objects([shape]), source, crs)[0]
