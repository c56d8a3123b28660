"""SyncRule: what `Geofences.synced` was told."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ...model.clock import Duration, duration, show_duration
from ...model.errors import InputError
from ...model.options import text


@runtime_checkable
class FenceSource(Protocol):
    """A processor or a chain."""

    def geoevent_graph(self) -> Any: ...

    def __or__(self, other: Any) -> Any: ...


class SyncOptions(NamedTuple):
    """How events become fences, checked. The durations are in nanoseconds."""

    name_field: str | None
    category: str | None
    category_field: str | None
    expire: int | None
    every: int | None

    @classmethod
    def of(
        cls,
        name_field: str | None,
        category: str | None,
        category_field: str | None,
        expire: Duration | None,
        every: Duration | None,
    ) -> SyncOptions:
        return cls(
            None if name_field is None else text(name_field, "name_field"),
            None if category is None else text(category, "category"),
            None if category_field is None else text(category_field, "category_field"),
            None if expire is None else duration(expire, "expire"),
            None if every is None else duration(every, "every"),
        )

    def given(self) -> dict[str, str]:
        """Those that are set, as a user would write them."""
        values = {option: value for option, value in self._asdict().items() if value is not None}
        return {
            option: show_duration(value) if type(value) is int else value for option, value in values.items()
        }

    def call(self, source: str) -> str:
        """The Python that makes such fences from a source, which is Python too."""
        options = "".join(f", {option}={value!r}" for option, value in self.given().items())
        return f"ge.Geofences.synced({source}{options})"


@dataclass(frozen=True, eq=False)
class SyncRule:
    """The identity of one set of synced fences, which its selections share, and what a service first makes of it.

    Once it is in a service, the graph has the last word: a fix or a sweep may have changed its source or its options.
    """

    source: FenceSource
    options: SyncOptions

    def __post_init__(self) -> None:
        if isinstance(self.source, type) or not isinstance(self.source, FenceSource):
            raise InputError(
                f"Geofences.synced takes a processor or a chain, such as ge.Input('Tugs') | ge.BufferCreator(300), not "
                f"a {type(self.source).__name__}. The feed itself goes to replay, beside the others."
            )

    def __deepcopy__(self, memo: object) -> SyncRule:
        return self

    def in_service(self) -> str | None:
        """The Python for these fences, while a service that has them is being written out."""
        write = (_WRITERS.get() or {}).get(self)
        return None if write is None else write()


_WRITERS: ContextVar[Mapping[SyncRule, Callable[[], str]] | None] = ContextVar("fence writers", default=None)


@contextmanager
def written_by(writers: Mapping[SyncRule, Callable[[], str]]) -> Iterator[None]:
    """Meanwhile, a `repr` has these functions write the fences of their rules."""
    token = _WRITERS.set(writers)
    try:
        yield
    finally:
        _WRITERS.reset(token)
