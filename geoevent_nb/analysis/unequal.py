"""The fields in which pairs of rows differ. A field that one row lacks counts as null."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from ..model.batch import Batch
from ..model.columns import Column, objects, to_python
from ..model.fields import GEOMETRY
from ..runners.rows import Rows, track_field


class FieldChange(NamedTuple):
    """One field, and the pairs in which it differs, all of them rows of the same two definitions."""

    field: str
    pairs: np.ndarray
    is_shared: bool  # Both definitions have it.


def field_changes(
    a: Rows, b: Rows, ours: np.ndarray, theirs: np.ndarray, ignoring: Collection[str]
) -> Iterator[FieldChange]:
    """Compare each of `ours`, a row of `a`, with the row of `b` beside it. A track id is never ignored."""
    for these, one in a.take(ours):
        for those, right in b.take(theirs if len(these) == len(theirs) else theirs[these]):
            left, pairs = (one, these) if len(those) == len(one) else (one.take(those), these[those])
            for field in dict.fromkeys([*left.definition.fields, *right.definition.fields]):
                if field in ignoring and field != track_field(left.definition):
                    continue
                holders = [batch for batch in (left, right) if field in batch.definition.fields]
                is_shared = len(holders) == 2
                differ = (
                    _differ(left, right, field) if is_shared else np.flatnonzero(pd.notna(holders[0][field]))
                )
                if len(differ):
                    yield FieldChange(field, pairs[differ], is_shared)


def _differ(left: Batch, right: Batch, field: str) -> np.ndarray:
    if left.shares(field, right):  # Most fields pass through a service untouched, and need not be read.
        return np.empty(0, np.intp)
    ours, theirs = left[field], right[field]
    if ours.dtype != theirs.dtype:
        return np.flatnonzero(objects(to_python(ours)) != objects(to_python(theirs)))
    is_geometry = left.definition.fields[field] == GEOMETRY
    if is_geometry or ours.dtype == object:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        rows = np.flatnonzero(_addresses(ours) != _addresses(theirs))
        if is_geometry:
            return rows[~shapely.equals_identical(ours[rows], theirs[rows])]
        return rows[objects(to_python(ours[rows])) != objects(to_python(theirs[rows]))]
    return _unequal_values(ours, theirs)


def _addresses(values: np.ndarray) -> np.ndarray:
    """Which object each cell holds. The same object is equal to itself, whatever it is."""
    return np.frombuffer(values.tobytes(), np.intp)


def _unequal_values(ours: Column, theirs: Column) -> np.ndarray:
    equal = pd.Series(ours, copy=False).eq(pd.Series(theirs, copy=False)).to_numpy(bool, na_value=False)
    return np.flatnonzero(~equal if equal.all() else ~(equal | pd.isna(ours) & pd.isna(theirs)))
