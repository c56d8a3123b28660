"""Whose fixes an NMEA log holds, since the sentences themselves do not say."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .nmea import SENTENCE
from .table import Table

_DATE = re.compile(
    r"[\W_]*(?<!\d)(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\1[0-3]\d(?:[T_ -]?\d\d(?:[-_.:]?\d\d){1,2}Z?)?(?!\d)"
)
_CLOCK = re.compile(r"(?:RMC|GGA|GNS|ZDA|GLL(?:,[^,]*){4}),(\d\d)(\d\d)(\d\d)")
_LONG_NUMBER = re.compile(r"(?<![\w.])(?<!c:)\d{10,19}(?![\w.])")
_DAY, _LONGEST_DELAY = 86_400, 300  # Seconds.


def device_of(source: str) -> str:
    """A file's name without its date, so that a receiver's daily files make one track."""
    return _DATE.sub("", Path(source).stem).strip("-_. ") or "GPS"


class _Log(NamedTuple):
    start: Any
    end: Any
    device: str
    source: str


def unit_ids(lines: Iterable[str]) -> list[str]:
    """The long numbers beside the sentences that keep no time and so are no epochs, in the lines' order."""
    places: dict[int, list[tuple[str, int]]] = {}
    for line in lines:
        if _LONG_NUMBER.search(line) and (clock := _CLOCK.search(line)):
            second = int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
            for place, number in enumerate(_LONG_NUMBER.findall(SENTENCE.sub(" ", line))):
                places.setdefault(place, []).append((number, second))
    return [number for pairs in places.values() if not _keeps_time(pairs) for number, _ in pairs]


def _keeps_time(pairs: Sequence[tuple[str, int]]) -> bool:
    """A logger's clock agrees with the sentences' times of day, or at least runs on with them."""
    aheads = [int(number[:10]) - second for number, second in pairs]
    if statistics.median(min(ahead % _DAY, -ahead % _DAY) for ahead in aheads) < _LONGEST_DELAY:
        return True
    ticks = [
        a < b and int(b[:10]) - int(a[:10]) < (after - before) % _DAY + _LONGEST_DELAY
        for (a, before), (b, after) in pairwise(pairs)
        if before != after
    ]
    return sum(ticks) > len(ticks) * 0.75


def with_doubt_of_files(first: Table, tables: Sequence[Table]) -> Table:
    """With a doubt where the times in several logs speak against the tracks that their names make."""
    series: dict[str, list[_Log]] = {}
    for table in tables:
        source = table.origin.files[0]
        if table.format == "NMEA 0183" and set(table.rows["device"]) == {device := device_of(source)}:
            times = table.rows["time"]
            series.setdefault(re.sub(r"\d", "", device), []).append(
                _Log(times.min(), times.max(), device, source)
            )
    for files in series.values():
        steps = list(pairwise(sorted(files)))
        at_once = [(a, b) for a, b in steps if b.start <= a.end]
        if merged := [(a.source, b.source) for a, b in at_once if a.device == b.device and b.start < a.end]:
            doubt = (
                f"{' and '.join(merged[0])} cover the same time, and are read as one track. If they "
                "are from two receivers, put those in the files' names; if not, pass track_id='device'."
            )
        elif not at_once and (split := [(a.source, b.source) for a, b in steps if a.device != b.device]):
            doubt = (
                f"{' and '.join(split[0])} are read as two tracks, though one follows the other. "
                "If they are from one receiver, pass track_id=False; if not, track_id='device'."
            )
        else:
            continue
        return replace(
            first, hints={**first.hints, "track_id": "device"}, doubts={**first.doubts, "track_id": doubt}
        )
    return first
