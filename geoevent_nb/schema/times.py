"""A column of times, however they are written, as nanoseconds in UTC."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..model.clock import NEVER, SECOND, moment
from ..model.errors import InputError, did_you_mean, listed, warn
from .cells import NUMBER, as_text, flags, floats, matches, only, too_many
from .origin import Origin, quoted
from .reading import AmbiguousReading
from .time_text import (
    DAY_FIRST,
    ISO,
    MONTH_FIRST,
    MONTH_NAME,
    YEAR_FIRST,
    Times,
    parse_pattern,
    parse_text,
    ticks_of,
    zone_in,
)
from .zones import Settle, to_utc, which_pass, zone

STORED, EXCEL, ELAPSED = "datetime", "Excel days", "seconds from start"
_EPOCHS = {
    "epoch seconds": SECOND,
    "epoch milliseconds": 10**6,
    "epoch microseconds": 10**3,
    "epoch nanoseconds": 1,
}
_STYLES = (ISO, DAY_FIRST, MONTH_FIRST, YEAR_FIRST, MONTH_NAME, *_EPOCHS, EXCEL, ELAPSED, STORED)
_SHORT_STYLES = dict(zip(("s", "ms", "us", "ns"), _EPOCHS, strict=True)) | {"iso": ISO, "excel": EXCEL}
# GeoEvent's "Expected Date Format" is a Java SimpleDateFormat.
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_JAVA |= {"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "EEE": "%a"}
_JAVA |= {"a": "%p", "aa": "%p", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z"}

# From 1973 to 2100, the four epoch units have no number in common.
EPOCH_RANGE = (10**17, 41 * 10**17)
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d([0-5]\d)?)?"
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
        reading, given = self.parse(column, name, style)
        self._check(column, name, given, given & (reading.ticks == NEVER), style)
        ticks = reading.ticks
        for tz, rows in (*reading.zones, *self._local_zones(reading.local)):
            if tz is not None and rows.any():
                placed = to_utc(np.where(rows, ticks, NEVER), tz, self.tracks, name, self.origin, self.settle)
                ticks = np.where(rows, placed, ticks)
        return reading._replace(ticks=ticks)

    def _local_zones(self, local: np.ndarray) -> list[tuple[dt.tzinfo | None, np.ndarray]]:
        if self.zones is None or not local.any():
            return [(self.tz, local)]
        codes, names = pd.factorize(self.zones)
        # A small number is hours. A larger one may be minutes, east or west.
        said = [
            str(name) if not isinstance(name, Real) else f"{name:+g}" * (abs(float(name)) < 15)
            for name in names
        ]
        zones = [(zone_in(name), local & (codes == code)) for code, name in enumerate(said)]
        for name, (tz, rows) in zip(names, zones, strict=True):
            if tz is None and rows.any():
                raise AmbiguousReading(
                    f"The times name no zone, and {self.zones.name!r} says {quoted(name)}, which is none that has one "
                    "meaning. If they are local, pass tz=, such as tz='America/Chicago'; if not, tz='UTC'."
                )
        return zones

    def parse(self, column: pd.Series, name: str, style: str | None) -> tuple[Times, np.ndarray]:
        """The times as they are written, with no zone applied and no complaint, and which rows have a value."""
        if column.dtype.kind == "M":
            times = pd.DatetimeIndex(column)
            reading = Times(ticks_of(times), np.full(len(times), times.tz is None), STORED)
            given = ~times.isna()
        elif column.dtype.kind in "iuf" and "%" not in (style or "") and not _is_compact(column, style):
            given = column.notna().to_numpy()
            numbers = column.to_numpy(float if column.dtype.kind == "f" else np.int64, na_value=0)
            reading = self._numbers(numbers, given, style)
        else:
            text = as_text(column.round().astype("Int64") if column.dtype.kind == "f" else column)
            given = flags(text.is_valid())
            reading = self._text(text, name, style)
        return reading, given

    def _text(self, text: pa.Array, name: str, style: str | None) -> Times:
        if style and "%" in style:
            return parse_pattern(text, style, name)
        if text.null_count < len(text) and text.drop_null()[0].as_py().startswith("/Date("):  # .NET
            text = pc.replace_substring_regex(text, r"^/Date\((-?\d+).*", r"\1")
        has_clock = flags(pc.match_substring(text, ":"))  # Far quicker than the pattern.
        numeric = ~has_clock if has_clock.all() else matches(text, NUMBER)
        if numeric.any() and style not in (*_EPOCHS, EXCEL, ELAPSED):
            compact = matches(text, _COMPACT)
            if compact.sum() * 2 > numeric.sum():
                text = pc.replace_substring_regex(text, r"^(\d{8})(\d{4})$", r"\1T\200")
                text = pc.replace_substring_regex(text, r"^(\d{8})(\d{6})$", r"\1T\2")
                numeric &= ~compact
        order = style if style in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST) else None
        written = parse_text(only(text, ~numeric), order, name, has_tz=self.tz is not None)
        if not numeric.any():
            return written
        counted = self._numbers(np.nan_to_num(floats(only(text, numeric))), numeric, style)
        return Times(
            np.where(numeric, counted.ticks, written.ticks),
            np.where(numeric, counted.local, written.local),
            written.format if (written.ticks != NEVER).any() else counted.format,
            written.zones,
        )

    def _numbers(self, numbers: np.ndarray, given: np.ndarray, style: str | None) -> Times:
        ticks, found = np.full(len(numbers), NEVER), style or next(iter(_EPOCHS))
        if style == EXCEL:
            # A day's fraction has too few digits for anything finer than a millisecond.
            ticks = _scaled(np.round((numbers - _EXCEL_DAYS_TO_1970) * 86_400_000), 10**6)
        elif style in _EPOCHS:
            ticks = _scaled(numbers, _EPOCHS[style])
        elif self.start is not None and (
            style == ELAPSED or numbers.max(initial=0) < EPOCH_RANGE[0] / SECOND
        ):
            ticks, found = _scaled(numbers, SECOND) + self.start, ELAPSED
        else:
            for unit, scale in _EPOCHS.items():
                fits = (numbers >= EPOCH_RANGE[0] // scale) & (numbers < EPOCH_RANGE[1] // scale)
                if fits.any():
                    ticks[fits], found = _scaled(numbers[fits], scale), unit
        return Times(np.where(given, ticks, NEVER), np.full(len(numbers), style == EXCEL), found)

    def _check(
        self, column: pd.Series, name: str, given: np.ndarray, bad: np.ndarray, style: str | None
    ) -> None:
        if not bad.any():
            return
        value = column.iloc[bad.argmax()]
        problem = f"{name!r} is not a time{f' in the format {style!r}' if style else ''}"
        problem += f" in {self.origin.describe(bad)}, such as {quoted(value)}."
        if self.origin.lenient or not too_many(bad.sum(), given.sum()):
            warn(f"{problem} The time is null there.")
            return
        if re.fullmatch(NUMBER, str(value)):
            remedy = (
                f"Say what the numbers count: time_format='epoch seconds', time_format={EXCEL!r}, "
                "or start= for seconds since a start."
            )
        elif re.match(r"\d{6} \d\d:?\d\d", str(value)):
            clock = "HH:mm:ss" if ":" in str(value) else "HHmmss"
            remedy = (
                "A date of six digits can have the year or the day first. "
                f"Pass time_format='yyMMdd {clock}' or time_format='ddMMyy {clock}'."
            )
        elif re.match(r"\d\d?:\d\d", str(value)):
            remedy = (
                f"If the date is in another column, pass time=['<date column>', {name!r}]; if none, start=."
            )
        else:
            remedy = "Pass time_format=, such as '%d/%m/%Y %H:%M:%S'."
        raise InputError(f"{problem} {remedy} If the time is in another column, name it with time=.")


def moment_in(tz: Any, given: Any, what: str) -> int:
    """One time that a user gave. If it names no zone, it is in `tz`."""
    clock = moment(given, what)
    if tz is None or pd.Timestamp(given).tz is not None:
        return clock
    return int(TimeReader(Origin(), zone(tz)).read(pd.Series([pd.Timestamp(clock)]), what, None).ticks[0])


def _is_compact(numbers: pd.Series, style: str | None) -> bool:
    """Whether numbers spell dates, as 20240501080000 does."""
    first = numbers.first_valid_index()
    counted = style in (*_EPOCHS, EXCEL, ELAPSED)
    return not counted and first is not None and bool(re.fullmatch(_COMPACT + r"(\.0)?", str(numbers[first])))


def _scaled(numbers: np.ndarray, scale: int) -> np.ndarray:
    fits = np.abs(numbers) < 9 * 10**18 // scale
    numbers = np.where(fits, numbers, 0)
    if numbers.dtype.kind == "f":
        # A float holds today's date to the microsecond. Its further digits are noise.
        numbers, scale = np.round(numbers * (scale / 1000)).astype(np.int64), 1000
    return np.where(fits, numbers * scale, NEVER)
