"""Parsing SQL text into a syntax tree, with sqlglot. Whatever is not listed here is refused."""

from __future__ import annotations

import datetime as dt
import functools
import itertools
import re
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from ..model.errors import InputError, did_you_mean
from .coercion import iso_date, to_datetime
from .local_time import check_zone
from .tree import (
    MAX_PARENTHESES,
    PROPERTIES,
    Call,
    Literal,
    Name,
    Tree,
    call,
    excerpt,
    number,
    quote_hint,
    too_deep,
)

_OPERATORS = {"eq": "=", "neq": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">=", "add": "+", "sub": "-"}
_OPERATORS |= {"mul": "*", "div": "/", "mod": "%", "dpipe": "concat", "regexplike": "matches"}
# sqlglot's name for each function, and for its arguments in the order that we take them.
_FUNCTIONS = {
    **dict.fromkeys(("not", "neg", "abs", "ceil", "floor", "sign", "sqrt", "exp", "ln"), ("this",)),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "upper", "lower", "length"), ("this",)),
    "dayname": ("this",),
    **dict.fromkeys((*_OPERATORS, "pow", "log", "atan2", "nullif", "left", "right"), ("this", "expression")),
    **dict.fromkeys(("round", "trunc"), ("this", "decimals")),
    **dict.fromkeys(("concat", "coalesce", "in"), ("this", "expressions")),
    "between": ("this", "low", "high"),
    "substring": ("this", "start", "length"),
    "strposition": ("substr", "this"),
    "replace": ("this", "expression", "replacement"),
}
_MIRRORED = {"lt": ">", "lte": ">=", "gt": "<", "gte": "<="}
_QUANTIFIERS = {"any": "any", "some": "any", "all": "all"}
_ONE_LIST = "ANY and ALL take one list, on one side of a comparison, as in 'P01' = ANY(faults)."
_HARMLESS = {"safe", "coalesce", "typed"}  # Flags that sqlglot sets for its own translations.
_SPELLINGS = (
    "ABS CAST CEILING CHAR_LENGTH COALESCE CONCAT COS EXTRACT FLOOR LOG LOG10 LOWER MOD NULLIF POSITION"
)
_SPELLINGS += " POWER REPLACE ROUND SIN SQRT SUBSTRING TAN TRIM TRUNCATE UPPER EXISTS DAYNAME LENGTH"
_SECONDS_IN = {"WEEK": 604_800, "DAY": 86_400, "HOUR": 3_600, "MINUTE": 60, "SECOND": 1, "MILLISECOND": 0.001}
_PARTS = ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")
# What to write for other databases' functions. They disagree on how to number the days.
_INSTEAD = {
    **dict.fromkeys(("cardinality", "arraysize"), " A list's length is LENGTH(faults)."),
    "arraycontains": " Write 'P01' = ANY(faults).",
    **dict.fromkeys(
        ("extract", "dayofweek", "dayofweekiso", "weekday"),
        f" EXTRACT takes {', '.join(_PARTS)}, and for the day of the week ISODOW (Monday is 1) or DOW "
        "(Sunday is 0). DAYNAME(field) gives a name such as 'Monday'.",
    ),
}


@functools.lru_cache(maxsize=256)
def parse(text: str) -> Tree:
    dialect = sqlglot.Dialect()
    try:
        first, *more = dialect.parser().parse_into(exp.Condition, _tokens(dialect, text), text)
        if more or first is None:
            raise InputError("Give one condition, with no semicolon.")
        return _node(first)
    except sqlglot.errors.TokenError:
        problem = "A quote is not closed. Inside text, write a quote twice: 'O''Hare'."
    except sqlglot.errors.ParseError as error:
        place = error.errors[0] if error.errors else {}
        near = f" near {place['highlight']!r}" if place.get("highlight") else ""
        problem = f"It goes wrong{near}. Write what follows WHERE, such as \"speed > 65 AND type = 'bus'\"."
    except RecursionError:
        raise too_deep() from None
    except InputError as error:
        problem = str(error)
    raise InputError(f"Cannot read the condition {excerpt(text)}. {problem}{quote_hint(text)}")


def _tokens(dialect: Any, text: str) -> list[Token]:
    tokens = dialect.tokenize(text)
    steps = ({TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0) for token in tokens)
    if max(itertools.accumulate(steps), default=0) > MAX_PARENTHESES:
        raise too_deep()
    for token, following in itertools.pairwise(tokens):
        if token.token_type is TokenType.RLIKE:
            raise InputError("A regular expression is tested with MATCHES, against the whole value.")
        is_pattern = following.token_type in (TokenType.STRING, TokenType.VAR, TokenType.IDENTIFIER)
        if token.token_type is TokenType.VAR and token.text.upper() == "MATCHES" and is_pattern:
            token.token_type = TokenType.RLIKE
    return tokens


def _node(sql: Any) -> Tree:
    result = _plain_node(sql)
    return call("not", result) if sql.args.get("negate") else result


def _plain_node(sql: Any) -> Tree:
    match sql.key:
        case "paren":
            return _node(sql.this)
        case "literal" | "national":
            return Literal(sql.this) if sql.args.get("is_string", True) else _number(sql.this)
        case "boolean" | "null":
            return Literal(sql.args.get("this"))
        case "column" | "dot" | "bracket":
            name = _path(sql)
            return call(PROPERTIES[name.upper()]) if name.upper() in PROPERTIES else Name(name)
        case "and" | "or":
            return Call(sql.key, tuple(map(_node, sql.flatten(unnest=False))))
        case "trim":
            characters = _node(sql.expression) if sql.expression else Literal(" ")
            return call("trim", _node(sql.this), characters, Literal(sql.text("position") or "BOTH"))
        case "neg" if sql.this.key == "literal" and not sql.this.is_string:
            return _number(f"-{sql.this.this}")
        case "cast":
            return _cast(sql)
        case "case":
            return _case(sql)
    return _predicate(sql) or _time(sql) or _function(sql)


def _predicate(sql: Any) -> Tree | None:
    """The tests that are more than a plain operator: those of lists, nulls and patterns."""
    match sql.key:
        case "eq" | "neq" if "null" in (sql.this.key, sql.expression.key):
            raise InputError("Nothing equals NULL, or differs from it. Use IS NULL or IS NOT NULL.")
        case "eq" | "neq" | "lt" | "lte" | "gt" | "gte" if _quantifier(sql.expression):
            return _quantified(_OPERATORS[sql.key], sql.this, sql.expression)
        case "eq" | "neq" | "lt" | "lte" | "gt" | "gte" if _quantifier(sql.this):
            return _quantified(_MIRRORED.get(sql.key) or _OPERATORS[sql.key], sql.expression, sql.this)
        case "any" | "all" | "anonymous" if _quantifier(sql):
            raise InputError(_ONE_LIST)
        case "in" if sql.args.get("field"):
            return call("any", Literal("="), _node(sql.this), _node(sql.args["field"]))
        case "is" if sql.expression.key == "null":
            return call("is_null", _node(sql.this))
        case "is" if sql.expression.key == "boolean":
            return call("coalesce", call("=", _node(sql.this), _node(sql.expression)), Literal(False))
        case "like" | "ilike":
            return _like(sql, Literal(""))
        case "escape" if sql.this.key in ("like", "ilike"):
            test = _like(sql.this, _node(sql.expression))
            return call("not", test) if sql.this.args.get("negate") else test
        case "exists" if sql.this.key in ("column", "dot", "bracket"):
            return call("exists", Name(_path(sql.this)))
    return None


def _time(sql: Any) -> Tree | None:
    """The clock, intervals, zones and the parts of a date."""
    match sql.key:
        case "currenttimestamp" | "currenttime" if not sql.this:
            return call("clock")
        case "currentdate" if not sql.this:
            return call("midnight", call("clock"))
        case "extract" if sql.name.upper() in _PARTS:
            return call("extract", Literal(sql.name.lower()), _node(sql.expression))
        case "extract" if sql.name.upper() == "ISODOW":
            return call("weekday", _node(sql.expression))
        case "extract" if sql.name.upper() == "DOW":
            return call("%", call("weekday", _node(sql.expression)), Literal(7))
        case "attimezone":
            return _at_time_zone(sql)
        case "year" | "month" | "day" | "hour" | "minute" | "second":
            return call("extract", Literal(sql.key), _node(sql.this))
        case "interval":
            return _interval(sql)
    return None


def _number(text: str) -> Literal:
    try:
        return number(text)
    except ValueError:
        raise InputError(f"{text} is not a number.") from None


def _function(sql: Any) -> Tree:
    slots = _FUNCTIONS.get(sql.key)
    given = {slot for slot, value in sql.args.items() if value} - _HARMLESS
    if slots is None or not given <= set(slots):
        hint = did_you_mean(sql.name, _SPELLINGS.split()) if isinstance(sql, exp.Anonymous) else ""
        hint = _INSTEAD.get(sql.name.lower() if isinstance(sql, exp.Anonymous) else sql.key, hint)
        shown = excerpt(sql.sql(unsupported_level=sqlglot.ErrorLevel.IGNORE))
        raise InputError(f"{shown} is not part of ArcGIS's standardized SQL.{hint}")
    values = [sql.args[slot] for slot in slots if slot in given]
    arguments = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return Call(_OPERATORS.get(sql.key, sql.key), tuple(map(_node, arguments)))


def _path(sql: Any) -> str:
    match sql.key:
        case "column":
            return ".".join(part.name for part in sql.parts)
        case "dot" if sql.expression.key == "identifier":
            return f"{_path(sql.this)}.{sql.expression.name}"
        case "bracket" if len(sql.expressions) == 1 and sql.expressions[0].is_int:
            return f"{_path(sql.this)}[{sql.expressions[0].to_py()}]"
    raise InputError(f"{excerpt(sql.sql())} is not a field. Put an unusual name in double quotes.")


def _quantifier(sql: Any) -> str | None:
    return _QUANTIFIERS.get(sql.name.lower() if sql.key == "anonymous" else sql.key)


def _quantified(symbol: str, value: Any, elements: Any) -> Tree:
    lists = elements.expressions if elements.key == "anonymous" else [elements.this]
    if len(lists) != 1:
        raise InputError(_ONE_LIST)
    return call(str(_quantifier(elements)), Literal(symbol), _node(value), _node(lists[0]))


def _like(sql: Any, escape: Tree) -> Tree:
    sides = [_node(sql.this), _node(sql.expression)]
    return call("like", *([call("lower", side) for side in sides] if sql.key == "ilike" else sides), escape)


def _cast(sql: Any) -> Tree:
    value, target = _node(sql.this), sql.to.this
    if target in exp.DataType.TEMPORAL_TYPES and not target.name.startswith(("TIMETZ", "TIME_")):
        if target.name == "TIME":
            raise InputError("There is no time of day on its own. Use EXTRACT(HOUR FROM field).")
        return call("midnight" if target.name == "DATE" else "to_date", _as_date(value))
    sizes = [Literal(int(size.name)) for size in sql.to.expressions if size.name.isdigit()]
    if target in exp.DataType.TEXT_TYPES:
        return call("left", value, sizes[0]) if sizes else call("concat", value)
    if target in exp.DataType.INTEGER_TYPES:
        return call("to_whole", value)
    if target in exp.DataType.REAL_TYPES:
        return call("round", call("to_real", value), sizes[1]) if len(sizes) > 1 else call("to_real", value)
    raise InputError(f"Nothing can be cast to {target.name}. Use INTEGER, FLOAT, VARCHAR, DATE or TIMESTAMP.")


def _as_date(value: Tree) -> Tree:
    """Text in quotes as the date that it spells. Anything else is converted when it is bound."""
    if not (isinstance(value, Literal) and isinstance(value.value, str)):
        return value
    if (moment := iso_date(value.value)) is None:
        raise InputError(f"{value.value!r} is not a date. Write TIMESTAMP '2024-05-01 08:00:00'.")
    date = Literal(to_datetime(moment))
    return call("with_zone", date) if dt.datetime.fromisoformat(value.value.strip()).tzinfo else date


def _at_time_zone(sql: Any) -> Tree:
    """As in PostgreSQL: a moment becomes a local time, and a date written with no zone becomes a moment."""
    date, zone = _as_date(_node(sql.this)), sql.args["zone"]
    if not zone.is_string:
        raise InputError("AT TIME ZONE takes a name in single quotes, such as 'America/Chicago'.")
    check_zone(zone.name)
    match date:
        case Call("midnight", (Call("clock"),)):
            raise InputError(f"Today's date there is CAST(CURRENT_TIMESTAMP AT TIME ZONE {zone} AS DATE).")
        case Literal(dt.datetime()) | Call("midnight" | "to_date", (Literal(dt.datetime()),)):
            return call("from_local", date, Literal(zone.name))
    return call("to_local", date, Literal(zone.name))


def _interval_units(unit: Any) -> list[str]:
    """The units of a span such as DAY TO MINUTE, largest first, or none if it is no valid span."""
    ends = [unit.this, unit.expression] if unit is not None and unit.key == "intervalspan" else [unit, unit]
    first, last = (end.name.upper().removesuffix("S") if end else "" for end in ends)
    order = ["YEAR", "MONTH"] if first in ("YEAR", "MONTH") else list(_SECONDS_IN)
    return order[order.index(first) : order.index(last) + 1] if {first, last} <= set(order) else []


def _interval(sql: Any) -> Tree:
    """INTERVAL '5' MINUTE, or a span of units such as INTERVAL '1 06:30' DAY TO MINUTE."""
    units = _interval_units(sql.args.get("unit"))
    in_months = bool(units) and units[0] in ("YEAR", "MONTH")
    written = re.fullmatch(r"\s*([-+]?)(\d{1,9}(?:[ :-]\d{1,9})*(?:\.\d+)?)\s*", sql.name)
    amounts = [float(amount) for amount in re.split("[ :-]", written[2])] if written else []
    sizes = {"YEAR": 12, "MONTH": 1} | _SECONDS_IN
    total = sum(amount * sizes[unit] for amount, unit in zip(amounts, units, strict=False))
    if not written or len(amounts) != len(units) or total > 4e11 or (in_months and total % 1):
        raise InputError(
            f"{excerpt(sql.sql())} is not an interval. "
            "Write INTERVAL '5' MINUTE, or INTERVAL '1:30' HOUR TO MINUTE."
        )
    total = -total if written[1] == "-" else total
    return call("months", Literal(int(total))) if in_months else Literal(dt.timedelta(seconds=total))


def _case(sql: Any) -> Tree:
    result = _node(sql.args["default"]) if sql.args.get("default") else Literal(None)
    for branch in reversed(sql.args["ifs"]):
        test = call("=", _node(sql.this), _node(branch.this)) if sql.this else _node(branch.this)
        result = call("if", test, _node(branch.args["true"]), result)
    return result
