"""Recording: what a live run received, for `replay`, the Stepper and `lint`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..model.batch import Batch, by_definition, concatenate
from ..model.clock import NEVER, show_moment
from ..model.definition import Definition
from ..model.errors import InputError
from ..schema.feed import FeedHolder
from ..schema.frames import to_frame
from ..schema.numeric_text import mark_numeric_text
from .recorded.columns import restored_column, restored_definition
from .recorded.growth import combined, widened
from .recorded.problems import Problem, problem_table
from .recorded.recorder import VERSION, header_of
from .recorded.spellings import as_sent

_ROWS_AT_ONCE = 20_000  # Held as Python values before they are packed into arrays.


def read_recording(path: str | os.PathLike[str]) -> Recording:
    """Open what `Live(..., record=path)` wrote, up to its last whole batch. The run may still be going.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Recording

    Examples
    --------
    >>> import tempfile
    >>> import geoevent_nb as ge
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ge.Live(ge.NoOperation(), [{"id": "a"}, "junk"], record=f"{folder}/run.recording").start().stop()
    ...     recording = ge.read_recording(f"{folder}/run.recording")
    >>> len(recording), recording.complete, recording.problems["record"].tolist()
    (1, True, ['junk'])
    """
    path = Path(path).expanduser()
    try:
        header = header_of(path)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    if header is None:
        raise InputError(f"{path} is not a recording made by Live(record=...). Open a table with read_feed.")
    if header.get("version") not in range(1, VERSION + 1):
        raise InputError(f"{path} was made by a later release of geoevent_nb. Upgrade to use it.")
    with path.open("rb") as file:
        return Recording(file, path.name)


@dataclass
class Contents:
    """All that a replay needs of a recording."""

    names: list[str] = field(default_factory=list)  # The feeds that were listened to.
    batches: list[Batch] = field(default_factory=list)  # Their causes are their rows' positions.
    # For each: the number of events before it, its time and its feed.
    poll_ends: list[tuple[int, int, str]] = field(default_factory=list)
    answers: dict[str, list[Any]] = field(default_factory=dict)  # What real layers answered, by node.
    # The positions of the events that the service failed on, each with the node whose layer refused it, if one did.
    failures: list[tuple[int, str | None]] = field(default_factory=list)
    until: int = NEVER  # Where the clock stood at the end.


class Recording(FeedHolder):
    """A live run's events in their order, with its poll ends, its clock and its layers' answers.

    `read_recording` makes one. Give it to `replay`, `Stepper`, `lint` or `sources.Play` in place of feeds.
    Its length is its number of events.

    Examples
    --------
    A field that came late is null in the events before it.

    >>> import tempfile
    >>> import geoevent_nb as ge
    >>> messages = [{"id": "a"}, {"id": "b", "speed": 5}]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ge.Live(ge.NoOperation(), messages, record=f"{folder}/run.recording").start().stop()
    ...     recording = ge.read_recording(f"{folder}/run.recording")
    >>> ge.replay(ge.Filter("speed IS NULL"), recording).output["id"].tolist()
    ['a']
    """

    def __init__(self, lines: Iterable[bytes], label: str) -> None:
        self._label = label
        self.contents = Contents()
        self._version, self._spellings = VERSION, dict[str, dict[int, str]]()  # By field, then by position.
        self._problems: list[Problem] = []
        self._length, self._complete = 0, False
        tables: list[_DefinitionRows] = []
        for number, line in enumerate(lines, 1):
            self._complete = False
            if not line.endswith(b"\n"):
                break
            try:
                self._take(json.loads(line), tables)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise InputError(
                    f"Line {number} of {label} is damaged ({error}). Cut the file before that line to read the rest."
                ) from None
        try:
            self.contents.batches = _grown([table.batch() for table in tables], self._version)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{label} is damaged: a value does not fit its field ({error}).") from None

    @property
    def feeds(self) -> dict[str, pd.DataFrame]:
        """The events as they were sent, as an ordinary feed for each name. A field has one type, as in a file."""
        named: dict[str, list[Batch]] = {}
        for batch in self.contents.batches:
            named.setdefault(batch.definition.name, []).append(batch)
        return {
            name: mark_numeric_text(to_frame(as_sent(combined(batches), self._spellings)))
            for name, batches in named.items()
        }

    @property
    def feed(self) -> pd.DataFrame:
        """Its one feed."""
        feeds = self.feeds
        if len(feeds) != 1:
            advice = f" Choose one, such as recording.feeds[{next(iter(feeds))!r}]." if feeds else ""
            raise InputError(f"{self._label} holds {len(feeds)} feeds, and one is needed here.{advice}")
        return next(iter(feeds.values()))

    @property
    def problems(self) -> pd.DataFrame:
        """What `Live.problems` showed, with no limit on its length."""
        return problem_table(self._problems)

    @property
    def complete(self) -> bool:
        """Whether it ends with a stop that finished all that had been sent.

        It does not if the run is still going, its kernel was killed, or the stop cut a source off or left records
        in the queue. `problems` tells of the last two.
        """
        return self._complete

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        names = dict.fromkeys(batch.definition.name for batch in self.contents.batches)
        parts = [f"{self._length:,} events{' of ' if names else ''}{', '.join(names)}"]
        parts += [f"{len(self.contents.poll_ends):,} polls"] if self.contents.poll_ends else []
        parts += [f"{len(self._problems):,} problems"] if self._problems else []
        parts += [f"to {show_moment(self.contents.until)} UTC"] if self.contents.until != NEVER else []
        parts += [] if self._complete else ["incomplete"]
        return f"<Recording {self._label}: {'; '.join(parts)}>"

    def _take(self, line: Mapping[str, Any], tables: list[_DefinitionRows]) -> None:
        self.contents.names += line.get("feeds", ())
        self._version, self._complete = line.get("version", self._version), "stopped" in line
        self._problems += [Problem(*problem) for problem in line.get("problems", ())]
        before = self._length
        for batch in line.get("batches", ()):
            definition = batch["definition"]
            if not isinstance(definition, int):
                tables.append(_DefinitionRows(restored_definition(definition)))
            tables[definition if isinstance(definition, int) else -1].add(batch, before)
            self._length += len(batch["clock"])
        for name, turns, texts in line.get("spellings", ()):
            self._spellings.setdefault(name, {}).update(
                zip((before + turn for turn in turns), texts, strict=True)
            )
        if "failed" in line:
            self.contents.failures += [(position, line["failed"]) for position in range(before, self._length)]
        if "until" in line:
            if line["until"] < self.contents.until:
                raise ValueError("its clock runs backwards")
            self.contents.until = line["until"]
        if "polled" in line:
            self.contents.poll_ends.append((self._length, self.contents.until, line["polled"]))
        for node, answers in line.get("answers", {}).items():
            self.contents.answers.setdefault(node, []).append(answers)


class _DefinitionRows:
    """The rows of one definition, as they are read."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._packed: list[Batch] = []
        self._loose: list[list[Any]] = [[] for _ in range(2 + len(definition.fields))]

    def add(self, batch: Mapping[str, Any], before: int) -> None:
        positions = [before + turn for turn in batch["order"]]
        for column, values in zip(self._loose, [positions, batch["clock"], *batch["columns"]], strict=True):
            if len(values) != len(positions):
                raise ValueError("its columns differ in length")
            column += values
        if len(self._loose[0]) >= _ROWS_AT_ONCE:
            self._pack()

    def batch(self) -> Batch:
        self._pack()
        return replace(concatenate(self._packed), definition=self._definition)

    def _pack(self) -> None:
        positions, clock, *loose = self._loose
        fields = zip(self._definition.fields.items(), loose, strict=True)
        columns = {name: restored_column(values, kind) for (name, kind), values in fields}
        self._packed.append(
            Batch.of(self._definition, columns, np.array(clock, np.int64), np.array(positions, np.int64))
        )
        self._loose = [[] for _ in self._loose]


def _grown(batches: list[Batch], version: int) -> list[Batch]:
    """A feed whose definitions followed one another has the last one's fields throughout, as a file would.

    Each event keeps the types and tags that it had, but in version 1 a field that became text is so from the start.
    """
    named: dict[str, list[Batch]] = {}
    for batch in batches:
        named.setdefault(batch.definition.name, []).append(batch)
    grown = []
    for own in named.values():
        is_succession = all(one.cause[-1] < other.cause[0] for one, other in pairwise(own))
        grown += by_definition(widened(own, as_seen=version > 1)) if is_succession else own
    return grown
