"""The processors that follow each track, against `groupby.cumcount`: the least that any work by track costs."""

import sys
from functools import partial

import pandas as pd

import geoevent_nb as ge

from .report import at_most, best_of, milliseconds, print_table
from .traffic import fences_on, ships

CHECKED = 5_000
OLD = "time < CURRENT_TIMESTAMP - INTERVAL '10' MINUTE"


def replayed(processor, feed):
    return ge.replay(processor, feed).output


def check(processor, feed):
    """The timed output begins as that of single events does."""
    singly = [sent for event in ge.events(feed.head(CHECKED)) for sent in processor.process(event)]
    pd.testing.assert_frame_equal(replayed(processor, feed).head(len(singly)), ge.to_feed(singly))
    pd.testing.assert_frame_equal(
        ge.replay(processor, feed.head(CHECKED)).cache(processor.name), processor.cache
    )


def main(events=1_000_000):
    feed = ships(events)
    inside = ge.spatial("inside", ge.Geofences(fences_on(feed)))
    cases = [
        ("`IncidentDetector`, on an attribute", ge.IncidentDetector("speed > 15"), 30),
        ("`IncidentDetector`, on 100 fences", ge.IncidentDetector(inside), 30),
        ("`MotionCalculator`", ge.MotionCalculator(), 40),
        ("The same, continuous", ge.MotionCalculator(mode="continuous", report_every="15min"), 100),
        ("`TrackIdleDetector`", ge.TrackIdleDetector(), 35),
        ("`UpdateFeature`, deleting by an attribute", ge.UpdateFeature(delete_where="speed > 30"), 15),
        ("`UpdateFeature`, deleting by age", ge.UpdateFeature(delete_where=OLD), 15),
        ("The same, once a minute", ge.UpdateFeature(delete_where=OLD, delete_every="1min"), 15),
    ]
    rows = []
    for label, processor, target in cases:
        check(processor, feed)
        peer, _ = best_of(5, lambda: feed.groupby("id").cumcount())
        ours, output = best_of(3, partial(replayed, processor, feed))
        rows.append(
            {
                "Processor": label,
                "Sent": f"{len(output):,}",
                "Time": milliseconds(ours),
                "Cost against `cumcount`": at_most(ours / peer, target),
            }
        )
    print_table(f"Detectors, {events:,} ship positions", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
