"""The inputs of every row, as files and in memory."""

import math
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import nbformat
import numpy as np
import shapely

import geoevent_nb as ge

from ..traffic import fences_on, harbor_week

COUNTIES = Path(__file__).parents[2] / "data" / "counties.geojson"
ROWS_A_POLL = 500
_CELL = "import pandas as pd\npd.read_csv('feed.csv').groupby('id')['speed'].describe()"


def the_week():
    """As text and numbers, the way that a CSV file would give it."""
    week = harbor_week()
    speeds = np.random.default_rng(0).uniform(0, 20, len(week)).round(1)
    times = week["time"].dt.strftime("%Y-%m-%d %H:%M:%S")
    table = week[["id"]].assign(time=times, lon=week.geometry.x, lat=week.geometry.y, speed=speeds)
    table.attrs = {}
    return table


@contextmanager
def prepared(table):
    with TemporaryDirectory() as folder:
        g = SimpleNamespace(table=table, feed=ge.as_feed(table), folder=Path(folder))
        _add_objects(g)
        _add_files(g)
        yield g


def _add_objects(g):
    g.zones = fences_on(g.feed, len(g.table) // 100)
    g.fences, g.events, g.stops = ge.Geofences(g.zones), list(ge.events(g.feed)), ge.stops(g.feed)
    g.records, g.middle = g.table.to_dict("records"), g.feed["time"].median().floor("s")
    g.service = ge.GeoTagger(g.fences, "inside") | ge.Filter("geotags IS NOT NULL")
    g.other = ge.Filter("speed > 1") | g.service
    g.run = ge.replay(g.service, g.feed)
    g.route = shapely.LineString(g.table[["lon", "lat"]].to_numpy()[: len(g.table) // 100])
    g.layer = ge.FeatureTable(g.table)
    g.snapshots = {
        1_700_000_000 + 60 * number: g.table[start : start + ROWS_A_POLL].drop_duplicates("id")
        for number, start in enumerate(range(0, len(g.table), ROWS_A_POLL))
    }


def _add_files(g):
    g.zones.to_file(g.folder / "zones.geojson")
    g.table.to_csv(g.folder / "feed.csv", index=False)
    g.table.to_json(g.folder / "feed.ndjson", orient="records", lines=True)
    (g.folder / "polls").mkdir()
    for second, poll in g.snapshots.items():
        poll.to_json(g.folder / "polls" / f"{second}.json", orient="records")
    harbor = ge.datasets.harbor()
    ships = ge.repeat(harbor, -(-len(g.table) // len(harbor))).head(len(g.table))
    ships.drop(columns=["geometry", "received_time"]).to_csv(g.folder / "harbor.csv", index=False)
    g.config = ge.read_config(ge.datasets.harbor_export(), geofences={"Counties": COUNTIES})
    source = ge.sources.Play(g.feed, speed=math.inf)
    with ge.Live(ge.NoOperation(), source, record=g.folder / "run.recording") as live:
        live.wait()
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(_CELL)]), g.folder / "a.ipynb")
