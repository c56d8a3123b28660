"""The Update a Feature output's form. The server deletes rows by their age alone, where we take any condition."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from typing import Any

from ...expressions.sql import Sql
from ...expressions.tree import Call, Literal, Name, Tree
from ...io.arcgis.layer import Layer
from ...service.form import AS_GIVEN, MINUTES, SECONDS, Branch, Form, LookupTable, Parameter, Sheet, Switch

_AGE = Parameter("Maximum Feature Age (minutes)", "featureLifeSpan", "age", MINUTES)
_TIME_FIELD = Parameter("Time Field in Feature Class", "cleanupTimeField", "time_field")
_FREQUENCY = Parameter(
    "Frequency of Deleting Old Features (seconds)", "cleanupFrequency", "delete_every", SECONDS
)


def _with_condition(found: dict[str, Any], server: object) -> dict[str, Any]:
    if "age" in found:
        field, minutes = found.pop("time_field").replace('"', '""'), MINUTES.write(found.pop("age"))
        found["delete_where"] = f"\"{field}\" < CURRENT_TIMESTAMP - INTERVAL '{minutes}' MINUTE"
    del found["layer"]  # Nothing is written to it from here.
    return found


FORM = Form(
    "Update a Feature",
    Parameter("Layer", "layerIndex", "layer", AS_GIVEN, None),
    Parameter("Unique Feature Identifier Field", "trackIDField", "key", default="TRACK_ID"),
    Switch(
        "Delete Old Features",
        "cleanupFeatures",
        lambda settings: "Yes" if "age" in settings else "No",
        [Branch("No"), Branch("Yes", [_TIME_FIELD, _AGE, _FREQUENCY])],
    ),
    exported_as="",
    finish=_with_condition,
    is_output=True,
)


def filled(settings: Mapping[str, Any], layer: Layer | None, condition: Sql | None) -> Sheet:
    """The entry in the build sheet of an UpdateFeature with these settings."""
    by_age = {} if condition is None else _age_limit(condition.tree)
    values = {**settings, **by_age, "layer": None if layer is None else LookupTable(layer)}
    values["delete_every"] = settings["delete_every"] or 1
    polling = (
        f"The output deletes only by the age of a date field. For {settings['delete_where']}, add a Poll an ArcGIS "
        "Server for Features input with that query and Delete Polled Features."
    )
    notes = {
        f"The server matches on TRACK_ID: tag {settings['key']}.": settings["key"] != "TRACK_ID",
        "The server deletes in cycles, so the sheet gives it a second.": by_age
        and not settings["delete_every"],
    }
    return FORM.fill(values, cannot={polling: condition and not by_age}, notes=notes)


def _age_limit(tree: Tree) -> dict[str, Any]:
    """The field and the age, if the condition is that the field is older than that, however it is arranged."""
    if not (isinstance(tree, Call) and tree.function in ("<", "<=", ">", ">=")):
        return {}
    smaller, larger = tree.arguments if tree.function.startswith("<") else reversed(tree.arguments)
    terms = [*_terms(smaller, 1), *_terms(larger, -1)]  # Their sum is below zero.
    age, fields, others = dt.timedelta(0), [], []
    for term, sign in terms:
        match term:
            case Literal(dt.timedelta() as span):
                age += sign * span
            case Literal(int() | float() as days):
                age += sign * dt.timedelta(days=days)
            case Name(field) if sign > 0:
                fields.append(field)
            case _:
                others.append((term, sign))
    is_age = len(fields) == 1 and others == [(Call("clock"), -1)] and age >= dt.timedelta(0)
    return {"time_field": fields[0], "age": age} if is_age else {}


def _terms(tree: Tree, sign: int) -> list[tuple[Tree, int]]:
    match tree:
        case Call("+" | "-" as symbol, (left, right)):
            return [*_terms(left, sign), *_terms(right, sign if symbol == "+" else -sign)]
    return [(tree, sign)]
