"""A live feed gains fields and its types widen as records come. This lets one frame hold its rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from ...model.batch import Batch, combine
from ...model.columns import Column, column_of, from_python, nulls, to_python
from ...model.definition import Definition
from ...model.event import plain
from ...model.fields import OBJECT, STRING, TEXT, UNKNOWN, FieldType, common_type, type_of_value
from ...model.keys import key_of
from ...schema.cells import as_text, in_one_piece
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


def as_written(column: pa.Array | pa.ChunkedArray | list[Any] | pd.Series) -> pa.Array:
    """A table's column as text: as it was sent, if it has no type yet."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    if isinstance(column, pd.Series) and (column.dtype.kind in "iufb" or column.dtype == TEXT):
        return in_one_piece(pa.table([pa.array(column, from_pandas=True)], ["text"])[0].cast(pa.string()))
    values = column if isinstance(column, list) else to_python(column_of(column))
    return pa.array(
        [
            str(each) if type(each) in (str, int, float) and each == each else spelled(plain(each))
            for each in values
        ],
        pa.string(),
    )


def is_blank(column: Column) -> bool:
    """Whether it has nothing but nulls and words such as NA, which in a column of numbers are nulls."""
    return as_text(pd.Series(column)).null_count == len(column)


def combined(batches: Sequence[Batch]) -> Batch:
    """A live feed's batches as one."""
    is_one_feed = len({batch.definition.name for batch in batches}) == 1
    return combine(widened(sorted(batches, key=lambda batch: batch.cause[-1])) if is_one_feed else batches)


def widened(batches: Sequence[Batch], *, as_seen: bool = False) -> list[Batch]:
    """Batches of one name, the latest last, with the fields and tags that let one frame hold them all.

    Where they differ only as Long does from Double, they are left as they are. With `as_seen`, each keeps its types
    and its tags, and only gains those that it lacks.
    """
    last = batches[-1].definition
    names = dict.fromkeys(name for batch in (batches[-1], *batches) for name in batch.definition.fields)
    retyped = {name: kind for name in names if (kind := _new_type(name, batches)) is not None}
    if not retyped and all(batch.definition.tags == last.tags for batch in batches):
        return list(batches)
    tags = {tag: field for batch in batches for tag, field in batch.definition.tags.items()}
    wide = []
    for batch in batches:
        own = batch.definition.fields
        changed = {name: UNKNOWN for name in retyped if name not in own} if as_seen else retyped
        fields = {name: changed.get(name) or own[name] for name in names}
        tagged = {**tags, **batch.definition.tags} if as_seen else tags
        definition = Definition.trusted(last.name, fields, tagged, last.managed, last.recognised)
        columns = {name: converted(batch, name, kind) for name, kind in changed.items()}
        wide.append(batch.derive(definition, columns))
    return wide


def has_changed(definitions: Collection[Definition]) -> bool:
    """Whether some feed had a field that was numbers and text by turns, or a tag that moved to another field."""
    kinds: dict[tuple[str, str], list[FieldType]] = {}
    tagged: dict[tuple[str, str], set[str]] = {}
    for definition in definitions:
        for name, kind in definition.fields.items():
            kinds.setdefault((definition.name, name), []).append(kind)
        for tag, name in definition.tags.items():
            tagged.setdefault((definition.name, tag), set()).add(name)
    return any(map(needs_text, kinds.values())) or any(len(names) > 1 for names in tagged.values())


def unmixed(batch: Batch) -> Batch:
    """An output with one type for each field that was numbers at first and text later, as `combined` gives."""
    fields, columns = dict(batch.definition.fields), {}
    for name in [name for name, kind in fields.items() if kind.dtype == object]:
        values = to_python(batch[name])
        kinds = {type_of_value(value) for value in {type(value): value for value in values}.values()}
        if needs_text(list(kinds)):
            words, others = [value for value in values if isinstance(value, str)], kinds - {STRING}
            if needs_text(list(others)) or not is_blank(pd.array(words, dtype=TEXT)):
                fields[name], values = STRING, list(map(spelled, values))
            else:
                fields[name] = common_type([*others, UNKNOWN])
                values = [None if isinstance(value, str) else value for value in values]
            columns[name] = from_python(values, fields[name])
    return batch.derive(batch.definition.replaced(fields=fields), columns) if columns else batch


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
    if own == kind and own.storage == kind.storage:
        return batch[name]
    if kind == STRING and own != STRING:
        return pd.array([spelled(value) for value in to_python(batch[name])], dtype=TEXT)
    return column_of(as_type(pd.Series(batch[name], dtype=batch[name].dtype), kind))
