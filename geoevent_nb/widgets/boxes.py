"""Small helpers over ipywidgets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets

from ..model.errors import GeoEventError
from ..service.markup import tag
from .panel import StyledPanel


class Problems(StyledPanel):
    """Shows a callback's error, which Jupyter would show nowhere."""

    def __init__(self) -> None:
        super().__init__("problems")

    def guarding(self, callback: Callable[..., object]) -> Callable[..., None]:
        def guarded(*arguments: Any, **options: Any) -> None:
            try:
                self.show()
                callback(*arguments, **options)
            except Exception as error:
                words = str(error) if isinstance(error, GeoEventError) else f"{type(error).__name__}: {error}"
                self.show(tag("div", words, role="alert"))

        return guarded


def box(kind: str, *children: ipywidgets.Widget) -> ipywidgets.Box:
    return ipywidgets.Box(children, _dom_classes=(f"ge-{kind}",))


def button(words: str, tooltip: str, kind: str, click: Callable[[], object]) -> ipywidgets.Button:
    made = ipywidgets.Button(description=words, tooltip=tooltip, _dom_classes=(f"ge-{kind}",))
    made.on_click(lambda _: click())
    return made


def close_all(widget: Any) -> None:
    """ipywidgets keeps every widget, and all that it refers to, until it is closed."""
    for holder in ("children", "layers", "controls"):
        for part in getattr(widget, holder, ()):
            close_all(part)
    for holder in ("layout", "style", "icon"):
        if isinstance(part := getattr(widget, holder, None), ipywidgets.Widget):
            part.close()
    ipywidgets.Widget.close(widget)
