"""A live feed gains fields and its types widen as records come. This brings earlier rows up to date."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ...model.batch import Batch, combine
from ...model.columns import Column, column_of, nulls, to_python
from ...model.definition import Definition
from ...model.fields import OBJECT, STRING, TEXT, UNKNOWN, FieldType, common_type
from ...model.keys import key_of
from ...schema.cells import as_text
from ..files.schema import as_type

SCALARS = frozenset({"String", "Short", "Integer", "Long", "Float", "Double", "Boolean", "Date"})


def needs_text(kinds: Sequence[FieldType]) -> bool:
    """Whether only text holds the values of all these types, as with numbers and words."""
    return set(kinds) - {UNKNOWN} <= SCALARS and common_type(kinds) == OBJECT


def spelled(value: Any) -> str | None:
    """A value as text. A number has its shortest spelling, so an id keeps its key."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, pd.Timestamp) else key_of(value)


def is_blank(column: Column) -> bool:
    """Whether it has nothing but nulls and words such as NA, which in a column of numbers are nulls."""
    return as_text(pd.Series(column)).null_count == len(column)


def combined(batches: Sequence[Batch]) -> Batch:
    """A live feed's batches as one."""
    is_one_feed = len({batch.definition.name for batch in batches}) == 1
    return combine(widened(sorted(batches, key=lambda batch: batch.cause[-1])) if is_one_feed else batches)


def widened(batches: Sequence[Batch]) -> list[Batch]:
    """Batches of one name, the latest last, with the fields and tags that let one frame hold them all.

    Where they differ only as Long does from Double, they are left as they are.
    """
    last = batches[-1].definition
    names = dict.fromkeys(name for batch in (batches[-1], *batches) for name in batch.definition.fields)
    retyped = {name: kind for name in names if (kind := _new_type(name, batches)) is not None}
    if not retyped and all(batch.definition.tags == last.tags for batch in batches):
        return list(batches)
    tags = {tag: field for batch in batches for tag, field in batch.definition.tags.items()}
    wide = []
    for batch in batches:
        fields = {name: retyped.get(name) or batch.definition.fields[name] for name in names}
        definition = Definition.trusted(last.name, fields, tags, last.managed, last.recognised)
        columns = {name: converted(batch, name, kind) for name, kind in retyped.items()}
        wide.append(batch.derive(definition, columns))
    return wide


def _new_type(name: str, batches: Sequence[Batch]) -> FieldType | None:
    kinds = [batch.definition.fields.get(name, UNKNOWN) for batch in batches]
    if not needs_text(kinds):
        return None if all(name in batch.definition.fields for batch in batches) else common_type(kinds)
    texts = [batch[name] for batch, kind in zip(batches, kinds, strict=True) if kind == STRING]
    others = [UNKNOWN if kind == STRING else kind for kind in kinds]
    is_text = kinds[-1] == STRING or needs_text(others) or not all(map(is_blank, texts))
    return STRING if is_text else common_type(others)


def converted(batch: Batch, name: str, kind: FieldType) -> Column:
    """A field's column in a type that holds its values, or nulls if the batch has none."""
    own = batch.definition.fields.get(name)
    if own is None or (own == STRING and kind in SCALARS - {STRING} and is_blank(batch[name])):
        return nulls(kind, len(batch))
    if kind == STRING and own != STRING:
        return pd.array([spelled(value) for value in to_python(batch[name])], dtype=TEXT)
    return column_of(as_type(pd.Series(batch[name], dtype=batch[name].dtype), kind, len(batch)))
