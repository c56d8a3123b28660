"""Times written as text. A feed has few distinct dates and zones, so each is parsed once."""

from __future__ import annotations

import calendar
import datetime as dt
import re
from collections.abc import Sequence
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
    r"(\d \d\d?)\.(\d\d)\.(\d\d)": r"\1:\2:\3",
    r"(^\d\d?|\d \d\d?)h(\d\d)$": r"\1:\2",
    " Uhr$": "",
}
# In English, French, German, Dutch, Spanish, Portuguese and Italian.
MONTHS: tuple[str, ...] = ("j[aä]n|ene|gen", "f[eé][bv]", "m[aä]r(?!r)|mr[tz]", "a[pvb]r", "ma[yigj]|mei")
MONTHS += ("jun|juin|giu", "jul|juil|lug", "aug|ao[uû]|ago", "se[pt]", "o[cku]t|ott", "nov", "d[eéi][cz]")
CLOCK_PATTERN = (
    r"(?i)^(?P<hour>\d{1,2}):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{202f}\x{a0}]*(?:(?P<half>[ap])\.? ?m\b\.?)?\s*(?P<zone>.*)$"
)
_ZONE_NAME = r"[\s,]*[\[(\s](?P<name>[A-Z][A-Za-z]+(?:/[A-Z][A-Za-z0-9_+-]+){1,2})[\])]?$"
_FORMATS = {
    YEAR_FIRST: ("%Y/%m/%d",),
    MONTH_NAME: ("%d/%b/%Y", "%b/%d/%Y", "%d/%b/%y", "%Y/%b/%d"),
    DAY_FIRST: ("%d/%m/%Y", "%d/%m/%y"),
    MONTH_FIRST: ("%m/%d/%Y", "%m/%d/%y"),
}
# Only abbreviations with one meaning. CST, PST, IST, BST and the rest need tz=.
_ZONE_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}
_LOCAL, _NAMED, _UNREADABLE = NEVER, NEVER + 1, NEVER + 2


class Times(NamedTuple):
    """Nanoseconds, with NEVER for none. Where `local`, they are wall-clock time and still need a zone."""

    ticks: np.ndarray
    local: np.ndarray
    format: str
    zones: Sequence[tuple[dt.tzinfo, np.ndarray]] = ()  # Each that the text names, and its rows.


def parse_text(text: pa.Array, order: str | None, column: str, *, has_tz: bool) -> Times:
    """`order` is DAY_FIRST, MONTH_FIRST, YEAR_FIRST, or None to decide from the whole column."""
    stamps = cast_iso(text)
    if stamps is not None:
        ticks = np.asarray(stamps.cast(pa.int64()).fill_null(NEVER))
        return Times(ticks, np.full(len(ticks), stamps.type.tz is None), ISO)
    distinct = text.dictionary_encode(null_encoding="encode")
    bare, zones = _without_zone_names(distinct.dictionary, column)
    ticks, local, found, _ = _parse_distinct(bare, order, column, has_tz)
    rows = np.asarray(distinct.indices)
    return _in_zones(Times(ticks[rows], local[rows], found), [(tz, named[rows]) for tz, named in zones])


def _in_zones(reading: Times, zones: Sequence[tuple[dt.tzinfo, np.ndarray]]) -> Times:
    """An offset beside a zone's name has already placed the time."""
    local = reading.local
    for _, named in zones:
        local = local & ~named
    return reading._replace(local=local, zones=[(tz, named & reading.local) for tz, named in zones])


def _without_zone_names(text: pa.Array, column: str) -> tuple[pa.Array, list[tuple[dt.tzinfo, np.ndarray]]]:
    """The text without a name such as Europe/Berlin, and which values had each."""
    if not flags(pc.match_substring_regex(text, "[A-Za-z]/[A-Z]")).any():
        return text, []
    names, zones = pc.struct_field(pc.extract_regex(text, _ZONE_NAME), "name"), []
    for name in names.drop_null().unique().to_pylist():
        try:
            zones.append((zone_named(name), flags(pc.equal(names, name))))
        except InputError:
            raise InputError(
                f"{column!r} has times in {name!r}, which is not the name of a time zone, as 'Europe/Berlin' is."
            ) from None
    return pc.replace_substring_regex(text, _ZONE_NAME, ""), zones


def _parse_distinct(text: pa.Array, order: str | None, column: str, has_tz: bool) -> Times:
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
    return Times(np.where(good, days + of_day - np.where(local, 0, offsets), NEVER), local, found)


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


def parse_pattern(text: pa.Array, pattern: str, column: str) -> Times:
    """By a `strptime` pattern."""
    text, zones = (text, []) if "%Z" in pattern else _without_zone_names(text, column)
    try:
        times = pd.to_datetime(np.asarray(text), format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"time_format={pattern!r} is not a usable pattern: {error}") from None
    return _in_zones(Times(ticks_of(times), np.full(len(text), "%z" not in pattern.lower()), pattern), zones)


def ticks_of(times: pd.DatetimeIndex) -> np.ndarray:
    """Nanoseconds, with NEVER for placeholders such as 0001-01-01 that they cannot hold."""
    scale = pd.Timedelta(1, times.unit).value
    ticks = times.asi8
    return np.where((ticks != NEVER) & (np.abs(ticks) < 9 * 10**18 // scale), ticks * scale, NEVER)


def _days(dates: list[str], order: str | None, column: str) -> tuple[np.ndarray, str]:
    slashed = np.array([_slashed(date) for date in dates], dtype=object)
    read = {name: _first_fit(slashed, patterns) for name, patterns in _FORMATS.items()}
    if order in (None, YEAR_FIRST):
        short = _first_fit(slashed, ("%y/%m/%d",))
        if order or _has_year_first(dates, short, np.maximum(read[DAY_FIRST], read[MONTH_FIRST]), column):
            read[YEAR_FIRST], order = np.maximum(read[YEAR_FIRST], short), YEAR_FIRST
    order = order or _order(dates, read[DAY_FIRST], read[MONTH_FIRST], column)
    days, found = np.full(len(dates), NEVER), YEAR_FIRST
    for name in (YEAR_FIRST, MONTH_NAME, order):
        fits = read[name] != NEVER
        if fits.any():
            days[fits], found = read[name][fits], name
    is_iso = found == YEAR_FIRST != order and not any("/" in date for date in dates)
    return days, ISO if is_iso else found


def _has_year_first(dates: list[str], year_first: np.ndarray, year_last: np.ndarray, column: str) -> bool:
    """For dates such as 24-05-23. A recording spans days, so a reading that spreads it over years is doubtful."""
    short = np.array([bool(re.fullmatch(r"\d\d([-/.])\d\d\1\d\d", date)) for date in dates], bool)
    if not short.any() or (year_first[short] == NEVER).any() or (year_first == year_last)[short].all():
        return False
    if (year_last[short] == NEVER).any():
        return True
    first, last = (int(np.ptp(days[short] // SECOND)) for days in (year_first, year_last))
    date = dates[short.argmax()]
    if last * 10 < first or not (first * 10 < last or "-" in date):
        return False
    one, other = (f"{pd.Timestamp(days[short][0]):%d %B %Y}".lstrip("0") for days in (year_first, year_last))
    order = DAY_FIRST if pd.Timestamp(year_last[short][0]).day == int(date[:2]) else MONTH_FIRST
    raise AmbiguousReading(
        f"{date!r} in {column!r} can be {one} or {other}. Pass time_format={YEAR_FIRST!r} or time_format={order!r}."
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


def _first_fit(dates: np.ndarray, patterns: tuple[str, ...]) -> np.ndarray:
    days = np.full(len(dates), NEVER)
    for pattern in patterns:
        days = np.where(days == NEVER, ticks_of(pd.to_datetime(dates, format=pattern, errors="coerce")), days)
    return days


def _order(dates: list[str], day_first: np.ndarray, month_first: np.ndarray, column: str) -> str:
    only_day = (day_first != NEVER) & (month_first == NEVER)
    only_month = (month_first != NEVER) & (day_first == NEVER)
    if only_day.any() and only_month.any():
        raise InputError(
            f"{column!r} has the day first in {dates[only_day.argmax()]!r} and the month first in "
            f"{dates[only_month.argmax()]!r}. Export it again in one format; time_format= cannot mend it."
        )
    if only_month.any():
        return MONTH_FIRST
    differ = day_first != month_first
    # Those who write dates with dots put the day first.
    if differ.any() and not only_day.any() and "." not in dates[differ.argmax()]:
        row = differ.argmax()
        one, other = (f"{pd.Timestamp(days[row]):%d %B}".lstrip("0") for days in (day_first, month_first))
        raise AmbiguousReading(
            f"{dates[row]!r} in {column!r} can be {one} or {other}, and no date in the column says which. "
            f"Pass time_format={DAY_FIRST!r} or time_format={MONTH_FIRST!r}, or a pattern such as "
            "'%d/%m/%Y %H:%M:%S'."
        )
    return DAY_FIRST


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
    zone = re.sub(r"\s*(\[.*\]|\(.*\))$", "", zone).upper().replace("−", "-")
    if shift := re.fullmatch(r"(?:UTC|GMT)?\s*([-+])(\d\d?):?([0-5]\d)?(?: [A-Z]{3,4})?", zone):
        minutes = int(shift[2]) * 60 + int(shift[3] or 0)
        return minutes * 60 * SECOND * (-1 if shift[1] == "-" else 1) if minutes <= 14 * 60 else _UNREADABLE
    if zone in _ZONE_HOURS:
        return _ZONE_HOURS[zone] * 3600 * SECOND
    return _NAMED if re.fullmatch(r"[A-Z]{2,4}T", zone) else _UNREADABLE if zone else _LOCAL
