"""A matplotlib figure that a notebook shows as a picture. Import it late, since matplotlib is slow to load."""

from __future__ import annotations

import io

from matplotlib.figure import Figure

_DOTS_AN_INCH = 160


class NotebookFigure(Figure):
    """Until pyplot has been used, Jupyter shows a plain Figure as a line of text."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return png(self), {"width": round(self.get_figwidth() * 96)}


def png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=_DOTS_AN_INCH)
    return data.getvalue()
