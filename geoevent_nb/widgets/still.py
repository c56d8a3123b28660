"""Still pictures: a map's features as SVG, and the picture that a saved notebook keeps of a widget."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..service.diagram import Diagram
from ..service.markup import Markup, shortened, tag
from .drawing import Feature, Pen, glyph, svg_path
from .viewport import Viewport

_FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_WIDTH, _GAP, _LINE = 880, 12, 16


class Column(NamedTuple):
    title: str
    diagram: Diagram
    map: Markup | None  # As wide as `column_width` says.
    map_height: int
    pens: Sequence[Pen]
    words: str


def map_svg(features: Iterable[Feature], labels: Mapping[str, np.ndarray], view: Viewport) -> Markup:
    paths = [svg_path(feature["properties"]["style"], _path(feature, view)) for feature in features]
    names = [
        tag(
            "text",
            shortened(name, 24),
            x=float(x),
            y=float(y),
            text_anchor="middle",
            font_size=10.5,
            fill="#7a6fd0",
        )
        for name, place in labels.items()
        for x, y in view.pixels(place[None])
    ]
    ground = tag("rect", width=view.width, height=view.height, fill="#8793a1", fill_opacity=0.1)
    size = {"width": view.width, "height": view.height, "viewBox": f"0 0 {view.width} {view.height}"}
    return tag("svg", ground, paths, names, overflow="hidden", class_="ge-inset", **size)


def column_width(count: int) -> int:
    return (_WIDTH - _GAP) // count - _GAP


def still(heading: str, columns: Sequence[Column]) -> str:
    width = column_width(len(columns))
    drawn = [_column(column, width) for column in columns]
    height = 34 + max(bottom for _, bottom in drawn)
    placed = [
        tag("g", parts, transform=f"translate({_GAP + at * (width + _GAP)} 30)")
        for at, (parts, _) in enumerate(drawn)
    ]
    return str(
        tag(
            "svg",
            tag("rect", width=_WIDTH, height=height, fill="#ffffff"),
            tag("text", heading, x=_GAP, y=20, font_weight=600),
            placed,
            xmlns="http://www.w3.org/2000/svg",
            width=_WIDTH,
            height=height,
            viewBox=f"0 0 {_WIDTH} {height}",
            font_family=_FONT,
            font_size=12,
            fill="#1f2933",
        )
    )


def _column(column: Column, width: int) -> tuple[list[Markup], int]:
    parts, y = [tag("text", column.title, y=12, font_weight=600)], 20 if column.title else 0
    scale = min(1.0, width / column.diagram.width)
    parts.append(tag("g", column.diagram.svg, transform=f"translate(0 {y}) scale({scale:.3f})"))
    y += round(column.diagram.height * scale) + 6
    if column.map is not None:
        parts.append(tag("g", column.map, transform=f"translate(0 {y})"))
        x, y = 0.0, y + column.map_height + 14
        for pen in column.pens:
            if x + 30 + 6.2 * len(pen.words) > width:
                x, y = 0.0, y + _LINE + 6
            parts += [glyph(pen, x + 10, y), tag("text", pen.words, x=x + 25, y=y + 4, font_size=11)]
            x += 34 + 6.2 * len(pen.words)
        y += 14
    for paragraph in column.words.splitlines():
        for line in textwrap.wrap(paragraph, int(width / 6.6)):
            y += _LINE
            parts.append(tag("text", line, y=y))
    return parts, y + _GAP


def _path(feature: Feature, view: Viewport) -> str:
    geometry = feature["geometry"]
    is_area = geometry["type"] == "MultiPolygon"
    paths = (
        [ring for polygon in geometry["coordinates"] for ring in polygon]
        if is_area
        else geometry["coordinates"]
    )
    drawn = (view.pixels(np.array(path)).round(1).ravel().tolist() for path in paths)
    return "".join(f"M{' '.join(f'{number:g}' for number in numbers)}{'z' * is_area}" for numbers in drawn)
