"""Live: a live run that a notebook shows as a map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..runners.live.runner import LiveRunner

if TYPE_CHECKING:
    from .live_view import LiveView


class Live(LiveRunner):
    """Run a service on live sources, in the background. Nothing happens until `start()`.

    A source is one of `ge.sources`, an iterable of messages, a layer to poll, or a feed to play.
    `on_output(name, frame)` gets each output's new rows, in the run's thread. `record` is a path for all that is
    received, which `read_recording` opens. When `max_queue` records are waiting, the sources wait too, or with
    `when_full="drop"` new records are dropped and counted.
    """

    _view: LiveView | None = None

    def view(self, *, basemap: Any = "default") -> Any:
        """The widget, which is also what a notebook shows for the run itself. It replaces an earlier one."""
        from .live_view import LiveView  # A run with no notebook needs no widget library.

        earlier, self._view = self._view, LiveView(self, basemap)
        if earlier is not None:
            earlier.close()
        return self._view

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**(self._view or self.view())._repr_mimebundle_(**options), "text/plain": repr(self)}

    def _refresh(self) -> None:
        if self._view is not None:
            self._view.refresh(now=not self.running)
