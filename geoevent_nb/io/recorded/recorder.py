"""Recorder: writes a live run as it happens.

A recording is JSON Lines: a header, then a line for each call to the service. A line counts once its newline is there,
so a file that a killed kernel left is whole up to its last call.
"""

from __future__ import annotations

import json
import os
import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ...model.batch import Batch, by_definition
from ...model.definition import Definition
from ...model.errors import InputError
from ..files.replacing import local_path, replacing_file
from .columns import plain_column, plain_definition
from .spellings import Spelled, plain_spellings

FORMAT = "geoevent_nb recording"
VERSION = 2
_LONGEST_HEADER = 1 << 20


class LiveStep(NamedTuple):
    """One call to a service: events, then the clock moves to `until`, then a poll may end."""

    batches: Sequence[Batch]  # Their causes put the rows in arrival order.
    until: int
    polled: str | None = None
    # Told of each part of the step once it is handled (True) or given up (False), for a source that waits to know.
    settle: Callable[[Sequence[Batch], bool], None] | None = None
    spelled: Sequence[Spelled] = ()  # Of these batches, or of a step that they were cut from.

    @property
    def size(self) -> int:
        return sum(map(len, self.batches))


class Recorder:
    def __init__(self, path: str | os.PathLike[str], feeds: Sequence[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f'record must be a path, such as "monday.recording", not {path!r}.')
        self.path = local_path(path)
        self._header = {"format": FORMAT, "version": VERSION, "run": uuid.uuid4().hex, "feeds": list(feeds)}
        self._numbers: dict[Definition, int] = {}
        self._file: IO[bytes] | None = None
        self._has_begun = False

    def check(self) -> None:
        """Refuse a path at which `open` would harm a file."""
        header = header_of(self.path) if self.path.is_file() else None
        if self._has_begun and header != self._header:
            raise InputError(f"{self.path} is no longer this run's recording. Make a new Live.")
        if header is None and self.path.exists() and (self.path.is_dir() or self.path.stat().st_size):
            raise InputError(
                f"{self.path} is there already, and is not a recording. Give record= another name."
            )

    def open(self) -> Path | None:
        """Begin, or go on after a stop. An earlier run's recording is moved aside, and this says where to."""
        earlier = None if self._has_begun else self._begin()
        try:
            self._file = self.path.open("ab")
        except OSError as error:
            raise InputError(f"Cannot record to {self.path}: {error.strerror}.") from None
        return earlier

    def _begin(self) -> Path | None:
        earlier = None
        with replacing_file(self.path) as draft:
            draft.write_bytes(_as_line(self._header))
            if self.path.exists() and self.path.stat().st_size:
                shutil.copymode(self.path, draft)
                names = (self.path.with_stem(f"{self.path.stem}.{number}") for number in count(1))
                earlier = self.path.rename(next(name for name in names if not name.exists()))
        self._has_begun = True
        return earlier

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def abandon(self) -> None:
        """Close a file that can no longer be written to."""
        with suppress(OSError):
            self.close()

    def describe(self, step: LiveStep) -> dict[str, Any]:
        """A step's line. It is made before the service runs, so that no event is handled that cannot be kept."""
        batches = by_definition([batch for batch in step.batches if len(batch)])
        line: dict[str, Any] = {"until": step.until}
        if step.polled is not None:
            line["polled"] = step.polled
        if batches:
            causes = np.sort(np.concatenate([batch.cause for batch in batches]))
            line["batches"] = [self._plain(batch, np.searchsorted(causes, batch.cause)) for batch in batches]
            if spellings := plain_spellings(step.spelled, causes):
                line["spellings"] = spellings
        return line

    def write_step(self, step: LiveStep, line: Mapping[str, Any]) -> None:
        self.write(line)
        for batch in step.batches:
            if len(batch):
                self._numbers.setdefault(batch.definition, len(self._numbers))

    def write(self, line: Mapping[str, Any]) -> None:
        assert self._file is not None
        self._file.write(_as_line(line))
        self._file.flush()

    def _plain(self, batch: Batch, order: np.ndarray) -> dict[str, Any]:
        definition = batch.definition
        known = self._numbers.get(definition)
        return {
            # Spelled out the first time. After that it goes by its number, counted in order of appearance.
            "definition": plain_definition(definition) if known is None else known,
            "order": order.tolist(),
            "clock": batch.clock.tolist(),
            "columns": [plain_column(batch[name], kind) for name, kind in definition.fields.items()],
        }


def _as_line(line: Mapping[str, Any]) -> bytes:
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"


def header_of(path: Path) -> dict[str, Any] | None:
    """The file's header, if it is a recording."""
    with path.open("rb") as file:
        try:
            header = json.loads(file.readline(_LONGEST_HEADER))
        except (ValueError, RecursionError):
            return None
    return header if isinstance(header, dict) and header.get("format") == FORMAT else None
