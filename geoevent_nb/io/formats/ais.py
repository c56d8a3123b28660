"""AIS messages as reports, each with what its ship last said of itself."""

from __future__ import annotations

from typing import Any

from .records import Record
from .table import BadSentence, library

_REPORTS = (1, 2, 3, 9, 18, 19, 27)  # Not base stations and aids to navigation, which stay put.
_STATIC = {5: 232, 19: 263, 24: 40}  # The bit at which each has the ship's type.
_PARTICULARS = ("shipname", "callsign", "ship_type", "destination")
# The least value that means "not available". Aircraft and long-range reports count whole knots.
_NO_SPEED = {9: 1023, 27: 63}
_USUAL_NO_SPEED, _NO_ANGLE = 102.3, 360
_MOST_UNFINISHED = 10_000


class AISMessages:
    """Joins the parts of one sender's messages."""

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
        try:
            part = pyais.NMEAMessage(sentence.encode("ascii"))
            if not part.is_valid:
                raise BadSentence("This AIS sentence has a wrong checksum, or is cut off.")
            time, parts = (time, [part]) if part.frag_cnt == 1 else self._joined(part, time, station, group)
            if len(parts) < part.frag_cnt or parts[0].ais_id not in (*_REPORTS, *_STATIC):
                return []
            message = pyais.decode(*(each.raw for each in parts)) if parts[1:] else part.decode()
            return self._report(message, time, parts)
        except BadSentence:
            raise
        except (pyais.exceptions.AISBaseException, ValueError, IndexError):
            raise BadSentence("This AIS sentence cannot be decoded.") from None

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
