"""Which column holds the time, or which columns hold its parts. The right one advances."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import product, takewhile

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, NEVER, SECOND
from ..model.errors import InputError, quietly
from . import names
from .cells import first_values
from .names import PLAIN_TIME, squeezed, words
from .origin import Origin
from .reading import AmbiguousReading, Chosen, Columns, FeedOptions
from .role import Role
from .sample import Array, Motion, Sample, in_track_order, motion
from .time_parts import content, parts_of, read_parts
from .time_text import DAY_FIRST, MONTH_FIRST, Times
from .times import TimeReader, time_style

_ZONE_STEP, _DAY = 900 * SECOND, 86_400 * SECOND
# Where other clocks count from, what a name says of it, and since when. GPS has been 18 seconds ahead since 2017.
_EPOCHS = {
    "Apple's": ("2001-01-01T00:00:00Z", "", "2008"),
    "GPS's": ("1980-01-05T23:59:42Z", "gps|gnss", "2017"),
    "Garmin's": ("1989-12-31T00:00:00Z", r"\bfit\b|garmin|semicircles", "2008"),
}


class TimeRole(Role):
    """The candidates are among `columns`. Without `numbers`, an epoch needs a name that says that it is one."""

    name, none = "time", "time=False, every='1s'"
    merit = "it advances as the tracks move, and {} does not"

    def __init__(self, sample: Sample, columns: Sequence[str], options: FeedOptions, numbers: bool) -> None:
        self.sample, self._has_tz, self._read = sample, options.tz is not None, cache(self._times)
        self._style = None if options.time_format is None else time_style(options.time_format)
        self._names = {name: _name_rank(name, sample) for name in columns}
        likely = [name for name in columns if self._names[name] > 1 or sample.table[name].dtype.kind in "MO"]
        self._looks = {
            name: content(sample[name]) for name in columns if name in likely or name in sample.searched
        }
        ranks: dict[Columns, float] = {(name,): self._rank(name, numbers) for name in self._looks}
        ranks |= self._in_parts(any(ranks[name,] for name in self._looking("moment", "epoch")))
        ranks = {time: rank for time, rank in ranks.items() if rank}
        if max(ranks.values(), default=0) < 4:
            # A column with a plain name is the time whatever it holds, so that its faults get reported.
            plain: dict[Columns, float] = {
                (name,): PLAIN_TIME for name in columns if self._names[name] == PLAIN_TIME
            }
            ranks = {time: rank for time, rank in plain.items() if sample[time[0]].count()} or ranks or plain
        super().__init__(sample, ranks)

    def _looking(self, *looks: str | None) -> list[str]:
        return [name for name, look in self._looks.items() if look in looks]

    def _rank(self, name: str, numbers: bool) -> float:
        look, rank = self._looks[name], self._names[name]
        if look == "date":  # It loses to a full time, unless its name is the plainest.
            return rank - 0.5 if rank == PLAIN_TIME else 1.5 if rank > 1 else 0.25 * rank * numbers
        if (
            look == "epoch" and rank <= 1
        ):  # Ids of nine digits are in the range of epochs, but not of recent ones.
            is_recent = self._spells(name, r"1\d{9}(\d{3}){0,3}(\.\d*)?")
            return 0.5 * (numbers and is_recent and not names.is_identifier(name))
        return max(rank, 1) if look in ("moment", "epoch") else 0

    def _in_parts(self, has_whole: bool) -> dict[Columns, float]:
        """A date and a time of day, or else columns named for a year, a month and so on."""
        dates, digits, named = self._looking("date"), self._looking("digits"), self._names
        if not dates and not has_whole:  # 240523 needs a time_format, which the error then asks for.
            dates = [
                each for each in digits if squeezed(each).endswith("date") and self._spells(each, r"\d{5,6}")
            ]
        pairs: dict[Columns, list[float]] = {
            (date, clock): sorted([named[date], named[clock]])
            for date, clock in product(dates, self._looking("clock", "digits"))
            if clock not in digits or self._is_clock_of(date, clock)
        }
        if (
            ranks := {pair: high - 0.3 + low / 100 for pair, (low, high) in pairs.items() if low}
        ) or has_whole:
            return ranks
        parts = [next((name for name in named if squeezed(name) == part), "") for part in names.CALENDAR]
        day, clock = tuple(takewhile(bool, parts[:3])), tuple(takewhile(bool, parts[3:]))
        return (
            {day + clock: PLAIN_TIME} if day[2:] else {(date, *clock): named[date] for date in dates if clock}
        )

    def _is_clock_of(self, date: str, digits: str) -> bool:
        """By its name, as acq_time is of acq_date, or by fitting HHmmss for minutes. Others pass through 60 to 99."""
        values = set(map(str, first_values(self.sample[digits], 200)))
        are_many = len(values) >= 10 and len({value[:-2] for value in values}) > 1
        is_spelled = are_many and all(
            re.fullmatch(r"([01]?\d|2[0-3])[0-5]\d[0-5]\d", each) for each in values
        )
        is_named = squeezed(digits) == squeezed(date).removesuffix("date") + "time"
        return is_named or (is_spelled and not names.is_identifier(digits))

    def _spells(self, name: str, pattern: str) -> bool:
        return all(re.fullmatch(pattern, str(value)) for value in first_values(self.sample[name]))

    def choose_for(self, tracks: Callable[[], Array], points: Array, shared: Chosen | None) -> Chosen:
        """By the likeliest tracks. `shared` is the time of the rows' header, which a column may count on from."""
        self._tracks, self._points, self._is_shared = tracks, points, shared is not None
        self.ranks = self.ranks if shared is None else {shared.columns: PLAIN_TIME}
        time, reason = self.choose()
        for name in filter(names.offset_unit, self.sample.searched if len(time) == 1 else ()):
            if name not in time and ({"offset", "start"} <= set(words(name)) or self._counts_on(time, name)):
                return Chosen((*time, name), f"{time[0]!r} is a start, and {name!r} counts on from it")
        if len(time) == 1 and time[0] in self._looking("epoch") and not (self._style or self.sample.by_name):
            self._ask_about_epoch(time)
        return shared or Chosen(time, reason)

    def _ask_about_epoch(self, time: Columns) -> None:
        """About numbers that are long ago as Unix time and recent as another clock's, or that a column dates so."""
        read = {each: times for each in self.ranks if (times := self._read(each))}
        middles = {each: np.median(times.ticks[times.ticks != NEVER]) for each, times in read.items()}
        unix, said = (
            middles.pop(time, 0),
            " ".join(words(" ".join([*time, *filter(names.axis, self._names)]))),
        )
        for whose, (start, hint, since) in _EPOCHS.items() if unix else ():
            other, unit = pd.Timestamp(start).value + unix, read[time].format.removeprefix("epoch ")
            is_recent = pd.Timestamp(since).value < other < pd.Timestamp.now().value + _DAY
            is_unix, is_other = (
                any(abs(at - each) < _DAY for at in middles.values()) for each in (unix, other)
            )
            if is_other or (is_recent and re.search(hint, said) and not is_unix):
                raise AmbiguousReading(
                    f"{time[0]!r} is in {pd.Timestamp(unix).year} as Unix time, and in {pd.Timestamp(other).year} "
                    f"as {whose}. Pass time_format='epoch {unit}', or time_format='{unit} from start', start={start!r}."
                )

    def _times(self, time: Columns) -> Times | None:
        """The sample's times, with UTC for no zone, or None if they cannot be read."""
        for style in (self._style, DAY_FIRST, MONTH_FIRST) if time and CLOCK not in time else ():
            with suppress(InputError), quietly():
                columns = {name: self.sample[name] for name in time}
                times = read_parts(
                    TimeReader(Origin(lenient=True), dt.UTC), columns, parts_of(columns), style
                )
                return times if (times.ticks != NEVER).any() else None
        return None

    def ticks(self, time: Columns) -> Array:
        """The sample's times by those columns, to put its rows in order."""
        return None if self.sample.by_name or (times := self._read(time)) is None else times.ticks

    def _measure(self, candidate: Columns) -> Motion:
        tracks, ticks = self._tracks(), self.ticks(candidate)
        return Motion(0, 0) if tracks is None or ticks is None else motion(tracks, ticks, self._points)

    def _beats(self, one: Columns, other: Columns) -> bool:
        """Also where the other never advances. A parked vehicle's does not either, so a plain name is believed."""
        new, old = self.motion(one), self.motion(other)
        advances = old.repeats == 1 and new.repeats < 0.5 and not new.step > 1.5 * old.step
        is_tried = old.clashes >= 0.4 or (new.steps >= 10 and not new.is_wild)
        is_better = (is_tried and new.beats(old)) or (advances and not self._is_sure(other))
        return is_better and new.steps * 2 > old.steps and not names.is_planned(one[-1])

    def _is_sure(self, leader: Columns) -> bool:
        return self.ranks[leader] > names.OBSERVED_TIME

    def _best_copy(self, candidate: Columns, among: Collection[Columns]) -> Columns:
        """Of equal names with the same instants, the one that says most. One in UTC is better than a local one."""
        own, rank, says = self._read(candidate), self.ranks[candidate], {}
        for time in among:
            if own is None or self.ranks[time] < min(4, rank) or (times := self._read(time)) is None:
                continue
            known, is_equal = times.ticks != NEVER, self.ranks[time] == rank
            apart = np.abs(times.ticks - own.ticks)[known & (own.ticks != NEVER)]
            zones, rest = np.divmod(apart + SECOND - 1, _ZONE_STEP)
            is_shifted = (
                len(apart) and (rest < 2 * SECOND - 1).all() and len(set(zones)) <= 2 and max(zones) < 60
            )
            is_in_utc = self._has_zone(time) > self._has_zone(candidate) and (is_equal or not self._has_tz)
            if is_shifted and (is_in_utc if zones.any() else is_equal):
                is_fine, is_text = (times.ticks[known] % SECOND).any(), "epoch" not in times.format
                says[time] = self._has_zone(time), known.sum(), is_fine, is_text
        return max(says, key=says.__getitem__, default=candidate)

    def _has_zone(self, time: Columns) -> bool:
        return "utc" in words(time[-1]) or ((times := self._read(time)) is not None and not times.local.any())

    def _doubts(self, leader: Columns) -> dict[Columns, str]:
        """A column of AM and PM may be a shift, and a number that counts on may be a measure."""
        halves, is_day = self._looking("half day"), any(name in self._looking("date") for name in leader)
        if not (halves or is_day or self._is_shared) or (ticks := self.ticks(leader)) is None:
            return {}
        hours = ticks[ticks != NEVER] // (3600 * SECOND) % 24
        for name in halves if ((hours >= 1) & (hours <= 12)).all() else ():
            if (whole := self.ticks((*leader, name))) is not None and (whole != ticks).any():
                return {(*leader, name): f"The hours run from 1 to 12, and {name!r} says AM or PM."}
        if len(leader) > 1 or not (is_day or self._is_shared) or not self.motion(leader).clashes:
            return {}
        others = [
            name for name in self.sample.searched if not (names.is_identifier(name) or names.axis(name))
        ]
        cause = f"A track is in several places at one {leader[0]!r}, while a number counts on from it."
        return {
            (*leader, name): cause
            for name in others[:30]
            if not (names.offset_unit(name) or (is_day and self._is_measure(name)))
            and self._counts_on(leader, name)
        }

    def _is_measure(self, name: str) -> bool:
        """Beside a day, a row's number or an odometer counts on too."""
        steps = np.diff(pd.to_numeric(self.sample[name].astype(str), errors="coerce"))
        return names.describes(name) or bool((steps == 1).all())

    def _counts_on(self, start: Columns, name: str) -> bool:
        """Whether a track's time advances with this number added, and mostly stands still without."""
        if content(self.sample[name]) not in ("digits", None) or (alone := self.ticks(start)) is None:
            return False
        if (whole := self.ticks((*start, name))) is None or (whole == NEVER).mean() > 0.2:
            return False
        tracks = self._tracks()
        starts, ends = in_track_order(self.sample.tracks(()) if tracks is None else tracks, alone)
        stands, advances = alone[starts] == alone[ends], whole[ends] > whole[starts]
        return bool(len(starts) and stands.mean() >= 0.5 and advances.mean() > 0.9)

    def _option(self, candidate: Columns) -> str:
        return f"time={candidate[0] if len(candidate) == 1 else list(candidate)!r}"


def _name_rank(name: str, sample: Sample) -> float:
    rank = names.time_rank(name)
    if rank > 2 and "start" in words(name):  # Beside a trip's id, it is when the trip started.
        trips = [(each,) for each in sample.table if "trip" in words(each) and names.track_rank(each)]
        return rank if not trips else 4.5 if sample.count(trips[0]) == sample.length else 2.5
    return rank - 0.1 if rank > 2 and name.lower().startswith("header.") else rank
