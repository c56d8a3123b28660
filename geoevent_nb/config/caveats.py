"""What the server cannot do as we do, for the build sheet, with the nearest way to do it there."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from ..expressions.calculator import value_of
from ..expressions.conditions import leaves, sql_of
from ..expressions.operations import COMPARISONS
from ..expressions.sql import Sql
from ..expressions.tree import Call, Name, walk
from ..model.definition import Definition
from ..model.errors import InputError, listed
from ..model.fields import DATE, STRING, field_type
from ..processors.field_mapper import FieldMapper
from ..service.graph import Graph
from ..service.node import Node

# What a filter on the server can say. BETWEEN is two of its comparisons.
_FILTER_WORDS = {*COMPARISONS, "and", "or", "not", "in", "between", "matches", "exists", "is_null"}
_FILTER_WORDS |= {"definition_name", "clock"}
_QUANTIFIERS = {"any", "all"}
_CALENDAR = {"to_local", "from_local", "with_zone", "extract", "weekday", "dayname"}
_CONVERT = "The server's Field Mapper does not convert between Date and String by itself."


def beyond_filters(node: Node) -> Iterator[str]:
    for condition in node.traits.conditions:
        for sql in filter(None, map(sql_of, leaves(condition))):
            calls = [each for each in walk(sql.tree) if isinstance(each, Call)]
            beyond = {each.function for each in calls} - _FILTER_WORDS
            if "like" in beyond:
                yield f"The server has no LIKE. Write {sql.text} with MATCHES, where % is .* and _ is a dot."
            if beyond & _QUANTIFIERS:
                yield (
                    f"The server cannot test each element of a list, as {sql.text} does. Test them by index, as in "
                    "list[0] and list[1], or filter after a Multicardinal Field Splitter, which is an add-on."
                )
            if sql.time_zones or beyond & {"weekday", "dayname"}:
                yield _local_time(sql, calls)
                beyond -= _CALENDAR
            if beyond - _QUANTIFIERS - {"like"}:
                yield (
                    "The server's conditions only compare a field with a value or another field. "
                    f"For {sql.text}, work the value out in a Field Calculator first."
                )


def _local_time(sql: Sql, calls: Sequence[Call]) -> str:
    dates = [each.arguments[0] for each in calls if each.function in ("to_local", "weekday", "dayname")]
    field = next((each.text for each in dates if isinstance(each, Name)), "receivedTime()")
    field = field if field.isidentifier() or field == "receivedTime()" else f"${{{field}}}"
    time = f"(toLong({field}) + OFFSET)" if sql.time_zones else f"toLong({field})"
    recipe = (
        "The server has no time zones and no day of the week. The nearest is a Field Calculator, and a condition "
        f"on its result: the hour is {time} / 3600000 % 24, and the day is ({time} / 86400000 + 3) % 7 + 1, with "
        "Monday as 1."
    )
    return " ".join([recipe, *map(_offsets, sql.time_zones)])


def _offsets(zone: str) -> str:
    days = (pd.Timestamp(dt.date.today().year, month, 15) for month in (1, 7))
    january, july = ((day.tz_localize("UTC") - day.tz_localize(zone)) // pd.Timedelta("1ms") for day in days)
    if january == july:
        return f"For {zone}, OFFSET is {january}."
    return (
        f"For {zone}, OFFSET is {january} in January and {july} in July, so change it when the clocks change."
    )


def managed_joins(graph: Graph, name: str, sent: Mapping[str | None, Sequence[Definition]]) -> Iterator[str]:
    for side in sorted(set().union(*graph.managed_arrivals(name, sent).values())):
        yield f"The server cannot join {side}, which a processor made. Put a Field Mapper before the joiner."


def beyond_mappers(mapper: FieldMapper, sources: Sequence[Definition]) -> Iterator[str]:
    if len(names := dict.fromkeys(each.name for each in sources)) > 1:
        yield f"A Field Mapper has one source definition, and {listed(names)} reach this one. Make one for each."
    mapping, types = mapper.settings["mapping"], mapper.settings["types"] or {}
    wanted = {target: kind for target, spec in types.items() if (kind := field_type(spec)) in (DATE, STRING)}
    given = {target: source for target in wanted if (source := mapping[target] if mapping else target)}
    if given and not sources:
        yield f"{_CONVERT} With no feed, the types that go into {listed(given)} were not checked."
    for target, source in given.items():
        if any({_type_of(source, each), wanted[target]} == {DATE, STRING} for each in sources):
            yield f"{_CONVERT} For {target}, write to{wanted[target]}({source})."


def _type_of(source: str, definition: Definition) -> str | None:
    try:
        return value_of(source, definition).type
    except InputError:  # A filter upstream may keep this definition away.
        return None
