"""NMEA 0183 and raw AIS, a line at a time. pynmea2 and pyais decode the sentences."""

from __future__ import annotations

import datetime as dt
import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from typing import Any

from ...model.errors import InputError
from ...model.options import one_of
from .ais import AISMessages
from .log_lines import stamp_and_label
from .records import Record
from .table import BadSentence, library

AIS, NMEA = "AIS", "NMEA"
SENTENCE = re.compile(r"[$!](P[A-Z0-9]{3,}|[A-Z][A-Z0-9][A-Z]{3}),[^$!*\r\n\"]*(\*[0-9A-Fa-f]{2})?")
_DAMAGED = re.compile(r"\b[A-Z]{2}(VDM|VDO|RMC)(?!,? ?[a-z])\W")
AIS_TYPES = ("VDM", "VDO")
_WAIT_FOR_RMC = 12  # Locations. A receiver may send ten a second, and the date once.
_MOST_UNDATED, _MOST_RECEIVERS = 100_000, 10_000
_HOUR = dt.timedelta(hours=1)
_TAG_BLOCK = re.compile(r"\\((?:[a-z]|\dG\d):[^\\*]*)(?:\*([0-9A-Fa-f]{2}))?\\")
LEAST_FIELDS = {"RMC": 10, "GGA": 10, "GNS": 10, "GLL": 5, "ZDA": 4}


def is_sentence(line: str) -> bool:
    return SENTENCE.search(line) is not None


@dataclass
class _Receiver:
    """What one device has sent of its latest instant."""

    instant: dt.time | None = None
    sentences: set[str] = field(default_factory=set)
    held: Record | None = None  # From GGA, GNS or GLL, while an RMC may yet tell of the same instant.
    instants: int = 0
    sends_rmc: bool = False


class Sentences:
    """One sender's lines as reports: a GPS receiver's, which go by `device`, and ships' reports.

    A receiver makes one for each instant, from RMC if it sends that. GGA, GNS and GLL have no date: it comes from
    RMC, ZDA, the line's own stamp or `day`. The first few are held back in case one of those follows.
    """

    def __init__(
        self,
        device: str = "GPS",
        layer: str | None = None,
        *,
        day: dt.date | None = None,
        units: Collection[str] = (),
    ) -> None:
        self._device, self._day, self._units = device, day, units
        self._layer = layer and one_of(layer.upper(), (AIS, NMEA), "layer")
        self._ais = AISMessages()
        self._receivers: dict[str, _Receiver] = {}
        self._ready: list[Record] = []
        self._undated: deque[tuple[Record, dt.time]] = deque(maxlen=_MOST_UNDATED)
        self._latest: dt.datetime | None = None  # Of the receivers' clocks, once one is set.
        self._now: str | None = None  # For AIS, which has no time of its own.

    @property
    def unfinished(self) -> int:
        """How many AIS messages still lack a part."""
        return self._ais.unfinished

    def read(self, line: str, **extra: Any) -> list[Record]:
        """The reports that this line completes. Those that it holds get the `extra` fields."""
        found, margin = list(SENTENCE.finditer(line)), SENTENCE.sub(" ", line)
        tags, margin = _tag_blocks(margin) if "\\" in margin else ({}, margin)
        stamp, label = stamp_and_label(margin, self._units)
        stamp, label = tags.get("c") or stamp, tags.get("s") or label
        if not found and _DAMAGED.search(line):
            raise BadSentence("This sentence's start or its commas are damaged.")
        if not found and stamp and not label:
            self._now = stamp
        reports = []
        for sentence in found:
            kind = sentence[1] if sentence[1].startswith("P") else sentence[1][2:]
            if kind in AIS_TYPES and self._layer != NMEA:
                group = tags.get("g", "").rpartition("-")[2]
                ships = self._ais.read(sentence[0], stamp or self._now, tags.get("s", ""), group)
                reports += [report | extra for report in ships]
            elif kind in LEAST_FIELDS or sentence[0].startswith("$PGHP,1,"):
                try:
                    self._read_receiver(kind, sentence[0], stamp, label, extra)
                except InputError:
                    raise
                except (ValueError, TypeError, AttributeError):
                    raise BadSentence(f"This {kind} sentence has a wrong checksum or value.") from None
        return reports + ([] if 0 < len(self._undated) <= _WAIT_FOR_RMC else self._hand_over())

    def finish(self) -> list[Record]:
        """The reports that were held back."""
        for receiver in self._receivers.values():
            self._release(receiver)
        return self._hand_over()

    def _hand_over(self) -> list[Record]:
        ready, self._ready = self._ready, []
        return ready if self._layer != AIS else []

    def _release(self, receiver: _Receiver) -> None:
        self._ready += [receiver.held] if receiver.held else []
        receiver.held = None

    def _read_receiver(self, kind: str, text: str, stamp: str | None, label: str, extra: Record) -> None:
        if kind == "PGHP":  # Gatehouse's stamp for the next AIS message.
            *parts, milliseconds = map(int, text.split(",")[2:9])
            self._now = _iso(dt.datetime(*parts) + dt.timedelta(milliseconds=milliseconds))  # type: ignore[arg-type]
            return
        sentence = library("pynmea2", "NMEA 0183").parse(text)
        if len(sentence.data) < LEAST_FIELDS[kind]:
            raise BadSentence(f"This {kind} sentence is cut off.")
        time = sentence.timestamp
        has_date = kind in ("RMC", "ZDA")
        if time is None or (has_date and not (sentence.year if kind == "ZDA" else sentence.datestamp)):
            return  # The receiver has not yet found the time.
        measures = {} if kind == "ZDA" else _measures(kind, sentence)
        moment = dt.datetime.combine(sentence.datestamp, time) if has_date else self._dated(time, stamp)
        # Until its first location, a receiver's date is its maker's default.
        if moment and (kind != "RMC" or self._latest or measures["lon"] is not None):
            self._set_clock(moment, dates_ships=has_date)
        if not measures:
            return
        written = _iso(moment) if moment else _iso(dt.datetime.combine(dt.date.min, time)).partition("T")[2]
        report = {"device": label or self._device, "time": written, **measures, **extra}
        report |= {"logged": stamp} if stamp else {}
        if self._take(report, text[1:6], time, label) and not moment:
            self._undated.append((report, time))

    def _take(self, report: Record, name: str, time: dt.time, label: str) -> bool:
        """Keep a report, unless another sentence has told of its instant. Returns whether it is kept."""
        receiver = self._receivers.setdefault(label, _Receiver())
        if len(self._receivers) > _MOST_RECEIVERS:
            self._release(self._receivers.pop(next(each for each in self._receivers if each != label)))
        is_rmc, is_new = name.endswith("RMC"), time != receiver.instant or name in receiver.sentences
        if is_new:
            self._release(receiver)
            receiver.instant, receiver.sentences = time, set()
            receiver.instants += 1
        receiver.sentences.add(name)
        receiver.sends_rmc |= is_rmc
        if not is_new and not (receiver.held and (is_rmc or receiver.held["lon"] is None)):
            return False
        receiver.held = report
        is_final = is_rmc or not (receiver.sends_rmc or receiver.instants <= _WAIT_FOR_RMC)
        if is_final:
            self._release(receiver)
        return True

    def _dated(self, time: dt.time, stamp: str | None) -> dt.datetime | None:
        """A time of day on the day that it belongs to, if that is known."""
        if self._latest:
            return _first_after(self._latest - _HOUR, time)
        if self._day:
            return dt.datetime.combine(self._day, time)
        return _first_after(logged - 12 * _HOUR, time) if (logged := _moment(stamp)) else None

    def _set_clock(self, moment: dt.datetime, *, dates_ships: bool) -> None:
        self._latest = moment
        self._now = _iso(moment) if dates_ships else self._now
        while self._undated:
            report, time = self._undated.pop()
            moment = _first_after(moment - 23 * _HOUR, time)
            report["time"] = _iso(moment)


def _first_after(start: dt.datetime, time: dt.time) -> dt.datetime:
    moment = dt.datetime.combine(start.date(), time)
    return moment if moment >= start else moment + 24 * _HOUR


def _tag_blocks(margin: str) -> tuple[dict[str, str], str]:
    """NMEA 4's tags, such as `c` for the time and `s` for the station, and the rest of the text."""
    tags: dict[str, str] = {}
    for body, checksum in _TAG_BLOCK.findall(margin):
        if checksum and reduce(xor, body.encode()) != int(checksum, 16):
            raise BadSentence("This line's tag block has a wrong checksum.")
        tags |= {
            "g" if "G" in key else key: value
            for key, _, value in (tag.partition(":") for tag in body.split(","))
        }
    return tags, _TAG_BLOCK.sub(" ", margin)


def _moment(stamp: str | None) -> dt.datetime | None:
    if stamp and re.fullmatch(r"1\d{9}(\d{3})?(\.\d+)?", stamp):
        return dt.datetime.fromtimestamp(int(stamp[:10]), dt.UTC)
    try:
        written = dt.datetime.fromisoformat(stamp or "")
    except ValueError:
        return None
    return written.astimezone(dt.UTC) if written.tzinfo else written.replace(tzinfo=dt.UTC)


def _iso(moment: dt.datetime) -> str:
    # pynmea2 rounds a fraction down, so that .07 may come as .069999.
    rounded = moment.replace(tzinfo=None) + dt.timedelta(microseconds=500)
    return rounded.isoformat(timespec="milliseconds") + "Z"


def _measures(kind: str, sentence: Any) -> Record:
    """The location, null where the receiver says that it has none, and what else the sentence tells."""
    is_void = getattr(sentence, "status", None) == "V" or getattr(sentence, "gps_qual", None) == 0
    is_void |= kind == "GNS" and set(sentence.mode_indicator) == {"N"}  # A letter for each system.
    has_fix = bool(sentence.lat and sentence.lon) and not is_void
    if has_fix and not (sentence.lat_dir in ("N", "S") and sentence.lon_dir in ("E", "W")):
        raise ValueError
    place = {"lon": sentence.longitude, "lat": sentence.latitude} if has_fix else {"lon": None, "lat": None}
    if kind == "RMC":
        return place | {"speed": _number(sentence.spd_over_grnd), "course": _number(sentence.true_course)}
    if kind == "GLL":
        return place
    satellites = int(sentence.num_sats) if sentence.num_sats else None
    return place | {"altitude": _number(sentence.altitude), "satellites": satellites}


def _number(value: Any) -> float | None:
    return None if value in (None, "") else float(value)
