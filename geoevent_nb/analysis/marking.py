"""Marking an answer to an exercise: `compare` says where it departs from the solution, and the judge says why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..model.errors import GeoEventError, InputError, counted, did_you_mean, listed
from ..runners.rows import Rows
from ..runners.run import Run
from ..runners.stepping.playback import Playback
from ..runners.timeline import Timeline
from ..service.chain import graph_of
from .differences import Differences, by_output
from .finding import Finding
from .harm import Harm, Terms
from .lint import judge
from .table_rows import final_tables, first_wrong_rows

Requirement: TypeAlias = Callable[[Run], "str | tuple[str, int] | None"]
_WHAT = {  # By the kind of harm, and whether it is to a table's row.
    ("lost", False): "An event should be sent there, and none is.",
    ("false", False): "It sends an event there that it should not.",
    ("stays", True): "Its row should be gone by then.",
    ("lost", True): "It should have a row by then.",
}


class Spot(NamedTuple):
    """An input event, a timer or a poll's end, as `Harm` places a row, and the track that it concerns."""

    position: int
    clock: int
    track: str | None


class Mistake(NamedTuple):
    """What is wrong with an answer on one feed, and the first place where that shows."""

    summary: str
    spot: Spot | None = None
    what: str = ""  # What is wrong there. It may quote the values of `fields`.
    fields: tuple[str, ...] = ()
    cause: str = ""


class Attempt:
    """One service played on one of an exercise's feeds."""

    def __init__(self, service: Any, timeline: Timeline) -> None:
        self.service, self.timeline = service, timeline
        with timeline.layer_answers.shared():
            self.playback = Playback(service, timeline, studied=True)

    @cached_property
    def findings(self) -> list[Finding]:
        with self.timeline.layer_answers.shared():
            return judge(self.service, self.timeline)

    @cached_property
    def fields(self) -> list[str]:
        """Those of the events that it sends."""
        batches = (batch for stream in self.playback.outputs.values() for batch in stream.batches)
        return list(dict.fromkeys(field for batch in batches for field in batch.definition.fields))

    @cached_property
    def feed(self) -> Rows:
        return Rows(self.timeline.feeds)

    @property
    def sent(self) -> int:
        return sum(map(len, self.playback.outputs.values()))

    def spot(self, position: int) -> Spot:
        track = self.feed.track_ids(np.array([position], np.intp))[0]
        return Spot(position, int(self.timeline.clock[position]), track)

    def first_output(self) -> Spot | None:
        firsts = [int(each.positions[0]) for each in self.playback.outputs.values() if len(each)]
        return self.spot(min(firsts)) if firsts else None


class Marking(NamedTuple):
    """The result of marking. It is about the first feed on which the answer is wrong, or else about the first."""

    feed: int  # 0 is the exercise's own, and the rest are `also_on`.
    attempt: Attempt | None  # None if it cannot be played.
    mistake: Mistake | None


class Marker:
    """Holds answers against one solution, on several feeds."""

    def __init__(
        self,
        solution: Any,
        timelines: Sequence[Timeline],
        fields: Sequence[str] | None,
        require: Requirement | None,
    ) -> None:
        self.solutions = [Attempt(solution, each) for each in timelines]
        self._fields, self._require = fields, require
        known = [field for each in self.solutions for field in each.fields]
        for field in fields or ():
            if field not in known:
                raise InputError(
                    f"The solution sends no field {field!r}.{did_you_mean(field, known)} "
                    f"It sends {listed(dict.fromkeys(known))}."
                )
        for each in self.solutions:
            if unmet := self._unmet(each):
                raise InputError(f"The solution does not meet require: {unmet[0]}")

    def mark(self, answer: Any) -> Marking:
        """Replays come before the judge, since they cost less and give an event to look at."""
        attempts: list[Attempt] = []
        for feed, solution in enumerate(self.solutions):
            try:
                attempt = Attempt(answer, solution.timeline)
                mistake = _unrepeatable(attempt) or self._difference(attempt, solution)
            except Exception as error:  # A learner's own processor may raise anything.
                return Marking(feed, None, Mistake(_failure(error)))
            if mistake := mistake or self._shortfall(attempt, solution):
                return Marking(feed, attempt, mistake)
            attempts.append(attempt)
        for feed, (attempt, solution) in enumerate(zip(attempts, self.solutions, strict=True)):
            faults = [each for each in attempt.findings if each.is_fault]
            if faults and (new := _beyond(faults, solution.findings)):
                return Marking(feed, attempt, _latent(new[0]))
        # With no feed the judge goes by the wiring alone, so no feed's luck can hide a fault.
        by_design = _beyond([each for each in judge(answer, ()) if each.is_fault], self._by_design)
        return Marking(0, attempts[0], _latent(by_design[0]) if by_design else None)

    @cached_property
    def _by_design(self) -> list[Finding]:
        return judge(self.solutions[0].service, ())

    def _difference(self, attempt: Attempt, solution: Attempt) -> Mistake | None:
        ignoring = self._ignored(attempt, solution)
        lacking = [each for each in solution.fields if each not in {*ignoring, *attempt.fields}]
        if lacking and attempt.sent:
            return Mistake(f"What it sends has no field {listed(lacking, 3)}.", attempt.first_output())
        outputs = by_output(attempt.playback, solution.playback, ignoring=ignoring)
        ours, theirs = final_tables(attempt.playback), final_tables(solution.playback)
        if len(ours) < len(theirs):
            return Mistake("It should end in a table of rows, and does not.")
        harms = [first_wrong_rows(attempt.playback, solution.playback, ignoring)]
        if attempt.timeline.poll_ends and theirs:  # The rows are what counts, whichever events made them.
            outputs = [each for each in outputs if each.output not in ours]
        harms.append(Harm.of(outputs, attempt.feed).called(Terms("event")))
        harm = min(filter(None, harms), key=lambda each: each.positions[0], default=None)
        return None if harm is None else _first_of(harm, attempt, outputs if harm is harms[1] else ())

    def _ignored(self, *sides: Attempt) -> set[str]:
        """All but `fields`, or else those that a node makes from the clock or from its own settings."""
        if self._fields is not None:
            return {field for each in sides for field in each.fields} - set(self._fields)
        return {
            field
            for graph in (each.playback.graph for each in sides)
            for links in graph.outputs.values()
            for field in (*graph.clock_fields(list(links)), *graph.setting_fields(list(links)))
        }

    def _unmet(self, attempt: Attempt) -> tuple[str, int | None] | None:
        said: object = None if self._require is None else self._require(Run(attempt.playback))
        if said is None or isinstance(said, str):
            return None if said is None else (said, None)
        words, position = said if isinstance(said, tuple) and len(said) == 2 else (None, None)
        if (
            isinstance(words, str)
            and isinstance(position, int | np.integer)
            and 0 <= position < len(attempt.timeline)
        ):
            return words, int(position)
        raise InputError(
            f"require gives None, or what is wrong as text, or that and an event's position. It gave {said!r}."
        )

    def _shortfall(self, attempt: Attempt, solution: Attempt) -> Mistake | None:
        try:
            if (unmet := self._unmet(attempt)) is None:
                return None
        except (
            Exception
        ) as error:  # It worked on the solution, so it asks for something that this answer lacks.
            return Mistake(f"It cannot be held to this exercise's goal. {error}")
        words, position = unmet
        if position is not None:
            spot = attempt.spot(position)
            return Mistake(words, spot, cause=_cause_at(spot, attempt.findings))
        harmful = [each for each in _beyond(attempt.findings, solution.findings) if each.harm]
        if not harmful:
            return Mistake(words)
        return _latent(harmful[0])._replace(summary=words, cause=f"{harmful[0].label}. {harmful[0].cause}")


def _failure(error: Exception) -> str:
    if isinstance(error, GeoEventError):
        return f"It cannot run. {error}"
    if isinstance(error, KeyError):
        return f"It stops when it looks up {error}, which is not in the event or the dict."
    return f"It stops at an error in its own code: {error}."


def _unrepeatable(attempt: Attempt) -> Mistake | None:
    """State outside a user's processor outlives a replay."""
    if not any(node.traits.opaque for node in graph_of(attempt.service).nodes.values()):
        return None
    if not any(by_output(attempt.playback, Attempt(attempt.service, attempt.timeline).playback)):
        return None
    return Mistake("It sends other events when it is replayed again. Keep all state on self.")


def _first_of(harm: Harm, attempt: Attempt, outputs: Sequence[Differences]) -> Mistake:
    row = min(harm.rows_at(int(harm.positions[0])), key=lambda each: each.clock)
    spot = Spot(int(harm.positions[0]), row.clock, row.track)
    sent, due = (sum(map(len, side)) for side in ([each.a for each in outputs], [each.b for each in outputs]))
    totals = f"It sends {counted(sent, 'event')}, and should send {due:,}: " if sent != due else ""
    what = row.what if row.fields else _WHAT.get((row.kind, row.output is None), f"{row.title}.")
    return Mistake(f"{totals}{harm.label()}.", spot, what, row.fields, _cause_at(spot, attempt.findings))


def _cause_at(spot: Spot, findings: Sequence[Finding]) -> str:
    """The judge's cause for this very row, or else that of a fault which harms the same track."""
    ranked = sorted(findings, key=lambda each: each.rank)
    here = (row.cause for each in ranked for row in each.at(spot.position) if row.track == spot.track)
    nearby = (each.cause for each in ranked if each.is_fault and spot.track in each.harm.tracks)
    return next(here, "") or next(nearby, "")


def _latent(finding: Finding) -> Mistake:
    """A fault in an answer that sends what it should."""
    harm = finding.harm
    if not harm:
        summary = "It sends what it should, but only by luck."
        return Mistake(summary, cause=finding.cause)
    spot = Spot(int(harm.positions[0]), int(harm.clock[0]), harm.tracks[0])
    return Mistake(f"{finding.label}.", spot, cause=_cause_at(spot, [finding]) or finding.cause)


def _beyond(findings: Iterable[Finding], allowed: Iterable[Finding]) -> list[Finding]:
    """The findings that the solution has no counterpart of, the worst first. Its nodes may have other names."""
    spare, new = Counter(each.code for each in allowed), []
    for each in sorted(findings, key=lambda each: each.rank):
        spare[each.code] -= 1
        new += [each] * (spare[each.code] < 0)
    return new
