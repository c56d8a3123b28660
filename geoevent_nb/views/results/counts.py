"""A run's outputs by hour or by day, as a plot."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .plots import BLUE, GREY, new_figure, plain, tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NUMBERED = 31


def plot(counts: pd.DataFrame) -> Figure:
    """Bars for each output. `counts` is from `Run.counts`, whose last column is the hours covered."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

    by, zone, outputs = counts.index.name, counts.index.tz, counts.shape[1] - 1
    figure = new_figure(8, 1.3 + 1.5 * outputs)
    *upper, lower = figure.subplots(outputs + 1, sharex=True, height_ratios=[3] * outputs + [1])
    whole = pd.Timedelta(hours=1 if by == "hour" else 24)
    starts = counts.index.tz_convert(None)
    bars = {"width": 0.9 * (whole / pd.Timedelta(days=1)), "align": "edge"}
    for at, axes in enumerate(upper):
        drawn = axes.bar(starts, counts.iloc[:, at], color=BLUE, **bars)
        if len(counts) <= _MOST_NUMBERED:
            axes.bar_label(drawn, fontsize=8)
        axes.margins(y=0.15)
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.set_title(f"{plain(counts.columns[at])}: events each {by}", loc="left", fontsize=9)
    hours = whole / pd.Timedelta(hours=1)
    lower.bar(starts, counts.iloc[:, -1], color=GREY, **bars)
    lower.set(ylim=(0, np.max(counts.iloc[:, -1].to_numpy(), initial=hours)), yticks=[0, hours])
    lower.set_title(f"Hours that the recording covers. Times are {zone}", loc="left", fontsize=9)
    lower.xaxis.set_major_locator(locator := AutoDateLocator(zone, minticks=3))
    lower.xaxis.set_major_formatter(ConciseDateFormatter(locator, zone))
    tidy(figure)
    return figure
