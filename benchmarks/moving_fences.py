"""Geofences.synced against a loop with shapely, and its memory as the history grows."""

import statistics
import subprocess
import sys
import time
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import psutil
import shapely

import geoevent_nb as ge

from .report import at_least, at_most, best_of, milliseconds, print_table

METRES, FENCES, TRACKS = 300, 1000, 2000
WIDTH = 30_000  # Of the square that all of them walk in. A fence covers about a quarter of the events.
START = pd.Timestamp("2024-05-01", tz="UTC")


def walks(name, events, tracks, seconds, hour=0):
    """Tracks that report in a random order. They are in metres, so that the peer can buffer with shapely alone."""
    random = np.random.default_rng([tracks, hour])
    ids = random.integers(tracks, size=events)
    steps = pd.DataFrame(random.normal(0, 40, (events, 2))).groupby(ids).cumsum().to_numpy()
    places = random.uniform(0, WIDTH, (tracks, 2))[ids] + steps + (500_000, 4_500_000)
    times = START + pd.to_timedelta(np.sort(random.integers(seconds, size=events)) + hour * seconds, "s")
    frame = gpd.GeoDataFrame({"id": ids, "time": times}, geometry=shapely.points(places), crs=32618)
    return ge.as_feed(frame, name, track_id="id", time="time")


def service(buffers=True):
    source = ge.Input("Tugs") | ge.BufferCreator(METRES, crs=32618) if buffers else ge.Input("Tugs")
    return ge.Input("Ferries") | ge.Filter(ge.spatial("inside", ge.Geofences.synced(source)))


def by_loop(ferries, tugs, buffers=True):
    """One pass in order. It buffers all at once, scans the fences' boxes with numpy, and tests only those that hit."""
    shapes = tugs.geometry.to_numpy()
    shapes = shapely.buffer(shapes, METRES, quad_segs=24) if buffers else shapes
    updates = zip(tugs["id"].tolist(), shapes, shapely.bounds(shapes).tolist(), strict=True)
    due = np.searchsorted(tugs["received_time"].array.asi8, ferries["received_time"].array.asi8).tolist()
    fences, done, rows = [None] * FENCES, 0, []
    west, south, east, north = np.full((4, FENCES), np.nan)
    for row, (x, y, wanted) in enumerate(zip(ferries.geometry.x, ferries.geometry.y, due, strict=True)):
        while done < wanted:
            tug, fences[tug], (west[tug], south[tug], east[tug], north[tug]) = next(updates)
            done += 1
        for tug in ((west <= x) & (x <= east) & (south <= y) & (y <= north)).nonzero()[0]:
            if shapely.intersects_xy(fences[tug], x, y):
                rows.append(row)
                break
    return ferries.take(rows).reset_index(drop=True)


def replayed(ferries, tugs, buffers):
    return ge.replay(service(buffers), ferries, tugs).output


def speed(events):
    ferries, tugs = walks("Ferries", events, TRACKS, 36_000), walks("Tugs", events // 10, FENCES, 36_000)
    circles = ge.replay(ge.BufferCreator(METRES, crs=32618), tugs).output
    rows = []
    for label, given, buffers in [("Points, buffered by both", tugs, True), ("Polygons", circles, False)]:
        peer, expected = best_of(1, partial(by_loop, ferries, given, buffers), clock=time.process_time)
        ours, output = best_of(2, partial(replayed, ferries, given, buffers), clock=time.process_time)
        pd.testing.assert_frame_equal(output, expected, check_dtype=False)
        times = {"CPU time": milliseconds(ours), "The loop": milliseconds(peer)}
        rows.append({"Updates": label, **times, "Speed": at_least(peer / ours, 5)})
    print_table(f"{events:,} events against {events // 10:,} updates of {FENCES:,} fences", rows)


def memory(batches=40):
    """Run it in a new process, where no earlier peak has left memory free."""
    running, process, sizes = service(), psutil.Process(), []
    for hour in range(batches):
        running.process_batch(
            walks("Ferries", 50_000, TRACKS, 3600, hour), walks("Tugs", 5000, FENCES, 3600, hour)
        )
        sizes.append(process.memory_info().rss / 2**20)
    # The allocator holds on to more after some batches than after others, by a tenth.
    early, late = statistics.median(sizes[5:15]), statistics.median(sizes[-10:])
    row = {"Near 50,000 updates": f"{early:.0f} MiB", f"Near {5000 * (batches - 5):,}": f"{late:.0f} MiB"}
    print_table("Memory, in batches of 55,000 events", [row | {"Growth": at_most(late / early, 1.1)}])


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        memory()
    else:
        speed(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        subprocess.check_call([sys.executable, "-m", __spec__.name, "memory"])
