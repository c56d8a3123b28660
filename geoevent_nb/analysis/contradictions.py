"""Conditions whose answer follows from their own make-up, whatever the feed."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ..expressions.conditions import Condition, sql_of, where
from ..expressions.tree import Call, Literal, Name, walk
from ..model.errors import GeoEventError
from ..service.node import Node
from .reordering import terms
from .wiring import detects, is_filter

_COMPARING = ("and", "or", "not", "=", "<>", "<", "<=", ">", ">=", "in", "between")
_SPEED = re.compile(r"speed|velocity|^(sog|spd|kph|kmh|mph|knots)$", re.IGNORECASE)


def constant_value(leaf: Condition) -> bool | None:
    """What SQL that compares one field with several constants gives, if that is the same at and around them all."""
    parts = list(walk(sql.tree)) if (sql := sql_of(leaf)) else []
    names = [part.text for part in parts if isinstance(part, Name)]
    values = [part.value for part in parts if isinstance(part, Literal)]
    is_plain = all(part.function in _COMPARING for part in parts if isinstance(part, Call))
    if sql is None or not is_plain or len(names) < 2 or len(set(names)) > 1 or not values:
        return None
    if all(isinstance(value, str) for value in values):
        probes = [*values, *(f"{value} " for value in values), ""]
    elif all(type(value) in (int, float) for value in values):
        edges = np.unique(np.array(values, float))
        probes = [*edges, *(edges[1:] + edges[:-1]) / 2, edges[0] - 1, edges[-1] + 1]
    else:
        return None
    try:
        results = sql.test_frame(pd.DataFrame({names[0]: probes}), pd.Timestamp(0))
    except GeoEventError:  # The name is a path into a group or a list.
        return None
    return bool(results[0]) if results.all() or not results.any() else None


def rules_out(hider: Node, node: Node) -> bool:
    """Whether a node may drop every event that another is there to report, because both ask about the same thing."""
    opening = _parts(node) if detects(node) == "incident" else []
    queries = node.traits.enters_and_exits or [query for part in opening for query in part.queries()]
    if any(ours.has_the_same_fences(theirs) for ours in queries for theirs in hider.traits.queries):
        return True
    if not is_filter(hider):
        return False
    asked = _parts(hider)
    if detects(node) == "idle":
        return any(_asks_for_speed(part) for part in asked)
    return any(_exclude_each_other(part, other) for part in asked for other in opening)


def only_rules_out(hider: Node, node: Node) -> bool:
    """Whether it is a filter that asks nothing besides."""
    return is_filter(hider) and len(_parts(hider)) == 1 and rules_out(hider, node)


def _parts(node: Node) -> list[Condition]:
    """What a filter, or the opening of an incident, asks all at once."""
    return terms(node.traits.conditions[0])


def _asks_for_speed(part: Condition) -> bool:
    """Whether a track at rest fails it."""
    sql = sql_of(part)
    if sql is None or len(sql.fields) != 1 or not _SPEED.search(field := next(iter(sql.fields))):
        return False
    try:
        return not sql.test_frame(pd.DataFrame({field: [0.0]}), pd.Timestamp(0))[0]
    except GeoEventError:
        return False


def _exclude_each_other(one: Condition, other: Condition) -> bool:
    first, second = sql_of(one), sql_of(other)
    if first is None or second is None:
        return False
    return constant_value(where(f"({first.text}) AND ({second.text})")) is False
