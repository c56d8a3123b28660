"""Events with no geometry, or at (0, 0), cause false enters and exits, or lose real ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...expressions.operands import locate
from ...geometry.locations import Locations
from ...model.batch import Batch
from ...model.errors import counted
from ...processors.filter import Filter
from ...service.node import Node
from ..edits import Add, Move, Place
from ..experiments import harm_below
from ..fault import Fault
from ..guarding import harm_of_reports, last_among
from ..positions import united
from ..reordering import sql_name
from ..trial import Trial
from ..words import time_of_day


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    geometries = dict.fromkeys(query.geometry for query in node.traits.enters_and_exits)
    if not geometries:
        return None
    trial.require_events(name)
    tests: list[str] = []
    nowhere, at_zero = [], []
    for geometry in geometries:
        found = [each for batch in trial.received(name).batches for each in _unplaced(trial, batch, geometry)]
        field = sql_name(geometry)
        tests += [f"{field} IS NOT NULL"] if found else []
        if any(len(zeros) for _, zeros in found):
            tests.append(f"({field}.x IS NULL OR {field}.x <> 0 OR {field}.y <> 0)")
        nowhere += [nulls for nulls, _ in found]
        at_zero += [zeros for _, zeros in found]
    if not tests:
        return None
    bad, zeros = united([*nowhere, *at_zero]), united(at_zero)
    if fault := _erased_on_the_way(trial, name, bad):
        return fault
    guard = Add(Filter(" AND ".join(tests)), Place("above", name))
    truth = trial.after(guard)
    if not (harm := harm_of_reports(trial, truth, [name], bad)):
        return None

    def explain(position: int) -> str:
        if (blamed := last_among(trial, bad, position)) is None:
            return ""
        what = "was at (0, 0)" if blamed in zeros else "had no geometry, which erased its last location"
        return f"This track's report of {time_of_day(trial.timeline.clock[blamed])} {what}."

    kinds = {"no geometry": len(bad) > len(zeros), "a location of (0, 0)": len(zeros)}
    return Fault(
        f"{name!r} forgets where a track was at each event with {' or '.join(filter(kinds.get, kinds))}, and it "
        f"gets {counted(len(bad), 'such event')}.",
        harm,
        "Keep the events with no location from this node.",
        explain=explain,
        candidates=[[guard]],
        truth=truth,
        excused=bad,
        culprits=[],
    )


def _erased_on_the_way(trial: Trial, name: str, bad: np.ndarray) -> Fault | None:
    """Where an overlay above left nothing of a good report, a guard would only hide that report."""
    for overlay in (each for each in trial.graph.ancestors(name) if trial.graph.nodes[each].traits.overlays):
        arriving = trial.received(overlay).batches
        unplaced = united(
            each for batch in arriving for pair in _unplaced(trial, batch, "GEOMETRY") for each in pair
        )
        if not len(erased := np.setdiff1d(np.intersect1d(bad, trial.received(overlay).positions), unplaced)):
            continue
        truth = trial.after(edit := Move(name, Place("above", overlay)))
        if harm := harm_below(trial, truth, name):
            cause = f"{overlay!r} leaves {counted(len(erased), 'event')} no geometry, so {name!r} loses their tracks."
            advice = f"Let {name!r} see each event's own location."
            return Fault(cause, harm, advice, candidates=[[edit]], truth=truth, culprits=[overlay])
    return None


def _unplaced(trial: Trial, batch: Batch, geometry: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions with no geometry and those at (0, 0), if there are any, and others too."""
    place = locate(geometry, batch.definition)
    if place is None:
        return
    if place[0] == batch.definition.tags.get("GEOMETRY"):
        locations = trial.reports(batch).places.locations
    else:
        locations = Locations.of(np.asarray(batch[place[0]], dtype=object))
    is_null, is_zero = ~locations.placed(), (locations.x == 0) & (locations.y == 0)
    if 0 < np.count_nonzero(is_null | is_zero) < len(batch):
        yield batch.cause[is_null], batch.cause[is_zero]
