"""Visits as a notebook shows them: a timeline by track, above the table."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...model.errors import counted, shortened
from ..markup import Markup, tag
from .plots import GREY, new_figure, picture, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DRAWN = ["track_id", "category", "fence", "start", "duration", "began", "ended"]
_MOST_LANES = 24
_MOST_ROWS = 10
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31", "#7e57c2", "#b5bd4c"]
_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]  # From years down to seconds.
_TICKS_AT_ZERO = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
_MARKS = {"crossed": "|", "first seen": "<", "still inside": ">", "silent": "x"}


def report(visits: pd.DataFrame) -> str | None:
    """A frame that no longer holds stays, such as a summary of them, is shown as any other."""
    table = pd.DataFrame(visits)
    if not _can_draw(table):
        return table._repr_html_()
    stays = table[_DRAWN].reset_index(drop=True)
    shown = _busiest(stays)
    tracks, fences = stays["track_id"].nunique(), len(stays[["category", "fence"]].drop_duplicates())
    caption = f"{counted(len(stays), 'stay')} of {counted(tracks, 'track')} in {counted(fences, 'fence')}."
    if len(shown) < len(stays):
        caption += (
            f" The timeline has {len(shown):,}, from the {counted(shown['track_id'].nunique(), 'track')} with the"
            " most. Select rows to see others."
        )
    if passed_over := visits.attrs.get("passed_over"):
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in passed_over.items())
        caption += f" The feed had {counted(sum(passed_over.values()), 'report')} to pass over ({counts})."
    return tag(
        "div",
        tag("p", caption),
        picture(timeline(shown), "Each track's stays in each fence, over time"),
        Markup(table.to_html(max_rows=_MOST_ROWS, show_dimensions="truncate", notebook=True)),
        class_="mathjax_ignore tex2jax_ignore",
    )


def timeline(stays: pd.DataFrame) -> Figure:
    """A lane for each track and fence, a bar for each stay, and at its ends a mark for how it began and ended."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

    lane, lanes = pd.MultiIndex.from_frame(stays[["track_id", "category", "fence"]]).factorize()
    began_at = stays["start"].dt.tz_convert("UTC").dt.tz_localize(None)
    start, stop = (date2num(times.to_numpy()) for times in (began_at, began_at + stays["duration"]))
    fence = pd.MultiIndex.from_frame(stays[["category", "fence"]]).factorize()[0]
    colours = np.array([*_COLOURS, GREY])[np.minimum(fence, len(_COLOURS))]

    figure = new_figure(8.5, 0.9 + 0.17 * max(len(lanes), 2))
    axes = figure.subplots()
    axes.hlines(lane, start, stop, colors=colours.tolist(), linewidth=7)
    for how, mark in _MARKS.items():
        began, ended = (stays[column].to_numpy() == how for column in ("began", "ended"))
        if began.any() or ended.any():
            x, y = np.r_[start[began], stop[ended]], np.r_[lane[began], lane[ended]]
            size = 8 if how == "crossed" else 4
            axes.plot(x, y, mark, color="#222", markersize=size, markeredgewidth=0.8, label=how)
    zone = stays["start"].dt.tz
    axes.xaxis.set_major_locator(locator := AutoDateLocator(tz=zone))
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, zone, _TICKS, _TICKS_AT_ZERO, show_offset=False)
    )
    axes.set_xlabel(f"From {stays['start'].min():%Y-%m-%d}, in {zone}", fontsize=8)
    if start.min() == stop.max():
        axes.set_xlim(start.min() - 1 / 1440, stop.max() + 1 / 1440)
    axes.margins(x=0.015)
    figure.legend(loc="outside upper right", ncols=4, fontsize=8, frameon=False)
    _label_lanes(axes, lanes.tolist())
    return figure


def _label_lanes(axes: Axes, lanes: list[tuple[object, str, str]]) -> None:
    """Tracks on the left, each on a band of its own, and fences on the right."""
    firsts = [at for at, lane in enumerate(lanes) if not at or lane[0] != lanes[at - 1][0]]
    bands = list(zip(firsts, [*firsts[1:], len(lanes)], strict=True))
    for top, bottom in bands[::2]:
        axes.axhspan(top - 0.5, bottom - 0.5, color="#f0f2f4", linewidth=0, zorder=0)
    axes.set_yticks(
        [(top + bottom - 1) / 2 for top, bottom in bands], [_label(lanes[at][0]) for at in firsts]
    )
    axes.set_ylim(len(lanes) - 0.5, -0.5)
    is_mixed = len({category for _, category, _ in lanes}) > 1
    names = [_label(f"{category}/{fence}" if is_mixed else fence) for _, category, fence in lanes]
    right = axes.secondary_yaxis("right")
    right.set_yticks(range(len(lanes)), names)
    right.spines["right"].set_visible(False)
    for side in (axes, right):
        side.tick_params("y", length=0, labelsize=8)


def _can_draw(table: pd.DataFrame) -> bool:
    return (
        table.columns.is_unique
        and set(_DRAWN) <= set(table.columns)
        and isinstance(table["start"].dtype, pd.DatetimeTZDtype)
        and table["duration"].dtype.kind == "m"
        and len(table) > 0
        and bool(table[_DRAWN].notna().all(axis=None))
    )


def _busiest(stays: pd.DataFrame) -> pd.DataFrame:
    """The stays of as many whole tracks as fit, those with the most first, and each track's together."""
    track = pd.factorize(stays["track_id"])[0]
    ranked = stays.take(np.lexsort([track, -np.bincount(track)[track]]))
    fits = ranked.groupby(["track_id", "category", "fence"], sort=False, observed=True).ngroup() < _MOST_LANES
    whole = ~ranked["track_id"].isin(ranked["track_id"][~fits])
    return ranked[whole if whole.any() else fits]


def _label(name: object) -> str:
    return plain(shortened(str(name), 28))
