"""Mishaps of every kind for the random feeds, and services to try them on with the ships."""

from functools import cache

import geoevent_nb as ge
from geoevent_nb.mishaps import Late, LateBatch, NoFences, NoGeometry, Repeats, Restart, Stall
from tests.builders import at

HALF_PAST = "2020-06-30 00:30"
BAD_DAYS = [
    [Restart(at(10))],
    [Restart(at(12.5), down=9), NoFences(at(4), 5)],
    [Stall(at(5), 15)],
    [LateBatch(at(3), 10, 17), NoGeometry(0.3, seed=2)],
    [Late(0.3, 20), Repeats(0.3, 0), Restart(at(20))],
]


@cache
def on_the_ships(name):
    counties = ge.datasets.counties()
    richmond, tagged = counties.select("Richmond"), ge.Filter("geotags IS NOT NULL")
    inside, gone = ge.spatial("inside", richmond), ge.spatial("outside", richmond.buffer("100m"))
    services = {
        "incidents": (incidents := ge.IncidentDetector(inside, gone, expiry="30min", keep_fields=True)),
        "arrivals": incidents | ge.Filter("status = 'Started'"),
        "enters": ge.GeoTagger(counties, "enter") | tagged,
        "exits": ge.GeoTagger(counties, "exit") | tagged,
        "silent": ge.TrackGapDetector("10min") | ge.Filter("gap = true"),
    }
    return services[name], ge.datasets.harbor()
