"""The real harm of a mishap: the rows that differ from an ordinary day's, less those that only moved."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...runners.rows import Rows, previous_rows
from ...runners.stepping.playback import Playback
from ...runners.timeline import Timeline
from ..differences import Differences, across_days
from ..pairing import nearest_pairs
from ..wiring import feeding, is_table, is_thinner


def real_harm(bad: Playback, ordinary: Playback) -> list[Differences]:
    """For each output. `a` is the bad day, so its `missing` rows are false and its `extra` ones are lost."""
    found = []
    for output in across_days(bad, ordinary):
        nodes = [bad.graph.nodes[name] for name in feeding(bad.graph, output.output)]
        if any(map(is_thinner, nodes)):
            output = _with_any_sample(output)
        if any(map(is_table, nodes)):
            output = _with_newest_rows(output, bad.timeline)
        found.append(output)
    return found


def _with_any_sample(output: Differences) -> Differences:
    """A throttle that passes a track's next event in place of this one has done its job."""
    a, b, previous = output.a, output.b, previous_rows(output.b.tracks)
    waits = (b.clock - b.clock[previous])[previous >= 0]
    if not len(waits):
        return output
    numbers: dict[str, int] = {}
    track = np.r_[a.track_numbers(output.missing, numbers), b.track_numbers(output.extra, numbers)]
    clock = np.r_[a.clock[output.missing], b.clock[output.extra]]
    ours, theirs = nearest_pairs(track, clock, len(output.missing), int(np.median(waits)))
    return output.with_rows(
        np.delete(output.missing, ours), np.delete(output.extra, theirs - len(output.missing))
    )


def _with_newest_rows(output: Differences, timeline: Timeline) -> Differences:
    """A layer keeps each track's last write. So an overtaken event is false there, and no loss if it is dropped."""
    if all(blow.kind not in ("Late", "LateBatch", "Repeats") for blow in timeline.blows):
        return output
    feed = Rows(timeline.arriving(0, len(timeline)), recorded=timeline.recorded)
    newest = pd.Series(feed.recorded).groupby(feed.tracks.codes).cummax().to_numpy()
    is_overtaken = (feed.recorded < newest) & (feed.tracks.codes >= 0)
    a, b = output.a, output.b
    stale = np.setdiff1d(np.flatnonzero(np.isin(a.positions, feed.positions[is_overtaken])), a.timers)
    is_rewrite = np.isin(a.recorded[output.missing], b.recorded) & ~np.isin(output.missing, a.timers)
    is_outdated = np.isin(b.recorded[output.extra], feed.recorded[is_overtaken])
    return output.with_rows(
        np.union1d(output.missing[~is_rewrite], np.setdiff1d(stale, output.changed)),
        output.extra[~is_outdated | np.isin(output.extra, b.timers)],
    )
