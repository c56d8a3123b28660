"""What a whole service costs: beside its nodes, at ten times the size, and to import."""

import subprocess
import sys
import tracemalloc
from functools import partial

import pandas as pd
import pyarrow as pa

import geoevent_nb as ge

from .report import at_most, best_of, milliseconds, print_table
from .traffic import fences_on, random_walks, ships

BATCH_SIZE = 100_000


def five_nodes(fences):
    return [
        ge.GeoTagger(fences, "enter", field="entered"),
        ge.FieldCalculator("speed * 1.852", "kmh"),
        ge.Filter("kmh > 20"),
        ge.EventVolumeController("1min"),
        ge.FieldReducer(remove=["speed"]),
    ]


def chained(fences):
    first, *rest = five_nodes(fences)
    for node in rest:
        first |= node
    return first


def replayed(service, feed, batch_size=None):
    return ge.replay(service, feed, batch_size=batch_size).output


def service_against_nodes(name, feed):
    fences, passed, nodes = ge.Geofences(fences_on(feed)), feed, 0
    for node in five_nodes(fences):
        seconds, passed = best_of(5, partial(replayed, node, passed))
        nodes += seconds
    whole, output = best_of(5, partial(replayed, chained(fences), feed))
    pd.testing.assert_frame_equal(output, passed)
    return row(
        f"Five nodes as a service, {name}", milliseconds(whole), "the sum of its nodes", whole / nodes, 1.3
    )


def working_memory(service, feed):
    """The most that Python, numpy and Arrow hold during a replay, beyond its input and its output."""
    usual = pa.default_memory_pool()
    POOLS.append(pool := pa.proxy_memory_pool(usual))
    pa.set_memory_pool(pool)
    tracemalloc.start()
    output = replayed(service, feed, BATCH_SIZE)
    peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    return peak - output.memory_usage().sum()


POOLS = []  # A pool must outlive the arrays made in it.


def ten_times(events):
    large = random_walks(10 * events)
    small = large.head(events)
    service = chained(ge.Geofences(fences_on(large)))
    (one, start), (ten, whole) = (best_of(3, partial(replayed, service, feed)) for feed in (small, large))
    pd.testing.assert_frame_equal(whole.head(len(start)), start)
    less, more = (working_memory(service, feed) for feed in (small, large))
    return [
        row(f"The same, {10 * events:,} events", milliseconds(ten), f"{events:,} events", ten / one, 12),
        row(
            f"Its working memory, `batch_size={BATCH_SIZE:_}`",
            f"{more / 2**20:.0f} MiB",
            f"{events:,} events",
            more / less,
            1.2,
        ),
    ]


def imports():
    def fresh(code):
        return best_of(7, partial(subprocess.run, [sys.executable, "-c", code], check=True))[0]

    peer = fresh("import geopandas")
    return [
        row(work, milliseconds(ours := fresh(code)), "`import geopandas`", ours / peer, 1.3)
        for work, code in [
            ("`import geoevent_nb`", "import geoevent_nb"),
            (
                "The same, and the names of a first replay",
                "from geoevent_nb import read_feed, GeoTagger, Filter, replay",
            ),
        ]
    ]


def row(work, cost, against, ratio, target):
    return {"Work": work, "Cost": cost, "Against": against, "Ratio": at_most(ratio, target)}


def main(events=1_000_000):
    rows = [
        service_against_nodes("ships", ships(events)),
        service_against_nodes("walks", random_walks(events)),
    ]
    print_table(f"Services, {events:,} events", [*rows, *ten_times(events), *imports()])


if __name__ == "__main__":
    main()
