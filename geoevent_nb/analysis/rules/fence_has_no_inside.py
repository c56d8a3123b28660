"""Points are tested for inside, enter or exit against fences that are lines or points."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely

from ...config.resources import MissingFences
from ...expressions.operands import locate
from ...geofences.query import SpatialQuery
from ...model.batch import Batch
from ...model.errors import counted, listed
from ...service.node import Node
from ..edits import Edit, Widen
from ..experiments import alert_rows, harm_between
from ..fault import Fault
from ..harm import Harm
from ..movements import movements
from ..positions import united
from ..steps_across import line_crossings
from ..trial import Trial, Unchecked
from ..wiring import outputs_fed

WIDTHS = (25, 100, 250)  # Metres.
_OPERATORS = ("inside", "enter", "exit", "within")


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    for query in node.traits.queries:
        if query.operator.name in _OPERATORS and isinstance(query.fences, MissingFences):
            raise Unchecked("Its geofences were not given.")
        thin = _without_an_inside(query)
        if thin and (
            not trial.reached(name) or any(_has_points(each, query) for each in trial.received(name).batches)
        ):
            return _fault(trial, name, query, thin)
    return None


def _fault(trial: Trial, name: str, query: SpatialQuery, thin: list[str]) -> Fault:
    count = len({each for index in query.indexes() for each in index.full_names})
    which = counted(len(thin), "fence") if len(thin) == count else f"{len(thin):,} of {count:,} fences"
    fault = Fault(
        f"{which} ({listed(thin, 3)}) {'is a line or a point' if len(thin) == 1 else 'are lines or points'}, with no "
        "inside for a report to be in, enter or leave.",
        decide="Use polygons that are wider than the step between two reports, or one for each side of the line.",
        candidates=[narrowest := _widening(trial, query, WIDTHS[0])],
        caveat="adjust that to the width of the road or the site",
        is_shared=True,
    )
    if not trial.reached(name):
        return fault
    crossings = united(
        reports.positions[line_crossings(reports, fences).report]
        for reports, fences in movements(trial, name, [query])
    )
    if not query.operator.cached or not len(crossings):
        truth = trial.after(*narrowest)
        harm = harm_between(trial, truth, outputs_fed(trial.played_graph, name))
        if harm or not len(crossings):
            return replace(fault, harm=harm, truth=truth)

    def alerts(each: Trial) -> int:
        return len(alert_rows(each, name, each.graph.nodes[name]))

    return replace(
        fault,
        harm=Harm.at(trial.feed, crossings, "crossing", "[is|are] lost", "lost"),
        candidates=(_widening(trial, query, metres) for metres in WIDTHS),
        is_better=lambda fixed: (
            2 * abs(alerts(fixed) - len(crossings)) <= abs(alerts(trial) - len(crossings))
        ),
    )


def _without_an_inside(query: SpatialQuery) -> list[str]:
    if query.operator.name not in _OPERATORS:
        return []
    return list(dict.fromkeys(name for index in query.indexes() for name in index.without_an_inside()))


def _has_points(batch: Batch, query: SpatialQuery) -> bool:
    place = locate(query.geometry, batch.definition)
    return place is not None and bool(
        (shapely.get_dimensions(np.asarray(batch[place[0]], dtype=object)) == 0).any()
    )


def _widening(trial: Trial, like: SpatialQuery, metres: int) -> list[Edit]:
    """Every node that asks this of the same fences is fixed at once, so that they still agree."""
    edits: list[Edit] = []
    for name, node in trial.graph.nodes.items():
        alike = [each.operator.name for each in node.traits.queries if like.has_the_same_fences(each)]
        if operators := tuple(each for each in _OPERATORS if each in alike):
            edits.append(Widen(name, metres, operators))
    return edits
