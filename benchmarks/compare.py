"""Pairing two replays' outputs, against one replay. `compare` and every experiment of `lint` do it."""

import time
from functools import partial

import geoevent_nb as ge
from geoevent_nb.analysis.differences import by_output
from geoevent_nb.runners.stepping.playback import Playback
from geoevent_nb.runners.timeline import Timeline

from .report import at_most, best_of, milliseconds, print_table
from .traffic import fences_on, ships


def main(events=1_000_000, clock=time.process_time):
    feed = ships(events)
    fences, timeline = ge.Geofences(fences_on(feed)), Timeline([feed])
    tagger = ge.GeoTagger(fences, "exit")
    exits = tagger | ge.Filter("geotags IS NOT NULL")
    cases = {
        "The same tagger twice": (tagger, tagger),
        "A tagger, and one behind a filter": (tagger, ge.Filter("speed > 1") | tagger),
        "Exits, and exits behind a throttle": (exits, ge.EventVolumeController(120) | exits),
        "Taggers that differ on most events": (ge.GeoTagger(fences), tagger),
    }
    rows = []
    for case, (a, b) in cases.items():
        replaying, _ = best_of(3, partial(ge.replay, a, feed), clock=clock)
        pairing, (found,) = best_of(
            3, by_output, prepare=lambda a=a, b=b: [Playback(a, timeline), Playback(b, timeline)], clock=clock
        )
        comparing, _ = best_of(2, partial(ge.compare, a, b, feed), clock=clock)
        rows.append(
            {
                "Services": case,
                "Differences": f"{found.count:,}",
                "Pairing": milliseconds(pairing),
                "In replays": at_most(pairing / replaying, 1),
                "All of `compare`": milliseconds(comparing),
            }
        )
    print_table(f"compare, {events:,} events, CPU time", rows)


if __name__ == "__main__":
    main()
