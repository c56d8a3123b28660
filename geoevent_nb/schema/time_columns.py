"""Which column holds the time, or which columns hold its parts."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..model.clock import NEVER, SECOND
from ..model.errors import InputError
from ..model.fields import TEXT
from .cells import BLANKS, NUMBER, as_text, sample
from .names import best, is_identifier, squeezed, time_rank, words
from .origin import Origin
from .times import EPOCH_RANGE, TimeReader

Columns = Mapping[str, pd.Series]

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?i)([a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])\d\d?\3(\d{{4}}|\d\d)(?![\d.])"
    rf"|\d{{8}}(T\d| \d\d:)|\d\d?[-/ ]?{_MONTH}[-/, ]*\d\d|{_MONTH} +\d\d?\b|/Date\()"
)
CLOCK_ALONE = re.compile(
    r"(?i)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[-+][\d:]+|[a-z]+/[\w/+-]+)?"
)
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_ZONE_STEP, _WIDEST_ZONE = 900 * SECOND, 15 * 3600 * SECOND
_SURE = 7  # A column named this plainly is the time whatever it holds, so its faults get reported.


def content(column: pd.Series) -> str | None:
    """What most of the first values look like: "moment", "date", "clock", "epoch" or "digits"."""
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column).dropna()
        return "date" if len(times) and times[:50].is_normalized and times.is_normalized else "moment"
    looks = [look_of(value) for value in sample(column, 20) if str(value).lower() not in BLANKS]
    return max(looks, key=looks.count, default=None)


def look_of(value: object) -> str | None:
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
    ranks = {
        name: rank for name in columns if (rank := time_rank(name) or int(content(columns[name]) == "moment"))
    }
    for name in _trip_starts(columns, ranks):
        del ranks[name]
    columns = {name: columns[name] for name in ranks}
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
    if not dates and not whole:  # 240523 needs a time_format, which the error then asks for.
        dates = {
            name: ranks[name]
            for name, look in looks.items()
            if look == "digits" and squeezed(name).endswith("date") and _is_short_date(columns[name])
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
    leaders = [name for name, fit in fits.items() if fit == max(fits.values())]
    # A record's own time comes before that of the message that holds it.
    leaders = [name for name in leaders if not name.lower().startswith("header.")] or leaders
    found = _best_copy(columns, leaders) or best({name: fits[name] for name in leaders}, "the time", "time")
    return [found] if found else []


def _trip_starts(columns: Columns, ranks: Mapping[str, float]) -> list[str]:
    """Beside a trip's id and a time that runs on, a start that does not is the trip's."""
    starts = [name for name in ranks if "start" in words(name)]
    trips = [name for name in columns if "trip" in words(name)]
    if not starts or not trips:
        return []
    instants = {
        name: columns[name].nunique()
        for name, rank in ranks.items()
        if rank >= 3 and content(columns[name]) in ("moment", "epoch")
    }
    # Where a trip has several rows, a time with a weaker name will do.
    least = 3 if any(is_identifier(name) and not columns[name].is_unique for name in trips) else 5
    others = (count for name, count in instants.items() if name not in starts and ranks[name] >= least)
    most = max(others, default=0)
    return [name for name in starts if instants.get(name, 0) < most]


def _is_short_date(column: pd.Series) -> bool:
    """A number has lost the zero of 090430."""
    return all(re.fullmatch(r"\d{5,6}", str(value)) for value in sample(_plain(column), 20))


def _best_copy(columns: Columns, names: Sequence[str]) -> str | None:
    """Of columns that hold the same instants, the one that says most. A local time may be a copy too."""
    if len(names) < 2:
        return None
    try:
        readings = {name: TimeReader(Origin()).parse(columns[name], name, None)[0] for name in names}
    except InputError:
        return None
    in_utc = {name: not reading.local.any() or "utc" in words(name) for name, reading in readings.items()}
    ticks = {name: reading.ticks for name, reading in readings.items()}
    known = {name: held != NEVER for name, held in ticks.items()}
    chosen = max(names, key=lambda name: (in_utc[name], known[name].sum(), (ticks[name] % SECOND > 0).any()))
    for name in names:
        both = known[chosen] & known[name]
        apart = np.abs(ticks[chosen][both] - ticks[name][both])
        if in_utc[chosen] and not in_utc[name] and (apart < _WIDEST_ZONE).all():
            apart = np.minimum(apart % _ZONE_STEP, -apart % _ZONE_STEP)
        if not both.any() or (apart >= SECOND).any():
            return None
    return chosen


def _same_subject(dates: Mapping[str, float], clock: str) -> bool:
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
        date = date.str.zfill(6) if _is_short_date(date) else date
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
