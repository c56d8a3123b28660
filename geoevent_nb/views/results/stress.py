"""What `stress` found, as text, as a table with a plot, and as a page."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...model.clock import show_moment
from ...model.errors import counted
from ...service.chain import graph_of
from ..markup import Markup, tag
from .findings import python
from .plots import BLUE, GREY, ORANGE, new_figure, picture, plain, tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = ("mishap", "sent", "missing", "extra", "different", "remedy", "price")
_BARS = {"missing": ("lost", BLUE), "extra": ("false", ORANGE), "different": ("changed", GREY)}
_CSS = """
body { max-width: 1000px; padding: 20px 24px 48px; }
h1 { font-size: 22px; }
h2 { margin: 28px 0 4px; font-size: 18px; }
pre { padding: 8px 10px; background: #8881; font-size: 12.5px; }
table { border-collapse: collapse; }
td, th { padding: 4px 10px; border-bottom: 1px solid #8884; vertical-align: top; }
img { max-width: 100%; }
"""


def as_text(found: Any, days: Sequence[Any], index: Iterable[object]) -> str:
    """`found` is a `Stressed`, and `days` are some of its own."""
    remedies = _lettered(days)
    rows = [_cells(day, remedies) for day in days]
    table = [pd.DataFrame(rows, list(index), _COLUMNS).to_string()] if rows else []
    notes = [f"{letter}: {_in_words(remedy)}" for letter, remedy in remedies.items()]
    return "\n".join([_opening(found), *table, *notes, *_failures(days, quoting=True)])


def as_html(found: Any, days: Sequence[Any], index: Iterable[object]) -> Markup:
    hint = "ge.Stepper(result.loc[n]) shows a row beside the ordinary day."
    parts = _parts(found, days, index, str, repr)
    return tag(
        "div",
        parts,
        bool(days) and tag("div", hint, style="opacity: .7"),
        class_="mathjax_ignore tex2jax_ignore",
    )


def save_page(
    path: str | os.PathLike[str], subject: str | None, services: Sequence[Any], untried: Mapping[str, str]
) -> None:
    """`untried` has the reason for each service that could not be replayed."""
    from ..page import checked_path, write_page
    from ..privacy import PageDisclosure

    checked_path(path)
    body: list[object] = [[tag("h2", name), tag("p", f"Not tried. {why}")] for name, why in untried.items()]
    for found in services:
        name, timeline = getattr(found.service, "name", None), found.timeline
        graphs = [found.service, *(day.remedy.service for day in found.days if day.remedy)]
        words = {word for each in timeline.definitions for word in (each.name, *each.fields)}
        disclosure = PageDisclosure(list(map(graph_of, graphs)), plain_words=words)
        span = f", from {show_moment(timeline.start)} to {show_moment(timeline.end)} UTC" * bool(
            len(timeline)
        )
        body += [
            name != subject and name and tag("h2", name),
            tag("p", f"The recording has {counted(len(timeline), 'event')}{span}."),
            _parts(
                found, found.days, range(len(found.days)), disclosure.text, disclosure.python, is_page=True
            ),
        ]
    write_page(path, "Bad days" + (f" for {subject}" if subject else ""), body, css=_CSS)


def plot(days: Sequence[Any]) -> Figure:
    from matplotlib.ticker import MaxNLocator

    figure = new_figure(7.5, 0.9 + 0.28 * len(days))
    axes, rows, left = figure.subplots(), np.arange(len(days)), np.zeros(len(days))
    for column, (word, colour) in _BARS.items():
        counts = [getattr(day.cost, column, 0) for day in days]
        bars = axes.barh(rows, counts, 0.65, left=left, color=colour, label=f"{word} ({column})")
        left = left + counts
    totals = ["fails" if day.cost is None else f"{day.cost.harm:,}" for day in days]
    axes.bar_label(bars, totals, padding=5, fontsize=8)
    if remedied := [(day.remedy.left, row) for row, day in enumerate(days) if day.remedy]:
        style: dict[str, Any] = {
            "color": "black",
            "markerfacecolor": "white",
            "markersize": 5,
            "clip_on": False,
        }
        axes.plot(*zip(*remedied, strict=True), "D", label="with the remedy", **style)
    axes.set_yticks(rows, [plain(day.name) for day in days])
    axes.set(
        xlim=(0, 1.1 * max([1, *left, *(each for each, _ in remedied)])), ylim=(max(len(days), 1) - 0.5, -0.5)
    )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(loc="outside upper right", ncols=4, frameon=False, fontsize=8)
    tidy(figure)
    return figure


def _parts(
    found: Any,
    days: Sequence[Any],
    index: Iterable[object],
    text: Callable[[str], str],
    source: Callable[[Any], str],
    *,
    is_page: bool = False,
) -> list[object]:
    remedies = _lettered(days)
    rows = [
        tag("tr", tag("th", label), _aligned("td", _cells(day, remedies)))
        for label, day in zip(index, days, strict=True)
    ]
    head = tag("thead", tag("tr", tag("th"), _aligned("th", _COLUMNS)))
    notes = [
        tag(
            "details",
            tag("summary", tag("b", letter), " ", text(_in_words(remedy))),
            python(source(remedy.service)),
            style="margin: 4px 0; max-width: 62em",
        )
        for letter, remedy in remedies.items()
    ]
    return [
        tag("p", _opening(found)),
        bool(days) and tag("table", head, tag("tbody", rows), style="table-layout: auto; margin-left: 0"),
        notes,
        # An error's message may quote any field of any event.
        [tag("p", each) for each in _failures(days, quoting=not is_page)],
        any(day.harm for day in days)
        and picture(plot(days), "The lost, false and changed outputs of each mishap"),
    ]


def _aligned(name: str, cells: Sequence[object]) -> list[Markup]:
    sides = ["left" if column in ("mishap", "remedy") else "right" for column in _COLUMNS]
    return [tag(name, cell, style=f"text-align: {side}") for cell, side in zip(cells, sides, strict=True)]


def _opening(found: Any) -> str:
    if not len(found.timeline):
        return "The feed is empty, so nothing was tried."
    sends = f"On an ordinary day the service sends {counted(found.sent, 'event')}."
    return sends if found.sent else f"{sends} So no loss can show: give it a feed that sets it off."


def _lettered(days: Sequence[Any]) -> dict[str, Any]:
    """Each remedy once, since one often serves several mishaps."""
    remedies = {day.remedy.words: day.remedy for day in days if day.remedy}
    names = chain(ascii_uppercase, map(str, count(len(ascii_uppercase) + 1)))
    return dict(zip(names, remedies.values(), strict=False))


def _cells(day: Any, remedies: Mapping[str, Any]) -> list[str]:
    counts = ["fails", "-", "-", "-"] if day.cost is None else [f"{each:,}" for each in day.cost]
    if (remedy := day.remedy) is None:
        return [day.name, *counts, "none found" if day.harm else "-", "-"]
    letter = next(letter for letter, each in remedies.items() if each.words == remedy.words)
    effect = f"cuts the harm to {remedy.left:,}" if remedy.left else "ends the harm"
    return [day.name, *counts, f"{letter} {effect}", f"{remedy.price:,}"]


def _in_words(remedy: Any) -> str:
    price = counted(remedy.price, "output") if remedy.price else "nothing"
    return f"{remedy.words} It changes {price} on an ordinary day."


def _failures(days: Sequence[Any], *, quoting: bool) -> list[str]:
    failed = (day for day in days if day.cost is None)
    return [f"The service fails under {day.name}{f' ({day.failure})' * quoting}." for day in failed]
