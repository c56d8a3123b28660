"""An enricher's cache is too small or too short-lived, so it keeps asking for the same records."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...model.clock import SECOND, duration
from ...processors.field_enricher.processor import EVICTED, MISS
from ...processors.shared.enrichment import NO_MATCH
from ...runners.rows import previous_rows
from ...service.node import Node
from ..edits import Change
from ..fault import Candidate, Fault
from ..harm import Harm
from ..trial import Trial
from ..wiring import is_lookup
from ..words import setting_above

_FEWEST_REPEATS = 5
_TRIES = 4


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not is_lookup(node) or "cache_refresh" not in node.settings:
        return None
    trial.require_events(name)
    rows, misses = trial.received(name), trial.counted(name, MISS)
    # A key with no row is asked for every time, whatever the settings.
    keys = rows.keys(node.traits.key_field).only(~trial.mask(trial.counted(name, NO_MATCH))[rows.positions])
    previous = previous_rows(keys)
    is_repeat = previous >= 0
    again = rows.positions[is_repeat & trial.mask(misses)[rows.positions]]
    if len(again) < _FEWEST_REPEATS:
        return None

    latency, span = node.traits.latency, max(int(rows.clock[-1] - rows.clock[0]), 1)
    refresh = duration(node.settings["cache_refresh"], "cache_refresh", zero=True)
    room = span / latency - (len(misses) - len(again)) if latency else math.inf  # For requests that repeat.
    is_useless = 2 * len(again) > is_repeat.sum() and refresh and node.settings["max_records"] != 0
    if not is_useless and not 0 < room < len(again):
        return None

    def candidates() -> Iterator[Candidate]:
        is_full = node.settings["max_records"] == 0 or len(trial.counted(name, EVICTED))
        size = {"max_records": int(np.count_nonzero((keys.codes >= 0) & ~is_repeat))} if is_full else {}
        # A record that lasts for so many of a key's usual waits is asked for once in as many events.
        events = is_repeat.sum() / min(is_repeat.sum() / 4, room * 0.8 if room > 0 else math.inf)
        needed = events * np.median((rows.clock - rows.clock[previous])[is_repeat])
        if size and needed <= refresh:
            yield [Change(name, **size)]
        for turn in range(_TRIES):
            yield [Change(name, **size, cache_refresh=setting_above(max(needed, 2 * refresh) * 2**turn - 1))]

    load = len(misses) * latency / span
    queue = (
        f", and at {latency / SECOND:g} s each the requests take {load:.0%} of the feed's time"
        if latency
        else ""
    )
    return Fault(
        f"{name!r} keeps too few records, or not for long enough{queue}{', so a backlog builds' if load > 1 else ''}.",
        Harm.at(trial.feed, again, "request", "[asks|ask] for a record that was fetched before").of_total(
            len(misses)
        ),
        "Raise max_records, or cache_refresh if older values will do.",
        candidates=candidates(),
    )
