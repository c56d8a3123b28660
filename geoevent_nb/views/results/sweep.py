"""A sweep's counts, plotted against its setting."""

from __future__ import annotations

import textwrap
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...model.clock import SECOND, duration
from ...model.errors import InputError
from .plots import BLUE, new_figure, plain, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 4
_LOG_SPAN = 50
_APART = 0.33  # Of the axis, the gap before a value that has no size.
_LETTERS_ALONG = 30


def plot(table: pd.DataFrame, outputs: list[str]) -> Figure:
    """A panel for each output's size, and then for the counts that vary most."""
    varying = [
        column for column in table if table[column].nunique() > 1 and column not in ("sent", "dropped")
    ]
    varying.sort(key=lambda column: table[column].min() / table[column].max())
    shown = [column for column in dict.fromkeys([*outputs, *varying]) if column in table][:_MOST_PANELS]
    figure = new_figure(max(3.5, 2.5 * len(shown)), 2.4)
    axis = _Axis(list(table.index))
    for axes, column in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        axis.plot(axes, table[column].to_numpy())
        title = f"rows in {column}" if column in outputs else str(column)
        axes.set_title(plain(textwrap.fill(title, 30)), fontsize=9)
        axes.set_xlabel(plain(table.index.name), fontsize=9)
    tidy(figure)
    return figure


class _Axis:
    """Where a setting's values go: those with a size in order, and the others after them."""

    def __init__(self, values: list[Any]) -> None:
        self._labels = [f"{value:,g}" if isinstance(value, float) else plain(value) for value in values]
        self._places = places = np.array([_size(value) for value in values])
        self._line = np.argsort(places, kind="stable")[: np.isfinite(places).sum()]
        self._apart = np.flatnonzero(~np.isfinite(places))
        sizes, turns = places[self._line], 1 + np.arange(len(self._apart))
        positive = sizes[sizes > 0]
        self._is_log = bool(len(positive) and sizes[0] >= 0 and positive[-1] >= _LOG_SPAN * positive[0])
        if self._is_log and sizes[0] == 0:  # A logarithmic axis has no zero, so that stands apart too.
            zeros, self._line = np.split(self._line, [len(sizes) - len(positive)])
            places[zeros] = positive[0] / (positive[-1] / positive[0]) ** _APART
            self._apart = np.r_[self._apart, zeros]
        if self._is_log:
            beyond = positive[-1] * (positive[-1] / positive[0]) ** (_APART * turns)
        else:
            beyond = sizes[-1] + (np.ptp(sizes) * _APART or 1) * turns if len(sizes) else turns
        places[self._apart[: len(turns)]] = beyond

    def plot(self, axes: Axes, counts: np.ndarray) -> None:
        from matplotlib.ticker import MaxNLocator

        style: dict[str, Any] = {
            "color": BLUE,
            "marker": "o",
            "markersize": 4,
            "clip_on": False,
            "in_layout": False,
        }
        axes.plot(self._places[self._line], counts[self._line], **style)
        axes.plot(self._places[self._apart], counts[self._apart], linestyle="", **style)
        axes.set_xscale("log" if self._is_log else "linear")
        axes.minorticks_off()
        ticks = self._ticks()
        axes.set_xticks(self._places[ticks], [self._labels[at] for at in ticks])
        axes.margins(x=0.05 if len(self._line) else 0.3)
        axes.set_ylim(0, max(counts.max(), 1) * 1.08)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")

    def _ticks(self) -> list[int]:
        """The values that get a label: all that stand apart, and of the others those that have room."""
        along = np.log(self._places) if self._is_log else self._places
        room = np.ptp(along) * (max(map(len, self._labels)) + 1) / _LETTERS_ALONG
        ticks = self._apart.tolist()
        for at in (*self._line[-1:], *self._line):
            if all(abs(along[at] - along[other]) >= room for other in ticks) and at not in ticks:
                ticks.append(at)
        return sorted(ticks, key=lambda at: along[at])


def _size(value: Any) -> float:
    """A number, or a duration in seconds. NaN for anything else."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value)
    try:
        return duration(value, "value", zero=True) / SECOND
    except InputError:
        return np.nan
