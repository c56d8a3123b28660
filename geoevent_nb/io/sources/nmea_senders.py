"""Each connection's NMEA and AIS sentences as reports, and whose track they are, since NMEA itself does not say."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyproj import Geod

from ...model.errors import InputError
from ..formats.nmea import Sentences
from ..formats.nmea_devices import unit_ids
from ..formats.table import Request
from .records import Line, Sender
from .text_senders import Refuse

_FASTEST = 515.0  # Metres a second. Export rules make a civil GPS receiver stop reporting above 1,000 knots.
_WANDER = 100.0  # Metres between two reports of a receiver that stands still.
_UNNAMED = "\0"  # The device of a sentence that has no label before it.
_SAMPLE = 200
_EARTH = Geod(ellps="WGS84")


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
        self._units: set[str] = (
            set()
        )  # Long numbers before a sentence that are a unit's id, and not a logger's clock.
        self._sample: list[str] = []

    def reports(
        self, lines: Sequence[tuple[int, Line]], gone: Mapping[Sender, int], refuse: Refuse
    ) -> list[tuple[int, dict[str, Any]]]:
        """The reports that these lines complete, each with the place of the record that did."""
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
                receiver = self._receivers[sender] = self._receivers.get(sender) or self._maker(
                    report, sender.host
                )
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
