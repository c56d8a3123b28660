"""What `lint` checks. A rule's `check(trial, name, node)` gives a Fault or None, or raises Unchecked.

The named pitfalls have a file each. The four general checks have one each too, with a function for each code.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...service.node import Node
from ..fault import Fault, Severity
from ..trial import Trial
from . import (
    against_the_truth,
    boundary_flapping,
    clause_shadowed,
    dead_branch,
    end_hidden,
    enricher_thrashing,
    feeds_own_faults,
    fence_has_no_inside,
    fence_skipped,
    fences_elsewhere,
    filter_late,
    first_event_exit,
    gap_detector_leak,
    incident_endings,
    incident_expires,
    join_cache_too_small,
    join_no_match,
    join_rate_mismatch,
    managed_definition_join,
    missing_tag,
    null_geometry,
    nulls,
    orphan_row,
    repeats,
    says_nothing,
    several_fences_as_key,
    stale_value,
    starved,
    synced_fences,
    track_cache_overflow,
    tracks_mixed,
)


class Rule(NamedTuple):
    check: Callable[[Trial, str, Node], Fault | None]
    severity: Severity
    # A general finding leaves out the rows that a pitfall explains, and fails a build only if results are wrong.
    is_general: bool = False


# Findings come in this order, which users' programs rely on: add new codes at the end, as general ones.
RULES = {
    "missing-tag": Rule(missing_tag.check, "cannot run"),
    "managed-definition-join": Rule(managed_definition_join.check, "cannot run"),
    "starved-enter-exit": Rule(starved.enter_or_exit, "wrong results"),
    "null-geometry": Rule(null_geometry.check, "wrong results"),
    "first-event-exit": Rule(first_event_exit.check, "wrong results"),
    "track-cache-overflow": Rule(track_cache_overflow.check, "wrong results"),
    "join-no-match": Rule(join_no_match.check, "wrong results"),
    "join-cache-too-small": Rule(join_cache_too_small.check, "wrong results"),
    "join-rate-mismatch": Rule(join_rate_mismatch.check, "cost"),
    "enricher-thrashing": Rule(enricher_thrashing.check, "cost"),
    "gap-detector-leak": Rule(gap_detector_leak.check, "cost"),
    "boundary-flapping": Rule(boundary_flapping.check, "in the feed"),
    "fence-skipped": Rule(fence_skipped.check, "in the feed"),
    "filter-late": Rule(filter_late.check, "cost"),
    "dead-branch": Rule(dead_branch.check, "wrong results"),
    "fences-elsewhere": Rule(fences_elsewhere.check, "wrong results"),
    "fence-has-no-inside": Rule(fence_has_no_inside.check, "wrong results"),
    "incident-expires": Rule(incident_expires.check, "wrong results"),
    "several-fences-as-key": Rule(several_fences_as_key.check, "wrong results"),
    "own-fence": Rule(synced_fences.own_fence, "wrong results"),
    "fence-outlives-track": Rule(synced_fences.outlives_track, "wrong results"),
    "fence-expires-early": Rule(synced_fences.expires_early, "wrong results"),
    "fence-moved-over-track": Rule(synced_fences.moved_over_track, "wrong results"),
    "sync-too-slow": Rule(synced_fences.too_slow, "wrong results"),
    "sync-needs-stream": Rule(synced_fences.needs_stream, "cost"),
    "starved-detector": Rule(starved.detector, "wrong results", True),
    "alert-thinned": Rule(against_the_truth.alert_thinned, "wrong results", True),
    "alert-repeated": Rule(repeats.of_alerts, "wrong results", True),
    "event-repeated": Rule(repeats.of_events, "wrong results", True),
    "tracks-mixed": Rule(tracks_mixed.check, "wrong results", True),
    "end-hidden": Rule(end_hidden.check, "wrong results", True),
    "incident-ends-wrongly": Rule(incident_endings.check, "wrong results", True),
    "orphan-row": Rule(orphan_row.check, "wrong results", True),
    "stale-value": Rule(stale_value.check, "wrong results", True),
    "null-in-condition": Rule(nulls.in_condition, "wrong results", True),
    "null-in-key": Rule(nulls.in_key, "wrong results", True),
    "null-in-message": Rule(nulls.in_message, "wrong results", True),
    "null-in-output": Rule(nulls.in_output, "in the feed", True),
    "constant-condition": Rule(says_nothing.constant_condition, "wrong results", True),
    "clause-shadowed": Rule(clause_shadowed.check, "wrong results", True),
    "tag-overwritten": Rule(says_nothing.tag_overwritten, "wrong results", True),
    "lookup-no-match": Rule(says_nothing.lookup_no_match, "wrong results", True),
    "alarm-on-rhythm": Rule(says_nothing.alarm_on_rhythm, "wrong results", True),
    "crossing-missed": Rule(against_the_truth.crossing_missed, "in the feed", True),
    "idle-in-silence": Rule(against_the_truth.idle_in_silence, "in the feed", True),
    **{code: Rule(check, "in the feed", True) for code, check in feeds_own_faults.CHECKS.items()},
}
