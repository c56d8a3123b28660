"""Live: a live run that a notebook shows as a map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..runners.live.runner import LiveRunner

if TYPE_CHECKING:
    from .live_view import LiveView


class Live(LiveRunner):
    """Run a service on live sources, in the background. Nothing happens until `start()`.

    A notebook shows it as a map with counts. In a `with` block, it starts and stops by itself.

    Parameters
    ----------
    service : Service, chain or processor
        It is copied, so its own state does not change.
    *sources
        Each is one of `ge.sources`, an iterable of messages, a layer to poll, or a feed to play.
    record : path, optional
        A file for all that arrives, which `read_recording` opens. An earlier recording there is
        renamed, and any other file is refused.
    on_output : callable, optional
        `on_output(name, frame)` gets each output's new rows, in the run's thread.
    max_queue : int, default 100_000
        How many records may wait for the service.
    when_full : {"wait", "drop"}, default "wait"
        Whether sources then wait, which slows a TCP sender, or new messages and whole polls are dropped and counted.
    edit_layers : bool, optional
        Whether the service may edit a `FeatureLayer`. By default it may, unless a source is a `Play`, whose old
        events would overwrite today's rows. A `FeatureTable` is always edited.

    Examples
    --------
    A stop finishes what has been sent, even straight after the start.

    >>> import geoevent_nb as ge
    >>> reports = [{"id": "a", "speed": 50}, {"id": "b", "speed": 51}]
    >>> live = ge.Live(ge.Filter("speed > 50"), reports).start()
    >>> live.stop()
    >>> live.counts["received"], live.recent()["id"].tolist()
    (2, ['b'])
    """

    _view: LiveView | None = None

    def view(self, *, basemap: Any = "default") -> Any:
        """The widget, which is also what a notebook shows for the run itself. It replaces an earlier one.

        Parameters
        ----------
        basemap : optional
            As for `Stepper`.

        Returns
        -------
        ipywidgets.Widget
        """
        from .live_view import LiveView  # A run with no notebook needs no widget library.

        earlier, self._view = self._view, LiveView(self, basemap)
        if earlier is not None:
            earlier.close()
        return self._view

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**(self._view or self.view())._repr_mimebundle_(**options), "text/plain": repr(self)}

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self._view or self.view())

    def _refresh(self) -> None:
        if self._view is not None:
            self._view.refresh(now=not self.running)
