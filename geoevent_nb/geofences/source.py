"""Fences as the Python that gives them."""

from __future__ import annotations

import copy
import keyword
import re
from dataclasses import asdict
from typing import Any

import geopandas as gpd

from ..model.errors import InputError, listening
from ..model.variables import notebook_variables, reference_to, variable_that
from .store import Geofences, Settings


def fences_source(fences: Geofences) -> str:
    code, given = _whole_source(fences)
    code += "".join(f".select({pattern!r})" for pattern in fences._patterns[len(given._patterns) :])
    if fences.settings == given.settings:
        return code
    usual = asdict(Settings())
    changed = [f"{key}={value!r}" for key, value in asdict(fences.settings).items() if value != usual[key]]
    return f"ge.Geofences({', '.join([code, *changed])})"


def _whole_source(fences: Geofences) -> tuple[str, Geofences]:
    """Python for fences that these are, or are selected from, and the fences that it gives."""
    timeline, whole = fences._timeline, copy.copy(fences)
    whole._patterns, whole.settings = (), Settings()

    def holds_them(other: Any) -> bool:
        return (
            isinstance(other, Geofences)
            and other._timeline.editions is timeline.editions
            and other._patterns == fences._patterns[: len(other._patterns)]
        )

    variables = notebook_variables()
    if holders := [(name, value) for name, value in (variables or {}).items() if holds_them(value)]:
        return max(holders, key=lambda pair: (pair[1].settings == fences.settings, len(pair[1]._patterns)))
    if timeline.source is not None:
        return timeline.source, whole
    if variables is None:
        return _usual_name(whole), whole
    columns = {option: value for option, value in asdict(timeline.columns).items() if value is not None}
    if frame := variable_that(lambda other: _is_made_from(whole, other, columns)):
        options = "".join(f", {option}={value!r}" for option, value in columns.items())
        return f"ge.Geofences({frame}{options})", whole
    return reference_to(
        whole, "fences", is_same=lambda other: holds_them(other) and not other._patterns
    ), whole


def _is_made_from(fences: Geofences, frame: Any, columns: dict[str, Any]) -> bool:
    (first, *later) = fences._timeline.editions
    if later or not isinstance(frame, gpd.GeoDataFrame) or len(frame) != len(first.rows(()).attributes):
        return False
    try:
        with listening(lambda warning: None):
            theirs = Geofences(frame, **columns).frame
    except InputError:
        return False
    return bool(theirs.crs == fences.frame.crs and theirs.equals(fences.frame))


def _usual_name(fences: Geofences) -> str:
    """Where there is no notebook to look in: the category's name, if there is just one."""
    categories = set(fences._timeline.editions[0].index(()).categories)
    word = re.sub(r"\W+", "_", categories.pop()).strip("_").lower() if len(categories) == 1 else ""
    return word if word.isidentifier() and not keyword.iskeyword(word) else "geofences"
