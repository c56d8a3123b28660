"""What a column of times looks like, and one time from several columns."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from numbers import Number

import numpy as np
import pandas as pd

from ..model.clock import NEVER, timestamp
from ..model.errors import InputError
from ..model.fields import TEXT
from .cells import BLANKS, NUMBER, as_text, first_values
from .names import calendar_part, offset_unit
from .time_text import MONTHS, Times
from .times import EPOCH_RANGE, TimeReader

CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_WRITTEN = (str, dt.date, dt.time, Number)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?i)([a-z]{{3,9}},? |\d\d?:\d\d\S* )?"
    rf"(\d{{4}}[-/.年년] ?\d\d?[-/.月월] ?\d|\d\d?([-/.])\d\d?\3(\d{{4}}|\d\d)(?![\d.])"
    rf"|\d{{8}}(T\d| \d\d:)|\d\d?[-/ ]?{_MONTH}[-/, ]*\d\d|{_MONTH} +\d\d?\b|/Date\("
    rf"|\d\d?(\.|er| de)? ({'|'.join(MONTHS)})\w*\.?( de)? \d{{4}})"
)
CLOCK_ALONE = re.compile(
    r"(?i)\d\d?[:h時时]\d\d([:分]\d\d([.,]\d+)?)?[分秒]?"
    r"\s*([ap]\.?m\.?)?\s*(z|utc|[-+][\d:]+|[a-z]+/[\w/+-]+)?"
)


def look_of(value: object) -> str | None:
    """One of "moment", "date", "clock", "half day", "epoch" and "digits", or None for no part of a time."""
    text = str(value).strip() if isinstance(value, _WRITTEN) else ""
    if isinstance(value, dt.date) or DATE.match(text):
        return "moment" if re.search(r"\d[:h]\d|T\d|\d \d\d?\.\d\d", text) else "date"
    if re.fullmatch(NUMBER, text) and any(
        EPOCH_RANGE[0] <= float(text.replace("−", "-")) * 1000**power < EPOCH_RANGE[1] for power in range(4)
    ):
        return "epoch"
    looks = {
        CLOCK_ALONE.pattern: "clock",
        r"(?i)[ap]\.?m\.?": "half day",
        r"(19|20)\d\d[01]\d[0-3]\d": "date",
    }
    looks |= {r"(19|20)\d{12}": "moment", r"\d+": "digits"}
    return next((look for pattern, look in looks.items() if re.fullmatch(pattern, text)), None)


def content(column: pd.Series) -> str | None:
    """What most of the first values look like."""
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column).dropna()
        return "date" if len(times) and times[:50].is_normalized and times.is_normalized else "moment"
    values = [each for each in first_values(column, 20) if isinstance(each, _WRITTEN)]
    values = [each for each in values if str(each).lower() not in BLANKS]
    dotted = [re.fullmatch(r"[012]?\d\.([0-5]\d)\.[0-5]\d", str(value)) for value in values]
    if all(dotted) and not all(1 <= int(found[1]) <= 12 for found in dotted if found):  # No month is 00.
        return "clock"
    looks = [look_of(value) for value in values[:9]]
    return max(looks, key=looks.count, default=None)


def parts_of(columns: Mapping[str, pd.Series]) -> tuple[str, ...]:
    """What each of a time's columns is: "moment", "date", "clock", "half day", "offset", or one of `CALENDAR`."""
    names, looks = list(columns), [content(column) for column in columns.values()]
    if len(names) < 2:
        return tuple("clock" if look == "clock" else "moment" for look in looks)
    if looks[-1] == "half day":
        return (*parts_of({name: columns[name] for name in names[:-1]}), "half day")
    if len(names) == 2:
        if looks[1] in ("digits", None) and looks[0] in ("moment", "epoch", "date"):
            numbers = pd.to_numeric(
                _text(columns[names[1]].head(1000)).astype(object), errors="coerce"
            ).dropna()
            is_no_clock = ((numbers % 100 >= 60) | (numbers // 100 % 100 >= 60)).mean() > 0.2
            if looks[0] != "date" or offset_unit(names[1]) or is_no_clock:
                return ("moment", "offset")
        is_hour = calendar_part(names[1]) == 4 and _text(columns[names[1]]).str.fullmatch(r"\d\d?").all()
        return ("date", "hour" if is_hour else "clock")
    if len(names) > len(parts := ("date", *CALENDAR[3:]) if looks[0] == "date" else CALENDAR):
        raise InputError(f"time= takes a date and a time of day, or at most {', '.join(CALENDAR)}.")
    return (*parts[:3], "clock") if looks[3:] == ["clock"] else parts[: len(names)]


def read_parts(
    reader: TimeReader, columns: Mapping[str, pd.Series], parts: Sequence[str], style: str | None
) -> Times:
    """The times that some columns make together. With no `parts`, their values say what each is."""
    parts = parts or parts_of(columns)
    (first, column), last = next(iter(columns.items())), list(columns)[-1]
    if parts[-1] == "offset":
        times = reader.read(column, first, style)
        counts = pd.to_numeric(columns[last].astype(str), errors="coerce").to_numpy(float)
        seconds = counts * (offset_unit(last) or 1)
        known = (times.ticks != NEVER) & (np.abs(seconds) < 1e9)
        later = times.ticks + np.round(np.where(known, seconds, 0) * 1e6).astype(np.int64) * 1000
        return times._replace(ticks=np.where(known, later, NEVER))
    if len(parts) == 1 and (parts[0] == "moment" or reader.start is None):
        return reader.read(column, first, style)
    text = {part: _text(each) for part, each in zip(parts, columns.values(), strict=True)}
    if "year" in text:
        text["date"] = text["year"] + "-" + text["month"] + "-" + text["day"]
    elif "date" in text:  # Without a midnight, and with the zero that a number has lost from 090430.
        date = text["date"].str[:10] if column.dtype.kind == "M" else text["date"]
        date = date.str.replace(r"[T ]0?0:00(:00(\.0+)?)?Z?$| 12:00(:00)? AM$", "", regex=True)
        text["date"] = date.str.replace(r"^(\d{5})$", r"0\1", regex=True)
    elif "moment" not in text and reader.start is not None:
        text["date"] = timestamp(reader.start).tz_convert(reader.tz or "UTC").strftime("%Y-%m-%d")
    if "hour" in text:
        clock = text["hour"] + ":" + text.get("minute", "0") + ":" + text.get("second", "0")
        text["clock"] = clock.str.replace(r":(\d)\b", r":0\1", regex=True)
    elif "clock" in text and (clock := text["clock"]).dropna().str.isdigit().all() and clock.count():
        text["clock"] = clock.str.zfill(4) + "00" if clock.str.len().max() <= 4 else clock.str.zfill(6)
    whole, *rest = (text[part] for part in ("moment", "date", "clock", "half day") if part in text)
    return reader.read(sum((" " + part for part in rest), whole), last, style)


def _text(column: pd.Series) -> pd.Series:
    """Whole floats without a point, and a time of day such as 13.40 with its last zero."""
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        column = column.astype("Int64")
    elif column.dtype.kind == "f" and column.max() < 24 and column.round(2).equals(column):
        column = column.map("{:.2f}".format, na_action="ignore")
    return pd.Series(pd.array(as_text(column), dtype=TEXT))
