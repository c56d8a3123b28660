"""Time templates, such as `$RECEIVED_TIME >= 8h 30m`: from an export's to SQL, and from SQL to the sheet's."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..expressions.binding import bind
from ..expressions.sql_functions import FUNCTIONS
from ..expressions.tree import Call, Literal, Name, Tree
from ..model.batch import Batch
from ..model.clock import SECOND, timestamps
from ..model.definition import Definition
from ..model.errors import InputError
from .clauses import Clause, Test, all_of, any_of

RECEIVED_TIME = "$RECEIVED_TIME"
_TEMPLATE = re.compile(r"\s*(?:\d{1,4}\s*[yMdDhms]\s*)+")
# Most significant first, with the range of each.
_RANGES = {"y": (1, 9999), "M": (1, 12), "d": (1, 31), "D": (1, 7), "h": (0, 24), "m": (0, 59), "s": (0, 59)}
_PARTS = {"y": "YEAR", "M": "MONTH", "d": "DAY", "h": "HOUR", "m": "MINUTE", "s": "SECOND"}


def is_template(value: str) -> bool:
    return bool(_TEMPLATE.fullmatch(value))


def template_sql(operator: str, template: str, zone: str | None) -> str:
    """SQL that compares the parts of the clock that a template names, the most significant first."""
    pairs = re.findall(r"(\d+)\s*(\w)", template)
    given = {letter: int(number) for number, letter in pairs}
    if len(given) < len(pairs) or any(not _RANGES[at][0] <= n <= _RANGES[at][1] for at, n in given.items()):
        raise InputError(f"Its time template {template.strip()!r} is no time. A day of the week is 1D to 7D.")
    time = RECEIVED_TIME if zone is None else f"{RECEIVED_TIME} AT TIME ZONE '{zone}'"
    terms = {letter: f"EXTRACT({part} FROM {time})" for letter, part in _PARTS.items()}
    terms["D"] = f"EXTRACT(DOW FROM {time}) + 1"
    steps = [(terms[letter], given[letter]) for letter in "yMdD" if letter in given]
    if of_day := [letter for letter in "hms" if letter in given]:
        # 8h 30m is the number 830.
        scales = {letter: 100**place for place, letter in enumerate(reversed(of_day))}
        total = " + ".join(terms[at] + (f" * {scales[at]}" if scales[at] > 1 else "") for at in of_day)
        steps.append((total, sum(given[at] * scales[at] for at in of_day)))
    *leading, (term, number) = steps
    sql = f"{term} {'=' if operator == '!=' else operator} {number}"
    for term, number in reversed(leading):
        sql = f"{term} = {number} AND ({sql})"
        sql = f"{term} {operator[0]} {number} OR {sql}" if operator[0] in "<>" else sql
    return f"NOT ({sql})" if operator == "!=" else sql


class _Cycle(NamedTuple):
    """One part of the calendar: a moment for each value that it takes, and the template for each."""

    moments: Callable[[], np.ndarray]
    template: Callable[[int], str]


def _every(start: str, count: int, unit: str) -> Callable[[], np.ndarray]:
    first = np.array(start, f"M8[{unit}]")
    return lambda: (first + np.arange(count, dtype=np.int64)).astype("M8[ns]").view(np.int64)


def _time_of_day(second: int) -> str:
    hour, minute, second = second // 3600, second // 60 % 60, second % 60
    return f"{hour}h" + (f" {minute}m" if minute or second else "") + (f" {second}s" if second else "")


_CYCLES = {
    "year": _Cycle(_every("1970", 250, "Y"), lambda at: f"{1970 + at}y"),
    "month": _Cycle(_every("2023-01", 12, "M"), lambda at: f"{at + 1}M"),
    "day": _Cycle(_every("2023-01-01", 31, "D"), lambda at: f"{at + 1}d"),
    "weekday": _Cycle(_every("2023-01-01", 7, "D"), lambda at: f"{at + 1}D"),  # That was a Sunday.
    "minute": _Cycle(_every("2023-01-01", 60, "m"), lambda at: f"{at}m"),
    "second": _Cycle(_every("2023-01-01", 60, "s"), lambda at: f"{at}s"),
    "time of day": _Cycle(_every("2023-01-01", 86_400, "s"), _time_of_day),
}
_MOMENT = Name("moment")
_MOST_SPANS = 24


class Templated(NamedTuple):
    """A test of the calendar as time templates."""

    clause: Clause
    time: Tree  # The clock or the field that was tested.
    zone: str


def as_templates(test: Tree) -> Templated | None:
    """A test that reads one part of the calendar of one time, as time templates. None for any other test.

    It is tried on every value of that part, so it does not matter how it was written.
    """
    times: set[Tree] = set()
    parts: set[str] = set()
    general = _with_moment(test, times, parts)
    if (
        parts
        and parts <= {"hour", "minute", "second", "time of day"}
        and parts not in ({"minute"}, {"second"})
    ):
        parts = {"time of day"}
    if general is None or len(times) != 1 or len(parts) != 1:
        return None
    (time,), cycle, zone = times, _CYCLES[parts.pop()], "UTC"
    match time:
        case Call("to_local", (moment, Literal(place))):
            time, zone = moment, place
    if not (isinstance(time, Name) or time == Call("clock")):
        return None
    holds = _tried(general, cycle.moments())
    clause = None if holds is None else _spans(holds, cycle.template)
    return None if clause is None else Templated(clause, time, zone)


def _with_moment(tree: Tree, times: set[Tree], parts: set[str]) -> Tree | None:
    """The tree with `_MOMENT` for each time whose parts it takes, or None if it reads anything else."""
    match tree:
        case Call("extract", (Literal(part) as named, time)):
            found = Call("extract", (named, _MOMENT))
        case Call("weekday" | "dayname" as function, (time,)):
            part, found = "weekday", Call(function, (_MOMENT,))
        case Call("-", (time, Call("midnight", (same,)))) if same == time:
            part, found = "time of day", Call("-", (_MOMENT, Call("midnight", (_MOMENT,))))
        case Call(function, arguments) if arguments:
            changed = [_with_moment(argument, times, parts) for argument in arguments]
            return None if None in changed else Call(function, tuple(filter(None, changed)))
        case _:
            return tree if isinstance(tree, Literal) else None
    times.add(time)
    parts.add(part)
    return found


def _tried(test: Tree, moments: np.ndarray) -> np.ndarray | None:
    definition = Definition("Times", {_MOMENT.text: "Date"})
    batch = Batch.of(definition, {_MOMENT.text: timestamps(moments)}, moments, moments // SECOND)
    try:
        holds = pd.Series(bind(test, definition, FUNCTIONS).many(batch))
    except InputError:
        return None
    return holds.to_numpy(bool) if holds.dtype == bool else None


def _spans(holds: np.ndarray, template: Callable[[int], str]) -> Clause | None:
    """Templates for the values where a test holds: a list of a few single ones, or else each unbroken span."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).tolist()
    spans: Sequence[tuple[int, int]] = list(zip(edges[::2], edges[1::2], strict=True))
    is_short = len(holds) <= 12 or (len(holds) <= 250 and holds.sum() == len(spans))
    if is_short and spans:
        values = [template(at) for at in np.flatnonzero(holds).tolist()]
        return Test(RECEIVED_TIME, "IN" if len(values) > 1 else "=", ",".join(values))
    if len(spans) > _MOST_SPANS:
        return None
    if not spans or holds.all():
        return Test(RECEIVED_TIME, ">=" if spans else "<", template(0))
    bounds = ([(">=", start)] * (start > 0) + [("<", end)] * (end < len(holds)) for start, end in spans)
    return any_of(all_of(Test(RECEIVED_TIME, sign, template(at)) for sign, at in each) for each in bounds)
