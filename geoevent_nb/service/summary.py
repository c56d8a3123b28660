"""Each node's counts, as a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .graph import Graph
from .traits import Outcome

_KINDS = ("dropped", "null", "evicted", "note")


def summarise(graph: Graph) -> pd.DataFrame:
    """The table that `Run.summary` gives, from the nodes' counts as they stand."""
    return count_table({name: node.counts for name, node in graph.nodes.items()})


def count_table(by_node: Mapping[str, Mapping[Any, int]]) -> pd.DataFrame:
    """A row for each node, and a column for each outcome that any of them counted."""
    counts = list(by_node.values())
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
    return pd.DataFrame(columns, index=pd.Index(list(by_node), name="node"), dtype="int64")
