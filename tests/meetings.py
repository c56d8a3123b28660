"""Which tracks are near which, by a plain loop over geodesic distances, and the guide's service for bunched buses."""

import re
from pathlib import Path

import pandas as pd
from pyproj import Geod

import geoevent_nb as ge

GUIDE = Path(__file__).resolve().parents[1] / "docs" / "guides" / "moving-fences.md"
GEOD = Geod(ellps="WGS84")


def distances(reports, lapse=None):
    """For each (time, track, point) in turn, the metres to each other track's last point."""
    last = {}
    for time, track, point in reports:
        yield {
            other: GEOD.inv(point.x, point.y, there.x, there.y)[2]
            for other, (since, there) in last.items()
            if other != track and (lapse is None or time - since < pd.Timedelta(lapse))
        }
        last[track] = time, point


def bunched_by_loop(buses):
    """Each pair within 300 m on one route and direction, and when it is first so."""
    lines = buses["route"].astype(str) + buses["direction"]
    names = (lines + "#" + buses["track_id"].astype(str)).tolist()
    reports = list(zip(buses["received_time"], names, buses.geometry, strict=True))
    pairs = {}
    for (time, name, _), others in zip(reports, distances(reports, "3min"), strict=True):
        for other, metres in others.items():
            if metres <= 300 and other.split("#")[0] == name.split("#")[0]:
                pairs.setdefault(" and ".join(sorted([name, other])), time)
    return pairs


def from_the_guide(name):
    """A variable that one block of the guide makes, and that block."""
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    (block,) = (each for each in blocks if re.search(rf"^{name} = ", each, re.MULTILINE))
    exec(block, variables := {"ge": ge})
    return variables[name], block
