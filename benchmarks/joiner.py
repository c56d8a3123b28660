"""EventJoiner against two `merge_asof` calls and a sort."""

from collections import OrderedDict
from functools import partial

import numpy as np
import pandas as pd

import geoevent_nb as ge

from .report import at_least, best_of, milliseconds, print_table
from .traffic import random_walks, ships

CLOCK = "received_time"


def two_sides(feed):
    """Each event goes to A or to B by the toss of a coin."""
    first = np.random.default_rng(0).random(len(feed)) < 0.5
    return ge.as_feed(feed[first], "A"), ge.as_feed(feed[~first], "B")


def by_merge_asof(a, b):
    """Each event with the other side's latest record: a join that clears and evicts nothing."""
    a, b = (
        side.rename(columns=lambda name, p=p: name if name == CLOCK else p + name)
        for side, p in [(a, "A_"), (b, "B_")]
    )
    from_a = pd.merge_asof(a, b, on=CLOCK, left_by="A_id", right_by="B_id", allow_exact_matches=False)
    from_b = pd.merge_asof(b, a, on=CLOCK, left_by="B_id", right_by="A_id")
    both = pd.concat([from_a[from_a["B_id"].notna()], from_b[from_b["A_id"].notna()]])
    return both.sort_values(CLOCK, kind="stable", ignore_index=True)


def by_loop(a, b, cache_size, clear_after_join):
    """The two speeds in each join, by a plain loop, for the settings that `merge_asof` cannot follow."""
    arrivals = pd.concat([a.assign(side=0), b.assign(side=1)]).sort_values(CLOCK, kind="stable")
    caches, joins = (OrderedDict(), OrderedDict()), []
    for side, key, speed in zip(*(arrivals[name].tolist() for name in ("side", "id", "speed")), strict=True):
        own, others = caches[side], caches[1 - side]
        if key in others:
            joins.append((others[key], speed) if side else (speed, others[key]))
            if clear_after_join:
                del others[key]
                continue
        if own.pop(key, None) is None and len(own) == cache_size:
            own.popitem(last=False)
        own[key] = speed
    return pd.DataFrame(joins, columns=["A_speed", "B_speed"])


def joined(a, b, **settings):
    return ge.EventJoiner("A", "id", "B", "id", **settings).process_batch(a, b)


def main(events=1_000_000):
    rows = []
    walks = random_walks(events)
    walks["id"] = (
        walks["id"].sample(frac=1, random_state=0).array
    )  # In strict turns, a small cache joins nothing.
    for name, feed in [("Ships", ships(events)), ("Walks", walks)]:
        a, b = two_sides(feed)
        peer, merged = best_of(3, partial(by_merge_asof, a, b))
        small = feed["id"].nunique() // 4
        for work, size, clears in [
            ("Keeping records", None, False),
            ("Clearing after a join", None, True),
            ("Keeping, with evictions", small, False),
            ("Clearing, with evictions", small, True),
        ]:
            ours, output = best_of(3, partial(joined, a, b, cache_size=size, clear_after_join=clears))
            expected = (
                merged.drop(columns=["A_geometry", "B_geometry"])
                if (size, clears) == (None, False)
                else by_loop(a, b, size, clears)
            )
            pd.testing.assert_frame_equal(pd.DataFrame(output[expected.columns]), pd.DataFrame(expected))
            speed = at_least(peer / ours, 1 / 3 if size else 1)
            rows.append(
                {
                    "Feed": name,
                    "Joiner": work,
                    "Joins": f"{len(output):,}",
                    "Time": milliseconds(ours),
                    "Speed against `merge_asof`": speed,
                }
            )
    print_table(f"Joiner, {events:,} events", rows)


if __name__ == "__main__":
    main()
