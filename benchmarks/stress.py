"""`stress` against the replays that it makes. Each should cost it one replay and one pairing."""

import time
from functools import partial
from unittest import mock

import geoevent_nb as ge
from geoevent_nb.analysis.stress import trying

from .report import at_most, best_of, milliseconds, print_table
from .traffic import fences_on, ships


def main(events=1_000_000, clock=time.process_time):
    feed = ships(events)
    fences = ge.Geofences(fences_on(feed))
    services = {
        "Exits": ge.GeoTagger(fences, "exit") | ge.Filter("geotags IS NOT NULL"),
        "Arrivals": ge.IncidentDetector(ge.spatial("inside", fences)) | ge.Filter("status = 'Started'"),
        "Silences": ge.TrackGapDetector("10min") | ge.Filter("gap = true"),
        "A tag on every event": ge.GeoTagger(fences, "enter"),
    }
    rows = []
    for case, service in services.items():
        replaying, _ = best_of(2, partial(ge.replay, service, feed), clock=clock)
        with mock.patch.object(trying, "Playback", Counted(trying.Playback)) as played:
            stressing, result = best_of(1, partial(ge.stress, service, feed), clock=clock)
        rows.append(
            {
                "Service": case,
                "Rows": len(result),
                "Replays made": played.count,
                "One `replay`": milliseconds(replaying),
                "`stress`": f"{stressing:.1f} s",
                "Each, in replays": at_most(stressing / played.count / replaying, 2),
            }
        )
    print_table(f"stress, {events:,} events, CPU time", rows)


class Counted:
    def __init__(self, make):
        self.make, self.count = make, 0

    def __call__(self, *arguments):
        self.count += 1
        return self.make(*arguments)


if __name__ == "__main__":
    main()
