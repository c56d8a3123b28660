"""Each connection's lines as tables of delimited text, or as the reports of NMEA and AIS and whose they are."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyproj import Geod

from ...model.errors import InputError
from ..formats.nmea import Sentences, is_sentence
from ..formats.nmea_log import unit_ids
from ..formats.table import Request
from .raw_tables import RawTable, joined
from .records import Line, Sender
from .text_senders import Dialect, Refuse, TextSender, has_number

Report = tuple[int, dict[str, Any]]  # With the place of the record that completed it.
_FASTEST = 515.0  # Metres a second. Export rules make a civil GPS receiver stop reporting above 1,000 knots.
_WANDER = 100.0  # Metres between two reports of a receiver that stands still.
_UNNAMED = "\0"  # The device of a sentence that has no label before it.
_SAMPLE = 200
_EARTH = Geod(ellps="WGS84")


class Senders:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._nmea = dialect, NmeaSenders(dialect.request)
        self._texts: dict[Sender, TextSender] = {}
        self._with_header: set[Sender] = set()  # A table may keep a sentence in one of its columns.

    def parse(
        self, lines: Sequence[tuple[int, Line]], gone: dict[Sender, int], refuse: Refuse
    ) -> tuple[list[RawTable], list[Report]]:
        """Tables of the delimited lines, and reports. `lines` and `gone` have their places among the records."""
        sentences, delimited = [], dict[Sender, tuple[list[int], list[str]]]()
        for place, line in lines:
            sender, text = line
            if sender not in delimited:
                delimited[sender] = [], []
                if not has_number(text) and self._dialect.is_header(text):
                    self._with_header.add(sender)
            if ("$" in text or "!" in text) and self._is_sentence(sender, text):
                sentences.append((place, line))
            else:
                delimited[sender][0].append(place)
                delimited[sender][1].append(text)
        alike: dict[Any, list[RawTable]] = {}
        for sender in dict.fromkeys([*delimited, *gone, *self._texts]):
            for table in self._tables(sender, *delimited.get(sender, ([], [])), refuse):
                alike.setdefault((table.name, *table.columns), []).append(table)
            if sender in self._texts and (sender in gone or not sender.sends_table):
                self._texts[sender].give_up(gone.get(sender, -1), refuse)
            if sender in gone:
                self._texts.pop(sender, None)
                self._with_header.discard(sender)
        return list(map(joined, alike.values())), self._nmea.reports(sentences, gone, refuse)

    def _is_sentence(self, sender: Sender, text: str) -> bool:
        names = self._dialect.names()
        is_row = sender in self._with_header or (
            len(names) > 1 and len(self._dialect.cells(text)) == len(names)
        )
        if not is_sentence(text) or (is_row and text[0] not in "$!"):
            return False
        sender.sends_table = False
        return True

    def _tables(self, sender: Sender, places: list[int], lines: list[str], refuse: Refuse) -> list[RawTable]:
        if not lines:
            return []
        if not (sender.sends_table or sender in self._texts or self._dialect.is_header(lines[0])):
            for place, line in zip(places, lines, strict=True):
                refuse(place, "It is not JSON, NMEA or AIS, as the sender's other records are.", line)
            return []
        return list(self._texts.setdefault(sender, TextSender(self._dialect)).read(places, lines, refuse))


@dataclass
class GpsReceiver:
    name: str
    host: str
    is_connected: bool = True
    time: str | None = None  # Of its last report, as ISO text.
    place: tuple[float, float] | None = None  # Its last longitude and latitude.

    def note(self, report: Mapping[str, Any]) -> None:
        self.time = report["time"]
        self.place = self.place if report["lon"] is None else (report["lon"], report["lat"])

    def distance_to(self, report: Mapping[str, Any]) -> float | None:
        """The metres to a report that this receiver could have made next, or None if it could not."""
        seconds = (_moment(report["time"]) - _moment(self.time or report["time"])).total_seconds()
        if self.place is None or report["lon"] is None:
            return None if seconds < 0 else 0.0
        metres = _EARTH.inv(*self.place, report["lon"], report["lat"])[2]
        return metres if metres <= _WANDER + _FASTEST * abs(seconds) and seconds >= 0 else None


class NmeaSenders:
    """Those of one source. Receivers with no label are "GPS", "GPS 2" and so on."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._sentences: dict[Sender, Sentences] = {}
        self._receivers: dict[Sender, GpsReceiver] = {}
        self._known: list[GpsReceiver] = []
        self._units: set[str] = set()  # Long numbers before a sentence that are ids, and not a clock.
        self._sample: list[str] = []

    def reports(
        self, lines: Sequence[tuple[int, Line]], gone: Mapping[Sender, int], refuse: Refuse
    ) -> list[Report]:
        """The reports that these lines complete."""
        texts = [line.text for _, line in lines]
        if texts and (self._units or not self._sample):
            self._units.update(unit_ids([*self._sample, *texts]))
            self._sample = self._sample or texts[:_SAMPLE]
        ends = [(place, Line(sender, "")) for sender, place in gone.items()]
        reports = []
        for place, (sender, text) in sorted([*lines, *ends], key=lambda each: each[0]):
            try:
                found = self._read(sender, text) if text else self._finish(sender, place, refuse)
            except InputError as error:
                refuse(place, str(error), text)
            else:
                reports += [(place, report) for report in found]
        return reports

    def _read(self, sender: Sender, text: str) -> list[dict[str, Any]]:
        if sender not in self._sentences:
            request = self._request
            self._sentences[sender] = Sentences(_UNNAMED, request.layer, day=request.day, units=self._units)
        return self._named(sender, self._sentences[sender].read(text))

    def _finish(self, sender: Sender, place: int, refuse: Refuse) -> list[dict[str, Any]]:
        if (sentences := self._sentences.pop(sender, None)) is None:
            return []
        reports = self._named(sender, sentences.finish())
        for _ in range(sentences.unfinished):
            refuse(place, "The last part of an AIS message never came.", "")
        if sender in self._receivers:
            self._receivers.pop(sender).is_connected = False
        return reports

    def _named(self, sender: Sender, reports: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for report in reports:
            if report.get("device") == _UNNAMED:
                if sender not in self._receivers:
                    self._receivers[sender] = self._maker(report, sender.host)
                receiver = self._receivers[sender]
                receiver.note(report)
                report["device"] = receiver.name
        return reports

    def _maker(self, report: Mapping[str, Any], host: str) -> GpsReceiver:
        """For a connection's first report: the nearest that can be calling again from that host, or else a new one."""
        gone = [each for each in self._known if each.host == host and not each.is_connected]
        near = [(metres, each) for each in gone if (metres := each.distance_to(report)) is not None]
        if near:
            receiver = min(near, key=lambda pair: pair[0])[1]
            receiver.is_connected = True
            return receiver
        self._known.append(GpsReceiver(f"GPS {len(self._known) + 1}" if self._known else "GPS", host))
        return self._known[-1]


def _moment(time: str) -> dt.datetime:
    """Without RMC or ZDA, a receiver tells only the time of day."""
    return dt.datetime.fromisoformat(time if "T" in time else f"2000-01-01T{time}")
