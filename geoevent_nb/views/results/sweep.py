"""A sweep's counts, plotted against its setting."""

from __future__ import annotations

import textwrap
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...expressions.conditions import Condition
from ...geofences.store import Geofences
from ...model.clock import SECOND, duration
from ...model.errors import InputError, counted, listed
from .plots import BLUE, new_figure, picture, plain, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 4
_LOG_SPAN = 50
_APART = 0.33  # Of the axis, the gap before a value that has no size.
_LETTERS_ALONG = 30
_LETTERS_BESIDE = 44
_MOST_BARS = 40
_EQUAL_AREA = 6933


def plot(table: pd.DataFrame, outputs: list[str]) -> Figure:
    """A panel for each output's size, and then for the counts that vary most."""
    varying = [
        column for column in table if table[column].nunique() > 1 and column not in ("sent", "dropped")
    ]
    varying.sort(key=lambda column: table[column].min() / table[column].max())
    shown = [column for column in dict.fromkeys([*outputs, *varying]) if column in table][:_MOST_PANELS]
    values = list(table.index)
    axis = _Bars(values) if _needs_rows(values) else _Axis(values)
    figure = axis.figure(len(shown))
    panels = figure.subplots(1, len(shown), squeeze=False, sharey=isinstance(axis, _Bars))[0]
    for axes, column in zip(panels, shown, strict=True):
        axis.plot(axes, table[column].to_numpy())
        title = f"rows in {column}" if column in outputs else str(column)
        axes.set_title(plain(textwrap.fill(title, 30)), fontsize=9)
        axis.name(axes, plain(table.index.name))
    tidy(figure)
    return figure


def report(table: pd.DataFrame, outputs: list[str]) -> str:
    """The plot above the table, both with the same labels."""
    labelled = pd.DataFrame(table).set_axis(pd.Index(labels(list(table.index)), name=table.index.name))
    with pd.option_context("display.max_colwidth", None):
        return picture(plot(table, outputs), f"Counts against {table.index.name}") + str(
            labelled._repr_html_()
        )


def labels(values: list[Any]) -> list[str]:
    """Each value in words. Where two read alike, all are numbered in the order given."""
    words = [_in_words(value) for value in values]
    if len(set(words)) == len(words):
        return words
    return [f"({number}) {each}" for number, each in enumerate(words, 1)]


def _in_words(value: Any) -> str:
    if isinstance(value, Condition):
        return value.describe()
    if isinstance(value, Geofences):
        names, area = value.frame["name"], value.frame.to_crs(_EQUAL_AREA).area.sum() / 1e6
        return f"{counted(len(names), 'fence')} of {area:,.{0 if area > 100 else 3}f} km²: {listed(names, 2)}"
    if isinstance(value, pd.DataFrame):
        return f"a table of {counted(len(value), 'row')}"
    return f"{value:,g}" if isinstance(value, float) else str(value)


def _needs_rows(values: list[Any]) -> bool:
    """Whether the values that have no size are too long to stand side by side."""
    apart = [label for label, value in zip(labels(values), values, strict=True) if np.isnan(_size(value))]
    return len(apart) * (max(map(len, apart), default=0) + 1) > _LETTERS_ALONG * (
        1 if len(apart) == len(values) else 0.5
    )


class _Bars:
    """A row for each value, with its label beside it."""

    def __init__(self, values: list[Any]) -> None:
        self._labels = [plain(_folded(each)) for each in labels(values)[:_MOST_BARS]]
        self._rest = f", the first {_MOST_BARS} of {len(values):,}" if len(values) > _MOST_BARS else ""

    def figure(self, panels: int) -> Figure:
        lines = [label.splitlines() or [""] for label in self._labels]
        letters = max(len(line) for each in lines for line in each)
        return new_figure(
            0.6 + 0.065 * letters + 2.2 * panels, 0.8 + len(lines) * (0.1 + 0.14 * max(map(len, lines)))
        )

    def plot(self, axes: Axes, counts: np.ndarray) -> None:
        rows, counts = range(len(self._labels)), counts[:_MOST_BARS]
        axes.bar_label(axes.barh(rows, counts, 0.6, color=BLUE), fmt="{:,.0f}", padding=3, fontsize=8)
        axes.set_yticks(rows, self._labels)
        axes.set(xlim=(0, max(counts.max(), 1) * 1.25), ylim=(len(rows) - 0.5, -0.5), xticks=[])
        axes.spines["bottom"].set_visible(False)

    def name(self, axes: Axes, setting: str) -> None:
        if axes is axes.figure.axes[0]:
            axes.set_ylabel(setting + self._rest, fontsize=9)


def _folded(label: str) -> str:
    """On a few lines. A longer one loses its middle, since conditions often differ only at their ends."""
    lines = textwrap.wrap(label, _LETTERS_BESIDE)
    return "\n".join(lines if len(lines) <= 3 else [lines[0] + " …", *lines[-2:]])


class _Axis:
    """Where a setting's values go: those with a size in order, and the others after them."""

    def __init__(self, values: list[Any]) -> None:
        self._labels = [plain(each) for each in labels(values)]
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

    def figure(self, panels: int) -> Figure:
        return new_figure(max(3.5, 2.5 * panels), 2.4)

    def name(self, axes: Axes, setting: str) -> None:
        axes.set_xlabel(setting, fontsize=9)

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
