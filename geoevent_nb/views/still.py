"""A moment as a PNG, for a notebook that is opened with no kernel."""

from __future__ import annotations

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle, StepPatch
from matplotlib.path import Path

from ..model.errors import shortened
from .map.symbols import BLUE, GREEN, ORANGE, SYMBOLS, TONES, Symbol
from .map.viewport import Viewport, map_size
from .words import Data

WIDTH, SCALE = 880, 1.5
_INK, _SOFT, _LINE, _GROUND = "#1f2933", "#5f6b77", "#ced2d6", "#f1f2f3"
_MARKS = {
    "sent": ("o", GREEN),
    "held": ("s", BLUE),
    "mishap": ("*", _SOFT),
    "note": (".", _SOFT),
    "dropped": ("X", _SOFT),
    "fault": ("D", ORANGE),
}
_LETTER = 0.56  # Of the font's size.
_MOST_NAMES = 12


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
    ) -> Rectangle:
        box = Rectangle(
            (x, y),
            width,
            height,
            facecolor=fill,
            edgecolor=edge,
            linewidth=0.8,
        )
        self._axes.add_artist(box)
        return box

    def mark(self, kind: str, x: float, y: float) -> None:
        marker, colour = _MARKS[kind]
        self._axes.plot(x, y, marker=marker, color=colour, markersize=8, markeredgewidth=0)

    def bars(self, x: float, foot: float, width: float, heights: np.ndarray, colour: str) -> None:
        edges = np.linspace(x, x + width, len(heights) + 1)
        self._axes.add_artist(StepPatch(foot - heights, edges, baseline=foot, color=colour, linewidth=0))

    def image(self, x: float, y: float, view: Viewport, pixels: np.ndarray, bounds: Sequence[float]) -> None:
        """Lay a picture in Web Mercator on the map that is here, beneath its marks."""
        (left, bottom), (right, top) = view.pixels(np.reshape(bounds, (2, 2))) + np.array([x, y])
        extent = left, right, bottom, top
        self._axes.imshow(pixels, extent=extent, aspect="auto", interpolation="nearest", zorder=0.7)

    def map(self, x: float, y: float, view: Viewport, fences: Sequence[Data], drawn: Sequence[Data]) -> None:
        frame, corner = self.box(x, y, view.width, view.height, _GROUND, _LINE), np.array([x, y])
        frame.set_zorder(0.5)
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

    def caption(self, x: float, y: float, width: float, lines: int, side: Data, findings: Data) -> None:
        """What the Why tab says, as far as it fits."""
        columns = side["strip"]["columns"] if side["strip"] else []
        if not columns:
            return self.text(x, y + 10, "No event has been played.", width, colour=_SOFT)
        why = columns[-1]["why"]
        paragraphs = [why["what"], *map(": ".join, why["steps"])]
        for fault in why["faults"][:1]:
            finding = findings[fault["finding"]]
            paragraphs[1:] = [
                fault["what"],
                f"Cause: {fault['cause']}",
                f"In the whole feed: {finding['count']}",
                f"{'Fix' if finding['python'] else 'Advice'}: {finding['advice']}",
            ]
            why = fault | {"mark": "fault"}
        self.mark(why["mark"], x + 6, y + 10)
        self.text(x + 18, y + 10, why["title"], width - 18, size=13.5, bold=True)
        wrapped = [line for each in paragraphs for line in textwrap.wrap(each, int(width / 11.5 / _LETTER))]
        wrapped[lines - 1 :] = [f"{wrapped[lines - 1]} …"] if len(wrapped) > lines else wrapped[lines - 1 :]
        for at, line in enumerate(wrapped):
            self.text(x, y + 30 + 16 * at, line, width + 30)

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


def size_of_map(services: int) -> tuple[int, int]:
    return map_size(1) if services == 1 else (map_size(1)[0], 190)


def still(shown: Data, setup: Data, fences: Sequence[Sequence[Data]], heading: str) -> bytes:
    """Each service's map with its caption beside it, one service below another."""
    picture, y = Picture(heading), 26.0
    width, height = size_of_map(len(shown["sides"]))
    for side, own, parts in zip(shown["sides"], setup["sides"], fences, strict=True):
        if own["title"]:
            picture.text(1, y + 8, own["title"], WIDTH, size=13, bold=True)
            y += 20
        if "map" in side:
            view = Viewport(**side["map"]["view"], width=width, height=height)
            picture.map(1, y, view, parts, side["map"]["drawn"])
        left = width + 14 if "map" in side else 1
        picture.caption(left, y, WIDTH - left - 2, (height - 22) // 16, side, own["findings"])
        y += height + 6
    return picture.png(y)


def live_still(moment: Data, fences: Sequence[Data], view: Viewport) -> bytes:
    picture = Picture(f"A live run: {moment.get('totals', '')}. Run the cell to watch it.")
    picture.map(1, 26, view, fences, moment["map"]["drawn"] if moment else [])
    for at, (name, counts, _) in enumerate(moment.get("nodes", [])[: view.height // 20]):
        picture.text(view.width + 14, 36 + 20 * at, f"{name}: {counts}", view.width)
    return picture.png(view.height + 30)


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
