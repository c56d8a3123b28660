"""Harm: the rows that a fault costs, counted and put in words."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..model.columns import objects, to_python
from ..model.errors import counted, listed, shortened
from ..runners.rows import Rows
from .differences import Differences, Unequal
from .positions import united
from .words import agreeing, in_a_row

# "stays" is a stored row that should have gone. "noted" is an event that a finding counts, with no row wrong.
Kind: TypeAlias = Literal["blank", "changed", "lost", "late", "false", "stays", "noted"]

_PHRASES: dict[Kind, str] = {
    "blank": "[has|have] no {fields}",
    "changed": "[has|have] the wrong {fields}",
    "lost": "[is|are] lost",
    "late": "[is|are] late",
    "false": "[is|are] false",
    "stays": "[stays|stay]",
    "noted": "[is|are] affected",
}


@dataclass(frozen=True)
class Terms:
    """What a finding calls its rows, and what it says of each kind. In a phrase, `[is|are]` agrees with the number."""

    noun: str = "output event"
    phrases: Mapping[Kind, str] = field(default_factory=dict)
    total: int = 0  # How many there should be, where that is known.

    def phrase(self, kind: Kind, number: int, fields: Iterable[str]) -> str:
        words = agreeing(self.phrases.get(kind, _PHRASES[kind]), number)
        return words.replace("{fields}", listed(fields, 2))


class Part(NamedTuple):
    """Harmed rows of one kind, in one output. With no output, they are counted at a node or in the feed."""

    output: str | None
    kind: Kind
    rows: Rows
    numbers: np.ndarray  # Of `rows`.
    unequal: tuple[Unequal, ...] = ()  # For blank and changed rows: their values, and the right ones.

    @property
    def positions(self) -> np.ndarray:
        return self.rows.recorded[self.numbers]

    def wrong_values(self, number: int) -> Iterator[tuple[str, Any, Any]]:
        """Each wrong field of one row, with its value and the right one."""
        for name, rows, ours, theirs, _ in self.unequal:
            for at in np.flatnonzero(rows == number)[:1]:
                yield name, to_python(ours[at : at + 1])[0], to_python(theirs[at : at + 1])[0]

    def wrong_fields(self) -> list[str]:
        return [each.field for each in self.unequal if np.isin(each.rows, self.numbers, kind="table").any()]


class HarmedRow(NamedTuple):
    """One row of a `Harm`."""

    clock: int
    track: str | None
    output: str | None
    kind: Kind
    fields: tuple[str, ...]
    title: str  # "This exit is lost"
    what: str  # "Its county is null, and should be Kings."


class Harm:
    """The rows that a fault costs. Each array has an entry for each, in the order of their positions.

    A timer's row has its own moment as its clock, and the position of the event that moved the clock past it.
    """

    def __init__(
        self, parts: Iterable[Part] = (), terms: Terms | None = None, feed: Rows | None = None
    ) -> None:
        self.parts = [part for part in parts if len(part.numbers)]
        self.terms, self._feed = terms or Terms(), feed

    @classmethod
    def at(cls, feed: Rows, positions: np.ndarray, noun: str, phrase: str, kind: Kind = "noted") -> Harm:
        """Harm that is counted on input events."""
        return cls([Part(None, kind, feed, np.sort(positions))], Terms(noun, {kind: phrase}), feed)

    @classmethod
    def of(cls, outputs: Iterable[Differences], feed: Rows) -> Harm:
        """What differs between a service, `a`, and what it should send, `b`."""
        return cls((part for each in outputs for part in _parts(each)), None, feed)

    def __len__(self) -> int:
        return sum(len(part.numbers) for part in self.parts)

    def only(self, choose: Callable[[Part], np.ndarray | bool]) -> Harm:
        """The rows that a mask for each part chooses."""
        masks = ((part, np.broadcast_to(choose(part), len(part.numbers))) for part in self.parts)
        return Harm(
            (part._replace(numbers=part.numbers[mask]) for part, mask in masks), self.terms, self._feed
        )

    def regrouped(self, split: Callable[[Part], Iterable[Part]]) -> Harm:
        return Harm((each for part in self.parts for each in split(part)), self.terms, self._feed)

    def in_output(self, output: str) -> Harm:
        return self.only(lambda part: part.output == output)

    def called(self, terms: Terms | None) -> Harm:
        """The same rows in other terms."""
        return Harm(self.parts, terms or self.terms, self._feed)

    def with_late_rows(self) -> Harm:
        """The same rows, where a false one that follows a lost one of its track is that one, come late.

        The lost row stays, to mark where it was due. The label counts the two as one.
        """
        parts = [part for part in self.parts if part.kind != "false"]
        for false in (part for part in self.parts if part.kind == "false"):
            lost = next((each for each in parts if (each.output, each.kind) == (false.output, "lost")), None)
            is_late = np.zeros(len(false.numbers), bool) if lost is None else self._follows(false, lost)
            parts += [
                false._replace(kind="late", numbers=false.numbers[is_late]),
                false._replace(numbers=false.numbers[~is_late]),
            ]
        return Harm(parts, self.terms, self._feed)

    def _follows(self, later: Part, earlier: Part) -> np.ndarray:
        """For each row of one part, whether its track's last row among the two was of the other."""
        tracks = pd.factorize(
            np.concatenate([self._tracks(part, part.numbers) for part in (later, earlier)])
        )[0]
        order = np.lexsort([np.r_[later.positions, earlier.positions], tracks])
        follows = np.zeros(len(order), bool)
        follows[order[1:]] = (order[:-1] >= len(later.numbers)) & (np.diff(tracks[order]) == 0)
        return follows[: len(later.numbers)]

    def of_total(self, total: int) -> Harm:
        return self.called(replace(self.terms, total=total))

    @property
    def harmed_outputs(self) -> list[str]:
        return list(dict.fromkeys(part.output for part in self.parts if part.output is not None))

    @cached_property
    def affected(self) -> np.ndarray:
        """Each position once."""
        return united(part.positions for part in self.parts)

    @cached_property
    def positions(self) -> np.ndarray:
        return self._joined(lambda part: part.positions)[self._order]

    @cached_property
    def clock(self) -> np.ndarray:
        return self._joined(lambda part: part.rows.clock[part.numbers])[self._order]

    @cached_property
    def tracks(self) -> np.ndarray:
        return self._joined(lambda part: self._tracks(part, part.numbers))[self._order]

    @cached_property
    def outputs(self) -> np.ndarray:
        return objects([part.output for part in self.parts])[self._places[0]]

    @cached_property
    def kinds(self) -> np.ndarray:
        return objects([part.kind for part in self.parts])[self._places[0]]

    @cached_property
    def fields(self) -> np.ndarray:
        """The wrong fields of each row, as a tuple."""

        def of_part(part: Part) -> np.ndarray:
            found: dict[int, tuple[str, ...]] = {}
            for each in part.unequal:
                found.update({row: (*found.get(row, ()), each.field) for row in each.rows.tolist()})
            return objects([found.get(number, ()) for number in part.numbers.tolist()])

        return self._joined(of_part)[self._order]

    def rows_at(self, position: int) -> Iterator[HarmedRow]:
        start, stop = np.searchsorted(self.positions, [position, position + 1])
        for owner, number in zip(*(each[start:stop].tolist() for each in self._places), strict=True):
            part = self.parts[owner]
            wrong = list(part.wrong_values(number))
            fields = tuple(name for name, _, _ in wrong)
            what = [
                f"Its {name} is {_shown(ours)}, and should be {_shown(right)}." for name, ours, right in wrong
            ]
            yield HarmedRow(
                int(part.rows.clock[number]),
                self._tracks(part, np.array([number], np.intp))[0],
                part.output,
                part.kind,
                fields,
                f"This {self.terms.noun} {self.terms.phrase(part.kind, 1, fields)}",
                " ".join(what[:3]) or _what_befell(part),
            )

    def label(self) -> str:
        """The count of each kind, as in "2 exits are lost, and 1 is false"."""
        phrases: list[str] = []
        for kind in _PHRASES:
            parts = [part for part in self.parts if part.kind == kind]
            late = sum(len(part.numbers) for part in self.parts if part.kind == "late" and kind == "lost")
            if (number := sum(len(part.numbers) for part in parts) - late) > 0:
                fields = dict.fromkeys(name for part in parts for name in part.wrong_fields())
                subject = f"{number:,}" if phrases else self._subject(kind, number)
                phrases.append(f"{subject} {self.terms.phrase(kind, number, fields)}")
        return in_a_row(phrases)

    def _subject(self, kind: Kind, number: int) -> str:
        if self.terms.total >= number and kind != "false":
            return f"{number:,} of {counted(self.terms.total, self.terms.noun)}"
        return counted(number, self.terms.noun)

    def _joined(self, values: Callable[[Part], np.ndarray]) -> np.ndarray:
        return np.concatenate([values(part) for part in self.parts] or [np.empty(0, np.int64)])

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self._joined(lambda part: part.positions), kind="stable")

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's part, and its number among that part's `rows`."""
        owners = np.arange(len(self.parts)).repeat([len(part.numbers) for part in self.parts])
        return owners[self._order], self._joined(lambda part: part.numbers)[self._order]

    def _tracks(self, part: Part, numbers: np.ndarray) -> np.ndarray:
        """A row with no track id, such as a join, belongs to the track of the event that caused it."""
        tracks = part.rows.track_ids(numbers)
        unknown = np.flatnonzero(pd.isna(tracks) & ~np.isin(numbers, part.rows.timers))
        if self._feed is not None and len(unknown):
            tracks[unknown] = self._feed.track_ids(part.rows.recorded[numbers[unknown]])
        return tracks


def _parts(output: Differences) -> Iterator[Part]:
    has_a_wrong_value = np.zeros(len(output.a), bool)
    for each in output.unequal:
        has_a_wrong_value[each.rows[np.asarray(pd.notna(each.a))]] = True
    is_wrong, unequal = has_a_wrong_value[output.changed], tuple(output.unequal)
    yield Part(output.output, "blank", output.a, output.changed[~is_wrong], unequal)
    yield Part(output.output, "changed", output.a, output.changed[is_wrong], unequal)
    yield Part(output.output, "lost", output.b, output.extra)
    yield Part(output.output, "false", output.a, output.missing)


def _what_befell(part: Part) -> str:
    if part.output is None or part.kind not in ("lost", "late", "false"):
        return ""
    if part.kind == "lost":
        return f"It should have been sent to {part.output!r}."
    should = "have been earlier" if part.kind == "late" else "not have been"
    return f"It was sent to {part.output!r}, and should {should}."


def _shown(value: object) -> str:
    return "null" if value is None else shortened(str(value), 60)
