"""A column of times, however they are written, as nanoseconds in UTC."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..model.clock import NEVER, SECOND, moment
from ..model.errors import InputError, did_you_mean, listed
from ..model.fields import TEXT
from .cells import NUMBER, as_text, first_values, flags, floats, matches, only
from .origin import Origin, quoted
from .reading import AmbiguousReading
from .time_text import ISO, MONTH_NAME, ORDERS, Times, parse_pattern, parse_text, ticks_of, zone_in
from .zones import Settle, to_utc, which_pass, zone

STORED, EXCEL, ELAPSED = "datetime", "Excel days", "seconds from start"
_UNITS = {"seconds": SECOND, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_EPOCHS = {f"epoch {unit}": scale for unit, scale in _UNITS.items()}
_FROM_START = {f"{unit} from start": scale for unit, scale in _UNITS.items()}
_COUNTS = (*_EPOCHS, EXCEL, *_FROM_START)
_STYLES = (ISO, *ORDERS, MONTH_NAME, *_COUNTS, STORED)
_SHORT_STYLES = dict(zip(("s", "ms", "us", "ns"), _EPOCHS, strict=True)) | {"iso": ISO, "excel": EXCEL}
# GeoEvent's "Expected Date Format" is a Java SimpleDateFormat.
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_JAVA |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "EEE": "%a"}
_JAVA |= {"a": "%p", "aa": "%p", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z"}

# From 1973 to 2100, the four epoch units have no number in common.
EPOCH_RANGE = (10**17, 41 * 10**17)
_FIRST_EPOCH = EPOCH_RANGE[0] / SECOND
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d([0-5]\d)?)?"
_ZONE_NAME = r"[\s,]*[\[(\s]([A-Z][A-Za-z]+(?:/[A-Z][A-Za-z0-9_+-]+){1,2})[\])]?$"
_EXCEL_DAYS_TO_1970 = 25_569


def time_style(time_format: object) -> str:
    """One of the named styles, or a `strptime` pattern."""
    if not isinstance(time_format, str):
        raise InputError(f"time_format must be text, such as 'day first' or '%d/%m/%Y', not {time_format!r}.")
    if "%" in time_format:
        return time_format
    spellings = {re.sub(r"[\W_]", "", style.lower()): style for style in _STYLES} | _SHORT_STYLES
    spelled = re.sub(r"[\W_]", "", time_format.lower())
    if style := spellings.get(spelled) or _SHORT_STYLES.get(spelled.removeprefix("epoch")):
        return style
    if "yy" in time_format:
        return re.sub(
            r"'([^']*)'|([A-Za-z])\2*", lambda part: part[1] or _JAVA.get(part[0], part[0]), time_format
        )
    raise InputError(
        f"time_format cannot be {time_format!r}.{did_you_mean(time_format, _STYLES)} Use a pattern such as "
        f"'%d/%m/%Y %H:%M' or 'dd/MM/yyyy HH:mm', or one of {listed(_STYLES[:-1])}."
    )


@dataclass(frozen=True)
class TimeReader:
    """Reads the time columns of one table. `tracks` helps to place local times when the clocks go back."""

    origin: Origin
    tz: dt.tzinfo | None = None
    start: int | None = None
    tracks: pd.Series | None = None
    zones: pd.Series | None = None  # Each row's own, for a time that names none.
    settle: Settle = which_pass

    def read(self, column: pd.Series, name: str, style: str | None) -> Times:
        """The moments in UTC, with NEVER for a null, and how they were written."""
        zones, is_text = self.zones, column.dtype.kind == "O" and "%Z" not in (style or "")
        if is_text and any(re.search(_ZONE_NAME, str(value)) for value in first_values(column)):
            zones = column.astype(TEXT).str.extract(_ZONE_NAME)[0]
            column = column.astype(TEXT).str.replace(_ZONE_NAME, "", regex=True)
        times, given = self._parse(column, name, style)
        if (bad := given & (times.ticks == NEVER)).any():
            what = f"time in the format {style!r}" if style else "time"
            remedy = _remedy(str(column.iloc[bad.argmax()]), name)
            self.origin.report(bad, column.where(given).rename(name), what, remedy)
        ticks = times.ticks
        for tz, rows in self._local_zones(zones, times.local):
            if tz is not None and rows.any():
                placed = to_utc(np.where(rows, ticks, NEVER), tz, self.tracks, name, self.origin, self.settle)
                ticks = np.where(rows, placed, ticks)
        named = False if zones is self.zones or zones is None else zones.notna().to_numpy()
        return Times(ticks, times.local & np.logical_not(named), times.format)

    def _local_zones(self, zones: pd.Series | None, local: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
        """Each zone that wall-clock times are in, and its rows."""
        codes, names = (np.int8(-1), []) if zones is None else pd.factorize(zones.where(local))
        yield self.tz, local & (codes < 0)
        for code, name in enumerate(names):
            # A small number is hours. A larger one may be minutes, east or west.
            tz = zone_in(f"{name:+g}" * (abs(float(name)) < 15) if isinstance(name, Real) else str(name))
            if tz is None:
                raise AmbiguousReading(
                    f"{quoted(name)} is given as the times' zone, and is none that has one meaning. Correct it, or if "
                    "it has its own column pass tz=, such as tz='America/Chicago' if they are local, or tz='UTC'."
                )
            yield tz, codes == code

    def _parse(self, column: pd.Series, name: str, style: str | None) -> tuple[Times, np.ndarray]:
        """The times as they are written, with no zone applied, and which rows have a value."""
        if column.dtype.kind == "M":
            times = pd.DatetimeIndex(column)
            return Times(ticks_of(times), np.full(len(times), times.tz is None), STORED), ~times.isna()
        first = "".join(map(str, first_values(column, 1)))
        is_spelled = "%" in (style or "") or (
            style not in _COUNTS and re.fullmatch(rf"{_COMPACT}(\.0)?", first)
        )
        if column.dtype.kind in "iuf" and not is_spelled:  # As 20240501080000 is.
            given = column.notna().to_numpy()
            numbers = column.to_numpy(float if column.dtype.kind == "f" else np.int64, na_value=0)
            return self._numbers(numbers, given, style), given
        text = as_text(column.round().astype("Int64") if column.dtype.kind == "f" else column)
        return self._text(text, name, style), flags(text.is_valid())

    def _text(self, text: pa.Array, name: str, style: str | None) -> Times:
        if style and "%" in style:
            return parse_pattern(text, style)
        if text.null_count < len(text) and text.drop_null()[0].as_py().startswith("/Date("):  # .NET
            text = pc.replace_substring_regex(text, r"^/Date\((-?\d+).*", r"\1")
        has_clock = flags(pc.match_substring(text, ":"))  # Far quicker than the pattern.
        numeric = ~has_clock if has_clock.all() else matches(text, NUMBER)
        if numeric.any() and style not in _COUNTS:
            compact = matches(text, _COMPACT)
            if compact.sum() * 2 > numeric.sum():
                text = pc.replace_substring_regex(text, r"^(\d{8})(\d{4})$", r"\1T\200")
                text = pc.replace_substring_regex(text, r"^(\d{8})(\d{6})$", r"\1T\2")
                numeric &= ~compact
        order = style if style in ORDERS else None
        written = parse_text(only(text, ~numeric), order, name, has_tz=self.tz is not None)
        if not numeric.any():
            return written
        counted = self._numbers(np.nan_to_num(floats(only(text, numeric))), numeric, style)
        ticks, local = (np.where(numeric, counted[part], written[part]) for part in (0, 1))
        return Times(ticks, local, written.format if (written.ticks != NEVER).any() else counted.format)

    def _numbers(self, numbers: np.ndarray, given: np.ndarray, style: str | None) -> Times:
        ticks, found = np.full(len(numbers), NEVER), style or next(iter(_EPOCHS))
        if style == EXCEL:
            # A day's fraction has too few digits for anything finer than a millisecond.
            ticks = _scaled(np.round((numbers - _EXCEL_DAYS_TO_1970) * 86_400_000), 10**6)
        elif style in _EPOCHS:
            ticks = _scaled(numbers, _EPOCHS[style])
        elif self.start is not None and (style in _FROM_START or numbers.max(initial=0) < _FIRST_EPOCH):
            found = style if style in _FROM_START else ELAPSED
            ticks = _scaled(numbers, _FROM_START[found]) + self.start
        else:
            for unit, scale in _EPOCHS.items():
                fits = (numbers >= EPOCH_RANGE[0] // scale) & (numbers < EPOCH_RANGE[1] // scale)
                if fits.any():
                    ticks[fits], found = _scaled(numbers[fits], scale), unit
        return Times(np.where(given, ticks, NEVER), np.full(len(numbers), style == EXCEL), found)


def _remedy(value: str, name: str) -> str:
    """The way out for a column whose values, such as this one, cannot be read as times."""
    clock = "HH:mm:ss" if ":" in value else "HHmmss"
    remedies = {
        f"{NUMBER}$": f"Say what the numbers count: time_format='epoch seconds', time_format={EXCEL!r}, "
        "or start= for seconds since a start.",
        r"\d{6} \d\d:?\d\d": "A date of six digits can have the year or the day first. "
        f"Pass time_format='yyMMdd {clock}' or time_format='ddMMyy {clock}'.",
        r"\d\d?:\d\d[^/]*$": f"If a column has the date, pass time=['<date column>', {name!r}]; if none, start=.",
        "": "Pass time_format=, such as '%d/%m/%Y %H:%M:%S'. If no pattern fits, pass time=False and every='1s', "
        f"mend the column with pandas, and call ge.as_feed(feed, time={name!r}, received=False).",
    }
    remedy = next(remedy for start, remedy in remedies.items() if re.match(start, value))
    return f"{remedy} If the time is in another column, name it with time=."


def moment_in(tz: Any, given: Any, what: str) -> int:
    """One time that a user gave. If it names no zone, it is in `tz`."""
    clock = moment(given, what)
    if tz is None or pd.Timestamp(given).tz is not None:
        return clock
    return int(TimeReader(Origin(), zone(tz)).read(pd.Series([pd.Timestamp(clock)]), what, None).ticks[0])


def _scaled(numbers: np.ndarray, scale: int) -> np.ndarray:
    fits = np.abs(numbers) < 9 * 10**18 // scale
    numbers = np.where(fits, numbers, 0)
    if numbers.dtype.kind == "f":
        # A float holds today's date to the microsecond. Its further digits are noise.
        numbers, scale = np.round(numbers * (scale / 1000)).astype(np.int64), 1000
    return np.where(fits, numbers * scale, NEVER)
