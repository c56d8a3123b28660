"""How each thing on a map is drawn. Marks differ in shape as well as in colour."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..words import Data

GREEN, ORANGE, BLUE, GREY = "#009e73", "#e0620d", "#2a7de1", "#8793a1"
TONES = ("#6f6fe0", "#d1a514", "#2aa5b8", "#c566b5", "#6fa83c", "#a5826b")  # As .ge-tone-N in stepper.css.


class Symbol(NamedTuple):
    words: str  # For the legend, which leaves out a symbol that has none.
    colour: str
    corners: list[list[float]] | None = None  # A mark's outline in pixels, with y up. A line has none.
    weight: float = 1.0
    fill: float = 0.0
    dashes: str | None = None
    inside: str | None = None  # The fill's colour, if it is not the outline's.


def _star(corners: int, radius: float, turn: float = 0.0, waist: float = 1.0) -> list[list[float]]:
    angles = np.radians(turn) + np.linspace(0, 2 * np.pi, corners, endpoint=False)
    reach = radius * np.where(np.arange(corners) % 2, waist, 1.0)
    return list((reach[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])).round(2).tolist())


# In the order drawn.
SYMBOLS = {
    "ground": Symbol("", GREY, _star(6, 2), weight=0.7, fill=0.1),
    "fence": Symbol("", TONES[0], _star(8, 4), fill=0.2),
    "shape": Symbol("", GREY, _star(6, 3), weight=1.5, fill=0.12),
    "output": Symbol("output geometry", GREEN, _star(4, 4, 45), weight=1.5, fill=0.15),
    "dropped": Symbol("nothing sent", GREY, _star(3, 3, 180), fill=0.8),
    "sent": Symbol("sent", GREEN, _star(6, 3), fill=0.9),
    "held": Symbol("held", BLUE, _star(4, 4.4, 45), fill=0.9),
    "flagged": Symbol("gone, but has a row", GREY, _star(8, 6, 45, 0.35), fill=0.9),
    "trail": Symbol("", BLUE, weight=1.5),
    "join": Symbol("joined", GREEN, _star(12, 7), weight=2),
    "jump": Symbol("", ORANGE, weight=1.5, dashes="5 4"),
    "seen": Symbol("this track", BLUE, _star(10, 3), fill=1),
    "hidden": Symbol("hidden event", BLUE, _star(10, 3.8), weight=1.5, fill=1, inside="#ffffff"),
    "orphan": Symbol("gone, but its row stays", ORANGE, _star(8, 7, 45, 0.35), fill=0.9),
    "evicted": Symbol("evicted", BLUE, _star(10, 6.5, 0, 0.45), fill=0.9),
    "fault": Symbol("fault", ORANGE, _star(4, 5.5), fill=1),
    "remembered": Symbol("", ORANGE, _star(4, 9, 45), weight=2),
    "current": Symbol("", BLUE, _star(20, 11), weight=2.5),
    # The Explorer's.
    "place": Symbol("place", ORANGE, _star(12, 4), weight=1.5, fill=0.35),
    "named": Symbol("", ORANGE, _star(4, 0)),
    "route": Symbol("this track", BLUE, weight=1.6),
    "report": Symbol("", BLUE, _star(8, 2), fill=1),
    "stop": Symbol("stop", BLUE, _star(12, 4.5), weight=2, fill=1, inside="#ffffff"),
    "100 outputs": Symbol("100 or more", "#ffffff", _star(4, 11), fill=1, inside=GREEN),
    "10 outputs": Symbol("10 or more", "#ffffff", _star(4, 8), fill=1, inside=GREEN),
    "1 output": Symbol("output", "#ffffff", _star(4, 5.5), fill=1, inside=GREEN),
}


def mark(symbol: str, place: Any, label: str | None = None) -> Data:
    return {"symbol": symbol, "marks": [place]} | ({} if label is None else {"label": label})


def line(symbol: str, places: list[Any]) -> Data:
    """It is cut where it would cross the map's seam."""
    cuts = [at for at in range(1, len(places)) if abs(places[at][0] - places[at - 1][0]) > 180]
    return {
        "symbol": symbol,
        "lines": [places[start:stop] for start, stop in pairwise([0, *cuts, len(places)])],
    }


def outline(part: Any) -> Data:
    """A simple geometry in degrees, as `marks`, `lines` or the rings of an `area`."""
    if part.geom_type == "Polygon":
        # Holes run the other way round, which is how matplotlib knows them.
        return {"area": [_places(ring) for ring in shapely.get_rings(shapely.orient_polygons(part))]}
    return {"marks": _places(part)} if part.geom_type == "Point" else {"lines": [_places(part)]}


def _places(geometry: Any) -> Any:
    return shapely.get_coordinates(geometry).round(6).tolist()
