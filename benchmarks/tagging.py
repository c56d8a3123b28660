"""GeoTagger against the spatial joins that an analyst would write: `python -m benchmarks.tagging`.

Each figure is wall time from a GeoDataFrame in to a finished frame out, with the outputs checked equal.
"""

import argparse
from functools import partial
from itertools import product

import pandas as pd
import pyarrow as pa
import sedonadb

import geoevent_nb as ge

from . import tagging_peers as peers
from .report import at_least, at_most, best_of, milliseconds, print_table
from .traffic import fences_on, random_walks, ships

# The fences' options, the operator, and the least speed: warm against sjoin and SedonaDB, then of a first call.
LAYOUTS = {
    "100": ({"count": 100}, "exit", 10, 1, 8),
    "100 and a far one": ({"count": 100, "far_away": True}, "enter", 10, 1, 8),
    "100, sparse": ({"count": 100, "hits": 0.05}, "exit", 4, 1, 1.5),
    "10,000": ({"count": 10_000}, "enter", 6, 2, 8),
    "10,000 and a far one": ({"count": 10_000, "far_away": True}, "exit", 6, 2, 8),
    "10,000, sparse": ({"count": 10_000, "hits": 0.05}, "enter", 4, 2, 1.5),
}
FEW_EVENTS = 1_000
BATCH, BATCHES = 1_000, 200


def tag(feed, operator, fences):
    return ge.GeoTagger(fences, operator).process_batch(feed)


def check(tagged, expected, who):
    got, wanted = (
        pa.table({"tags": tags})["tags"].cast(pa.string()) for tags in (tagged["geotags"], expected)
    )
    if not got.equals(wanted):
        raise AssertionError(f"{who} gave the wrong tags")


def joined(feed, frame, operator, repeats):
    """The time that sjoin alone takes, the tags that follow from its pairs, and the fences that an event is in."""
    # A copy of the frame has no spatial index yet.
    took, pairs = best_of(repeats, peers.sjoin, prepare=lambda: (feed, frame.copy()))
    tags = peers.changes(feed, frame, pairs.index.to_numpy(), pairs["index_right"].to_numpy(), operator)
    return took, tags, len(pairs) / len(feed)


def first_call(feed, frame, operator, expected, repeats):
    """The time of a first call from the bare frame, checks and index included, and on Geofences made beforehand."""
    bare, tagged = best_of(repeats, partial(tag, feed, operator, frame))
    check(tagged, expected, "A GeoTagger on a bare frame")
    made, tagged = best_of(repeats, partial(tag, feed, operator), prepare=lambda: [ge.Geofences(frame)])
    check(tagged, expected, "A GeoTagger on new Geofences")
    return bare, made


def few_events(name, feed):
    part = feed.iloc[:FEW_EVENTS]
    for count, hits in product((100, 5_000, 10_000), (1.0, 0.05)):
        frame = fences_on(feed, count, hits=hits)
        joining, expected, _ = joined(part, frame, "enter", 7)
        bare, made = first_call(part, frame, "enter", expected, 7)
        yield {
            "Feed": name,
            "Fences": f"{count:,}" + ("" if hits == 1 else ", sparse"),
            "From a bare frame": milliseconds(bare),
            "Cost against sjoin": at_most(bare / joining, 2),
            "On new Geofences": milliseconds(made),
            "That cost": at_most(made / joining, 2),
        }


def index_build_time(fences, frame):
    """The time to build, from nothing, the grid that these fences have by now."""
    (built,), (fresh,) = fences.indexes(), ge.Geofences(frame).indexes()
    return best_of(1, partial(fresh.build_grid, built.cells_per_fence))[0] if built.grid else 0.0


def whole_feed(database, name, feed, layout):
    """One layout's row in the table of warm calls, and its row in the table of first calls."""
    options, operator, over_sjoin, over_sedona, at_first = LAYOUTS[layout]
    frame = fences_on(feed, **options)
    joining, expected, hits = joined(feed, frame, operator, 4 if "hits" in options else 2)
    fences = ge.Geofences(frame)
    warm, tagged = best_of(6, partial(tag, feed, operator, fences))
    check(tagged, expected, "A warm GeoTagger")
    sedona, theirs = best_of(2, partial(peers.sedona, database, feed, frame, operator))
    check(theirs, expected, "SedonaDB")
    which = {"Feed": name, "Fences": layout}
    row = which | {
        "Hits an event": f"{hits:.2f}",
        "Operator": operator,
        "Warm": milliseconds(warm),
        "Against sjoin": at_least(joining / warm, over_sjoin),
        "Against SedonaDB": at_least(sedona / warm, over_sedona),
        "Index build": milliseconds(index_build_time(fences, frame)),
    }
    bare, made = first_call(feed, frame, operator, expected, 3)
    return row, which | {
        "From a bare frame": milliseconds(bare),
        "Against sjoin": at_least(joining / bare, at_first),
        "On new Geofences": milliseconds(made),
        "That against sjoin": at_least(joining / made, at_first),
    }


def single_events(name, feed):
    part, frame = feed.iloc[:50_000], fences_on(feed)
    rows = part.to_dict("records")

    def ours(given):
        chain = ge.GeoTagger(frame, "exit") | ge.Filter("geotags IS NOT NULL") | ge.EventVolumeController(10)
        return [sent for event in given for sent in chain.process(event)]

    loop, expected = best_of(3, partial(peers.dict_loop, rows, frame, pd.Timedelta(seconds=10)))
    for kind, given in (("Events", list(ge.events(part))), ("Plain dicts", rows)):
        took, sent = best_of(3, partial(ours, given))
        if (
            list(map(dict, sent)) != [{field: row[field] for field in sent[0]} for row in expected]
            or not sent
        ):
            raise AssertionError("The chain and the dict loop disagree")
        yield {
            "Feed": name,
            "Given as": kind,
            "Events a second": f"{len(part) / took:,.0f}",
            "A dict and STRtree loop": f"{len(part) / loop:,.0f}",
            "Against it": at_least(loop / took, 0.4),
        }


def time_a_batch(fences, tracks):
    """The mean time of a batch once the cache holds that many tracks, garbage collection included."""
    feed = random_walks(tracks + BATCH * BATCHES, tracks)
    batches = [feed.iloc[start : start + BATCH] for start in range(tracks, len(feed), BATCH)]

    def filled():
        tagger = ge.GeoTagger(fences, "exit")
        tagger.process_batch(feed.iloc[:tracks])
        return [tagger]

    took, outputs = best_of(3, lambda tagger: list(map(tagger.process_batch, batches)), prepare=filled)
    check(pd.concat(outputs), tag(feed, "exit", fences)["geotags"].iloc[tracks:], "A run of micro-batches")
    return took / BATCHES


def micro_batches(feed, tracks):
    """Each batch holds 1,000 tracks: always the same ones, or each time others out of a full cache."""
    fences = ge.Geofences(fences_on(feed))
    fences.indexes()[0].build_grid(2048)  # The finest, so that neither side builds another.
    few, many = time_a_batch(fences, BATCH), time_a_batch(fences, tracks)
    return {
        f"{BATCH:,} tracks in the cache": milliseconds(few),
        f"{tracks:,} tracks": milliseconds(many),
        "Ratio": at_most(many / few, 1.5),
    }


def main(events=1_000_000):
    feeds, database = {"Walks": random_walks(events), "Ships": ships(events)}, sedonadb.connect()
    results = [whole_feed(database, name, feed, layout) for name, feed in feeds.items() for layout in LAYOUTS]
    print_table(f"Enter and exit on {events:,} events", [warm for warm, _ in results])
    print_table(f"A first call of {events:,} events", [first for _, first in results])
    few = [row for name, feed in feeds.items() for row in few_events(name, feed)]
    print_table(f"A first call of {FEW_EVENTS:,} events", few)
    print_table(
        "One event at a time through GeoTagger, Filter and throttle",
        [row for name, feed in feeds.items() for row in single_events(name, feed)],
    )
    print_table(f"Tagging exits in batches of {BATCH:,} rows", [micro_batches(feeds["Walks"], events)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    main(parser.parse_args().events)
