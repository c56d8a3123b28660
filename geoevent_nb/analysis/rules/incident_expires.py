"""An incident ends because its track is silent for longer than the expiry, and starts again at the next report."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from ...model.batch import Batch
from ...model.clock import NEVER, SECOND, duration, show_duration
from ...model.columns import objects
from ...model.errors import counted
from ...model.keys import encode
from ...processors.incident_detector.processor import EXPIRED, IncidentDetector
from ...runners.rows import Keys, previous_rows
from ...service.node import Node
from ..context import Fault, RuleContext
from ..fixes import reconfigured
from ..harm import Terms


def check(context: RuleContext, name: str, node: Node) -> Fault | None:
    if not isinstance(node, IncidentDetector) or node.settings["expiry"] is None:
        return None
    context.require_events(name)
    if not len(context.journal.positions(name, EXPIRED)):
        return None
    records = pd.concat(map(_records, context.journal.sent[name].batches)).sort_index()
    # What comes before a start is the end of the track's last incident, if it had one.
    records["ended"] = records.groupby(["definition", "track"])["clock"].shift(fill_value=NEVER)
    starts, keys = records[records["status"] == "Started"], ["definition", "track", "position"]
    reports = pd.concat(_reports(batch, starts["position"]) for batch in context.received(name).batches)
    starts = starts.merge(reports.drop_duplicates(keys), on=keys)
    # The track's last report came before the end, so it was the clock that ended the incident.
    again = starts[starts["previous"] < starts["ended"]]
    if again.empty:
        return None
    longest = int(again["longest"].max())
    minutes = math.ceil(2 * longest / SECOND / 60)
    return Fault(
        f"With an expiry of {show_duration(duration(node.settings['expiry'], 'expiry'))}, an incident ends while its "
        f"track is silent, and starts again at the next report. That happens {counted(len(again), 'time')}, to "
        f"{counted(again['track'].nunique(), 'track')}.",
        f"Their longest silence is {show_duration(longest)}, so set an expiry above that, such as "
        f'expiry="{minutes}min".',
        again["position"].to_numpy(),
        reconfigured(context.graph, name, expiry=f"{minutes}min"),
        Terms(incidental=("id",)),
    )


def _records(batch: Batch) -> pd.DataFrame:
    columns = {"definition": "definitionName", "track": "trackId", "status": "status"}
    return pd.DataFrame(
        {
            **{column: np.asarray(batch[field], dtype=object) for column, field in columns.items()},
            "position": batch.cause,
            "clock": batch.clock,
        },
        index=batch.path[0],
    )


def _reports(batch: Batch, positions: pd.Series) -> pd.DataFrame:
    """The reports at these positions, each with the clock of the one before and its track's longest silence."""
    codes, names = encode(batch[batch.definition.tags["TRACK_ID"]])
    previous = previous_rows(Keys(codes, names))
    rows = np.flatnonzero(previous >= 0)
    silences, longest = batch.clock[rows] - batch.clock[previous[rows]], np.zeros(len(names), np.int64)
    np.maximum.at(longest, codes[rows], silences)
    rows = rows[np.isin(batch.cause[rows], positions)]
    return pd.DataFrame(
        {
            "definition": batch.definition.name,
            "track": objects(names)[codes[rows]],
            "position": batch.cause[rows],
            "previous": batch.clock[previous[rows]],
            "longest": longest[codes[rows]],
        }
    )
