"""EventVolumeController against `groupby.cumcount` and a mask."""

from functools import partial

import pandas as pd

import geoevent_nb as ge

from .report import at_least, best_of, milliseconds, print_table
from .traffic import random_walks, ships


def by_cumcount(feed, interval):
    turn = feed.groupby(["id", feed["received_time"].dt.floor(interval)], sort=False).cumcount()
    return feed[turn < 1].reset_index(drop=True)


def by_loop(feed, interval):
    """The answer for intervals that open at each track's first event, which no groupby gives."""
    closes, rows, length = {}, [], pd.Timedelta(interval).value
    clock = feed["received_time"].dt.as_unit("ns").astype("int64")
    for row, (track, now) in enumerate(zip(feed["id"].tolist(), clock.tolist(), strict=True)):
        if now >= closes.get(track, now):
            closes[track] = now + length
            rows.append(row)
    return feed.take(rows).reset_index(drop=True)


def throttled(feed, interval, align):
    return ge.EventVolumeController(interval, align=align).process_batch(feed)


def main(events=1_000_000):
    rows = []
    for name, feed, interval in [("Ships", ships(events), "10min"), ("Walks", random_walks(events), "10s")]:
        peer, on_grid = best_of(5, partial(by_cumcount, feed, interval))
        for align, expected, target in [("clock", on_grid, 1), ("track", by_loop(feed, interval), 0.5)]:
            ours, output = best_of(5, partial(throttled, feed, interval, align))
            pd.testing.assert_frame_equal(output, expected)
            rows.append(
                {
                    "Feed": name,
                    "align": f"`{align}`",
                    "Passed": f"{len(output) / events:.0%}",
                    "Time": milliseconds(ours),
                    "Speed against `cumcount`": at_least(peer / ours, target),
                }
            )
    print_table(f"Throttle, {events:,} events", rows)


if __name__ == "__main__":
    main()
