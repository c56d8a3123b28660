"""What a user would write instead. Each does the plain part of the job, and no more."""

import json
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoevent_nb as ge

from .inputs import COUNTIES


def located(table):
    points = gpd.points_from_xy(table["lon"], table["lat"])
    frame = gpd.GeoDataFrame(
        table.assign(time=pd.to_datetime(table["time"], utc=True)), geometry=points, crs=4326
    )
    return frame.sort_values("time", kind="stable")


def joined(g, feed=None):
    return (g.feed if feed is None else feed).sjoin(g.zones)


def joined_from_files(g):
    joined(g, located(pd.read_csv(g.folder / "feed.csv"))).to_parquet(g.folder / "theirs.parquet")


def stays(g):
    rows = joined(g).sort_values(["id", "name", "time"])
    return rows.groupby(["id", "name", (rows["time"].diff() > pd.Timedelta("5min")).cumsum()])["time"].agg(
        ["min", "max"]
    )


def standstills(g):
    flat = g.feed.to_crs(32618).sort_values(["id", "time"])
    spots = (flat.distance(flat.geometry.shift()) > 100).cumsum()
    return flat.groupby(["id", spots])["time"].agg(["min", "max"])


def driven(g):
    line = gpd.GeoSeries([g.route], crs=4326).to_crs(32618).iloc[0]
    return gpd.GeoSeries(
        shapely.line_interpolate_point(line, np.arange(0, line.length, 100)), crs=32618
    ).to_crs(4326)


def described(g):
    return (
        g.table.describe(include="all"),
        g.feed.groupby("id")["time"].diff().describe(),
        g.table.duplicated(),
    )


def polls(g):
    files = sorted((g.folder / "polls").iterdir())
    return located(pd.concat(pd.DataFrame(json.loads(file.read_bytes())) for file in files))


def repeated(g):
    return pd.concat(g.feed.assign(time=g.feed["time"] + pd.Timedelta(weeks=week)) for week in range(3))


def differences(g):
    a, b = joined(g), joined(g, g.feed[g.feed["speed"] > 1])
    return a.merge(b, on=["id", "time", "name"], how="outer", indicator=True)


def checked_in_a_loop(g):
    throttle = ge.EventVolumeController(60)
    return [throttle.process(event) for event in g.events]


def stacked_polls(g):
    return located(pd.concat(g.snapshots.values()))


def from_csv(g):
    return located(pd.read_csv(g.folder / "feed.csv"))


def harbor_from_csv(g):
    table = pd.read_csv(g.folder / "harbor.csv")
    return located(table.rename(columns={"BaseDateTime": "time", "LON": "lon", "LAT": "lat"}))


def export_and_fences(g):
    return ElementTree.parse(ge.datasets.harbor_export()), gpd.read_file(COUNTIES)


def joined_in_batches(g):
    return [joined(g, g.feed[start : start + 2000]) for start in range(0, len(g.feed), 2000)]


def moving_in_a_loop(g):
    return gpd.GeoDataFrame([row for row in g.feed.to_dict("records") if row["speed"] > 1])


def drawn(frame):
    from matplotlib import pyplot

    frame.plot().figure.canvas.draw()
    pyplot.close()
