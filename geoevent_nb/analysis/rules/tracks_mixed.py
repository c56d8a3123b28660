"""A node gives several movers one track id, and a node below takes the way from one to another for a step."""

from __future__ import annotations

import numpy as np
import shapely

from ...runners.rows import Keys, Rows, previous_rows
from ...service.node import Node
from ..dependence import overlap
from ..edits import Edit, Move, Place, Remove
from ..experiments import harm_between
from ..fault import Fault
from ..trial import Trial, Unplayable
from ..wiring import is_table, outputs_fed

_FEWEST_TURNS, _MOST_MEASURED = 3, 1000
_TIMES_FARTHER = 5


def check(trial: Trial, name: str, node: Node) -> Fault | None:
    traits = node.traits
    compares_locations = traits.stateful and {"TRACK_ID", "GEOMETRY"} <= {*traits.needs_tags}
    if not (traits.enters_and_exits or (compares_locations and not is_table(node))):
        return None
    above = {each: trial.graph.nodes[each].traits for each in trial.graph.ancestors(name)}
    definitions = trial.definitions(*trial.graph.upstream[name])
    taggers = [
        each
        for each, its in above.items()
        if not (its.opaque or its.replaces) and overlap(its.writes, ["TRACK_ID"], definitions)
    ]
    if not taggers:
        return None
    trial.require_events(name)
    if not _leaps_between_movers(trial, trial.received(name)):
        return None
    tagger = taggers[-1]
    edit: Edit = Move(tagger, Place("below", name))
    try:
        truth = trial.after(edit)
    except Unplayable:  # A detector's records lack the field.
        truth = trial.after(edit := Remove(tagger))
    if not (harm := harm_between(trial, truth, outputs_fed(trial.played_graph, name))):
        return None
    return Fault(
        f"{tagger!r} gives several tracks one id, so {name!r} compares the location of one with another's.",
        harm,
        f"Keep each track's own id as far as {name!r}.",
        candidates=[[edit]],
        truth=truth,
        culprits=[tagger],
    )


def _leaps_between_movers(trial: Trial, rows: Rows) -> bool:
    """Whether the feed's tracks take turns under one id, far apart. Two devices on one vehicle stay together."""
    own = Keys(trial.feed.tracks.codes[rows.positions], trial.feed.tracks.names)
    as_tagged, as_sent = previous_rows(rows.tracks), previous_rows(own)
    turns = np.flatnonzero((as_sent >= 0) & (as_tagged > as_sent))[:_MOST_MEASURED]
    here, other, last = (_locations(rows, each) for each in (turns, as_tagged[turns], as_sent[turns]))
    leaps = shapely.distance(here, other) > _TIMES_FARTHER * shapely.distance(here, last)
    return bool(leaps.sum() >= max(_FEWEST_TURNS, len(turns) / 2))


def _locations(rows: Rows, among: np.ndarray) -> np.ndarray:
    shapes = np.full(len(among), None, object)
    for places, batch in rows.take(among):
        if field := batch.definition.tags.get("GEOMETRY"):
            shapes[places] = np.asarray(batch[field])
    return shapes
