"""Says nothing: a condition that is the same for every event, a lookup that never matches, an alarm on every wait."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely

from ...expressions.conditions import Condition, leaves
from ...expressions.operands import locate
from ...expressions.spatial import any_query, spatial
from ...geofences.query import SpatialQuery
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
_NEED_AN_INSIDE = ("inside", "within", "enter", "exit")
_NOT_FOR_POINTS = ("contains", "crosses", "equals", "overlaps")
_TIDYINGS = ("toUpperCase(trim({}))", "toLowerCase(trim({}))", "replaceFirst(trim({}), '^0+', '')")


def constant_condition(trial: Trial, name: str, node: Node) -> Fault | None:
    """By its own make-up, a condition is true of every event or of none."""
    for leaf in (leaf for condition in node.traits.conditions for leaf in leaves(condition)):
        if (match := _match_that_can_vary(leaf)) is not None:
            return _wrong_match(trial, name, node, leaf, match)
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
    return next(
        filter(None, (_too_much_for_a_point(trial, name, node, each) for each in node.traits.queries)), None
    )


def _match_that_can_vary(leaf: Condition) -> str | None:
    """The other match, where it asks for outside any, or inside all, of some fences that have no place in common."""
    for query in leaf.queries():
        is_any, operator = any_query(leaf) is not None, query.operator
        if (operator.negated if is_any else operator.name in _NEED_AN_INSIDE) and all(
            len(index) > 1 and not index.timed and shapely.intersection_all(index.geometries).area == 0
            for index in query.indexes()
        ):
            return "all" if is_any else "any"
    return None


def _wrong_match(trial: Trial, name: str, node: Node, leaf: Condition, match: str) -> Fault:
    (query,) = leaf.queries()
    right = spatial(query.operator.name, query.fences, match=match, geometry=query.geometry)  # type: ignore[arg-type]
    edit = reworded(name, node, lambda each: right if each is leaf else each)
    truth, never = trial.after(edit) if trial.reached(name) else None, "false" if match == "all" else "true"
    return Fault(
        f"{leaf.describe()} is never {never}, since no place is in all of those fences.",
        harm_between(trial, truth, outputs_fed(trial.played_graph, name)) if truth else Harm(),
        f'Use match="{match}".',
        candidates=[[edit]],
        caveat=f'in Python, match="{match}"',
        truth=truth,
    )


def _too_much_for_a_point(trial: Trial, name: str, node: Node, query: SpatialQuery) -> Fault | None:
    """An operator says what the event does to the fence, so a point never contains one."""
    if query.operator.name not in _NOT_FOR_POINTS or any(
        not len(index) or index.without_an_inside() for index in query.indexes()
    ):
        return None
    trial.require_events(name)
    for batch in trial.received(name).batches:
        place = locate(query.geometry, batch.definition)
        if place is None or (shapely.get_type_id(np.asarray(batch[place[0]], dtype=object)) > 0).any():
            return None
    inside = spatial("inside", query.fences, geometry=query.geometry)
    edit = (
        reworded(name, node, lambda leaf: inside if query in leaf.queries() else leaf)
        if node.traits.conditions
        else Change(name, operator="inside")
    )
    truth = trial.after(edit)
    return Fault(
        f"The events are points, and a point never {query.operator.holds} an area.",
        harm_between(trial, truth, outputs_fed(trial.played_graph, name)),
        "Test for inside.",
        candidates=[[edit]],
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
