"""Panel: markup in a widget, with its clicks sent back."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..service.markup import joined

_SCRIPT = """
export default { render({ model, el }) {
  const draw = () => { el.innerHTML = model.get("html"); };
  model.on("change:html", draw);
  draw();
  // On press, since a playing Stepper may replace the target before the button comes up.
  const act = (event) => {
    const target = event.target.closest("[data-action], [data-node]");
    const { action = "node", value, node } = target?.dataset ?? {};
    if (target) model.send({ action, value: value ?? node });
  };
  el.addEventListener("mousedown", (event) => event.button === 0 && act(event));
  el.addEventListener("click", (event) => event.detail === 0 && act(event));
} };
"""


class Panel(anywidget.AnyWidget):
    """It takes only what `tag` built, or text. An element with `data-action` or `data-node` is a button."""

    _esm = _SCRIPT
    html = traitlets.Unicode("").tag(sync=True)

    def __init__(self, kind: str, act: Callable[[str, str], None] | None = None) -> None:
        super().__init__()
        self._dom_classes = ("ge-panel", f"ge-{kind}", "mathjax_ignore")
        self._act = act
        self.on_msg(self._clicked)

    def show(self, *children: object) -> None:
        self.html = str(joined(children))

    def _clicked(self, widget: Any, content: dict[str, str], buffers: Any) -> None:
        if self._act is not None:
            self._act(content["action"], content["value"])


class StyledPanel(Panel):
    """Each top-level widget has one, which brings the style sheet."""

    _css = Path(__file__).with_name("widgets.css").read_text(encoding="utf-8")
