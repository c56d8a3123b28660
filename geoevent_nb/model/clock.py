"""The clock. Inside the package a moment is an int: nanoseconds since the Unix epoch, in UTC."""

from __future__ import annotations

import datetime as dt
import re
from contextlib import suppress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .errors import InputError

CLOCK = "received_time"
CLOCK_DTYPE = pd.DatetimeTZDtype("ns", "UTC")
SECOND = 10**9
NEVER = int(np.iinfo(np.int64).min)  # Before the first event. It is also how numpy stores NaT.

Duration: TypeAlias = float | str | dt.timedelta

_EPOCH = dt.datetime(1970, 1, 1)
_NANOSECONDS_IN = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_LONGEST = 100 * 365 * 86_400 * SECOND  # A clock plus a duration must fit in 64 bits.


def duration(value: object, option: str, *, bare_number: bool = True, zero: bool = False) -> int:
    """Nanoseconds from a number of seconds, text with a unit, or a timedelta."""
    ways = "text with a unit, such as '10min', or a timedelta"
    if bare_number:
        ways = f"a number of seconds, {ways}"
    refusal = InputError(f"{option} cannot be {value!r}. Give {ways}.")
    try:
        if isinstance(value, dt.timedelta | np.timedelta64):
            span = pd.Timedelta(value).value
        elif isinstance(value, str) and re.search(r"[A-Za-z:]", value):
            span = pd.Timedelta(value.upper() if value[:1] in "Pp" else _spell_units(value)).value
        elif bare_number and isinstance(value, Real) and not isinstance(value, bool):
            span = round(float(value) * SECOND)
        else:
            raise refusal
    except (ValueError, OverflowError):
        raise refusal from None
    if span < (0 if zero else 1):
        raise InputError(
            f"{option} must be {'zero or more' if zero else 'above zero'}, not {value!r}. Give {ways}."
        )
    if span > _LONGEST:
        raise InputError(f"{option} cannot be {value!r}: the longest duration is 100 years.")
    return span


def _spell_units(value: str) -> str:
    """pandas takes each short unit in one letter case only, and the case depends on its version."""
    spelled = {"d": "D", "w": "W", "H": "h", "S": "s"}
    return re.sub(r"(?<![A-Za-z])[dwHS](?![A-Za-z])", lambda unit: spelled[unit[0]], value)


def moment(value: Any, option: str) -> int:
    """Nanoseconds from a datetime or ISO text. With no zone it is UTC."""
    if type(value) is pd.Timestamp and 1678 <= value.year < 2262:
        return int(value.value)
    # Only year-first text is unambiguous, and a number could be in any unit.
    is_year_first = isinstance(value, str) and re.match(r"\s*\d{4}-?\d\d", value)
    if is_year_first or isinstance(value, dt.date | np.datetime64):
        with suppress(ValueError, OverflowError):
            if (clock := int(pd.Timestamp(value).value)) != NEVER:
                return clock
    raise InputError(f"{option} cannot be {value!r}. Give a datetime, or text like '2024-05-01T08:00:00Z'.")


def timestamp(clock: int) -> pd.Timestamp:
    """A moment in nanoseconds, as a Timestamp in UTC."""
    return pd.Timestamp(clock, tz=dt.UTC)


def timestamps(clocks: Any) -> Any:
    """A datetime64[ns, UTC] array, which shares no memory with `clocks`."""
    return pd.array(np.array(clocks, dtype=np.int64).view("M8[ns]"), copy=False).view(CLOCK_DTYPE)


def nanoseconds(times: Any) -> np.ndarray:
    """The moments in a datetime array or Series of any unit. A null is NEVER. Do not write to the result."""
    array = getattr(times, "array", times)
    ticks: np.ndarray = array.view("i8")
    scale = _NANOSECONDS_IN[array.unit]
    if scale == 1:
        return ticks
    if not len(ticks) or max(-int(ticks.min()), int(ticks.max())) < 2**63 // scale:
        return ticks * scale
    try:
        return np.asarray(array.as_unit("ns").view("i8"))
    except pd.errors.OutOfBoundsDatetime as error:
        raise InputError(f"Times must lie between the years 1678 and 2261: {error}.") from None


def show_moment(clock: int) -> str:
    """A moment as explanations write it."""
    if clock == NEVER:
        return "an unknown time"
    return show_datetime(_EPOCH + dt.timedelta(microseconds=int(clock) // 1000))


def show_datetime(value: dt.datetime) -> str:
    """The date and time with no zone, and only as many decimals as there are."""
    return dt.datetime.isoformat(value, " ", "microseconds")[:26].rstrip("0").rstrip(".")


def show_duration(span: int) -> str:
    """A duration as explanations write it."""
    for unit, seconds in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if abs(span) >= 2 * seconds * SECOND and span % (seconds * SECOND) == 0:
            return f"{span // (seconds * SECOND)} {unit}"
    return f"{span / SECOND:.9f}".rstrip("0").rstrip(".") + " s"


def in_seconds(span: int) -> str:
    """A duration as GeoEvent Manager takes it."""
    return f"{span / SECOND:.15g}"
