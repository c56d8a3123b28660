"""Times written as text. A feed has few distinct dates and zones, so each is parsed once."""

from __future__ import annotations

import calendar
import datetime as dt
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..model.clock import NEVER, SECOND
from ..model.errors import InputError
from .cells import flags, floats, matches, only, outlines
from .origin import quoted
from .reading import AmbiguousReading
from .zones import zone as zone_named

ISO, DAY_FIRST, MONTH_FIRST = "ISO 8601", "day first", "month first"
YEAR_FIRST, MONTH_NAME = "year first", "month name"

_DATE_THEN_CLOCK = r"^(?P<date>.+?)(?:(?:[T\s,_]+|\sat\s|\s-\s)(?P<clock>\d{1,2}:\d\d.*|\d{6}(?:\D.*)?))?$"
# Other ways to write a time, each with its usual form.
_RESPELLINGS = {
    r"^(\w{3} \w{3} +\d+) (\d.*) (\d{4})$": r"\1 \3 \2",  # Java's Date.toString, and C's ctime
    r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일] ?": r"\1-\2-\3 ",
    r"(?:上午|午前|오전) ?([\d:.]+)": r"\1 AM",
    r"(?:下午|午後|오후) ?([\d:.]+)": r"\1 PM",
    r"^(\d\d?:\d\d\S*) (\d+[-/.]\w+[-/.]\d+)$": r"\2 \1",
    " Uhr$|[分秒]$| klo?\\b\\.?": "",
    r"(\d \d\d?)[.時时](\d\d)[.分](\d\d)": r"\1:\2:\3",
    r"(^\d\d?|\d \d\d?)[h.時时](\d\d)$": r"\1:\2",
}
# In English, French, German, Dutch, Spanish, Portuguese and Italian.
MONTHS: tuple[str, ...] = ("j[aä]n|ene|gen", "f[eé][bv]", "m[aä]r(?!r)|mr[tz]", "a[pvb]r", "ma[yigj]|mei")
MONTHS += ("jun|juin|giu", "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[cku]t|ott", "nov", "d[eéi][cz]")
CLOCK_PATTERN = (
    r"(?i)^(?P<hour>\d{1,2}):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{202f}\x{a0}]*(?:(?P<half>[ap])\.? ?m\b\.?)?\s*(?P<zone>.*)$"
)
_PLAIN_DATES = {YEAR_FIRST: ("%Y/%m/%d",), MONTH_NAME: ("%d/%b/%Y", "%b/%d/%Y", "%d/%b/%y", "%Y/%b/%d")}
ORDERS = {
    DAY_FIRST: ("%d/%m/%Y", "%d/%m/%y"),
    MONTH_FIRST: ("%m/%d/%Y", "%m/%d/%y"),
    YEAR_FIRST: ("%y/%m/%d",),
}
_YEAR_2050 = pd.Timestamp("2050").value
_BUDDHIST_ERA = 543  # Thai dates are so many years ahead.
# Only abbreviations with one meaning. CST, PST, IST, BST and the rest need tz=.
_ZONE_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}
_LOCAL, _NAMED, _UNREADABLE = NEVER, NEVER + 1, NEVER + 2


class Times(NamedTuple):
    """Nanoseconds, with NEVER for none. Where `local`, they are wall-clock time and still need a zone."""

    ticks: np.ndarray
    local: np.ndarray
    format: str


def parse_text(text: pa.Array, order: str | None, column: str, *, has_tz: bool) -> Times:
    """`order` is DAY_FIRST, MONTH_FIRST, YEAR_FIRST, or None to decide from the whole column."""
    stamps = cast_iso(text)
    if stamps is not None:
        ticks = np.asarray(stamps.cast(pa.int64()).fill_null(NEVER))
        return Times(ticks, np.full(len(ticks), stamps.type.tz is None), ISO)
    distinct = text.dictionary_encode(null_encoding="encode")
    text, rows = distinct.dictionary, np.asarray(distinct.indices)
    if flags(pc.match_substring_regex(text[:100], "|".join(_RESPELLINGS))).any():
        for unusual, usual in _RESPELLINGS.items():
            text = pc.replace_substring_regex(text, unusual, usual)
    halves = _halves(text)
    dates, clocks = (halves.field(half).fill_null("").dictionary_encode() for half in ("date", "clock"))
    days, found = _days(dates.dictionary.to_pylist(), order, column)
    of_day, offsets = _clocks(clocks.dictionary)
    days = days[np.asarray(dates.indices)]
    of_day, offsets = of_day[np.asarray(clocks.indices)], offsets[np.asarray(clocks.indices)]
    good = (days != NEVER) & (of_day >= 0) & (offsets != _UNREADABLE) & flags(halves.is_valid())
    named = good & (offsets == _NAMED)
    if named.any() and not has_tz:
        raise AmbiguousReading(
            f"{column!r} has times such as {quoted(text[named.argmax()])}, whose zone has several meanings. "
            "Pass tz=, such as tz='America/Chicago'."
        )
    local = offsets <= _UNREADABLE
    return Times(np.where(good, days + of_day - np.where(local, 0, offsets), NEVER)[rows], local[rows], found)


def _halves(text: pa.Array) -> pa.StructArray:
    """The date and the clock. Where one space parts them in every value, there is no need to search."""
    if text.null_count or not matches(outlines(text).dictionary, r"[\d./-]+ \d\d?:\d\d.*").all():
        return pc.extract_regex(text, _DATE_THEN_CLOCK)
    parts = pc.split_pattern(text, " ", max_splits=1)
    return pa.StructArray.from_arrays([pc.list_element(parts, at) for at in (0, 1)], ["date", "clock"])


def cast_iso(text: pa.Array) -> pa.Array | None:
    """The fast way, for ISO 8601 in which every value has an offset or none has."""
    for kind in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        try:
            text[:100].cast(kind)  # A failing cast is slow, so fail on a few.
            return text.cast(kind) if fits_nanoseconds(text) else None
        except pa.ArrowInvalid:
            continue
    return None


def fits_nanoseconds(iso: pa.Array) -> bool:
    """Whether the years can be held. For one that cannot, pyarrow 16 gives another year and no error."""
    span = pc.min_max(iso).as_py()
    return span["min"] is None or "1700" <= span["min"] <= span["max"] < "2200"


def parse_pattern(text: pa.Array, pattern: str) -> Times:
    """By a `strptime` pattern."""
    try:
        times = pd.to_datetime(np.asarray(text), format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"time_format={pattern!r} is not a usable pattern: {error}") from None
    return Times(ticks_of(times), np.full(len(text), "%z" not in pattern.lower()), pattern)


def ticks_of(times: pd.DatetimeIndex) -> np.ndarray:
    """Nanoseconds, with NEVER for placeholders such as 0001-01-01 that they cannot hold."""
    scale = pd.Timedelta(1, times.unit).value
    ticks = times.asi8
    return np.where((ticks != NEVER) & (np.abs(ticks) < 9 * 10**18 // scale), ticks * scale, NEVER)


def _days(dates: list[str], order: str | None, column: str) -> tuple[np.ndarray, str]:
    """Each date's midnight, and how the dates are written."""
    slashed = pd.Series([_slashed(date) for date in dates], dtype=object)
    if slashed[slashed != ""].str.contains(r"\b2[56]\d\d\b").mean() > 0.5:
        slashed = slashed.str.replace(r"\d{4}", lambda year: str(int(year[0]) - _BUDDHIST_ERA), regex=True)
    read = {name: _first_fit(slashed, ORDERS[name]) for name in ([order] if order else ORDERS)}
    order = order or _order(dates, read, column)
    read = {name: _first_fit(slashed, each) for name, each in _PLAIN_DATES.items()} | {"": read[order]}
    found = [name or order for name, days in read.items() if (days != NEVER).any()] or [YEAR_FIRST]
    is_iso = found == [YEAR_FIRST] != [order] and not any("/" in date for date in dates)
    return np.max(list(read.values()), axis=0), ISO if is_iso else found[-1]


def _order(dates: list[str], read: dict[str, np.ndarray], column: str) -> str:
    """The order that fits most dates. Dots put the day first, and a recording spans days rather than years."""
    fits = {order: days != NEVER for order, days in read.items()}
    by_day, by_month = fits[DAY_FIRST] & ~fits[MONTH_FIRST], fits[MONTH_FIRST] & ~fits[DAY_FIRST]
    if by_day.any() and by_month.any():
        raise InputError(
            f"{column!r} has the day first in {dates[by_day.argmax()]!r} and the month first in "
            f"{dates[by_month.argmax()]!r}. Export it again in one format; time_format= cannot mend it."
        )
    best = [order for order in read if fits[order].sum() == max(map(np.sum, fits.values()))]
    rivals = [order for order in best[1:] if (read[order] != read[best[0]]).any()]
    if not rivals:
        return best[0]
    row = (read[rivals[0]] != read[best[0]]).argmax()
    span = {order: int(np.ptp(read[order][fits[order]] // SECOND)) for order in best}
    last = min(days for order, days in span.items() if order != YEAR_FIRST)
    first = span.get(YEAR_FIRST, 0)
    is_year_likely = first * 10 < last or ("-" in dates[row] and first <= last * 10)
    is_likely = {MONTH_FIRST: "." not in dates[row], YEAR_FIRST: is_year_likely}
    if len(orders := [best[0], *filter(is_likely.get, rivals)]) == 1:
        return best[0]
    shown = "%d %B %Y" if YEAR_FIRST in orders else "%d %B"
    meanings = " or ".join(pd.Timestamp(read[order][row]).strftime(shown).lstrip("0") for order in orders)
    raise AmbiguousReading(
        f"{dates[row]!r} in {column!r} can be {meanings}, and no date in the column says which. Pass "
        f"{' or '.join(f'time_format={order!r}' for order in orders)}, or a pattern such as '%d/%m/%Y %H:%M:%S'."
    )


def _slashed(date: str) -> str:
    """'Wed, 1st May 2024' as '1/may/2024'."""
    date = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|er)\b", "", date.lower())
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1/\2/\3", date)
    return "/".join(_month(part) for part in re.findall(r"\d+|[a-zäéûç]+", date) if part != "de")


def _month(word: str) -> str:
    """In English, for a word that names a month. Any other stays, and makes its date unreadable."""
    numbers = (number for number, start in enumerate(MONTHS, 1) if word.isalpha() and re.match(start, word))
    return next((calendar.month_abbr[number] for number in numbers), word)


def _first_fit(dates: pd.Series, patterns: tuple[str, ...]) -> np.ndarray:
    """Two digits from 50 to 68 are no year: they may be of the last century, or Buddhist."""
    days = np.full(len(dates), NEVER)
    for pattern in patterns:
        read = ticks_of(pd.to_datetime(dates.to_numpy(), format=pattern, errors="coerce"))
        days = np.where((days != NEVER) | (("%y" in pattern) & (read > _YEAR_2050)), days, read)
    return days


def _clocks(clocks: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Nanoseconds since midnight, -1 where unreadable, and each clock's offset from UTC."""
    parts = pc.extract_regex(only(clocks, flags(pc.not_equal(clocks, ""))).fill_null("0:00"), CLOCK_PATTERN)

    def number(digits: pa.Array) -> np.ndarray:
        return np.nan_to_num(floats(only(digits, flags(pc.not_equal(digits, ""))))).astype(np.int64)

    hour, minute, second = (number(parts.field(name)) for name in ("hour", "minute", "second"))
    fraction = number(pc.utf8_rpad(pc.utf8_slice_codeunits(parts.field("fraction"), 0, 9), 9, "0"))
    half = pc.ascii_lower(parts.field("half"))
    morning, afternoon = flags(pc.equal(half, "a")), flags(pc.equal(half, "p"))
    good = flags(parts.is_valid()) & (minute < 60) & (second <= 60) & ~(morning & (hour > 12))
    hour = np.where(morning, hour % 12, np.where(afternoon & (hour < 12), hour + 12, hour))
    seconds = hour * 3600 + minute * 60 + second
    zones = parts.field("zone").fill_null("").dictionary_encode()
    offsets = np.array([_offset(zone) for zone in zones.dictionary.to_pylist()], dtype=np.int64)
    of_day = np.where(good & (seconds <= 86_400), seconds * SECOND + fraction, -1)
    return of_day, offsets[np.asarray(zones.indices)]


def zone_in(text: str) -> dt.tzinfo | None:
    """The zone that a name such as Europe/Berlin, EST or UTC+2 means, if it means one."""
    if (offset := _offset(text.strip())) > _UNREADABLE:
        return dt.timezone(dt.timedelta(seconds=offset // SECOND))
    with suppress(InputError):
        return zone_named(text.strip()) if "/" in text else None
    return None


def zone_of_header(name: str) -> dt.tzinfo | None:
    """The zone of a column called `Time (EST)` or `time_cet`."""
    for part in (*re.findall(r"[(\[](.+?)[)\]]", name), *re.findall(r"(?i)(?:utc|gmt)[-+][\d:]+$", name)):
        if found := zone_in(part):
            return found
    last = "".join(re.split(r"[\W_]+", name.strip(")] "))[1:][-1:])
    if re.fullmatch(r"(?i)C[SD]T|[PBI]ST|est", last) and last != "EST":  # Also short for estimated.
        raise AmbiguousReading(
            f"{name!r} may name a time zone, but not one alone. Pass tz=, such as tz='America/Chicago', or tz='UTC'."
        )
    return zone_in(last) if last.isalpha() else None


def _offset(zone: str) -> int:
    zone = re.sub(r"\b\s*(\[.*\]|\(.*\))$|^\([^/]*\)$", "", zone).upper().replace("−", "-")
    if shift := re.fullmatch(r"(?:UTC|GMT)?\s*([-+])(\d\d?):?([0-5]\d)?(?: [A-Z]{3,4})?", zone):
        minutes = int(shift[2]) * 60 + int(shift[3] or 0)
        return minutes * 60 * SECOND * (-1 if shift[1] == "-" else 1) if minutes <= 14 * 60 else _UNREADABLE
    if zone in _ZONE_HOURS:
        return _ZONE_HOURS[zone] * 3600 * SECOND
    return _NAMED if re.fullmatch(r"[A-Z]{2,4}T", zone) else _UNREADABLE if zone else _LOCAL
