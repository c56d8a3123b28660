"""Frame: what the Stepper's and Live's widgets have in common."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import DisplayHandle, display

from ..model.errors import GeoEventError
from ..views import assets
from ..views.markup import Markup
from ..views.page import STILL_TEXT
from .page_output import is_for_a_page, show_in_page


class Renderer(anywidget.AnyWidget):
    """A renderer of views/. Its data goes as JSON text, which ipywidgets need not search for buffers."""

    _css = assets.styles("stepper.css", "live.css")
    setup = traitlets.Unicode("{}").tag(sync=True)
    fences = traitlets.Unicode("[]").tag(sync=True)
    moment = traitlets.Unicode("{}").tag(sync=True)

    def __init__(self, act: Callable[[str, Any], None]) -> None:
        super().__init__()
        self.add_class("ge-host")
        self.on_msg(lambda _, content, __: act(content["action"], content.get("value")))

    def show(self, **parts: object) -> None:
        with self.hold_sync():
            for name, data in parts.items():
                setattr(self, name, json.dumps(data, separators=(",", ":"), allow_nan=False))


class Frame(ipywidgets.VBox):
    """It shows a still picture after itself, which stays when the notebook is opened with no kernel."""

    _still_output: DisplayHandle | None = None
    _cover: ipywidgets.Box | None = None

    def close(self) -> None:
        """Free the widget and its replay."""
        if getattr(self, "comm", None) is not None:
            close_all(self)
            if self._cover is not None:
                close_all(self._cover)

    def _still(self) -> bytes:
        raise NotImplementedError

    def _displayed(self) -> None:
        """Called once the widget is on its way to the screen, and before its picture is taken."""

    def _in_page(self) -> Markup | None:
        """Itself as part of a saved page. None if it needs a kernel, and the page then has its picture."""
        return None

    def _ipython_display_(self) -> None:
        if is_for_a_page() and (part := self._in_page()) is not None:
            return show_in_page(part)
        # Within one output JupyterLab would prefer the dead widget.
        self.add_class("ge-has-still")
        display(self._repr_mimebundle_(), raw=True)
        self._displayed()
        self._picture = self._still()
        self._still_output = DisplayHandle()
        self._show_picture(self._still_output.display)

    def _replace_still(self, picture: bytes) -> None:
        if self._still_output is not None:
            self._picture = picture
            self._show_picture(self._still_output.update)

    def _cover_still(self) -> None:
        """Outside Jupyter's own pages our CSS cannot reach the picture. There, an empty widget takes its place."""
        if self._still_output is not None and self._cover is None:
            self._cover = ipywidgets.Box()
            self._show_picture(self._still_output.update)

    def _show_picture(self, show: Callable[..., object]) -> None:
        from ..views.still import WIDTH  # matplotlib is slow to load.

        bundle = {} if self._cover is None else self._cover._repr_mimebundle_()
        bundle |= {
            "image/png": base64.b64encode(self._picture).decode(),
            "text/plain": STILL_TEXT,
        }
        show(bundle, raw=True, metadata={"image/png": {"width": WIDTH}})


def problem_in_words(error: Exception) -> str:
    """For a callback's error, which Jupyter would show nowhere."""
    return str(error) if isinstance(error, GeoEventError) else f"{type(error).__name__}: {error}"


def close_all(widget: Any) -> None:
    """ipywidgets keeps every widget, and all that it refers to, until it is closed."""
    for holder in ("children", "layers", "controls"):
        for part in getattr(widget, holder, ()):
            close_all(part)
    for holder in ("layout", "style", "default_style", "dragging_style"):
        if isinstance(part := getattr(widget, holder, None), ipywidgets.Widget):
            part.close()
    ipywidgets.Widget.close(widget)
