"""replay_on_cluster with capped workers, against replay_files."""

import logging
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pyarrow.dataset as ds
from distributed import Client, LocalCluster

import geoevent_nb as ge

from .report import at_least, print_table
from .traffic import fences_on, random_walks

EVENTS_A_FILE = 500_000
WORKERS = 2
CAP = 768 * 2**20


def write_files(folder, events):
    """The same walks again and again, each time later. Gives the fences, and the memory that it would all take."""
    before = psutil.Process().memory_info().rss
    walks = random_walks(EVENTS_A_FILE)
    size = (psutil.Process().memory_info().rss - before) * events / EVENTS_A_FILE
    span = walks["time"].max() - walks["time"].min() + pd.Timedelta("1s")
    for number in range(events // EVENTS_A_FILE):
        later = walks["time"] + number * span
        ge.write_feed(walks.assign(time=later, received_time=later), folder / f"walks_{number:04}.parquet")
    return fences_on(walks), size


@contextmanager
def watched(processes):
    """Gives a dict that ends with the seconds taken and each process's peak resident memory."""
    seen, done, began = dict.fromkeys(processes, 0), threading.Event(), time.perf_counter()

    cpu = -cpu_of(processes)

    def watch():
        while not done.wait(0.05):
            seen.update({process: max(seen[process], process.memory_info().rss) for process in processes})

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()
    seen["seconds"], seen["cpu"] = time.perf_counter() - began, cpu + cpu_of(processes)


def cpu_of(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main(events=10_000_000):
    with tempfile.TemporaryDirectory() as temporary:
        files, alone, out = (Path(temporary, name) for name in ("files", "alone", "cluster"))
        files.mkdir()
        fences, size = write_files(files, events)
        service = (
            ge.GeoTagger(fences, "exit", field="left")
            | ge.Filter("left IS NOT NULL")
            | ge.EventVolumeController(10)
        )
        this = psutil.Process()
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
        with (
            LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=CAP, **settings) as cluster,
            Client(cluster) as client,
        ):
            client.run(
                lambda: __import__("geoevent_nb.runners.files.tasks") and None
            )  # Loading is not timed.
            workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
            with watched([this, *workers]) as spread:
                result = ge.replay_on_cluster(service, files, out=out, client=client, name="Walks")
            assert all(worker.is_running() for worker in workers), "A worker was ended for its memory."
        with watched([this]) as single:
            here = ge.replay_files(service, files, out=alone, name="Walks")
        assert ds.dataset(result["output"]).to_table().equals(ds.dataset(here["output"]).to_table())

    def row(name, seen, worker):
        return {
            "Runner": name,
            "Events a second": f"{events / seen['seconds']:,.0f}",
            "Speed": at_least(single["seconds"] / seen["seconds"], 0.8),
            "CPU": f"{seen['cpu']:.1f} s",
            "Peak, caller": f"{seen[this] / 2**20:.0f} MiB",
            "Peak, a worker": f"{worker / 2**20:.0f} MiB" if worker else "",
        }

    print_table(
        f"Cluster, {events:,} events, about {size / 2**30:.0f} GiB as one GeoDataFrame",
        [
            row("`replay_files`", single, None),
            row(
                f"{WORKERS} workers capped at {CAP // 2**20} MiB",
                spread,
                max(spread[each] for each in workers),
            ),
        ],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
