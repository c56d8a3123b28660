"""Arrow tables as frames, with the same dtypes on every pandas version."""

from __future__ import annotations

from typing import Any

import pandas as pd
import pyarrow as pa

from ...model.columns import objects
from ...model.fields import TEXT


def column_from_arrow(values: pa.ChunkedArray) -> Any:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return column_from_arrow(values.cast(kind.value_type))
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pd.array(values.cast(pa.large_string()), dtype=TEXT)
    if pa.types.is_decimal(kind):
        return column_from_arrow(values.cast(pa.float64() if kind.scale else pa.string()))
    if pa.types.is_nested(kind) or pa.types.is_null(kind):
        return object_column(values.to_pylist())
    if values.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        nullable = pd.array(pa.array([], kind).to_numpy(zero_copy_only=False)).dtype
        return values.to_pandas(types_mapper={kind: nullable}.get)
    return values.to_pandas(date_as_object=False)


def object_column(values: list[Any]) -> pd.Series:
    return pd.Series(objects(values), dtype=object)
