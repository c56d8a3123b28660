"""GeoTagger against the spatial joins that an analyst would write: `python -m benchmarks.tagging`.

Each figure is wall time from a GeoDataFrame in to a finished frame out, with the outputs checked equal.
"""

import argparse
import gc
import statistics
import time

import pandas as pd
import pyarrow as pa
import sedonadb

import geoevent_nb as ge

from . import tagging_peers as peers
from .traffic import fences_on, random_walks, ships

# The fences, their options, the operator, and the least speed against sjoin and against SedonaDB.
LAYOUTS = {
    "100": ({"count": 100}, "exit", 10, 1),
    "100 and a far one": ({"count": 100, "far_away": True}, "enter", 10, 1),
    "100, sparse": ({"count": 100, "hits": 0.05}, "exit", 3, 1),
    "10,000": ({"count": 10_000}, "enter", 6, 2),
}


def timed(work, *arguments):
    gc.collect()
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def tag(fences, operator, feed):
    return ge.GeoTagger(fences, operator).process_batch(feed)


def check(tagged, expected, who):
    got, wanted = (
        pa.table({"tags": tags})["tags"].cast(pa.string()) for tags in (tagged["geotags"], expected)
    )
    if not got.equals(wanted):
        raise AssertionError(f"{who} gave the wrong tags")


def cold_and_joined(feed, frame, operator):
    """The times to make the fences, to tag with no index yet, and to join with none; the fences; the right tags."""
    unindexed = frame.copy(deep=True)
    making, fences = timed(ge.Geofences, frame)
    cold, tagged = timed(tag, fences, operator, feed)
    joining, joined = timed(peers.sjoin, feed, unindexed)
    expected = peers.changes(feed, frame, joined.index.to_numpy(), joined["index_right"].to_numpy(), operator)
    check(tagged, expected, "A cold GeoTagger")
    return making, cold, joining, fences, expected, len(joined) / len(feed)


def ratio(peer, ours, least):
    return f"{peer / ours:.1f}× ({'' if peer / ours >= least else 'short of '}{least:g}×)"


def whole_feeds(feeds):
    database = sedonadb.connect()
    for name, feed in feeds.items():
        for layout, (options, operator, over_sjoin, over_sedona) in LAYOUTS.items():
            frame = fences_on(feed, **options)
            _, cold, joining, fences, expected, hits = cold_and_joined(feed, frame, operator)
            second, _ = timed(tag, fences, operator, feed)
            warm, tagged = min((timed(tag, fences, operator, feed) for _ in range(3)), key=lambda run: run[0])
            check(tagged, expected, "A warm GeoTagger")
            sedona, theirs = min(
                (timed(peers.sedona, database, feed, frame, operator) for _ in range(2)),
                key=lambda run: run[0],
            )
            check(theirs, expected, "SedonaDB")
            yield {
                "Feed": name,
                "Fences": layout,
                "Hits an event": f"{hits:.2f}",
                "Operator": operator,
                "Warm": f"{warm:.2f} s",
                "Against sjoin": ratio(joining, warm, over_sjoin),
                "Against SedonaDB": ratio(sedona, warm, over_sedona),
                "Index build": f"{index_build_time(fences, frame):.2f} s",
                "Cold": f"{cold:.2f} s",
                "Cold against sjoin": ratio(joining, cold, 1),
                "Second call": f"{second:.2f} s",
            }


def index_build_time(fences, frame):
    """The time to build, from nothing, the grid that these fences have by now."""
    (built,), (fresh,) = fences._indexes(), ge.Geofences(frame)._indexes()
    return timed(fresh.build_grid, built.cells_per_fence)[0] if built.grid else 0.0


def cold_calls(feed):
    for layout in ("100", "100, sparse", "10,000"):
        options, operator, _, _ = LAYOUTS[layout]
        frame = fences_on(feed, **options)
        for size in (1_000, 100_000):
            part = feed.iloc[:size]
            runs = [cold_and_joined(part, frame, operator)[:3] for _ in range(3)]
            making, cold, joining = map(min, zip(*runs, strict=True))
            yield {
                "Fences": layout,
                "Events": f"{len(part):,}",
                "Cold": f"{cold * 1000:.0f} ms",
                "Against sjoin": ratio(joining, cold, 1),
                "Checking and naming the fences, once": f"{making * 1000:.0f} ms",
            }


def single_events(feed):
    part, frame = feed.iloc[:50_000], fences_on(feed)
    events, rows = list(ge.events(part)), part.to_dict("records")

    def ours(given):
        chain = ge.GeoTagger(frame, "exit") | ge.Filter("geotags IS NOT NULL") | ge.EventVolumeController(10)
        return [sent for event in given for sent in chain.process(event)]

    loop, expected = timed(peers.dict_loop, rows, frame, pd.Timedelta(seconds=10))
    for kind, given in (("events", events), ("plain dicts", rows)):
        took, sent = timed(ours, given)
        if [(each["id"], each["geotags"]) for each in sent] != [
            (row["id"], row["geotags"]) for row in expected
        ]:
            raise AssertionError("The chain and the dict loop disagree")
        yield {
            "Work": f"`process` on {kind}: GeoTagger, Filter and throttle",
            "Ours": f"{len(part) / took:,.0f} a second",
            "Peer": f"dict and STRtree loop: {len(part) / loop:,.0f} a second",
            "Speed against it": ratio(loop, took, 0.33),
        }


def micro_batches(tracks):
    """Batches that each hold 1,000 tracks: always the same ones, or each time others out of a full cache."""
    feed = random_walks(tracks + 200_000, tracks)
    fences, later = ge.Geofences(fences_on(feed)), feed.iloc[tracks:]
    few = random_walks(201_000, 1_000)
    tag(fences, "exit", feed)  # Both get the same, finished index.
    medians = {}
    for name, first, rest in (
        ("few", few.iloc[:1_000], few.iloc[1_000:]),
        ("many", feed.iloc[:tracks], later),
    ):
        tagger = ge.GeoTagger(fences, "exit")
        tagger.process_batch(first)
        times, outputs = [], []
        for batch in [rest.iloc[start : start + 1_000] for start in range(0, len(rest), 1_000)]:
            start = time.perf_counter()
            outputs.append(tagger.process_batch(batch))
            times.append(time.perf_counter() - start)
        whole = tag(fences, "exit", pd.concat([first, rest])).iloc[len(first) :]
        check(pd.concat(outputs), whole["geotags"], "A run of micro-batches")
        medians[name] = statistics.median(times)
    yield {
        "Work": f"A batch of 1,000 rows, {tracks:,} tracks in the cache",
        "Ours": f"{medians['many'] * 1000:.1f} ms",
        "Peer": f"with 1,000 tracks: {medians['few'] * 1000:.1f} ms",
        "Speed against it": ratio(medians["few"], medians["many"], 0.67),
    }


def print_table(title, rows):
    print(f"\n### {title}\n")
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


def main(events=1_000_000):
    walks = random_walks(events)
    print_table(f"Enter and exit on {events:,} events", whole_feeds({"Walks": walks, "Ships": ships(events)}))
    print_table("A cold call on fewer events", cold_calls(walks))
    print_table("Single events and micro-batches", [*single_events(walks), *micro_batches(events)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    main(parser.parse_args().events)
