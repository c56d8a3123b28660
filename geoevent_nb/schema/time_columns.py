"""Which column holds the time, or which columns hold its parts. The right one advances."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, NEVER, SECOND
from ..model.errors import InputError, listed
from ..model.fields import TEXT
from .cells import BLANKS, NUMBER, as_text, first_values
from .names import (
    PLAIN_TIME,
    axis,
    describes,
    is_identifier,
    is_planned,
    offset_unit,
    squeezed,
    time_rank,
    words,
)
from .origin import Origin
from .reading import AmbiguousReading, Chosen
from .sample import Sample, TrackMotion, in_track_order, motion
from .time_text import DAY_FIRST, MONTH_FIRST, MONTHS, Times
from .times import EPOCH_RANGE, TimeReader

Time = tuple[str, ...]  # One column, or the parts of a date and a time of day.

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?i)([a-z]{{3,9}},? )?(\d{{4}}[-/.年년] ?\d\d?[-/.月월] ?\d|\d\d?([-/.])\d\d?\3(\d{{4}}|\d\d)(?![\d.])"
    rf"|\d{{8}}(T\d| \d\d:)|\d\d?[-/ ]?{_MONTH}[-/, ]*\d\d|{_MONTH} +\d\d?\b|/Date\("
    rf"|\d\d?(\.|er| de)? ({'|'.join(MONTHS)})\w*\.?( de)? \d{{4}})"
)
CLOCK_ALONE = re.compile(
    r"(?i)\d\d?[:h]\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[-+][\d:]+|[a-z]+/[\w/+-]+)?"
)
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_ZONE_STEP, _WIDEST_ZONE = 900 * SECOND, 15 * 3600 * SECOND
_UNNAMED = 0.5  # The rank of numbers that could be epochs.


def content(column: pd.Series) -> str | None:
    """What most of the first values look like: "moment", "date", "clock", "half day", "epoch" or "digits"."""
    if column.dtype.kind == "M":
        times = pd.DatetimeIndex(column).dropna()
        return "date" if len(times) and times[:50].is_normalized and times.is_normalized else "moment"
    values = [value for value in first_values(column, 20) if str(value).lower() not in BLANKS]
    dotted = [re.fullmatch(r"[012]?\d\.([0-5]\d)\.[0-5]\d", str(value)) for value in values]
    if all(dotted) and not all(1 <= int(found[1]) <= 12 for found in dotted if found):  # No month is 00.
        return "clock"
    looks = [look_of(value) for value in values]
    return max(looks, key=looks.count, default=None)


def look_of(value: object) -> str | None:
    text = str(value).strip() if not hasattr(value, "geom_type") else ""
    if isinstance(value, dt.date) or DATE.match(text):
        return "moment" if re.search(r"\d[:h]\d|T\d|\d \d\d?\.\d\d", text) else "date"
    if CLOCK_ALONE.fullmatch(text):
        return "clock"
    if re.fullmatch(r"(?i)[ap]\.?m\.?", text):
        return "half day"
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return "date"
    if re.fullmatch(NUMBER, text):
        number = float(text.replace("−", "-"))
        if any(EPOCH_RANGE[0] <= number * 1000**power < EPOCH_RANGE[1] for power in range(4)):
            return "epoch"
        return "moment" if re.fullmatch(r"(19|20)\d{12}", text) else "digits" if text.isdigit() else None
    return None


class TimeSearch:
    """The candidates for the time among `names`. Without `numbers`, an epoch needs a name that says that it is one."""

    def __init__(
        self, sample: Sample, names: Sequence[str], style: str | None = None, *, numbers: bool = False
    ) -> None:
        self._sample, self._style = sample, style
        self._read: dict[Time, Times | None] = {}
        self._names = {name: _name_rank(name, sample) for name in names}
        self._looks = {
            name: content(sample.table[name])
            for name in names
            if self._names[name] > 1
            or sample.table[name].dtype.kind in "MO"
            or (numbers and name in sample.searched)
        }
        whole = self._whole(numbers)
        ranks = (
            whole | (self._in_two(bool(whole)) or ({} if whole else self._in_parts())) | self._dates(numbers)
        )
        if max(ranks.values(), default=0) < 4:
            # A column with a plain name is the time whatever it holds, so that its faults get reported.
            plain: dict[Time, float] = {
                (name,): rank for name, rank in self._names.items() if rank == PLAIN_TIME
            }
            filled = {time: rank for time, rank in plain.items() if sample.table[time[0]].count()}
            ranks = filled or ranks or plain
        self.ranks = dict(sorted(ranks.items(), key=lambda item: -item[1])[:8])

    def _looking(self, *looks: str) -> dict[str, float]:
        return {name: self._names[name] for name, look in self._looks.items() if look in looks}

    def _whole(self, numbers: bool) -> dict[Time, float]:
        ranks: dict[Time, float] = {(name,): max(rank, 1) for name, rank in self._looking("moment").items()}
        for name, rank in self._looking("epoch").items():
            # Ids of nine digits are in the range of epochs, but seldom in that of recent ones.
            if rank > 1 or (numbers and not is_identifier(name) and self._is_recent(name)):
                ranks[name,] = rank if rank > 1 else _UNNAMED
        return ranks

    def _is_recent(self, name: str) -> bool:
        return all(
            re.match(r"1\d{9}(\d{3}){0,3}(\.|$)", str(value)) for value in first_values(self._sample[name])
        )

    def _dates(self, numbers: bool) -> dict[Time, float]:
        """A date alone loses to a full time, unless its name is the plainest."""
        return {
            (name,): rank - 0.5 if rank == PLAIN_TIME else 1.5 if rank > 1 else 0.25
            for name, rank in self._looking("date").items()
            if rank > 1 or (rank and numbers)
        }

    def _in_two(self, has_whole: bool) -> dict[Time, float]:
        """A date, and a time of day. Bare digits go with the date of the same subject, as acq_time with acq_date."""
        dates, digits = self._looking("date"), self._looking("digits")
        if not dates and not has_whole:  # 240523 needs a time_format, which the error then asks for.
            dates = {
                name: rank
                for name, rank in digits.items()
                if squeezed(name).endswith("date") and _is_short_date(self._sample[name])
            }
        clocks = [*self._looking("clock"), *(name for name in digits if dates and self._spells_clocks(name))]
        pairs = [(date, clock) for date in dates for clock in clocks] + [
            (date, clock)
            for date in dates
            for clock in digits
            if squeezed(clock) == squeezed(date).removesuffix("date") + "time"
        ]
        ranks = {pair: sorted(self._names[name] for name in pair) for pair in pairs}
        return {pair: high - 0.3 + low / 100 for pair, (low, high) in ranks.items() if low}

    def _spells_clocks(self, name: str) -> bool:
        """Whether many values, over several minutes, all fit HHmmss. Other numbers would pass through 60 to 99."""
        values = (
            set(map(str, first_values(self._sample[name], 200))) if name in self._sample.searched else set()
        )
        are_many = len(values) >= 10 and len({value[:-2] for value in values}) > 1 and not is_identifier(name)
        return are_many and all(re.fullmatch(r"([01]?\d|2[0-3])[0-5]\d[0-5]\d", value) for value in values)

    def _in_parts(self) -> dict[Time, float]:
        """Columns named for a year, a month and so on, or for the hour and minute of a date."""
        by_part = {squeezed(name): name for name in self._names}
        day, clock = (
            tuple(by_part[part] for part in takewhile(by_part.__contains__, parts))
            for parts in (_PARTS[:3], _PARTS[3:])
        )
        if len(day) == 3:
            return {(*day, *clock): PLAIN_TIME}
        return {(date, *clock): rank for date, rank in self._looking("date").items() if clock}

    def read(self, time: Time) -> Times | None:
        """The sample's times as they are written, or None if they cannot be read without an option."""
        if time not in self._read:
            self._read[time] = None
            for style in (self._style, DAY_FIRST, MONTH_FIRST):
                with suppress(InputError):
                    column = self._sample[time[0]] if len(time) == 1 else joined(self._sample, time)
                    times = TimeReader(Origin(), dt.UTC).parse(column, time[-1], style)[0]
                    self._read[time] = times if (times.ticks != NEVER).any() else None
                    break
        return self._read[time]

    def ticks(self, time: Time) -> np.ndarray | None:
        if is_offset(self._sample, time):  # The rows' order stands for it.
            return None
        times = self.read(time) if time and CLOCK not in time and not self._sample.by_name else None
        return None if times is None else times.ticks

    def choose(self, tracks: np.ndarray | None, points: np.ndarray | None, *, has_tz: bool) -> Chosen:
        """`tracks` are the likeliest, or None if nothing shows which rows belong together."""
        if not self.ranks:
            return Chosen((), "no column holds one")
        first = next(iter(self.ranks))
        fitting = list(self.ranks) if tracks is None else self._advancing(tracks, points)
        leaders = [time for time in fitting if self.ranks[time] == self.ranks[fitting[0]]]
        reason = "by its name" if self.ranks[leaders[0]] > 1 else "by its values"
        if self.ranks[leaders[0]] < self.ranks[first]:
            reason = f"it advances as the tracks move, and {first[-1]!r} does not"
            leaders += [first] if self.ranks[first] > PLAIN_TIME - 1 else []
        elif not has_tz:
            leaders += [time for time in fitting[len(leaders) :] if self._is_in_utc(time, leaders[0])]
        if len(leaders) == 1:
            return Chosen(leaders[0], reason)
        if fullest := self._best_copy(leaders):
            return Chosen(fullest, "of the columns with these instants, it says most")
        options = " or ".join(map(_option, leaders))
        raise AmbiguousReading(
            f"{listed(' + '.join(time) for time in leaders)} fit equally as the time. "
            f"Pass {options}, or time=False for none."
        )

    def check_half_days(self, time: Time) -> None:
        """Ask about a column of AM and PM that would move a twelve-hour clock. It may as well be a shift."""
        for name in self._looking("half day"):
            alone, together = self.ticks(time), self.ticks((*time, name))
            if alone is None or together is None:
                continue
            hours = alone[alone != NEVER] // (3600 * SECOND) % 24
            if ((hours >= 1) & (hours <= 12)).all() and (alone != together).any():
                raise AmbiguousReading(
                    f"The hours in {time[-1]!r} run from 1 to 12, and {name!r} says AM or PM. If that is part of "
                    f"the time, pass {_option((*time, name))}; if not, {_option(time)}."
                )

    def with_offset(
        self,
        time: Chosen,
        likely_tracks: Callable[[], np.ndarray | None],
        points: np.ndarray | None,
        is_shared: bool,
    ) -> Chosen:
        """A time that stands still while a number counts on is a start. `is_shared` says that it is a header's."""
        names = [name for name in self._sample.searched if name not in time.columns and offset_unit(name)]
        if len(time.columns) != 1:
            return time
        is_day = content(self._sample[time.columns[0]]) == "date"
        if (is_shared or is_day) and not names:
            names = [name for name in self._sample.searched if not (is_identifier(name) or axis(name))][:20]
        if not names or (ticks := self.ticks(time.columns)) is None:
            return time
        tracks, start = likely_tracks(), time.columns[0]
        starts, ends = in_track_order(self._sample.tracks(None) if tracks is None else tracks, ticks)
        same = ticks[starts] == ticks[ends]
        for name in names:
            column = self._sample[name]
            if column.dtype.kind not in "iufO" or content(column) not in ("digits", None):
                continue
            counts = pd.to_numeric(column.astype(str), errors="coerce").to_numpy(float)
            rises, gaps = (counts[ends] - counts[starts])[same], (ticks[ends] - ticks[starts])[~same] / SECOND
            ends_in_time = (counts[starts][~same] * (offset_unit(name) or 1) <= gaps).all()
            stands_still = same.sum() * 2 >= len(same) > 0
            counts_on = stands_still and ends_in_time and rises.min() >= 0 and (rises > 0).mean() > 0.8
            if offset_unit(name) and (counts_on or {"offset", "start"} <= set(words(name))):
                return Chosen((start, name), f"{start!r} is a start, and {name!r} counts on from it")
            # Beside a day, a row's number or a measure counts on too.
            is_other = is_day and ((np.diff(counts) == 1).all() or describes(name))
            if counts_on and not is_other and tracks is not None and motion(tracks, ticks, points).clashes:
                meaning = "a time of day, such as 0830" if is_day else "seconds after it"
                raise AmbiguousReading(
                    f"A track is in several places at one time in {start!r}, while {name!r} counts on. If that "
                    f"is {meaning}, pass time={[start, name]!r}; if not, time={start!r}."
                    + " If it counts seconds, call the column 'seconds'."
                    * is_day
                )
        return time

    def _advancing(self, tracks: np.ndarray, points: np.ndarray | None) -> list[Time]:
        """Without those that stand still, or put a track's rows out of order, where another does not."""
        motions = {
            time: motion(tracks, ticks, points)
            for time in self.ranks
            if (ticks := self.ticks(time)) is not None
        }

        def is_outdone(time: Time, own: TrackMotion) -> bool:
            is_constant = own.repeats == 1 and self.ranks[time] <= PLAIN_TIME - 1
            return any(
                (own.clashes >= 0.4 and other.clashes <= own.clashes / 4 and not other.zigzags)
                or (is_constant and other.repeats < 0.5 and not other.step > 1.5 * own.step)
                or (own.zigzags and not other.is_wild and other.steps >= 10 and other.has_shorter_steps(own))
                for rival, other in motions.items()
                if other.steps * 2 > own.steps and not is_planned(rival[-1])
            )

        fitting = [time for time in self.ranks if time not in motions or not is_outdone(time, motions[time])]
        return fitting or list(self.ranks)

    def _has_zone(self, time: Time) -> bool:
        times = self.read(time)
        return times is not None and (not times.local.any() or "utc" in words(time[-1]))

    def _apart(self, one: Time, other: Time) -> np.ndarray:
        first, second = self.read(one), self.read(other)
        if first is None or second is None:
            return np.zeros(0, np.int64)
        both = (first.ticks != NEVER) & (second.ticks != NEVER)
        return np.abs(first.ticks[both] - second.ticks[both])

    def _is_in_utc(self, time: Time, local: Time) -> bool:
        """Whether it has the instants of a local time, and says its zone."""
        if self.ranks[time] < min(4, self.ranks[local]) or not self._has_zone(time) or self._has_zone(local):
            return False
        apart = self._apart(time, local)
        is_zone = (np.minimum(apart % _ZONE_STEP, -apart % _ZONE_STEP) < SECOND) & (apart < _WIDEST_ZONE)
        return bool(
            is_zone.all() and (apart >= SECOND).any() and len(np.unique((apart + SECOND) // _ZONE_STEP)) <= 2
        )

    def _best_copy(self, candidates: Sequence[Time]) -> Time | None:
        """Of columns that hold the same instants, the one that says most."""

        def says(time: Time) -> tuple[bool, int, bool]:
            ticks = times.ticks[times.ticks != NEVER] if (times := self.read(time)) else np.zeros(0, np.int64)
            return self._has_zone(time), len(ticks), bool((ticks % SECOND).any())

        chosen = max(candidates, key=says)
        for time in candidates:
            apart = self._apart(chosen, time)
            if not len(apart) or not ((apart < SECOND).all() or self._is_in_utc(chosen, time)):
                return None
        return chosen


def _name_rank(name: str, sample: Sample) -> float:
    rank = time_rank(name)
    if rank > 2 and "start" in words(name):  # Beside a trip's id, it is when the trip started.
        trips = [each for each in sample.named_ids if "trip" in words(each)]
        return rank if not trips else 4.5 if sample.count(trips[0]) == sample.length else 2.5
    return rank - 0.1 if rank > 2 and name.lower().startswith("header.") else rank


def _is_short_date(column: pd.Series) -> bool:
    """A number has lost the zero of 090430."""
    return all(re.fullmatch(r"\d{5,6}", str(value)) for value in first_values(_plain(column), 20))


def is_offset(columns: Mapping[str, pd.Series] | Sample, time: Sequence[str]) -> bool:
    """Whether two columns are a moment and a number of seconds after it, and not a date and a time of day."""
    if len(time) != 2 or content(columns[time[1]]) not in ("digits", None):
        return False
    look = content(columns[time[0]])
    return look in ("moment", "epoch") or (look == "date" and bool(offset_unit(time[1])))


def joined(columns: Mapping[str, pd.Series] | Sample, names: Sequence[str]) -> pd.Series:
    """One column of text from a time's parts. Where one part is null, so is the whole."""
    parts = [pd.Series(pd.array(as_text(_plain(columns[name])), dtype=TEXT)) for name in names]
    if content(columns[names[-1]]) == "half day":
        return (joined(columns, names[:-1]) if len(names) > 2 else parts[0]) + " " + parts[-1]
    if len(parts) == 2 or content(columns[names[0]]) == "date":
        date, *clock = parts
        date = date.str[:10] if columns[names[0]].dtype.kind == "M" else date
        date = date.str.replace(r"[T ]0?0:00(:00(\.0+)?)?Z?$| 12:00(:00)? AM$", "", regex=True)
        date = date.str.zfill(6) if _is_short_date(date) else date
    else:
        date, clock = parts[0] + "-" + parts[1] + "-" + parts[2], parts[3:]
    if len(clock) > 3:
        raise InputError(
            "time= takes a date and a time of day, or at most year, month, day, hour, minute, second."
        )
    are_digits = bool(clock) and len(date) and clock[0].dropna().str.isdigit().all()
    if len(parts) == 2 and not (
        are_digits and squeezed(names[1]) == "hour" and clock[0].str.len().max() <= 2
    ):
        (text,) = clock
        if are_digits:
            text = text.str.zfill(4) + "00" if text.str.len().max() <= 4 else text.str.zfill(6)
        return date + " " + text
    hour, minute, second = [*clock, "0", "0", "0"][:3]
    text = date + " " + hour + ":" + minute + ":" + second
    return text.str.replace(r":(\d)\b", r":0\1", regex=True)


def _option(time: Time) -> str:
    return f"time={time[0] if len(time) == 1 else list(time)!r}"


def _plain(column: pd.Series) -> pd.Series:
    """Whole floats as integers, so that they print without a point."""
    is_whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
    return column.astype("Int64") if is_whole else column
