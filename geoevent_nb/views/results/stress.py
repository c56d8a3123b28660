"""What `stress` found, as text, as a table with a plot, and as a page."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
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
    labels = list(index)
    rows = [[day.name, *_counts(day), "yes" if day.remedy else "none", _price(day)] for day in days]
    notes = [f"{label}: {note}" for label, day in zip(labels, days, strict=True) if (note := _note(day))]
    table = [pd.DataFrame(rows, labels, _COLUMNS).to_string()] if rows else []
    return "\n".join([_opening(found), *table, *notes])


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
    def row(label: object, day: Any) -> Markup:
        # An error's message may quote any field of any event.
        code = day.remedy and tag("details", tag("summary", "In Python"), python(source(day.remedy.service)))
        remedy = [text(_note(day, quoting=not is_page)), code]
        cells = [tag("code", day.name, style="white-space: nowrap"), *_counts(day), remedy, _price(day)]
        return tag("tr", tag("th", label), _aligned("td", cells))

    table = tag(
        "table",
        tag("thead", tag("tr", tag("th"), _aligned("th", _COLUMNS))),
        tag("tbody", [row(*each) for each in zip(index, days, strict=True)]),
        style="table-layout: auto",
    )
    harmed = any(day.harm for day in days)
    return [
        tag("p", _opening(found)),
        bool(days) and table,
        harmed and picture(plot(days), "The lost, false and changed outputs of each mishap"),
    ]


def _aligned(name: str, cells: Sequence[object]) -> list[Markup]:
    sides = ["left" if column in ("mishap", "remedy") else "right" for column in _COLUMNS]
    return [
        tag(name, cell, style=f"text-align: {side}; max-width: 34em")
        for cell, side in zip(cells, sides, strict=True)
    ]


def _opening(found: Any) -> str:
    if not len(found.timeline):
        return "The feed is empty, so nothing was tried."
    sends = f"On an ordinary day the service sends {counted(found.sent, 'event')}."
    return sends if found.sent else f"{sends} So no loss can show: give it a feed that sets it off."


def _counts(day: Any) -> list[str]:
    return ["-"] * 4 if day.cost is None else [f"{each:,}" for each in day.cost]


def _price(day: Any) -> str:
    return f"{day.remedy.price:,}" if day.remedy else "-"


def _note(day: Any, *, quoting: bool = True) -> str:
    """The remedy and its price, or that the service fails."""
    said = [f"The service fails{f' ({day.failure})' * quoting}."] if day.cost is None else []
    if (remedy := day.remedy) is not None:
        left = "none" if not remedy.left else f"{remedy.left:,}"
        harm = (
            f"The harm is then {left}" if day.cost is None else f"The harm falls from {day.harm:,} to {left}"
        )
        price = counted(remedy.price, "output") if remedy.price else "nothing"
        said += [remedy.words, f"{harm}, and it changes {price} on an ordinary day."]
    return " ".join(said)
