"""A moment as a PNG, for a notebook that is opened with no kernel."""

from __future__ import annotations

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from ..service.markup import shortened
from .map.symbols import BLUE, GREEN, ORANGE, SYMBOLS, TONES, Symbol
from .map.viewport import Viewport, map_size
from .words import Data, time_of_day

WIDTH, SCALE = 880, 1.5
_INK, _SOFT, _LINE, _GROUND = "#1f2933", "#5f6b77", "#ced2d6", "#f1f2f3"
_MARKS = {
    "event": ("o", _INK),
    "sent": ("o", GREEN),
    "held": ("s", BLUE),
    "note": (".", _SOFT),
    "dropped": ("X", _SOFT),
    "fault": ("D", ORANGE),
}
_LETTER = 0.56  # Of the font's size.
_MOST_ROWS, _MOST_NAMES = 8, 12


class Picture:
    """Places are in pixels from the top left."""

    def __init__(self, heading: str) -> None:
        self._figure = Figure(dpi=72 * SCALE)
        self._axes: Axes = self._figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
        self.text(2, 12, heading, WIDTH, colour=_SOFT)

    def png(self, height: float) -> bytes:
        self._figure.set_size_inches(WIDTH / 72, height / 72)
        self._axes.set(xlim=(0, WIDTH), ylim=(height, 0))
        file = io.BytesIO()
        with _any_letters():
            self._figure.savefig(
                file, format="png", dpi=72 * SCALE, facecolor="white", metadata={"Software": None}
            )
        return file.getvalue()

    def text(
        self,
        x: float,
        y: float,
        words: str,
        room: float,
        *,
        size: float = 11.5,
        colour: str = _INK,
        bold: bool = False,
        **options: Any,
    ) -> None:
        fitted = shortened(
            " ".join(words.split()), max(int(room / size / _LETTER / (1.12 if bold else 1)), 2)
        )
        self._axes.text(
            x,
            y,
            fitted,
            size=size,
            color=colour,
            weight="bold" if bold else "normal",
            va="center",
            parse_math=False,
            usetex=False,
            zorder=5,
            **options,
        )

    def box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        fill: Any,
        edge: str = "none",
        dashed: bool = False,
    ) -> Rectangle:
        box = Rectangle(
            (x, y),
            width,
            height,
            facecolor=fill,
            edgecolor=edge,
            linewidth=0.8,
            linestyle="--" if dashed else "-",
        )
        self._axes.add_artist(box)
        return box

    def mark(self, kind: str, x: float, y: float) -> None:
        marker, colour = _MARKS[kind]
        self._axes.plot(x, y, marker=marker, color=colour, markersize=8, markeredgewidth=0)

    def map(self, x: float, y: float, view: Viewport, fences: Sequence[Data], drawn: Sequence[Data]) -> None:
        frame, corner = self.box(x, y, view.width, view.height, _GROUND, _LINE), np.array([x, y])
        seen = [
            each
            for each in fences
            if "name" in each and shapely.box(*each["bounds"]).intersects(shapely.box(*view.bounds))
        ]
        for ground in (each for each in fences if "name" not in each):
            self._paint(ground, SYMBOLS["ground"], view, corner, frame)
        for fence in seen:
            self._paint(fence, SYMBOLS["fence"]._replace(colour=TONES[fence["tone"]]), view, corner, frame)
        for each in drawn:
            self._paint(each, SYMBOLS[each["symbol"]], view, corner, frame)
        for name, place in _fence_names(seen, view):
            across, down = corner + view.pixels(place)[0]
            self.text(across, down, name, 150, colour=_SOFT, bold=True, ha="center")
        for each in drawn:
            if "label" in each and view.holds(place := np.array(each["marks"]))[0]:
                across, down = view.pixels(place)[0]
                side = -1 if across > view.width / 2 else 1
                self.text(
                    x + across + 16 * side,
                    y + down,
                    each["label"],
                    view.width / 2,
                    colour=SYMBOLS[each["symbol"]].colour,
                    bold=True,
                    ha="left" if side > 0 else "right",
                )
        self.box(x + 1, y + view.height - 19, view.width - 2, 18, to_rgba("white", 0.85))
        for name in dict.fromkeys(each["symbol"] for each in drawn if SYMBOLS[each["symbol"]].words):
            symbol = SYMBOLS[name]
            if (right := x + 24 + 10 * _LETTER * len(symbol.words)) < corner[0] + view.width:
                self._path(
                    [
                        np.array(symbol.corners or [[-6, 0], [6, 0]]) * (1, -1)
                        + (x + 11, y + view.height - 10)
                    ],
                    symbol,
                    True,
                    frame,
                )
                self.text(x + 20, y + view.height - 10, symbol.words, view.width, size=10)
                x = right

    def why(self, x: float, y: float, width: float, lines: int, side: Data) -> None:
        if side["record"] is None:
            return self.text(x, y + 10, "No event has been played.", width, colour=_SOFT)
        why, finding = side["record"]["why"], side["finding"]
        self.mark(why["mark"], x + 6, y + 10)
        self.text(x + 18, y + 10, why["title"], width - 18, size=13.5, bold=True)
        paragraphs = [
            why["what"],
            *([f"Cause: {why['cause']}"] if why["fault"] else map(": ".join, why["steps"])),
        ]
        paragraphs += [f"In the whole feed: {finding['count']}", finding["advice"]] if finding else []
        y += 26
        for paragraph in paragraphs:
            for line in textwrap.wrap(paragraph, int(width / 11.5 / _LETTER))[: max(lines, 0)]:
                self.text(x, y + 4, line, width + 20)
                y, lines = y + 15, lines - 1
            y += 5

    def strip(self, x: float, y: float, width: float, side: Data, rows: Sequence[Data]) -> float:
        """Gives its bottom."""
        if not (strip := side["strip"]) or not strip["columns"]:
            return y
        label = 190 if width > 600 else 130
        columns = strip["columns"][-max(int((width - label - 40) / 84), 2) :]
        step, left = min((width - label - 40) / len(columns), 200), x + label + 8
        fault = (side["record"] and side["record"]["why"]["fault"]) or {}
        self.text(x, y + 8, f"{strip['label']}, node by node", width, bold=True)
        for at, column in enumerate(columns):
            self.text(
                left + at * step, y + 26, time_of_day(column["time"] * 10**6), step, size=10, colour=_SOFT
            )
        y += 34
        for row in [each for each in rows if any(each["id"] in column["cells"] for column in columns)][
            :_MOST_ROWS
        ]:
            cells = [column["cells"].get(row["id"], {}) for column in columns]
            is_cause, height = fault.get("cause") == row["id"], 20 + 18 * max(len(row["bands"]), 1)
            self.box(
                x + 1, y, label, height - 4, to_rgba(ORANGE, 0.12 * is_cause), ORANGE if is_cause else _LINE
            )
            self.text(x + 8, y + 11, row["name"], label - 10, bold=True, size=11)
            self.text(
                x + 8,
                y + 25,
                "the cause" if is_cause else row["caption"],
                label - 10,
                size=10,
                colour=ORANGE if is_cause else _SOFT,
            )
            for at, cell in enumerate(cells):
                if "mark" in cell:
                    self.mark(cell["mark"], left + at * step + 5, y + 8)
                    room = step - 16 + 36 * (at == len(cells) - 1)
                    self.text(
                        left + at * step + 14,
                        y + 8,
                        cell.get("words", ""),
                        room,
                        size=10,
                        colour=ORANGE if cell["mark"] == "fault" else _SOFT,
                    )
            for number, prefix in enumerate(row["bands"]):
                start = 0
                for band, run in groupby(
                    cell["bands"][number] if "bands" in cell else None for cell in cells
                ):
                    count = len(list(run))
                    span = count * step - 2 + 32 * (start + count == len(cells))
                    is_misled = fault.get("misled") == row["id"] and start + count == len(cells) - 1
                    if band is not None:
                        self._band(
                            left + start * step,
                            y + 17 + 18 * number,
                            span,
                            band,
                            _band_words(band, prefix, start == 0, len(row["bands"]) > 1),
                            is_misled,
                        )
                    start += count
            y += height
        return y

    def _band(self, x: float, y: float, width: float, band: Data, words: str, is_misled: bool) -> None:
        is_wrong, tone = (
            is_misled or "actual" in band,
            "#7d93ad" if band.get("tone") is None else TONES[band["tone"]],
        )
        self.box(
            x,
            y,
            width,
            15,
            to_rgba(tone, 0.24 * bool(band["words"])),
            ORANGE if is_wrong else "none" if band["words"] else _LINE,
            dashed=True,
        )
        self.text(
            x + 4,
            y + 8,
            words,
            width - 6,
            size=10,
            colour=ORANGE if is_wrong else _INK,
        )

    def _paint(
        self, drawn: Data, symbol: Symbol, view: Viewport, corner: np.ndarray, frame: Rectangle
    ) -> None:
        if "marks" in drawn:
            paths = list(
                (corner + view.pixels(np.array(drawn["marks"])))[:, None] + np.array(symbol.corners) * (1, -1)
            )
        else:
            paths = [corner + view.pixels(np.array(path)) for path in drawn.get("lines") or drawn["area"]]
        self._path(paths, symbol, "lines" not in drawn, frame)

    def _path(self, paths: list[np.ndarray], symbol: Symbol, is_closed: bool, frame: Rectangle) -> None:
        path = Path.make_compound_path(
            *(Path(np.vstack([each, each[:1]]), closed=True) if is_closed else Path(each) for each in paths)
        )
        fill = to_rgba(symbol.inside or symbol.colour, symbol.fill * is_closed)
        patch = PathPatch(
            path,
            facecolor=fill,
            edgecolor=symbol.colour,
            linewidth=symbol.weight,
            linestyle="--" if symbol.dashes else "-",
            joinstyle="round",
        )
        self._axes.add_artist(patch)
        patch.set_clip_path(frame)


def still(moment: Data, setup: Data, fences: Sequence[Sequence[Data]], heading: str) -> bytes:
    picture, is_single, top, bottom = Picture(heading), len(moment["sides"]) == 1, 26.0, 26.0
    width, height = map_size(len(moment["sides"]))
    for index, (side, own) in enumerate(zip(moment["sides"], setup["sides"], strict=True)):
        top = top if index % 2 else bottom
        x, y = 1 + index % 2 * (WIDTH - width - 2), top
        if own["title"]:
            picture.text(x, y + 8, own["title"], width, size=13, bold=True)
            y += 20
        if is_single:
            picture.why(width + 14 if "map" in side else x, y, width, 14, side)
        else:
            picture.why(x, y, width, 6, side)
            y += 130
        if "map" in side:
            picture.map(
                x,
                y,
                Viewport(**side["map"]["view"], width=width, height=height),
                fences[index],
                side["map"]["drawn"],
            )
        y += height + 6 if "map" in side or is_single else 0
        bottom = max(bottom, picture.strip(x, y, WIDTH - 2 if is_single else width, side, own["rows"]) + 6)
    return picture.png(bottom)


def live_still(moment: Data, fences: Sequence[Data], view: Viewport) -> bytes:
    picture = Picture(f"A live run: {moment.get('totals', '')}. Run the cell to watch it.")
    picture.map(1, 26, view, fences, moment["map"]["drawn"] if moment else [])
    for at, (name, counts, _) in enumerate(moment.get("nodes", [])[: view.height // 20]):
        picture.text(view.width + 14, 36 + 20 * at, f"{name}: {counts}", view.width)
    return picture.png(view.height + 30)


def _band_words(band: Data, prefix: str, is_first: bool, is_side: bool) -> str:
    if is_side:
        return f"{prefix} record" if band["words"] else f"no {prefix}"
    return f"{prefix * is_first} {band['words'] or 'nothing'}"


def _fence_names(fences: Sequence[Data], view: Viewport) -> list[tuple[str, np.ndarray]]:
    """A place in the upper part of each of the largest fences in view, where its name covers no other."""
    west, south, east, north = view.bounds
    edge = 40 * view.degrees_a_pixel
    areas = [
        (each["name"], shapely.make_valid(shapely.Polygon(each["area"][0], each["area"][1:])))
        for each in fences
        if "area" in each
    ]
    inner = shapely.box(west + edge, south + edge / 2, east - edge, north - edge / 4)
    largest = dict(sorted(((name, area & inner) for name, area in areas), key=lambda each: each[1].area))
    names: dict[str, np.ndarray] = {}
    for name, part in sorted(largest.items(), key=lambda each: -each[1].area)[:_MOST_NAMES]:
        upper = (
            part & shapely.box(west, (part.bounds[1] + part.bounds[3]) / 2, east, north)
            if part.area
            else part
        )
        for place in (
            shapely.get_coordinates(each.point_on_surface()) for each in (upper, part) if each.area
        ):
            if all(
                (np.abs(view.pixels(place) - view.pixels(each)) > (70, 14)).any() for each in names.values()
            ):
                names.setdefault(name, place)
    return list(names.items())


@contextmanager
def _any_letters() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
