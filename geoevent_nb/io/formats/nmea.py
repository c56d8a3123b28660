"""NMEA 0183 and raw AIS, a line at a time. pynmea2 and pyais decode the sentences."""

from __future__ import annotations

import datetime as dt
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from typing import Any

from ...model.errors import InputError
from ...model.options import one_of
from .log_lines import stamp_and_label
from .records import Record
from .table import library

AIS, NMEA = "AIS", "NMEA"
SENTENCE = re.compile(r"[$!](P[A-Z0-9]{3,}|[A-Z][A-Z0-9][A-Z]{3}),[^$!*\r\n\"]*(\*[0-9A-Fa-f]{2})?")
_DAMAGED = re.compile(r"\b[A-Z]{2}(VDM|VDO|RMC)(?!,? ?[a-z])\W")
AIS_TYPES = ("VDM", "VDO")
_WAIT_FOR_RMC = 12  # Locations. A receiver may send ten a second, and the date once.
_MOST_UNDATED, _MOST_RECEIVERS = 100_000, 10_000
_HOUR = dt.timedelta(hours=1)
_TAG_BLOCK = re.compile(r"\\((?:[a-z]|\dG\d):[^\\*]*)(?:\*([0-9A-Fa-f]{2}))?\\")
LEAST_FIELDS = {"RMC": 10, "GGA": 10, "GNS": 10, "GLL": 5, "ZDA": 4}
_REPORTS = (1, 2, 3, 9, 18, 19, 27)  # Not base stations and aids to navigation, which stay put.
_STATIC = {5: 232, 19: 263, 24: 40}  # The bit at which each has the ship's type.
_PARTICULARS = ("shipname", "callsign", "ship_type", "destination")
# The least value that means "not available". Aircraft and long-range reports count whole knots.
_NO_SPEED = {9: 1023, 27: 63}
_USUAL_NO_SPEED, _NO_ANGLE = 102.3, 360
_MOST_UNFINISHED = 10_000


class BadSentence(InputError):
    """One line of NMEA or AIS is damaged. The lines after it can still be read."""


@contextmanager
def _as_bad_sentence(words: str, own: type[Exception] = ValueError) -> Iterator[None]:
    """`own` is the decoder's own error."""
    try:
        yield
    except (ValueError, TypeError, AttributeError, IndexError, own) as error:
        raise error if isinstance(error, InputError) else BadSentence(words) from None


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
        self, device: str, layer: str | None, *, day: dt.date | None = None, units: Collection[str] = ()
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
                with _as_bad_sentence(f"This {kind} sentence has a wrong checksum or value."):
                    self._read_receiver(kind, sentence[0], stamp, label, extra)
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
        pairs = (tag.partition(":") for tag in body.split(","))
        tags |= {"g" if "G" in key else key: value for key, _, value in pairs}
    return tags, _TAG_BLOCK.sub(" ", margin)


def _moment(stamp: str | None) -> dt.datetime | None:
    if stamp and re.fullmatch(r"1\d{9}(\d{3})?(\.\d+)?", stamp):
        return dt.datetime.fromtimestamp(int(stamp[:10]), dt.UTC)
    with suppress(ValueError):
        written = dt.datetime.fromisoformat(stamp or "")
        return written.astimezone(dt.UTC) if written.tzinfo else written.replace(tzinfo=dt.UTC)
    return None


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


class AISMessages:
    """Joins the parts of one sender's messages into reports, each with what its ship last said of itself."""

    def __init__(self) -> None:
        # By what a message's parts share, and then by station: the first part's time, and the parts so far.
        self._parts: dict[tuple[Any, ...], dict[str, tuple[str | None, list[Any]]]] = {}
        self._ships: dict[int, Record] = {}
        self._abandoned = 0

    @property
    def unfinished(self) -> int:
        return self._abandoned + sum(map(len, self._parts.values()))

    def read(self, sentence: str, time: str | None, station: str = "", group: str = "") -> list[Record]:
        """The report that this sentence completes, if it does. `station` and `group` are its tag block's."""
        pyais = library("pyais", "AIS")
        with _as_bad_sentence("This AIS sentence cannot be decoded.", pyais.exceptions.AISBaseException):
            part = pyais.NMEAMessage(sentence.encode("ascii"))
            if not part.is_valid:
                raise BadSentence("This AIS sentence has a wrong checksum, or is cut off.")
            time, parts = (time, [part]) if part.frag_cnt == 1 else self._joined(part, time, station, group)
            if len(parts) < part.frag_cnt or parts[0].ais_id not in (*_REPORTS, *_STATIC):
                return []
            message = pyais.decode(*(each.raw for each in parts)) if parts[1:] else part.decode()
            return self._report(message, time, parts)

    def _joined(self, part: Any, time: str | None, station: str, group: str) -> tuple[str | None, list[Any]]:
        """The message's time and its parts so far. The time and the station may be on its first part alone."""
        key = part.raw[:6], part.seq_id, part.channel, part.frag_cnt, group
        waiting = self._parts.pop(key, {})
        station = station if station or part.frag_num == 1 else next(iter(waiting), "")
        first_time, parts = waiting.pop(station, (None, []))
        if part.frag_num == 1:
            self._abandoned += bool(parts)
            first_time, parts = time, []
        is_next = part.frag_num == len(parts) + 1
        if is_next and part.frag_num < part.frag_cnt:
            waiting[station] = first_time, [*parts, part]
        self._parts |= {key: waiting} if waiting else {}
        if len(self._parts) > _MOST_UNFINISHED:
            self._abandoned += len(self._parts.pop(next(iter(self._parts))))
        if not is_next:
            raise BadSentence("An earlier part of this AIS message is missing.")
        return first_time or time, [*parts, part]

    def _report(self, message: Any, time: str | None, parts: list[Any]) -> list[Record]:
        kind = message.msg_type
        if kind in _STATIC:
            told = {name: value for name in _PARTICULARS if (value := getattr(message, name, None))}
            if getattr(message, "ship_type", None) is not None:
                told |= {"ship_type": sent} if (sent := _byte_at(parts, _STATIC[kind])) else {}
            self._ships.setdefault(message.mmsi, dict.fromkeys(_PARTICULARS)).update(told)
        if kind not in _REPORTS:
            return []
        if message.lat is None or message.course is None:
            raise BadSentence("This AIS report is cut off.")
        status = getattr(message, "status", None)
        report = {
            "mmsi": message.mmsi,
            **({"time": time} if time else {}),
            "lon": message.lon,
            "lat": message.lat,
            "speed": _below(message.speed, _NO_SPEED.get(kind, _USUAL_NO_SPEED)),
            "course": _below(message.course, _NO_ANGLE),
            "heading": _below(getattr(message, "heading", None), _NO_ANGLE),
            "status": None if status is None else int(status),
            "msg_type": kind,
        }
        return [report | (self._ships.get(message.mmsi) or dict.fromkeys(_PARTICULARS))]


def _byte_at(parts: list[Any], bit: int) -> int:
    """Eight bits as they were sent. pyais rounds a ship's type to one that has a name."""
    bits = "".join(f"{code - 48 - 8 * (code > 88):06b}" for part in parts for code in part.payload)
    return int(bits[bit : bit + 8] or "0", 2)


def _below(value: float | None, limit: float) -> float | None:
    return value if value is not None and value < limit else None
