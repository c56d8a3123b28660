"""Saving lint's report on many tracks, against the same on few. The events are as many."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import geoevent_nb as ge

from .report import at_most, best_of, milliseconds, print_table
from .traffic import fences_on, random_walks


def findings_on(events, tracks):
    feed = random_walks(events, tracks)
    fences = ge.Geofences(fences_on(feed))
    return (ge.lint(ge.Filter(ge.spatial("exit", fences)) | ge.GeoTagger(fences, "exit"), feed),)


def main(events=200_000):
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for tracks in (1_000, 10_000):
            times[tracks], _ = best_of(
                2,
                lambda findings: findings.save(Path(folder, "report.html")),
                prepare=partial(findings_on, events, tracks),
                clock=time.process_time,
            )
    rows = [
        {"Tracks": f"{tracks:,}", "CPU": milliseconds(each), "Cost": at_most(each / times[1_000], 1.5)}
        for tracks, each in times.items()
    ]
    print_table(f"Saving a report on {events:,} events", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
