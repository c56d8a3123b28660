"""Which column holds the time, or which columns hold its parts."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from ..errors import InputError
from ..fields import TEXT
from .cells import BLANKS, NUMBER, as_text, sample
from .names import best, squeezed, time_rank
from .times import EPOCH_RANGE

Columns = Mapping[str, pd.Series]

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?i)([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])\d\d?\3(\d{{4}}|\d\d)(?![\d.])|\d{{8}}T\d"
    rf"|\d\d?[-/ ]?{_MONTH}[-/, ]*\d\d|{_MONTH} +\d\d?\b|/Date\()"
)
CLOCK_ALONE = re.compile(r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[-+][\d:]+)?")
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_SURE = 7  # A column named this plainly is the time whatever it holds, so its faults get reported.


def content(column: pd.Series) -> str | None:
    """What most of the first values look like: "moment", "date", "clock", "epoch" or "digits"."""
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column).dropna()
        return "date" if len(times) and times[:50].is_normalized and times.is_normalized else "moment"
    looks = [_look(value) for value in sample(column, 20) if str(value).lower() not in BLANKS]
    return max(looks, key=looks.count, default=None)


def _look(value: object) -> str | None:
    text = str(value).strip() if not hasattr(value, "geom_type") else ""
    if isinstance(value, dt.date) or DATE.match(text):
        return "moment" if re.search(r"\d:\d|T\d", text) else "date"
    if CLOCK_ALONE.fullmatch(text):
        return "clock"
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return "date"
    if re.fullmatch(NUMBER, text):
        number = float(text.replace("−", "-"))
        if any(EPOCH_RANGE[0] <= number * 1000**power < EPOCH_RANGE[1] for power in range(4)):
            return "epoch"
        return "moment" if re.fullmatch(r"(19|20)\d{12}", text) else "digits" if text.isdigit() else None
    return None


def find_time(columns: Columns) -> list[str]:
    """No column, one, a date and a time of day, or a year, a month, a day and so on."""
    ranks = {name: time_rank(name) for name in columns}
    looks = {name: content(columns[name]) for name in columns if ranks[name] >= 4}
    if not any(look == "moment" and ranks[name] == _SURE for name, look in looks.items()):
        looks |= {
            name: content(column)
            for name, column in columns.items()
            if name not in looks and (ranks[name] > 1 or column.dtype.kind in "MO")
        }
    dates = {name: ranks[name] for name, look in looks.items() if look == "date"}
    clocks = {
        name: ranks[name]
        for name, look in looks.items()
        if look == "clock" or (look == "digits" and ranks[name] >= 4 and squeezed(name).endswith("time"))
    }
    whole = {
        name: ranks[name]
        for name, look in looks.items()
        if look == "moment" or (look == "epoch" and ranks[name] > 1)
    }
    if dates and clocks and max(*dates.values(), *clocks.values()) > max(whole.values(), default=0):
        clock = best(clocks, "the time of day", "time")
        if clock and (looks[clock] == "clock" or _same_subject(dates, clock)):
            return [best(dates, "the date", "time") or "", clock]
    by_part = {squeezed(name): name for name in columns}
    parts = [by_part[part] for part in _PARTS if part in by_part]
    if not whole and len(parts) >= 3 and [squeezed(name) for name in parts] == list(_PARTS[: len(parts)]):
        return parts
    named = {name: rank for name, rank in ranks.items() if rank == _SURE}
    # A date alone loses to a full time, unless its name is the plainest.
    fits = {name: rank * 2 for name, rank in whole.items()} | {
        name: rank * 2 - 1 if rank == _SURE else min(rank, 3) for name, rank in dates.items() if rank > 1
    }
    if max(fits.values(), default=0) < 8 and named:
        fits = {name: rank for name, rank in named.items() if columns[name].notna().any()} or fits or named
    found = best(fits, "the time", "time")
    return [found] if found else []


def _same_subject(dates: Mapping[str, int], clock: str) -> bool:
    """Whether bare digits are the time of day of a date column, as acq_time is of acq_date."""
    return any(squeezed(name).removesuffix("date") == squeezed(clock).removesuffix("time") for name in dates)


def joined(columns: Columns, names: Sequence[str]) -> pd.Series:
    """One column of text from a time's parts. Where one part is null, so is the whole."""
    parts = [pd.Series(pd.array(as_text(_plain(columns[name])), dtype=TEXT)) for name in names]
    if len(parts) == 2:
        date, clock = parts
        if columns[names[0]].dtype.kind == "M":
            date = date.str[:10]
        date = date.str.replace(r"[T ]0?0:00(:00(\.0+)?)?Z?$| 12:00(:00)? AM$", "", regex=True)
        if len(clock) and clock.dropna().str.isdigit().all():
            clock = clock.str.zfill(4) + "00" if clock.str.len().max() <= 4 else clock.str.zfill(6)
        return date + " " + clock
    if len(parts) > len(_PARTS):
        raise InputError(
            "time= takes a date and a time of day, or at most year, month, day, hour, minute, second."
        )
    year, month, day, hour, minute, second = [*parts, "0", "0", "0"][:6]
    text: pd.Series = year + "-" + month + "-" + day + " " + hour + ":" + minute + ":" + second
    return text.str.replace(r":(\d)\b", r":0\1", regex=True)


def _plain(column: pd.Series) -> pd.Series:
    """Whole floats as integers, so that they print without a point."""
    is_whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
    return column.astype("Int64") if is_whole else column
