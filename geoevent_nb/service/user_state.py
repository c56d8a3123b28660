"""The attributes in which a user's processor keeps its state: copying them, and looking into them."""

from __future__ import annotations

import copy
import datetime as dt
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
from shapely import Geometry, Point

from ..model.event import Event
from .traits import values_in_words

_IMMUTABLE = {str, int, float, bool, type(None), Event, Point, pd.Timestamp, pd.Timedelta, dt.datetime}


def snapshot(attributes: Mapping[str, Any], memo: dict[int, Any] | None = None) -> dict[str, Any]:
    """Deep copies of attributes, which no later change to the processor reaches."""
    memo = memo or {}
    copies = {}
    for name, value in attributes.items():
        # The usual state, a flat dict or set, is copied a hundred times faster without looking inside it.
        flat = type(value) in (dict, list, set)
        if flat and set(map(type, value.values() if type(value) is dict else value)) <= _IMMUTABLE:
            memo.setdefault(id(value), value.copy())
        try:
            copies[name] = copy.deepcopy(value, memo)
        except TypeError:  # An open file, a lock or a connection is shared.
            copies[name] = value
    return copies


def held_under(user: Any, key: Any) -> tuple[str, Geometry | None] | None:
    """What a processor's dicts and sets have under a key."""
    held = {
        attribute: values[key] if isinstance(values, Mapping) else True
        for attribute, values in vars(user).items()
        if isinstance(values, Mapping | set) and key in values
    }
    place = next((value for value in held.values() if isinstance(value, Geometry)), None)
    return (values_in_words(held), place) if held else None


def is_container(value: Any) -> bool:
    """Whether an attribute holds many items, each of which is a row of the default `cache`."""
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Event | pd.DataFrame)


def items_of(value: Any) -> list[tuple[Any, Any]]:
    """An attribute as pairs of key and value, for the default `cache`."""
    if not is_container(value):
        return [(None, value)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return [(item, None) for item in sorted(value, key=repr)]
    return list(enumerate(value))
