"""The second feeds of the lessons' exercises. Keep this file in the same folder as the notebooks.

An answer can be right on a lesson's own feed by luck. Each of these holds what that feed happens to lack.
"""

import geopandas as gpd
import numpy as np
import pandas as pd

import geoevent_nb as ge

# Raise it when the lessons change, so that `geoevent-nb lessons` puts the new ones beside a learner's own.
EDITION = 3


def ferries() -> pd.DataFrame:
    """Invented ferries on the harbor's county lines, with all the fields of the real ships."""
    step = np.arange(300)
    times = pd.date_range("2020-07-01", periods=len(step), freq="30s", tz="UTC")
    kings, queens, sea = (-73.95, 40.57), (-73.88, 40.53), (-73.82, 40.48)
    trip = ge.drive([kings, queens, sea, queens, sea, queens, kings], speed="20 knots", every="2min")

    def weaving(phase: int) -> dict:
        """Over Richmond's edge in the Narrows, at every speed."""
        return {
            "received_time": times,
            "LON": -74.05227 + 0.0011 * np.sin(0.7 * step + phase) + 0.0008 * np.sin(0.23 * phase * step),
            "LAT": 40.62 + 0.0006 * np.sin(0.05 * step + phase),
            "SOG": np.resize([4, 9.5, 10, 10.1, 12, 16, 10.5, 0, 45, 30, 20], len(step)),
        }

    tracks = {
        "LIES STILL, LEAVES FAST": {
            "received_time": times[:4],
            "LON": [-74.06, -74.06, -74.047, -74.044],
            "LAT": 40.62,
            "SOG": [0.0, 0.0, 18.0, 18.0],
        },
        "OUT TO SEA AND BACK": {
            "received_time": times[0] + (trip["time"] - trip["time"].iloc[0]),
            "LON": trip.geometry.x,
            "LAT": trip.geometry.y,
            "SOG": 20.0,
        },
        "WEAVER": weaving(1),
        "SLOW CLOCK": weaving(2) | {"BaseDateTime": times.floor("10min")},
        "SELDOM HEARD": {"received_time": times[::56], "LON": -74.06, "LAT": 40.62, "SOG": 0.0},
    }
    reports = pd.concat(
        pd.DataFrame({"BaseDateTime": own["received_time"], **own}).assign(
            MMSI=number, VesselName=name, VesselType=60 + number
        )
        for number, (name, own) in enumerate(tracks.items(), 1)
    ).sort_values("received_time", kind="stable", ignore_index=True)
    ships = ge.datasets.harbor()
    locations = gpd.points_from_xy(reports["LON"], reports["LAT"], crs=ships.crs)
    return ships.iloc[[0] * len(reports)].reset_index(drop=True).assign(**reports, geometry=locations)


def ferries_with_repeats() -> pd.DataFrame:
    """After each hundred reports, twenty of the older ones come again."""
    sent = ferries().query("VesselName != 'SLOW CLOCK'")
    order = [np.r_[end - 100 : end, end - 40 : end - 20] for end in range(100, len(sent), 100)]
    repeated = sent.iloc[np.concatenate(order)].reset_index(drop=True)
    return repeated.assign(received_time=repeated["received_time"].cummax())


def patchy_laps() -> pd.DataFrame:
    """More laps of the campus. They begin inside a fence, lose other locations, and have a coarse clock."""
    laps = ge.repeat(ge.datasets.campus(), 3).iloc[2:].reset_index(drop=True)
    laps.loc[[2, 7, 10, 11, 16, 19], "geometry"] = None
    return _with_a_coarse_clock(laps, "1min")


def larger_fleet() -> dict[str, pd.DataFrame]:
    """Fifty trucks. The last one's engine sends two readings close together."""
    start, trucks = pd.Timestamp("2024-05-02 08:00:02Z"), [f"T{number}" for number in range(1, 51)]
    reports = pd.DataFrame(
        {
            "id": truck,
            "time": start + pd.Timedelta(seconds=s),
            "lon": -117.2 + s / 5000,
            "lat": 34 + lane / 500,
        }
        for s in range(15)
        for lane, truck in enumerate(trucks)
    )
    readings = pd.DataFrame(
        {"vin": truck, "time": start + pd.Timedelta(seconds=s + 0.5), "rpm": 1500 + 10 * s}
        for s in range(0, 15, 5)
        for truck in trucks
    )
    readings.loc[len(trucks) - 1, "time"] = start + pd.Timedelta(seconds=4.9)
    readings = readings.sort_values("time", kind="stable", ignore_index=True)
    feeds = {"GPS": ge.as_feed(reports), "Engine": ge.as_feed(readings, track_id="vin")}
    return {name: _with_a_coarse_clock(feed, "10s") for name, feed in feeds.items()}


def ships_started_late() -> pd.DataFrame:
    """The first of the ships' reports, with the service started just before the watch changes."""
    ships, later = ge.datasets.harbor()[:3000], pd.Timedelta("28min")
    ships = ships.assign(
        BaseDateTime=ships["BaseDateTime"] + later, received_time=ships["received_time"] + later
    )
    return _with_a_coarse_clock(ships, "2min")


def ships_sailing_backwards() -> pd.DataFrame:
    """The same ships in reverse, with more locations lost."""
    ships = ge.datasets.harbor()[::-1].reset_index(drop=True)
    times = ships["received_time"].min() + (ships["received_time"].max() - ships["received_time"])
    ships = ships.assign(BaseDateTime=times, received_time=times)
    ships.loc[::13, "geometry"] = None
    return _with_a_coarse_clock(ships, "2min")


def uneven_polls() -> ge.Polls:
    """Polls at uneven times, one of them empty."""
    ships = ge.datasets.harbor()[["MMSI", "VesselName", "SOG", "geometry"]].drop_duplicates("MMSI")[:6]
    speeds: dict[str, list[float]] = {  # Of the vessels that each poll lists.
        "08:00:00": [12, 15, 4, 45, 11, 18],
        "08:00:20": [12, 10, 14, 20, 10.1],
        "09:30:00": [12, 16, 14],
        "09:31:00": [],
        "09:45:00": [13, 5],
    }
    snapshots = {
        pd.Timestamp(f"2020-07-01 {time}Z"): ships[: len(knots)].assign(SOG=np.array(knots, float))
        for time, knots in speeds.items()
    }
    return ge.Polls(snapshots, "UnderWay")


def other_vans() -> pd.DataFrame:
    """Vans that slow down gently, brake twice running, or report no speed."""
    speeds: dict[str, list[float | None]] = {
        "A": [90, 75, 60, 45, 20, 20],
        "B": [50, 30, 60, None, 35, 35],
        "C": [None, 10, 70, 49.5, 0, 80],
        "D": [160, 130, 100, 70, 40, 10],
    }
    start = pd.Timestamp("2024-05-24 08:00Z")
    reports = pd.DataFrame(
        {
            "Vehicle": van,
            "Timestamp": start + pd.Timedelta(seconds=10 * step + lane),
            "Latitude": 50.1 + lane / 100,
            "Longitude": 8.66 + step / 1000,
            "Speed": speed,
        }
        for lane, van in enumerate(speeds)
        for step, speed in enumerate(speeds[van])
    )
    return _with_a_coarse_clock(ge.as_feed(reports, "vans", track_id="Vehicle"), "1min")


def _with_a_coarse_clock(feed: pd.DataFrame, tick: str) -> pd.DataFrame:
    """Some devices round their time, so that two true reports have the same."""
    field = ge.definition_of(feed).tags["TIME_START"]
    return feed.assign(**{field: feed[field].dt.floor(tick)})
