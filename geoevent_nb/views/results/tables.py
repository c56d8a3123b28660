"""Results that a notebook shows as plain tables."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from ...model.errors import counted
from ..markup import Markup, joined, tag


def run_html(events: int, sizes: Mapping[str, int], summary: pd.DataFrame) -> Markup:
    """A replay: the rows in each output, and each node's counts."""
    outputs = pd.Series(sizes, name="rows out").to_frame().T
    return joined(
        [tag("p", f"Run of {counted(events, 'event')}"), Markup(outputs.to_html() + summary.to_html())]
    )


def fences_html(fences: pd.DataFrame) -> str:
    """The first and last few, with each geometry as its type."""
    formatters = {"geometry": lambda geometry: geometry.geom_type}
    return str(fences.to_html(max_rows=10, show_dimensions=True, formatters=formatters))
