"""A build sheet as people read it: numbered steps, with those that repeat given once, beside a table of what varies."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from string import ascii_uppercase
from typing import NamedTuple

from .changes import Entry
from .step import DEFINITION, Step

_FEWEST_REPEATS = 5


class NumberedStep(NamedTuple):
    """One numbered step."""

    heading: str
    processor: str
    lines: list[tuple[str, str]]  # Labels and values.


@dataclass
class Section:
    """Steps to carry out once, or once for each row of `varying`, whose columns stand for {A}, {B} and so on."""

    blocks: list[NumberedStep] = field(default_factory=list)
    varying: dict[str, tuple[str, ...]] = field(default_factory=dict)
    repeats: int = 1


def sections(entries: Sequence[Entry]) -> list[Section]:
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(_shape(entry), []).append(entry)
    runs: list[list[list[Entry]]] = []  # For each section its steps, and for each step its repeats.
    for entry in entries:
        group = groups[_shape(entry)]
        if len(group) < _FEWEST_REPEATS:
            runs.append([[entry]])
        elif entry is group[0]:
            leading = next((run for run in runs if any(_follows(group, earlier) for earlier in run)), None)
            runs.append([group]) if leading is None else leading.append(group)
    numbers = iter(range(1, len(entries) + 1))
    return [_section(run, numbers) for run in runs]


def _shape(entry: Entry) -> object:
    """What steps must share to be given as one."""
    step = entry.step
    return step.key if step.processor == DEFINITION else (step.processor, entry.change, tuple(entry.settings))


def _follows(group: Sequence[Entry], earlier: Sequence[Entry]) -> bool:
    """Whether each step of one group is connected from its counterpart in the other."""
    return len(group) == len(earlier) and all(
        before.step.node in (link.node for link in each.step.links)
        for each, before in zip(group, earlier, strict=True)
    )


def _section(run: Sequence[Sequence[Entry]], numbers: Iterator[int]) -> Section:
    section = Section(repeats=len(run[0]))
    for group in run:
        first = group[0]
        name = _pattern([entry.step.node for entry in group], section.varying)
        heading = f"{next(numbers)}. {first.change.title()}{': ' * bool(first.change)}{name}"
        lines = [
            (label, _pattern([_shown(*entry.settings[label]) for entry in group], section.varying))
            for label in first.settings
        ]
        section.blocks.append(NumberedStep(heading, first.step.processor, lines))
    return section


def _shown(value: str, was: str | None) -> str:
    return value or "(leave empty)" if was is None else f"{value or '(empty)'}  (was: {was or 'empty'})"


def _pattern(texts: Sequence[str], varying: dict[str, tuple[str, ...]]) -> str:
    """What the texts share at each end, around the letter of a column that holds the rest."""
    if len(set(texts)) == 1:
        return texts[0]
    words = [re.findall(r"\w+|\W", text) for text in texts]
    start = _shared_start(words)
    end = _shared_start([each[len(start) :][::-1] for each in words])[::-1]
    column = tuple("".join(each[len(start) : len(each) - len(end)]) for each in words)
    letter = next((letter for letter, held in varying.items() if held == column), None)
    if letter is None:
        turn, place = divmod(len(varying), len(ascii_uppercase))
        varying[letter := f"{{{ascii_uppercase[place]}{turn or ''}}}"] = column
    return "".join([*start, letter, *end])


def _shared_start(texts: Sequence[Sequence[str]]) -> list[str]:
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*texts, strict=False))]


def remarks(entries: Sequence[Entry], of: Callable[[Step], Sequence[str]]) -> list[str]:
    """Each sentence once, after the names of the steps that it is about."""
    nodes: dict[str, dict[str, None]] = {}
    for entry in entries:
        for sentence in of(entry.step):
            nodes.setdefault(sentence, {})[entry.step.node] = None
    return [f"{_first_few(list(names))}: {sentence}" for sentence, names in nodes.items()]


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]}, {names[1]} and {len(names) - 2} more"


class Outline(NamedTuple):
    """All that a sheet says, in the order in which it is read."""

    title: str
    cannot: list[str]
    notes: list[str]
    sections: list[Section]
    footnotes: list[str]

    def remarks(self) -> Iterator[tuple[str, list[str]]]:
        for heading, lines in (("What the server cannot do", self.cannot), ("Before you start", self.notes)):
            if lines:
                yield heading, lines

    def __str__(self) -> str:
        lines = [self.title]
        for heading, sentences in self.remarks():
            lines += ["", heading, *(f"   {sentence}" for sentence in sentences)]
        for section in self.sections:
            lines += ["", repeat_words(section)] if section.varying else []
            for block in section.blocks:
                lines += ["", f"{block.heading} ({block.processor})"]
                lines += _aligned([(f"{label}:", value) for label, value in block.lines], " ")
            if section.varying:
                lines += [
                    "",
                    *_aligned([tuple(section.varying), *zip(*section.varying.values(), strict=True)], "  "),
                ]
        return "\n".join([*lines, *(f"\n{note}" for note in self.footnotes)])


def repeat_words(section: Section) -> str:
    steps = "this step" if len(section.blocks) == 1 else f"these {len(section.blocks)} steps"
    return f"Do {steps} {section.repeats} times, once for each row of the table below."


def _aligned(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "   " + gap.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows
    )
    return [line.rstrip().replace("\n", "\n" + " " * (widths[0] + 4)) for line in lines]
