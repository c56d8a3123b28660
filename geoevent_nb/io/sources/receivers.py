"""Whose track a connection's NMEA sentences belong to, since the sentences themselves do not say."""

from __future__ import annotations

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyproj import Geod

_FASTEST = 515.0  # Metres a second. Export rules make a civil GPS receiver stop reporting above 1,000 knots.
_WANDER = 100.0  # Metres between two reports of a receiver that stands still.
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


class GpsReceivers:
    """Those of one source: "GPS", "GPS 2" and so on."""

    def __init__(self) -> None:
        self._known: list[GpsReceiver] = []

    def making(self, report: Mapping[str, Any], host: str) -> GpsReceiver:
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
