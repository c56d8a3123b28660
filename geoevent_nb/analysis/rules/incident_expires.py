"""An incident ends by its expiry while its track reports as it always does."""

from __future__ import annotations

import numpy as np

from ...model.clock import duration, show_duration
from ...processors.incident_detector.incidents import EXPIRED
from ...service.node import Node
from ..edits import Change
from ..experiments import harm_below, is_alert
from ..fault import Fault
from ..rhythm import Rhythm
from ..trial import Trial
from ..wiring import detects
from ..words import roughly, setting_above
from .starved import is_starved


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if detects(node) != "incident" or node.settings["expiry"] is None:
        return None
    trial.require_events(name)
    # The waits that a starved node sees are not the track's.
    if not len(trial.counted(name, EXPIRED)) or is_starved(trial, name):
        return None
    received, sent, expiry = (
        trial.received(name),
        trial.sent(name),
        duration(node.settings["expiry"], "expiry"),
    )
    rhythm = Rhythm(received)
    # The events that come after their track's incident has expired.
    is_open = trial.mask(np.delete(sent.positions, sent.timers))
    resumed = np.flatnonzero((rhythm.waited >= expiry) & is_open[received.positions[rhythm.previous]])
    resumed = resumed[rhythm.is_ordinary(resumed)]
    if not len(resumed):
        return None
    longest = int(rhythm.waited[resumed].max())
    longer = Change(name, expiry=setting_above(1.5 * longest))
    truth = trial.after(longer)
    # It is cut short only if, with time to wait, it goes on at that event.
    goes_on = truth.mask(truth.sent(name).positions[_is_progress(truth, name, node)])
    cut = resumed[goes_on[received.positions[resumed]]]
    ended = trial.timeline.clock.searchsorted(received.clock[rhythm.previous[cut]] + expiry)
    is_cut = trial.mask(np.r_[received.positions[cut], ended])
    harm = harm_below(trial, truth, name).only(lambda part: part.kind != "lost" and is_cut[part.positions])
    if not harm:
        return None
    return Fault(
        f"With an expiry of {show_duration(expiry)}, {name!r} ends an incident between two reports of a track that "
        f"ordinarily waits up to {roughly(longest)}.",
        harm,
        "Set an expiry above that.",
        candidates=[[longer]],
        truth=truth,
    )


def _is_progress(trial: Trial, name: str, node: Node) -> np.ndarray:
    return ~trial.sent(name).gather(lambda batch: is_alert(node, batch)).astype(bool)
