"""A recording that is read by an input's definition, a chunk at a time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ..io.files.pieces import ClockSurvey, PieceEdge, true_edges
from ..model.batch import Batch
from ..model.definition import Definition
from ..model.errors import InputError, quietly
from ..schema.frames import to_batch
from .feeds import InputFile


class ChunkedInput:
    """A `ChunkedFeed` of one definition's events, named `address`.

    Where a chunk cannot be read by itself, or is read in another way than the first, the file is read whole.
    """

    def __init__(self, file: InputFile, name: str, address: str) -> None:
        self._file, self._name, self._address = file, name, address
        self._clocks, self._is_whole, self._has_failed = ClockSurvey(PieceEdge()), False, False
        self.files, self.warnings = [file.path], list[str]()
        with quietly():  # They come when it is played.
            try:
                first = next(file.chunks(name, ClockSurvey()), None)
            except InputError:
                first = None
            self._is_whole = first is None
            self.definition = self._batch(file.feed(name) if first is None else first).definition

    def chunks(self, rows: int, on_rows: Callable[[int], Any]) -> Generator[Batch, None, None]:
        self._clocks, self._has_failed = ClockSurvey(self._clocks.edge), False
        batches = [self._batch(self._file.feed(self._name))] if self._is_whole else self._while_alike()
        for batch in filter(len, batches):
            on_rows(len(batch))
            yield batch

    def was_read_rightly(self) -> bool:
        if self._has_failed:
            self._is_whole = True
        elif edges := true_edges([self._clocks], keeps_order=False, is_spaced=False):
            self._clocks = ClockSurvey(edges[0])
        else:
            return True
        return False

    def _while_alike(self) -> Iterator[Batch]:
        try:
            for batch in map(self._batch, self._file.chunks(self._name, self._clocks)):
                if _reading_of(batch.definition) != _reading_of(self.definition):
                    break
                yield batch
            else:
                return
        except InputError:  # The whole file may bear it. If not, it is raised then.
            pass
        self._has_failed = True

    def _batch(self, feed: pd.DataFrame) -> Batch:
        batch = to_batch(feed)
        return replace(batch, definition=batch.definition.replaced(name=self._address))


def _reading_of(definition: Definition) -> tuple[Any, ...]:
    return definition, *(definition.recognised.get(choice) for choice in ("x", "y", "crs", "latitude_first"))
