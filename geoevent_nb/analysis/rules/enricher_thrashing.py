"""An enricher's cache is too small or too short-lived, so it keeps asking for the same records."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ...model.clock import NEVER, SECOND, duration
from ...model.errors import counted
from ...processors.field_enricher.processor import EVICTED, MISS, FieldEnricher
from ...processors.shared.enrichment import NO_MATCH
from ...processors.shared.intervals import track_intervals
from ...runners.rows import Keys, previous_rows
from ...service.node import Node
from ...service.settings import settings_of
from ...service.traits import key_field
from ..context import Fault, RuleContext
from ..fixes import reconfigured

_MINUTE = 60 * SECOND
_FEWEST_REPEATS = 5


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    if not isinstance(node, FieldEnricher):
        return None
    context.require_events(name)
    rows, journal, settings = context.received(name), context.journal, settings_of(node)
    keys = rows.keys(partial(key_field, node))
    # A key with no row is asked for every time, whatever the settings.
    keys = keys.only(~np.isin(rows.positions, journal.positions(name, NO_MATCH)))
    is_repeat = previous_rows(keys) >= 0
    misses = journal.positions(name, MISS)
    again = rows.positions[is_repeat & np.isin(rows.positions, misses)]
    if len(again) < _FEWEST_REPEATS:
        return None

    latency, span = node.traits.latency, max(int(rows.clock[-1] - rows.clock[0]), 1)
    refresh = duration(settings["cache_refresh"], "cache_refresh", zero=True)
    room = span / latency - (len(misses) - len(again)) if latency else math.inf  # For requests that repeat.
    is_useless = 2 * len(again) > is_repeat.sum() and refresh and settings["max_records"] != 0
    if not is_useless and not 0 < room < len(again):
        return None

    changes: dict[str, object] = {}
    distinct = int(((keys.codes >= 0) & ~is_repeat).sum())
    if settings["max_records"] == 0 or len(journal.positions(name, EVICTED)):
        changes["max_records"] = distinct
    most = min(is_repeat.sum() / 4, room * 0.8 if room > 0 else math.inf)
    if (needed := _refresh_needed(keys, rows.clock, refresh, distinct + most)) > refresh:
        changes["cache_refresh"] = f"{needed // _MINUTE}min"
    load = len(misses) * latency / span
    queue = (
        f" At {latency / SECOND:g} s each, they take {load:.0%} of the time that the feed lasts."
        if latency
        else ""
    )
    return Fault(
        f"Of {counted(len(misses), 'request')} for {counted(len(rows), 'event')}, {len(again):,} ask for a record "
        f"that was fetched before.{queue}{' So a backlog builds.' if load > 1 else ''}",
        f"Set {' and '.join(f'{option}={value!r}' for option, value in changes.items())}"
        f"{', if values that old will do' if 'cache_refresh' in changes else ''}.",
        again,
        reconfigured(context.graph, name, **changes),
    )


def _refresh_needed(keys: Keys, clock: np.ndarray, refresh: int, most_requests: float) -> int:
    """A record is fetched once in each refresh time, just as a throttle passes one event in each interval."""
    used, codes = np.unique(keys.codes[keys.codes >= 0], return_inverse=True)
    clock, never, none = clock[keys.codes >= 0], np.full(len(used), NEVER), np.zeros(len(used), np.int64)
    while not refresh or track_intervals(codes, clock, never, none, refresh, 1)[0].sum() > most_requests:
        refresh = max(1, 2 * refresh // _MINUTE) * _MINUTE
    return refresh
