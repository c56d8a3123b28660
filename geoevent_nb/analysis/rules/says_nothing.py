"""Says nothing: a condition that is the same for every event, a lookup that never matches, an alarm on every wait."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

from ...expressions.conditions import Condition, leaves
from ...expressions.spatial import any_query, spatial
from ...model.clock import duration, show_duration
from ...model.errors import listed
from ...processors.field_calculator import FieldCalculator
from ...processors.shared.enrichment import NO_MATCH
from ...service.node import Node
from ..contradictions import constant_value
from ..edits import Add, Change, Place, Remove, reworded
from ..experiments import alert_noun, alert_rows, harm_below, harm_between
from ..fault import Candidate, Fault
from ..harm import Harm
from ..narrowing import Narrowed
from ..rhythm import Rhythm
from ..trial import Trial
from ..wiring import descendants, detects, is_lookup, outputs_fed, tag_field
from ..words import roughly, setting_above

_FEWEST_ALARMS = 3
_TIDYINGS = ("toUpperCase(trim({}))", "toLowerCase(trim({}))", "replaceFirst(trim({}), '^0+', '')")


def constant_condition(trial: Trial, name: str, node: Node) -> Fault | None:
    """By its own make-up, a condition is true of every event or of none."""
    for leaf in (leaf for condition in node.traits.conditions for leaf in leaves(condition)):
        if _is_outside_one_of_several(leaf):
            return _outside_any(trial, name, node, leaf)
        if (value := constant_value(leaf)) is not None:
            harm = Harm()
            if trial.reached(name):
                harm = Harm.at(
                    trial.feed, trial.received(name).positions, "event", "[gets|get] the same answer"
                )
            return Fault(
                f"{leaf.describe()} is {'true' if value else 'false'} whatever the value is.",
                harm,
                f"Check whether {'AND' if value else 'OR'} was meant.",
            )
    return None


def _is_outside_one_of_several(leaf: Condition) -> bool:
    """Whether it asks for outside any of some fences that have no place in common."""
    query = any_query(leaf)
    if query is None or not query.operator.negated:
        return False
    return all(
        len(index) > 1 and not index.timed and shapely.intersection_all(index.geometries).area == 0
        for index in query.indexes()
    )


def _outside_any(trial: Trial, name: str, node: Node, leaf: Condition) -> Fault:
    (query,) = leaf.queries()
    right = spatial(query.operator.name, query.fences, match="all", geometry=query.geometry)  # type: ignore[arg-type]
    edit = reworded(name, node, lambda each: right if each is leaf else each)
    truth = trial.after(edit) if trial.reached(name) else None
    return Fault(
        f"{leaf.describe()} is never false, since no place is in all of those fences.",
        harm_between(trial, truth, outputs_fed(trial.played_graph, name)) if truth else Harm(),
        'Use match="all".',
        candidates=[[edit]],
        caveat='in Python, match="all"',
        truth=truth,
    )


def tag_overwritten(trial: Trial, name: str, node: Node) -> Fault | None:
    """A later GeoTagger writes to the same field before anything has used it."""
    field, graph = tag_field(node), trial.graph
    later = [each for each in descendants(graph, name) if field and tag_field(graph.nodes[each]) == field]
    if not later:
        return None
    trial.require_events(name)
    alerts = alert_rows(trial, name, node)
    if not len(alerts) or harm_between(trial, trial.after(Remove(name), keep=False)):
        return None
    return Fault(
        f"{later[0]!r} writes over {field!r}, so nothing that {name!r} says reaches an output.",
        Harm.at(trial.feed, alerts.positions, alert_noun(node), "[is|are] lost", "lost"),
        "Give each GeoTagger a field of its own.",
        culprits=later[:1],
    )


def lookup_no_match(trial: Trial, name: str, node: Node) -> Fault | None:
    """No key that an enricher asks for is in its table."""
    if not is_lookup(node):
        return None
    trial.require_events(name)
    missed, rows = trial.counted(name, NO_MATCH), trial.received(name)
    keyless = sum(len(at) for outcome, at in trial.outcomes(name).items() if outcome.kind == "null") - len(
        missed
    )
    if not len(missed) or len(missed) + keyless < len(rows):
        return None
    key = str(node.traits.key)

    def tidyings() -> Iterator[Candidate]:
        for expression in _TIDYINGS if key.isidentifier() else ():
            calculator = FieldCalculator(expression.format(f"valueOf({key})"), "lookup_key", type="String")
            yield Add(calculator, Place("above", name)), Change(name, event_field="lookup_key")

    return Fault(
        f"The table has none of the keys that {name!r} takes from {key!r}, so every field that it adds is null.",
        Harm.at(trial.feed, missed, "lookup", "[finds|find] no row").of_total(len(missed)),
        "Check that the two fields hold the same thing, spelled alike.",
        f"it asks for {listed(rows.keys(node.traits.key_field).names, 3)}",
        candidates=tidyings(),
        is_better=lambda fixed: 2 * len(fixed.counted(name, NO_MATCH)) < len(missed),
    )


def alarm_on_rhythm(trial: Trial, name: str, node: Node) -> Fault | None:
    """A gap is no longer than the usual wait between a track's reports."""
    if detects(node) != "gap":
        return None
    trial.require_events(name)
    if not len(trial.sent(name)):
        return None
    received, gap = trial.received(name), duration(node.settings["gap"], "gap")
    rhythm, codes = Rhythm(received), received.tracks.codes
    waits = np.flatnonzero(rhythm.waited >= gap)
    waits = waits[np.bincount(codes[waits], minlength=1)[codes[waits]] >= _FEWEST_ALARMS]
    waits = waits[(rhythm.usual(waits) >= gap) & rhythm.is_ordinary(waits)]
    if not len(waits):
        return None
    usual = int(rhythm.usual(waits).max())
    longer = Change(name, gap=setting_above(max(2 * usual, int(rhythm.waited[waits].max()))))
    tracks = {received.tracks.names[each] for each in np.unique(codes[waits])}
    is_most = 2 * len(tracks) > len(received.tracks.names)
    slow = Narrowed(trial, received.positions[waits])
    harm = slow.in_whole(harm_below(slow.trial, slow.trial.after(longer), name)).only(
        lambda part: (
            part.kind == "false" and pd.Series(part.rows.track_ids(part.numbers)).isin(tracks).to_numpy()
        )
    )
    if not harm:
        return None
    return Fault(
        f"{name!r} takes {show_duration(gap)} for a gap, and {len(tracks):,} of {len(received.tracks.names):,} tracks "
        f"ordinarily wait longer, up to {roughly(usual)}.",
        harm,
        "Give the slow tracks a detector of their own, with a longer gap.",
        candidates=[[longer]] if is_most else [],
        truth=trial.after(longer) if is_most else None,
        severity=None if is_most else "in the feed",
    )
