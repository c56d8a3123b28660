"""Lint's findings on a Stepper's services, worked out in the background."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from ..analysis.finding import Finding
from ..analysis.lint import lint
from ..views.results.saved_report import shown
from ..views.stepper.service_view import ServiceView
from .frame import problem_in_words


class Linter:
    def __init__(self, feeds: tuple[Any, ...]) -> None:
        self._feeds = tuple(map(_kept, feeds))
        self._fixes: WeakKeyDictionary[ServiceView, dict[str, Any]] = WeakKeyDictionary()
        self._turn = threading.Lock()
        self.problem: str | None = None

    def fixes(self, side: ServiceView) -> dict[str, Any]:
        """Each fixed service known so far, by its finding's name."""
        return self._fixes.get(side, {})

    def accept(self, side: ServiceView, findings: Sequence[Finding]) -> None:
        side.found([shown(each) for each in findings])
        fixable = (each for each in findings if each.fixed is not None and each.positions)
        self._fixes[side] = {shown(each).name: each.fixed for each in fixable}

    def check(self, sides: Sequence[ServiceView]) -> bool:
        """Lint those that are new, and say whether any was."""
        with self._turn:
            new = [side for side in sides if side not in self._fixes]
            for side in new:
                try:
                    self.accept(side, lint(side.playback.service, *self._feeds))
                except Exception as error:  # The replay itself worked, and is still worth showing.
                    self._fixes[side], self.problem = (
                        {},
                        f"lint could not check this service. {problem_in_words(error)}",
                    )
        return bool(new)

    def start(self, sides: Sequence[ServiceView], done: Callable[[], None]) -> None:
        def work() -> None:
            if self.check(sides):
                done()

        if any(side not in self._fixes for side in sides):
            threading.Thread(target=work, name="geoevent_nb lint", daemon=True).start()


def _kept(feed: Any) -> Any:
    """Findings come later, and must not follow edits that the user makes meanwhile."""
    if type(feed) is dict:
        return {name: _kept(each) for name, each in feed.items()}
    return feed.copy(deep=pd.__version__ < "3") if isinstance(feed, pd.DataFrame) else feed
