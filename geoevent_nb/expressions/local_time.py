"""AT TIME ZONE: what the clocks in one place read at a moment, and the moment at which they read a time."""

from __future__ import annotations

import functools
import zoneinfo
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..model.errors import InputError, did_you_mean
from .coercion import DAY, as_date, from_datetime, require, to_datetime
from .terms import Kind, Term, apply, constant

_HOUR = DAY // 24


@functools.cache
def _zone_names() -> frozenset[str]:
    return frozenset(zoneinfo.available_timezones() - {"localtime"})  # A replay is the same on every machine.


def check_zone(name: str) -> None:
    if name not in _zone_names():
        # Only places are suggested: an abbreviation that looks like CST, such as UCT, is hours away from it.
        hint = did_you_mean(name, [each for each in _zone_names() if "/" in each])
        raise InputError(f"{name!r} is not a time zone. Give its IANA name, such as 'America/Chicago'.{hint}")


def to_local(date: Term, zone: Term) -> Term:
    place = zoneinfo.ZoneInfo(zone.value)

    def rule(moment: int) -> int | None:
        try:
            return from_datetime(to_datetime(moment).astimezone(place).replace(tzinfo=None))
        except OverflowError:  # Beyond the years 1 to 9999.
            return None

    def offset(moment: int) -> float:
        return np.nan if (local := rule(moment)) is None else local - moment

    def kernel(array: Any) -> Any:
        # Arrow has its own copy of the zones, which Windows lacks. So ask the rule, once for each hour.
        moments = array.fill_null(0).to_numpy()
        codes, hours = pd.factorize(moments // _HOUR * _HOUR)
        first, last = (np.array([offset(hour + into) for hour in hours.tolist()]) for into in (0, _HOUR - 1))
        offsets = first[codes]
        changing = (first != last)[codes]
        offsets[changing] = [offset(moment) for moment in moments[changing].tolist()]
        unknown = np.isnan(offsets) | array.is_null().to_numpy(zero_copy_only=False)
        return pa.array(moments + np.nan_to_num(offsets).astype(np.int64), mask=unknown)

    return apply(Kind.LOCAL, rule, require(date, Kind.DATE), kernel=kernel)


def from_local(date: Term, zone: Term) -> Term:
    """The moment at which a zone's clocks read this time.

    Of a time that comes twice it is the first. One that the clocks skip is read on the clock before the change.
    """
    wall = to_datetime(date.value).replace(tzinfo=zoneinfo.ZoneInfo(zone.value))
    return with_zone(constant(as_date(from_datetime(wall)), Kind.DATE))


def with_zone(date: Term) -> Term:
    """The term for a date that is written with its zone, which stays that moment beside a local time."""
    return replace(date, is_constant=False, label="a timestamp with a zone")
