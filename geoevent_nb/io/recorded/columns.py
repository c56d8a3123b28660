"""Definitions and columns as plain JSON data, and back again with nothing lost."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import shapely

from ...model.columns import Column, from_python, objects, to_python
from ...model.definition import Definition
from ...model.errors import InputError
from ...model.fields import GEOMETRY, TEXT, FieldType, NumericText


def _each(convert: Callable[[Any], Any], make: Callable[[Any], Any] = list) -> Callable[[Any], Any]:
    return lambda values: make([convert(value) for value in values])


def _plain(value: Any) -> Any:
    """A cell of an object column. Whatever JSON has no word for becomes a pair of a label and its parts."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    for label, (kind, write, _) in _LABELLED.items():
        if isinstance(value, kind):
            return [label, write(value)]
    raise InputError(
        f"A recording cannot hold a {type(value).__name__}. Turn it into text, numbers or lists."
    )


def _restored(value: Any) -> Any:
    return _LABELLED[value[0]][2](value[1]) if isinstance(value, list) else value


_LABELLED: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "list": (list, _each(_plain), _each(_restored)),
    "tuple": (tuple, _each(_plain), _each(_restored, tuple)),
    "array": (np.ndarray, _each(_plain), _each(_restored, objects)),
    "dict": (dict, lambda cell: _each(_each(_plain))(cell.items()), _each(_each(_restored), dict)),
    "geometry": (shapely.Geometry, lambda cell: cell.wkb_hex, shapely.from_wkb),
    "timestamp": (pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (dt.timedelta, lambda cell: pd.Timedelta(cell).value, pd.Timedelta),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
}


def plain_column(column: Column, kind: FieldType) -> list[Any]:
    if kind == GEOMETRY:
        return shapely.to_wkb(np.asarray(column), hex=True).tolist()
    if _is_ticks(kind):
        return column.view("i8").tolist()
    values = to_python(column)
    return values if kind.dtype == TEXT or kind.dtype.kind in "iufb" else list(map(_plain, values))


def restored_column(values: Sequence[Any], kind: FieldType) -> Column:
    if kind == GEOMETRY:
        return from_python(shapely.from_wkb(objects(values)), kind)
    if _is_ticks(kind):
        ticks = np.array(values, np.int64).view(kind.dtype.base)
        return pd.array(ticks).view(kind.dtype)
    return from_python(list(map(_restored, values)), kind)


def plain_definition(definition: Definition) -> dict[str, Any]:
    return {
        "name": definition.name,
        "fields": [
            [name, str(kind), _plain_dtype(kind.dtype), kind.crs and kind.crs.srs]
            for name, kind in definition.fields.items()
        ],
        "tags": definition.lost_tags | definition.tags,
        "managed": definition.managed,
        "numeric_text": [name for name, kind in definition.fields.items() if isinstance(kind, NumericText)],
        "recognised": dict(definition.recognised),
    }


def restored_definition(plain: Mapping[str, Any]) -> Definition:
    fields = {
        name: (NumericText if name in plain.get("numeric_text", ()) else FieldType)(
            kind, _restored_dtype(dtype), crs
        )
        for name, kind, dtype, crs in plain["fields"]
    }
    return Definition.trusted(plain["name"], fields, plain["tags"], plain["managed"], plain["recognised"])


def _is_ticks(kind: FieldType) -> bool:
    return kind.dtype.kind in "mM" and not isinstance(kind.dtype, pd.ArrowDtype)


def _plain_dtype(dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"categories": _each(_plain)(dtype.categories), "ordered": dtype.ordered}
    # pandas 2.2 and 3 spell the default text differently, and a recording must open in both.
    name = "text" if dtype == TEXT else str(dtype)
    try:
        _restored_dtype(name)
    except (TypeError, NotImplementedError):
        raise InputError(f"A recording cannot hold a column of {dtype}. Convert it with astype.") from None
    return name


def _restored_dtype(plain: Any) -> Any:
    if isinstance(plain, dict):
        return pd.CategoricalDtype(_each(_restored)(plain["categories"]), plain["ordered"])
    return TEXT if plain == "text" else pd.api.types.pandas_dtype(plain)
