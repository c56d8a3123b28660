"""What was sent for a value that was handled as a number: `1.50` for 1.5, or the word in place of a null.

A recording keeps it, so that a field that later proves to be text has lost nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...model.batch import Batch
from ...model.columns import to_python
from ...model.fields import STRING, TEXT
from ...schema.cells import flags
from .growth import converted, is_blank


class Spelled(NamedTuple):
    batch: Batch
    cells: Mapping[str, pa.Array]  # By field, a cell of text for each row.


def plain_spellings(spelled: Sequence[Spelled], causes: np.ndarray) -> list[list[Any]]:
    """Entries of a field, turns among these causes, and the text of each, where the value would not spell it."""
    entries = []
    for batch, cells in spelled:
        is_ours = np.isin(batch.cause, causes)
        for field, text in cells.items():
            # Dates have too many spellings to compare, and Arrow on Windows may lack the zones to write one.
            values = (
                pa.nulls(len(batch))
                if batch[field].dtype.kind == "M"
                else pa.array(batch[field], from_pandas=True)
            )
            usual = values.cast(text.type).fill_null("")
            rows = np.flatnonzero(is_ours & flags(pc.not_equal(usual, text)))
            if len(rows):
                entries.append(
                    [field, causes.searchsorted(batch.cause[rows]).tolist(), text.take(rows).to_pylist()]
                )
    return entries


def as_sent(batch: Batch, spellings: Mapping[str, Mapping[int, str]]) -> Batch:
    """A whole feed with the text that was sent, by position, in each field that is text or that had words nulled."""
    columns = {}
    for field in spellings.keys() & batch.definition.fields.keys():
        positions = np.fromiter(spellings[field], np.int64)
        is_ours = np.isin(positions, batch.cause)
        rows, sent = (
            batch.cause.searchsorted(positions[is_ours]),
            np.array(list(spellings[field].values()), object)[is_ours],
        )
        if batch.definition.fields[field] == STRING or not is_blank(
            sent[np.asarray(pd.isna(batch[field]))[rows]]
        ):
            text = np.array(to_python(converted(batch, field, STRING)), object)
            text[rows] = sent
            columns[field] = pd.array(text, dtype=TEXT)
    fields = {name: STRING if name in columns else kind for name, kind in batch.definition.fields.items()}
    return batch.derive(batch.definition.replaced(fields=fields), columns)
