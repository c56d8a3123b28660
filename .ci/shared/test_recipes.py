"""The recipes of docs/guides/alerts.md on other people's feeds."""

import re
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geoevent_nb as ge
from tests.test_alerts_page import page, pairs  # noqa: F401

TRACKS = Path(__file__).resolve().parents[3] / "shared" / "files" / "tracks"
SHIPS = {
    "harbor": ge.datasets.harbor,
    "denmark": lambda: ge.read_feed(TRACKS / "ais_dma_20180208.csv", time_format="%d/%m/%Y %H:%M:%S"),
}


def on_other_fences(recipe, **fences):
    [name] = fences
    return eval(re.sub(r"\b(geo)?fences\b", name, repr(recipe)), {"ge": ge, **fences})


def busiest(points, tracks):
    """The place, to a few hundred metres, that most tracks come to."""
    cells = pd.DataFrame({"x": points.x.round(3), "y": points.y.round(3), "track": tracks})
    return cells.groupby(["x", "y"])["track"].nunique().idxmax()


@pytest.mark.filterwarnings("ignore::geoevent_nb.GeoEventWarning")
@pytest.mark.parametrize(
    ("file", "codes"), [("bus_liverpool.csv", []), ("bus_capmetro_gtfsrt_dst.csv", ["gap-detector-leak"])]
)
def test_the_silent_buses_are_those_of_a_plain_loop(page, file, codes):  # noqa: F811
    buses = ge.read_feed(TRACKS / file)
    track = ge.definition_of(buses).tags["TRACK_ID"]
    last = buses.groupby(track).tail(1)
    yard = [shapely.Point(busiest(last.geometry, last[track]))]
    depot = ge.Geofences(gpd.GeoDataFrame({"name": ["Depot"]}, geometry=yard, crs=4326)).buffer("200m")
    silent = on_other_fences(page["silent"], depot=depot)

    wait = -buses.groupby(track)["received_time"].diff(-1).dt.total_seconds()
    outside = ~buses.intersects(depot.frame.geometry.item())
    # The detector looks once a minute, so a silence of under 11 minutes may go unseen.
    surely, perhaps = (
        buses[outside & ~(wait <= least)][track].astype(str).value_counts() for least in (660, 599)
    )
    alerts = ge.replay(silent, buses, until="15min").output["trackId"].value_counts()
    counts = pd.DataFrame({"surely": surely, "alerts": alerts, "perhaps": perhaps}).fillna(0)
    assert len(surely) and counts.eval("surely <= alerts <= perhaps").all()
    # The server's detector never forgets a bus, which lint says where most leave for good.
    assert [finding.code for finding in ge.lint(silent, buses)] == codes


@pytest.mark.filterwarnings("ignore::geoevent_nb.GeoEventWarning")
@pytest.mark.parametrize("name", SHIPS)
def test_the_arrivals_at_touching_berths_are_the_visits(page, name):  # noqa: F811
    ships = SHIPS[name]()
    track = ge.definition_of(ships).tags["TRACK_ID"]
    x, y = busiest(ships.geometry, ships[track])
    quay = [
        shapely.box(x + 0.004 * at, y - 0.003, x + 0.004 * (at + 1), y + 0.003) for at in (-1.5, -0.5, 0.5)
    ]
    berths = ge.Geofences(gpd.GeoDataFrame({"name": ["B1", "B2", "B3"]}, geometry=quay, crs=4326))
    movements = on_other_fences(page["movements"], berths=berths)

    arrivals, stays = ge.replay(movements, ships)["arrivals"], ge.visits(ships, berths)
    assert (
        pairs(arrivals, track, "arrived", "received_time")
        == pairs(stays, "track_id", "fence", "entered")
        != []
    )
    assert {finding.severity for finding in ge.lint(movements, ships)} <= {"in the feed"}
