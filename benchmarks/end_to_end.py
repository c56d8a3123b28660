"""A whole job from a cold start: a CSV file, five nodes, a written output. Each run is a new Python process.

The job: tag each position with its zone, keep those in one, look up the zone's limit, and record any speeding.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .report import at_least, print_table

COLUMNS = ["ship", "status", "time", "duration", "geometry"]
EXPIRY = "5min"


def the_service(folder):
    import geoevent_nb as ge

    return (
        ge.GeoTagger(ge.read_geofences(folder / "zones.gpkg"), "inside", field="zone")
        | ge.Filter("zone IS NOT NULL")
        | ge.FieldEnricher(folder / "limits.csv", "name", "zone", "speed_limit")
        | ge.IncidentDetector("speed > speed_limit", expiry=EXPIRY)
        | ge.FieldMapper(
            dict(zip(COLUMNS, ["trackId", "status", "timestamp", "duration", "geometry"], strict=True))
        )
    )


def with_replay_files(folder):
    import geoevent_nb as ge

    ge.replay_files(the_service(folder), folder / "ships.csv", out=folder)


def with_replay(folder):
    import geoevent_nb as ge

    run = ge.replay(the_service(folder), ge.read_feed(folder / "ships.csv"))
    ge.write_feed(run.output, folder / "replayed.parquet")


def with_geopandas(folder):
    import geopandas as gpd
    import numpy as np
    import pandas as pd

    fixes = pd.read_csv(folder / "ships.csv")
    fixes["time"] = pd.to_datetime(fixes["time"], format="ISO8601")
    fixes = gpd.GeoDataFrame(fixes, geometry=gpd.points_from_xy(fixes.pop("lon"), fixes.pop("lat")), crs=4326)
    end, expiry = fixes["time"].max(), pd.Timedelta(EXPIRY)
    zones = gpd.read_file(folder / "zones.gpkg")
    fixes = fixes.sjoin(zones, predicate="intersects").sort_index()
    fixes = fixes.merge(pd.read_csv(folder / "limits.csv"), on="name", how="left")

    fixes["over"] = fixes["speed"] > fixes["speed_limit"]
    by_ship = fixes.groupby("id", sort=False)
    was_open = by_ship["over"].shift(fill_value=False) & (by_ship["time"].diff() < expiry)
    lapses = fixes["over"] & (by_ship["time"].shift(-1).fillna(end) - fixes["time"] >= expiry)
    starts = fixes["over"] & ~was_open
    fixes["started"] = fixes["time"].where(starts).groupby(fixes["id"]).ffill()
    fixes["status"] = np.select([starts, fixes["over"]], ["Started", "Ongoing"], "Ended")
    last_over = fixes.index.to_series().where(fixes["over"]).groupby(fixes["id"]).ffill()
    records = fixes[fixes["over"] | was_open]
    records = records.assign(geometry=fixes.geometry.array.take(last_over[records.index].to_numpy(int)))
    expired = fixes[lapses].assign(status="Ended", time=lambda rows: rows["time"] + expiry).sort_values("id")
    records = pd.concat([expired, records]).sort_values("time", kind="stable")
    records["duration"] = (records["time"] - records["started"]) // pd.Timedelta("1ms")
    records.assign(ship=records["id"].astype(str))[COLUMNS].to_parquet(folder / "theirs.parquet", index=False)


def write_inputs(folder, events):
    import numpy as np
    import pandas as pd
    import pyarrow.csv
    import shapely

    from .traffic import fences_on, ships

    feed = ships(events)
    zones = fences_on(feed)
    earlier = shapely.Polygon()
    for row, shape in enumerate(zones.geometry):  # Zones don't overlap, so that a position has one limit.
        zones.loc[row, "geometry"], earlier = shape.difference(earlier.buffer(1e-6)), earlier.union(shape)
    zones = zones[~zones.is_empty]
    zones.to_file(folder / "zones.gpkg")
    limits = pd.DataFrame({"name": zones["name"], "speed_limit": np.resize([80, 90, 95], len(zones))})
    limits.to_csv(folder / "limits.csv", index=False)
    table = feed[["id", "time", "speed"]].assign(lon=feed.geometry.x, lat=feed.geometry.y).round({"speed": 1})
    text = table.assign(time=np.char.add(table["time"].to_numpy("M8[s]").astype("U19"), "Z"))
    with (folder / "ships.csv").open("wb") as file:
        file.write(f"{','.join(text)}\n".encode())
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pyarrow.table(text.reset_index(drop=True)), file, options)


def timed(job, folder, tries):
    """The least seconds that a new process takes, and its CPU seconds and peak bytes."""
    code = (
        f"import sys, pathlib, time, benchmarks.end_to_end as jobs; jobs.{job.__name__}(pathlib.Path(sys.argv[1]));"
        "from benchmarks.report import peak_memory; print(time.process_time(), peak_memory())"
    )
    runs = []
    for _ in range(tries):
        began = time.perf_counter()
        said = subprocess.run([sys.executable, "-c", code, folder], check=True, stdout=subprocess.PIPE).stdout
        runs.append((time.perf_counter() - began, *map(float, said.split())))
    return min(runs)


def compared(events):
    import geopandas as gpd
    from geopandas.testing import assert_geodataframe_equal

    jobs = {
        "geopandas and pandas": with_geopandas,
        "`replay_files`": with_replay_files,
        "`replay`": with_replay,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, events)
        runs = {label: timed(job, folder, 3 if events <= 1_000_000 else 1) for label, job in jobs.items()}
        expected = gpd.read_parquet(folder / "theirs.parquet")[COLUMNS]
        for written in ("output", "replayed.parquet"):
            assert_geodataframe_equal(
                gpd.read_parquet(folder / written)[COLUMNS], expected, check_dtype=False
            )
    peer = runs["geopandas and pandas"][0]
    for label, (seconds, cpu, peak) in runs.items():
        target = 0 if jobs[label] is not with_replay_files else 4 if events >= 10_000_000 else 2.5
        yield {
            "Reports": f"{events:,}",
            "With": label,
            "Time": f"{seconds:.1f} s",
            "Speed": at_least(peer / seconds, target),
            "CPU": f"{cpu:.1f} s",
            "Peak memory": f"{peak / 1e6:,.0f} MB",
        }


def main(*sizes):
    rows = [row for events in sizes or (1_000_000, 10_000_000) for row in compared(events)]
    print_table("From a CSV file of ships' reports to a written output", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
