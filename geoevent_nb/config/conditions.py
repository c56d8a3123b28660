"""A filter's or an incident's condition, from its XML."""

from __future__ import annotations

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from ..expressions.conditions import And, Condition, Or, where
from ..expressions.spatial import spatial
from ..geofences.relations import split_operator
from ..geofences.store import Geofences
from ..model.definition import Definition
from ..model.errors import InputError, listed
from .export import attribute
from .time_templates import RECEIVED_TIME, is_template, template_sql

_DEEPEST = 25
_ATTRIBUTES = {"operand", "operator", "value", "geofence"}
# Names that SQL would take for something else.
_WORDS = """
all and any array as between by case cast collate create cross current_date current_time current_timestamp
current_user default desc distinct div drop else end escape exists false fetch for from full glob group having if
ilike in inner insert interval into is isnull join lateral left like limit map matches not notnull null offset on
or order outer over overlaps qualify regexp right rlike select some struct table then true union using values when
where with xor
"""


def read_condition(
    element: Element, fences: Callable[[str], Geofences], zone: str | None, depth: int = 0
) -> Condition:
    """`fences` gives those that a pattern selects, and `zone` is the one that time templates are read in."""
    if depth > _DEEPEST:
        raise InputError(f"Its conditions are nested more than {_DEEPEST} deep.")
    if unknown := set(element.attrib) - _ATTRIBUTES:
        raise InputError(f"Its condition has settings that are not understood: {listed(sorted(unknown))}.")
    operator = attribute(element, "operator").upper()
    match element.tag:
        case "attributeCondition":
            operand, value = attribute(element, "operand"), element.get("value", "")
            return (
                _on_clock(operator, value, zone)
                if operand == RECEIVED_TIME
                else where(_sql(operand, operator, value))
            )
        case "spatialCondition":
            return _spatial(element, operator, fences(attribute(element, "geofence")))
        case "logicalCondition" | "filter":
            return _logical(operator, [read_condition(child, fences, zone, depth + 1) for child in element])
    raise InputError(f"Its condition has a <{element.tag}>, which is not understood.")


def _logical(operator: str, parts: list[Condition]) -> Condition:
    if operator == "NOT" and len(parts) == 1:
        return ~parts[0]
    if operator in ("", "AND", "OR") and len(parts) == 1:
        return parts[0]
    if operator in ("AND", "OR") and parts:
        return (And if operator == "AND" else Or).of(*parts)
    raise InputError(f"It joins {len(parts)} conditions with {operator!r}, which is not understood.")


def _spatial(element: Element, operator: str, fences: Geofences) -> Condition:
    name, match = split_operator(operator)
    if match is None and name in ("outside", "disjoint") and len(fences) > 1:
        raise InputError(
            f"The export does not say whether {operator} means ANY or ALL of its {len(fences)} fences."
        )
    return spatial(name, fences, match=match, geometry=attribute(element, "operand", "GEOMETRY"))


def _on_clock(operator: str, value: str, zone: str | None) -> Condition:
    """A test of when an event was received, against time templates or dates."""
    values = value.split(",") if operator == "IN" else [value]
    if not any(map(is_template, values)) or operator not in ("IN", "=", "!=", "<", "<=", ">", ">="):
        condition = where(_sql(RECEIVED_TIME, operator, value))
        if "${" not in value:
            condition.check(Definition("Any", {}))  # A value that is no date must not wait for a replay.
        return condition
    if not all(map(is_template, values)):
        raise InputError(
            f"Its list {value!r} mixes time templates with other values, which is not understood."
        )
    tests = [template_sql("=" if operator == "IN" else operator, each, zone) for each in values]
    return where(" OR ".join(tests))


def _sql(operand: str, operator: str, value: str) -> str:
    field = _field(operand)
    match operator.replace(" ", "").replace("_", ""):
        case "=" | "!=" | "<" | "<=" | ">" | ">=":
            return f"{field} {operator} {_value(value)}"
        case "IN":
            return f"{field} IN ({', '.join(map(_value, value.split(',')))})"
        case "MATCHES":
            return f"{field} MATCHES {_value(value)}"
        case "EXISTS":
            return f"EXISTS({field})"
        case "ISNULL":
            return f"{field} IS NULL"
    raise InputError(f"Its condition has the operator {operator!r}, which is not understood.")


def _field(name: str) -> str:
    if name in ("$DEFINITION_NAME", "$RECEIVED_TIME"):
        return name
    if not name or name.startswith("$"):
        raise InputError(f"Its condition tests {name!r}, which a recorded event does not have.")
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _WORDS.split()
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def _value(value: str) -> str:
    """Always text, which SQL converts to the field's type as the server does. So '007' stays an id."""
    value = value.strip()
    if value.startswith("${") and value.endswith("}"):
        return _field(value[2:-1])
    return "'" + value.replace("'", "''") + "'"
