"""Still pictures for reports. matplotlib loads only when one is shown, and pyplot's state is never touched."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING

from ..markup import Markup, tag

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#7b8794"


def new_figure(width: float, height: float) -> Figure:
    from .figure import NotebookFigure

    return NotebookFigure(figsize=(width, height), layout="constrained", facecolor="white")


def plain(text: object) -> str:
    """A name as a label, which matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def tidy(figure: Figure) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)


def picture(figure: Figure, description: str) -> Markup:
    from .figure import png

    tidy(figure)
    source = f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"
    return tag("img", src=source, alt=description, width=round(figure.get_figwidth() * 96))
