"""Each node's counts, as a table."""

from __future__ import annotations

import pandas as pd

from ..processors.contract import Outcome
from .graph import Graph

_KINDS = ("dropped", "null", "evicted", "note")


def summarise(graph: Graph) -> pd.DataFrame:
    counts = [node._counts for node in graph.nodes.values()]
    outcomes = {key for each in counts for key in each if isinstance(key, Outcome)}
    ordered = sorted(outcomes, key=lambda outcome: (_KINDS.index(outcome.kind), outcome.reason))
    columns = {
        "received": [each["received"] for each in counts],
        "sent": [each["sent"] for each in counts],
        "dropped": [
            sum(each.get(outcome, 0) for outcome in outcomes if outcome.kind == "dropped") for each in counts
        ],
        **{str(outcome): [each.get(outcome, 0) for each in counts] for outcome in ordered},
        "cache_peak": [each["peak"] for each in counts],
    }
    return pd.DataFrame(columns, index=pd.Index(list(graph.nodes), name="node"), dtype="int64")
