"""A condition in the terms of GeoEvent Manager's editor, and what cannot be said in them."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..expressions.binding import bind
from ..expressions.coercion import to_object
from ..expressions.conditions import And, Condition, Not, Or, Where
from ..expressions.operations import COMPARISONS
from ..expressions.spatial import Spatial
from ..expressions.sql import Sql
from ..expressions.sql_functions import FUNCTIONS
from ..expressions.tree import Call, Literal, Name, Tree, call, walk
from ..geofences.store import Geofences
from ..model.clock import CLOCK
from ..model.definition import Definition
from ..model.errors import InputError
from ..model.fields import STRING
from .clauses import Clause, Test, all_of, any_of, negated
from .time_templates import RECEIVED_TIME, Templated, as_templates

DEFINITION_NAME = "$DEFINITION_NAME"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CALENDAR = {"to_local", "extract", "weekday", "dayname"}


class _BeyondServer(Exception):
    """The server's editor has no way to say this."""


@dataclass
class ConditionWriter:
    """Writes the conditions of one node, and collects what must be said about them."""

    pattern: Callable[[Geofences], str]
    definitions: Sequence[Definition]  # Those that reach the node, where they are known.
    server_names: Mapping[str, Sequence[str]]  # For each of our definition names, the server's.
    cannot: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)  # Those that its time templates are meant in.

    def clause(self, condition: Condition) -> Clause:
        match condition:
            case Not():
                return negated(self.clause(condition.part))
            case And() | Or():
                return (all_of if isinstance(condition, And) else any_of)(map(self.clause, condition.parts))
            case Spatial():
                query = condition.query
                subject = "" if query.geometry == "GEOMETRY" else _name(query.geometry)
                operator = f"{query.operator.name} {condition.match}".upper()
                pattern = self.pattern(query.fences)
                return Test(
                    subject, operator, f"'{pattern}'" if re.search(r"[()]| (AND|OR) ", pattern) else pattern
                )
        assert isinstance(condition, Where)
        try:
            return self._of_sql(condition.sql.tree)
        except _BeyondServer:
            self.cannot.append(_nearest(condition.sql))
            return Test(f"({condition.sql.text.strip()})")

    def _of_sql(self, tree: Tree) -> Clause:
        if _is_constant(tree):  # Such as 1 = 1. The editor needs something of the event's to test.
            always = Test(DEFINITION_NAME, "MATCHES", "'.*'")
            return always if _constant(tree) else negated(always)
        if templates := self._templates(tree):
            return templates
        match tree:
            case Call("and" | "or" as word, parts):
                return (all_of if word == "and" else any_of)(map(self._of_sql, parts))
            case Call("not", (part,)):
                return negated(self._of_sql(part))
            case Name():
                return self._comparison("=", tree, Literal(True))
        return self._test(tree)

    def _test(self, tree: Tree) -> Clause:
        match tree:
            case Call("between", (subject, low, high)):
                return all_of([self._comparison(">=", subject, low), self._comparison("<=", subject, high)])
            case Call(symbol, (left, right)) if symbol in COMPARISONS:
                return self._comparison(symbol, left, right)
            case Call("in", (subject, *options)):
                return self._membership(subject, options)
            case Call("is_null", (subject,)):
                return Test(_operand(subject), "IS NULL")
            case Call("exists", (subject,)):
                return Test(_operand(subject), "EXISTS")
            case Call("matches", (subject, pattern)):
                return Test(_operand(subject), "MATCHES", _value(pattern))
            case Call("like", (subject, pattern, Literal(escape))):
                self.notes.append(
                    "The server has no LIKE, so the sheet has MATCHES, where % is .* and _ is a dot."
                )
                return _like(subject, pattern, escape)
            case Call("coalesce", (Call("=", (subject, Literal(bool()))) as test, Literal(False))):  # IS TRUE
                return all_of([self._of_sql(test), negated(self._test(call("is_null", subject)))])
        raise _BeyondServer

    def _comparison(self, symbol: str, left: Tree, right: Tree) -> Clause:
        if _is_constant(left):
            symbol, left, right = _MIRRORED.get(symbol, symbol), right, left
        if left == Call("definition_name") and symbol in ("=", "<>"):
            named = self._membership(left, [right])
            return named if symbol == "=" else negated(named)
        if symbol in _MIRRORED and isinstance(right, Literal) and not isinstance(right.value, str):
            self._check_number(left)
        return Test(_operand(left), "!=" if symbol == "<>" else symbol, _value(right))

    def _membership(self, subject: Tree, options: Sequence[Tree]) -> Clause:
        if subject == Call("definition_name"):
            ours = [_constant(option) for option in options]
            options = [Literal(name) for each in ours for name in self.server_names.get(each, [each])]
        operand, values = _operand(subject), [_value(option) for option in options]
        # The server splits a list at every comma, and takes no field in it.
        if len(values) > 1 and not any("," in value or value.startswith("$") for value in values):
            return Test(operand, "IN", ",".join(values))
        return any_of(Test(operand, "=", value) for value in values)

    def _check_number(self, subject: Tree) -> None:
        name = subject.text if isinstance(subject, Name) else ""
        if any(each.fields.get(each.find(name) or "") == STRING for each in self.definitions):
            self.cannot.append(
                f"{name} is a String, so the server compares it as text. Make it a number with a Field Mapper first."
            )

    def _templates(self, tree: Tree) -> Clause | None:
        found = as_templates(tree)
        if found is None or not self._is_clock(found):
            return None
        self.zones.append(found.zone)
        instead = f", and not {found.time.text}" if isinstance(found.time, Name) else ""
        self.notes.append(
            f"A time template tests when the server received an event{instead}. It is read in the server's own "
            f"time zone, which must be {found.zone}. 1D is taken to be Sunday, so try a day of the week first."
        )
        return found.clause

    def _is_clock(self, found: Templated) -> bool:
        """Whether the time of arrival can stand for the time that is tested."""
        if not isinstance(found.time, Name) or found.time.text.casefold() == CLOCK:
            return True
        name = found.time.text.casefold()
        return all(
            name in ("time_start", each.tags.get("TIME_START", "").casefold()) for each in self.definitions
        )


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w.\[\]]+", name) else '"' + name.replace('"', '""') + '"'


def _operand(tree: Tree) -> str:
    match tree:
        case Name(name):
            return RECEIVED_TIME if name.casefold() == CLOCK else _name(name)
        case Call("clock"):
            return RECEIVED_TIME
        case Call("definition_name"):
            return DEFINITION_NAME
    raise _BeyondServer


def _is_constant(tree: Tree) -> bool:
    return all(
        isinstance(each, Literal) or (isinstance(each, Call) and each.arguments) for each in walk(tree)
    )


def _constant(tree: Tree) -> Any:
    match tree:
        case Literal(value):
            return value
        case Call("with_zone", (moment,)):
            return _constant(moment)
        case Call("from_local", (moment, Literal(zone))):
            return pd.Timestamp(_constant(moment)).tz_localize(None).tz_localize(zone, True, "shift_forward")
    try:
        term = bind(tree, Definition("Nothing", {}), FUNCTIONS)
    except InputError:
        raise _BeyondServer from None
    if not (_is_constant(tree) and term.is_constant) or term.value is None:
        raise _BeyondServer
    return to_object(term.value, term.kind)


def _value(tree: Tree) -> str:
    """Text is in quotes, unless it is a number: the server gives a value its field's type either way."""
    if isinstance(tree, Name) and tree.text.casefold() != CLOCK:
        return f"${{{tree.text}}}"
    match _constant(tree):
        case bool(flag):
            return str(flag).lower()
        case int() | float() as number:
            return repr(number)
        case dt.datetime() as moment:
            return f"'{pd.to_datetime(moment, utc=True).isoformat().replace('+00:00', 'Z')}'"
        case str(text) if text == text.strip() and not text.startswith("${"):
            is_plain = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?|true|false", text)
            return text if is_plain else "'" + text.replace("'", "''") + "'"
    raise _BeyondServer


def _like(subject: Tree, pattern: Tree, escape: str) -> Test:
    flags = ""
    match subject, pattern:
        case Call("lower", (inner,)), Call("lower", (text,)):
            flags, subject, pattern = "(?i)", inner, text
    pieces = re.findall(f"{re.escape(escape)}.|." if escape else ".", str(_constant(pattern)), re.DOTALL)
    wildcards = {"%": ".*", "_": "."}
    expression = "".join(wildcards.get(each) or re.sub(r"([^\w ])", r"\\\1", each[-1]) for each in pieces)
    return Test(_operand(subject), "MATCHES", _value(Literal(flags + expression)))


def _nearest(sql: Sql) -> str:
    """Why the server cannot test this, and the nearest thing that it can."""
    calls = [each for each in walk(sql.tree) if isinstance(each, Call)]
    functions = {each.function for each in calls}
    if functions & {"any", "all"}:
        return (
            f"The server cannot test each element of a list, as {sql.text} does. Test them by index, as in "
            "list[0] and list[1], or filter after a Multicardinal Field Splitter, which is an add-on."
        )
    if functions & _CALENDAR:
        return _calendar_recipe(sql, calls)
    return (
        "The server's conditions only compare a field with a value or another field. "
        f"For {sql.text}, work the value out in a Field Calculator first."
    )


def _calendar_recipe(sql: Sql, calls: Sequence[Call]) -> str:
    dates = (part for each in calls if each.function in _CALENDAR for part in each.arguments)
    name = next((each.text for each in dates if isinstance(each, Name)), "receivedTime()")
    name = name if name.isidentifier() or name == "receivedTime()" else f"${{{name}}}"
    time = f"(toLong({name}) + OFFSET)" if sql.time_zones else f"toLong({name})"
    recipe = (
        f"The server's time templates cannot say {sql.text}. The nearest is a Field Calculator, and a condition on "
        f"its result: the minute of the day is {time} / 60000 % 1440, the hour is {time} / 3600000 % 24, and the "
        f"day is ({time} / 86400000 + 3) % 7 + 1, with Monday as 1."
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
