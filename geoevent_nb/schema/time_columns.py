"""Which column holds the time, or which columns hold its parts. The right one advances."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache
from itertools import product, takewhile
from numbers import Real

import numpy as np
import pandas as pd

from ..model.clock import CLOCK, NEVER, SECOND
from ..model.errors import InputError, quietly, warn
from . import names
from .cells import first_values
from .names import PLAIN_TIME, squeezed, words
from .origin import Origin
from .reading import AmbiguousReading, Chosen, Columns, FeedOptions
from .role import Role
from .sample import Array, Motion, Sample, in_track_order, motion
from .time_parts import content, read_parts
from .time_text import DAY_FIRST, MONTH_FIRST, Times
from .times import TimeReader, time_style

_ZONE_STEP, _DAY = 900 * SECOND, 86_400 * SECOND
_FIRST_USUAL_YEAR = 2005  # Recordings from then on are common, so Unix time stays the default for them.
# Where other clocks count from, what a name says of it, and since when. GPS has been 18 seconds ahead since 2017.
_EPOCHS = {
    "Apple's": ("2001-01-01T00:00:00Z", "", 2008),
    "GPS's": ("1980-01-05T23:59:42Z", "gps|gnss", 2017),
    "Garmin's": ("1989-12-31T00:00:00Z", r"\bfit\b|garmin|semicircles", 2008),
}


class TimeRole(Role):
    """The candidates are among `columns`. Without `numbers`, an epoch needs a name that says that it is one."""

    name, none = "time", "time=False, every='1s'"
    merit = "it advances as the tracks move, and {} does not"

    def __init__(self, sample: Sample, columns: Sequence[str], options: FeedOptions, numbers: bool) -> None:
        self.sample, self._has_tz, self._read = sample, options.tz is not None, cache(self._times)
        self._style = None if options.time_format is None else time_style(options.time_format)
        self._names = {name: _name_rank(name, sample) for name in columns}
        self._looks = {name: content(sample.table[name]) for name in columns if self._is_looked_at(name)}
        ranks: dict[Columns, float] = {(name,): self._rank(name, numbers) for name in self._looks}
        ranks |= self._in_parts(any(ranks[name,] for name in self._looking("moment", "epoch")))
        if max(ranks.values(), default=0) < 4:
            # A column with a plain name is the time whatever it holds, so that its faults get reported.
            plain = [name for name in columns if self._names[name] == PLAIN_TIME]
            filled = [name for name in plain if sample[name].count() and name != "t"]  # Also a type.
            ranks |= {(name,): PLAIN_TIME for name in (filled if any(ranks.values()) else filled or plain)}
        super().__init__(sample, ranks)

    def _is_looked_at(self, name: str) -> bool:
        return (
            self._names[name] > 1
            or name in self.sample.searched
            or self.sample.table[name].dtype.kind in "MO"
        )

    def _looking(self, *looks: str | None) -> list[str]:
        return [name for name, look in self._looks.items() if look in looks]

    def _rank(self, name: str, numbers: bool) -> float:
        """A date loses to a full time. Ids of nine digits are in the range of epochs, but not of recent ones."""
        look, rank = self._looks[name], self._names[name]
        if look == "date":
            return rank - 0.5 if rank == PLAIN_TIME else 1.5 if rank > 1 else 0.25 * rank * numbers
        if look == "epoch" and rank <= 1:
            is_recent = self._spells(name, r"1\d{9}(\d{3}){0,3}(\.\d*)?")
            return 0.5 * (numbers and is_recent and not names.is_identifier(name))
        return max(rank, 1) if look in ("moment", "epoch") else 0

    def _in_parts(self, has_whole: bool) -> dict[Columns, float]:
        """A date and a time of day, or else columns named for a year, a month and so on."""
        dates, digits, ranks = self._looking("date"), self._looking("digits"), {}
        if not dates and not has_whole:  # 240523 needs a time_format, which the error then asks for.
            dates = [
                name for name in digits if name.lower().endswith("date") and self._spells(name, r"\d{5,6}")
            ]
        for pair in product(dates, self._looking("clock", "digits")):
            (date, clock), (low, high) = map(squeezed, pair), sorted(map(self._names.__getitem__, pair))
            # Bare digits go with the date of the same subject, as acq_time does with acq_date.
            if low and (pair[1] not in digits or clock == date.removesuffix("date") + "time"):
                ranks[tuple(pair)] = high - 0.3 + low / 100
        if ranks or has_whole:
            return ranks
        parts = [
            next((name for name in self._names if names.calendar_part(name) == n), "") for n in range(1, 7)
        ]
        day, hours = tuple(takewhile(bool, parts[:3])), tuple(takewhile(bool, parts[3:]))
        if len(day) == 3:
            return {(*day, *(self._looking("clock")[:1] or hours)): PLAIN_TIME}
        return {(date, *hours): self._names[date] for date in dates if hours}

    def _spells(self, name: str, pattern: str) -> bool:
        return all(re.fullmatch(pattern, str(value)) for value in first_values(self.sample[name], 200))

    def choose_for(self, tracks: Callable[[], Array], points: Array, shared: Chosen | None) -> Chosen:
        """By the likeliest tracks. `shared` is the time of the rows' header, which a column may count on from."""
        self._tracks, self._points, self._is_shared = tracks, points, shared is not None
        self.ranks = self.ranks if shared is None else {shared.columns: PLAIN_TIME}
        start = self.finalists()[0][0]
        for name in self.sample.searched if len(start) == 1 else ():
            if name not in start and self._continues(start, name):
                return Chosen((*start, name), f"{start[0]!r} is a start, and {name!r} counts on from it")
        time = self.choose()
        return shared or time

    def _continues(self, start: Columns, name: str) -> bool:
        """Whether it is named for seconds after a start, or fits HHmmss where other numbers pass through 60 to 99."""
        if names.offset_unit(name):
            return {"offset", "start"} <= set(words(name)) or self._counts_on(start, name)
        is_clock = start[0] in self._looking("date") and self._spells(name, r"([01]?\d|2[0-3])([0-5]\d){2}")
        are_many = is_clock and self.sample[name].nunique() >= 10 and not self._is_other(name, is_day=True)
        return are_many and self._counts_on(start, name)

    def ask_about_epoch(self, time: Columns) -> None:
        """About numbers that are long ago as Unix time and recent as another clock's, or that a column dates so."""
        is_open = len(time) == 1 and not self._style and content(self.sample.table[time[0]]) == "epoch"
        read = {each: self.ticks(each) for each in [time, *self.ranks] if is_open}
        middles = {
            each: np.median(ticks[ticks != NEVER]) for each, ticks in read.items() if ticks is not None
        }
        unix, others = middles.pop(time, 0), np.array(list(middles.values()))
        said = " ".join(words(" ".join([*time, *filter(names.axis, self.sample.searched)])))
        for whose, (start, hint, since) in _EPOCHS.items() if unix else ():
            other, unit = pd.Timestamp(start) + pd.Timedelta(unix), (self._read(time) or "")[-1].split()[-1]
            is_named = re.search(hint, said) and since <= other.year <= dt.date.today().year
            is_dated = (abs(others - other.value) < _DAY).any()
            if is_dated or (is_named and (abs(others - unix) > _DAY).all()):
                doubt = (
                    f"{time[0]!r} is in {pd.Timestamp(unix).year} as Unix time, and in {other.year} as {whose}. "
                    f"Pass time_format='epoch {unit}', or time_format='{unit} from start', start={start!r}."
                )
                if is_dated or pd.Timestamp(unix).year < _FIRST_USUAL_YEAR:
                    raise AmbiguousReading(doubt)
                warn(f"{doubt} It is read as Unix time.")

    def _times(self, time: Columns) -> Times | None:
        """The sample's times, with UTC for no zone, or None if they cannot be read."""
        reader = TimeReader(Origin(lenient=True), dt.UTC)
        for style in (self._style, DAY_FIRST, MONTH_FIRST) if time and CLOCK not in time else ():
            with suppress(InputError), quietly():
                times = read_parts(reader, {name: self.sample[name] for name in time}, (), style)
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
            is_shifted = (rest < 2 * SECOND - 1).all() and 0 < len(set(zones)) <= 2 and max(zones) < 60
            is_in_utc = _has_zone(time, times) > _has_zone(candidate, own) and (is_equal or not self._has_tz)
            if is_shifted and (is_in_utc if zones.any() else is_equal):
                is_fine, is_text = (times.ticks[known] % SECOND).any(), "epoch" not in times.format
                says[time] = _has_zone(time, times), known.sum(), is_fine, is_text
        return max(says, key=says.__getitem__, default=candidate)

    def _doubts(self, leader: Columns) -> dict[Columns, str]:
        """A column of AM and PM may be a shift, and one that counts on from a day or a header may be a measure."""
        if leader and names.says_when_it_arrived(leader[0]):
            return {each: "" for each in self.ranks if self._comes_just_before(each, leader)}
        halves, is_day = self._looking("half day"), any(name in self._looking("date") for name in leader)
        if not (halves or is_day or self._is_shared) or (ticks := self.ticks(leader)) is None:
            return {}
        hours = ticks[ticks != NEVER] // (3600 * SECOND) % 24
        for name in halves if ((hours >= 1) & (hours <= 12)).all() else ():
            if (whole := self.ticks((*leader, name))) is not None and (whole != ticks).any():
                return {(*leader, name): f"The hours run from 1 to 12, and {name!r} says AM or PM."}
        if len(leader) > 1 or not (is_day or self._is_shared) or not self.motion(leader).clashes:
            return {}
        others = [name for name in self.sample.searched if not self._is_other(name, is_day)][:30]
        cause = f"A track is in several places at one {leader[0]!r}, while another column counts on."
        return {(*leader, name): cause for name in others if self._counts_on(leader, name)}

    def _comes_just_before(self, one: Columns, other: Columns) -> bool:
        """As a report's own time does before that of its arrival."""
        first, second = self.ticks(one), self.ticks(other)
        return first is not None and second is not None and 0 < np.median(second - first) < _ZONE_STEP

    def _is_other(self, name: str, is_day: bool) -> bool:
        """Whether it is no part of a time. Beside a day, a row's number or an odometer counts on too."""
        is_plain = all(isinstance(value, str | Real) for value in first_values(self.sample[name]))
        if not is_plain or names.is_identifier(name) or names.axis(name) or self._looks.get(name) == "epoch":
            return True
        steps = np.diff(pd.to_numeric(self.sample[name].astype(str), errors="coerce"))
        is_measure = (names.describes(name) and names.time_rank(name) < 4) or (steps == 1).all()
        return bool(is_day and is_measure) or self._looks.get(name) == "moment"

    def _counts_on(self, start: Columns, name: str) -> bool:
        """Whether it rises while a track's time mostly stands still, and never past the track's next time."""
        if (ticks := self.ticks(start)) is None:
            return False
        tracks, text = self._tracks(), self.sample[name].astype(str)
        counts = pd.to_numeric(text, errors="coerce").to_numpy(float)
        values = counts if np.isfinite(counts).any() else pd.factorize(text, sort=True)[0]
        starts, ends = in_track_order(self.sample.tracks(()) if tracks is None else tracks, ticks)
        gaps = (ticks[ends] - ticks[starts]) / SECOND
        overtakes = (counts[starts] * names.offset_unit(name) > gaps)[gaps > 0].any()
        rises = (values[ends] > values[starts])[gaps == 0]
        return bool(len(rises) * 2 >= len(gaps) > 0 and rises.mean() > 0.8 and not overtakes)

    def option(self, candidate: Columns) -> str:
        return f"time={candidate[0] if len(candidate) == 1 else list(candidate)!r}"


def _has_zone(time: Columns, times: Times) -> bool:
    return not times.local.any() or not {"utc", "gmt"}.isdisjoint(words(time[-1]))


def _name_rank(name: str, sample: Sample) -> float:
    rank = names.time_rank(name)
    if rank > 2 and "start" in words(name):  # Beside a trip's id, it is when the trip started.
        trips = [(each,) for each in sample.table if "trip" in words(each) and names.track_rank(each)]
        return rank if not trips else 4.5 if sample.count(trips[0]) == sample.length else 2.5
    return rank - 0.1 if rank > 2 and name.lower().startswith("header.") else rank
