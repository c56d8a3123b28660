"""replay_on_cluster with capped workers, against replay_files, and where its time goes."""

import logging
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pyarrow.dataset as ds
from distributed import Client, LocalCluster, get_task_stream

import geoevent_nb as ge

from .report import at_least, print_table
from .traffic import fences_on, random_walks

EVENTS_A_FILE = 500_000
WORKERS = 2
CAP = 768 * 2**20
STAGES = {
    "read_piece": "Reading, and writing the events to disk by key",
    "run_bucket": "Reading each key's events back in order, and the service",
    "write_part": "Merging the outputs into order, and writing them",
}


def write_files(folder, events):
    """The same walks again and again, each time later. Gives the fences, and the memory that it would all take."""
    before = psutil.Process().memory_info().rss
    walks = random_walks(EVENTS_A_FILE)
    size = (psutil.Process().memory_info().rss - before) * events / EVENTS_A_FILE
    span = walks["time"].max() - walks["time"].min() + pd.Timedelta("1s")
    for number in range(events // EVENTS_A_FILE):
        later = walks["time"] + number * span
        ge.write_feed(walks.assign(time=later, received_time=later), folder / f"walks_{number:04}.parquet")
    ge.write_feed(walks.head(1000), folder.with_name("first.parquet"))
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


def where_it_goes(tasks, began, seconds):
    """Shares of the wall time that add up to all of it. A stage's is its tasks' time, divided among the workers."""
    spans = [
        (task["key"].partition("-")[0], span["start"], span["stop"])
        for task in tasks
        for span in task["startstops"]
        if span["action"] == "compute" and task["key"].partition("-")[0] in STAGES
    ]
    shares = Counter(
        {"The caller plans the reading, and sends the service": min(s[1] for s in spans) - began}
    )
    for stage, start, stop in sorted(spans, key=lambda span: span[1]):
        shares[STAGES[stage]] += (stop - start) / WORKERS
    shares["Workers wait: for Dask, for the caller, or for a stage's last task"] = seconds - shares.total()
    return [
        {"Part": part, "Time": f"{time:.2f} s", "Share": f"{time / seconds:.0%}"}
        for part, time in shares.items()
    ]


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
            first = Path(temporary, "first.parquet")  # Loading modules is not timed, on either side.
            ge.replay_files(service, first, out=alone)
            ge.replay_on_cluster(service, first, out=out, client=client)
            workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
            with get_task_stream(client) as tasks, watched([this, *workers]) as spread:
                began = time.time()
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
    print_table("Where the cluster's time goes", where_it_goes(tasks.data, began, spread["seconds"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
