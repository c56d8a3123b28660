"""What keeps a replay away from real layers, whoever holds them: it edits none, and asks each question once.

Both are context variables, so a replay in one thread does not touch a live run in another.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


class LayerAnswers:
    """What real layers have answered, so that several replays see the same rows and ask for them once."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, dict[Any, Any]] = {}
        self._lock = threading.RLock()

    @staticmethod
    def in_use() -> LayerAnswers:
        """Those of the `shared` block that the caller is in, or else new ones."""
        return _shared.get() or LayerAnswers()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Give these answers to every replay that this thread sets up inside the block."""
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)

    @contextmanager
    def to(self, question: Hashable) -> Iterator[dict[Any, Any]]:
        """The answers to one kind of question, to read and add to. Another thread waits, and so need not ask."""
        with self._lock:
            yield self._answers.setdefault(question, {})

    def __deepcopy__(self, memo: object) -> LayerAnswers:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return LayerAnswers, ()


@dataclass(frozen=True)
class Rehearsal:
    """Work on recorded events. While it runs, a real layer passes over every edit."""

    answers: LayerAnswers | None = None  # None in a live run, which asks afresh and does edit a FeatureTable.
    on_withheld: Callable[[str], None] | None = None  # It gets the URL of each layer that is spared.

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        token = _current.set(self)
        try:
            return work(*arguments)
        finally:
            _current.reset(token)


_shared: ContextVar[LayerAnswers | None] = ContextVar("shared answers", default=None)
_current: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)
current_rehearsal = _current.get
