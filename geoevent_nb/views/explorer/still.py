"""The Explorer as a PNG, for a notebook that is opened with no kernel."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...model.errors import counted
from ..map.symbols import BLUE, GREEN, GREY
from ..still import WIDTH, Picture
from ..words import Data
from .scene import MAP_SIZE, Scene

_BAR, _MAP, _ROW = 62, 84, 20  # Pixels: the foot of the time bar, the top of the map, and a row of the table.


def still(scene: Scene, ground: list[Data], table: Data | None) -> bytes:
    """The time bar, the map, and the open tab's first rows if they have been worked out."""
    overview, axis, (width, height) = scene.overview(), scene.axis.data(), MAP_SIZE
    chosen = f"{overview['events']:,} of {counted(len(scene.feed.batch), 'event')}, {overview['when']}"
    where = f", where {overview['where']}" if overview["where"] else ""
    colour = f", coloured by {overview['colour']}" if overview["colour"] else ""
    picture = Picture(f"{chosen}{where}{colour}. Run the cell to explore them.")
    every = np.array(scene.axis.counts(scene.feed.batch.clock))
    starts = axis["start"] + axis["width"] * np.arange(axis["bins"], dtype=np.int64)
    first, last = overview["window"] or (-np.inf, np.inf)
    met = np.where((starts + axis["width"] > first) & (starts < last), overview["counts"], 0)
    for counts, fill in ((every, "#c9cfd6"), (met, BLUE)):
        picture.bars(1, _BAR, WIDTH - 2, counts * 36 / every.max(), fill)
    if overview["sent"]:
        picture.bars(1, _BAR + 5, WIDTH - 2, np.minimum(overview["sent"], 1) * 4, GREEN)
    for time, label in axis["ticks"]:
        share = (time - axis["start"]) / axis["width"] / axis["bins"]
        if share < 0.93:
            picture.text(1 + share * WIDTH, _BAR + 13, label, 90, size=10, colour=GREY)
    if scene.has_map:
        view = (
            scene.view
            if (scene.view.width, scene.view.height) == MAP_SIZE
            else replace(scene.view, width=width, height=height)
        )
        raster = scene.raster(view)
        marks = [each for each in scene.marks(view) if each["symbol"] != "named"]
        picture.map(1, _MAP, view, [*ground, *scene.fences.parts], marks)
        picture.image(1, _MAP, view, np.asarray(raster.image.convert("RGBA")), raster.bounds)
    if table is not None and table["columns"]:
        _table(picture, width + 14 if scene.has_map else 1, table, height // _ROW - 1)
    return picture.png(_MAP + height + 2)


def _table(picture: Picture, left: float, table: Data, rows: int) -> None:
    lines = [[name for name, _ in table["columns"]], *(cells for _, cells in table["rows"][:rows])]
    letters = np.array([[min(len(cell), 16) + 2 for cell in line] for line in lines]).max(axis=0)
    widths = letters / letters.sum() * min(WIDTH - left, MAP_SIZE[0])
    for column, ((_, kind), room) in enumerate(zip(table["columns"], widths, strict=True)):
        is_number = kind == "number"
        x = left + widths[:column].sum() + (room - 6) * is_number
        for row, line in enumerate(lines):
            side = "right" if is_number else "left"
            picture.text(
                x, _MAP + _ROW * (row + 0.5), line[column], room + 8, size=10.5, bold=not row, ha=side
            )
