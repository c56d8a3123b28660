"""Linter: has the judge look at a Stepper's services, in the background or at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from ..analysis.finding import Finding
from ..views.stepper.service_view import ServiceView
from .frame import problem_in_words


class Linter:
    def __init__(self, lock: AbstractContextManager[object], found: Callable[[], None]) -> None:
        """Findings are handed over, and `found` is called, while `lock` is held."""
        self._lock, self._found = lock, found
        self._turn = threading.Lock()
        self._thread: threading.Thread | None = None
        self._checking: list[ServiceView] = []
        self.problem: str | None = None

    def check(self, sides: Sequence[ServiceView]) -> None:
        """Lint those that are new. Do not hold `lock` meanwhile: another thread may be waiting for it."""
        with self._turn:
            results = [(side, self._findings(side)) for side in sides if not side.is_judged]
            with self._lock:
                for side, findings in results:
                    side.show_findings(findings)
                    side.is_judged = True
                if results:
                    self._found()

    def start(self, sides: Sequence[ServiceView]) -> threading.Thread | None:
        """`check` in the background, if there is anything to do."""
        if all(side.is_judged for side in sides):
            return None
        if self._thread is None or not self._thread.is_alive() or self._checking != list(sides):
            self._checking = list(sides)
            self._thread = threading.Thread(
                target=self.check, args=[self._checking], name="geoevent_nb lint", daemon=True
            )
            self._thread.start()
        return self._thread

    def _findings(self, side: ServiceView) -> list[Finding]:
        try:
            return side.judge()
        except Exception as error:  # The replay itself worked, and is still worth showing.
            self.problem = f"lint could not check this service. {problem_in_words(error)}"
            return []
