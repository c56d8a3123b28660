"""read_feed against pandas.read_csv plus points_from_xy, and how its cost grows with the rows.

Run with `python -m benchmarks.reading`.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import psutil

import geoevent_nb as ge

from .report import at_most, best_of, milliseconds, print_table

PLAIN = {"date_format": "%Y-%m-%dT%H:%M:%SZ"}
EUROPEAN = {"date_format": "%d.%m.%Y %H:%M:%S", "sep": ";", "decimal": ","}


def trucks(rows):
    """A thousand invented trucks that send ten fixes a second between them."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "truck": np.array([f"T{n}" for n in range(1000)])[random.integers(1000, size=rows)],
            "time": pd.Timestamp("2024-05-13") + pd.to_timedelta(np.arange(rows) // 10, unit="s"),
            "lon": random.uniform(10, 11, rows).round(6),
            "lat": random.uniform(50, 51, rows).round(6),
            "speed": random.uniform(0, 90, rows).round(1),
            "heading": random.integers(360, size=rows),
        }
    )


def ships(rows):
    """The harbour's hour of AIS, with its 17 columns, played over and over."""
    hour = ge.datasets.harbor()
    looped = ge.repeat(hour, rows // len(hour) + 1).head(rows).drop(columns=["geometry", "received_time"])
    return looped.rename(columns={"BaseDateTime": "time", "LON": "lon", "LAT": "lat"})


CASES = {
    "6 columns, ISO times": (trucks, PLAIN),
    "The same, out of order": (lambda rows: trucks(rows).sort_values("truck", kind="stable"), PLAIN),
    "Semicolons, decimal commas, day first": (trucks, EUROPEAN),
    "AIS, 17 columns": (ships, PLAIN),
}


def with_pandas(path, style):
    """It leaves the times as text, the rows unsorted and nothing checked."""
    frame = pd.read_csv(path, sep=style.get("sep", ","), decimal=style.get("decimal", "."))
    return gpd.GeoDataFrame(frame, geometry=gpd.points_from_xy(frame["lon"], frame["lat"]), crs=4326)


def check_equal(feed, frame, style):
    frame["time"] = pd.to_datetime(frame["time"], format=style["date_format"], utc=True).dt.as_unit("ns")
    frame = frame.sort_values("time", kind="stable", ignore_index=True)
    assert np.allclose(feed.get_coordinates(), frame.get_coordinates(), rtol=1e-14)
    for name in frame.columns.drop("geometry"):
        pd.testing.assert_series_equal(feed[name].astype(frame[name].dtype), frame[name])


def against_pandas(path, rows, clock):
    for case, (make, style) in CASES.items():
        make(rows).to_csv(path, index=False, **style)
        theirs, frame = best_of(3, partial(with_pandas, path, style), clock=clock)
        ours, feed = best_of(3, partial(ge.read_feed, path), clock=clock)
        check_equal(feed, frame, style)
        del feed, frame
        yield {
            "File": case,
            "`read_feed`": milliseconds(ours),
            "pandas": milliseconds(theirs),
            "Time against pandas": at_most(ours / theirs, 2),
        }


def cost(path, small, clock):
    """In a process of its own: the seconds that a read takes, and the most memory that it adds."""
    ge.read_feed(small)  # Loads the libraries.
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(lambda: len(ge.read_feed(path)))
        while not wait([reading], timeout=0.002).done:
            peak = max(peak, process.memory_info().rss)
    return best_of(3, partial(ge.read_feed, path), clock=clock)[0], peak - before


def growth(folder, rows, clock):
    writers = {
        "CSV": (".csv", rows, partial(pd.DataFrame.to_csv, index=False, **PLAIN)),
        "NDJSON": (
            ".ndjson",
            rows // 2,
            partial(pd.DataFrame.to_json, orient="records", lines=True, date_format="iso"),
        ),
        "Parquet": (".parquet", rows, lambda frame, path: ge.write_feed(ge.as_feed(frame), path)),
    }
    spawn = multiprocessing.get_context("spawn")
    for format, (suffix, most, write) in writers.items():
        small, *paths = (folder / f"{count}{suffix}" for count in (100, most // 10, most))
        for path in (small, *paths):
            write(trucks(int(path.stem)), path)
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
            few, many = (fresh.submit(cost, path, small, clock).result() for path in paths)
        yield {
            "Format": format,
            "Rows": f"{most // 10:,} to {most:,}",
            "Time": f"{milliseconds(few[0])} to {milliseconds(many[0])}",
            "Time grows": at_most(many[0] / few[0], 13),
            "Peak memory": f"{few[1] / 2**20:,.0f} MB to {many[1] / 2**20:,.0f} MB",
            "Memory grows": at_most(many[1] / few[1], 13),
        }


def main(rows=1_000_000, clock=time.perf_counter):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print_table(
            f"Reading a CSV file of {rows:,} rows", list(against_pandas(folder / "a.csv", rows, clock))
        )
        print_table("Reading ten times the rows", list(growth(folder, rows, clock)))


if __name__ == "__main__":
    main()
