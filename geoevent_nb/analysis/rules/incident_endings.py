"""An incident ends while what opened it goes on, or outlasts it."""

from __future__ import annotations

import numpy as np

from ...expressions.spatial import any_query, spatial
from ...service.node import Node
from ..edits import Change
from ..experiments import alert_rows, harm_below, is_beginning, passing
from ..fault import Fault
from ..positions import united
from ..trial import Trial
from ..wiring import has_lasting_incidents
from .starved import is_starved


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    if not has_lasting_incidents(node):
        return None
    meant = _ends_before_the_stay(trial, name, node) or _closes_on_all_that_opens(trial, name, node)
    if meant is None or is_starved(trial, name):
        return None
    edit, cause, advice = meant
    truth = trial.after(edit)
    harm = harm_below(trial, truth, name)
    # An incident that has begun is all that some outputs ask for.
    begun = [each.sent(name).positions[is_beginning(each.sent(name), node)] for each in (trial, truth)]
    if node.traits.enters_and_exits and not harm.only(lambda part: ~np.isin(part.positions, united(begun))):
        return None
    return Fault(cause, harm, advice, candidates=[[edit]], truth=truth) if harm else None


def _ends_before_the_stay(trial: Trial, name: str, node: Node) -> tuple[Change, str, str] | None:
    """One that opens as a track enters a fence, or leaves it, should last until the track is back."""
    query, *closing = map(any_query, node.traits.conditions)
    if query is None or not query.operator.cached:
        return None
    trial.require_events(name)
    operator, fences, geometry = query.operator.name, query.fences, query.geometry
    inside = spatial("inside", fences, geometry=geometry)
    if not closing:
        cause = f"With no closing condition, {name!r} ends an incident at the first event that is not an {operator}."
        if operator == "enter":
            return Change(name, open=inside), cause, "Open the incident on inside."
        return Change(name, close=inside), cause, "Close the incident on inside."
    (ending,) = closing
    is_pair = ending is not None and (operator, ending.operator.name) == ("enter", "exit")
    if ending and is_pair and fences.uses_clock() and query.has_the_same_fences(ending):
        cause = f"A fence went or changed while a track was inside, so {name!r} never saw it exit."
        return Change(name, open=inside, close=None), cause, "Open the incident on inside."
    return None


def _closes_on_all_that_opens(trial: Trial, name: str, node: Node) -> tuple[Change, str, str] | None:
    if len(node.traits.conditions) < 2 or node.traits.enters_and_exits:
        return None
    trial.require_events(name)
    if 2 * len(alert_rows(trial, name, node)) <= len(trial.sent(name)):
        return None  # Its incidents go on.
    opening, closing = (passing(trial, name, each) for each in node.traits.conditions)
    if not np.isin(opening, closing).all():
        return None
    cause = f"Every event that meets the opening condition of {name!r} also meets the closing one."
    return Change(name, close=None), cause, "Close it on what the opening condition rules out."
