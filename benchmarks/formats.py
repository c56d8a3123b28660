"""read_feed and write_feed in each common format, against the quickest library that a user would call instead."""

import gc
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import pyarrow.csv
import pyarrow.json

import geoevent_nb as ge

from .report import at_most, best_of, milliseconds, print_table
from .traffic import ships


def with_points(table):
    """With the cycle collector paused, as ours is. Without that, the points take three times as long."""
    frame = table.to_pandas()
    gc.disable()
    points = gpd.points_from_xy(frame["lon"], frame["lat"])
    gc.enable()
    return gpd.GeoDataFrame(frame, geometry=points, crs=4326)


def readers(folder):
    """Each is a label, our file, the peer's name, its work, and the most that ours should cost."""
    ndjson, geojson = folder / "flat.ndjson", folder / "ours.geojson"
    with_arrow = partial(gpd.read_file, use_arrow=True)
    arrow_csv, arrow_json = pyarrow.csv.read_csv, pyarrow.json.read_json
    return [
        (
            "CSV",
            "flat.csv",
            "`pyarrow.csv` and points",
            lambda: with_points(arrow_csv(folder / "flat.csv")),
            2,
        ),
        ("CSV that we wrote", "ours.csv", "The same", lambda: with_points(arrow_csv(folder / "ours.csv")), 2),
        ("NDJSON", ndjson, "`pyarrow.json` and points", lambda: with_points(arrow_json(ndjson)), 1.5),
        ("GeoJSON", geojson, "geopandas with Arrow", partial(with_arrow, geojson), 1.2),
        ("GeoPackage", "ours.gpkg", "geopandas with Arrow", partial(with_arrow, folder / "ours.gpkg"), 1.2),
        ("Parquet", "ours.parquet", "geopandas", partial(gpd.read_parquet, folder / "ours.parquet"), 1.2),
    ]


def writers(feed):
    with_arrow = partial(feed.to_file, use_arrow=True)
    return [
        ("CSV", "csv", "pandas", partial(feed.to_csv, index=False)),
        ("NDJSON", "ndjson", "pandas", lambda path: as_json_lines(feed.to_wkt(), path)),
        ("GeoJSON", "geojson", "geopandas with Arrow", with_arrow),
        ("GeoPackage", "gpkg", "geopandas with Arrow", with_arrow),
        ("Parquet", "parquet", "geopandas", feed.to_parquet),
    ]


def as_json_lines(frame, path):
    frame.to_json(path, orient="records", lines=True, date_format="iso")


def costs(label, peer, ours, theirs, target, prepare=(tuple, tuple)):
    (mine, cpu), (others, their_cpu) = (
        both_times(*each) for each in zip((ours, theirs), prepare, strict=True)
    )
    return {
        "Work": label,
        "Time": milliseconds(mine),
        "Against": peer,
        "Cost": at_most(mine / others, target),
        "In CPU": at_most(cpu / their_cpu, target),
    }


def both_times(work, prepare):
    def timed(*arguments):
        began = time.process_time()
        result = work(*arguments)
        cpu.append(time.process_time() - began)
        return result

    cpu = []
    return best_of(3, timed, prepare=prepare)[0], min(cpu)


def anew(path):
    path.unlink(missing_ok=True)
    return (path,)


def memory_of(path):
    """What `read_feed` adds to the peak of a new process."""
    code = (
        "import sys; from geoevent_nb import read_feed; from benchmarks.report import peak_memory;"
        "before = peak_memory(); read_feed(sys.argv[1]); print(peak_memory() - before)"
    )
    return int(subprocess.run([sys.executable, "-c", code, path], check=True, stdout=subprocess.PIPE).stdout)


def main(events=300_000):
    feed = ships(events)
    feed = feed.assign(lon=feed.geometry.x, lat=feed.geometry.y, speed=feed["speed"].round(1))
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        for label, suffix, peer, theirs in writers(feed):
            paths = [partial(anew, folder / f"{side}.{suffix}") for side in ("ours", "theirs")]
            rows.append(costs(f"Write {label}", peer, partial(ge.write_feed, feed), theirs, 1.2, paths))
        flat = feed[["id", "time", "speed", "lon", "lat"]]
        flat.to_csv(folder / "flat.csv", index=False)
        as_json_lines(flat, folder / "flat.ndjson")
        for label, file, peer, theirs, target in readers(folder):
            assert ge.read_feed(folder / file).geometry.geom_equals_exact(feed.geometry, 1e-9).all()
            rows.append(costs(f"Read {label}", peer, partial(ge.read_feed, folder / file), theirs, target))
        print_table(f"Reading and writing {events:,} ships' reports", rows)
        peak = memory_of(folder / "flat.ndjson")
        print(f"\nReading NDJSON takes {peak / events:,.0f} MB of memory for a million rows.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
