"""read_feed against pandas.read_csv plus points_from_xy, and how its cost grows with the rows.

Run with `python -m benchmarks.reading`.
"""

import json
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
from google.protobuf.json_format import ParseDict
from google.transit.gtfs_realtime_pb2 import FeedMessage
from pyais.encode import encode_dict
from pynmea2 import RMC

import geoevent_nb as ge
from geoevent_nb.model.collector import collector_paused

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
        with collector_paused():  # As read_feed does while it makes points.
            paused = best_of(3, partial(with_pandas, path, style), clock=clock)[0]
        ours, feed = best_of(3, partial(ge.read_feed, path), clock=clock)
        check_equal(feed, frame, style)
        del feed, frame
        yield {
            "File": case,
            "`read_feed`": milliseconds(ours),
            "pandas": milliseconds(theirs),
            "Time against pandas": at_most(ours / theirs, 1.5),
            "With pandas' garbage collection off": at_most(ours / paused, 1.5),
        }


def cost_of_checking(path, rows, clock):
    """Against the same read with every column named, which leaves nothing to hold against the data."""
    for case, make, track in (("6 columns", trucks, "truck"), ("AIS, 17 columns", ships, "MMSI")):
        make(rows).to_csv(path, index=False, **PLAIN)
        named = best_of(
            5, partial(ge.read_feed, path, track_id=track, time="time", x="lon", y="lat"), clock=clock
        )[0]
        inferred = best_of(5, partial(ge.read_feed, path), clock=clock)[0]
        yield {
            "File": case,
            "Inferred": milliseconds(inferred),
            "Named": milliseconds(named),
            "Time against named": at_most(inferred / named, 1.1),
        }


def as_xml(frame, path):
    frame.to_xml(path, index=False, root_name="fleet", row_name="report", parser="etree", pretty_print=False)


def as_kml(frame, path):
    tracks = (
        f"<Placemark><name>{name}</name><Track>"
        + "".join(f"<when>{time.isoformat()}Z</when>" for time in fixes["time"])
        + "".join(f"<coord>{lon} {lat} 0</coord>" for lon, lat in fixes[["lon", "lat"]].values)
        + "</Track></Placemark>"
        for name, fixes in frame.groupby("truck")
    )
    path.write_text(f"<kml><Document>{''.join(tracks)}</Document></kml>")


def as_gtfs(frame, path):
    entities = [
        {
            "id": str(fix.Index),
            "vehicle": {
                "vehicle": {"id": fix.truck},
                "timestamp": int(fix.time.timestamp()),
                "position": {"longitude": fix.lon, "latitude": fix.lat, "speed": fix.speed},
            },
        }
        for fix in frame.itertuples()
    ]
    message = ParseDict({"header": {"gtfs_realtime_version": "2.0"}, "entity": entities}, FeedMessage())
    path.write_bytes(message.SerializeToString())


def as_lines(line, frame, path):
    path.write_text("".join(f"{line(fix)}\n" for fix in frame.itertuples()))


def rmc_line(fix):
    place = (f"50{fix.lat % 1 * 59:07.4f}", "N", f"010{fix.lon % 1 * 59:07.4f}", "E")
    values = (
        f"{fix.time:%H%M%S}",
        "A",
        *place,
        str(fix.speed),
        str(fix.heading),
        f"{fix.time:%d%m%y}",
        "",
        "",
    )
    return f"{fix.truck},{RMC('GP', 'RMC', values)}"


def ais_line(fix):
    report = {"type": 1, "mmsi": 211_000_000 + int(fix.truck[1:]), "lon": fix.lon, "lat": fix.lat}
    return f"{fix.time.isoformat()}Z {encode_dict(report)[0]}"


def json_line(fix):
    return f"{fix.time.isoformat()}Z\t*\t{json.dumps({'id': fix.truck, 'lon': fix.lon, 'lat': fix.lat})}"


def as_lists(frame, path):
    path.write_text(f'{{"result": {frame.to_json(orient="split", index=False, date_format="iso")}}}')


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
        "JSON lists of lists": (".json", rows // 5, as_lists),
        "JSON after a prefix": (".rec", rows // 5, partial(as_lines, json_line)),
        "XML": (".xml", rows // 5, as_xml),
        "KML tracks": (".kml", rows // 5, as_kml),
        "GTFS-Realtime": (".pb", rows // 5, as_gtfs),
        "NMEA": (".nmea", rows // 5, partial(as_lines, rmc_line)),
        "AIS": (".ais", rows // 5, partial(as_lines, ais_line)),
    }
    spawn = multiprocessing.get_context("spawn")
    for format, (suffix, most, write) in writers.items():
        small, *paths = (folder / f"{count}{suffix}" for count in (100, most // 10, most))
        for path in (small, *paths):
            write(trucks(int(path.stem)), path)
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
            few, many = (fresh.submit(cost, path, small, clock).result() for path in paths)
        assert len(ge.read_feed(paths[0])) == most // 10
        yield {
            "Format": format,
            "Rows": f"{most // 10:,} to {most:,}",
            "Time": f"{milliseconds(few[0])} to {milliseconds(many[0])}",
            "Time grows": at_most(many[0] / few[0], 13),
            "Peak memory": f"{few[1] / 2**20:,.0f} MB to {many[1] / 2**20:,.0f} MB",
            "Memory grows": at_most(many[1] / max(few[1], 1), 13),
        }


def main(rows=1_000_000, clock=time.perf_counter):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print_table(
            f"Reading a CSV file of {rows:,} rows", list(against_pandas(folder / "a.csv", rows, clock))
        )
        print_table("Checking the reading", list(cost_of_checking(folder / "a.csv", rows, clock)))
        print_table("Reading ten times the rows", list(growth(folder, rows, clock)))


if __name__ == "__main__":
    main()
