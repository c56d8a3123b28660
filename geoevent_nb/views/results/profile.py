"""A profile as a notebook shows it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...geometry.degrees import middle_meridian, recentred
from ..markup import Markup, tag
from .plots import BLUE, GREY, ORANGE, new_figure, picture

if TYPE_CHECKING:
    from ...analysis.profile import Profile

_MOST_POINTS = 30_000
_MOST_ROWS = 10
_SIDE_BY_SIDE = "display: flex; flex-wrap: wrap; gap: 0 32px; align-items: flex-start; margin-bottom: 12px"


def report(profile: Profile, intervals: np.ndarray, places: np.ndarray | None) -> str:
    """`intervals` has the seconds between tracks' reports, and `places` each event's longitude and latitude."""
    empty = profile.fields.query("empty > 0").sort_values("empty", ascending=False)
    shares = empty["empty_share"].map("{:.0%}".format)
    opening = [
        _section("How it was read", profile.reading, most=len(profile.reading)),
        _section("Summary", profile.summary.to_frame("")),
    ]
    sections = [
        _section("Problems", profile.problem_counts),
        _section("Unusual silences", profile.silences.set_index("position")),
        _section("Empty fields", empty[["type", "empty"]].assign(share=shares)),
        _section("Settings that follow", profile.settings),
    ]
    return tag(
        "div",
        tag("h3", f"Profile of {profile.summary.name}"),
        tag("div", opening, style=_SIDE_BY_SIDE),
        _plots(profile, intervals, places),
        tag("div", sections, style=_SIDE_BY_SIDE),
        class_="mathjax_ignore tex2jax_ignore",
    )


def _section(title: str, table: pd.DataFrame, most: int = _MOST_ROWS) -> Markup:
    more = f" ({most} of {len(table):,})" if len(table) > most else ""
    with pd.option_context("display.max_colwidth", None):
        body = Markup(table.head(most).to_html(index_names=False)) if len(table) else tag("p", "None.")
    return tag("div", tag("h4", title, more), body)


def _plots(profile: Profile, gaps: np.ndarray, places: np.ndarray | None) -> Markup:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    figure = new_figure(9, 4.6)
    has_map = places is not None
    layout: Any = [[name, "map"] if has_map else [name] for name in ("rate", "alive", "gaps")]
    axes = figure.subplot_mosaic(layout)
    rate = profile.rate
    for name, column, title in (
        ("rate", "per_second", "Events a second"),
        ("alive", "tracks_alive", "Tracks alive"),
    ):
        axes[name].plot(rate.index.tz_localize(None), rate[column], color=BLUE, marker=".", markersize=2)
        axes[name].xaxis.set_major_locator(locator := AutoDateLocator())
        axes[name].xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        axes[name].set_ylim(bottom=0)
        axes[name].set_title(title, loc="left", fontsize=9)
    if len(gaps):
        bins = np.geomspace(gaps.min() / 1.2, gaps.max() * 1.2, 50)
        axes["gaps"].stairs(np.histogram(gaps, bins)[0], bins, fill=True, color=BLUE)
        axes["gaps"].set_xscale("log")
        axes["gaps"].xaxis.set_major_formatter("{x:,.10g}")  # Powers of ten are slow to typeset.
        if bins[-1] > 10 * bins[0]:  # Below that, the minor ticks may be the only ones.
            axes["gaps"].minorticks_off()
    axes["gaps"].set_title("Seconds between a track's reports", loc="left", fontsize=9)
    if places is not None:
        _map(axes["map"], profile, places)
    return picture(figure, "The feed's rate, tracks, report intervals and places")


def _map(axes: Any, profile: Profile, places: np.ndarray) -> None:
    places = np.where((places == 0).all(axis=1, keepdims=True), np.nan, places)
    x, y = recentred(places[:, 0], middle_meridian(places[:, 0])), places[:, 1]
    step = math.ceil(len(x) / _MOST_POINTS)
    axes.scatter(x[::step], y[::step], s=2, color=GREY, linewidths=0)
    jumps = profile.problems.query("problem == 'impossible jump'")["position"].to_numpy()[:1000]
    if len(jumps):
        axes.scatter(x[jumps], y[jumps], s=20, marker="x", color=ORANGE, label="impossible jump")
        axes.legend(fontsize=8)
    if np.isfinite(y).any():
        axes.set_aspect(1 / max(math.cos(math.radians(np.nanmedian(y))), 0.1), adjustable="datalim")
    axes.ticklabel_format(useOffset=False)
    axes.set_title("Reports" if step == 1 else f"Reports, one in {step}", loc="left", fontsize=9)
